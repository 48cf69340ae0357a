//! A node as a machine.

use std::sync::Arc;

use loadloom_core::pods::{CORDON, NOT_READY, NodeTerms, UNREACHABLE};
use loadloom_core::{Amounts, MAX_COUNT, MachineSpec, NodeAttributes, Resource, Taint, did_you_mean};

use super::objects::NodeObject;
use super::resources::{IO, Resources, extended};
use super::selectors::NODE_NAME;
use crate::Problem;
use crate::cluster::MachineRow;
use crate::values::Decimal;

/// The annotations. Each is a column of the cluster table.
const HINTS: [&str; 6] = ["speed", "io", "idle-watts", "peak-watts", "off-watts", "price-per-hour"];

/// What scheduling needs to know of a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// Its name.
    pub name: String,
    /// Its labels, and the taints that bar new pods. Being cordoned or not ready is such a taint.
    pub attributes: NodeAttributes,
    /// How policies see it.
    pub spec: MachineSpec,
    /// What is wrong with the annotations that were ignored.
    pub faults: Vec<Problem>,
}

impl NodeObject {
    fn stated_taints(&self) -> impl Iterator<Item = Taint> {
        let taints = self.spec.taints.iter();
        taints.map(|own| Taint { key: own.key.clone(), value: own.value.clone(), effect: own.effect.clone() })
    }

    /// A controller turns a cordon or a condition into a taint only after a while, so these are added here.
    fn taints(&self) -> Vec<Taint> {
        let ready = self.status.conditions.iter().find(|condition| condition.r#type == "Ready");
        let unwell = ready.filter(|ready| ready.status != "True");
        let implied = unwell.map(|ready| if ready.status == "False" { NOT_READY } else { UNREACHABLE });
        let implied = self.spec.unschedulable.then_some(CORDON).into_iter().chain(implied);
        let implied =
            implied.map(|key| Taint { key: key.to_owned(), value: String::new(), effect: "NoSchedule".to_owned() });
        let mut taints = Vec::new();
        for taint in implied.chain(self.stated_taints().filter(|taint| !taint.is_soft())) {
            if !taints.contains(&taint) {
                taints.push(taint);
            }
        }
        taints
    }
}

impl From<NodeObject> for Node {
    fn from(object: NodeObject) -> Self {
        let (mut row, mut faults) = (MachineRow::default(), Vec::new());
        for (key, value) in object.metadata.hints() {
            let read = match HINTS.contains(&key) {
                true => row.set(&key.replace('-', "_"), value, Decimal::Point),
                false => Err(Problem::new("there is no such annotation", did_you_mean(key, HINTS))),
            };
            faults.extend(read.err().map(|problem| problem.within(&format!("loadloom/{key}"))));
        }
        let status = &object.status;
        let mut allocatable =
            Resources::of(if status.allocatable.is_empty() { &status.capacity } else { &status.allocatable });
        let (io, mut capacity): (u64, Amounts) = (row.spec.capacity[Resource::Io], allocatable.amounts());
        allocatable.set(IO, io);
        capacity[Resource::Io] = io;
        let (taints, stated) = (object.taints(), object.stated_taints().collect());
        let (name, mut labels) = (object.metadata.name, object.metadata.labels);
        labels.insert(NODE_NAME.to_owned(), name.clone());
        let counted = |(name, count): (&str, u64)| (name.to_owned(), count.min(MAX_COUNT.into()) as u16);
        let resources = extended(&allocatable.0).map(counted).collect();
        let pods = Some(Arc::new(NodeTerms { allocatable: allocatable.0, taints: stated, ..NodeTerms::default() }));
        let attributes = NodeAttributes { labels, taints, resources, pods, ..NodeAttributes::default() };
        Self { name, attributes, spec: MachineSpec { capacity, ..row.spec }, faults }
    }
}
