//! Takes in what the watches and the metrics API report.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use loadloom_core::pods::{ClaimState, PodRules, Presence};
use loadloom_core::{Amounts, PastTask, Resource, Time};
use loadloom_formats::kubernetes::{Kind, Node, OtherObject, Phase, Pod};

use super::binding::Step;
use super::{Note, OwnPod, PodState, Scheduler, Stage, Wait};
use crate::nodes::Name;

/// How many finished pods are learned from.
const REMEMBERED: usize = 10_000;

/// The cores and memory in use, as measured. It is empty if there is no metrics API.
#[derive(Debug, Default)]
pub struct Usage {
    /// By name.
    pub nodes: HashMap<String, Amounts>,
    /// By `namespace/name`.
    pub pods: HashMap<String, Amounts>,
}

/// Whether the choice that was made for one of a pod's claims has been taken back, as when its volume cannot be made there.
fn is_turned_down(old: &PodRules, new: &PodRules) -> bool {
    let was_promised = |id: &str| old.claims.iter().any(|claim| claim.id == id && claim.state == ClaimState::Promised);
    new.claims.iter().any(|claim| claim.state == ClaimState::Open && was_promised(&claim.id))
}

impl Scheduler {
    /// All objects of this kind are about to be reported.
    pub fn begin_listing(&mut self, kind: Kind) {
        self.listings.insert(kind, HashSet::new());
    }

    fn note_listed(&mut self, kind: Kind, id: &str) {
        self.listings.get_mut(&kind).into_iter().for_each(|listed| _ = listed.insert(id.to_owned()));
    }

    /// They have been, so those that were not are gone.
    pub fn end_listing(&mut self, kind: Kind) {
        let listed = self.listings.remove(&kind).unwrap_or_default();
        let gone = |names: &mut dyn Iterator<Item = &Name>| {
            let mut gone = Vec::from_iter(names.filter(|name| !listed.contains(&***name)).cloned());
            gone.sort_unstable();
            gone
        };
        match kind {
            Kind::Nodes => {
                let gone = gone(&mut self.nodes.present().map(|(name, ..)| name));
                gone.iter().for_each(|name| self.remove_node(name));
            }
            Kind::Pods => {
                for (group, uid) in self.group_members().into_iter().filter(|(_, uid)| !listed.contains(&**uid)) {
                    self.set_member(&group, &uid, None);
                }
                gone(&mut self.pods.keys()).iter().for_each(|uid| drop(self.forget(uid, None)));
                self.has_listed_pods = true;
            }
            _ => self.keep_others(kind, |id| listed.contains(id)),
        }
    }

    /// An object of a further kind is new, or now like this.
    pub fn put_other(&mut self, kind: Kind, object: OtherObject) {
        self.note_listed(kind, &object.id());
        self.catalog.put(kind, object);
        self.outdated.insert(kind);
    }

    /// Those of that kind whose ids are not to be kept have been deleted.
    pub fn keep_others(&mut self, kind: Kind, keep: impl Fn(&str) -> bool) {
        self.catalog.retain(kind, keep);
        self.outdated.insert(kind);
    }

    /// Brings the nodes and the pods up to date with the catalog.
    pub(super) fn follow_catalog(&mut self) {
        let mut kinds = std::mem::take(&mut self.outdated);
        if kinds.remove(&Kind::CsiNodes) {
            Vec::from_iter(self.nodes.present().map(|(.., node)| node.clone()))
                .into_iter()
                .for_each(|node| _ = self.put_node(node));
        }
        kinds.remove(&Kind::Budgets);
        let is_outdated = |PodState { pod, rules, .. }: &PodState| {
            kinds.iter().any(|&kind| match kind {
                Kind::Namespaces => *rules.namespace != self.catalog.namespace(pod.namespace()),
                _ => pod.depends_on(kind),
            })
        };
        let outdated = self.pods.values().take_while(|_| !kinds.is_empty()).filter(|state| is_outdated(state));
        let mut pods = Vec::from_iter(outdated.map(|state| state.pod.clone().with_rules(&state.rules)));
        pods.sort_unstable_by(|a, b| a.uid.cmp(&b.uid));
        pods.into_iter().for_each(|pod| self.put_pod(pod));
    }

