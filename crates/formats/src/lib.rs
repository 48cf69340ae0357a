//! Reading and writing files, and generating workloads.
//!
//! Every reader reports a fault with its file, line, cause and cure, and counts the rows that it leaves out.

mod alibaba;
mod alibaba_gpu;
mod clock;
mod cluster;
mod cluster_file;
mod commands;
mod dax;
mod detect;
mod error;
mod etc;
mod foreign;
mod format;
pub mod generate;
mod hosting;
pub mod kubernetes;
mod loaded;
mod logs;
mod nextflow;
mod read;
mod sites;
mod slurm;
mod swf;
mod tasks;
mod text;
mod timetables;
mod vms;
mod vocabulary;
mod wfformat;
mod workflow;
pub mod write;

pub use cluster::read_machines;
pub use cluster_file::ClusterFile;
pub use commands::{SWEPT_COMMAND, read_commands, sweep_command};
pub use error::{Error, Problem};
pub use format::Format;
pub use loaded::{Notes, Skipped, WorkloadFile};
pub use read::{Input, read_any, read_cluster, read_workload};
pub use slurm::folder;
pub use slurm::hostlist::logged_machines;
pub use tasks::sweep::Sweep;
pub use text::columns::Columns;
pub use text::folder::files_in;
pub use text::frame::{Frame, Values};
pub use text::source::Source;
pub use text::{toml, values};
pub use timetables::{read_machine_changes, read_series};
pub use vms::table::read_use;
