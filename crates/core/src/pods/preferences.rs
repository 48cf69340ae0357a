//! Which of the nodes that can take a pod it prefers. These are kube-scheduler's scores, with their default weights, but
//! for those that go by resources: among the nodes that tie here, the policy chooses.

use super::survey::{Tallies, Tally, skews};
use super::{HOSTNAME, NAMESPACE_NAME, OWNER, PodTerm, Presence, Survey, ZONE, meets_all};
use crate::{MachineId, Requirement, Taint};

const SPREAD: f64 = 2.0;
const NODE_AFFINITY: f64 = 2.0;
const POD_AFFINITY: f64 = 2.0;
const TAINTS: f64 = 3.0;

/// What kube-scheduler's default skews add to a node's crowding, in replicas on the node. So a few replicas there weigh
/// less than a preference that the pod states.
const DEFAULT_SLACK: f64 = 3.0;

/// The least and the greatest of some values.
fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), value| (least.min(value), most.max(value)))
}

impl<'a> Survey<'a> {
    fn owner(&self) -> Option<&'a str> {
        self.pod
            .labels
            .get(OWNER)
            .map(String::as_str)
            .filter(|_| self.occupancy.spreads_replicas && self.pod.spreads.is_empty())
    }

    /// Whether it may prefer some nodes to others.
    pub(crate) fn has_preferences(&self) -> bool {
        let Self { pod, occupancy, .. } = self;
        occupancy.has_soft_taints
            || !(pod.preferred_nodes.is_empty() && pod.preferred_pods.is_empty())
            || pod.spreads.iter().any(|spread| !spread.is_required)
            || self.owner().is_some()
            || occupancy.concerned_with(pod).next().is_some()
    }

    /// Those of the `nodes` that the pod likes best, in the same order.
    pub fn preferred(&self, nodes: Vec<MachineId>) -> Vec<MachineId> {
        if nodes.len() < 2 || !self.has_preferences() {
            return nodes;
        }
        let mut scores = vec![0.0; nodes.len()];
        let crowding = self.owner().map_or_else(|| self.crowding(&nodes), |owner| self.replicas(owner, &nodes));
        let (least, most) = range(crowding.iter().flatten().copied());
        for (score, own) in scores.iter_mut().zip(crowding) {
            *score = SPREAD * own.map_or(0.0, |own| if most > 0.0 { (most + least - own) / most } else { 1.0 });
        }
        // Each counts as a part of the greatest. Only that of pods can be negative, and counts from the least.
        let mut add = |weight: f64, from_least: bool, value: &dyn Fn(MachineId) -> i64| {
            let values = Vec::from_iter(nodes.iter().map(|&machine| value(machine) as f64));
            let (least, most) = range(values.iter().copied());
            let width = most - if from_least { least } else { 0.0 };
            scores.iter_mut().zip(values).filter(|_| width > 0.0).for_each(|(sum, own)| *sum += weight * own / width);
        };
        let (attributes, neighbours) = (|machine| self.occupancy.cluster.attributes(machine), self.neighbours());
        add(POD_AFFINITY, true, &|machine| neighbours.at(machine));
        add(NODE_AFFINITY, false, &|machine| {
            let met = self.pod.preferred_nodes.iter().filter(|(_, all)| meets_all(&attributes(machine).labels, all));
            met.map(|&(weight, _)| i64::from(weight)).sum()
        });
        add(-TAINTS, false, &|machine| {
            let minds = |taint: &&Taint| taint.is_soft() && !self.pod.constraint.tolerates(taint);
            attributes(machine).pods.iter().flat_map(|terms| &terms.taints).filter(minds).count() as i64
        });
        let (_, best) = range(scores.iter().copied());
        nodes.into_iter().zip(scores).filter(|&(_, score)| score >= best - 1e-12).map(|(machine, _)| machine).collect()
    }

    /// By node: how crowded it is under the pod's preferred spread constraints. `None` if it lacks one of their labels.
    fn crowding(&self, nodes: &[MachineId]) -> Vec<Option<f64>> {
        let mut crowding = vec![Some(0.0); nodes.len()];
        for skew in skews(self.occupancy, self.pod, self.pod.spreads.iter().filter(|spread| !spread.is_required)) {
            let mut domains = Vec::from_iter(nodes.iter().filter_map(|it| skew.tally.topology.domains[it.index()]));
            domains.sort_unstable();
            domains.dedup();
            let (weight, slack) = (libm::log(domains.len() as f64 + 2.0), f64::from(skew.spread.max_skew) - 1.0);
            for (sum, &machine) in crowding.iter_mut().zip(nodes) {
                *sum = sum.zip(skew.tally.at(machine)).map(|(sum, pods)| sum + pods as f64 * weight + slack);
            }
        }
        crowding
    }

    /// The same for a replica that states no constraint. Its node counts first and then its zone, so two replicas share
    /// a node only if every node has one. kube-scheduler adds the two, and leaves that to its scores of resources.
    fn replicas(&self, owner: &str, nodes: &[MachineId]) -> Vec<Option<f64>> {
        let namespace = self.pod.namespace.get(NAMESPACE_NAME).map(|name| Requirement::equals(NAMESPACE_NAME, name));
        let (labels, namespaces) = (vec![Requirement::equals(OWNER, owner)], vec![Vec::from_iter(namespace)]);
        let term = PodTerm { labels, namespaces, topology: HOSTNAME.to_owned() };
        let (mut on_node, mut all) = (vec![0; self.occupancy.nodes.len()], 0);
        let mut in_zone = self.occupancy.topology(ZONE).map(Tally::new);
        for class in self.occupancy.matching(&term).filter(|class| class.rules.presence != Presence::Leaving) {
            class.nodes.iter().for_each(|(machine, pods)| on_node[machine.index()] += pods);
            in_zone.iter_mut().for_each(|tally| tally.add(class, 1, |_| true));
            all += class.nodes.values().sum::<u32>();
        }
        let crowding = |&machine: &MachineId| {
            let in_zone = in_zone.as_ref().and_then(|tally| tally.at(machine)).unwrap_or(0);
            Some(DEFAULT_SLACK + f64::from(on_node[machine.index()]) + in_zone as f64 / f64::from(all + 1))
        };
        nodes.iter().map(crowding).collect()
    }

    /// The weights of the pods that it would rather be near, and of those that would rather be near it. One that has
    /// to be weighs 1.
    fn neighbours(&self) -> Tallies<'a> {
        let (occupancy, pod, mut tallies) = (self.occupancy, self.pod, Tallies::default());
        for (weight, term) in &pod.preferred_pods {
            occupancy.matching(term).for_each(|class| tallies.add(occupancy, term, class, (*weight).into()));
        }
        for class in occupancy.concerned_with(pod) {
            let preferred = class.rules.preferred_pods.iter().map(|(weight, term)| (i64::from(*weight), term));
            for (weight, term) in preferred.chain(class.rules.affinity.iter().map(|term| (1, term))) {
                term.matches(pod).then(|| tallies.add(occupancy, term, class, weight));
            }
        }
        tallies
    }
}
