//! `loadloom run`

use std::path::{Path, PathBuf};

use clap::ValueHint;
use loadloom_core::Reason;
use loadloom_formats::write::{self, OutputFile};
use loadloom_formats::{Columns, Source, read_commands};
use loadloom_report::terminal;
use loadloom_report::units::{counted, duration};
use loadloom_study::Metrics;
use serde::Serialize;

use super::reading;
use super::replay::Offering;
use super::reporting::Reporting;
use super::slurm::{On, SlurmOptions};
use crate::real::{DEFAULT_STATE, RealRun, Request};
use crate::results::json;
use crate::{Error, console};

const ESTIMATED_ENERGY: &str = "the energy is an estimate from the power model and the measured use";

/// Run real commands under a policy, on this machine or on Slurm
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom run commands.txt
  loadloom run tasks.csv --policy hybrid --retries 2 --report run.html
  loadloom run tasks.csv --on slurm --partition short --right-size

The same command again resumes: it runs only the tasks that failed, were edited or never ran, and their descendants.")]
pub(super) struct Args {
    /// A task table with a `command` column, or a list of commands, one a line; `-` is standard input
    #[arg(value_hint = ValueHint::FilePath)]
    tasks: PathBuf,

    /// Where the commands run
    #[arg(long, value_name = "WHERE", value_enum, default_value = "local")]
    on: On,

    /// Split this machine into these, or use only these nodes of Slurm [default: all that is there]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    cluster: Option<PathBuf>,

    /// Your names for our columns, as in 'command=Script,id=Job'; or all names, in order, of a table with no header
    #[arg(long, value_name = "NAMES", value_parser = reading::columns)]
    columns: Option<Columns>,

    /// Like --columns, for the file of --cluster
    #[arg(long, value_name = "NAMES", value_parser = reading::columns)]
    cluster_columns: Option<Columns>,

    /// How many cores this machine is taken to have [default: as many as it has]
    #[arg(short = 'j', long, value_name = "N", conflicts_with = "cluster")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    cores: Option<u16>,

    /// The policy, as NAME or NAME:KEY=VALUE,KEY=VALUE; `loadloom policies` lists them
    #[arg(short, long, value_name = "SPEC", default_value = loadloom_policies::DEFAULT)]
    #[arg(value_parser = Offering::policies(), hide_possible_values = true)]
    policy: String,

    /// Seeds the policy's random choices
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// How often a task that fails is tried again
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=100))]
    retries: u8,

    /// Lower requests for cores and memory to what like tasks have used, in this run or an earlier one
    #[arg(long)]
    right_size: bool,

    /// The folder for the journal, the history and the tasks' output
    #[arg(long, value_name = "DIR", default_value = DEFAULT_STATE, value_hint = ValueHint::DirPath)]
    state: PathBuf,

    /// Start a new run of all tasks, rather than resume; the history is kept
    #[arg(long)]
    again: bool,

    /// Run nothing, but simulate from the history and predict the end
    #[arg(long)]
    dry_run: bool,

    /// Write where and when each task ran
    #[arg(long, value_name = "OUT.csv", value_hint = ValueHint::FilePath)]
    schedule: Option<PathBuf>,

    /// Print the metrics as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    slurm: SlurmOptions,

    #[command(flatten)]
    reporting: Reporting,
}

impl Args {
    fn prepare(&self) -> Result<RealRun, Error> {
        let (policy, site) = (self.policy.parse().map_err(Error::spec)?, self.slurm.site(self.on)?);
        if self.tasks == Path::new("-") && self.cluster.as_ref() == Some(&self.tasks) {
            return Err(Error::input("the tasks and the cluster cannot both be standard input", "put one in a file"));
        }
        let cluster = self.cluster.as_deref().map(Source::from_argument);
        let cluster = reading::cluster(cluster.as_ref(), self.cluster_columns.as_ref())?;
        let tasks = reading::read_with(&Source::from_argument(&self.tasks), self.columns.as_ref(), read_commands)?;
        console::warn(tasks.notes.messages(&tasks.name));
        let Self { cores, seed, retries, right_size, again, .. } = *self;
        let (name, state) = (self.tasks.clone(), self.state.clone());
        let request =
            Request { name, cluster, site, cores, policy, seed, retries, right_size, state, again, interrupted: None };
        RealRun::new(tasks, request)
    }
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    #[derive(Serialize)]
    struct Json<'a> {
        #[serde(flatten)]
        metrics: &'a Metrics,
        energy_estimated: bool,
    }
    let schedule = args.schedule.as_deref().map(OutputFile::new).transpose().map_err(Error::file)?;
    if schedule.as_ref().is_some_and(OutputFile::is_stdout) {
        return Err(Error::input(
            "the schedule of a run cannot go to standard output",
            "give it a name, such as out.csv",
        ));
    }
    let outputs = args.reporting.open()?;
    let setup = args.prepare()?;
    let (scenario, run) =
        if args.dry_run { setup.predict(schedule.is_some() || outputs.wanted()) } else { setup.execute() }?;
    let (headline, metrics) = (setup.title(&scenario, if args.dry_run { "predicted" } else { "run" }), &run.metrics);
    // The controller has told of each command that failed.
    console::warn(loadloom_report::unfinished(&run.outcome, |reason| !matches!(reason, Reason::Engine(_))));
    schedule.iter().try_for_each(|file| file.write(|out| write::schedule(&run.outcome, out))).map_err(Error::output)?;
    let caveat = metrics.energy_joules.map(|_| ESTIMATED_ENERGY.to_owned());
    outputs.write(|| loadloom_report::run_page(&headline, &scenario, &run).notes(caveat.clone()))?;
    let end = metrics.makespan.filter(|_| args.dry_run).map(|makespan| {
        format!("it would end about {} after it is started", duration(makespan + scenario.workload.submit_range().0))
    });
    let remarks: String =
        end.iter().chain(&caveat).map(|remark| format!("\n{}.", loadloom_report::capitalised(remark))).collect();
    match args.json {
        true => console::print(json(&Json { metrics, energy_estimated: caveat.is_some() }))?,
        false => console::print(format!("{headline}\n\n{}\n{remarks}", terminal::run(metrics).trim_end()))?,
    }
    match metrics.tasks.failed + metrics.tasks.rejected {
        unfinished if unfinished > 0 && !args.dry_run => {
            Err(Error::run(format!("{} did not finish; the same command tries again", counted(unfinished, "task"))))
        }
        _ => Ok(()),
    }
}
