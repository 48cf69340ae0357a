//! Exact accounts of the pods on each node.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::volumes::Volumes;
use super::{Claim, HOSTNAME, PODS, PODS_PER_MACHINE, PodRules, PodTerm, Port, Presence, Survey, VolumeSource};
use crate::text::{Distinct, Symbols};
use crate::{Cluster, Constraint, MachineId, Members, Requirement, Test};

/// The pods that share one value of their rules.
#[derive(Clone, Debug)]
pub(super) struct Class {
    pub(super) rules: Arc<PodRules>,
    /// How many of them each node has.
    pub(super) nodes: BTreeMap<MachineId, u32>,
}

/// The domains of one topology label.
#[derive(Debug)]
pub(super) struct Topology {
    /// By node.
    pub(super) domains: Vec<Option<u32>>,
    pub(super) count: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    /// What is left of each resource that it has, by the resource's number. Pods that came unasked may take it below zero.
    free: Vec<(u32, i128)>,
    /// Whether it has none of the other resources, rather than no limit on them.
    lists_all: bool,
    pub(super) ports: Vec<Port>,
}

impl Node {
    pub(super) fn has_free(&self, resource: Option<u32>, amount: u64) -> bool {
        let found = self.free.iter().find(|own| Some(own.0) == resource);
        found.map_or(!self.lists_all, |own| own.1 >= amount.into())
    }
}

/// Classes by a label with its value. Such a pair stands as its hash, so a class that is found has to be checked.
#[derive(Clone, Debug, Default)]
struct ClassIndex(HashMap<u64, HashSet<usize>>);

/// Stands in for the label of a term that asks for no particular value.
const ANY_LABEL: u64 = 0;

fn hashed((key, value): (&String, &String)) -> u64 {
    FixedState::default().hash_one((key, value))
}

/// For each requirement of the term that names values: the labels of which a pod must have one.
fn anchors(term: &PodTerm) -> impl Iterator<Item = Vec<u64>> {
    term.labels.iter().filter_map(|Requirement { key, test }| match test {
        Test::In(values) => Some(values.iter().map(|value| hashed((key, value))).collect()),
        _ => None,
    })
}

impl ClassIndex {
    fn set(&mut self, labels: impl Iterator<Item = u64>, class: usize, is_there: bool) {
        for label in labels {
            let classes = self.0.entry(label).or_default();
            if is_there {
                classes.insert(class)
            } else {
                classes.remove(&class)
            };
            if classes.is_empty() {
                self.0.remove(&label);
            }
        }
    }

    fn with_any(&self, labels: impl IntoIterator<Item = u64>) -> Vec<usize> {
        let mut found = Vec::from_iter(labels.into_iter().filter_map(|label| self.0.get(&label)).flatten().copied());
        found.sort_unstable();
        found.dedup();
        found
    }
}

pub(super) fn count_down<K: Ord>(counts: &mut BTreeMap<K, u32>, key: &K) {
    match counts.get_mut(key) {
        Some(count @ 2..) => *count -= 1,
        _ => drop(counts.remove(key)),
    }
}

/// Chooses a node in [`Occupancy::lay_out`].
pub type Pick<'a> = dyn Fn(usize, &Survey<'_>, &[(usize, MachineId)]) -> Option<MachineId> + 'a;

/// The pods on the nodes of a cluster.
#[derive(Clone, Debug)]
pub struct Occupancy {
    pub(super) cluster: Arc<Cluster>,
    pub(super) nodes: Vec<Node>,
    pub(super) resources: Symbols,
    pub(super) volumes: Volumes,
    /// Whether replicas that state no spread of their own prefer to be apart.
    pub(super) spreads_replicas: bool,
    /// Whether any node has a taint that only asks pods to stay away.
    pub(super) has_soft_taints: bool,
    /// By the address of their rules. Only sums over them are taken, so their order makes no difference.
    classes: HashMap<usize, Class>,
    by_label: ClassIndex,
    /// By a label that one of their terms asks of other pods.
    by_term: ClassIndex,
    /// How many pods of each gang have a node.
    gangs: BTreeMap<String, u32>,
    topologies: RefCell<HashMap<String, Arc<Topology>>>,
    /// The nodes that each constraint selects, and those whose stated taints it tolerates.
    selections: RefCell<HashMap<Constraint, [Members; 2]>>,
}

