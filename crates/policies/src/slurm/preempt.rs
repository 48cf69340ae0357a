//! The last stage: which running jobs make way for one that may preempt them.

use loadloom_core::{Internals, TaskId, View};

use super::Scheduler;
use crate::parts::victims::making_room;

/// The fewest jobs whose nodes `task` needs: those of the lowest tier or QOS first, and of those the narrowest.
pub(super) fn victims(task: TaskId, class: usize, scheduler: &Scheduler, view: &View<'_>) -> Option<Vec<TaskId>> {
    let (internals, classes) = (Internals::of(view), &scheduler.order.classes);
    let rules = internals.cluster().rules();
    let candidate = |(&other, running): (&TaskId, &super::Running)| {
        let victim = classes[running.class].charged;
        let placement = view.task(other).placement().filter(|_| rules.may_preempt(classes[class].charged, victim))?;
        let is_of_use = placement.machines().any(|machine| !internals.is_reserved_against(task, machine));
        let standing = (classes[running.class].tier, rules.qos_of(victim).map_or(0, |qos| qos.priority as u64));
        is_of_use.then(|| (standing, placement.machines().count(), other))
    };
    let mut candidates = Vec::from_iter(scheduler.running.iter().filter_map(candidate));
    candidates.sort_unstable();
    making_room(task, candidates.into_iter().map(|(.., other)| other), view).filter(|victims| !victims.is_empty())
}
