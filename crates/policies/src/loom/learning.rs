//! What a task's run time will be, going by how the estimates of tasks like it turned out.
//!
//! This only orders the queue. Reservations and backfilling go by the estimates as they were given.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use loadloom_core::{Resource, TaskView};

/// Seconds added to each time, so that the ratios of very short tasks are not wild.
pub(super) const FLOOR: f64 = 10.0;

/// The least weight of the newest task in a group's `error`, and in its `haste`.
const NEWEST_WEIGHTS: (f64, f64) = (0.5, 1.0 / 3.0);

/// The power with which each of the two corrects an estimate.
const WEIGHT: f64 = 1.0 / 3.0;

/// Run times are skewed if their mean is this many times their harmonic mean. For exponential ones it is about 5.
const SKEW: f64 = 10.0;

/// A group's mean is trusted by `n / (n + DOUBT)` after `n` tasks, counted up to `SURE`.
const DOUBT: f64 = 0.5;
const SURE: f64 = 10.0;

/// With this many groups, all are forgotten.
const MAX_GROUPS: usize = 1 << 18;

/// Recent means over the tasks of a group.
#[derive(Clone, Copy, Default)]
struct Group {
    /// Of the logarithm of run time over estimate.
    error: f64,
    /// Of how much the inverse of the run time was above that of the estimate. Slowdown goes by that inverse, so
    /// one task that fails at once makes the next more urgent.
    haste: f64,
    seen: f64,
}

#[derive(Default)]
pub(super) struct Learning {
    groups: HashMap<u64, Group, FixedState>,
    /// Of all finished tasks: their number, and the sums of their run times and of the inverses.
    all: [f64; 3],
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// The task's groups, the wider first: its user's tasks, and those of them with its kind, cores and about its estimate.
fn groups(task: &TaskView<'_>) -> Option<[u64; 2]> {
    let owner = task.user().or(task.kind())?;
    // The exponent and two bits: four steps to each doubling.
    let estimate = (task.estimate() + FLOOR).to_bits() >> 50;
    Some([hash(owner), hash((owner, task.kind(), estimate, task.request(Resource::Cores).to_bits()))])
}

impl Learning {
    /// Learns from a task that has ended, if it finished.
    pub(super) fn learn(&mut self, task: &TaskView<'_>) {
        let Some(seconds) = task.work().map(|work| work + FLOOR) else { return };
        self.all = [self.all[0] + 1.0, self.all[1] + seconds, self.all[2] + 1.0 / seconds];
        let Some(groups) = groups(task) else { return };
        if self.groups.len() >= MAX_GROUPS {
            self.groups.clear();
        }
        let stated = task.estimate() + FLOOR;
        let (error, haste) = (libm::log(seconds / stated), (1.0 / seconds - 1.0 / stated).max(0.0));
        for key in groups {
            let group = self.groups.entry(key).or_default();
            group.seen = (group.seen + 1.0).min(SURE);
            group.error += (error - group.error) * (1.0 / group.seen).max(NEWEST_WEIGHTS.0);
            group.haste += (haste - group.haste) * (1.0 / group.seen).max(NEWEST_WEIGHTS.1);
        }
    }

    /// The run time at speed 1, plus [`FLOOR`], that the task is ordered by.
    pub(super) fn expect(&self, task: &TaskView<'_>) -> f64 {
        let known = groups(task).into_iter().flatten().filter_map(|key| self.groups.get(&key));
        let [error, haste] = known.fold([0.0; 2], |wider, own| {
            let trust = own.seen / (own.seen + DOUBT);
            [wider[0] + (own.error - wider[0]) * trust, wider[1] + (own.haste - wider[1]) * trust]
        });
        let stated = task.estimate() + FLOOR;
        stated * libm::exp(error * WEIGHT - libm::log(1.0 + haste * stated) * WEIGHT)
    }

    /// The mean run time of the finished tasks, if most of the slowdown is that of far shorter ones.
    pub(super) fn mean_if_skewed(&self) -> Option<f64> {
        let [count, sum, inverses] = self.all;
        (sum * inverses > SKEW * count * count).then(|| sum / count)
    }
}
