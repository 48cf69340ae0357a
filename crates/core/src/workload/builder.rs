//! Collects tasks one by one, and checks what only the whole workload can show.

use std::sync::Arc;

use super::column::Numbers;
use super::graph::{Edge, Graph};
use super::ids::IdIndex;
use super::{Fallback, MAX_TASKS, RunDetails, Shape, Workload, YEAR};
use crate::pods::PodRules;
use crate::text::{Distinct, TextFull, Texts, ascends};
use crate::{Constraint, ResourceNames, TaskId, Time};

/// The most dependencies in a workload.
const MAX_EDGES: usize = 500_000_000;

/// One task, as a reader found it. Numbers must be finite and, but for the priority, not negative. Empty text is absent.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "the fields are the columns of the task table")]
pub struct TaskRow<'a> {
    pub id: &'a str,
    pub job: &'a str,
    pub kind: &'a str,
    pub user: &'a str,
    pub machine: &'a str,
    pub command: &'a str,
    pub input_site: &'a str,
    pub submit: f64,
    pub work: f64,
    pub shape: Shape,
    pub estimate: Option<f64>,
    pub fallback: Fallback,
    pub endless: bool,
    pub service: bool,
    pub forbids_preemption: bool,
    pub used_cores: Option<f64>,
    pub used_memory: Option<f64>,
    pub time_limit: Option<f64>,
    pub deadline: Option<f64>,
    pub budget: Option<f64>,
    pub input_size: Option<f64>,
    pub priority: Option<f64>,
    pub output: Option<f64>,
    pub logged_wait: Option<f64>,
    pub pod: Option<&'a Arc<PodRules>>,
}

/// Why tasks do not make a workload.
#[derive(Clone, Debug, PartialEq)]
pub enum WorkloadError {
    /// Two tasks share an id.
    DuplicateId {
        /// The id.
        name: String,
        /// The first task that has it.
        first: TaskId,
        /// The second.
        second: TaskId,
    },
    /// A task waits for one that does not exist.
    MissingParent {
        /// The task that waits.
        child: TaskId,
        /// The id that it names.
        parent: String,
    },
    /// Each of these tasks waits for the next, and the last for the first.
    Cycle(Vec<(TaskId, String)>),
    /// Past the limit on tasks, dependencies or text.
    TooLarge,
}

impl From<TextFull> for WorkloadError {
    fn from(_: TextFull) -> Self {
        Self::TooLarge
    }
}

/// Collects tasks into a [`Workload`].
#[derive(Debug, Default)]
pub struct WorkloadBuilder {
    pub(super) tasks: Workload,
    shapes: Distinct<Shape>,
    constraints: Distinct<Constraint>,
    /// By task, and only as long as the last that has one.
    constraint_of: Vec<u32>,
    output: Numbers,
    parent_names: Texts,
    /// For each parent name, the child and the edge's own data size.
    links: Vec<(TaskId, Option<f64>)>,
    /// Whether the ids have ceased to ascend.
    ids_unordered: bool,
}

impl WorkloadBuilder {
    /// How many tasks have been added.
    pub fn count(&self) -> usize {
        self.tasks.count()
    }

