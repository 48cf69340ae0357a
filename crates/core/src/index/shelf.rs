//! The waiting tasks of about one size, in a tree for each scope.
//!
//! A tree in which no task has room goes to sleep. It wakes when it gets a task, or one of its machines gains enough room.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::ControlFlow;

use foldhash::HashMap;

use super::tree::Node;
use super::{Key, Rooms, Waiting};
use crate::{Amounts, MachineId, Scope, steps};

/// Up to so many trees are looked through one by one.
const FEW: usize = 8;

#[derive(Clone, Debug, Default)]
pub(super) struct Shelf {
    /// None is empty.
    trees: Vec<(Scope, Node)>,
    /// The last tree that became empty, kept for its memory.
    spare: Option<Node>,
    /// No task asks for less.
    floor: Amounts,
    /// A bit for each tree, as of this count of the gains in room.
    awake: RefCell<Vec<u64>>,
    seen: Cell<usize>,
    /// Present once there have been more than a few trees.
    catalogue: Option<Box<Catalogue>>,
}

#[derive(Clone, Debug, Default)]
struct Catalogue {
    positions: HashMap<Scope, usize>,
    /// A bit for each scope that has a tree, by its number, and how many numbers there are.
    present: Vec<u64>,
    scopes: usize,
    /// The first key of each tree.
    firsts: BTreeSet<(Key, Scope)>,
}

impl Catalogue {
    fn list(&mut self, scope: Scope, at: usize) {
        self.positions.insert(scope, at);
        self.scopes = self.scopes.max(scope.number() + 1);
        set_bit(&mut self.present, scope.number(), true);
    }

    fn strike(&mut self, scope: Scope) {
        self.positions.remove(&scope);
        set_bit(&mut self.present, scope.number(), false);
    }

    fn replace_first(&mut self, scope: Scope, old: Option<Key>, new: Option<Key>) {
        if old != new {
            old.inspect(|&old| _ = self.firsts.remove(&(old, scope)));
            self.firsts.extend(new.map(|new| (new, scope)));
        }
    }
}

fn first_key(tree: &Node) -> Option<Key> {
    (!tree.is_empty()).then_some(tree.first)
}

