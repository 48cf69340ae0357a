//! How forecasts of the past came out, by which a new one is corrected.
//!
//! A real cluster holds jobs for reasons that no replay has, such as keeping long jobs for the weekend. So the waits of
//! a forecast are those that really followed in the past cases that are most like it.

use std::f64::consts::TAU;

use super::Job;

/// So many of the nearest cases count, and the record must have this many times as many.
const NEAREST: usize = 29;
const SPARE: usize = 8;

/// Times are compared by their logarithms, with so many seconds added.
const FLOOR: f64 = 600.0;

/// The quantiles of a forecast: the early end of its range, the likely time, and the late end.
const QUANTILES: [f64; 3] = [0.1, 0.5, 0.9];

/// What tells one pending job from another, each scaled by how much it matters.
pub(super) struct Traits([f64; 8]);

impl Traits {
    /// Of a job for which a replay from `now` gives this wait.
    pub(super) fn of(job: &Job<'_>, now: f64, replayed: f64) -> Self {
        let (log, limit) = (|seconds: f64| libm::log(seconds + FLOOR), job.of.estimate(job.task).unwrap_or(0.0));
        let [(day_x, day_y), (week_x, week_y)] = [1.0, 7.0].map(|days| libm::sincos(TAU * now / (days * 86_400.0)));
        let [replayed, waited, limit] = [0.7 * log(replayed), 0.35 * log(job.waited(now)), 0.8 * log(limit)];
        let cores = 0.3 * libm::log(job.of.job(job.task).asked_cores.max(1.0));
        Self([replayed, waited, limit, cores, 0.8 * day_x, 0.8 * day_y, 0.8 * week_x, 0.8 * week_y])
    }

    fn distance(&self, other: &Self) -> f64 {
        self.0.iter().zip(other.0).map(|(own, other)| (own - other) * (own - other)).sum()
    }
}

/// A further value is as likely to fall into each of the gaps that these leave, the two ends included.
pub(super) fn quantiles(mut values: Vec<f64>) -> [f64; 3] {
    values.sort_unstable_by(f64::total_cmp);
    QUANTILES.map(|share| values[((share * (values.len() + 1) as f64).round() as usize).clamp(1, values.len()) - 1])
}

/// Jobs that were pending at some moment, each with the wait that followed; for one that is still pending, that so far.
pub(super) struct Record(pub(super) Vec<(Traits, f64)>);

impl Record {
    pub(super) fn is_enough(&self) -> bool {
        self.0.len() >= SPARE * NEAREST
    }

    /// The quantiles of the wait that is left.
    pub(super) fn waits(&self, traits: &Traits) -> [f64; 3] {
        let mut near = Vec::from_iter(self.0.iter().map(|(theirs, wait)| (traits.distance(theirs), *wait)));
        near.select_nth_unstable_by(NEAREST, |a, b| a.0.total_cmp(&b.0));
        quantiles(near[..NEAREST].iter().map(|&(_, wait)| wait).collect())
    }
}
