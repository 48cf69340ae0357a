//! The order of the queue.
//!
//! A higher priority goes first. Then the task with less [bulk](Order::bulk) does, which is what lowers the mean
//! wait and slowdown. A workflow counts as one task of all its work, and within it the longest remaining path goes first.
//! For the makespan, only that path counts. Services that need GPUs go last, as they came.

use std::cell::Cell;

use loadloom_core::index::{Rank, sortable};
use loadloom_core::{Event, Internals, Resource, TaskId, TaskView, View};

use super::learning::Learning;
use super::queue::HORIZON;
use super::{Goal, Part, Settings};
use crate::parts::dag::{MeanCosts, PerTask, Workflows};
use crate::parts::top_speed;

/// The powers of a task's size, and of the rest of the cluster, in its bulk.
const SIZE_POWER: f64 = 1.0 / 3.0;
const RARITY_POWER: f64 = 5.0;

/// A very short task is expected to take less than this part of the mean run time.
const VERY_SHORT: f64 = 0.05;

pub(super) struct Order {
    settings: Settings,
    learning: Learning,
    costs: MeanCosts,
    /// The time that work takes on the fastest machine, over that on the average one.
    haste: f64,
    workflows: Workflows,
    /// For the tasks of workflows: the upward rank, and the bulk of the whole workflow.
    paths: PerTask<f64>,
    bulks: PerTask<f64>,
    /// By task, the first of its workflow; and by that, the latest end that its started tasks lead to.
    firsts: PerTask<u32>,
    ends: PerTask<f64>,
    /// For each task that has been ready: its expected run time then.
    expected: PerTask<f32>,
    /// The last size, with its powers. Most tasks are like the one before.
    powers: Cell<(f64, [f64; 2])>,
}

/// The last time at which the task can start and meet its deadline, on the fastest machine.
pub(super) fn latest_start(task: &TaskView<'_>, view: &View<'_>) -> f64 {
    task.deadline().map_or(f64::NEG_INFINITY, |deadline| deadline - task.estimate_left() / top_speed(view))
}

/// A task's largest share of any resource of the cluster.
pub(super) fn size(task: &TaskView<'_>, view: &View<'_>) -> f64 {
    let internals = Internals::of(view);
    let share = |&resource: &_| task.request(resource) / internals.cluster().total(resource);
    internals.tracked().iter().map(share).fold(0.0, f64::max).min(1.0)
}

fn is_in_workflow(task: TaskId, view: &View<'_>) -> bool {
    let internals = Internals::of(view);
    !(internals.parents(task).is_empty() && internals.children(task).is_empty())
}

impl Order {
    pub(super) fn new(settings: Settings, view: &View<'_>) -> Self {
        let (learning, workflows, paths, bulks, firsts, ends, expected) = Default::default();
        let mean = view.machines().map(|machine| 1.0 / machine.speed()).sum::<f64>() / view.machines().len() as f64;
        Self {
            settings,
            learning,
            haste: 1.0 / (top_speed(view) * mean),
            costs: MeanCosts::new(view),
            workflows,
            paths,
            bulks,
            firsts,
            ends,
            expected,
            powers: Cell::new((f64::NAN, [0.0; 2])),
        }
    }

    /// The factors of a task's bulk: for its size, and for its rarity.
    pub(super) fn powers(&self, task: &TaskView<'_>, view: &View<'_>) -> [f64; 2] {
        let size = size(task, view);
        if self.powers.get().0 != size {
            self.powers.set((size, [libm::pow(size, SIZE_POWER), libm::pow(1.02 - size, RARITY_POWER)]));
        }
        self.powers.get().1
    }

    /// What a task that takes so many seconds is ordered by. It grows with the size at first, and falls from a sixteenth of
    /// the cluster on: a wide task must take room when there is some, or else the cluster has to be drained for it.
    fn bulk(&self, task: &TaskView<'_>, seconds: f64, view: &View<'_>) -> f64 {
        let [size, rarity] = self.powers(task, view);
        seconds * size * rarity
    }

