//! Hands a run to the independent checker, as plain numbers.

mod pods;

use std::collections::BTreeMap;

use loadloom_check::{
    End, Host, Link, Machine, Part, Quantities, Quota, Rental, Reservation, Residence, Schedule, Stopping, Task,
    Violation,
};
use loadloom_core::{
    Amounts, CarriedOver, HostId, MachineId, Outcome, PowerState, Preemption, Quotas, Segment, Sharing, Span, State,
    TaskId,
};
use loadloom_sim::Options;

fn quantities(amounts: &Amounts) -> Quantities {
    Amounts::RESOURCES.map(|resource| amounts.get(resource))
}

fn named(outcome: &Outcome, amounts: &Amounts) -> Vec<f64> {
    outcome.workload().resource_names().iter().map(|(resource, _)| amounts.get(resource)).collect()
}

/// For each machine, the periods between a change to false and the next to true.
fn lapses(machines: usize, changes: impl Iterator<Item = (f64, MachineId, bool)>) -> Vec<Vec<(f64, f64)>> {
    let mut lapses = vec![Vec::<(f64, f64)>::new(); machines];
    for (time, machine, holds) in changes {
        match (lapses[machine.index()].last_mut().filter(|lapse| lapse.1 == f64::INFINITY), holds) {
            (Some(lapse), true) => lapse.1 = time,
            (None, false) => lapses[machine.index()].push((time, f64::INFINITY)),
            _ => {}
        }
    }
    lapses
}

/// By VM: where it was from each time on.
fn residences(outcome: &Outcome) -> Vec<Vec<Residence>> {
    let (cluster, plain) = (outcome.cluster(), |from, host: Option<HostId>, target: Option<HostId>| Residence {
        from,
        host: host.map(HostId::index),
        target: target.map(HostId::index),
    });
    let first = |vm| Vec::from_iter(cluster.hosts().map(|hosts| plain(f64::NEG_INFINITY, hosts.of(vm), None)));
    let mut all = Vec::from_iter(cluster.ids().map(first));
    outcome
        .residences()
        .iter()
        .for_each(|&(time, vm, place)| all[vm.index()].push(plain(time, place.host, place.target)));
    all
}

/// By physical machine: the part of its full speed that it had from each time on.
fn frequencies(outcome: &Outcome) -> Vec<Vec<(f64, f64)>> {
    let physical = outcome.cluster().physical();
    let mut all = vec![Vec::new(); physical.count()];
    for &(time, machine, level) in outcome.level_changes() {
        all[machine.index()].push((time, physical.frequency(machine, level)));
    }
    all
}

fn hosts(outcome: &Outcome) -> Vec<Host<'_>> {
    let Some(hosts) = outcome.cluster().hosts() else { return Vec::new() };
    let changes = outcome.host_power_changes().iter();
    let changes =
        changes.map(|&(time, host, state)| (time, MachineId::from_index(host.index()), state == PowerState::On));
    let plain = |(id, (dark, frequencies))| {
        let (spec, terms) = (hosts.spec(id), hosts.terms(id));
        Host {
            name: hosts.name(id),
            capacity: quantities(&spec.capacity),
            speed: terms.speed,
            time_shared: spec.sharing == Sharing::Time,
            memory_overcommit: terms.memory_overcommit,
            bandwidth: spec.bandwidth,
            latency: spec.latency,
            dark,
            frequencies,
        }
    };
    hosts.ids().zip(lapses(hosts.ids().len(), changes).into_iter().zip(frequencies(outcome))).map(plain).collect()
}

