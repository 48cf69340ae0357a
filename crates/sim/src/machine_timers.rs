//! What happens to machines by the clock: outages, boots, migrations, evictions, power-off and load reports.

use std::collections::{BTreeMap, BTreeSet};

use loadloom_core::{Amounts, Change, Cluster, HostId, Input, Ledger, MachineId, Time, Timeline};

use crate::Options;
use crate::outages::{Outages, next_notice};
use crate::timers::{Timer, Timers};

/// At most one time for each machine.
#[derive(Clone, Default)]
struct Deadlines {
    by_time: BTreeSet<(Time, MachineId)>,
    by_machine: BTreeMap<MachineId, Time>,
}

impl Deadlines {
    fn set(&mut self, machine: MachineId, time: f64) {
        if let Some(old) = self.by_machine.insert(machine, Time::new(time)) {
            self.by_time.remove(&(old, machine));
        }
        self.by_time.insert((Time::new(time), machine));
    }

    fn next_time(&self) -> f64 {
        self.by_time.first().map_or(f64::INFINITY, |&(time, _)| time.seconds())
    }

    fn take(&mut self, horizon: f64) -> Option<MachineId> {
        if self.next_time() > horizon { None } else { self.by_time.pop_first().map(|(_, machine)| machine) }
    }
}

#[derive(Clone)]
pub(crate) struct MachineTimers {
    /// The first submit, from which reports come once in each period.
    start: f64,
    monitor_period: f64,
    power_off_after: Option<f64>,
    outages: Option<Outages>,
    boots: Deadlines,
    /// By the position of the host.
    host_boots: Deadlines,
    migrations: Deadlines,
    notices: Deadlines,
    evictions: Deadlines,
    seed: u64,
    offs: Deadlines,
    /// The machines that have become idle at this instant.
    newly_idle: Vec<MachineId>,
    /// Whether a load has changed since the last report, and when the report is then due.
    has_news: bool,
    report: f64,
    /// Whether any of the above has changed at this instant.
    changed: bool,
    /// The time of the timer that is set.
    alarm: f64,
}

impl MachineTimers {
    pub(crate) fn new(cluster: &Cluster, options: &Options, timeline: &Timeline) -> Self {
        Self {
            start: timeline.start(),
            monitor_period: options.monitor_period,
            power_off_after: options.power_off_after,
            outages: Outages::new(options, cluster, timeline),
            boots: Deadlines::default(),
            host_boots: Deadlines::default(),
            migrations: Deadlines::default(),
            notices: Deadlines::default(),
            evictions: Deadlines::default(),
            seed: options.seed,
            offs: Deadlines::default(),
            newly_idle: Vec::new(),
            has_news: false,
            report: f64::INFINITY,
            changed: true,
            alarm: f64::INFINITY,
        }
    }

    /// The machine will have booted at `time`.
    pub(crate) fn boot(&mut self, machine: MachineId, time: f64) {
        self.boots.set(machine, time);
        self.changed = true;
    }

    /// The host will have booted at `time`.
    pub(crate) fn boot_host(&mut self, host: HostId, time: f64) {
        self.host_boots.set(MachineId::from_index(host.index()), time);
        self.changed = true;
    }

    /// The VM will have arrived at `time`.
    pub(crate) fn migrate(&mut self, vm: MachineId, time: f64) {
        self.migrations.set(vm, time);
        self.changed = true;
    }

    /// The spot machine has been rented `now`.
    pub(crate) fn rent_spot(&mut self, machine: MachineId, mtbf: f64, now: f64) {
        self.notices.set(machine, next_notice(self.seed, machine, mtbf, now));
        self.changed = true;
    }

    /// The machine will be evicted at `time`.
    pub(crate) fn evict(&mut self, machine: MachineId, time: f64) {
        self.evictions.set(machine, time);
        self.changed = true;
    }

    pub(crate) fn idle(&mut self, machine: MachineId) {
        self.newly_idle.push(machine);
        self.changed = true;
    }

    pub(crate) fn load_changed(&mut self) {
        (self.has_news, self.changed) = (true, true);
    }

    /// Whether anything is due by `horizon`.
    #[inline]
    pub(crate) fn is_due(&self, horizon: f64) -> bool {
        self.alarm <= horizon
    }

    /// The next thing that is due, but for power-off, which waits until the policy has had its say.
    pub(crate) fn take_due(&mut self, horizon: f64) -> Option<Input> {
        if let Some(machine) = self.boots.take(horizon) {
            return Some(Input::Booted(machine));
        }
        if let Some(host) = self.host_boots.take(horizon) {
            return Some(Input::HostBooted(HostId::from_index(host.index())));
        }
        if let Some(vm) = self.migrations.take(horizon) {
            return Some(Input::Migrated(vm));
        }
        if let Some(machine) = self.notices.take(horizon) {
            return Some(Input::Notice(machine));
        }
        if let Some(machine) = self.evictions.take(horizon) {
            return Some(Input::Evicted(machine));
        }
        if let Some((machine, change, for_good)) = self.outages.as_mut().and_then(|outages| outages.take(horizon)) {
            return Some(match change {
                Change::Up => Input::Up(machine, Amounts::ZERO),
                Change::Leave | Change::Fail => Input::Down { machine, failed: change == Change::Fail, for_good },
            });
        }
        (self.report <= horizon).then(|| {
            (self.has_news, self.report) = (false, f64::INFINITY);
            Input::Report
        })
    }

    /// Turns off the machines that have been idle long enough, and sets the timer for what comes next.
    #[inline]
    pub(crate) fn settle(&mut self, ledger: &mut Ledger, timers: &mut Timers, now: f64, horizon: f64) {
        if self.changed || self.alarm <= horizon {
            self.plan(ledger, timers, now, horizon);
        }
    }

    #[inline(never)]
    fn plan(&mut self, ledger: &mut Ledger, timers: &mut Timers, now: f64, horizon: f64) {
        self.changed = false;
        for machine in self.newly_idle.drain(..) {
            let patience = self.power_off_after.filter(|_| ledger.view().machine(machine).is_up());
            self.offs.set(machine, now + patience.unwrap_or(0.0));
        }
        while let Some(machine) = self.offs.take(horizon) {
            ledger.handle(now, Input::IdleTimeout(machine));
        }
        if self.has_news && self.report == f64::INFINITY {
            let next =
                self.start + (((horizon - self.start) / self.monitor_period).floor() + 1.0) * self.monitor_period;
            self.report = if next.is_finite() { next.max(horizon) } else { horizon };
        }
        let outage = self.outages.as_ref().map_or(f64::INFINITY, Outages::next_time);
        let deadlines = [&self.boots, &self.host_boots, &self.migrations, &self.notices, &self.evictions, &self.offs]
            .map(Deadlines::next_time);
        let next = deadlines.into_iter().fold(outage.min(self.report), f64::min);
        if self.alarm <= horizon || next < self.alarm {
            self.alarm = next;
            if next < f64::INFINITY {
                timers.push(next, Timer::Machines);
            }
        }
    }
}
