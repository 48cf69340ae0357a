//! `loadloom run`

mod engine;
mod farm;
mod view;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueHint;
use loadloom_core::{MissingEstimates, Reason, Resource};
use loadloom_formats::write::{self, OutputFile};
use loadloom_formats::{Columns, Problem, Source, WorkloadFile, read_commands};
use loadloom_live::{Interrupted, Plan, Settings, Store};
use loadloom_policies::{Guest, PolicySpec};
use loadloom_report::terminal;
use loadloom_report::units::{amount, count, counted, duration};
use loadloom_sim::Options;
use loadloom_study::{Metrics, Run, Scenario};
use serde::Serialize;

pub use engine::set_program;
pub(super) use engine::{On, SlurmOptions};
pub(super) use farm::farm_out;

use super::console;
use super::reading;
use super::replay::Offering;
use super::reporting::Reporting;
use crate::Error;
use crate::results::json;
use engine::Engine;

pub(super) const DEFAULT_STATE: &str = ".loadloom";

/// The first argument with which the program is a keeper of tasks, rather than a command.
pub(super) const KEEPER: &str = "--keep-tasks";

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

/// What a real run and a dry one both start from.
struct Setup<'a> {
    args: &'a Args,
    file: WorkloadFile,
    engine: Engine,
    spec: PolicySpec,
}

impl<'a> Setup<'a> {
    fn new(args: &'a Args, tasks: &Source<'_>, cluster: Option<&Source<'_>>) -> Result<Self, Error> {
        let (spec, site) = (args.policy.parse::<PolicySpec>().map_err(Error::spec)?, args.slurm.site(args.on)?);
        if site.is_some() && args.cores.is_some() {
            return Err(Error::input("--cores is for this machine", "on Slurm, limit the nodes with --cluster"));
        }
        if args.tasks == Path::new("-") && args.cluster.as_ref() == Some(&args.tasks) {
            return Err(Error::input("the tasks and the cluster cannot both be standard input", "put one in a file"));
        }
        let described = reading::cluster(cluster, args.cluster_columns.as_ref())?;
        let described = described.map(|file| file.0.cluster);
        let file = reading::read_with(tasks, args.columns.as_ref(), read_commands)?;
        console::warn(file.notes.messages(&file.name));
        let engine = match site {
            Some(site) => Engine::slurm(site, described.as_deref())?,
            None => Engine::local(described.clone(), args.cores.map(f64::from)),
        };
        engine.check_partitions(&file)?;
        engine.note_limits(&file.workload, described.as_deref());
        let unsuited = |task, cause, cure| Error::file(file.fail(task, Problem::new(cause, cure)));
        spec.check(&file.workload, &engine.cluster).map_err(|fault| unsuited(fault.task, fault.cause, fault.cure))?;
        Ok(Self { args, file, engine, spec })
    }

    fn plan(&self, store: Option<&Store>, again: bool) -> Result<Plan, Error> {
        let last = store.filter(|_| !again).map(|store| store.last_run(&store.key(&self.args.tasks)?));
        let last = last.transpose().map_err(Error::live)?.flatten();
        if let Some(run) = last.as_ref().filter(|run| !run.has_folder) {
            console::note(format!(
                "run {} has no record of its working folder, and is taken to be of this one; if it is not, give --again",
                run.id
            ));
        }
        Plan::new(&self.file.workload, store, last, self.engine.grant()).map_err(Error::live)
    }

    fn scenario(&self, workload: Arc<loadloom_core::Workload>, cluster: Arc<loadloom_core::Cluster>) -> Scenario {
        let Args { seed, right_size, .. } = *self.args;
        let options =
            Options { seed, right_size, missing_estimates: Some(MissingEstimates::Learned), ..Options::default() };
        Scenario { workload, cluster, options, skipped: self.file.notes.skipped_count() }
    }

