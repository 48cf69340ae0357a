//! Kubernetes' nodes and pods, as far as scheduling goes: for the reader of `kubectl get -o json`, and for the scheduler.

mod list;
mod node;
mod objects;
mod pod;
mod quantity;
mod resources;
mod selectors;

pub(crate) use list::{is_list, read};
pub use node::{CORDON, NOT_READY, Node, UNREACHABLE};
pub use objects::{NodeObject, PodObject};
pub use pod::{Hints, Needs, Phase, Pod, Port};
pub use quantity::Quantity;
pub use resources::{CPU, IO, MEMORY, PODS, Resources};
pub use selectors::AntiAffinity;
