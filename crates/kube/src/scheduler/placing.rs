//! Offers pods to the policy and takes its choices; and places pods without it where that has to be.

use std::rc::Rc;
use std::sync::Arc;

use loadloom_core::pods::Survey;
use loadloom_core::{Amounts, Internals, MachineId, Resource};
use loadloom_live::Error;

use super::{PodState, Scheduler, Stage};
use crate::nodes::Name;
use crate::session::{Outside, Session};

/// A session is replaced once its records are this many more than four for each of its pods.
const SPARE_RECORDS: usize = 20_000;

/// How long before now, at the least, a session's clock begins. A policy that reads loads only now and then is thus due
/// to read them before it first decides.
const HEAD_START: f64 = 3600.0;

impl Scheduler {
    /// Moves the clock on. Call it before each batch of news, also while no rounds are played.
    pub fn advance(&mut self, now: f64) {
        self.now = now;
        if self.session.as_ref().map(Session::size).is_some_and(|(all, live)| all > SPARE_RECORDS + 4 * live) {
            self.close_session();
        }
        match &mut self.session {
            Some(session) => session.advance(now),
            // The next session reads every node.
            None => (self.nodes.changed, self.nodes.freed) = Default::default(),
        }
    }

    /// Decides all that can be decided now. An error means that the policy cannot go on.
    pub fn round(&mut self) -> Result<(), Error> {
        self.follow_catalog();
        self.retry();
        if self.session.is_none() && (self.has_new || !self.outbox.is_empty() || self.sessions == 0) {
            self.open_session()?;
        }
        loop {
            let has_new = std::mem::take(&mut self.has_new);
            self.place(has_new)?;
            if !self.review(has_new) {
                return Ok(());
            }
        }
    }

    /// Drops the policy and its ledger. The pods that wait are offered to the next.
    pub(super) fn close_session(&mut self) {
        self.unsettled = true;
        self.has_new |= !self.waiting.is_empty();
        if self.session.take().is_none() {
            return;
        }
        for own in self.pods.values_mut().filter_map(|state| state.own.as_deref_mut()) {
            own.task = None;
            if matches!(own.stage, Stage::Offered | Stage::Aside) {
                own.stage = Stage::New;
            }
        }
    }

    fn open_session(&mut self) -> Result<(), Error> {
        let placed = self.pods.iter().filter(|(_, state)| state.node.is_some()).map(|(uid, state)| {
            let start = state.pod.started.filter(|_| state.own.is_some());
            (start.map_or(self.now, |start| start.min(self.now)), Rc::clone(uid))
        });
        let mut placed: Vec<_> = placed.collect();
        placed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
        let since = placed.first().map_or(self.now, |first| first.0).min(self.now - HEAD_START).max(0.0);
        let (seed, past) = (self.settings.seed.wrapping_add(self.sessions), self.history.iter().cloned().collect());
        self.session = Session::new(&self.nodes, &self.settings, seed, past, since)?;
        self.sessions += u64::from(self.session.is_some());
        for (start, uid) in placed {
            self.session.iter_mut().for_each(|session| session.advance(start));
            self.show(&uid);
        }
        self.session.iter_mut().for_each(|session| session.advance(self.now));
        self.show_groups();
        self.nodes.changed = self.nodes.present().map(|(name, ..)| Rc::clone(name)).collect();
        Ok(())
    }

    /// The waiting pods at a stage, in turn.
    pub(super) fn in_turn(&self, stage: Stage) -> Vec<Name> {
        self.waiting.values().filter(|uid| self.stage(uid) == Some(stage)).cloned().collect()
    }

    fn place(&mut self, has_new: bool) -> Result<(), Error> {
        let Some(session) = &mut self.session else { return Ok(()) };
        session.wake_if_due();
        if !self.nominees.is_empty() && (has_new || !self.nodes.freed.is_empty()) {
            self.redeem_nominations();
        }
        if has_new {
            self.complete_gangs();
        }
        self.update_changed();
        let freed = std::mem::take(&mut self.nodes.freed);
        let freed = Vec::from_iter(freed.iter().filter_map(|name| self.session.as_ref()?.machine(name)));
        let mut offered = if freed.is_empty() { Vec::new() } else { self.in_turn(Stage::Aside) };
        offered.retain(|uid| freed.iter().any(|&machine| self.may_make_room(uid, machine)));
        if has_new || std::mem::take(&mut self.has_new) {
            offered.extend(self.in_turn(Stage::New));
        }
        offered.iter().for_each(|uid| self.offer(uid));
        loop {
            match self.session.as_mut().map_or(Ok(None), Session::next_choice)? {
                Some((uid, Some(machine))) => self.assume(&uid, machine),
                Some((uid, None)) => self.set_aside(&uid),
                None if self.nodes.changed.is_empty() => return Ok(()),
                None => self.update_changed(),
            }
        }
    }

    pub(super) fn may_make_room(&self, uid: &Name, machine: MachineId) -> bool {
        self.session.as_ref().is_some_and(|session| session.may_make_room(&self.pods[uid].rules, machine))
    }

