//! The test that a change of settings must pass: it gains on the earlier half of a log, gains surely on the later
//! half, and there hurts neither the longest wait nor any account by much.

use loadloom_core::{Labels, Resource, State, TaskId, Workload};
use serde::Serialize;

use crate::measure::slowdowns;
use crate::stats::Estimate;
use crate::{Metric, Run, Scenario};

/// A smaller gain is not worth a change, and is within what a replay gets wrong.
pub const LEAST_GAIN: f64 = 0.1;

/// A replay's mean wait is within about a tenth of Slurm's, so the ratio of two is within about this part.
const REPLAY_ERROR: f64 = 0.15;

/// The later half is cut into so many slices, or into as many of at least so many jobs as it has.
const SLICES: usize = 10;
const SLICE_JOBS: usize = 8;
const LEAST_SLICES: usize = 3;

/// The fewest jobs that can be judged.
pub(super) const LEAST_JOBS: usize = 2 * LEAST_SLICES * SLICE_JOBS;

/// An account has real use from this part of the core-seconds on.
const REAL_USE: f64 = 0.02;

/// An account's mean wait may always grow to this part of that of all jobs.
const SHORT_WAIT: f64 = 0.25;

/// The metrics that are means over jobs, and so have a value in each slice.
pub const OBJECTIVES: [&Metric; 3] = [&Metric::SLOWDOWN, &Metric::MEAN_WAIT, &Metric::MEAN_RESPONSE];

/// By what part things may get worse.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Guards {
    /// The longest wait.
    pub longest_wait: f64,
    /// The mean wait of an account with real use.
    pub account_wait: f64,
}

impl Default for Guards {
    fn default() -> Self {
        Self { longest_wait: 0.2, account_wait: 0.5 }
    }
}

/// Whose waits are guarded: the accounts, or the users of a log that has no two accounts.
pub(super) fn owners(workload: &Workload) -> (&'static str, &Labels) {
    if workload.accounts().symbols().count() > 1 {
        ("account", workload.accounts())
    } else {
        ("user", workload.users())
    }
}

/// The measured tasks in order of arrival, and how many of them are the earlier half.
pub(super) fn halves(scenario: &Scenario) -> (Vec<TaskId>, usize) {
    let workload = &scenario.workload;
    let tasks = Vec::from_iter(workload.arrivals().filter(scenario.measures()));
    let middle = tasks.get(tasks.len() / 2).map_or(0.0, |&task| workload.submit(task));
    let earlier = tasks.partition_point(|&task| workload.submit(task) < middle);
    (tasks, earlier)
}

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    tasks: usize,
    wait: f64,
    core_seconds: f64,
}

impl Sums {
    fn mean_wait(&self) -> f64 {
        self.wait / self.tasks.max(1) as f64
    }
}

/// What some jobs came to in a run.
#[derive(Clone, Debug)]
pub(crate) struct Sample {
    /// The sum of the objective in each slice.
    slices: Vec<f64>,
    longest_wait: f64,
    all: Sums,
    /// By the number of the owner's name.
    owners: Vec<Sums>,
}

/// An account's mean wait under both settings.
#[derive(Clone, Debug, Serialize)]
pub struct Effect {
    /// Its name.
    pub name: String,
    /// How many jobs it has.
    pub tasks: usize,
    /// Its part of the core-seconds.
    pub share_used: f64,
    /// Its mean wait now.
    pub current: f64,
    /// And after the change.
    pub proposed: f64,
}

/// The part of the objective that a change saves, with its 95% interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Saving {
    /// Over all slices together.
    pub mean: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// How many slices there are.
    pub slices: usize,
}

impl Saving {
    /// Whether it is worth a change, and no chance.
    pub(crate) fn is_sure(&self) -> bool {
        self.mean >= LEAST_GAIN && self.low > 0.0
    }
}

