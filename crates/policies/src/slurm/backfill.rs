//! A cycle of backfilling: each job that is tested starts if it delays none ahead of it, and otherwise gets a reservation.
//!
//! The cycle ends as soon as no job that is still to be tested could start, since further reservations change nothing.

use std::collections::{BTreeMap, VecDeque};

use loadloom_core::index::{Need, Waiting};
use loadloom_core::{Internals, Placement, Prefer, Span, TresKind, View};

use super::reserve::Plan;
use super::{Scheduler, Step};
use crate::parts::lines::Walk;

/// So many jobs get their reservations at once, since the first few often rule out all others. The later ones get theirs only
/// when a job is met that could start, and one of them might be in its way.
const AT_ONCE: u64 = 8;

pub(super) struct Backfill {
    walk: Walk,
    plan: Plan,
    tested: u64,
    started: u64,
    /// By the kind of [`most_tested_each`](super::settings::Settings), and by user, association or partition.
    tested_each: BTreeMap<(usize, usize, usize), u64>,
    /// By partition.
    reserved: Vec<u64>,
    /// The jobs that are still to get a reservation, with their lines.
    put_off: VecDeque<(usize, Waiting)>,
    /// A job that could start, as the plan stood when it was last looked at.
    hopeful: Option<(usize, Waiting)>,
}

impl Backfill {
    pub(super) fn new(scheduler: &Scheduler, view: &View<'_>) -> Self {
        Self {
            walk: Walk::default(),
            plan: Plan::new(scheduler.settings.window, &scheduler.nodes, view),
            tested: 0,
            started: 0,
            tested_each: BTreeMap::new(),
            reserved: vec![0; scheduler.order.partitions.len()],
            put_off: VecDeque::new(),
            hopeful: None,
        }
    }

    /// Where a job of the line `at` can start now.
    fn place(&self, at: usize, waiting: &Waiting, scheduler: &Scheduler, view: &View<'_>) -> Option<Placement> {
        let (internals, task, nodes) = (Internals::of(view), waiting.task(), &scheduler.nodes);
        let is_exclusive = scheduler.order.classes[scheduler.lines.line(at).group].is_exclusive;
        let has_room = internals.rooms(Prefer::First).total().covers(&waiting.need.amounts);
        if !has_room || !internals.is_ready(task) || internals.limit_in_way(task).is_some() {
            return None;
        }
        if internals.own_reservation(task).is_some() {
            return nodes.place_now(task, is_exclusive, |_| true, view);
        }
        let may_start = !self.plan.is_too_late(task, waiting.need.estimate, view)
            && self.plan.may_start(&waiting.need.amounts, waiting.need.estimate, nodes, view);
        may_start.then(|| self.plan.place(task, view.now(), is_exclusive, nodes, view)).flatten()
    }

    /// Any job that can start now, of the lines that the cycle may still reach.
    fn find_hopeful(&self, scheduler: &Scheduler, view: &View<'_>) -> Option<(usize, Waiting)> {
        let (internals, Scheduler { lines, nodes, settings, .. }) = (Internals::of(view), scheduler);
        let rooms = internals.rooms(Prefer::First);
        let room = rooms.total();
        let is_open = |&at: &usize| {
            internals.limit_in_way(lines.line(at).head.task()).is_none_or(|limit| limit.kind != TresKind::Jobs)
        };
        // Each line takes at least one test, unless its user, association or partition has had too many.
        let reach =
            if settings.most_tested_each == [u64::MAX; 4] { settings.most_tested - self.tested } else { u64::MAX };
        let ahead = self.walk.lines_ahead(lines).filter(is_open).take(reach.try_into().unwrap_or(usize::MAX));
        // One that is far ahead saves the most searches.
        ahead.chain(self.walk.lines_begun().filter(is_open)).find_map(|at| {
            let (line, head) = (lines.line(at), lines.line(at).head.task());
            let plan = Some(&self.plan).filter(|_| internals.own_reservation(head).is_none());
            let has_nodes = |need: &Need, count, scope| {
                let part = if count == 1 { need.amounts } else { need.amounts.part(count) };
                let is_free = |node| plan.is_none_or(|plan| plan.may_start_on(node, &part, need.estimate, nodes, view));
                rooms.has_several_that(scope, &part, count, is_free)
            };
            let possible = |need: &Need, span, scope| {
                let has_nodes = match span {
                    Span::One => has_nodes(need, 1, scope),
                    Span::Exactly(count) => has_nodes(need, count, scope),
                    Span::Any => true,
                };
                has_nodes && plan.is_none_or(|plan| plan.may_start(&need.amounts, need.estimate, nodes, view))
            };
            let room = room.least(&internals.headroom(head));
            let (waiting, _) =
                line.waiting.find(&room, possible, |waiting| self.place(at, waiting, scheduler, view))?;
            Some((at, waiting))
        })
    }

