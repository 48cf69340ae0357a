//! How far running tasks have come, and when they end.

use foldhash::HashMap;
use loadloom_core::{
    Amounts, Cluster, Hosts, Input, Ledger, MachineId, Placement, Preemption, Reason, Resource, Sharing, TaskId,
};

use crate::Options;
use crate::sharing::{SharedMachine, Uses};
use crate::timers::{Timer, Timers};

/// How far times may be off after many segments, relative to their size.
const ROUNDING: f64 = 1e-12;

/// The state of a running task. Timers only say when to look at it, so one that is out of date does no harm.
#[derive(Clone, Debug)]
struct Progress {
    /// The part of the task's work that this segment is to do: what is left of it, or less if it will run out of memory.
    part: f64,
    /// The seconds that this takes alone.
    alone: f64,
    /// When it reaches its time limit; infinite if that cannot happen.
    limit: f64,
    pace: Pace,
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
    /// Whether no task can end early, be squeezed or be slowed by a host, which is the usual and the quick case. Then
    /// only the tasks that span shared machines have a [`Progress`]: any other simply ends at its timer or its finish tag.
    plain: bool,
    progress: HashMap<TaskId, Progress>,
    pub(crate) timers: Timers,
    /// By machine; empty until a task starts on a time-shared one.
    shared: Vec<SharedMachine>,
    changed: Vec<MachineId>,
    /// The spanning tasks on the machines that have changed.
    repace: Vec<TaskId>,
    due: Vec<Timer>,
    ending: Vec<(TaskId, Cause)>,
    restored: Vec<TaskId>,
    /// How many tasks are running.
    pub(crate) running: usize,
}

impl Physics {
    pub(crate) fn new(cluster: &Cluster, options: &Options, can_lose_machines: bool) -> Self {
        Self {
            enforce: options.enforce,
            right_size: options.right_size,
            plain: !options.enforce
                && !options.right_size
                && !can_lose_machines
                && cluster.hosts().is_none()
                && options.preemption == Preemption::None,
            progress: HashMap::default(),
            timers: Timers::default(),
            shared: Vec::new(),
            changed: Vec::new(),
            repace: Vec::new(),
            due: Vec::new(),
            ending: Vec::new(),
            restored: Vec::new(),
            running: 0,
        }
    }

