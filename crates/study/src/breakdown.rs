//! The figures of one run by job, by machine and by host.

use std::collections::BTreeSet;

use loadloom_core::{Amounts, Cluster, HostId, MachineId, Outcome, Resource, Segment, State, TaskId};
use serde::Serialize;

use crate::bill::billed;
use crate::energy::Energy;
use crate::measure::DEADLINE_SLACK;
use crate::usage::{delivered, fraction};

/// The tasks that share a `job`. Times are on the workload's clock.
#[derive(Clone, Debug, Serialize)]
pub struct JobFigures<'a> {
    /// Its name.
    pub job: &'a str,
    /// How many tasks it has.
    pub tasks: usize,
    /// Its first submit.
    pub submit: f64,
    /// Its last end minus its first submit, if all its tasks finished.
    pub response: Option<f64>,
    /// The latest of its tasks' deadlines, in seconds after its first submit.
    pub deadline: Option<f64>,
    /// Whether it missed that, by ending late or not finishing.
    pub late: Option<bool>,
}

/// The jobs, in order of first appearance.
pub fn jobs(outcome: &Outcome) -> Vec<JobFigures<'_>> {
    let workload = outcome.workload();
    let names = workload.jobs().symbols();
    // Until the end, `response` and `deadline` are times of the run.
    let new =
        |job| JobFigures { job, tasks: 0, submit: f64::INFINITY, response: Some(0.0), deadline: None, late: None };
    let mut jobs: Vec<JobFigures<'_>> = names.iter().map(new).collect();
    for task in workload.ids().take(if jobs.is_empty() { 0 } else { usize::MAX }) {
        let Some(job) = workload.jobs().symbol(task).map(|job| &mut jobs[job]) else { continue };
        let end =
            outcome.last_segment(task).filter(|_| outcome.state(task) == State::Finished).map(|attempt| attempt.finish);
        let due = workload.deadline(task).map(|allowed| outcome.submit(task) + allowed);
        job.tasks += 1;
        job.submit = job.submit.min(outcome.submit(task));
        job.response = job.response.zip(end).map(|(a, b)| a.max(b));
        job.deadline = job.deadline.into_iter().chain(due).reduce(f64::max);
    }
    for job in &mut jobs {
        job.late = job.deadline.map(|due| job.response.is_none_or(|end| end > due * (1.0 + DEADLINE_SLACK)));
        (job.response, job.deadline) =
            (job.response.map(|end| end - job.submit), job.deadline.map(|due| due - job.submit));
        job.submit = outcome.timeline().absolute(job.submit);
    }
    jobs
}

/// What a machine or a host did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct MachineFigures<'a> {
    /// Its name.
    pub name: &'a str,
    /// The last host of a VM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<&'a str>,
    /// How many VMs a host has had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vms: Option<usize>,
    /// How often it was chosen for a task.
    pub tasks: usize,
    /// Core-seconds of finished work.
    pub core_seconds: f64,
    /// Those over its cores × the makespan.
    pub utilisation: Option<f64>,
    /// What finished tasks used of its cores, over those × the makespan.
    pub core_use: Option<f64>,
    /// What finished tasks used of its memory, over capacity × makespan.
    pub memory_use: Option<f64>,
    /// What finished tasks used of its I/O, over capacity × makespan.
    pub io_use: Option<f64>,
    /// What finished tasks used of its GPUs, over capacity × makespan.
    pub gpu_use: Option<f64>,
    /// What it drew.
    pub energy_joules: Option<f64>,
    /// If it is for rent: how often it was rented, the seconds that were paid for, and their price.
    #[serde(flatten)]
    pub bill: Option<Bill>,
}

/// What was paid for a rented machine.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Bill {
    /// How often it was rented.
    pub rentals: usize,
    /// For how long.
    pub rented_seconds: f64,
    /// The seconds that were paid for.
    pub billed_seconds: f64,
    /// Their price.
    pub cost: f64,
}

/// A task's part of the energy.
#[derive(Clone, Debug, Serialize)]
pub struct TaskFigures<'a> {
    /// Its id.
    pub id: &'a str,
    /// How many attempts it had.
    pub attempts: usize,
    /// What its machines drew above idle for it.
    pub energy_joules: Option<f64>,
}

/// The tasks, in file order.
pub fn tasks<'a>(outcome: &'a Outcome, energy: Option<&Energy>) -> Vec<TaskFigures<'a>> {
    let figures = |task: TaskId| TaskFigures {
        id: outcome.workload().name(task),
        attempts: outcome.segments(task).count(),
        energy_joules: energy.map(|energy| energy.by_task[task.index()]),
    };
    outcome.workload().ids().map(figures).collect()
}

/// The cores with which an attempt counts in utilisation: those held under space sharing, and those used otherwise.
#[inline]
pub(crate) fn counted_cores(outcome: &Outcome, attempt: &Segment<'_>) -> f64 {
    if attempt.time_shared {
        outcome.used(attempt).get(Resource::Cores)
    } else {
        attempt.shape.request.get(Resource::Cores)
    }
}

