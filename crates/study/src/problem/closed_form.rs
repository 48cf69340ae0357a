//! The figures of an assignment without the engine, for independent tasks that all ask for the same cores.
//!
//! A machine is then a number of equal slots, and no machine bears on another. Whatever is not known to leave that so
//! rules the closed form out.

use loadloom_core::{Amounts, Demand, JOULES_PER_KWH, MachineSpec, Resource, RunTimes, Sharing, TaskId, Timeline};

use super::Figures;
use crate::Scenario;
use crate::usage::degree_of_imbalance;

/// The options that change nothing under `pinned`, or whose change is followed here.
const FOLLOWED: [&str; 7] =
    ["load", "estimate_error", "missing_estimates", "monitor_period", "electricity_price", "carbon_intensity", "fleet"];

/// Slots are searched one by one, so the engine is quicker for a machine with more.
const MOST_SLOTS: usize = 128;

/// How many tasks of an assignment are read at a time.
const LANES: usize = 8;

#[derive(Debug)]
struct Machine {
    /// The seconds of a unit of work; 1 where run times are stated.
    pace: f64,
    /// The part of its cores that a task takes.
    share: f64,
    /// What it draws in full use, beyond its idle watts.
    extra_watts: f64,
    /// Its slots among those of all machines.
    slots: std::ops::Range<usize>,
}

/// How machines work off their tasks.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Discipline {
    /// One after another in file order, all being there from the start.
    Serial,
    /// Each in the slot that is free first.
    Slots,
    /// All at once from the start.
    Shared,
}

/// A task, at its place in the order in which the discipline takes them.
#[derive(Debug)]
struct Entry {
    task: usize,
    submit: f64,
}

/// What a machine does under an assignment, in seconds.
#[derive(Clone, Copy, Default)]
struct Totals {
    end: f64,
    /// The sum of its tasks' run times alone.
    alone: f64,
    responses: f64,
}

#[derive(Debug)]
pub(super) struct ClosedForm {
    discipline: Discipline,
    order: Vec<Entry>,
    /// By task; or, if `is_typed`, its seconds by task and then by machine.
    work: Vec<f64>,
    is_typed: bool,
    machines: Vec<Machine>,
    /// Of all machines together.
    idle_watts: Option<f64>,
    price_per_hour: Option<f64>,
    price_per_kwh: Option<f64>,
}

/// The most that any task asks for, if the scenario is one of slots.
fn largest_request(Scenario { workload, cluster, options, .. }: &Scenario) -> Option<Amounts> {
    let requests = || workload.shapes().iter().map(|shape| Demand::new(shape, [true; 4]).total);
    let largest = requests().reduce(|a, b| a.most(&b))?;
    let cores = largest[Resource::Cores];
    let is_plain = |spec: &MachineSpec| {
        spec.background == Amounts::ZERO && spec.power.curve.is_none() && spec.power.memory_share.is_none()
    };
    let fits = workload.edge_count() == 0
        && workload.endless_count() == 0
        && !(workload.has_priorities() && workload.has_arrivals())
        && requests().chain(workload.ids().map(|task| workload.used(task))).all(|it| it[Resource::Cores] == cores)
        && !cluster.has_shared_processors()
        && !cluster.has_rented()
        && cluster.sites().list().is_empty()
        && !workload.needs_data()
        && !workload.has_varying_use()
        && workload.service_count() == 0
        && !cluster.rules().bind()
        && workload.carried_over_count() == 0
        && cluster.specs().iter().all(is_plain)
        && options.changed().all(|option| FOLLOWED.contains(&option.key))
        && options.electricity_price.as_ref().is_none_or(|price| price.steps().len() == 1);
    fits.then_some(largest)
}

impl ClosedForm {
    pub(super) fn of(scenario: &Scenario) -> Option<Self> {
        let (Scenario { workload, cluster, options, .. }, largest) = (scenario, largest_request(scenario)?);
        let (is_typed, specs) = (workload.machine_types().count() > 0, cluster.specs());
        let slots = |spec: &MachineSpec| (spec.capacity[Resource::Cores] / largest[Resource::Cores]).max(1) as usize;
        let only_cores_fill = |spec: &MachineSpec| match slots(spec) {
            1 => true,
            count => count <= MOST_SLOTS && spec.capacity.covers(&largest.times(count as u32)),
        };
        let only_cores_slow = || {
            let is_idle = |it| !cluster.limits(it) || workload.ids().all(|task| workload.used(task)[it] == 0);
            is_idle(Resource::Memory) && is_idle(Resource::Io) && largest[Resource::Gpus] == 0 && !largest.has_named()
        };
        let is_batch = !is_typed && !workload.has_arrivals();
        let mut order: Vec<TaskId> = workload.arrivals().collect();
        let discipline = if specs.iter().all(|spec| spec.sharing == Sharing::Space && only_cores_fill(spec)) {
            order.sort_by(|&a, &b| (workload.priority(b) + 0.0).total_cmp(&(workload.priority(a) + 0.0)));
            let is_serial = is_batch && order.is_sorted() && specs.iter().all(|spec| slots(spec) == 1);
            if is_serial { Discipline::Serial } else { Discipline::Slots }
        } else if is_batch && specs.iter().all(|spec| spec.sharing == Sharing::Time) && only_cores_slow() {
            order.sort_by(|&a, &b| workload.work(a).total_cmp(&workload.work(b)));
            Discipline::Shared
        } else {
            return None;
        };

        let (timeline, times) = (Timeline::new(workload, options.load), RunTimes::new(workload, cluster));
        let entry = |task: TaskId| Entry {
            task: task.index(),
            submit: timeline.submit(workload.submit(task)) - timeline.start(),
        };
        let pairs = workload.ids().flat_map(|task| cluster.ids().map(move |machine| (task, machine)));
        let work = match is_typed {
            true => pairs.map(|(task, machine)| times.on(workload, cluster, task, machine)).collect(),
            false => workload.ids().map(|task| workload.work(task)).collect(),
        };
        let (each, mut taken) = (|| cluster.ids().map(|machine| cluster.spec(machine)), 0);
        let machine = |spec: &MachineSpec| {
            let first = taken;
            taken += slots(spec);
            Machine {
                pace: if is_typed { 1.0 } else { 1.0 / spec.speed },
                share: largest.get(Resource::Cores) / spec.capacity.get(Resource::Cores),
                extra_watts: spec.power.watts(1.0).zip(spec.power.watts(0.0)).map_or(0.0, |(peak, idle)| peak - idle),
                slots: first..taken,
            }
        };
        Some(Self {
            discipline,
            order: order.into_iter().map(entry).collect(),
            work,
            is_typed,
            machines: each().map(machine).collect(),
            idle_watts: each().map(|spec| spec.power.watts(0.0)).sum(),
            price_per_hour: each().map(|spec| spec.power.price_per_hour).sum(),
            price_per_kwh: options.electricity_price.as_ref().map(|price| price.steps()[0].1),
        })
    }

