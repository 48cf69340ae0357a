//! When running tasks end.

use std::collections::BTreeMap;

use loadloom_core::{
    Amounts, Cluster, Hosts, Ledger, MachineId, Placement, Reason, Resource, Sharing, TaskId, Workload,
};

use crate::Options;
use crate::sharing::{SharedMachine, Uses};
use crate::timers::{Timer, Timers};

/// A task that spans machines of which some can slow it. It goes at the pace of the slowest.
#[derive(Debug)]
struct Spanning {
    /// The seconds that all of it would take at the present pace.
    length: f64,
    due: f64,
    /// The seconds that it takes alone.
    alone: f64,
    /// The machines that can slow it, each with its seconds alone there.
    shared: Vec<(MachineId, Uses, f64)>,
}

/// Why a task leaves its machines. A task that reaches its end and its limit together has finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Done,
    TimeLimit,
    Lost,
}

pub(crate) struct Physics<'a> {
    workload: &'a Workload,
    cluster: &'a Cluster,
    enforce: bool,
    right_size: bool,
    /// Whether no task can be killed, squeezed or slowed by a host, which is the usual and the quick case.
    plain: bool,
    pub(crate) timers: Timers,
    /// By machine; empty until a task starts on a time-shared one.
    shared: Vec<SharedMachine>,
    spanning: BTreeMap<TaskId, Spanning>,
    changed: Vec<MachineId>,
    /// The spanning tasks on the machines that have changed.
    repace: Vec<TaskId>,
    due: Vec<Timer>,
    ending: Vec<(TaskId, u8, Cause)>,
    /// How many tasks are running.
    pub(crate) running: usize,
}

impl<'a> Physics<'a> {
    pub(crate) fn new(workload: &'a Workload, cluster: &'a Cluster, options: &Options) -> Self {
        Self {
            workload,
            cluster,
            enforce: options.enforce,
            right_size: options.right_size,
            plain: !options.enforce && !options.right_size && cluster.hosts().is_none(),
            timers: Timers::default(),
            shared: Vec::new(),
            spanning: BTreeMap::new(),
            changed: Vec::new(),
            repace: Vec::new(),
            due: Vec::new(),
            ending: Vec::new(),
            running: 0,
        }
    }

    /// The part of its work after which a task is killed for its memory, which is taken to grow evenly, and why.
    #[inline(always)]
    fn memory_cutoff(&self, ledger: &Ledger<'_>, task: TaskId) -> Option<(f64, Reason)> {
        if !self.enforce && !self.right_size {
            return None;
        }
        let [given, asked, used] = [*ledger.request(task), self.workload.shape(task).request, self.workload.used(task)]
            .map(|amounts| amounts[Resource::Memory]);
        let reason = if given < asked { Reason::Outgrown } else { self.enforce.then_some(Reason::MemoryLimit)? };
        (given > 0 && used > given).then(|| (given as f64 / used as f64, reason))
    }

    /// Whether other tasks can change the pace of this one.
    #[inline(always)]
    fn can_slow(&self, ledger: &Ledger<'_>, task: TaskId) -> bool {
        let crowded = |placement: &Placement| placement.machines().any(|machine| self.cluster.is_crowded(machine));
        ledger.is_time_shared(task)
            || self.cluster.hosts().is_some() && ledger.placement(task).as_deref().is_some_and(crowded)
    }

    /// Sets a task going that the ledger has just started.
    #[inline]
    pub(crate) fn start(&mut self, ledger: &Ledger<'_>, task: TaskId, now: f64) {
        self.running += 1;
        match ledger.machine(task).filter(|_| self.plain) {
            Some(machine) if ledger.is_time_shared(task) && !self.shared.is_empty() => {
                self.join(ledger, task, machine, ledger.alone(task, machine), now)
            }
            Some(machine) if !ledger.is_time_shared(task) => {
                self.timers.push(now + ledger.alone(task, machine), Timer::End(task, ledger.attempt(task)))
            }
            _ => self.start_in_full(ledger, task, now),
        }
    }

    #[inline(never)]
    fn start_in_full(&mut self, ledger: &Ledger<'_>, task: TaskId, now: f64) {
        let machine = ledger.machine(task);
        let part = self.memory_cutoff(ledger, task).map_or(1.0, |(part, _)| part) * ledger.squeeze(task);
        let on = |machine| ledger.alone(task, machine) * part;
        let slowest =
            || ledger.placement(task).iter().flat_map(|placement| placement.machines()).map(on).fold(0.0, f64::max);
        let alone = machine.map_or_else(slowest, on);
        let steady = !self.can_slow(ledger, task);
        let limit = if self.enforce { self.workload.time_limit(task) } else { None };
        if let Some(limit) = limit.filter(|&limit| !steady || limit < alone) {
            self.timers.push(now + limit, Timer::Limit(task, ledger.attempt(task)));
        }
        if steady {
            return self.timers.push(now + alone, Timer::End(task, ledger.attempt(task)));
        }
        if self.shared.is_empty() {
            self.shared = self.cluster.ids().map(|machine| SharedMachine::new(self.cluster.spec(machine))).collect();
        }
        match machine {
            Some(machine) => self.join(ledger, task, machine, alone, now),
            None => self.start_spanning(ledger, task, part, alone, now),
        }
    }

    fn join(&mut self, ledger: &Ledger<'_>, task: TaskId, machine: MachineId, alone: f64, now: f64) {
        let used = ledger.used(task);
        let shared = self.touch(machine, now);
        shared.add_load(&used);
        shared.join(task, ledger.attempt(task), shared.uses(&used, ledger.sharing(machine)), alone);
    }