impl Sample {
    /// Of those of `tasks` that finished. An `objective` that is none of [`OBJECTIVES`] is taken as the slowdown.
    pub(super) fn of(run: &Run, tasks: &[TaskId], objective: &Metric) -> Self {
        let (outcome, workload) = (&run.outcome, run.outcome.workload());
        let (labels, slices) = (owners(workload).1, (tasks.len() / SLICE_JOBS).clamp(1, SLICES));
        let (owners, slowdown) = (vec![Sums::default(); labels.symbols().count()], slowdowns(outcome));
        let mut sample = Self { slices: vec![0.0; slices], longest_wait: 0.0, all: Sums::default(), owners };
        for (at, &task) in tasks.iter().enumerate().filter(|&(_, &task)| outcome.state(task) == State::Finished) {
            let Some(last) = outcome.last_segment(task) else { continue };
            let (wait, response) = (outcome.wait(task, &last), last.finish - outcome.submit(task));
            sample.slices[at * slices / tasks.len()] += match objective {
                _ if *objective == Metric::MEAN_WAIT => wait,
                _ if *objective == Metric::MEAN_RESPONSE => response,
                _ => slowdown(task, &last),
            };
            sample.longest_wait = sample.longest_wait.max(wait);
            let used = workload.shape(task).request.get(Resource::Cores) * workload.work(task);
            for sums in labels.symbol(task).map(|own| &mut sample.owners[own]).into_iter().chain([&mut sample.all]) {
                *sums = Sums { tasks: sums.tasks + 1, wait: sums.wait + wait, core_seconds: sums.core_seconds + used };
            }
        }
        sample
    }

    pub(super) fn total(&self) -> f64 {
        self.slices.iter().sum()
    }

    pub(super) fn longest_wait(&self) -> f64 {
        self.longest_wait
    }

    /// The interval is that of a ratio of two sums, from what is left in each slice once the ratio is taken out. The
    /// error of the replays widens it.
    pub(super) fn saving(&self, current: &Self) -> Option<Saving> {
        let (ratio, slices) = (self.total() / current.total(), self.slices.len());
        let left = self.slices.iter().zip(&current.slices).map(|(own, theirs)| own - ratio * theirs);
        let half = Estimate::of(left)?.half_width()? * slices as f64 / current.total();
        let (mean, half) = (1.0 - ratio, libm::hypot(half, REPLAY_ERROR * ratio));
        (half.is_finite() && slices >= LEAST_SLICES).then(|| Saving {
            mean,
            low: mean - half,
            high: (mean + half).min(1.0),
            slices,
        })
    }

    /// The positions of the owners that have real use.
    fn with_real_use(&self) -> impl Iterator<Item = usize> {
        (0..self.owners.len()).filter(|&at| self.owners[at].core_seconds >= REAL_USE * self.all.core_seconds)
    }

    /// The greatest ratio of a guarded figure to the most that it may be. The guards hold up to 1.
    pub(super) fn strain(&self, current: &Self, guards: Guards) -> f64 {
        let over = |own: f64, most: f64| if own > 0.0 { own / most } else { 0.0 };
        let of_owner = |at: usize| {
            let most = current.owners[at].mean_wait() * (1.0 + guards.account_wait);
            over(self.owners[at].mean_wait(), most.max(SHORT_WAIT * current.all.mean_wait()))
        };
        let longest = over(self.longest_wait, current.longest_wait * (1.0 + guards.longest_wait));
        if self.all.tasks < current.all.tasks {
            f64::INFINITY
        } else {
            current.with_real_use().map(of_owner).fold(longest, f64::max)
        }
    }

    /// For the owners that have real use, from the one who gains most.
    pub(super) fn effects(&self, current: &Self, workload: &Workload) -> Vec<Effect> {
        let mut effects = Vec::from_iter(current.with_real_use().map(|at| Effect {
            name: owners(workload).1.symbols().get(at as u32).to_owned(),
            tasks: current.owners[at].tasks,
            share_used: current.owners[at].core_seconds / current.all.core_seconds,
            current: current.owners[at].mean_wait(),
            proposed: self.owners[at].mean_wait(),
        }));
        effects.sort_by(|a, b| (a.proposed - a.current).total_cmp(&(b.proposed - b.current)));
        effects
    }
}

/// Both halves of a run of a whole log.
#[derive(Clone, Debug)]
pub(crate) struct Halves([Sample; 2]);

impl Halves {
    pub(crate) fn of(run: &Run, scenario: &Scenario, objective: &Metric) -> Self {
        let (tasks, earlier) = halves(scenario);
        Self([&tasks[..earlier], &tasks[earlier..]].map(|half| Sample::of(run, half, objective)))
    }

    /// What it saves on the later half, if it passes the test.
    pub(crate) fn passes(&self, current: &Self) -> Option<Saving> {
        let ([earlier, later], [earlier_now, later_now]) = (&self.0, &current.0);
        let gains = earlier.total() <= (1.0 - LEAST_GAIN) * earlier_now.total();
        let is_safe = [(earlier, earlier_now), (later, later_now)]
            .iter()
            .all(|(own, now)| own.strain(now, Guards::default()) <= 1.0);
        later.saving(later_now).filter(|saving| gains && is_safe && saving.is_sure())
    }
}
