//! What the scheduler asks of the API server before it can bind a pod: evictions, and volumes for claims.

use loadloom_core::pods::ClaimState;
use loadloom_formats::kubernetes::Kind;

use super::binding::Step;
use super::{Note, PodState, Scheduler, Stage};
use crate::nodes::Name;

/// The seconds for which no pod is evicted after an eviction has failed.
const EVICTION_PAUSE: f64 = 10.0;

/// Something to have done. Ids are `namespace/name`. With a version, it applies only to an object that has not changed since.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the variants say it")]
pub enum Request {
    /// Mark the pod as disrupted by a scheduler, and delete it.
    Evict { id: String, uid: String, message: String },
    /// Have the volume of a pod's claim made where the node can reach it.
    SelectNode { pod_uid: String, claim: String, version: String, node: String },
    /// Set a volume aside for a pod's claim.
    Reserve { pod_uid: String, volume: String, version: String, claim: String, claim_uid: String },
}

impl Scheduler {
    /// The next such thing.
    pub fn next_request(&mut self) -> Option<Request> {
        self.requests.pop_front()
    }

    /// Takes note that it could not be done.
    pub fn fail_request(&mut self, request: &Request, why: &str) {
        match request {
            Request::Evict { uid, .. } => {
                self.pods.get_mut(uid.as_str()).into_iter().for_each(|state| state.is_evicted = false);
                (self.next_eviction, self.has_new, self.unsettled) = (self.now + EVICTION_PAUSE, true, true);
            }
            Request::SelectNode { pod_uid, .. } | Request::Reserve { pod_uid, .. } => {
                if matches!(self.stage(pod_uid), Some(Stage::Assumed(Step::Preparing(_)))) {
                    self.rest(&pod_uid.as_str().into(), why);
                }
            }
        }
    }

    pub(super) fn evict(&mut self, uid: &Name, event: &'static str, message: String) {
        let Some(state) = self.pods.get_mut(uid).filter(|state| !state.is_leaving()) else { return };
        state.is_evicted = true;
        let note = Note::event(&state.pod, event, message.clone());
        self.requests.push_back(Request::Evict { id: note.id.clone(), uid: note.uid.clone(), message });
        self.note(note);
    }

    /// Has the open claims of a pod bound to what they have got on its node. The volume controller does the rest.
    pub(super) fn request_volumes(&mut self, uid: &Name) {
        let (PodState { rules, node: Some(node), .. }, Some(session)) = (&self.pods[uid], &mut self.session) else {
            return;
        };
        let occupancy = session.occupancy();
        let requests = rules.claims.iter().filter(|claim| claim.state == ClaimState::Open).filter_map(|open| {
            let (pod_uid, claim, object) =
                (uid.to_string(), open.id.clone(), self.catalog.get(Kind::Claims, &open.id)?);
            Some(match occupancy.chosen_for(open)?.volume.clone() {
                None => {
                    Request::SelectNode { pod_uid, claim, version: object.version().to_owned(), node: node.to_string() }
                }
                Some(volume) => {
                    let version = self.catalog.get(Kind::Volumes, &volume)?.version().to_owned();
                    Request::Reserve { pod_uid, volume, version, claim, claim_uid: object.uid().to_owned() }
                }
            })
        });
        self.requests.extend(requests);
    }
}
