//! The workflows that policies get to see as their first tasks are submitted.

use loadloom_core::{Internals, TaskId, View};

/// A value per task, growing as tasks become known.
#[derive(Debug, Default)]
pub(crate) struct PerTask<T>(Vec<T>);

impl<T: Copy + Default> PerTask<T> {
    #[inline]
    pub(crate) fn get(&self, task: TaskId) -> T {
        self.0.get(task.index()).copied().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn at(&mut self, task: TaskId) -> &mut T {
        if self.0.len() <= task.index() {
            self.0.resize(task.index() + 1, T::default());
        }
        &mut self.0[task.index()]
    }
}

/// Finds each workflow once: all tasks that dependencies connect to a submitted one.
#[derive(Debug, Default)]
pub(crate) struct Workflows {
    seen: PerTask<bool>,
    unmet: PerTask<u32>,
}

impl Workflows {
    /// The workflow of `task`, with parents before children; nothing if it has been given before.
    pub(crate) fn discover(&mut self, task: TaskId, view: &View<'_>) -> Vec<TaskId> {
        let internals = Internals::of(view);
        if std::mem::replace(self.seen.at(task), true) {
            return Vec::new();
        }
        let (mut found, mut order) = (vec![task], Vec::new());
        while let Some(task) = found.pop() {
            let parents = internals.parents(task);
            *self.unmet.at(task) = parents.len() as u32;
            order.extend(parents.is_empty().then_some(task));
            let neighbours = parents.iter().chain(internals.children(task)).map(|edge| edge.task);
            found.extend(neighbours.filter(|&other| !std::mem::replace(self.seen.at(other), true)));
        }
        order.sort_unstable();
        let mut next = 0;
        while let Some(&task) = order.get(next) {
            next += 1;
            for edge in internals.children(task) {
                *self.unmet.at(edge.task) -= 1;
                order.extend((self.unmet.get(edge.task) == 0).then_some(edge.task));
            }
        }
        order
    }
}

/// What work and data cost on the average machine, and between the average pair of machines.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MeanCosts {
    seconds_per_work: f64,
    seconds_per_mib: f64,
    latency: f64,
}

impl MeanCosts {
    pub(crate) fn new(view: &View<'_>) -> Self {
        let cluster = Internals::of(view).cluster();
        let (specs, count) = (cluster.ids().map(|machine| cluster.spec(machine)), cluster.count() as f64);
        // A pair gets the worse of its two values, so the nth best value counts for n pairs.
        let mean_of_worse = |mut values: Vec<f64>| {
            values.sort_by(f64::total_cmp);
            values.iter().zip(0..).map(|(value, pairs)| value * f64::from(pairs)).sum::<f64>()
                / (count * (count - 1.0) / 2.0).max(1.0)
        };
        Self {
            seconds_per_work: specs.clone().map(|spec| 1.0 / spec.speed).sum::<f64>() / count,
            seconds_per_mib: mean_of_worse(specs.clone().map(|spec| 1.0 / spec.bandwidth).collect()),
            latency: mean_of_worse(specs.map(|spec| spec.latency).collect()),
        }
    }

    pub(crate) fn run(&self, task: TaskId, view: &View<'_>) -> f64 {
        let on_each = || view.machines().map(|machine| view.task(task).estimate_on(machine.id())).sum::<f64>();
        match Internals::of(view).has_typed_times() {
            true => on_each() / view.machines().len() as f64,
            false => view.task(task).estimate() * self.seconds_per_work,
        }
    }

    pub(crate) fn transfer(&self, size: f64) -> f64 {
        if size > 0.0 { self.latency + size * self.seconds_per_mib } else { 0.0 }
    }

    /// Sets the upward rank of each task of a workflow: the mean length of the longest path from its start to the end.
    pub(crate) fn rank_upward(&self, order: &[TaskId], view: &View<'_>, ranks: &mut PerTask<f64>) {
        for &task in order.iter().rev() {
            let paths =
                Internals::of(view).children(task).iter().map(|edge| self.transfer(edge.data) + ranks.get(edge.task));
            *ranks.at(task) = self.run(task, view) + paths.fold(0.0, f64::max);
        }
    }
}