    #[inline(never)]
    fn start_spanning(&mut self, ledger: &Ledger<'_>, task: TaskId, part: f64, alone: f64, now: f64) {
        let Some(placement) = ledger.placement(task) else { return };
        let used = ledger.used(task);
        let mut spanning = Spanning { length: alone, due: now + alone, alone, shared: Vec::new() };
        for (machine, used) in slowing_parts(ledger, self.cluster, &placement, used) {
            let shared = self.touch(machine, now);
            shared.add_load(&used);
            shared.spanning.push(task);
            spanning.shared.push((
                machine,
                shared.uses(&used, ledger.sharing(machine)),
                ledger.alone(task, machine) * part,
            ));
        }
        self.timers.push(spanning.due, Timer::Spanning(task));
        self.spanning.insert(task, spanning);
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
    pub(crate) fn end_due(&mut self, ledger: &mut Ledger<'_>, now: f64, horizon: f64) -> bool {
        let mut woken = false;
        self.timers.take_until(horizon, &mut self.due);
        while let Some(timer) = self.due.pop() {
            match timer {
                Timer::End(task, attempt) => self.ending.push((task, attempt, Cause::Done)),
                Timer::Limit(task, attempt) => self.ending.push((task, attempt, Cause::TimeLimit)),
                Timer::Spanning(task) if self.spanning.get(&task).is_some_and(|spanning| spanning.due <= horizon) => {
                    self.ending.push((task, ledger.attempt(task), Cause::Done));
                }
                Timer::Machine(machine) if self.shared[machine.index()].due <= horizon => {
                    let shared = &mut self.shared[machine.index()];
                    shared.due = f64::INFINITY;
                    shared.take_ended(horizon, |(task, attempt)| self.ending.push((task, attempt, Cause::Done)));
                    self.touch(machine, now);
                }
                Timer::Spanning(_) | Timer::Machine(_) | Timer::Network | Timer::Upkeep => {}
                Timer::Wake => woken = true,
            }
        }
        self.ending.sort_unstable();
        for at in 0..self.ending.len() {
            let (task, attempt, cause) = self.ending[at];
            if ledger.is_running(task) && ledger.attempt(task) == attempt {
                self.end(ledger, task, cause, now);
            }
        }
        self.ending.clear();
        woken
    }

    /// Ends a running task whose machine has failed.
    pub(crate) fn lose(&mut self, ledger: &mut Ledger<'_>, task: TaskId, now: f64) {
        self.end(ledger, task, Cause::Lost, now);
    }

    #[inline]
    fn end(&mut self, ledger: &mut Ledger<'_>, task: TaskId, cause: Cause, now: f64) {
        self.running -= 1;
        if self.plain && cause == Cause::Done && !ledger.is_time_shared(task) {
            return ledger.end(task, None);
        }
        if self.can_slow(ledger, task) {
            let used = ledger.used(task);
            if let Some(machine) = ledger.machine(task) {
                self.touch(machine, now).remove_load(&used);
            } else if let Some(placement) = ledger.placement(task) {
                self.spanning.remove(&task);
                for (machine, used) in slowing_parts(ledger, self.cluster, &placement, used) {
                    let shared = self.touch(machine, now);
                    shared.remove_load(&used);
                    shared.spanning.retain(|&other| other != task);
                }
            }
        }
        let failure = match cause {
            Cause::Done => self.memory_cutoff(ledger, task).map(|(_, reason)| reason),
            Cause::Lost => Some(Reason::MachineLost),
            Cause::TimeLimit if ledger.squeeze(task) > 1.0 => Some(Reason::Squeezed),
            Cause::TimeLimit => Some(Reason::TimeLimit),
        };
        ledger.end(task, failure);
    }

    /// Sets the timers for the loads that this instant has left.
    #[inline]
    pub(crate) fn settle(&mut self, now: f64) {
        if let Some(hosts) = self.cluster.hosts() {
            self.share_hosts(hosts, now);
        }
        while let Some(machine) = self.changed.pop() {
            let shared = &mut self.shared[machine.index()];
            shared.changed = false;
            let due = shared.settle();
            // A timer that fires too early finds nothing to end, and is set again then.
            if due < shared.due {
                shared.due = due;
                self.timers.push(due, Timer::Machine(machine));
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
    fn share_hosts(&mut self, hosts: &Hosts, now: f64) {
        let mut changed: Vec<MachineId> =
            self.changed.iter().map(|&vm| hosts.of(vm)).filter(|&host| hosts.is_crowded(host)).collect();
        changed.sort_unstable();
        changed.dedup();
        for host in changed {
            let taken = |&vm: &MachineId| self.shared[vm.index()].busy_cores() * self.cluster.host_share(vm);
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
            let Some(spanning) = self.spanning.get_mut(&task) else { continue };
            let slowed = spanning
                .shared
                .iter()
                .map(|&(machine, uses, alone)| alone * self.shared[machine.index()].stretch(uses));
            let length = slowed.fold(spanning.alone, f64::max);
            if length != spanning.length {
                (spanning.due, spanning.length) =
                    (now + (spanning.due - now).max(0.0) * (length / spanning.length), length);
                self.timers.push(spanning.due, Timer::Spanning(task));
            }
        }
    }
}

/// The machines that can slow a spanning task, each with the task's use there.
fn slowing_parts<'a>(
    ledger: &'a Ledger<'_>,
    cluster: &'a Cluster,
    placement: &'a Placement,
    used: Amounts,
) -> impl Iterator<Item = (MachineId, Amounts)> + 'a {
    let shared = placement
        .shares()
        .filter(|&(machine, _)| ledger.sharing(machine) == Sharing::Time || cluster.is_crowded(machine));
    shared.map(move |(machine, share)| (machine, Amounts(used.0.map(|ticks| (ticks as f64 * share).round() as u64))))
}
