//! Follows a decision until the API server has it.
//!
//! A pod is counted on its node from the decision on. It is let go only if the binding surely did not happen.

use std::rc::Rc;

use loadloom_core::pods::{ClaimState, Obstacle};
use loadloom_core::{MachineId, Time};

use super::{Note, PodState, Scheduler, Stage};
use crate::nodes::Name;

/// The longest pause before another try, in seconds.
const MAX_PAUSE: f64 = 60.0;

/// The seconds for which a pod keeps its node while its claims are being bound. kube-scheduler waits as long.
const VOLUME_PATIENCE: f64 = 600.0;

/// How far the binding of a pod has come that is counted on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Its node has to be checked once more, since it may have changed after the decision.
    Unchecked,
    /// It waits, until this time, for its claims to be bound, or for those of its gang.
    Preparing(Time),
    /// It is to be sent.
    Cleared,
    Sent,
}

/// A pod to bind.
#[derive(Clone, Debug)]
pub struct Binding {
    /// `namespace/name`.
    pub id: String,
    /// The pod's uid.
    pub uid: String,
    /// Its node.
    pub node: String,
}

/// What came of a binding.
#[derive(Clone, Debug)]
pub enum Reply {
    /// The pod is bound.
    Bound,
    /// It is not, for this reason.
    Refused(String),
    /// It may be: the reply was lost, or says that the pod is bound already or gone. The watch will tell.
    Unsure(String),
}

impl Scheduler {
    pub(super) fn assume(&mut self, uid: &Name, machine: MachineId) {
        let Some(node) = self.session.as_ref().map(|session| Rc::clone(session.node(machine))) else { return };
        self.set_stage(uid, Stage::Assumed(Step::Unchecked));
        self.occupy(uid, node);
        self.outbox.push_back(Rc::clone(uid));
    }

    /// Whether bindings wait to be sent.
    pub fn has_bindings(&self) -> bool {
        !self.outbox.is_empty()
    }

    /// The next binding to send.
    pub fn next_binding(&mut self) -> Option<Binding> {
        loop {
            let uid = self.session.as_ref().and_then(|_| self.outbox.pop_front())?;
            if is_unsent(self.stage(&uid)) {
                self.check(&uid);
            }
            if self.stage(&uid) == Some(Stage::Assumed(Step::Cleared)) {
                self.set_stage(&uid, Stage::Assumed(Step::Sent));
                let PodState { pod, node, .. } = &self.pods[&uid];
                return Some(Binding { id: pod.id.clone(), uid: pod.uid.clone(), node: node.as_deref()?.to_owned() });
            }
        }
    }

    /// Whether the pod's node still takes it. Affinity and spread held when it was placed, and later pods do not undo that.
    fn still_fits(&mut self, uid: &Name) -> bool {
        let is_wanted = !self.pods[uid].pod.leaving && self.own(uid).is_some_and(|own| own.bar.is_none());
        let Some(machine) = self.machine_of(uid).filter(|_| is_wanted) else { return false };
        let fits = self.trial(std::slice::from_ref(uid), |this, session| {
            let obstacle = session.occupancy().survey(&this.pods[uid].rules).obstacle(machine);
            matches!(obstacle, None | Some(Obstacle::Affinity | Obstacle::Spread))
        });
        fits == Some(true)
    }

    /// Clears a pod for binding, sets about its claims, or lets it go; and with it those of its gang that are not sent yet.
    fn check(&mut self, uid: &Name) {
        let pods = self.gang_of(uid, is_unsent);
        if !pods.iter().all(|uid| self.still_fits(uid)) {
            return pods.iter().for_each(|uid| self.let_go(uid));
        }
        let is_ready =
            pods.iter().flat_map(|uid| &self.pods[uid].rules.claims).all(|claim| claim.state == ClaimState::Bound);
        for uid in pods {
            if is_ready {
                self.set_stage(&uid, Stage::Assumed(Step::Cleared));
                self.outbox.push_front(uid);
            } else if self.stage(&uid) == Some(Stage::Assumed(Step::Unchecked)) {
                let until = Time::new(self.now + VOLUME_PATIENCE);
                self.request_volumes(&uid);
                self.set_stage(&uid, Stage::Assumed(Step::Preparing(until)));
                self.retries.insert((until, uid));
            }
        }
    }

    /// The pod has no node again.
    pub(super) fn let_go(&mut self, uid: &Name) {
        self.vacate(uid, None);
        let is_barred =
            self.pods.get(uid).is_some_and(|it| it.pod.leaving) || self.own(uid).is_some_and(|own| own.bar.is_some());
        self.set_stage(uid, if is_barred { Stage::Barred } else { Stage::New });
    }

    /// Counts a failure, and has the pod taken up again after a pause.
    fn pause(&mut self, uid: &Name) -> u32 {
        let Some(failures) = self.own(uid).map(|own| &mut own.failures) else { return 0 };
        *failures += 1;
        let failures = *failures;
        self.retries
            .insert((Time::new(self.now + 2f64.powi(failures.min(10) as i32 - 1).min(MAX_PAUSE)), Rc::clone(uid)));
        failures
    }

    fn tell_of_failure(&mut self, uid: &Name, why: &str) {
        if let Some(PodState { pod, node: Some(node), .. }) = self.pods.get(uid) {
            self.note(Note::event(pod, "FailedScheduling", format!("the binding to {node} failed: {why}")));
        }
    }

    /// The pod surely is not bound, for this reason. Those of its gang that are not sent yet cannot go without it.
    pub(super) fn rest(&mut self, uid: &Name, why: &str) {
        self.tell_of_failure(uid, why);
        let mates = self.gang_of(uid, |stage| matches!(stage, Some(Stage::Assumed(step)) if step != Step::Sent));
        mates.iter().for_each(|mate| self.let_go(mate));
        self.vacate(uid, None);
        self.set_stage(uid, Stage::Resting);
        self.pause(uid);
    }

    /// Takes the reply to a binding.
    pub fn settle(&mut self, binding: &Binding, reply: Reply) {
        let uid: Name = binding.uid.as_str().into();
        let (Some(state), is_open) = (self.pods.get(&uid), matches!(self.stage(&uid), Some(Stage::Assumed(_)))) else {
            return;
        };
        match reply {
            Reply::Bound => {
                let message = format!("policy `{}` chose {}", self.settings.policy.entry().name, binding.node);
                self.note(Note::event(&state.pod, "Scheduled", message));
                is_open.then(|| self.set_stage(&uid, Stage::Bound));
            }
            Reply::Refused(why) if is_open => self.rest(&uid, &why),
            // A single lost reply is not worth an event.
            Reply::Unsure(why) if is_open && self.pause(&uid) > 1 => self.tell_of_failure(&uid, &why),
            _ => {}
        }
    }

    /// Takes up the pods whose pause or patience is over.
    pub(super) fn retry(&mut self) {
        while self.retries.first().is_some_and(|(due, _)| due.seconds() <= self.now)
            && let Some((due, uid)) = self.retries.pop_first()
        {
            match self.stage(&uid) {
                Some(Stage::Assumed(Step::Sent)) => {
                    self.set_stage(&uid, Stage::Assumed(Step::Unchecked));
                    self.outbox.push_back(uid);
                }
                Some(Stage::Assumed(Step::Preparing(until))) if until == due => {
                    self.rest(&uid, "its claims were not bound in time")
                }
                Some(Stage::Resting) => self.let_go(&uid),
                _ => {}
            }
        }
    }
}

fn is_unsent(stage: Option<Stage>) -> bool {
    matches!(stage, Some(Stage::Assumed(Step::Unchecked | Step::Preparing(_))))
}
