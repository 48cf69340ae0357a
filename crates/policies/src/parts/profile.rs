//! What is free from now on, in steps.

use std::ops::{ControlFlow, Range, RangeInclusive};

use loadloom_core::index::Rooms;
use loadloom_core::{Amounts, Demand, MachineId, Resource, Span, steps};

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
        let later = &self.0[self.at(start)..];
        let passed = later.iter().take_while(|step| step.0 < end).inspect(|_| steps::count(1));
        passed.fold(later[0].1, |least, step| least.least(&step.1))
    }

    /// Whether `want` is free from now until `end`.
    pub(crate) fn lasts(&self, want: &Amounts, end: f64) -> bool {
        self.0.iter().take_while(|step| step.0 < end).inspect(|_| steps::count(1)).all(|step| step.1.covers(want))
    }

    /// What stays free from now until each time. It has few steps, and says the same of what [lasts](Self::lasts).
    pub(crate) fn lasting(&self) -> Self {
        steps::count(self.0.len());
        let (mut falls, mut least) = (vec![self.0[0]], self.0[0].1);
        for (time, free) in &self.0 {
            if !free.covers(&least) {
                least = least.least(free);
                falls.push((*time, least));
            }
        }
        Self(falls)
    }

    /// The earliest time from which `want` is free for `duration`, if it lies within `times`.
    #[inline]
    pub(crate) fn earliest(&self, times: Range<f64>, want: &Amounts, duration: f64) -> Option<f64> {
        let (mut start, first) = (None, if times.start <= self.0[0].0 { 0 } else { self.at(times.start) });
        for &(time, ref free) in &self.0[first..] {
            steps::count(1);
            match start {
                Some(start) if time >= start + duration => break,
                None if time >= times.end => return None,
                _ => start = free.covers(want).then(|| start.unwrap_or(time.max(times.start))),
            }
        }
        start.filter(|&start| start < times.end)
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
            steps::count(1);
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
        let covered = self.between(start, end);
        steps::count(covered.len());
        self.0[covered].iter_mut().for_each(|step| step.1 = step.1.less(share));
    }

    /// Takes all that is free from `start` until `end`, and its cores from the `total` too.
    pub(crate) fn book_all(&mut self, start: f64, end: f64, total: &mut Self) {
        for at in self.between(start, end) {
            let cores = std::mem::take(&mut self.0[at].1)[Resource::Cores];
            total.book(&Amounts::new([cores, 0, 0, 0]), self.0[at].0, self.0[at + 1].0);
        }
    }
}

/// A time before which too few of `machines` have room for `demand`; the end of `times` if none within them will do.
///
/// `profile` gives what is free on a machine, unless all is, and the seconds for which the task would need it. Asking each
/// machine once costs far less than trying all of them at each time at which anything changes.
pub(crate) fn soonest<'a>(
    demand: &Demand,
    times: Range<f64>,
    machines: &Rooms,
    profile: impl Fn(MachineId) -> Option<(&'a Profile, f64)>,
) -> f64 {
    let count = match demand.span {
        Span::One => 1,
        Span::Exactly(count) => count as usize,
        Span::Any => return times.start,
    };
    let mut from = times.start;
    loop {
        // The earliest times of so many machines, in order.
        let mut earliest = vec![times.end; count];
        machines.scan_in(demand.scope, &demand.slice, |machine| {
            let of = |(own, seconds): (&Profile, f64)| own.earliest(from..earliest[count - 1], &demand.slice, seconds);
            if let Some(start) = profile(machine).map_or(Some(from), of) {
                earliest.pop();
                earliest.insert(earliest.partition_point(|&other| other <= start), start);
            }
            if earliest[count - 1] <= from { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        from = earliest[count - 1];
        // By the time that the last has room, the first may have none.
        if earliest[0] == from || from == times.end {
            return from;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const MACHINES: usize = 4;

    fn cores(count: u64) -> Amounts {
        Amounts::new([count, 0, 0, 0])
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn short_cuts_find_what_a_look_at_each_second_finds(
            bookings in prop::collection::vec((0..MACHINES, 1..8u64, 0..60u32, 1..10u32), 0..60),
            (want, seconds, count) in (1..8u64, 1..15u32, 2..=MACHINES),
        ) {
            let mut profiles = [(); MACHINES].map(|()| Profile::new(0.0, cores(8), Vec::new()));
            for (at, taken, start, length) in bookings {
                profiles[at].book(&cores(taken), start.into(), (start + length).into());
            }
            let (want, seconds) = (cores(want), f64::from(seconds));
            let has_room = |own: &Profile, start: f64| own.least(start, start + seconds).covers(&want);
            prop_assert_eq!(profiles[0].lasting().lasts(&want, seconds), has_room(&profiles[0], 0.0));

            let machines = Rooms::new((0..MACHINES).map(MachineId::from_index).collect(), &[Resource::Cores], |_| cores(8));
            let demand = Demand { span: Span::Exactly(count as u32), ..Demand::whole(want) };
            let first = (0..50).map(f64::from).find(|&start| profiles.iter().filter(|own| has_room(own, start)).count() >= count);
            let found = soonest(&demand, 0.0..50.0, &machines, |machine| Some((&profiles[machine.index()], seconds)));
            prop_assert_eq!(found, first.unwrap_or(50.0));
        }
    }
}
