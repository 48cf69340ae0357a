//! Which nodes can take a pod, and what keeps it off the others. These are kube-scheduler's filters.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::occupancy::{Class, Topology};
use super::{CORDON, NOT_READY, Occupancy, PODS, PodRules, PodTerm, Presence, Spread, UNREACHABLE};
use crate::MachineId;

/// Why a pod cannot go to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle<'a> {
    /// Too little of this resource is free.
    Short(&'a str),
    /// A host port is taken.
    Port,
    /// Another pod has a claim that only one may use.
    ClaimInUse,
    /// The node reaches no volume for a claim.
    Volume,
    /// No more volumes can be attached.
    VolumeLimit,
    /// It is near a pod that this one must be away from.
    AntiAffinity,
    /// It is near a pod that must be away from this one.
    Repelled,
    /// It is not near the pods that this one must be near.
    Affinity,
    /// Its domain would have too many such pods, or it is in none.
    Spread,
    /// It has a taint with this key, which the pod does not tolerate.
    Taint(&'a str),
    /// Its labels will not do.
    Labels,
}

/// It follows a number of nodes.
impl fmt::Display for Obstacle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Short(PODS) => "at the limit of pods",
            Self::Short(resource) => return write!(f, "with too little free {resource}"),
            Self::Port => "with its host port taken",
            Self::ClaimInUse => "barred while another pod uses its claim",
            Self::Volume => "out of reach of its volumes",
            Self::VolumeLimit => "at the limit of attached volumes",
            Self::AntiAffinity => "barred by its anti-affinity",
            Self::Repelled => "barred by another pod's anti-affinity",
            Self::Affinity => "outside its pod affinity",
            Self::Spread => "barred by its topology spread",
            Self::Taint(CORDON) => "cordoned",
            Self::Taint(NOT_READY | UNREACHABLE) => "not ready",
            Self::Taint(key) => return write!(f, "with the untolerated taint {key}"),
            Self::Labels => "outside its node selector or affinity",
        })
    }
}

/// A sum over pods for each domain of a label.
pub(super) struct Tally {
    pub(super) topology: Arc<Topology>,
    sums: Vec<i64>,
}

impl Tally {
    pub(super) fn new(topology: Arc<Topology>) -> Self {
        Self { sums: vec![0; topology.count], topology }
    }

    /// Adds `weight` for each pod of the class that is on a node which `counts`.
    pub(super) fn add(&mut self, class: &Class, weight: i64, counts: impl Fn(MachineId) -> bool) {
        for (&machine, &pods) in class.nodes.iter().filter(|(machine, _)| counts(**machine)) {
            let domain = self.topology.domains[machine.index()];
            domain.into_iter().for_each(|domain| self.sums[domain as usize] += weight * i64::from(pods));
        }
    }

    /// The sum of the node's domain, if it is in one.
    pub(super) fn at(&self, machine: MachineId) -> Option<i64> {
        self.topology.domains[machine.index()].map(|domain| self.sums[domain as usize])
    }
}

/// A [`Tally`] for each label that some term has.
#[derive(Default)]
pub(super) struct Tallies<'a>(BTreeMap<&'a str, Tally>);

impl<'a> Tallies<'a> {
    pub(super) fn add(&mut self, occupancy: &Occupancy, term: &'a PodTerm, class: &Class, weight: i64) {
        if let Some(topology) = occupancy.topology(&term.topology) {
            self.0.entry(&term.topology).or_insert_with(|| Tally::new(topology)).add(class, weight, |_| true);
        }
    }

    pub(super) fn at(&self, machine: MachineId) -> i64 {
        self.0.values().filter_map(|tally| tally.at(machine)).sum()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The pods that count for a spread constraint.
pub(super) struct Skew<'a> {
    pub(super) spread: &'a Spread,
    pub(super) tally: Tally,
    /// The most that a domain may have before the pod joins it.
    most: i64,
}

/// One pod's look at an [`Occupancy`].
pub struct Survey<'a> {
    pub(super) occupancy: &'a Occupancy,
    pub(super) pod: &'a PodRules,
    amounts: Vec<(&'a str, Option<u32>, u64)>,
    /// By term of its affinity: the pods that all the terms are about.
    near: Vec<Tally>,
    /// Whether there are no such pods, and it is one itself. The first of a group has to be able to go somewhere.
    is_first: bool,
    avoided: Tallies<'a>,
    repelling: Tallies<'a>,
    skews: Vec<Skew<'a>>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(occupancy: &'a Occupancy, pod: &'a PodRules) -> Self {
        let is_sought = |other: &PodRules| pod.affinity.iter().all(|term| term.matches(other));
        let mut near =
            Vec::from_iter(pod.affinity.iter().filter_map(|it| occupancy.topology(&it.topology)).map(Tally::new));
        for class in pod.affinity.iter().take(1).flat_map(|term| occupancy.matching(term)) {
            if class.rules.presence != Presence::Nominated && is_sought(&class.rules) {
                near.iter_mut().for_each(|tally| tally.add(class, 1, |_| true));
            }
        }
        let (mut avoided, mut repelling) = (Tallies::default(), Tallies::default());
        for term in &pod.anti_affinity {
            occupancy.matching(term).for_each(|class| avoided.add(occupancy, term, class, 1));
        }
        for class in occupancy.concerned_with(pod) {
            let against = class.rules.anti_affinity.iter().filter(|term| term.matches(pod));
            against.for_each(|term| repelling.add(occupancy, term, class, 1));
        }
        let amounts = pod.amounts.iter().map(|(name, &amount)| (&name[..], occupancy.resources.find(name), amount));
        let is_first = near.iter().flat_map(|tally| &tally.sums).all(|&pods| pods == 0) && is_sought(pod);
        let skews = skews(occupancy, pod, pod.spreads.iter().filter(|spread| spread.is_required));
        Self { occupancy, pod, amounts: amounts.collect(), near, is_first, avoided, repelling, skews }
    }

