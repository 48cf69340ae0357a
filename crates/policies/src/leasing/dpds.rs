//! DPDS (Malawski, Juve, Deelman and Nabrzyski, 2012): finishes as many of an ensemble's workflows, by priority, as its budget
//! and its deadline allow.
//!
//! It rents as many equal machines as the budget pays until the deadline. It adds one when over 90% are busy, and when under
//! 70% are, it gives up half of the idle ones whose period is ending. Where the paper is silent:
//! - The ensemble's budget is the sum of its jobs', and its deadline the last of theirs.
//! - The type is the one with the most work for its price, among those that can run the first tasks.
//! - A task starts only if the budget pays for its estimate. The tasks that are left at the end are rejected.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use loadloom_core::index::{Rank, sortable};
use loadloom_core::{
    Cluster, Decision, Event, Internals, MachineId, MachineView, Placement, Policy, Prefer, Resource, TaskId, View,
    Workload,
};

use super::{lacks, needs_rented};
use crate::parts::due_by;
use crate::{Entry, Kind, Param, PolicySpec, Unsuited};

const ADMIT: Param = Param {
    name: "admit",
    kind: Kind::Choice(&["all", "affordable"]),
    default: "all",
    help: "Which jobs it begins; affordable is WA-DPDS, which refuses one that the rest of the budget does not pay for",
};
const PERIOD: Param = Param {
    name: "period",
    kind: Kind::Duration,
    default: "60s",
    help: "How often it looks at the machines; at least 1 s",
};
/// The shares of busy machines above which one is added, and below which some go.
const BUSY: (f64, f64) = (0.9, 0.7);

pub(crate) const ENTRY: Entry = Entry {
    params: &[ADMIT, PERIOD],
    needs_prices: true,
    holds_back: Some("a task of higher priority did not fit, or the budget would not have paid for it"),
    check,
    ..Entry::new(
        "dpds",
        "Rents what an ensemble's budget pays for until its deadline, and runs its jobs by priority",
        |spec, _| {
            spec.boxed(Dpds {
                is_choosy: spec.word(&ADMIT) == "affordable",
                period: spec.number(&PERIOD).max(1.0),
                ..Dpds::default()
            })
        },
    )
};

fn check(_: &PolicySpec, workload: &Workload, cluster: &Cluster) -> Result<(), Unsuited> {
    needs_rented("dpds", cluster)?;
    let is_open = workload.deadline_count() < workload.count() || workload.total_budget().is_none();
    lacks(
        is_open,
        "policy `dpds` needs a deadline and a budget for every job".to_owned(),
        "give --deadline and --budget",
    )
}

#[derive(Default)]
struct Job {
    /// The core-seconds at speed 1 of its tasks that have not started.
    work: f64,
    is_admitted: Option<bool>,
}

#[derive(Default)]
struct Dpds {
    is_choosy: bool,
    period: f64,
    jobs: BTreeMap<usize, Job>,
    budget: f64,
    deadline: f64,
    ready: BTreeSet<(Rank, TaskId)>,
    /// The position of the type, and how many machines the budget pays for. None when new jobs have come.
    fleet: Option<(usize, usize)>,
    /// The rented machines, each with the time up to which its tasks keep it.
    machines: BTreeMap<MachineId, f64>,
    /// The price of the leases that are over.
    spent: Option<f64>,
    next_look: f64,
    decisions: VecDeque<Decision>,
}

fn work_of(task: TaskId, view: &View<'_>) -> f64 {
    view.task(task).estimate() * view.task(task).request(Resource::Cores)
}

fn price_of_work(machine: &MachineView<'_>) -> f64 {
    machine.price_per_hour().unwrap_or(0.0) / 3600.0 / machine.speed() / machine.capacity(Resource::Cores)
}

fn bill_until(machine: MachineId, time: f64, view: &View<'_>) -> f64 {
    let machine = view.machine(machine);
    machine.rented_since().and_then(|from| machine.bill(time.max(view.now()) - from)).unwrap_or(0.0)
}

