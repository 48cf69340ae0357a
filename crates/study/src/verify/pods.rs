//! Hands the comings and goings of pods to the checker.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use loadloom_check::Violation;
use loadloom_check::pods::{Class, Condition, Move, Node, Spread, Term, check_pods};
use loadloom_core::pods::{CPU, HOSTNAME, MEMORY, PODS, PODS_PER_MACHINE, PodRules, PodTerm, Presence, meets_any};
use loadloom_core::{Cluster, MachineId, NodeAttributes, Outcome, Preemption, Requirement, Seating, Test};
use loadloom_sim::Options;

/// By topology label: each machine's value.
type Domains<'a> = BTreeMap<&'a str, Vec<Option<&'a str>>>;

fn conditions(all: &[Requirement]) -> Vec<Condition<'_>> {
    let conditions = all.iter().map(|Requirement { key, test }| match test {
        Test::In(values) => Condition { key, values, negated: false },
        Test::NotIn(values) => Condition { key, values, negated: true },
        other => Condition { key, values: &[], negated: *other == Test::Absent },
    });
    conditions.collect()
}

/// Where a pod may hold less than it states, the checker's sums of requests judge its cores and memory.
fn class<'a>(pod: &'a PodRules, cluster: &'a Cluster, domains: &'a Domains<'a>, holds_less: bool) -> Class<'a> {
    let term = |own: &'a PodTerm| {
        let namespaces = own.namespaces.iter().map(|all| conditions(all)).collect();
        Some(Term { labels: conditions(&own.labels), namespaces, domains: domains.get(&own.topology[..])? })
    };
    let each =
        |holds: &dyn Fn(&NodeAttributes) -> bool| Vec::from_iter(cluster.ids().map(|id| holds(cluster.attributes(id))));
    let spreads = pod.spreads.iter().filter(|own| own.is_required).filter_map(|own| {
        let counts = each(&|node| {
            let mut taints = node.pods.iter().flat_map(|terms| &terms.taints);
            (!own.heeds_selectors || !cluster.has_labels() || pod.constraint.selects(node))
                && (!own.heeds_taints || taints.all(|taint| taint.is_soft() || pod.constraint.tolerates(taint)))
        });
        Some(Spread {
            term: term(&own.term)?,
            max_skew: own.max_skew as usize,
            min_domains: own.min_domains as usize,
            counts,
        })
    });
    let reaches = |node: &NodeAttributes| {
        let mut claims = pod.claims.iter();
        claims
            .all(|claim| claim.sources.iter().any(|source| source.nodes.iter().all(|any| meets_any(&node.labels, any))))
    };
    let amounts = pod.amounts.iter().map(|(name, &amount)| (&name[..], amount));
    Class {
        labels: &pod.labels,
        namespace: &pod.namespace,
        amounts: amounts.filter(|(name, _)| !holds_less || ![CPU, MEMORY].contains(name)).collect(),
        ports: pod.ports.iter().map(|port| (port.number, &port.protocol[..], port.address.as_deref())).collect(),
        affinity: pod.affinity.iter().filter_map(term).collect(),
        anti_affinity: pod.anti_affinity.iter().filter_map(term).collect(),
        spreads: spreads.collect(),
        volumes: pod
            .claims
            .iter()
            .filter_map(|claim| claim.attachment.as_ref())
            .map(|it| (&it.0[..], &it.1[..]))
            .collect(),
        exclusive: pod.claims.iter().filter(|claim| claim.is_exclusive).map(|claim| &claim.id[..]).collect(),
        reaches: if pod.claims.is_empty() || !cluster.has_labels() { Vec::new() } else { each(&reaches) },
        gang: pod.gang.as_ref().map(|gang| (&gang.name[..], gang.least as usize)),
        is_leaving: pod.presence == Presence::Leaving,
    }
}

fn node(cluster: &Cluster, id: MachineId) -> Node<'_> {
    let terms = || cluster.attributes(id).pods.iter();
    let mut limits =
        BTreeMap::from_iter(terms().flat_map(|it| &it.allocatable).map(|(name, &amount)| (&name[..], amount)));
    let lists_all = !limits.is_empty();
    limits.extend((!lists_all).then_some((PODS, PODS_PER_MACHINE)));
    let volume_limits =
        terms().flat_map(|it| &it.volume_limits).map(|(name, &count)| (&name[..], count as usize)).collect();
    Node { name: cluster.name(id), limits, lists_all, volume_limits }
}

pub(super) fn verify(outcome: &Outcome, options: &Options) -> Result<(), Violation> {
    let (workload, cluster) = (outcome.workload(), outcome.cluster());
    if outcome.seatings().is_empty() {
        return Ok(());
    }
    let (mut pods, mut positions) = (Vec::<&PodRules>::new(), HashMap::new());
    let moves = Vec::from_iter(outcome.seatings().iter().filter_map(|&Seating { time, task, machine, arrives }| {
        let pod = workload.pod(task)?;
        let class = *positions.entry(Arc::as_ptr(pod)).or_insert(pods.len());
        pods.extend((class == pods.len()).then_some(&**pod));
        Some(Move {
            name: workload.name(task),
            time,
            class,
            node: machine.index(),
            arrives,
            is_given: workload.is_recorded(task),
        })
    }));
    let (nodes, mut domains) = (Vec::from_iter(cluster.ids().map(|id| node(cluster, id))), Domains::new());
    for label in pods.iter().flat_map(|pod| pod.topologies()).filter(|&label| label == HOSTNAME || cluster.has_labels())
    {
        let value = |(id, node): (MachineId, &Node<'_>)| {
            let implied = (label == HOSTNAME && !node.lists_all).then(|| cluster.name(id));
            cluster.attributes(id).labels.get(label).map(String::as_str).or(implied)
        };
        domains.entry(label).or_insert_with(|| cluster.ids().zip(&nodes).map(value).collect());
    }
    let holds_less = options.right_size || options.preemption == Preemption::Suspend;
    check_pods(&Vec::from_iter(pods.iter().map(|pod| class(pod, cluster, &domains, holds_less))), &nodes, &moves)
}
