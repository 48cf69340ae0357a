//! The rules that join a task's segments: what each takes over from the one before, and that they add up to its work.

use crate::work::Work;
use crate::{End, GPUS, MEMORY, Schedule, Segment, Stopping, Task, Violation, slack};

/// A segment that was followed by another.
struct Gap<'a> {
    position: usize,
    before: &'a Segment,
    after: &'a Segment,
    /// When the first of the earlier one's machines went down in between, if any did.
    down: Option<f64>,
}

impl<'a> Gap<'a> {
    fn before(task: &'a Task<'_>, schedule: &'a Schedule<'_>) -> Option<Self> {
        let position = task.previous?;
        let (before, after) = (schedule.tasks[position].segment.as_ref()?, task.segment.as_ref()?);
        let periods = before.parts.iter().filter_map(|part| schedule.machines.get(part.machine)).map(|at| &at.down);
        let next = periods.filter_map(|down| down.get(down.partition_point(|period| period.0 <= before.finish)));
        let down = next.map(|period| period.0).filter(|&time| time <= after.placed).reduce(f64::min);
        Some(Self { position, before, after, down })
    }

    /// Whether the task went on from where it had stopped.
    fn keeps_all(&self, schedule: &Schedule<'_>) -> bool {
        let stays = schedule.preemption == Stopping::Suspend && self.down.is_none();
        self.before.preempted && (stays || schedule.preemption == Stopping::Checkpoint)
    }
}

/// By task: the seconds of its earlier segments that count against its time limit.
pub(crate) fn counted(schedule: &Schedule<'_>) -> Vec<f64> {
    let mut counted = Vec::<f64>::new();
    for task in &schedule.tasks {
        let gap = Gap::before(task, schedule).filter(|gap| gap.keeps_all(schedule));
        counted.push(gap.map_or(0.0, |gap| counted[gap.position] + (gap.before.finish - gap.before.start)));
    }
    counted
}

/// Checks that each suspended task resumed where it was, and returns what it held meanwhile as a task.
pub(crate) fn suspensions<'a>(schedule: &Schedule<'a>) -> Result<Vec<Task<'a>>, Violation> {
    let mut suspensions = Vec::new();
    for task in schedule.tasks.iter().filter(|_| schedule.preemption == Stopping::Suspend) {
        let Some(gap) = Gap::before(task, schedule).filter(|gap| gap.before.preempted) else { continue };
        let [before, after] = [gap.before, gap.after].map(|it| it.parts.iter().map(|part| (part.machine, part.share)));
        task.require(gap.down.is_some() || before.eq(after), || "resumes away from where it was suspended".to_owned())?;
        let (earlier, from, until) =
            (&schedule.tasks[gap.position], gap.before.finish, gap.down.unwrap_or(gap.after.placed));
        let request = std::array::from_fn(|i| if i == MEMORY || i == GPUS { earlier.request[i] } else { 0.0 });
        let segment = Some(Segment { placed: from, start: from, finish: until, ..gap.before.clone() });
        suspensions.extend((until > from).then(|| Task { request, segment, ..earlier.clone() }));
    }
    Ok(suspensions)
}

/// Parts of a task's work, from 0 to 1.
#[derive(Clone, Copy, Default)]
struct Progress {
    done: f64,
    /// As of its last checkpoint.
    saved: f64,
    /// How far off they may be.
    error: f64,
}

/// Checks that each finished task did exactly its work, and that no other did more. `work` is by task.
pub(crate) fn check(schedule: &Schedule<'_>, work: &[Work]) -> Result<(), Violation> {
    let mut reached = vec![Progress::default(); work.len()];
    for (at, (task, &Work { done, ref steps, alone, error })) in schedule.tasks.iter().zip(work).enumerate() {
        let Some(segment) = &task.segment else { continue };
        let mut from = Progress::default();
        if let Some(gap) = Gap::before(task, schedule) {
            from = reached[gap.position];
            let is_in_memory = gap.keeps_all(schedule) && schedule.preemption == Stopping::Suspend;
            if !is_in_memory {
                from.done = if gap.keeps_all(schedule) { from.done } else { from.saved };
                from.saved = from.done;
                let is_paid = segment.start - segment.placed >= schedule.resume_cost - slack(segment.start);
                task.require(is_paid || from.done <= from.error, || "resumes without the cost of that".to_owned())?;
            }
        }
        let (left, allowed) = ((1.0 - from.done) * alone, error + from.error * alone);
        let is_right = done - left <= allowed && (task.end != End::Finished || done - left >= -allowed);
        task.require(is_right, || format!("does {done} s of its {left} s"))?;
        for &(step, before, after) in steps {
            let begins = |step: usize| (task.steps.get(step).map_or(1.0, |step| step.0) - from.done) * alone;
            task.require(before >= begins(step) - allowed && after <= begins(step + 1) + allowed, || {
                format!("is said to have the use of its step {step} from {before} s to {after} s of its work")
            })?;
        }
        let said = segment.work_done.map_or(done, |part| part * alone);
        task.require((said - done).abs() <= allowed, || format!("does {done} s of work, and is said to do {said} s"))?;
        // Where the work takes no time, a moment is enough for all of it.
        let (part, error) =
            if alone > 0.0 { (done / alone, error / alone) } else { (segment.work_done.unwrap_or(1.0), 0.0) };
        let done = from.done + part;
        let since_saved = |period: f64| ((done - from.saved) * alone / period + 1e-6).floor() * period / alone;
        let saved = from.saved + schedule.checkpoint_period.filter(|_| alone > 0.0).map_or(0.0, since_saved);
        reached[at] = Progress { done, saved: saved.min(done), error: from.error + error };
    }
    Ok(())
}