/// Checks a run's schedule. Of the `options`, only the rules of the run count.
pub fn verify(outcome: &Outcome, options: &Options) -> Result<(), Violation> {
    let cluster = outcome.cluster();
    let down = lapses(cluster.count(), outcome.presence_changes().iter().copied());
    let dark = lapses(
        cluster.count(),
        outcome.power_changes().iter().map(|&(time, id, state)| (time, id, state == PowerState::On)),
    );
    let mut leases = BTreeMap::<_, Vec<_>>::new();
    outcome.leases().for_each(|lease| leases.entry(lease.machine).or_default().push((lease.from, lease.until)));
    let link =
        |own: &loadloom_core::Link| Link { bandwidth: own.bandwidth, latency: own.latency, price: own.price_per_gib };
    let mut own_frequencies = frequencies(outcome).into_iter().filter(|_| cluster.hosts().is_none());
    let machines = cluster.ids().zip(down.into_iter().zip(dark)).zip(residences(outcome)).map(
        |((id, (down, dark)), residences)| {
            let spec = cluster.spec(id);
            let (capacity, background) = (quantities(&spec.capacity), quantities(&spec.background));

            Machine {
                name: cluster.name(id),
                capacity,
                background,
                named: named(outcome, &spec.capacity),
                speed: spec.speed,
                bandwidth: spec.bandwidth,
                latency: spec.latency,
                residences,
                frequencies: own_frequencies.next().unwrap_or_default(),
                down,
                dark,
                rental: spec.rental.map(|terms| Rental {
                    price: spec.power.price_per_hour.unwrap_or(0.0),
                    period: terms.billing_period,
                    minimum: terms.minimum_billed,
                    boot: spec.power.boot_time.unwrap_or(0.0),
                    leases: leases.remove(&id).unwrap_or_default(),
                }),
                site: cluster.site(id),
            }
        },
    );

    let (mut tasks, mut last, mut ids) = (Vec::new(), Vec::new(), Vec::new());
    let first_last = outcome.retried().map(|id| outcome.segments(id).count() - 1).sum();
    for id in outcome.workload().ids() {
        let (mut segments, mut previous) = (Vec::from_iter(outcome.segments(id)), None);
        let own = task(outcome, id, segments.pop().map(|last| (segments.len(), last)), first_last);
        for segment in segments.into_iter().enumerate() {
            let previous = previous.replace(tasks.len());
            tasks.push(Task { end: End::Failed, previous, ..task(outcome, id, Some(segment), first_last) });
            ids.push(id);
        }
        last.push(Task { previous, ..own });
    }
    tasks.append(&mut last);
    ids.extend(outcome.workload().ids());
    for (task, &id) in tasks.iter_mut().zip(&ids).filter(|(task, _)| task.previous.is_none()) {
        task.expected = outcome.workload().estimate(id).filter(|_| options.estimate_error == 1.0);
    }
    let inferred = cluster.rules().inferred.as_ref();
    loadloom_check::check(&Schedule {
        machines: machines.collect(),
        quotas: quotas(outcome, &ids, &tasks),
        reservations: reservations(outcome, &ids),
        start_delay: inferred.map_or(0.0, |inferred| inferred.start_delay),
        hosts: hosts(outcome),
        uplinks: cluster.sites().list().iter().map(|site| link(&site.uplink)).collect(),
        links: cluster.sites().links().iter().map(|(ends, own)| (*ends, link(own))).collect(),
        rent: crate::bill::rent(outcome),
        data_cost: outcome.data_cost(),
        tasks,
        named: outcome.workload().resource_names().iter().map(|(_, name)| name).collect(),
        enforce: options.enforce,
        preemption: match options.preemption {
            Preemption::Suspend => Stopping::Suspend,
            Preemption::Checkpoint => Stopping::Checkpoint,
            Preemption::Requeue => Stopping::Requeue,
            _ => Stopping::Never,
        },
        resume_cost: options.resume_cost,
        checkpoint_period: options.checkpoint_every,
    })?;
    pods::verify(outcome, options)
}

