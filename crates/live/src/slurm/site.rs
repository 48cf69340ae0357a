//! The partitions and nodes that a run may use.

use std::collections::BTreeSet;
use std::time::Duration;

use loadloom_core::{
    Amounts, Cluster, ClusterBuilder, MachineSpec, NodeAttributes, Resource, Shape, Sharing, Span, TaskId, Workload,
    did_you_mean,
};

use super::answers::{Node, Partition};
use super::client;
use crate::Error;

/// Where and how to submit.
#[derive(Clone, Debug)]
pub struct Site {
    /// For tasks that name none. If `None`, that of `SBATCH_PARTITION`, or else Slurm's default.
    pub partition: Option<String>,
    /// The user's default if `None`.
    pub account: Option<String>,
    /// How long a job may be pending before its task is placed anew. If `None`, it keeps its place.
    pub patience: Option<Duration>,
}

/// What Slurm has said of a site.
#[derive(Clone, Debug)]
pub struct Survey {
    pub(super) site: Site,
    /// Those that the run uses.
    pub(super) partitions: Vec<Partition>,
    /// Those of a task that names none.
    own: Vec<String>,
    /// The nodes of those partitions.
    pub(super) nodes: Vec<Node>,
    /// Whether a job that asks for no memory would be given all of its node's, where its partition has no default.
    pub(super) default_memory_is_all: bool,
}

/// The value of one of the variables of `sbatch`.
pub(super) fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn unreachable(error: String) -> Error {
    Error::run(format!("cannot reach Slurm: {error}"), "run this where `scontrol` works, such as on a login node")
}

fn unknown(name: &str, all: &[Partition]) -> Error {
    Error::input(format!("Slurm has no partition `{name}`"), did_you_mean(name, all.iter().map(|it| it.name.as_str())))
}

impl Site {
    /// The partitions of tasks that name none. They may be none, if all do.
    fn own_partitions(&self, all: &[Partition]) -> Result<Vec<String>, Error> {
        let Some(list) = self.partition.clone().or_else(|| setting("SBATCH_PARTITION")) else {
            return Ok(all.iter().filter(|it| it.is_default).map(|it| it.name.clone()).collect());
        };
        let known = |name: &str| all.iter().find(|it| it.name == name).ok_or_else(|| unknown(name, all));
        list.split(',').map(|name| Ok(known(name.trim())?.name.clone())).collect()
    }

    /// Asks Slurm about the partitions that `tasks` need. An error comes with the task that is at fault, if one is.
    pub fn survey(self, tasks: &Workload) -> Result<Survey, (Option<TaskId>, Error)> {
        let all = client::partitions().map_err(|error| (None, unreachable(error)))?;
        let (own, mut used) = (self.own_partitions(&all).map_err(|error| (None, error))?, BTreeSet::new());
        for task in tasks.ids() {
            match &tasks.constraint(task).partitions[..] {
                [] if own.is_empty() => {
                    let cure = Vec::from_iter(all.iter().map(|it| it.name.as_str())).join(", ");
                    return Err((
                        None,
                        Error::input("Slurm has no default partition", format!("give --partition: {cure}")),
                    ));
                }
                [] => used.extend(&own),
                named if all.iter().any(|it| named.contains(&it.name)) => used.extend(named),
                [first, ..] => return Err((Some(task), unknown(first, &all))),
            }
        }
        let partitions: Vec<_> = all.iter().filter(|it| used.contains(&it.name)).cloned().collect();
        let mut nodes = client::nodes().map_err(|error| (None, unreachable(error)))?;
        nodes.retain(|node| node.partitions.iter().any(|name| used.contains(name)));
        let needs_default = tasks.shapes().iter().any(|shape| shape.request[Resource::Memory] == 0)
            && partitions.iter().any(|partition| !partition.has_default_memory)
            && ["NODE", "CPU", "GPU"].iter().all(|unit| setting(&format!("SBATCH_MEM_PER_{unit}")).is_none());
        let default_memory_is_all =
            needs_default && client::default_memory_is_all().map_err(|error| (None, unreachable(error)))?;
        Ok(Survey { site: self, partitions, own, nodes, default_memory_is_all })
    }
}

impl Survey {
    /// The partitions of a task that names none.
    pub fn own_partitions(&self) -> &[String] {
        &self.own
    }

    /// The nodes, all space-shared. With `described`, only those that it names: it gives their speed and power, and may
    /// lower their size.
    pub fn cluster(&self, described: Option<&Cluster>) -> Result<Cluster, Error> {
        let unusable = |error| Error::input(format!("Slurm's nodes make no cluster: {error}"), "check `sinfo -N`");
        let mut cluster = ClusterBuilder::default();
        let mut add = |node: &Node, spec, resources| {
            let attributes = NodeAttributes { partitions: node.partitions.clone(), resources, ..Default::default() };
            cluster.add_with(&node.name, 1, spec, attributes).map_err(unusable)
        };
        let Some(file) = described else {
            let spec = |node: &Node| MachineSpec { capacity: node.has, ..MachineSpec::with_cores(1.0) };
            self.nodes.iter().try_for_each(|node| add(node, spec(node), Default::default()))?;
            return cluster.build().map_err(unusable);
        };
        for machine in file.ids() {
            let (name, stated) = (file.name(machine), file.spec(machine));
            let Some(node) = self.nodes.iter().find(|node| node.name == name) else {
                let cure = did_you_mean(name, self.nodes.iter().map(|node| node.name.as_str()));
                let cause = format!("the cluster file names `{name}`, which is no node of the run's partitions");
                return Err(Error::input(cause, cure));
            };
            let capacity = stated.capacity.least(&node.has);
            // Slurm knows nothing of named resources, so only the file has them.
            let spec = MachineSpec { capacity, sharing: Sharing::Space, switchable: false, ..*stated };
            add(node, spec, file.attributes(machine).resources.clone())?;
        }
        cluster.build().map_err(unusable)
    }
}

/// The request as Slurm can grant it: whole cores, MiB and GPUs on each machine.
pub fn rounded_up(mut shape: Shape) -> Shape {
    let machines = if let Span::Exactly(machines) = shape.span { u64::from(machines) } else { 1 };
    for resource in [Resource::Cores, Resource::Memory, Resource::Gpus] {
        shape.request[resource] = shape.request[resource].next_multiple_of(Amounts::ticks(resource, 1.0) * machines);
    }
    shape
}
