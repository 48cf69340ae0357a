//! Runs real commands, for the command line and the Python package. It is no part of the library's API.

mod detach;
mod engine;
mod farm;
mod only;
mod view;

use std::path::PathBuf;
use std::sync::Arc;

use loadloom_core::{MissingEstimates, Preemption, Resource, TaskId};
use loadloom_formats::{Problem, SWEPT_COMMAND, WorkloadFile};
use loadloom_live::{Interrupted, Plan, RunKey, Settings, Site, Store};
use loadloom_policies::PolicySpec;
use loadloom_report::escape_controls;
use loadloom_report::units::{amount, count, counted};
use loadloom_sim::{Options, UNWATCHED};
use loadloom_study::{Run, Scenario};

pub(crate) use detach::detach;
pub use engine::set_program;
pub(crate) use farm::farm_out;

use crate::{Cluster, Error, console};
use engine::Engine;

/// The folder for the journal, the history and the tasks' output, where the user names none.
pub const DEFAULT_STATE: &str = ".loadloom";

/// The first argument with which the program is a keeper of tasks, rather than a command.
pub(crate) const KEEPER: &str = "--keep-tasks";

/// How to run.
pub struct Request {
    /// What a later run of the same tasks finds this one by: the path of their file, or the command that is swept.
    pub name: PathBuf,
    /// What this machine is split into, or which nodes of Slurm are used.
    pub cluster: Option<Cluster>,
    /// `None` is this machine.
    pub site: Option<Site>,
    /// How many cores this machine is taken to have.
    pub cores: Option<u16>,
    /// The policy.
    pub policy: PolicySpec,
    /// The seed of its random choices.
    pub seed: u64,
    /// How often a task that fails is tried again.
    pub retries: u8,
    /// Whether requests are lowered to what like tasks have used.
    pub right_size: bool,
    /// The folder for the journal, the history and the tasks' output.
    pub state: PathBuf,
    /// Whether to begin anew, rather than resume. With `only`, the run is resumed and those tasks run again.
    pub again: bool,
    /// The ids, kinds or patterns of the tasks to run, with what they wait for. None is all.
    pub only: Vec<String>,
    /// Whether the run stops once a task has failed for good.
    pub fail_fast: bool,
    /// The word for what the policy may do to a running task: `none` or `suspend`.
    pub preemption: String,
    /// Set where another program sees to signals. The run stops once this says so.
    pub interrupted: Option<Interrupted>,
}

/// Tasks and the machines for them, ready to be run or predicted.
pub struct RealRun {
    request: Request,
    file: WorkloadFile,
    /// The tasks that `only` names, in order.
    chosen: Vec<TaskId>,
    engine: Engine,
}

impl RealRun {
    /// Finds the machines, and checks that they and the policy suit the tasks.
    pub fn new(mut file: WorkloadFile, request: Request) -> Result<Self, Error> {
        if request.cores.is_some() && (request.site.is_some() || request.cluster.is_some()) {
            return Err(Error::input("--cores is for all of this machine", "give the cores in the file of --cluster"));
        }
        if request.preemption != "none" && (request.preemption != "suspend" || request.site.is_some()) {
            let cause = format!("real tasks cannot be preempted by `{}` here", escape_controls(&request.preemption));
            return Err(Error::input(cause, "give `none`, or `suspend` on this machine"));
        }
        let described = request.cluster.as_ref().map(|given| Arc::clone(&given.0.cluster));
        let mut chosen = Vec::new();
        if !request.only.is_empty() {
            let (part, named) = only::select(&file.workload, &request.only)?;
            (file, chosen) = (file.narrowed(part), named);
        }
        let mut engine = match request.site.clone() {
            Some(site) => Engine::slurm(site, &file, described.as_deref())?,
            None => Engine::local(&file.workload, described.clone(), request.cores.map(f64::from))?,
        };
        engine.interrupted.clone_from(&request.interrupted);
        engine.note_limits(&file.workload, described.as_deref());
        let checked = request.policy.check(&file.workload, &engine.cluster);
        checked.map_err(|fault| Error::file(file.fail(fault.task, Problem::new(fault.cause, fault.cure))))?;
        Ok(Self { request, file, chosen, engine })
    }

    fn key(&self, store: &Store) -> Result<RunKey, loadloom_live::Error> {
        match self.request.name.to_str().filter(|_| self.file.name == SWEPT_COMMAND) {
            Some(command) => store.key_of_command(command),
            None => store.key(&self.request.name),
        }
    }

