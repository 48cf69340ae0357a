//! What a pod says about where it may run, and about who may run near it.

use loadloom_core::pods::{AnyOf, NAMESPACE_NAME, PodTerm, Spread};
use loadloom_core::{Constraint, Requirement, Test, Toleration};

use super::objects::{
    Expression, LabelSelector, Labels, NodeSelector, NodeTerm, PodAffinity, PodObject, PodSpec, Volume,
};

/// The label that stands for a node's name. No real label can be spelled so.
pub const NODE_NAME: &str = "@name";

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
        term.match_fields.iter().map(|field| requirement(NODE_NAME, field).filter(|_| field.key == "metadata.name"));
    labels.chain(fields).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

pub(super) fn node_terms(selector: &NodeSelector) -> AnyOf {
    selector.node_selector_terms.iter().filter_map(node_term).collect()
}

fn all_equal(labels: &Labels) -> impl Iterator<Item = Requirement> {
    labels.iter().map(|(key, value)| Requirement::equals(key, value))
}

pub(super) fn requirements(selector: &LabelSelector) -> Vec<Requirement> {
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
            alternatives: affinity.map(node_terms),
            tolerations: tolerations.collect(),
            machines: None,
        }
    }

    pub(super) fn preferred_nodes(&self) -> Vec<(i32, Vec<Requirement>)> {
        let terms = &self.affinity.node_affinity.preferred_during_scheduling_ignored_during_execution;
        terms.iter().filter_map(|own| Some((own.weight, node_term(&own.preference)?))).collect()
    }

    /// The first hard constraint that Loadloom does not implement.
    pub(super) fn unsupported(&self) -> Option<&'static str> {
        let is_inline = |own: &Volume| {
            let disks = [&own.aws_elastic_block_store, &own.azure_disk, &own.cinder, &own.gce_persistent_disk];
            disks
                .into_iter()
                .chain([&own.iscsi, &own.portworx_volume, &own.rbd, &own.vsphere_volume])
                .any(Option::is_some)
        };
        let inline = self.volumes.iter().any(is_inline).then_some("disks that are attached without a claim");
        inline.or((!self.resource_claims.is_empty()).then_some("resource claims"))
    }
}

/// With no `selector`, it is about no pod.
fn pod_term(selector: Option<&LabelSelector>, namespaces: AnyOf, topology: &str) -> PodTerm {
    let (labels, namespaces) = selector.map(|selector| (requirements(selector), namespaces)).unwrap_or_default();
    PodTerm { labels, namespaces, topology: topology.to_owned() }
}

impl PodObject {
    pub(super) fn namespace(&self) -> &str {
        if self.metadata.namespace.is_empty() { "default" } else { &self.metadata.namespace }
    }

    fn own_namespace(&self) -> AnyOf {
        vec![vec![Requirement::equals(NAMESPACE_NAME, self.namespace())]]
    }

    /// The API server has already merged `matchLabelKeys` into the selector.
    fn term(&self, term: &super::objects::PodTerm) -> PodTerm {
        let named = term.namespaces.iter().map(|name| vec![Requirement::equals(NAMESPACE_NAME, name)]);
        let namespaces = Vec::from_iter(named.chain(term.namespace_selector.as_ref().map(requirements)));
        let namespaces = if namespaces.is_empty() { self.own_namespace() } else { namespaces };
        pod_term(term.label_selector.as_ref(), namespaces, &term.topology_key)
    }

    pub(super) fn required_terms(&self, affinity: &PodAffinity) -> Vec<PodTerm> {
        affinity.required_during_scheduling_ignored_during_execution.iter().map(|term| self.term(term)).collect()
    }

    pub(super) fn preferred_pods(&self) -> Vec<(i32, PodTerm)> {
        let both = [(1, &self.spec.affinity.pod_affinity), (-1, &self.spec.affinity.pod_anti_affinity)];
        let terms = both.into_iter().flat_map(|(sign, affinity)| {
            let terms = affinity.preferred_during_scheduling_ignored_during_execution.iter();
            terms.map(move |own| (sign * i32::from(own.weight), self.term(&own.pod_affinity_term)))
        });
        terms.collect()
    }

    pub(super) fn spreads(&self) -> Vec<Spread> {
        let spreads = self.spec.topology_spread_constraints.iter().map(|own| {
            let mut term = pod_term(own.label_selector.as_ref(), self.own_namespace(), &own.topology_key);
            let shared = |key: &String| Some(Requirement::equals(key, self.metadata.labels.get(key)?));
            term.labels.extend(own.match_label_keys.iter().filter_map(shared));
            Spread {
                term,
                max_skew: own.max_skew.max(1),
                min_domains: own.min_domains,
                is_required: own.when_unsatisfiable != "ScheduleAnyway",
                heeds_selectors: own.node_affinity_policy != "Ignore",
                heeds_taints: own.node_taints_policy == "Honor",
            }
        });
        spreads.collect()
    }
}
