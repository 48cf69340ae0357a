//! The figures of one run.

use loadloom_core::{Outcome, Resource, State};
use serde::Serialize;

use crate::bound::makespan_lower_bound;

/// The version of the JSON output.
pub const SCHEMA: u32 = 1;

/// A task shorter than this many seconds counts as this long in the bounded slowdown.
const SLOWDOWN_FLOOR: f64 = 10.0;

/// A task is late if it misses its deadline by more than rounding can explain.
pub(crate) const DEADLINE_SLACK: f64 = 1e-13;

/// From this many tasks on, measuring is worth a second thread.
const PARALLEL_FROM: usize = 100_000;

/// How the tasks ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TaskCounts {
    /// They did all their work.
    pub finished: usize,
    /// They were killed at a limit, or an ancestor was.
    pub failed: usize,
    /// They could not be run, or an ancestor could not.
    pub rejected: usize,
    /// Rows of the file that were no usable task.
    pub skipped: usize,
}

/// The figures of one run: the object that `simulate --json` prints.
///
/// Times are in seconds. Means, maxima and percentiles are over the finished tasks. A figure that cannot be known is
/// `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    schema: u32,
    /// The policy, with the parameters that were given.
    pub policy: String,
    /// The seed.
    pub seed: u64,
    /// How the tasks ended.
    pub tasks: TaskCounts,
    /// The last end minus the first submit.
    pub makespan: Option<f64>,
    /// No schedule of the finished tasks can have a shorter makespan.
    pub makespan_lower_bound: Option<f64>,
    /// The mean of start minus ready.
    pub mean_wait: Option<f64>,
    /// The median wait.
    pub p50_wait: Option<f64>,
    /// 95% of tasks wait no longer.
    pub p95_wait: Option<f64>,
    /// 99% of tasks wait no longer.
    pub p99_wait: Option<f64>,
    /// The longest wait.
    pub max_wait: Option<f64>,
    /// The mean of end minus submit.
    pub mean_response: Option<f64>,
    /// The median response.
    pub p50_response: Option<f64>,
    /// 95% of tasks have no longer a response.
    pub p95_response: Option<f64>,
    /// 99% of tasks have no longer a response.
    pub p99_response: Option<f64>,
    /// The mean of `1 + delay / max(alone, 10)`, where `alone` is the run time alone on the task's machine and `delay`
    /// is end − ready − `alone`.
    pub mean_bounded_slowdown: Option<f64>,
    /// The fraction of tasks with a deadline that ended late or did not finish.
    pub deadline_miss_rate: Option<f64>,
    /// The mean, over finished jobs, of the last end minus the first submit.
    pub mean_job_response: Option<f64>,
    /// The fraction of jobs with a deadline that ended late or did not finish.
    pub job_deadline_miss_rate: Option<f64>,
    /// Core-seconds of finished work, over cores × makespan.
    pub utilisation: Option<f64>,
    /// The energy used.
    pub energy_joules: Option<f64>,
    /// The price of that energy.
    pub energy_cost: Option<f64>,
    /// The price of the machines' time.
    pub machine_cost: Option<f64>,
    /// The sum of the two prices.
    pub cost: Option<f64>,
    /// How many tasks had no estimate and were given their true work as one, which flatters policies that use it.
    pub assumed_estimates: usize,
}

/// The mean, the percentiles and the maximum of values that are not negative.
#[derive(Default)]
struct Spread {
    mean: Option<f64>,
    /// The 50th, 95th, 99th and 100th.
    percentiles: [Option<f64>; 4],
}

impl Spread {
    /// Percentiles are by nearest rank, so each is a value that occurred.
    fn of(values: impl Iterator<Item = f64>, count: usize) -> Self {
        let mut bits = Vec::with_capacity(count);
        let sum: f64 = values.inspect(|value| bits.push(value.to_bits())).sum();
        let mut settled = 0;
        if count == 0 {
            return Self::default();
        }
        let percentiles = [50, 95, 99, 100].map(|percent| {
            let rank = (count * percent).div_ceil(100) - 1;
            let value = *bits[settled..].select_nth_unstable(rank - settled).1;
            settled = rank;
            Some(f64::from_bits(value))
        });
        Self { mean: Some(sum / count as f64), percentiles }
    }
}