    /// About how many nanoseconds it takes for each task and machine.
    pub(super) fn effort(&self) -> usize {
        if self.discipline == Discipline::Serial { 1 } else { 5 }
    }

    /// `None` if the assignment names a machine that there is not.
    pub(super) fn figures(&self, assignment: &[i64]) -> Option<Figures> {
        let totals = match self.discipline {
            Discipline::Serial => {
                let (machines, responses) = self.serial(assignment)?;
                return Some(self.sum_up(machines.iter().map(|&[end, _]| [end, end]), responses));
            }
            Discipline::Slots => self.in_slots(assignment)?,
            Discipline::Shared => self.shared(assignment)?,
        };
        Some(self.sum_up(totals.iter().map(|it| [it.end, it.alone]), totals.iter().map(|it| it.responses).sum()))
    }

    /// From each machine's end and the sum of its tasks' run times alone, and the sum of all responses.
    fn sum_up(&self, machines: impl Iterator<Item = [f64; 2]>, responses: f64) -> Figures {
        let (mut makespan, mut extra_joules) = (0.0, 0.0);
        let imbalance = degree_of_imbalance(machines.zip(&self.machines).map(|([end, alone], machine)| {
            makespan = if end > makespan { end } else { makespan };
            extra_joules += alone * machine.share * machine.extra_watts;
            alone * machine.share
        }));
        let energy = self.idle_watts.map(|watts| watts * makespan + extra_joules);
        let bill = energy.zip(self.price_per_kwh).map(|(joules, price)| price * joules / JOULES_PER_KWH);
        let cost = bill.into_iter().chain(self.price_per_hour.map(|price| price * makespan / 3600.0));
        let response = responses / self.order.len() as f64;
        [Some(makespan), Some(response), cost.reduce(|a, b| a + b), energy, imbalance].map(|it| it.unwrap_or(f64::NAN))
    }

    /// By machine, its end and its pace; and the sum of the responses.
    fn serial(&self, assignment: &[i64]) -> Option<(Vec<[f64; 2]>, f64)> {
        let mut machines = Vec::from_iter(self.machines.iter().map(|machine| [0.0, machine.pace]));
        let mut add = |machine: i64, work: f64| {
            let [end, pace] = machines.get_mut(machine as usize)?;
            *end += work * *pace;
            Some(*end)
        };
        // Sums side by side, so that no addition waits for the one before it.
        let mut responses = [0.0; LANES];
        let ((blocks, rest), (works, rest_work)) = (assignment.as_chunks::<LANES>(), self.work.as_chunks::<LANES>());
        for (&block, work) in blocks.iter().zip(works) {
            for lane in 0..LANES {
                responses[lane] += add(block[lane], work[lane])?;
            }
        }
        for (&machine, &work) in rest.iter().zip(rest_work) {
            responses[0] += add(machine, work)?;
        }
        Some((machines, responses.iter().sum()))
    }

    fn in_slots(&self, assignment: &[i64]) -> Option<Vec<Totals>> {
        let mut all = vec![Totals::default(); self.machines.len()];
        let mut free_from = vec![0.0_f64; self.machines.last()?.slots.end];
        for &Entry { task, submit } in &self.order {
            let at = assignment[task] as usize;
            let (machine, totals) = (self.machines.get(at)?, &mut all[at]);
            let seconds = self.work[if self.is_typed { task * self.machines.len() + at } else { task }] * machine.pace;
            let slot = free_from[machine.slots.clone()].iter_mut().reduce(|a, b| if b < a { b } else { a })?;
            *slot = slot.max(submit) + seconds;
            totals.end = totals.end.max(*slot);
            totals.alone += seconds;
            totals.responses += *slot - submit;
        }
        Some(all)
    }

    fn shared(&self, assignment: &[i64]) -> Option<Vec<Totals>> {
        // By machine: how many tasks it still has, and the seconds of work that each of them has done.
        let mut states = vec![(0.0, 0.0); self.machines.len()];
        for &machine in assignment {
            states.get_mut(machine as usize)?.0 += 1.0;
        }
        let mut all = vec![Totals::default(); self.machines.len()];
        for &Entry { task, .. } in &self.order {
            let at = assignment[task] as usize;
            let ((left, done), machine, totals) = (states[at], &self.machines[at], &mut all[at]);
            let seconds = self.work[task] * machine.pace;
            totals.end += (seconds - done) * (left * machine.share).max(1.0);
            totals.alone += seconds;
            totals.responses += totals.end;
            states[at] = (left - 1.0, seconds);
        }
        Some(all)
    }
}
