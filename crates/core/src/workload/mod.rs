//! The tasks, stored by column. A column that no task uses takes no memory.

mod builder;
mod column;
mod graph;
mod ids;
mod job;
mod part;
mod past_task;
mod run_details;
mod terms;
mod use_steps;

pub use builder::{TaskRow, WorkloadBuilder, WorkloadError};
pub use column::Labels;
pub use graph::Edge;
pub use job::{CarriedOver, Job, JobRow};
pub use past_task::PastTask;
pub use run_details::RunDetails;
pub use use_steps::UseStep;

use std::sync::Arc;

use crate::pods::PodRules;
use crate::text::{Symbols, Texts};
use crate::{Amounts, Constraint, ResourceNames, Span, TaskId};
use column::Numbers;
use graph::Graph;
use job::JobColumns;
use use_steps::VaryingUse;

/// The most tasks in a workload.
pub const MAX_TASKS: usize = 100_000_000;

/// The largest time or amount of work that input may state.
pub const MAX_SECONDS: f64 = 1e18;

/// A year in seconds: what Slurm assumes of a job without a limit, and how long a replay goes on for endless tasks.
pub const YEAR: f64 = 365.0 * 86_400.0;

/// A time from here on, which is about three years, counts from 1970.
pub const DATED: f64 = 1e8;

/// What a policy is told, by default, about a task that states no estimate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fallback {
    /// Its work, where that is stated input, as in a table or a workflow.
    #[default]
    Work,
    /// What finished tasks like it took. The work in a log was known only afterwards.
    Learned,
    /// The time limit of its partition, or else a year: it was submitted without a limit.
    Limit,
}

/// A request, and how it may spread. Workloads have few distinct ones, so tasks share them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The total over all machines.
    pub request: Amounts,
    /// How it may spread.
    pub span: Span,
}

impl Default for Shape {
    fn default() -> Self {
        Self { request: Amounts::new([Amounts::ONE, 0, 0, 0]), span: Span::One }
    }
}

/// A checked set of tasks: ids are distinct, parents exist, and there is no cycle.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    ids: Texts,
    submit: Vec<f64>,
    work: Vec<f64>,
    /// By task, its position in `shapes`. It may end early, where the rest have the first.
    shape_of: Vec<u32>,
    shapes: Vec<Shape>,
    /// The distinct constraints, of which the first is none at all, and that of each shape. Empty if no task has one.
    constraints: Vec<Constraint>,
    constraint_of: Vec<u32>,
    estimate: Numbers,
    /// By task, and only as long as the last that has not the default.
    fallback: Vec<Fallback>,
    /// The tasks that never end by themselves, in order.
    endless: Vec<TaskId>,
    /// The tasks that last as long on any machine under any load, in order.
    services: Vec<TaskId>,
    /// In order.
    not_preemptible: Vec<TaskId>,
    used_cores: Numbers,
    used_memory: Numbers,
    /// By task, and only as long as the last whose use varies.
    varying_use: Vec<Option<VaryingUse>>,
    time_limit: Numbers,
    deadline: Numbers,
    budget: Numbers,
    input_size: Numbers,
    input_site: Labels,
    priority: Numbers,
    logged_wait: Numbers,
    job: Labels,
    kind: Labels,
    user: Labels,
    machine: Labels,
    command: Labels,
    job_columns: JobColumns,
    /// By task, and only as long as the last that is a pod.
    pods: Vec<Option<Arc<PodRules>>>,
    is_recorded: bool,
    /// By task, and only as long as the last that has any.
    run_details: Vec<RunDetails>,
    /// The machine types for which tasks state run times, and those times.
    machine_types: Symbols,
    run_times: Vec<Numbers>,
    graph: Graph,
    /// The tasks by submit time, ties in file order; empty if the file is in that order.
    arrivals: Vec<TaskId>,
    past_tasks: Vec<PastTask>,
    resource_names: ResourceNames,
}

