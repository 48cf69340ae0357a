//! Slurm's priority/multifactor plugin under sched/backfill, as its manual gives them.
//!
//! A task's priority is the weighted sum of three factors from 0 to 1: its age, its user's fair share, and its size. The
//! default weights are those of the manual's example. This departs from Slurm in these ways:
//!
//! - Only the first blocked task of each partition has a reservation, as with `bf_job_part_count_reserve=1`.
//! - The queue is looked at whenever something happens, and never in between; Slurm backfills every 30 s.
//! - All users have equal shares in one account, and count from their first task.
//! - There are no factors for partitions, associations, QOS or TRES. A task's `priority` is added as the site factor is.
//! - Priorities are not rounded to whole numbers.
//!
//! The policy `slurm` follows the real scheduler more closely.

mod crowd;
mod line;
mod queue;
mod shares;

use loadloom_core::index::{Need, Waiting};
use loadloom_core::{
    Amounts, Decision, Event, Hold, Internals, Placement, Policy, Prefer, Resource, Scope, Span, TaskId, View,
};

use self::queue::Queue;
use crate::Entry;
use crate::parts::factors::{AGE, FAIRSHARE, FAVOR_SMALL, Factors, HALF_LIFE, MAX_AGE, RELATIVE_TO_TIME, SIZE};
use crate::parts::gap::Gap;

use crate::parts::queue::{BACKFILL, Backfill, Queueing};
use crate::parts::vacancy::Vacancy;

/// Slurm takes nodes in the order of its configuration, other things being equal.
const PREFER: Prefer = Prefer::First;

/// The most partitions whose first tasks have a reservation at one time.
const MAX_RESERVATIONS: usize = 32;

pub(crate) const ENTRY: Entry = Entry {
    params: &[AGE, FAIRSHARE, SIZE, MAX_AGE, HALF_LIFE, FAVOR_SMALL, RELATIVE_TO_TIME, BACKFILL.defaulting_to("easy")],
    holds_back: Some("a task of higher priority was waiting for the room"),
    relevant: |workload| workload.logged_wait_count() > 0 || workload.users().symbols().count() > 1,
    is_slow: true,
    ..Entry::new("multifactor", "Slurm's priority by age, fair share and size, with backfilling", |spec, _| {
        let (factors, backfill) = (Factors::from_spec(spec), Queueing::from_spec(spec).backfill);
        spec.boxed(Multifactor { factors, users: Vec::new(), queue: Queue::new(factors), backfill })
    })
};

struct Multifactor {
    factors: Factors,
    /// By their numbers in the workload: those in the queue, which count from a user's first task.
    users: Vec<Option<usize>>,
    queue: Queue,
    backfill: Backfill,
}

type Choice = (TaskId, Placement);

impl Multifactor {
    /// The number of the task's user. Tasks without one have the same.
    fn user(&mut self, task: TaskId, view: &View<'_>) -> usize {
        let known = if self.factors.fairshare > 0.0 { Internals::of(view).user_number(task) } else { 0 };
        self.users.resize(self.users.len().max(known + 1), None);
        *self.users[known].get_or_insert_with(|| self.queue.add_user())
    }

    fn admit(&mut self, task: TaskId, view: &View<'_>) {
        let (internals, known) = (Internals::of(view), view.task(task));
        let nodes = match internals.demand(task).span {
            Span::One => Some(1.0),
            Span::Exactly(nodes) => Some(nodes.into()),
            Span::Any => None,
        };
        let size = self.factors.size(known.request(Resource::Cores), nodes, known.estimate(), internals.cluster());
        let (user, since) = (self.user(task, view), known.ready().unwrap_or(view.now()));
        self.queue.insert(
            task,
            user,
            (internals.demand(task), known.estimate()),
            size + known.priority(),
            since,
            view.now(),
        );
    }

    /// Counts a task's cores against its user while it runs.
    fn charge(&mut self, task: TaskId, running: bool, view: &View<'_>) {
        let user = self.user(task, view);
        self.queue.charge(user, view.task(task).request(Resource::Cores), running, view.now());
    }

    /// False if surely no task has room.
    fn may_start_any(&self, view: &View<'_>) -> bool {
        let (internals, all) = (Internals::of(view), self.queue.all());
        // The end of a reservation may have given a task more machines than the queue knows of.
        let is_narrowed = internals.cluster().rules().bind();
        all.may_fit(&internals.rooms(PREFER).total()) && (is_narrowed || Vacancy::new(view, PREFER).may_take_any(all))
    }

