//! What a pod asks of its node and of the pods near it, and what a node offers.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::Claim;
use crate::{Amounts, Constraint, Requirement, Resource, Taint};

/// Counted in thousandths of a core.
pub const CPU: &str = "cpu";
/// Counted in bytes.
pub const MEMORY: &str = "memory";
/// Each pod takes one.
pub const PODS: &str = "pods";
/// The limit on pods of a machine that is no node, which is the kubelet's default.
pub const PODS_PER_MACHINE: u64 = 110;

/// The label that tells nodes apart.
pub const HOSTNAME: &str = "kubernetes.io/hostname";
/// The label of a node's zone.
pub const ZONE: &str = "topology.kubernetes.io/zone";
/// The label that every namespace has.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
/// The label that replicas of one owner share. No real label can be spelled so.
pub const OWNER: &str = "@owner";

/// The taint of a cordoned node.
pub const CORDON: &str = "node.kubernetes.io/unschedulable";
/// The taint of a node that says that it is not ready.
pub const NOT_READY: &str = "node.kubernetes.io/not-ready";
/// The taint of a node that has stopped reporting.
pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

/// Labels with their values.
pub type LabelMap = BTreeMap<String, String>;
/// Lists of requirements, of which one must hold in full.
pub type AnyOf = Vec<Vec<Requirement>>;

/// Whether the labels pass every requirement.
pub fn meets_all(labels: &LabelMap, all: &[Requirement]) -> bool {
    all.iter().all(|requirement| requirement.holds(labels))
}

/// Whether they pass every requirement of one of the lists.
pub fn meets_any(labels: &LabelMap, lists: &AnyOf) -> bool {
    lists.iter().any(|all| meets_all(labels, all))
}

/// A port of the node that a pod listens on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    /// Its number.
    pub number: u16,
    /// `TCP`, `UDP` or `SCTP`.
    pub protocol: String,
    /// `None` is every address.
    pub address: Option<String>,
}

impl Port {
    /// Whether two pods on one node cannot have these two.
    pub(super) fn clashes(&self, other: &Self) -> bool {
        (self.number, &self.protocol) == (other.number, &other.protocol)
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}

/// Some pods, and what it is to be near them: on a node with the same value of the topology label. The nodes that share
/// such a value are a domain.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodTerm {
    /// What the pods' labels must be like.
    pub labels: Vec<Requirement>,
    /// What the labels of their namespace must be like. With no list, it is about no pod.
    pub namespaces: AnyOf,
    /// The topology label.
    pub topology: String,
}

impl PodTerm {
    /// Whether it is about such a pod.
    pub fn matches(&self, pod: &PodRules) -> bool {
        meets_all(&pod.labels, &self.labels) && meets_any(&pod.namespace, &self.namespaces)
    }
}

/// A topology spread constraint.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    /// The pods that are counted, and the domains.
    pub term: PodTerm,
    /// How many more of them the pod's domain may have than the emptiest.
    pub max_skew: u32,
    /// With fewer domains than this, the emptiest counts as having none.
    pub min_domains: u32,
    /// Whether it must hold, and is not only preferred.
    pub is_required: bool,
    /// Whether only the nodes that the pod's selectors allow count.
    pub heeds_selectors: bool,
    /// Whether only the nodes whose taints the pod tolerates count.
    pub heeds_taints: bool,
}

/// Pods that start together or not at all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gang {
    /// What tells it from all others.
    pub name: String,
    /// How many of its pods must have a node, or have succeeded.
    pub least: u32,
}

/// In what way a pod is on its node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Presence {
    /// It is bound there, or will be.
    #[default]
    Placed,
    /// It is being deleted, and counts towards no spread and no gang.
    Leaving,
    /// Room is being made for it. It meets nobody's affinity, and counts towards no gang.
    Nominated,
}

