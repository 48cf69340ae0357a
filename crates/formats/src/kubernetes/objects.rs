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
    pub(super) struct Owner { kind: String, name: String }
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
        volumes: Vec<BTreeMap<String, IgnoredAny>>,
        resource_claims: Vec<IgnoredAny>,
        scheduling_gates: Vec<IgnoredAny>,
        workload_ref: Option<IgnoredAny>,
        scheduling_group: Option<IgnoredAny>,
    }
    pub(super) struct Container { name: String, restart_policy: String, resources: Requirements, ports: Vec<Port> }
    pub(super) struct Requirements { requests: Quantities, limits: Quantities }
    pub(super) struct Toleration { key: String, operator: String, value: String, effect: String }
    pub(super) struct Spread { when_unsatisfiable: String }

    pub(super) struct Affinity { node_affinity: NodeAffinity, pod_affinity: PodAffinity, pod_anti_affinity: PodAffinity }
    pub(super) struct NodeAffinity { required_during_scheduling_ignored_during_execution: Option<NodeSelector> }
    pub(super) struct NodeSelector { node_selector_terms: Vec<NodeTerm> }
    pub(super) struct NodeTerm { match_expressions: Vec<Expression>, match_fields: Vec<Expression> }
    pub(super) struct Expression { key: String, operator: String, values: Vec<String> }
    pub(super) struct PodAffinity { required_during_scheduling_ignored_during_execution: Vec<PodTerm> }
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
    }
    pub(super) struct ContainerStatus {
        name: String,
        resources: Option<Requirements>,
        allocated_resources: Quantities,
        state: State,
    }
    pub(super) struct State { terminated: Option<Terminated> }
    pub(super) struct Terminated { finished_at: Option<Time> }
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

impl Metadata {
    /// The annotations that are meant for us, without their prefix.
    pub(super) fn hints(&self) -> impl Iterator<Item = (&str, &str)> {
        self.annotations.iter().filter_map(|(key, value)| Some((key.strip_prefix("loadloom/")?, value.trim())))
    }
}
