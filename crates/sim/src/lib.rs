//! The simulator: an event loop on a virtual clock, and the physics of how tasks progress.
//!
//! Time jumps from one event to the next, and every end is computed in closed form: there is no time step.

mod engine;
mod network;
mod physics;
mod sharing;
mod timers;

use loadloom_core::{DecisionError, MissingEstimates};

pub use engine::simulate;

/// How to replay a workload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// The seed of the noise on estimates.
    pub seed: u64,
    /// Tasks arrive this many times as fast.
    pub load: f64,
    /// Whether to kill tasks that pass their time limit or their memory request.
    pub enforce: bool,
    /// The largest factor by which estimates are off.
    pub estimate_error: f64,
    /// Where missing estimates come from.
    pub missing_estimates: MissingEstimates,
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: 1, load: 1.0, enforce: false, estimate_error: 1.0, missing_estimates: MissingEstimates::Exact }
    }
}

impl Options {
    /// Checks the ranges. The error is the cause and the cure.
    pub fn check(&self) -> Result<(), (String, &'static str)> {
        if !(1e-6..=1e6).contains(&self.load) {
            let cure = "give a factor from 1e-6 to 1e6; 2 makes tasks arrive twice as fast";
            return Err((format!("the load cannot be {}", self.load), cure));
        }
        if !(1.0..=1e6).contains(&self.estimate_error) {
            let cure =
                "give a factor from 1 (no error) to 1e6; with 1.5, estimates are up to 1.5 times too high or low";
            return Err((format!("the estimate error cannot be {}", self.estimate_error), cure));
        }
        Ok(())
    }
}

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
}
