//! What a task asks of Slurm, as options for `sbatch`.

use loadloom_core::{Amounts, Cluster, MachineId, Resource};

use super::Survey;
use super::answers::{Node, Partition};
use crate::Launch;
use crate::definition::digest;

#[derive(Clone, Debug)]
pub(super) struct Request {
    /// All but the choice of nodes.
    options: Vec<String>,
    /// Equal for requests that the same job can serve.
    pub(super) class: String,
    /// The machines that the policy chose, with what the job would hold of each.
    pub(super) shares: Vec<(MachineId, Amounts)>,
    /// Whether no other machines will do.
    pub(super) is_fixed: bool,
    pub(super) has_one_partition: bool,
    /// The seconds after which Slurm ends the job, as far as that is known.
    pub(super) time_limit: Option<f64>,
}

/// The options for a job's size. Slurm cannot be told unequal shares, only to spread the whole over the nodes.
fn size(shares: &[(MachineId, Amounts)]) -> impl Iterator<Item = String> {
    let each = |resource| shares.iter().map(move |(_, share)| share.get(resource));
    let [cores, memory, gpus] = [Resource::Cores, Resource::Memory, Resource::Gpus].map(each);
    let options = if shares.windows(2).all(|pair| pair[0].1 == pair[1].1) {
        let [cores, memory, gpus] = [cores, memory, gpus].map(|shares| shares.fold(0.0, f64::max).ceil());
        let spread = [("--nodes=", shares.len() as f64), ("--ntasks-per-node=", 1.0)];
        [&spread[..], &[("--cpus-per-task=", cores), ("--mem=", memory), ("--gres=gpu:", gpus)]].concat()
    } else {
        let [cores, memory, gpus] = [cores, memory, gpus].map(|shares| shares.sum::<f64>().round());
        vec![("--ntasks=", cores), ("--mem-per-cpu=", (memory / cores).floor().max(memory.min(1.0))), ("--gpus=", gpus)]
    };
    options.into_iter().filter(|&(_, value)| value > 0.0).map(|(option, value)| format!("{option}{value}"))
}

fn is_in(node: &Node, partitions: &[&Partition]) -> bool {
    partitions.iter().any(|partition| node.partitions.contains(&partition.name))
}

/// The MiB for each core that leave room for a job on every core of any of these nodes.
fn fair_share<'a>(nodes: impl Iterator<Item = &'a Node>) -> Option<f64> {
    let sized = nodes.filter(|node| node.has[Resource::Memory] != Amounts::UNLIMITED);
    let shares = sized.map(|node| (node.has.get(Resource::Memory) / node.has.get(Resource::Cores).max(1.0)).floor());
    shares.reduce(f64::min).map(|share| share.max(1.0))
}

impl Request {
    pub(super) fn of(launch: &Launch, survey: &Survey, cluster: &Cluster) -> Self {
        let asked = launch.time_limit.map(|seconds| (seconds / 60.0).ceil().clamp(1.0, 5e7) * 60.0);
        let mut partitions: Vec<_> =
            survey.partitions.iter().filter(|it| launch.partitions.contains(&it.name)).collect();
        let is_long_enough = |it: &&Partition| it.max_time.zip(asked).is_none_or(|(most, asked)| asked <= most);
        if partitions.iter().any(is_long_enough) {
            partitions.retain(is_long_enough);
        }
        let nodes = || survey.nodes.iter().filter(|node| is_in(node, &partitions));
        let (mut shares, mut options) = (launch.shares.clone(), Vec::from_iter(size(&launch.shares)));
        if survey.default_memory_is_all
            && shares.iter().all(|(_, share)| share[Resource::Memory] == 0)
            && partitions.iter().any(|partition| !partition.has_default_memory)
            && let Some(memory) = fair_share(nodes())
        {
            options.push(format!("--mem-per-cpu={memory}"));
            for (_, share) in &mut shares {
                share[Resource::Memory] = Amounts::ticks(Resource::Memory, memory * share.get(Resource::Cores));
            }
        }
        let names = Vec::from_iter(partitions.iter().map(|partition| partition.name.as_str()));
        options.push(format!("--partition={}", names.join(",")));
        options.extend(asked.map(|seconds| format!("--time={}", seconds / 60.0)));
        options.extend(survey.site.account.as_ref().map(|account| format!("--account={account}")));
        if cluster.count() < survey.nodes.len() {
            let others = nodes().map(|node| node.name.as_str()).filter(|name| cluster.find(name).is_none());
            let others = others.collect::<Vec<_>>().join(",");
            options.extend((!others.is_empty()).then(|| format!("--exclude={others}")));
        }
        let default_time = || partitions.iter().filter_map(|partition| partition.default_time).reduce(f64::min);
        let (has_one_partition, time_limit) = (partitions.len() == 1, asked.or_else(default_time));
        let (class, is_fixed) = (String::new(), launch.is_fixed);
        let mut request = Self { options, class, shares, is_fixed, has_one_partition, time_limit };
        request.class = digest(request.options(is_fixed, cluster).iter().map(String::as_str));
        request
    }

    /// With `pinned`, the job is for the nodes that the policy chose.
    pub(super) fn options(&self, pinned: bool, cluster: &Cluster) -> Vec<String> {
        let nodes: Vec<_> = self.shares.iter().map(|&(machine, _)| cluster.name(machine)).collect();
        let pin = [format!("--nodelist={}", nodes.join(",")), format!("--nodes={}", nodes.len())];
        self.options.iter().cloned().chain(pin.into_iter().filter(|_| pinned)).collect()
    }

    pub(super) fn machines(&self) -> impl Iterator<Item = MachineId> + '_ {
        self.shares.iter().map(|&(machine, _)| machine)
    }
}
