//! The order of the queue.
//!
//! A higher priority goes first. Then the smaller task does, by expected run time × √size, which is what lowers the mean
//! wait and slowdown. A workflow counts as one task of all its work, and within it the longest remaining path goes first.
//! For the makespan, only that path counts.

use loadloom_core::index::{Rank, sortable};
use loadloom_core::{Event, Internals, TaskId, View};

use super::learning::Learning;
use super::{Goal, Part, Settings};
use crate::parts::dag::{MeanCosts, PerTask, Workflows};

pub(super) struct Order {
    settings: Settings,
    learning: Learning,
    costs: MeanCosts,
    workflows: Workflows,
    /// For the tasks of workflows: the upward rank, and the bulk of the whole workflow.
    paths: PerTask<f64>,
    bulks: PerTask<f64>,
}

fn is_in_workflow(task: TaskId, view: &View<'_>) -> bool {
    let internals = Internals::of(view);
    !(internals.parents(task).is_empty() && internals.children(task).is_empty())
}

impl Order {
    pub(super) fn new(settings: Settings, view: &View<'_>) -> Self {
        let (learning, workflows, paths, bulks) = Default::default();
        Self { settings, learning, costs: MeanCosts::new(view), workflows, paths, bulks }
    }

    #[inline]
    pub(super) fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Submitted(task) if is_in_workflow(task, view) => {
                let tasks = self.workflows.discover(task, view);
                if self.settings.has(Part::Rank) {
                    self.costs.rank_upward(&tasks, view, &mut self.paths);
                }
                let bulk = tasks.iter().map(|&task| self.bulk(task, view)).sum();
                tasks.iter().for_each(|&task| *self.bulks.at(task) = bulk);
            }
            Event::Ended(task) if self.settings.has(Part::Learning) => self.learning.learn(&view.task(task)),
            _ => {}
        }
    }

    /// The task's size is its largest share of any resource of the cluster.
    fn bulk(&self, task: TaskId, view: &View<'_>) -> f64 {
        let (internals, known) = (Internals::of(view), view.task(task));
        let asked = internals.tracked().iter().map(|&resource| (known.request(resource), resource));
        let size = asked.map(|(request, resource)| request / internals.cluster().total(resource)).fold(0.0, f64::max);
        self.learning.expect(&known) * size.sqrt()
    }

    /// The place of a task that has just become ready.
    pub(super) fn rank(&self, task: TaskId, view: &View<'_>) -> Rank {
        let (first, second) = match (self.settings.goal, is_in_workflow(task, view)) {
            _ if !self.settings.has(Part::Order) => (view.now(), 0.0),
            (Goal::Makespan, true) => (-self.paths.get(task), view.now()),
            (Goal::Makespan, false) => (-self.costs.run(task, view), view.now()),
            (_, true) => (self.bulks.get(task), -self.paths.get(task)),
            (_, false) => (self.bulk(task, view), view.now()),
        };
        [-view.task(task).priority(), first, second].map(sortable)
    }
}
