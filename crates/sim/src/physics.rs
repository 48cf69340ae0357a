//! How far running tasks have come, and when they end.

use foldhash::HashMap;
use loadloom_core::{
    Amounts, Cluster, Input, Ledger, MachineId, Placement, Preemption, Reason, Resource, Sharing, TaskId, Workload,
};

use crate::Options;
use crate::processors::{Processors, spare};
use crate::sharing::{SharedMachine, Uses};
use crate::timers::{Timer, Timers};

/// How far times may be off after many segments, relative to their size.
const ROUNDING: f64 = 1e-12;

/// The state of a running task. Timers only say when to look at it, so one that is out of date does no harm.
#[derive(Clone, Debug)]
struct Progress {
    course: Course,
    /// The part of the task's work that it is to do at its present use.
    part: f64,
    /// The seconds that this takes alone.
    alone: f64,
    pace: Pace,
}

/// What holds for a whole segment. Parts are of the task's work, from 0 to 1.
#[derive(Clone, Copy, Debug)]
struct Course {
    /// The parts that were done when the segment began, and when its present use did.
    first: f64,
    reached: f64,
    /// The part at which it ends: all, or less if the task will run out of memory.
    until: f64,
    /// When it would have begun, had it run since its very first step.
    origin: f64,
    /// When it reaches its time limit; infinite if that cannot happen.
    limit: f64,
}

#[derive(Clone, Debug)]
enum Pace {
    /// It ends when the clock of its lane on a shared machine reaches the finish tag.
    Lane { machine: MachineId, uses: Uses, finish_tag: f64 },
    /// It ends when it is `due`, at a pace at which all of it would take `length`. That pace is the slowest among the
    /// machines that can slow it, each of which is here with the task's seconds alone there. Without any, it is steady.
    Own { due: f64, length: f64, shared: Vec<(MachineId, Uses, f64)> },
}

/// Why a task leaves its machines. A task that reaches its end and its limit together has finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Done,
    TimeLimit,
    Lost,
    Preempted,
}

#[derive(Clone)]
pub(crate) struct Physics {
    enforce: bool,
    right_size: bool,
    /// Whether no task can end early, be squeezed, change its use or be slowed by processors, which is the usual and the quick case. Then
    /// only the tasks that span shared machines have a [`Progress`]: any other simply ends at its timer or its finish tag.
    plain: bool,
    progress: HashMap<TaskId, Progress>,
    pub(crate) timers: Timers,
    /// By machine; empty until a task starts on a time-shared one.
    shared: Vec<SharedMachine>,
    changed: Vec<MachineId>,
    /// Present if machines are VMs, or can run at a lower speed.
    processors: Option<Box<Processors>>,
    /// The spanning tasks on the machines that have changed.
    repace: Vec<TaskId>,
    due: Vec<Timer>,
    ending: Vec<(TaskId, Cause)>,
    restored: Vec<TaskId>,
    /// How many tasks are running.
    pub(crate) running: usize,
}

impl Physics {
    pub(crate) fn new(workload: &Workload, cluster: &Cluster, options: &Options, can_lose_machines: bool) -> Self {
        let processors = cluster.has_shared_processors().then(|| Box::new(Processors::new(cluster, options.governor)));
        Self {
            enforce: options.enforce,
            right_size: options.right_size,
            plain: !options.enforce
                && !options.right_size
                && !can_lose_machines
                && processors.is_none()
                && !workload.has_varying_use()
                && workload.service_count() == 0
                && options.preemption == Preemption::None,
            progress: HashMap::default(),
            timers: Timers::default(),
            shared: if processors.is_some() { shared_machines(cluster) } else { Vec::new() },
            changed: Vec::new(),
            processors,
            repace: Vec::new(),
            due: Vec::new(),
            ending: Vec::new(),
            restored: Vec::new(),
            running: 0,
        }
    }

