//! Any online policy as a Kubernetes scheduler.
//!
//! The [`Scheduler`] does no I/O and reads no clock: it is told of objects, and gives bindings, other requests and notes.
//! Its ledger holds the policy to the rules of pods, just as in a replay. The `api` feature connects all that to an API
//! server.

#[cfg(feature = "api")]
pub mod api;
mod nodes;
mod scheduler;
mod session;

pub use scheduler::{
    Binding, Condition, Note, Reply, Request, Scheduler, Settings, Usage, Verdict, Wait, check_policy,
};
