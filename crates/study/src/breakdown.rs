//! The figures of one run by job, by machine and by host.

use loadloom_core::{Amounts, Cluster, MachineId, Outcome, Resource, State};
use serde::Serialize;

use crate::metrics::DEADLINE_SLACK;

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
            outcome.attempt(task).filter(|_| outcome.state(task) == State::Finished).map(|attempt| attempt.finish);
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
}

/// The machines, in file order.
pub fn machines(outcome: &Outcome, makespan: Option<f64>) -> Vec<MachineFigures<'_>> {
    let cluster = outcome.cluster();
    let mut machines = tally(outcome, cluster, makespan, |machine| machine);
    if let Some(hosts) = cluster.hosts() {
        machines
            .iter_mut()
            .zip(cluster.ids())
            .for_each(|(figures, vm)| figures.host = Some(hosts.cluster().name(hosts.of(vm))));
    }
    machines
}

/// The hosts, in file order; none if the machines are not VMs.
pub fn hosts(outcome: &Outcome, makespan: Option<f64>) -> Vec<MachineFigures<'_>> {
    let Some(hosts) = outcome.cluster().hosts() else { return Vec::new() };
    let mut figures = tally(outcome, hosts.cluster(), makespan, |vm| hosts.of(vm));
    figures
        .iter_mut()
        .zip(hosts.cluster().ids())
        .for_each(|(figures, host)| figures.vms = Some(hosts.guests(host).len()));
    figures
}

/// Adds up each task's work under the one of `owners` that `owner` gives for its machine.
fn tally<'a>(
    outcome: &Outcome,
    owners: &'a Cluster,
    makespan: Option<f64>,
    owner: impl Fn(MachineId) -> MachineId,
) -> Vec<MachineFigures<'a>> {
    let workload = outcome.workload();
    let mut figures: Vec<_> =
        owners.ids().map(|id| MachineFigures { name: owners.name(id), ..MachineFigures::default() }).collect();
    for (task, attempt) in workload.ids().filter_map(|task| Some((task, outcome.attempt(task)?))) {
        let cores = match outcome.state(task) {
            State::Finished if attempt.time_shared => workload.used(task),
            State::Finished => workload.shape(task).request,
            _ => Amounts::ZERO,
        };
        let core_seconds = cores.get(Resource::Cores) * outcome.alone(task, &attempt.placement);
        for (machine, share) in attempt.placement.shares() {
            let figures = &mut figures[owner(machine).index()];
            figures.tasks += 1;
            figures.core_seconds += core_seconds * share;
        }
    }
    for (figures, id) in figures.iter_mut().zip(owners.ids()) {
        let cores = owners.spec(id).capacity.get(Resource::Cores);
        figures.utilisation =
            makespan.filter(|&makespan| makespan > 0.0).map(|makespan| figures.core_seconds / (cores * makespan));
    }
    figures
}
