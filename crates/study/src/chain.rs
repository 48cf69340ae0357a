//! The chain of tasks that set the makespan of a workflow's schedule.
//!
//! It is found backwards: from the task that ended last to the parent that ended last, and so on, until a task's own
//! submit made it ready. So it need not be the chain with the most work.

use std::collections::BTreeMap;

use loadloom_core::{Outcome, Segment, TaskId, Time};

use crate::explain::{Cause, staging};
use crate::series::{last_segment, segments, segments_of};

/// What a task of the chain was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doing {
    /// It had not been submitted.
    Unsubmitted,
    /// It had no place on a machine.
    Waiting,
    /// Its input, or its parents' data, was on the way.
    Transfer,
    /// Its machine was starting.
    Boot,
    /// It was loading its checkpoint.
    Resuming,
    /// It ran, and was preempted or killed.
    Interrupted,
    /// It ran to its end.
    Running,
}

/// A stretch of the chain. Times are in seconds since the first submit.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The task.
    pub task: TaskId,
    /// What it was doing.
    pub doing: Doing,
    /// When that began, which is when the link before it ended.
    pub from: f64,
    /// When that ended.
    pub until: f64,
    /// For a wait: a task that left the machine at the instant that this one got it.
    pub freed_by: Option<TaskId>,
}

/// The links from the first submit to the last end. There are none without dependencies, or if no task ran.
pub fn chain(outcome: &Outcome) -> Vec<Link> {
    let workload = outcome.workload();
    let submit = |task| outcome.submit(task) - outcome.timeline().start();
    let tasks = workload.ids().take_while(|_| workload.edge_count() > 0);
    let parent = |&task: &TaskId| {
        let ready = segments_of(outcome, task).next()?.ready;
        let ends = workload.parents(task).iter().filter_map(|edge| last_segment(outcome, edge.task));
        latest(ends.filter(|parent| parent.finish > submit(task) && parent.finish <= ready))
    };
    let last = latest(tasks.filter_map(|task| last_segment(outcome, task)));
    let tasks = Vec::from_iter(std::iter::successors(last, parent));

    let mut inbound: BTreeMap<TaskId, Vec<[f64; 2]>> = tasks.iter().map(|&task| (task, Vec::new())).collect();
    for (task, times) in outcome.inbound() {
        inbound.entry(*task).and_modify(|own| own.push(times.map(|time| time - outcome.timeline().start())));
    }
    let (mut links, mut freed) = (Vec::<Link>::new(), BTreeMap::new());
    if let Some(&first) = tasks.last() {
        extend(&mut links, first, Doing::Unsubmitted, submit(first));
    }
    for &task in tasks.iter().rev() {
        let mut has_checkpoint = false;
        for own in segments_of(outcome, task) {
            for &[from, until] in inbound[&task].iter().filter(|[_, until]| *until <= own.placed) {
                extend(&mut links, task, Doing::Waiting, from);
                extend(&mut links, task, Doing::Transfer, until);
            }
            if extend(&mut links, task, Doing::Waiting, own.placed) {
                freed.insert(Time::new(own.placed), (links.len() - 1, own.placement.clone()));
            }
            for (doing, until) in before_start(outcome, &own, has_checkpoint) {
                extend(&mut links, task, doing, until);
            }
            let doing = if own.is_finished() { Doing::Running } else { Doing::Interrupted };
            links.push(Link { task, doing, from: own.start, until: own.finish, freed_by: None });
            has_checkpoint |= own.work_kept > 0.0;
        }
    }
    for other in segments(outcome).take_while(|_| !freed.is_empty()).filter(|other| other.placed < other.finish) {
        if let Some((at, placement)) = freed.get(&Time::new(other.finish))
            && placement.machines().any(|own| other.placement.machines().any(|theirs| theirs == own))
        {
            links[*at].freed_by.get_or_insert(other.task);
        }
    }
    links
}

/// The first of the tasks that end last.
fn latest<'a>(ends: impl Iterator<Item = Segment<'a>>) -> Option<TaskId> {
    ends.reduce(|last, other| if other.finish > last.finish { other } else { last }).map(|last| last.task)
}

/// Carries the chain on to `until`. Returns false if it is there already.
fn extend(links: &mut Vec<Link>, task: TaskId, doing: Doing, until: f64) -> bool {
    let from = links.last().map_or(0.0, |last| last.until);
    match links.last_mut() {
        _ if until <= from => return false,
        Some(last) if (last.task, last.doing) == (task, doing) => last.until = until,
        _ => links.push(Link { task, doing, from, until, freed_by: None }),
    }
    true
}

/// What a task did between getting its place and starting, and until when.
fn before_start(outcome: &Outcome, own: &Segment<'_>, has_checkpoint: bool) -> Vec<(Doing, f64)> {
    let (mut stages, mut time) = (Vec::new(), own.placed);
    if own.start == own.placed {
        return stages;
    }
    for (cause, seconds) in staging(outcome, own, 0.0).into_iter().filter(|&(_, seconds)| seconds > 0.0) {
        time = own.start.min(time + seconds);
        stages.push(match cause {
            Cause::NoHost => (Doing::Waiting, time),
            Cause::Boot => (Doing::Boot, time),
            _ if has_checkpoint => (Doing::Resuming, time),
            _ => (Doing::Transfer, time),
        });
    }
    if let Some((_, until)) = stages.last_mut() {
        *until = own.start;
    }
    stages
}
