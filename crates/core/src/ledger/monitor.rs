//! The load of each machine, as it is and as policies see it.
//!
//! These are the local and global resource managers of the MIPSM paper: with periodic reports, a policy sees the last
//! report plus the requests that it has placed since.

use super::{Effect, Ledger};
use crate::tasks::Stage;
use crate::{Amounts, Event, MachineId, TaskId};

/// What is on a machine: the use of running tasks and the requests of those that wait there, and how many they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reading {
    /// They wrap, so that what was added can always be taken off again.
    pub(crate) ticks: [u64; 4],
    pub(crate) tasks: i64,
}

impl Reading {
    fn add(&mut self, amounts: &Amounts, share: f64, sign: i64) {
        for (sum, ticks) in self.ticks.iter_mut().zip(amounts.0) {
            *sum =
                sum.wrapping_add_signed(sign * if share == 1.0 { ticks as i64 } else { (ticks as f64 * share) as i64 });
        }
        self.tasks += sign;
    }
}

/// A change in what a task adds to its machines' load.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Load {
    /// It has been sent there, and counts with its request.
    RequestBegins,
    /// Its request stops counting, because it starts or is taken back.
    RequestEnds,
    /// It has started, and counts with its use.
    UseBegins,
    /// Its use stops counting.
    UseEnds,
}

#[derive(Clone, Debug)]
pub(super) struct Monitor {
    actual: Vec<Reading>,
    /// Empty if loads are always fresh.
    seen: Vec<Reading>,
    /// The machines that have changed since the last report.
    changed: Vec<MachineId>,
    is_changed: Vec<bool>,
}

impl Monitor {
    fn apply(&mut self, ledger: &Ledger, task: TaskId, change: Load) {
        let amounts = if matches!(change, Load::RequestBegins | Load::RequestEnds) {
            *ledger.request(task)
        } else {
            ledger.measured_use(task).unwrap_or_else(|| ledger.used(task))
        };
        let sign = if matches!(change, Load::RequestBegins | Load::UseBegins) { 1 } else { -1 };
        for (machine, share) in ledger.placement(task).iter().flat_map(|placement| placement.shares()) {
            self.actual[machine.index()].add(&amounts, share, sign);
            let Some(seen) = self.seen.get_mut(machine.index()) else { continue };
            if change == Load::RequestBegins {
                seen.add(&amounts, share, 1);
            }
            if !std::mem::replace(&mut self.is_changed[machine.index()], true) {
                self.changed.push(machine);
            }
        }
    }
}

impl Ledger {
    pub(super) fn monitor(&self) -> &Monitor {
        self.monitor.get_or_init(|| {
            let (count, stale) = (self.cluster.count(), if self.rules.stale_loads { self.cluster.count() } else { 0 });
            let readings = |count| vec![Reading::default(); count];
            let mut monitor = Monitor {
                actual: readings(count),
                seen: readings(stale),
                changed: Vec::new(),
                is_changed: vec![false; stale],
            };
            for task in self.workload.ids() {
                match self.tasks.stage(task) {
                    Stage::Inbound | Stage::Queued => monitor.apply(self, task, Load::RequestBegins),
                    Stage::Staging | Stage::Running => monitor.apply(self, task, Load::UseBegins),
                    _ => {}
                }
            }
            Box::new(monitor)
        })
    }

    /// Replaces one load on the machine that is no task's with another.
    pub(super) fn shift_load(&mut self, machine: MachineId, from: &Amounts, to: &Amounts) {
        self.monitor();
        if let Some(monitor) = self.monitor.get_mut() {
            monitor.actual[machine.index()].add(from, 1.0, -1);
            monitor.actual[machine.index()].add(to, 1.0, 1);
        }
    }

    /// What a policy sees on a machine.
    #[inline]
    pub(crate) fn reading(&self, machine: MachineId) -> &Reading {
        let monitor = self.monitor();
        monitor.seen.get(machine.index()).unwrap_or(&monitor.actual[machine.index()])
    }

    #[inline]
    pub(super) fn note(&mut self, task: TaskId, change: Load) {
        if self.monitor.get().is_some() {
            self.note_in_monitor(task, change);
        }
    }

    #[inline(never)]
    fn note_in_monitor(&mut self, task: TaskId, change: Load) {
        if let Some(mut monitor) = self.monitor.take() {
            let had_news = !monitor.changed.is_empty();
            monitor.apply(self, task, change);
            if !had_news && !monitor.changed.is_empty() {
                self.effects.push_back(Effect::LoadChanged);
            }
            self.monitor = monitor.into();
        }
    }

    /// All machines report their load.
    pub(super) fn report(&mut self) {
        let Some(monitor) = self.monitor.get_mut() else { return };
        monitor.changed.sort_unstable();
        for machine in monitor.changed.drain(..) {
            monitor.is_changed[machine.index()] = false;
            monitor.seen[machine.index()] = monitor.actual[machine.index()];
            self.events.push_back(Event::Reported(machine));
        }
    }
}
