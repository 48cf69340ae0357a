//! Stacks the tasks of one machine, so that those that run together do not cover each other in a Gantt chart.
//!
//! The simulator counts cores and does not number them, so the positions are only for drawing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The free positions of a machine's lane, in ticks.
pub(super) struct Lane {
    /// The end of each free stretch, by its start.
    ends: BTreeMap<u64, u64>,
    /// The length and the start of each.
    sizes: BTreeSet<(u64, u64)>,
    /// The machine's cores, or the most that time sharing has had at once if that is more.
    pub(super) height: u64,
}

impl Lane {
    pub(super) fn new(height: u64) -> Self {
        let mut lane = Self { ends: BTreeMap::new(), sizes: BTreeSet::new(), height };
        lane.give_back(0..height);
        lane
    }

    fn remove(&mut self, start: u64) -> Option<Range<u64>> {
        let end = self.ends.remove(&start)?;
        self.sizes.remove(&(end - start, start));
        Some(start..end)
    }

    /// Takes `ticks` in few pieces: the smallest stretch that holds them, or else the largest ones. The lane grows if
    /// they are not enough.
    pub(super) fn take(&mut self, mut ticks: u64) -> Vec<Range<u64>> {
        let mut pieces = Vec::new();
        while ticks > 0 {
            let best = self.sizes.range((ticks, 0)..).next().or(self.sizes.last()).copied();
            let free = best.and_then(|(_, start)| self.remove(start)).unwrap_or_else(|| {
                self.height += ticks;
                self.height - ticks..self.height
            });
            let end = free.end.min(free.start + ticks);
            self.give_back(end..free.end);
            ticks -= end - free.start;
            pieces.push(free.start..end);
        }
        pieces
    }

    pub(super) fn give_back(&mut self, piece: Range<u64>) {
        if piece.is_empty() {
            return;
        }
        let below = self.ends.range(..piece.start).next_back().filter(|&(_, &end)| end == piece.start);
        let start =
            below.map(|(&start, _)| start).and_then(|start| self.remove(start)).map_or(piece.start, |r| r.start);
        let end = self.remove(piece.end).map_or(piece.end, |above| above.end);
        self.ends.insert(start, end);
        self.sizes.insert((end - start, start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(lane: &mut Lane, ticks: u64) -> Vec<[u64; 2]> {
        lane.take(ticks).into_iter().map(|piece| [piece.start, piece.end]).collect()
    }

    #[test]
    fn a_task_is_split_only_when_no_stretch_holds_it() {
        let mut lane = Lane::new(8);
        assert_eq!([3, 3, 2].map(|ticks| take(&mut lane, ticks)), [[[0, 3]], [[3, 6]], [[6, 8]]]);
        lane.give_back(0..3);
        lane.give_back(6..8);
        assert_eq!(take(&mut lane, 4), [[0, 3], [6, 7]]);
        [0..3, 6..7, 3..6].into_iter().for_each(|piece| lane.give_back(piece));
        assert_eq!((take(&mut lane, 8), lane.height), (vec![[0, 8]], 8));
    }

    #[test]
    fn time_sharing_makes_the_lane_grow() {
        let mut lane = Lane::new(2);
        assert_eq!([2, 1].map(|ticks| take(&mut lane, ticks)), [[[0, 2]], [[2, 3]]]);
        assert_eq!(lane.height, 3);
    }
}
