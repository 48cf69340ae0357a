//! The objects besides nodes and pods, and what they add to the rules of those.

use std::collections::BTreeMap;
use std::sync::Arc;

use loadloom_core::Requirement;
use loadloom_core::pods::{Gang, LabelMap, NAMESPACE_NAME, OWNER, PodRules, meets_all};

use super::objects::OtherSpec;
use super::selectors::requirements;
use super::{Group, Kind, Node, OtherObject, Pod};

/// Why a pod cannot be placed until other objects change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unresolved {
    /// The kind of an object that it needs and that is not there, if that is why.
    pub missing: Option<Kind>,
    /// In words.
    pub why: String,
}

impl Unresolved {
    pub(super) fn missing(kind: Kind, noun: &str, id: &str) -> Self {
        Self { missing: Some(kind), why: format!("its {noun} `{id}` does not exist") }
    }
}

/// A disruption budget.
#[derive(Debug)]
pub struct Budget<'a> {
    object: &'a OtherObject,
    selector: Vec<Requirement>,
    /// How many more of its pods may be disrupted.
    pub allowed: i32,
}

impl Budget<'_> {
    /// Whether the eviction of a pod with these rules draws on it. That of one which it has as disrupted already does not.
    pub fn covers(&self, pod: &Pod, rules: &PodRules) -> bool {
        let name = pod.id.split_once('/').map_or("", |(_, name)| name);
        self.object.metadata.namespace == pod.namespace()
            && rules.labels.keys().any(|key| key != OWNER)
            && meets_all(&rules.labels, &self.selector)
            && !self.object.status.disrupted_pods.contains_key(name)
    }
}

/// Namespaces, storage, disruption budgets and pod groups.
#[derive(Debug, Default)]
pub struct Catalog(BTreeMap<Kind, BTreeMap<String, OtherObject>>);

impl Catalog {
    /// The object is new, or now like this.
    pub fn put(&mut self, kind: Kind, object: OtherObject) {
        self.0.entry(kind).or_default().insert(object.id(), object);
    }

    /// Forgets the objects of a kind, but for those whose id is to be kept.
    pub fn retain(&mut self, kind: Kind, keep: impl Fn(&str) -> bool) {
        self.0.entry(kind).or_default().retain(|id, _| keep(id));
    }

    /// The object with this [id](OtherObject::id).
    pub fn get(&self, kind: Kind, id: &str) -> Option<&OtherObject> {
        self.0.get(&kind)?.get(id)
    }

    pub(super) fn all(&self, kind: Kind) -> impl Iterator<Item = &OtherObject> {
        self.0.get(&kind).into_iter().flat_map(BTreeMap::values)
    }

    /// The disruption budgets. As to kube-scheduler, one with an empty selector is about no pod.
    pub fn budgets(&self) -> Vec<Budget<'_>> {
        let budgets = self.all(Kind::Budgets).filter_map(|object| {
            let selector = object.spec.selector.as_ref().map(requirements).filter(|all| !all.is_empty())?;
            Some(Budget { object, selector, allowed: object.status.disruptions_allowed })
        });
        budgets.collect()
    }

    /// Gives a node its limits on attached volumes.
    pub fn complete_node(&self, node: &mut Node) {
        let drivers = self.get(Kind::CsiNodes, &node.name).into_iter().flat_map(|own| &own.spec.drivers);
        let limits = drivers.filter_map(|driver| Some((driver.name.clone(), driver.allocatable.count?))).collect();
        Arc::make_mut(node.attributes.pods.get_or_insert_default()).volume_limits = limits;
    }

    /// The labels of a namespace, of which the name is known even if the namespace is not.
    pub fn namespace(&self, name: &str) -> LabelMap {
        let mut labels = self.get(Kind::Namespaces, name).map(|own| own.metadata.labels.clone()).unwrap_or_default();
        labels.insert(NAMESPACE_NAME.to_owned(), name.to_owned());
        labels
    }

    fn gang(&self, group: &Group) -> Result<Option<Gang>, Unresolved> {
        let least = |spec: &OtherSpec| match group.object.0 {
            Kind::Workloads => {
                spec.pod_groups.iter().find(|own| own.name == group.part).map(|own| own.policy.gang.min_count)
            }
            Kind::PodGroups => Some(spec.scheduling_policy.gang.min_count),
            _ => Some(spec.min_member),
        };
        let (kind, id) = &group.object;
        let least = self
            .get(*kind, id)
            .and_then(|own| least(&own.spec))
            .ok_or_else(|| Unresolved::missing(*kind, "pod group", id))?;
        Ok((least > 1).then(|| Gang { name: group.name.clone(), least }))
    }

    /// Gives a pod's `rules` the labels of its namespace, its claims and its gang, as far as those are known.
    pub fn complete_pod(&self, pod: &Pod, rules: &mut PodRules) -> Vec<Unresolved> {
        let mut faults = Vec::new();
        rules.namespace = Arc::new(self.namespace(pod.namespace()));
        rules.claims =
            pod.claims.iter().filter_map(|name| self.claim(name, pod).map_err(|it| faults.push(it)).ok()).collect();
        // The smallest claim chooses first, so it takes no volume that only a larger one needs.
        rules.claims.sort_by_cached_key(|claim| self.get(Kind::Claims, &claim.id).map(super::claims::wanted));
        rules.gang = pod.group.as_ref().and_then(|group| self.gang(group).map_err(|it| faults.push(it)).ok()?);
        faults
    }
}
