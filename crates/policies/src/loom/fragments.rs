//! Where tasks take parts of GPUs: how many of a machine's free GPUs the tasks that are likely to come could not use.
//!
//! This is the measure of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023), taken over the requests that have been
//! seen so far. For a request that the machine cannot take, all its free GPUs are lost. For one that it can, it is the
//! cards with too little left. With 0.3 left of one card and another untouched, a request for 0.5 loses 0.3.
//!
//! Unlike there, requests without GPUs do not count, and free GPUs are also lost as far as the machine lacks the cores or
//! the memory for enough such requests to fill them.

use std::collections::BTreeMap;

use loadloom_core::{Amounts, Internals, MachineId, Resource, TaskId, View};

/// How many of the commonest requests are weighed.
const WEIGHED: usize = 32;

#[derive(Default)]
pub(super) struct Fragments {
    counts: BTreeMap<Amounts, u64>,
    /// The commonest of those, the first first.
    common: Vec<(u64, Amounts)>,
    has_parts: bool,
}

impl Fragments {
    /// Takes note of a task that has come.
    #[inline]
    pub(super) fn count(&mut self, task: TaskId, view: &View<'_>) {
        let request = Internals::of(view).demand(task).slice;
        if request[Resource::Gpus] == 0 {
            return;
        }
        self.has_parts |= !request[Resource::Gpus].is_multiple_of(Amounts::ONE);
        let count = *self.counts.entry(request).and_modify(|count| *count += 1).or_insert(1);
        self.common.retain(|common| common.1 != request);
        self.common.insert(self.common.partition_point(|common| common.0 >= count), (count, request));
        self.common.truncate(WEIGHED);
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
            let fed = room.quotient(&request).saturating_mul(gpus.max(FED));
            count as f64 * (free - usable.min(fed)) as f64
        });
        lost.sum()
    }

    /// How much more is lost on the machine once it has `request`.
    pub(super) fn growth(&self, request: &Amounts, machine: MachineId, view: &View<'_>) -> f64 {
        let (room, mut remainders) =
            (Internals::of(view).room(machine), Vec::from_iter(Internals::of(view).card_remainders(machine)));
        let (mut whole, part) = (room[Resource::Gpus] / Amounts::ONE, request[Resource::Gpus] % Amounts::ONE);
        let before = self.lost(&room, whole, &remainders);
        whole = whole.saturating_sub(request[Resource::Gpus] / Amounts::ONE);
        match remainders.iter_mut().filter(|left| **left >= part).min() {
            Some(left) => *left -= part,
            None if part > 0 => (whole, ()) = (whole.saturating_sub(1), remainders.push(Amounts::ONE - part)),
            None => {}
        }
        self.lost(&room.less(request), whole, &remainders) - before
    }
}
const FED: u64 = Amounts::ONE;
