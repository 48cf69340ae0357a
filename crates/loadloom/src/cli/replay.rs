//! The arguments that every command that replays a workload takes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use clap::{Arg, ValueHint};
use loadloom_core::Resource;
use loadloom_formats::{Columns, Format, Source, read_workload};
use loadloom_policies::{DEFAULT, POLICIES, PolicySpec};
use loadloom_report::units::{amount, counted};
use loadloom_study::Scenario;

use super::options::{OptionFlags, long};
use super::reading::{self, Reading};
use crate::console;
use crate::progress::with_progress;
use crate::{Error, Simulation, Workload};

/// Takes any text, and offers these words to shell completion. The command checks the text, with better messages.
#[derive(Clone)]
pub(super) struct Offering(pub(super) Vec<&'static str>);

impl Offering {
    pub(super) fn policies() -> Self {
        Self(POLICIES.iter().map(|entry| entry.name).collect())
    }

    pub(super) fn formats() -> Self {
        Self(Format::ALL.map(Format::name).to_vec())
    }
}

impl TypedValueParser for Offering {
    type Value = String;

    fn parse_ref(&self, command: &clap::Command, arg: Option<&Arg>, value: &OsStr) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(PossibleValue::new)))
    }
}

#[derive(clap::Args)]
pub(super) struct Replay {
    /// The workload: a task table (CSV or xlsx), a log, a trace or a workflow, plain or packed, or a folder from `collect`; `-` is standard input
    #[arg(value_hint = ValueHint::FilePath)]
    workload: PathBuf,

    /// The machines, as a table, TOML, slurm.conf, a list of nodes or a folder from `collect` [default: those that the workload describes, or else 4 of 8 cores]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    cluster: Option<PathBuf>,

    #[command(flatten)]
    reading: Reading,

    /// Like --columns, for the file of --cluster
    #[arg(long, value_name = "NAMES", value_parser = reading::columns, help_heading = "Input")]
    cluster_columns: Option<Columns>,

    /// Seeds random choices and the noise on estimates
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Replay")]
    seed: u64,

    #[command(flatten)]
    options: OptionFlags,
}

pub(super) fn format(name: Option<&str>) -> Result<Option<Format>, Error> {
    name.map(str::parse).transpose().map_err(Error::problem)
}

/// Reads a file with `read`, showing that it does if that takes long.
pub(super) fn read_from<T>(
    source: &Source<'_>,
    read: impl FnOnce(&Source<'_>) -> Result<T, loadloom_formats::Error>,
) -> Result<T, Error> {
    with_progress(&format!("reading {}", source.name()), 0, |_| read(source)).map_err(Error::file)
}

impl Replay {
    /// Reads the files, and tells the user what the readers have to say.
    pub(super) fn load(&self) -> Result<Simulation, Error> {
        if self.workload == Path::new("-") && self.cluster.as_ref() == Some(&self.workload) {
            return Err(Error::input(
                "the workload and the cluster cannot both be standard input",
                "put one in a file",
            ));
        }
        let cluster = self.cluster.as_deref().map(Source::from_argument);
        let cluster = reading::cluster(cluster.as_ref(), self.cluster_columns.as_ref())?;
        let workload = Workload::new(self.reading.read(&Source::from_argument(&self.workload), read_workload)?);
        console::warn(workload.warnings());
        let mut simulation =
            self.options.apply(Simulation { cluster, ..Simulation::new(&workload) }.seed(self.seed))?;
        console::warn(simulation.read_files()?);
        Ok(simulation)
    }
}

pub(super) fn given_policy(spec: Option<&str>) -> Result<Option<PolicySpec>, Error> {
    spec.map(str::parse).transpose().map_err(Error::spec)
}

/// For a question about the user's cluster: its own scheduler if it was collected, and otherwise the default.
pub(super) fn usual_policy(scenario: &Scenario) -> Result<PolicySpec, Error> {
    if scenario.cluster.rules().collected.is_some() { "slurm" } else { DEFAULT }.parse().map_err(Error::spec)
}

/// Says what the run assumed that the input did not state, and what of the input it has no use for.
pub(super) fn note_assumptions(simulation: &Simulation, scenario: &Scenario) {
    if simulation.cluster.is_none() && !simulation.workload.0.describes_machines() {
        let cores = amount(scenario.cluster.specs()[0].capacity.get(Resource::Cores));
        let machines = counted(scenario.cluster.count(), "machine");
        console::note(format!("there is no --cluster, so the default is used: {machines} of {cores} cores"));
    }
    console::warn(simulation.unused(scenario, |key| format!("--{}", long(key))));
    loadloom_report::endless(&scenario.workload).into_iter().for_each(console::note);
    if let missing @ 1.. = scenario.assumed_estimates() {
        console::note(format!(
            "{} without an estimate got the true run time as one, which flatters policies that go by estimates; \
             see --missing-estimates",
            counted(missing, "task"),
        ));
    }
}

/// Says so if the cluster lacks what the policy is about.
pub(super) fn note_idle_policy(spec: &PolicySpec, scenario: &Scenario) {
    let is_idle = spec.entry().needs_hosts && scenario.cluster.hosts().is_none();
    console::warn(is_idle.then(|| format!("`{spec}` has nothing to migrate, since the machines are no VMs on hosts")));
}
