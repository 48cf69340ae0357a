//! A queue that finds its first task that fits, without looking at those that do not.
//!
//! Tasks of about the same size share a [`Shelf`], on which those that may use the same machines share a tree.

use super::shelf::Shelf;
use super::tree::{Node, Search};
use super::{Need, Rooms};
use crate::{Amounts, Demand, Resource, Scope, Span, TaskId, steps};

/// A place in a queue: lower goes first.
pub type Rank = [u64; 3];

/// The same, with ties going by id.
pub type Key = (Rank, TaskId);

/// Maps numbers to integers of the same order.
#[inline]
pub fn sortable(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
}

/// The rough size of a task, and how it may spread, as one number that orders by cores first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Size(u64);

impl Size {
    /// Powers of two for cores, and of eight for the rest.
    #[inline]
    fn of(demand: &Demand) -> Self {
        let [cores, memory, io, gpus] = demand.total.0;
        let coarse = |ticks: u64| ticks.checked_ilog2().map_or(0, |log| log as u8 / 3 + 1);
        let kind = u8::from(demand.span != Span::One) << 7 | u8::from(demand.total.has_named()) << 6;
        let amounts = u32::from_be_bytes([cores.ilog2() as u8, coarse(memory), coarse(io), coarse(gpus) | kind]);
        let machines = match demand.span {
            Span::Any => 0,
            Span::One => 1,
            Span::Exactly(machines) => machines,
        };
        Self(u64::from(amounts) << 32 | u64::from(machines))
    }

    #[inline]
    fn least_cores(self) -> u64 {
        1 << (self.0 >> 56)
    }

    #[inline]
    fn span(self) -> Span {
        match self.0 as u32 {
            0 => Span::Any,
            1 => Span::One,
            machines => Span::Exactly(machines),
        }
    }
}

/// A task in a [`Backlog`].
#[derive(Clone, Copy, Debug)]
pub struct Waiting {
    /// Its place.
    pub key: Key,
    /// What it needs.
    pub need: Need,
    size: Size,
    scope: Scope,
}

impl Waiting {
    /// Describes a task for the queue. A search is quicker if the `estimate` is 0 where it does not count.
    #[inline]
    pub fn new(task: TaskId, rank: Rank, demand: &Demand, estimate: f64) -> Self {
        let need = Need { amounts: demand.total, estimate, extra: 0.0 };
        Self { key: (rank, task), need, size: Size::of(demand), scope: demand.scope }
    }

    /// The task.
    #[inline]
    pub fn task(&self) -> TaskId {
        self.key.1
    }

    /// The machines that it may use.
    #[inline]
    pub fn scope(&self) -> Scope {
        self.scope
    }
}

/// Waiting tasks in queue order.
#[derive(Clone, Debug, Default)]
pub struct Backlog {
    /// The sizes that have tasks, from the fewest cores up, each with its position in `shelves`.
    sizes: Vec<(Size, usize)>,
    shelves: Vec<Shelf>,
    /// The positions of the shelves that are empty, and kept for their memory.
    spare: Vec<usize>,
    head: Option<Waiting>,
}

