//! The vocabulary of Loadloom, the [`Policy`] trait, and the [`Ledger`] that checks and applies decisions.
//!
//! Nothing here does I/O or reads a clock: a driver tells the ledger the time and what happened, and passes its
//! events on to a policy. Items that the `loadloom` crate re-exports are a promise to users; the rest is internal.

mod cluster;
mod cluster_rules;
mod constraint;
mod demand;
mod findings;
mod frequency;
mod history;
mod hosts;
mod ids;
pub mod index;
mod ledger;
mod lowered;
mod machine_change;
mod outcome;
pub mod pods;
mod policy;
mod power;
mod preemption;
mod random;
mod reason;
mod recorded;
mod rental;
mod resource_names;
mod resources;
mod run_times;
mod scope;
mod sites;
pub mod steps;
mod suggest;
mod tasks;
mod text;
mod time;
mod timeline;
mod view;
mod workload;

pub use cluster::{Cluster, ClusterBuilder, ClusterError, MAX_MACHINES, MachineSpec, Sharing};
pub use cluster_rules::{
    Association, Charged, ClusterRules, Configuration, Inferred, Limits, Outage, Partition, PreemptMode, PreemptType,
    Qos, Quota, Quotas, Reservation, Tres, TresKind,
};
pub use constraint::{Constraint, NodeAttributes, Requirement, Taint, Test, Toleration};
pub use demand::{Demand, Part, Placement, Span};
pub use findings::{Findings, FindingsTable};
pub use frequency::{Level, Load, MAX_LEVELS};
pub use hosts::{HostPlacer, HostRule, HostTerms, Hosts, MIGRATING_PACE, MIGRATION_OVERHEAD, Residence};
pub use ids::{HostId, MachineId, TaskId};
pub use ledger::{
    Availability, DecisionError, Effect, Estimates, Input, Ledger, MissingEstimates, NODES_UNAVAILABLE,
    OWN_RESERVATION, Reserved, RightSizing, Rules, START_DELAY, Suiting, Transfer,
};
pub use machine_change::{Change, MachineChange};
pub use outcome::{Outcome, Seating, Segment, UseSpan};
pub use policy::{Decision, Event, Hold, Policy};
pub use power::{CURVE_POINTS, JOULES_PER_KWH, Power, PowerState, Series};
pub use preemption::{Interruptions, Preemption, Progress};
pub use random::{Stream, seeded};
pub use reason::{Reason, State};
pub use recorded::RecordedSegment;
pub use rental::{Lease, Rental, RentedType, Wish};
pub use resource_names::ResourceNames;
pub use resources::{Amounts, MAX_COUNT, MAX_NAMED, Resource};
pub use run_times::RunTimes;
pub use scope::{Members, Scope};
pub use sites::{Link, Origin, Site, Sites, Tariff, Tariffs, Way};
pub use suggest::{closest, did_you_mean};
pub use text::Symbols;
pub use time::Time;
pub use timeline::Timeline;
pub use view::{HostView, Internals, MachineView, Prefer, TaskView, View};
pub use workload::{
    CarriedOver, DATED, Edge, Fallback, Job, JobRow, Labels, MAX_SECONDS, MAX_TASKS, PastTask, RunDetails, Shape,
    TaskRow, UseStep, Workload, WorkloadBuilder, WorkloadError, YEAR,
};