    /// The part of its work after which a task is killed for its memory, and why. Memory follows the task's steps, or
    /// else grows evenly.
    #[inline(always)]
    fn memory_cutoff(&self, ledger: &Ledger, task: TaskId) -> Option<(f64, Reason)> {
        if !self.enforce && !self.right_size {
            return None;
        }
        let [given, asked, used] =
            [*ledger.request(task), ledger.workload().shape(task).request, ledger.workload().peak_use(task)]
                .map(|amounts| amounts[Resource::Memory]);
        let reason = if given < asked { Reason::Outgrown } else { self.enforce.then_some(Reason::MemoryLimit)? };
        let workload = ledger.workload();
        let part =
            || match workload.use_steps(task).iter().find(|step| Amounts::ticks(Resource::Memory, step.memory) > given)
            {
                Some(step) if step.from > 0.0 => step.from / workload.work(task),
                Some(_) => 0.0,
                None => given as f64 / used as f64,
            };
        (given > 0 && used > given).then(|| (part(), reason))
    }

    /// Sets a task going that the ledger has just started.
    #[inline]
    pub(crate) fn start(&mut self, ledger: &Ledger, task: TaskId, now: f64) {
        self.running += 1;
        match ledger.machine(task).filter(|_| self.plain) {
            Some(machine) if !ledger.is_time_shared(task) => {
                self.timers.push(now + ledger.alone(task, machine), Timer::End(task))
            }
            Some(machine) if !self.shared.is_empty() => {
                _ = self.join(ledger, task, machine, ledger.alone(task, machine), now)
            }
            _ => self.start_in_full(ledger, task, now),
        }
    }

    #[inline(never)]
    fn start_in_full(&mut self, ledger: &Ledger, task: TaskId, now: f64) {
        let (workload, before) = (ledger.workload(), ledger.progress(task));
        let until = self.memory_cutoff(ledger, task).map_or(1.0, |(part, _)| part);
        let mut limit = f64::INFINITY;
        if let Some(allowed) = workload.time_limit(task).filter(|_| self.enforce) {
            let alone = alone_for(ledger, task, (until - before.part).max(0.0));
            let mut left = (allowed - before.counted).max(0.0);
            // A task that reaches its end and its limit together has finished, also after rounding in earlier segments.
            if before.counted > 0.0 && alone - left < ROUNDING * now {
                left = left.max(alone);
            }
            if left < alone || self.can_slow(ledger, task) || !workload.use_steps(task).is_empty() {
                limit = now + left;
                self.timers.push(limit, Timer::Limit(task));
            }
        }
        let origin = now - before.part * workload.work(task);
        self.begin_step(ledger, task, Course { first: before.part, reached: before.part, until, origin, limit }, now);
    }

    /// Runs the task at its present use, up to its next step or its end.
    fn begin_step(&mut self, ledger: &Ledger, task: TaskId, course: Course, now: f64) {
        let Some(placement) = ledger.placement(task) else { return };
        let (workload, next) = (ledger.workload(), next_step(ledger, task, &course));
        let part = (next.map_or(course.until, |from| from / workload.work(task)) - course.reached).max(0.0);
        let (alone, steady, is_service) =
            (alone_for(ledger, task, part), !self.can_slow(ledger, task), workload.is_service(task));
        if !steady && self.shared.is_empty() {
            self.shared = shared_machines(ledger.cluster());
        }
        self.count_spare(ledger, task, 1, now);
        let pace = match placement.single() {
            Some(machine) if !steady && !is_service => self.join(ledger, task, machine, alone, now),
            _ => {
                let (mut shared, scale) = (Vec::new(), part * ledger.squeeze(task));
                for (machine, used) in
                    slowing_parts(ledger, placement, task, self.processors.is_some()).filter(|_| !steady)
                {
                    let state = self.touch(machine, now);
                    state.add_load(&used);
                    if !is_service {
                        state.spanning.push(task);
                        shared.push((
                            machine,
                            state.uses(&used, ledger.sharing(machine)),
                            ledger.alone(task, machine) * scale,
                        ));
                    }
                }
                // A service's steps are times, which must not drift from those of the others or of a policy's rounds.
                let on_time = || (course.origin + next.unwrap_or(course.until * workload.work(task))).max(now);
                let due = if is_service { on_time() } else { now + alone };
                self.timers.push(due, Timer::End(task));
                Pace::Own { due, length: alone, shared }
            }
        };
        if !self.plain || !steady && placement.single().is_none() {
            self.progress.insert(task, Progress { course, part, alone, pace });
        }
    }