    fn offer(&mut self, uid: &Name) {
        if let (Some(PodState { pod, rules, own: Some(own), .. }), Some(session)) =
            (self.pods.get_mut(uid), &mut self.session)
        {
            own.task = session.offer(uid, pod, rules);
            self.set_stage(uid, Stage::Offered);
        }
    }

    pub(super) fn set_aside(&mut self, uid: &Name) {
        self.vacate(uid, None);
        self.set_stage(uid, Stage::Aside);
    }

    /// The nominees that give way to a pod.
    pub(super) fn nominees_below(&self, uid: &Name) -> impl Iterator<Item = &Name> + use<'_> {
        let priority = self.pods[uid].pod.priority;
        self.nominees.iter().filter(move |nominee| self.pods[*nominee].pod.priority < priority)
    }

    /// Tries something out for these pods: on the nodes without them, and without the nominees that give way to them.
    pub(super) fn trial<T>(&mut self, pods: &[Name], trial: impl FnOnce(&Self, &mut Session) -> T) -> Option<T> {
        let lowest = pods.iter().min_by_key(|uid| self.pods[*uid].pod.priority)?;
        let absent = pods.iter().chain(self.nominees_below(lowest));
        let seats =
            Vec::from_iter(absent.filter_map(|uid| Some((Arc::clone(&self.pods[uid].rules), self.machine_of(uid)?))));
        let mut session = self.session.take()?;
        seats.iter().for_each(|(rules, machine)| session.occupancy().remove(rules, *machine));
        let result = trial(self, &mut session);
        seats.iter().for_each(|(rules, machine)| session.occupancy().add(rules, *machine));
        self.session = Some(session);
        Some(result)
    }

    /// Nodes for as many of these waiting pods as can have one; for none, if those are too few for their gang. Each gets
    /// the node for which it is nominated, or else one that the first pod in turn cannot be waiting for, or else the fullest.
    pub(super) fn lay_out(&mut self, pods: &[Name]) -> Vec<(Name, MachineId)> {
        let laid = self.trial(pods, |this, session| {
            let states = Vec::from_iter(pods.iter().map(|uid| &this.pods[uid]));
            let (needed, first) = (session.needed_with(&states[0].rules), this.waiting.values().next());
            let own = Vec::from_iter(states.iter().map(|state| session.machine(state.node.as_ref()?)));
            let (view, first) = (session.ledger().view(), first.map(|first| &this.pods[first].rules));
            let rank = |machine| {
                (
                    first.is_some_and(|it| session.may_make_room(it, machine)),
                    Internals::of(&view).room(machine)[Resource::Cores],
                )
            };
            let ranks = Vec::from_iter(session.ledger().cluster().ids().map(rank));
            let pick = |at: usize, survey: &Survey<'_>, _: &[_]| {
                let best =
                    || survey.preferred(survey.takers().collect()).into_iter().min_by_key(|it| ranks[it.index()]);
                own[at].filter(|&machine| survey.takes(machine)).or_else(best)
            };
            let laid = session.occupancy().lay_out(&Vec::from_iter(states.iter().map(|state| &state.rules)), &pick);
            Vec::from_iter(
                laid.iter().filter(|_| laid.len() >= needed).map(|&(at, machine)| (Rc::clone(&pods[at]), machine)),
            )
        });
        laid.unwrap_or_default()
    }

    /// Places a waiting pod and the others of its gang without asking the policy. Returns whether any has got a node.
    pub(super) fn place_unasked(&mut self, uid: &Name) -> bool {
        let laid = self.lay_out(&self.waiting_with(uid));
        laid.iter().for_each(|(uid, _)| self.vacate(uid, None));
        self.update_changed();
        laid.iter().for_each(|(uid, machine)| self.assume(uid, *machine));
        self.update_changed();
        !laid.is_empty()
    }

    pub(super) fn update_changed(&mut self) {
        for name in std::mem::take(&mut self.nodes.changed) {
            let machine = self.session.as_ref().and_then(|session| session.machine(&name));
            machine.into_iter().for_each(|machine| self.update(machine));
        }
    }

    /// Sums up for the ledger the pods on a machine that are not its tasks.
    fn update(&mut self, machine: MachineId) {
        let Some(session) = &mut self.session else { return };
        let Some(node_state) = self.nodes.get(session.node(machine)) else { return };
        let [mut taken, mut lasting, mut held, mut sampled] = [Amounts::ZERO; 4];
        let add = |sum: &mut Amounts, more: &Amounts| *sum = sum.zip(more, |a, b| (a + b).min(Amounts::UNLIMITED / 2));
        for PodState { pod, rules, own, .. } in node_state.pods.iter().map(|uid| &self.pods[uid]) {
            let (own, stated) = (own.as_deref().filter(|own| own.task.is_some()), rules.stated_request());
            add(if own.is_some() { &mut held } else { &mut taken }, &stated);
            (own.is_none() || pod.service).then(|| add(&mut lasting, &stated));
            own.and_then(|own| own.used).into_iter().for_each(|(used, _)| add(&mut sampled, &used));
        }
        let mut load = taken;
        if let Some(others) = node_state.usage.map(|usage| usage.less(&sampled)) {
            [Resource::Cores, Resource::Memory].into_iter().for_each(|resource| load[resource] = others[resource]);
        }
        session.update(machine, Outside { taken, lasting, load }, &held);
    }
}
