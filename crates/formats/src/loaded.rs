//! What a reader returns: the content, and what it has to say about the file.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use loadloom_core::{
    Amounts, Cluster, ClusterBuilder, DATED, HostTerms, MAX_TASKS, MachineId, MachineSpec, NodeAttributes, Resource,
    RunTimes, Span, TaskId, TaskRow, UseStep, Workload, WorkloadBuilder, WorkloadError,
};

use crate::clock::{Clock, Time};
use crate::error::quoted;
use crate::kubernetes::Daemons;
use crate::text::limits::{MAX_USE_STEPS, too_many_steps};
use crate::text::schema::is_slip;
use crate::values::Decimal;
use crate::{Error, Format, Problem};

/// The cluster for a workload that comes with none.
const DEFAULT_MACHINES: u32 = 4;
const DEFAULT_CORES: f64 = 8.0;

/// How many tasks of a cycle an error names.
const CYCLE_SHOWN: usize = 50;

/// How many skipped tasks an error can name as a missing parent.
const LEFT_OUT_KEPT: usize = 100_000;

/// Rows left out for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    /// What they were.
    pub reason: &'static str,
    /// How many.
    pub count: usize,
    /// The line of the first.
    pub first_line: u64,
}

/// What a reader left out or had doubts about.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// The rows left out, by reason.
    pub skipped: Vec<Skipped>,
    /// Warnings, each beginning with its place.
    pub warnings: Vec<String>,
    /// The spec of the policy that a cluster's own settings come to, if its file has them.
    pub scheduler: Option<String>,
    /// The other files that were read as parts of this one.
    pub included: Vec<PathBuf>,
    /// The machines that a cluster's file has as down or drained, in order.
    pub down: Vec<MachineId>,
    /// For a file of hosts without VMs, which are then its machines: what each states as a host.
    pub(crate) host_terms: Vec<HostTerms>,
    /// For a collected cluster: the first submit of its own period.
    pub(crate) first_submit: Option<f64>,
    /// Whether the tasks have only run times per machine type, so that their work is a mere mean.
    pub work_is_mean: bool,
    /// For pods among which some are part of their node.
    pub daemons: Option<Arc<Daemons>>,
    /// Why the tasks can be described and not replayed: they are of several clusters.
    pub mixed: Option<Error>,
}

impl Notes {
    /// How many rows were left out.
    pub fn skipped_count(&self) -> usize {
        self.skipped.iter().map(|skipped| skipped.count).sum()
    }

    /// The warnings, and a line for each reason for which rows of `file` were left out.
    pub fn messages(&self, file: &str) -> Vec<String> {
        let skipped = self.skipped.iter().map(|Skipped { reason, count, first_line }| match count {
            1 => format!("{file}:{first_line}: skipped 1 row: {reason}"),
            _ => format!("{file}:{first_line}: skipped {count} rows, the first here: {reason}"),
        });
        self.warnings.iter().cloned().chain(skipped).collect()
    }

    /// Takes over the warnings and the skipped rows of another part of a reader, whose reasons are its own.
    pub(crate) fn add(&mut self, other: Self) {
        self.warnings.extend(other.warnings);
        self.skipped.extend(other.skipped);
    }

    pub(crate) fn skip(&mut self, reason: &'static str, line: u64) {
        match self.skipped.iter_mut().find(|skipped| skipped.reason == reason) {
            Some(skipped) => skipped.count += 1,
            None => self.skipped.push(Skipped { reason, count: 1, first_line: line }),
        }
    }

    pub(crate) fn warn(&mut self, file: &str, line: impl Into<Option<u64>>, warning: impl AsRef<str>) {
        let line = line.into().map(|line| format!(":{line}")).unwrap_or_default();
        self.warnings.push(format!("{file}{line}: {}", warning.as_ref()));
    }
}

/// The line of each task: the tasks at which lines stop following one by one, with their lines.
#[derive(Clone, Debug, Default)]
struct LineMap(Vec<(TaskId, u64)>);

