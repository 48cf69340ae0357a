//! Keeps the tasks from running this machine out of memory.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::procfs::MemoryGauge;

/// How often free memory is looked at while several tasks run.
pub(super) const PERIOD: Duration = Duration::from_millis(50);

/// How often while it is short through no task's fault, since each look then measures them all.
const SLOW_PERIOD: Duration = Duration::from_millis(250);

/// The part of memory that is kept free, and its bounds in MiB.
const RESERVE: f64 = 0.05;
const RESERVE_BOUNDS: (f64, f64) = (32.0, 2048.0);

/// How many periods ahead a fall of free memory is expected to go on.
const FORESIGHT: f64 = 2.0;

/// A task that is over its request by less than this part of the reserve is not worth stopping.
const SLIGHT: f64 = 0.25;

/// A stopped task was still growing, so it is expected to need this many times what it had.
const MARGIN: f64 = 1.25;

/// A task's MiB.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    pub(super) asked: f64,
    pub(super) used: f64,
}

pub(super) struct Guard {
    gauge: MemoryGauge,
    /// The MiB of the cluster's machines together, which may be less than there is.
    allowed: f64,
    reserve: f64,
    period: Duration,
    /// The last reading of free memory.
    last: (Instant, f64),
    /// By kind, or by id for a task that has none: the MiB that a stopped task is expected to need.
    needs: HashMap<String, f64>,
}

impl Guard {
    pub(super) fn new(allowed: f64) -> Self {
        let gauge = MemoryGauge::new();
        let reserve = (gauge.size().unwrap_or(0.0).min(allowed) * RESERVE).clamp(RESERVE_BOUNDS.0, RESERVE_BOUNDS.1);
        Self { gauge, allowed, reserve, period: PERIOD, last: (Instant::now(), 0.0), needs: HashMap::new() }
    }

    /// The MiB that tasks may take beyond the `used` that they have.
    fn room(&self, free: f64, used: f64) -> f64 {
        (free - self.reserve).min(self.allowed - used)
    }

    /// Whether memory is short or about to be, while the tasks have `used` MiB. Between periods it says no.
    pub(super) fn is_short(&mut self, used: f64) -> bool {
        if self.last.0.elapsed() < self.period {
            return false;
        }
        let Some(free) = self.gauge.free() else { return false };
        let (then, before) = std::mem::replace(&mut self.last, (Instant::now(), free));
        let fall = (before - free).max(0.0) * PERIOD.div_duration_f64(then.elapsed());
        self.period = PERIOD;
        self.room(free - FORESIGHT * fall, used) < 0.0
    }

    /// The position of the task that is furthest over its request, if any is over by much.
    pub(super) fn victim(&mut self, tasks: &[Footprint]) -> Option<usize> {
        let over = tasks.iter().map(|task| task.used - task.asked).enumerate();
        let furthest = over.filter(|&(_, over)| over > self.reserve * SLIGHT).max_by(|a, b| a.1.total_cmp(&b.1));
        self.period = if furthest.is_some() { PERIOD } else { SLOW_PERIOD };
        furthest.map(|(at, _)| at)
    }

    pub(super) fn learn(&mut self, group: &str, used: f64) {
        let need = self.needs.entry(group.to_owned()).or_default();
        *need = need.max(used * MARGIN);
    }

    /// Whether a task of this group may start beside the `running` ones. Only groups that were stopped have to wait.
    pub(super) fn admits<'a>(&self, group: &str, running: impl Iterator<Item = (&'a str, Footprint)>) -> bool {
        let Some(need) = self.needs.get(group) else { return true };
        let (mut used, mut to_come) = (0.0, 0.0);
        for (group, task) in running {
            used += task.used;
            to_come += (self.needs.get(group).map_or(task.asked, |need| need.max(task.asked)) - task.used).max(0.0);
        }
        need + to_come <= self.room(self.gauge.free().unwrap_or(f64::INFINITY), used)
    }
}
