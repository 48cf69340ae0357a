//! The nodes in slurm.conf, or in what `scontrol show nodes` or `sinfo` prints, as a cluster.

use std::sync::Arc;

use loadloom_core::{Amounts, ClusterBuilder, ClusterRules, MachineSpec, NodeAttributes, Resource, Symbols};

use super::conf::{ASK_SLURM, Conf, ConfLine, Subject};
use super::node_list::NodeList;
use super::partitions::Partitions;
use super::settings::Settings;
use super::values::{self, tres};
use super::{features, json, scheduler, sinfo};
use crate::cluster::{explain, partition_names};
use crate::text::lines::Lines;
use crate::{ClusterFile, Error, Format, Notes, Problem};

/// What a node offers to jobs.
fn spec(node: &Settings, books_memory: bool) -> Result<MachineSpec, Error> {
    let count = |key| node.get(key, values::count);
    let or_one = |key| count(key).map(|count| count.unwrap_or(1.0));
    let sockets = or_one("Boards")? * or_one("SocketsPerBoard")?;
    let threads = or_one("ThreadsPerCore")?;
    let physical = sockets * or_one("CoresPerSocket")?;
    let all = count("CPUTot")?.or(count("CPUs")?).unwrap_or(physical * threads);
    // A site that does not schedule threads sets `CPUs` to the number of cores.
    let cpus_per_core = if all == physical { 1.0 } else { threads };
    let listed = node.get("CpuSpecList", |list| values::cores_of(list, threads as u64))?;
    let for_jobs = all - count("CoreSpecCount")?.or(listed).unwrap_or(0.0) * cpus_per_core;
    let cores = node.get("CfgTRES", |list| values::count(tres(list, "cpu")))?.unwrap_or(for_jobs);
    let mut spec = MachineSpec::with_cores(cores.clamp(1.0, Amounts::limit(Resource::Cores)));

    let listed = node.get("CfgTRES", |list| values::memory(tres(list, "mem")))?;
    // 1 MiB is what Slurm assumes of a node whose memory nobody has stated.
    let memory = node.get("RealMemory", values::memory)?.or(listed).filter(|&mib| mib > 1.0 && books_memory);
    if let Some(mib) = memory {
        let kept = node.get("MemSpecLimit", values::memory)?.unwrap_or(0.0);
        spec.capacity[Resource::Memory] = Amounts::ticks(Resource::Memory, (mib - kept).max(0.0));
    }
    let gpus = node.get("Gres", values::gres_gpus)?.or(node.get("CfgTRES", values::tres_gpus)?);
    spec.capacity[Resource::Gpus] =
        Amounts::ticks(Resource::Gpus, gpus.unwrap_or(0.0).min(Amounts::limit(Resource::Gpus)));
    Ok(spec)
}

/// Whether a state such as `IDLE+DRAIN` or `DOWN*` keeps new jobs off a node.
pub(super) fn is_down(state: &str) -> bool {
    const STATES: [&str; 8] = ["DOWN", "DRAIN", "DRAINED", "DRAINING", "DRNG", "FAIL", "FAILING", "FAILG"];
    let mut words = state.split(|c: char| !c.is_alphabetic() && c != '_');
    words.any(|word| STATES.iter().any(|down| down.eq_ignore_ascii_case(word)))
}

/// The nodes that a configuration defines.
#[derive(Default)]
pub(super) struct Nodes<'a> {
    pub(super) names: Symbols,
    /// The definition of each.
    defined_by: Vec<&'a ConfLine>,
    /// The names of those that are there only for the future.
    pub(super) future: Symbols,
}

impl<'a> Nodes<'a> {
    fn of(conf: &'a Conf, notes: &mut Notes) -> Result<Self, Error> {
        let mut nodes = Self::default();
        for (record, list) in conf.host_lists(Subject::Nodes)? {
            let is_future = record.settings.mentions("State", "FUTURE");
            let added = list.try_for_each(|name| {
                if is_future {
                    nodes.future.intern(name).map_err(drop)?;
                    notes.skip("a node that is there only for the future", record.main_line);
                } else if nodes.names.intern(name).map_err(drop)? as usize == nodes.defined_by.len() {
                    nodes.defined_by.push(record);
                } else {
                    notes.skip("a node that is already defined", record.main_line);
                }
                Ok(())
            });
            added.map_err(|()| record.place.fail(Problem::new("the names are over 4 GiB", "shorten them")))?;
        }
        Ok(nodes)
    }

