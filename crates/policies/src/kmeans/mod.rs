//! Heterogeneity-aware provisioning with k-means. Our copy of the paper has no title or authors; it builds on Harmony
//! (Zhang et al.), and is another paper.
//!
//! Its modules: `analysis` finds classes of tasks and learns from finished ones, `fleet` maps a class to a machine type
//! and finds the machine, and this file is the dispatcher with its priority queues.
//!
//! Where the paper is silent or slips:
//! - Features are normalised, and K is taken at the elbow.
//! - A machine is as full as the mean of its shares of cores and memory in use. The most efficient go first.
//! - A task spills to the next nearest type when its own is full. The cap applies after placing, and a task that
//!   exceeds it everywhere runs alone. Tasks that span machines ignore it.
//! - A priority's tolerance is a parameter. Once a task has waited that long, no task of lower priority starts.
//! - The queues are central, not on each machine, so that a task is not tied to a machine before there is room.
//! - Machines are rented by the same mapping from classes to types, and filled to the cap. The autoscaler says when.
//! - A task's expected use is that of finished tasks of its kind. Placement still needs its request to be free.

mod analysis;
mod fleet;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use loadloom_core::index::{Backlog, Need, Rank, Waiting, sortable};
use loadloom_core::{
    Amounts, Decision, Demand, Event, Findings, Internals, Placement, Policy, Prefer, Resource, Span, TaskId, View,
    Wish,
};

use crate::parts::cap::CAP;
use crate::parts::dispatch::must_span;
use crate::parts::vacancy::Vacancy;
use crate::{Entry, Kind, Param, PolicySpec, Unsuited};
use analysis::{Analysis, Sample};
use fleet::{Fleet, SPARE_TICK};

const fn param(name: &'static str, kind: Kind, default: &'static str, help: &'static str) -> Param {
    Param { name, kind, default, help }
}

const K: Param = param("k", Kind::Integer { least: 1, most: 64 }, "auto", "How many classes; auto takes the elbow");
const FEATURES: Param = param(
    "features",
    Kind::Text,
    "cores+memory+priority+time+delay+energy",
    "What classes go by: any of cores, memory, io, priority, time, delay and energy, joined by +",
);
const LEARN: Param = param("learn", Kind::SWITCH, "true", "Whether to retrain on what finished tasks really used");
const WINDOW: Param =
    param("window", Kind::Integer { least: 1, most: 100_000 }, "200", "How many recent tasks it trains on");
const TOLERANCE: Param =
    param("tolerance", Kind::Text, "30min+10min+1min", "How long priorities 1, 2, ... may wait while lower ones start");
const MONITOR: Param = param("monitor", Kind::Duration, "10s", "How often finished tasks' measurements are collected");
const POLL: Param = param("poll", Kind::Duration, "5s", "How often the machines' use is read for the cap");
const RETRAIN: Param = param("retrain", Kind::Duration, "60s", "How often the classes are retrained");

pub(crate) const ENTRY: Entry = Entry {
    relevant_on: crate::registry::offers_choice,
    params: &[K, FEATURES, CAP.defaulting_to("0.8"), LEARN, WINDOW, TOLERANCE, MONITOR, POLL, RETRAIN],
    holds_back: Some("it would have taken a machine past the cap, or a task of higher priority was overdue"),
    // A log's jobs come with one pool of cores, where there is no machine type to choose.
    relevant: |workload| workload.shapes().iter().any(|shape| shape.span == Span::One),
    check: |spec, _, _| analysis::features(spec.word(&FEATURES)).and(tolerances(spec)).map(drop),
    ..Entry::new(
        "kmeans",
        "Learns classes of tasks, and packs each onto the machine type that suits it",
        |spec, seed| {
            spec.boxed(Dispatcher {
                analysis: Analysis::new(spec, seed),
                fleet: None,
                cap: spec.number(&CAP),
                poll: spec.number(&POLL),
                tolerances: tolerances(spec).unwrap_or_default(),
                ready: Vec::new(),
                queues: Default::default(),
                waiting: BTreeMap::new(),
                patient: BTreeSet::new(),
                overdue: BTreeSet::new(),
                alarm: f64::NEG_INFINITY,
            })
        },
    )
};

fn tolerances(spec: &PolicySpec) -> Result<Vec<f64>, Unsuited> {
    let text = spec.word(&TOLERANCE);
    let cure = || "write a duration for each priority from 1 up, like 30min+10min+1min".to_owned();
    let wrong = || Unsuited {
        task: None,
        cause: format!("`{text}` is not a value of `tolerance` in policy `kmeans`"),
        cure: cure(),
    };
    text.split('+').map(|part| Kind::Duration.read(part.trim()).ok_or_else(wrong)).collect()
}

