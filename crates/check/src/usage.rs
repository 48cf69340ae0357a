//! The rules about what machines hold, and how much work that lets each task do.

use crate::{End, GPUS, Machine, NAMES, Part, Quantities, Schedule, Stay, Task, Violation, slack};

/// Sums of requests may pass a capacity by this fraction, for rounding.
const ROUNDING: f64 = 1e-9;

/// The engine counts a task's part of a machine in steps no coarser than this.
const GRAIN: f64 = 1e-6;

/// A machine's load over time: from each time on, use over capacity for each resource but GPUs.
#[derive(Default)]
struct History {
    times: Vec<f64>,
    loads: Vec<[f64; GPUS]>,
}

impl History {
    fn step_at(&self, time: f64) -> usize {
        self.times.partition_point(|&at| at <= time).saturating_sub(1)
    }

    /// The fraction of full speed at which a task goes during a step, if it uses these resources.
    fn pace(&self, step: usize, uses: [bool; GPUS]) -> f64 {
        1.0 / (0..GPUS).filter(|&i| uses[i]).map(|i| self.loads[step][i]).fold(1.0, f64::max)
    }

    /// For each step, the seconds at full speed that such a task has had before it.
    fn progress(&self, uses: [bool; GPUS]) -> Vec<f64> {
        let mut sum = 0.0;
        let steps = self.times.windows(2).enumerate().map(|(step, span)| {
            sum += (span[1] - span[0]) * self.pace(step, uses);
            sum
        });
        std::iter::once(0.0).chain(steps).collect()
    }
}

type Visit<'a> = (&'a Task<'a>, &'a Stay, &'a Part);

fn uses(task: &Task<'_>) -> [bool; GPUS] {
    std::array::from_fn(|i| task.used[i] > 0.0)
}

pub(crate) fn check(schedule: &Schedule<'_>) -> Result<(), Violation> {
    let mut visits: Vec<Vec<Visit<'_>>> = vec![Vec::new(); schedule.machines.len()];
    let stays = || schedule.tasks.iter().filter_map(|task| Some((task, task.stay.as_ref()?)));
    for (task, stay) in stays() {
        stay.parts.iter().for_each(|part| visits[part.machine].push((task, stay, part)));
    }
    let mut histories = Vec::new();
    for (machine, visits) in schedule.machines.iter().zip(&visits) {
        let history = replay(machine, visits)?;
        check_work_alone(machine, &history, visits)?;
        histories.push(history);
    }
    let mut spanning = stays().filter(|(_, stay)| stay.parts.len() > 1);
    spanning.try_for_each(|(task, stay)| check_work_spanning(schedule, &histories, task, stay))
}

/// Plays a machine's starts and ends in order, checking its capacity.
fn replay(machine: &Machine<'_>, visits: &[Visit<'_>]) -> Result<History, Violation> {
    // At one instant: the ends, then tasks that take no time, each on its own, then the starts.
    let mut changes = Vec::new();
    for (at, (_, stay, _)) in visits.iter().enumerate() {
        let (start, end) = if stay.finish > stay.start { (2, 0) } else { (1, 1) };
        changes.extend([(stay.start, start, at, false), (stay.finish, end, at, true)]);
    }
    changes.sort_by(|a, b| a.0.total_cmp(&b.0).then((a.1, a.2, a.3).cmp(&(b.1, b.2, b.3))));

    let (mut held, mut used, mut present) = (Quantities::default(), Quantities::default(), 0);
    let mut history = History::default();
    for (time, _, at, leaving) in changes {
        let (task, stay, part) = visits[at];
        let share = if leaving { -part.share } else { part.share };
        present += if leaving { -1 } else { 1 };
        for i in 0..NAMES.len() {
            held[i] = if present == 0 { 0.0 } else { held[i] + share * task.request[i] };
            used[i] = if present == 0 { 0.0 } else { used[i] + share * task.used[i] };
            // Time sharing lets the sum pass the capacity, but not one task. A task that takes no time may have left
            // before the machine's sharing was changed.
            let (amount, limit) = match part.time_shared && i != GPUS {
                true => (share * task.request[i], machine.capacity[i]),
                false if stay.finish == stay.start && i != GPUS => (share * task.request[i], machine.capacity[i]),
                false => (held[i], (machine.capacity[i] - machine.background[i]).max(0.0)),
            };
            let fits = leaving || amount <= limit * (1.0 + ROUNDING) + GRAIN * f64::from(present);
            task.require(fits, || format!("brings `{}` to {amount} {} of {limit}, at {time}", machine.name, NAMES[i]))?;
        }
        let load = |i: usize| match part.time_shared && machine.capacity[i] > 0.0 {
            true => (used[i] + machine.background[i]) / machine.capacity[i],
            false => 0.0,
        };
        history.times.push(time);
        history.loads.push(std::array::from_fn(load));
    }
    Ok(history)
}

fn check_work_alone(machine: &Machine<'_>, history: &History, visits: &[Visit<'_>]) -> Result<(), Violation> {
    let mut progress: [Option<Vec<f64>>; 1 << GPUS] = Default::default();
    for (task, stay, part) in visits.iter().filter(|(_, stay, _)| stay.parts.len() == 1) {
        let seconds = if part.time_shared {
            let kind = uses(task).iter().fold(0, |bits, &used| bits * 2 + usize::from(used));
            let progress = progress[kind].get_or_insert_with(|| history.progress(uses(task)));
            progress[history.step_at(stay.finish)] - progress[history.step_at(stay.start)]
        } else {
            stay.finish - stay.start
        };
        check_work(task, stay, seconds * machine.speed, machine.speed)?;
    }
    Ok(())
}

fn check_work_spanning(
    schedule: &Schedule<'_>,
    histories: &[History],
    task: &Task<'_>,
    stay: &Stay,
) -> Result<(), Violation> {
    let mut times = vec![stay.start, stay.finish];
    for history in stay.parts.iter().filter(|part| part.time_shared).map(|part| &histories[part.machine]) {
        times.extend(&history.times[history.step_at(stay.start)..history.step_at(stay.finish)]);
    }
    times.sort_by(f64::total_cmp);
    times.dedup();
    let speed = |part: &Part| schedule.machines[part.machine].speed;
    let slowest = |time: f64| {
        let pace =
            |part: &Part| speed(part) * histories[part.machine].pace(histories[part.machine].step_at(time), uses(task));
        stay.parts.iter().map(pace).fold(f64::INFINITY, f64::min)
    };
    let done = times.windows(2).map(|span| (span[1] - span[0]) * slowest(span[0])).sum();
    check_work(task, stay, done, stay.parts.iter().map(speed).fold(f64::INFINITY, f64::min))
}

fn check_work(task: &Task<'_>, stay: &Stay, done: f64, speed: f64) -> Result<(), Violation> {
    let excess = (done - task.work) / speed;
    let allowed = slack(stay.finish) + if stay.parts.len() > 1 { GRAIN } else { ROUNDING } * task.work / speed;
    let right = excess <= allowed && (task.end != End::Finished || excess >= -allowed);
    task.require(right, || format!("does {done} of its {} work", task.work))
}