impl LineMap {
    #[inline]
    fn record(&mut self, task: TaskId, line: u64) {
        if self.0.last().is_none_or(|&(last, at)| at + (task.index() - last.index()) as u64 != line) {
            self.0.push((task, line));
        }
    }

    fn line(&self, task: TaskId) -> Option<u64> {
        let (first, line) = self.0[..self.0.partition_point(|&(first, _)| first <= task)].last()?;
        Some(line + (task.index() - first.index()) as u64)
    }
}

/// A workload, as read from a file or generated.
#[derive(Clone, Debug)]
pub struct WorkloadFile {
    /// The file's name in messages.
    pub name: String,
    /// Its format.
    pub format: Format,
    /// The tasks.
    pub workload: Arc<Workload>,
    /// What the reader has to say.
    pub notes: Notes,
    /// For a collected folder: the jobs that were pending.
    pub queue: Option<Arc<Workload>>,
    /// The machines that the file describes, and where it does so.
    pub(crate) own_cluster: Option<(Arc<Cluster>, &'static str)>,
    pub(crate) clock: Clock,
    lines: LineMap,
}

impl WorkloadFile {
    /// Wraps tasks that come from no file.
    pub fn generated(name: &str, workload: Workload) -> Self {
        let (notes, lines, (first_submit, _)) = (Notes::default(), LineMap::default(), workload.submit_range());
        Self {
            name: name.to_owned(),
            format: Format::Tasks,
            workload: Arc::new(workload),
            notes,
            queue: None,
            own_cluster: None,
            clock: Clock { first_submit, is_dated: first_submit >= DATED, ..Clock::default() },
            lines,
        }
    }

    /// The file with only a `part` of its tasks, which keep their lines.
    #[must_use]
    pub fn narrowed(self, part: Workload) -> Self {
        let (mut lines, mut all) = (LineMap::default(), self.workload.ids());
        for task in part.ids() {
            let former = all.find(|&former| self.workload.name(former) == part.name(task));
            former.and_then(|former| self.lines.line(former)).into_iter().for_each(|line| lines.record(task, line));
        }
        Self { workload: Arc::new(part), lines, ..self }
    }

    /// The error for a fault in this workload, at the line of `task`.
    pub fn fail(&self, task: Option<TaskId>, problem: Problem) -> Error {
        problem.at(&self.name, task.and_then(|task| self.lines.line(task)))
    }

    /// Refuses the tasks of several clusters; and run times that are plainly meant for machines of `cluster` and match
    /// none, so that those would get other times.
    pub fn check_replay(&self, cluster: &Cluster) -> Result<(), Error> {
        self.notes.mixed.clone().map_or(Ok(()), Err)?;
        let (sites, named) = (cluster.sites(), self.workload.input_sites());
        if let Some(name) = named.symbols().iter().find(|name| !sites.list().is_empty() && sites.find(name).is_none()) {
            let cure = loadloom_core::did_you_mean(name, sites.list().iter().map(|site| site.name.as_str()));
            let problem =
                Problem::new(format!("the input lies at {}, which is no site of the cluster", quoted(name)), cure);
            return Err(self.fail(self.workload.ids().find(|&task| named.get(task) == Some(name)), problem));
        }
        let times = RunTimes::new(&self.workload, cluster);
        let untyped: Vec<String> = times.untyped(cluster).take(1000).collect();
        for kind in times.unmatched(&self.workload).into_iter().take(1000) {
            let digits = |name: &str| name.replace(|c: char| !c.is_ascii_digit(), "");
            let near = untyped.iter().map(String::as_str).find(|name| {
                let [name, kind] = [name, kind].map(|name| name.replace(|c: char| !c.is_alphanumeric(), ""));
                digits(&name) == digits(&kind) && is_slip(&kind, &name)
            });
            if let Some(machine) = near.or(untyped.first().map(String::as_str).filter(|_| self.notes.work_is_mean)) {
                let (column, machine) = (quoted(&format!("work.{kind}")), quoted(machine));
                let cause = format!("the column {column} is for no machine, and the machine {machine} has no column");
                let cure =
                    "give a --cluster whose machines are named as the columns are after `work.`; or remove the column";
                return Err(Problem::new(cause, cure).at(&self.name, 1));
            }
        }
        Ok(())
    }

