//! Exact accounts of what is on each node, and whether one more pod may join it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use loadloom_core::Amounts;
use loadloom_formats::kubernetes::{AntiAffinity, CORDON, NOT_READY, Needs, Node, PODS, Pod, Port, UNREACHABLE};

/// A node's name, or a pod's uid.
pub(crate) type Name = Rc<str>;

/// What some pods take together.
#[derive(Default)]
struct Tally {
    amounts: BTreeMap<String, u128>,
    ports: Vec<Port>,
}

impl Tally {
    fn add(&mut self, needs: &Needs) {
        needs
            .resources
            .iter()
            .for_each(|(name, amount)| *self.amounts.entry(name.to_owned()).or_default() += u128::from(amount));
        self.ports.extend(needs.ports.iter().cloned());
    }

    fn remove(&mut self, needs: &Needs) {
        for (name, amount) in needs.resources.iter() {
            self.amounts.get_mut(name).into_iter().for_each(|sum| *sum -= u128::from(amount));
        }
        for port in &needs.ports {
            self.ports.iter().position(|own| own == port).into_iter().for_each(|at| drop(self.ports.swap_remove(at)));
        }
    }

    fn get(&self, name: &str) -> u128 {
        self.amounts.get(name).copied().unwrap_or(0)
    }
}

/// Which of a node's pods count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Horizon {
    /// All of them.
    Now,
    /// Those whose end a policy cannot wait for: services, and other schedulers' pods.
    Eventually,
}

/// Why a pod cannot go to a node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle<'a> {
    Short(&'a str),
    Port,
    Repelled,
    Taint(&'a str),
    Labels,
}

impl Obstacle<'_> {
    fn describe(self) -> String {
        match self {
            Self::Short(PODS) => "at the limit of pods".to_owned(),
            Self::Short(resource) => format!("with too little free {resource}"),
            Self::Port => "with its host port taken".to_owned(),
            Self::Repelled => "barred by another pod's anti-affinity".to_owned(),
            Self::Taint(CORDON) => "cordoned".to_owned(),
            Self::Taint(NOT_READY | UNREACHABLE) => "not ready".to_owned(),
            Self::Taint(key) => format!("with the untolerated taint {key}"),
            Self::Labels => "outside its node selector or affinity".to_owned(),
        }
    }
}

/// A pod that is looking for a node.
pub(crate) struct Candidate<'a> {
    pod: &'a Pod,
    needs: &'a Needs,
    /// The labels, with their values, of the nodes from which other pods bar it.
    barred: BTreeSet<(String, String)>,
}

/// A node's name with all that is known under it. Pods can be seen before their node, and outlast it.
#[derive(Default)]
pub(crate) struct NodeState {
    pub(crate) node: Option<Node>,
    pub(crate) pods: BTreeSet<Name>,
    /// What the metrics API last measured.
    pub(crate) usage: Option<Amounts>,
    /// The number of the last listing that had the node.
    pub(crate) listing: u64,
    now: Tally,
    eventually: Tally,
}

impl NodeState {
    fn obstacle<'a>(&'a self, node: &'a Node, candidate: &'a Candidate<'_>, horizon: Horizon) -> Option<Obstacle<'a>> {
        let Candidate { pod, needs, barred } = candidate;
        let tally = if horizon == Horizon::Now { &self.now } else { &self.eventually };
        let short =
            |&(name, amount): &(&str, u64)| tally.get(name) + u128::from(amount) > node.allocatable.get(name).into();
        if let Some(taint) = pod.constraint.repelled_by(&node.attributes) {
            Some(Obstacle::Taint(&taint.key))
        } else if !pod.constraint.selects(&node.attributes) {
            Some(Obstacle::Labels)
        } else if let Some((name, _)) = needs.resources.iter().find(short) {
            Some(Obstacle::Short(name))
        } else if needs.ports.iter().any(|port| tally.ports.iter().any(|taken| taken.clashes(port))) {
            Some(Obstacle::Port)
        } else {
            barred
                .iter()
                .any(|(key, value)| node.attributes.labels.get(key) == Some(value))
                .then_some(Obstacle::Repelled)
        }
    }

    /// Whether the node is there and the pod may join it.
    pub(crate) fn takes(&self, candidate: &Candidate<'_>, horizon: Horizon) -> bool {
        self.node.as_ref().is_some_and(|node| self.obstacle(node, candidate, horizon).is_none())
    }

    /// Whether it has all the pods that it may have.
    pub(crate) fn is_full(&self) -> bool {
        self.node.as_ref().is_none_or(|node| self.now.get(PODS) >= node.allocatable.get(PODS).into())
    }

    /// The CPU that no pod has asked for.
    fn spare(&self, node: &Node) -> u128 {
        let cpu = loadloom_formats::kubernetes::CPU;
        u128::from(node.allocatable.get(cpu)).saturating_sub(self.now.get(cpu))
    }
}

/// How a pod stands with all nodes.
#[derive(Clone)]
pub(crate) enum Prospect {
    /// Some take it, and this is the fullest of them.
    Fits(Name),
    /// None does, for these reasons. It is hopeless if waiting for pods to end would not help.
    Blocked { why: String, hopeless: bool },
}

