//! A pod as a task.

use std::collections::BTreeMap;

use loadloom_core::{Amounts, Constraint, Resource, did_you_mean};

use super::objects::{PodObject, Time};
use super::{AntiAffinity, IO, Resources};
use crate::Problem;
use crate::values::Decimal;

const HINTS: [&str; 4] = ["estimate", "deadline", "io", "kind"];

/// A port of the node that a pod listens on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    number: u16,
    protocol: String,
    /// `None` is every address.
    address: Option<String>,
}

impl Port {
    /// Whether two pods on one node cannot have these two.
    pub fn clashes(&self, other: &Self) -> bool {
        (self.number, &self.protocol) == (other.number, &other.protocol)
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}

/// What a pod takes of a node. The pods of one template have the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Needs {
    /// Its requests.
    pub resources: Resources,
    /// Its host ports.
    pub ports: Vec<Port>,
    /// The pods that it keeps away.
    pub anti_affinities: Vec<AntiAffinity>,
}

/// How far a pod has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It waits or runs.
    Open,
    /// Its containers have all ended well.
    Succeeded,
    /// They have ended, and not all well.
    Failed,
}

/// What a pod's annotations and owner tell a policy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hints {
    /// Its expected run time at speed 1.
    pub estimate: Option<f64>,
    /// The seconds from its creation in which it should end.
    pub deadline: Option<f64>,
    /// Its kind: as annotated, or else after its owner.
    pub kind: String,
    /// Its owner, with the namespace.
    pub job: String,
    /// What is wrong with the annotations that were ignored.
    pub faults: Vec<Problem>,
}

/// What scheduling needs to know of a pod. Times are seconds since 1970.
#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    /// `namespace/name`.
    pub id: String,
    /// Tells it from earlier and later pods of that name.
    pub uid: String,
    /// The version of the cluster in which it last changed.
    pub version: String,
    /// Its `schedulerName`.
    pub scheduler: String,
    /// The node that it is bound to.
    pub node: Option<String>,
    /// The node on which its scheduler is making room for it.
    pub nominated: Option<String>,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// What it takes of a node.
    pub needs: Needs,
    /// The nodes that it may use.
    pub constraint: Constraint,
    /// A hard constraint of it that Loadloom does not implement.
    pub unsupported: Option<&'static str>,
    /// Whether a scheduling gate holds it back.
    pub gated: bool,
    /// Whether it is being deleted.
    pub leaving: bool,
    /// Whether it is restarted whenever it ends, and so runs until it is deleted.
    pub service: bool,
    /// Higher goes first.
    pub priority: i32,
    /// The seconds that it may run.
    pub time_limit: Option<f64>,
    /// What a policy is told.
    pub hints: Hints,
    /// How far it has come.
    pub phase: Phase,
    /// When it was created.
    pub created: Option<f64>,
    /// When its node took it on.
    pub started: Option<f64>,
    /// When its last container ended, once the pod is over.
    pub finished: Option<f64>,
    /// The reason and the message of its condition `PodScheduled`, while that is false.
    pub waits_for: Option<(String, String)>,
}

impl Pod {
    /// Its namespace.
    pub fn namespace(&self) -> &str {
        self.id.split('/').next().unwrap_or_default()
    }
}

fn seconds(time: Option<Time>) -> Option<f64> {
    time.map(|Time(seconds)| seconds)
}

impl PodObject {
    /// The version of the cluster in which it last changed.
    pub fn version(&self) -> &str {
        &self.metadata.resource_version
    }

    fn ports(&self) -> Vec<Port> {
        let sidecars = self.spec.init_containers.iter().filter(|container| container.is_sidecar());
        let ports = sidecars.chain(&self.spec.containers).flat_map(|container| &container.ports);
        let port = |port: &super::objects::Port| Port {
            number: port.host_port,
            protocol: if port.protocol.is_empty() { "TCP".to_owned() } else { port.protocol.clone() },
            address: Some(port.host_ip.clone()).filter(|address| !["", "0.0.0.0"].contains(&address.as_str())),
        };
        ports.filter(|port| port.host_port > 0).map(port).collect()
    }

