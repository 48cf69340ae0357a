//! What machines hold over time, and the rule that it is never too much.

use crate::{GPUS, Machine, NAMES, Part, Quantities, Schedule, Segment, Task, Violation};

/// Sums of requests may pass a capacity by this fraction, for rounding.
pub(crate) const ROUNDING: f64 = 1e-9;

/// The engine counts a task's part of a machine in steps no coarser than this.
pub(crate) const GRAIN: f64 = 1e-6;

/// A task's part on a machine.
type Visit<'a> = (&'a Task<'a>, &'a Segment, &'a Part);

/// Values that each hold from a time until the next.
#[derive(Clone, Default)]
pub(crate) struct Steps<T> {
    pub(crate) times: Vec<f64>,
    pub(crate) values: Vec<T>,
}

impl<T> Steps<T> {
    pub(crate) fn position(&self, time: f64) -> usize {
        self.times.partition_point(|&at| at <= time).saturating_sub(1)
    }

    pub(crate) fn at(&self, time: f64) -> &T {
        &self.values[self.position(time)]
    }

    pub(crate) fn push(&mut self, time: f64, value: T) {
        self.times.push(time);
        self.values.push(value);
    }
}

/// What is in use on a machine.
#[derive(Clone, Copy, Default)]
pub(crate) struct Use {
    /// Of each resource, background included.
    pub(crate) amounts: Quantities,
    /// The cores that tasks have asked for and leave unused.
    pub(crate) spare: f64,
}

pub(crate) type History = Steps<Use>;

fn history(machine: &Machine<'_>, visits: &[Visit<'_>]) -> History {
    let mut changes = Vec::new();
    for (task, segment, part) in visits {
        for span in task.spans(segment).filter(|span| span.until > span.from) {
            let used = Use { amounts: span.taken, spare: (task.request[0] - span.taken[0]).max(0.0) };
            changes.extend([(span.from, part.share, used), (span.until, -part.share, used)]);
        }
    }
    changes.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (idle, mut history, mut present) = (Use { amounts: machine.background, spare: 0.0 }, History::default(), 0);
    history.push(f64::NEG_INFINITY, idle);
    for (time, share, used) in changes {
        present += if share < 0.0 { -1 } else { 1 };
        let before = history.values[history.values.len() - 1];
        let amounts = std::array::from_fn(|i| before.amounts[i] + share * used.amounts[i]);
        history.push(time, if present == 0 { idle } else { Use { amounts, spare: before.spare + share * used.spare } });
    }
    history
}

/// `suspensions` hold their requests, and use nothing.
pub(crate) fn replay_all<'a>(
    schedule: &'a Schedule<'a>,
    suspensions: &'a [Task<'a>],
) -> Result<Vec<History>, Violation> {
    let by_machine = |tasks: &'a [Task<'a>]| {
        let mut visits: Vec<Vec<Visit<'a>>> = vec![Vec::new(); schedule.machines.len()];
        for (task, segment) in tasks.iter().filter_map(|task| Some((task, task.segment.as_ref()?))) {
            segment.parts.iter().for_each(|part| visits[part.machine].push((task, segment, part)));
        }
        visits
    };
    let replay = |((machine, visits), mut holders): ((&Machine<'_>, Vec<Visit<'a>>), Vec<Visit<'a>>)| {
        holders.extend(&visits);
        check_capacity(machine, &holders)?;
        for (nth, name) in schedule.named.iter().enumerate() {
            check_named(machine, &holders, nth, name)?;
        }
        Ok(history(machine, &visits))
    };
    schedule.machines.iter().zip(by_machine(&schedule.tasks)).zip(by_machine(suspensions)).map(replay).collect()
}

/// Each time at which a visit begins or ends, with the visit if it begins, and the sum of `amounts` over those present.
fn sums<'a>(
    visits: &'a [Visit<'a>],
    amounts: impl Fn(&Task<'_>) -> Quantities,
) -> impl Iterator<Item = (f64, Option<Visit<'a>>, Quantities)> {
    // At one instant: the ends, then visits that take no time, each on its own, then the beginnings.
    let mut changes = Vec::new();
    for (at, (_, segment, _)) in visits.iter().enumerate() {
        let (first, last) = if segment.finish > segment.placed { (2, 0) } else { (1, 1) };
        changes.extend([(segment.placed, first, at, false), (segment.finish, last, at, true)]);
    }
    changes.sort_by(|a, b| a.0.total_cmp(&b.0).then((a.1, a.2, a.3).cmp(&(b.1, b.2, b.3))));
    let (mut sum, mut present) = (Quantities::default(), 0);
    changes.into_iter().map(move |(time, _, at, leaving)| {
        let (task, _, part) = visits[at];
        let share = if leaving { -part.share } else { part.share };
        present += if leaving { -1 } else { 1 };
        sum = std::array::from_fn(|i| if present == 0 { 0.0 } else { sum[i] + share * amounts(task)[i] });
        (time, (!leaving).then_some(visits[at]), sum)
    })
}

fn check_capacity(machine: &Machine<'_>, visits: &[Visit<'_>]) -> Result<(), Violation> {
    for (time, visit, held) in sums(visits, |task| task.request) {
        let Some((task, segment, part)) = visit else { continue };
        for i in 0..NAMES.len() {
            // Time sharing lets the sum pass the capacity, but not one task. A task that takes no time may have left
            // before the machine's sharing was changed.
            let (amount, limit) = match i != GPUS && (part.time_shared || segment.finish == segment.placed) {
                true => (part.share * task.request[i], machine.capacity[i]),
                false => (held[i], (machine.capacity[i] - machine.background[i]).max(0.0)),
            };
            let fits = amount <= limit * (1.0 + ROUNDING) + GRAIN * (1.0 + machine.capacity[0]);
            task.require(fits, || format!("brings `{}` to {amount} {} of {limit}, at {time}", machine.name, NAMES[i]))?;
        }
    }
    Ok(())
}

/// No kind of sharing lets tasks hold more of a named resource than the machine has.
fn check_named(machine: &Machine<'_>, visits: &[Visit<'_>], nth: usize, name: &str) -> Result<(), Violation> {
    let limit = machine.named[nth];
    for (time, visit, [held, ..]) in sums(visits, |task| [task.named[nth], 0.0, 0.0, 0.0]) {
        let Some((task, ..)) = visit else { continue };
        task.require(held <= limit + GRAIN, || {
            format!("brings `{}` to {held} `{name}` of {limit}, at {time}", machine.name)
        })?;
    }
    Ok(())
}