impl Dpds {
    /// What is not spent or promised.
    fn left(&mut self, view: &View<'_>) -> f64 {
        let spent = *self.spent.get_or_insert_with(|| Internals::of(view).spent());
        self.budget * (1.0 + 1e-9)
            - spent
            - self.machines.iter().map(|(&id, &until)| bill_until(id, until, view)).sum::<f64>()
    }

    fn rent(&mut self, kind: usize, count: usize, view: &View<'_>) {
        let (mut left, kind) = (self.left(view), &Internals::of(view).rented_types()[kind]);
        let sample = view.machine(kind.sample);
        let is_paid = |_: &&MachineId| {
            left -= sample.bill(sample.boot_time() + self.period).unwrap_or(0.0);
            left >= 0.0 && view.now() + sample.boot_time() < self.deadline
        };
        self.decisions.extend(kind.free.iter().take(count).take_while(is_paid).map(|&id| Decision::Rent(id)));
    }

    /// Sets the type and the number of machines, and rents them.
    fn provision(&mut self, view: &View<'_>) {
        let internals = Internals::of(view);
        let demands = Vec::from_iter(view.tasks().map(|task| internals.demand(task.id())));
        let worth = |&kind: &usize| {
            let sample = internals.rented_types()[kind].sample;
            let misfits = demands.iter().filter(|it| {
                !internals.capacity_when_up(sample).covers(&it.slice) || !internals.allows(it.scope, sample)
            });
            (misfits.count(), sortable(price_of_work(&view.machine(sample))))
        };
        let Some(kind) = (0..internals.rented_types().len()).min_by_key(worth) else { return };
        let whole = view.machine(internals.rented_types()[kind].sample).bill(self.deadline - view.now()).unwrap_or(0.0);
        let count = (self.left(view) / whole - 1e-6).ceil().clamp(0.0, demands.len() as f64) as usize;
        self.fleet = Some((kind, count.max(self.machines.len())));
        self.rent(kind, count.saturating_sub(self.machines.len()), view);
    }

    fn look(&mut self, (kind, most): (usize, usize), view: &View<'_>) {
        let (internals, next, mut left) = (Internals::of(view), view.now() + self.period, self.left(view));
        let up = Vec::from_iter(self.machines.keys().copied().filter(|&id| view.machine(id).is_up()));
        let idle = Vec::from_iter(up.iter().copied().filter(|&id| internals.is_idle(id)));
        let busy = if up.is_empty() { 1.0 } else { 1.0 - idle.len() as f64 / up.len() as f64 };
        let mut surplus = if busy < BUSY.1 { idle.len().div_ceil(2) } else { 0 };
        for id in idle.into_iter().filter(|&id| view.machine(id).paid_until() < Some(next)) {
            let renewal = bill_until(id, next, view) - bill_until(id, view.now(), view);
            if surplus > 0 || renewal > left || view.now() >= self.deadline {
                surplus = surplus.saturating_sub(1);
                self.decisions.push_back(Decision::Release(id));
            } else {
                left -= renewal;
                self.machines.insert(id, next);
            }
        }
        if busy > BUSY.0 && self.machines.len() < most.max(1) && !self.ready.is_empty() {
            self.rent(kind, 1, view);
        }
    }

    fn admits(&mut self, task: TaskId, view: &View<'_>) -> bool {
        let job = Internals::of(view).job_position(task);
        if self.jobs[&job].is_admitted.is_none() {
            let sample = self.fleet.map(|(kind, _)| view.machine(Internals::of(view).rented_types()[kind].sample));
            let owed: f64 = self
                .jobs
                .iter()
                .filter(|(other, own)| **other == job || own.is_admitted == Some(true))
                .map(|(_, own)| own.work)
                .sum();
            let unused = |(&id, &until): (&MachineId, &f64)| {
                let machine = view.machine(id);
                Some((machine.paid_until()? - until.max(view.now())).max(0.0) * machine.price_per_hour()? / 3600.0)
            };
            let money = self.machines.iter().filter_map(unused).sum::<f64>() + self.left(view);
            let is_admitted = !self.is_choosy || owed * sample.as_ref().map_or(0.0, price_of_work) <= money;
            self.jobs.entry(job).or_default().is_admitted = Some(is_admitted);
        }
        self.jobs[&job].is_admitted == Some(true)
    }

