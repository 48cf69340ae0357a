//! When VMs are looked at, and how a round's plan becomes decisions. Hosts go off as soon as they are empty.

use std::collections::{BTreeMap, VecDeque};

use loadloom_core::{Decision, Event, HostId, Internals, MachineId, PowerState, View};

use super::board::Board;
use crate::parts::due_by;

/// After so many rounds in which nothing changed, there is no other until something does.
const QUIET_ROUNDS: u32 = 64;

/// Plans migrations.
pub(crate) trait Rule {
    /// Each VM that is to move, with its target. One that is named twice moves on when it has arrived.
    fn plan(&mut self, board: &mut Board<'_>) -> Vec<(usize, usize)>;
}

pub(crate) struct Rounds<R> {
    pub(super) rule: R,
    period: f64,
    /// When the next round is, once that is known, and whether the policy will be woken then.
    due: Option<(f64, bool)>,
    last: f64,
    quiet: u32,
    migrations: VecDeque<(MachineId, HostId)>,
    onward: BTreeMap<MachineId, HostId>,
    /// Hosts that may be empty and on. At first that is all of them.
    emptied: Option<Vec<HostId>>,
}

impl<R: Rule> Rounds<R> {
    pub(crate) fn new(rule: R, period: f64) -> Self {
        let (migrations, onward) = Default::default();
        Self { rule, period, due: None, last: f64::NEG_INFINITY, quiet: 0, migrations, onward, emptied: None }
    }

    #[inline]
    pub(crate) fn observe(&mut self, event: Event) {
        match event {
            Event::Woken => return,
            Event::HostEmpty(host) => self.emptied.iter_mut().for_each(|emptied| emptied.push(host)),
            Event::Migrated(vm) => self.migrations.extend(self.onward.remove(&vm).map(|host| (vm, host))),
            _ => {}
        }
        self.quiet = 0;
    }

    pub(crate) fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let internals = Internals::of(view);
        if view.hosts().len() == 0 || !internals.switches_power() || internals.live_count() == 0 && self.due.is_none() {
            return self.turn_off(view);
        }
        if self.due.is_none() && self.quiet < QUIET_ROUNDS {
            self.due = Some((self.next_round(view), false));
        }
        if let Some((time, _)) = self.due.take_if(|(time, _)| *time <= due_by(view)) {
            (self.last, self.quiet) = (time.max(view.now()), self.quiet + 1);
            if internals.live_count() > 0 {
                self.hold_round(view);
            }
            return self.decide(view);
        }
        while let Some((vm, host)) = self.migrations.pop_front() {
            if view.host(host).can_take(vm) {
                return Some(Decision::Migrate(vm, host));
            }
        }
        self.turn_off(view).or_else(|| {
            let (time, is_set) = self.due.as_mut()?;
            (!std::mem::replace(is_set, true)).then_some(Decision::WakeAt(*time))
        })
    }

    /// The first multiple of the period since the start that is not past, and has had no round.
    fn next_round(&self, view: &View<'_>) -> f64 {
        let start = Internals::of(view).timeline().start();
        let nth = ((view.now() - start) / self.period - 1e-9).ceil();
        let is_new = |&time: &f64| time > self.last * (1.0 + 1e-12);
        let times = [nth, nth + 1.0].map(|nth| start + nth * self.period);
        times.into_iter().find(is_new).unwrap_or(view.now() * (1.0 + 1e-9))
    }

    fn hold_round(&mut self, view: &View<'_>) {
        let Some(mut board) = Board::of(view) else { return };
        self.onward.clear();
        let mut has_moved = vec![false; board.vms.len()];
        for (vm, host) in self.rule.plan(&mut board) {
            let step = (MachineId::from_index(vm), HostId::from_index(host));
            if std::mem::replace(&mut has_moved[vm], true) {
                self.onward.extend([step])
            } else {
                self.migrations.push_back(step)
            }
        }
    }

    fn turn_off(&mut self, view: &View<'_>) -> Option<Decision> {
        let all = || view.hosts().filter(|_| Internals::of(view).switches_power()).map(|host| host.id()).collect();
        let emptied = self.emptied.get_or_insert_with(all);
        let is_idle = |&host: &HostId| view.host(host).is_empty() && view.host(host).power() == PowerState::On;
        std::iter::from_fn(|| emptied.pop()).find(is_idle).map(Decision::PowerOffHost)
    }
}
