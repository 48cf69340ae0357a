//! Kubernetes' objects, as far as scheduling goes: for the reader of `kubectl get -o json`, and for the scheduler.

mod catalog;
mod claims;
mod kinds;
mod list;
mod node;
mod objects;
mod pod;
mod quantity;
mod replay;
mod resources;
mod selectors;

pub use catalog::{Budget, Catalog, Unresolved};
pub use claims::SELECTED_NODE;
pub use kinds::{Kind, Object};
pub(crate) use list::{is_list, read};
pub use node::Node;
pub use objects::{NodeObject, OtherObject, PodObject};
pub use pod::{Group, Hints, Phase, Pod};
pub use quantity::Quantity;
pub use replay::{Daemon, Daemons};
pub use resources::Resources;
pub use selectors::NODE_NAME;