    /// The node is new, or now like this. Returns whether that is news.
    pub fn put_node(&mut self, mut node: Node) -> bool {
        self.note_listed(Kind::Nodes, &node.name);
        self.catalog.complete_node(&mut node);
        let changed = self.nodes.get(&node.name).is_none_or(|known| known.node.as_ref() != Some(&node));
        if changed {
            self.close_session();
            self.nodes.edit(&node.name.as_str().into(), |node_state| node_state.node = Some(node));
        }
        changed
    }

    /// The node has been deleted.
    pub fn remove_node(&mut self, name: &str) {
        self.nodes.edit(&name.into(), |node_state| (node_state.node, node_state.usage) = (None, None));
        self.close_session();
    }

    /// The pod has been deleted.
    pub fn remove_pod(&mut self, pod: &Pod) {
        let uid = pod.uid.as_str().into();
        pod.group.iter().for_each(|group| self.set_member(&group.name, &uid, None));
        self.retire(&uid, pod);
    }

    /// The node on which a pod that is reported is to count, and its stage if it is ours.
    fn standing(&self, pod: &Pod, is_barred: bool) -> (Option<Name>, Stage) {
        let known = self.pods.get(pod.uid.as_str());
        let (node, stage) = known.map_or((None, None), |known| (known.node.clone(), known.stage()));
        match (pod.node.as_deref(), stage) {
            (Some(node), _) => (Some(node.into()), Stage::Bound),
            // A report from before our binding must not undo it. What has changed is checked on that node.
            (None, Some(stage @ (Stage::Assumed(_) | Stage::Bound))) => (node, stage),
            _ if is_barred => (None, Stage::Barred),
            // Room that a scheduler is making is not for others to take, whether that is another or we before a restart.
            (None, None) if pod.nominated.is_some() => (pod.nominated.as_deref().map(Name::from), Stage::Nominated),
            (None, Some(stage @ (Stage::Nominated | Stage::Resting))) => (node, stage),
            _ => (None, Stage::New),
        }
    }

    /// The pod is new, or now like this.
    pub fn put_pod(&mut self, mut pod: Pod) {
        let (uid, ours): (Name, _) = (pod.uid.as_str().into(), pod.scheduler == self.settings.name);
        self.note_listed(Kind::Pods, &uid);
        let left =
            self.pods.get(&uid).and_then(|known| known.pod.group.clone()).filter(|old| pod.group.as_ref() != Some(old));
        left.iter().for_each(|group| self.set_member(&group.name, &uid, None));
        pod.group.iter().for_each(|group| self.set_member(&group.name, &uid, Some(pod.phase)));
        if pod.phase != Phase::Open || !ours && pod.node.is_none() && (pod.nominated.is_none() || pod.leaving) {
            return self.retire(&uid, &pod);
        }
        let mut rules = std::mem::take(&mut pod.rules);
        let fault =
            self.catalog.complete_pod(&pod, &mut rules).into_iter().next().map(|fault| Wait::unschedulable(fault.why));
        let bar = pod.unsupported.map(Wait::unsupported).or(fault).filter(|_| ours);
        let (node, stage) = self.standing(&pod, bar.is_some() || pod.gated || pod.leaving);
        rules.presence = match stage {
            Stage::Nominated => Presence::Nominated,
            _ if pod.leaving => Presence::Leaving,
            _ => Presence::Placed,
        };
        let rules = self.share(rules);
        if let Some(known) = self.pods.get_mut(&uid)
            && Arc::ptr_eq(&known.rules, &rules)
            && known.node == node
            && known.own.as_ref().is_none_or(|own| own.bar == bar)
            && (node.is_some() || (&known.pod.hints, known.pod.gated) == (&pod.hints, pod.gated))
        {
            known.pod = pod;
            if stage == Stage::Bound {
                self.set_stage(&uid, stage);
            }
            return;
        }

        let before = self.forget(&uid, None);
        if ours && before.is_none() && stage != Stage::Bound {
            pod.hints
                .faults
                .iter()
                .for_each(|fault| self.note(Note::event(&pod, "BadAnnotation", format!("ignored: {fault}"))));
        }
        let is_turned_down = before.as_ref().is_some_and(|before| is_turned_down(&before.rules, &rules));
        let (is_evicted, own) = before.map_or((false, None), |before| (before.is_evicted, before.own));
        let own = ours
            .then(|| Box::new(OwnPod { bar, reviewed: false, ..own.map_or_else(|| self.arrive(&pod), |own| *own) }));
        self.pods.insert(Rc::clone(&uid), PodState { pod, rules, node: None, is_evicted, own });
        self.set_stage(&uid, stage);
        node.into_iter().for_each(|node| self.occupy(&uid, node));
        match stage {
            Stage::Assumed(Step::Preparing(_)) if is_turned_down => {
                self.rest(&uid, "its volume could not be made there")
            }
            Stage::Assumed(Step::Preparing(_)) => self.outbox.push_back(uid),
            _ => {}
        }
    }

