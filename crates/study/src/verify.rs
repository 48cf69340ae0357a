//! Hands a run to the independent checker, as plain numbers.

use loadloom_check::{End, Machine, Part, Quantities, Schedule, Stay, Task, Violation};
use loadloom_core::{Amounts, Hosts, Outcome, Resource, Sharing, Span, State, TaskId};

fn quantities(amounts: &Amounts) -> Quantities {
    Amounts::RESOURCES.map(|resource| amounts.get(resource))
}

/// Checks a run's schedule. `enforce` says whether tasks were killed at their limits.
pub fn verify(outcome: &Outcome, enforce: bool) -> Result<(), Violation> {
    let cluster = outcome.cluster();
    let machines = cluster.ids().map(|id| {
        let spec = cluster.spec(id);
        let (capacity, background) = (quantities(&spec.capacity), quantities(&spec.background));
        Machine {
            name: cluster.name(id),
            capacity,
            background,
            speed: spec.speed,
            bandwidth: spec.bandwidth,
            latency: spec.latency,
            host: cluster.hosts().map(|hosts| hosts.of(id).index()),
        }
    });
    let hosts = cluster.hosts().map(Hosts::cluster);
    let host_cores =
        hosts.iter().flat_map(|hosts| hosts.ids().map(|host| hosts.spec(host).capacity.get(Resource::Cores)));
    let tasks = outcome.workload().ids().map(|id| task(outcome, id));
    loadloom_check::check(&Schedule {
        machines: machines.collect(),
        host_cores: host_cores.collect(),
        tasks: tasks.collect(),
        enforce,
    })
}

fn task(outcome: &Outcome, id: TaskId) -> Task<'_> {
    let workload = outcome.workload();
    let stay = outcome.attempt(id).map(|attempt| {
        let parts = attempt.placement.shares().map(|(machine, share)| Part {
            machine: machine.index(),
            run_time: outcome.run_times().stated(workload, id, machine),
            share,
            time_shared: outcome.sharing(machine, attempt.start) == Sharing::Time,
        });
        Stay { placed: attempt.placed, start: attempt.start, finish: attempt.finish, parts: parts.collect() }
    });
    Task {
        name: workload.name(id),
        submit: outcome.submit(id),
        work: workload.work(id),
        request: quantities(&workload.shape(id).request),
        used: quantities(&workload.used(id)),
        nodes: match workload.shape(id).span {
            Span::One => Some(1),
            Span::Exactly(machines) => Some(machines as usize),
            Span::Any => None,
        },
        time_limit: workload.time_limit(id),
        parents: workload.parents(id).iter().map(|edge| (edge.task.index(), edge.data)).collect(),
        end: match outcome.state(id) {
            State::Finished => End::Finished,
            State::Failed => End::Failed,
            _ => End::Rejected,
        },
        stay,
    }
}
