//! One machine on which tasks can be slowed: it is time-shared, a VM, or able to run at a lower speed.
//!
//! Tasks that use the same resources are slowed by the same factor, so they share a lane with one clock that counts
//! seconds of running alone. A task ends when that clock reaches its finish tag. A change of load then costs one update per
//! lane, however many tasks there are.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use loadloom_core::{Amounts, Load, MachineSpec, Sharing, TaskId, Time};

/// Cores, memory and I/O can be oversubscribed. They come first in [`Amounts`].
const CONTENDED: usize = 3;

/// The set of contended resources that a task uses, a bit each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Uses(u8);

#[derive(Clone, Debug)]
struct Lane {
    uses: Uses,
    clock: f64,
    /// Real seconds per second of the clock.
    stretch: f64,
    /// Each task's finish tag. Killed tasks stay until they come to the top.
    finish_tags: BinaryHeap<Reverse<(Time, TaskId)>>,
}

impl Lane {
    #[inline]
    fn next_finish(&self) -> Option<(f64, TaskId)> {
        self.finish_tags.peek().map(|&Reverse((finish_tag, task))| (finish_tag.seconds(), task))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct SharedMachine {
    /// When the clocks were last brought up to date.
    since: f64,
    /// Use by tasks and background, in ticks. As integers, they return exactly to the background when all tasks end.
    demand: [u128; CONTENDED],
    capacity: [f64; CONTENDED],
    /// The cores that its tasks have asked for and do not use, in ticks. Counted only where processors can slow it.
    pub(crate) spare: i128,
    /// The factor by which the physical cores under it slow it.
    pub(crate) host_stretch: f64,
    lanes: Vec<Lane>,
    /// The time of the timer that is set for the next end.
    pub(crate) due: f64,
    /// Whether the load has changed at this instant.
    pub(crate) changed: bool,
    /// The tasks here that also run elsewhere.
    pub(crate) spanning: Vec<TaskId>,
}

impl SharedMachine {
    pub(crate) fn new(spec: &MachineSpec) -> Self {
        let limit = |ticks| if ticks == Amounts::UNLIMITED { f64::INFINITY } else { ticks as f64 };
        Self {
            since: 0.0,
            demand: std::array::from_fn(|i| spec.background.0[i].into()),
            capacity: std::array::from_fn(|i| limit(spec.capacity.0[i])),
            spare: 0,
            host_stretch: 1.0,
            lanes: Vec::new(),
            due: f64::INFINITY,
            changed: false,
            spanning: Vec::new(),
        }
    }

    /// The resources that can slow a task with this use. It cannot be slowed by one that the machine has none of, nor
    /// by any under space sharing.
    #[inline]
    pub(crate) fn uses(&self, used: &Amounts, sharing: Sharing) -> Uses {
        if sharing == Sharing::Space {
            return Uses(0);
        }
        let contended = |i: usize| used.0[i] > 0 && self.capacity[i] > 0.0 && self.capacity[i].is_finite();
        Uses((0..CONTENDED).fold(0, |bits, i| bits | u8::from(contended(i)) << i))
    }

    /// The factor by which such tasks are slowed now.
    #[inline]
    pub(crate) fn stretch(&self, uses: Uses) -> f64 {
        let demand =
            |i: usize| i64::try_from(self.demand[i]).map_or_else(|_| huge(self.demand[i]), |ticks| ticks as f64);
        let loads = (0..CONTENDED).filter(|i| uses.0 >> i & 1 == 1).map(|i| demand(i) / self.capacity[i]);
        loads.fold(1.0, |worst, load| if load > worst { load } else { worst }) * self.host_stretch
    }

    /// What it asks of the physical cores, in ticks, if each of its own counts for `share` of one.
    #[inline]
    pub(crate) fn load(&self, share: f64) -> Load {
        let ticks = |ticks: u128| i64::try_from(ticks).map_or_else(|_| huge(ticks), |ticks| ticks as f64);
        Load::new(ticks(self.demand[0]), ticks(self.spare as u128), self.capacity[0], share)
    }

    /// Runs the clocks up to `now`. Call it before any change.
    #[inline]
    pub(crate) fn advance(&mut self, now: f64) {
        for lane in &mut self.lanes {
            lane.clock = if lane.finish_tags.is_empty() { 0.0 } else { lane.clock + (now - self.since) / lane.stretch };
        }
        self.since = now;
    }

    #[inline]
    pub(crate) fn add_load(&mut self, used: &Amounts) {
        (0..CONTENDED).for_each(|i| self.demand[i] += u128::from(used.0[i]));
    }

    #[inline]
    pub(crate) fn remove_load(&mut self, used: &Amounts) {
        (0..CONTENDED).for_each(|i| self.demand[i] -= u128::from(used.0[i]));
    }

    /// Adds a task that would take `alone` seconds without the others, and returns its finish tag.
    #[inline]
    pub(crate) fn join(&mut self, task: TaskId, uses: Uses, alone: f64) -> f64 {
        let at = self.lanes.iter().position(|lane| lane.uses == uses).unwrap_or_else(|| {
            self.lanes.reserve_exact(1);
            self.lanes.push(Lane { uses, clock: 0.0, stretch: 1.0, finish_tags: BinaryHeap::new() });
            self.lanes.len() - 1
        });
        let lane = &mut self.lanes[at];
        lane.finish_tags.push(Reverse((Time::new(lane.clock + alone), task)));
        lane.clock + alone
    }

    /// The seconds alone that are left at `now` to a task with this finish tag.
    pub(crate) fn remaining(&self, uses: Uses, finish_tag: f64, now: f64) -> f64 {
        let lane = self.lanes.iter().find(|lane| lane.uses == uses);
        lane.map_or(0.0, |lane| finish_tag - lane.clock - (now - self.since) / lane.stretch)
    }

    /// Takes out the tasks that end by `horizon`, with their finish tags, at the pace of the last [`Self::settle`].
    #[inline]
    pub(crate) fn take_ended(&mut self, horizon: f64, mut ended: impl FnMut(TaskId, f64)) {
        for lane in &mut self.lanes {
            while let Some((finish_tag, task)) = lane.next_finish()
                && self.since + (finish_tag - lane.clock) * lane.stretch <= horizon
            {
                lane.finish_tags.pop();
                ended(task, finish_tag);
            }
        }
    }

    /// Sets the pace for the present load, and returns when the next task ends at that pace.
    #[inline]
    pub(crate) fn settle(&mut self) -> f64 {
        let mut next = f64::INFINITY;
        for at in 0..self.lanes.len() {
            let stretch = self.stretch(self.lanes[at].uses);
            let lane = &mut self.lanes[at];
            lane.stretch = stretch;
            if let Some((finish_tag, _)) = lane.next_finish() {
                next = next.min(self.since + (finish_tag - lane.clock).max(0.0) * stretch);
            }
        }
        next
    }
}

/// Kept out of line, because the conversion is slow and would otherwise be done ahead of the test for it.
#[cold]
#[inline(never)]
fn huge(ticks: u128) -> f64 {
    ticks as f64
}
