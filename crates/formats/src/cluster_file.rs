//! A cluster as it was read, and which of its machines a replay has.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use loadloom_core::{Amounts, Cluster, ClusterRules, HostPlacer, HostTerms, MachineId, Resource};

use crate::error::quoted;
use crate::slurm::hostlist::machines_in;
use crate::vms;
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
    /// The machines on which `workload` would run. If it brings its own VMs and this file has none, they are those, with
    /// this file's machines as their hosts.
    pub fn machines_for(&self, workload: &WorkloadFile) -> Result<Arc<Cluster>, Error> {
        let own = workload.own_cluster.as_ref().map(|(own, _)| own).filter(|own| own.hosts().is_some());
        let Some(own) = own.filter(|_| self.cluster.hosts().is_none()) else { return Ok(Arc::clone(&self.cluster)) };
        let hosts = self.without_down(|_| false)?;
        // A machine that is no host by its role does not say whether it states its speed.
        let plain =
            |host| HostTerms { speed: Some(hosts.spec(host).speed).filter(|&it| it != 1.0), ..HostTerms::default() };
        let terms = hosts.ids().map(|host| self.notes.host_terms.get(host.index()).copied().unwrap_or(plain(host)));
        let placer = HostPlacer::new(Cluster::clone(&hosts), terms.collect());
        vms::hosts::on_demand(Cluster::clone(own), placer).map(Arc::new).map_err(|problem| problem.at(&self.name, None))
    }

    /// The machines that a replay of `workload` has. Those that are down are left out, unless its tasks ran on them or
    /// `has_events` holds.
    pub fn working(
        &self,
        workload: &WorkloadFile,
        has_events: impl Fn(MachineId) -> bool,
    ) -> Result<Arc<Cluster>, Error> {
        let all = self.machines_for(workload)?;
        if !Arc::ptr_eq(&all, &self.cluster) {
            return Ok(all);
        }
        let mut unused: HashSet<&str> = self.notes.down.iter().map(|&machine| self.cluster.name(machine)).collect();
        for list in workload.workload.logged_nodes().symbols().iter() {
            if unused.is_empty() {
                break;
            }
            machines_in(list, &self.cluster)
                .into_iter()
                .for_each(|machine| _ = unused.remove(self.cluster.name(machine)));
        }
        if workload.format == Format::Sacct || workload.workload.logged_wait_count() > 0 {
            self.keep_needed(workload, &mut unused);
        }
        let working =
            self.without_down(|machine| !unused.contains(self.cluster.name(machine)) || has_events(machine))?;
        Ok(self
            .rules_for(workload)
            .map_or(Arc::clone(&working), |rules| Arc::new(Cluster::clone(&working).with_rules(rules))))
    }

    /// The seconds by which a collected cluster's times are moved, for a workload of another period.
    fn shift(&self, workload: &WorkloadFile) -> Option<f64> {
        let (tasks, own, until) = (&workload.workload, self.notes.first_submit?, self.cluster.rules().collected?);
        let (first, last) = (tasks.submit(tasks.arrival(tasks.carried_over_count())?), tasks.submit_range().1);
        (last < own || first > until).then_some(first - own)
    }

    /// Says so, if they are moved.
    pub fn shift_note(&self, workload: &WorkloadFile) -> Option<String> {
        let rules = self.cluster.rules();
        self.shift(workload).filter(|_| rules.reservations.len() + rules.outages.len() > 0)?;
        let moved = "its reservations and outages are moved so that the first submits of the two coincide";
        Some(format!("{} is of another period than the workload, so {moved}", self.name))
    }

    /// The rules under which `workload` runs on these machines, if they are not just the file's. Past use belongs to the
    /// workload, and so does all else that it was collected with and that this file lacks.
    fn rules_for(&self, workload: &WorkloadFile) -> Option<ClusterRules> {
        let given = self.cluster.rules();
        let own =
            workload.own_cluster.as_ref().map(|(cluster, _)| cluster.rules()).filter(|own| own.collected.is_some());
        if given.collected.is_none() {
            let mut rules = ClusterRules { is_trial: true, ..own?.clone() };
            if given.configuration.scheduler.is_some() {
                rules.configuration = given.configuration.clone();
            } else if !given.configuration.partitions.is_empty() {
                rules.configuration.partitions.clone_from(&given.configuration.partitions);
                rules.configuration.node_weights.clone_from(&given.configuration.node_weights);
            }
            return Some(rules);
        }
        // A folder that is being read has no cluster of its own yet.
        if own.is_none() && workload.format == Format::SlurmFolder {
            return None;
        }
        let (mut rules, associations) = (given.clone(), own.iter().flat_map(|own| &own.associations));
        rules.is_trial = own.is_some_and(|own| (own.collected, own.booted) != (given.collected, given.booted));
        let used: BTreeMap<_, _> =
            associations.map(|it| ([&it.account, &it.user, &it.partition], it.past_use)).collect();
        for it in &mut rules.associations {
            it.past_use = used.get(&[&it.account, &it.user, &it.partition]).copied().unwrap_or(0.0);
        }
        let reserved = rules.reservations.iter_mut().flat_map(|it| [&mut it.known_from, &mut it.from, &mut it.until]);
        let out = rules.outages.iter_mut().flat_map(|it| [&mut it.from, &mut it.until]);
        let shift = self.shift(workload).unwrap_or(0.0);
        reserved.chain(out).chain(&mut rules.booted).chain(&mut rules.collected).for_each(|time| *time += shift);
        Some(rules)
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
