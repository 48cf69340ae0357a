//! The room that is free at one instant, for a search of the queue.
//!
//! To find that a task which spans machines does not fit takes a look at every machine with room. A long queue has many
//! such tasks and few different requests, so what has been found is remembered until the search is over.

use std::cell::RefCell;
use std::ops::ControlFlow;

use loadloom_core::index::{Backlog, Need, Rooms, Waiting};
use loadloom_core::{Amounts, Demand, Internals, MachineId, Placement, Prefer, Scope, Span, TaskId, View};

/// How many things of a kind are remembered. They are looked through one by one.
const REMEMBERED: usize = 64;

/// A few answers by their questions.
pub(super) struct Memo<K, V>(RefCell<Vec<(K, V)>>);

impl<K: PartialEq + Copy, V: Copy> Memo<K, V> {
    #[inline]
    pub(super) fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    #[inline]
    pub(super) fn get(&self, key: &K) -> Option<V> {
        self.0.borrow().iter().rev().find(|(known, _)| known == key).map(|&(_, value)| value)
    }

    pub(super) fn set(&self, key: &K, value: V) {
        let mut known = self.0.borrow_mut();
        if known.len() == REMEMBERED {
            known.clear();
        }
        known.push((*key, value));
    }

    pub(super) fn get_or(&self, key: &K, find: impl FnOnce() -> V) -> V {
        self.get(key).unwrap_or_else(|| {
            let value = find();
            self.set(key, value);
            value
        })
    }
}

/// Needs for which no machine at all will do. With many scopes, that saves asking about the machines of each.
#[derive(Default)]
pub(super) struct Refuted(RefCell<Vec<Need>>);

impl Refuted {
    /// What `test` says of the scope. If it is false of all machines, it must be so of any scope, and for all larger needs.
    #[inline]
    pub(super) fn possible(&self, need: &Need, scope: Scope, test: impl Fn(Scope) -> bool) -> bool {
        if scope == Scope::ANYWHERE {
            return test(scope);
        }
        if self.0.borrow().iter().any(|refuted| refuted.is_within(need)) {
            return false;
        }
        if test(scope) {
            return true;
        }
        if !test(Scope::ANYWHERE) {
            let mut refuted = self.0.borrow_mut();
            refuted.retain(|other| !need.is_within(other));
            refuted.truncate(REMEMBERED);
            refuted.push(*need);
        }
        false
    }
}

/// The sum of `part` over the machines of `scope` that have a free core.
pub(super) fn sum_in(rooms: &Rooms, scope: Scope, part: impl Fn(MachineId) -> Amounts) -> Amounts {
    let mut sum = Amounts::ZERO;
    rooms.scan_in(scope, &Amounts::ZERO, |machine| {
        sum = sum.zip(&part(machine), |a, b| (a + b).min(Amounts::UNLIMITED));
        ControlFlow::<()>::Continue(())
    });
    sum
}

pub(crate) struct Vacancy<'a> {
    view: &'a View<'a>,
    prefer: Prefer,
    totals: Memo<Scope, Amounts>,
    misfits: Memo<Demand, ()>,
}

impl<'a> Vacancy<'a> {
    #[inline]
    pub(crate) fn new(view: &'a View<'a>, prefer: Prefer) -> Self {
        Self { view, prefer, totals: Memo::new(), misfits: Memo::new() }
    }

    /// False if surely no task with this need fits. The caller has checked the room of the whole cluster.
    #[inline]
    pub(crate) fn possible(&self, need: &Need, span: Span, scope: Scope) -> bool {
        let rooms = Internals::of(self.view).rooms(self.prefer);
        let total = || sum_in(rooms, scope, |machine| rooms.get(machine));
        match span {
            Span::One => rooms.first_in(scope, &need.amounts).is_some(),
            Span::Exactly(machines) => rooms.has_several(scope, &need.amounts.part(machines), machines),
            Span::Any => scope == Scope::ANYWHERE || self.totals.get_or(&scope, total).covers(&need.amounts),
        }
    }

    /// False if surely none of the waiting tasks fits.
    #[inline]
    pub(crate) fn may_take_any(&self, waiting: &Backlog) -> bool {
        let rooms = Internals::of(self.view).rooms(self.prefer);
        waiting.find_on(rooms, |need, span, scope| self.possible(need, span, scope), |_| Some(())).is_some()
    }

    /// The first of the waiting tasks that fits, with its placement.
    #[inline]
    pub(crate) fn first_of(&self, waiting: &Backlog) -> Option<(Waiting, Placement)> {
        let rooms = Internals::of(self.view).rooms(self.prefer);
        waiting.find_on(rooms, |need, span, scope| self.possible(need, span, scope), |other| self.place(other.task()))
    }

    /// Where the task fits, if it is still ready.
    #[inline]
    pub(crate) fn place(&self, task: TaskId) -> Option<Placement> {
        let internals = Internals::of(self.view);
        let demand = internals.demand(task);
        if self.view.task(task).suspended_on().is_some() {
            return self.view.place(task, self.prefer);
        }
        if self.misfits.get(demand).is_some() || !internals.is_ready(task) {
            return None;
        }
        let placement = self.view.place(task, self.prefer);
        if placement.is_none() && demand.span != Span::One {
            self.misfits.set(demand, ());
        }
        placement
    }
}
