//! What happens to machines by the clock: outages, boots, power-off and load reports.

use std::collections::{BTreeMap, BTreeSet};

use loadloom_core::{Change, Cluster, Ledger, MachineId, PowerChange, Rules, Timeline};

use crate::Options;
use crate::outages::Outages;
use crate::physics::Physics;
use crate::timers::Timer;

/// At most one time for each machine.
#[derive(Default)]
struct Deadlines {
    by_time: BTreeSet<(u64, MachineId)>,
    by_machine: BTreeMap<MachineId, u64>,
}

impl Deadlines {
    fn set(&mut self, machine: MachineId, time: f64) {
        if let Some(old) = self.by_machine.insert(machine, time.to_bits()) {
            self.by_time.remove(&(old, machine));
        }
        self.by_time.insert((time.to_bits(), machine));
    }

    fn next_time(&self) -> f64 {
        self.by_time.first().map_or(f64::INFINITY, |&(time, _)| f64::from_bits(time))
    }

    fn take(&mut self, horizon: f64) -> Option<MachineId> {
        if self.next_time() > horizon { None } else { self.by_time.pop_first().map(|(_, machine)| machine) }
    }
}

pub(crate) struct Upkeep<'a> {
    cluster: &'a Cluster,
    options: &'a Options,
    start: f64,
    outages: Option<Outages>,
    boots: Deadlines,
    offs: Deadlines,
    /// When the next report is due, if it has anything to say.
    report: f64,
    /// The time of the timer that is set.
    alarm: f64,
}

impl<'a> Upkeep<'a> {
    pub(crate) fn new(cluster: &'a Cluster, options: &'a Options, timeline: &Timeline) -> Self {
        let (outages, never) = (Outages::new(options, cluster, timeline), f64::INFINITY);
        let (boots, offs) = Default::default();
        Self { cluster, options, start: timeline.start(), outages, boots, offs, report: never, alarm: never }
    }

    pub(crate) fn rules(&self) -> Rules {
        Rules {
            retries: self.outages.as_ref().map(|_| self.options.retries as u8),
            stale_loads: self.options.monitor_period > 0.0,
            watch_idle: self.options.power_off_after.is_some(),
            switches_power: true,
            right_size: self.options.right_size,
        }
    }

    /// Whether anything is due by `horizon`.
    #[inline]
    pub(crate) fn is_due(&self, horizon: f64) -> bool {
        self.alarm <= horizon
    }

    /// Does what is due, but for power-off, which waits until the policy has had its say.
    pub(crate) fn before_policy(&mut self, ledger: &mut Ledger<'_>, physics: &mut Physics<'_>, now: f64, horizon: f64) {
        while let Some(machine) = self.boots.take(horizon) {
            ledger.booted(machine).into_iter().for_each(|task| physics.start(ledger, task, now));
        }
        while let Some((machine, change, for_good)) = self.outages.as_mut().and_then(|outages| outages.take(horizon)) {
            match change {
                Change::Up => ledger.bring_up(machine),
                Change::Leave => drop(ledger.take_down(machine, for_good)),
                Change::Fail => {
                    ledger.take_down(machine, for_good).into_iter().for_each(|task| physics.lose(ledger, task, now))
                }
            }
        }
        if self.report <= horizon {
            self.report = f64::INFINITY;
            ledger.report();
        }
    }

    /// Turns off the machines that have been idle long enough, and sets the timer for what comes next.
    #[inline]
    pub(crate) fn settle(&mut self, ledger: &mut Ledger<'_>, physics: &mut Physics<'_>, now: f64, horizon: f64) {
        let change = ledger.next_power_change();
        if change.is_some() || self.alarm <= horizon || self.report == f64::INFINITY && ledger.has_news() {
            self.plan(ledger, physics, change, now, horizon);
        }
    }

    #[inline(never)]
    pub(crate) fn plan(
        &mut self,
        ledger: &mut Ledger<'_>,
        physics: &mut Physics<'_>,
        first: Option<PowerChange>,
        now: f64,
        horizon: f64,
    ) {
        let mut change = first.or_else(|| ledger.next_power_change());
        while let Some(present) = change {
            match present {
                PowerChange::Booting(machine) => {
                    self.boots.set(machine, now + self.cluster.spec(machine).power.boot_time.unwrap_or(0.0))
                }
                PowerChange::Idle(machine) => {
                    let patience = self.options.power_off_after.filter(|_| ledger.view().machine(machine).is_up());
                    self.offs.set(machine, now + patience.unwrap_or(0.0));
                }
            }
            change = ledger.next_power_change();
        }
        while let Some(machine) = self.offs.take(horizon) {
            ledger.power_off(machine);
        }
        if self.report == f64::INFINITY && ledger.has_news() {
            let period = self.options.monitor_period;
            let next = self.start + (((horizon - self.start) / period).floor() + 1.0) * period;
            self.report = if next.is_finite() { next.max(horizon) } else { horizon };
        }
        let outage = self.outages.as_ref().map_or(f64::INFINITY, Outages::next_time);
        let next = [outage, self.boots.next_time(), self.offs.next_time(), self.report]
            .into_iter()
            .fold(f64::INFINITY, f64::min);
        if self.alarm <= horizon || next < self.alarm {
            self.alarm = next;
            if next < f64::INFINITY {
                physics.timers.push(next, Timer::Upkeep);
            }
        }
    }
}
