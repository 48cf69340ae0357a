//! Why a task waited.
//!
//! The run is played with a tracer beside the policy, which looks at the ledger at the end of each instant of the
//! task's wait. So the causes are what held at the time, and their seconds add up to the wait.

mod tracer;

use std::collections::BTreeMap;

use loadloom_core::{Amounts, Demand, MachineId, Outcome, Resource, Segment, TaskId};
use loadloom_policies::PolicySpec;
use loadloom_sim::{Error, Progress};

use crate::series::{segments, segments_of};
use crate::{Run, Scenario};
use tracer::{Interval, WaitTracer};

/// Why a ready task did not start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The machines that can take it had too little of each of these. If there are none, each resource was free, but
    /// not on the same machines.
    NoRoom(Vec<Resource>),
    /// It was suspended, and its own machines had no room for it to go on.
    Suspended,
    /// The policy had put it in the queue of a machine, which had too little of `short`.
    Queued {
        /// The machine.
        machine: MachineId,
        /// What it lacked.
        short: Vec<Resource>,
        /// Whether the task would have fitted on another.
        room_elsewhere: bool,
    },
    /// There was room, but a task ahead of it did not fit, and the policy lets none pass.
    Behind,
    /// There was room, but the policy kept it for a task ahead, which this one might have delayed.
    Reservation,
    /// It had a machine, and its parents' data was on its way there.
    Data,
    /// It had a machine, which was booting.
    Boot,
    /// It had a VM, for which no host had room.
    NoHost,
    /// There was no room, and machines that could take it had been rented and were booting.
    Renting,
    /// There was no room, and a machine that could take it was for rent, and was not rented.
    Unrented,
    /// It had a machine, and was loading its checkpoint.
    Resuming,
    /// The machines that can take it were down.
    Down,
    /// The cluster's rules held it back, or Slurm's scheduler did, for the [reason](Wait::reason) that goes with this.
    Pending,
    /// There was room, but it is a pod, and its rules kept it out as this says.
    PodRules(String),
    /// There was room, but the policy has this reason not to use it.
    Rule(&'static str),
    /// There was room, and the policy did not use it, for a reason that the run does not show.
    Held,
}

/// A task that stood in the way.
#[derive(Clone, Debug)]
pub struct Obstacle {
    /// The task.
    pub task: TaskId,
    /// For how long it did.
    pub seconds: f64,
    /// What it held on the machines in question; nothing if it was waiting itself.
    pub held: Amounts,
}

/// All of a task's wait that had one cause.
#[derive(Clone, Debug)]
pub struct Wait {
    /// The cause.
    pub cause: Cause,
    /// Slurm's word for it, where the cluster's rules or the policy `slurm` give one.
    pub reason: Option<&'static str>,
    /// How long it held.
    pub seconds: f64,
    /// The tasks that held what was short, or that were first in line; those that mattered most come first.
    pub obstacles: Vec<Obstacle>,
}

/// What a task waited for over all its attempts.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// The causes, longest first.
    pub waits: Vec<Wait>,
    /// How many tasks started during its wait that were ready no later than it was.
    pub earlier_started: usize,
    /// How many tasks started before it that were ready later.
    pub overtaken_by: usize,
}

/// Runs the scenario, and explains the wait of `task`.
pub fn explain(
    scenario: &Scenario,
    spec: &PolicySpec,
    task: TaskId,
    progress: Progress<'_>,
) -> Result<(Run, Explanation), Error> {
    let mut tracer = WaitTracer::new(spec, scenario.options.seed, task);
    let run = scenario.run(&mut tracer, progress)?;
    let outcome = &run.outcome;

    let mut groups: Vec<Vec<&Interval>> = Vec::new();
    // A task that is given up after an attempt has waited only until that began.
    let end = outcome.last_segment(task).map_or(f64::INFINITY, |last| last.start);
    for interval in tracer.intervals.iter().filter(|interval| interval.until > interval.from && interval.from < end) {
        match groups.iter_mut().find(|group| (&group[0].cause, group[0].reason) == (&interval.cause, interval.reason)) {
            Some(group) => group.push(interval),
            None => groups.push(vec![interval]),
        }
    }
    let wait = |intervals: &Vec<&Interval>| Some(wait(outcome, intervals, &tracer.demand?));
    let mut waits: Vec<Wait> = groups.iter().filter_map(wait).collect();
    let mut staged: Vec<_> = segments_of(outcome, task)
        .zip(&tracer.restore_times)
        .flat_map(|(own, &restore)| staging(outcome, &own, restore))
        .collect();
    staged.extend(tracer.lost_a_place.then(|| in_vain(outcome, task, &waits, &staged)).flatten());
    for (cause, seconds) in staged {
        match waits.iter_mut().find(|wait| wait.cause == cause) {
            Some(wait) => wait.seconds += seconds,
            None => waits.extend((seconds > 0.0).then(|| Wait { cause, reason: None, seconds, obstacles: Vec::new() })),
        }
    }
    waits.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));

    let (mut earlier_started, mut overtaken_by) = (0, 0);
    for own in segments_of(outcome, task) {
        for other in
            segments(outcome).filter(|other| other.task != task && (own.ready..own.start).contains(&other.start))
        {
            *if other.ready > own.ready { &mut overtaken_by } else { &mut earlier_started } += 1;
        }
    }
    Ok((run, Explanation { waits, earlier_started, overtaken_by }))
}

