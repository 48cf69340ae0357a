//! Puts work off, or sends it elsewhere, to where and when its electricity is cheapest or cleanest.
//!
//! Each ready task gets the machine and the start that cost least and still keep its deadline, and those of its descendants.
//! A task without a deadline is not put off. The cost is that of the watts that it adds, by the tariff of the machine's site,
//! and for money that of its data too. Tasks start in the order of the plan, so wrong estimates only delay them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use loadloom_core::index::sortable;
use loadloom_core::{
    Cluster, Decision, Event, Internals, JOULES_PER_KWH, MachineId, Policy, Resource, Tariff, TaskId, Time, View,
    Workload,
};
use loadloom_sim::Options;

use crate::parts::calendar::Calendar;
use crate::parts::dag::{PerTask, Workflows};
use crate::parts::dispatch::WithSpanning;
use crate::parts::due_by;
use crate::{Entry, Kind, Param, PolicySpec, Unsuited};

const OBJECTIVE: Param =
    Param { name: "objective", kind: Kind::Choice(&["cost", "carbon"]), default: "cost", help: "What to make small" };
const MARGIN: Param = Param {
    name: "margin",
    kind: Kind::Number { least: 0.0, most: 100.0 },
    default: "0.2",
    help: "The part of its estimate by which a task that is put off should end before its deadline",
};
/// The most steps of a tariff that are tried for a task, from the cheapest on.
const TRIED: usize = 24;

pub(crate) const ENTRY: Entry = Entry {
    params: &[OBJECTIVE, MARGIN],
    needs_prices: true,
    holds_back: Some("it was put off until electricity is cheaper or cleaner"),
    relevant_on: has_choices,
    check,
    ..Entry::new(
        "shift",
        "Runs each task where and when electricity is cheapest or cleanest, within its deadline",
        |spec, _| {
            let tariff = if spec.word(&OBJECTIVE) == "carbon" { Tariff::Carbon } else { Tariff::Price };
            WithSpanning::boxed(spec, Shift { tariff, margin: spec.number(&MARGIN), plan: Plan::default() })
        },
    )
};

fn has_choices(cluster: &Cluster, options: &Options) -> bool {
    let varies =
        [&options.electricity_price, &options.carbon_intensity].into_iter().flatten().any(|it| it.steps().len() > 1);
    varies || cluster.sites().list().iter().any(|site| site.tariffs.iter().any(Option::is_some))
}

fn check(_: &PolicySpec, _: &Workload, cluster: &Cluster) -> Result<(), Unsuited> {
    let has_watts = cluster.specs().iter().all(|spec| spec.power.watts(1.0).is_some());
    let cause = "policy `shift` goes by what tasks draw, and some machine has no watts".to_owned();
    if has_watts {
        Ok(())
    } else {
        Err(Unsuited { task: None, cause, cure: "give each `idle_watts` and `peak_watts`".to_owned() })
    }
}

#[derive(Default)]
struct Plan {
    workflows: Workflows,
    /// By task: by when it must end, for itself and its descendants.
    dues: PerTask<Option<f64>>,
    ready: Vec<TaskId>,
    calendars: Vec<Calendar>,
    /// The tasks that are planned and not sent, by their starts; and those starts for which it will be woken.
    starts: BinaryHeap<Reverse<(Time, TaskId, MachineId)>>,
    alarms: BTreeSet<Time>,
    prefetches: Vec<Decision>,
}

struct Shift {
    tariff: Tariff,
    margin: f64,
    plan: Plan,
}

