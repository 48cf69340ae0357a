//! Tasks by time, in pages. Each start and each end changes it, so its searches are written to need no branches.

use crate::{TaskId, Time};

/// A page that grows past this is cut in two.
const PAGE: usize = 64;

/// The time and then the task, as one number, which is compared without a branch.
type Entry = u128;

#[inline]
fn entry(time: Time, task: usize) -> Entry {
    u128::from(time.key()) << 64 | task as u128
}

#[inline]
fn parts(&entry: &Entry) -> (Time, TaskId) {
    (Time::from_key((entry >> 64) as u64), TaskId::from_index(entry as u32 as usize))
}

#[derive(Clone, Debug)]
pub(crate) struct Timetable {
    /// Only a page that is the only one can be empty.
    pages: Vec<Vec<Entry>>,
    /// For each page but the last: an entry that none of its own is above, and all of the next page's are.
    bounds: Vec<Entry>,
}

impl Default for Timetable {
    fn default() -> Self {
        Self { pages: vec![Vec::new()], bounds: Vec::new() }
    }
}

impl Timetable {
    /// The page and the position of the first entry that is not below this one.
    #[inline]
    fn locate(&self, entry: Entry) -> (usize, usize) {
        let page = self.bounds.partition_point(|&bound| bound < entry);
        (page, self.pages[page].partition_point(|&other| other < entry))
    }

    #[inline]
    pub(crate) fn insert(&mut self, time: Time, task: TaskId) {
        let entry = entry(time, task.index());
        let (page, at) = self.locate(entry);
        self.pages[page].insert(at, entry);
        if self.pages[page].len() > PAGE {
            let upper = self.pages[page].split_off(PAGE / 2);
            self.bounds.insert(page, self.pages[page][PAGE / 2 - 1]);
            self.pages.insert(page + 1, upper);
        }
    }

    /// Removes a task that is there under this time.
    #[inline]
    pub(crate) fn remove(&mut self, time: Time, task: TaskId) {
        let (page, at) = self.locate(entry(time, task.index()));
        let is_there = self.pages[page].get(at).map(parts) == Some((time, task));
        debug_assert!(is_there, "the expected end of {task:?} has changed while it ran");
        if is_there {
            self.pages[page].remove(at);
        }
        if self.pages[page].is_empty() && !self.bounds.is_empty() {
            self.pages.remove(page);
            self.bounds.remove(page.min(self.bounds.len() - 1));
        }
    }

    /// The tasks after `time`, from the earliest on.
    #[inline]
    pub(crate) fn after(&self, time: Time) -> impl Iterator<Item = (Time, TaskId)> {
        let (page, at) = self.locate(entry(time, usize::MAX));
        self.pages[page][at..].iter().chain(self.pages[page + 1..].iter().flatten()).map(parts)
    }

    /// The others, from the latest back.
    #[inline]
    pub(crate) fn back_from(&self, time: Time) -> impl Iterator<Item = (Time, TaskId)> {
        let (page, at) = self.locate(entry(time, usize::MAX));
        self.pages[..page].iter().flatten().chain(&self.pages[page][..at]).rev().map(parts)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn keeps_the_order_of_a_set(times in prop::collection::vec(0..50u32, 1..600)) {
            let (mut table, mut set) = (Timetable::default(), BTreeSet::new());
            let entries = times.iter().enumerate().map(|(at, &time)| (Time::new(time.into()), TaskId::from_index(at)));
            for (time, task) in entries.clone().chain(entries) {
                if set.remove(&(time, task)) {
                    table.remove(time, task);
                } else {
                    set.insert((time, task));
                    table.insert(time, task);
                }
                prop_assert!(table.after(time).eq(set.iter().copied().filter(|it| it.0 > time)));
                prop_assert!(table.back_from(time).eq(set.iter().rev().copied().filter(|it| it.0 <= time)));
            }
        }
    }
}