    /// The part of its work after which a task is killed for its memory, which is taken to grow evenly, and why.
    #[inline(always)]
    fn memory_cutoff(&self, ledger: &Ledger, task: TaskId) -> Option<(f64, Reason)> {
        if !self.enforce && !self.right_size {
            return None;
        }
        let [given, asked, used] =
            [*ledger.request(task), ledger.workload().shape(task).request, ledger.workload().used(task)]
                .map(|amounts| amounts[Resource::Memory]);
        let reason = if given < asked { Reason::Outgrown } else { self.enforce.then_some(Reason::MemoryLimit)? };
        (given > 0 && used > given).then(|| (given as f64 / used as f64, reason))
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
        let Some(placement) = ledger.placement(task) else { return };
        let before = ledger.progress(task);
        let part = (self.memory_cutoff(ledger, task).map_or(1.0, |(part, _)| part) - before.part).max(0.0);
        let scale = part * ledger.squeeze(task);
        let alone = placement.machines().map(|machine| ledger.alone(task, machine) * scale).fold(0.0, f64::max);
        let steady = !can_slow(ledger, task);
        let limit = ledger.workload().time_limit(task).map(|limit| (limit - before.counted).max(0.0));
        // A task that reaches its end and its limit together has finished, also after rounding in earlier segments.
        let limit = limit
            .map(|limit| if before.counted > 0.0 && alone - limit < ROUNDING * now { limit.max(alone) } else { limit });
        let limit = limit.filter(|&limit| self.enforce && (!steady || limit < alone));
        limit.into_iter().for_each(|limit| self.timers.push(now + limit, Timer::Limit(task)));
        if !steady && self.shared.is_empty() {
            self.shared =
                ledger.cluster().ids().map(|machine| SharedMachine::new(ledger.cluster().spec(machine))).collect();
        }
        let pace = match placement.single() {
            Some(machine) if !steady => self.join(ledger, task, machine, alone, now),
            _ => {
                let mut shared = Vec::new();
                for (machine, used) in (!steady).then(|| slowing_parts(ledger, &placement, task)).into_iter().flatten()
                {
                    let state = self.touch(machine, now);
                    state.add_load(&used);
                    state.spanning.push(task);
                    shared.push((
                        machine,
                        state.uses(&used, ledger.sharing(machine)),
                        ledger.alone(task, machine) * scale,
                    ));
                }
                self.timers.push(now + alone, Timer::End(task));
                Pace::Own { due: now + alone, length: alone, shared }
            }
        };
        if !self.plain || !steady && placement.single().is_none() {
            self.progress.insert(task, Progress { part, alone, limit: now + limit.unwrap_or(f64::INFINITY), pace });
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
        progress.part * if progress.alone > 0.0 { 1.0 - left.clamp(0.0, 1.0) } else { 1.0 }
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
                Timer::Limit(task) if self.progress.get(&task).is_some_and(|progress| progress.limit <= horizon) => {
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
        for at in 0..self.ending.len() {
            let (task, cause) = self.ending[at];
            if ledger.is_running(task) {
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
        let progress = self.progress.remove(&task)?;
        let work_done = if cause == Cause::Done { progress.part } else { self.work_done(&progress, now) };
        match progress.pace {
            Pace::Lane { machine, .. } => self.touch(machine, now).remove_load(&ledger.used(task)),
            Pace::Own { shared, .. } if shared.is_empty() => {}
            Pace::Own { .. } => {
                for (machine, used) in slowing_parts(ledger, ledger.placement(task).as_deref()?, task) {
                    let shared = self.touch(machine, now);
                    shared.remove_load(&used);
                    shared.spanning.retain(|&other| other != task);
                }
            }
        }
        let reason = match cause {
            Cause::Done => self.memory_cutoff(ledger, task)?.1,
            Cause::Lost => Reason::MachineLost,
            Cause::Preempted => Reason::Preempted,
            Cause::TimeLimit if ledger.squeeze(task) > 1.0 => Reason::Squeezed,
            Cause::TimeLimit => Reason::TimeLimit,
        };
        Some((reason, work_done))
    }

    /// Sets the timers for the loads that this instant has left.
    #[inline]
    pub(crate) fn settle(&mut self, cluster: &Cluster, now: f64) {
        if let Some(hosts) = cluster.hosts() {
            self.share_hosts(cluster, hosts, now);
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

    /// Slows all VMs of a host alike, by the cores of it that they keep busy over those that it has.
    #[inline(never)]
    fn share_hosts(&mut self, cluster: &Cluster, hosts: &Hosts, now: f64) {
        let mut changed: Vec<MachineId> =
            self.changed.iter().map(|&vm| hosts.of(vm)).filter(|&host| hosts.is_crowded(host)).collect();
        changed.sort_unstable();
        changed.dedup();
        for host in changed {
            let taken = |&vm: &MachineId| self.shared[vm.index()].busy_cores() * cluster.host_share(vm);
            let busy: f64 = hosts.guests(host).iter().map(taken).sum();
            let stretch = (busy / hosts.cluster().spec(host).capacity[Resource::Cores] as f64).max(1.0);
            for &vm in hosts.guests(host) {
                if self.shared[vm.index()].host_stretch != stretch {
                    self.touch(vm, now).host_stretch = stretch;
                }
            }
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

/// Whether other tasks can change the pace of this one.
#[inline]
fn can_slow(ledger: &Ledger, task: TaskId) -> bool {
    let crowded = |placement: &Placement| placement.machines().any(|machine| ledger.cluster().is_crowded(machine));
    ledger.is_time_shared(task)
        || ledger.cluster().hosts().is_some() && ledger.placement(task).as_deref().is_some_and(crowded)
}

/// The machines that can slow a spanning task, each with the task's use there.
fn slowing_parts(ledger: &Ledger, placement: &Placement, task: TaskId) -> impl Iterator<Item = (MachineId, Amounts)> {
    let can_slow = |machine| ledger.sharing(machine) == Sharing::Time || ledger.cluster().is_crowded(machine);
    let part = move |share: f64| Amounts::new(ledger.used(task).0.map(|ticks| (ticks as f64 * share).round() as u64));
    placement
        .shares()
        .filter(move |&(machine, _)| can_slow(machine))
        .map(move |(machine, share)| (machine, part(share)))
}
