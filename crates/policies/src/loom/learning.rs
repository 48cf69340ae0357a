//! What a task's run time will be, going by how the estimates of tasks like it turned out.
//!
//! This only orders the queue. Reservations and backfilling go by the estimates as they were given.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use loadloom_core::{Resource, TaskView};

/// Seconds added to each time, so that the ratios of very short tasks are not wild.
const FLOOR: f64 = 10.0;

/// The least weight of the newest task in a mean.
const NEWEST_WEIGHT: f64 = 0.3;

/// A group's mean is trusted by `n / (n + DOUBT)` after `n` tasks, counted up to `SURE`.
const DOUBT: f64 = 0.5;
const SURE: f64 = 10.0;

/// With this many groups, all are forgotten.
const MAX_GROUPS: usize = 1 << 18;

/// The recent mean of the logarithm of run time over estimate.
#[derive(Clone, Copy, Default)]
struct Group {
    mean: f64,
    seen: f64,
}

#[derive(Default)]
pub(super) struct Learning {
    groups: HashMap<u64, Group, FixedState>,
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
        let (Some(groups), Some(work)) = (groups(task), task.work()) else { return };
        if self.groups.len() >= MAX_GROUPS {
            self.groups.clear();
        }
        let error = libm::log((work + FLOOR) / (task.estimate() + FLOOR));
        for key in groups {
            let group = self.groups.entry(key).or_default();
            group.seen = (group.seen + 1.0).min(SURE);
            group.mean += (error - group.mean) * (1.0 / group.seen).max(NEWEST_WEIGHT);
        }
    }

    /// The expected run time at speed 1, plus [`FLOOR`].
    pub(super) fn expect(&self, task: &TaskView<'_>) -> f64 {
        let known = groups(task).into_iter().flatten().filter_map(|key| self.groups.get(&key));
        let error = known.fold(0.0, |wider, own| wider + (own.mean - wider) * own.seen / (own.seen + DOUBT));
        (task.estimate() + FLOOR) * libm::exp(error)
    }
}
