//! `loadloom run`

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::ValueHint;
use loadloom_core::Reason;
use loadloom_formats::write::{self, OutputFile};
use loadloom_formats::{Columns, Source, Sweep, WorkloadFile, read_commands, sweep_command};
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
  loadloom run --each 'data/*.txt' 'wc -w <{} >{.}.n' --then 'cat data/*.n >counts'
  loadloom run --each rate=0.1,0.01 --each seed=1..5 './train {rate} {seed}'
  loadloom run tasks.csv --on slurm --partition short --right-size

The same command again resumes: it runs only the tasks that failed, never ran, were edited or whose files have
changed, and their descendants.")]
pub(super) struct Args {
    /// A task table with a `command` column, or a list of commands, one a line; `-` is standard input. With --each, it may
    /// be the command itself
    #[arg(value_hint = ValueHint::FilePath)]
    tasks: PathBuf,

    /// Make a task for each value, which takes the place of {} or {NAME}: files as in 'data/*.txt', the lines of @FILE,
    /// a,b,c or 1..10. Several give every combination. {.} drops the extension, {/} the folder, and {/.} both
    #[arg(long, value_name = "[NAME=]VALUES")]
    each: Vec<String>,

    /// Run this after all the tasks that --each makes of a command
    #[arg(long, value_name = "COMMAND", requires = "each")]
    then: Option<String>,

    /// Run only the task of this id, or those of this kind or pattern, with all that they wait for; may be repeated
    #[arg(long, value_name = "TASKS")]
    only: Vec<String>,

    /// Stop the run, and the tasks that are running, as soon as one has failed for good
    #[arg(long)]
    fail_fast: bool,

    /// Go on in the background, also when the terminal closes; `loadloom status` shows how far it is
    #[arg(long, conflicts_with = "dry_run")]
    detach: bool,

    /// This is the process that --detach has started
    #[arg(long, hide = true)]
    detached: bool,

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

    /// With `suspend`, the policy may stop a task on this machine for a while, to run another
    #[arg(long, value_name = "MODE", default_value = "none", value_parser = ["none", "suspend"])]
    preemption: String,

    /// The folder for the journal, the history and the tasks' output
    #[arg(long, value_name = "DIR", default_value = DEFAULT_STATE, value_hint = ValueHint::DirPath)]
    pub(super) state: PathBuf,

    /// Start a new run of all tasks, rather than resume; the history is kept. With --only, run just those again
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
    /// Whether the run is to be left to another process.
    pub(super) fn detaches(&self) -> bool {
        self.detach && !self.detached
    }

    fn read_tasks(&self) -> Result<WorkloadFile, Error> {
        let mut sweep = Sweep::default();
        self.each.iter().try_for_each(|text| sweep.add(text)).map_err(Error::file)?;
        let is_piped = self.tasks == Path::new("-");
        let is_program = || self.tasks.metadata().is_ok_and(|about| about.is_file() && about.mode() & 0o100 != 0);
        let is_command = !sweep.is_empty() && !is_piped && (!self.tasks.exists() || self.then.is_some());
        match self.tasks.to_str() {
            Some(command) if sweep.is_in(command) || is_command && command.contains(' ') => {
                sweep_command(command, self.then.as_deref(), &sweep).map_err(Error::file)
            }
            _ if self.then.is_some() => {
                let cure = "put {} in the command; in a task table, add a row with `after` or `inputs`";
                Err(Error::input("--then follows a command that has a placeholder", cure))
            }
            _ if is_command || !sweep.is_empty() && is_program() && self.tasks.extension() != Some("csv".as_ref()) => {
                let cause = format!("{} is no task file, and as a command it has no placeholder", self.tasks.display());
                Err(Error::input(cause, "check the path, or put {} where the value goes"))
            }
            _ => {
                let source = Source::from_argument(&self.tasks);
                reading::read_with(&source, self.columns.as_ref(), |source| read_commands(source, &sweep))
            }
        }
    }

    fn prepare(&self) -> Result<RealRun, Error> {
        let (policy, site) = (self.policy.parse().map_err(Error::spec)?, self.slurm.site(self.on)?);
        if self.tasks == Path::new("-") && self.cluster.as_ref() == Some(&self.tasks) {
            return Err(Error::input("the tasks and the cluster cannot both be standard input", "put one in a file"));
        }
        let cluster = self.cluster.as_deref().map(Source::from_argument);
        let cluster = reading::cluster(cluster.as_ref(), self.cluster_columns.as_ref())?;
        let tasks = self.read_tasks()?;
        console::warn(tasks.notes.messages(&tasks.name));
        let Self { cores, seed, retries, right_size, again, fail_fast, .. } = *self;
        let (name, state, only) = (self.tasks.clone(), self.state.clone(), self.only.clone());
        let request = Request {
            name,
            cluster,
            site,
            cores,
            policy,
            seed,
            retries,
            right_size,
            state,
            again,
            only,
            fail_fast,
            preemption: self.preemption.clone(),
            interrupted: None,
        };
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
    if args.detached {
        loadloom_live::leave_terminal().map_err(|error| Error::run(format!("cannot leave the terminal: {error}")))?;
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
        false => console::say(format!("{headline}\n\n{}\n{remarks}", terminal::run(metrics).trim_end()))?,
    }
    match metrics.tasks.failed + metrics.tasks.rejected {
        unfinished if unfinished > 0 && !args.dry_run => {
            Err(Error::run(format!("{} did not finish; the same command tries again", counted(unfinished, "task"))))
        }
        _ => Ok(()),
    }
}
