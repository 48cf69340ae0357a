//! What a pod says about where it may run, and about who may run near it.

use std::collections::BTreeMap;

use loadloom_core::{Constraint, Requirement, Test, Toleration};

use super::objects::{Expression, LabelSelector, Labels, NodeTerm, PodObject, PodSpec};

/// The label that stands for a node's name. No real label can be spelled so.
pub(super) const NAME: &str = "@name";

/// The label that every namespace has.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// The kinds of volume that tie a pod to some nodes, or count against a node's limit.
const ATTACHED: [&str; 10] = [
    "persistentVolumeClaim",
    "ephemeral",
    "awsElasticBlockStore",
    "azureDisk",
    "cinder",
    "gcePersistentDisk",
    "iscsi",
    "portworxVolume",
    "rbd",
    "vsphereVolume",
];

pub(super) fn equals(key: &str, value: &str) -> Requirement {
    Requirement { key: key.to_owned(), test: Test::In(vec![value.to_owned()]) }
}

/// `None` if it is malformed, and so matches nothing.
fn requirement(key: &str, expression: &Expression) -> Option<Requirement> {
    let test = match (expression.operator.as_str(), &expression.values[..]) {
        ("In", values @ [_, ..]) => Test::In(values.to_vec()),
        ("NotIn", values @ [_, ..]) => Test::NotIn(values.to_vec()),
        ("Exists", []) => Test::Present,
        ("DoesNotExist", []) => Test::Absent,
        // A value must also be a valid label, which cannot begin with a sign.
        (_, [value]) if value.starts_with(['-', '+']) => return None,
        ("Gt", [value]) => Test::Above(value.parse().ok()?),
        ("Lt", [value]) => Test::Below(value.parse().ok()?),
        _ => return None,
    };
    Some(Requirement { key: key.to_owned(), test })
}

/// `None` if it is empty or malformed, and so matches no node.
fn node_term(term: &NodeTerm) -> Option<Vec<Requirement>> {
    let labels = term.match_expressions.iter().map(|expression| requirement(&expression.key, expression));
    let fields =
        term.match_fields.iter().map(|field| requirement(NAME, field).filter(|_| field.key == "metadata.name"));
    labels.chain(fields).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

fn all_equal(labels: &Labels) -> impl Iterator<Item = Requirement> {
    labels.iter().map(|(key, value)| equals(key, value))
}

fn requirements(selector: &LabelSelector) -> Vec<Requirement> {
    let expressions = selector.match_expressions.iter().filter_map(|own| requirement(&own.key, own));
    all_equal(&selector.match_labels).chain(expressions).collect()
}

impl PodSpec {
    pub(super) fn constraint(&self) -> Constraint {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let tolerations = self.tolerations.iter().filter_map(|own| {
            let value = match own.operator.as_str() {
                "" | "Equal" => Some(own.value.clone()),
                "Exists" => None,
                _ => return None,
            };
            Some(Toleration { key: given(&own.key), value, effect: given(&own.effect) })
        });
        let affinity = self.affinity.node_affinity.required_during_scheduling_ignored_during_execution.as_ref();
        Constraint {
            features: Vec::new(),
            partitions: Vec::new(),
            required: all_equal(&self.node_selector).collect(),
            alternatives: affinity.map(|any| any.node_selector_terms.iter().filter_map(node_term).collect()),
            tolerations: tolerations.collect(),
            machines: None,
        }
    }

    /// The first of its hard constraints on where other pods are.
    pub(super) fn rule_on_other_pods(&self) -> Option<&'static str> {
        let [near, far] = [&self.affinity.pod_affinity, &self.affinity.pod_anti_affinity]
            .map(|own| !own.required_during_scheduling_ignored_during_execution.is_empty());
        let spread = self.topology_spread_constraints.iter().any(|own| own.when_unsatisfiable != "ScheduleAnyway");
        let found = [
            (near, "required pod affinity"),
            (far, "required pod anti-affinity"),
            (spread, "topology spread with DoNotSchedule"),
        ];
        found.into_iter().find_map(|(has, name)| has.then_some(name))
    }

    /// The first hard constraint that Loadloom does not implement.
    pub(super) fn unsupported(&self) -> Option<&'static str> {
        let attached = self.volumes.iter().any(|volume| ATTACHED.iter().any(|&kind| volume.contains_key(kind)));
        let found = [
            (attached, "volume topology, which a claimed or attached volume needs"),
            (!self.resource_claims.is_empty(), "resource claims"),
            (self.workload_ref.is_some() || self.scheduling_group.is_some(), "pod groups"),
        ];
        self.rule_on_other_pods().or_else(|| found.into_iter().find_map(|(has, name)| has.then_some(name)))
    }
}

/// A term of a pod's required anti-affinity. While the pod is on a node, it keeps the pods that it matches off all nodes
/// with the same value of the topology label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AntiAffinity {
    /// The topology label.
    pub topology: String,
    labels: Vec<Requirement>,
    namespaces: Vec<String>,
    /// What the namespace selector, if there is one, asks of a namespace's name.
    by_name: Option<Vec<Requirement>>,
}

impl AntiAffinity {
    /// Whether it is against such a pod. Of a namespace's labels only the name is known; the rest are taken to match.
    pub fn matches(&self, namespace: &str, labels: &BTreeMap<String, String>) -> bool {
        let named = |all: &Vec<Requirement>| {
            let labels = Labels::from([(NAMESPACE_NAME.to_owned(), namespace.to_owned())]);
            all.iter().all(|own| own.holds(&labels))
        };
        self.labels.iter().all(|own| own.holds(labels))
            && (self.namespaces.iter().any(|own| own == namespace) || self.by_name.as_ref().is_some_and(named))
    }
}

impl PodObject {
    pub(super) fn anti_affinities(&self) -> Vec<AntiAffinity> {
        let terms = &self.spec.affinity.pod_anti_affinity.required_during_scheduling_ignored_during_execution;
        let anti_affinities = terms.iter().filter_map(|term| {
            let on_name =
                |selector| requirements(selector).into_iter().filter(|own| own.key == NAMESPACE_NAME).collect();
            let (mut namespaces, by_name) = (term.namespaces.clone(), term.namespace_selector.as_ref().map(on_name));
            if namespaces.is_empty() && by_name.is_none() {
                namespaces.push(self.metadata.namespace.clone());
            }
            let labels = requirements(term.label_selector.as_ref()?);
            Some(AntiAffinity { topology: term.topology_key.clone(), labels, namespaces, by_name })
        });
        anti_affinities.collect()
    }
}