/// All that the placement of a pod goes by. Pods that have equal rules should share one value, by which they are then
/// counted together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodRules {
    /// The labels of its namespace, with [`NAMESPACE_NAME`].
    pub namespace: Arc<LabelMap>,
    /// Its own, with [`OWNER`] if it is a replica.
    pub labels: LabelMap,
    /// What it requests of each resource, exactly.
    pub amounts: BTreeMap<String, u64>,
    /// The same as policies see it. A task cannot ask for no CPU at all, so it has at least one tick of that.
    pub request: Amounts,
    /// The nodes that it may use.
    pub constraint: Constraint,
    /// Its host ports.
    pub ports: Vec<Port>,
    /// It must be near a pod that all of these are about.
    pub affinity: Vec<PodTerm>,
    /// It must not be near a pod that any of these is about.
    pub anti_affinity: Vec<PodTerm>,
    /// Its topology spread constraints.
    pub spreads: Vec<Spread>,
    /// The pods that it would rather be near, by weight; or with a negative one, away from.
    pub preferred_pods: Vec<(i32, PodTerm)>,
    /// The nodes that it would rather be on, by weight.
    pub preferred_nodes: Vec<(i32, Vec<Requirement>)>,
    /// Its volume claims.
    pub claims: Vec<Claim>,
    /// Its gang.
    pub gang: Option<Gang>,
    /// Higher goes first.
    pub priority: i32,
    /// In what way it is on its node.
    pub presence: Presence,
}

impl PodRules {
    /// The equal rules among `classes`, added if need be. Pods are known to be of one class by that address.
    pub fn share(self, classes: &mut HashSet<Arc<Self>>) -> Arc<Self> {
        classes.get(&self).cloned().unwrap_or_else(|| {
            let rules = Arc::new(self);
            classes.insert(Arc::clone(&rules));
            rules
        })
    }

    /// Its request without that one tick.
    pub fn stated_request(&self) -> Amounts {
        self.request.less(&Amounts::new([u64::from(!self.amounts.contains_key(CPU)), 0, 0, 0]))
    }

    /// The order in which the pods of a gang choose their nodes: the greatest first.
    pub fn size(&self) -> [u64; 3] {
        [Resource::Gpus, Resource::Cores, Resource::Memory].map(|resource| self.request[resource])
    }

    /// Its terms that bear on pods which come later.
    pub(super) fn lasting_terms(&self) -> impl Iterator<Item = &PodTerm> {
        self.anti_affinity.iter().chain(&self.affinity).chain(self.preferred_pods.iter().map(|(_, term)| term))
    }

    /// Whether the coming or going of `other` can change what nodes take this pod, beyond the node of `other`.
    pub(crate) fn depends_on(&self, other: &Self) -> bool {
        let spreads = self.spreads.iter().filter(|spread| spread.is_required).map(|spread| &spread.term);
        self.affinity.iter().chain(&self.anti_affinity).chain(spreads).any(|term| term.matches(other))
            || other.anti_affinity.iter().any(|term| term.matches(self))
            || !self.claims.is_empty() && !other.claims.is_empty()
    }

    /// All that it or its volumes ask of the labels of a node, or would like.
    pub fn node_requirements(&self) -> impl Iterator<Item = &Requirement> {
        let sources = self.claims.iter().flat_map(|claim| &claim.sources);
        let lists = self.constraint.alternatives.iter().chain(sources.flat_map(|source| &source.nodes)).flatten();
        lists.chain([&self.constraint.required]).chain(self.preferred_nodes.iter().map(|(_, all)| all)).flatten()
    }

    /// Whether its placement goes by more than its requests and its [`Self::constraint`].
    pub fn has_more_than_requests(&self) -> bool {
        self.topologies().next().is_some()
            || !(self.ports.is_empty() && self.claims.is_empty() && self.preferred_nodes.is_empty())
            || self.gang.is_some()
            || self.labels.contains_key(OWNER)
    }

    /// The topology labels of its terms.
    pub fn topologies(&self) -> impl Iterator<Item = &str> {
        self.lasting_terms().chain(self.spreads.iter().map(|spread| &spread.term)).map(|term| term.topology.as_str())
    }
}

/// What a machine offers to pods, beyond its labels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeTerms {
    /// What its pods may request together, exactly. It is empty for a machine that is no node, which takes
    /// [`PODS_PER_MACHINE`] pods and whatever else its capacity allows.
    pub allocatable: BTreeMap<String, u64>,
    /// How many volumes each driver can attach to it.
    pub volume_limits: BTreeMap<String, u32>,
    /// The taints that it states, with those that only ask pods to stay away.
    pub taints: Vec<Taint>,
    /// The pods that it runs besides the workload's.
    pub daemons: Vec<Arc<PodRules>>,
}
