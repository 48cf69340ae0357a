//! Checks a finished schedule against the model, from plain numbers.
//!
//! This crate depends on nothing, so it can share no mistake with the engine. It uses floats where the engine uses
//! integers, and integrates each task's pace after the fact where the engine predicts ends.

mod bills;
mod cards;
mod data;
mod hosts;
mod order;
pub mod pods;
mod processors;
mod progress;
mod rules;
mod usage;
mod work;

use std::collections::BTreeMap;
use std::fmt;

pub use bills::Rental;
pub use data::Link;
pub use hosts::{Host, Residence};
pub use rules::{Quota, Reservation};

/// An amount of cores, memory, I/O and GPUs, in that order. Infinity is no limit.
pub type Quantities = [f64; 4];

const NAMES: [&str; 4] = ["cores", "memory", "I/O", "GPUs"];
const MEMORY: usize = 1;
const GPUS: usize = 3;

/// A machine.
#[derive(Clone, Debug)]
pub struct Machine<'a> {
    /// Its name.
    pub name: &'a str,
    /// What it has.
    pub capacity: Quantities,
    /// What others use of that.
    pub background: Quantities,
    /// How many it has of each of [`Schedule::named`].
    pub named: Vec<f64>,
    /// Work per second.
    pub speed: f64,
    /// MiB/s of its link.
    pub bandwidth: f64,
    /// Seconds before data flows over its link.
    pub latency: f64,
    /// If it is a VM: where it is from each time on, in order. The first time is minus infinity.
    pub residences: Vec<Residence>,
    /// The part of its full speed that it has from each time on, in order. Before the first, it has all.
    pub frequencies: Vec<(f64, f64)>,
    /// From when to when it took no tasks, in order.
    pub down: Vec<(f64, f64)>,
    /// From when to when it was off or booting, in order.
    pub dark: Vec<(f64, f64)>,
    /// If it is rented.
    pub rental: Option<Rental>,
    /// The position of its site.
    pub site: Option<usize>,
}

/// How a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It did all its work.
    Finished,
    /// It, or an ancestor, was killed.
    Failed,
    /// It was not run.
    Rejected,
}

/// A task's part on one machine.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// The machine's position.
    pub machine: usize,
    /// The fraction of the task that is there.
    pub share: f64,
    /// The run time that the task states for that machine, in place of its work over the speed.
    pub run_time: Option<f64>,
    /// Whether the machine was time-shared then.
    pub time_shared: bool,
    /// Whether the task's partition, selectors and tolerations allow that machine.
    pub allowed: bool,
    /// The number of the card there of which it had a part, if it had and that is known.
    pub card: Option<usize>,
}

/// Where and when a task ran.
#[derive(Clone, Debug)]
pub struct Segment {
    /// From when it held its request.
    pub placed: f64,
    /// When it began.
    pub start: f64,
    /// When it ended.
    pub finish: f64,
    /// The part of its work that it is said to have done, if that is known.
    pub work_done: Option<f64>,
    /// Whether a policy stopped it.
    pub preempted: bool,
    /// When it is said to have begun each of the task's [steps](Task::steps), with the position of that. The first is its
    /// start. Empty if the task has none.
    pub steps: Vec<(f64, usize)>,
    /// Its machines. Data comes and goes through the first.
    pub parts: Vec<Part>,
}

/// A task, and what the schedule says became of it. A segment after which it ran again counts as a failed task of
/// its own.
#[derive(Clone, Debug)]
pub struct Task<'a> {
    /// Its id.
    pub name: &'a str,
    /// When it was submitted.
    pub submit: f64,
    /// Its run time at speed 1.
    pub work: f64,
    /// What it asked for.
    pub asked: Quantities,
    /// What it was given, which may be less.
    pub request: Quantities,
    /// How many it asked for of each of [`Schedule::named`].
    pub named: Vec<f64>,
    /// The most that it would use of all that it asked for.
    pub used: Quantities,
    /// If its use varies: the part of its work at which each step begins, with the use.
    pub steps: Vec<(f64, Quantities)>,
    /// Whether it lasts for its work in seconds, whatever it gets.
    pub service: bool,
    /// The number of machines that it must have; any number if none.
    pub nodes: Option<usize>,
    /// The seconds that it may run.
    pub time_limit: Option<f64>,
    /// The positions of its parents, each with the MiB that it sends.
    pub parents: Vec<(usize, f64)>,
    /// From when its input could be sent, the MiB of that, and the site at which it lies.
    pub input: Option<(f64, f64, Option<usize>)>,
    /// The seconds that it was expected to take, if that is known.
    pub expected: Option<f64>,
    /// Whether it was running when the schedule begins.
    pub was_running: bool,
    /// Whether it may be preempted.
    pub preemptible: bool,
    /// The position, before its own, of the same task's segment before this one.
    pub previous: Option<usize>,
    /// How it ended.
    pub end: End,
    /// Its run, if it had one.
    pub segment: Option<Segment>,
}

