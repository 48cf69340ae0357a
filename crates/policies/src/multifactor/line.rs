//! The waiting tasks of one user and one age. Their order never changes.

use std::collections::BTreeMap;

use loadloom_core::index::{Backlog, Key, Waiting, sortable};
use loadloom_core::{Scope, TaskId};

use crate::parts::factors::Age;

/// A place in the whole queue at one instant: by priority, by the time of becoming ready, and by file order.
pub(super) type Place = (u64, u64, TaskId);

pub(super) struct Line {
    pub(super) user: usize,
    pub(super) age: Age,
    pub(super) waiting: Backlog,
    /// The first task of each scope.
    firsts: BTreeMap<Key, Scope>,
    /// The user's weighted fair share, and the version of the shares that it is from.
    pub(super) share: (f64, u64),
    /// The part of the priority that all in the line have, as of the last decision.
    pub(super) shared: f64,
}

impl Line {
    pub(super) fn new(user: usize, age: Age) -> Self {
        Self { user, age, waiting: Backlog::default(), firsts: BTreeMap::new(), share: (0.0, 0), shared: 0.0 }
    }

    pub(super) fn insert(&mut self, task: Waiting) {
        let first = self.waiting.first_in(task.scope());
        if first.is_none_or(|first| task.key < first) {
            first.inspect(|first| _ = self.firsts.remove(first));
            self.firsts.insert(task.key, task.scope());
        }
        self.waiting.insert(task);
    }

    pub(super) fn remove(&mut self, task: &Waiting) {
        self.waiting.remove(task);
        if let Some(scope) = self.firsts.remove(&task.key) {
            self.firsts.extend(self.waiting.first_in(scope).map(|next| (next, scope)));
        }
    }

    #[inline]
    pub(super) fn place(&self, &([_, since, own], task): &Key) -> Place {
        (sortable(-(f64::from_bits(own) + self.shared)), since, task)
    }

    #[inline]
    pub(super) fn first(&self) -> Option<Place> {
        self.waiting.head().map(|head| self.place(&head.key))
    }

    /// The first task of each scope, in order.
    pub(super) fn firsts(&self) -> impl Iterator<Item = (Place, Scope)> {
        self.firsts.iter().map(|(key, &scope)| (self.place(key), scope))
    }
}
