//! The kinds of object that scheduling goes by, and where the API has them.

use super::{Node, NodeObject, OtherObject, Pod, PodObject};

macro_rules! kinds {
    ($($(#[$doc:meta])* $variant:ident: $name:literal, $plural:literal in $group:literal $versions:expr;)*) => {
        /// A kind of object.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Kind { $($(#[$doc])* $variant),* }

        impl Kind {
            /// All, in the order of their declaration.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in an object, and in a path; its API group; and the versions of that, the newest first.
            fn api(self) -> (&'static str, &'static str, &'static str, &'static [&'static str]) {
                match self { $(Self::$variant => ($name, $plural, $group, &$versions)),* }
            }
        }
    };
}

const STAGES: [&str; 5] = ["v1", "v1beta1", "v1alpha3", "v1alpha2", "v1alpha1"];

kinds! {
    /// Nodes.
    Nodes: "Node", "nodes" in "" ["v1"];
    /// Pods.
    Pods: "Pod", "pods" in "" ["v1"];
    /// For their labels.
    Namespaces: "Namespace", "namespaces" in "" ["v1"];
    /// Volume claims.
    Claims: "PersistentVolumeClaim", "persistentvolumeclaims" in "" ["v1"];
    /// Volumes.
    Volumes: "PersistentVolume", "persistentvolumes" in "" ["v1"];
    /// For how and where volumes are made.
    StorageClasses: "StorageClass", "storageclasses" in "storage.k8s.io" ["v1"];
    /// For how many volumes a node can have attached.
    CsiNodes: "CSINode", "csinodes" in "storage.k8s.io" ["v1"];
    /// For whether a driver tells its capacity.
    CsiDrivers: "CSIDriver", "csidrivers" in "storage.k8s.io" ["v1"];
    /// For how large a volume can be made where.
    Capacities: "CSIStorageCapacity", "csistoragecapacities" in "storage.k8s.io" ["v1"];
    /// Disruption budgets.
    Budgets: "PodDisruptionBudget", "poddisruptionbudgets" in "policy" ["v1"];
    /// The pod groups of Kubernetes 1.35, which are parts of a workload.
    Workloads: "Workload", "workloads" in "scheduling.k8s.io" ["v1alpha1"];
    /// Those of later versions.
    PodGroups: "PodGroup", "podgroups" in "scheduling.k8s.io" STAGES;
    /// Those of scheduler-plugins.
    PluginGroups: "PodGroup", "podgroups" in "scheduling.x-k8s.io" ["v1alpha1"];
    /// Those of Volcano.
    VolcanoGroups: "PodGroup", "podgroups" in "scheduling.volcano.sh" ["v1beta1"];
}

/// An object of any kind.
#[derive(Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Object {
    Node(Box<Node>),
    Pod(Box<Pod>),
    Other(Box<OtherObject>),
}

impl Kind {
    /// The kind that has this name in an object of this `apiVersion`.
    pub(super) fn named(name: &str, api_version: &str) -> Option<Self> {
        let is_in_group = |kind: &Self| !kind.is_optional() || api_version.split('/').next() == Some(kind.api().2);
        Self::ALL.iter().copied().find(|kind| kind.api().0 == name && is_in_group(kind))
    }

    /// Whether a cluster may be without it.
    pub fn is_optional(self) -> bool {
        self >= Self::Workloads
    }

    /// What `kubectl` calls it, such as `podgroups.scheduling.volcano.sh`.
    pub fn resource(self) -> String {
        let (_, plural, group, _) = self.api();
        if self.is_optional() { format!("{plural}.{group}") } else { plural.to_owned() }
    }

    /// The paths at which the API may list it, the best first.
    pub fn paths(self) -> impl Iterator<Item = String> {
        let (_, plural, group, versions) = self.api();
        let root = if group.is_empty() { "api".to_owned() } else { format!("apis/{group}") };
        versions.iter().map(move |version| format!("/{root}/{version}/{plural}"))
    }

    /// Reads an object of this kind. It comes with the version of the cluster in which it last changed.
    pub fn parse(self, json: &str) -> serde_json::Result<(String, Object)> {
        Ok(match self {
            Self::Nodes => {
                let node: NodeObject = serde_json::from_str(json)?;
                (node.metadata.resource_version.clone(), Object::Node(Box::new(node.into())))
            }
            Self::Pods => {
                let pod = Pod::from(serde_json::from_str::<PodObject>(json)?);
                (pod.version.clone(), Object::Pod(Box::new(pod)))
            }
            _ => {
                let other: OtherObject = serde_json::from_str(json)?;
                (other.version().to_owned(), Object::Other(Box::new(other)))
            }
        })
    }
}