    /// Brings the priorities up to date, and returns the first task.
    fn first(&mut self, view: &View<'_>) -> Option<TaskId> {
        loop {
            self.queue.score(view.now());
            match self.queue.first()? {
                first if Internals::of(view).is_ready(first) => return Some(first),
                gone => self.queue.remove(gone),
            }
        }
    }

    /// The first of the partitions' first tasks that can start on machines that no earlier one waits for.
    fn without_passing(&self, view: &View<'_>) -> Option<Choice> {
        let (internals, mut awaited) = (Internals::of(view), Vec::new());
        let rooms = internals.rooms(PREFER);
        for first in self.queue.firsts() {
            let is_awaited = |machine| awaited.iter().any(|&scope| internals.allows(scope, machine));
            let usable = |machine| if is_awaited(machine) { Amounts::ZERO } else { rooms.get(machine) };
            if let Some(placement) = rooms.place_within(internals.demand(first), usable) {
                return Some((first, placement));
            }
            match self.queue.waiting(first).scope() {
                Scope::ANYWHERE => break,
                scope => awaited.push(scope),
            }
        }
        None
    }

    /// The first task that fits, whoever it passes.
    fn greedily(&self, view: &View<'_>) -> Option<Choice> {
        let (vacancy, rooms) = (Vacancy::new(view, PREFER), Internals::of(view).rooms(PREFER));
        self.queue.find(
            rooms,
            |need, span, scope| vacancy.possible(need, span, scope),
            |waiting| vacancy.place(waiting.task()),
        )
    }

    /// The first task that can start without delaying the first of any partition.
    fn around_reservations(&self, first: TaskId, view: &View<'_>) -> Option<Choice> {
        let firsts =
            if self.queue.has_one_scope() { vec![first] } else { self.queue.firsts().take(MAX_RESERVATIONS).collect() };
        let internals = Internals::of(view);
        let mut reservations = internals.availability(firsts.len());
        // Each task keeps the reservation that it had, which then need hardly move.
        for (nth, &first) in firsts.iter().enumerate() {
            let own = reservations.iter().position(|it| it.claimant() == Some(first));
            own.filter(|&own| own != nth).inspect(|&own| reservations.swap(own, nth));
        }
        let place = |gaps: &[Gap<'_>], waiting: &Waiting| {
            let (demand, estimate) = (internals.demand(waiting.task()), waiting.need.estimate);
            let mut last = None;
            let suits_all = |placement: &Placement| {
                gaps.len() == 1
                    || last.replace(placement.clone()).as_ref() != Some(placement)
                        && gaps.iter().all(|gap| gap.harmless(demand, estimate, placement))
            };
            // If there is no way round one reservation, there is none round all.
            gaps.iter().map_while(|gap| gap.place(waiting)).find(suits_all)
        };
        let mut gaps = Vec::with_capacity(firsts.len());
        for (&first, reservation) in firsts.iter().zip(reservations.iter_mut()) {
            if let Some(placement) = place(&gaps, self.queue.waiting(first)) {
                return Some((first, placement));
            }
            gaps.push(Gap::before(first, reservation, PREFER, view)?);
        }
        let possible = |need: &Need, span, scope| Gap::possible_in_all(&gaps, need, span, scope);
        self.queue.find(internals.rooms(PREFER), possible, |waiting| place(&gaps, waiting))
    }
}

impl Policy for Multifactor {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Ready(task) => self.admit(task, view),
            Event::Started(task) => {
                self.queue.remove(task);
                self.charge(task, true, view);
            }
            Event::Held(task) | Event::Dropped(task) => self.queue.remove(task),
            Event::Ended(task) => self.charge(task, false, view),
            _ => {}
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if !self.may_start_any(view) {
            return None;
        }
        let first = self.first(view)?;
        let (task, placement) = match (view.place(first, PREFER), self.backfill) {
            (Some(placement), _) => (first, placement),
            (None, Backfill::None) => self.without_passing(view)?,
            (None, Backfill::Greedy) => self.greedily(view)?,
            (None, Backfill::Easy) => self.around_reservations(first, view)?,
        };
        self.queue.remove(task);
        Some(Decision::Start(task, placement))
    }

    /// Of the partitions' first tasks, it names the earliest that waits for a machine on which `task` has room.
    fn hold(&self, task: TaskId, view: &View<'_>) -> Option<Hold> {
        let (internals, room) = (Internals::of(view), view.place(task, PREFER)?);
        let contends = |first: &Waiting| room.machines().any(|machine| internals.allows(first.scope(), machine));
        let firsts = self.queue.firsts().map(|first| *self.queue.waiting(first));
        let first = firsts.take_while(|first| first.task() != task).find(contends)?.task();
        Some(if self.backfill == Backfill::Easy { Hold::Reservation(first) } else { Hold::Behind(first) })
    }
}
