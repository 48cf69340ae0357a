//! The arguments that every command that replays a workload takes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use clap::{Arg, ValueEnum, ValueHint};
use loadloom_core::{MissingEstimates, Resource, RunTimes};
use loadloom_formats::{Columns, Format, Source, read_workload};
use loadloom_policies::POLICIES;
use loadloom_report::units::{amount, count, counted};
use loadloom_study::Scenario;

use super::conditions::Conditions;
use super::console;
use super::progress::with_progress;
use super::reading::{self, Reading};
use crate::simulation::idle_options;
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

#[derive(Clone, Copy, ValueEnum)]
enum Missing {
    Exact,
    Learned,
}

#[derive(clap::Args)]
pub(super) struct Replay {
    /// The workload: a task table (CSV or xlsx), a log, a trace or a workflow, plain or packed; `-` is standard input
    #[arg(value_hint = ValueHint::FilePath)]
    workload: PathBuf,

    /// The machines, as a table, TOML, slurm.conf or a list of nodes [default: those that the workload describes, or else 4 of 8 cores]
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

    /// Make tasks arrive X times as fast
    #[arg(long, value_name = "X", default_value_t = 1.0, allow_negative_numbers = true, help_heading = "Replay")]
    load: f64,

    /// Kill tasks that pass their time limit or their memory request
    #[arg(long, help_heading = "Replay")]
    enforce: bool,

    /// Make each estimate too high or too low by a random factor of up to this
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, allow_negative_numbers = true, help_heading = "Replay")]
    estimate_error: f64,

    /// The estimate of a task that states none: its exact work, or one learned from finished tasks [default: for a log, what its scheduler assumes, or else learned; for a table or a workflow, exact]
    #[arg(long, value_name = "SOURCE", value_enum, help_heading = "Replay")]
    missing_estimates: Option<Missing>,

    #[command(flatten)]
    conditions: Conditions,
}

pub(super) fn format(name: Option<&str>) -> Result<Option<Format>, Error> {
    name.map(str::parse).transpose().map_err(Error::problem)
}

/// Reads a file with `read`, showing that it does if that takes long.
pub(super) fn read<T>(
    path: &Path,
    read: impl FnOnce(&Source<'_>) -> Result<T, loadloom_formats::Error>,
) -> Result<T, Error> {
    read_from(&Source::from_argument(path), read)
}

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
        self.load_from(&Source::from_argument(&self.workload), cluster.as_ref())
    }

    /// The same, with these in place of the files that the arguments name.
    pub(super) fn load_from(&self, workload: &Source<'_>, cluster: Option<&Source<'_>>) -> Result<Simulation, Error> {
        let cluster = reading::cluster(cluster, self.cluster_columns.as_ref())?;
        let workload = Workload::new(self.reading.read(workload, read_workload)?);
        console::warn(workload.warnings());
        let missing = self.missing_estimates.map(|source| match source {
            Missing::Exact => MissingEstimates::Exact,
            Missing::Learned => MissingEstimates::Learned,
        });
        let simulation = Simulation { cluster, ..Simulation::new(&workload) }.seed(self.seed).load(self.load);
        let mut simulation = simulation.enforce(self.enforce).estimate_error(self.estimate_error);
        simulation.options.missing_estimates = missing;
        let mut simulation = self.conditions.apply(simulation)?;
        console::warn(simulation.read_events()?);
        Ok(simulation)
    }
}

/// What is replayed on what, in a line.
pub(super) fn headline(simulation: &Simulation, scenario: &Scenario) -> String {
    let (file, cluster) = (&simulation.workload.0, &scenario.cluster);
    let origin = if simulation.cluster.is_some() { String::new() } else { format!(" ({})", file.default_cluster().1) };
    let cores = cluster.total(Resource::Cores);
    let cores = format!("{} core{}", amount(cores), if cores == 1.0 { "" } else { "s" });
    let machines =
        if cluster.count() == 1 { cores } else { format!("{} machines with {cores}", count(cluster.count())) };
    console::tame(&format!("{}: {} on {machines}{origin}", file.name, counted(file.workload.count(), "task")))
}

/// Says what the run assumed that the input did not state, and what of the input it has no use for.
pub(super) fn note_assumptions(simulation: &Simulation, scenario: &Scenario) {
    if simulation.cluster.is_none() && !simulation.workload.0.describes_machines() {
        let cores = amount(scenario.cluster.specs()[0].capacity.get(Resource::Cores));
        let machines = counted(scenario.cluster.count(), "machine");
        console::note(format!("there is no --cluster, so the default is used: {machines} of {cores} cores"));
    }
    console::warn(simulation.cluster.as_ref().and_then(|given| given.0.down_note(&scenario.cluster)));
    console::warn(idle_options(scenario, |key| format!("--{}", key.replace('_', "-"))));
    loadloom_report::endless(&scenario.workload).into_iter().for_each(console::note);
    let unmatched = RunTimes::new(&scenario.workload, &scenario.cluster).unmatched(&scenario.workload);
    console::warn(
        unmatched.iter().take(10).map(|kind| format!("the column `work.{kind}` is ignored: no machine has that name")),
    );
    if let missing @ 1.. = scenario.assumed_estimates() {
        console::note(format!(
            "{} without an estimate got the true run time as one, which flatters policies that go by estimates; \
             see --missing-estimates",
            counted(missing, "task"),
        ));
    }
}