    /// A time on the workload's clock as a date, if that counts from 1970.
    pub fn date(&self, seconds: f64) -> Option<String> {
        let zone = if self.format == Format::SlurmFolder { " UTC" } else { "" };
        self.clock.date(seconds).map(|date| format!("{date}{zone}"))
    }

    /// Reads a time on the workload's clock: a date, or a duration as in a file of events.
    pub fn time(&self, text: &str) -> Result<f64, Problem> {
        self.clock.place(Time::read(Decimal::Point, text)?)
    }

    /// Makes one such machine the file's own cluster, if it can be. `origin` says where its size is from.
    pub(crate) fn set_pool(&mut self, pool: MachineSpec, origin: &'static str) {
        if let Ok(cluster) = Cluster::uniform("pool", 1, pool) {
            self.own_cluster = Some((Arc::new(cluster), origin));
        }
    }

    /// Whether the file says what machines its tasks ran on.
    pub fn describes_machines(&self) -> bool {
        self.own_cluster.is_some()
    }

    /// The machines to use when none are given, and where they come from.
    ///
    /// They are the file's own, or else four of eight cores, made larger or more if some task would not fit.
    pub fn default_cluster(&self) -> (Arc<Cluster>, &'static str) {
        if let Some((cluster, origin)) = &self.own_cluster {
            return (Arc::clone(cluster), origin);
        }
        let (mut spec, mut count) = (MachineSpec::with_cores(DEFAULT_CORES), DEFAULT_MACHINES);
        let mut attributes = NodeAttributes::default();
        for shape in self.workload.shapes() {
            let parts = if let Span::Exactly(machines) = shape.span { machines } else { 1 };
            count = count.max(parts);
            for resource in [Resource::Cores, Resource::Gpus] {
                let whole = (shape.request[resource] / u64::from(parts)).next_multiple_of(Amounts::ONE);
                spec.capacity[resource] = spec.capacity[resource].max(whole);
            }
            for (resource, name) in self.workload.resource_names().iter() {
                let most = attributes.resources.entry(name.to_owned()).or_default();
                *most = (shape.request.ticks_of(resource).div_ceil(parts.into()) as u16).max(*most);
            }
        }
        let mut machines = ClusterBuilder::default();
        let cluster = machines.add_with("node", count as usize, spec, attributes).and_then(|()| machines.build());
        (Arc::new(cluster.unwrap_or_else(|error| unreachable!("`nodes` is within the limit: {error}"))), "the default")
    }
}

/// Collects a file's tasks with their lines, and turns faults of the whole into errors at a line.
#[derive(Debug, Default)]
pub(crate) struct Collector {
    pub(crate) builder: WorkloadBuilder,
    lines: LineMap,
    /// The ids and lines of the first tasks that were skipped.
    left_out: HashMap<String, u64>,
    use_steps: usize,
}

pub(crate) fn too_large() -> Problem {
    let cause = format!(
        "the workload is past a limit: {MAX_TASKS} tasks, 500 million dependencies, or 4 GiB of text in a column"
    );
    Problem::new(cause, "split it")
}

impl Collector {
    #[inline]
    pub(crate) fn push(&mut self, row: &TaskRow<'_>, line: u64) -> Result<TaskId, Problem> {
        let task = self.builder.push(row).map_err(|_| too_large())?;
        self.lines.record(task, line);
        Ok(task)
    }

    /// Notes the id of a task that is skipped, in case another waits for it.
    #[cold]
    pub(crate) fn leave_out(&mut self, id: &str, line: u64) {
        if self.left_out.len() < LEFT_OUT_KEPT {
            self.left_out.insert(id.chars().take(1000).collect(), line);
        }
    }

