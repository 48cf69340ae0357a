//! Real runs: one controller that drives any policy, a back end for each engine, and the store.
//!
//! A [`Plan`] says what is left of a task file, given the journal in the [`Store`]. [`control`] carries it out: it
//! tells the ledger what a [`Backend`] reports, and has the back end start what the policy decides. An attempt is in
//! the journal before it starts, and its end is there before anything that depends on it starts.

mod backend;
mod controller;
mod definition;
mod driver;
mod error;
mod files;
mod local;
mod past;
mod plan;
mod slurm;
mod status;
mod stop;
mod store;

pub use backend::{AttemptId, Backend, Ended, Ending, Launch, Pause, Update, Usage};
pub use controller::{MachineState, Progress, Settings, Watcher, control};
pub use driver::PolicyDriver;
pub use error::Error;
pub use local::{Local, find_gpus, keep, this_machine};
pub use plan::{Forecast, Grant, Plan, replayable};
pub use slurm::{Site, Slurm, Survey, ask_slurm, rounded_up};
pub use status::{Stage, TaskStatus, latest_run, task_statuses};
pub use stop::{Interrupted, Stop, leave_terminal};
pub use store::{Entry, Measured, RunInfo, RunKey, Status, Store, controller_of};