/// The machines in file order, without those that were for rent and never rented.
pub fn machines<'a>(outcome: &'a Outcome, makespan: Option<f64>, energy: Option<&Energy>) -> Vec<MachineFigures<'a>> {
    let cluster = outcome.cluster();
    let mut machines = tally(outcome, cluster, makespan, energy.filter(|energy| !energy.on_hosts), |machine, _| {
        vec![(machine, 1.0, 1.0)]
    });
    if let Some(hosts) = cluster.hosts() {
        for (figures, stays) in machines.iter_mut().zip(stays(outcome)) {
            figures.host = stays.last().map(|&(_, host)| hosts.name(host));
        }
    }
    for lease in outcome.leases() {
        let (bill, (seconds, cost)) =
            (machines[lease.machine.index()].bill.get_or_insert_default(), billed(cluster, &lease));
        (bill.rentals, bill.rented_seconds) = (bill.rentals + 1, bill.rented_seconds + lease.until - lease.from);
        (bill.billed_seconds, bill.cost) = (bill.billed_seconds + seconds, bill.cost + cost);
    }
    let shown = |(id, mut figures): (MachineId, MachineFigures<'a>)| {
        let Some(bill) = figures.bill else { return cluster.spec(id).rental.is_none().then_some(figures) };
        let MachineFigures { utilisation, core_use, memory_use, io_use, gpu_use, .. } = &mut figures;
        for share in [utilisation, core_use, memory_use, io_use, gpu_use] {
            *share = share.zip(makespan).and_then(|(share, makespan)| fraction(share * makespan, bill.rented_seconds));
        }
        Some(figures)
    };
    cluster.ids().zip(machines).filter_map(shown).collect()
}

/// The hosts, in file order; none if the machines are not VMs.
pub fn hosts<'a>(outcome: &'a Outcome, makespan: Option<f64>, energy: Option<&Energy>) -> Vec<MachineFigures<'a>> {
    let Some(hosts) = outcome.cluster().hosts() else { return Vec::new() };
    let stays = stays(outcome);
    let owners = |vm: MachineId, &Segment { start, finish, .. }: &Segment<'_>| {
        let own = &stays[vm.index()];
        let own = &own[own.partition_point(|&(from, _)| from <= start).saturating_sub(1)..];
        let ends = own.iter().skip(1).map(|&(from, _)| from).chain([f64::INFINITY]);
        let during = own.iter().zip(ends).enumerate().take_while(|&(nth, (&(from, _), _))| nth == 0 || from < finish);
        let part = |(_, (&(from, host), until)): (_, (&(f64, HostId), f64))| {
            let part = if finish > start { (until.min(finish) - from.max(start)) / (finish - start) } else { 1.0 };
            (MachineId::from_index(host.index()), part, hosts.share(outcome.cluster().spec(vm), host))
        };
        during.map(part).collect()
    };
    let mut figures = tally(outcome, hosts.cluster(), makespan, energy.filter(|energy| energy.on_hosts), owners);
    figures.iter_mut().for_each(|figures| figures.vms = Some(0));
    for own in &stays {
        for host in BTreeSet::from_iter(own.iter().map(|&(_, host)| host)) {
            *figures[host.index()].vms.get_or_insert(0) += 1;
        }
    }
    figures
}

/// By VM: each host that it came to, and when.
fn stays(outcome: &Outcome) -> Vec<Vec<(f64, HostId)>> {
    let first =
        |vm| Vec::from_iter(outcome.cluster().hosts().and_then(|hosts| Some((f64::NEG_INFINITY, hosts.of(vm)?))));
    let mut stays = Vec::from_iter(outcome.cluster().ids().map(first));
    for &(time, vm, place) in outcome.residences().iter().filter(|(.., place)| place.target.is_none()) {
        stays[vm.index()].extend(place.host.map(|host| (time, host)));
    }
    stays
}

/// Adds up each task's work under those of `owners` that `owner` gives for its machine. With each come the part of the
/// segment's time that was there, and how much of a core there each of the machine's counts for.
fn tally<'a>(
    outcome: &Outcome,
    owners: &'a Cluster,
    makespan: Option<f64>,
    energy: Option<&Energy>,
    owner: impl Fn(MachineId, &Segment<'_>) -> Vec<(MachineId, f64, f64)>,
) -> Vec<MachineFigures<'a>> {
    // For each: its tasks, its core-seconds, and its use.
    let mut sums = vec![(0, 0.0, [0.0; 4]); owners.count()];
    for attempt in outcome.all_segments() {
        let seconds = outcome.useful(&attempt);
        let (core_seconds, used) = (counted_cores(outcome, &attempt) * seconds, delivered(outcome, &attempt));
        let parts = attempt.placement.shares().flat_map(|(machine, share)| {
            owner(machine, &attempt).into_iter().map(move |(owner, part, weight)| (owner, share * part, weight))
        });
        for (owner, share, weight) in parts {
            let (sum, shares) = (&mut sums[owner.index()], [share * weight, share, share, share]);
            *sum =
                (sum.0 + 1, sum.1 + core_seconds * shares[0], std::array::from_fn(|i| sum.2[i] + used[i] * shares[i]));
        }
    }
    let figures = |(id, (tasks, core_seconds, used)): (MachineId, (usize, f64, [f64; 4]))| {
        let of_capacity = |part, resource| fraction(part, owners.spec(id).capacity.get(resource) * makespan?);
        let [core_use, memory_use, io_use, gpu_use] =
            Amounts::RESOURCES.map(|resource| of_capacity(used[resource.index()], resource));
        let (utilisation, energy_joules) =
            (of_capacity(core_seconds, Resource::Cores), energy.map(|energy| energy.by_meter[id.index()]));
        MachineFigures {
            name: owners.name(id),
            host: None,
            vms: None,
            tasks,
            core_seconds,
            utilisation,
            core_use,
            memory_use,
            io_use,
            gpu_use,
            energy_joules,
            bill: None,
        }
    };
    owners.ids().zip(sums).map(figures).collect()
}
