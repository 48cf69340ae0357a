//! The volumes that a claim has or could have, as kube-scheduler and the volume controller see it.

use std::sync::Arc;

use loadloom_core::pods::{AnyOf, Claim, ClaimState, VolumeSource, ZONE, meets_all};
use loadloom_core::{Requirement, Test};

use super::pod::ClaimName;
use super::selectors::{NODE_NAME, node_terms, requirements};
use super::{Catalog, Kind, OtherObject, Pod, Quantity, Unresolved};

/// The annotation by which a scheduler has a claim's volume made for a node.
pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
const OLD_CLASS: &str = "volume.beta.kubernetes.io/storage-class";
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

/// The labels by which an old volume tells where it is, each with the label of a node that may stand in for it.
const PLACES: [(&str, &str); 4] = [
    (ZONE, ZONE),
    ("topology.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", ZONE),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
];

/// The provisioners that were once built in, with the drivers that have taken over.
const BUILT_IN: [(&str, &str); 6] = [
    ("kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("kubernetes.io/portworx-volume", "pxd.portworx.com"),
    ("kubernetes.io/vsphere-volume", "csi.vsphere.vmware.com"),
];

/// The size that a claim asks for.
pub(super) fn wanted(claim: &OtherObject) -> Quantity {
    claim.spec.resources.requests.get("storage").copied().unwrap_or_default()
}

fn size(volume: &OtherObject) -> Quantity {
    volume.spec.capacity.get("storage").copied().unwrap_or_default()
}

/// Of a claim or a volume.
fn class_name(object: &OtherObject) -> &str {
    object.metadata.annotations.get(OLD_CLASS).unwrap_or(&object.spec.storage_class_name)
}

fn source_of(volume: &OtherObject) -> VolumeSource {
    let nodes = Vec::from_iter(volume.spec.node_affinity.required.as_ref().map(node_terms));
    VolumeSource { volume: Some(volume.id()), nodes }
}

/// What the labels of a bound volume ask of a node, unless that has no such labels at all.
fn places(volume: &OtherObject) -> impl Iterator<Item = AnyOf> {
    let test = |key: &str, test| Requirement { key: key.to_owned(), test };
    PLACES.into_iter().filter_map(move |(key, other)| {
        let among = Test::In(volume.metadata.labels.get(key)?.split("__").map(|own| own.trim().to_owned()).collect());
        let unlabelled = PLACES.map(|(key, _)| test(key, Test::Absent)).into();
        Some(vec![unlabelled, vec![test(key, among.clone())], vec![test(key, Test::Absent), test(other, among)]])
    })
}

fn attachment(volume: &OtherObject) -> Option<(String, String)> {
    let own = &volume.spec;
    let disks = [
        own.aws_elastic_block_store,
        own.azure_disk,
        own.cinder,
        own.gce_persistent_disk,
        own.portworx_volume,
        own.vsphere_volume,
    ];
    let built_in = disks.iter().position(Option::is_some).map(|at| (BUILT_IN[at].1.to_owned(), volume.id()));
    own.csi.as_ref().map(|csi| (csi.driver.clone(), csi.volume_handle.clone())).or(built_in)
}

/// Whether a volume has been set aside for the claim.
fn is_kept_for(volume: &OtherObject, claim: &OtherObject) -> bool {
    let mut owner = volume.spec.claim_ref.iter();
    owner.any(|owner| owner.id() == claim.id() && (owner.uid.is_empty() || owner.uid == claim.uid()))
}

/// Whether a volume of its class would serve the claim.
fn serves(volume: &OtherObject, claim: &OtherObject) -> bool {
    let (own, asked) = (&volume.spec, &claim.spec);
    let is_offered = || {
        own.claim_ref.is_none()
            && volume.status.phase == "Available"
            && asked.selector.as_ref().is_none_or(|it| meets_all(&volume.metadata.labels, &requirements(it)))
            && asked.access_modes.iter().all(|mode| own.access_modes.contains(mode))
    };
    size(volume) >= wanted(claim)
        && (own.volume_mode == "Block") == (asked.volume_mode == "Block")
        && own.volume_attributes_class_name == asked.volume_attributes_class_name
        && volume.metadata.deletion_timestamp.is_none()
        && (is_kept_for(volume, claim) || is_offered())
}

impl Catalog {
    /// Where a new volume can be made for the claim, if its class makes any.
    fn new_volume(&self, claim: &OtherObject, class: &OtherObject) -> Option<VolumeSource> {
        let topologies =
            class.allowed_topologies.iter().filter(|term| !term.match_label_expressions.is_empty()).map(|term| {
                let each = term.match_label_expressions.iter();
                each.map(|own| Requirement { key: own.key.clone(), test: Test::In(own.values.clone()) }).collect()
            });
        let allowed = (!class.allowed_topologies.is_empty()).then(|| topologies.collect());
        let roomy = self.all(Kind::Capacities).filter(|own| {
            let most = own.maximum_volume_size.or(own.capacity);
            own.storage_class_name == class.metadata.name && most.is_some_and(|most| most >= wanted(claim))
        });
        let is_tracked = self.get(Kind::CsiDrivers, &class.provisioner).is_some_and(|own| own.spec.storage_capacity)
            && claim.spec.resources.requests.contains_key("storage");
        let roomy = is_tracked.then(|| roomy.filter_map(|own| own.node_topology.as_ref().map(requirements)).collect());
        let selected =
            claim.metadata.annotations.get(SELECTED_NODE).map(|node| vec![vec![Requirement::equals(NODE_NAME, node)]]);
        let nodes = [allowed, roomy, selected].into_iter().flatten().collect();
        (class.provisioner != NO_PROVISIONER).then_some(VolumeSource { volume: None, nodes })
    }

    /// What a claim that waits for its first consumer can get: the volumes that there are, smallest first, or a new one.
    fn choices(&self, claim: &OtherObject, class: &OtherObject) -> (ClaimState, Vec<VolumeSource>) {
        let is_candidate = |volume: &&OtherObject| class_name(volume) == class.metadata.name && serves(volume, claim);
        let mut volumes = Vec::from_iter(self.all(Kind::Volumes).filter(is_candidate));
        volumes.sort_by_key(|volume| size(volume));
        if claim.metadata.annotations.contains_key(SELECTED_NODE) {
            (ClaimState::Promised, Vec::from_iter(self.new_volume(claim, class)))
        } else if let Some(kept) = volumes.iter().find(|volume| is_kept_for(volume, claim)) {
            (ClaimState::Promised, vec![source_of(kept)])
        } else {
            (ClaimState::Open, volumes.into_iter().map(source_of).chain(self.new_volume(claim, class)).collect())
        }
    }

    pub(super) fn claim(&self, ClaimName { id, is_ephemeral }: &ClaimName, pod: &Pod) -> Result<Claim, Unresolved> {
        let claim = self.get(Kind::Claims, id).ok_or_else(|| Unresolved::missing(Kind::Claims, "claim", id))?;
        let fault = |what: &str| Unresolved { missing: None, why: format!("its claim `{id}` {what}") };
        let is_bound = claim.metadata.annotations.contains_key(BIND_COMPLETED) || claim.status.phase == "Bound";
        let (state, sources, attachment) = if pod.node.is_none() && claim.metadata.deletion_timestamp.is_some() {
            return Err(fault("is being deleted"));
        } else if claim.status.phase == "Lost" {
            return Err(fault("has lost its volume"));
        } else if *is_ephemeral && claim.metadata.owner_references.iter().all(|owner| owner.uid != pod.uid) {
            return Err(fault("was made for another pod"));
        } else if !claim.spec.volume_name.is_empty() {
            let name = &claim.spec.volume_name;
            is_bound.then_some(()).ok_or_else(|| fault("is not bound yet"))?;
            let volume =
                self.get(Kind::Volumes, name).ok_or_else(|| Unresolved::missing(Kind::Volumes, "volume", name))?;
            let mut source = source_of(volume);
            source.nodes.extend(places(volume));
            (ClaimState::Bound, vec![source], attachment(volume))
        } else {
            let class = self.get(Kind::StorageClasses, class_name(claim));
            let class = match class.filter(|class| class.volume_binding_mode == "WaitForFirstConsumer") {
                Some(class) => class,
                None if class.is_some() || class_name(claim).is_empty() => return Err(fault("is not bound yet")),
                None => return Err(Unresolved::missing(Kind::StorageClasses, "storage class", class_name(claim))),
            };
            let driver =
                BUILT_IN.iter().find(|(old, _)| *old == class.provisioner).map_or(&class.provisioner[..], |own| own.1);
            let (state, sources) = self.choices(claim, class);
            (state, sources, Some((driver.to_owned(), id.clone())))
        };
        let is_exclusive = claim.spec.access_modes.iter().any(|mode| mode == "ReadWriteOncePod");
        Ok(Claim {
            id: id.clone(),
            state,
            is_exclusive,
            attachment,
            sources: sources.into_iter().map(Arc::new).collect(),
        })
    }
}