    #[inline]
    pub(super) fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Submitted(task) if is_in_workflow(task, view) => {
                let tasks = self.workflows.discover(task, view);
                if self.settings.has(Part::Rank) {
                    self.costs.rank_upward(&tasks, view, &mut self.paths);
                }
                let bulk = tasks
                    .iter()
                    .map(|&task| view.task(task))
                    .map(|task| self.bulk(&task, self.learning.expect(&task), view))
                    .sum();
                tasks
                    .iter()
                    .for_each(|&task| (*self.bulks.at(task), *self.firsts.at(task)) = (bulk, tasks[0].index() as u32));
            }
            Event::Ready(task) if view.task(task).preemptions() == 0 => {
                *self.expected.at(task) = self.learning.expect(&view.task(task)) as f32;
            }
            Event::Started(task) if is_in_workflow(task, view) => {
                let end = view.task(task).expected_end().unwrap_or(view.now()) + self.after(task, view);
                let latest = self.ends.at(self.first_of_workflow(task));
                *latest = latest.max(end);
            }
            Event::Ended(task) if self.settings.has(Part::Learning) => self.learning.learn(&view.task(task)),
            _ => {}
        }
    }

    /// The run time that a ready or running task is ordered by.
    pub(super) fn expected(&self, task: TaskId) -> f64 {
        self.expected.get(task).into()
    }

    /// Whether the task is among the few that make up most of the slowdown.
    pub(super) fn is_very_short(&self, task: TaskId) -> bool {
        let mean = self.learning.mean_if_skewed().filter(|_| self.settings.goal != Goal::Makespan);
        mean.is_some_and(|mean| self.expected(task) < VERY_SHORT * mean)
    }

    /// Whether enough tasks turn out to be very short for trials to be worth while.
    pub(super) fn has_surprises(&self) -> bool {
        self.learning.mean_if_skewed().is_some()
    }

    /// The task's deadline, while it can still be met.
    pub(super) fn deadline_to_meet(&self, task: TaskId, view: &View<'_>) -> Option<f64> {
        let known = view.task(task);
        known.deadline().filter(|_| self.settings.has(Part::Deadlines) && latest_start(&known, view) >= view.now())
    }

    /// The bulk of the task's workflow, if it is in one.
    pub(super) fn of_workflow(&self, task: TaskId, view: &View<'_>) -> Option<f64> {
        is_in_workflow(task, view).then(|| self.bulks.get(task))
    }

    fn first_of_workflow(&self, task: TaskId) -> TaskId {
        TaskId::from_index(self.firsts.get(task) as usize)
    }

    /// The seconds of the longest path after the task, on the fastest machines.
    fn after(&self, task: TaskId, view: &View<'_>) -> f64 {
        self.haste * (self.paths.get(task) - self.costs.run(task, view)).max(0.0)
    }

    /// Until when a task of a workflow may run without making that any longer.
    pub(super) fn latest_end(&self, task: TaskId, view: &View<'_>) -> Option<f64> {
        is_in_workflow(task, view).then(|| self.ends.get(self.first_of_workflow(task)) - self.after(task, view))
    }

    /// What breaks a tie.
    pub(super) fn within_workflow(&self, task: TaskId, view: &View<'_>) -> f64 {
        if is_in_workflow(task, view) { -self.paths.get(task) } else { view.now() }
    }

    /// The place of a task that has just become ready.
    pub(super) fn rank(&self, task: TaskId, view: &View<'_>) -> Rank {
        let (first, second) = match (self.settings.goal, is_in_workflow(task, view)) {
            _ if !self.settings.has(Part::Order) => (view.now(), 0.0),
            (Goal::Makespan, true) => (-self.paths.get(task), view.now()),
            (Goal::Makespan, false) => (-self.costs.run(task, view), view.now()),
            (_, true) => (self.bulks.get(task), -self.paths.get(task)),
            // To take the small ones first would fill the cards, for good, with parts that nothing completes.
            (_, false) if self.expected(task) >= HORIZON && view.task(task).request(Resource::Gpus) > 0.0 => {
                (f64::INFINITY, view.now())
            }
            (_, false) => (self.bulk(&view.task(task), self.expected(task), view), view.now()),
        };
        [-view.task(task).priority(), first, second].map(sortable)
    }
}
