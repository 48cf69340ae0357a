//! Looks after the pods that are left waiting: says why, and keeps a policy from holding one back for ever.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use loadloom_formats::kubernetes::Pod;

use super::{PodState, Scheduler, Stage};
use crate::nodes::{Horizon, Name, Prospect};

/// The least seconds between reviews of all waiting pods, and how many more for each pair of pod and node in the last.
const PERIOD: f64 = 1.0;
const PERIOD_PER_PAIR: f64 = 2e-6;

/// The seconds for which a policy may hold a pod before that is worth telling.
const BRIEF_HOLD: f64 = 2.0;

/// The least seconds between two messages with the same reason for one pod.
const RETELL: f64 = 30.0;

/// The most notes that wait to be sent.
const MAX_NOTES: usize = 10_000;

/// Why a pod waits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    /// In a word. Cluster autoscalers add nodes for `Unschedulable`.
    pub reason: &'static str,
    /// In a sentence.
    pub message: String,
}

/// Something to record about a pod: an event, and perhaps its condition `PodScheduled`.
#[derive(Clone, Debug)]
pub struct Note {
    /// `namespace/name`.
    pub id: String,
    /// The pod's uid.
    pub uid: String,
    /// The event's reason.
    pub event: &'static str,
    /// What it says.
    pub message: String,
    /// The condition's reason, the version of the pod to which it applies, and whether the condition is false already.
    pub condition: Option<(&'static str, String, bool)>,
}

impl Note {
    pub(super) fn event(pod: &Pod, event: &'static str, message: String) -> Self {
        Self { id: pod.id.clone(), uid: pod.uid.clone(), event, message, condition: None }
    }
}

/// What has been decided for a pod that is not bound yet.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// `namespace/name`.
    pub id: String,
    /// Its node, or why it has none.
    pub place: Result<String, Wait>,
}

impl Scheduler {
    pub(super) fn note(&mut self, note: Note) {
        if self.notes.len() < MAX_NOTES {
            self.notes.push_back(note);
        }
    }

    /// The next thing to record.
    pub fn next_note(&mut self) -> Option<Note> {
        self.notes.pop_front()
    }

    /// Our pods that are not bound yet, in turn.
    pub fn verdicts(&self) -> Vec<Verdict> {
        let ours = self.pods.values().filter_map(|state| Some((state.own.as_deref()?, state.node.as_deref())));
        let mut pending: Vec<_> = ours.filter(|(own, _)| own.stage != Stage::Bound && !own.pod.leaving).collect();
        pending.sort_unstable_by_key(|(own, _)| own.turn);
        let gated = || Wait { reason: "SchedulingGated", message: "it has scheduling gates".to_owned() };
        let verdicts = pending.into_iter().map(|(own, node)| Verdict {
            id: own.pod.id.clone(),
            place: node.map(str::to_owned).ok_or_else(|| own.wait.clone().unwrap_or_else(gated)),
        });
        verdicts.collect()
    }

    /// Reviews the pods that have just begun to wait, if there may be `any`, and all others if that is due. Returns
    /// whether it took a pod from the policy, which may then have more to decide.
    pub(super) fn review(&mut self, any: bool) -> bool {
        let all = self.unsettled && self.now >= self.next_review;
        if !all && !any {
            return false;
        }
        self.unsettled &= !all;
        let is_due = |uid: &&Name| all || self.pods[*uid].own.as_ref().is_some_and(|own| !own.reviewed);
        let (due, mut prospects): (Vec<_>, _) =
            (self.waiting.values().filter(is_due).cloned().collect(), HashMap::new());
        let (mut surveys, mut acted) = (0, false);
        for uid in due {
            let Some(PodState { needs, own: Some(own), .. }) = self.pods.get_mut(&uid) else { continue };
            own.reviewed = true;
            if let Some(what) = own.pod.unsupported {
                let message = format!("Loadloom does not implement {what}; give this pod to the default scheduler");
                self.explain(&uid, Wait { reason: "Unsupported", message });
                continue;
            }
            let candidate = self.nodes.candidate(&own.pod, needs);
            let prospect = prospects.entry(candidate.key()).or_insert_with(|| {
                surveys += 1;
                self.nodes.prospect(&candidate)
            });
            match prospect.clone() {
                Prospect::Fits(node)
                    if self.now - *own.held_since.get_or_insert(self.now) >= self.settings.max_hold =>
                {
                    self.overrule(&uid, self.out_of_the_way(&uid).unwrap_or(node));
                    prospects.clear();
                    acted = true;
                }
                Prospect::Fits(_) => {
                    let (policy, most) = (self.settings.policy.entry(), self.settings.max_hold);
                    let why = policy.holds_back.unwrap_or("other pods go first");
                    let message = format!(
                        "a node has room, and policy `{}` holds it back for up to {most} s: {why}",
                        policy.name
                    );
                    self.explain(&uid, Wait { reason: "HeldByPolicy", message });
                    self.unsettled = true;
                }
                Prospect::Blocked { why, hopeless } => {
                    own.held_since = None;
                    let is_offered = own.stage == Stage::Offered;
                    if let Some(node) = self.outranking(&uid) {
                        self.overrule(&uid, node);
                        prospects.clear();
                        acted = true;
                        continue;
                    }
                    // It would block a strict queue, or hold a reservation, for room that is not going to come.
                    if hopeless && is_offered {
                        self.set_aside(&uid, Horizon::Eventually);
                        acted = true;
                    }
                    self.explain(&uid, Wait { reason: "Unschedulable", message: why });
                }
            }
        }
        if all {
            self.next_review = self.now + PERIOD + PERIOD_PER_PAIR * (surveys * self.nodes.present().count()) as f64;
        }
        acted
    }

