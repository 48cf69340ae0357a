//! Offers pods to the policy, and checks each of its choices against the exact accounts.
//!
//! A policy knows nothing of host ports or extended resources, and may want to queue a pod on a full node. Such a choice
//! is refused: the pod is offered again with only the nodes that can take it now, or set aside if there are none.

use std::collections::BTreeSet;
use std::rc::Rc;

use loadloom_core::{Amounts, MachineId, Members, Resource, TaskId};
use loadloom_live::Error;

use super::{PodState, Scheduler, Stage};
use crate::nodes::{Horizon, Name};
use crate::session::{Choice, Outside, Session};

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
        self.retry();
        if self.session.is_none() && (self.has_new || self.sessions == 0) {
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
            if matches!(own.stage, Stage::Offered | Stage::Aside(_)) {
                own.stage = Stage::New;
            }
        }
    }

    fn open_session(&mut self) -> Result<(), Error> {
        let placed = self.pods.iter().filter(|(_, state)| state.node.is_some()).filter_map(|(uid, state)| {
            Some((state.own.as_ref()?.pod.started.map_or(self.now, |start| start.min(self.now)), Rc::clone(uid)))
        });
        let mut placed: Vec<_> = placed.collect();
        placed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
        let since = placed.first().map_or(self.now, |first| first.0).min(self.now - HEAD_START).max(0.0);
        let (seed, past) = (self.settings.seed.wrapping_add(self.sessions), self.history.iter().cloned().collect());
        self.session = Session::new(&self.nodes, &self.settings.policy, seed, past, since)?;
        self.sessions += u64::from(self.session.is_some());
        for (start, uid) in placed {
            self.session.iter_mut().for_each(|session| session.advance(start));
            self.adopt(&uid);
        }
        self.session.iter_mut().for_each(|session| session.advance(self.now));
        self.nodes.changed = self.nodes.present().map(|(name, ..)| Rc::clone(name)).collect();
        Ok(())
    }

    /// The waiting pods at a stage that is `wanted`, in turn.
    fn in_turn(&self, wanted: impl Fn(Stage) -> bool) -> Vec<Name> {
        let is_wanted = |uid: &&Name| self.pods[*uid].own.as_ref().is_some_and(|own| wanted(own.stage));
        self.waiting.values().filter(is_wanted).cloned().collect()
    }

    fn place(&mut self, has_new: bool) -> Result<(), Error> {
        let Some(session) = &mut self.session else { return Ok(()) };
        session.wake_if_due();
        self.update_changed();
        let freed = std::mem::take(&mut self.nodes.freed);
        let aside = if freed.is_empty() { Vec::new() } else { self.in_turn(|stage| matches!(stage, Stage::Aside(_))) };
        if has_new {
            self.in_turn(|stage| stage == Stage::New).iter().for_each(|uid| self.offer(uid, None));
        }
        // One at a time, since the first may well take the room that all the others would fit.
        for uid in aside {
            let PodState { needs, own: Some(own), .. } = &self.pods[&uid] else { continue };
            let Stage::Aside(horizon) = own.stage else { continue };
            let candidate = self.nodes.candidate(&own.pod, needs);
            if freed
                .iter()
                .filter_map(|name| self.nodes.get(name))
                .any(|node_state| node_state.takes(&candidate, horizon))
            {
                self.offer(&uid, None);
                self.consult()?;
            }
        }
        self.consult()
    }

    /// Without `allowed`, the pod may go wherever its selectors and tolerations allow.
    fn offer(&mut self, uid: &Name, allowed: Option<Members>) {
        let (Some(PodState { needs, own: Some(own), .. }), Some(session)) = (self.pods.get_mut(uid), &mut self.session)
        else {
            return;
        };
        let allowed = allowed.unwrap_or_else(|| session.allowed_by(&own.pod.constraint, &self.nodes));
        own.task = session.offer(uid, &own.pod, needs, allowed);
        self.set_stage(uid, Stage::Offered);
    }

    fn consult(&mut self) -> Result<(), Error> {
        let mut refused = BTreeSet::new();
        loop {
            while let Some((uid, task, choice)) = self.session.as_mut().map_or(Ok(None), Session::next_choice)? {
                match choice {
                    Choice::Place(machine) if self.accept(&uid, task, machine)? => self.update_changed(),
                    Choice::Place(machine) => {
                        refused.insert(machine);
                        self.narrow(&uid, task);
                    }
                    Choice::Reject => self.set_aside(&uid, Horizon::Now),
                }
            }
            if refused.is_empty() {
                return Ok(());
            }
            std::mem::take(&mut refused).into_iter().for_each(|machine| self.update(machine, true));
        }
    }

    /// Takes the policy's choice, if the node takes the pod.
    fn accept(&mut self, uid: &Name, task: TaskId, machine: MachineId) -> Result<bool, Error> {
        let (PodState { needs, own: Some(own), .. }, Some(session)) = (&self.pods[uid], &mut self.session) else {
            return Ok(false);
        };
        let (node, candidate) = (Rc::clone(session.node(machine)), self.nodes.candidate(&own.pod, needs));
        let accepted = self.nodes.get(&node).is_some_and(|node_state| node_state.takes(&candidate, Horizon::Now))
            && session.start(task, machine)?;
        if accepted {
            self.assume(uid, node);
        }
        Ok(accepted)
    }

    fn narrow(&mut self, uid: &Name, task: TaskId) {
        let (PodState { needs, own: Some(own), .. }, Some(session)) = (&self.pods[uid], &mut self.session) else {
            return;
        };
        let (mut allowed, candidate) = (session.rooms_for(task), self.nodes.candidate(&own.pod, needs));
        for (allowed, (_, node_state, _)) in allowed.iter_mut().zip(self.nodes.present()) {
            *allowed = *allowed && node_state.takes(&candidate, Horizon::Now);
        }
        self.set_aside(uid, Horizon::Now);
        if allowed.contains(&true) {
            self.offer(uid, Some(Members::of(allowed.into_iter())));
        }
    }

    pub(super) fn set_aside(&mut self, uid: &Name, horizon: Horizon) {
        self.vacate(uid, None);
        self.set_stage(uid, Stage::Aside(horizon));
    }

    pub(super) fn update_changed(&mut self) {
        for name in std::mem::take(&mut self.nodes.changed) {
            let machine = self.session.as_ref().and_then(|session| session.machine(&name));
            machine.into_iter().for_each(|machine| self.update(machine, false));
        }
    }

    /// Sums up for the ledger the pods on a machine that are not its tasks.
    fn update(&mut self, machine: MachineId, refresh: bool) {
        let Some(session) = &mut self.session else { return };
        let Some(node_state) = self.nodes.get(session.node(machine)) else { return };
        let [mut taken, mut held, mut sampled] = [Amounts::ZERO; 3];
        let add = |sum: &mut Amounts, more: &Amounts| *sum = sum.zip(more, |a, b| (a + b).min(Amounts::UNLIMITED / 2));
        for state in node_state.pods.iter().map(|uid| &self.pods[uid]) {
            let own = state.own.as_deref().filter(|own| own.task.is_some());
            add(if own.is_some() { &mut held } else { &mut taken }, &state.needs.resources.amounts());
            own.and_then(|own| own.used).into_iter().for_each(|(used, _)| add(&mut sampled, &used));
        }
        let mut load = taken;
        if let Some(others) = node_state.usage.map(|usage| usage.less(&sampled)) {
            [Resource::Cores, Resource::Memory].into_iter().for_each(|resource| load[resource] = others[resource]);
        }
        session.update(machine, Outside { closed: node_state.is_full(), taken, load }, &held, refresh);
    }
}