    /// Moves the task on to its next step, if it is there and not at its end.
    #[inline(never)]
    fn take_step(&mut self, ledger: &mut Ledger, task: TaskId, now: f64) -> bool {
        let Some(&Progress { course, .. }) = self.progress.get(&task) else { return false };
        let Some(from) = next_step(ledger, task, &course) else { return false };
        self.unload(ledger, task, now);
        ledger.handle(now, Input::NextStep(task));
        let reached = course.reached.max(from / ledger.workload().work(task));
        self.begin_step(ledger, task, Course { reached, ..course }, now);
        true
    }

    /// Whether the task's load bears on others, or theirs on it.
    #[inline]
    fn can_slow(&self, ledger: &Ledger, task: TaskId) -> bool {
        ledger.is_time_shared(task) || self.processors.is_some()
    }

    /// Adds the cores that the task leaves unused to those of its machines, or with a negative `sign` takes them off.
    #[inline]
    fn count_spare(&mut self, ledger: &Ledger, task: TaskId, sign: i128, now: f64) {
        if let Some(placement) = self.processors.as_ref().and_then(|_| ledger.placement(task)) {
            let ticks = spare(ledger.request(task), &ledger.used(task)) as f64;
            for (machine, share) in placement.shares() {
                self.touch(machine, now).spare += sign * i128::from((ticks * share) as i64);
            }
        }
    }

    #[inline]
    fn join(&mut self, ledger: &Ledger, task: TaskId, machine: MachineId, alone: f64, now: f64) -> Pace {
        let used = ledger.used(task);
        let shared = self.touch(machine, now);
        shared.add_load(&used);
        let uses = shared.uses(&used, ledger.sharing(machine));
        Pace::Lane { machine, uses, finish_tag: shared.join(task, uses, alone) }
    }

    /// The part of the task's work that it has done by `now`.
    fn work_done(&self, progress: &Progress, now: f64) -> f64 {
        let left = match progress.pace {
            Pace::Lane { machine, uses, finish_tag } => {
                self.shared[machine.index()].remaining(uses, finish_tag, now) / progress.alone
            }
            Pace::Own { due, length, .. } => (due - now) / length,
        };
        progress.course.reached - progress.course.first
            + progress.part * if progress.alone > 0.0 { 1.0 - left.clamp(0.0, 1.0) } else { 1.0 }
    }

    /// Brings a time-shared machine up to date, ahead of a change.
    #[inline]
    fn touch(&mut self, machine: MachineId, now: f64) -> &mut SharedMachine {
        let shared = &mut self.shared[machine.index()];
        if !shared.changed {
            shared.changed = true;
            shared.advance(now);
            self.changed.push(machine);
        }
        shared
    }

    /// Ends, in file order, the tasks whose time comes by `horizon`. Returns whether the policy asked to be woken.
    #[inline]
    pub(crate) fn end_due(&mut self, ledger: &mut Ledger, now: f64, horizon: f64) -> bool {
        let mut woken = false;
        self.timers.take_until(horizon, &mut self.due);
        while let Some(timer) = self.due.pop() {
            match timer {
                Timer::End(task) if self.is_due(ledger, task, horizon) => self.ending.push((task, Cause::Done)),
                Timer::Limit(task)
                    if self.progress.get(&task).is_some_and(|progress| progress.course.limit <= horizon) =>
                {
                    self.ending.push((task, Cause::TimeLimit));
                }
                Timer::Lane(machine) if self.shared[machine.index()].due <= horizon => {
                    let shared = &mut self.shared[machine.index()];
                    shared.due = f64::INFINITY;
                    shared.take_ended(horizon, |task, reached| {
                        let is_its_tag = |progress: &Progress| {
                            matches!(progress.pace, Pace::Lane { machine: own, finish_tag, .. } if (own, finish_tag) == (machine, reached))
                        };
                        if self.plain || self.progress.get(&task).is_some_and(is_its_tag) {
                            self.ending.push((task, Cause::Done));
                        }
                    });
                    self.touch(machine, now);
                }
                Timer::Restored(task) => self.restored.push(task),
                Timer::Wake => woken = true,
                _ => {}
            }
        }
        self.ending.sort_unstable();
        self.ending.dedup();
        for at in 0..self.ending.len() {
            if at % FETCHED == 0 && !self.plain {
                fetch_steps(ledger, &self.ending[at..]);
            }
            let (task, cause) = self.ending[at];
            if ledger.is_running(task) && (self.plain || cause != Cause::Done || !self.take_step(ledger, task, now)) {
                self.end(ledger, task, cause, now);
            }
        }
        self.ending.clear();
        if !self.restored.is_empty() {
            self.restored.sort_unstable();
            self.restored.drain(..).for_each(|task| ledger.handle(now, Input::Restored(task)));
        }
        woken
    }

