//! `loadloom inspect`

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::ValueHint;
use loadloom_core::{Amounts, Resource};
use loadloom_formats::{ClusterFile, Input, Source, WorkloadFile, read_any};
use loadloom_report::escape_controls;
use loadloom_report::groups::Groups;
use loadloom_report::terminal::facts;
use loadloom_report::units::{amount, count, counted, duration, number, percent};
use loadloom_study::SCHEMA;
use loadloom_study::workload_summary::WorkloadSummary;
use serde::Serialize;

use super::groups::ByGroup;
use super::reading::Reading;
use crate::Error;
use crate::console;
use crate::results::json;

/// Describe a workload or a cluster, and say what is wrong with it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom inspect log.swf.gz
  loadloom inspect machines.toml --json")]
pub(super) struct Args {
    /// The file; `-` is standard input
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    #[command(flatten)]
    by: ByGroup,

    /// Print the description as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reading: Reading,
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    match args.reading.read(&Source::from_argument(&args.file), read_any)? {
        Input::Workload(file) => {
            console::warn(file.notes.messages(&file.name));
            let (workload, cluster) = (&file.workload, file.default_cluster().0);
            args.by.warn(workload);
            let tasks =
                Tasks::of(&file, args.by.groups(|by| by.of_log(workload, &cluster, workload.measured_from(0.0))));
            if args.json { console::print(json(&tasks)) } else { console::say(tasks.describe(&file)) }
        }
        Input::Cluster(_) if args.by.is_asked() => {
            Err(Error::input("--by groups tasks, and this is a cluster", "leave it out"))
        }
        Input::Cluster(file) => {
            console::warn(file.notes.messages(&file.name));
            console::warn(file.down_count_note());
            let machines = Machines::of(&file);
            if args.json { console::print(json(&machines)) } else { console::say(machines.describe(&file)) }
        }
    }
}

#[derive(Serialize)]
struct Tasks {
    schema: u32,
    format: &'static str,
    tasks: usize,
    skipped: usize,
    edges: usize,
    total_work: f64,
    critical_path: f64,
    core_seconds: f64,
    max_cores: f64,
    /// The most that a task asks for of each named resource.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    resources: BTreeMap<String, usize>,
    first_submit: f64,
    last_submit: f64,
    #[serde(flatten)]
    workload_summary: WorkloadSummary,
    #[serde(flatten)]
    standing: Option<super::standing::Standing>,
    #[serde(flatten)]
    groups: Groups,
}

impl Tasks {
    fn of(file: &WorkloadFile, groups: Groups) -> Self {
        let workload = &file.workload;
        let cores = |task| workload.shape(task).request.get(Resource::Cores);
        let (first_submit, last_submit) = workload.submit_range();
        let most = workload.shapes().iter().fold(Amounts::ZERO, |most, shape| most.most(&shape.request));
        let named = workload.resource_names().iter();
        Self {
            schema: SCHEMA,
            format: file.format.name(),
            tasks: workload.count(),
            skipped: file.notes.skipped_count(),
            edges: workload.edge_count(),
            total_work: workload.total_work(),
            critical_path: workload.critical_path(),
            core_seconds: workload.ids().map(|task| cores(task) * workload.work(task)).sum(),
            max_cores: workload.ids().map(cores).fold(0.0, f64::max),
            resources: named.map(|(resource, name)| (name.to_owned(), most.ticks_of(resource) as usize)).collect(),
            first_submit,
            last_submit,
            workload_summary: WorkloadSummary::of(workload),
            standing: super::standing::Standing::of(file),
            groups,
        }
    }

