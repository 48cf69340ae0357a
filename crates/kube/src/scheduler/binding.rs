//! Follows a decision until the API server has it.
//!
//! A pod is counted on its node from the decision on. It is let go only if the binding surely did not happen.

use std::rc::Rc;

use loadloom_core::Time;

use super::{Note, PodState, Scheduler, Stage};
use crate::nodes::Name;

/// The longest pause before another try, in seconds.
const MAX_PAUSE: f64 = 60.0;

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
    pub(super) fn assume(&mut self, uid: &Name, node: Name) {
        self.occupy(uid, node);
        self.set_stage(uid, Stage::Assumed);
        self.outbox.push_back(Rc::clone(uid));
    }

    /// The next binding to send. Its node is checked once more, since it may have changed after the decision.
    pub fn next_binding(&mut self) -> Option<Binding> {
        loop {
            let uid = self.outbox.pop_front()?;
            let Some(PodState { node: Some(node), own: Some(own), .. }) = self.pods.get(&uid) else { continue };
            if own.stage != Stage::Assumed {
                continue;
            }
            let binding = Binding { id: own.pod.id.clone(), uid: own.pod.uid.clone(), node: node.to_string() };
            let (leaving, node) = (own.pod.leaving, node.clone());
            if !leaving && self.takes_by_rank(&uid, &node) {
                return Some(binding);
            }
            self.vacate(&uid, None);
            self.set_stage(&uid, if leaving { Stage::Barred } else { Stage::New });
        }
    }

    /// Takes the reply to a binding.
    pub fn settle(&mut self, binding: &Binding, reply: Reply) {
        let (uid, now): (Name, _) = (binding.uid.as_str().into(), self.now);
        let policy = self.settings.policy.entry().name;
        let Some(own) = self.own(&uid) else { return };
        let is_open = own.stage == Stage::Assumed;
        let (why, refused) = match reply {
            Reply::Bound => {
                let note = Note::event(&own.pod, "Scheduled", format!("policy `{policy}` chose {}", binding.node));
                if is_open {
                    self.set_stage(&uid, Stage::Bound);
                }
                return self.note(note);
            }
            _ if !is_open => return,
            Reply::Refused(why) => (why, true),
            Reply::Unsure(why) => (why, false),
        };
        own.failures += 1;
        let due = now + 2f64.powi(own.failures.min(10) as i32 - 1).min(MAX_PAUSE);
        // A single lost reply is not worth an event.
        let note = (refused || own.failures > 1).then(|| {
            Note::event(&own.pod, "FailedScheduling", format!("the binding to {} failed: {why}", binding.node))
        });
        note.into_iter().for_each(|note| self.note(note));
        if refused {
            self.vacate(&uid, None);
            self.set_stage(&uid, Stage::Resting);
        }
        self.retries.insert((Time::new(due), uid));
    }

    /// Takes up the pods whose pause is over.
    pub(super) fn retry(&mut self) {
        while self.retries.first().is_some_and(|(due, _)| due.seconds() <= self.now)
            && let Some((_, uid)) = self.retries.pop_first()
        {
            match self.own(&uid).map(|own| own.stage) {
                Some(Stage::Assumed) => self.outbox.push_back(uid),
                Some(Stage::Resting) => self.set_stage(&uid, Stage::New),
                _ => {}
            }
        }
    }
}
