//! Pod groups. The ledger gives a gang its nodes all at once, but its bindings are sent one by one. So a crash or a refusal
//! can leave it half bound, and it is then completed ahead of all other pods, or else given up.

use std::collections::BTreeSet;
use std::rc::Rc;

use loadloom_core::Input;
use loadloom_formats::kubernetes::Phase;

use super::{PodState, Scheduler, Stage};
use crate::nodes::Name;

/// The seconds for which a gang may stay half bound.
const PATIENCE: f64 = 12.0;

/// A pod that was created this many seconds after the last of its gang was bound replaces one that was lost.
const REPLACEMENT_AFTER: f64 = 10.0;

#[derive(Default)]
pub(super) struct GroupState {
    open: BTreeSet<Name>,
    succeeded: BTreeSet<Name>,
    half_bound_since: Option<f64>,
    /// Whether it has been seen whole, and has had a bound pod ever since.
    has_started: bool,
}

fn waits(stage: Option<Stage>) -> bool {
    matches!(stage, Some(Stage::New | Stage::Offered | Stage::Aside | Stage::Nominated))
}

impl Scheduler {
    /// A pod of the group is in this phase, or else gone.
    pub(super) fn set_member(&mut self, name: &str, uid: &Name, phase: Option<Phase>) {
        let group = self.groups.entry(name.to_owned()).or_default();
        let before = group.succeeded.len();
        for (members, own) in [(&mut group.open, Phase::Open), (&mut group.succeeded, Phase::Succeeded)] {
            if phase == Some(own) {
                members.insert(Rc::clone(uid))
            } else {
                members.remove(uid)
            };
        }
        if let Some(session) = self.session.as_mut().filter(|_| group.succeeded.len() != before) {
            session.handle(Input::GangSucceeded(name.to_owned(), group.succeeded.len() as u32));
        }
        if group.open.is_empty() && group.succeeded.is_empty() {
            self.groups.remove(name);
        }
    }

    /// Each group's name with each of its pods.
    pub(super) fn group_members(&self) -> Vec<(String, Name)> {
        let each =
            self.groups.iter().flat_map(|(name, group)| group.open.union(&group.succeeded).map(move |uid| (name, uid)));
        each.map(|(name, uid)| (name.clone(), Rc::clone(uid))).collect()
    }

    /// Tells a new session of the pods that have succeeded.
    pub(super) fn show_groups(&mut self) {
        for (name, group) in self.groups.iter().filter(|(_, group)| !group.succeeded.is_empty()) {
            let succeeded = Input::GangSucceeded(name.clone(), group.succeeded.len() as u32);
            self.session.iter_mut().for_each(|session| session.handle(succeeded.clone()));
        }
    }

    /// Those pods of this one's gang whose stage is `wanted`. A pod that is in no gang is one by itself.
    pub(super) fn gang_of(&self, uid: &Name, wanted: impl Fn(Option<Stage>) -> bool) -> Vec<Name> {
        let group = self.pods.get(uid).and_then(|state| self.groups.get(&state.rules.gang.as_ref()?.name));
        let all = group.into_iter().flat_map(|group| &group.open).chain(group.is_none().then_some(uid));
        all.filter(|uid| self.pods.contains_key(*uid) && wanted(self.stage(uid))).cloned().collect()
    }

    /// The pods that wait for a node together with this one, the nominated and then the largest first.
    pub(super) fn waiting_with(&self, uid: &Name) -> Vec<Name> {
        let mut pods = self.gang_of(uid, waits);
        pods.sort_by_key(|uid| (self.pods[uid].node.is_none(), std::cmp::Reverse(self.pods[uid].rules.size())));
        pods
    }

    /// Places the rest of each gang that is half bound, before other pods take its room.
    pub(super) fn complete_gangs(&mut self) {
        let Some(ledger) = self.session.as_ref().map(|session| session.ledger()) else { return };
        let is_half_bound = |uid: &&Name| {
            let gang = self.pods.get(*uid).and_then(|state| state.rules.gang.as_ref());
            self.stage(uid) == Some(Stage::New)
                && gang.is_some_and(|it| (1..it.least as usize).contains(&ledger.missing_of(it)))
        };
        let firsts =
            Vec::from_iter(self.groups.values().filter_map(|group| group.open.iter().find(is_half_bound).cloned()));
        firsts.iter().for_each(|uid| _ = self.place_unasked(uid));
    }

    /// Evicts the bound pods of each gang that has been half bound for too long. One that had started, and has lost a
    /// pod since, is left to run.
    pub(super) fn give_up_gangs(&mut self) {
        let mut doomed = Vec::new();
        for group in self.groups.values_mut() {
            let members =
                || group.open.iter().filter_map(|uid| Some((uid, self.pods.get(uid)?))).filter(|it| !it.1.is_leaving());
            let (bound, rest): (Vec<_>, Vec<_>) =
                members().partition(|it| it.1.pod.node.is_some() || it.1.stage() == Some(Stage::Bound));
            let least = members().find_map(|it| it.1.rules.gang.as_ref()).map_or(0, |gang| gang.least as usize);
            let missing = least.saturating_sub(bound.len() + group.succeeded.len());
            group.has_started = !bound.is_empty() && (group.has_started || missing == 0 && least > 0);

            let time_of = |state: &PodState| state.pod.bound.or(state.pod.created).unwrap_or(0.0);
            let last_bound = bound.iter().map(|it| time_of(it.1)).fold(0.0, f64::max);
            let was_left_behind =
                rest.iter().any(|it| !it.1.pod.gated && time_of(it.1) <= last_bound + REPLACEMENT_AFTER);
            let is_half_bound = !bound.is_empty() && missing > 0 && !group.has_started && was_left_behind;
            group.half_bound_since = is_half_bound.then(|| group.half_bound_since.unwrap_or(self.now));
            self.unsettled |= is_half_bound;

            let coming = rest.iter().filter(|it| matches!(it.1.stage(), Some(Stage::Assumed(_)))).count();
            if coming < missing
                && group.half_bound_since.is_some_and(|since| self.now >= self.next_eviction.max(since + PATIENCE))
            {
                let message = format!("its gang needs {least} pods, and only {} could be bound", least - missing);
                doomed
                    .extend(bound.iter().filter(|it| it.1.own.is_some()).map(|it| (Rc::clone(it.0), message.clone())));
            }
        }
        doomed.into_iter().for_each(|(uid, message)| self.evict(&uid, "GangGivenUp", message));
    }
}