impl Shift {
    /// The start on this machine that is least late, then cheapest, and then ends soonest; with those three figures.
    fn best_on(&self, id: TaskId, machine: MachineId, view: &View<'_>) -> Option<([u64; 3], f64)> {
        let (internals, task, there) = (Internals::of(view), view.task(id), view.machine(machine));
        let (seconds, from) = (task.estimate_on(machine), view.now() + task.transfer_time(machine));
        let due = self.plan.dues.get(id).map(|due| due - self.margin * seconds);
        let share = task.request(Resource::Cores) / there.capacity(Resource::Cores);
        let kwh = (there.watts(1.0)? - there.watts(0.0)?) * share * seconds / JOULES_PER_KWH;
        let (series, data) = (
            internals.tariff(machine, self.tariff),
            if self.tariff == Tariff::Price { task.transfer_cost(machine) } else { 0.0 },
        );
        let cost = |start: f64| data + kwh * series.map_or(0.0, |series| series.mean(start, start + seconds));
        let last = due.filter(|_| internals.rented_types().is_empty()).map_or(from, |due| due - seconds);
        let steps = series.map_or(&[][..], |series| series.steps());
        let steps = &steps[steps.partition_point(|step| step.0 <= from)..];
        // The cost changes its slope only where the task's start or end meets a step.
        let starts =
            steps.iter().take_while(|step| step.0 <= last + seconds).flat_map(|step| [step.0, step.0 - seconds]);
        let mut starts = Vec::from_iter(starts.chain([last]).filter(|start| (from..=last).contains(start)));
        starts.sort_by_cached_key(|&start| sortable(cost(start)));
        let weigh = |wanted: f64| {
            let start = self.plan.calendars[machine.index()].earliest(
                &internals.demand(id).total,
                wanted,
                seconds,
                f64::INFINITY,
            )?;
            let late = due.map_or(start - from, |due| start + seconds - due);
            Some((
                [
                    sortable(if late > 1e-9 * start { late } else { 0.0 }),
                    sortable(f64::from(cost(start) as f32)),
                    sortable(start + seconds),
                ],
                start,
            ))
        };
        starts.into_iter().take(TRIED).chain([from]).filter_map(weigh).min_by_key(|own| own.0)
    }

    fn place(&mut self, task: TaskId, view: &View<'_>) -> Option<()> {
        let holders = view.machines().filter(|machine| machine.can_hold(task)).map(|machine| machine.id());
        let ((_, start), machine) =
            holders.filter_map(|id| Some((self.best_on(task, id, view)?, id))).min_by_key(|own| own.0.0)?;
        let end = (start + view.task(task).estimate_on(machine)).max(start.next_up());
        self.plan.calendars[machine.index()].book(&Internals::of(view).demand(task).total, start, end);
        let is_later = start > view.now() + view.task(task).transfer_time(machine)
            && Internals::of(view).rented_types().is_empty();
        self.plan.starts.push(Reverse((Time::new(if is_later { start } else { view.now() }), task, machine)));
        self.plan.prefetches.extend(is_later.then_some(Decision::Prefetch(task, machine)));
        Some(())
    }
}

impl Policy for Shift {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        let (internals, plan) = (Internals::of(view), &mut self.plan);
        match event {
            Event::Submitted(task) => {
                let slowest = internals.cluster().specs().iter().map(|spec| spec.speed).fold(f64::INFINITY, f64::min);
                for task in plan.workflows.discover(task, view).into_iter().rev() {
                    let start = |child: TaskId| {
                        Some(plan.dues.get(child)? - (1.0 + self.margin) * view.task(child).estimate() / slowest)
                    };
                    *plan.dues.at(task) =
                        view.task(task).children().filter_map(start).chain(view.task(task).deadline()).reduce(f64::min);
                }
            }
            Event::Ready(task) => plan.ready.push(task),
            _ => {}
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let internals = Internals::of(view);
        if self.plan.calendars.is_empty() {
            self.plan
                .calendars
                .extend(view.machines().map(|machine| Calendar::new(internals.capacity_when_up(machine.id()))));
        }
        // Those that cannot wait go first.
        let dues = &self.plan.dues;
        self.plan.ready.sort_by_key(|&task| {
            Reverse((sortable(-view.task(task).priority()), sortable(dues.get(task).unwrap_or(0.0)), task))
        });
        while let Some(task) = self.plan.ready.pop() {
            if internals.is_ready(task) && self.place(task, view).is_none() {
                return Some(Decision::Reject(task, crate::parts::dispatch::no_machine()));
            }
        }
        if let Some(prefetch) = self.plan.prefetches.pop() {
            return Some(prefetch);
        }
        while let Some(&Reverse((start, task, machine))) = self.plan.starts.peek() {
            if start.seconds() > due_by(view) {
                return self.plan.alarms.insert(start).then_some(Decision::WakeAt(start.seconds()));
            }
            self.plan.starts.pop();
            self.plan.alarms.remove(&start);
            let other = || view.machines().find(|it| it.can_hold(task)).map(|it| it.id());
            // A machine that has gone down meanwhile may come back.
            let waits = internals.capacity_when_up(machine).covers(&internals.demand(task).total)
                && view.machine(machine).allows(task);
            let target = Some(machine)
                .filter(|&own| view.machine(own).can_hold(task))
                .or_else(other)
                .or(waits.then_some(machine));
            if internals.is_ready(task) {
                return Some(target.map_or_else(
                    || Decision::Reject(task, crate::parts::dispatch::no_machine()),
                    |it| Decision::Enqueue(task, it),
                ));
            }
        }
        None
    }
}
