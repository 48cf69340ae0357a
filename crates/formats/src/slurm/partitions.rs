//! Which nodes the partitions of slurm.conf have, and how long their jobs may run.

use std::collections::HashMap;

use super::conf::{ASK_SLURM, Conf, ConfLine, Subject};
use super::hostlist::HostList;
use super::nodes::Nodes;
use super::values::{is_blank, period};
use crate::cluster::partition_names;
use crate::error::quoted;
use crate::{Error, Problem};

/// The most nodes that all partitions and sets may list between them.
const MAX_LISTED: usize = 10_000_000;

/// The longest name of a partition, of which each of its nodes may get a copy.
const MAX_NAME: usize = 100;

/// Each node with each of its partitions, in order.
pub(super) struct Partitions<'a>(Vec<(u32, &'a str)>);

/// Spells out lists of nodes, within the limit.
struct Lister<'a> {
    nodes: &'a Nodes<'a>,
    /// Sets of nodes by name.
    sets: HashMap<&'a str, Vec<u32>>,
    listed: usize,
    /// Whether the nodes are as scontrol prints them, which leaves out those that are not there yet.
    is_printed: bool,
}

impl Lister<'_> {
    fn count(listed: &mut usize, more: usize) -> Result<(), Problem> {
        *listed += more;
        if *listed > MAX_LISTED {
            let cause = format!("the partitions and sets list more nodes than the limit of {MAX_LISTED}");
            return Err(Problem::new(cause, "check their ranges"));
        }
        Ok(())
    }

    fn nodes(&mut self, record: &ConfLine) -> Result<Vec<u32>, Problem> {
        let text = record.settings.text("Nodes");
        if text.eq_ignore_ascii_case("all") {
            Self::count(&mut self.listed, self.nodes.names.count())?;
            return Ok((0..self.nodes.names.count() as u32).collect());
        }
        let (list, mut nodes) = (HostList::parse(if is_blank(text) { "" } else { text })?, Vec::new());
        Self::count(&mut self.listed, list.count)?;
        list.try_for_each(|name| {
            if let Some(node) = self.nodes.names.find(name) {
                nodes.push(node);
            } else if let Some(set) = self.sets.get(name) {
                Self::count(&mut self.listed, set.len())?;
                nodes.extend(set);
            } else if !self.is_printed && self.nodes.future.find(name).is_none() {
                let cause = format!("{} is not among the nodes", quoted(name));
                return Err(Problem::new(cause, "add its `NodeName` line, take it off this list").or(ASK_SLURM));
            }
            Ok::<(), Problem>(())
        })?;
        Ok(nodes)
    }

    /// The nodes of a set: those that it lists, and those that have its feature.
    fn set(&mut self, record: &ConfLine) -> Result<Vec<u32>, Problem> {
        let (mut nodes, feature, mut first) = (self.nodes(record)?, record.settings.text("Feature"), 0);
        if feature.is_empty() {
            return Ok(nodes);
        }
        Self::count(&mut self.listed, self.nodes.names.count())?;
        for (group, count) in self.nodes.groups() {
            let lists = ["Feature", "Features"].map(|key| group.settings.text(key));
            if lists.iter().flat_map(|list| list.split(',')).any(|own| own == feature) {
                nodes.extend(first..first + count as u32);
            }
            first += count as u32;
        }
        Ok(nodes)
    }
}

impl<'a> Partitions<'a> {
    pub(super) fn of(conf: &'a Conf, nodes: &Nodes<'_>) -> Result<Self, Error> {
        let is_printed = nodes.groups().all(|(record, _)| record.settings.has("CPUTot"));
        let (mut lister, mut members) = (Lister { nodes, sets: HashMap::new(), listed: 0, is_printed }, Vec::new());
        for set in conf.about(Subject::Set) {
            let nodes = lister.set(set).map_err(|problem| set.place.fail(problem))?;
            lister.sets.insert(&set.name, nodes);
        }
        for partition in conf.about(Subject::Partition) {
            if partition.name.len() > MAX_NAME {
                let cause = format!("the partition's name is over the limit of {MAX_NAME} bytes");
                return Err(partition.place.fail(Problem::new(cause, "shorten it")));
            }
            if !partition_names(&partition.name).eq([partition.name.as_str()]) {
                let cause = format!("{} cannot stand in a list of partitions", quoted(&partition.name));
                return Err(partition.place.fail(Problem::new(cause, "give it a name without commas or spaces")));
            }
            let nodes = lister.nodes(partition).map_err(|problem| partition.place.fail(problem))?;
            members.extend(nodes.into_iter().map(|node| (node, partition.name.as_str())));
        }
        members.sort_unstable();
        members.dedup();
        Ok(Self(members))
    }

    /// The partitions that have this node.
    pub(super) fn with(&self, node: usize) -> impl Iterator<Item = &'a str> {
        let rest = &self.0[self.0.partition_point(|&(other, _)| (other as usize) < node)..];
        rest.iter().take_while(move |&&(other, _)| other as usize == node).map(|&(_, name)| name)
    }
}

/// The `MaxTime` of a partition in seconds; infinite if it has none.
pub(super) fn time_limit(partition: &ConfLine) -> Result<f64, Error> {
    let read = |text: &str| (!is_blank(text) && text != "-1").then(|| period(text)).transpose();
    Ok(partition.settings.get("MaxTime", read)?.filter(|&seconds| seconds > 0.0).unwrap_or(f64::INFINITY))
}