    /// Whether a task whose [`Timer::End`] has fired really ends by `horizon`.
    #[inline]
    fn is_due(&self, ledger: &Ledger, task: TaskId, horizon: f64) -> bool {
        let ends = |progress: &Progress| matches!(progress.pace, Pace::Own { due, .. } if due <= horizon);
        self.plain && !ledger.is_time_shared(task) || self.progress.get(&task).is_some_and(ends)
    }

    /// Ends a running task whose machine has failed.
    pub(crate) fn lose(&mut self, ledger: &mut Ledger, task: TaskId, now: f64) {
        self.end(ledger, task, Cause::Lost, now);
    }

    /// Stops a running task at the policy's wish.
    pub(crate) fn preempt(&mut self, ledger: &mut Ledger, task: TaskId, now: f64) {
        self.end(ledger, task, Cause::Preempted, now);
    }

    #[inline]
    fn end(&mut self, ledger: &mut Ledger, task: TaskId, cause: Cause, now: f64) {
        self.running -= 1;
        let failure = match ledger.machine(task).filter(|_| self.plain) {
            Some(machine) if ledger.is_time_shared(task) => {
                self.touch(machine, now).remove_load(&ledger.used(task));
                None
            }
            Some(_) => None,
            None => self.end_in_full(ledger, task, cause, now),
        };
        match failure {
            Some((Reason::Preempted, work_done)) => ledger.handle(now, Input::Preempted(task, work_done)),
            Some((reason, work_done)) => ledger.handle(now, Input::Failed(task, reason, Some(work_done))),
            None => ledger.handle(now, Input::Finished(task)),
        }
    }

    /// Takes the task off its machines. If it has not finished, returns why, and the part of its work that it has done.
    #[inline(never)]
    fn end_in_full(&mut self, ledger: &Ledger, task: TaskId, cause: Cause, now: f64) -> Option<(Reason, f64)> {
        let progress = self.progress.get(&task)?;
        let whole = progress.course.reached - progress.course.first + progress.part;
        let work_done = if cause == Cause::Done { whole } else { self.work_done(progress, now) };
        self.unload(ledger, task, now);
        let reason = match cause {
            Cause::Done => self.memory_cutoff(ledger, task)?.1,
            Cause::Lost => Reason::MachineLost,
            Cause::Preempted => Reason::Preempted,
            Cause::TimeLimit if ledger.is_squeezed(task) => Reason::Squeezed,
            Cause::TimeLimit => Reason::TimeLimit,
        };
        Some((reason, work_done))
    }

    /// Takes the task's present use off its machines.
    fn unload(&mut self, ledger: &Ledger, task: TaskId, now: f64) {
        let (Some(progress), Some(placement)) = (self.progress.remove(&task), ledger.placement(task)) else { return };
        self.count_spare(ledger, task, -1, now);
        match progress.pace {
            Pace::Lane { machine, .. } => self.touch(machine, now).remove_load(&ledger.used(task)),
            Pace::Own { .. } if !self.can_slow(ledger, task) => {}
            Pace::Own { .. } => {
                for (machine, used) in slowing_parts(ledger, placement, task, self.processors.is_some()) {
                    let shared = self.touch(machine, now);
                    shared.remove_load(&used);
                    shared.spanning.retain(|&other| other != task);
                }
            }
        }
    }

    /// Notes that the VMs or the level of a physical machine have changed.
    pub(crate) fn repace(&mut self, physical: MachineId) {
        self.processors.iter_mut().for_each(|processors| processors.mark(physical));
    }

