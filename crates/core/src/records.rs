//! What is known of each task's progress. The ledger writes it, and the outcome keeps it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::{MachineId, Placement, Reason, Sharing, State, TaskId};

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
    /// It holds its request, and runs when its data is there.
    Staging,
    Running,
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
}

#[derive(Clone, Debug)]
pub(crate) struct Records {
    tasks: Vec<Record>,
    splits: Vec<Placement>,
    /// When each task's last parent ended. Empty if there are no dependencies.
    pub(crate) released: Vec<f64>,
    /// When each task that then had to wait for data took its place. Only as long as the last such task.
    staged: Vec<f64>,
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
            reasons: BTreeMap::new(),
            switches: BTreeMap::new(),
        }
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
        let record = self.get(task);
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

    /// When a task that was submitted at `submit` became ready.
    #[inline]
    pub(crate) fn ready(&self, task: TaskId, submit: f64) -> f64 {
        self.released.get(task.index()).map_or(submit, |released| released.max(submit))
    }
}
