//! One central queue: an order, a choice of machine, and a rule for who may pass a blocked task.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use loadloom_core::index::{Backlog, Need, Rank, Waiting, sortable};
use loadloom_core::{Decision, Event, Internals, Placement, Policy, Prefer, TaskId, View};

use super::backfill::Easy;
use crate::{Kind, Param, PolicySpec};

pub(crate) const ORDER: Param = Param {
    name: "order",
    kind: Kind::Choice(&["arrival", "shortest", "longest", "deadline"]),
    default: "arrival",
    help: "The order of the queue: by becoming ready, by estimate, or by deadline",
};

pub(crate) const PLACE: Param = Param {
    name: "place",
    kind: Kind::Choice(&["fastest", "first", "tightest"]),
    default: "fastest",
    help: "Which of the machines with room gets the task",
};

pub(crate) const BACKFILL: Param = Param {
    name: "backfill",
    kind: Kind::Choice(&["none", "greedy", "easy"]),
    default: "none",
    help: "Who may pass a task that does not fit: nobody, anybody, or those that do not delay it",
};

pub(crate) const PRIORITY: Param = Param {
    name: "priority",
    kind: Kind::SWITCH,
    default: "true",
    help: "Whether a higher `priority` goes first, before the order applies",
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Arrival,
    Shortest,
    Longest,
    Deadline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backfill {
    None,
    Greedy,
    Easy,
}

/// The settings of a central queue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Queueing {
    pub(crate) order: Order,
    pub(crate) prefer: Prefer,
    pub(crate) backfill: Backfill,
    pub(crate) priority: bool,
}

impl Queueing {
    pub(crate) fn from_spec(spec: &PolicySpec) -> Self {
        let order = match spec.word(&ORDER) {
            "shortest" => Order::Shortest,
            "longest" => Order::Longest,
            "deadline" => Order::Deadline,
            _ => Order::Arrival,
        };
        let prefer = match spec.word(&PLACE) {
            "first" => Prefer::First,
            "tightest" => Prefer::Tightest,
            _ => Prefer::Fastest,
        };
        let backfill = match spec.word(&BACKFILL) {
            "greedy" => Backfill::Greedy,
            "easy" => Backfill::Easy,
            _ => Backfill::None,
        };
        Self { order, prefer, backfill, priority: spec.switch(&PRIORITY) }
    }

    pub(crate) fn build(self, spec: &PolicySpec) -> Box<dyn Policy> {
        match self.backfill {
            Backfill::None => spec.boxed(Strict { queueing: self, waiting: BinaryHeap::new() }),
            Backfill::Greedy => spec.boxed(Greedy::new(self)),
            Backfill::Easy => spec.boxed(Easy::new(self)),
        }
    }

    /// The place of a task that has just become ready. Ties go to the one ready first, and then by file order.
    #[inline]
    fn rank(&self, task: TaskId, view: &View<'_>) -> Rank {
        let task = view.task(task);
        let measure = match self.order {
            Order::Arrival => 0.0,
            Order::Shortest => task.estimate(),
            Order::Longest => -task.estimate(),
            Order::Deadline => task.deadline().unwrap_or(f64::INFINITY),
        };
        [if self.priority { -task.priority() } else { 0.0 }, measure, view.now()].map(sortable)
    }

    #[inline]
    pub(super) fn waiting(&self, task: TaskId, view: &View<'_>) -> Waiting {
        Waiting::new(task, self.rank(task, view), Internals::of(view).demand(task), view.task(task).estimate())
    }
}

/// Nobody passes the first task.
struct Strict {
    queueing: Queueing,
    waiting: BinaryHeap<Reverse<(Rank, TaskId)>>,
}

impl Policy for Strict {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if let Event::Ready(task) = event {
            self.waiting.push(Reverse((self.queueing.rank(task, view), task)));
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let &Reverse((_, task)) = self.waiting.peek()?;
        let placement = view.place(task, self.queueing.prefer)?;
        self.waiting.pop();
        Some(Decision::Start(task, placement))
    }
}

/// Takes out the first task that fits now, whoever it passes, with its placement.
#[inline(never)]
pub(crate) fn take_first_fitting(
    waiting: &mut Backlog,
    prefer: Prefer,
    view: &View<'_>,
) -> Option<(TaskId, Placement)> {
    let head = *waiting.head()?;
    let search = || {
        let rooms = Internals::of(view).rooms(prefer);
        let possible = |need: &Need, spans: bool| spans || rooms.first(&need.amounts).is_some();
        waiting.find(&rooms.total(), possible, |other| view.place(other.task(), prefer))
    };
    let (first, placement) = view.place(head.task(), prefer).map(|placement| (head, placement)).or_else(search)?;
    waiting.remove(&first);
    Some((first.task(), placement))
}

/// The first task that fits starts, whoever it passes.
pub(super) struct Greedy {
    queueing: Queueing,
    waiting: Backlog,
}

impl Greedy {
    pub(super) fn new(queueing: Queueing) -> Self {
        Self { queueing, waiting: Backlog::default() }
    }
}

impl Policy for Greedy {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if let Event::Ready(task) = event {
            self.waiting.insert(self.queueing.waiting(task, view));
        }
    }

    #[inline]
    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if self.waiting.is_empty() {
            return None;
        }
        take_first_fitting(&mut self.waiting, self.queueing.prefer, view)
            .map(|(task, placement)| Decision::Start(task, placement))
    }
}