#[derive(Default)]
pub(crate) struct Nodes {
    states: BTreeMap<Name, NodeState>,
    /// For each term of anti-affinity, how many pods have it on each node.
    anti_affinities: HashMap<AntiAffinity, BTreeMap<Name, usize>>,
    /// The nodes whose pods or load have changed, and those that may now take a pod that they did not.
    pub(crate) changed: BTreeSet<Name>,
    pub(crate) freed: BTreeSet<Name>,
}

impl Nodes {
    pub(crate) fn get(&self, name: &str) -> Option<&NodeState> {
        self.states.get(name)
    }

    /// The nodes that exist, by name.
    pub(crate) fn present(&self) -> impl Iterator<Item = (&Name, &NodeState, &Node)> {
        self.states.iter().filter_map(|(name, node_state)| Some((name, node_state, node_state.node.as_ref()?)))
    }

    /// Changes a node's state, which is made if it is new and forgotten once nothing is left of it.
    pub(crate) fn edit<T>(&mut self, name: &Name, edit: impl FnOnce(&mut NodeState) -> T) -> T {
        let node_state = self.states.entry(Rc::clone(name)).or_default();
        let result = edit(node_state);
        if node_state.node.is_none() && node_state.pods.is_empty() {
            self.states.remove(name);
        }
        self.changed.insert(Rc::clone(name));
        result
    }

    /// Counts a pod on a node. It is `permanent` if it also counts [`Horizon::Eventually`].
    pub(crate) fn add(&mut self, name: &Name, uid: &Name, needs: &Needs, permanent: bool) {
        self.edit(name, |node_state| {
            node_state.pods.insert(Rc::clone(uid));
            node_state.now.add(needs);
            permanent.then(|| node_state.eventually.add(needs));
        });
        for anti_affinity in &needs.anti_affinities {
            *self.anti_affinities.entry(anti_affinity.clone()).or_default().entry(Rc::clone(name)).or_default() += 1;
        }
    }

    /// Undoes [`Self::add`].
    pub(crate) fn remove(&mut self, name: &Name, uid: &Name, needs: &Needs, permanent: bool) {
        self.edit(name, |node_state| {
            node_state.pods.remove(uid);
            node_state.now.remove(needs);
            permanent.then(|| node_state.eventually.remove(needs));
        });
        self.freed.insert(Rc::clone(name));
        for anti_affinity in &needs.anti_affinities {
            let Some(counts) = self.anti_affinities.get_mut(anti_affinity) else { continue };
            counts.entry(Rc::clone(name)).and_modify(|count| *count -= 1);
            counts.retain(|_, count| *count > 0);
            if counts.is_empty() {
                self.anti_affinities.remove(anti_affinity);
            }
            self.freed.extend(self.states.keys().cloned());
        }
    }

    pub(crate) fn candidate<'a>(&self, pod: &'a Pod, needs: &'a Needs) -> Candidate<'a> {
        let against = self
            .anti_affinities
            .iter()
            .filter(|(anti_affinity, _)| anti_affinity.matches(pod.namespace(), &pod.labels));
        let domains = against.flat_map(|(anti_affinity, counts)| {
            let value = |name| self.states.get(name)?.node.as_ref()?.attributes.labels.get(&anti_affinity.topology);
            counts.keys().filter_map(value).map(|value| (anti_affinity.topology.clone(), value.clone()))
        });
        Candidate { pod, needs, barred: domains.collect() }
    }

    /// Whether a pod would be let on a node, if some that are counted there were not.
    pub(crate) fn takes_without(&mut self, name: &str, candidate: &Candidate<'_>, others: &[&Needs]) -> bool {
        let Some(node_state) = self.states.get_mut(name) else { return false };
        others.iter().for_each(|needs| node_state.now.remove(needs));
        let takes = node_state.takes(candidate, Horizon::Now);
        others.iter().for_each(|needs| node_state.now.add(needs));
        takes
    }

    /// Looks at every node.
    pub(crate) fn prospect(&self, candidate: &Candidate<'_>) -> Prospect {
        let (mut counts, mut fullest) = (BTreeMap::<_, usize>::new(), None::<(u128, &Name)>);
        for (name, node_state, node) in self.present() {
            match node_state.obstacle(node, candidate, Horizon::Now) {
                Some(obstacle) => *counts.entry(obstacle).or_default() += 1,
                None => fullest = fullest.into_iter().chain([(node_state.spare(node), name)]).min(),
            }
        }
        if let Some((_, name)) = fullest {
            return Prospect::Fits(Rc::clone(name));
        }
        let parts: Vec<_> = counts.iter().map(|(obstacle, count)| format!("{count} {}", obstacle.describe())).collect();
        let why = match counts.values().sum::<usize>() {
            0 => "the cluster has no nodes".to_owned(),
            all => format!("0 of {all} nodes can take it: {}", parts.join(", ")),
        };
        Prospect::Blocked {
            why,
            hopeless: !self.states.values().any(|node_state| node_state.takes(candidate, Horizon::Eventually)),
        }
    }
}

impl Candidate<'_> {
    /// Candidates with equal keys have equal prospects.
    pub(crate) fn key(&self) -> impl std::hash::Hash + Eq + use<> {
        (self.needs.clone(), self.pod.constraint.clone(), self.barred.clone())
    }
}
