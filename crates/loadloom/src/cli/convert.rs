//! `loadloom convert`

use std::path::{Path, PathBuf};

use clap::{ValueEnum, ValueHint};
use loadloom_core::Cluster;
use loadloom_formats::write::{self, Encoding, OutputFile};
use loadloom_formats::{Input, Source, WorkloadFile, read_any};

use super::console;
use super::reading::Reading;
use crate::Error;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum To {
    Csv,
    Parquet,
}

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

/// Endings that promise what is not written.
const OTHER_ENDINGS: [&str; 9] = ["xlsx", "xls", "json", "toml", "swf", "xml", "gz", "zst", "zip"];

struct Target(OutputFile, Encoding);

impl Target {
    fn new(path: &Path, to: Option<To>) -> Result<Self, Error> {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if to.is_none() && OTHER_ENDINGS.contains(&&ending[..]) {
            let cause = format!("{}: tables are written as CSV or Parquet, not as .{ending}", path.display());
            return Err(Error::input(cause, "end the name in .csv or .parquet, or give --to"));
        }
        let parquet = to.map_or(ending == "parquet" || ending == "pq", |to| to == To::Parquet);
        let encoding = if parquet { Encoding::parquet().map_err(Error::problem)? } else { Encoding::Csv };
        Ok(Self(OutputFile::new(path).map_err(Error::file)?, encoding))
    }

    fn write_cluster(&self, cluster: &Cluster) -> Result<(), Error> {
        self.0.write(|out| write::cluster_as(self.1, cluster, out)).map_err(Error::output)?;
        tell(write::cluster_losses(cluster));
        Ok(())
    }
}

fn tell(losses: Vec<String>) {
    console::warn(losses.into_iter().map(|loss| format!("lost: {loss}")));
}

fn is_same(a: &Path, b: &Path) -> bool {
    let full = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    full(a) == full(b)
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let outputs = [Some(&args.output), args.cluster_output.as_ref()];
    if args.file.is_file() && outputs.into_iter().flatten().any(|output| is_same(output, &args.file)) {
        return Err(Error::input(format!("{} would be overwritten", args.file.display()), "write to another file"));
    }
    if args.cluster_output.as_ref().is_some_and(|other| is_same(other, &args.output)) {
        return Err(Error::input("the tasks and the machines would go to the same place", "name a file for each"));
    }
    let target = Target::new(&args.output, args.to)?;
    let machines = args.cluster_output.as_deref().map(|path| Target::new(path, args.to)).transpose()?;
    match args.reading.read(&Source::from_argument(&args.file), read_any)? {
        Input::Workload(file) => write_tasks(&file, &target, machines.as_ref()),
        Input::Cluster(_) if machines.is_some() => {
            Err(Error::input("--cluster-output is for a workload, and this file describes machines", "use --output"))
        }
        Input::Cluster(file) => {
            console::warn(file.notes.messages(&file.name));
            target.write_cluster(&file.cluster)?;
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
    console::warn(file.notes.messages(&file.name));
    let mut losses = write::task_losses(file, target.1);
    if machines.is_none() && file.describes_machines() {
        let origin = file.default_cluster().1;
        losses.push(format!("the machines ({origin}) are no part of a task table; write them with --cluster-output"));
    }
    target.0.write(|out| write::tasks_as(target.1, &file.workload, out)).map_err(Error::output)?;
    machines.map_or(Ok(()), |machines| machines.write_cluster(&file.default_cluster().0))?;
    tell(losses);
    Ok(())
}