    fn plan(&self, store: Option<&Store>, again: bool) -> Result<Plan, Error> {
        let last = store.filter(|_| !again || !self.chosen.is_empty()).map(|store| store.last_run(&self.key(store)?));
        let last = last.transpose().map_err(Error::live)?.flatten();
        if let Some(run) = last.as_ref().filter(|run| !run.has_folder) {
            console::note(format!(
                "run {} has no record of its working folder, and is taken to be of this one; if it is not, give --again",
                run.id
            ));
        }
        let redo = if again { &self.chosen[..] } else { &[] };
        Plan::new(&self.file.workload, store, last, &self.engine.grant(), redo).map_err(Error::live)
    }

    fn scenario(&self, workload: Arc<loadloom_core::Workload>, cluster: Arc<loadloom_core::Cluster>) -> Scenario {
        let Request { seed, right_size, .. } = self.request;
        let preemption = Preemption::named(&self.request.preemption).unwrap_or_default();
        let options = Options {
            seed,
            right_size,
            preemption,
            missing_estimates: Some(MissingEstimates::Learned),
            ..Options::default()
        };
        Scenario { workload, cluster, options, skipped: self.file.notes.skipped_count(), calibration: None }
    }

    /// `writes` says whether a schedule or a report is wanted, which cannot be had without times.
    pub(crate) fn predict(&self, writes: bool) -> Result<(Scenario, Run), Error> {
        let store = Store::read(&self.request.state).map_err(Error::live)?;
        let mut plan = self.plan(store.as_ref(), self.request.again)?;
        if plan.done_count() == self.file.workload.count() {
            console::note("every task has finished, so this is the prediction for --again");
            plan = self.plan(store.as_ref(), true)?;
        }
        let forecast = plan.forecast(Some(self.engine.name()));
        let scenario = self.scenario(forecast.workload, Arc::new(self.engine.cluster.without_delays()));
        let mut run =
            scenario.run(self.request.policy.build(self.request.seed).as_mut(), UNWATCHED).map_err(Error::run)?;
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

    /// Runs what is left of the tasks.
    pub fn execute(&self) -> Result<(Scenario, Run), Error> {
        let store = Store::open(&self.request.state, &|warning| console::warn([warning])).map_err(Error::live)?;
        let plan = self.plan(Some(&store), self.request.again)?;
        match (plan.done_count(), self.file.workload.count()) {
            (0, _) => {}
            (done, all) if done == all && !self.chosen.is_empty() => {
                console::note("the chosen tasks have finished already; --again runs them again");
            }
            (done, all) if done == all => console::note("every task has finished already; --again starts a new run"),
            (done, all) => {
                console::note(format!("resuming, with {} of {} finished", count(done), counted(all, "task")))
            }
        }
        if let unchecked @ 1.. = plan.unchecked_count() {
            let tasks = counted(unchecked, "finished task");
            console::note(format!("not checked against files, for lack of `inputs` and `outputs`: {tasks}"));
        }
        let Request { retries, right_size, fail_fast, .. } = self.request;
        let key = self.key(&store).map_err(Error::live)?;
        let (suspends, is_selection) = (self.request.preemption == "suspend", !self.chosen.is_empty());
        let settings = Settings { key, retries, right_size, fail_fast, suspends, is_selection };
        let mut policy = self.request.policy.build(self.request.seed);
        let outcome = self.engine.execute(plan, store, policy.as_mut(), &settings)?;
        let (workload, cluster) = outcome.input();
        let scenario = self.scenario(workload, cluster);
        let run = scenario.measure(outcome, policy.as_ref());
        Ok((scenario, run))
    }

    /// What was run on what, in a line. `verb` says what became of the tasks.
    pub fn title(&self, scenario: &Scenario, verb: &str) -> String {
        let cluster = &self.engine.cluster;
        let (cores, machines) = (cluster.total(Resource::Cores), counted(cluster.count(), "machine"));
        let cores = format!("{} core{}", amount(cores), if cores == 1.0 { "" } else { "s" });
        let (tasks, on) = (counted(scenario.workload.count(), "task"), self.engine.name());
        escape_controls(&format!(
            "{}: {tasks} {verb} on {machines} with {cores} ({on})",
            loadloom_report::file_name(&self.file.name)
        ))
    }
}
