//! A run over time, in a size that does not grow with its tasks.

use loadloom_core::{Outcome, Resource, Segment, TaskId};

use crate::Run;

/// The equal parts into which a [`Profile`] divides a run.
const SLICES: usize = 240;

/// The points of a distribution for each factor of ten, and how many factors it covers below its largest value.
const PER_DECADE: usize = 30;
const DECADES: usize = 7;

/// The task's segments, from first to last, with times in seconds since the first submit.
pub fn segments_of(outcome: &Outcome, task: TaskId) -> impl Iterator<Item = Segment<'_>> {
    outcome.segments(task).map(|segment| segment.since(outcome.timeline().start()))
}

/// The last of [`segments_of`] the task, if it ran.
pub fn last_segment(outcome: &Outcome, task: TaskId) -> Option<Segment<'_>> {
    segments_of(outcome, task).last()
}

/// The [`segments_of`] every task, in file order.
pub fn segments(outcome: &Outcome) -> impl Iterator<Item = Segment<'_>> {
    outcome.workload().ids().flat_map(|task| segments_of(outcome, task))
}

/// The resources that some task asks for and that every machine has a limit on.
pub fn contested(outcome: &Outcome) -> Vec<Resource> {
    let asked = |resource| outcome.workload().shapes().iter().any(|shape| shape.request.ticks_of(resource) > 0);
    let limited = |resource| outcome.cluster().total(resource).is_normal();
    Resource::all().filter(|&resource| asked(resource) && limited(resource)).collect()
}

/// The mean of a sum of steps in each equal slice of a span of time. Adding a step takes constant time.
#[derive(Clone, Debug)]
pub struct Means {
    per_second: f64,
    /// Each slice's mean less that of the slice before.
    rises: Vec<f64>,
}

impl Means {
    /// Nothing yet, over `span` seconds from zero.
    pub fn new(span: f64, slices: usize) -> Self {
        Self { per_second: if span > 0.0 { slices as f64 / span } else { 0.0 }, rises: vec![0.0; slices + 2] }
    }

    /// Adds `amount` from one time to another.
    #[inline]
    pub fn add(&mut self, from: f64, to: f64, amount: f64) {
        let slices = (self.rises.len() - 2) as f64;
        for (time, change) in [(from, amount), (to, -amount)] {
            let place = (time * self.per_second).clamp(0.0, slices);
            let (slice, part) = (place as usize, place - place as usize as f64);
            self.rises[slice] += change * (1.0 - part);
            self.rises[slice + 1] += change * part;
        }
    }

    /// The mean in each slice.
    pub fn values(&self) -> Vec<f64> {
        let levels = self.rises[..self.rises.len() - 2].iter().scan(0.0, |level, rise| {
            *level += rise;
            // What rounding leaves when all steps are over is nothing.
            Some(if *level < 1e-9 { 0.0 } else { *level })
        });
        levels.collect()
    }
}

/// How many values lie at or below each of some durations.
#[derive(Clone, Debug, Default)]
pub struct Distribution {
    /// The share of values that are zero.
    pub zero: f64,
    /// Rising durations, each a value that occurred, with the exact share of values that are no larger.
    pub points: Vec<(f64, f64)>,
}

impl Distribution {
    fn of(values: &[f64]) -> Self {
        let top = values.iter().copied().fold(0.0, f64::max);
        // The largest value and the count in each band, from the top down.
        let mut bands = vec![(0.0, 0); PER_DECADE * DECADES + 1];
        for &value in values.iter().filter(|&&value| value > 0.0) {
            let band = ((top / value).log10() * PER_DECADE as f64) as usize;
            let (largest, count) = &mut bands[band.min(PER_DECADE * DECADES)];
            (*largest, *count) = (value.max(*largest), *count + 1);
        }
        let share = |count: usize| count as f64 / values.len().max(1) as f64;
        let zeros = values.iter().filter(|&&value| value <= 0.0).count();
        let points = bands.iter().rev().filter(|(_, count)| *count > 0).scan(zeros, |below, &(largest, count)| {
            *below += count;
            Some((largest, share(*below)))
        });
        Self { zero: share(zeros), points: points.collect() }
    }
}

/// What the charts show of each run. Every series has a value for each equal slice of `span`.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The seconds from the first submit to the last end.
    pub span: f64,
    /// For each contested resource, the requests of running tasks over what the cluster has.
    pub held: Vec<(String, Vec<f64>)>,
    /// The tasks that were ready and had not started.
    pub waiting: Vec<f64>,
    /// The tasks that had finished by the end of each slice.
    pub finished: Vec<f64>,
    /// The waits of finished tasks, after the warm-up.
    pub waits: Distribution,
    /// Their responses.
    pub responses: Distribution,
}

impl Profile {
    /// Measures a run.
    pub fn of(run: &Run) -> Self {
        let outcome = &run.outcome;
        let span = segments(outcome).map(|segment| segment.finish).fold(0.0, f64::max);
        let measure = |resource| (resource, outcome.cluster().total(resource), Means::new(span, SLICES));
        let mut held: Vec<_> = contested(outcome).into_iter().map(measure).collect();
        let (mut waiting, mut done) = (Means::new(span, SLICES), vec![0.0; SLICES]);
        for Segment { ready, start, finish: end, failure, shape, .. } in segments(outcome) {
            let finished = failure.is_none();
            let request = shape.request;
            for (resource, total, means) in &mut held {
                means.add(start, end, request.get(*resource) / *total);
            }
            waiting.add(ready, start, 1.0);
            if finished {
                done[((end / span * SLICES as f64).ceil() as usize).clamp(1, SLICES) - 1] += 1.0;
            }
        }
        (1..SLICES).for_each(|slice| done[slice] += done[slice - 1]);
        let names = outcome.workload().resource_names();
        let held =
            held.into_iter().map(|(resource, _, means)| (names.noun(resource).to_owned(), means.values())).collect();
        let (waits, responses): (Vec<_>, Vec<_>) = run.timings().unzip();
        let [waits, responses] = [waits, responses].map(|values| Distribution::of(&values));
        Self { span, held, waiting: waiting.values(), finished: done, waits, responses }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_counts_for_the_part_of_each_slice_that_it_covers() {
        // Slices of 10 s. 4 from 5 s to 32.5 s covers half, all, all and a quarter; 4 for 2.5 s adds 1 to the second.
        let mut means = Means::new(40.0, 4);
        means.add(5.0, 32.5, 4.0);
        means.add(12.5, 15.0, 4.0);
        assert_eq!(means.values(), [2.0, 5.0, 4.0, 1.0]);
    }

    #[test]
    fn a_distribution_gives_exact_shares_at_values_that_occurred() {
        let distribution = Distribution::of(&[0.0, 100.0, 10.0, 10.0, 99.0]);
        // 99 and 100 are in one band.
        assert_eq!((distribution.zero, distribution.points), (0.2, vec![(10.0, 0.6), (100.0, 1.0)]));
    }
}