impl Shelf {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.trees.is_empty()
    }

    #[inline]
    fn trees(&self) -> impl Iterator<Item = &Node> {
        self.trees.iter().map(|(_, tree)| tree).inspect(|_| steps::count(1))
    }

    #[inline]
    fn position(&self, scope: Scope) -> Option<usize> {
        match &self.catalogue {
            Some(catalogue) => catalogue.positions.get(&scope).copied(),
            None => self.trees.iter().position(|(own, _)| *own == scope),
        }
    }

    #[inline]
    pub(super) fn tree(&self, scope: Scope) -> Option<&Node> {
        self.position(scope).map(|at| &self.trees[at].1)
    }

    /// The tree that has the first task.
    #[inline]
    pub(super) fn first(&self) -> Option<&Node> {
        match &self.catalogue {
            Some(catalogue) => self.tree(catalogue.firsts.first()?.1),
            None => self.trees().min_by_key(|tree| &tree.first),
        }
    }

    #[inline]
    pub(super) fn insert(&mut self, task: &Waiting) {
        self.floor = if self.is_empty() { task.need.amounts } else { self.floor.least(&task.need.amounts) };
        let at = self.position(task.scope()).unwrap_or_else(|| self.add_tree(task.scope()));
        set_bit(self.awake.get_mut(), at, true);
        let (scope, tree) = &mut self.trees[at];
        let old = self.catalogue.as_ref().and_then(|_| first_key(tree));
        tree.insert(task);
        if let Some(catalogue) = &mut self.catalogue {
            catalogue.replace_first(*scope, old, Some(tree.first));
        }
    }

    fn add_tree(&mut self, scope: Scope) -> usize {
        let at = self.trees.len();
        if at == FEW && self.catalogue.is_none() {
            let catalogue = self.catalogue.insert(Box::default());
            for (at, (scope, tree)) in self.trees.iter().enumerate() {
                catalogue.list(*scope, at);
                catalogue.replace_first(*scope, None, Some(tree.first));
            }
        }
        self.catalogue.iter_mut().for_each(|catalogue| catalogue.list(scope, at));
        self.trees.push((scope, self.spare.take().unwrap_or_default()));
        at
    }

    #[inline]
    pub(super) fn remove(&mut self, task: &Waiting) {
        let Some(at) = self.position(task.scope()) else { return };
        let (tree, scope) = (&mut self.trees[at].1, task.scope());
        let old = tree.first;
        tree.remove(&task.key);
        if let Some(catalogue) = &mut self.catalogue {
            catalogue.replace_first(scope, Some(old), first_key(tree));
        }
        if tree.is_empty() {
            self.spare = Some(self.trees.swap_remove(at).1);
            let (awake, last) = (self.awake.get_mut(), self.trees.len());
            let is_awake = has_bit(awake, last);
            set_bit(awake, at, is_awake);
            set_bit(awake, last, false);
            if let Some(catalogue) = &mut self.catalogue {
                catalogue.strike(scope);
                self.trees.get(at).inspect(|(moved, _)| catalogue.list(*moved, at));
            }
        }
    }

    /// False if surely no task fits in `room`.
    #[inline]
    pub(super) fn may_fit(&self, room: &Amounts) -> bool {
        room.covers(&self.floor) && self.trees().any(|tree| room.covers(&tree.least))
    }

    /// Calls `visit` with each tree.
    #[inline]
    pub(super) fn visit<'a>(&'a self, mut visit: impl FnMut(Scope, &'a Node)) {
        self.trees.iter().for_each(|(scope, tree)| visit(*scope, tree));
    }

    /// The same, without the trees for whose tasks no one machine has room, and those that begin after the key which `visit`
    /// last returned, or else `before`.
    #[inline]
    pub(super) fn visit_awake<'a>(
        &'a self,
        rooms: &Rooms,
        mut before: Option<&'a Key>,
        mut visit: impl FnMut(Scope, &'a Node) -> Option<&'a Key>,
    ) {
        let awake = &mut *self.awake.borrow_mut();
        let seen = self.seen.replace(rooms.gains());
        if let [(scope, only)] = &self.trees[..]
            && awake[0] != 0
            && only.is_plain()
        {
            visit(*scope, only);
            return;
        }
        self.wake(awake, seen, rooms);
        if self.trees.len() > 1 && rooms.first(&self.floor).is_none() {
            return awake.fill(0);
        }
        for (word, bits) in awake.iter_mut().enumerate() {
            for at in set_bits(word, *bits) {
                let (scope, tree) = &self.trees[at];
                steps::count(1);
                if before.is_some_and(|before| *before <= tree.first) {
                    continue;
                }
                if tree.has_any(|request| rooms.first_in(*scope, request).is_some()) {
                    before = visit(*scope, tree);
                } else {
                    *bits &= !(1 << (at % 64));
                }
            }
        }
    }

    /// Wakes the trees for which a machine may have gained room since the count of gains was `seen`.
    #[inline]
    fn wake(&self, awake: &mut Vec<u64>, seen: usize, rooms: &Rooms) {
        if let Some(gainers) = rooms.gainers_since(seen) {
            return gainers.for_each(|machine| self.wake_for(machine, awake, rooms));
        }
        let mut roomy = Vec::new();
        let too_many = rooms.scan(&self.floor, |machine| {
            roomy.push(machine);
            if roomy.len() > self.trees.len() / FEW { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        match too_many {
            Some(()) => (0..self.trees.len()).for_each(|at| set_bit(awake, at, true)),
            None => roomy.into_iter().for_each(|machine| self.wake_for(machine, awake, rooms)),
        }
    }

    fn wake_for(&self, machine: MachineId, awake: &mut Vec<u64>, rooms: &Rooms) {
        let room = rooms.get(machine);
        steps::count(1);
        if !room.covers(&self.floor) {
            return;
        }
        let mut wake = |at: usize| {
            if !has_bit(awake, at) && self.trees[at].1.has_any(|request| room.covers(request)) {
                set_bit(awake, at, true);
            }
        };
        let Some(catalogue) = &self.catalogue else { return (0..self.trees.len()).for_each(wake) };
        rooms.with_scopes_of(machine, catalogue.scopes, |own| {
            let shared = own
                .iter()
                .zip(&catalogue.present)
                .enumerate()
                .flat_map(|(word, (own, present))| set_bits(word, own & present));
            shared.for_each(|number| wake(catalogue.positions[&Scope::with_number(number)]));
        });
    }
}

#[inline]
fn has_bit(bits: &[u64], at: usize) -> bool {
    bits[at / 64] >> (at % 64) & 1 == 1
}

#[inline]
fn set_bit(bits: &mut Vec<u64>, at: usize, value: bool) {
    if bits.len() <= at / 64 {
        bits.resize(at / 64 + 1, 0);
    }
    bits[at / 64] = bits[at / 64] & !(1 << (at % 64)) | u64::from(value) << (at % 64);
}

/// The positions of the bits that are set in the nth `word` of a list.
#[inline]
fn set_bits(word: usize, mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| 64 * word + bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}
