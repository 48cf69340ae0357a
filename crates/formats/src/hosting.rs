//! Puts the rows of a cluster together, and its VMs on its hosts.

use std::collections::HashMap;

use loadloom_core::{
    Amounts, Cluster, ClusterBuilder, HostPlacer, HostRule, HostTerms, MachineSpec, NodeAttributes, ResourceNames,
    did_you_mean,
};

use crate::Problem;
use crate::cluster::{MachineRow, explain};
use crate::error::quoted;
use crate::sites::SiteRows;

const RULES: [(&str, HostRule); 3] =
    [("first-fit", HostRule::FirstFit), ("best-fit", HostRule::BestFit), ("spread", HostRule::Spread)];

/// The `host` of a VM that has one only while it has tasks.
pub(crate) const ON_DEMAND: &str = "on-demand";

/// The most text in the names of a cluster.
const MAX_NAME_BYTES: usize = 256 << 20;

/// Takes all hosts first, and then the machines.
#[derive(Default)]
pub(crate) struct Assembly {
    hosts: Option<ClusterBuilder>,
    terms: Vec<HostTerms>,
    /// The distinct VMs that are made on demand, each with the name of one.
    on_demand: HashMap<MachineSpec, String>,
    placer: Option<HostPlacer>,
    machines: ClusterBuilder,
    name_bytes: usize,
    sites: SiteRows,
}

impl Assembly {
    pub(crate) fn add(&mut self, row: &MachineRow) -> Result<(), Problem> {
        self.sites.add(row)?;
        if row.place.role.is_some() {
            return Ok(());
        } else if row.spec.rental.is_some() && (row.is_host || self.hosts.is_some() || self.placer.is_some()) {
            return Err(Problem::new(
                "a cluster with hosts has a machine that is `rented`",
                "leave the hosts out; or give VMs `host` = on-demand",
            ));
        }
        self.name_bytes += row.name.len().saturating_mul(row.count).min(MAX_NAME_BYTES + 1);
        if self.name_bytes > MAX_NAME_BYTES {
            let cause = format!("the machines' names are over the limit of {} MiB in all", MAX_NAME_BYTES >> 20);
            return Err(Problem::new(cause, "shorten the name, or lower the `count`"));
        }
        if row.is_host {
            self.hosts
                .get_or_insert_default()
                .add_with(
                    &row.name,
                    row.count,
                    row.spec,
                    NodeAttributes {
                        levels: row.attributes.levels.clone(),
                        site: row.attributes.site.clone(),
                        ..NodeAttributes::default()
                    },
                )
                .map_err(explain)?;
            let terms = HostTerms {
                speed: row.has_speed.then_some(row.spec.speed),
                memory_overcommit: row.memory_overcommit.unwrap_or(1.0),
            };
            self.terms.extend(std::iter::repeat_n(terms, row.count));
            return Ok(());
        }
        if let Some(hosts) = self.hosts.take() {
            self.placer = hosts.build().ok().map(|hosts| HostPlacer::new(hosts, std::mem::take(&mut self.terms)));
        }
        let Some(placer) = &mut self.placer else {
            if !row.host.is_empty() {
                let cure = "add hosts, as rows with `role` = host or as [[host]] entries";
                return Err(Problem::new("the machine has a `host`, and the cluster has no hosts", cure));
            }
            return self.machines.add_with(&row.name, row.count, row.spec, row.attributes.clone()).map_err(explain);
        };
        if !row.attributes.levels.is_empty() {
            return Err(Problem::new("a VM has `frequency_levels`", "give them to its host"));
        }
        if as_rule(&row.host) == ON_DEMAND && placer.hosts().find(&row.host).is_none() {
            let slowest = || placer.hosts().specs().iter().map(|host| host.speed).fold(f64::INFINITY, f64::min);
            let spec = MachineSpec { speed: if row.has_speed { row.spec.speed } else { slowest() }, ..row.spec };
            self.machines.add_with(&row.name, row.count, spec, row.attributes.clone()).map_err(explain)?;
            (0..row.count).for_each(|_| placer.defer());
            self.on_demand.entry(spec).or_insert_with(|| row.name.clone());
            return Ok(());
        }
        let rule = rule(&row.host, placer.hosts())?;
        for number in 1..=row.count {
            let name = if row.count == 1 { row.name.clone() } else { format!("{}-{number}", row.name) };
            let needed = if row.has_speed { row.spec.speed } else { 0.0 };
            let host = placer.place(&row.spec, needed, rule);
            let host = host.ok_or_else(|| misfit(&name, &row.spec, needed, rule, placer))?;
            let speed = if row.has_speed { row.spec.speed } else { placer.hosts().spec(host).speed };
            let site = if row.attributes.site.is_empty() { placer.hosts().attributes(host) } else { &row.attributes }
                .site
                .clone();
            self.machines
                .add_with(
                    &name,
                    1,
                    MachineSpec { speed, ..row.spec },
                    NodeAttributes { site, ..row.attributes.clone() },
                )
                .map_err(explain)?;
        }
        Ok(())
    }

    /// Hosts without any VM are the machines, and their terms come with them.
    pub(crate) fn finish(self) -> Result<(Cluster, Vec<HostTerms>), Problem> {
        let cluster = self.hosts.unwrap_or(self.machines).build().map_err(explain)?.with_sites(self.sites.finish()?);
        let Some(placer) = self.placer else { return Ok((cluster, self.terms)) };
        match self.on_demand.iter().filter(|(spec, _)| !placer.could_take(spec)).map(|(_, name)| name).min() {
            Some(name) => Err(no_host_for(name)),
            None => Ok((cluster.on_hosts(placer.finish()), Vec::new())),
        }
    }
}

pub(crate) fn no_host_for(vm: &str) -> Problem {
    let cause = format!("the VM {} could never run: no host has its speed, cores and memory to give", quoted(vm));
    Problem::new(cause, "add a larger or faster host; a host without a `speed` limits none")
}

fn as_rule(text: &str) -> String {
    text.replace([' ', '_'], "-").to_lowercase()
}

fn rule(text: &str, hosts: &Cluster) -> Result<HostRule, Problem> {
    let by_rule = || RULES.iter().find(|(name, _)| *name == as_rule(text)).map(|&(_, rule)| rule);
    let found = if text.is_empty() {
        Some(HostRule::default())
    } else {
        hosts.find(text).map(HostRule::Named).or_else(by_rule)
    };
    found.ok_or_else(|| {
        let names = RULES
            .iter()
            .map(|&(name, _)| name)
            .chain([ON_DEMAND])
            .chain(hosts.ids().take(10_000).map(|host| hosts.name(host)));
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
