//! `loom`, the default policy: one central queue, and a few small parts that each answer one question.
//!
//! - Who goes first? [`order`], by what [`learning`] expects.
//! - Who has waited long enough? [`guard`], for whom the [`queue`] keeps room.
//! - On which machine? [`place`], with [`fragments`] for parts of GPUs, or [`power`] when energy counts. Or later, on a better one? [`patience`].
//! - On which host, when energy counts? [`migrate`].
//! - Who makes way? [`preempt`], or [`trials`] where that loses work.
//! - And if all the work is known? [`plan`].
//! - What to rent, when the cost counts? [`cost`].

mod cost;
mod fragments;
mod guard;
mod learning;
mod migrate;
mod order;
mod patience;
mod place;
mod plan;
mod power;
mod preempt;
mod queue;
mod trials;

use loadloom_core::{Cluster, Decision, Event, Hold, Internals, Policy, TaskId, View, Workload};

use self::migrate::ByRisk;
use self::order::Order;
use self::place::Placer;
use self::plan::Plan;
use self::power::IdlePowerOff;
use self::queue::Queue;
use crate::consolidation::rounds::Rounds;
use crate::leasing::{Leasing, needs_rented};
use crate::parts::planner::PLANNED;
use crate::search::objective::{Figures, Objective};
use crate::{Entry, Kind, Param, PolicySpec, Unsuited};

const OBJECTIVE: Param = Param {
    name: "objective",
    kind: Kind::Choice(&["response", "makespan", "energy", "cost"]),
    default: "response",
    help: "What to make small: the time that tasks take to come back, the time until the last does, the energy, or the rent",
};

macro_rules! parts {
    ($($part:ident $word:literal)*) => {
        #[derive(Clone, Copy)]
        enum Part { $($part),* }

        /// `none`, and then the word for each part.
        const PARTS: &[&str] = &["none", $($word),*];
    };
}

parts! {
    Order "order" Learning "learning" Rank "rank" Guard "guard" Backfill "backfill" Slowdown "slowdown"
    Packing "packing" Power "power" PowerOff "power-off" Plan "plan" Search "search"
    Patience "patience" Deadlines "deadlines" Preemption "preemption" Migration "migration"
}

const WITHOUT: Param = Param {
    name: "without",
    kind: Kind::Choice(PARTS),
    default: "none",
    help: "A part to leave out, to see what it is worth",
};

pub(crate) const ENTRY: Entry = Entry {
    params: &[OBJECTIVE, WITHOUT],
    holds_back: Some("the room is kept for a task that has waited long"),
    check,
    is_slow: true,
    ..Entry::new("loom", "Small tasks first, none left waiting for long, each where it costs least", |spec, seed| {
        let queue = Loom { settings: Settings::of(spec), seed, parts: None };
        let rents = queue.settings.goal == Goal::Cost && queue.settings.has(Part::Plan);
        if rents { spec.boxed(Leasing::new(cost::Cheapest::default(), queue)) } else { spec.boxed(queue) }
    })
};

fn check(spec: &PolicySpec, workload: &Workload, cluster: &Cluster) -> Result<(), Unsuited> {
    if Settings::of(spec).goal == Goal::Cost {
        return needs_rented("loom:objective=cost", cluster);
    }
    let energy = if Settings::of(spec).goal == Goal::Energy && !has_metered_hosts(cluster) { 1.0 } else { 0.0 };
    Objective(Figures { energy, ..Figures::default() }, 0.0).check(workload, cluster)
}

