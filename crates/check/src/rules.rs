//! The cluster's own rules: no task starts past a limit, in another's reservation, or on cores that are not usable.

use crate::{Schedule, Segment, Stopping, Task, Violation, slack};

/// Sums of fractions may pass a limit by this much.
const ROUNDING: f64 = 1e-5;

/// A limit on what some tasks hold together.
#[derive(Clone, Debug, Default)]
pub struct Quota {
    /// What it is called.
    pub name: String,
    /// For each task that it counts: its position, what it counts for, and the most that the sum may be at its start.
    pub tasks: Vec<(usize, f64, f64)>,
    /// In order of time: from then on, the sum may be no more than this either.
    pub steps: Vec<(f64, f64)>,
}

/// Machines that are kept for some tasks.
#[derive(Clone, Debug)]
pub struct Reservation {
    /// The positions of the machines, in order.
    pub machines: Vec<usize>,
    /// The positions of the tasks, in order.
    pub tasks: Vec<usize>,
    /// From when no other task may start that is expected to run into it.
    pub known_from: f64,
    /// When it begins.
    pub from: f64,
    /// When it ends.
    pub until: f64,
}

/// A task that was running already, or that goes on where it was suspended, asks no rule.
fn is_bound(schedule: &Schedule<'_>, task: &Task<'_>) -> bool {
    let previous = task.previous.and_then(|at| schedule.tasks[at].segment.as_ref());
    !(task.was_running || schedule.preemption == Stopping::Suspend && previous.is_some_and(|it| it.preempted))
}

fn check_quota(schedule: &Schedule<'_>, quota: &Quota) -> Result<(), Violation> {
    let mut changes = Vec::new();
    for (nth, &(task, ..)) in quota.tasks.iter().enumerate() {
        let lasting = schedule.tasks[task].segment.as_ref().filter(|segment| segment.finish > segment.placed);
        // At one instant, those that ask no rule are there first.
        let order = 1 + u8::from(is_bound(schedule, &schedule.tasks[task]));
        changes
            .extend(lasting.into_iter().flat_map(|segment| [(segment.placed, order, nth), (segment.finish, 0, nth)]));
    }
    changes.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let (mut sum, mut present) = (0.0, 0);
    // Of tasks that start together, it is not known which was the last.
    for together in changes.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        let (time, order, _) = together[0];
        let sign = if order == 0 { -1 } else { 1 };
        present += sign * together.len() as i64;
        sum += sign as f64 * together.iter().map(|change| quota.tasks[change.2].1).sum::<f64>();
        let own = together.iter().map(|change| quota.tasks[change.2].2).fold(0.0, f64::max);
        // At the instant of a step, the task may have come before it or after.
        let step_by = |time: f64| quota.steps[..quota.steps.partition_point(|step| step.0 <= time)].last();
        let [before, after] =
            [-1.0, 1.0].map(|side| step_by(time + side * slack(time)).map_or(f64::INFINITY, |step| step.1));
        // A task that passes a limit all by itself may run alone.
        let most = before.max(after).min(if present > 1 { own } else { f64::INFINITY });
        let task = &schedule.tasks[quota.tasks[together[0].2].0];
        task.require(order < 2 || sum <= most + ROUNDING, || {
            format!("brings {} to {sum} of {most}, at {time}", quota.name)
        })?;
    }
    Ok(())
}

fn check_reservations(schedule: &Schedule<'_>, at: usize, segment: &Segment) -> Result<(), Violation> {
    let (task, time) = (&schedule.tasks[at], segment.placed);
    let mut coming = schedule.reservations.iter().filter(|it| time < it.until - slack(time));
    let is_on =
        |it: &Reservation| segment.parts.iter().filter(|part| it.machines.binary_search(&part.machine).is_ok()).count();
    if let Some(own) = coming.clone().find(|it| it.tasks.binary_search(&at).is_ok()) {
        let is_within = time >= own.from - slack(time) && is_on(own) == segment.parts.len();
        return task.require(is_within, || format!("starts outside its reservation, at {time}"));
    }
    let end = time + task.expected.unwrap_or(0.0);
    let crosses =
        |it: &Reservation| time >= it.known_from && (time >= it.from || end > it.from + slack(end)) && is_on(it) > 0;
    task.require(!coming.any(crosses), || format!("starts at {time} on a machine that is reserved for others"))
}

pub(crate) fn check(schedule: &Schedule<'_>) -> Result<(), Violation> {
    schedule.quotas.iter().try_for_each(|quota| check_quota(schedule, quota))?;
    for (at, task) in schedule.tasks.iter().enumerate().filter(|(_, task)| is_bound(schedule, task)) {
        let Some(segment) = &task.segment else { continue };
        check_reservations(schedule, at, segment)?;
        let earliest = if task.previous.is_none() { task.submit + schedule.start_delay } else { task.submit };
        task.require(segment.placed >= earliest - slack(earliest), || {
            format!("starts within the delay, before {earliest}")
        })?;
    }
    Ok(())
}
