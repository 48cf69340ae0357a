//! Lets a policy look ahead.

use loadloom_core::{Outcome, Placement, Policy, Segment, TaskId, View};
use loadloom_policies::PolicySpec;

use crate::Error;

/// A private copy of a run from now on, which knows only what the [`View`] shows.
///
/// It has the tasks that have been submitted and are not over, but for those that wait for one that is still to come.
/// Each takes as long as its estimate, and a running one as long as is left of that. No task arrives, no machine fails or
/// returns, and the data of finished parents is taken to be there. Making one costs as much as there are such tasks and
/// machines, however long the run has been.
#[derive(Clone, Debug)]
pub struct Fork(loadloom_sim::Fork);

impl Fork {
    /// The run as it stands.
    pub fn of(view: &View<'_>) -> Result<Self, Error> {
        loadloom_sim::Fork::of(view)
            .map(Self)
            .map_err(|error| Error::run(format!("the run cannot be forked: {error:?}")))
    }

    /// Its tasks, in file order. In the fork's own view, the `n`th of them has the index `n`, and its name.
    pub fn tasks(&self) -> &[TaskId] {
        self.0.originals()
    }

    /// Plays it to its end under a built-in policy, given as `name` or `name:key=value,key=value`.
    pub fn run(&self, policy: &str) -> Result<Prediction, Error> {
        let spec: PolicySpec = policy.parse().map_err(Error::spec)?;
        spec.check(self.0.workload(), self.0.cluster()).map_err(|fault| Error::input(fault.cause, fault.cure))?;
        self.run_policy(spec.build(1).as_mut())
    }

    /// Plays it to its end under a new instance of your own policy. Of the tasks that already have a place, that hears
    /// only when they start and end.
    pub fn run_policy(&self, policy: &mut dyn Policy) -> Result<Prediction, Error> {
        let outcome = self.0.run(policy, 1).map_err(Error::run)?;
        Ok(Prediction { outcome, tasks: self.tasks().to_vec(), origin: self.0.origin() })
    }
}

/// How a [`Fork`] went. Tasks and times are those of the view that it was made from. A task that is not in the fork, or
/// did not run in it, has none of these.
#[derive(Clone, Debug)]
pub struct Prediction {
    outcome: Outcome,
    tasks: Vec<TaskId>,
    origin: f64,
}

impl Prediction {
    fn segment(&self, task: TaskId) -> Option<Segment<'_>> {
        self.outcome.last_segment(TaskId::from_index(self.tasks.binary_search(&task).ok()?))
    }

    /// When the task first starts. For one that was running, that is the time of the fork.
    pub fn start(&self, task: TaskId) -> Option<f64> {
        self.outcome.segments(self.segment(task)?.task).next().map(|first| self.origin + first.start)
    }

    /// When the task ends.
    pub fn finish(&self, task: TaskId) -> Option<f64> {
        self.segment(task).map(|segment| self.origin + segment.finish)
    }

    /// Where the task runs.
    pub fn placement(&self, task: TaskId) -> Option<Placement> {
        self.segment(task).map(|segment| segment.placement.clone())
    }
}
