//! The vocabulary of Loadloom, the [`Policy`] trait, and the [`Ledger`] that checks and applies decisions.
//!
//! Nothing here does I/O or reads a clock: an engine tells the ledger the time and what happened, and passes its
//! events on to a policy. Items that the `loadloom` crate re-exports are a promise to users; the rest is internal.

mod cluster;
mod constraint;
mod demand;
mod findings;
mod hosts;
mod ids;
pub mod index;
mod ledger;
mod outcome;
mod policy;
mod power;
mod random;
mod recorded;
mod records;
mod resources;
mod run_times;
mod scope;
mod suggest;
mod text;
mod timeline;
mod view;
mod workload;

pub use cluster::{Change, Cluster, ClusterBuilder, ClusterError, MAX_MACHINES, MachineChange, MachineSpec, Sharing};
pub use constraint::{Constraint, Marks, Requirement, Taint, Test, Toleration};
pub use demand::{Demand, Part, Placement, Span};
pub use findings::{Findings, FindingsTable};
pub use hosts::{HostPlacer, HostRule, Hosts};
pub use ids::{MachineId, TaskId};
pub use ledger::{DecisionError, Estimates, Ledger, MissingEstimates, OpenLedger, PowerChange, Rules, Transfer};
pub use outcome::{Attempt, Outcome, Reason, State};
pub use policy::{Decision, Event, Hold, Policy};
pub use power::{CURVE_POINTS, JOULES_PER_KWH, Power, PowerState, Series};
pub use random::{Stream, seeded};
pub use recorded::Stay;
pub use resources::{Amounts, Resource};
pub use run_times::RunTimes;
pub use scope::{Members, Scope};
pub use suggest::{closest, did_you_mean};
pub use text::Symbols;
pub use timeline::Timeline;
pub use view::{Internals, MachineView, Prefer, TaskView, View};
pub use workload::{
    DATED, Edge, Fallback, Labels, MAX_SECONDS, MAX_TASKS, Precedent, Shape, TaskRow, Workload, WorkloadBuilder,
    WorkloadError, YEAR,
};
