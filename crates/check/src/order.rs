//! The rules about one task and its parents.

use crate::{End, MEMORY, Schedule, Segment, Stopping, Task, Violation, slack};

/// `counted` seconds of earlier segments count against its time limit.
pub(crate) fn check(schedule: &Schedule<'_>, task: &Task<'_>, counted: f64) -> Result<(), Violation> {
    let parents = || task.parents.iter().map(|&(parent, _)| &schedule.tasks[parent]);
    let Some(segment) = &task.segment else {
        let excused = task.end == End::Rejected || task.end == End::Failed && parents().any(|p| p.end != End::Finished);
        return task.require(excused, || "never ran, and is not rejected or below a failed task".to_owned());
    };
    task.require(task.end != End::Rejected, || "is rejected, but ran".to_owned())?;
    task.require(segment.start >= segment.placed && segment.placed >= task.submit, || {
        format!("starts at {}, before its submit at {}", segment.start, task.submit)
    })?;
    task.require(segment.finish >= segment.start && segment.finish.is_finite(), || {
        format!("ends at {}", segment.finish)
    })?;
    for parent in parents() {
        let done =
            parent.end == End::Finished && parent.segment.as_ref().is_some_and(|own| own.finish <= segment.placed);
        task.require(done, || format!("starts before its parent `{}` has finished", parent.name))?;
    }
    check_parts(schedule, task, segment)?;
    for part in &segment.parts {
        let name = schedule.machines[part.machine].name;
        task.require(part.allowed, || format!("runs on `{name}`, which it may not use"))?;
    }

    check_presence(schedule, task, segment)?;
    let may_stop = task.preemptible && schedule.preemption != Stopping::Never && task.end != End::Finished;
    task.require(may_stop || !segment.preempted, || "is preempted, which is not allowed".to_owned())?;
    check_limits(schedule, task, segment, counted)
}

fn check_parts(schedule: &Schedule<'_>, task: &Task<'_>, segment: &Segment) -> Result<(), Violation> {
    let mut machines: Vec<usize> = segment.parts.iter().map(|part| part.machine).collect();
    machines.sort_unstable();
    machines.dedup();
    let distinct = machines.len() == segment.parts.len() && machines.iter().all(|&m| m < schedule.machines.len());
    let even = |nodes: usize| {
        nodes == machines.len() && segment.parts.iter().all(|p| (p.share * nodes as f64 - 1.0).abs() < 1e-9)
    };
    let whole = (segment.parts.iter().map(|part| part.share).sum::<f64>() - 1.0).abs() < 1e-9;
    task.require(distinct && whole && task.nodes.is_none_or(even), || {
        "is not spread over machines as it asks".to_owned()
    })
}

/// The first of `periods` that ends after `time`.
pub(crate) fn next_period(periods: &[(f64, f64)], time: f64) -> (f64, f64) {
    periods.get(periods.partition_point(|period| period.1 <= time)).copied().unwrap_or((f64::INFINITY, f64::INFINITY))
}

fn check_presence(schedule: &Schedule<'_>, task: &Task<'_>, segment: &Segment) -> Result<(), Violation> {
    for machine in segment.parts.iter().map(|part| &schedule.machines[part.machine]) {
        task.require(next_period(&machine.down, segment.start).0 >= segment.start, || {
            format!("starts on `{}` while that is down", machine.name)
        })?;
        task.require(next_period(&machine.dark, segment.start).0 >= segment.finish, || {
            format!("runs on `{}` while that is not on", machine.name)
        })?;
    }
    Ok(())
}

fn check_limits(schedule: &Schedule<'_>, task: &Task<'_>, segment: &Segment, counted: f64) -> Result<(), Violation> {
    let enforce = schedule.enforce;
    let lost = segment
        .parts
        .iter()
        .any(|part| next_period(&schedule.machines[part.machine].down, segment.finish.next_down()).0 <= segment.finish);
    let overrun = task
        .time_limit
        .filter(|_| enforce)
        .map_or(f64::NEG_INFINITY, |limit| counted + segment.finish - segment.start - limit);
    let overgrown = (enforce || task.request[MEMORY] < task.asked[MEMORY])
        && task.request[MEMORY] > 0.0
        && task.used[MEMORY] > task.request[MEMORY];
    task.require(overrun <= slack(segment.finish), || "runs past its time limit".to_owned())?;
    match task.end {
        End::Finished => task.require(!overgrown, || "finishes though it passes its memory request".to_owned()),
        _ => task.require(segment.preempted || lost || overgrown || overrun >= -slack(segment.finish), || {
            "was killed within its limits".to_owned()
        }),
    }
}
