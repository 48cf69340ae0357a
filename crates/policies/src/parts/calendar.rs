//! What a plan leaves free on one machine over time, and the earliest gap in which a task fits.

use std::cell::RefCell;
use std::ops::Range;

use loadloom_core::{Amounts, Resource, steps};

/// A page that grows past this is cut in two.
const PAGE: usize = 32;
/// A search through so many pages is long, and so many of those are remembered.
const LONG: usize = 3;
const REMEMBERED: usize = 96;

/// A time during which the same amounts are free, with some cores among them.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    start: f64,
    end: f64,
    free: Amounts,
}

/// Stretches in order of time, in pages, so that a search can skip the pages whose gaps are all too short.
#[derive(Clone, Debug)]
pub(crate) struct Calendar {
    /// None is empty, and the last stretch never ends.
    pages: Vec<Vec<Stretch>>,
    /// By page: its longest run of stretches that touch; infinite if the last run may go on in the next page.
    longest: Vec<f64>,
    /// By page: the most of each resource that is free in any of its stretches.
    most: Vec<Amounts>,
    /// By page: the end of its last stretch.
    ends: Vec<f64>,
    /// No gap that ends is longer than this, or ends later than that.
    longest_gap: f64,
    last_gap_end: f64,
    /// From when the machine has free cores for ever.
    open_from: f64,
    /// What long searches have found. It holds for good, since the calendar only fills up.
    dry_spells: RefCell<Vec<DrySpell>>,
}

/// Times at which nothing can start that wants so much for so long, or more.
#[derive(Clone, Debug)]
struct DrySpell {
    times: Range<f64>,
    want: Amounts,
    duration: f64,
}

impl DrySpell {
    fn holds_for(&self, want: &Amounts, from: f64, duration: f64) -> bool {
        self.duration <= duration && self.times.start <= from && want.covers(&self.want)
    }
}

impl Calendar {
    pub(crate) fn new(capacity: Amounts) -> Self {
        let (pages, forever) =
            (vec![vec![Stretch { start: 0.0, end: f64::INFINITY, free: capacity }]], vec![f64::INFINITY]);
        Self {
            pages,
            longest: forever.clone(),
            most: vec![capacity],
            ends: forever,
            longest_gap: 0.0,
            last_gap_end: 0.0,
            open_from: 0.0,
            dry_spells: RefCell::default(),
        }
    }

    /// The page and the position of the first stretch that ends after `time`.
    fn locate(&self, time: f64) -> (usize, usize) {
        let page = self.ends.partition_point(|&end| end <= time);
        (page, self.pages[page].partition_point(|stretch| stretch.end <= time))
    }

    /// The earliest start from `from` with `want` free for `duration`, if that is before `limit`.
    #[inline]
    pub(crate) fn earliest(&self, want: &Amounts, mut from: f64, duration: f64, limit: f64) -> Option<f64> {
        if duration > self.longest_gap || from + duration > self.last_gap_end {
            from = from.max(self.open_from);
        }
        if from < limit { self.recall_and_search(want, from, duration, limit) } else { None }
    }

    fn recall_and_search(&self, want: &Amounts, from: f64, duration: f64, limit: f64) -> Option<f64> {
        let mut spells = self.dry_spells.borrow_mut();
        // They are in order of their ends, the latest first.
        let known = spells
            .iter()
            .take_while(|it| it.times.end > from)
            .inspect(|_| steps::count(1))
            .find(|it| it.holds_for(want, from, duration));
        let soonest = Some(known.map_or(from, |spell| spell.times.end)).filter(|&soonest| soonest < limit)?;
        let (first, skip) = self.locate(soonest);
        let found = self.search(want, (soonest, first, skip), duration, limit);
        let end = found.unwrap_or(limit);
        if self.ends.get(first + LONG).is_some_and(|&far| far <= end) {
            let new = DrySpell { times: from..end, want: *want, duration };
            spells.retain(|old| old.times.end > end || !new.holds_for(&old.want, from, old.duration));
            spells.truncate(REMEMBERED - 1);
            let at = spells.partition_point(|old| old.times.end > end);
            spells.insert(at, new);
        }
        found
    }

    /// From a time that lies on this page, at this position.
    fn search(
        &self,
        want: &Amounts,
        (from, first, mut skip): (f64, usize, usize),
        duration: f64,
        limit: f64,
    ) -> Option<f64> {
        // The start and the end of the run of stretches so far that have enough.
        let mut run: Option<(f64, f64)> = None;
        for (at, page) in self.pages.iter().enumerate().skip(first) {
            steps::count(1);
            let skip = std::mem::take(&mut skip);
            if run.is_none() && page[0].start >= limit {
                return None;
            }
            if !self.most[at].covers(want)
                || self.longest[at] < duration && run.is_none_or(|(_, end)| end < page[0].start)
            {
                run = None;
                continue;
            }
            for stretch in &page[skip..] {
                steps::count(1);
                let start =
                    run.filter(|&(_, end)| end == stretch.start).map_or(stretch.start.max(from), |(start, _)| start);
                run = stretch.free.covers(want).then_some((start, stretch.end));
                if start >= limit {
                    return None;
                }
                if run.is_some() && start + duration <= stretch.end {
                    return Some(start);
                }
            }
        }
        None
    }

    /// Takes `share` from `start` to `end`, a time that [`Self::earliest`] gave.
    pub(crate) fn book(&mut self, share: &Amounts, mut start: f64, end: f64) {
        while start < end {
            let (page, at) = self.locate(start);
            let old = self.pages[page][at];
            let taken = Stretch { start, end: end.min(old.end), free: old.free.less(share) };
            if taken.free[Resource::Cores] == 0 && taken.end > self.open_from {
                self.longest_gap = self.longest_gap.max(start - self.open_from);
                self.last_gap_end = if start > self.open_from { start } else { self.last_gap_end };
                self.open_from = taken.end;
            }
            let pieces = [Stretch { end: start, ..old }, taken, Stretch { start: taken.end, ..old }];
            self.pages[page].splice(
                at..=at,
                pieces.into_iter().filter(|piece| piece.end > piece.start && piece.free[Resource::Cores] > 0),
            );
            self.tidy(page);
            start = taken.end;
        }
    }

    /// Splits or drops a page that has changed, and renews its summary.
    fn tidy(&mut self, page: usize) {
        if self.pages[page].is_empty() {
            self.pages.remove(page);
            self.longest.remove(page);
            self.most.remove(page);
            self.ends.remove(page);
            return;
        }
        if self.pages[page].len() > PAGE {
            let upper = self.pages[page].split_off(PAGE / 2);
            self.pages.insert(page + 1, upper);
            self.longest.insert(page + 1, 0.0);
            self.most.insert(page + 1, Amounts::ZERO);
            self.ends.insert(page + 1, 0.0);
            self.tidy(page + 1);
        }
        let stretches = &self.pages[page];
        self.ends[page] = stretches[stretches.len() - 1].end;
        self.most[page] = stretches.iter().fold(Amounts::ZERO, |most, stretch| most.most(&stretch.free));
        let runs = stretches.chunk_by(|a, b| a.end == b.start).map(|run| run[run.len() - 1].end - run[0].start);
        let goes_on = self.pages.get(page + 1).is_some_and(|next| next[0].start == self.ends[page]);
        self.longest[page] = if goes_on { f64::INFINITY } else { runs.fold(0.0, f64::max) };
    }
}
