//! Any online policy as a Kubernetes scheduler.
//!
//! The [`Scheduler`] does no I/O and reads no clock: it is told of nodes and pods, and gives bindings and notes. It keeps
//! exact accounts of every node, as kube-scheduler would. A policy sees a simpler picture, through a ledger, so each of
//! its choices is checked against those accounts. The `api` feature connects all that to an API server.

#[cfg(feature = "api")]
pub mod api;
mod nodes;
mod scheduler;
mod session;

pub use scheduler::{Binding, Kind, Note, Reply, Scheduler, Settings, Usage, Verdict, Wait, check_policy};