    fn arrive(&mut self, pod: &Pod) -> OwnPod {
        self.arrivals += 1;
        let turn = (Reverse(pod.priority), Time::new(pod.created.unwrap_or(self.now).max(0.0)), self.arrivals);
        let (bar, task, used, held_since, reviewed, wait, told_at, failures) = Default::default();
        OwnPod { stage: Stage::New, turn, bar, task, used, held_since, reviewed, wait, told_at, failures }
    }

    /// The pod takes no room from now on. If it is ours and ended well, it is learned from, once: when we see it end,
    /// or in the first listing, which brings back what a restart would otherwise lose.
    fn retire(&mut self, uid: &Name, pod: &Pod) {
        let is_news = self.pods.contains_key(uid) || !self.has_listed_pods;
        let finished = self.past_task(uid, pod).filter(|_| is_news);
        self.forget(uid, finished.as_ref());
        self.history.extend(finished);
        if self.history.len() > REMEMBERED {
            self.history.pop_front();
        }
    }

    fn past_task(&self, uid: &str, pod: &Pod) -> Option<PastTask> {
        let start = pod.started.filter(|_| pod.phase == Phase::Succeeded && pod.scheduler == self.settings.name)?;
        let node = self.nodes.get(pod.node.as_deref()?).and_then(|node_state| node_state.node.as_ref());
        let work = (pod.finished? - start).max(0.0) * node.map_or(1.0, |node| node.spec.speed);
        let request = pod.rules.request;
        let used = self.pods.get(uid).and_then(|state| state.own.as_ref()?.used).map_or(request, |(_, peak)| peak);
        Some(PastTask { kind: pod.hints.kind.clone(), request, used, work })
    }

    fn forget(&mut self, uid: &Name, finished: Option<&PastTask>) -> Option<PodState> {
        self.vacate(uid, finished);
        let state = self.pods.remove(uid)?;
        state.own.iter().for_each(|own| _ = self.waiting.remove(&own.turn));
        Some(state)
    }

    /// Takes the latest measurements. A node without one is as loaded as its pods' requests say.
    pub fn put_usage(&mut self, usage: &Usage) {
        let measured = self
            .nodes
            .present()
            .filter(|(name, node_state, _)| node_state.usage.is_some() || usage.nodes.contains_key(&***name));
        for name in measured.map(|(name, ..)| Rc::clone(name)).collect::<Vec<_>>() {
            self.nodes.edit(&name, |node_state| node_state.usage = usage.nodes.get(&*name).copied());
        }
        for state in self.pods.values_mut() {
            let Some(own) = state.own.as_deref_mut().filter(|own| own.stage == Stage::Bound) else { continue };
            let Some(found) = usage.pods.get(&state.pod.id) else { continue };
            let mut used = state.rules.request;
            [Resource::Cores, Resource::Memory].into_iter().for_each(|resource| used[resource] = found[resource]);
            own.used = Some((used, own.used.map_or(used, |(_, peak)| peak.most(&used))));
            own.task.zip(self.session.as_mut()).into_iter().for_each(|(task, session)| session.sample(task, used));
        }
    }
}
