//! Slurm's scheduler, after its manuals: the main scheduler and backfilling, each on its timers.
//!
//! A job passes five stages: [`order`], the limits of the cluster, [`place`], [`reserve`] and [`preempt`]. It departs
//! from Slurm in these ways:
//!
//! - A pass takes no time, so it is never cut short by `max_sched_time` or `bf_max_time`.
//! - Priorities are not rounded before they are compared.
//! - A job that names several partitions has the tier, the factor and the limits of the first.
//! - Nodes are chosen without regard to the network, or to runs of adjacent ones.
//! - Only the main scheduler preempts, and its victims leave at once.

mod backfill;
mod main_pass;
mod order;
mod place;
mod preempt;
mod reasons;
mod reserve;
pub(crate) mod settings;
mod standing;
mod timers;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use loadloom_core::index::Waiting;
use loadloom_core::{
    Decision, Event, Internals, Placement, Policy, PreemptMode, Preemption, Prefer, TaskId, Time, View,
};

use self::backfill::Backfill;
use self::main_pass::MainPass;
use self::order::Order;
use self::place::Nodes;
use self::settings::{PARAMS, Settings};
pub use self::standing::{PendingJob, Share, Standing};
use self::timers::{Due, Grid, Timers};
use crate::parts::due_by;
use crate::parts::lines::{Entrant, Lines};
use crate::{Entry, PolicySpec};

pub(crate) const ENTRY: Entry = Entry {
    params: PARAMS,
    holds_back: Some("a job of higher priority was waiting, or the scheduler had not yet run"),
    // A comparison adds it where the cluster has Slurm's settings.
    relevant: |_| false,
    is_slow: true,
    ..Entry::new(
        "slurm",
        "Slurm's scheduler with its timers, priorities and backfilling, as the cluster is set",
        |spec, _| spec.boxed(Slurm { spec: spec.clone(), scheduler: None, pass: None }),
    )
};

struct Slurm {
    spec: PolicySpec,
    /// Made at the first event, which shows the cluster.
    scheduler: Option<Box<Scheduler>>,
    pass: Option<Pass>,
}

enum Pass {
    Main(Box<MainPass>),
    Backfill(Box<Backfill>),
}

/// What a pass wants done for a job, which is given by its line and its entry there.
enum Step {
    Start(usize, Waiting, Placement),
    Preempt(usize, Waiting, Vec<TaskId>),
}

/// What is left to do of a step.
enum Todo {
    Preempt(TaskId),
    Cancel(TaskId),
    StartInFreedRoom(usize, Waiting),
}

#[derive(Clone, Copy)]
struct Running {
    class: usize,
    end: f64,
}

struct Scheduler {
    settings: Settings,
    order: Order,
    classes: HashMap<[u32; 5], usize, FixedState>,
    lines: Lines,
    nodes: Nodes,
    timers: Timers,
    /// The jobs that join the lines before the next pass, and those that are to leave them after this one.
    arrived: Vec<TaskId>,
    started: Vec<(usize, Waiting)>,
    /// The jobs that may not start before some time.
    not_before: BTreeSet<(Time, TaskId)>,
    /// When each of these jobs was last requeued, which for Slurm is a new submission.
    requeued: BTreeMap<TaskId, f64>,
    suspended: BTreeSet<TaskId>,
    running: HashMap<TaskId, Running, FixedState>,
    /// The waiting jobs that have preempted. None does so twice, so that all preemption comes to an end.
    have_preempted: BTreeSet<TaskId>,
    todo: VecDeque<Todo>,
    /// The times for which it has asked to be woken.
    alarms: BTreeSet<Time>,
}

impl Scheduler {
    fn new(spec: &PolicySpec, view: &View<'_>) -> Self {
        let internals = Internals::of(view);
        let (cluster, timeline) = (internals.cluster(), internals.timeline());
        let settings = Settings::new(spec, cluster);
        // Of a restart within the log only the rhythm is kept.
        let booted = cluster.rules().booted.map(|time| timeline.submit(time));
        let before = |origin| Grid { origin, period: settings.calc_period }.floor(view.now());
        let timers = Timers::new(settings, booted.map(|booted| booted.min(before(booted))));
        let resolution = Grid { origin: -timeline.absolute(0.0), period: settings.resolution };
        let (classes, arrived, started, not_before, requeued, suspended, running, have_preempted, todo, alarms) =
            Default::default();
        Self {
            settings,
            order: Order::new(settings, cluster, timers.calculations().floor(view.now())),
            classes,
            lines: Lines::new(&settings.factors),
            nodes: Nodes::new(resolution, view),
            timers,
            arrived,
            started,
            not_before,
            requeued,
            suspended,
            running,
            have_preempted,
            todo,
            alarms,
        }
    }

    fn class(&mut self, task: TaskId, view: &View<'_>) -> usize {
        let internals = Internals::of(view);
        let known = self.classes.entry(internals.job_class(task));
        *known.or_insert_with(|| self.order.add_class(&internals.job(task), internals.cluster()))
    }

