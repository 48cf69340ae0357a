//! Finds the first machine, in a fixed order, that has room for a request.
//!
//! An eight-way tree holds the largest room below each branch, for each resource that some task asks for. For each
//! scope that is asked about, it also knows which branches lead to a member.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::Arc;

use foldhash::HashMap;

use crate::scope::Scopes;
use crate::{Amounts, Demand, MachineId, Part, Placement, Resource, Scope, Span, steps};

const WIDTH: usize = 8;
const GAINERS: usize = 32;
/// A list of parts has room for so many from the start.
const MOST_PARTS_EXPECTED: u32 = 64;

/// One resource of eight siblings: a cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Block([u64; WIDTH]);

/// Which branches a search in a scope may take.
#[derive(Clone, Debug)]
struct Gates {
    scopes: Scopes,
    /// By scope, once it is needed: for each node, a bit for each branch with a member below it.
    masks: RefCell<Vec<Option<Arc<[u8]>>>>,
    /// By machine, once it is needed: how many scopes have been looked at, and a bit for each of them that has it.
    memberships: RefCell<HashMap<MachineId, (usize, Vec<u64>)>>,
}

/// The room on each machine.
///
/// The methods that take a [`Demand`] or a [`Scope`] keep to that scope, in the view's indexes, their clones, and those
/// from [`Internals::index`](crate::Internals::index).
#[derive(Clone, Debug)]
pub struct Rooms {
    order: Vec<MachineId>,
    position: Vec<u32>,
    /// The [index](Resource::index) of each resource that is tracked.
    tracked: Vec<usize>,
    /// Node `n` has a block per tracked resource, and its branch `i` leads to node `8n + 1 + i`.
    blocks: Vec<Block>,
    first_leaf: usize,
    /// The room on all machines together: exact, by tracked resource, and capped at what an amount can hold.
    sums: Vec<u128>,
    total: Amounts,
    gates: Option<Box<Gates>>,
    /// The last machines whose room has grown, in a ring, and how many there have been.
    gainers: [MachineId; GAINERS],
    gains: usize,
}

