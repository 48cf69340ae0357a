//! What is free from now on, in steps.

use std::ops::{Range, RangeInclusive};

use loadloom_core::{Amounts, Resource};

/// Each time at which something changes, with what is free from then on.
pub(crate) struct Profile(Vec<(f64, Amounts)>);

impl Profile {
    /// `room` is free at `now`, and each of `ends` frees more at its time. One that is overdue does so now.
    pub(crate) fn new(now: f64, room: Amounts, mut ends: Vec<(f64, Amounts)>) -> Self {
        ends.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut steps, mut step) = (Vec::new(), (now, room));
        for (end, share) in ends {
            if end > step.0 {
                steps.push(step);
            }
            step = (end.max(now), step.1.zip(&share, |a, b| (a + b).min(Amounts::UNLIMITED)));
        }
        steps.push(step);
        Self(steps)
    }

    /// Of `capacity`, tasks hold `held` at `now`, which may be more, and give back each of `ends`. Those are in order,
    /// and one that is overdue comes just after now.
    pub(crate) fn of(
        now: f64,
        capacity: &Amounts,
        mut held: Amounts,
        ends: impl Iterator<Item = (f64, Amounts)>,
    ) -> Self {
        let mut steps = vec![(now, capacity.less(&held))];
        for (end, share) in ends {
            held = held.less(&share);
            let end = end.max(now.next_up());
            steps.pop_if(|step| step.0 == end);
            steps.push((end, capacity.less(&held)));
        }
        Self(steps)
    }

    /// The position of the step that holds at `time`.
    fn at(&self, time: f64) -> usize {
        self.0.partition_point(|step| step.0 <= time).saturating_sub(1)
    }

    /// What is free all the time from `start` until `end`.
    pub(crate) fn least(&self, start: f64, end: f64) -> Amounts {
        let steps = &self.0[self.at(start)..];
        steps.iter().take_while(|step| step.0 < end).fold(steps[0].1, |least, step| least.least(&step.1))
    }

    /// Whether `want` is free from now until `end`.
    pub(crate) fn lasts(&self, want: &Amounts, end: f64) -> bool {
        self.0.iter().take_while(|step| step.0 < end).all(|step| step.1.covers(want))
    }

    /// The times of steps from which `want` is free for `duration`.
    pub(crate) fn starts(&self, want: &Amounts, duration: f64) -> impl Iterator<Item = f64> {
        self.starts_within(0.0..=f64::INFINITY, want, duration)
    }

    /// Those of them that lie within `times`.
    pub(crate) fn starts_within(
        &self,
        times: RangeInclusive<f64>,
        want: &Amounts,
        duration: f64,
    ) -> impl Iterator<Item = f64> {
        // The first step from the present one on at which too little is free.
        let mut short = 0;
        let first = self.0.partition_point(|step| step.0 < *times.start());
        (first..self.0.partition_point(|step| step.0 <= *times.end())).filter_map(move |at| {
            short = short.max(at);
            short += self.0[short..]
                .iter()
                .take_while(|step| step.0 <= self.0[at].0 + duration && step.1.covers(want))
                .count();
            let lasts = short > at && self.0.get(short).is_none_or(|step| step.0 >= self.0[at].0 + duration);
            lasts.then_some(self.0[at].0)
        })
    }

    /// The positions of the steps from `start` until `end`, which are made if need be.
    fn between(&mut self, start: f64, end: f64) -> Range<usize> {
        let [first, last] = [start, end].map(|time| {
            let at = self.at(time);
            let is_new = self.0[at].0 < time;
            if is_new {
                self.0.insert(at + 1, (time, self.0[at].1));
            }
            at + usize::from(is_new)
        });
        first..last
    }

    /// Takes `share` from `start` until `end`.
    pub(crate) fn book(&mut self, share: &Amounts, start: f64, end: f64) {
        let steps = self.between(start, end);
        self.0[steps].iter_mut().for_each(|step| step.1 = step.1.less(share));
    }

    /// Takes all that is free from `start` until `end`, and its cores from the `total` too.
    pub(crate) fn book_all(&mut self, start: f64, end: f64, total: &mut Self) {
        for at in self.between(start, end) {
            let cores = std::mem::take(&mut self.0[at].1)[Resource::Cores];
            total.book(&Amounts::new([cores, 0, 0, 0]), self.0[at].0, self.0[at + 1].0);
        }
    }
}