impl Workload {
    /// How many tasks there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.work.len()
    }

    /// The tasks, in file order.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = TaskId> + ExactSizeIterator + Clone + use<> {
        (0..self.count()).map(TaskId::from_index)
    }

    /// The task that is submitted `nth`, from 0.
    #[inline]
    pub fn arrival(&self, nth: usize) -> Option<TaskId> {
        (nth < self.count()).then(|| self.arrivals.get(nth).copied().unwrap_or(TaskId::from_index(nth)))
    }

    /// The tasks by submit time, ties in file order.
    pub fn arrivals(&self) -> impl DoubleEndedIterator<Item = TaskId> + '_ {
        (0..self.count()).filter_map(|nth| self.arrival(nth))
    }

    /// The first and the last submit time.
    pub fn submit_range(&self) -> (f64, f64) {
        let submit = |task: Option<TaskId>| task.map_or(0.0, |task| self.submit(task));
        (submit(self.arrivals().next()), submit(self.arrivals().next_back()))
    }

    /// The task of this id. It looks at every task.
    pub fn find(&self, name: &str) -> Option<TaskId> {
        self.ids().find(|&task| self.name(task) == name)
    }

    /// What only a real run needs to know of the task.
    pub fn run_details(&self, task: TaskId) -> &RunDetails {
        self.run_details.get(task.index()).unwrap_or(RunDetails::NONE)
    }

    /// Whether any task has such details.
    pub fn has_run_details(&self) -> bool {
        !self.run_details.is_empty()
    }

    /// The task's id in the file.
    #[inline]
    pub fn name(&self, task: TaskId) -> &str {
        self.ids.get(task.index())
    }

    /// Seconds on the workload's own clock.
    #[inline]
    pub fn submit(&self, task: TaskId) -> f64 {
        self.submit[task.index()]
    }

    /// The true run time at speed 1.
    #[inline]
    pub fn work(&self, task: TaskId) -> f64 {
        self.work[task.index()]
    }

    /// The run time at speed 1 that the user stated.
    #[inline]
    pub fn estimate(&self, task: TaskId) -> Option<f64> {
        self.estimate.get(task)
    }

    /// Whether tasks arrive over time, rather than all at once.
    pub fn has_arrivals(&self) -> bool {
        let (first, last) = self.submit_range();
        last > first
    }

    /// What stands in for the task's estimate, if it states none.
    #[inline]
    pub fn fallback(&self, task: TaskId) -> Fallback {
        self.fallback.get(task.index()).copied().unwrap_or_default()
    }

    /// How many tasks state no estimate and have this fallback.
    pub fn fallback_count(&self, fallback: Fallback) -> usize {
        let count = |wanted: &dyn Fn(Fallback) -> bool| self.fallback.iter().filter(|&&own| wanted(own)).count();
        match fallback {
            Fallback::Work => self.count() - self.estimate_count() - count(&|own| own != Fallback::Work),
            _ => count(&|own| own == fallback),
        }
    }

    /// Whether the task never ends by itself, like a service. Its work lasts, on any machine, until a year after the
    /// last submit.
    #[inline]
    pub fn is_endless(&self, task: TaskId) -> bool {
        !self.endless.is_empty() && self.endless.binary_search(&task).is_ok()
    }

    /// Whether the task lasts for its work in seconds, on any machine and under any load. What it is denied is lost.
    #[inline]
    pub fn is_service(&self, task: TaskId) -> bool {
        !self.services.is_empty() && (self.services.len() == self.count() || self.services.binary_search(&task).is_ok())
    }

    /// How many tasks are such services.
    pub fn service_count(&self) -> usize {
        self.services.len()
    }

    /// Whether the task is the load of the machine that it names, where it starts under every policy.
    #[inline]
    pub fn is_resident(&self, task: TaskId) -> bool {
        self.is_service(task)
            && self.machine.symbol(task).is_some()
            && self.parents(task).is_empty()
            && self.children(task).is_empty()
    }

    /// Whether all tasks are, so that a policy has only VMs and hosts to decide on.
    pub fn is_all_resident(&self) -> bool {
        self.service_count() > 0 && self.ids().all(|task| self.is_resident(task))
    }

    /// Whether the task lets itself be preempted.
    #[inline]
    pub fn is_preemptible(&self, task: TaskId) -> bool {
        self.not_preemptible.is_empty() || self.not_preemptible.binary_search(&task).is_err()
    }

    /// How many tasks are endless.
    pub fn endless_count(&self) -> usize {
        self.endless.len()
    }

    /// The machine types for which some task states a run time.
    pub fn machine_types(&self) -> &Symbols {
        &self.machine_types
    }

    /// The run time that the task states for one of [`Self::machine_types`].
    #[inline]
    pub fn run_time(&self, task: TaskId, machine_type: u32) -> Option<f64> {
        self.run_times[machine_type as usize].get(task)
    }

    /// The request.
    #[inline]
    pub fn shape(&self, task: TaskId) -> &Shape {
        &self.shapes[self.shape_index(task)]
    }

    /// The position of the task's request in [`Self::shapes`].
    #[inline]
    pub fn shape_index(&self, task: TaskId) -> usize {
        self.shape_of.get(task.index()).map_or(0, |&at| at as usize)
    }

    /// The distinct requests. One that is made under several constraints is there once for each.
    pub fn shapes(&self) -> &[Shape] {
        &self.shapes
    }

    /// The named resources that tasks ask for.
    pub fn resource_names(&self) -> &ResourceNames {
        &self.resource_names
    }

    /// What the task asks of its machines, besides room.
    pub fn constraint(&self, task: TaskId) -> &Constraint {
        self.constraints.get(self.constraint_index(self.shape_index(task))).unwrap_or(Constraint::NONE)
    }

    /// The task's rules, if it is a pod of Kubernetes.
    #[inline]
    pub fn pod(&self, task: TaskId) -> Option<&Arc<PodRules>> {
        self.pods.get(task.index())?.as_ref()
    }

    /// Whether any task is one.
    pub fn has_pods(&self) -> bool {
        !self.pods.is_empty()
    }

    /// The distinct constraints. There is at least one.
    pub(crate) fn constraints(&self) -> &[Constraint] {
        if self.constraints.is_empty() { std::slice::from_ref(Constraint::NONE) } else { &self.constraints }
    }

    /// The position in [`Self::constraints`] for a position in [`Self::shapes`].
    pub(crate) fn constraint_index(&self, shape: usize) -> usize {
        self.constraint_of.get(shape).map_or(0, |&at| at as usize)
    }

    /// Seconds that the task may run.
    #[inline]
    pub fn time_limit(&self, task: TaskId) -> Option<f64> {
        self.time_limit.get(task)
    }

    /// Seconds after its submit by which the task should end.
    #[inline]
    pub fn deadline(&self, task: TaskId) -> Option<f64> {
        self.deadline.get(task)
    }

    /// Higher goes first; 0 by default.
    #[inline]
    pub fn priority(&self, task: TaskId) -> f64 {
        self.priority.get(task).unwrap_or(0.0)
    }

    /// The wait that the task's log recorded. Policies never see it.
    pub fn logged_wait(&self, task: TaskId) -> Option<f64> {
        self.logged_wait.get(task)
    }

    /// How many tasks have a logged wait.
    pub fn logged_wait_count(&self) -> usize {
        self.logged_wait.count()
    }

    /// The job of each task.
    pub fn jobs(&self) -> &Labels {
        &self.job
    }

    /// The kind of each task.
    pub fn kinds(&self) -> &Labels {
        &self.kind
    }

    /// The user of each task.
    pub fn users(&self) -> &Labels {
        &self.user
    }

    /// The name of the machine that each task is pinned to.
    pub fn pins(&self) -> &Labels {
        &self.machine
    }

    /// The command of each task.
    pub fn commands(&self) -> &Labels {
        &self.command
    }

    /// How many tasks state an estimate.
    pub fn estimate_count(&self) -> usize {
        self.estimate.count()
    }

    /// How many tasks have a deadline.
    pub fn deadline_count(&self) -> usize {
        self.deadline.count()
    }

    /// Whether any task states a priority.
    pub fn has_priorities(&self) -> bool {
        self.priority.count() > 0
    }

    /// The edges from the task's parents.
    #[inline]
    pub fn parents(&self, task: TaskId) -> &[Edge] {
        self.graph.parents.of(task)
    }

    /// The edges to the task's children, in file order.
    #[inline]
    pub fn children(&self, task: TaskId) -> &[Edge] {
        self.graph.children.of(task)
    }

    /// How many dependencies there are.
    #[inline]
    pub fn edge_count(&self) -> usize {
        self.graph.parents.count()
    }

    /// Whether any parent sends data to a child.
    pub fn has_data(&self) -> bool {
        self.edge_count() > 0 && self.ids().any(|task| self.parents(task).iter().any(|edge| edge.data > 0.0))
    }

    /// Whether any task has an input, or gets data from a parent.
    pub fn needs_data(&self) -> bool {
        self.input_size.count() > 0 || self.has_data()
    }

    /// The MiB that the task reads from a site's storage before it starts.
    #[inline]
    pub fn input_size(&self, task: TaskId) -> f64 {
        self.input_size.get(task).unwrap_or(0.0)
    }

    /// The site at which each task's input lies.
    pub fn input_sites(&self) -> &Labels {
        &self.input_site
    }

    /// The tasks, each after all its parents.
    pub fn topological(&self) -> impl DoubleEndedIterator<Item = TaskId> + '_ {
        let order = self.graph.order();
        self.ids().map(|task| order.get(task.index()).copied().unwrap_or(task))
    }

    /// The sum of all work.
    pub fn total_work(&self) -> f64 {
        self.work.iter().sum()
    }

    /// The longest chain of work: at speed 1, with free transfers and no submit times.
    pub fn critical_path(&self) -> f64 {
        self.chain_lengths().into_iter().fold(0.0, f64::max)
    }

    /// For each task, the most work on a chain that ends with it.
    fn chain_lengths(&self) -> Vec<f64> {
        let mut end = vec![0.0; self.count()];
        // The order of the file is the quicker to walk.
        let order = if self.graph.parents_come_first { &[] } else { self.graph.order() };
        for task in self.ids().map(|task| order.get(task.index()).copied().unwrap_or(task)) {
            let start = self.parents(task).iter().map(|edge| end[edge.task.index()]).fold(0.0, f64::max);
            end[task.index()] = start + self.work(task);
        }
        end
    }
}
