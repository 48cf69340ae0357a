//! A cluster as it was read, and which of its machines a replay has.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use loadloom_core::{Amounts, Cluster, MachineId, Resource};

use crate::error::quoted;
use crate::slurm::hostlist::HostList;
use crate::{Error, Format, Notes, Problem, WorkloadFile};

/// A cluster, as read from a file.
#[derive(Clone, Debug)]
pub struct ClusterFile {
    /// The file's name in messages.
    pub name: String,
    /// Its format.
    pub format: Format,
    /// The machines.
    pub cluster: Arc<Cluster>,
    /// What the reader has to say.
    pub notes: Notes,
}

impl ClusterFile {
    /// The machines that a replay of `workload` has. Those that are down are left out, unless its tasks ran on them or
    /// `has_events` holds.
    pub fn working(
        &self,
        workload: &WorkloadFile,
        has_events: impl Fn(MachineId) -> bool,
    ) -> Result<Arc<Cluster>, Error> {
        let mut unused: HashSet<&str> = self.notes.down.iter().map(|&machine| self.cluster.name(machine)).collect();
        let lists = &workload.notes.node_lists;
        for nth in 0..lists.count() {
            if unused.is_empty() {
                break;
            }
            let list = HostList::parse(lists.get(nth as u32)).ok().filter(|list| list.count <= self.cluster.count());
            list.iter().for_each(|list| list.for_each(|name| _ = unused.remove(name)));
        }
        if workload.format == Format::Sacct || workload.workload.logged_wait_count() > 0 {
            self.keep_needed(workload, &mut unused);
        }
        self.without_down(|machine| !unused.contains(self.cluster.name(machine)) || has_events(machine))
    }

    /// A logged job that its partitions cannot hold without their `unused` machines has run on those.
    fn keep_needed(&self, log: &WorkloadFile, unused: &mut HashSet<&str>) {
        let (tasks, cluster, mut largest) = (&log.workload, &self.cluster, BTreeMap::new());
        for task in tasks.ids().filter(|_| !unused.is_empty()) {
            let most = largest.entry(&tasks.constraint(task).partitions).or_insert(Amounts::ZERO);
            *most = most.most(&tasks.shape(task).request);
        }
        for (partitions, most) in largest {
            let is_member = |&machine: &MachineId| {
                let own = &cluster.attributes(machine).partitions;
                partitions.is_empty() || own.is_empty() || own.iter().any(|name| partitions.contains(name))
            };
            let members = || cluster.ids().filter(is_member);
            let is_short = |resource: Resource| {
                let working = members().filter(|&machine| !unused.contains(cluster.name(machine)));
                working.map(|machine| cluster.spec(machine).capacity.get(resource)).sum::<f64>() < most.get(resource)
            };
            if [Resource::Cores, Resource::Gpus].into_iter().any(is_short) {
                members().for_each(|machine| _ = unused.remove(cluster.name(machine)));
            }
        }
    }

    /// Says how many machines are down, if any are, where the workload is not known.
    pub fn down_count_note(&self) -> Option<String> {
        let count = Some(self.notes.down.len()).filter(|&count| count > 0)?;
        let rule = "a replay leaves them out, unless its log shows jobs there";
        Some(format!("{}: {count} of the nodes are down or drained; {rule}", self.name))
    }

    /// Says which machines `working` leaves out, if any.
    pub fn down_note(&self, working: &Cluster) -> Option<String> {
        let names = self.notes.down.iter().map(|&machine| self.cluster.name(machine));
        let mut gone = names.filter(|name| working.find(name).is_none());
        let first = quoted(gone.next()?);
        let nodes = match gone.count() {
            0 => format!("the node {first} is"),
            more => format!("the nodes {first} and {more} more are"),
        };
        Some(format!("{}: {nodes} down or drained, and left out: no NodeList shows a job there", self.name))
    }

    /// The machines that are not down, and those for which `keep` holds.
    pub fn without_down(&self, keep: impl Fn(MachineId) -> bool) -> Result<Arc<Cluster>, Error> {
        let works = |machine| self.notes.down.binary_search(&machine).is_err() || keep(machine);
        if self.notes.down.iter().copied().all(works) {
            return Ok(Arc::clone(&self.cluster));
        }
        let cure =
            "change their `State` in the file, or add NodeList to the dump of sacct to show that jobs ran on them";
        let none = |_| Problem::new("every node is down or drained", cure).at(&self.name, None);
        self.cluster.only(works).map(Arc::new).map_err(none)
    }
}
