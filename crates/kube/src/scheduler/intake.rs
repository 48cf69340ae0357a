//! Takes in what the watches and the metrics API report.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::rc::Rc;

use loadloom_core::{Amounts, PastTask, Resource, Time};
use loadloom_formats::kubernetes::{Needs, Node, Phase, Pod};

use super::{Note, OwnPod, PodState, Scheduler, Stage};
use crate::nodes::Name;

/// How many finished pods are learned from.
const REMEMBERED: usize = 10_000;

/// What is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Kind {
    Nodes,
    Pods,
}

/// The cores and memory in use, as measured. It is empty if there is no metrics API.
#[derive(Debug, Default)]
pub struct Usage {
    /// By name.
    pub nodes: HashMap<String, Amounts>,
    /// By `namespace/name`.
    pub pods: HashMap<String, Amounts>,
}

fn stage_of(pod: &Pod) -> Stage {
    match pod.node {
        Some(_) => Stage::Bound,
        None if pod.gated || pod.leaving || pod.unsupported.is_some() => Stage::Barred,
        None => Stage::New,
    }
}

/// Whether a pod has changed in nothing that its placement goes by.
fn is_alike(old: &Pod, new: &Pod) -> bool {
    (&old.constraint, &old.hints, &old.labels, stage_of(old), old.gated, old.leaving)
        == (&new.constraint, &new.hints, &new.labels, stage_of(new), new.gated, new.leaving)
}

impl Scheduler {
    /// All objects of this kind are about to be reported.
    pub fn begin_listing(&mut self, kind: Kind) {
        self.listings[kind as usize] += 1;
    }

    /// They have been, so those that were not are gone.
    pub fn end_listing(&mut self, kind: Kind) {
        let listing = self.listings[kind as usize];
        if kind == Kind::Nodes {
            let gone = self
                .nodes
                .present()
                .filter(|(_, node_state, _)| node_state.listing != listing)
                .map(|(name, ..)| Rc::clone(name));
            gone.collect::<Vec<_>>().iter().for_each(|name| self.remove_node(name));
        } else {
            let gone = self.pods.iter().filter(|(_, state)| state.listing != listing).map(|(uid, _)| Rc::clone(uid));
            let mut gone: Vec<_> = gone.collect();
            gone.sort_unstable();
            gone.iter().for_each(|uid| self.forget(uid, None));
            self.has_listed_pods = true;
        }
    }

    /// The node is new, or now like this. Returns whether that is news.
    pub fn put_node(&mut self, node: Node) -> bool {
        let listing = self.listings[Kind::Nodes as usize];
        let changed = self.nodes.edit(&node.name.as_str().into(), |node_state| {
            let changed = node_state.node.as_ref() != Some(&node);
            (node_state.node, node_state.listing) = (Some(node), listing);
            changed
        });
        if changed {
            self.close_session();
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
        self.retire(&pod.uid.as_str().into(), pod);
    }

    /// The pod is new, or now like this.
    pub fn put_pod(&mut self, mut pod: Pod) {
        let (uid, ours): (Name, _) = (pod.uid.as_str().into(), pod.scheduler == self.settings.name);
        // Another scheduler is evicting pods to make room there, which is not ours to take.
        let node = pod.node.as_deref().or(pod.nominated.as_deref().filter(|_| !ours)).map(Name::from);
        if pod.phase != Phase::Open || !ours && node.is_none() {
            return self.retire(&uid, &pod);
        }
        let (needs, listing) = (self.share(std::mem::take(&mut pod.needs)), self.listings[Kind::Pods as usize]);
        let nominee = (!ours && pod.node.is_none()).then(|| (Rc::clone(&uid), pod.priority));
        let known = self.pods.get_mut(&uid);
        let (turn, is_news) = (known.as_ref().and_then(|state| Some(state.own.as_ref()?.turn)), known.is_none());
        if let Some(state) = known.filter(|state| Rc::ptr_eq(&state.needs, &needs)) {
            state.listing = listing;
            match state.own.as_deref_mut() {
                None if state.node == node => {
                    self.nominees.remove(&uid);
                    return self.nominees.extend(nominee);
                }
                Some(own) if node.is_some() && state.node == node => {
                    own.pod = pod;
                    return self.set_stage(&uid, Stage::Bound);
                }
                // A report from before our binding must not undo it.
                Some(own) if node.is_none() && (state.node.is_some() || is_alike(&own.pod, &pod)) => {
                    return own.pod = pod;
                }
                _ => {}
            }
        }
        // A pod that is resized while its binding is on the way keeps its node, and is checked there.
        let kept = self.pods.get(&uid).and_then(|state| Some((state.node.clone()?, state.own.as_ref()?.stage)));
        let (node, stage) = match kept.filter(|_| node.is_none()) {
            Some((node, stage)) => (Some(node), stage),
            None => (node, stage_of(&pod)),
        };
        self.forget(&uid, None);
        self.nominees.extend(nominee);
        if ours && is_news && stage != Stage::Bound {
            pod.hints
                .faults
                .iter()
                .for_each(|fault| self.note(Note::event(&pod, "BadAnnotation", format!("ignored: {fault}"))));
        }
        self.arrivals += 1;
        let turn =
            turn.unwrap_or((Reverse(pod.priority), Time::new(pod.created.unwrap_or(self.now).max(0.0)), self.arrivals));
        let own = ours.then(|| {
            let (task, used, held_since, wait) = Default::default();
            Box::new(OwnPod {
                pod,
                stage,
                turn,
                task,
                used,
                held_since,
                reviewed: false,
                wait,
                told_at: 0.0,
                failures: 0,
            })
        });
        self.pods.insert(Rc::clone(&uid), PodState { needs, node: None, listing, own });
        self.set_stage(&uid, stage);
        if let Some(node) = node {
            self.occupy(&uid, node);
            self.adopt(&uid);
        }
    }

    fn share(&mut self, needs: Needs) -> Rc<Needs> {
        self.needs.get(&needs).cloned().unwrap_or_else(|| {
            if self.needs.len() > 64 + 2 * self.pods.len() {
                self.needs.retain(|needs| Rc::strong_count(needs) > 1);
            }
            let needs = Rc::new(needs);
            self.needs.insert(Rc::clone(&needs));
            needs
        })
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
        let request = pod.needs.resources.amounts();
        let used = self.pods.get(uid).and_then(|state| state.own.as_ref()?.used).map_or(request, |(_, peak)| peak);
        Some(PastTask { kind: pod.hints.kind.clone(), request, used, work })
    }

    fn forget(&mut self, uid: &Name, finished: Option<&PastTask>) {
        self.nominees.remove(uid);
        self.vacate(uid, finished);
        if let Some(own) = self.pods.remove(uid).and_then(|state| state.own) {
            self.waiting.remove(&own.turn);
        }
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
            let Some(found) = usage.pods.get(&own.pod.id) else { continue };
            let mut used = state.needs.resources.amounts();
            [Resource::Cores, Resource::Memory].into_iter().for_each(|resource| used[resource] = found[resource]);
            own.used = Some((used, own.used.map_or(used, |(_, peak)| peak.most(&used))));
            own.task.zip(self.session.as_mut()).into_iter().for_each(|(task, session)| session.sample(task, used));
        }
    }
}
