//! Where tasks take parts of GPUs: how many of a machine's free GPUs the tasks that are likely to come could not use.
//!
//! This is the measure of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023), taken over the requests that have been
//! seen so far. For a request that the machine cannot take, all its free GPUs are lost. For one that it can, it is the
//! cards with too little left. With 0.3 left of one card and another untouched, a request for 0.5 loses 0.3.
//!
//! Unlike there, requests without GPUs do not count, and free GPUs are also lost as far as the machine lacks the cores or
//! the memory for enough such requests to fill them.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use loadloom_core::{Amounts, Event, Internals, MachineId, Resource, TaskId, View};

use crate::parts::ranking::affected_machines;

/// How many of the commonest requests are weighed.
const WEIGHED: usize = 32;

/// They are chosen anew when the number of tasks has grown by one in so many.
const REFRESH: u64 = 8;

#[derive(Default)]
pub(super) struct Fragments {
    counts: BTreeMap<Amounts, u64>,
    /// How many tasks have been counted, and how many had been when the common requests were chosen.
    seen: (u64, u64),
    common: Vec<(u64, Amounts)>,
    has_parts: bool,
    /// By machine and common request: the growth, or NaN until it is asked for.
    known: RefCell<HashMap<MachineId, [f64; WEIGHED]>>,
}

impl Fragments {
    #[inline]
    pub(super) fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Submitted(task) => self.count(task, view),
            _ if self.has_parts => affected_machines(event, view, |machine| _ = self.known.get_mut().remove(&machine)),
            _ => {}
        }
    }

    #[inline]
    fn count(&mut self, task: TaskId, view: &View<'_>) {
        let request = Internals::of(view).demand(task).slice;
        if request[Resource::Gpus] == 0 {
            return;
        }
        self.has_parts |= !request[Resource::Gpus].is_multiple_of(Amounts::ONE);
        *self.counts.entry(request).or_default() += 1;
        self.seen.0 += 1;
        if self.seen.0 > self.seen.1 + self.seen.1 / REFRESH {
            self.common = self.counts.iter().map(|(&request, &count)| (count, request)).collect();
            self.common.sort_by_key(|&(count, _)| Reverse(count));
            self.common.truncate(WEIGHED);
            self.seen.1 = self.seen.0;
            self.known.get_mut().clear();
        }
    }

    /// Whether any task has taken a part of a card.
    pub(super) fn matter(&self) -> bool {
        self.has_parts
    }

    /// For a machine with this `room` besides GPUs, these untouched cards, and these `remainders` of others.
    fn lost(&self, room: &Amounts, whole: u64, remainders: &[u64]) -> f64 {
        let free = whole * Amounts::ONE + remainders.iter().sum::<u64>();
        let lost = self.common.iter().map(|&(count, mut request)| {
            let gpus = std::mem::take(&mut request[Resource::Gpus]);
            let roomy = remainders.iter().filter(|&&left| left >= gpus);
            let usable = if gpus <= Amounts::ONE || gpus <= whole * Amounts::ONE {
                whole * Amounts::ONE + roomy.sum::<u64>()
            } else {
                0
            };
            let fed = room.quotient(&request).saturating_mul(gpus.max(Amounts::ONE));
            count as f64 * (free - usable.min(fed)) as f64
        });
        lost.sum()
    }

    /// For any machine: how much more is lost there once it has `request`.
    pub(super) fn growth(&self, request: &Amounts, view: &View<'_>) -> impl Fn(MachineId) -> f64 {
        let position = self.common.iter().position(|common| common.1 == *request);
        move |machine| match position {
            _ if !self.has_parts || Internals::of(view).room(machine)[Resource::Gpus] == 0 => 0.0,
            None => self.work_out(request, machine, view),
            Some(position) => {
                let mut known = self.known.borrow_mut();
                let growth = &mut known.entry(machine).or_insert([f64::NAN; WEIGHED])[position];
                if growth.is_nan() {
                    *growth = self.work_out(request, machine, view);
                }
                *growth
            }
        }
    }

    fn work_out(&self, request: &Amounts, machine: MachineId, view: &View<'_>) -> f64 {
        let (room, mut remainders) =
            (Internals::of(view).room(machine), Vec::from_iter(Internals::of(view).card_remainders(machine)));
        let (mut whole, part) = (room[Resource::Gpus] / Amounts::ONE, request[Resource::Gpus] % Amounts::ONE);
        let before = self.lost(&room, whole, &remainders);
        whole = whole.saturating_sub(request[Resource::Gpus] / Amounts::ONE);
        match remainders.iter_mut().filter(|left| **left >= part).min() {
            Some(left) => *left -= part,
            None if part > 0 => {
                whole = whole.saturating_sub(1);
                remainders.push(Amounts::ONE - part);
            }
            None => {}
        }
        self.lost(&room.less(request), whole, &remainders) - before
    }
}
