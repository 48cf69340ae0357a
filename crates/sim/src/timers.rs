//! The future events, earliest first.
//!
//! This is a radix heap on the [key](Time::key) of the time. It relies on time never going back, and so moves each entry a few
//! times in sequence, where a binary heap would miss the cache at every level once 100,000 tasks are running.

use std::array::from_fn;

use loadloom_core::{MachineId, TaskId, Time};

const DIGIT: u32 = 6;
const SLOTS: usize = 1 << DIGIT;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT) as usize;

const NEVER: u64 = Time::NEVER.key();

/// A bucket with more memory than this many entries gives it back when it empties.
const KEPT: usize = 4096;

/// What happens when a timer fires. It may be out of date by then, and is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timer {
    /// A task that is in no lane ends.
    End(TaskId),
    /// The next task on a time-shared machine ends.
    Lane(MachineId),
    /// A task reaches its time limit.
    Limit(TaskId),
    /// A task has loaded its checkpoint.
    Restored(TaskId),
    /// One of the machines' timers is due.
    Machines,
    /// The latency of a transfer is over, or the next transfer ends.
    Network,
    /// The policy asked for this time.
    Wake,
    /// The ledger did.
    Review,
}

#[derive(Clone, Debug)]
struct Bucket {
    earliest: u64,
    entries: Vec<(u64, Timer)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Timers {
    /// The last time taken. An entry's level is the highest digit in which it differs from this, and its slot is its
    /// own digit there.
    last: u64,
    /// The earliest time of all; infinity if there is none.
    earliest: u64,
    /// By level, and then by slot. A level is made when it is first used, since a short run uses few.
    buckets: [Option<Box<[Bucket; SLOTS]>>; LEVELS],
    levels: u16,
    slots: [u64; LEVELS],
}

impl Default for Timers {
    fn default() -> Self {
        Self { last: 0, earliest: NEVER, buckets: Default::default(), levels: 0, slots: [0; LEVELS] }
    }
}

#[cold]
fn empty_level() -> Box<[Bucket; SLOTS]> {
    Box::new(from_fn(|_| Bucket { earliest: NEVER, entries: Vec::new() }))
}

impl Timers {
    /// Sets a timer. A time before the last one taken counts as that one.
    #[inline]
    pub(crate) fn push(&mut self, time: f64, timer: Timer) {
        let key = Time::new(time).key().max(self.last);
        self.earliest = self.earliest.min(key);
        self.file(key, timer);
    }

    #[inline]
    fn file(&mut self, key: u64, timer: Timer) {
        let level = ((key ^ self.last) | 1).ilog2() / DIGIT;
        let slot = (key >> (level * DIGIT)) as usize % SLOTS;
        self.levels |= 1 << level;
        self.slots[level as usize] |= 1 << slot;
        let bucket = &mut self.buckets[level as usize].get_or_insert_with(empty_level)[slot];
        bucket.earliest = bucket.earliest.min(key);
        bucket.entries.push((key, timer));
    }

    #[inline]
    fn first(&self) -> Option<(usize, usize)> {
        let level = self.levels.trailing_zeros() as usize;
        Some((level, self.slots.get(level)?.trailing_zeros() as usize % SLOTS))
    }

    /// The earliest time; infinity if no timer is set.
    #[inline]
    pub(crate) fn earliest(&self) -> f64 {
        Time::from_key(self.earliest).seconds()
    }

    /// Moves all timers up to `horizon` into `due`.
    #[inline]
    pub(crate) fn take_until(&mut self, horizon: f64, due: &mut Vec<Timer>) {
        self.earliest = NEVER;
        while let Some((level, slot)) = self.first() {
            let bucket = &mut self.buckets[level].get_or_insert_with(empty_level)[slot];
            if bucket.earliest > Time::new(horizon).key() {
                self.earliest = bucket.earliest;
                break;
            }
            self.last = std::mem::replace(&mut bucket.earliest, NEVER);
            self.slots[level] &= !(1 << slot);
            self.levels &= !(u16::from(self.slots[level] == 0) << level);
            if let [(_, only)] = bucket.entries[..] {
                due.push(only);
                bucket.entries.clear();
                continue;
            }
            let mut entries = std::mem::take(&mut bucket.entries);
            for &(key, timer) in &entries {
                if key == self.last { due.push(timer) } else { self.file(key, timer) }
            }
            if entries.capacity() <= KEPT {
                entries.clear();
                self.buckets[level].get_or_insert_with(empty_level)[slot].entries = entries;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn timers_fire_in_order_of_time(steps in prop::collection::vec((0..200u32, -12..8i32, any::<bool>()), 1..400)) {
            let (mut timers, mut plain, mut now) = (Timers::default(), Vec::new(), 0.0);
            for (i, (digits, power, advance)) in steps.into_iter().enumerate() {
                let time = now + f64::from(digits) * 10f64.powi(power);
                timers.push(time, Timer::End(TaskId::from_index(i)));
                plain.push((time, Timer::End(TaskId::from_index(i))));
                if advance {
                    now = plain.iter().map(|entry| entry.0).fold(f64::INFINITY, f64::min);
                    prop_assert_eq!(timers.earliest(), now);
                    let mut due = Vec::new();
                    timers.take_until(now, &mut due);
                    let expected: Vec<_> = plain.extract_if(.., |entry| entry.0 == now).map(|entry| entry.1).collect();
                    prop_assert!(due.len() == expected.len() && expected.iter().all(|timer| due.contains(timer)));
                }
            }
        }
    }
}