/// What becomes of a preempted task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopping {
    /// There is none.
    Never,
    /// It keeps its progress, its machines, and all that it holds but cores and I/O.
    Suspend,
    /// It keeps its progress.
    Checkpoint,
    /// It keeps what periodic checkpoints have saved.
    Requeue,
}

/// A schedule with its input.
#[derive(Clone, Debug)]
pub struct Schedule<'a> {
    /// The machines.
    pub machines: Vec<Machine<'a>>,
    /// The hosts, if the machines are VMs.
    pub hosts: Vec<Host<'a>>,
    /// The tasks.
    pub tasks: Vec<Task<'a>>,
    /// The names of the further resources.
    pub named: Vec<&'a str>,
    /// Whether tasks were killed at their limits.
    pub enforce: bool,
    /// What becomes of a preempted task.
    pub preemption: Stopping,
    /// The seconds from a task's placing to its start, at least, if it goes on from a checkpoint.
    pub resume_cost: f64,
    /// The seconds of a task's run time alone between its checkpoints.
    pub checkpoint_period: Option<f64>,
    /// The cluster's limits.
    pub quotas: Vec<Quota>,
    /// Its reservations, by beginning.
    pub reservations: Vec<Reservation>,
    /// The seconds from a task's being ready to its first start, at least.
    pub start_delay: f64,
    /// By site: its link to those with which it has none of its own.
    pub uplinks: Vec<Link>,
    /// From one site to another.
    pub links: BTreeMap<(usize, usize), Link>,
    /// What the leases are said to cost.
    pub rent: f64,
    /// What the data is said to cost.
    pub data_cost: f64,
}

/// The first rule that a schedule breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation(String);

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Violation {}

/// A part of a segment with one use.
struct Span {
    from: f64,
    until: f64,
    step: usize,
    /// What the task used of what it was given.
    taken: Quantities,
    /// The factor by which it was slowed for having fewer cores than it asked for and uses.
    squeeze: f64,
}

impl Task<'_> {
    fn spans(&self, segment: &Segment) -> impl Iterator<Item = Span> {
        let constant = segment.steps.is_empty().then_some((segment.start, 0));
        let ends = segment.steps.iter().skip(1).map(|step| step.0).chain([segment.finish]);
        segment.steps.iter().copied().chain(constant).zip(ends).map(|((from, step), until)| {
            let mut taken = self.steps.get(step).map_or(self.used, |step| step.1);
            let squeeze = (taken[0].min(self.asked[0]) / self.request[0]).max(1.0);
            taken[0] = if squeeze > 1.0 { self.request[0] } else { taken[0] };
            Span { from, until, step, taken, squeeze }
        })
    }

    fn require(&self, holds: bool, fault: impl FnOnce() -> String) -> Result<(), Violation> {
        if holds { Ok(()) } else { Err(Violation(format!("task `{}` {}", self.name, fault()))) }
    }
}

/// How far off a time near `time` may be.
fn slack(time: f64) -> f64 {
    1e-6 + 1e-12 * time.abs()
}

/// Checks that every task is accounted for, that none starts too early, that no machine holds too much, that the cluster's rules are kept, that
/// VMs fit their hosts and take their time to migrate, that the bill is right, and that each
/// finished task did exactly its work over all its segments, and each segment as much as is said.
pub fn check(schedule: &Schedule<'_>) -> Result<(), Violation> {
    let counted = progress::counted(schedule);
    schedule.tasks.iter().zip(counted).try_for_each(|(task, counted)| order::check(schedule, task, counted))?;
    data::check_all(schedule)?;
    bills::check(schedule)?;
    rules::check(schedule)?;
    hosts::check(schedule)?;
    let suspensions = progress::suspensions(schedule)?;
    let usage = usage::replay_all(schedule, &suspensions)?;
    cards::check(schedule, &suspensions)?;
    progress::check(schedule, &work::measure(schedule, &usage))
}
