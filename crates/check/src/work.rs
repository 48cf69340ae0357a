//! How much work each segment did, at the pace that its machines' load allowed.

use std::collections::HashMap;

use crate::usage::{GRAIN, History, ROUNDING, Steps};
use crate::{GPUS, Part, Schedule, Segment, Task, slack};

/// The resources whose load slows a task on a machine, a bit each.
fn slowed_by(task: &Task<'_>, part: &Part) -> usize {
    (0..GPUS).filter(|&i| part.time_shared && task.used[i] > 0.0).map(|i| 1 << i).sum()
}

struct Loads<'a> {
    schedule: &'a Schedule<'a>,
    machines: &'a [History],
    /// The cores of each host that its VMs keep busy. A VM at half the host's speed takes half as many.
    hosts: Vec<Steps<f64>>,
}

impl<'a> Loads<'a> {
    fn new(schedule: &'a Schedule<'a>, machines: &'a [History]) -> Self {
        let mut changes = vec![Vec::new(); schedule.hosts.len()];
        for (machine, history) in schedule.machines.iter().zip(machines) {
            let Some(host) = machine.host else { continue };
            let mut before = 0.0;
            for (&time, used) in history.times.iter().zip(&history.values) {
                let busy =
                    used[0].min(machine.capacity[0]) * schedule.hosts[host].1.map_or(1.0, |own| machine.speed / own);
                changes[host].push((time, busy - std::mem::replace(&mut before, busy)));
            }
        }
        let add_up = |mut changes: Vec<(f64, f64)>| {
            changes.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut steps = Steps::default();
            changes
                .into_iter()
                .for_each(|(time, change)| steps.push(time, steps.values.last().unwrap_or(&0.0) + change));
            steps
        };
        Self { schedule, machines, hosts: changes.into_iter().map(add_up).collect() }
    }

    /// The times at which the pace on a machine can change.
    fn times(&self, machine: usize) -> &[f64] {
        self.schedule.machines[machine].host.map_or(&self.machines[machine].times, |host| &self.hosts[host].times)
    }

    /// The fraction of full speed, just after `time`, of a task that these resources slow.
    fn pace(&self, at: usize, resources: usize, time: f64) -> f64 {
        let (machine, used) = (&self.schedule.machines[at], self.machines[at].at(time));
        let slowing = (0..GPUS).filter(|i| resources >> i & 1 == 1 && machine.capacity[*i] > 0.0);
        let own = slowing.map(|i| used[i] / machine.capacity[i]).fold(1.0, f64::max);
        let host = machine.host.map_or(1.0, |host| self.hosts[host].at(time) / self.schedule.hosts[host].0);
        1.0 / own / host.max(1.0)
    }

    /// The seconds at full speed that such a task would have had by each time, if it had always been there.
    fn progress(&self, machine: usize, resources: usize) -> Steps<f64> {
        let (mut steps, mut sum) = (Steps::default(), 0.0);
        for &time in self.times(machine).iter().filter(|time| time.is_finite()) {
            sum += steps.times.last().map_or(0.0, |&last| (time - last) * self.pace(machine, resources, last));
            steps.push(time, sum);
        }
        steps
    }

    /// The seconds that a task takes alone on the machine of one of its parts.
    fn alone(&self, task: &Task<'_>, part: &Part) -> f64 {
        part.run_time.unwrap_or(task.work / self.schedule.machines[part.machine].speed) * task.squeeze()
    }

    /// How much of its `alone` seconds a task got through, at the pace of its slowest machine at each moment.
    fn seconds_done(&self, task: &Task<'_>, segment: &Segment, alone: f64) -> f64 {
        let mut times = vec![segment.start, segment.finish];
        for part in
            segment.parts.iter().filter(|part| part.time_shared || self.schedule.machines[part.machine].host.is_some())
        {
            let all = self.times(part.machine);
            times.extend(
                all[all.partition_point(|&time| time < segment.start)..]
                    .iter()
                    .take_while(|&&time| time < segment.finish),
            );
        }
        times.sort_by(f64::total_cmp);
        times.dedup();
        let slowest = |time| {
            segment
                .parts
                .iter()
                .map(|part| {
                    self.pace(part.machine, slowed_by(task, part), time)
                        * if alone > 0.0 { alone / self.alone(task, part) } else { 1.0 }
                })
                .fold(f64::INFINITY, f64::min)
        };
        times.windows(2).map(|span| (span[1] - span[0]) * slowest(span[0])).sum()
    }
}

/// A segment's work, in seconds alone on its machines.
#[derive(Clone, Copy, Default)]
pub(crate) struct Work {
    pub(crate) done: f64,
    /// All of its task's.
    pub(crate) alone: f64,
    /// How far off the first may be.
    pub(crate) error: f64,
}

/// By task.
pub(crate) fn measure(schedule: &Schedule<'_>, machines: &[History]) -> Vec<Work> {
    let (loads, mut progress) = (Loads::new(schedule, machines), HashMap::new());
    let work = |task: &Task<'_>| {
        let Some(segment) = &task.segment else { return Work::default() };
        let alone = segment.parts.iter().map(|part| loads.alone(task, part)).fold(0.0, f64::max);
        let (at, resources) = (segment.parts[0].machine, slowed_by(task, &segment.parts[0]));
        let done = if segment.parts.len() > 1 || resources == 0 && schedule.machines[at].host.is_none() {
            loads.seconds_done(task, segment, alone)
        } else {
            let progress = progress.entry((at, resources)).or_insert_with(|| loads.progress(at, resources));
            progress.at(segment.finish) - progress.at(segment.start)
        };
        let error = slack(segment.finish) + if segment.parts.len() > 1 { GRAIN } else { ROUNDING } * alone;
        Work { done, alone, error }
    };
    schedule.tasks.iter().map(work).collect()
}
