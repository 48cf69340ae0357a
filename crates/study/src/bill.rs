//! What machines cost: the rent, the time of those that are owned, and what the work itself would cost.

use loadloom_core::{
    Amounts, Cluster, Demand, Lease, MachineSpec, Outcome, PowerState, Resource, Sharing, State, TaskId,
};

use crate::energy::metered_machine_cost;

/// The seconds of a lease that are paid for, and their price.
pub fn billed(cluster: &Cluster, lease: &Lease) -> (f64, f64) {
    let spec = cluster.spec(lease.machine);
    let seconds = spec.rental.unwrap_or_default().billed(lease.until - lease.from);
    (seconds, seconds / 3600.0 * spec.power.price_per_hour.unwrap_or(0.0))
}

/// The price of all leases.
pub(crate) fn rent(outcome: &Outcome) -> f64 {
    outcome.leases().fold(0.0, |sum, lease| sum + billed(outcome.cluster(), &lease).1)
}

/// Whether the machines' time has a price. Beside rented machines, one that is owned needs none.
pub(crate) fn has_rent(cluster: &Cluster) -> bool {
    cluster.has_rented()
        && cluster.specs().iter().all(|spec| spec.rental.is_none() || spec.power.price_per_hour.is_some())
}

/// The rent, and the price of the hours for which other machines were not off.
pub(crate) fn machine_cost(outcome: &Outcome, makespan: f64) -> Option<f64> {
    let cluster = outcome.cluster();
    if !cluster.has_rented() {
        return metered_machine_cost(outcome, makespan);
    }
    let owned = |spec: &MachineSpec| spec.power.price_per_hour.filter(|_| spec.rental.is_none()).unwrap_or(0.0);
    has_rent(cluster).then(|| rent(outcome) + time_cost(outcome, makespan, cluster, outcome.power_changes(), owned))
}

/// The price of the hours for which the machines of `metered` were not off.
pub(crate) fn time_cost(
    outcome: &Outcome,
    makespan: f64,
    metered: &Cluster,
    changes: &[(f64, loadloom_core::MachineId, PowerState)],
    price: impl Fn(&MachineSpec) -> f64,
) -> f64 {
    let end = outcome.timeline().start() + makespan;
    // By machine: the seconds that it was off, as if it stayed as it is until the end.
    let mut off = vec![(0.0, false); metered.count()];
    for &(time, id, state) in changes {
        let ((seconds, was_off), is_off) = (off[id.index()], state == PowerState::Off);
        off[id.index()] = (seconds + (f64::from(is_off) - f64::from(was_off)) * (end - time.min(end)), is_off);
    }
    metered.ids().map(|id| (makespan - off[id.index()].0) / 3600.0 * price(metered.spec(id))).sum()
}

/// What the cluster had of a resource, times the seconds: a rented machine counts while it was rented.
pub(crate) fn offered(outcome: &Outcome, resource: Resource, makespan: f64) -> f64 {
    let cluster = outcome.cluster();
    if !cluster.has_rented() {
        return cluster.total(resource) * makespan;
    }
    let owned = cluster.ids().filter(|&id| cluster.spec(id).rental.is_none()).map(|id| (id, makespan));
    let stays = owned.chain(outcome.leases().map(|lease| (lease.machine, lease.until - lease.from)));
    stays.map(|(id, seconds)| cluster.spec(id).capacity.get(resource) * seconds).sum()
}

/// No schedule can do the finished tasks for less: each pays only for its share of a resource, while it runs, on the type
/// where that is cheapest. The resource is the one for which this comes to most.
pub(crate) fn work_cost(outcome: &Outcome) -> Option<f64> {
    let (workload, cluster) = (outcome.workload(), outcome.cluster());
    if !has_rent(cluster) || outcome.is_right_sized() {
        return None;
    }
    let is_shared = cluster.specs().iter().any(|spec| spec.sharing == Sharing::Time || spec.switchable);
    // For a shape: the least money for each of a resource and each second of work, and of a service's time.
    let rates = |shape| {
        let slice = Demand::new(shape, [true; 4]).slice;
        let holders = || cluster.specs().iter().filter(move |spec| spec.capacity.covers(&Amounts::new(slice.0)));
        [false, true].map(|is_service| {
            Amounts::RESOURCES.map(|resource| {
                let pace = |spec: &MachineSpec| if is_service { 1.0 } else { spec.speed };
                let each = |spec: &MachineSpec| {
                    spec.power.price_per_hour.unwrap_or(0.0) / 3600.0 / spec.capacity.get(resource) / pace(spec)
                };
                Some(holders().map(each).fold(f64::INFINITY, f64::min)).filter(|rate| rate.is_finite()).unwrap_or(0.0)
            })
        })
    };
    let (rates, mut sums) = (Vec::from_iter(workload.shapes().iter().map(rates)), [0.0; 4]);
    let is_service = |task: TaskId| workload.is_service(task) || workload.is_endless(task);
    for task in workload.ids().filter(|&task| outcome.state(task) == State::Finished) {
        let least = outcome.run_times().least(workload, cluster, task).filter(|_| !is_service(task));
        let (work, request) = (least.map_or(workload.work(task), |(_, work)| work), workload.shape(task).request);
        let held = match is_shared {
            true if is_service(task) || !workload.use_steps(task).is_empty() => Amounts::ZERO,
            true => request.least(&workload.used(task)),
            false => request,
        };
        let own = rates[workload.shape_index(task)][usize::from(is_service(task))];
        (0..4).for_each(|at| sums[at] += own[at] * held.get(Amounts::RESOURCES[at]) * work);
    }
    sums.into_iter().reduce(f64::max)
}