/// The first multiple of `period` after `now`.
fn next_tick(now: f64, period: f64) -> f64 {
    let tick = ((now / period).floor() + 1.0) * period;
    if period == 0.0 {
        now
    } else if tick.is_finite() {
        tick.max(now.next_up())
    } else {
        now.next_up()
    }
}

/// Whether one machine that is for rent could take all of it.
fn is_for_rent(demand: &Demand, view: &View<'_>) -> bool {
    demand.may_be_whole()
        && view.for_rent().any(|it| Internals::of(view).capacity_when_up(it.id()).covers(&demand.total))
}

/// How a task gets a place. Each way has a queue, which is searched by the room that counts for it.
#[derive(Clone, Copy)]
enum Way {
    UnderCap,
    Alone,
    Spanning,
}

impl Way {
    /// Under the cap, a task needs the cores and memory that it is `expected` to use, and has those that it asks for in place
    /// of an `estimate` and an `extra`. The `estimate` of any other is the cores that it needs under the cap.
    fn entry(self, task: TaskId, rank: Rank, exempt: bool, expected: &Amounts, view: &View<'_>) -> Waiting {
        let (internals, demand) = (Internals::of(view), Internals::of(view).demand(task));
        if !matches!(self, Self::UnderCap) {
            return Waiting::new(task, rank, demand, if exempt { 0.0 } else { expected[Resource::Cores] as f64 });
        }
        let mut used = demand.total;
        used[Resource::Cores] = expected[Resource::Cores] + SPARE_TICK;
        used[Resource::Memory] =
            if internals.tracked().contains(&Resource::Memory) { expected[Resource::Memory] } else { 0 };
        let mut waiting =
            Waiting::new(task, rank, &Demand::whole(used).within(demand.scope), demand.total[Resource::Cores] as f64);
        waiting.need.extra = demand.total[Resource::Memory] as f64;
        waiting
    }
}

/// A task in the queue.
struct Pending {
    sample: Sample,
    /// The groups of machines, in the order in which its class tries them.
    route: Rc<[usize]>,
    /// Whether the cap does not apply to it.
    exempt: bool,
    way: Way,
    due: u64,
}

struct Dispatcher {
    analysis: Analysis,
    fleet: Option<Fleet>,
    cap: f64,
    poll: f64,
    tolerances: Vec<f64>,
    ready: Vec<TaskId>,
    /// By [`Way`].
    queues: [Backlog; 3],
    waiting: BTreeMap<TaskId, Pending>,
    /// By when their tolerance runs out, and then by priority.
    patient: BTreeSet<(u64, TaskId)>,
    overdue: BTreeSet<(u64, TaskId)>,
    alarm: f64,
}

impl Dispatcher {
    fn enqueue(&mut self, fleet: &Fleet, view: &View<'_>) {
        self.analysis.retrain(fleet, view.now());
        let samples: Vec<_> = self.ready.drain(..).map(|task| (task, self.analysis.expect(task, view))).collect();
        self.analysis.note_arrivals(samples.iter().map(|(_, sample)| sample), fleet);
        for (task, sample) in samples {
            let (known, demand) = (view.task(task), Internals::of(view).demand(task));
            let level = (known.priority().ceil().max(1.0) as usize).min(self.tolerances.len());
            let ready = known.ready().unwrap_or(view.now());
            let due = sortable(ready + self.tolerances.get(level.saturating_sub(1)).unwrap_or(&0.0));
            let exempt = must_span(task, view) && !is_for_rent(demand, view)
                || !fleet.fits_under_cap(demand, &sample.amounts, view);
            let way = if demand.span != Span::One {
                Way::Spanning
            } else if exempt {
                Way::Alone
            } else {
                Way::UnderCap
            };
            let rank = [-known.priority(), ready, 0.0].map(sortable);
            self.queues[way as usize].insert(way.entry(task, rank, exempt, &sample.amounts, view));
            self.patient.insert((due, task));
            self.waiting.insert(task, Pending { route: self.analysis.route(&sample), sample, exempt, way, due });
        }
    }

    fn forget(&mut self, task: TaskId, view: &View<'_>) -> Option<Pending> {
        let pending = self.waiting.remove(&task)?;
        self.patient.remove(&(pending.due, task));
        self.overdue.remove(&(sortable(view.task(task).priority()), task));
        Some(pending)
    }

