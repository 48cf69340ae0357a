//! What is free from now on, in steps.

use loadloom_core::Amounts;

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

    /// The position of the step that holds at `time`.
    fn at(&self, time: f64) -> usize {
        self.0.partition_point(|step| step.0 <= time).saturating_sub(1)
    }

    /// What is free all the time from `start` until `end`.
    pub(crate) fn least(&self, start: f64, end: f64) -> Amounts {
        let steps = &self.0[self.at(start)..];
        steps.iter().take_while(|step| step.0 < end).fold(steps[0].1, |least, step| least.least(&step.1))
    }

    /// The times of steps from which `want` is free for `duration`.
    pub(crate) fn starts(&self, want: &Amounts, duration: f64) -> impl Iterator<Item = f64> {
        // The first step from the present one on at which too little is free.
        let mut short = 0;
        (0..self.0.len()).filter_map(move |at| {
            short = short.max(at);
            short += self.0[short..]
                .iter()
                .take_while(|step| step.0 <= self.0[at].0 + duration && step.1.covers(want))
                .count();
            let lasts = short > at && self.0.get(short).is_none_or(|step| step.0 >= self.0[at].0 + duration);
            lasts.then_some(self.0[at].0)
        })
    }

    /// Takes `share` from `start` until `end`.
    pub(crate) fn book(&mut self, share: &Amounts, start: f64, end: f64) {
        let [first, last] = [start, end].map(|time| {
            let at = self.at(time);
            let is_new = self.0[at].0 < time;
            if is_new {
                self.0.insert(at + 1, (time, self.0[at].1));
            }
            at + usize::from(is_new)
        });
        self.0[first..last].iter_mut().for_each(|step| step.1 = step.1.less(share));
    }
}