    /// The ids of the tasks so far.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tasks.ids().map(|task| self.tasks.name(task))
    }

    /// Adds a task.
    #[inline]
    pub fn push(&mut self, row: &TaskRow<'_>) -> Result<TaskId, WorkloadError> {
        let tasks = &mut self.tasks;
        let task = TaskId::from_index(tasks.count());
        if task.index() >= MAX_TASKS {
            return Err(WorkloadError::TooLarge);
        }
        if !self.ids_unordered && task.index() > 0 {
            self.ids_unordered = !ascends(tasks.ids.bytes(task.index() - 1), row.id.as_bytes());
        }
        tasks.append(row, self.shapes.intern(&row.shape))?;
        self.output.set(task, row.output);
        Ok(task)
    }

    /// The names of the resources that requests count besides cores, memory, I/O and GPUs.
    pub fn resource_names(&mut self) -> &mut ResourceNames {
        &mut self.tasks.resource_names
    }

    /// Changes when a task is submitted.
    pub fn set_submit(&mut self, task: TaskId, submit: f64) {
        self.tasks.submit[task.index()] = submit;
    }

    /// Gives the task added last a run time on machines of one type.
    pub fn set_run_time(&mut self, task: TaskId, machine_type: &str, seconds: f64) -> Result<(), WorkloadError> {
        let at = self.tasks.machine_types.intern(machine_type)? as usize;
        self.tasks.run_times.resize_with(self.tasks.machine_types.count(), Numbers::default);
        self.tasks.run_times[at].set(task, Some(seconds + 0.0));
        Ok(())
    }

    /// Lets a task use only the machines that meet `constraint`.
    pub fn constrain(&mut self, task: TaskId, constraint: Constraint) {
        if constraint == *Constraint::NONE {
            return;
        }
        if self.constraint_of.is_empty() {
            self.constraints.intern(Constraint::NONE);
        }
        self.constraint_of.resize(self.constraint_of.len().max(task.index() + 1), 0);
        self.constraint_of[task.index()] = self.constraints.intern(&constraint);
    }

    /// Gives the task added last what only a real run needs to know.
    pub fn set_run_details(&mut self, task: TaskId, details: RunDetails) {
        if details != *RunDetails::NONE {
            self.tasks.run_details.resize_with(task.index(), RunDetails::default);
            self.tasks.run_details.push(details);
        }
    }

    /// Makes `child` wait for the task called `parent`, which may be added later. Without `data`, the edge carries
    /// the parent's output.
    pub fn link(&mut self, child: TaskId, parent: &str, data: Option<f64>) -> Result<(), WorkloadError> {
        if self.links.len() >= MAX_EDGES {
            return Err(WorkloadError::TooLarge);
        }
        self.parent_names.push(parent)?;
        self.links.push((child, data));
        Ok(())
    }

    /// Checks that the ids are distinct, and gives each link as a child with the edge to its parent.
    fn edges(
        &self,
        split: impl Fn(&str) -> Option<(&str, f64)>,
        imply: impl FnOnce(&Workload, &mut Vec<(TaskId, &str)>) -> Vec<(TaskId, TaskId)>,
    ) -> Result<Vec<(TaskId, Edge)>, WorkloadError> {
        let repeated = |[first, second]: [TaskId; 2]| WorkloadError::DuplicateId {
            name: self.tasks.name(first).to_owned(),
            first,
            second,
        };
        let index = IdIndex::new(&self.tasks.ids, !self.ids_unordered).map_err(repeated)?;
        let hints = index.hints(&self.parent_names, self.links.iter().map(|&(child, _)| child));
        let (mut edges, mut unknown) = (Vec::with_capacity(self.links.len()), Vec::new());
        let edge = |task, data: Option<f64>| Edge { task, data: data.or(self.output.get(task)).unwrap_or(0.0) };
        for (at, (&(child, data), hint)) in self.links.iter().zip(hints).enumerate() {
            let name = self.parent_names.get(at);
            let sized = || split(name).and_then(|(id, size)| Some((index.find(id, hint)?, Some(size))));
            match index.find(name, hint).map(|parent| (parent, data)).or_else(sized) {
                Some((parent, data)) => edges.push((child, edge(parent, data))),
                None => unknown.push((child, name)),
            }
        }
        edges.extend(imply(&self.tasks, &mut unknown).into_iter().map(|(child, parent)| (child, edge(parent, None))));
        match unknown.first() {
            Some(&(child, name)) => Err(WorkloadError::MissingParent { child, parent: name.to_owned() }),
            None => Ok(edges),
        }
    }

    /// Checks the tasks and returns them.
    pub fn build(self) -> Result<Workload, WorkloadError> {
        self.build_with(|_| None, |_, _| Vec::new())
    }

    /// Like [`Self::build`]. A parent name that is no task's id is given to `split`, which may read it as an id and a
    /// data size. So an id that looks like both is an id.
    ///
    /// `imply` gets the tasks, and each child with a parent name that is neither. It takes out those that it can read,
    /// and gives further dependencies as a child and its parent.
    pub fn build_with(
        self,
        split: impl Fn(&str) -> Option<(&str, f64)>,
        imply: impl FnOnce(&Workload, &mut Vec<(TaskId, &str)>) -> Vec<(TaskId, TaskId)>,
    ) -> Result<Workload, WorkloadError> {
        let edges = self.edges(split, imply)?;
        drop((self.links, self.parent_names));
        let mut tasks = self.tasks;
        tasks.shapes = self.shapes.values;
        if !self.constraint_of.is_empty() {
            let mut pairs = Distinct::default();
            tasks.shape_of.resize(tasks.count(), 0);
            for (task, shape) in tasks.shape_of.iter_mut().enumerate() {
                *shape = pairs.intern(&(*shape, self.constraint_of.get(task).copied().unwrap_or(0)));
            }
            (tasks.shapes, tasks.constraint_of) =
                pairs.values.iter().map(|&(shape, constraint)| (tasks.shapes[shape as usize], constraint)).unzip();
            tasks.constraints = self.constraints.values;
        }
        let named = |cycle: Vec<TaskId>| cycle.into_iter().map(|task| (task, tasks.name(task).to_owned())).collect();
        tasks.graph = Graph::new(tasks.count(), edges).map_err(|cycle| WorkloadError::Cycle(named(cycle)))?;
        if !tasks.submit.is_sorted() {
            let mut keyed: Vec<_> = tasks.ids().map(|task| (Time::new(tasks.submit(task)), task)).collect();
            keyed.sort_unstable();
            tasks.arrivals = keyed.into_iter().map(|(_, task)| task).collect();
        }
        let (_, last) = tasks.submit_range();
        for task in tasks.endless.clone() {
            tasks.set_work(task, last - tasks.submit(task) + YEAR);
        }
        Ok(tasks)
    }
}

