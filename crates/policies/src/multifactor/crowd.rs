//! The waiting tasks, of one scope and one age, of the users who run nothing and have few tasks.
//!
//! There can be far too many such users to look at each. Their order by use does not change, so their tasks stand in that
//! order. A search passes over those in whom the best fair share and the best priority of their own would not be enough.

use std::cell::Cell;

use loadloom_core::index::{Backlog, Key, Need, Waiting, sortable};
use loadloom_core::{Amounts, Scope, Span};

use super::line::Place;
use super::shares::{Shares, Standing};

/// What a task has besides its own priority.
#[derive(Clone, Copy)]
pub(super) struct Scores<'a> {
    pub(super) shares: &'a Shares,
    pub(super) fairshare: f64,
    /// From its age.
    pub(super) gain: f64,
}

impl Scores<'_> {
    /// What the tasks of a user with this standing have in common.
    #[inline]
    fn shared(&self, standing: Standing) -> f64 {
        self.gain + self.fairshare * self.shares.factor(standing)
    }

    /// The best priority of tasks from this key on, that need at least this, as it stands in a [`Place`].
    #[inline]
    fn best(&self, need: &Need, ([standing, ..], _): &Key) -> u64 {
        sortable(need.extra - self.shared(*standing))
    }

    pub(super) fn place(&self, task: &Waiting) -> Place {
        (self.best(&task.need, &task.key), task.key.0[2], task.task())
    }
}

/// A task as it stands in a crowd, for one that has so much priority of its `own`, and stands so in a line.
pub(super) fn member(mut task: Waiting, own: f64, standing: Standing) -> Waiting {
    let [by_own, since, _] = task.key.0;
    (task.key.0, task.need.extra) = ([standing, by_own, since], -own);
    task
}

#[derive(Default)]
pub(super) struct Crowd {
    pub(super) waiting: Backlog,
    /// The first task, with the version of the shares for which it is that.
    first: Cell<Option<(Waiting, u64)>>,
}

impl Crowd {
    pub(super) fn insert(&mut self, task: Waiting, scores: Scores<'_>) {
        if let Some((first, _)) = self.first.get_mut().as_mut().filter(|it| scores.place(&task) < scores.place(&it.0)) {
            *first = task;
        }
        self.waiting.insert(task);
    }

    pub(super) fn remove(&mut self, task: &Waiting) {
        self.first.get_mut().take_if(|(first, _)| first.task() == task.task());
        self.waiting.remove(task);
    }

    pub(super) fn first(&self, scores: Scores<'_>) -> Option<Place> {
        let known = self.first.get().filter(|&(_, version)| version == scores.shares.version).map(|(first, _)| first);
        let search = || Some(self.find(scores, None, &Amounts::EVERYTHING, |_, _, _| true, |task| Some(*task))?.1);
        let first = known.or_else(search)?;
        self.first.set(Some((first, scores.shares.version)));
        Some(scores.place(&first))
    }

    /// The first task that `accept` takes, if that is `before` a place. The rest is as in [`Backlog::find`].
    pub(super) fn find<T>(
        &self,
        scores: Scores<'_>,
        before: Option<Place>,
        room: &Amounts,
        possible: impl Fn(&Need, Span, Scope) -> bool,
        accept: impl Fn(&Waiting) -> Option<T>,
    ) -> Option<(Place, T)> {
        let (bar, mut best) = (Cell::new((before, None::<Key>)), None);
        // For the last standing that was asked about, since that takes a search of its own.
        let mut shared = (None, 0.0);
        let wanted = |need: &Need, key: &Key, span, scope| {
            let (place, found) = bar.get();
            let leads = place.is_none_or(|(priority, ..)| {
                if shared.0.replace(key.0[0]) != Some(key.0[0]) {
                    shared.1 = scores.shared(key.0[0]);
                }
                // Among users who have used the same, the order of the keys is that of the places.
                let is_behind = found.is_some_and(|found| found.0[0] == key.0[0] && found < *key);
                let best = sortable(need.extra - shared.1);
                best < priority || best == priority && !is_behind
            });
            leads && possible(need, span, scope)
        };
        self.waiting.visit(room, wanted, |task| {
            let place = Some(scores.place(task)).filter(|&place| bar.get().0.is_none_or(|bar| place < bar));
            if let Some((place, value)) = place.and_then(|place| Some((place, accept(task)?))) {
                bar.set((Some(place), Some(task.key)));
                best = Some((place, value));
            }
        });
        best
    }
}
