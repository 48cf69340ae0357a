//! The nodes by name, each with the pods that count on it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use loadloom_core::Amounts;
use loadloom_formats::kubernetes::Node;

/// A node's name, or a pod's uid.
pub(crate) type Name = Rc<str>;

/// A node's name with all that is known under it. Pods can be seen before their node, and outlast it.
#[derive(Default)]
pub(crate) struct NodeState {
    pub(crate) node: Option<Node>,
    pub(crate) pods: BTreeSet<Name>,
    /// What the metrics API last measured.
    pub(crate) usage: Option<Amounts>,
}

#[derive(Default)]
pub(crate) struct Nodes {
    states: BTreeMap<Name, NodeState>,
    /// The nodes whose pods or load have changed, and those that a pod has left.
    pub(crate) changed: BTreeSet<Name>,
    pub(crate) freed: BTreeSet<Name>,
}

impl Nodes {
    pub(crate) fn get(&self, name: &str) -> Option<&NodeState> {
        self.states.get(name)
    }

    /// The pods that count on a node.
    pub(crate) fn pods(&self, name: &str) -> impl Iterator<Item = &Name> + use<'_> {
        self.get(name).into_iter().flat_map(|state| &state.pods)
    }

    /// The nodes that exist, by name.
    pub(crate) fn present(&self) -> impl Iterator<Item = (&Name, &NodeState, &Node)> {
        self.states.iter().filter_map(|(name, node_state)| Some((name, node_state, node_state.node.as_ref()?)))
    }

    /// Changes a node's state, which is made if it is new and forgotten once nothing is left of it.
    pub(crate) fn edit<T>(&mut self, name: &Name, edit: impl FnOnce(&mut NodeState) -> T) -> T {
        let node_state = self.states.entry(Rc::clone(name)).or_default();
        let result = edit(node_state);
        if node_state.node.is_none() && node_state.pods.is_empty() {
            self.states.remove(name);
        }
        self.changed.insert(Rc::clone(name));
        result
    }
}