    /// Sets the timers for the loads that this instant has left.
    #[inline]
    pub(crate) fn settle(&mut self, ledger: &mut Ledger, now: f64) {
        if self.processors.is_some() {
            self.share_processors(ledger, now);
        }
        while let Some(machine) = self.changed.pop() {
            let shared = &mut self.shared[machine.index()];
            shared.changed = false;
            let due = shared.settle();
            // A timer that fires too early finds nothing to end, and is set again then.
            if due < shared.due {
                shared.due = due;
                self.timers.push(due, Timer::Lane(machine));
            }
            if !shared.spanning.is_empty() {
                self.repace.extend(&shared.spanning);
            }
        }
        if !self.repace.is_empty() {
            self.pace_spanning(now);
        }
    }

    #[inline(never)]
    fn share_processors(&mut self, ledger: &mut Ledger, now: f64) {
        let Some(processors) = &mut self.processors else { return };
        self.changed.iter().for_each(|&machine| processors.mark_under(ledger, machine));
        for (machine, stretch) in processors.share_out(ledger, &self.shared, now) {
            self.touch(machine, now).host_stretch = stretch;
        }
    }

    #[inline(never)]
    fn pace_spanning(&mut self, now: f64) {
        let mut tasks = std::mem::take(&mut self.repace);
        tasks.sort_unstable();
        tasks.dedup();
        for task in tasks {
            let Some(Progress { alone, pace: Pace::Own { due, length, shared }, .. }) = self.progress.get_mut(&task)
            else {
                continue;
            };
            let slowed =
                shared.iter().map(|&(machine, uses, alone)| alone * self.shared[machine.index()].stretch(uses));
            let slowest = slowed.fold(*alone, f64::max);
            if slowest != *length {
                (*due, *length) = (now + (*due - now).max(0.0) * (slowest / *length), slowest);
                self.timers.push(*due, Timer::End(task));
            }
        }
    }
}

fn shared_machines(cluster: &Cluster) -> Vec<SharedMachine> {
    cluster.ids().map(|machine| SharedMachine::new(cluster.spec(machine))).collect()
}

/// The seconds that this part of the task's work takes alone on its machines, at its present use.
fn alone_for(ledger: &Ledger, task: TaskId, part: f64) -> f64 {
    ledger.placement(task).map_or(0.0, |placement| ledger.alone_across(task, placement) * (part * ledger.squeeze(task)))
}

/// How many tasks' next steps are read together.
const FETCHED: usize = 64;

/// Brings the first tasks' next steps into the cache. Each is far from the others, and reads in one loop wait only once.
fn fetch_steps(ledger: &Ledger, ending: &[(TaskId, Cause)]) {
    let ahead =
        |&(task, _): &(TaskId, Cause)| ledger.workload().use_steps(task).iter().skip(ledger.step(task) + 1).take(2);
    if ledger.workload().has_varying_use() {
        std::hint::black_box(ending.iter().take(FETCHED).flat_map(ahead).map(|step| step.from).sum::<f64>());
    }
}

/// The work at which the task's next step begins, unless the segment ends first.
fn next_step(ledger: &Ledger, task: TaskId, course: &Course) -> Option<f64> {
    let workload = ledger.workload();
    let next = workload.use_steps(task).get(ledger.step(task) + 1);
    next.map(|step| step.from).filter(|from| from / workload.work(task) < course.until)
}

/// The machines that can slow a task, which may be `all`, each with the task's use there.
fn slowing_parts<'a>(
    ledger: &'a Ledger,
    placement: &'a Placement,
    task: TaskId,
    all: bool,
) -> impl Iterator<Item = (MachineId, Amounts)> + use<'a> {
    let can_slow = move |machine| all || ledger.sharing(machine) == Sharing::Time;
    let used = ledger.used(task);
    let part = move |share: f64| {
        if share == 1.0 { used } else { Amounts::new(used.0.map(|ticks| (ticks as f64 * share).round() as u64)) }
    };
    placement
        .shares()
        .filter(move |&(machine, _)| can_slow(machine))
        .map(move |(machine, share)| (machine, part(share)))
}
