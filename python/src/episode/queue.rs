//! The agent that picks the next job from the queue.

use loadloom::Resource::{Cores, Gpus, Memory};
use loadloom::{Decision, Event, Policy, Prefer, View};
use loadloom_core::Internals;
use loadloom_policies::PickedQueue;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::{Agent, Turn, features};

pub(crate) const JOB_FEATURES: [&str; 8] =
    ["wait", "estimate", "cores", "memory", "gpus", "priority", "time_to_deadline", "fits"];

pub(crate) const CLUSTER_FEATURES: [&str; 5] = ["cores", "free_cores", "free_gpus", "running", "queued"];

pub(super) struct Picking {
    queue: PickedQueue,
    running: usize,
}

impl Picking {
    pub(super) fn new(window: usize, backfills: bool) -> Self {
        Self { queue: PickedQueue::new(window, backfills), running: 0 }
    }
}

impl Agent for Picking {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Started(_) => self.running += 1,
            Event::Ended(_) => self.running -= 1,
            _ => {}
        }
        self.queue.observe(event, view);
    }

    fn turn(&mut self, view: &View<'_>) -> Turn {
        match self.queue.decide(view) {
            Some(decision) => Turn::Apply(decision),
            None if self.queue.needs_pick(view) => Turn::Ask,
            None => Turn::Wait,
        }
    }

    /// The features of the jobs in the window, the cluster's, the jobs' names, and the time.
    fn question<'py>(&self, py: Python<'py>, view: &View<'_>) -> PyResult<Bound<'py, PyAny>> {
        let (window, now) = (Vec::from_iter(self.queue.window().map(|task| view.task(task))), view.now());
        let jobs = window.iter().flat_map(|job| -> [_; JOB_FEATURES.len()] {
            let [cores, memory, gpus] = [Cores, Memory, Gpus].map(|resource| job.request(resource));
            let (wait, left) =
                (now - job.ready().unwrap_or(now), job.deadline().map_or(0.0, |deadline| deadline - now));
            let fits = view.place(job.id(), Prefer::Fastest).is_some();
            [wait, job.estimate(), cores, memory, gpus, job.priority(), left, fits.into()]
        });
        let internals = Internals::of(view);
        let (all, free) = (internals.empty().total(), internals.rooms(Prefer::Fastest).total());
        let cluster: [_; CLUSTER_FEATURES.len()] =
            [all.get(Cores), free.get(Cores), free.get(Gpus), self.running as f64, self.queue.length() as f64];
        let names = PyTuple::new(py, window.iter().map(|job| job.name()))?;
        Ok((features(py, jobs)?, features(py, cluster)?, names, now).into_pyobject(py)?.into_any())
    }

    fn answer(&mut self, action: usize, _: &View<'_>) -> Option<Decision> {
        let task = self.queue.window().nth(action)?;
        self.queue.pick(task);
        None
    }
}