    /// The hints, and the I/O in ticks.
    fn hints(&self, namespace: &str) -> (Hints, u64) {
        let (mut hints, mut io) = (Hints::default(), 0);
        if let Some(owner) = self.metadata.owner_references.first() {
            hints.job = format!("{namespace}/{}", owner.name);
            // A CronJob's jobs end in a number, and a Deployment's replica sets in a hash.
            let is_serial =
                |suffix: &str| owner.kind == "ReplicaSet" || suffix.bytes().all(|byte| byte.is_ascii_digit());
            let stem = owner.name.rsplit_once('-').filter(|(_, suffix)| is_serial(suffix));
            hints.kind = format!("{namespace}/{}", stem.map_or(owner.name.as_str(), |(stem, _)| stem));
        }
        for (key, value) in self.metadata.hints() {
            let read = match key {
                "estimate" => Decimal::Point.duration(value).map(|seconds| hints.estimate = Some(seconds)),
                "deadline" => Decimal::Point.duration(value).map(|seconds| hints.deadline = Some(seconds)),
                "io" => Decimal::Point.amount(Resource::Io, value).map(|rate| io = Amounts::ticks(Resource::Io, rate)),
                "kind" => {
                    hints.kind = value.chars().take(253).collect();
                    Ok(())
                }
                _ => Err(Problem::new("there is no such annotation", did_you_mean(key, HINTS))),
            };
            hints.faults.extend(read.err().map(|problem| problem.within(&format!("loadloom/{key}"))));
        }
        (hints, io)
    }

    /// The last time at which it is known to have changed.
    pub(super) fn last_seen(&self) -> f64 {
        let changes = self.status.conditions.iter().map(|condition| condition.last_transition_time);
        let times = changes.chain([self.metadata.creation_timestamp, self.status.start_time]).filter_map(seconds);
        times.chain(self.last_end()).fold(0.0, f64::max)
    }

    /// When it was last marked as disrupted or no longer ready.
    pub(super) fn stopped(&self) -> Option<f64> {
        let stops =
            self.status.conditions.iter().filter(|own| own.status == "False" || own.r#type == "DisruptionTarget");
        stops.filter_map(|own| seconds(own.last_transition_time)).reduce(f64::max)
    }

    fn last_end(&self) -> Option<f64> {
        let statuses = self.status.container_statuses.iter().chain(&self.status.init_container_statuses);
        statuses.filter_map(|status| seconds(status.state.terminated.as_ref()?.finished_at)).reduce(f64::max)
    }
}

impl From<PodObject> for Pod {
    fn from(object: PodObject) -> Self {
        let PodObject { metadata, spec, status } = &object;
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let namespace = if metadata.namespace.is_empty() { "default" } else { &metadata.namespace };
        let ((hints, io), mut resources) = (object.hints(namespace), object.requests());
        resources.set(IO, io);
        let phase = match status.phase.as_str() {
            "Succeeded" => Phase::Succeeded,
            "Failed" => Phase::Failed,
            _ => Phase::Open,
        };
        let unscheduled = status.conditions.iter().find(|own| own.r#type == "PodScheduled" && own.status == "False");
        Self {
            id: format!("{namespace}/{}", metadata.name),
            uid: metadata.uid.clone(),
            version: metadata.resource_version.clone(),
            scheduler: spec.scheduler_name.clone(),
            node: given(&spec.node_name),
            nominated: given(&status.nominated_node_name),
            needs: Needs { resources, ports: object.ports(), anti_affinities: object.anti_affinities() },
            constraint: spec.constraint(),
            unsupported: spec.unsupported(),
            gated: !spec.scheduling_gates.is_empty(),
            leaving: metadata.deletion_timestamp.is_some(),
            service: !["Never", "OnFailure"].contains(&spec.restart_policy.as_str()),
            priority: spec.priority,
            time_limit: spec.active_deadline_seconds.map(|seconds| seconds.min(u32::MAX.into()) as f64),
            hints,
            phase,
            created: seconds(metadata.creation_timestamp),
            started: seconds(status.start_time),
            finished: object.last_end().filter(|_| phase != Phase::Open),
            waits_for: unscheduled.map(|own| (own.reason.clone(), own.message.clone())),
            labels: object.metadata.labels,
        }
    }
}
