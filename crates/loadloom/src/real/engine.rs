//! Where commands run, and how a plan is carried out there.

use std::ffi::OsString;
use std::sync::{Arc, OnceLock};

use loadloom_core::{Cluster, Outcome, Policy, Shape, Sharing, Workload};
use loadloom_formats::{Problem, WorkloadFile};
use loadloom_live::{
    Backend, Interrupted, Local, Plan, Settings, Site, Slurm, Stop, Store, control, rounded_up, this_machine,
};
use loadloom_report::escape_controls;
use loadloom_report::units::counted;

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
    site: Option<Site>,
    pub(super) cluster: Arc<Cluster>,
    /// Set where another program hosts the run, and sees to signals itself.
    pub(super) interrupted: Option<Interrupted>,
}

impl Engine {
    pub(super) fn local(described: Option<Arc<Cluster>>, cores: Option<f64>) -> Self {
        Self { site: None, interrupted: None, cluster: described.unwrap_or_else(|| Arc::new(this_machine(cores))) }
    }

    pub(super) fn slurm(mut site: Site, described: Option<&Cluster>) -> Result<Self, Error> {
        Ok(Self {
            cluster: Arc::new(site.discover(described).map_err(Error::live)?),
            site: Some(site),
            interrupted: None,
        })
    }

    pub(super) fn name(&self) -> &'static str {
        if self.site.is_some() { Slurm::NAME } else { Local::NAME }
    }

    /// What a request becomes here.
    pub(super) fn grant(&self) -> fn(Shape) -> Shape {
        if self.site.is_some() { rounded_up } else { |shape| shape }
    }

    /// Refuses a task that may not run in the partition of this run, since it would be sent there all the same.
    pub(super) fn check_partitions(&self, file: &WorkloadFile) -> Result<(), Error> {
        let Some(own) = self.site.as_ref().and_then(|site| site.partition.as_ref()) else { return Ok(()) };
        let mut asked = file.workload.ids().map(|task| (task, &file.workload.constraint(task).partitions));
        asked.find(|(_, names)| !names.is_empty() && !names.contains(own)).map_or(Ok(()), |(task, names)| {
            let cause = format!("the task's partition is `{}`, and this run is in `{own}`", names.join(","));
            let cure = "give --partition; a run has only one, so put the tasks for each in a file of their own";
            Err(Error::file(file.fail(Some(task), Problem::new(escape_controls(&cause), cure))))
        })
    }

    /// Says what Slurm cannot do as it was asked.
    pub(super) fn note_limits(&self, workload: &Workload, described: Option<&Cluster>) {
        if self.site.is_none() {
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
        let mut backend: Box<dyn Backend> = match &self.site {
            Some(site) => Box::new(Slurm::new(site.clone(), cluster, &store).map_err(Error::live)?),
            None => Box::new(Local::new(cluster, [own_program()?, vec![KEEPER.into()]].concat()).map_err(Error::live)?),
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
