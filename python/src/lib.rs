//! `loadloom._native`: the engine, as the Python code beside this crate uses it. `_native.pyi` has its types and docs.

mod calls;
mod consolidate;
mod decisions;
mod episode;
mod hosts;
mod input;
mod machines;
mod policy;
mod problem;
mod replay;
mod results;
mod scope;
mod task;
mod view;
mod worker;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::calls::{command, option_keys, run, sweep};
    #[pymodule_export]
    use crate::consolidate::{HostLoad, VmLoad};
    #[pymodule_export]
    use crate::decisions::{
        Decision, Enqueue, Migrate, Move, PowerOff, PowerOffHost, PowerOn, PowerOnHost, Preempt, Prefetch, Reject,
        Release, Rent, Resume, SetLevel, SetSharing, Start, WakeAt,
    };
    #[pymodule_export]
    use crate::episode::Episode;
    #[pymodule_export]
    use crate::hosts::Host;
    #[pymodule_export]
    use crate::machines::{Machine, Machines};
    #[pymodule_export]
    use crate::problem::{Assignments, SearchGoal, hypervolume, pareto_front};
    #[pymodule_export]
    use crate::replay::Replay;
    #[pymodule_export]
    use crate::results::{ComparisonResult, RunResult, SweepResult, plotly, save};
    #[pymodule_export]
    use crate::task::Task;
    #[pymodule_export]
    use crate::view::{Placement, View};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const TASK_FEATURES: [&str; 8] = crate::episode::TASK_FEATURES;
    #[pymodule_export]
    const JOB_FEATURES: [&str; 8] = crate::episode::JOB_FEATURES;
    #[pymodule_export]
    const CLUSTER_FEATURES: [&str; 5] = crate::episode::CLUSTER_FEATURES;
    #[pymodule_export]
    const MACHINE_FEATURES: [&str; 12] = crate::episode::MACHINE_FEATURES;
}
