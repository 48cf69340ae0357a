//! Volume claims: where their volumes can be reached, who has them, and how many are attached to each node.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{AnyOf, Obstacle, meets_any};
use crate::{Cluster, MachineId};

/// How far a claim has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClaimState {
    /// It waits for its first consumer, whose node decides on the volume.
    Open,
    /// A volume or a node has been chosen for it, and it is about to be bound.
    Promised,
    /// It has its volume.
    Bound,
}

/// A volume that a claim has or could have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VolumeSource {
    /// Its name; none for one that is yet to be made.
    pub volume: Option<String>,
    /// A node that reaches it passes each of these.
    pub nodes: Vec<AnyOf>,
}

/// A pod's claim to a volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    /// `namespace/name`.
    pub id: String,
    /// How far it has come.
    pub state: ClaimState,
    /// Whether only one pod may use it at a time.
    pub is_exclusive: bool,
    /// The driver that attaches its volume to a node, and what tells that volume from the driver's others.
    pub attachment: Option<(String, String)>,
    /// The best first.
    pub sources: Vec<Arc<VolumeSource>>,
}

#[derive(Clone, Debug)]
struct InUse {
    pods: u32,
    /// For a claim that was open: what its first consumer got, and on which node.
    choice: Option<(Arc<VolumeSource>, MachineId)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Volumes {
    claims: HashMap<String, InUse>,
    /// The volumes that open claims have got.
    taken: HashSet<String>,
    /// By node and driver: how many claims of its pods have each volume.
    attached: HashMap<MachineId, BTreeMap<String, BTreeMap<String, u32>>>,
}

impl Volumes {
    /// The volume that a claim which was open has got, while a pod uses it.
    pub(super) fn choice(&self, claim: &Claim) -> Option<&(Arc<VolumeSource>, MachineId)> {
        self.claims.get(&claim.id)?.choice.as_ref().filter(|_| claim.state == ClaimState::Open)
    }

    /// The volume that the claim would have on a node, if the pod's other claims have got these.
    fn source<'a>(
        &'a self,
        claim: &'a Claim,
        others: &[&str],
        (cluster, machine): (&Cluster, MachineId),
    ) -> Option<&'a Arc<VolumeSource>> {
        let labels = &cluster.attributes(machine).labels;
        let is_reached =
            |source: &VolumeSource| !cluster.has_labels() || source.nodes.iter().all(|any| meets_any(labels, any));
        if let Some((source, first)) = self.choice(claim) {
            return (*first == machine || source.volume.is_some() && is_reached(source)).then_some(source);
        }
        let is_taken =
            |name: &str| claim.state == ClaimState::Open && (self.taken.contains(name) || others.contains(&name));
        claim.sources.iter().find(|source| is_reached(source) && !source.volume.as_deref().is_some_and(is_taken))
    }

    /// What keeps a pod with these claims off a node.
    pub(super) fn obstacle(
        &self,
        claims: &[Claim],
        cluster: &Cluster,
        machine: MachineId,
    ) -> Option<Obstacle<'static>> {
        if claims.iter().any(|claim| claim.is_exclusive && self.claims.contains_key(&claim.id)) {
            return Some(Obstacle::ClaimInUse);
        }
        let mut chosen = Vec::new();
        for claim in claims {
            let Some(source) = self.source(claim, &chosen, (cluster, machine)) else { return Some(Obstacle::Volume) };
            chosen.extend(source.volume.as_deref());
        }
        let limits = &cluster.attributes(machine).pods.as_ref()?.volume_limits;
        let is_past = |(driver, &limit): (&String, &u32)| {
            let there = self.attached.get(&machine).and_then(|drivers| drivers.get(driver));
            let own = claims.iter().filter_map(|claim| claim.attachment.as_ref()).filter(|own| own.0 == *driver);
            let new = HashSet::from_iter(own.filter(|own| there.is_none_or(|there| !there.contains_key(&own.1))));
            !new.is_empty() && new.len() + there.map_or(0, BTreeMap::len) > limit as usize
        };
        limits.iter().any(is_past).then_some(Obstacle::VolumeLimit)
    }

    pub(super) fn add(&mut self, claim: &Claim, cluster: &Cluster, machine: MachineId) {
        if !self.claims.contains_key(&claim.id) {
            let source =
                self.source(claim, &[], (cluster, machine)).filter(|_| claim.state == ClaimState::Open).cloned();
            self.taken.extend(source.as_ref().and_then(|source| source.volume.clone()));
            self.claims.insert(claim.id.clone(), InUse { pods: 0, choice: source.map(|source| (source, machine)) });
        }
        self.claims.get_mut(&claim.id).into_iter().for_each(|in_use| in_use.pods += 1);
        if let Some((driver, volume)) = claim.attachment.clone() {
            *self.attached.entry(machine).or_default().entry(driver).or_default().entry(volume).or_default() += 1;
        }
    }

    pub(super) fn remove(&mut self, claim: &Claim, machine: MachineId) {
        let Some(in_use) = self.claims.get_mut(&claim.id) else { return };
        in_use.pods -= 1;
        if in_use.pods == 0 {
            let choice = self.claims.remove(&claim.id).and_then(|in_use| in_use.choice);
            choice.iter().filter_map(|(source, _)| source.volume.as_ref()).for_each(|name| _ = self.taken.remove(name));
        }
        if let Some((driver, volume)) = &claim.attachment
            && let Some(volumes) = self.attached.get_mut(&machine).and_then(|drivers| drivers.get_mut(driver))
        {
            super::occupancy::count_down(volumes, volume);
        }
    }
}
