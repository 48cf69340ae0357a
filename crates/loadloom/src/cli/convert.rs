//! `loadloom convert`

use std::path::PathBuf;

use clap::ValueHint;
use loadloom_core::Cluster;
use loadloom_formats::write;
use loadloom_formats::{Input, Source, WorkloadFile, read_any};

use super::outputs::{Target, To};
use super::reading::Reading;
use crate::Error;
use crate::console;

/// Write any workload as a task table, or any cluster as a cluster table, and say what is lost
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom convert log.swf.gz -o tasks.csv --cluster-output machines.csv
  loadloom convert jobs.xlsx --columns 'work=Duration (min),id=Job' -o tasks.parquet
  loadloom convert machines.toml")]
pub(super) struct Args {
    /// The file; `-` is standard input
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// Where to write the table; `-` is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    output: PathBuf,

    /// Also write the machines that the workload runs on when it is given none
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    cluster_output: Option<PathBuf>,

    /// How to store the tables [default: parquet for a name that ends in .parquet, and otherwise csv]
    #[arg(long, value_enum)]
    to: Option<To>,

    #[command(flatten)]
    reading: Reading,
}

fn write_cluster(target: &Target, cluster: &Cluster) -> Result<(), Error> {
    target.0.write(|out| write::cluster_as(target.1, cluster, out)).map_err(Error::output)?;
    tell(write::cluster_losses(cluster));
    Ok(())
}

fn tell(losses: Vec<String>) {
    console::warn(losses.into_iter().map(|loss| format!("lost: {loss}")));
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let target = Target::new(&args.output, args.to)?;
    let machines = args.cluster_output.as_deref().map(|path| Target::new(path, args.to)).transpose()?;
    match args.reading.read(&Source::from_argument(&args.file), read_any)? {
        Input::Workload(file) => write_tasks(&file, &target, machines.as_ref()),
        Input::Cluster(_) if machines.is_some() => {
            Err(Error::input("--cluster-output is for a workload, and this file describes machines", "use --output"))
        }
        Input::Cluster(file) => {
            console::warn(file.notes.messages(&file.name));
            let working = file.without_down(|_| false).map_err(Error::file)?;
            write_cluster(&target, &working)?;
            console::warn(file.down_note(&working));
            tell(Vec::from_iter(file.notes.scheduler.map(|policy| {
                format!(
                    "the scheduler's settings in slurm.conf have no column; to replay them, use the policy `{policy}`"
                )
            })));
            Ok(())
        }
    }
}

fn write_tasks(file: &WorkloadFile, target: &Target, machines: Option<&Target>) -> Result<(), Error> {
    file.notes.mixed.clone().map_or(Ok(()), Err).map_err(Error::file)?;
    console::warn(file.notes.messages(&file.name));
    let mut losses = write::task_losses(file, target.1);
    if machines.is_none() && file.describes_machines() {
        let origin = file.default_cluster().1;
        losses.push(format!("the machines ({origin}) are no part of a task table; write them with --cluster-output"));
    }
    target.0.write(|out| write::tasks_as(target.1, &file.workload, out)).map_err(Error::output)?;
    machines.map_or(Ok(()), |machines| write_cluster(machines, &file.default_cluster().0))?;
    tell(losses);
    Ok(())
}