    /// Counts a test of a job of the line `at`. Returns false if its user, association or partition has had too many.
    fn count_test(&mut self, at: usize, scheduler: &Scheduler) -> bool {
        let class = &scheduler.order.classes[scheduler.lines.line(at).group];
        let owners = [(class.user, 0), (class.association, 0), (class.partition, 0), (class.user, class.partition)];
        let limits = scheduler.settings.most_tested_each.into_iter().zip(owners).enumerate();
        let limits =
            limits.filter(|(_, (most, _))| *most < u64::MAX).map(|(kind, (most, (a, b)))| ((kind, a, b), most));
        if limits.clone().any(|(key, most)| self.tested_each.get(&key) == Some(&most)) {
            return false;
        }
        limits.for_each(|(key, _)| *self.tested_each.entry(key).or_default() += 1);
        self.tested += 1;
        true
    }

    /// Makes the first `count` of the reservations that have been put off.
    fn catch_up(&mut self, count: usize, scheduler: &Scheduler, view: &View<'_>) {
        for (at, waiting) in self.put_off.drain(..count) {
            let (task, class) = (waiting.task(), &scheduler.order.classes[scheduler.lines.line(at).group]);
            if self.reserved[class.partition] < scheduler.settings.most_reserved
                && Internals::of(view).own_reservation(task).is_none()
                && scheduler.may_reserve(at, &waiting, view)
            {
                let is_made = self.plan.reserve(task, class.is_exclusive, &scheduler.nodes, view);
                self.reserved[class.partition] += u64::from(is_made);
            }
        }
    }

    /// Up to which of the jobs that are put off to catch up, before one starts on `placement`: the first that might be in its way.
    fn rival(&self, own: &Waiting, placement: &Placement, scheduler: &Scheduler, view: &View<'_>) -> Option<usize> {
        // In a pool, making a reservation costs no more than asking about it.
        if view.machines().len() == 1 {
            return self.put_off.len().checked_sub(1);
        }
        let may_meet = |ahead| self.plan.may_meet(ahead, placement, own.need.estimate, &scheduler.nodes, view);
        self.put_off.iter().position(|(_, ahead)| may_meet(ahead))
    }

    /// The next job to start.
    pub(super) fn step(&mut self, scheduler: &Scheduler, view: &View<'_>) -> Option<Step> {
        let (internals, settings, mut has_changed) = (Internals::of(view), &scheduler.settings, true);
        while self.tested < settings.most_tested && self.started < settings.most_started {
            let is_lost = |(at, waiting): (usize, Waiting)| self.place(at, &waiting, scheduler, view).is_none();
            if std::mem::take(&mut has_changed) && self.hopeful.is_none_or(is_lost) {
                self.hopeful = Some(self.find_hopeful(scheduler, view)?);
            }
            let (at, waiting) = self.walk.next(&scheduler.lines, view)?;
            let (task, class) = (waiting.task(), &scheduler.order.classes[scheduler.lines.line(at).group]);
            let limit = internals.limit_in_way(task).filter(|_| !settings.stops_at_limits);
            if limit.is_some_and(|limit| limit.kind == TresKind::Jobs) || !self.count_test(at, scheduler) {
                self.walk.skip_line();
                has_changed = self.hopeful.take_if(|(line, _)| *line == at).is_some();
                continue;
            }
            let mut placement = self.place(at, &waiting, scheduler, view);
            while let Some(rival) =
                placement.as_ref().and_then(|placement| self.rival(&waiting, placement, scheduler, view))
            {
                self.catch_up(rival + 1, scheduler, view);
                (placement, has_changed) = (self.place(at, &waiting, scheduler, view), true);
            }
            if let Some(placement) = placement {
                self.plan.start(task, &placement, class.is_exclusive, &scheduler.nodes, view);
                self.started += 1;
                return Some(Step::Start(at, waiting, placement));
            }
            self.put_off.extend(limit.is_none().then_some((at, waiting)));
            if self.tested <= AT_ONCE {
                self.catch_up(self.put_off.len(), scheduler, view);
                has_changed = true;
            }
        }
        None
    }
}
