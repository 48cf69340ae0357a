//! Why a job is pending, in the words of `squeue`. The first stage that stops the job gives the reason.

use loadloom_core::{Internals, NODES_UNAVAILABLE, OWN_RESERVATION, TaskId, View};

use super::Scheduler;
use super::place::has_nodes;
use crate::parts::lines::Walk;

pub(super) fn of(task: TaskId, scheduler: &Scheduler, view: &View<'_>) -> &'static str {
    let internals = Internals::of(view);
    if scheduler.not_before.iter().any(|&(_, own)| own == task) {
        let is_early = internals.own_reservation(task).is_some_and(|own| own.from > view.now());
        return if is_early { OWN_RESERVATION } else { "BeginTime" };
    }
    if scheduler.suspended.contains(&task) {
        return "Resources";
    }
    if scheduler.arrived.contains(&task) {
        return "None";
    }
    if let Some(limit) = internals.limit_in_way(task) {
        return limit.reason;
    }
    if !has_nodes(task, view) {
        return NODES_UNAVAILABLE;
    }
    let Some(own) = scheduler.classes.get(&internals.job_class(task)).map(|&class| &scheduler.order.classes[class])
    else {
        return "None";
    };
    let (mut walk, partitions) = (Walk::default(), &scheduler.order.partitions);
    while let Some((at, ahead)) = walk.next(&scheduler.lines, view).filter(|(_, ahead)| ahead.task() != task) {
        let theirs = &partitions[scheduler.order.classes[scheduler.lines.line(at).group].partition].machines;
        let is_shared = |machine| theirs.contains(machine) && partitions[own.partition].machines.contains(machine);
        if internals.limit_in_way(ahead.task()).is_some() || !internals.cluster().ids().any(is_shared) {
            walk.skip_line();
        } else if scheduler.may_reserve(at, &ahead, view) && has_nodes(ahead.task(), view) {
            return "Priority";
        }
    }
    if scheduler.nodes.place_now(task, own.is_exclusive, |_| true, view).is_some() { "None" } else { "Resources" }
}
