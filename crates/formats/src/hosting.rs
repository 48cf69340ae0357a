//! Puts the rows of a cluster together, and its VMs on its hosts.

use loadloom_core::{Amounts, Cluster, ClusterBuilder, HostPlacer, HostRule, MachineSpec, ResourceNames, did_you_mean};

use crate::Problem;
use crate::cluster::{MachineRow, explain};
use crate::error::quoted;

const RULES: [(&str, HostRule); 3] =
    [("first-fit", HostRule::FirstFit), ("best-fit", HostRule::BestFit), ("spread", HostRule::Spread)];

/// The most text in the names of a cluster.
const MAX_NAME_BYTES: usize = 256 << 20;

/// Takes all hosts first, and then the machines.
#[derive(Default)]
pub(crate) struct Assembly {
    hosts: Option<ClusterBuilder>,
    /// By host: the speed that it states.
    speeds: Vec<Option<f64>>,
    placer: Option<HostPlacer>,
    machines: ClusterBuilder,
    name_bytes: usize,
}

impl Assembly {
    pub(crate) fn add(&mut self, row: &MachineRow) -> Result<(), Problem> {
        self.name_bytes += row.name.len().saturating_mul(row.count).min(MAX_NAME_BYTES + 1);
        if self.name_bytes > MAX_NAME_BYTES {
            let cause = format!("the machines' names are over the limit of {} MiB in all", MAX_NAME_BYTES >> 20);
            return Err(Problem::new(cause, "shorten the name, or lower the `count`"));
        }
        if row.is_host {
            self.hosts.get_or_insert_default().add(&row.name, row.count, row.spec).map_err(explain)?;
            self.speeds.extend(std::iter::repeat_n(row.has_speed.then_some(row.spec.speed), row.count));
            return Ok(());
        }
        if let Some(hosts) = self.hosts.take() {
            self.placer = hosts.build().ok().map(|hosts| HostPlacer::new(hosts, std::mem::take(&mut self.speeds)));
        }
        let Some(placer) = &mut self.placer else {
            if !row.host.is_empty() {
                let cure = "add hosts, as rows with `role` = host or as [[host]] entries";
                return Err(Problem::new("the machine has a `host`, and the cluster has no hosts", cure));
            }
            return self.machines.add_with(&row.name, row.count, row.spec, row.attributes.clone()).map_err(explain);
        };
        let rule = rule(&row.host, placer.hosts())?;
        for number in 1..=row.count {
            let name = if row.count == 1 { row.name.clone() } else { format!("{}-{number}", row.name) };
            let needed = if row.has_speed { row.spec.speed } else { 0.0 };
            let host = placer.place(&row.spec.capacity, needed, rule);
            let host = host.ok_or_else(|| misfit(&name, &row.spec, needed, rule, placer))?;
            let speed = if row.has_speed { row.spec.speed } else { placer.hosts().spec(host).speed };
            self.machines
                .add_with(&name, 1, MachineSpec { speed, ..row.spec }, row.attributes.clone())
                .map_err(explain)?;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<Cluster, Problem> {
        let cluster = self.machines.build().map_err(explain)?;
        Ok(match self.placer {
            Some(placer) => cluster.on_hosts(placer.finish()),
            None => cluster,
        })
    }
}

fn rule(text: &str, hosts: &Cluster) -> Result<HostRule, Problem> {
    let by_rule =
        || RULES.iter().find(|(name, _)| *name == text.replace([' ', '_'], "-").to_lowercase()).map(|&(_, rule)| rule);
    let found = if text.is_empty() {
        Some(HostRule::default())
    } else {
        hosts.find(text).map(HostRule::Named).or_else(by_rule)
    };
    found.ok_or_else(|| {
        let names = RULES.iter().map(|&(name, _)| name).chain(hosts.ids().take(10_000).map(|host| hosts.name(host)));
        Problem::new(
            format!("{} is neither a host nor a rule for choosing one", quoted(text)),
            did_you_mean(text, names),
        )
    })
}

fn misfit(name: &str, vm: &MachineSpec, speed: f64, rule: HostRule, placer: &HostPlacer) -> Problem {
    let allowed = placer.hosts().ids().filter(|&host| !matches!(rule, HostRule::Named(named) if named != host));
    let speed_of = |host| placer.speed(host).unwrap_or(f64::INFINITY);
    let fastest = allowed.clone().map(speed_of).fold(0.0, f64::max);
    if fastest < speed {
        let cause = format!(
            "the VM {} has a speed of {speed}, and is faster than its host, whose speed is at most {fastest}",
            quoted(name)
        );
        return Problem::new(cause, "lower the VM's `speed`, or raise the host's; a host without one limits none");
    }
    let stated =
        || Amounts::RESOURCES.into_iter().filter(|&resource| (1..Amounts::UNLIMITED).contains(&vm.capacity[resource]));
    let list = |amounts: &Amounts| {
        let limited = stated().filter(|&resource| amounts.get(resource) <= Amounts::limit(resource));
        limited
            .map(|resource| ResourceNames::default().describe(resource, amounts.get(resource)))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let skips_hosts = allowed.clone().any(|host| speed_of(host) < speed);
    let (place, room) = match rule {
        HostRule::Named(host) => {
            (format!("does not fit its host {}", quoted(placer.hosts().name(host))), placer.room(host))
        }
        _ => (
            format!("fits no host{}", if skips_hosts { " of its speed" } else { "" }),
            allowed
                .filter(|&host| speed_of(host) >= speed)
                .fold(Amounts::ZERO, |most, host| most.most(&placer.room(host))),
        ),
    };
    let cause = format!(
        "the VM {} {place}: it needs {}, and at most {} are left",
        quoted(name),
        list(&vm.capacity),
        list(&room)
    );
    let order = if skips_hosts { "list faster VMs first, or name each one's `host`; or " } else { "" };
    Problem::new(
        cause,
        format!("{order}add hosts or shrink the VMs; a host with `sharing` = time lets its VMs share its cores"),
    )
}
