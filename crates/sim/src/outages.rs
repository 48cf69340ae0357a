//! When machines go down and come up: from a list, or at random. Neither depends on the policy.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use loadloom_core::{Change, Cluster, MachineId, Stream, Time, Timeline, seeded};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::Options;

/// A change, and whether the machine never comes up again.
pub(crate) type Outage = (MachineId, Change, bool);

#[derive(Clone)]
pub(crate) enum Outages {
    /// The next one is last.
    Listed(Vec<(f64, Outage)>),
    /// Each machine works and is repaired for exponential times. The heap has its next change, and whether it is up.
    Random { mtbf: f64, mttr: f64, rng: Box<ChaCha8Rng>, next: BinaryHeap<Reverse<(Time, MachineId, bool)>> },
}

fn exponential(rng: &mut ChaCha8Rng, mean: f64) -> f64 {
    -mean * libm::log(1.0 - rng.random::<f64>())
}

impl Outages {
    pub(crate) fn new(options: &Options, cluster: &Cluster, timeline: &Timeline) -> Option<Self> {
        if let Some(mtbf) = options.mtbf {
            let mut rng = Box::new(seeded(options.seed, Stream::Failures));
            let first = |machine| Reverse((Time::new(timeline.start() + exponential(&mut rng, mtbf)), machine, true));
            return Some(Self::Random { mtbf, mttr: options.mttr, next: cluster.ids().map(first).collect(), rng });
        }
        if options.events.is_empty() {
            return None;
        }
        // Backwards through time, so that each change knows what comes after it.
        let (mut returns, mut first, mut listed) =
            (vec![false; cluster.count()], vec![None; cluster.count()], Vec::new());
        for change in options.events.iter().rev() {
            let time = timeline.submit(change.time).max(timeline.start());
            returns[change.machine.index()] |= change.change == Change::Up;
            first[change.machine.index()] = Some(change.change);
            listed.push((time, (change.machine, change.change, !returns[change.machine.index()])));
        }
        let absent = cluster.ids().filter(|machine| first[machine.index()] == Some(Change::Up));
        listed.extend(absent.map(|machine| (timeline.start(), (machine, Change::Leave, false))));
        Some(Self::Listed(listed))
    }

    /// The time of the next change; infinity if there is none.
    pub(crate) fn next_time(&self) -> f64 {
        match self {
            Self::Listed(listed) => listed.last().map(|&(time, _)| time),
            Self::Random { next, .. } => next.peek().map(|&Reverse((time, ..))| time.seconds()),
        }
        .unwrap_or(f64::INFINITY)
    }

    /// The next change, if it comes by `horizon`.
    pub(crate) fn take(&mut self, horizon: f64) -> Option<Outage> {
        if self.next_time() > horizon {
            return None;
        }
        match self {
            Self::Listed(listed) => listed.pop().map(|(_, outage)| outage),
            Self::Random { mtbf, mttr, rng, next } => {
                let Reverse((time, machine, up)) = next.pop()?;
                let later = time.seconds() + exponential(rng, if up { *mttr } else { *mtbf });
                next.push(Reverse((Time::new(later.max(horizon.next_up())), machine, !up)));
                Some((machine, if up { Change::Fail } else { Change::Up }, false))
            }
        }
    }
}

/// When a spot machine that is rented at `time` has notice of its eviction.
///
/// Each machine has its own Poisson process, whether or not it is rented, so every policy meets the same evictions. Each
/// stretch of `mtbf` seconds has its own random numbers, so that none before `time` need be drawn.
pub(crate) fn next_notice(seed: u64, machine: MachineId, mtbf: f64, time: f64) -> f64 {
    let (mut rng, first) = (seeded(seed, Stream::Evictions), (time / mtbf).floor());
    let in_stretch = |nth: u32| {
        let stretch = first + f64::from(nth);
        rng.set_word_pos((machine.index() as u128) << 44 | u128::from(stretch as u64 % (1 << 38)) << 6);
        let offsets = std::iter::repeat_with(|| exponential(&mut rng, 1.0)).scan(0.0, |sum, gap| {
            *sum += gap;
            Some(*sum).filter(|&sum| sum < 1.0)
        });
        offsets.map(|offset| (stretch + offset) * mtbf).find(|&notice| notice > time)
    };
    (0..100).find_map(in_stretch).unwrap_or(time.next_up())
}
