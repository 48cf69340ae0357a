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

    pub(super) fn place(&self, task: &Waiting) -> Place {
        (sortable(task.need.extra - self.shared(task.key.0[0])), task.key.0[2], task.task())
    }
}

/// A task as it stands in a crowd, for one that has so much priority of its `own`, and stands so in a line.
pub(super) fn member(mut task: Waiting, own: f64, standing: Standing) -> Waiting {
    let [by_own, since, _] = task.key.0;
    (task.key.0, task.need.extra) = ([standing, by_own, since], -own);
    task
}

/// A search for the task that has the first place.
struct Race<'a> {
    scores: Scores<'a>,
    /// The place to beat, and the key of the task in the crowd that has it.
    bar: Cell<(Option<Place>, Option<Key>)>,
    /// What is shared by the last standing that was asked about, since that takes a search of its own.
    shared: Cell<Option<(Standing, f64)>>,
}

impl<'a> Race<'a> {
    fn new(scores: Scores<'a>, before: Option<Place>) -> Self {
        Self { scores, bar: Cell::new((before, None)), shared: Cell::new(None) }
    }

    /// False if no task from this key on can beat the best so far, with an extra figure of at least this.
    #[inline]
    fn may_lead(&self, extra: f64, key: &Key) -> bool {
        let ((Some((priority, ..)), found), standing) = (self.bar.get(), key.0[0]) else { return true };
        let shared = match self.shared.get() {
            Some((known, shared)) if known == standing => shared,
            // Who has used more has no better share.
            Some((known, shared)) if known < standing && sortable(extra - shared) > priority => return false,
            _ => self.scores.shared(standing),
        };
        self.shared.set(Some((standing, shared)));
        // Among users who have used the same, the order of the keys is that of the places.
        let is_behind = || found.is_some_and(|found| found.0[0] == standing && found < *key);
        let best = sortable(extra - shared);
        best < priority || best == priority && !is_behind()
    }

    /// Makes the task the best so far, if it is and `accept` takes it.
    fn enter<T>(&self, task: &Waiting, accept: impl Fn(&Waiting) -> Option<T>) -> Option<(Place, T)> {
        let place = Some(self.scores.place(task)).filter(|&place| self.bar.get().0.is_none_or(|bar| place < bar))?;
        let value = accept(task)?;
        self.bar.set((Some(place), Some(task.key)));
        Some((place, value))
    }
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
        let search = || {
            let (race, mut first) = (Race::new(scores, None), None);
            self.waiting.visit_by_extra(
                |extra, key| race.may_lead(extra, key),
                |task| {
                    first = race.enter(task, |task| Some(*task)).or(first);
                },
            );
            first.map(|(_, first)| first)
        };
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
        let (race, mut best) = (Race::new(scores, before), None);
        let wanted =
            |need: &Need, key: &Key, span, scope| race.may_lead(need.extra, key) && possible(need, span, scope);
        self.waiting.visit(room, wanted, |task| best = race.enter(task, &accept).or(best.take()));
        best
    }
}