impl Workload {
    /// Fills the columns of the next task, whose request is at position `shape`.
    #[inline(always)]
    fn append(&mut self, row: &TaskRow<'_>, shape: u32) -> Result<TaskId, WorkloadError> {
        let task = TaskId::from_index(self.count());
        self.ids.push(row.id)?;
        // Adding zero turns -0 into 0.
        self.submit.push(row.submit + 0.0);
        self.work.push(row.work + 0.0);
        if shape > 0 {
            self.shape_of.resize(task.index(), 0);
            self.shape_of.push(shape);
        }
        self.estimate.set(task, row.estimate);
        if row.fallback != Fallback::Work && row.estimate.is_none() {
            self.fallback.resize(task.index(), Fallback::Work);
            self.fallback.push(row.fallback);
        }
        if row.endless {
            self.endless.push(task);
        }
        if row.service {
            self.services.push(task);
        }
        if row.forbids_preemption {
            self.not_preemptible.push(task);
        }
        if let Some(pod) = row.pod {
            self.pods.resize(task.index(), None);
            self.pods.push(Some(Arc::clone(pod)));
        }
        self.used_cores.set(task, row.used_cores);
        self.used_memory.set(task, row.used_memory);
        self.time_limit.set(task, row.time_limit);
        self.deadline.set(task, row.deadline);
        self.budget.set(task, row.budget);
        self.input_size.set(task, row.input_size);
        self.input_site.set(task, row.input_site)?;
        self.priority.set(task, row.priority);
        self.logged_wait.set(task, row.logged_wait);
        self.job.set(task, row.job)?;
        self.kind.set(task, row.kind)?;
        self.user.set(task, row.user)?;
        self.machine.set(task, row.machine)?;
        self.command.set(task, row.command)?;
        Ok(task)
    }

    /// Adds an independent task to a workload that is in use. `shape` is the position of its request, or the next.
    pub(crate) fn extend(&mut self, row: &TaskRow<'_>, shape: u32) -> Result<TaskId, WorkloadError> {
        if shape as usize == self.shapes.len() {
            self.shapes.push(row.shape);
        }
        self.append(row, shape)
    }
}
