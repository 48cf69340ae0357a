//! The nodes that `sinfo` lists. It names a node once for each of its partitions, and this makes one definition of each.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::rc::Rc;

use loadloom_core::{MAX_MACHINES, Symbols};

use super::conf::{Conf, ConfLine, GROUP_KEYS, MAX_RECORDS, NODE_KEYS, Subject};
use super::hostlist::HostList;
use super::settings::{Place, Settings};
use super::values::is_blank;
use crate::error::quoted;
use crate::loaded::too_large;
use crate::{Notes, Problem};

/// The command that lists all that a replay reads, and cuts nothing short.
pub(super) const ASK_SINFO: &str = "run `sinfo -N -o '%N|%R|%c|%m|%G|%f|%l|%T'`";

/// Nodes that are alike, with their values as sinfo prints them.
#[derive(Default)]
pub(super) struct Group<'a> {
    pub(super) names: Cow<'a, str>,
    pub(super) partitions: Cow<'a, str>,
    pub(super) time_limit: Cow<'a, str>,
    pub(super) cpus: Cow<'a, str>,
    pub(super) memory: Cow<'a, str>,
    pub(super) kept_memory: Cow<'a, str>,
    pub(super) tres: Cow<'a, str>,
    pub(super) gres: Cow<'a, str>,
    pub(super) features: Cow<'a, str>,
    pub(super) state: Cow<'a, str>,
    pub(super) weight: Cow<'a, str>,
}

pub(super) struct NodeList {
    pub(super) notes: Notes,
    file: Rc<str>,
    names: Symbols,
    /// How often a node has been named.
    mentions: usize,
    nodes: Vec<ConfLine>,
    /// Each partition, with the list of its nodes.
    partitions: BTreeMap<String, (ConfLine, String)>,
}

impl NodeList {
    pub(super) fn new(file: &str) -> Self {
        Self {
            notes: Notes::default(),
            file: file.into(),
            names: Symbols::default(),
            mentions: 0,
            nodes: Vec::new(),
            partitions: BTreeMap::new(),
        }
    }

    pub(super) fn add(&mut self, group: &Group<'_>, line: u64) -> Result<(), Problem> {
        let (list, place) = (HostList::parse(&group.names)?, Place { file: Rc::clone(&self.file), line });
        let partitions =
            || group.partitions.split(',').map(|name| name.trim_end_matches('*')).filter(|name| !is_blank(name));
        self.mentions += list.count * partitions().count().max(1);
        if list.count == 0 {
            return Ok(());
        } else if self.mentions > MAX_MACHINES || self.nodes.len() + self.partitions.len() >= MAX_RECORDS {
            let cause = format!(
                "the list is over the limit of {MAX_RECORDS} rows, or of {MAX_MACHINES} nodes in all partitions"
            );
            return Err(Problem::new(cause, "check its ranges"));
        } else if let Some(least) = [&group.cpus, &group.memory].into_iter().find(|text| text.ends_with('+')) {
            let cause = format!("the nodes {} differ in size: {} is the least", quoted(&group.names), quoted(least));
            return Err(Problem::new(cause, ASK_SINFO));
        } else if let Some(size) = [&group.cpus, &group.memory].into_iter().find(|text| text.contains('.')) {
            return Err(Problem::new(format!("{} is no whole number", quoted(size)), "write it without separators"));
        } else if is_blank(&group.cpus) {
            return Err(Problem::new(format!("{} has no count of CPUs", quoted(&group.names)), ASK_SINFO));
        }
        let define = |subject, name: &str, keys, pairs: &[(&str, &str)]| {
            let mut settings = Settings::of(keys);
            pairs
                .iter()
                .filter(|(_, value)| !value.is_empty())
                .for_each(|(key, value)| _ = settings.offer(key, value, &place));
            ConfLine { subject, name: name.to_owned(), place: place.clone(), main_line: line, settings }
        };
        let mut unseen = String::new();
        list.try_for_each(|name| {
            let known = self.names.count();
            if self.names.intern(name).map_err(|_| too_large())? as usize == known {
                unseen.extend([name, ","]);
            }
            Ok::<(), Problem>(())
        })?;
        let pairs = [
            ("CPUTot", &*group.cpus),
            ("CfgTRES", &group.tres),
            ("RealMemory", &group.memory),
            ("MemSpecLimit", &group.kept_memory),
            ("Gres", &group.gres),
            ("Features", &group.features),
            ("State", if group.state.starts_with("futr") { "FUTURE" } else { &group.state }),
            ("Weight", &group.weight),
        ];
        self.nodes.extend((!unseen.is_empty()).then(|| define(Subject::Nodes, &unseen, NODE_KEYS, &pairs)));
        for name in partitions() {
            let partition =
                || (define(Subject::Partition, name, GROUP_KEYS, &[("MaxTime", &group.time_limit)]), String::new());
            self.partitions.entry(name.to_owned()).or_insert_with(partition).1.extend([&group.names, ","]);
        }
        Ok(())
    }

    pub(super) fn into_conf(self) -> (Conf, Notes) {
        let partitions = self.partitions.into_values().map(|(mut partition, nodes)| {
            partition.settings.offer("Nodes", &nodes, &partition.place);
            partition
        });
        (Conf::of(self.nodes.into_iter().chain(partitions).collect()), self.notes)
    }
}