impl Occupancy {
    /// The nodes with only their daemons. The resources that are `left_out` are not counted.
    pub fn new(cluster: &Arc<Cluster>, left_out: &[&str], spreads_replicas: bool) -> Self {
        let terms = || cluster.ids().map(|machine| (machine, cluster.attributes(machine).pods.as_deref()));
        let (mut resources, plain) = (Symbols::default(), BTreeMap::from([(PODS.to_owned(), PODS_PER_MACHINE)]));
        let nodes = Vec::from_iter(terms().map(|(_, terms)| {
            let stated = terms.map(|terms| &terms.allocatable).filter(|all| !all.is_empty());
            let amounts = stated.unwrap_or(&plain).iter().map(|(name, &amount)| (name.as_str(), amount.into()));
            let amounts = left_out.iter().map(|&name| (name, i128::MAX / 2)).chain(amounts);
            let free = amounts.filter_map(|(name, amount)| Some((resources.intern(name).ok()?, amount))).collect();
            Node { free, lists_all: stated.is_some(), ports: Vec::new() }
        }));
        let mut occupancy = Self {
            cluster: Arc::clone(cluster),
            nodes,
            resources,
            volumes: Volumes::default(),
            spreads_replicas,
            has_soft_taints: terms().filter_map(|own| own.1).flat_map(|own| &own.taints).any(|taint| taint.is_soft()),
            classes: HashMap::default(),
            by_label: ClassIndex::default(),
            by_term: ClassIndex::default(),
            gangs: BTreeMap::new(),
            topologies: RefCell::default(),
            selections: RefCell::default(),
        };
        for (machine, terms) in terms() {
            terms.iter().flat_map(|terms| &terms.daemons).for_each(|daemon| occupancy.add(daemon, machine));
        }
        occupancy
    }

    /// Counts a pod on a node, whether or not it may be there.
    pub fn add(&mut self, pod: &Arc<PodRules>, machine: MachineId) {
        let key = Arc::as_ptr(pod).addr();
        if !self.classes.contains_key(&key) {
            self.index(pod, true);
        }
        let class = self.classes.entry(key).or_insert_with(|| Class { rules: Arc::clone(pod), nodes: BTreeMap::new() });
        *class.nodes.entry(machine).or_default() += 1;
        self.change_free(pod, machine, -1);
        self.nodes[machine.index()].ports.extend_from_slice(&pod.ports);
        pod.claims.iter().for_each(|claim| self.volumes.add(claim, &self.cluster, machine));
        if let (Some(gang), Presence::Placed) = (&pod.gang, pod.presence) {
            *self.gangs.entry(gang.name.clone()).or_default() += 1;
        }
    }

    /// Undoes [`Self::add`].
    pub fn remove(&mut self, pod: &Arc<PodRules>, machine: MachineId) {
        let key = Arc::as_ptr(pod).addr();
        let Some(class) = self.classes.get_mut(&key) else { return };
        count_down(&mut class.nodes, &machine);
        if class.nodes.is_empty() {
            self.classes.remove(&key);
            self.index(pod, false);
        }
        self.change_free(pod, machine, 1);
        let ports = &mut self.nodes[machine.index()].ports;
        for port in &pod.ports {
            ports.iter().position(|own| own == port).into_iter().for_each(|at| drop(ports.swap_remove(at)));
        }
        pod.claims.iter().for_each(|claim| self.volumes.remove(claim, machine));
        if let (Some(gang), Presence::Placed) = (&pod.gang, pod.presence) {
            count_down(&mut self.gangs, &gang.name);
        }
    }

    fn change_free(&mut self, pod: &PodRules, machine: MachineId, sign: i128) {
        for (name, &amount) in &pod.amounts {
            let (resource, free) = (self.resources.find(name), &mut self.nodes[machine.index()].free);
            free.iter_mut().filter(|own| Some(own.0) == resource).for_each(|own| own.1 += sign * i128::from(amount));
        }
    }

    fn index(&mut self, pod: &Arc<PodRules>, is_there: bool) {
        let key = Arc::as_ptr(pod).addr();
        self.by_label.set(pod.labels.iter().map(hashed), key, is_there);
        let asked = pod.lasting_terms().flat_map(|term| anchors(term).next().unwrap_or(vec![ANY_LABEL]));
        self.by_term.set(asked, key, is_there);
    }

    /// How many pods of the gang have a node.
    pub fn placed_of(&self, gang: &str) -> u32 {
        self.gangs.get(gang).copied().unwrap_or(0)
    }

    /// The volume that an open claim has got with its first consumer.
    pub fn chosen_for(&self, claim: &Claim) -> Option<&VolumeSource> {
        self.volumes.choice(claim).map(|(source, _)| &**source)
    }

    /// Looks at all that bears on where the pod can go.
    pub fn survey<'a>(&'a self, pod: &'a PodRules) -> Survey<'a> {
        Survey::new(self, pod)
    }

