//! Where each task is in its life, and its present or last segment.

use crate::{Cluster, MachineId, Placement, State, TaskId, Workload};

/// Where a task is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    #[default]
    Unsubmitted,
    AwaitingParents,
    /// It would be ready, but for the cluster's rules.
    Held,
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

impl Stage {
    /// Whether the task has been submitted and is not over.
    #[inline]
    pub(crate) fn is_live(self) -> bool {
        !matches!(self, Self::Unsubmitted | Self::Over(_))
    }

    /// Whether the task holds its request.
    #[inline]
    pub(crate) fn holds_room(self) -> bool {
        matches!(self, Self::Staging | Self::Running)
    }

    /// Whether the task holds its request, or waits for room on a machine that it was sent to.
    #[inline]
    pub(crate) fn is_placed(self) -> bool {
        matches!(self, Self::Inbound | Self::Queued | Self::Staging | Self::Running)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Site {
    #[default]
    Nowhere,
    Whole,
    Split,
}

/// The part of a task's state that every start and end touches, kept to 24 bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TaskState {
    pub(crate) start: f64,
    pub(crate) finish: f64,
    /// A position in `Tasks::placements`, which for a whole task is that of its machine.
    site_index: u32,
    site: Site,
    pub(crate) stage: Stage,
    pub(crate) time_shared: bool,
    /// Whether the history has earlier segments of it.
    pub(crate) retried: bool,
}

/// The state of every task. Once a task is over, this is its last segment and no longer changes.
#[derive(Clone, Debug)]
pub(crate) struct Tasks {
    states: Vec<TaskState>,
    /// Each machine alone, and then those of the tasks that were split. One that is made for the asking stalls a loop over all tasks.
    placements: Vec<Placement>,
    /// When each task's last parent ended. Empty if there are no dependencies.
    pub(crate) released: Vec<f64>,
    /// When each task that then had to wait for data or a boot took its place. Only as long as the last such task.
    staged: Vec<f64>,
}

impl Tasks {
    pub(crate) fn new(workload: &Workload, cluster: &Cluster) -> Self {
        let (count, dependencies) = (workload.count(), workload.edge_count() > 0);
        let (states, released) = (vec![TaskState::default(); count], vec![0.0; if dependencies { count } else { 0 }]);
        Self { states, placements: cluster.ids().map(Placement::from).collect(), released, staged: Vec::new() }
    }

    /// Makes room for one more task, which has no parents.
    pub(crate) fn add(&mut self) {
        self.states.push(TaskState::default());
    }

    /// The tasks whose stage is `wanted`. It looks at every task.
    pub(crate) fn at_stage(&self, wanted: impl Fn(Stage) -> bool) -> impl Iterator<Item = TaskId> {
        let found = self.states.iter().enumerate().filter(move |(_, state)| wanted(state.stage));
        found.map(|(at, _)| TaskId::from_index(at))
    }

    #[inline]
    pub(crate) fn get(&self, task: TaskId) -> &TaskState {
        &self.states[task.index()]
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, task: TaskId) -> &mut TaskState {
        &mut self.states[task.index()]
    }

    #[inline]
    pub(crate) fn stage(&self, task: TaskId) -> Stage {
        self.get(task).stage
    }

    #[inline]
    pub(crate) fn set_stage(&mut self, task: TaskId, stage: Stage) {
        self.get_mut(task).stage = stage;
    }

    #[inline]
    pub(crate) fn set_machine(&mut self, task: TaskId, machine: MachineId) {
        let state = self.get_mut(task);
        (state.site, state.site_index) = (Site::Whole, machine.index() as u32);
    }

    pub(crate) fn set_split(&mut self, task: TaskId, placement: Placement) {
        let state = &mut self.states[task.index()];
        (state.site, state.site_index) = (Site::Split, self.placements.len() as u32);
        self.placements.push(placement);
    }

    /// The task's machine, if it has just one.
    #[inline]
    pub(crate) fn machine(&self, task: TaskId) -> Option<MachineId> {
        let state = self.get(task);
        (state.site == Site::Whole).then_some(MachineId::from_index(state.site_index as usize))
    }

    #[inline]
    pub(crate) fn placement(&self, task: TaskId) -> Option<&Placement> {
        self.placement_of(self.get(task))
    }

    #[inline]
    pub(crate) fn placement_of(&self, state: &TaskState) -> Option<&Placement> {
        (state.site != Site::Nowhere).then(|| &self.placements[state.site_index as usize])
    }

    /// Whether the task runs or waits on the machine.
    pub(crate) fn is_on(&self, task: TaskId, machine: MachineId) -> bool {
        self.stage(task).is_placed() && self.placement(task).is_some_and(|on| on.machines().any(|own| own == machine))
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

    /// When a task that was submitted at `submit` became ready.
    #[inline]
    pub(crate) fn ready(&self, task: TaskId, submit: f64) -> f64 {
        self.released.get(task.index()).map_or(submit, |released| released.max(submit))
    }
}
