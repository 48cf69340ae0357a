//! The rules about VMs on hosts: each has a host that is on and has room, and takes its time to migrate.

use crate::order::next_period;
use crate::usage::{GRAIN, ROUNDING};
use crate::{GPUS, MEMORY, Machine, NAMES, Quantities, Schedule, Violation, slack};

/// A physical host.
#[derive(Clone, Debug)]
pub struct Host<'a> {
    /// Its name.
    pub name: &'a str,
    /// What it has.
    pub capacity: Quantities,
    /// Its speed, if it states one.
    pub speed: Option<f64>,
    /// Whether its VMs may have more cores than it has.
    pub time_shared: bool,
    /// How many times its memory they may have.
    pub memory_overcommit: f64,
    /// MiB/s of its link.
    pub bandwidth: f64,
    /// Seconds before data flows over its link.
    pub latency: f64,
    /// From when to when it was off or booting, in order.
    pub dark: Vec<(f64, f64)>,
    /// As for a [machine](Machine::frequencies).
    pub frequencies: Vec<(f64, f64)>,
}

/// Where a VM is from some time on.
#[derive(Clone, Copy, Debug)]
pub struct Residence {
    /// The time.
    pub from: f64,
    /// The position of its host.
    pub host: Option<usize>,
    /// The position of the host to which it migrates.
    pub target: Option<usize>,
}

/// A VM's time on a host, or on its way there.
#[derive(Clone, Copy)]
pub(crate) struct Stay {
    pub(crate) vm: usize,
    pub(crate) from: f64,
    pub(crate) until: f64,
    pub(crate) is_incoming: bool,
    pub(crate) is_migrating: bool,
}

/// Each residence with the time at which it ends.
fn periods<'a>(vm: &'a Machine<'_>) -> impl Iterator<Item = (Residence, f64)> + 'a {
    vm.residences.iter().copied().zip(vm.residences.iter().skip(1).map(|next| next.from).chain([f64::INFINITY]))
}

/// By host: the stays that take any time.
pub(crate) fn stays(schedule: &Schedule<'_>) -> Vec<Vec<Stay>> {
    let mut stays = vec![Vec::new(); schedule.hosts.len()];
    for (vm, machine) in schedule.machines.iter().enumerate() {
        for (Residence { from, host, target }, until) in periods(machine).filter(|(place, until)| *until > place.from) {
            let stay = Stay { vm, from, until, is_incoming: false, is_migrating: target.is_some() };
            host.into_iter().for_each(|host| stays[host].push(stay));
            target.into_iter().for_each(|host| stays[host].push(Stay { is_incoming: true, ..stay }));
        }
    }
    stays
}

fn require(holds: bool, name: &str, fault: impl FnOnce() -> String) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation(format!("`{name}` {}", fault()))) }
}

fn size(vm: &Machine<'_>) -> Quantities {
    vm.capacity.map(|amount| if amount.is_finite() { amount } else { 0.0 })
}

fn check_room(schedule: &Schedule<'_>, host: &Host<'_>, stays: &[Stay]) -> Result<(), Violation> {
    let mut changes =
        Vec::from_iter(stays.iter().flat_map(|stay| [(stay.from, 1.0, stay.vm), (stay.until, -1.0, stay.vm)]));
    changes.sort_by(|a, b| a.0.total_cmp(&b.0).then(f64::total_cmp(&a.1, &b.1)));
    let mut held = Quantities::default();
    for (time, sign, vm) in changes {
        let own = size(&schedule.machines[vm]);
        for i in 0..=GPUS {
            held[i] += sign * own[i];
            let limit = host.capacity[i] * if i == MEMORY { host.memory_overcommit } else { 1.0 };
            let amount = if i == 0 && host.time_shared { own[i] } else { held[i] };
            let is_over = amount > limit * (1.0 + ROUNDING) + GRAIN;
            require(sign < 0.0 || !is_over, host.name, || {
                format!("holds VMs with {amount} {} of {limit}, at {time}", NAMES[i])
            })?;
        }
    }
    Ok(())
}

fn check_migrations(schedule: &Schedule<'_>, vm: &Machine<'_>) -> Result<(), Violation> {
    for pair in vm.residences.windows(2) {
        let (before, after) = (pair[0], pair[1]);
        let was_dark = || vm.dark.iter().any(|&(from, until)| (from..=until).contains(&after.from));
        let (Some(source), Some(target)) = (before.host, before.target) else {
            require(after.host == before.host || was_dark(), vm.name, || {
                format!("changes its host at {} without migrating", after.from)
            })?;
            continue;
        };
        let (from, to) = (&schedule.hosts[source], &schedule.hosts[target]);
        let due =
            before.from + from.latency.max(to.latency) + 2.0 * size(vm)[MEMORY] / from.bandwidth.min(to.bandwidth);
        let has_arrived = after.host == Some(target) && (after.from - due).abs() <= slack(due);
        let was_cut_short = after.host != Some(target) && after.from <= due + slack(due) && was_dark();
        require(has_arrived || was_cut_short, vm.name, || {
            format!("ends a migration at {}, and not at {due}", after.from)
        })?;
        require(next_period(&to.dark, before.from).0 >= after.from, vm.name, || {
            format!("migrates to `{}` while that is not on", to.name)
        })?;
    }
    Ok(())
}

pub(crate) fn check(schedule: &Schedule<'_>) -> Result<(), Violation> {
    schedule.hosts.iter().zip(stays(schedule)).try_for_each(|(host, stays)| check_room(schedule, host, &stays))?;
    schedule.machines.iter().try_for_each(|vm| check_migrations(schedule, vm))?;
    for (task, segment) in schedule.tasks.iter().filter_map(|task| Some((task, task.segment.as_ref()?))) {
        for vm in segment.parts.iter().map(|part| &schedule.machines[part.machine]) {
            let earlier = vm.residences.partition_point(|place| place.from <= segment.start).saturating_sub(1);
            for (place, until) in periods(vm).skip(earlier).take_while(|(place, _)| place.from < segment.finish) {
                let (from, until) = (place.from.max(segment.start), until.min(segment.finish));
                let is_on = |host: usize| next_period(&schedule.hosts[host].dark, from).0 >= until;
                task.require(from >= until || place.host.is_some_and(is_on), || {
                    format!("runs on `{}` while that has no host that is on, at {from}", vm.name)
                })?;
            }
        }
    }
    Ok(())
}
