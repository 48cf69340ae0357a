//! Replay a workload under scheduling policies, exactly and fast, and learn which serves it best.
//!
//! ```
//! use loadloom::{Cluster, Simulation, Workload};
//!
//! let workload = Workload::parse("id,work\na,10\nb,10\nc,20")?;
//! let cluster = Cluster::parse("name,cores,speed\nslow,1,1\nfast,1,2")?;
//! let simulation = Simulation::new(&workload).cluster(&cluster);
//!
//! // `a` takes 5 s on `fast`, and `c` follows it there for 10 s.
//! assert_eq!(simulation.run("fcfs")?.metrics().makespan, Some(15.0));
//! println!("{}", simulation.compare(&["fcfs", "round-robin", "max-min"], None)?);
//! # Ok::<(), loadloom::Error>(())
//! ```
//!
//! To try a policy of your own, implement [`Policy`] and pass it to [`Simulation::run_policy`].

#[doc(hidden)]
pub mod cli;
mod collect;
mod console;
mod error;
mod fork;
mod input;
mod progress;
#[doc(hidden)]
pub mod real;
mod results;
#[doc(hidden)]
pub mod scenario;
mod simulation;
mod threads;

pub use error::{Error, ErrorKind};
pub use fork::{Fork, Prediction};
pub use input::{Cluster, Workload};
pub use loadloom_core::{
    Decision, Event, HostId, HostView, MachineId, MachineView, MissingEstimates, Placement, Policy, PowerState,
    Preemption, Prefer, Resource, Sharing, State, TaskId, TaskView, View,
};
pub use loadloom_policies::{Consolidate, HostLoad, SpecError, VmLoad};
pub use loadloom_study::{Metrics, Projection, TaskCounts};
pub use results::{Comparison, Run, ScheduleRow};
pub use simulation::{OptionValue, Simulation};
#[doc(hidden)]
pub use threads::on_threads;
