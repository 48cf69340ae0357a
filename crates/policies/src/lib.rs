//! The scheduling policies, and the registry of their names and parameters.
//!
//! A policy is one file, built from the shared `parts`, and one line in `registry.rs`.

mod best_fit;
mod conservative;
mod consolidation;
mod earliest_finish;
mod easy;
mod edf;
mod external;
mod fcfs;
mod first_fit;
mod heft;
mod hierarchy;
mod hybrid;
mod kmeans;
mod las;
mod leasing;
mod least_connections;
mod lookahead;
mod loom;
mod min_min;
mod mipsm;
mod multifactor;
mod params;
pub mod pareto;
mod parts;
mod peft;
mod picked;
mod pinned;
mod random;
mod registry;
mod round_robin;
mod search;
mod shift;
mod sjf;
mod slurm;
mod slurm_conf;
mod spec;
mod srpt;

pub use consolidation::{Consolidate, HostLoad, VmLoad};
pub use external::{ExternalPolicy, dispatching};
pub use params::{Kind, Param};
pub use picked::PickedQueue;
pub use pinned::pinned_to;
pub use registry::{Entry, POLICIES, Unsuited};
pub use search::{Assignments, Found, SearchStats, Solver, curve_marks};
pub use slurm::settings::slurm_value;
pub use slurm::{PendingJob, Share, Standing};
pub use slurm_conf::slurm_settings;
pub use spec::{PolicySpec, SpecError};

/// The policy that runs where the user names none.
pub const DEFAULT: &str = "loom";
