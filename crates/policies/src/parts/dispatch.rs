//! Policies that send each task to a machine as soon as it is ready, where it waits or shares.

use std::collections::VecDeque;

use loadloom_core::index::sortable;
use loadloom_core::{Decision, Event, Findings, Internals, MachineId, Policy, Span, TaskId, View};

use super::queue::Greedy;
use crate::PolicySpec;

/// Picks a task's machine.
pub(crate) trait Chooser {
    /// Takes note of an event.
    fn observe(&mut self, _event: Event, _view: &View<'_>) {}

    /// Whether it puts pods where they really were.
    fn keeps_pins(&self) -> bool {
        false
    }

    /// A machine that can hold the task, or why it is to be rejected.
    fn choose(&mut self, task: TaskId, view: &View<'_>) -> Result<MachineId, String>;
}

/// The reason for a task that no machine can hold any more, since its sharing was changed.
pub(crate) fn no_machine() -> String {
    "no machine can hold it".to_owned()
}

/// Dispatches the tasks of one instant by priority, and then in file order.
pub(crate) struct InOrder<C> {
    chooser: C,
    ready: VecDeque<TaskId>,
    unsorted: bool,
}

impl<C: Chooser> InOrder<C> {
    pub(crate) fn new(chooser: C) -> Self {
        Self { chooser, ready: VecDeque::new(), unsorted: false }
    }
}

impl<C: Chooser> Policy for InOrder<C> {
    #[inline]
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if let Event::Ready(task) = event {
            self.unsorted |=
                self.ready.back().is_some_and(|&last| view.task(last).priority() < view.task(task).priority());
            self.ready.push_back(task);
        }
        self.chooser.observe(event, view);
    }

    #[inline]
    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if self.ready.is_empty() { None } else { self.dispatch(view) }
    }

    fn keeps_pins(&self) -> bool {
        self.chooser.keeps_pins()
    }
}

impl<C: Chooser> InOrder<C> {
    // Apart from `decide`, most calls of which have nothing to do and should cost nothing.
    #[inline(never)]
    fn dispatch(&mut self, view: &View<'_>) -> Option<Decision> {
        if std::mem::take(&mut self.unsorted) {
            self.ready.make_contiguous().sort_by_key(|&task| sortable(-view.task(task).priority()));
        }
        let task = self.ready.pop_front()?;
        Some(match self.chooser.choose(task, view) {
            Ok(machine) => Decision::Enqueue(task, machine),
            Err(reason) => Decision::Reject(task, reason),
        })
    }
}

/// Whether no one machine that is up can take the task.
#[inline(always)]
pub(crate) fn must_span(task: TaskId, view: &View<'_>) -> bool {
    let internals = Internals::of(view);
    let demand = internals.demand(task);
    // Every task that is announced fits the cluster as it is when all machines are up.
    let surely_fits = demand.span == Span::One && !internals.can_lose_machines();
    !surely_fits && (!demand.may_be_whole() || internals.empty().first_in(demand.scope, &demand.total).is_none())
}

/// Lets a policy that picks one machine per task run workloads with tasks that need several, or whose
/// machines are all down. Those wait in a central
/// queue, and start on the fastest machines when enough are free; the policy never hears that they are ready.
pub(crate) struct WithSpanning<P> {
    policy: P,
    spanning: Greedy,
}

impl<P: Policy> WithSpanning<P> {
    pub(crate) fn new(policy: P) -> Self {
        Self { policy, spanning: Greedy::plain() }
    }

    /// Where machines are rented, a task is dispatched only once there is room for it. In the queue of a machine, it
    /// could not use those that are rented for it.
    #[inline]
    fn waits_for_room(&self, view: &View<'_>) -> bool {
        !Internals::of(view).rented_types().is_empty()
    }
}

impl<P: Policy + 'static> WithSpanning<P> {
    pub(crate) fn boxed(spec: &PolicySpec, policy: P) -> Box<dyn Policy> {
        spec.boxed(Self::new(policy))
    }
}

impl<P: Policy> Policy for WithSpanning<P> {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Ready(task) if must_span(task, view) || self.waits_for_room(view) => {
                self.spanning.observe(event, view)
            }
            _ => self.policy.observe(event, view),
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if !self.waits_for_room(view) {
            return self.spanning.decide(view).or_else(|| self.policy.decide(view));
        }
        loop {
            match self.policy.decide(view).map_or_else(|| self.spanning.decide(view).map(Err), |own| Some(Ok(own)))? {
                Err(Decision::Start(task, _)) if !must_span(task, view) => {
                    self.policy.observe(Event::Ready(task), view)
                }
                Ok(decision) | Err(decision) => return Some(decision),
            }
        }
    }

    fn findings(&self) -> Findings {
        self.policy.findings()
    }
}
