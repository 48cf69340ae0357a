//! Mixes that can be ruled out without a run.
//!
//! More machines can make a schedule worse, so that one mix fails says nothing about a smaller one. Only what holds for
//! every possible schedule rules a mix out.

use std::collections::BTreeSet;

use loadloom_core::{Resource, Sharing, Span, Timeline};

use super::goal::{Measure, rank};
use super::{Goal, MachineType};
use crate::{Metric, Scenario};

/// Keeps rounding from ruling out a mix that just meets a goal.
const SLACK: f64 = 1.0 - 1e-6;

/// The most sets of types whose capacity is checked. Each takes a pass over the tasks.
const MAX_SETS: usize = 64;

/// What every mix that meets the goals has. Sets of types are bits.
#[derive(Debug, Default)]
pub(super) struct Needs {
    /// A mix needs one type of each of these sets to have room for some task.
    one_of: BTreeSet<u64>,
    /// Sets, with the cores times speed that they need for the tasks that fit no other type.
    throughputs: Vec<(u64, f64)>,
}

fn may_time_share(kind: &MachineType) -> bool {
    kind.spec.switchable || kind.spec.sharing != Sharing::Space
}

fn slowest(types: &[MachineType]) -> f64 {
    types.iter().map(|kind| kind.spec.speed).fold(f64::INFINITY, f64::min)
}

fn bits(members: impl Iterator<Item = bool>) -> u64 {
    members.enumerate().map(|(at, member)| u64::from(member) << at).sum()
}

impl Needs {
    pub(super) fn of(scenario: &Scenario, types: &[MachineType], goals: &[Goal]) -> Self {
        let workload = &scenario.workload;
        let homes = workload.shapes().iter().map(|shape| {
            let holds = |kind: &MachineType| may_time_share(kind) || kind.spec.capacity.covers(&shape.request);
            bits(types.iter().map(|kind| shape.span != Span::One || holds(kind)))
        });
        let homes: Vec<u64> = homes.collect();
        let one_of: BTreeSet<u64> = homes.iter().copied().collect();

        let cores = |task| workload.shape(task).request.least(&workload.used(task)).get(Resource::Cores);
        // An endless task lasts as long on any machine, so it takes the least throughput on the slowest.
        let slowest = slowest(types);
        let work = |task| workload.work(task) * if workload.is_endless(task) { slowest } else { 1.0 };
        let tasks = workload.ids().map(|task| (cores(task) * work(task), homes[workload.shape_index(task)]));
        let mut tasks: Vec<(f64, u64)> = tasks.collect();
        tasks.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let windows: Vec<_> = goals.iter().filter_map(|goal| window(scenario, types, goal)).collect();
        let throughputs = one_of.iter().copied().take(MAX_SETS).chain([u64::MAX]).map(|set| {
            let areas = || tasks.iter().filter(move |(_, home)| home & !set == 0).map(|(area, _)| area);
            // At best, the tasks that a percentile excuses are the largest of these.
            let needed = |&(excused, seconds): &(usize, f64)| areas().skip(excused).sum::<f64>() / seconds;
            (set, windows.iter().map(needed).fold(0.0, f64::max) * SLACK)
        });
        Self { throughputs: throughputs.collect(), one_of }
    }

    pub(super) fn allow(&self, types: &[MachineType], counts: &[u32]) -> bool {
        let present = bits(counts.iter().map(|&count| count > 0));
        let each = |at: usize| types[at].spec.capacity.get(Resource::Cores) * types[at].spec.speed;
        let throughput = |set: u64| {
            let members = (0..types.len()).filter(|at| set >> at & 1 == 1);
            members.map(|at| each(at) * f64::from(counts[at])).sum::<f64>()
        };
        self.one_of.iter().all(|set| set & present != 0)
            && self.throughputs.iter().all(|&(set, needed)| throughput(set) >= needed)
    }
}

/// What a goal forces, if anything: all but so many tasks end within so many seconds of the first submit.
fn window(scenario: &Scenario, types: &[MachineType], goal: &Goal) -> Option<(usize, f64)> {
    let workload = &scenario.workload;
    let timeline = Timeline::new(workload, scenario.options.load);
    let since_start = |task| timeline.submit(workload.submit(task)) - timeline.start();
    let latest = |end: &dyn Fn(_) -> f64| workload.ids().map(end).fold(0.0, f64::max);
    let (percent, seconds) = match goal.measure {
        Measure::Metric(metric) if *metric == Metric::MAKESPAN => (100.0, goal.limit),
        Measure::Percentile { percent, response: true } => (percent, latest(&since_start) + goal.limit),
        // A wait limits a task's end only if the task is ready when submitted, and is never slowed once it runs.
        Measure::Percentile { percent, .. }
            if workload.edge_count() == 0
                && !scenario.options.right_size
                && scenario.options.mtbf.is_none()
                && !types.iter().any(may_time_share) =>
        {
            let slowest = slowest(types);
            let longest = |task| workload.work(task) / if workload.is_endless(task) { 1.0 } else { slowest };
            (percent, latest(&|task| since_start(task) + longest(task)) + goal.limit)
        }
        _ => return None,
    };
    let is_makespan = matches!(goal.measure, Measure::Metric(_));
    let counted = if is_makespan { workload.count() } else { workload.ids().filter(scenario.measures()).count() };
    (seconds > 0.0).then(|| (workload.count() - rank(percent, counted), seconds))
}
