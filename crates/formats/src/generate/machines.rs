//! Generated clusters.

use loadloom_core::{Amounts, Cluster, MAX_MACHINES, MAX_SECONDS, Resource, Stream, did_you_mean, seeded};

use super::distribution::Distribution;
use crate::Problem;
use crate::cluster::{MIN_SPEED, MachineRow, SCHEMA, curve_point};
use crate::error::quoted;
use crate::hosting::Assembly;
use crate::values::Decimal;

const NOT_GENERATED: [&str; 5] = ["name", "role", "host", "memory_overcommit", "frequency_levels"];

/// The resource that a key of the cluster is an amount of.
fn resource(key: &str) -> Option<Resource> {
    match key.trim_start_matches("background_") {
        "cores" => Some(Resource::Cores),
        "memory" => Some(Resource::Memory),
        "io" | "bandwidth" => Some(Resource::Io),
        "gpus" => Some(Resource::Gpus),
        _ => None,
    }
}

/// How to generate a cluster. By default: ten space-shared machines of four cores.
#[derive(Clone, Debug)]
pub struct ClusterRecipe {
    count: usize,
    /// How many VMs each host has, if the machines are VMs.
    per_host: Option<usize>,
    fixed: MachineRow,
    /// By key of the cluster table.
    drawn: [Option<Distribution>; SCHEMA.names.len()],
}

impl Default for ClusterRecipe {
    fn default() -> Self {
        let drawn = std::array::from_fn(|at| (SCHEMA.names[at] == "cores").then(|| Distribution::constant(4.0)));
        Self { count: 10, per_host: None, fixed: MachineRow::default(), drawn }
    }
}

impl ClusterRecipe {
    /// The keys that [`Self::set`] takes: the columns of the cluster table that describe a machine, and `vms_per_host`.
    pub fn keys() -> Vec<&'static str> {
        SCHEMA
            .names
            .iter()
            .copied()
            .filter(|key| !NOT_GENERATED.contains(key) && curve_point(key).is_none())
            .chain(["vms_per_host"])
            .collect()
    }

    /// Sets one key. All but `count`, `sharing` and `vms_per_host` take a distribution.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), Problem> {
        let read = |text: &str| match resource(key) {
            Some(resource) => Decimal::Point.amount(resource, text),
            None if key == "boot_time" || key == "latency" => Decimal::Point.duration(text),
            None => Decimal::Point.number(text),
        };
        match (key, SCHEMA.position(key).filter(|_| !NOT_GENERATED.contains(&key))) {
            ("vms_per_host", _) => self.per_host = Some(Decimal::Point.count(text, 1, MAX_MACHINES)?),
            (_, None) => {
                return Err(Problem::new(format!("unknown key {}", quoted(key)), did_you_mean(key, Self::keys())));
            }
            ("count", _) => self.count = Decimal::Point.count(text, 1, MAX_MACHINES)?,
            ("sharing", _) => self.fixed.set(key, text, Decimal::Point)?,
            (_, Some(at)) => self.drawn[at] = Some(Distribution::parse(text, &read)?),
        }
        Ok(())
    }

    /// The cluster for `seed`, with machines called `m1`, `m2` and so on. A host has just the cores of its VMs.
    pub fn build(&self, seed: u64) -> Result<Cluster, Problem> {
        let (mut rng, mut rows) = (seeded(seed, Stream::Machines), Vec::new());
        for number in 1..=self.count {
            let mut row = self.fixed.clone();
            for (key, distribution) in SCHEMA.names.iter().copied().zip(&self.drawn) {
                let Some(distribution) = distribution else { continue };
                let least = if ["cores", "speed", "bandwidth"].contains(&key) { MIN_SPEED } else { 0.0 };
                let value = distribution.draw(&mut rng, least, resource(key).map_or(MAX_SECONDS, Amounts::limit));
                value
                    .and_then(|value| row.set(key, &value.to_string(), Decimal::Point))
                    .map_err(|problem| problem.within(key))?;
            }
            rows.push(row.complete(number)?);
        }
        let mut cluster = Assembly::default();
        for (vms, number) in self.per_host.map(|size| rows.chunks_mut(size)).into_iter().flatten().zip(1..) {
            let mut host = MachineRow { is_host: true, ..MachineRow::default() };
            for resource in [Resource::Cores, Resource::Gpus] {
                let sum = vms.iter().map(|vm| vm.spec.capacity.get(resource)).sum::<f64>().ceil();
                host.spec.capacity[resource] = Amounts::ticks(resource, sum.min(Amounts::limit(resource)));
            }
            let host = host.complete(number)?;
            vms.iter_mut().for_each(|vm| vm.host.clone_from(&host.name));
            cluster.add(&host)?;
        }
        rows.iter().try_for_each(|row| cluster.add(row))?;
        Ok(cluster.finish()?.0)
    }
}