    /// The first task in the queue that has a place, with the place and whether it is to be alone there.
    fn first_placeable(&self, fleet: &Fleet, view: &View<'_>) -> Option<(Waiting, (Placement, bool))> {
        let (rooms, headroom) = (Internals::of(view).rooms(Prefer::First), fleet.most_headroom() as f64);
        let stuck = fleet.is_at_rest();
        let place = |waiting: &Waiting| {
            let (task, request) = (waiting.task(), &Internals::of(view).demand(waiting.task()).total);
            let pending = self.waiting.get(&task)?;
            if must_span(task, view) {
                return Some((view.place(task, Prefer::First)?, false));
            }
            let scope = Internals::of(view).demand(task).scope;
            let under_cap = fleet
                .fullest(&pending.route, scope, request, &pending.sample.amounts, view)
                .map(|machine| (machine.into(), false));
            under_cap.or_else(|| {
                fleet
                    .exclusive
                    .idle(scope, request)
                    .filter(|_| pending.exempt || stuck)
                    .map(|machine| (machine.into(), true))
            })
        };
        let first_of = |way: Way| {
            let queue = &self.queues[way as usize];
            let vacancy = Vacancy::new(view, Prefer::First);
            let has_room = |need: &Need, span, scope| vacancy.possible(need, span, scope);
            let is_idle = |need: &Need, _, scope| fleet.exclusive.idle(scope, &need.amounts).is_some();
            match way {
                _ if queue.is_empty() => None,
                Way::UnderCap if stuck => queue.find(&Amounts::EVERYTHING, |_, _, _| true, place),
                Way::UnderCap => {
                    queue.find_on(fleet.under_cap(), |need, _, scope| fleet.may_take(need, scope, view), place)
                }
                // A machine that comes up may have room for it under the cap.
                Way::Alone if Internals::of(view).can_lose_machines() => queue.find_on(rooms, has_room, place),
                Way::Alone => queue.find_on(fleet.exclusive.idle_machines(), is_idle, place),
                Way::Spanning => queue.find_on(
                    rooms,
                    |need, span, scope| (stuck || need.estimate <= headroom) && has_room(need, span, scope),
                    place,
                ),
            }
        };
        [Way::UnderCap, Way::Alone, Way::Spanning]
            .into_iter()
            .filter_map(first_of)
            .min_by_key(|(waiting, _)| waiting.key)
    }

    fn dispatch(&mut self, fleet: &mut Fleet, view: &View<'_>) -> Option<Decision> {
        while let Some(&(due, task)) = self.patient.first().filter(|&&(due, _)| due <= sortable(view.now())) {
            self.patient.remove(&(due, task));
            self.overdue.insert((sortable(view.task(task).priority()), task));
        }
        let (waiting, (placement, alone)) = self.first_placeable(fleet, view)?;
        let task = waiting.task();
        if self.overdue.last().is_some_and(|&(priority, _)| priority > sortable(view.task(task).priority())) {
            return None;
        }
        let Pending { sample, way, .. } = self.forget(task, view)?;
        self.queues[way as usize].remove(&waiting);
        fleet.book(&placement, &sample.amounts, alone, view);
        self.analysis.placed(sample, fleet.type_of(placement.first()));
        Some(Decision::Start(task, placement))
    }
}

impl Policy for Dispatcher {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if self.fleet.is_none() {
            self.analysis.recall(Internals::of(view).past_tasks());
        }
        self.fleet.get_or_insert_with(|| Fleet::new(self.cap, self.poll, view)).observe(event, view);
        match event {
            Event::Ready(task) => self.ready.push(task),
            Event::Ended(task) => self.analysis.measure(task, view),
            Event::Dropped(task) => drop(self.forget(task, view)),
            _ => {}
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let mut fleet = self.fleet.take()?;
        let next_poll = fleet.poll(view);
        if !self.ready.is_empty() {
            self.enqueue(&fleet, view);
        }
        let start = if self.waiting.is_empty() { None } else { self.dispatch(&mut fleet, view) };
        self.fleet = Some(fleet);
        start.or_else(|| {
            self.alarm = next_poll.filter(|&time| time > self.alarm && !self.waiting.is_empty())?;
            Some(Decision::WakeAt(self.alarm))
        })
    }

    fn wish(&self, task: TaskId, _: &View<'_>) -> Option<Wish> {
        let (fleet, pending) = (self.fleet.as_ref()?, self.waiting.get(&task)?);
        Some(Wish {
            types: pending.route.iter().flat_map(|&group| fleet.for_rent(group)).copied().collect(),
            cap: self.cap,
        })
    }

    fn findings(&self) -> Findings {
        self.fleet.as_ref().map(|fleet| self.analysis.findings(fleet)).unwrap_or_default()
    }
}
