//! How much work each segment did, at the pace that its machines' load allowed.

use std::collections::HashMap;

use crate::usage::{GRAIN, History, ROUNDING, Steps};
use crate::{GPUS, Part, Schedule, Segment, Span, Task, processors, slack};

/// The resources whose load slows a task on a machine, a bit each.
fn slowed_by(span: &Span, part: &Part) -> usize {
    (0..GPUS).filter(|&i| part.time_shared && span.taken[i] > 0.0).map(|i| 1 << i).sum()
}

struct Loads<'a> {
    schedule: &'a Schedule<'a>,
    machines: &'a [History],
    /// By machine: the pace that the physical cores allow it.
    paces: Vec<Steps<f64>>,
}

impl Loads<'_> {
    /// The times at which the pace on a machine can change, as two lists.
    fn times(&self, machine: usize) -> [&[f64]; 2] {
        [&self.machines[machine].times, &self.paces[machine].times]
    }

    /// Whether anything can slow a task's part.
    fn can_slow(&self, part: &Part) -> bool {
        part.time_shared || self.paces[part.machine].times.len() > 1
    }

    /// The fraction of full speed, just after `time`, of a task that these resources slow.
    fn pace(&self, at: usize, resources: usize, time: f64) -> f64 {
        let (machine, used) = (&self.schedule.machines[at], self.machines[at].at(time).amounts);
        let slowing = (0..GPUS).filter(|i| resources >> i & 1 == 1 && machine.capacity[*i] > 0.0);
        self.paces[at].at(time) / slowing.map(|i| used[i] / machine.capacity[i]).fold(1.0, f64::max)
    }

    /// The seconds at full speed that such a task would have had by each time, if it had always been there.
    fn progress(&self, machine: usize, resources: usize) -> Steps<f64> {
        let (mut steps, mut sum, mut times) = (Steps::default(), 0.0, self.times(machine).concat());
        times.sort_by(f64::total_cmp);
        for time in times.into_iter().filter(|time| time.is_finite()) {
            sum += steps.times.last().map_or(0.0, |&last| (time - last) * self.pace(machine, resources, last));
            steps.push(time, sum);
        }
        steps
    }

    /// The seconds that a task takes alone on the machine of one of its parts, with all the cores that it asked for.
    fn alone(&self, task: &Task<'_>, part: &Part) -> f64 {
        let speed = if task.service { 1.0 } else { self.schedule.machines[part.machine].speed };
        part.run_time.unwrap_or(task.work / speed)
    }

    /// How much of its `alone` seconds a task got through, at the pace of its slowest machine at each moment.
    fn seconds_done(&self, task: &Task<'_>, segment: &Segment, span: &Span, alone: f64) -> f64 {
        let mut times = vec![span.from, span.until];
        for all in segment.parts.iter().filter(|part| self.can_slow(part)).flat_map(|part| self.times(part.machine)) {
            let later = &all[all.partition_point(|&time| time < span.from)..];
            times.extend(later.iter().take_while(|&&time| time < span.until));
        }
        times.sort_by(f64::total_cmp);
        times.dedup();
        let slowest = |time| {
            let pace = |part: &Part| {
                self.pace(part.machine, slowed_by(span, part), time)
                    * if alone > 0.0 { alone / self.alone(task, part) } else { 1.0 }
            };
            segment.parts.iter().map(pace).fold(f64::INFINITY, f64::min)
        };
        times.windows(2).map(|pair| (pair[1] - pair[0]) * slowest(pair[0])).sum()
    }
}

/// A segment's work, in seconds alone on its machines.
#[derive(Clone, Default)]
pub(crate) struct Work {
    pub(crate) done: f64,
    /// Each step of its use in which it spent any time, with the work before and after.
    pub(crate) steps: Vec<(usize, f64, f64)>,
    /// All of its task's.
    pub(crate) alone: f64,
    /// How far off the first may be.
    pub(crate) error: f64,
}

/// By task.
pub(crate) fn measure(schedule: &Schedule<'_>, machines: &[History]) -> Vec<Work> {
    let (loads, mut progress) =
        (Loads { schedule, machines, paces: processors::paces(schedule, machines) }, HashMap::new());
    let work = |task: &Task<'_>| {
        let Some(segment) = &task.segment else { return Work::default() };
        let alone = segment.parts.iter().map(|part| loads.alone(task, part)).fold(0.0, f64::max);
        let error = slack(segment.finish) + if segment.parts.len() > 1 { GRAIN } else { ROUNDING } * alone;
        let (mut work, first) = (Work { alone, error, ..Work::default() }, &segment.parts[0]);
        for span in task.spans(segment).filter(|span| span.until > span.from) {
            let done = if task.service {
                span.until - span.from
            } else if segment.parts.len() > 1 || !loads.can_slow(first) {
                loads.seconds_done(task, segment, &span, alone) / span.squeeze
            } else {
                let (at, resources) = (first.machine, slowed_by(&span, first));
                let progress = progress.entry((at, resources)).or_insert_with(|| loads.progress(at, resources));
                (progress.at(span.until) - progress.at(span.from)) / span.squeeze
            };
            work.steps.extend((!task.steps.is_empty()).then_some((span.step, work.done, work.done + done)));
            work.done += done;
        }
        work
    };
    schedule.tasks.iter().map(work).collect()
}