    /// Each definition in order, with how many nodes it has.
    pub(super) fn groups(&self) -> impl Iterator<Item = (&'a ConfLine, usize)> {
        self.defined_by.chunk_by(|a, b| std::ptr::eq(*a, *b)).map(|alike| (alike[0], alike.len()))
    }

    /// Whether each node is down or drained.
    fn down(&self, conf: &Conf) -> Result<Vec<bool>, Error> {
        let own =
            |(record, count): (&ConfLine, usize)| std::iter::repeat_n(is_down(record.settings.text("State")), count);
        let mut down: Vec<bool> = self.groups().flat_map(own).collect();
        for (record, list) in conf.host_lists(Subject::DownNodes)? {
            if !record.settings.mentions("State", "UNKNOWN") {
                list.for_each(|name| self.names.find(name).into_iter().for_each(|node| down[node as usize] = true));
            }
        }
        Ok(down)
    }
}

fn definitions(lines: &mut Lines<'_>) -> Result<(Conf, Notes), Error> {
    let mut list = NodeList::new(lines.name());
    if lines.looks_like_json() {
        json::nodes(lines, &mut list)?;
    } else if sinfo::is_table(lines.preview()) {
        sinfo::read(lines, &mut list)?;
    } else {
        return Ok((Conf::read(lines)?, Notes::default()));
    }
    Ok(list.into_conf())
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<ClusterFile, Error> {
    read_with(lines, false)
}

/// `has_records` says whether the accounts and QOS are at hand.
pub(super) fn read_with(lines: &mut Lines<'_>, has_records: bool) -> Result<ClusterFile, Error> {
    let (file, (conf, mut notes)) = (lines.name(), definitions(lines)?);
    let nodes = Nodes::of(&conf, &mut notes)?;
    if nodes.defined_by.is_empty() {
        return Err(Problem::new("the file defines no nodes", ASK_SLURM).at(file, 1));
    }
    let mut configuration = scheduler::configuration(&conf)?;
    notes.scheduler = scheduler::baseline(&configuration);
    if !configuration.unmodelled.is_empty() {
        notes.warn(file, None, format!("a replay does not follow {}", configuration.unmodelled.join(", ")));
    }
    if !has_records && !configuration.needs_records.is_empty() {
        let keys = configuration.needs_records.join(", ");
        notes.warn(
            file,
            None,
            format!("a replay does not follow {keys}, unless its jobs are a folder from `loadloom collect`"),
        );
    }

    let partitions = Partitions::of(&conf, &nodes)?;
    let select = "SelectTypeParameters";
    let books_memory = !conf.global.has(select) || conf.global.mentions(select, "MEMORY");
    let (mut cluster, mut node) = (ClusterBuilder::default(), 0);
    for (ConfLine { settings, place, .. }, count) in nodes.groups() {
        let spec = spec(settings, books_memory)?;
        let stated = Some(settings.text("Partitions")).filter(|list| !values::is_blank(list));
        let listed = ["AvailableFeatures", "Features", "Feature"].map(|key| settings.text(key)).join(",");
        let features = features::of_node(&listed, settings.text("Gres"));
        let weight = settings.get("Weight", values::number)?.filter(|&weight| weight != 1.0);
        for _ in 0..count {
            let name = nodes.names.get(node as u32);
            configuration.node_weights.extend(weight.map(|weight| (name.to_owned(), weight as u32)));
            let attributes = match stated.filter(|_| count == 1) {
                Some(list) => NodeAttributes::in_partitions(partition_names(list)),
                None => NodeAttributes::in_partitions(partitions.with(node)),
            };
            let added = cluster.add_with(name, 1, spec, NodeAttributes { features: features.clone(), ..attributes });
            added.map_err(|error| place.fail(explain(error)))?;
            node += 1;
        }
    }
    let cluster = cluster.build().map_err(|error| explain(error).at(file, 1))?;
    let cluster = Arc::new(cluster.with_rules(ClusterRules { configuration, ..ClusterRules::default() }));
    notes.down = cluster.ids().zip(nodes.down(&conf)?).filter(|&(_, down)| down).map(|(node, _)| node).collect();
    notes.included.clone_from(&conf.included);
    Ok(ClusterFile { name: file.to_owned(), format: Format::SlurmNodes, cluster, notes })
}
