//! The simulator: an engine that steps on a virtual clock, and the physics of how tasks progress.
//!
//! Time jumps from one event to the next, and every end is computed in closed form: there is no time step.

mod autoscale;
mod engine;
mod fork;
mod governor;
mod machine_timers;
mod network;
pub mod options;
mod outages;
mod physics;
mod processors;
mod sharing;
mod timers;

use std::ops::ControlFlow;

use loadloom_core::DecisionError;

pub use autoscale::Autoscaler;
pub use engine::Engine;
pub use fork::{Fork, ForkBuilder};
pub use governor::Governor;
pub use options::Options;

/// Is told now and then how much more is done, and may end the work.
pub type Progress<'a> = &'a (dyn Fn(usize) -> ControlFlow<()> + Sync);

/// For work that nobody watches.
pub const UNWATCHED: Progress<'static> = &|_| ControlFlow::Continue(());

/// Why a run could not be completed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("policy `{policy}` {error}")]
    Impossible { policy: String, error: DecisionError },
    #[error(
        "nothing can move after {time} s: no task is running or still to arrive, and policy `{policy}` has not placed \
         {unplaced} ready task(s), the first being `{first}`"
    )]
    Stalled { policy: String, time: f64, unplaced: usize, first: String },
    #[error("policy `{policy}` goes round in circles at {time} s: it keeps deciding without placing a task")]
    Spinning { policy: String, time: f64 },
    #[error("the run was cancelled")]
    Cancelled,
}
