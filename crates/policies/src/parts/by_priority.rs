//! Preemption by priority, for a central queue.
//!
//! If the first task of the queue does not fit, it preempts tasks of a lower `priority`: the lowest first, and of those
//! the one that started last. They go back to their old places in the queue. Suspended ones resume as soon as they can.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use loadloom_core::index::Rank;
use loadloom_core::{Decision, Event, Hold, Internals, Policy, Preemption, Prefer, TaskId, View};

use super::contest::{Contest, Discipline, Standing};
use super::queue::Queueing;
use super::victims::making_room;

struct LowestFirst;

impl Discipline for LowestFirst {
    fn waiting(&self, task: TaskId, view: &View<'_>) -> Standing {
        (0.0, view.task(task).ready().unwrap_or(view.now()))
    }

    fn running(&self, _: TaskId, view: &View<'_>) -> (Standing, f64) {
        ((view.now(), 0.0), f64::INFINITY)
    }

    fn bar(&self, _: f64, _: &View<'_>) -> f64 {
        f64::INFINITY
    }
}

pub(super) struct ByPriority<P> {
    queue: P,
    queueing: Queueing,
    /// The queue's tasks, in its order.
    ready: BinaryHeap<Reverse<(Rank, TaskId)>>,
    /// Only suspended tasks wait in it, and the queue does not hear of those.
    contest: Contest,
}

impl<P: Policy> ByPriority<P> {
    pub(super) fn new(queueing: Queueing, queue: P) -> Self {
        Self { queue, queueing, ready: BinaryHeap::new(), contest: Contest::default() }
    }

    #[inline]
    fn preempts(&self, view: &View<'_>) -> bool {
        view.preemption() != Preemption::None && self.queueing.priority
    }

    /// What is to be done before the queue has its turn.
    #[inline(never)]
    fn preempt_or_resume(&mut self, view: &View<'_>) -> Option<Decision> {
        while self.ready.peek().is_some_and(|&Reverse((_, task))| !self.is_queued(task, view)) {
            self.ready.pop();
        }
        let suspended = self.contest.first(&LowestFirst, |_| true, view);
        let goes_first =
            |head| suspended.as_ref().is_none_or(|(task, _)| view.task(head).priority() > view.task(*task).priority());
        if let Some(&Reverse((rank, head))) = self.ready.peek().filter(|first| goes_first(first.0.1)) {
            if view.place(head, Prefer::Fastest).is_some() {
                return None;
            }
            let lower = self.contest.running.worst_first().take_while(|(other, _)| other[0] > rank[0]);
            // Once one has gone, the rest are found again.
            if let Some(mut victims) = making_room(head, lower.map(|(_, task)| task), view) {
                return victims.pop().map(Decision::Preempt);
            }
        }
        self.contest.award(suspended?);
        self.contest.carry_on(view)
    }

    fn is_queued(&self, task: TaskId, view: &View<'_>) -> bool {
        Internals::of(view).is_ready(task) && !self.contest.has_waiting(task)
    }
}

impl<P: Policy> Policy for ByPriority<P> {
    #[inline]
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            _ if !self.preempts(view) => {}
            Event::Ready(task) if view.task(task).suspended_on().is_some() => {
                return self.contest.enter(task, LowestFirst.waiting(task, view), view);
            }
            Event::Ready(task) => self.ready.push(Reverse((self.queueing.rank(task, view), task))),
            _ => self.contest.observe(event, &LowestFirst, view),
        }
        self.queue.observe(event, view);
    }

    #[inline]
    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let own = self.preempts(view).then(|| self.contest.carry_on(view).or_else(|| self.preempt_or_resume(view)));
        own.flatten().or_else(|| self.queue.decide(view))
    }

    fn hold(&self, task: TaskId, view: &View<'_>) -> Option<Hold> {
        self.queue.hold(task, view)
    }
}
