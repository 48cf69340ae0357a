//! The run times that policies are told.

use rand::Rng;

use crate::{Cluster, Fallback, Stream, TaskId, Workload, YEAR, seeded};

/// What is assumed before any task has ended, in seconds at speed 1.
const FIRST_GUESS: f64 = 3600.0;

/// The weight of the newest task in a learned mean, once there are enough of them.
const NEWEST_WEIGHT: f64 = 0.25;

/// Where the estimate of a task that states none comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MissingEstimates {
    /// Its true work, as papers assume. This flatters policies that go by estimates.
    #[default]
    Exact,
    /// Finished tasks of the same kind, or else of the same user, or else all.
    Learned,
}

impl Workload {
    /// How many tasks get their true work as their estimate. Without a choice, each goes by its own fallback.
    pub fn assumed_estimates(&self, choice: Option<MissingEstimates>) -> usize {
        match choice {
            None => self.fallback_count(Fallback::Work),
            Some(MissingEstimates::Exact) => self.count() - self.estimate_count(),
            Some(MissingEstimates::Learned) => 0,
        }
    }
}

/// A mean that follows the recent values.
#[derive(Clone, Copy, Debug, Default)]
struct Recent {
    mean: f64,
    seen: u32,
}

impl Recent {
    fn add(&mut self, value: f64) {
        self.seen = self.seen.saturating_add(1);
        self.mean += (value - self.mean) * (1.0 / f64::from(self.seen)).max(NEWEST_WEIGHT);
    }
}

#[derive(Clone, Debug)]
struct Learner {
    by_kind: Vec<Recent>,
    by_user: Vec<Recent>,
    overall: Recent,
    /// Each task's guess, fixed when it becomes ready so that its place in a queue holds.
    guesses: Vec<f64>,
}

/// The estimate of each task.
#[derive(Clone, Debug)]
pub struct Estimates {
    /// What holds for all tasks, in place of each one's own fallback.
    missing: Option<MissingEstimates>,
    learner: Option<Learner>,
    /// By constraint: the longest that a task may run there. Empty if no task needs it.
    limits: Vec<f64>,
    /// A factor per task; empty without noise.
    noise: Vec<f64>,
}

impl Estimates {
    /// With an `error` above 1, each estimate is off by a factor between `1 / error` and `error`, log-uniformly.
    pub fn new(
        workload: &Workload,
        cluster: &Cluster,
        missing: Option<MissingEstimates>,
        error: f64,
        seed: u64,
    ) -> Self {
        let needs = |fallback| missing.is_none() && workload.fallback_count(fallback) > 0;
        let constraints = if needs(Fallback::Limit) { workload.constraints() } else { &[] };
        let limits = constraints.iter().map(|own| cluster.time_limit(&own.partitions).unwrap_or(YEAR)).collect();
        let learner = (missing == Some(MissingEstimates::Learned) || needs(Fallback::Learned)).then(|| Learner {
            by_kind: vec![Recent::default(); workload.kinds().symbols().count()],
            by_user: vec![Recent::default(); workload.users().symbols().count()],
            overall: Recent::default(),
            guesses: vec![FIRST_GUESS; workload.count()],
        });
        let mut rng = seeded(seed, Stream::Estimates);
        let noisy = if error > 1.0 { workload.count() } else { 0 };
        let noise = (0..noisy).map(|_| libm::pow(error, rng.random_range(-1.0..1.0))).collect();
        Self { missing, learner, limits, noise }
    }

    #[inline]
    pub(crate) fn of(&self, workload: &Workload, task: TaskId) -> f64 {
        let missing = || match (self.missing, workload.fallback(task), &self.learner) {
            (None, Fallback::Limit, _) => self.limits[workload.constraint_index(workload.shape_index(task))],
            (None, Fallback::Work, _) | (.., None) => workload.work(task),
            (.., Some(learner)) => learner.guesses[task.index()],
        };
        workload.estimate(task).unwrap_or_else(missing) * self.noise.get(task.index()).unwrap_or(&1.0)
    }

    /// Whether the task's estimate is its true work by convention, as in papers.
    pub(crate) fn is_exact(&self, workload: &Workload, task: TaskId) -> bool {
        let is_assumed = self
            .missing
            .map_or(workload.fallback(task) == Fallback::Work, |missing| missing == MissingEstimates::Exact);
        is_assumed && workload.estimate(task).is_none() && self.noise.is_empty()
    }

    /// Catches up with a workload that has grown.
    pub(super) fn grow(&mut self, workload: &Workload) {
        let Some(learner) = &mut self.learner else { return };
        learner.by_kind.resize(workload.kinds().symbols().count(), Recent::default());
        learner.by_user.resize(workload.users().symbols().count(), Recent::default());
        learner.guesses.resize(workload.count(), FIRST_GUESS);
    }

    /// Learns from the tasks of earlier runs.
    #[must_use]
    pub fn recalling(mut self, workload: &Workload) -> Self {
        let Some(learner) = &mut self.learner else { return self };
        for past in workload.past_tasks() {
            let kind = workload.kinds().symbols().find(&past.kind).map(|kind| &mut learner.by_kind[kind as usize]);
            kind.into_iter().chain([&mut learner.overall]).for_each(|recent| recent.add(past.work));
        }
        self
    }

    pub(super) fn assumed(&self, workload: &Workload) -> usize {
        workload.assumed_estimates(self.missing)
    }

    /// Brings the task's guess up to date with the tasks that have finished.
    #[inline]
    pub(super) fn guess(&mut self, workload: &Workload, task: TaskId) {
        let Some(learner) = &mut self.learner else { return };
        let kind = workload.kinds().symbol(task).map(|kind| learner.by_kind[kind]);
        let user = workload.users().symbol(task).map(|user| learner.by_user[user]);
        let known = [kind, user, Some(learner.overall)].into_iter().flatten().find(|recent| recent.seen > 0);
        learner.guesses[task.index()] = known.map_or(FIRST_GUESS, |recent| recent.mean);
    }

    #[inline]
    pub(super) fn learns(&self) -> bool {
        self.learner.is_some()
    }

    pub(super) fn learn(&mut self, workload: &Workload, finished: TaskId, work: f64) {
        let Some(learner) = &mut self.learner else { return };
        let kind = workload.kinds().symbol(finished).map(|kind| &mut learner.by_kind[kind]);
        let user = workload.users().symbol(finished).map(|user| &mut learner.by_user[user]);
        for recent in [kind, user, Some(&mut learner.overall)].into_iter().flatten() {
            recent.add(work);
        }
    }
}
