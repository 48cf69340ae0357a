//! The clock of a run.

use crate::Workload;

/// Maps the workload's clock to the run's, which starts within a second of the first submit.
///
/// Times since 1970 have only seven exact decimals, and errors would add up along a queue. Taking off a whole number
/// of seconds is exact, and gives the precision back.
#[derive(Clone, Copy, Debug)]
pub struct Timeline {
    origin: f64,
    first: f64,
    load: f64,
}

impl Timeline {
    /// The clock for `workload` with its tasks arriving `load` times as fast.
    pub fn new(workload: &Workload, load: f64) -> Self {
        let (first, _) = workload.submit_range();
        Self { origin: first.floor(), first, load }
    }

    /// When a task with this submit time in the workload is submitted in the run.
    #[inline]
    pub fn submit(&self, stated: f64) -> f64 {
        if self.load == 1.0 { stated - self.origin } else { self.start() + (stated - self.first) / self.load }
    }

    /// The first submit of the run.
    #[inline]
    pub fn start(&self) -> f64 {
        self.first - self.origin
    }

    /// A time of the run on the workload's clock.
    #[inline]
    pub fn absolute(&self, time: f64) -> f64 {
        self.origin + time
    }
}