    /// Tries pods together: each goes where `pick` says, given its position and the places so far. If some find no node,
    /// there is a second try in which those choose first. Gives the positions with their nodes, in the order in which they
    /// found them, and leaves the accounts as they were.
    pub fn lay_out(&mut self, pods: &[&Arc<PodRules>], pick: &Pick<'_>) -> Vec<(usize, MachineId)> {
        let (laid, mut left) = self.lay_out_in((0..pods.len()).collect(), pods, pick);
        if laid.is_empty() || left.is_empty() {
            return laid;
        }
        left.extend(laid.iter().map(|&(at, _)| at));
        std::cmp::max_by_key(self.lay_out_in(left, pods, pick).0, laid, Vec::len)
    }

    /// One try, with the pods that are left after it. One that finds no node is asked about again, since it may need to be
    /// near a later one.
    fn lay_out_in(
        &mut self,
        mut left: Vec<usize>,
        pods: &[&Arc<PodRules>],
        pick: &Pick<'_>,
    ) -> (Vec<(usize, MachineId)>, Vec<usize>) {
        let mut laid = Vec::new();
        loop {
            let (before, mut failed) = (laid.len(), None);
            left.retain(|&at| {
                let is_hopeless = failed.is_some_and(|failed| Arc::ptr_eq(failed, pods[at]));
                let machine = if is_hopeless { None } else { pick(at, &self.survey(pods[at]), &laid) };
                failed = machine.is_none().then_some(pods[at]);
                machine.inspect(|&machine| self.add(pods[at], machine));
                laid.extend(machine.map(|machine| (at, machine)));
                machine.is_none()
            });
            if laid.len() == before {
                break;
            }
        }
        laid.iter().for_each(|&(at, machine)| self.remove(pods[at], machine));
        (laid, left)
    }

    /// The classes that a term is about.
    pub(super) fn matching<'a>(&'a self, term: &'a PodTerm) -> impl Iterator<Item = &'a Class> {
        let size =
            |labels: &Vec<u64>| labels.iter().filter_map(|it| self.by_label.0.get(it)).map(HashSet::len).sum::<usize>();
        let keys = match anchors(term).min_by_key(size) {
            Some(labels) => self.by_label.with_any(labels),
            None => self.classes.keys().copied().collect(),
        };
        keys.into_iter().map(|key| &self.classes[&key]).filter(|class| term.matches(&class.rules))
    }

    /// At least the classes that have a term which is about the pod.
    pub(super) fn concerned_with(&self, pod: &PodRules) -> impl Iterator<Item = &Class> {
        let labels = pod.labels.iter().map(hashed).chain([ANY_LABEL]).take_while(|_| !self.by_term.0.is_empty());
        self.by_term.with_any(labels).into_iter().map(|key| &self.classes[&key])
    }

    /// The domains of a label. A machine that is no node is a domain of [`HOSTNAME`]. `None` if no machine has labels,
    /// and so nothing can be said of zones and the like.
    pub(super) fn topology(&self, label: &str) -> Option<Arc<Topology>> {
        if label != HOSTNAME && !self.cluster.has_labels() {
            return None;
        } else if let Some(known) = self.topologies.borrow().get(label) {
            return Some(Arc::clone(known));
        }
        let mut values = Distinct::default();
        let domains = Vec::from_iter(self.cluster.ids().map(|machine| {
            let implied =
                (label == HOSTNAME && !self.nodes[machine.index()].lists_all).then(|| self.cluster.name(machine));
            let value = self.cluster.attributes(machine).labels.get(label).map(String::as_str).or(implied);
            value.map(|value| values.intern(&value))
        }));
        let topology = Arc::new(Topology { domains, count: values.values.len() });
        self.topologies.borrow_mut().insert(label.to_owned(), Arc::clone(&topology));
        Some(topology)
    }

    /// The nodes that the constraint selects, and those whose stated taints it tolerates.
    pub(super) fn selection(&self, constraint: &Constraint) -> [Members; 2] {
        if let Some(known) = self.selections.borrow().get(constraint) {
            return known.clone();
        }
        let attributes = || self.cluster.ids().map(|machine| self.cluster.attributes(machine));
        let selected = attributes().map(|own| !self.cluster.has_labels() || constraint.selects(own));
        let tolerated = attributes().map(|own| {
            own.pods.iter().flat_map(|terms| &terms.taints).all(|taint| taint.is_soft() || constraint.tolerates(taint))
        });
        let selection = [Members::of(selected), Members::of(tolerated)];
        self.selections.borrow_mut().insert(constraint.clone(), selection.clone());
        selection
    }
}