    /// From when a job's age counts.
    fn since(&self, task: TaskId, view: &View<'_>) -> f64 {
        let submitted = || view.task(task).ready().unwrap_or(view.now()) - Internals::of(view).job(task).waited;
        self.requeued.get(&task).copied().unwrap_or_else(submitted)
    }

    /// Whether a job that cannot start may have a reservation, and block those behind it.
    fn may_reserve(&self, line: usize, waiting: &Waiting, view: &View<'_>) -> bool {
        let Settings { min_age, min_priority, .. } = self.settings;
        (min_age == 0.0 || view.now() - self.since(waiting.task(), view) >= min_age)
            && (min_priority == 0.0 || self.lines.line(line).priority(waiting) >= min_priority)
    }

    fn admit(&mut self, task: TaskId, view: &View<'_>) {
        let (known, internals) = (view.task(task), Internals::of(view));
        if known.suspended_on().is_some() {
            self.suspended.insert(task);
            return;
        }
        let is_requeued = internals.segment_count(task) > 0 && view.preemption() != Preemption::Checkpoint;
        self.requeued.extend(is_requeued.then_some((task, view.now())));
        let requeued = is_requeued.then(|| view.now() + self.settings.requeue_delay + 1.0);
        let reserved = internals.own_reservation(task).map(|own| own.from);
        match requeued.into_iter().chain(reserved).reduce(f64::max).filter(|&time| time > due_by(view)) {
            Some(time) => _ = self.not_before.insert((Time::new(time), task)),
            None => self.arrive(task, view),
        }
    }

    fn arrive(&mut self, task: TaskId, view: &View<'_>) {
        self.arrived.push(task);
        self.timers.note_event(view.now());
    }

    /// Records that a job has started, or that it has left its nodes.
    fn record(&mut self, task: TaskId, is_running: bool, view: &View<'_>) {
        let running = if is_running {
            let running =
                Running { class: self.class(task, view), end: view.task(task).expected_end().unwrap_or(view.now()) };
            self.have_preempted.remove(&task);
            self.running.insert(task, running);
            running
        } else {
            let Some(running) = self.running.remove(&task) else { return };
            running
        };
        let internals = Internals::of(view);
        self.nodes.record(task, running.end, is_running, self.order.classes[running.class].is_exclusive, view);
        self.order.charge(running.class, &internals.job(task), is_running, view.now(), internals.cluster());
    }

    /// Puts the jobs that have arrived into the lines, and brings the priorities up to date.
    fn sort(&mut self, view: &View<'_>) {
        let (internals, as_of) = (Internals::of(view), self.order.shares.update(view.now()));
        for at in 0..self.arrived.len() {
            let (task, known) = (self.arrived[at], view.task(self.arrived[at]));
            let group = self.class(task, view);
            let own =
                self.order.fixed(group, &internals.job(task), known.estimate(), internals.cluster()) + known.priority();
            self.lines.insert(task, Entrant { group, own, since: self.since(task, view) }, as_of, view);
        }
        self.arrived.clear();
        self.lines.age(as_of, view);
        if self.settings.factors.fairshare > 0.0 && (self.lines.count() > 1 || self.settings.min_priority > 0.0) {
            self.order.shares.rank(view.now());
        }
        self.lines.score(as_of, self.order.shares.version, |class| {
            (self.order.classes[class].tier, self.order.fair_share(class))
        });
    }

    fn has_room_for_any(&self, view: &View<'_>) -> bool {
        self.lines.may_fit(&Internals::of(view).rooms(Prefer::First).total())
    }

    /// The next pass that is due and may start a job.
    fn begin_pass(&mut self, view: &View<'_>) -> Option<Pass> {
        while let Some(&(time, task)) = self.not_before.first().filter(|(time, _)| time.seconds() <= due_by(view)) {
            self.not_before.remove(&(time, task));
            self.arrive(task, view);
        }
        loop {
            let due = self.timers.take_due(view.now(), due_by(view))?;
            self.sort(view);
            match due {
                Due::Pass(depth) if self.lines.count() > 0 => {
                    return Some(Pass::Main(Box::new(MainPass::new(self, depth))));
                }
                Due::Backfill if self.has_room_for_any(view) => {
                    return Some(Pass::Backfill(Box::new(Backfill::new(self, view))));
                }
                _ => {}
            }
        }
    }

    fn end_pass(&mut self, pass: &Pass, view: &View<'_>) {
        // From the last line on, so that none of these changes its number.
        self.started.sort_by_key(|&(line, _)| line);
        while let Some((line, waiting)) = self.started.pop() {
            self.lines.remove(line, &waiting);
        }
        if matches!(pass, Pass::Main(main) if main.is_cut_short) {
            self.timers.want_whole_pass(view.now());
        }
        if self.has_room_for_any(view) {
            self.timers.want_review(view.now());
        }
    }

    fn start(&mut self, line: usize, waiting: Waiting, placement: Placement) -> Decision {
        self.started.push((line, waiting));
        Decision::Start(waiting.task(), placement)
    }

