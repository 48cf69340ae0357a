//! The tasks that are ready together and the machines as they are now, and what a plan for them is expected to give.
//!
//! A machine first works off its backlog, and then takes its tasks in order. Each adds its run time, scaled by the share
//! of the machine that it takes, and ends no sooner than its run time after the backlog. That is exact for tasks that
//! take a whole machine, and a fluid approximation where several run at once. Times count from now.

use std::collections::BTreeMap;

use loadloom_core::{Amounts, Internals, MachineId, Members, Power, Resource, TaskId, View};

use super::objective::Figures;
use super::outbox::Backlogs;

pub(crate) struct Task {
    /// The estimate at speed 1.
    pub(crate) work: f64,
    pub(crate) demand: Amounts,
    pub(crate) priority: f64,
    /// How long ago it was submitted.
    age: f64,
    pub(crate) deadline: Option<f64>,
}

/// A machine. Its position is its id.
pub(crate) struct Server {
    /// What it offers: nothing while it is down.
    pub(crate) room: Amounts,
    pub(crate) speed: f64,
    pub(crate) backlog: f64,
    /// Its positions in `Batch::powers` and `Batch::typed`.
    spec: usize,
    column: usize,
}

impl Server {
    pub(crate) fn is_up(&self) -> bool {
        self.room[Resource::Cores] > 0
    }

    /// The work that all its cores do in a second.
    pub(crate) fn rate(&self) -> f64 {
        self.speed * self.room.get(Resource::Cores)
    }
}

pub(crate) struct Batch {
    pub(crate) tasks: Vec<Task>,
    pub(crate) servers: Vec<Server>,
    powers: Vec<Power>,
    /// Whether a machine is turned off some time after its last task.
    powers_off: bool,
    /// Each task's run time, for each kind of machine. Empty if run times follow from speeds.
    typed: Vec<Vec<f64>>,
    /// By task: the machines that it may use, if not all. Empty if all tasks may use all.
    allowed: Vec<Option<Members>>,
    /// Whether every task fits every machine that is up, and cores are what it takes the largest share of.
    pub(crate) is_uniform: bool,
    /// Whether it is uniform, and every task takes a whole machine.
    pub(crate) is_serial: bool,
}

/// The largest share of `room` that `demand` takes of any resource.
#[inline]
pub(super) fn share(demand: &Amounts, room: &Amounts) -> f64 {
    let ticks = demand.0.iter().zip(room.0).filter(|&(&want, _)| want > 0);
    let most = ticks.map(|(&want, have)| want as f64 / have as f64).fold(0.0, f64::max);
    if !demand.has_named() {
        return most;
    }
    // A count that neither has gives NaN, which `max` passes over.
    demand.1.iter().zip(room.1).map(|(&want, have)| f64::from(want) / f64::from(have)).fold(most, f64::max)
}

impl Batch {
    pub(crate) fn new(ids: &[TaskId], backlogs: &Backlogs, view: &View<'_>) -> Self {
        let (internals, now) = (Internals::of(view), view.now());
        let task = |&id: &TaskId| {
            let (known, demand) = (view.task(id), internals.demand(id).total);
            let (age, deadline) = (now - known.submit(), known.deadline().map(|time| time - now));
            Task { work: known.estimate(), demand, priority: known.priority(), age, deadline }
        };
        let (mut typed, mut columns) = (Vec::new(), BTreeMap::new());
        let mut column = |machine| {
            let times: Vec<f64> = ids.iter().map(|&id| view.task(id).estimate_on(machine)).collect();
            *columns.entry(times.iter().map(|time| time.to_bits()).collect::<Vec<_>>()).or_insert_with(|| {
                typed.push(times);
                typed.len() - 1
            })
        };
        let servers = view.machines().map(|machine| Server {
            room: *internals.bookable(machine.id()),
            speed: machine.speed(),
            backlog: backlogs.seconds(machine.id(), now),
            spec: internals.cluster().spec_index(machine.id()),
            column: if internals.has_typed_times() { column(machine.id()) } else { 0 },
        });
        let (tasks, servers): (Vec<Task>, Vec<Server>) = (ids.iter().map(task).collect(), servers.collect());
        let mut allowed: Vec<_> = ids.iter().map(|&id| internals.members(internals.demand(id).scope)).collect();
        if allowed.iter().all(Option::is_none) {
            allowed.clear();
        }
        let (is_uniform, is_serial) = if allowed.is_empty() { regularity(&tasks, &servers) } else { (false, false) };
        let powers = internals.cluster().specs().iter().map(|spec| spec.power).collect();
        Self { tasks, servers, powers, powers_off: internals.powers_off_idle(), typed, allowed, is_uniform, is_serial }
    }

