//! Logs of batch systems, and public traces. Each reader turns its records into runs, and one [`log::Log`] makes the tasks.

pub(crate) mod batsim;
pub(crate) mod google;
pub(crate) mod grid_engine;
pub(crate) mod job;
pub(crate) mod local_time;
pub(crate) mod log;
pub(crate) mod lsf;
pub(crate) mod mappings;
pub(crate) mod pbs;
pub(crate) mod philly;
mod run;
