//! When pending jobs will start, from what was known at one moment.

mod moment;
mod record;
mod run_times;

use loadloom_core::{Stream, TaskId, Workload, seeded};
use loadloom_policies::PolicySpec;
use loadloom_sim::UNWATCHED;
use rand::Rng;
use rayon::prelude::*;

pub use self::moment::Job;
use self::moment::{Moment, logged_run};
use self::record::{Record, Traits, quantiles};
use self::run_times::RunTimes;
use crate::Scenario;

/// How many futures are drawn, where the log is too short for a record.
const FUTURES: usize = 30;

/// The record is of at most so many seconds, and there is none of fewer than so many.
const RECORD_SPAN: f64 = 180.0 * 86_400.0;
const LEAST_SPAN: f64 = 7.0 * 86_400.0;

/// It has as many moments as replay about so many jobs, within these bounds, and at most so many cases of each.
const RECORD_JOBS: usize = 500_000;
const MOMENTS: (usize, usize) = (60, 2000);
const JOBS_EACH: usize = 20;

/// When a job will start.
#[derive(Clone, Debug)]
pub enum Start {
    /// On the log's clock: the likely time, between the ends of a range that holds it four times in five.
    Between([f64; 3]),
    /// Why it cannot.
    Never(String),
}

/// A cluster at one moment.
pub struct Forecaster<'a> {
    moment: Moment<'a>,
    policy: &'a PolicySpec,
    run_times: RunTimes<'a>,
    record: Record,
}

/// The seconds until each pending job starts in a future, or why it does not.
fn waits(moment: &Moment<'_>, future: &Scenario, policy: &PolicySpec) -> Result<Vec<Result<f64, String>>, String> {
    let outcome = future
        .engine()
        .run(policy.build(future.options.seed).as_mut(), UNWATCHED)
        .map_err(|error| error.to_string())?;
    let wait = |task: TaskId| match (outcome.segments(task).next(), outcome.reason(task)) {
        (Some(first), _) => Ok(first.start - outcome.submit(task)),
        (None, reason) => Err(reason.map(|reason| reason.describe(&future.workload)).unwrap_or_default()),
    };
    Ok(future.workload.ids().skip(moment.running_count()).take(moment.pending.len()).map(wait).collect())
}

fn likely(moment: &Moment<'_>, run_times: &RunTimes<'_>) -> Result<Scenario, String> {
    moment.future(0, run_times, || 0.5).map_err(|error| format!("{error:?}"))
}

/// Forecasts from moments before `present`. Each is a job's submit, so that the record also knows of jobs that are new.
fn record(
    log: &Scenario,
    arrivals: &[TaskId],
    present: &Moment<'_>,
    run_times: &RunTimes<'_>,
    policy: &PolicySpec,
) -> Record {
    let (workload, now) = (&*log.workload, present.now);
    let [from, until] =
        [now - RECORD_SPAN, now].map(|time| arrivals.partition_point(|&task| workload.submit(task) < time));
    let mut times = Vec::from_iter(arrivals[from..until].iter().map(|&task| workload.submit(task)));
    times.dedup();
    if times.first().is_none_or(|&first| now - first < LEAST_SPAN) {
        return Record(Vec::new());
    }
    let moments = (RECORD_JOBS / (1 + present.size())).clamp(MOMENTS.0, MOMENTS.1);
    let cases = |&then: &f64| {
        let past = Moment::of(log, arrivals, then);
        let waits = likely(&past, run_times).and_then(|future| waits(&past, &future, policy)).unwrap_or_default();
        let each = past.pending.iter().zip(waits).rev().step_by(past.pending.len().div_ceil(JOBS_EACH).max(1));
        let real = |job: &Job<'_>| logged_run(workload, job.task).0.min(now) - then;
        Vec::from_iter(each.filter_map(|(job, wait)| Some((Traits::of(job, then, wait.ok()?), real(job)))))
    };
    Record(times.par_iter().rev().step_by(times.len().div_ceil(moments)).flat_map_iter(cases).collect())
}

impl<'a> Forecaster<'a> {
    /// `arrivals` are all tasks of the log in order, and `queue` has jobs that are pending at `now` besides.
    pub fn new(
        log: &'a Scenario,
        arrivals: &'a [TaskId],
        queue: &'a Workload,
        policy: &'a PolicySpec,
        now: f64,
    ) -> Self {
        let (mut moment, run_times) = (Moment::of(log, arrivals, now), RunTimes::of(&log.workload));
        // A job may have started while the records were being taken, and so be in both.
        let live = moment.names();
        let others = queue.arrivals().filter(|&task| queue.submit(task) <= now && !live.contains(queue.name(task)));
        moment.pending.extend(others.map(|task| Job { of: queue, task }));
        Self { record: record(log, arrivals, &moment, &run_times, policy), moment, policy, run_times }
    }

    /// How many jobs are running.
    pub fn running(&self) -> usize {
        self.moment.running_count()
    }

    /// The pending jobs, in order of arrival.
    pub fn pending(&self) -> &[Job<'a>] {
        &self.moment.pending
    }

    /// How many past forecasts the new ones are corrected by. With none, they are from drawn futures.
    pub fn past_cases(&self) -> usize {
        if self.record.is_enough() { self.record.0.len() } else { 0 }
    }

    /// The future in which each job runs for as long as it is likely to.
    pub fn likely_future(&self) -> Result<Scenario, String> {
        likely(&self.moment, &self.run_times)
    }

    /// The start of each pending job, and then of `new` if that were submitted now.
    pub fn starts(&self, new: Option<Job<'a>>) -> Result<Vec<Start>, String> {
        let mut moment = self.moment.clone();
        moment.pending.extend(new);
        if moment.pending.is_empty() {
            return Ok(Vec::new());
        }
        let drawn = |nth: usize| {
            let mut rng = seeded(nth as u64, Stream::Estimates);
            let future = moment.future(nth, &self.run_times, || rng.random()).map_err(|error| format!("{error:?}"))?;
            waits(&moment, &future, self.policy)
        };
        let draws = if self.record.is_enough() { 0 } else { FUTURES };
        let futures = (0..draws).into_par_iter().map(drawn).collect::<Result<Vec<_>, _>>()?;
        let likely = waits(&moment, &likely(&moment, &self.run_times)?, self.policy)?;
        let start = |(at, (job, wait)): (usize, (&Job<'_>, Result<f64, String>))| {
            wait.map_or_else(Start::Never, |wait| {
                let range = match draws {
                    0 => self.record.waits(&Traits::of(job, moment.now, wait)),
                    _ => quantiles(futures.iter().filter_map(|future| future[at].clone().ok()).chain([wait]).collect()),
                };
                Start::Between(range.map(|wait| moment.now + wait))
            })
        };
        Ok(moment.pending.iter().zip(likely).enumerate().map(start).collect())
    }
}
