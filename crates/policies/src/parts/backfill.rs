//! EASY backfilling: the first blocked task has a reservation, and a later one may start if it does not delay that.

use std::cell::OnceCell;
use std::ops::ControlFlow;

use loadloom_core::index::{Backlog, Need, Waiting};
use loadloom_core::{
    Amounts, Availability, Decision, Demand, Event, Hold, Internals, MachineId, Placement, Policy, Prefer, Scope, Span,
    TaskId, View,
};

use super::queue::{Queueing, live_head};
use super::vacancy::{Memo, Vacancy};

pub(super) struct Easy {
    queueing: Queueing,
    waiting: Backlog,
}

impl Easy {
    pub(super) fn new(queueing: Queueing) -> Self {
        Self { queueing, waiting: Backlog::default() }
    }

    fn backfill(&self, blocked: TaskId, view: &View<'_>) -> Option<(Waiting, Placement)> {
        let (internals, prefer) = (Internals::of(view), self.queueing.prefer);
        let room = internals.rooms(prefer).total();
        if !self.waiting.may_fit(&room) {
            return None;
        }
        let availability = &mut internals.availability(1)[0];
        Gap::before(blocked, availability, prefer, view)?.first_of(&self.waiting)
    }
}

impl Policy for Easy {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if let Event::Ready(task) = event {
            self.waiting.insert(self.queueing.waiting(task, view));
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let head = live_head(&mut self.waiting, view)?;
        let (waiting, placement) = match view.place(head, self.queueing.prefer) {
            Some(placement) => (*self.waiting.head()?, placement),
            None => self.backfill(head, view)?,
        };
        self.waiting.remove(&waiting);
        Some(Decision::Start(waiting.task(), placement))
    }

    fn hold(&self, _: TaskId, _: &View<'_>) -> Option<Hold> {
        self.waiting.head().map(|first| Hold::Reservation(first.task()))
    }
}

/// What later tasks may use while the first one is blocked.
pub(crate) struct Gap<'a> {
    view: &'a View<'a>,
    prefer: Prefer,
    blocked: &'a Demand,
    /// The reserved time.
    until: f64,
    reservation: &'a Availability,
    /// What the whole cluster has then, beyond the blocked task's request.
    spare: Amounts,
    /// The speed of the fastest machine with any room now.
    top_speed: f64,
    vacancy: Vacancy<'a>,
    /// The requests that would delay the blocked task if they ran past the reserved time.
    harmful: Memo<Demand, ()>,
    /// Where the blocked task would go at the reserved time.
    reserved: OnceCell<Option<Placement>>,
}

impl<'a> Gap<'a> {
    /// Reserves for a blocked task. `None` if no machine has any room now.
    #[inline]
    pub(crate) fn before(
        blocked: TaskId,
        reservation: &'a mut Availability,
        prefer: Prefer,
        view: &'a View<'a>,
    ) -> Option<Self> {
        reservation.reserve(blocked, 0.0, view);
        Self::reserved(blocked, reservation, prefer, view)
    }

    /// The same, for a reservation that has been made.
    #[inline]
    pub(crate) fn reserved(
        blocked: TaskId,
        reservation: &'a Availability,
        prefer: Prefer,
        view: &'a View<'a>,
    ) -> Option<Self> {
        let internals = Internals::of(view);
        let demand = internals.demand(blocked);
        let fastest = internals.rooms(Prefer::Fastest).first(&Amounts::ZERO)?;
        Some(Self {
            view,
            prefer,
            blocked: demand,
            until: reservation.time(),
            reservation,
            spare: reservation.then().total().less(&demand.total),
            top_speed: view.machine(fastest).speed(),
            vacancy: Vacancy::new(view, prefer),
            harmful: Memo::new(),

            reserved: OnceCell::new(),
        })
    }

    /// The first of the waiting tasks that may start in it, with its placement.
    #[inline]
    pub(crate) fn first_of(&self, waiting: &Backlog) -> Option<(Waiting, Placement)> {
        let rooms = Internals::of(self.view).rooms(self.prefer);
        waiting.find_on(rooms, |need, span, scope| self.possible(need, span, scope), |other| self.place(other))
    }

