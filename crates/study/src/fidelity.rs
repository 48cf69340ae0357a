//! How near a replay comes to its log: the mean waits of the two, for all jobs and by week, partition and size.

use std::collections::BTreeMap;

use loadloom_core::{Resource, State, TaskId};
use serde::Serialize;

use crate::{Calibration, Run, Scenario};

const WEEK: f64 = 7.0 * 86_400.0;

/// The waits of some of the jobs.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Waits {
    /// Which they are.
    pub name: String,
    /// How many.
    pub tasks: usize,
    /// Their mean wait in the log.
    pub logged: f64,
    /// And in the replay.
    pub replayed: f64,
}

/// Of the tasks that have a logged wait, finished in the replay, and came after its warm-up.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fidelity {
    /// All of them.
    pub all: Waits,
    /// By their submit, from the first.
    pub weeks: Vec<Waits>,
    /// Empty if they name none.
    pub partitions: Vec<Waits>,
    /// By the quartiles of their cores. Jobs of one size stay together, so there may be fewer than four.
    pub sizes: Vec<Waits>,
    /// The cluster's settings that would change the replay, and that it does not follow.
    pub not_followed: Vec<String>,
    /// What was inferred from the log, if anything was to be.
    pub calibration: Option<Calibration>,
}

impl Fidelity {
    /// `None` unless the run is of a log as it was: with its own arrivals, requests and machines' fortunes.
    pub fn of(run: &Run, scenario: &Scenario) -> Option<Self> {
        let (outcome, workload) = (&run.outcome, &*scenario.workload);
        if workload.logged_wait_count() == 0 || !scenario.is_as_logged() {
            return None;
        }
        let measured =
            workload.ids().filter(scenario.measures()).filter(|&task| outcome.state(task) == State::Finished);
        let waits = |task| Some((task, workload.logged_wait(task)?, outcome.wait(task, &outcome.last_segment(task)?)));
        let tasks = Vec::from_iter(measured.filter_map(waits));
        let cores = |task: TaskId| workload.shape(task).request.get(Resource::Cores);
        let mut sizes = Vec::from_iter(tasks.iter().map(|&(task, ..)| cores(task)));
        sizes.sort_unstable_by(f64::total_cmp);
        sizes.first()?;
        let bounds = [1, 2, 3, 4].map(|quarter| sizes[(quarter * sizes.len()).div_ceil(4) - 1]);
        let size = |&quarter: &usize| {
            let below = quarter.checked_sub(1).map_or(0.0, |before| bounds[before]);
            match (sizes[sizes.partition_point(|&size| size <= below)], bounds[quarter]) {
                (1.0, 1.0) => "1 core".to_owned(),
                (least, most) if least == most => format!("{most} cores"),
                (least, most) => format!("{least} to {most} cores"),
            }
        };
        let first = workload.submit_range().0;
        let partitions = |task| &workload.constraint(task).partitions;
        let mut partitions = grouped(&tasks, partitions, |names| names.join(","));
        partitions.retain(|waits| !waits.name.is_empty());
        Some(Self {
            all: grouped(&tasks, |_| (), |()| "all".to_owned()).pop()?,
            weeks: grouped(
                &tasks,
                |task| ((workload.submit(task) - first) / WEEK) as u64,
                |week| format!("week {}", week + 1),
            ),
            partitions,
            sizes: grouped(&tasks, |task| bounds.partition_point(|&bound| bound < cores(task)), size),
            not_followed: scenario.cluster.rules().not_followed(),
            calibration: scenario.calibration.clone(),
        })
    }
}

/// `tasks` have their logged and their replayed waits.
fn grouped<K: Ord>(tasks: &[(TaskId, f64, f64)], key: impl Fn(TaskId) -> K, name: impl Fn(&K) -> String) -> Vec<Waits> {
    let mut sums = BTreeMap::<K, Waits>::new();
    for &(task, logged, replayed) in tasks {
        let own = sums.entry(key(task)).or_default();
        (own.tasks, own.logged, own.replayed) = (own.tasks + 1, own.logged + logged, own.replayed + replayed);
    }
    let mean = |(key, Waits { tasks, logged, replayed, .. })| Waits {
        name: name(&key),
        tasks,
        logged: logged / tasks as f64,
        replayed: replayed / tasks as f64,
    };
    sums.into_iter().map(mean).collect()
}