    fn plan_preemption(&mut self, line: usize, waiting: Waiting, victims: Vec<TaskId>, view: &View<'_>) {
        self.have_preempted.insert(waiting.task());
        for victim in victims {
            let charged = self.running.get(&victim).map(|running| self.order.classes[running.class].charged);
            let mode = charged.map(|charged| Internals::of(view).cluster().rules().preempt_mode(charged));
            self.todo.push_back(Todo::Preempt(victim));
            self.todo.extend((mode == Some(PreemptMode::Cancel)).then_some(Todo::Cancel(victim)));
        }
        self.todo.push_back(Todo::StartInFreedRoom(line, waiting));
    }

    fn carry_out(&mut self, todo: Todo, view: &View<'_>) -> Option<Decision> {
        match todo {
            Todo::Preempt(victim) => Some(Decision::Preempt(victim)),
            Todo::Cancel(victim) => {
                let why = "its PreemptMode is CANCEL".to_owned();
                Internals::of(view).is_ready(victim).then_some(Decision::Reject(victim, why))
            }
            Todo::StartInFreedRoom(line, waiting) => {
                let is_exclusive = self.order.classes[self.lines.line(line).group].is_exclusive;
                let placement = self.nodes.place_now(waiting.task(), is_exclusive, |_| true, view)?;
                Some(self.start(line, waiting, placement))
            }
        }
    }

    /// A suspended job goes on as soon as its nodes have room. One that has lost them waits like any other.
    fn resume(&mut self, view: &View<'_>) -> Option<Decision> {
        let is_evicted = |task: &TaskId| view.task(*task).suspended_on().is_none();
        for task in Vec::from_iter(self.suspended.iter().copied().filter(is_evicted)) {
            self.suspended.remove(&task);
            self.arrive(task, view);
        }
        let task = *self.suspended.iter().find(|&&task| view.place(task, Prefer::First).is_some())?;
        self.suspended.remove(&task);
        Some(Decision::Resume(task))
    }

    fn wake(&mut self, view: &View<'_>) -> Option<Decision> {
        while self.alarms.first().is_some_and(|time| time.seconds() <= due_by(view)) {
            self.alarms.pop_first();
        }
        let pass = if self.lines.count() + self.arrived.len() > 0 { self.timers.next() } else { f64::INFINITY };
        let time = Time::new(self.not_before.first().map_or(pass, |(time, _)| pass.min(time.seconds())));
        let is_new = time < self.alarms.first().copied().unwrap_or(Time::NEVER);
        is_new.then(|| {
            self.alarms.insert(time);
            Decision::WakeAt(time.seconds())
        })
    }
}

impl Policy for Slurm {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        let scheduler = self.scheduler.get_or_insert_with(|| Box::new(Scheduler::new(&self.spec, view)));
        match event {
            Event::Ready(task) => scheduler.admit(task, view),
            Event::Started(task) => {
                if scheduler.started.last().is_none_or(|(_, own)| own.task() != task) {
                    scheduler.lines.note_loss();
                }
                scheduler.record(task, true, view);
                scheduler.timers.note_change(view.now());
            }
            Event::Ended(task) => {
                scheduler.record(task, false, view);
                scheduler.timers.note_event(view.now());
            }
            Event::MachineUp(_) | Event::MachineDown(_) => scheduler.timers.note_event(view.now()),
            Event::Dropped(_) => {
                scheduler.lines.note_loss();
                scheduler.timers.note_event(view.now());
            }
            Event::Held(_) => scheduler.lines.note_loss(),
            _ => {}
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let scheduler = self.scheduler.as_mut()?;
        loop {
            while let Some(todo) = scheduler.todo.pop_front() {
                if let Some(decision) = scheduler.carry_out(todo, view) {
                    return Some(decision);
                }
            }
            let Some(pass) = &mut self.pass else {
                if let Some(decision) = (!scheduler.suspended.is_empty()).then(|| scheduler.resume(view)).flatten() {
                    return Some(decision);
                }
                self.pass = scheduler.begin_pass(view);
                if self.pass.is_none() {
                    return scheduler.wake(view);
                }
                continue;
            };
            let step = match pass {
                Pass::Main(main) => main.step(scheduler, view),
                Pass::Backfill(backfill) => backfill.step(scheduler, view),
            };
            match step {
                Some(Step::Start(line, waiting, placement)) => return Some(scheduler.start(line, waiting, placement)),
                Some(Step::Preempt(line, waiting, victims)) => scheduler.plan_preemption(line, waiting, victims, view),
                None => self.pass.take().into_iter().for_each(|pass| scheduler.end_pass(&pass, view)),
            }
        }
    }

    fn heeds_rules(&self) -> bool {
        true
    }

    fn pending_reason(&self, task: TaskId, view: &View<'_>) -> Option<&'static str> {
        Some(reasons::of(task, self.scheduler.as_ref()?, view))
    }
}
