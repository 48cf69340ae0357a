//! The waiting tasks of about one size, in a tree for each scope.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::tree::Node;
use super::{Key, Rooms, Waiting};
use crate::{Amounts, Scope, steps};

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
        self.present.resize(self.scopes.div_ceil(64), 0);
        self.present[scope.number() / 64] |= 1 << (scope.number() % 64);
    }

    fn strike(&mut self, scope: Scope) {
        self.positions.remove(&scope);
        self.present[scope.number() / 64] &= !(1 << (scope.number() % 64));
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
    pub(super) fn trees(&self) -> impl Iterator<Item = &Node> {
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

    /// Calls `visit` with each tree. Given `rooms`, it may leave out those for whose tasks no one machine has room.
    #[inline]
    pub(super) fn visit<'a>(&'a self, rooms: Option<&Rooms>, mut visit: impl FnMut(Scope, &'a Node)) {
        let rooms = rooms.filter(|_| self.trees.len() > 1);
        if rooms.is_some_and(|rooms| rooms.first(&self.floor).is_none()) {
            return;
        }
        let open = rooms.zip(self.catalogue.as_ref()).and_then(|(rooms, catalogue)| {
            // With room on more machines than there are trees, it is quicker to ask each tree.
            Some((rooms.scopes_with_room(&self.floor, catalogue.scopes, self.trees.len())?, catalogue))
        });
        let Some((open, catalogue)) = open else {
            return self.trees.iter().for_each(|(scope, tree)| visit(*scope, tree));
        };
        for (word, (open, present)) in open.iter().zip(&catalogue.present).enumerate() {
            let mut bits = open & present;
            while bits != 0 {
                let scope = Scope::with_number(64 * word + bits.trailing_zeros() as usize);
                visit(scope, &self.trees[catalogue.positions[&scope]].1);
                bits &= bits - 1;
            }
        }
    }
}
