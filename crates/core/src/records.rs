//! What is known of each task's progress. The ledger writes it, and the outcome keeps it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::text::Distinct;
use crate::{
    Amounts, MachineId, Placement, PowerState, Reason, Resource, Scope, Shape, Sharing, State, TaskId, Workload,
};

/// Where a task is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    #[default]
    Unsubmitted,
    AwaitingParents,
    Ready,
    /// Sent to a machine, whose queue it joins when its data is there.
    Inbound,
    Queued,
    /// It holds its request, and runs when its data is there and its machines have booted.
    Staging,
    Running,
    /// It has left its machines, and is about to be ready again.
    Retrying,
    Over(State),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Site {
    #[default]
    Nowhere,
    /// `Record::site_index` is a machine.
    Whole,
    /// `Record::site_index` is a position in `Records::splits`.
    Split,
}

/// The part of a task's state that every start and end touches, kept to 24 bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Record {
    pub(crate) start: f64,
    pub(crate) finish: f64,
    site_index: u32,
    pub(crate) site: Site,
    pub(crate) stage: Stage,
    pub(crate) time_shared: bool,
    /// How many attempts came before this one.
    pub(crate) attempt: u8,
}

/// An attempt after which the task was tried again.
#[derive(Clone, Debug)]
pub(crate) struct Earlier {
    pub(crate) record: Record,
    pub(crate) placed: f64,
    pub(crate) size: usize,
    pub(crate) reason: Reason,
}

#[derive(Clone, Debug)]
pub(crate) struct Records {
    tasks: Vec<Record>,
    splits: Vec<Placement>,
    /// When each task's last parent ended. Empty if there are no dependencies.
    pub(crate) released: Vec<f64>,
    /// When each task that then had to wait for data or a boot took its place. Only as long as the last such task.
    staged: Vec<f64>,
    pub(crate) earlier: BTreeMap<TaskId, Vec<Earlier>>,
    /// By task: its request now, among the workload's shapes and then `lowered`. Empty without right-sizing.
    pub(crate) size_of: Vec<u32>,
    pub(crate) lowered: Distinct<(Shape, Scope)>,
    /// Each change of a machine's power state, in order of time.
    pub(crate) power: Vec<(f64, MachineId, PowerState)>,
    /// Each time that a machine went down, or came up (true).
    pub(crate) presence: Vec<(f64, MachineId, bool)>,
    /// When a task last left its machines.
    pub(crate) last_end: Option<f64>,
    pub(crate) reasons: BTreeMap<TaskId, Reason>,
    /// When a policy changed each machine's sharing, and to what.
    pub(crate) switches: BTreeMap<MachineId, Vec<(f64, Sharing)>>,
}

impl Records {
    pub(crate) fn new(tasks: usize, dependencies: bool) -> Self {
        let released = vec![0.0; if dependencies { tasks } else { 0 }];
        Self {
            tasks: vec![Record::default(); tasks],
            splits: Vec::new(),
            staged: Vec::new(),
            released,
            earlier: BTreeMap::new(),
            size_of: Vec::new(),
            lowered: Distinct::default(),
            power: Vec::new(),
            presence: Vec::new(),
            last_end: None,
            reasons: BTreeMap::new(),
            switches: BTreeMap::new(),
        }
    }

    /// Makes room for one more task, which has no parents.
    pub(crate) fn add_task(&mut self) {
        self.tasks.push(Record::default());
    }

    #[inline]
    pub(crate) fn get(&self, task: TaskId) -> &Record {
        &self.tasks[task.index()]
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, task: TaskId) -> &mut Record {
        &mut self.tasks[task.index()]
    }

    #[inline]
    pub(crate) fn set_machine(&mut self, task: TaskId, machine: MachineId) {
        let record = self.get_mut(task);
        (record.site, record.site_index) = (Site::Whole, machine.index() as u32);
    }

    pub(crate) fn set_split(&mut self, task: TaskId, placement: Placement) {
        let record = &mut self.tasks[task.index()];
        (record.site, record.site_index) = (Site::Split, self.splits.len() as u32);
        self.splits.push(placement);
    }

    /// The task's machine, if it has just one.
    #[inline]
    pub(crate) fn machine(&self, task: TaskId) -> Option<MachineId> {
        let record = self.get(task);
        (record.site == Site::Whole).then_some(MachineId::from_index(record.site_index as usize))
    }

    #[inline]
    pub(crate) fn placement(&self, task: TaskId) -> Option<Cow<'_, Placement>> {
        self.placement_of(self.get(task))
    }

    #[inline]
    pub(crate) fn placement_of(&self, record: &Record) -> Option<Cow<'_, Placement>> {
        match record.site {
            Site::Nowhere => None,
            Site::Whole => Some(Cow::Owned(MachineId::from_index(record.site_index as usize).into())),
            Site::Split => Some(Cow::Borrowed(&self.splits[record.site_index as usize])),
        }
    }

    pub(crate) fn set_staged(&mut self, task: TaskId, since: f64) {
        if self.staged.len() <= task.index() {
            self.staged.resize(task.index() + 1, f64::INFINITY);
        }
        self.staged[task.index()] = since;
    }

    /// When a task took its place on its machines.
    #[inline]
    pub(crate) fn placed(&self, task: TaskId) -> f64 {
        self.staged.get(task.index()).copied().filter(|since| since.is_finite()).unwrap_or(self.get(task).start)
    }

    /// Forgets where the task was, ahead of another attempt.
    pub(crate) fn unplace(&mut self, task: TaskId) {
        self.get_mut(task).site = Site::Nowhere;
        self.staged.get_mut(task.index()).into_iter().for_each(|since| *since = f64::INFINITY);
    }

    /// Takes back the promise of another attempt, and returns why the last one failed.
    pub(crate) fn restore_last(&mut self, task: TaskId) -> Option<Reason> {
        let Earlier { record, placed, size, reason } = self.earlier.get_mut(&task)?.pop()?;
        *self.get_mut(task) = record;
        self.set_staged(task, placed);
        self.size_of.get_mut(task.index()).into_iter().for_each(|own| *own = size as u32);
        Some(reason)
    }

    /// The number of the task's request now.
    #[inline]
    pub(crate) fn size(&self, workload: &Workload, task: TaskId) -> usize {
        self.size_of.get(task.index()).map_or_else(|| workload.shape_index(task), |&size| size as usize)
    }

    /// The request with this number.
    #[inline]
    pub(crate) fn shape<'a>(&'a self, workload: &'a Workload, size: usize) -> &'a Shape {
        workload.shapes().get(size).unwrap_or_else(|| &self.lowered.values[size - workload.shapes().len()].0)
    }

    /// What a task with this request uses, and the factor by which it is slowed for cores that were taken from it.
    #[inline]
    pub(crate) fn use_under(&self, workload: &Workload, task: TaskId, size: usize) -> (Amounts, f64) {
        let mut used = workload.used(task);
        if size < workload.shapes().len() {
            return (used, 1.0);
        }
        let (given, asked) =
            (self.shape(workload, size).request[Resource::Cores], workload.shape(task).request[Resource::Cores]);
        let needed = used[Resource::Cores].min(asked);
        if given >= needed {
            return (used, 1.0);
        }
        used[Resource::Cores] = given;
        (used, needed as f64 / given as f64)
    }

    /// When a task that was submitted at `submit` became ready.
    #[inline]
    pub(crate) fn ready(&self, task: TaskId, submit: f64) -> f64 {
        self.released.get(task.index()).map_or(submit, |released| released.max(submit))
    }
}
