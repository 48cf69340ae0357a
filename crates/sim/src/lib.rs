//! The simulator: an event loop on a virtual clock, and the physics of how tasks progress.
//!
//! Time jumps from one event to the next, and every end is computed in closed form: there is no time step.

mod engine;
mod network;
mod outages;
mod physics;
mod sharing;
mod timers;
mod upkeep;

use std::sync::Arc;

use loadloom_core::{DecisionError, MAX_SECONDS, MachineChange, MissingEstimates, Series};

pub use engine::simulate;

/// How to replay a workload.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The seed of the noise on estimates, and of failures.
    pub seed: u64,
    /// Tasks arrive this many times as fast.
    pub load: f64,
    /// Whether to kill tasks that pass their time limit or their memory request.
    pub enforce: bool,
    /// The largest factor by which estimates are off.
    pub estimate_error: f64,
    /// Where missing estimates come from; by default, each task's own fallback.
    pub missing_estimates: Option<MissingEstimates>,
    /// The seconds between machines' reports of their load; 0 if loads are always fresh.
    pub monitor_period: f64,
    /// When machines join, leave and fail, in order of time.
    pub machine_changes: Arc<[MachineChange]>,
    /// The mean seconds for which a machine works before it fails at random.
    pub mtbf: Option<f64>,
    /// The mean seconds until it then returns.
    pub mttr: f64,
    /// How often a task that loses its machine is tried again.
    pub retries: u32,
    /// The idle seconds after which a machine goes off.
    pub power_off_after: Option<f64>,
    /// Whether requests are lowered to what finished tasks used.
    pub right_size: bool,
    /// Money per kWh.
    pub electricity_price: Option<Arc<Series>>,
    /// Grams of CO₂ per kWh.
    pub carbon_intensity: Option<Arc<Series>>,
    /// The number of machines to project the energy to.
    pub fleet: Option<usize>,
    /// The seconds from the first submit that measurements leave out.
    pub warm_up: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 1,
            load: 1.0,
            enforce: false,
            estimate_error: 1.0,
            missing_estimates: None,
            monitor_period: 0.0,
            machine_changes: Arc::new([]),
            mtbf: None,
            mttr: 3600.0,
            retries: 3,
            power_off_after: None,
            right_size: false,
            electricity_price: None,
            carbon_intensity: None,
            fleet: None,
            warm_up: 0.0,
        }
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
        let seconds = [
            ("monitor period", Some(self.monitor_period), 0.0),
            ("time before power-off", self.power_off_after, 0.0),
            ("MTBF", self.mtbf, 1e-3),
            ("warm-up", Some(self.warm_up), 0.0),
            ("MTTR", Some(self.mttr), 0.0),
        ];
        if let Some((what, Some(value), _)) = seconds
            .into_iter()
            .find(|(_, value, least)| value.is_some_and(|value| !(*least..=MAX_SECONDS).contains(&value)))
        {
            return Err((
                format!("the {what} cannot be {value} s"),
                "give a duration, like 90s or 2h; an MTBF must be at least 1 ms",
            ));
        }
        if self.retries > 100 {
            return Err((format!("a task cannot be retried {} times", self.retries), "give a number from 0 to 100"));
        }
        if self.mtbf.is_some() && !self.machine_changes.is_empty() {
            return Err((
                "machines cannot both follow a file of events and fail at random".to_owned(),
                "give one of the two",
            ));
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
