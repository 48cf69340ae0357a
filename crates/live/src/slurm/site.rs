//! The nodes of a partition as a cluster, and the arguments that send a job to them.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use loadloom_core::{
    Amounts, Cluster, ClusterBuilder, MachineSpec, NodeAttributes, Resource, Shape, Sharing, Span, did_you_mean,
};

use super::answers::Node;
use super::client;
use crate::{Error, Launch};

/// Where and how to submit.
#[derive(Clone, Debug)]
pub struct Site {
    /// Slurm's default if `None`.
    pub partition: Option<String>,
    /// The user's default if `None`.
    pub account: Option<String>,
    /// How long a job may be pending before its task is placed anew.
    pub patience: Duration,
}

impl Site {
    pub(super) fn includes(&self, node: &Node) -> bool {
        let named = |partition: &String| node.partition.trim_end_matches('*') == partition;
        self.partition.as_ref().map_or(node.partition.ends_with('*'), named)
    }

    /// The partition's nodes, all space-shared. With `described`, only those that it names: it gives their speed and
    /// power, and may lower their size. From then on, the partition has its name even if it is the default.
    pub fn discover(&mut self, described: Option<&Cluster>) -> Result<Cluster, Error> {
        let cure = "run this where `sinfo` works, such as on the cluster's login node";
        let all = client::nodes().map_err(|error| Error::run(format!("cannot reach Slurm: {error}"), cure))?;
        let nodes: Vec<&Node> = all.iter().filter(|node| self.includes(node)).collect();
        if nodes.is_empty() {
            let mut known: Vec<&str> = all.iter().map(|node| node.partition.trim_end_matches('*')).collect();
            known.sort_unstable();
            known.dedup();
            return Err(match &self.partition {
                Some(name) => Error::input(format!("Slurm has no partition `{name}`"), did_you_mean(name, known)),
                None => {
                    Error::input("Slurm has no default partition", format!("give --partition: {}", known.join(", ")))
                }
            });
        }
        self.partition = Some(nodes[0].partition.trim_end_matches('*').to_owned());
        let bare =
            |node: &&Node| Ok((node.name.clone(), MachineSpec { capacity: node.has, ..MachineSpec::with_cores(1.0) }));
        let machines: Vec<_> = match described {
            Some(file) => file.ids().map(|machine| narrowed(file.name(machine), file.spec(machine), &nodes)).collect(),
            None => nodes.iter().map(bare).collect(),
        };
        let unusable = |error| Error::input(format!("Slurm's nodes make no cluster: {error}"), "check `sinfo -N`");
        // Slurm knows nothing of named resources, so only the file has them.
        let stated = |name: &str| described.and_then(|file| Some(file.attributes(file.find(name)?).resources.clone()));
        let named =
            |name: &str| NodeAttributes { resources: stated(name).unwrap_or_default(), ..NodeAttributes::default() };
        let mut cluster = ClusterBuilder::default();
        for machine in machines {
            let (name, spec) = machine?;
            cluster.add_with(&name, 1, spec, named(&name)).map_err(unusable)?;
        }
        cluster.build().map_err(unusable)
    }

    /// What `sbatch` gets. The command is an argument of the script, and so passes through no shell but its own.
    pub(super) fn arguments(&self, launch: &Launch, cluster: &Cluster, ticket: &Path, script: &Path) -> Vec<OsString> {
        let nodes: Vec<_> = launch.shares.iter().map(|&(machine, _)| cluster.name(machine)).collect();
        let options = [
            format!("--job-name={}", ticket.file_name().unwrap_or_default().display()),
            format!("--comment={}", launch.task.chars().filter(|c| !c.is_control()).take(200).collect::<String>()),
            format!("--nodelist={}", nodes.join(",")),
            format!("--nodes={}", nodes.len()),
        ];
        let fixed = ["--no-requeue", "--output=/dev/null", "--error=/dev/null"].map(String::from);
        let optional = [
            launch.time_limit.map(|seconds| format!("--time={}", (seconds / 60.0).ceil().clamp(1.0, 5e7))),
            self.partition.as_ref().map(|partition| format!("--partition={partition}")),
            self.account.as_ref().map(|account| format!("--account={account}")),
        ];
        let options = options.into_iter().chain(request(launch)).chain(fixed).chain(optional.into_iter().flatten());
        let script = [script.into(), ticket.into(), launch.command.clone().into()];
        let variables = launch.variables(cluster).map(|(name, value)| format!("{name}={value}").into());
        options
            .map(OsString::from)
            .chain(script)
            .chain(launch.output.clone().map(Into::into))
            .chain(variables)
            .collect()
    }
}

/// The options for a job's size. Slurm cannot be told unequal shares, only to spread the whole over the nodes.
fn request(launch: &Launch) -> impl Iterator<Item = String> {
    let each = |resource| launch.shares.iter().map(move |(_, share)| share.get(resource));
    let [cores, memory, gpus] = [Resource::Cores, Resource::Memory, Resource::Gpus].map(each);
    let options = if launch.shares.windows(2).all(|pair| pair[0].1 == pair[1].1) {
        let [cores, memory, gpus] = [cores, memory, gpus].map(|shares| shares.fold(0.0, f64::max).ceil());
        vec![("--ntasks-per-node=", 1.0), ("--cpus-per-task=", cores), ("--mem=", memory), ("--gres=gpu:", gpus)]
    } else {
        let [cores, memory, gpus] = [cores, memory, gpus].map(|shares| shares.sum::<f64>().round());
        vec![("--ntasks=", cores), ("--mem-per-cpu=", (memory / cores).floor().max(memory.min(1.0))), ("--gpus=", gpus)]
    };
    options.into_iter().filter(|&(_, value)| value > 0.0).map(|(option, value)| format!("{option}{value}"))
}

fn narrowed(name: &str, stated: &MachineSpec, nodes: &[&Node]) -> Result<(String, MachineSpec), Error> {
    let Some(node) = nodes.iter().find(|node| node.name == name) else {
        let cure = did_you_mean(name, nodes.iter().map(|node| node.name.as_str()));
        return Err(Error::input(format!("the cluster file names `{name}`, which is no node of the partition"), cure));
    };
    let capacity = stated.capacity.least(&node.has);
    Ok((name.to_owned(), MachineSpec { capacity, sharing: Sharing::Space, switchable: false, ..*stated }))
}

/// The request as Slurm can grant it: whole cores, MiB and GPUs on each machine.
pub fn rounded_up(mut shape: Shape) -> Shape {
    let machines = if let Span::Exactly(machines) = shape.span { u64::from(machines) } else { 1 };
    for resource in [Resource::Cores, Resource::Memory, Resource::Gpus] {
        shape.request[resource] = shape.request[resource].next_multiple_of(Amounts::ticks(resource, 1.0) * machines);
    }
    shape
}
