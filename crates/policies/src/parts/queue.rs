//! One central queue: an order, a choice of machine, and a rule for who may pass a blocked task.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use loadloom_core::index::{Backlog, Rank, Waiting, sortable};
use loadloom_core::{Decision, Event, Hold, Internals, Placement, Policy, Prefer, Scope, TaskId, View};

use super::backfill::Easy;
use super::by_priority::ByPriority;
use super::vacancy::Vacancy;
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
    help: "Whether a higher `priority` goes first, before the order applies, and preempts a lower one where it may",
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
            Backfill::None => self.boxed(spec, Strict { queueing: self, waiting: BinaryHeap::new() }),
            Backfill::Greedy => self.boxed(spec, Greedy::new(self)),
            Backfill::Easy => self.boxed(spec, Easy::new(self)),
        }
    }

    /// Boxes a queue with these settings, which then preempts by priority where it may.
    pub(crate) fn boxed(self, spec: &PolicySpec, queue: impl Policy + 'static) -> Box<dyn Policy> {
        spec.boxed(ByPriority::new(self, queue))
    }

    /// The place of a task that has just become ready. Ties go to the one ready first, and then by file order.
    #[inline]
    pub(crate) fn rank(&self, task: TaskId, view: &View<'_>) -> Rank {
        let task = view.task(task);
        let measure = match self.order {
            Order::Arrival => 0.0,
            Order::Shortest => task.estimate(),
            Order::Longest => -task.estimate(),
            Order::Deadline => task.deadline().unwrap_or(f64::INFINITY),
        };
        [if self.priority { -task.priority() } else { 0.0 }, measure, task.ready().unwrap_or(view.now())].map(sortable)
    }

    #[inline]
    pub(crate) fn waiting(&self, task: TaskId, view: &View<'_>) -> Waiting {
        entry(task, self.rank(task, view), view)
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
        loop {
            let &Reverse((_, task)) = self.waiting.peek()?;
            if Internals::of(view).is_ready(task) {
                let placement = view.place(task, self.queueing.prefer)?;
                self.waiting.pop();
                return Some(Decision::Start(task, placement));
            }
            self.waiting.pop();
        }
    }

    fn hold(&self, _: TaskId, _: &View<'_>) -> Option<Hold> {
        self.waiting.peek().map(|&Reverse((_, first))| Hold::Behind(first))
    }
}

/// A task's entry in a backlog.
#[inline]
pub(crate) fn entry(task: TaskId, rank: Rank, view: &View<'_>) -> Waiting {
    Waiting::new(task, rank, Internals::of(view).demand(task), view.task(task).estimate())
}

/// The machines by which a queue may rule a task out. Where the cluster has reservations, those of the present instant
/// can become more.
pub(crate) fn lasting_scope(task: TaskId, view: &View<'_>) -> Scope {
    let internals = Internals::of(view);
    if internals.cluster().rules().bind() { Scope::ANYWHERE } else { internals.demand(task).scope }
}

/// The first task, after taking out those at the front that have been dropped.
#[inline]
pub(crate) fn live_head(waiting: &mut Backlog, view: &View<'_>) -> Option<TaskId> {
    loop {
        let head = waiting.head()?;
        if Internals::of(view).is_ready(head.task()) {
            return Some(head.task());
        }
        waiting.remove(&{ *head });
    }
}

/// The first task that fits now, whoever it passes, with its placement.
#[inline]
pub(crate) fn first_fitting(waiting: &mut Backlog, prefer: Prefer, view: &View<'_>) -> Option<(Waiting, Placement)> {
    let head = live_head(waiting, view)?;
    match view.place(head, prefer) {
        Some(placement) => Some((*waiting.head()?, placement)),
        None => Vacancy::new(view, prefer).first_of(waiting),
    }
}

/// Takes that task out.
#[inline(never)]
pub(crate) fn take_first_fitting(
    waiting: &mut Backlog,
    prefer: Prefer,
    view: &View<'_>,
) -> Option<(TaskId, Placement)> {
    let (first, placement) = first_fitting(waiting, prefer, view)?;
    waiting.remove(&first);
    Some((first.task(), placement))
}

/// The first task that fits starts, whoever it passes.
pub(crate) struct Greedy {
    queueing: Queueing,
    waiting: Backlog,
}

impl Greedy {
    /// In order of priority and arrival, onto the fastest machines: for tasks that another policy leaves aside.
    pub(crate) fn plain() -> Self {
        Self::new(Queueing {
            order: Order::Arrival,
            prefer: Prefer::Fastest,
            backfill: Backfill::Greedy,
            priority: true,
        })
    }

    fn new(queueing: Queueing) -> Self {
        Self { queueing, waiting: Backlog::default() }
    }

    /// Adds a ready task, which goes before those of its priority that have a lower `rank`.
    pub(crate) fn insert_ranked(&mut self, task: TaskId, rank: f64, view: &View<'_>) {
        let [priority, _, ready] = self.queueing.rank(task, view);
        self.insert(task, [priority, sortable(-rank), ready], view);
    }

    fn insert(&mut self, task: TaskId, rank: Rank, view: &View<'_>) {
        self.waiting.insert(Waiting::new(task, rank, Internals::of(view).demand(task), 0.0));
    }
}

impl Policy for Greedy {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if let Event::Ready(task) = event {
            self.insert(task, self.queueing.rank(task, view), view);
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