    pub(crate) fn set_run_time(&mut self, task: TaskId, machine_type: &str, seconds: f64) -> Result<(), Problem> {
        self.builder.set_run_time(task, machine_type, seconds).map_err(|_| too_large())
    }

    pub(crate) fn set_use(&mut self, task: TaskId, steps: &[UseStep]) -> Result<(), Problem> {
        self.use_steps += steps.len();
        self.builder.set_use(task, steps);
        if self.use_steps > MAX_USE_STEPS { Err(too_many_steps()) } else { Ok(()) }
    }

    pub(crate) fn link(&mut self, child: TaskId, parent: &str, data: Option<f64>) -> Result<(), Problem> {
        self.builder.link(child, parent, data).map_err(|_| too_large())
    }

    pub(crate) fn finish(self, name: &str, format: Format, notes: Notes) -> Result<WorkloadFile, Error> {
        self.finish_with(name, format, notes, |_| None, |_, _| Ok(Vec::new()))
    }

    /// `split` and `imply` read the names of parents that are no ids, as for [`WorkloadBuilder::build_with`].
    pub(crate) fn finish_with(
        self,
        name: &str,
        format: Format,
        notes: Notes,
        split: impl Fn(&str) -> Option<(&str, f64)>,
        imply: impl FnOnce(&Workload, &mut Vec<(TaskId, &str)>) -> Result<Vec<(TaskId, TaskId)>, (TaskId, Problem)>,
    ) -> Result<WorkloadFile, Error> {
        if self.builder.count() == 0 {
            let Some(first) = notes.skipped.first() else {
                return Err(Problem::new("the file has no tasks", "add a row for each task").at(name, 1));
            };
            let cause = format!("no row is a usable task; this one is {}", first.reason);
            return Err(Problem::new(cause, "give a file with tasks that have run").at(name, first.first_line));
        }
        let (lines, mut fault) = (self.lines, None);
        let built = self.builder.build_with(split, |tasks, named| {
            imply(tasks, named).map_err(|found| fault = Some(found)).unwrap_or_default()
        });
        if let Some((task, problem)) = fault {
            return Err(problem.at(name, lines.line(task)));
        }
        let workload = built.map_err(|error| {
            let (task, problem) = explain(error, &lines, &self.left_out);
            problem.at(name, task.and_then(|task| lines.line(task)))
        })?;
        Ok(WorkloadFile { format, notes, lines, ..WorkloadFile::generated(name, workload) })
    }
}

fn explain(error: WorkloadError, lines: &LineMap, left_out: &HashMap<String, u64>) -> (Option<TaskId>, Problem) {
    match error {
        WorkloadError::DuplicateId { name, first, second } => {
            let cause =
                format!("duplicate id {}: it is also on line {}", quoted(&name), lines.line(first).unwrap_or(1));
            (Some(second), Problem::new(cause, "give each task its own id"))
        }
        WorkloadError::MissingParent { child, parent } if left_out.contains_key(&parent) => {
            let cause = format!("the parent {}, on line {}, has no run time", quoted(&parent), left_out[&parent]);
            (Some(child), Problem::new(cause, "give it one, which may be 0; or remove this dependency"))
        }
        WorkloadError::MissingParent { child, parent } => {
            let cause = format!("the parent {} is missing: no task has that id", quoted(&parent));
            (
                Some(child),
                Problem::new(cause, "add it, or correct the id; in `after`, spaces separate ids, as in `a b:100MiB`"),
            )
        }
        WorkloadError::Cycle(tasks) => {
            let mut names: Vec<String> = tasks.iter().take(CYCLE_SHOWN).map(|(_, name)| quoted(name)).collect();
            names.extend((tasks.len() > CYCLE_SHOWN).then(|| format!("{} more", tasks.len() - CYCLE_SHOWN)));
            names.extend(names.first().cloned());
            let cause = format!("the dependencies form a cycle: {}", names.join(" waits for "));
            (tasks.first().map(|&(task, _)| task), Problem::new(cause, "remove one of these dependencies"))
        }
        WorkloadError::TooLarge => (None, too_large()),
    }
}
