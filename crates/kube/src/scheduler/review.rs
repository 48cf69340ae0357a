//! Looks after the pods that are left waiting: says why, and keeps a policy from holding one back for ever.

use std::collections::HashMap;
use std::sync::Arc;

use loadloom_formats::kubernetes::Pod;

use super::{PodState, Scheduler, Stage};
use crate::nodes::Name;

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

impl Wait {
    pub(super) fn unschedulable(message: String) -> Self {
        Self { reason: "Unschedulable", message }
    }

    pub(super) fn unsupported(what: &str) -> Self {
        Self {
            reason: "Unsupported",
            message: format!("Loadloom does not implement {what}; give this pod to the default scheduler"),
        }
    }
}

/// What the status of a pod that waits is to say.
#[derive(Clone, Debug)]
pub struct Condition {
    /// The reason of its condition `PodScheduled`.
    pub reason: &'static str,
    /// The version of the pod to which this applies.
    pub version: String,
    /// Whether that condition is false already.
    pub is_false: bool,
    /// The node on which room is being made for it.
    pub nominated: Option<String>,
}

/// Something to record about a pod: an event, and perhaps its status.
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
    /// The change to its status.
    pub condition: Option<Condition>,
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
        let ours = self.pods.values().filter_map(|state| Some((state, state.own.as_deref()?)));
        let mut pending: Vec<_> = ours.filter(|(state, own)| own.stage != Stage::Bound && !state.pod.leaving).collect();
        pending.sort_unstable_by_key(|(_, own)| own.turn);
        let gated = || Wait { reason: "SchedulingGated", message: "it has scheduling gates".to_owned() };
        let verdicts = pending.into_iter().map(|(state, own)| {
            let node = state.node.as_deref().filter(|_| own.stage != Stage::Nominated).map(str::to_owned);
            Verdict { id: state.pod.id.clone(), place: node.ok_or_else(|| own.wait.clone().unwrap_or_else(gated)) }
        });
        verdicts.collect()
    }

    /// Why no node takes a waiting pod with its gang, if so.
    fn obstacle(&mut self, uid: &Name) -> Option<String> {
        let (pods, rules) = (self.waiting_with(uid), Arc::clone(&self.pods[uid].rules));
        let Some(session) = &mut self.session else { return Some("the cluster has no nodes".to_owned()) };
        let (needed, survey) = (session.needed_with(&rules), session.occupancy().survey(&rules));
        let alone = survey.takers().next().is_none().then(|| survey.why_not());
        if needed == 1 {
            alone
        } else if pods.len() < needed {
            Some(format!("its gang needs {needed} pods at once, and has {}", pods.len()))
        } else {
            let fewer = alone.unwrap_or("the nodes take fewer".to_owned());
            self.lay_out(&pods).is_empty().then(|| format!("its gang needs {needed} pods at once, and {fewer}"))
        }
    }

    /// Places a pod that no node takes, in the room of nominees or of bound pods that have a lower priority.
    fn pull_rank(&mut self, uid: &Name, lowest: &mut Option<i32>) -> bool {
        let lowest = *lowest.get_or_insert_with(|| {
            self.pods
                .values()
                .filter(|state| state.node.is_some())
                .map(|state| state.pod.priority)
                .min()
                .unwrap_or(i32::MAX)
        });
        let outranks_nominee = self.nominees_below(uid).next().is_some();
        outranks_nominee && self.place_unasked(uid) || lowest < self.pods[uid].pod.priority && self.preempt(uid)
    }

    /// Whether some node may yet have room for it, as pods end.
    fn has_hope(&self, uid: &Name) -> bool {
        let mut machines = self.session.iter().flat_map(|session| session.ledger().cluster().ids());
        machines.any(|machine| self.may_make_room(uid, machine))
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
        let due = Vec::from_iter(self.waiting.values().filter(is_due).cloned());
        // By the address of the rules: the obstacle, and whether it is hopeless to wait for pods to end.
        let mut known = HashMap::<usize, Option<(String, bool)>>::new();
        let (mut surveys, mut acted, mut lowest) = (0, false, None);
        for uid in due {
            let Some(PodState { rules, own: Some(own), .. }) = self.pods.get_mut(&uid) else { continue };
            let (class, stage) = (Arc::as_ptr(rules).addr(), own.stage);
            own.reviewed = !matches!(stage, Stage::Assumed(_));
            let wait = match (stage, own.bar.clone()) {
                (Stage::Assumed(_), _) => continue,
                (_, Some(bar)) => bar,
                (Stage::Nominated, _) => self.nomination(&uid),
                _ => {
                    if !known.contains_key(&class) {
                        surveys += 1;
                        let obstacle = self.obstacle(&uid);
                        if obstacle.is_some() && self.pull_rank(&uid, &mut lowest) {
                            (acted, known) = (true, HashMap::new());
                            continue;
                        }
                        known.insert(class, obstacle.map(|why| (why, !self.has_hope(&uid))));
                    }
                    let (now, most, obstacle) = (self.now, self.settings.max_hold, known[&class].clone());
                    let Some(own) = self.own(&uid) else { continue };
                    own.held_since = obstacle.is_none().then(|| own.held_since.unwrap_or(now));
                    if own.held_since.is_some_and(|since| now - since >= most) && self.place_unasked(&uid) {
                        (acted, known) = (true, HashMap::new());
                        continue;
                    }
                    // It would block a strict queue, or hold a reservation, for room that is not going to come.
                    if stage == Stage::Offered && obstacle.as_ref().is_some_and(|&(_, is_hopeless)| is_hopeless) {
                        self.set_aside(&uid);
                        acted = true;
                    }
                    self.unsettled |= obstacle.is_none() || now < self.next_eviction;
                    obstacle.map_or_else(|| self.held_by_policy(), |(why, _)| Wait::unschedulable(why))
                }
            };
            self.explain(&uid, wait);
        }
        if all {
            self.give_up_gangs();
            self.next_review = self.now + PERIOD + PERIOD_PER_PAIR * (surveys * self.nodes.present().count()) as f64;
        }
        acted
    }

    fn held_by_policy(&self) -> Wait {
        let (policy, most) = (self.settings.policy.entry(), self.settings.max_hold);
        let why = policy.holds_back.unwrap_or("other pods go first");
        let message = format!("a node has room, and policy `{}` holds it back for up to {most} s: {why}", policy.name);
        Wait { reason: "HeldByPolicy", message }
    }

    /// Has the pod's condition and its nominated node set, unless they say so already. Until the watch shows that they
    /// do, they are set again now and then, so a note that is lost does no harm.
    pub(super) fn explain(&mut self, uid: &Name, wait: Wait) {
        let (now, has_room) = (self.now, self.notes.len() < MAX_NOTES);
        let Some(PodState { pod, node, own: Some(own), .. }) = self.pods.get_mut(uid) else { return };
        let (shown, nominated) = (pod.waits_for.as_ref(), node.as_deref().map(str::to_owned));
        let is_right = shown.is_some_and(|(reason, _)| reason == wait.reason) && pod.nominated == nominated;
        let is_shown = is_right && shown.is_some_and(|(_, message)| *message == wait.message);
        let is_news = nominated.is_some() && !is_right && own.wait.as_ref() != Some(&wait);
        let is_due = now - own.told_at >= if is_right { RETELL } else { BRIEF_HOLD + PERIOD }
            && own.held_since.is_none_or(|since| now - since >= BRIEF_HOLD);
        let note = (!is_shown && (is_due || is_news) && has_room).then(|| {
            own.told_at = now;
            let condition =
                Condition { reason: wait.reason, version: pod.version.clone(), is_false: shown.is_some(), nominated };
            Note { condition: Some(condition), ..Note::event(pod, "FailedScheduling", wait.message.clone()) }
        });
        own.wait = Some(wait);
        self.notes.extend(note);
        self.unsettled |= !is_shown;
    }
}