    pub(crate) fn is_typed(&self) -> bool {
        !self.typed.is_empty()
    }

    #[inline(always)]
    pub(crate) fn fits(&self, task: usize, server: usize) -> bool {
        let allowed = self.allowed.get(task).and_then(Option::as_ref);
        self.servers[server].room.covers(&self.tasks[task].demand)
            && allowed.is_none_or(|members| members.contains(MachineId::from_index(server)))
    }

    /// The task's run time on the server.
    #[inline]
    pub(crate) fn time(&self, task: usize, server: usize) -> f64 {
        let server = &self.servers[server];
        self.typed.get(server.column).map_or_else(|| self.tasks[task].work / server.speed, |times| times[task])
    }

    /// The seconds of the whole server that the task takes.
    #[inline(always)]
    pub(crate) fn load(&self, task: usize, server: usize) -> f64 {
        let time = self.time(task, server);
        if self.is_serial { time } else { time * share(&self.tasks[task].demand, &self.servers[server].room) }
    }

    /// Follows `plan`, a task and its server at a time. No task arrives before `delay`.
    #[inline]
    pub(crate) fn walk(&self, plan: impl Iterator<Item = (usize, usize)>, delay: f64) -> Figures {
        let (mut loads, mut figures) = (vec![0.0; self.servers.len()], Figures::default());
        for (at, server) in plan {
            let task = &self.tasks[at];
            loads[server] += self.load(at, server);
            let end = self.servers[server].backlog.max(delay) + loads[server].max(self.time(at, server));
            figures.makespan = figures.makespan.max(end);
            figures.response += task.age + end;
            figures.misses += f64::from(task.deadline.is_some_and(|deadline| end > deadline));
        }
        figures.response /= self.tasks.len() as f64;
        figures.misses /= self.tasks.len() as f64;
        self.add_running_costs(&mut figures, &loads);
        figures
    }

    pub(crate) fn power(&self, server: usize) -> &Power {
        &self.powers[self.servers[server].spec]
    }

    /// Fills in energy, cost and imbalance, from the makespan and each server's load. A machine is on until the last one
    /// is done, or until it is done itself if idle machines are turned off. Its watts are taken to rise in a straight line.
    pub(crate) fn add_running_costs(&self, figures: &mut Figures, loads: &[f64]) {
        let span = self.servers.iter().map(|server| server.backlog).fold(figures.makespan, f64::max);
        let (mut least, mut most, mut sum, mut count) = (f64::INFINITY, 0.0_f64, 0.0, 0.0);
        for (server, load) in self.servers.iter().zip(loads).filter(|(server, _)| server.is_up()) {
            let (power, busy) = (&self.powers[server.spec], server.backlog + load);
            let on = if self.powers_off { busy } else { span };
            let [idle, peak] = [0.0, 1.0].map(|used| power.watts(used).unwrap_or(0.0));
            figures.energy += idle * on + (peak - idle) * busy + power.off_watts.unwrap_or(0.0) * (span - on);
            figures.cost += power.price_per_hour.unwrap_or(0.0) * on / 3600.0;
            (least, most, sum, count) = (least.min(busy), most.max(busy), sum + busy, count + 1.0);
        }
        figures.imbalance = if sum > 0.0 { (most - least) * count / sum } else { 0.0 };
    }
}

/// Whether a batch is uniform, and whether it is serial. One with very many kinds of task and machine counts as neither.
fn regularity(tasks: &[Task], servers: &[Server]) -> (bool, bool) {
    const MAX_PAIRS: usize = 1 << 20;
    let distinct = |mut all: Vec<Amounts>| {
        all.sort_unstable();
        all.dedup();
        all
    };
    let demands = distinct(tasks.iter().map(|task| task.demand).collect());
    let rooms = distinct(servers.iter().filter(|server| server.is_up()).map(|server| server.room).collect());
    let pairs = || demands.iter().flat_map(|demand| rooms.iter().map(move |room| (demand, room)));
    let cores = |demand: &Amounts, room: &Amounts| demand[Resource::Cores] as f64 / room[Resource::Cores] as f64;
    let uniform = demands.len() * rooms.len() <= MAX_PAIRS
        && pairs().all(|(demand, room)| room.covers(demand) && share(demand, room) == cores(demand, room));
    (uniform, uniform && pairs().all(|(demand, room)| cores(demand, room) == 1.0))
}
