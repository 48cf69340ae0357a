//! Which nodes the partitions of slurm.conf have.

use std::collections::HashMap;

use loadloom_core::Symbols;

use super::hostlist::HostList;
use super::nodes::{Record, Subject};
use super::values::is_blank;
use crate::cluster::partition_names;
use crate::error::quoted;
use crate::{Error, Notes, Problem};

/// The most nodes that all partitions and sets may list between them.
const MAX_LISTED: usize = 10_000_000;

/// The longest name of a partition, of which each of its nodes may get a copy.
const MAX_NAME: usize = 100;

/// Each node with each of its partitions, in order.
pub(super) struct Partitions<'a>(Vec<(u32, &'a str)>);

/// Spells out lists of nodes, within the limit.
struct Lister<'a> {
    names: &'a Symbols,
    /// Sets of nodes by name.
    sets: HashMap<&'a str, Vec<u32>>,
    listed: usize,
    /// The first name that is no node's.
    unknown: Option<(String, u64)>,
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

    fn nodes(&mut self, record: &Record) -> Result<Vec<u32>, Problem> {
        let text = record.settings.text("Nodes");
        if text.eq_ignore_ascii_case("all") {
            Self::count(&mut self.listed, self.names.count())?;
            return Ok((0..self.names.count() as u32).collect());
        }
        let (list, mut nodes) = (HostList::parse(if is_blank(text) { "" } else { text })?, Vec::new());
        Self::count(&mut self.listed, list.count)?;
        list.try_for_each(|name| {
            if let Some(node) = self.names.find(name) {
                nodes.push(node);
            } else if let Some(set) = self.sets.get(name) {
                Self::count(&mut self.listed, set.len())?;
                nodes.extend(set);
            } else {
                self.unknown.get_or_insert_with(|| (quoted(name), record.line));
            }
            Ok::<(), Problem>(())
        })?;
        Ok(nodes)
    }

    /// The nodes of a set: those that it lists, and those that have its feature.
    fn set(&mut self, record: &Record, defined_by: &[&Record]) -> Result<Vec<u32>, Problem> {
        let (mut nodes, feature, mut first) = (self.nodes(record)?, record.settings.text("Feature"), 0);
        if feature.is_empty() {
            return Ok(nodes);
        }
        Self::count(&mut self.listed, defined_by.len())?;
        for alike in defined_by.chunk_by(|a, b| a.line == b.line) {
            let lists = ["Feature", "Features"].map(|key| alike[0].settings.text(key));
            if lists.iter().flat_map(|list| list.split(',')).any(|own| own == feature) {
                nodes.extend(first..first + alike.len() as u32);
            }
            first += alike.len() as u32;
        }
        Ok(nodes)
    }
}

impl<'a> Partitions<'a> {
    /// `names` are the nodes, and `defined_by` has the definition of each.
    pub(super) fn of(
        file: &str,
        records: &'a [Record],
        names: &Symbols,
        defined_by: &[&Record],
        notes: &mut Notes,
    ) -> Result<Self, Error> {
        let (mut lister, mut members) = (Lister { names, sets: HashMap::new(), listed: 0, unknown: None }, Vec::new());
        let about = |subject| records.iter().filter(move |record| record.subject == subject);
        for set in about(Subject::Set) {
            let nodes = lister.set(set, defined_by).map_err(|problem| problem.at(file, set.line))?;
            lister.sets.insert(&set.name, nodes);
        }
        for partition in about(Subject::Partition) {
            if partition.name.len() > MAX_NAME {
                let cause = format!("the partition's name is over the limit of {MAX_NAME} bytes");
                return Err(Problem::new(cause, "shorten it").at(file, partition.line));
            }
            if !partition_names(&partition.name).eq([partition.name.as_str()]) {
                let cause = format!("{} cannot stand in a list of partitions", quoted(&partition.name));
                return Err(Problem::new(cause, "give it a name without commas or spaces").at(file, partition.line));
            }
            let nodes = lister.nodes(partition).map_err(|problem| problem.at(file, partition.line))?;
            members.extend(nodes.into_iter().map(|node| (node, partition.name.as_str())));
        }
        if let Some((name, line)) = lister.unknown {
            notes.warn(file, line, format!("{name} is not among the nodes, and is left out with any others like it"));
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
