//! A pod as a task.

use loadloom_core::pods::{OWNER, PodRules, Port, Presence};
use loadloom_core::{Amounts, Resource, did_you_mean};

use super::Kind;
use super::objects::{PodObject, Time};
use super::resources::IO;
use crate::Problem;
use crate::values::Decimal;

const HINTS: [&str; 4] = ["estimate", "deadline", "io", "kind"];

/// The label by which a pod joins a group of scheduler-plugins, and the annotation for one of Volcano.
const PLUGIN_GROUP: &str = "scheduling.x-k8s.io/pod-group";
const VOLCANO_GROUP: &str = "scheduling.k8s.io/group-name";

/// The pod group that a pod says it is in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// The object that describes it, by `namespace/name`.
    pub(super) object: (Kind, String),
    /// The part of that, if it is a workload.
    pub(super) part: String,
    /// What tells it from all other groups.
    pub name: String,
}

/// A claim that a pod names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ClaimName {
    /// `namespace/name`.
    pub(super) id: String,
    /// Whether it is made for the pod, and so must be the pod's own.
    pub(super) is_ephemeral: bool,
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
    /// What its placement goes by. A [`Catalog`](super::Catalog) adds what other objects have to say.
    pub rules: PodRules,
    pub(super) claims: Vec<ClaimName>,
    /// Its pod group.
    pub group: Option<Group>,
    /// Whether it may have pods of lower priority evicted.
    pub may_preempt: bool,
    /// Whether its node runs it by itself, so that it cannot be evicted or moved.
    pub is_static: bool,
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
    /// When it was bound, if a scheduler did that.
    pub bound: Option<f64>,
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

    /// The same pod with these rules.
    #[must_use]
    pub fn with_rules(self, rules: &PodRules) -> Self {
        Self { rules: rules.clone(), ..self }
    }

    /// Whether objects of this kind may bear on its rules.
    pub fn depends_on(&self, kind: Kind) -> bool {
        match kind {
            Kind::Namespaces => true,
            Kind::Claims | Kind::Volumes | Kind::StorageClasses | Kind::CsiDrivers | Kind::Capacities => {
                !self.claims.is_empty()
            }
            _ => self.group.as_ref().is_some_and(|group| group.object.0 == kind),
        }
    }
}

fn seconds(time: Option<Time>) -> Option<f64> {
    time.map(|Time(seconds)| seconds)
}

impl PodObject {
    fn claims(&self) -> Vec<ClaimName> {
        let mut claims = Vec::new();
        for volume in &self.spec.volumes {
            let own = volume.ephemeral.map(|_| format!("{}-{}", self.metadata.name, volume.name));
            let name = volume.persistent_volume_claim.as_ref().map(|source| source.claim_name.clone()).or(own);
            let claim = name.map(|name| ClaimName {
                id: format!("{}/{name}", self.namespace()),
                is_ephemeral: volume.ephemeral.is_some(),
            });
            claims.extend(claim.filter(|claim| !claims.contains(claim)));
        }
        claims
    }

    fn group(&self) -> Option<Group> {
        let Self { metadata, spec, .. } = self;
        let named = [
            (Kind::Workloads, spec.workload_ref.as_ref().map(|own| &own.name)),
            (Kind::PodGroups, spec.scheduling_group.as_ref().map(|own| &own.pod_group_name)),
            (Kind::PluginGroups, metadata.labels.get(PLUGIN_GROUP)),
            (Kind::VolcanoGroups, metadata.annotations.get(VOLCANO_GROUP)),
        ];
        let (kind, name) =
            named.into_iter().find_map(|(kind, name)| Some((kind, name.filter(|it| !it.is_empty())?)))?;
        let (part, replica) =
            spec.workload_ref.as_ref().map_or(("", ""), |own| (&own.pod_group, &own.pod_group_replica_key));
        let id = format!("{}/{name}", self.namespace());
        Some(Group {
            name: format!("{} {id} {part} {replica}", kind.resource()),
            object: (kind, id),
            part: part.to_owned(),
        })
    }

    /// Whether its owner is of this kind.
    pub(super) fn is_owned_by(&self, kinds: &[&str]) -> bool {
        self.metadata.owner_references.iter().any(|owner| kinds.contains(&owner.kind.as_str()))
    }

    fn is_service(&self) -> bool {
        !["Never", "OnFailure"].contains(&self.spec.restart_policy.as_str())
    }

    /// `io` is in ticks.
    fn rules(&self, io: u64) -> PodRules {
        let (Self { metadata, spec, .. }, mut resources, mut labels) =
            (self, self.requests(), self.metadata.labels.clone());
        resources.set(IO, io);
        // An operator's own kinds of owner keep replicas too.
        let is_replica = self.is_owned_by(&["ReplicaSet", "StatefulSet", "ReplicationController"])
            || self.is_service() && !self.is_owned_by(&["DaemonSet", "Node"]);
        let owner = metadata.owner_references.first().filter(|_| is_replica);
        labels.extend(owner.map(|owner| (OWNER.to_owned(), format!("{}/{}", owner.kind, owner.name))));
        let mut request = resources.amounts();
        request[Resource::Cores] = request[Resource::Cores].max(1);
        PodRules {
            labels,
            request,
            amounts: resources.0,
            constraint: spec.constraint(),
            ports: self.ports(),
            affinity: self.required_terms(&spec.affinity.pod_affinity),
            anti_affinity: self.required_terms(&spec.affinity.pod_anti_affinity),
            spreads: self.spreads(),
            preferred_pods: self.preferred_pods(),
            preferred_nodes: spec.preferred_nodes(),
            priority: spec.priority,
            presence: if metadata.deletion_timestamp.is_some() { Presence::Leaving } else { Presence::Placed },
            ..PodRules::default()
        }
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
        let namespace = object.namespace();
        let (hints, io) = object.hints(namespace);
        let phase = match status.phase.as_str() {
            "Succeeded" => Phase::Succeeded,
            "Failed" => Phase::Failed,
            _ => Phase::Open,
        };
        let scheduled =
            |is: &str| status.conditions.iter().find(|own| own.r#type == "PodScheduled" && own.status == is);
        Self {
            id: format!("{namespace}/{}", metadata.name),
            uid: metadata.uid.clone(),
            version: metadata.resource_version.clone(),
            scheduler: spec.scheduler_name.clone(),
            node: given(&spec.node_name),
            nominated: given(&status.nominated_node_name),
            rules: object.rules(io),
            claims: object.claims(),
            group: object.group(),
            may_preempt: spec.preemption_policy != "Never",
            is_static: object.is_owned_by(&["Node"]),
            bound: scheduled("True").and_then(|own| seconds(own.last_transition_time)),
            unsupported: spec.unsupported(),
            gated: !spec.scheduling_gates.is_empty(),
            leaving: metadata.deletion_timestamp.is_some(),
            service: object.is_service(),
            priority: spec.priority,
            time_limit: spec.active_deadline_seconds.map(|seconds| seconds.min(u32::MAX.into()) as f64),
            hints,
            phase,
            created: seconds(metadata.creation_timestamp),
            started: seconds(status.start_time),
            finished: object.last_end().filter(|_| phase != Phase::Open),
            waits_for: scheduled("False").map(|own| (own.reason.clone(), own.message.clone())),
        }
    }
}
