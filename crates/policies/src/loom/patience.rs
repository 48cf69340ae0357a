//! Waiting for a busy machine that serves a task better than any that has room now.

use loadloom_core::{Internals, MachineId, Sharing, TaskId, View};

use crate::parts::profile::Profile;

/// The most machines that are weighed, and the most tasks that one may have.
const CANDIDATES: usize = 16;
const CROWD: usize = 64;

/// In how many seconds the task would start if it joined the machine's queue, by the estimates.
fn wait_on(task: TaskId, machine: MachineId, view: &View<'_>) -> Option<f64> {
    let (internals, there) = (Internals::of(view), view.machine(machine));
    if there.sharing() == Sharing::Time || there.running() + there.queued() > CROWD || there.suspended() > 0 {
        return None;
    }
    let (mut ends, mut queue) = (Vec::new(), Vec::new());
    for other in there.tasks() {
        match other.expected_end().zip(other.placement()) {
            // An estimate that has been outrun says nothing.
            Some((end, _)) if end < view.now() => return None,
            Some((end, placement)) => ends.push((end, internals.demand(other.id()).share_on(&placement, machine))),
            None => queue.push(other.id()),
        }
    }
    let (mut profile, mut start) = (Profile::new(view.now(), internals.room(machine), ends), 0.0);
    for next in queue.into_iter().chain([task]) {
        let (want, seconds) = (&internals.demand(next).total, view.task(next).estimate_on(machine));
        start = profile.starts(want, seconds).next()?;
        profile.book(want, start, start + seconds);
    }
    Some(start - view.now())
}

/// Of the full machines in `order` before `found`, the one with the least `cost` after its wait, if that is below `bar`.
pub(super) fn worth_waiting_for(
    task: TaskId,
    found: MachineId,
    order: &[MachineId],
    bar: f64,
    cost: impl Fn(MachineId, f64) -> f64,
    view: &View<'_>,
) -> Option<MachineId> {
    let better = order.iter().copied().take_while(|&machine| machine != found).take(CANDIDATES);
    let mut best = (bar, None);
    for machine in
        better.filter(|&machine| view.machine(machine).can_hold(task) && !view.machine(machine).has_room(task))
    {
        let after_wait = (cost(machine, 0.0) < best.0)
            .then(|| wait_on(task, machine, view))
            .flatten()
            .map(|wait| cost(machine, wait));
        best = after_wait.filter(|&cost| cost < best.0).map_or(best, |cost| (cost, Some(machine)));
    }
    best.1
}
