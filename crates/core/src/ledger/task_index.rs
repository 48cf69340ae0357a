//! Lists of the live tasks and of those on each machine, so that neither question needs a look at all tasks.

use super::Ledger;
use crate::tasks::Stage;
use crate::{MachineId, TaskId};

/// Tasks that belong to a set, among some that no longer do. Leaving costs nothing, and the list is weeded when it has
/// grown to twice the size of the set.
#[derive(Clone, Debug, Default)]
struct TaskList(Vec<TaskId>);

impl TaskList {
    fn push(&mut self, task: TaskId, size: usize, belongs: impl Fn(TaskId) -> bool) {
        if self.0.len() > 8 + 2 * size {
            self.0 = self.members(belongs);
        }
        self.0.push(task);
    }

    /// In file order.
    fn members(&self, belongs: impl Fn(TaskId) -> bool) -> Vec<TaskId> {
        let mut tasks: Vec<TaskId> = self.0.iter().copied().filter(|&task| belongs(task)).collect();
        tasks.sort_unstable();
        tasks.dedup();
        tasks
    }
}

#[derive(Clone, Debug)]
pub(super) struct TaskIndex {
    live: TaskList,
    by_machine: Vec<TaskList>,
}

impl Ledger {
    fn task_index(&self) -> &TaskIndex {
        self.task_index.get_or_init(|| {
            let live = TaskList(self.tasks.at_stage(Stage::is_live).collect());
            let mut by_machine = vec![TaskList::default(); self.cluster.count()];
            for &task in &live.0 {
                for machine in self.placement(task).iter().flat_map(|placement| placement.machines()) {
                    by_machine[machine.index()].0.push(task);
                }
            }
            TaskIndex { live, by_machine }
        })
    }

    /// The tasks that have been submitted and are not over, in file order.
    pub(crate) fn live_tasks(&self) -> Vec<TaskId> {
        self.task_index().live.members(|task| self.tasks.stage(task).is_live())
    }

    /// The tasks that run or wait on a machine, in file order.
    pub(crate) fn tasks_on(&self, machine: MachineId) -> Vec<TaskId> {
        self.task_index().by_machine[machine.index()].members(|task| self.tasks.is_on(task, machine))
    }

    /// Notes that a task has been submitted.
    #[inline]
    pub(super) fn index_live(&mut self, task: TaskId) {
        self.counts.live += 1;
        if let Some(task_index) = self.task_index.get_mut() {
            task_index.live.push(task, self.counts.live, |task| self.tasks.stage(task).is_live());
        }
    }

    /// Notes that a task is being sent to a machine.
    #[inline]
    pub(super) fn index_on(&mut self, task: TaskId, machine: MachineId) {
        if let Some(task_index) = self.task_index.get_mut() {
            let size = self.machines.state(machine).task_count();
            task_index.by_machine[machine.index()].push(task, size, |task| self.tasks.is_on(task, machine));
        }
    }
}