    fn describe(&self, file: &WorkloadFile) -> String {
        let (workload, span) = (&file.workload, self.last_submit - self.first_submit);
        let skipped =
            if self.skipped > 0 { format!(" ({} skipped)", counted(self.skipped, "row")) } else { String::new() };
        let share =
            |part: usize| (part > 0).then(|| format!("{} of the tasks", percent(part as f64 / self.tasks as f64)));
        let machines = file.describes_machines().then(|| {
            let (cluster, origin) = file.default_cluster();
            let cores = cluster.total(Resource::Cores);
            let load = if span > 0.0 {
                format!(", asked to do {} of what it can", percent(self.core_seconds / cores / span))
            } else {
                String::new()
            };
            format!("{} cores ({origin}){load}", amount(cores))
        });
        let rows = [
            ("format", Some(self.format.to_owned())),
            ("tasks", Some(format!("{}{skipped}", count(self.tasks)))),
            ("submitted", Some(if span > 0.0 { format!("over {}", duration(span)) } else { "all at once".to_owned() })),
            (
                "work",
                Some(format!(
                    "{} in all, {} a task",
                    duration(self.total_work),
                    duration(self.total_work / self.tasks as f64)
                )),
            ),
            (
                "cores",
                Some(format!(
                    "up to {} a task, {} core-hours in all",
                    amount(self.max_cores),
                    number(self.core_seconds / 3600.0)
                )),
            ),
            ("resources", listed(&self.resources).map(|most| format!("up to {most} a task"))),
            ("dependencies", (self.edges > 0).then(|| count(self.edges))),
            ("critical path", (self.edges > 0).then(|| duration(self.critical_path))),
            ("estimates", share(workload.estimate_count())),
            ("deadlines", share(workload.deadline_count())),
            ("users", Some(workload.users().symbols().count()).filter(|&users| users > 0).map(count)),
            ("machine", machines),
        ];
        let facts = facts(rows.into_iter().filter_map(|(name, value)| Some((name, value?))));
        let standing = self.standing.as_ref().map(super::standing::Standing::tables).unwrap_or_default();
        format!(
            "{facts}\n{}{standing}{}",
            loadloom_report::workload_summary(&self.workload_summary),
            self.groups.tables()
        )
    }
}

/// Each name with its count, if there is any.
fn listed(counts: &BTreeMap<String, usize>) -> Option<String> {
    let each = counts.iter().map(|(name, &number)| format!("{} ({})", escape_controls(name), count(number)));
    (!counts.is_empty()).then(|| Vec::from_iter(each).join(", "))
}

/// An unlimited total is infinite, which JSON shows as null.
#[derive(Serialize)]
struct Machines {
    schema: u32,
    format: &'static str,
    machines: usize,
    skipped: usize,
    cores: f64,
    memory: f64,
    gpus: f64,
    /// How many there are of each named resource.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    resources: BTreeMap<String, usize>,
    /// How many machines each has.
    partitions: BTreeMap<String, usize>,
    /// The policy that stands for the file's settings.
    policy: Option<String>,
}

impl Machines {
    fn of(file: &ClusterFile) -> Self {
        let [cores, memory, _, gpus] = Amounts::RESOURCES.map(|resource| file.cluster.total(resource));
        let (format, machines, skipped) = (file.format.name(), file.cluster.count(), file.notes.skipped_count());
        let mut partitions = BTreeMap::new();
        for name in file.cluster.ids().flat_map(|machine| &file.cluster.attributes(machine).partitions) {
            *partitions.entry(name.clone()).or_default() += 1;
        }
        let mut resources = BTreeMap::new();
        for (name, &count) in file.cluster.ids().flat_map(|machine| &file.cluster.attributes(machine).resources) {
            *resources.entry(name.clone()).or_default() += usize::from(count);
        }
        let policy = file.notes.scheduler.clone();
        Self { schema: SCHEMA, format, machines, skipped, cores, memory, gpus, resources, partitions, policy }
    }

    fn describe(&self, file: &ClusterFile) -> String {
        let speeds = || file.cluster.specs().iter().map(|spec| spec.speed);
        let (slowest, fastest) = (speeds().fold(f64::INFINITY, f64::min), speeds().fold(0.0, f64::max));
        let more = [
            ("resources", listed(&self.resources)),
            ("partitions", listed(&self.partitions)),
            ("policy", self.policy.clone()),
        ];
        let rows = [
            ("format", self.format.to_owned()),
            ("machines", format!("{}, of {}", count(self.machines), counted(file.cluster.specs().len(), "kind"))),
            ("cores", amount(self.cores)),
            (
                "speed",
                if slowest == fastest {
                    amount(slowest)
                } else {
                    format!("{} to {}", amount(slowest), amount(fastest))
                },
            ),
            (
                "memory",
                if self.memory.is_finite() {
                    format!("{} GiB", amount(self.memory / 1024.0))
                } else {
                    "unlimited".to_owned()
                },
            ),
            ("GPUs", amount(self.gpus)),
        ];
        facts(rows.into_iter().chain(more.into_iter().filter_map(|(name, value)| Some((name, value?)))))
    }
}