    /// Whether the node would take our pod, but for the nominees of lower priority there, and the pod itself.
    pub(super) fn takes_by_rank(&mut self, uid: &Name, node: &Name) -> bool {
        let Some(PodState { needs, own: Some(own), node: counted_on, .. }) = self.pods.get(uid) else { return false };
        let lower = self.nominees.iter().filter(|&(_, &priority)| priority < own.pod.priority);
        let nominees = lower.map(|(nominee, _)| &self.pods[nominee]).filter(|state| state.node.as_ref() == Some(node));
        let ignored: Vec<_> = nominees.map(|state| &*state.needs).chain(counted_on.iter().map(|_| &**needs)).collect();
        let candidate = self.nodes.candidate(&own.pod, needs);
        self.nodes.takes_without(node, &candidate, &ignored)
    }

    /// A node from which only nominees of lower priority keep the pod.
    fn outranking(&mut self, uid: &Name) -> Option<Name> {
        let own = self.pods[uid].own.as_ref()?.pod.priority;
        let lower = self.nominees.iter().filter(|&(_, &priority)| priority < own);
        let nodes: BTreeSet<Name> = lower.filter_map(|(nominee, _)| self.pods[nominee].node.clone()).collect();
        nodes.into_iter().find(|node| self.takes_by_rank(uid, node))
    }

    /// A node that takes the pod, and that the first pod in turn cannot be waiting for.
    fn out_of_the_way(&self, uid: &Name) -> Option<Name> {
        let candidate =
            |uid: &Name| Some(self.nodes.candidate(&self.pods[uid].own.as_ref()?.pod, &self.pods[uid].needs));
        let (own, first) = (candidate(uid)?, candidate(self.waiting.values().next()?)?);
        let mut states = self.nodes.present();
        let found = states.find(|(_, node_state, _)| {
            node_state.takes(&own, Horizon::Now) && !node_state.takes(&first, Horizon::Eventually)
        });
        found.map(|(name, ..)| Rc::clone(name))
    }

    fn overrule(&mut self, uid: &Name, node: Name) {
        self.vacate(uid, None);
        self.assume(uid, Rc::clone(&node));
        self.adopt(uid);
        self.update_changed();
    }

    /// Has the pod's condition set, unless it says so already. Until the watch shows that it does, it is set again now
    /// and then, so a note that is lost does no harm.
    fn explain(&mut self, uid: &Name, wait: Wait) {
        let (now, has_room) = (self.now, self.notes.len() < MAX_NOTES);
        let Some(own) = self.own(uid) else { return };
        let shown = own.pod.waits_for.as_ref();
        let is_shown = shown.is_some_and(|(reason, message)| reason == wait.reason && *message == wait.message);
        let is_right = shown.is_some_and(|(reason, _)| reason == wait.reason);
        let is_due = now - own.told_at >= if is_right { RETELL } else { BRIEF_HOLD + PERIOD }
            && own.held_since.is_none_or(|since| now - since >= BRIEF_HOLD);
        let note = (!is_shown && is_due && has_room).then(|| {
            own.told_at = now;
            let condition = Some((wait.reason, own.pod.version.clone(), shown.is_some()));
            Note { condition, ..Note::event(&own.pod, "FailedScheduling", wait.message.clone()) }
        });
        own.wait = Some(wait);
        self.notes.extend(note);
        self.unsettled |= !is_shown;
    }
}
