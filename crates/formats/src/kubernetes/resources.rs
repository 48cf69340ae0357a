//! What a pod requests, summed as kube-scheduler sums it.

use std::collections::BTreeMap;

use loadloom_core::pods::{CPU, MEMORY, PODS};
use loadloom_core::{Amounts, Resource};

use super::Quantity;
use super::objects::{Container, PodObject, Quantities, Requirements};

/// Our own resource, in millionths of a MiB/s. A node that does not state it has no limit.
pub(super) const IO: &str = "loadloom/io";

/// Whole numbers of each resource, by name. None is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources(pub(super) BTreeMap<String, u64>);

fn is_gpu(name: &str) -> bool {
    name.ends_with("/gpu") || ["gpu.intel.com/i915", "gpu.intel.com/xe"].contains(&name)
}

/// The extended resources other than GPUs, such as MIG slices. They are whole numbers, and have a domain.
pub(super) fn extended(amounts: &BTreeMap<String, u64>) -> impl Iterator<Item = (&str, u64)> {
    amounts
        .iter()
        .map(|(name, &count)| (&name[..], count))
        .filter(|&(name, _)| name.contains('/') && name != IO && !is_gpu(name))
}

impl Resources {
    /// Rounds each quantity up.
    pub fn of(quantities: &BTreeMap<String, Quantity>) -> Self {
        let mut resources = Self::default();
        for (name, quantity) in quantities {
            let whole = if name == CPU { quantity.thousandths() } else { quantity.thousandths().div_ceil(1000) };
            resources.set(name, whole.min(i64::MAX as u128) as u64);
        }
        resources
    }

    pub(super) fn set(&mut self, name: &str, amount: u64) {
        if amount > 0 {
            self.0.insert(name.to_owned(), amount);
        }
    }

    fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, &amount)| (name.as_str(), amount))
    }

    /// The CPU, memory, I/O and GPUs, as policies see them. Memory rounds down, so that pods which fit a node in bytes also fit it in ticks.
    pub fn amounts(&self) -> Amounts {
        let wide = |name| u128::from(self.get(name));
        let gpus: u128 = self.iter().filter(|(name, _)| is_gpu(name)).map(|(_, count)| u128::from(count)).sum();
        let one = u128::from(Amounts::ONE);
        let mebibyte = u128::from(Amounts::ticks(Resource::Memory, 1.0));
        let ticks = [wide(CPU) * one / 1000, (wide(MEMORY) * mebibyte) >> 20, wide(IO), gpus * one];
        let most = Amounts::RESOURCES.map(|resource| Amounts::ticks(resource, Amounts::limit(resource)));
        Amounts::new(std::array::from_fn(|i| ticks[i].min(most[i].into()) as u64))
    }
}

fn merge(into: &mut Quantities, from: &Quantities, combine: fn(Quantity, Quantity) -> Quantity) {
    for (name, &quantity) in from {
        let own = into.entry(name.clone()).or_default();
        *own = combine(*own, quantity);
    }
}

impl Container {
    /// Whether this init container runs on beside the others.
    pub(super) fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl PodObject {
    /// A limit stands in for a missing request.
    fn held_by(&self, container: &Container) -> Quantities {
        let mut held = container.resources.limits.clone();
        held.extend(container.resources.requests.clone());
        let mut statuses = self.status.container_statuses.iter().chain(&self.status.init_container_statuses);
        if let Some(status) = statuses.find(|status| status.name == container.name) {
            self.count_resize(&mut held, status.resources.as_ref(), &status.allocated_resources);
        }
        held
    }

    /// During a resize, what is `held` is the most of what is wanted, `applied` and `allocated`. What the node can never
    /// grant does not count.
    fn count_resize(&self, held: &mut Quantities, applied: Option<&Requirements>, allocated: &Quantities) {
        if let Some(applied) = applied {
            let mut conditions = self.status.conditions.iter();
            if conditions.any(|condition| condition.r#type == "PodResizePending" && condition.reason == "Infeasible") {
                held.clear();
            }
            merge(held, &applied.requests, Quantity::max);
            merge(held, allocated, Quantity::max);
        }
    }

    /// The most that the pod needs at any one time. Init containers run one by one, each beside the sidecars before it.
    pub(super) fn requests(&self) -> Resources {
        let (mut running, mut peak) = (Quantities::new(), Quantities::new());
        for container in &self.spec.init_containers {
            let mut held = self.held_by(container);
            merge(&mut held, &running, Quantity::plus);
            merge(&mut peak, &held, Quantity::max);
            if container.is_sidecar() {
                running = held;
            }
        }
        self.spec.containers.iter().for_each(|container| merge(&mut running, &self.held_by(container), Quantity::plus));
        merge(&mut peak, &running, Quantity::max);
        // What is stated for the whole pod replaces the containers' sum.
        let mut whole = self.spec.resources.requests.clone();
        self.count_resize(&mut whole, self.status.resources.as_ref(), &self.status.allocated_resources);
        peak.extend(
            self.spec.resources.requests.keys().map(|name| (name.clone(), whole.remove(name).unwrap_or_default())),
        );
        merge(&mut peak, &self.spec.overhead, Quantity::plus);
        let mut resources = Resources::of(&peak);
        resources.set(PODS, 1);
        resources
    }
}