impl Rooms {
    /// Indexes all machines of a cluster in the given order. Requests must be zero in the resources not `tracked`.
    pub fn new(order: Vec<MachineId>, tracked: &[Resource], room: impl Fn(MachineId) -> Amounts) -> Self {
        let leaves = order.len().div_ceil(WIDTH).max(1);
        let (mut first_leaf, mut level) = (0, 1);
        while level < leaves {
            first_leaf += level;
            level *= WIDTH;
        }
        let mut position = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(machine, at)| position[machine.index()] = at);
        let blocks = vec![Block::default(); (first_leaf + leaves) * tracked.len()];
        let (sums, tracked) = (vec![0; tracked.len()], tracked.iter().map(|resource| resource.index()).collect());
        let mut rooms = Self {
            order,
            position,
            tracked,
            blocks,
            first_leaf,
            sums,
            total: Amounts::ZERO,
            gates: None,
            gainers: [MachineId::from_index(0); GAINERS],
            gains: 0,
        };
        for at in 0..rooms.order.len() {
            rooms.set(rooms.order[at], &room(rooms.order[at]));
        }
        rooms
    }

    pub(crate) fn knowing(self, scopes: &Scopes) -> Self {
        let (masks, memberships) = Default::default();
        Self { gates: Some(Box::new(Gates { scopes: scopes.clone(), masks, memberships })), ..self }
    }

    /// The room on a machine.
    #[inline]
    pub fn get(&self, machine: MachineId) -> Amounts {
        self.room_at(self.position[machine.index()] as usize)
    }

    #[inline]
    fn room_at(&self, position: usize) -> Amounts {
        let first = (self.first_leaf + position / WIDTH) * self.tracked.len();
        let mut room = Amounts::ZERO;
        for (block, &resource) in self.blocks[first..].iter().zip(&self.tracked) {
            room.set_at(resource, block.0[position % WIDTH]);
        }
        room
    }

    /// Records the room on a machine.
    #[inline]
    pub fn set(&mut self, machine: MachineId, room: &Amounts) {
        let position = self.position[machine.index()] as usize;
        let has_grown = match self.tracked[..] {
            // Most logs have only cores, and with that known the steps are far shorter.
            [0] => self.set_one(position, (0, 1), 0, room.0[0]),
            _ => (0..self.tracked.len()).fold(false, |has_grown, offset| {
                let resource = self.tracked[offset];
                self.set_one(position, (offset, self.tracked.len()), resource, room.at(resource)) || has_grown
            }),
        };
        if has_grown {
            self.gainers[self.gains % GAINERS] = machine;
            self.gains += 1;
        }
    }

    /// Sets a resource, whose block has this `offset` among the `stride` blocks of a node. Returns whether it has grown.
    #[inline(always)]
    fn set_one(&mut self, position: usize, (offset, stride): (usize, usize), resource: usize, new: u64) -> bool {
        let (mut node, mut branch) = (self.first_leaf + position / WIDTH, position % WIDTH);
        let (blocks, sum) = (&mut self.blocks[offset..], &mut self.sums[offset]);
        let before = std::mem::replace(&mut blocks[node * stride].0[branch], new);
        *sum = *sum + u128::from(new) - u128::from(before);
        self.total.set_at(resource, (*sum).min(Amounts::UNLIMITED.into()) as u64);
        let (mut old, mut value) = (before, new);
        while old != value && node > 0 {
            let own = node * stride;
            (node, branch) = ((node - 1) / WIDTH, (node - 1) % WIDTH);
            let largest = blocks[node * stride].0[branch];
            if value < largest {
                if old < largest {
                    break;
                }
                value = blocks[own].0.iter().copied().fold(0, u64::max);
            }
            (blocks[node * stride].0[branch], old) = (value, largest);
        }
        new > before
    }

    /// The room on all machines together, capped at what an amount can hold.
    #[inline]
    pub fn total(&self) -> Amounts {
        self.total
    }

    /// The largest room of each resource, perhaps on different machines.
    pub fn largest(&self) -> Amounts {
        let mut largest = Amounts::ZERO;
        for (block, &resource) in self.blocks.iter().zip(&self.tracked) {
            largest.set_at(resource, block.0.iter().copied().fold(0, u64::max));
        }
        largest
    }

    /// Calls `visit` with each machine that has room for `want`, in order, until it breaks.
    #[inline]
    pub fn scan<B>(&self, want: &Amounts, mut visit: impl FnMut(MachineId) -> ControlFlow<B>) -> Option<B> {
        if let [only] = self.order[..] {
            steps::count(1);
            return (self.total.0[0] > 0 && self.covers_tracked(want)).then(|| visit(only).break_value()).flatten();
        }
        self.scan_below(0, want, &mut visit).break_value()
    }

    #[inline]
    fn covers_tracked(&self, want: &Amounts) -> bool {
        self.tracked.iter().all(|&resource| self.total.at(resource) >= want.at(resource))
    }

    /// Like [`Self::scan`], over the machines of `scope`.
    #[inline]
    pub fn scan_in<B>(
        &self,
        scope: Scope,
        want: &Amounts,
        mut visit: impl FnMut(MachineId) -> ControlFlow<B>,
    ) -> Option<B> {
        if scope == Scope::ANYWHERE {
            return self.scan(want, visit);
        }
        let mut found = None;
        let _ = self.scan_members(0, &self.masks(scope), want, &mut |machine| {
            visit(machine).map_break(|value| found = Some(value))
        });
        found
    }

    fn gates(&self) -> &Gates {
        self.gates.as_ref().expect("an index that is searched by scope comes from the view")
    }

    /// How often a machine's room has grown.
    #[inline]
    pub(super) fn gains(&self) -> usize {
        self.gains
    }

    /// The machines whose room has grown since that count was `seen`, unless they are too many to remember.
    #[inline]
    pub(super) fn gainers_since(&self, seen: usize) -> Option<impl Iterator<Item = MachineId>> {
        (self.gains.checked_sub(seen)? <= GAINERS).then(|| (seen..self.gains).map(|nth| self.gainers[nth % GAINERS]))
    }

    /// Calls `visit` with a bit for each scope that has the machine, for at least the first so many `scopes`.
    pub(super) fn with_scopes_of(&self, machine: MachineId, scopes: usize, visit: impl FnOnce(&[u64])) {
        let mut memberships = self.gates().memberships.borrow_mut();
        let (known, bits) = memberships.entry(machine).or_default();
        if *known < scopes {
            self.gates().scopes.mark_those_with(machine, std::mem::replace(known, scopes)..scopes, bits);
        }
        visit(bits);
    }

    /// Whether at least `count` machines of `scope` have room for `want`.
    pub fn has_several(&self, scope: Scope, want: &Amounts, count: u32) -> bool {
        self.has_several_that(scope, want, count, |_| true)
    }

    /// The same, counting only the machines that `suit`.
    #[inline]
    pub fn has_several_that(
        &self,
        scope: Scope,
        want: &Amounts,
        mut count: u32,
        suit: impl Fn(MachineId) -> bool,
    ) -> bool {
        let enough = |machine| {
            count -= u32::from(suit(machine));
            if count == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.scan_in(scope, want, enough).is_some()
    }

    fn masks(&self, scope: Scope) -> Arc<[u8]> {
        let gates = self.gates();
        let (mut known, at) = (gates.masks.borrow_mut(), scope.position().unwrap_or_default());
        if known.len() <= at {
            known.resize(at + 1, None);
        }
        Arc::clone(known[at].get_or_insert_with(|| {
            let members = gates.scopes.members(scope);
            let mut masks = vec![0u8; self.first_leaf + self.order.len().div_ceil(WIDTH)];
            for (position, &machine) in self.order.iter().enumerate() {
                let member = members.as_ref().is_none_or(|members| members.contains(machine));
                masks[self.first_leaf + position / WIDTH] |= u8::from(member) << (position % WIDTH);
            }
            for node in (1..masks.len()).rev() {
                masks[(node - 1) / WIDTH] |= u8::from(masks[node] != 0) << ((node - 1) % WIDTH);
            }
            masks.into()
        }))
    }

    fn scan_members(
        &self,
        node: usize,
        masks: &[u8],
        want: &Amounts,
        visit: &mut dyn FnMut(MachineId) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut open = self.open_branches(node, want) & u32::from(masks[node]);
        while open != 0 {
            let branch = open.trailing_zeros() as usize;
            open &= open - 1;
            match node.checked_sub(self.first_leaf) {
                Some(leaf) => visit(self.order[leaf * WIDTH + branch])?,
                None => self.scan_members(node * WIDTH + 1 + branch, masks, want, visit)?,
            }
        }
        ControlFlow::Continue(())
    }

    fn scan_below<B>(
        &self,
        node: usize,
        want: &Amounts,
        visit: &mut impl FnMut(MachineId) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.scan_branches(node, self.open_branches(node, want), want, visit)
    }

    /// A bit for each branch that may have room.
    #[inline(always)]
    fn open_branches(&self, node: usize, want: &Amounts) -> u32 {
        steps::count(1);
        // The top bit is free, so a difference has it set exactly where there is too little.
        let mut differences = [0; WIDTH];
        for (block, &resource) in self.blocks[node * self.tracked.len()..].iter().zip(&self.tracked) {
            // Asking for some cores keeps the search out of the zeros that pad the tree.
            let want = want.at(resource).max(u64::from(resource == Resource::Cores.index()));
            differences = std::array::from_fn(|i| differences[i] | block.0[i].wrapping_sub(want));
        }
        (0..WIDTH).fold(0, |bits, i| bits | u32::from(differences[i] <= Amounts::UNLIMITED) << i)
    }

    #[inline]
    fn scan_branches<B>(
        &self,
        node: usize,
        mut open: u32,
        want: &Amounts,
        visit: &mut impl FnMut(MachineId) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        while open != 0 {
            let branch = open.trailing_zeros() as usize;
            open &= open - 1;
            match node.checked_sub(self.first_leaf) {
                Some(leaf) => visit(self.order[leaf * WIDTH + branch])?,
                None => self.scan_below(node * WIDTH + 1 + branch, want, visit)?,
            }
        }
        ControlFlow::Continue(())
    }

    /// The first machine with room for `want`.
    #[inline]
    pub fn first(&self, want: &Amounts) -> Option<MachineId> {
        self.scan(want, ControlFlow::Break)
    }

    /// The first machine of `scope` with room for `want`.
    #[inline]
    pub fn first_in(&self, scope: Scope, want: &Amounts) -> Option<MachineId> {
        self.scan_in(scope, want, ControlFlow::Break)
    }

    /// The first machine after `machine` with room for `want`.
    pub fn first_after(&self, machine: MachineId, want: &Amounts) -> Option<MachineId> {
        let position = self.position[machine.index()] as usize;
        let (mut node, mut branch) = (self.first_leaf + position / WIDTH, position % WIDTH);
        loop {
            let later = self.open_branches(node, want) & u32::MAX << (branch + 1);
            if let ControlFlow::Break(found) = self.scan_branches(node, later, want, &mut ControlFlow::Break) {
                return Some(found);
            }
            let above = node.checked_sub(1)?;
            (node, branch) = (above / WIDTH, above % WIDTH);
        }
    }

    /// The first machine that takes the whole task, or else the first machines that take it together.
    #[inline]
    pub fn place(&self, demand: &Demand) -> Option<Placement> {
        if !self.covers_tracked(&demand.total) {
            return None;
        }
        let whole = demand.may_be_whole().then(|| self.first_in(demand.scope, &demand.total)).flatten();
        whole.map(Placement::from).or_else(|| self.spread(demand))
    }

    /// For a task that may span machines, the first machines that take it together.
    #[inline]
    pub fn spread(&self, demand: &Demand) -> Option<Placement> {
        self.split(demand, |machine| self.get(machine))
    }

    /// Like [`Self::place`], but using only the part of each machine's room that `usable` gives.
    pub fn place_within(&self, demand: &Demand, usable: impl Fn(MachineId) -> Amounts) -> Option<Placement> {
        let takes_all = |machine| match usable(machine).covers(&demand.total) {
            true => ControlFlow::Break(machine),
            false => ControlFlow::Continue(()),
        };
        let whole = demand.may_be_whole().then(|| self.scan_in(demand.scope, &demand.total, takes_all)).flatten();
        whole.map(Placement::from).or_else(|| self.split(demand, usable))
    }

    fn split(&self, demand: &Demand, usable: impl Fn(MachineId) -> Amounts) -> Option<Placement> {
        if demand.span == Span::One || !self.total().covers(&demand.total) {
            return None;
        }
        let (mut parts, mut left) =
            (Vec::with_capacity(demand.slices.min(MOST_PARTS_EXPECTED) as usize), demand.slices);
        self.scan_in(demand.scope, &demand.slice, |machine| {
            let slices = usable(machine).quotient(&demand.slice).min(demand.per_machine().min(left).into()) as u32;
            if slices > 0 {
                parts.push(Part { machine, slices });
                left -= slices;
            }
            if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Some(Placement::from_parts(parts))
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
        fn finds_what_a_scan_of_all_machines_finds(
            machines in 1..150usize,
            steps in prop::collection::vec((0..150usize, 0..6u64, 0..6u64, 1..6u64, 0..6u64), 1..200),
        ) {
            let order: Vec<_> = (0..machines).rev().map(MachineId::from_index).collect();
            let mut plain = vec![Amounts::ZERO; machines];
            let mut rooms = Rooms::new(order.clone(), &[Resource::Cores, Resource::Gpus], |_| Amounts::ZERO);
            let mut scopes = Scopes::default();
            rooms = rooms.knowing(&scopes);
            for (machine, cores, gpus, want_cores, want_gpus) in steps {
                plain[machine % machines] = Amounts::new([cores, 0, 0, gpus]);
                rooms.set(MachineId::from_index(machine % machines), &plain[machine % machines]);
                let want = Amounts::new([want_cores, 0, 0, want_gpus]);
                prop_assert_eq!(rooms.first(&want), order.iter().copied().find(|m| plain[m.index()].covers(&want)));
                let allowed = |m: MachineId| m.index() % (machine + 1) == cores as usize;
                let first = order.iter().copied().find(|&m| allowed(m) && plain[m.index()].covers(&want));
                let members = crate::Members::of((0..machines).map(MachineId::from_index).map(allowed));
                prop_assert_eq!(rooms.first_in(scopes.intern(members, machines), &want), first);
                let from = machine % machines;
                let later = order[from + 1..].iter().copied().find(|m| plain[m.index()].covers(&want));
                prop_assert_eq!(rooms.first_after(order[from], &want), later);
                prop_assert_eq!(rooms.total().0[0], plain.iter().map(|room| room.0[0]).sum::<u64>());
            }
        }
    }
}
