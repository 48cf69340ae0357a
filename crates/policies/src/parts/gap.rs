//! What later tasks may use while a blocked one has a reservation.

use std::cell::OnceCell;
use std::ops::ControlFlow;

use loadloom_core::index::{Backlog, Need, Waiting};
use loadloom_core::{
    Amounts, Availability, Demand, Internals, MachineId, Placement, Prefer, Scope, Span, TaskId, View, steps,
};

use super::vacancy::{Memo, Refuted, Vacancy};

pub(crate) struct Gap<'a> {
    view: &'a View<'a>,
    prefer: Prefer,
    blocked: &'a Demand,
    now: f64,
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
    /// The machine on which it fits then, if there is only one.
    sole_machine: OnceCell<Option<MachineId>>,
    is_pool: bool,
    refuted: Refuted,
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
            now: view.now(),
            until: reservation.time(),
            reservation,
            spare: reservation.then().total().less(&demand.total),
            top_speed: view.machine(fastest).speed(),
            vacancy: Vacancy::new(view, prefer),
            harmful: Memo::new(),

            reserved: OnceCell::new(),
            sole_machine: OnceCell::new(),
            is_pool: internals.cluster().count() == 1,
            refuted: Refuted::default(),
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
        // To divide takes longer than all the rest, and logs have no speeds.
        self.now + if speed == 1.0 { estimate } else { estimate / speed } <= self.until
    }

    /// False if surely no task with this need may start in it. The caller has checked the room of the whole cluster.
    #[inline(always)]
    fn possible(&self, need: &Need, span: Span, scope: Scope) -> bool {
        self.may_pass(need) && (self.is_pool || self.possible_on_machines(need, span, scope))
    }

    fn possible_on_machines(&self, need: &Need, span: Span, scope: Scope) -> bool {
        match span {
            Span::One => self.refuted.possible(need, scope, |scope| self.on_one_machine(need, scope).is_some()),
            Span::Exactly(count) => Self::suit_all(std::slice::from_ref(self), need, count, scope),
            Span::Any => self.vacancy.possible(need, span, scope),
        }
    }

    /// Like [`Self::possible`], for a task that is to start in all these gaps. There is at least one.
    #[inline]
    pub(crate) fn possible_in_all(gaps: &[Self], need: &Need, span: Span, scope: Scope) -> bool {
        let may_pass = || gaps.iter().all(|gap| gap.may_pass(need));
        match (gaps, span) {
            ([only], _) => only.possible(need, span, scope),
            (_, Span::One) => gaps[0].refuted.possible(need, scope, |scope| Self::suit_all(gaps, need, 1, scope)),
            (_, Span::Exactly(count)) => may_pass() && Self::suit_all(gaps, need, count, scope),
            (_, Span::Any) => may_pass() && gaps[0].vacancy.possible(need, span, scope),
        }
    }

    /// False if surely no `count` machines can each take an equal part of such a task in all the gaps.
    fn suit_all(gaps: &[Self], need: &Need, count: u32, scope: Scope) -> bool {
        let part = Demand::whole(if count == 1 { need.amounts } else { need.amounts.part(count) });
        let (internals, mut machines) = (Internals::of(gaps[0].view), Vec::new());
        let single = internals.rooms(gaps[0].prefer).scan_in(scope, &part.total, |machine| {
            let mut concerned = gaps.iter().filter(|gap| internals.allows(gap.blocked.scope, machine));
            match concerned.all(|gap| gap.harmless(&part, need.estimate, &machine.into())) {
                true if count == 1 => return ControlFlow::Break(()),
                true => machines.push(machine),
                false => {}
            }
            ControlFlow::Continue(())
        });
        // What the parts take from the blocked task adds up.
        let bears = |gap: &Self| {
            let slack = gap
                .reservation
                .slack(gap.blocked, gap.view)
                .filter(|_| !gap.ends_in_time(need.estimate, gap.top_speed));
            slack.is_none_or(|(slack, lost)| {
                let mut losses = Vec::from_iter(machines.iter().map(|&machine| lost(machine, &part.total)));
                losses.sort_unstable();
                losses[..count as usize].iter().sum::<u64>() <= slack
            })
        };
        single.is_some() || machines.len() >= count as usize && gaps.iter().all(bears)
    }

    /// False if the cluster as a whole has no gap for such a task.
    #[inline]
    pub(super) fn may_pass(&self, need: &Need) -> bool {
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
        steps::count(1);
        self.ends_in_time(estimate, Internals::of(self.view).cluster().pace(placement))
            || self.spare.covers(&demand.total) && (self.is_pool || self.leaves_room(demand, placement))
    }

    fn leaves_room(&self, demand: &Demand, placement: &Placement) -> bool {
        let (blocked, then, internals) = (self.blocked, self.reservation.then(), Internals::of(self.view));
        if !placement.machines().any(|machine| internals.allows(blocked.scope, machine)) {
            return true;
        }
        if let Some((slack, lost)) = self.reservation.slack(blocked, self.view) {
            return demand.shares(placement).map(|(machine, share)| lost(machine, &share)).sum::<u64>() <= slack;
        }
        let left = |machine| then.get(machine).less(&demand.share_on(placement, machine));
        if placement.single().is_none() {
            return then.place_within(blocked, left).is_some();
        }
        // With two machines to choose from, it can do without either.
        let sole = self.sole_machine.get_or_init(|| {
            then.first_in(blocked.scope, &blocked.total).filter(|_| !then.has_several(blocked.scope, &blocked.total, 2))
        });
        sole.is_none_or(|sole| left(sole).covers(&blocked.total))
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
