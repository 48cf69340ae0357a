//! The nodes of Kubernetes as machines to choose from.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use loadloom_core::pods::{HOSTNAME, ZONE};
use loadloom_core::{Amounts, Cluster, MachineId, MachineSpec, NodeAttributes, Resource, Test, Workload};
use loadloom_formats::kubernetes::{Daemons, NODE_NAME};

/// Nodes of one model differ a little in their memory: by up to this part.
const SAME_MEMORY: f64 = 0.02;

const CONTROL_PLANE: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

pub(super) fn is_node(attributes: &NodeAttributes) -> bool {
    attributes.pods.as_ref().is_some_and(|terms| !terms.allocatable.is_empty())
}

/// Whether the cluster needs it for more than pods.
pub(super) fn must_stay(attributes: &NodeAttributes) -> bool {
    CONTROL_PLANE.iter().any(|&label| attributes.labels.contains_key(label))
}

/// What tells nodes apart for the pods of a workload.
#[derive(Debug, Default)]
pub(super) struct Likeness<'a> {
    /// The labels that some pod looks at, but for those that name one node.
    labels: BTreeSet<&'a str>,
    /// The values of those that some pod asks for.
    named: BTreeSet<&'a str>,
    /// By the name of a node: the requests of the pods that are on it for good.
    loads: HashMap<&'a str, Amounts>,
}

impl<'a> Likeness<'a> {
    pub(super) fn of(workload: &'a Workload) -> Self {
        let mut likeness = Self { labels: BTreeSet::from([ZONE]), ..Self::default() };
        for (task, pod) in workload.ids().filter_map(|task| Some((task, workload.pod(task)?))) {
            for requirement in pod.node_requirements() {
                match &requirement.test {
                    Test::In(names) if [HOSTNAME, NODE_NAME].contains(&&*requirement.key) => {
                        likeness.named.extend(names.iter().map(String::as_str))
                    }
                    _ => _ = likeness.labels.insert(&requirement.key),
                }
            }
            likeness.labels.extend(pod.topologies());
            if let Some(node) = workload.pins().get(task).filter(|_| workload.is_endless(task)) {
                let load = likeness.loads.entry(node).or_default();
                *load = load.zip(&pod.request, u64::saturating_add);
            }
        }
        likeness.labels.retain(|label| ![HOSTNAME, NODE_NAME].contains(label));
        likeness
    }

    /// Whether two nodes are of one type.
    pub(super) fn are_alike(&self, cluster: &Cluster, pair: [MachineId; 2]) -> bool {
        let ([a, b], [mut first, mut second]) =
            (pair.map(|id| cluster.attributes(id)), pair.map(|id| *cluster.spec(id)));
        let [one, other] =
            [&mut first, &mut second].map(|spec| std::mem::take(&mut spec.capacity[Resource::Memory]) as f64);
        first == second
            && (one - other).abs() <= SAME_MEMORY * one
            && a.taints == b.taints
            && self.labels.iter().all(|&label| a.labels.get(label) == b.labels.get(label))
    }

    /// Of the nodes of one type, the least is kept longest: those that a pod names, and then the fullest.
    pub(super) fn rank(&self, cluster: &Cluster, node: MachineId) -> impl Ord + use<> {
        let (name, host) = (cluster.name(node), cluster.attributes(node).labels.get(HOSTNAME));
        let is_named = self.named.contains(name) || host.is_some_and(|host| self.named.contains(host.as_str()));
        (!is_named, Reverse(self.loads.get(name).copied()))
    }
}

/// Has a machine run the daemons that it does today, if it is one of the user's `own` nodes; or else a pod of each
/// DaemonSet that it suits.
pub(super) fn add_daemons(
    daemons: &Daemons,
    (cluster, id, is_own): (&Cluster, MachineId, bool),
    spec: &mut MachineSpec,
    attributes: &mut NodeAttributes,
) {
    let own = if is_own && is_node(attributes) {
        Vec::from_iter(daemons.on_node.get(cluster.name(id)).into_iter().flatten())
    } else {
        daemons.sets.iter().filter(|daemon| cluster.admits(&daemon.rules.constraint, id)).collect()
    };
    for daemon in own {
        spec.background = spec.background.zip(&daemon.request, u64::saturating_add);
        Arc::make_mut(attributes.pods.get_or_insert_default()).daemons.push(Arc::clone(&daemon.rules));
    }
}