    /// Whether it took a look at other nodes to tell if one takes the pod.
    pub(crate) fn looks_around(&self) -> bool {
        !(self.near.is_empty() && self.avoided.is_empty() && self.repelling.is_empty() && self.skews.is_empty())
    }

    /// The first thing that keeps the pod off a node. Affinity and spread come last.
    pub fn obstacle(&self, machine: MachineId) -> Option<Obstacle<'a>> {
        let (cluster, constraint) = (&self.occupancy.cluster, &self.pod.constraint);
        let taint = constraint.repelled_by(cluster.attributes(machine)).map(|taint| Obstacle::Taint(&taint.key));
        taint
            .or_else(|| (!cluster.admits(constraint, machine)).then_some(Obstacle::Labels))
            .or_else(|| self.in_way(machine))
    }

    /// The same, for a node that the pod's selectors and tolerations are known to allow.
    pub(crate) fn in_way(&self, machine: MachineId) -> Option<Obstacle<'a>> {
        let (Self { occupancy, pod, .. }, node) = (self, &self.occupancy.nodes[machine.index()]);
        if let Some((name, ..)) = self.amounts.iter().find(|&&(_, resource, amount)| !node.has_free(resource, amount)) {
            Some(Obstacle::Short(name))
        } else if pod.ports.iter().any(|port| node.ports.iter().any(|taken| taken.clashes(port))) {
            Some(Obstacle::Port)
        } else if !pod.claims.is_empty()
            && let Some(obstacle) = occupancy.volumes.obstacle(&pod.claims, &occupancy.cluster, machine)
        {
            Some(obstacle)
        } else if self.avoided.at(machine) > 0 {
            Some(Obstacle::AntiAffinity)
        } else if self.repelling.at(machine) > 0 {
            Some(Obstacle::Repelled)
        } else if !self.near.iter().all(|tally| tally.at(machine).is_some_and(|pods| pods > 0 || self.is_first)) {
            Some(Obstacle::Affinity)
        } else {
            let is_even = |skew: &Skew<'_>| skew.tally.at(machine).is_some_and(|pods| pods <= skew.most);
            (!self.skews.iter().all(is_even)).then_some(Obstacle::Spread)
        }
    }

    /// Whether the node can take the pod.
    pub fn takes(&self, machine: MachineId) -> bool {
        self.obstacle(machine).is_none()
    }

    /// The nodes that can.
    pub fn takers(&self) -> impl Iterator<Item = MachineId> {
        self.occupancy.cluster.ids().filter(|&machine| self.takes(machine))
    }

    /// Each obstacle in words, with the number of nodes that have it.
    pub fn obstacles(&self) -> Vec<(usize, String)> {
        let mut counts = BTreeMap::<_, usize>::new();
        self.occupancy.cluster.ids().for_each(|machine| *counts.entry(self.obstacle(machine)).or_default() += 1);
        let words = |obstacle: Option<Obstacle<'_>>| obstacle.map_or("full or down".to_owned(), |own| own.to_string());
        counts.into_iter().map(|(obstacle, count)| (count, words(obstacle))).collect()
    }

    /// Why no node takes the pod, as in "0 of 3 nodes can take it: 2 with too little free cpu, 1 cordoned".
    pub fn why_not(&self) -> String {
        let parts = Vec::from_iter(self.obstacles().into_iter().map(|(count, words)| format!("{count} {words}")));
        format!("0 of {} nodes can take it: {}", self.occupancy.cluster.count(), parts.join(", "))
    }
}

/// Counts the pods of each constraint, on the nodes that are in a domain of all of them.
pub(super) fn skews<'a>(
    occupancy: &'a Occupancy,
    pod: &PodRules,
    spreads: impl Iterator<Item = &'a Spread>,
) -> Vec<Skew<'a>> {
    let known = Vec::from_iter(spreads.filter_map(|spread| Some((spread, occupancy.topology(&spread.term.topology)?))));
    let skew = |(spread, topology): &(&'a Spread, Arc<Topology>)| {
        let ([selected, tolerated], mut tally) =
            (occupancy.selection(&pod.constraint), Tally::new(Arc::clone(topology)));
        let counts = |machine: MachineId| {
            known.iter().all(|(_, topology)| topology.domains[machine.index()].is_some())
                && (!spread.heeds_selectors || selected.contains(machine))
                && (!spread.heeds_taints || tolerated.contains(machine))
        };
        // To kube-scheduler, an empty selector here is about no pod.
        let classes = (!spread.term.labels.is_empty()).then(|| occupancy.matching(&spread.term)).into_iter().flatten();
        classes.filter(|class| class.rules.presence != Presence::Leaving).for_each(|class| tally.add(class, 1, counts));
        let mut is_counted = vec![false; topology.count];
        let domains = occupancy.cluster.ids().filter(|&machine| counts(machine));
        domains.filter_map(|machine| topology.domains[machine.index()]).for_each(|at| is_counted[at as usize] = true);
        let sums = || tally.sums.iter().zip(&is_counted).filter(|(_, is_counted)| **is_counted).map(|(&sum, _)| sum);
        let least = sums().min().filter(|_| sums().count() >= spread.min_domains as usize).unwrap_or(0);
        Skew { spread, most: least + i64::from(spread.max_skew) - i64::from(spread.term.matches(pod)), tally }
    };
    known.iter().map(skew).collect()
}
