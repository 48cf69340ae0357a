//! Kubernetes' rules on where a pod may go, for the replay and the live scheduler alike.
//!
//! [`PodRules`] are what a pod asks, and [`NodeTerms`] what a node offers. An [`Occupancy`] has the pods that are on each
//! node. A [`Survey`] of it says which nodes can take one more pod, as kube-scheduler's filters would, and which of those
//! the pod prefers.

mod occupancy;
mod preferences;
mod rules;
mod survey;
mod volumes;

pub use occupancy::{Occupancy, Pick};
pub use rules::{
    AnyOf, CORDON, CPU, Gang, HOSTNAME, LabelMap, MEMORY, NAMESPACE_NAME, NOT_READY, NodeTerms, OWNER, PODS,
    PODS_PER_MACHINE, PodRules, PodTerm, Port, Presence, Spread, UNREACHABLE, ZONE, meets_all, meets_any,
};
pub use survey::{Obstacle, Survey};
pub use volumes::{Claim, ClaimState, VolumeSource};