    /// `writes` says whether a schedule or a report is wanted, which cannot be had without times.
    fn predict(&self, writes: bool) -> Result<(Scenario, Run), Error> {
        let store = Store::read(&self.args.state).map_err(Error::live)?;
        let mut plan = self.plan(store.as_ref(), self.args.again)?;
        if plan.done_count() == self.file.workload.count() {
            console::note("every task has finished, so this is the prediction for --again");
            plan = self.plan(store.as_ref(), true)?;
        }
        let forecast = plan.forecast(Some(self.engine.name()));
        let scenario = self.scenario(forecast.workload, Arc::new(self.engine.cluster.without_delays()));
        let mut run = scenario.run(self.spec.build(self.args.seed).as_mut(), &|_| {}).map_err(Error::run)?;
        if forecast.unknown > 0 {
            let cause = format!(
                "no time can be predicted: there is no history and no estimate for {}",
                counted(forecast.unknown, "task")
            );
            let cure = "add an `estimate` column, or run one task of each kind first";
            if writes {
                return Err(Error::input(cause, cure));
            }
            console::warn([format!("{cause}; {cure}")]);
            run.metrics = run.metrics.counts_only();
        }
        Ok((scenario, run))
    }

    fn execute(&self) -> Result<(Scenario, Run), Error> {
        let store = Store::open(&self.args.state, &|warning| console::warn([warning])).map_err(Error::live)?;
        let plan = self.plan(Some(&store), self.args.again)?;
        match (plan.done_count(), self.file.workload.count()) {
            (0, _) => {}
            (done, all) if done == all => console::note("every task has finished already; --again starts a new run"),
            (done, all) => {
                console::note(format!("resuming, with {} of {} finished", count(done), counted(all, "task")))
            }
        }
        let Args { retries, right_size, .. } = *self.args;
        let settings = Settings { key: store.key(&self.args.tasks).map_err(Error::live)?, retries, right_size };
        let mut policy = self.spec.build(self.args.seed);
        let outcome = self.engine.execute(plan, store, policy.as_mut(), &settings)?;
        let (workload, cluster) = outcome.input();
        let scenario = self.scenario(workload, cluster);
        let run = scenario.measure(outcome, policy.as_ref());
        Ok((scenario, run))
    }

    fn headline(&self, scenario: &Scenario) -> String {
        let (cluster, verb) = (&self.engine.cluster, if self.args.dry_run { "predicted" } else { "run" });
        let (cores, machines) = (cluster.total(Resource::Cores), counted(cluster.count(), "machine"));
        let cores = format!("{} core{}", amount(cores), if cores == 1.0 { "" } else { "s" });
        let (tasks, on) = (counted(scenario.workload.count(), "task"), self.engine.name());
        console::tame(&format!("{}: {tasks} {verb} on {machines} with {cores} ({on})", self.file.name))
    }
}

/// A run for another program, which brings the input and may bring the policy. Gives the headline and the run.
pub(super) fn embedded(
    args: &Args,
    tasks: &Source<'_>,
    cluster: Option<&Source<'_>>,
    guest: Option<Guest>,
    interrupted: Interrupted,
) -> Result<(String, Scenario, Run), Error> {
    let mut setup = Setup::new(args, tasks, cluster)?;
    setup.spec = guest.map_or(setup.spec, PolicySpec::from);
    setup.engine.host = Some(interrupted);
    let (scenario, run) = setup.execute()?;
    Ok((setup.headline(&scenario), scenario, run))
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
    let (outputs, cluster) = (args.reporting.open()?, args.cluster.as_deref().map(Source::from_argument));
    let setup = Setup::new(args, &Source::from_argument(&args.tasks), cluster.as_ref())?;
    let (scenario, run) =
        if args.dry_run { setup.predict(schedule.is_some() || outputs.wanted()) } else { setup.execute() }?;
    let (headline, metrics) = (setup.headline(&scenario), &run.metrics);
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
