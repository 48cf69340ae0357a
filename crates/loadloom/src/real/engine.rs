//! Where commands run, and how a plan is carried out there.

use std::ffi::OsString;
use std::sync::{Arc, OnceLock};

use loadloom_core::{Cluster, Outcome, Policy, Resource, Sharing, Workload};
use loadloom_formats::{Problem, WorkloadFile};
use loadloom_live::{
    Backend, Grant, Interrupted, Local, Plan, Settings, Site, Slurm, Stop, Store, Survey, control, find_gpus,
    rounded_up, this_machine,
};
use loadloom_report::escape_controls;
use loadloom_report::units::{amount, counted};

use super::KEEPER;
use super::view::View;
use crate::Error;
use crate::console;

static PROGRAM: OnceLock<Vec<OsString>> = OnceLock::new();

/// Says what starts the `loadloom` command, where this process is another program, such as Python.
pub fn set_program(command: Vec<OsString>) {
    PROGRAM.get_or_init(|| command);
}

/// What starts the `loadloom` command again: a program, and its first arguments.
pub(super) fn own_program() -> Result<Vec<OsString>, Error> {
    let own = || std::env::current_exe().map(|program| vec![program.into()]);
    let command = PROGRAM.get().cloned().map_or_else(own, Ok);
    command.map_err(|error| Error::run(format!("cannot find the `loadloom` program itself: {error}")))
}

/// Machines that can run commands.
pub(super) struct Engine {
    /// `None` is this machine.
    slurm: Option<Survey>,
    pub(super) cluster: Arc<Cluster>,
    /// The devices of this machine that tasks are given.
    gpus: Vec<String>,
    /// Set where another program hosts the run, and sees to signals itself.
    pub(super) interrupted: Option<Interrupted>,
}

impl Engine {
    /// GPUs are looked for only if some of the `tasks` ask for any.
    pub(super) fn local(tasks: &Workload, described: Option<Arc<Cluster>>, cores: Option<f64>) -> Result<Self, Error> {
        let wants_gpus = tasks.shapes().iter().any(|shape| shape.request[Resource::Gpus] > 0);
        let gpus = if wants_gpus { find_gpus() } else { Vec::new() };
        let cluster = described.unwrap_or_else(|| Arc::new(this_machine(cores, gpus.len())));
        let stated = cluster.total(Resource::Gpus);
        if wants_gpus && gpus.is_empty() {
            console::warn([
                "neither CUDA_VISIBLE_DEVICES nor `nvidia-smi` names a GPU, so no task is given one".to_owned()
            ]);
        } else if wants_gpus && stated > gpus.len() as f64 {
            let cause = format!("the cluster file has {} GPUs, and this machine {}", amount(stated), gpus.len());
            return Err(Error::input(
                cause,
                "lower its `gpus`; for tasks to share a GPU, have each ask for a fraction",
            ));
        }
        Ok(Self { slurm: None, cluster, gpus, interrupted: None })
    }

    pub(super) fn slurm(site: Site, file: &WorkloadFile, described: Option<&Cluster>) -> Result<Self, Error> {
        let survey = site.survey(&file.workload).map_err(|(task, error)| match task {
            Some(_) => Error::file(file.fail(task, Problem::new(escape_controls(&error.cause), error.cure))),
            None => Error::live(error),
        })?;
        let cluster = Arc::new(survey.cluster(described).map_err(Error::live)?);
        Ok(Self { slurm: Some(survey), cluster, gpus: Vec::new(), interrupted: None })
    }

    pub(super) fn name(&self) -> &'static str {
        if self.slurm.is_some() { Slurm::NAME } else { Local::NAME }
    }

    /// What a task becomes here.
    pub(super) fn grant(&self) -> Grant {
        match &self.slurm {
            Some(survey) => Grant { shape: rounded_up, partitions: survey.own_partitions().to_vec() },
            None => Grant { shape: |shape| shape, partitions: Vec::new() },
        }
    }

    /// Says what Slurm cannot do as it was asked.
    pub(super) fn note_limits(&self, workload: &Workload, described: Option<&Cluster>) {
        if self.slurm.is_none() {
            return;
        }
        let rounded = workload.ids().filter(|&task| rounded_up(*workload.shape(task)) != *workload.shape(task)).count();
        if rounded > 0 {
            console::note(format!(
                "Slurm grants whole cores, MiB and GPUs: rounded up for {}",
                counted(rounded, "task")
            ));
        }
        let mut specs = described.into_iter().flat_map(Cluster::specs);
        let unavailable = "time sharing is unavailable on Slurm, so every node is space-shared";
        match specs.any(|spec| spec.sharing == Sharing::Time || spec.switchable) {
            true => console::warn([unavailable.to_owned()]),
            false => console::note(unavailable),
        }
    }

    /// Runs what is left of the plan. After Ctrl-C or SIGTERM it ends the tasks, and then the process.
    pub(super) fn execute(
        &self,
        plan: Plan,
        store: Store,
        policy: &mut dyn Policy,
        settings: &Settings,
    ) -> Result<Outcome, Error> {
        let cluster = Arc::clone(&self.cluster);
        let mut backend: Box<dyn Backend> = match &self.slurm {
            Some(survey) => Box::new(Slurm::new(survey.clone(), cluster, &store, &settings.key).map_err(Error::live)?),
            None => {
                let keeper = [own_program()?, vec![KEEPER.into()]].concat();
                Box::new(Local::new(cluster, keeper, self.gpus.clone()).map_err(Error::live)?)
            }
        };
        let stop = self.interrupted.clone().map(Stop::hosted).map_or_else(Stop::on_signals, Ok);
        let stop = stop.map_err(|error| Error::run(format!("cannot catch signals: {error}")))?;
        let ended = control(plan, &self.cluster, policy, backend.as_mut(), &store, settings, &stop, &mut View::new());
        drop((backend, store));
        let outcome = ended.map_err(Error::live)?;
        if outcome.is_none() {
            console::note("stopped, with no task left running; the same command resumes the run");
        }
        stop.release();
        outcome.ok_or_else(|| Error::run("the run was stopped"))
    }
}
