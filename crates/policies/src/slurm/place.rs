//! The third stage: which nodes a job gets, and when the running jobs give theirs back.
//!
//! A job takes the nodes of the least weight, and of those the one with the fewest free cores that has room for all of
//! it. Where OverSubscribe=EXCLUSIVE or select/linear says so, it takes only idle nodes, and keeps others off them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::ControlFlow;

use loadloom_core::index::Rooms;
use loadloom_core::{Amounts, Demand, Internals, MachineId, Placement, Prefer, Resource, Span, TaskId, Time, View};

use super::timers::Grid;

/// What comes free, by time.
pub(super) type Ends = BTreeMap<Time, Amounts>;

pub(super) struct Nodes {
    /// By machine.
    weights: Vec<u32>,
    /// The distinct weights, from the least.
    levels: Vec<u32>,
    /// By machine: until when a job has it to itself.
    pub(super) taken_until: Vec<Option<f64>>,
    /// By the time limits, rounded down to the resolution: for each machine if there are several, and for all together.
    pub(super) ends: Vec<Ends>,
    pub(super) all_ends: Ends,
    pub(super) resolution: Grid,
    /// The least speed, at which all jobs are planned.
    pub(super) speed: f64,
}

fn record(ends: &mut Ends, end: Time, share: Amounts, is_running: bool) {
    match ends.entry(end) {
        entry if is_running => *entry.or_default() += share,
        Entry::Occupied(entry) if *entry.get() == share => drop(entry.remove()),
        Entry::Occupied(mut entry) => *entry.get_mut() -= share,
        Entry::Vacant(_) => {}
    }
}

impl Nodes {
    pub(super) fn new(resolution: Grid, view: &View<'_>) -> Self {
        let cluster = Internals::of(view).cluster();
        let stated = &cluster.rules().configuration.node_weights;
        let weights =
            Vec::from_iter(cluster.ids().map(|machine| stated.get(cluster.name(machine)).copied().unwrap_or(1)));
        let mut levels = weights.clone();
        levels.sort_unstable();
        levels.dedup();
        Self {
            weights,
            levels,
            taken_until: vec![None; cluster.count()],
            ends: vec![Ends::new(); if cluster.count() > 1 { cluster.count() } else { 0 }],
            all_ends: Ends::new(),
            resolution,
            speed: cluster.specs().iter().map(|spec| spec.speed).fold(f64::INFINITY, f64::min),
        }
    }

    /// Records that a job which is expected to `end` then has started, or that it has left.
    pub(super) fn record(&mut self, task: TaskId, end: f64, is_running: bool, is_exclusive: bool, view: &View<'_>) {
        let Some(placement) = view.task(task).placement() else { return };
        let (demand, end) = (Internals::of(view).demand(task), self.resolution.floor(end).max(0.0));
        record(&mut self.all_ends, Time::new(end), Amounts::new(demand.total.0), is_running);
        for (machine, share) in demand.shares(&placement) {
            self.ends
                .get_mut(machine.index())
                .into_iter()
                .for_each(|ends| record(ends, Time::new(end), share, is_running));
            if is_exclusive {
                self.taken_until[machine.index()] = is_running.then_some(end);
            }
        }
    }

    /// What a job may take of the `free` part of a machine.
    pub(super) fn usable(free: Amounts, machine: MachineId, is_exclusive: bool, view: &View<'_>) -> Amounts {
        let is_shared = || free[Resource::Cores] < Internals::of(view).bookable(machine)[Resource::Cores];
        if is_exclusive && is_shared() { Amounts::ZERO } else { free }
    }

    /// Where a job can start now, on the machines that are `open` to it and not reserved against it.
    pub(super) fn place_now(
        &self,
        task: TaskId,
        is_exclusive: bool,
        open: impl Fn(MachineId) -> bool,
        view: &View<'_>,
    ) -> Option<Placement> {
        let internals = Internals::of(view);
        self.place(internals.demand(task), internals.rooms(Prefer::First), |machine| {
            let is_closed = self.taken_until[machine.index()].is_some() || !open(machine);
            match is_closed || internals.is_reserved_against(task, machine) {
                true => Amounts::ZERO,
                false => Self::usable(internals.room(machine), machine, is_exclusive, view),
            }
        })
    }

    /// Where `demand` goes, if only the part of each of `rooms` that is `usable` may be taken.
    pub(super) fn place(
        &self,
        demand: &Demand,
        rooms: &Rooms,
        usable: impl Fn(MachineId) -> Amounts,
    ) -> Option<Placement> {
        let (mut best, perfect) = (None, (self.levels[0], demand.total[Resource::Cores]));
        if demand.may_be_whole() {
            rooms.scan_in(demand.scope, &demand.total, |machine| {
                let room = usable(machine);
                let fit = (self.weights[machine.index()], room[Resource::Cores]);
                if room.covers(&demand.total) && best.is_none_or(|(best, _)| fit < best) {
                    best = Some((fit, machine));
                }
                if best.is_some_and(|(fit, _)| fit == perfect) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
        }
        if best.is_some() || demand.span == Span::One || self.weights.len() == 1 {
            return best.map(|(_, machine)| machine.into());
        }
        let up_to = |most: &u32| {
            let light = |machine: MachineId| {
                if self.weights[machine.index()] <= *most { usable(machine) } else { Amounts::ZERO }
            };
            rooms.place_within(demand, light)
        };
        let (heaviest, lighter) = self.levels.split_last()?;
        let anywhere = up_to(heaviest)?;
        lighter.get(lighter.partition_point(|level| up_to(level).is_none())).map_or(Some(anywhere), up_to)
    }
}

/// Whether the job could start now if no other ran: enough of its nodes are up, and not reserved against it.
pub(super) fn has_nodes(task: TaskId, view: &View<'_>) -> bool {
    let internals = Internals::of(view);
    let usable = |machine| match internals.is_reserved_against(task, machine) {
        true => Amounts::ZERO,
        false => *internals.bookable(machine),
    };
    internals.empty().place_within(internals.demand(task), usable).is_some()
}