impl Backlog {
    /// Whether no task waits.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.sizes.is_empty()
    }

    #[inline]
    fn shelves(&self) -> impl Iterator<Item = &Shelf> {
        self.sizes.iter().map(|&(_, at)| &self.shelves[at])
    }

    /// The shelves whose tasks may have enough cores in `room`.
    #[inline]
    fn shelves_within(&self, room: &Amounts) -> impl Iterator<Item = (Span, &Shelf)> {
        let sizes = self.sizes.iter().take_while(|(size, _)| size.least_cores() <= room[Resource::Cores]);
        sizes.map(|&(size, at)| (size.span(), &self.shelves[at]))
    }

    /// Adds a task.
    pub fn insert(&mut self, task: Waiting) {
        let nth = self.sizes.binary_search_by_key(&task.size, |&(size, _)| size).unwrap_or_else(|nth| {
            let at = self.spare.pop().unwrap_or(self.shelves.len());
            self.shelves.resize_with(self.shelves.len().max(at + 1), Shelf::default);
            self.sizes.insert(nth, (task.size, at));
            nth
        });
        self.shelves[self.sizes[nth].1].insert(&task);
        if self.head.as_ref().is_none_or(|head| task.key < head.key) {
            self.head = Some(task);
        }
    }

    /// Removes a task that is in the queue.
    pub fn remove(&mut self, task: &Waiting) {
        let Ok(nth) = self.sizes.binary_search_by_key(&task.size, |&(size, _)| size) else { return };
        let shelf = &mut self.shelves[self.sizes[nth].1];
        shelf.remove(task);
        if shelf.is_empty() {
            self.spare.push(self.sizes.remove(nth).1);
        }
        if self.head.as_ref().is_some_and(|head| head.task() == task.task()) {
            self.head =
                self.shelves().filter_map(Shelf::first).min_by_key(|tree| &tree.first).and_then(Node::head).copied();
        }
    }

    /// The first task.
    #[inline]
    pub fn head(&self) -> Option<&Waiting> {
        self.head.as_ref()
    }

    /// The key of the first task that has this scope.
    pub fn first_in(&self, scope: Scope) -> Option<Key> {
        self.shelves().filter_map(|shelf| shelf.tree(scope)).map(|tree| &tree.first).min().copied()
    }

    /// False if surely no task fits in `room`.
    #[inline]
    pub fn may_fit(&self, room: &Amounts) -> bool {
        steps::count(1);
        self.shelves_within(room).any(|(_, shelf)| shelf.may_fit(room))
    }

    /// The first task that `accept` takes, with what it returned.
    ///
    /// `room` bounds what any task can get. `possible` is given a need, and how such tasks may spread over which
    /// machines. If it is false, it must be so for all larger needs.
    #[inline]
    pub fn find<T>(
        &self,
        room: &Amounts,
        possible: impl FnMut(&Need, Span, Scope) -> bool,
        accept: impl FnMut(&Waiting) -> Option<T>,
    ) -> Option<(Waiting, T)> {
        self.find_before(None, room, possible, accept)
    }

    /// Like [`Self::find`], among the tasks before a key if there is one.
    #[inline]
    pub fn find_before<T>(
        &self,
        before: Option<Key>,
        room: &Amounts,
        mut possible: impl FnMut(&Need, Span, Scope) -> bool,
        accept: impl FnMut(&Waiting) -> Option<T>,
    ) -> Option<(Waiting, T)> {
        self.search(before.as_ref(), (room, None), |need, _, span, scope| possible(need, span, scope), accept)
    }

    /// Like [`Self::find`], for a task that is to start in `rooms`. These must be the same each time: a task that had no
    /// room is looked at again only when one of its machines has gained some.
    #[inline]
    pub fn find_on<T>(
        &self,
        rooms: &Rooms,
        mut possible: impl FnMut(&Need, Span, Scope) -> bool,
        accept: impl FnMut(&Waiting) -> Option<T>,
    ) -> Option<(Waiting, T)> {
        self.search(None, (&rooms.total(), Some(rooms)), |need, _, span, scope| possible(need, span, scope), accept)
    }

    /// Calls `visit` with each task that fits in `room` and is `wanted`. That is like `possible` in [`Self::find`], and is
    /// also given a key that none of the tasks is before.
    pub fn visit(
        &self,
        room: &Amounts,
        wanted: impl FnMut(&Need, &Key, Span, Scope) -> bool,
        mut visit: impl FnMut(&Waiting),
    ) {
        self.search(None, (room, None), wanted, |task| {
            visit(task);
            None::<()>
        });
    }

    /// Like [`Self::visit`], and quicker, where only the [extra figure](Need::extra) and the key tell what is `wanted`.
    pub fn visit_by_extra(&self, wanted: impl Fn(f64, &Key) -> bool, mut visit: impl FnMut(&Waiting)) {
        self.shelves().for_each(|shelf| shelf.visit(|_, tree| tree.visit_by_extra(&wanted, &mut visit)));
    }

    #[inline]
    fn search<'a, T>(
        &'a self,
        mut before: Option<&'a Key>,
        (room, rooms): (&Amounts, Option<&Rooms>),
        mut possible: impl FnMut(&Need, &Key, Span, Scope) -> bool,
        mut accept: impl FnMut(&Waiting) -> Option<T>,
    ) -> Option<(Waiting, T)> {
        let mut best: Option<(&Waiting, T)> = None;
        for (span, shelf) in self.shelves_within(room) {
            let so_far = before;
            let mut visit = |scope, tree: &'a Node| {
                let possible = |need: &Need, key: &Key| {
                    steps::count(1);
                    room.covers(&need.amounts) && possible(need, key, span, scope)
                };
                if let Some(found) = tree.find(&mut Search { before, possible, accept: &mut accept }) {
                    (before, best) = (Some(&found.0.key), Some(found));
                }
                before
            };
            match rooms.filter(|_| span == Span::One) {
                Some(rooms) => shelf.visit_awake(rooms, so_far, visit),
                None => shelf.visit(|scope, tree| _ = visit(scope, tree)),
            }
        }
        best.map(|(task, value)| (*task, value))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::scope::Scopes;
    use crate::{MachineId, Members, Shape};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn finds_what_a_scan_of_the_queue_finds(
            steps in prop::collection::vec((0..40u64, 1..8u64, 0..50u64, 0..20u32), 1..3000),
        ) {
            let (mut backlog, mut plain) = (Backlog::default(), Vec::<Waiting>::new());
            let filling = steps.len() * 2 / 3;
            for (i, (rank, cores, memory, estimate)) in steps.into_iter().enumerate() {
                let amounts = Amounts::new([cores, memory, 0, 0]);
                if (i < filling) == (i % 8 != 0) {
                    let demand = Demand::new(&Shape { request: amounts, span: Span::One }, [true; 4]);
                    let mut task = Waiting::new(TaskId::from_index(i), [rank, 0, 0], &demand, estimate.into());
                    task.need.extra = (i * 7919 % 101) as f64;
                    backlog.insert(task);
                    plain.insert(plain.partition_point(|other| other.key < task.key), task);
                } else {
                    let short = |need: &Need| need.estimate <= estimate.into();
                    let found = backlog.find(&amounts, |need, _, _| short(need), |_| Some(())).map(|(task, ())| task);
                    let at = plain.iter().position(|task| amounts.covers(&task.need.amounts) && short(&task.need));
                    prop_assert_eq!(found.map(|task| task.key), at.map(|at| plain.remove(at).key));
                    found.inspect(|task| backlog.remove(task));
                    let (wanted, mut visited) = (|extra, key: &Key| extra + (key.0[0] as f64) < memory as f64, Vec::new());
                    backlog.visit_by_extra(wanted, |task| visited.push(task.key));
                    visited.sort_unstable();
                    prop_assert!(plain.iter().filter(|it| wanted(it.need.extra, &it.key)).map(|it| it.key).eq(visited));
                }
                prop_assert_eq!(backlog.head().map(|task| task.key), plain.first().map(|task| task.key));
            }
        }
    }

    proptest! {
    #![proptest_config(ProptestConfig { cases: 20, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn finds_among_many_scopes_what_a_scan_finds(
        steps in prop::collection::vec((0..40u64, 1..8u64, 0..20usize, 0..20usize), 1..1500),
    ) {
        let (mut scopes, order) = (Scopes::default(), Vec::from_iter((0..20).map(MachineId::from_index)));
        let empty = Rooms::new(order, &[Resource::Cores], |_| Amounts::ZERO).knowing(&scopes);
        let (mut backlog, mut plain, mut rooms) = (Backlog::default(), Vec::<Waiting>::new(), empty);
        for (i, (rank, cores, one, other)) in steps.into_iter().enumerate() {
            let amounts = Amounts::new([cores, 0, 0, 0]);
            if i % 3 != 0 {
                let scope = scopes.intern(Members::of((0..20).map(|at| at == one || at == other || one == 0)), 20);
                let task = Waiting::new(TaskId::from_index(i), [rank, 0, 0], &Demand::whole(amounts).within(scope), 0.0);
                backlog.insert(task);
                plain.insert(plain.partition_point(|other| other.key < task.key), task);
                prop_assert_eq!(backlog.first_in(scope), plain.iter().find(|it| it.scope == scope).map(|it| it.key));
            } else {
                rooms.set(MachineId::from_index(one), &amounts);
                let place = |task: &Waiting| rooms.first_in(task.scope, &task.need.amounts);
                let found = backlog.find_on(&rooms, |_, _, _| true, place).map(|(task, _)| task);
                let at = plain.iter().position(|task| place(task).is_some());
                prop_assert_eq!(found.map(|task| task.key), at.map(|at| plain.remove(at).key));
                found.inspect(|task| backlog.remove(task));
                rooms.set(MachineId::from_index(if rank < 5 { other } else { one }), &Amounts::ZERO);
            }
            prop_assert_eq!(backlog.head().map(|task| task.key), plain.first().map(|task| task.key));
        }
    }
    }

    #[test]
    fn sortable_keeps_the_order_of_numbers() {
        assert!([-2.0, -1.5, 0.0, 1e-300, 3.0, f64::INFINITY].map(sortable).is_sorted());
        assert_eq!(sortable(-0.0), sortable(0.0));
    }
}