fn has_metered_hosts(cluster: &Cluster) -> bool {
    cluster.hosts().is_some_and(|hosts| hosts.cluster().specs().iter().all(|spec| spec.power.watts(1.0).is_some()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Response,
    Makespan,
    Energy,
    Cost,
}

#[derive(Clone, Copy)]
struct Settings {
    goal: Goal,
    left_out: Option<usize>,
}

impl Settings {
    fn of(spec: &PolicySpec) -> Self {
        let goal = match spec.word(&OBJECTIVE) {
            "makespan" => Goal::Makespan,
            "energy" => Goal::Energy,
            "cost" => Goal::Cost,
            _ => Goal::Response,
        };
        Self { goal, left_out: PARTS[1..].iter().position(|&part| part == spec.word(&WITHOUT)) }
    }

    fn has(self, part: Part) -> bool {
        self.left_out != Some(part as usize)
    }
}

struct Loom {
    settings: Settings,
    seed: u64,
    /// Set up at the first event.
    parts: Option<Parts>,
}

struct Parts {
    order: Order,
    queue: Queue,
    placer: Placer,
    power_off: Option<IdlePowerOff>,
    migrations: Option<Rounds<ByRisk>>,
    plan: Option<Plan>,
    /// The tasks of this instant. Submitted ones are noted only if they may be planned.
    submitted: Vec<TaskId>,
    ready: Vec<TaskId>,
}

impl Parts {
    fn new(settings: Settings, view: &View<'_>) -> Self {
        let migrates = settings.goal == Goal::Energy
            && settings.has(Part::Migration)
            && has_metered_hosts(Internals::of(view).cluster());
        Self {
            order: Order::new(settings, view),
            queue: Queue::new(settings, view),
            placer: Placer::new(settings, view),
            power_off: IdlePowerOff::new(settings, view),
            migrations: migrates.then(ByRisk::rounds),
            plan: None,
            submitted: Vec::new(),
            ready: Vec::new(),
        }
    }

    /// Hands the tasks that the plan was holding back to the queue.
    fn drop_plan(&mut self, view: &View<'_>) {
        if let Some(plan) = self.plan.take() {
            self.ready.extend(plan.into_waiting().filter(|&task| Internals::of(view).is_ready(task)));
        }
    }
}

impl Policy for Loom {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        let settings = self.settings;
        let parts = self.parts.get_or_insert_with(|| Parts::new(settings, view));
        if parts.plan.as_ref().is_some_and(|plan| plan.is_upset_by(event, view)) {
            parts.drop_plan(view);
        }
        match (&mut parts.plan, event) {
            (Some(plan), _) => plan.observe(event, view),
            (None, Event::Ready(task)) => parts.ready.push(task),
            (None, Event::Submitted(task))
                if matches!(settings.goal, Goal::Response | Goal::Makespan) && settings.has(Part::Plan) =>
            {
                parts.submitted.push(task);
            }
            _ => {}
        }
        parts.order.observe(event, view);
        parts.queue.observe(event, &parts.order, view);
        parts.placer.observe(event, view);
        if let Some(power_off) = &mut parts.power_off {
            power_off.observe(event, view);
        }
        if let Some(migrations) = &mut parts.migrations {
            migrations.observe(event);
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let parts = self.parts.as_mut()?;
        if !parts.submitted.is_empty() {
            parts.plan = plan::make(&parts.submitted, self.settings, self.seed, view);
            parts.submitted.clear();
        }
        if let Some(plan) = &mut parts.plan {
            parts.ready.drain(..).for_each(|task| plan.observe(Event::Ready(task), view));
            return plan.decide(view);
        }
        for task in parts.ready.drain(..).filter(|&task| Internals::of(view).is_ready(task)) {
            parts.queue.insert(task, &parts.order, view);
        }
        parts
            .queue
            .decide(&parts.order, &parts.placer, view)
            .or_else(|| parts.power_off.as_mut()?.decide(view))
            .or_else(|| parts.migrations.as_mut()?.decide(view))
    }

    fn hold(&self, _: TaskId, _: &View<'_>) -> Option<Hold> {
        let parts = self.parts.as_ref()?;
        if parts.plan.is_some() { Some(Hold::Rule(PLANNED)) } else { parts.queue.kept_for.map(Hold::Reservation) }
    }
}
