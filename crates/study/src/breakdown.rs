//! The figures of one run by job, by machine and by host.

use loadloom_core::{Amounts, Cluster, MachineId, Outcome, Resource, Segment, State, TaskId};
use serde::Serialize;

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
    /// The host of a VM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<&'a str>,
    /// How many VMs a host has.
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
    if attempt.time_shared { outcome.used(attempt) } else { attempt.shape.request }.get(Resource::Cores)
}

/// The machines, in file order.
pub fn machines<'a>(outcome: &'a Outcome, makespan: Option<f64>, energy: Option<&Energy>) -> Vec<MachineFigures<'a>> {
    let cluster = outcome.cluster();
    let mut machines =
        tally(outcome, cluster, makespan, energy.filter(|energy| !energy.on_hosts), |machine| (machine, 1.0));
    if let Some(hosts) = cluster.hosts() {
        machines
            .iter_mut()
            .zip(cluster.ids())
            .for_each(|(figures, vm)| figures.host = Some(hosts.cluster().name(hosts.of(vm))));
    }
    machines
}

/// The hosts, in file order; none if the machines are not VMs.
pub fn hosts<'a>(outcome: &'a Outcome, makespan: Option<f64>, energy: Option<&Energy>) -> Vec<MachineFigures<'a>> {
    let Some(hosts) = outcome.cluster().hosts() else { return Vec::new() };
    let owner = |vm| (hosts.of(vm), outcome.cluster().host_share(vm));
    let mut figures = tally(outcome, hosts.cluster(), makespan, energy.filter(|energy| energy.on_hosts), owner);
    figures
        .iter_mut()
        .zip(hosts.cluster().ids())
        .for_each(|(figures, host)| figures.vms = Some(hosts.guests(host).len()));
    figures
}

/// Adds up each task's work under the one of `owners` that `owner` gives for its machine, with how much of a core
/// there each of the machine's counts for.
fn tally<'a>(
    outcome: &Outcome,
    owners: &'a Cluster,
    makespan: Option<f64>,
    energy: Option<&Energy>,
    owner: impl Fn(MachineId) -> (MachineId, f64),
) -> Vec<MachineFigures<'a>> {
    // For each: its tasks, its core-seconds, and its use.
    let mut sums = vec![(0, 0.0, [0.0; 4]); owners.count()];
    for attempt in outcome.all_segments() {
        let seconds = outcome.useful(&attempt);
        let (core_seconds, used) = (counted_cores(outcome, &attempt) * seconds, delivered(outcome, &attempt));
        for (machine, share) in attempt.placement.shares() {
            let (owner, weight) = owner(machine);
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
        }
    };
    owners.ids().zip(sums).map(figures).collect()
}
