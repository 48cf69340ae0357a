//! How long a job will run, from the jobs like it that have ended.

use std::collections::HashMap;

use loadloom_core::{TaskId, Workload, YEAR};

use super::moment::logged_run;

/// So many of the latest like jobs are looked at, and so many must have run for longer than this one has so far.
const RECENT: usize = 12;
const ENOUGH: usize = 3;

/// How far back among like jobs those are sought.
const SOUGHT: usize = 300;

/// A user, and the bits of a time limit. Either may be left open.
type Likeness<'a> = (Option<&'a str>, Option<u64>);

/// For each likeness, in order of end: when a job ended, how long it ran, and its limit.
pub(super) struct RunTimes<'a>(HashMap<Likeness<'a>, Vec<(f64, f64, Option<f64>)>>);

/// From the closest.
fn likenesses(workload: &Workload, task: TaskId) -> [Likeness<'_>; 4] {
    let (user, limit) =
        (workload.users().get(task).unwrap_or_default(), workload.estimate(task).unwrap_or(0.0).to_bits());
    [(Some(user), Some(limit)), (Some(user), None), (None, Some(limit)), (None, None)]
}

impl<'a> RunTimes<'a> {
    pub(super) fn of(log: &'a Workload) -> Self {
        let whole = log.ids().filter(|&task| log.carried_over(task).is_none());
        let mut ends = Vec::from_iter(whole.map(|task| (logged_run(log, task).1, task)));
        ends.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut groups = HashMap::<_, Vec<_>>::new();
        for (end, task) in ends {
            for likeness in likenesses(log, task) {
                groups.entry(likeness).or_default().push((end, log.work(task), log.estimate(task)));
            }
        }
        Self(groups)
    }

    /// The run time that this `share` of like jobs did not pass, of those that had ended before `now` and had run for
    /// longer than `elapsed`. A job with another limit counts by the part of it that it used.
    pub(super) fn quantile(&self, workload: &Workload, task: TaskId, elapsed: f64, now: f64, share: f64) -> f64 {
        let limit = workload.estimate(task).filter(|&limit| limit > 0.0 && limit < YEAR);
        let scaled = |&(_, work, theirs): &(f64, f64, Option<f64>)| match (limit, theirs) {
            (Some(limit), Some(theirs)) if theirs > 0.0 => (work / theirs).min(1.0) * limit,
            _ => work.min(limit.unwrap_or(YEAR)),
        };
        let learned = likenesses(workload, task).into_iter().find_map(|likeness| {
            let all = self.0.get(&likeness)?;
            let ended = all[..all.partition_point(|job| job.0 < now)].iter().rev().take(SOUGHT);
            let mut times = Vec::from_iter(ended.map(scaled).filter(|&time| time > elapsed).take(RECENT));
            let at = (share * times.len() as f64) as usize;
            (times.len() >= ENOUGH).then(|| *times.select_nth_unstable_by(at, f64::total_cmp).1)
        });
        // With nothing to go by, half of all jobs are taken to use their whole limit.
        let guessed = || elapsed + (limit.unwrap_or(2.0 * elapsed) - elapsed) * (2.0 * share).min(1.0);
        learned.unwrap_or_else(guessed).max(elapsed + 1.0)
    }
}
