//! The load of each machine, as it is and as policies see it.
//!
//! These are the local and global resource managers of the MIPSM paper: with periodic reports, a policy sees the last
//! report plus the requests that it has placed since.

use super::Ledger;
use crate::records::Stage;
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
    /// It counts with its request from now on.
    Sent,
    /// No longer.
    Unsent,
    /// It counts with its use from now on.
    Entered,
    /// No longer.
    Left,
}

#[derive(Debug)]
pub(super) struct Monitor {
    actual: Vec<Reading>,
    /// Empty if loads are always fresh.
    seen: Vec<Reading>,
    /// The machines that have changed since the last report.
    changed: Vec<MachineId>,
    is_changed: Vec<bool>,
}

impl Monitor {
    fn apply(&mut self, ledger: &Ledger<'_>, task: TaskId, change: Load) {
        let amounts = if matches!(change, Load::Sent | Load::Unsent) {
            *ledger.request(task)
        } else {
            ledger.measured_use(task).unwrap_or_else(|| ledger.used(task))
        };
        let sign = if matches!(change, Load::Sent | Load::Entered) { 1 } else { -1 };
        for (machine, share) in ledger.placement(task).iter().flat_map(|placement| placement.shares()) {
            self.actual[machine.index()].add(&amounts, share, sign);
            let Some(seen) = self.seen.get_mut(machine.index()) else { continue };
            if change == Load::Sent {
                seen.add(&amounts, share, 1);
            }
            if !std::mem::replace(&mut self.is_changed[machine.index()], true) {
                self.changed.push(machine);
            }
        }
    }
}

impl Ledger<'_> {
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
                match self.records.get(task).stage {
                    Stage::Inbound | Stage::Queued => monitor.apply(self, task, Load::Sent),
                    Stage::Staging | Stage::Running => monitor.apply(self, task, Load::Entered),
                    _ => {}
                }
            }
            monitor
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
            monitor.apply(self, task, change);
            self.monitor = monitor.into();
        }
    }

    /// Whether a report would have anything new to say.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.monitor.get().is_some_and(|monitor| !monitor.changed.is_empty())
    }

    /// All machines report their load.
    pub fn report(&mut self) {
        let Some(monitor) = self.monitor.get_mut() else { return };
        monitor.changed.sort_unstable();
        for machine in monitor.changed.drain(..) {
            monitor.is_changed[machine.index()] = false;
            monitor.seen[machine.index()] = monitor.actual[machine.index()];
            self.events.push(Event::Reported(machine));
        }
    }
}