/// The limits, and the usable cores of each machine. `ids` has the task of each of the checker's `tasks`.
fn quotas(outcome: &Outcome, ids: &[TaskId], tasks: &[Task<'_>]) -> Vec<Quota> {
    let (workload, cluster) = (outcome.workload(), outcome.cluster());
    let Some(own) = cluster.rules().bind().then(|| Quotas::new(workload, cluster)) else { return Vec::new() };
    let mut quotas = vec![Quota::default(); own.counter_count()];
    for (at, &id) in ids.iter().enumerate() {
        let held = own.held(id, workload, cluster.rules());
        for quota in own.of(id).iter().filter(|quota| held[quota.kind] > 0.0) {
            quota.reason.clone_into(&mut quotas[quota.counter].name);
            quotas[quota.counter].tasks.push((at, held[quota.kind], quota.most));
        }
    }
    let mut usable = BTreeMap::<usize, Quota>::new();
    for (time, name, cores) in cluster.rules().inferred.iter().flat_map(|inferred| &inferred.usable) {
        let Some(machine) = cluster.find(name) else { continue };
        let named = || Quota { name: format!("the usable cores of `{name}`"), ..Quota::default() };
        usable.entry(machine.index()).or_insert_with(named).steps.push((outcome.timeline().submit(*time), *cores));
    }
    for (at, task) in tasks.iter().enumerate() {
        for part in task.segment.iter().flat_map(|segment| &segment.parts).filter(|part| !part.time_shared) {
            usable
                .entry(part.machine)
                .and_modify(|own| own.tasks.push((at, part.share * task.request[0], f64::INFINITY)));
        }
    }
    quotas.into_iter().chain(usable.into_values()).collect()
}

fn reservations(outcome: &Outcome, ids: &[TaskId]) -> Vec<Reservation> {
    let (names, cluster) = (outcome.workload().reservations(), outcome.cluster());
    let plain = |own: &loadloom_core::Reservation| {
        let mut machines =
            Vec::from_iter(own.machines.iter().filter_map(|name| cluster.find(name)).map(MachineId::index));
        machines.sort_unstable();
        let tasks = (0..ids.len()).filter(|&at| names.get(ids[at]) == Some(&own.name)).collect();
        let [known_from, from, until] =
            [own.known_from, own.from, own.until].map(|time| outcome.timeline().submit(time));
        Reservation { machines, tasks, known_from, from, until }
    };
    let mut all = Vec::from_iter(cluster.rules().reservations.iter().filter(|own| own.until > own.from).map(plain));
    all.sort_by(|a, b| a.from.total_cmp(&b.from));
    all
}

/// A segment comes with its number among the task's. The tasks' last segments are in file order from the position `first_last` on.
fn task<'a>(outcome: &'a Outcome, id: TaskId, segment: Option<(usize, Segment<'_>)>, first_last: usize) -> Task<'a> {
    let (nth, segment) = segment.unzip();
    let workload = outcome.workload();
    let steps = workload.use_steps(id);
    let part = |from: f64| if from > 0.0 { from / workload.work(id) } else { 0.0 };
    let checked = segment.as_ref().map(|segment| {
        let parts = segment.placement.shares().map(|(machine, share)| Part {
            machine: machine.index(),
            share,
            run_time: outcome.run_times().stated(workload, id, machine),
            time_shared: outcome.sharing(machine, segment.start) == Sharing::Time,
            allowed: outcome.cluster().admits(workload.constraint(id), machine),
            card: nth.and_then(|nth| outcome.card(id, nth, machine)),
        });
        let Segment { placed, start, finish, work_done, .. } = *segment;
        loadloom_check::Segment {
            placed,
            start,
            finish,
            work_done,
            preempted: segment.is_preempted(),
            steps: outcome.uses(segment).take_while(|_| !steps.is_empty()).map(|span| (span.from, span.step)).collect(),
            parts: parts.collect(),
        }
    });
    Task {
        name: workload.name(id),
        // So that no attempt may begin before the one before it has ended.
        submit: segment.as_ref().map_or(0.0, |segment| segment.ready).max(outcome.submit(id)),
        work: workload.work(id),
        asked: quantities(&workload.shape(id).request),
        request: quantities(&segment.map_or(workload.shape(id).request, |segment| segment.shape.request)),
        named: named(outcome, &workload.shape(id).request),
        used: quantities(&workload.peak_use(id)),
        steps: steps
            .iter()
            .enumerate()
            .map(|(at, step)| (part(step.from), quantities(&workload.used_in(id, at))))
            .collect(),
        service: workload.is_service(id),
        nodes: match workload.shape(id).span {
            Span::One => Some(1),
            Span::Exactly(machines) => Some(machines as usize),
            Span::Any => None,
        },
        time_limit: workload.time_limit(id),
        parents: workload.parents(id).iter().map(|edge| (first_last + edge.task.index(), edge.data)).collect(),
        end: match outcome.state(id) {
            State::Finished => End::Finished,
            State::Failed => End::Failed,
            _ => End::Rejected,
        },
        expected: None,
        input: (workload.input_size(id) > 0.0).then(|| {
            let site = workload.input_sites().get(id).and_then(|name| outcome.cluster().sites().find(name));
            (outcome.submit(id), workload.input_size(id), site)
        }),
        was_running: matches!(workload.carried_over(id), Some(CarriedOver::Running(_))),
        preemptible: workload.is_preemptible(id),
        previous: None,
        segment: checked,
    }
}
