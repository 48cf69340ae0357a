//! The waiting tasks, by priorities that change with time.
//!
//! Tasks of one user gain priority at the same pace until they reach the greatest age, and not at all from then on. So
//! the young and the old of each user and partition are two lines, each in an order that never changes. A decision looks
//! at each line, and not at each task.

use std::collections::BTreeMap;

use loadloom_core::index::{Backlog, Need, Waiting, sortable};
use loadloom_core::{Amounts, Internals, Prefer, Resource, Scope, TaskId, Time, View};

use super::factors::Factors;
use super::fair_share::FairShare;

/// A place in the whole queue at one instant: by priority, then by the time of becoming ready, then by file order.
type Place = (u64, u64, TaskId);

/// What a task's rank in its line is made of: the part of its priority that differs within the line, and when it was
/// ready. The last word repeats the first in a form that can be read back, and so changes no order.
fn rank(own: f64, ready: f64) -> [u64; 3] {
    [sortable(-own), Time::new(ready).key(), own.to_bits()]
}

struct Line {
    user: usize,
    scope: Scope,
    old: bool,
    waiting: Backlog,
    head: Waiting,
    /// The part of the priority that all in the line have, as of the last [`Queue::first`].
    shared: f64,
}

impl Line {
    fn place(&self, waiting: &Waiting) -> Place {
        let ([_, ready, own], task) = waiting.key;
        (sortable(-(f64::from_bits(own) + self.shared)), ready, task)
    }
}

pub(super) struct Queue {
    factors: Factors,
    shares: FairShare,
    /// None is empty.
    lines: Vec<Line>,
    /// The tasks of the young lines with their users, from the oldest on.
    young: BTreeMap<(Time, TaskId), (usize, Waiting)>,
}

impl Queue {
    pub(super) fn new(factors: Factors) -> Self {
        Self { factors, shares: FairShare::new(factors.half_life), lines: Vec::new(), young: BTreeMap::new() }
    }

    fn user(&mut self, task: TaskId, view: &View<'_>) -> usize {
        self.shares.user(view.task(task).user().filter(|_| self.factors.fairshare > 0.0))
    }

    /// Counts a task's cores against its user while it runs.
    pub(super) fn charge(&mut self, task: TaskId, running: bool, view: &View<'_>) {
        let user = self.user(task, view);
        self.shares.charge(user, view.task(task).request(Resource::Cores), running, view.now());
    }

    /// The priority that a young task has gained over so many seconds.
    fn gain(&self, seconds: f64) -> f64 {
        self.factors.age * (seconds / self.factors.max_age)
    }

    pub(super) fn insert(&mut self, task: TaskId, view: &View<'_>) {
        let (user, known) = (self.user(task, view), view.task(task));
        let ready = known.ready().unwrap_or(view.now());
        let old = self.factors.age == 0.0 || self.factors.max_age < 1.0 || self.is_old(ready, view);
        let own = self.factors.fixed(task, view) - if old { 0.0 } else { self.gain(ready) };
        let waiting = Waiting::new(task, rank(own, ready), Internals::of(view).demand(task), known.estimate());
        if !old {
            self.young.insert((Time::new(ready), task), (user, waiting));
        }
        match self.line_of(user, waiting.scope(), old).map(|at| &mut self.lines[at]) {
            Some(line) => {
                line.waiting.insert(waiting);
                line.head = std::cmp::min_by_key(line.head, waiting, |waiting| waiting.key);
            }
            None => {
                let (scope, head) = (waiting.scope(), waiting);
                let mut line = Line { user, scope, old, waiting: Backlog::default(), head, shared: 0.0 };
                line.waiting.insert(waiting);
                self.lines.push(line);
            }
        }
    }

    fn is_old(&self, ready: f64, view: &View<'_>) -> bool {
        view.now() - ready >= self.factors.max_age
    }

    fn line_of(&self, user: usize, scope: Scope, old: bool) -> Option<usize> {
        self.lines.iter().position(|line| (line.user, line.scope, line.old) == (user, scope, old))
    }