impl Metrics {
    pub(crate) fn measure(outcome: &Outcome, policy: String, seed: u64, skipped: usize) -> Self {
        let workload = outcome.workload();
        let finished = || {
            let tasks = workload.ids().filter(|&task| outcome.state(task) == State::Finished);
            tasks.filter_map(|task| Some((task, outcome.attempt(task)?)))
        };
        let failed = outcome.unfinished().filter(|(_, reason)| reason.state() == State::Failed).count();
        let rejected = outcome.unfinished().count() - failed;
        let tasks = TaskCounts { finished: workload.count() - failed - rejected, failed, rejected, skipped };

        let (mut last_end, mut slowdown, mut core_seconds, mut in_time) = (None::<f64>, 0.0, 0.0, 0);
        let waits = finished().map(|(task, attempt)| {
            let alone = outcome.alone(task, &attempt.placement);
            // Without sharing the delay is the wait, and taking it as such keeps rounding out of it.
            let steady = !attempt.time_shared && outcome.cluster().hosts().is_none();
            let delay =
                if steady { attempt.start - attempt.ready } else { (attempt.finish - attempt.ready - alone).max(0.0) };
            let cores = if attempt.time_shared { workload.used(task) } else { workload.shape(task).request };
            slowdown += 1.0 + delay / alone.max(SLOWDOWN_FLOOR);
            core_seconds += cores.get(Resource::Cores) * alone;
            last_end = Some(last_end.map_or(attempt.finish, |end| end.max(attempt.finish)));
            let met = |allowed: f64| attempt.finish <= (outcome.submit(task) + allowed) * (1.0 + DEADLINE_SLACK);
            in_time += usize::from(workload.deadline(task).is_some_and(met));
            attempt.start - attempt.ready
        });
        let responses = finished().map(|(task, attempt)| attempt.finish - outcome.submit(task));
        let (first, second) = (
            || Spread::of(waits, tasks.finished),
            || (Spread::of(responses, tasks.finished), makespan_lower_bound(outcome)),
        );
        let (wait, (response, bound)) =
            if tasks.finished < PARALLEL_FROM { (first(), second()) } else { rayon::join(first, second) };

        let killed = outcome.unfinished().filter_map(|(task, _)| Some(outcome.attempt(task)?.finish));
        let makespan = killed.chain(last_end).reduce(f64::max).map(|end| end - outcome.timeline().start());
        let jobs = crate::breakdown::jobs(outcome);
        let ratio = |part: f64, whole: f64| (whole > 0.0).then(|| part / whole);
        let ([p50_wait, p95_wait, p99_wait, max_wait], [p50_response, p95_response, p99_response, _]) =
            (wait.percentiles, response.percentiles);
        Self {
            schema: SCHEMA,
            policy,
            seed,
            tasks,
            makespan,
            makespan_lower_bound: makespan.map(|makespan| without_rounding(bound, makespan)),
            mean_wait: wait.mean,
            p50_wait,
            p95_wait,
            p99_wait,
            max_wait,
            mean_response: response.mean,
            p50_response,
            p95_response,
            p99_response,
            mean_bounded_slowdown: ratio(slowdown, tasks.finished as f64),
            deadline_miss_rate: ratio((workload.deadline_count() - in_time) as f64, workload.deadline_count() as f64),
            utilisation: makespan
                .and_then(|makespan| ratio(core_seconds, outcome.cluster().total(Resource::Cores) * makespan)),
            mean_job_response: ratio(
                jobs.iter().filter_map(|job| job.response).sum(),
                jobs.iter().filter_map(|job| job.response).count() as f64,
            ),
            job_deadline_miss_rate: ratio(
                jobs.iter().filter(|job| job.late == Some(true)).count() as f64,
                jobs.iter().filter_map(|job| job.late).count() as f64,
            ),
            assumed_estimates: outcome.assumed_estimates(),
            ..Self::default()
        }
    }
}

/// A bound that is met sums the same times in another order, and may come out a few last digits above the makespan.
/// Anything more is left to show, so that tests catch a bound that is not true.
fn without_rounding(bound: f64, makespan: f64) -> f64 {
    if bound > makespan && bound <= makespan * (1.0 + 1e-9) { makespan } else { bound }
}
