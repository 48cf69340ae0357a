//! What a workload is like, before any policy has seen it: its load over time, its sizes, and its idle requests.

use std::collections::BTreeMap;

use loadloom_core::{Resource, TaskId, Workload};
use serde::Serialize;

use crate::series::Means;

/// The equal parts into which the time of the submits is cut.
const SLICES: usize = 48;

/// The cores that would be busy if every task started when it was submitted.
#[derive(Clone, Debug, Serialize)]
pub struct Load {
    /// The seconds in each slice. The first begins at the first submit, and the last ends at the last.
    pub step: f64,
    /// The mean in each slice.
    pub cores: Vec<f64>,
}

/// The tasks whose cores are above half of `max_cores`, and up to it. The class of one core has all smaller ones too.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct SizeClass {
    /// A power of two.
    pub max_cores: f64,
    /// How many there are.
    pub tasks: usize,
    /// Their cores times their work.
    pub core_seconds: f64,
}

/// How some values are spread.
#[derive(Clone, Copy, Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Range {
    pub mean: f64,
    pub p50: f64,
    pub p95: f64,
    pub max: f64,
}

/// What was used of what was asked for, among the tasks for which both are known and above zero.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Use {
    /// How many such tasks there are.
    pub tasks: usize,
    /// The median of use over request.
    pub median_ratio: f64,
    /// How many used more than they asked for.
    pub over: usize,
    /// The part of all that was asked for that was not used. Each task counts by its core-seconds or its MiB-seconds.
    pub unused: f64,
    /// The median request.
    pub asked: f64,
    /// What that becomes if all requests are scaled so that 95% of the tasks still have enough.
    pub enough: f64,
}

/// The use of each thing that tasks ask for.
#[derive(Clone, Copy, Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Uses {
    pub cores: Option<Use>,
    pub memory: Option<Use>,
    pub time: Option<Use>,
}

/// A workload, described.
#[derive(Clone, Debug, Serialize)]
pub struct WorkloadSummary {
    /// `None` if all tasks are submitted at once.
    pub load: Option<Load>,
    /// The classes that have tasks, from the smallest up.
    pub sizes: Vec<SizeClass>,
    /// The tasks' work.
    pub work: Option<Range>,
    /// The MiB of the tasks that ask for memory.
    pub memory: Option<Range>,
    /// The waits that the log has.
    pub logged_wait: Option<Range>,
    /// How much of the requests was used.
    #[serde(rename = "use")]
    pub uses: Uses,
}

impl Range {
    fn of(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        let spread = crate::measure::Spread::of(values.clone(), values.count());
        let [p50, p95, _, max] = spread.percentiles;
        Some(Self { mean: spread.mean?, p50: p50?, p95: p95?, max: max? })
    }
}

impl Use {
    /// `pair` gives a task's use and its request, and `weight` what those are multiplied by in the sums.
    fn of(
        among: impl Iterator<Item = TaskId>,
        pair: impl Fn(TaskId) -> Option<(f64, f64)>,
        weight: impl Fn(TaskId) -> f64,
    ) -> Option<Self> {
        let (mut ratios, mut requests, mut all, mut unused) = (Vec::new(), Vec::new(), 0.0, 0.0);
        for task in among {
            if let Some((used, asked)) = pair(task).filter(|&(used, asked)| used > 0.0 && asked > 0.0) {
                ratios.push(used / asked);
                requests.push(asked);
                all += asked * weight(task);
                unused += (asked - used).max(0.0) * weight(task);
            }
        }
        let tasks = Some(ratios.len()).filter(|&tasks| tasks > 0)?;
        let mut nth = |nth| *ratios.select_nth_unstable_by(nth, f64::total_cmp).1;
        let median_ratio = f64::midpoint(nth((tasks - 1) / 2), nth(tasks / 2));
        let asked = *requests.select_nth_unstable_by((tasks - 1) / 2, f64::total_cmp).1;
        let enough = asked * nth((95 * tasks).div_ceil(100) - 1);
        let over = ratios.iter().filter(|&&ratio| ratio > 1.0).count();
        Some(Self { tasks, median_ratio, over, unused: if all > 0.0 { unused / all } else { 0.0 }, asked, enough })
    }
}

impl Uses {
    pub(crate) fn of(workload: &Workload, tasks: impl Iterator<Item = TaskId> + Clone) -> Self {
        let (request, work) = (|task, resource| workload.shape(task).request.get(resource), |task| workload.work(task));
        let held = |resource| {
            Use::of(tasks.clone(), |task| Some((workload.measured(task, resource)?, request(task, resource))), work)
        };
        let allowed = |task| workload.time_limit(task).or(workload.estimate(task));
        let time =
            Use::of(tasks.clone(), |task| Some((work(task), allowed(task)?)), |task| request(task, Resource::Cores));
        Self { cores: held(Resource::Cores), memory: held(Resource::Memory), time }
    }
}

impl WorkloadSummary {
    /// Describes a workload.
    pub fn of(workload: &Workload) -> Self {
        let request = |task, resource| workload.shape(task).request.get(resource);
        let (cores, work) = (|task| request(task, Resource::Cores), |task| workload.work(task));
        let (first, last) = workload.submit_range();
        let (mut load, mut sizes) = (Means::new(last - first, SLICES), BTreeMap::<u64, SizeClass>::new());
        for task in workload.ids() {
            let submit = workload.submit(task) - first;
            load.add(submit, submit + work(task), cores(task));
            let most = (cores(task).ceil() as u64).next_power_of_two();
            let class = sizes.entry(most).or_insert(SizeClass { max_cores: most as f64, ..SizeClass::default() });
            class.tasks += 1;
            class.core_seconds += cores(task) * work(task);
        }
        Self {
            load: (last > first).then(|| Load { step: (last - first) / SLICES as f64, cores: load.values() }),
            sizes: sizes.into_values().collect(),
            work: Range::of(workload.ids().map(work)),
            memory: Range::of(workload.ids().map(|task| request(task, Resource::Memory)).filter(|&mib| mib > 0.0)),
            logged_wait: Range::of(workload.ids().filter_map(|task| workload.logged_wait(task))),
            uses: Uses::of(workload, workload.ids()),
        }
    }
}
