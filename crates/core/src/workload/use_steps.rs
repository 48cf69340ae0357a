//! Use that varies while a task runs.

use std::sync::Arc;

use super::{Workload, WorkloadBuilder};
use crate::{Amounts, Resource, TaskId};

/// What a task uses from some point of its work until the next step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UseStep {
    /// The work that it has done by then, in seconds at speed 1. For a service, that is the time since its start.
    pub from: f64,
    /// The cores.
    pub cores: f64,
    /// The MiB.
    pub memory: f64,
}

/// A task's steps, of which the first is from 0 and none is past its work.
#[derive(Clone, Debug)]
pub(super) struct VaryingUse {
    steps: Arc<[UseStep]>,
    /// Of the cores and the memory.
    mean: [f64; 2],
    peak: [f64; 2],
}

impl VaryingUse {
    fn new(mut steps: Arc<[UseStep]>, work: f64) -> Self {
        let kept = steps.partition_point(|step| step.from < work).max(1);
        if kept < steps.len() {
            steps = steps[..kept].into();
        }
        let (mut mean, mut least, mut peak) = ([0.0f64; 2], [f64::INFINITY; 2], [0.0f64; 2]);
        for (step, until) in steps.iter().zip(steps[1..].iter().map(|next| next.from).chain([work])) {
            let weight = if work > 0.0 { (until - step.from) / work } else { 1.0 };
            for (at, value) in [step.cores, step.memory].into_iter().enumerate() {
                (mean[at], least[at], peak[at]) =
                    (mean[at] + weight * value, least[at].min(value), peak[at].max(value));
            }
        }
        // So that rounding does not change a value that is the same in every step.
        Self { steps, mean: [0, 1].map(|at| mean[at].clamp(least[at], peak[at])), peak }
    }
}

impl Workload {
    /// The steps of the task's use; none if that is constant.
    #[inline]
    pub fn use_steps(&self, task: TaskId) -> &[UseStep] {
        self.varying(task).map_or(&[], |varying| &varying.steps)
    }

    /// Whether the use of any task varies.
    #[inline]
    pub fn has_varying_use(&self) -> bool {
        !self.varying_use.is_empty()
    }

    #[inline]
    fn varying(&self, task: TaskId) -> Option<&VaryingUse> {
        self.varying_use.get(task.index())?.as_ref()
    }

    /// The step that holds once the task has done this part of its work.
    pub fn step_at(&self, task: TaskId, part: f64) -> usize {
        self.use_steps(task).partition_point(|step| step.from <= part * self.work(task)).saturating_sub(1)
    }

    #[inline(never)]
    fn using(&self, task: TaskId, [cores, memory]: [f64; 2]) -> Amounts {
        let mut used = self.shape(task).request;
        used[Resource::Cores] = Amounts::ticks(Resource::Cores, cores);
        used[Resource::Memory] = Amounts::ticks(Resource::Memory, memory);
        used
    }

    /// What the task really uses, as a mean over its work: its request, where the workload does not say.
    #[inline(always)]
    pub fn used(&self, task: TaskId) -> Amounts {
        match self.varying(task) {
            Some(varying) => self.using(task, varying.mean),
            None => self.constant_use(task),
        }
    }

    /// The most that it uses of each resource.
    #[inline]
    pub fn peak_use(&self, task: TaskId) -> Amounts {
        self.varying(task).map_or_else(|| self.constant_use(task), |varying| self.using(task, varying.peak))
    }

    /// What it uses during a step.
    #[inline(always)]
    pub fn used_in(&self, task: TaskId, step: usize) -> Amounts {
        let step = self.use_steps(task).get(step);
        step.map_or_else(|| self.constant_use(task), |step| self.using(task, [step.cores, step.memory]))
    }

    /// What the task would use without its steps.
    #[inline(always)]
    pub fn constant_use(&self, task: TaskId) -> Amounts {
        let mut used = self.shape(task).request;
        for (resource, column) in [(Resource::Cores, &self.used_cores), (Resource::Memory, &self.used_memory)] {
            if let Some(value) = column.get(task) {
                used[resource] = Amounts::ticks(resource, value);
            }
        }
        used
    }

    /// The most cores or MiB that the task really uses, if the workload says.
    #[inline(always)]
    pub fn measured(&self, task: TaskId, resource: Resource) -> Option<f64> {
        let (at, column) = match resource {
            Resource::Cores => (0, &self.used_cores),
            Resource::Memory => (1, &self.used_memory),
            _ => return None,
        };
        let Some(varying) = self.varying(task) else { return column.get(task) };
        let is_request = |value| value == self.shape(task).request.get(resource);
        Some(varying.peak[at]).filter(|&peak| !(is_request(peak) && is_request(varying.mean[at])))
    }

    /// Makes the task's use vary. The steps are in order, and the first is from 0.
    pub fn set_use(&mut self, task: TaskId, steps: impl Into<Arc<[UseStep]>>) {
        let work = if self.is_endless(task) { f64::MAX } else { self.work(task) };
        if self.varying_use.len() <= task.index() {
            self.varying_use.resize(task.index() + 1, None);
        }
        self.varying_use[task.index()] = Some(VaryingUse::new(steps.into(), work));
    }

    /// Changes the task's work, and cuts its steps to that.
    pub(super) fn set_work(&mut self, task: TaskId, work: f64) {
        self.work[task.index()] = work;
        if let Some(Some(varying)) = self.varying_use.get_mut(task.index()) {
            *varying = VaryingUse::new(Arc::clone(&varying.steps), work);
        }
    }

    /// The same tasks, but that each service ends where two steps running use no core.
    #[must_use]
    pub fn ending_when_idle(&self) -> Self {
        let mut cut = self.clone();
        for &task in &self.services {
            let idle = self.use_steps(task).windows(2).find(|pair| pair.iter().all(|step| step.cores == 0.0));
            idle.into_iter().for_each(|pair| cut.set_work(task, pair[0].from));
        }
        cut
    }
}

impl WorkloadBuilder {
    /// Makes a task's use vary, if there are `steps`. They are in order, and the first is from 0.
    pub fn set_use(&mut self, task: TaskId, steps: &[UseStep]) {
        if !steps.is_empty() {
            self.tasks.set_use(task, steps);
        }
    }
}