    #[inline]
    fn ends_in_time(&self, estimate: f64, speed: f64) -> bool {
        self.view.now() + estimate / speed <= self.until
    }

    #[inline]
    pub(crate) fn possible(&self, need: &Need, span: Span, scope: Scope) -> bool {
        self.may_pass(need)
            && if span == Span::One {
                self.on_one_machine(need, scope).is_some()
            } else {
                self.vacancy.possible(need, span, scope)
            }
    }

    /// Like [`Self::possible`], for a task that is to start in all these gaps. There is at least one.
    #[inline]
    pub(crate) fn possible_in_all(gaps: &[Self], need: &Need, span: Span, scope: Scope) -> bool {
        if gaps.len() == 1 || span != Span::One {
            return gaps.iter().all(|gap| gap.possible(need, span, scope));
        }
        let (demand, rooms) = (Demand::whole(need.amounts), Internals::of(gaps[0].view).rooms(gaps[0].prefer));
        let suits_all = |machine: MachineId| {
            let harmless = gaps.iter().all(|gap| gap.harmless(&demand, need.estimate, &machine.into()));
            if harmless { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        gaps.iter().all(|gap| gap.may_pass(need)) && rooms.scan_in(scope, &need.amounts, suits_all).is_some()
    }

    /// False if the cluster as a whole has no gap for such a task.
    #[inline]
    fn may_pass(&self, need: &Need) -> bool {
        self.spare.covers(&need.amounts) || self.ends_in_time(need.estimate, self.top_speed)
    }

    pub(crate) fn place(&self, waiting: &Waiting) -> Option<Placement> {
        let demand = Internals::of(self.view).demand(waiting.task());
        let outlasts = !self.ends_in_time(waiting.need.estimate, self.top_speed);
        if outlasts && self.harmful.get(demand).is_some() {
            return None;
        }
        let preferred = self.vacancy.place(waiting.task())?;
        if self.harmless(demand, waiting.need.estimate, &preferred) {
            return Some(preferred);
        }
        let whole = demand.may_be_whole().then(|| self.on_one_machine(&waiting.need, demand.scope)).flatten();
        let placement = whole.map(Placement::from).or_else(|| self.around_the_reservation(demand));
        if outlasts && placement.is_none() {
            self.harmful.set(demand, ());
        }
        placement
    }

    /// Whether a task on `placement` ends by the reserved time, or leaves room for the blocked one even then.
    #[inline]
    pub(crate) fn harmless(&self, demand: &Demand, estimate: f64, placement: &Placement) -> bool {
        self.ends_in_time(estimate, Internals::of(self.view).cluster().pace(placement))
            || self.spare.covers(&demand.total)
                && self.reservation.leaves_room(self.blocked, demand, placement, self.view)
    }

    fn on_one_machine(&self, need: &Need, scope: Scope) -> Option<MachineId> {
        let internals = Internals::of(self.view);
        if !self.spare.covers(&need.amounts) {
            let fastest = internals.rooms(Prefer::Fastest).first_in(scope, &need.amounts)?;
            return self.ends_in_time(need.estimate, self.view.machine(fastest).speed()).then_some(fastest);
        }
        let demand = Demand::whole(need.amounts);
        internals.rooms(self.prefer).scan_in(scope, &need.amounts, |machine| {
            let harmless = self.harmless(&demand, need.estimate, &machine.into());
            if harmless { ControlFlow::Break(machine) } else { ControlFlow::Continue(()) }
        })
    }

    /// Spreads a task over what is free both now and beside the blocked task.
    fn around_the_reservation(&self, demand: &Demand) -> Option<Placement> {
        if demand.span == Span::One || !self.spare.covers(&demand.total) {
            return None;
        }
        let (then, rooms) = (self.reservation.then(), Internals::of(self.view).rooms(self.prefer));
        let reserved = self.reserved.get_or_init(|| then.place(self.blocked)).as_ref()?;
        rooms.place_within(demand, |machine| {
            then.get(machine).less(&self.blocked.share_on(reserved, machine)).least(&rooms.get(machine))
        })
    }
}