    /// Takes a task out of its line. The lines may have other numbers afterwards.
    pub(super) fn remove(&mut self, at: usize, waiting: &Waiting) {
        let line = &mut self.lines[at];
        line.waiting.remove(waiting);
        if !line.old {
            self.young.remove(&(Time::from_key(waiting.key.0[1]), waiting.task()));
        }
        match line.waiting.head() {
            Some(head) => line.head = *head,
            None => drop(self.lines.swap_remove(at)),
        }
    }

    /// False if surely no task fits in `room`.
    pub(super) fn may_fit(&self, room: &Amounts) -> bool {
        self.lines.iter().any(|line| line.waiting.may_fit(room))
    }

    /// Brings the priorities up to date, and returns the first task with its line.
    pub(super) fn first(&mut self, view: &View<'_>) -> Option<(usize, Waiting)> {
        while let Some((&(ready, task), &(user, waiting))) = self.young.first_key_value()
            && self.is_old(ready.seconds(), view)
        {
            self.remove(self.line_of(user, waiting.scope(), false)?, &waiting);
            if Internals::of(view).is_ready(task) {
                self.insert(task, view);
            }
        }
        for at in (0..self.lines.len()).rev() {
            while let Some(head) = self.lines.get(at).map(|line| line.head)
                && !Internals::of(view).is_ready(head.task())
            {
                self.remove(at, &head);
            }
        }
        if self.lines.len() > 1 {
            self.shares.rank(view.now());
        }
        let gained = self.gain(view.now());
        for line in &mut self.lines {
            let age = if line.old { self.factors.age } else { gained };
            line.shared = age + self.factors.fairshare * self.shares.factor(line.user);
        }
        self.lines.iter().enumerate().min_by_key(|(_, line)| line.place(&line.head)).map(|(at, line)| (at, line.head))
    }

    /// The first task of each partition with its line, in order.
    pub(super) fn firsts(&self) -> Vec<(usize, Waiting)> {
        let (mut firsts, place) =
            (Vec::<(usize, Waiting)>::new(), |&(at, head): &(usize, Waiting)| self.lines[at].place(&head));
        for (at, line) in self.lines.iter().enumerate() {
            match firsts.iter_mut().find(|(_, first)| first.scope() == line.scope) {
                Some(first) => *first = std::cmp::min_by_key(*first, (at, line.head), place),
                None => firsts.push((at, line.head)),
            }
        }
        firsts.sort_unstable_by_key(place);
        firsts
    }

    /// The first task that `accept` takes, with its line and what it returned. `possible` is as in [`Backlog::find_scoped`].
    pub(super) fn find<T>(
        &self,
        view: &View<'_>,
        possible: impl Fn(&Need, bool, Scope) -> bool,
        accept: impl Fn(&Waiting) -> Option<T>,
    ) -> Option<(usize, Waiting, T)> {
        let (internals, mut best) = (Internals::of(view), None::<(Place, usize, Waiting, T)>);
        let rooms = internals.rooms(Prefer::First);
        let room = rooms.total();
        for (at, line) in self.lines.iter().enumerate() {
            let leads = |place: Place, best: &Option<(Place, _, _, _)>| best.as_ref().is_none_or(|best| place < best.0);
            if !leads(line.place(&line.head), &best)
                || !line.waiting.may_fit(&room)
                || rooms.first_in(line.scope, &Amounts::ZERO).is_none()
            {
                continue;
            }
            let alive = |waiting: &Waiting| internals.is_ready(waiting.task()).then(|| accept(waiting)).flatten();
            if let Some((waiting, value)) = line.waiting.find_scoped(&room, &possible, alive)
                && leads(line.place(&waiting), &best)
            {
                best = Some((line.place(&waiting), at, waiting, value));
            }
        }
        best.map(|(_, at, waiting, value)| (at, waiting, value))
    }
}