    /// Promises the money for a task, if there is enough.
    fn pays_for(&mut self, task: TaskId, placement: &Placement, view: &View<'_>) -> bool {
        let known = view.task(task);
        let end = view.now() + known.transfer_time(placement.first()) + known.stay_on(placement);
        let more = |id| {
            self.machines
                .get(&id)
                .map_or(0.0, |&until| bill_until(id, until.max(end), view) - bill_until(id, until, view))
        };
        let more: f64 = placement.machines().map(more).sum();
        let is_paid = more == 0.0 || more <= self.left(view);
        for id in placement.machines().filter(|_| is_paid) {
            self.machines.entry(id).and_modify(|until| *until = until.max(end));
        }
        is_paid
    }

    fn dispatch(&mut self, view: &View<'_>) -> Option<Decision> {
        let internals = Internals::of(view);
        while self.ready.first().is_some_and(|&(_, task)| !internals.is_ready(task)) {
            self.ready.pop_first();
        }
        let &(_, task) = self.ready.first()?;
        let reject = |why: &str| Some(Decision::Reject(task, why.to_owned()));
        let Some(placement) = view.place(task, Prefer::First).filter(|_| view.now() <= self.deadline) else {
            let is_over = view.now() >= self.deadline
                || self.machines.is_empty() && view.tasks().all(|it| it.expected_end().is_none());
            return if is_over { reject("the deadline or the budget was used up before it could start") } else { None };
        };
        if !self.admits(task, view) {
            return reject("the rest of the budget would not have paid for its job");
        } else if !self.pays_for(task, &placement, view) {
            return reject("the rest of the budget would not have paid for it");
        }
        self.jobs.entry(internals.job_position(task)).or_default().work -= work_of(task, view);
        Some(Decision::Start(task, placement))
    }
}

impl Policy for Dpds {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Submitted(id) => {
                let (task, job) = (view.task(id), Internals::of(view).job_position(id));
                self.budget += task.budget().filter(|_| !self.jobs.contains_key(&job)).unwrap_or(0.0);
                self.deadline = self.deadline.max(task.deadline().unwrap_or(0.0));
                self.jobs.entry(job).or_default().work += work_of(id, view);
                self.fleet = None;
            }
            Event::Ready(id) => {
                let job = Internals::of(view).job_position(id);
                self.jobs.entry(job).or_default();
                self.ready.insert(([sortable(-view.task(id).priority()), job as u64, sortable(view.now())], id));
            }
            Event::Rented(id) => _ = self.machines.insert(id, view.now() + view.machine(id).boot_time()),
            Event::Released(id) => (_, self.spent) = (self.machines.remove(&id), None),
            Event::Ended(id) => {
                for machine in view.task(id).placement().iter().flat_map(|placement| placement.machines()) {
                    self.machines.entry(machine).and_modify(|until| {
                        *until = if Internals::of(view).is_idle(machine) { view.now() } else { *until }
                    });
                }
            }
            _ => {}
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if self.fleet.is_none() && Internals::of(view).live_count() > 0 {
            self.provision(view);
        }
        if self.decisions.is_empty() && self.machines.is_empty() && !self.ready.is_empty() {
            self.fleet.into_iter().for_each(|(kind, _)| self.rent(kind, 1, view));
        }
        self.decisions.pop_front().or_else(|| self.dispatch(view)).or_else(|| {
            let fleet =
                self.fleet.filter(|_| self.next_look <= due_by(view) && self.machines.len() + self.ready.len() > 0)?;
            self.next_look = (view.now() + self.period).max(due_by(view).next_up());
            self.look(fleet, view);
            Some(Decision::WakeAt(self.next_look))
        })
    }

    fn rents(&self) -> bool {
        true
    }
}
