//! The fields of the API's objects that scheduling reads. All others are passed over, and take no memory.

use std::collections::BTreeMap;

use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};

use super::Quantity;

pub(super) type Labels = BTreeMap<String, String>;
pub(super) type Quantities = BTreeMap<String, Quantity>;

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Declares objects whose fields are in camel case, and may be left out or null.
macro_rules! objects {
    ($($(#[$doc:meta])* $vis:vis struct $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $vis struct $name { $(#[serde(deserialize_with = "or_default")] pub(super) $field: $type),* }
    )*};
}

/// Seconds since 1970.
#[derive(Clone, Copy, Debug)]
pub(super) struct Time(pub(super) f64);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time: jiff::Timestamp = String::deserialize(deserializer)?.parse().map_err(D::Error::custom)?;
        Ok(Self(time.as_duration().as_secs_f64().max(0.0)))
    }
}

objects! {
    /// A node, as the API sends it.
    pub struct NodeObject { metadata: Metadata, spec: NodeSpec, status: NodeStatus }
    pub(super) struct NodeSpec { unschedulable: bool, taints: Vec<Taint> }
    pub(super) struct NodeStatus { allocatable: Quantities, capacity: Quantities, conditions: Vec<Condition> }
    pub(super) struct Taint { key: String, value: String, effect: String }

    pub(super) struct Metadata {
        name: String,
        namespace: String,
        uid: String,
        resource_version: String,
        labels: Labels,
        annotations: Labels,
        owner_references: Vec<Owner>,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
    }
    pub(super) struct Owner { kind: String, name: String, uid: String }
    pub(super) struct Condition {
        r#type: String,
        status: String,
        reason: String,
        message: String,
        last_transition_time: Option<Time>,
    }

    /// A pod, as the API sends it.
    pub struct PodObject { metadata: Metadata, spec: PodSpec, status: PodStatus }
    pub(super) struct PodSpec {
        scheduler_name: String,
        node_name: String,
        priority: i32,
        preemption_policy: String,
        restart_policy: String,
        active_deadline_seconds: Option<u64>,
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        resources: Requirements,
        overhead: Quantities,
        node_selector: Labels,
        affinity: Affinity,
        tolerations: Vec<Toleration>,
        topology_spread_constraints: Vec<Spread>,
        volumes: Vec<Volume>,
        resource_claims: Vec<IgnoredAny>,
        scheduling_gates: Vec<IgnoredAny>,
        workload_ref: Option<WorkloadRef>,
        scheduling_group: Option<SchedulingGroup>,
    }
    pub(super) struct Container { name: String, restart_policy: String, resources: Requirements, ports: Vec<Port> }
    pub(super) struct Requirements { requests: Quantities, limits: Quantities }
    pub(super) struct Toleration { key: String, operator: String, value: String, effect: String }
    pub(super) struct WorkloadRef { name: String, pod_group: String, pod_group_replica_key: String }
    pub(super) struct SchedulingGroup { pod_group_name: String }
    pub(super) struct ClaimSource { claim_name: String }
    pub(super) struct Volume {
        name: String,
        persistent_volume_claim: Option<ClaimSource>,
        ephemeral: Option<IgnoredAny>,
        aws_elastic_block_store: Option<IgnoredAny>,
        azure_disk: Option<IgnoredAny>,
        cinder: Option<IgnoredAny>,
        gce_persistent_disk: Option<IgnoredAny>,
        iscsi: Option<IgnoredAny>,
        portworx_volume: Option<IgnoredAny>,
        rbd: Option<IgnoredAny>,
        vsphere_volume: Option<IgnoredAny>,
    }
    pub(super) struct Spread {
        max_skew: u32,
        min_domains: u32,
        topology_key: String,
        when_unsatisfiable: String,
        label_selector: Option<LabelSelector>,
        match_label_keys: Vec<String>,
        node_affinity_policy: String,
        node_taints_policy: String,
    }

    pub(super) struct Affinity { node_affinity: NodeAffinity, pod_affinity: PodAffinity, pod_anti_affinity: PodAffinity }
    pub(super) struct NodeAffinity {
        required_during_scheduling_ignored_during_execution: Option<NodeSelector>,
        preferred_during_scheduling_ignored_during_execution: Vec<PreferredNodes>,
    }
    pub(super) struct PreferredNodes { weight: i32, preference: NodeTerm }
    pub(super) struct NodeSelector { node_selector_terms: Vec<NodeTerm> }
    pub(super) struct NodeTerm { match_expressions: Vec<Expression>, match_fields: Vec<Expression> }
    pub(super) struct Expression { key: String, operator: String, values: Vec<String> }
    pub(super) struct PodAffinity {
        required_during_scheduling_ignored_during_execution: Vec<PodTerm>,
        preferred_during_scheduling_ignored_during_execution: Vec<PreferredPods>,
    }
    pub(super) struct PreferredPods { weight: u8, pod_affinity_term: PodTerm }
    pub(super) struct PodTerm {
        label_selector: Option<LabelSelector>,
        namespaces: Vec<String>,
        namespace_selector: Option<LabelSelector>,
        topology_key: String,
    }
    pub(super) struct LabelSelector { match_labels: Labels, match_expressions: Vec<Expression> }

    pub(super) struct PodStatus {
        phase: String,
        nominated_node_name: String,
        start_time: Option<Time>,
        conditions: Vec<Condition>,
        container_statuses: Vec<ContainerStatus>,
        init_container_statuses: Vec<ContainerStatus>,
        resources: Option<Requirements>,
        allocated_resources: Quantities,
    }
    pub(super) struct ContainerStatus {
        name: String,
        resources: Option<Requirements>,
        allocated_resources: Quantities,
        state: State,
    }
    pub(super) struct State { terminated: Option<Terminated> }
    pub(super) struct Terminated { finished_at: Option<Time> }

    /// An object of any further kind, as the API sends it. No two kinds use a field in different ways, so they share this.
    pub struct OtherObject {
        metadata: Metadata,
        spec: OtherSpec,
        status: OtherStatus,
        // Of a storage class.
        provisioner: String,
        volume_binding_mode: String,
        allowed_topologies: Vec<TopologyTerm>,
        // Of a storage capacity.
        storage_class_name: String,
        capacity: Option<Quantity>,
        maximum_volume_size: Option<Quantity>,
        node_topology: Option<LabelSelector>,
    }
    pub(super) struct TopologyTerm { match_label_expressions: Vec<Expression> }
    pub(super) struct OtherStatus { phase: String, disruptions_allowed: i32, disrupted_pods: BTreeMap<String, IgnoredAny> }
    pub(super) struct OtherSpec {
        // Of a claim, a volume, or both; and the selector also of a disruption budget.
        selector: Option<LabelSelector>,
        resources: Requirements,
        volume_name: String,
        access_modes: Vec<String>,
        storage_class_name: String,
        volume_mode: String,
        volume_attributes_class_name: String,
        capacity: Quantities,
        claim_ref: Option<Metadata>,
        node_affinity: VolumeAffinity,
        csi: Option<CsiSource>,
        aws_elastic_block_store: Option<IgnoredAny>,
        azure_disk: Option<IgnoredAny>,
        cinder: Option<IgnoredAny>,
        gce_persistent_disk: Option<IgnoredAny>,
        portworx_volume: Option<IgnoredAny>,
        vsphere_volume: Option<IgnoredAny>,
        // Of a driver, and of a node's drivers.
        storage_capacity: bool,
        drivers: Vec<NodeDriver>,
        // Of pod groups.
        min_member: u32,
        scheduling_policy: GroupPolicy,
        pod_groups: Vec<WorkloadGroup>,
    }
    pub(super) struct VolumeAffinity { required: Option<NodeSelector> }
    pub(super) struct CsiSource { driver: String, volume_handle: String }
    pub(super) struct NodeDriver { name: String, allocatable: VolumeCount }
    pub(super) struct VolumeCount { count: Option<u32> }
    pub(super) struct WorkloadGroup { name: String, policy: GroupPolicy }
    pub(super) struct GroupPolicy { gang: GangPolicy }
    pub(super) struct GangPolicy { min_count: u32 }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Port {
    #[serde(rename = "hostIP")]
    pub(super) host_ip: String,
    #[serde(rename = "hostPort")]
    pub(super) host_port: u16,
    pub(super) protocol: String,
}

impl OtherObject {
    /// `namespace/name`, or the name if it has no namespace.
    pub fn id(&self) -> String {
        self.metadata.id()
    }

    /// Tells it from earlier and later objects of that name.
    pub fn uid(&self) -> &str {
        &self.metadata.uid
    }

    /// The version of the cluster in which it last changed.
    pub fn version(&self) -> &str {
        &self.metadata.resource_version
    }
}

impl Metadata {
    pub(super) fn id(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }

    /// The annotations that are meant for us, without their prefix.
    pub(super) fn hints(&self) -> impl Iterator<Item = (&str, &str)> {
        self.annotations.iter().filter_map(|(key, value)| Some((key.strip_prefix("loadloom/")?, value.trim())))
    }
}