/// The time that a task held its request before it started: first to `restore` its checkpoint, then for a host, then for boots, and
/// the rest for data.
pub(crate) fn staging(outcome: &Outcome, own: &Segment<'_>, restore: f64) -> [(Cause, f64); 4] {
    let changes =
        outcome.power_changes().iter().map(|&(time, machine, _)| (time - outcome.timeline().start(), machine));
    let boots =
        changes.filter(|&(time, machine)| time <= own.start && own.placement.machines().any(|own| own == machine));
    // What rounding leaves of the time is no other cause.
    let restored = if own.start - own.placed - restore > 1e-12 * own.start { own.placed + restore } else { own.start };
    let restored = if restore > 0.0 { restored } else { own.placed };
    // A VM that is made on demand stays where it first arrives until it has booted.
    let arrival = |vm| {
        let is_on_demand = outcome.cluster().hosts()?.of(vm).is_none();
        let moves =
            outcome.residences().iter().map(|&(time, id, place)| (time - outcome.timeline().start(), id, place));
        let moves = moves.filter(|&(time, id, _)| is_on_demand && id == vm && time <= own.start);
        moves.fold(None, |since: Option<f64>, (time, _, place)| place.host.and(since.or(Some(time))))
    };
    let hosted = own.placement.machines().filter_map(arrival).fold(restored, f64::max);
    let on = boots.map(|(time, _)| time).fold(hosted, f64::max);
    [
        (Cause::Resuming, restored - own.placed),
        (Cause::NoHost, hosted - restored),
        (Cause::Boot, on - hosted),
        (Cause::Data, own.start - on),
    ]
}

/// What is left of the wait: the time that the task held a place on a machine that went down before it could start.
fn in_vain(outcome: &Outcome, task: TaskId, waits: &[Wait], staged: &[(Cause, f64)]) -> Option<(Cause, f64)> {
    let last = outcome.last_segment(task)?;
    let known: f64 = waits.iter().map(|wait| wait.seconds).chain(staged.iter().map(|&(_, seconds)| seconds)).sum();
    let gets_data = outcome.cluster().has_network()
        && (outcome.workload().input_size(task) > 0.0
            || outcome.workload().parents(task).iter().any(|edge| edge.data > 0.0));
    let left = Some(outcome.wait(task, &last) - known).filter(|&left| left > 1e-9 * last.start)?;
    Some((if gets_data { Cause::Data } else { Cause::Boot }, left))
}

/// Sums up intervals of one cause, which are in order of time.
fn wait(outcome: &Outcome, intervals: &[&Interval], demand: &Demand) -> Wait {
    let cause = intervals[0].cause.clone();
    let cluster = outcome.cluster();
    let can_take = |machine| cluster.spec(machine).capacity.covers(&demand.slice);
    let obstacles = match &cause {
        Cause::NoRoom(short) if short.is_empty() => {
            holders(outcome, intervals, demand, &Vec::from_iter(demand.total.resources()), can_take)
        }
        Cause::NoRoom(short) => holders(outcome, intervals, demand, short, can_take),
        Cause::Queued { machine, short, .. } => holders(outcome, intervals, demand, short, |other| other == *machine),
        _ => first_in_line(intervals),
    };
    let seconds = intervals.iter().map(|interval| interval.until - interval.from).sum();
    Wait { cause, reason: intervals[0].reason, seconds, obstacles }
}

fn first_in_line(intervals: &[&Interval]) -> Vec<Obstacle> {
    let mut seconds = BTreeMap::new();
    for (task, interval) in intervals.iter().filter_map(|interval| Some((interval.ahead?, interval))) {
        *seconds.entry(task).or_insert(0.0) += interval.until - interval.from;
    }
    let mut obstacles: Vec<_> =
        seconds.into_iter().map(|(task, seconds)| Obstacle { task, seconds, held: Amounts::ZERO }).collect();
    obstacles.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    obstacles
}

/// The tasks that held any of `short` on the machines that `matter` during the intervals, by amount times duration.
fn holders(
    outcome: &Outcome,
    intervals: &[&Interval],
    demand: &Demand,
    short: &[Resource],
    matter: impl Fn(MachineId) -> bool,
) -> Vec<Obstacle> {
    let mut before = vec![0.0];
    intervals.iter().for_each(|interval| before.push(before[before.len() - 1] + (interval.until - interval.from)));
    let zero = outcome.timeline().start();
    // The seconds of the intervals up to a time of a segment.
    let elapsed = |time: f64| {
        let over = intervals.partition_point(|interval| interval.until - zero <= time);
        before[over] + intervals.get(over).map_or(0.0, |interval| (time - (interval.from - zero)).max(0.0))
    };
    let obstacle = |segment: Segment<'_>| {
        let seconds = Some(elapsed(segment.finish) - elapsed(segment.placed)).filter(|&seconds| seconds > 0.0)?;
        let (theirs, mut held) = (Demand::new(segment.shape, [true; 4]), Amounts::ZERO);
        for (_, share) in theirs.shares(segment.placement).filter(|&(machine, _)| matter(machine)) {
            for &resource in short.iter().filter(|&&resource| demand.total.ticks_of(resource) > 0) {
                held.set(resource, held.ticks_of(resource) + share.ticks_of(resource));
            }
        }
        (held != Amounts::ZERO).then_some(Obstacle { task: segment.task, seconds, held })
    };
    let weight = |obstacle: &Obstacle| {
        let part = |resource| obstacle.held.ticks_of(resource) as f64 / demand.total.ticks_of(resource) as f64;
        obstacle.seconds * demand.total.resources().map(part).sum::<f64>()
    };
    let mut obstacles: Vec<_> = segments(outcome).filter_map(obstacle).collect();
    obstacles.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    obstacles
}
