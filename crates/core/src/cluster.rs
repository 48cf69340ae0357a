//! The machines.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::index::sortable;
use crate::text::{Distinct, Symbols};
use crate::{
    Amounts, ClusterRules, Constraint, Hosts, Link, MachineId, NodeAttributes, Origin, Placement, Power, Rental,
    Resource, Sites, Way, Workload,
};

/// The most machines in a cluster.
pub const MAX_MACHINES: usize = 5_000_000;

/// How a machine shares itself among its tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sharing {
    /// A task holds its request until it ends; others wait.
    #[default]
    Space,
    /// Tasks start at once and slow each other down.
    Time,
}

/// Everything about a machine but its name.
#[derive(Clone, Copy, Debug)]
pub struct MachineSpec {
    /// What it has. Memory and I/O may be [`Amounts::UNLIMITED`].
    pub capacity: Amounts,
    /// What is in use by things that are not our tasks.
    pub background: Amounts,
    /// Work per second.
    pub speed: f64,
    /// The sharing that it starts with.
    pub sharing: Sharing,
    /// Whether a policy may change the sharing.
    pub switchable: bool,
    /// MiB/s of its network link; infinite if unlimited.
    pub bandwidth: f64,
    /// Seconds before data begins to flow over that link.
    pub latency: f64,
    /// What it draws and costs.
    pub power: Power,
    /// Its terms, if it exists only while it is rented.
    pub rental: Option<Rental>,
}

impl MachineSpec {
    /// A space-shared machine of speed 1, with no limit on memory, I/O or bandwidth.
    pub fn with_cores(cores: f64) -> Self {
        Self {
            capacity: Amounts::new([Amounts::ticks(Resource::Cores, cores), Amounts::UNLIMITED, Amounts::UNLIMITED, 0]),
            background: Amounts::ZERO,
            speed: 1.0,
            sharing: Sharing::Space,
            switchable: false,
            bandwidth: f64::INFINITY,
            latency: 0.0,
            power: Power::default(),
            rental: None,
        }
    }

    /// What tasks can book. Background load keeps its part of a space-shared machine; on a time-shared one it only
    /// slows tasks down.
    pub fn bookable(&self, sharing: Sharing) -> Amounts {
        let net = |have: u64, taken: u64| if have == Amounts::UNLIMITED { have } else { have.saturating_sub(taken) };
        match sharing {
            Sharing::Space => self.capacity.zip(&self.background, net),
            Sharing::Time => self.capacity,
        }
    }

    fn identity(&self) -> impl Hash + Eq + use<> {
        let Self { capacity, background, speed, sharing, switchable, bandwidth, latency, power, rental } = *self;
        let terms = (power.identity(), rental.as_ref().map(Rental::identity));
        (capacity, background, sharing, switchable, [speed, bandwidth, latency].map(f64::to_bits), terms)
    }
}

impl PartialEq for MachineSpec {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for MachineSpec {}

impl Hash for MachineSpec {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// Why machines could not be added.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ClusterError {
    /// Two machines have this name.
    #[error("there is already a machine named `{0}`")]
    DuplicateName(String),
    /// Past [`MAX_MACHINES`], or 4 GiB of names.
    #[error("the cluster has more than {MAX_MACHINES} machines, or more than 4 GiB of names")]
    TooLarge,
    /// No machines at all.
    #[error("the cluster has no machines")]
    Empty,
}

/// Collects machines into a [`Cluster`].
#[derive(Debug, Default)]
pub struct ClusterBuilder {
    names: Symbols,
    specs: Distinct<MachineSpec>,
    spec_of: Vec<u32>,
    attributes: Distinct<NodeAttributes>,
    attributes_of: Vec<u32>,
}

impl ClusterBuilder {
    /// Like [`Self::add`], for machines that are in partitions, or have labels or taints.
    pub fn add_with(
        &mut self,
        name: &str,
        count: usize,
        spec: MachineSpec,
        attributes: NodeAttributes,
    ) -> Result<(), ClusterError> {
        let first = self.spec_of.len();
        self.add(name, count, spec)?;
        if count > 0 && attributes != NodeAttributes::default() {
            self.attributes_of.resize(first, self.attributes.intern(&NodeAttributes::default()));
            self.attributes_of.resize(first + count, self.attributes.intern(&attributes));
        }
        Ok(())
    }

    /// Adds `count` equal machines: one called `name`, or several called `name-1`, `name-2` and so on.
    pub fn add(&mut self, name: &str, count: usize, spec: MachineSpec) -> Result<(), ClusterError> {
        if count > MAX_MACHINES - self.spec_of.len() {
            return Err(ClusterError::TooLarge);
        }
        if count == 1 {
            return self.add_one(name, spec);
        }
        let mut numbered = String::new();
        (1..=count).try_for_each(|number| {
            numbered.clear();
            let _ = write!(numbered, "{name}-{number}");
            self.add_one(&numbered, spec)
        })
    }

    fn add_one(&mut self, name: &str, spec: MachineSpec) -> Result<(), ClusterError> {
        if self.names.intern(name).map_err(|_| ClusterError::TooLarge)? as usize != self.spec_of.len() {
            return Err(ClusterError::DuplicateName(name.to_owned()));
        }
        self.spec_of.push(self.specs.intern(&spec));
        Ok(())
    }

    /// The cluster, if it has a machine.
    pub fn build(self) -> Result<Cluster, ClusterError> {
        if self.spec_of.is_empty() {
            return Err(ClusterError::Empty);
        }
        let specs = self.specs.values;
        let totals = Amounts::RESOURCES
            .map(|resource| self.spec_of.iter().map(|&at| specs[at as usize].capacity.get(resource)).sum());
        let (names, spec_of, attributes, attributes_of) =
            (self.names, self.spec_of, self.attributes.values, self.attributes_of);
        let has_partitions = attributes.iter().any(|attributes| !attributes.partitions.is_empty());
        let has_labels = attributes.iter().any(|attributes| !attributes.labels.is_empty());
        let features = attributes.iter().flat_map(|attributes| attributes.features.iter().cloned()).collect();
        let (hosts, rules, sites, site_of) = Default::default();
        let cluster = Cluster {
            sites,
            site_of,
            names,
            specs,
            totals,
            spec_of,
            hosts,
            attributes,
            attributes_of,
            has_partitions,
            has_labels,
            features,
            rules,
        };
        Ok(cluster.with_sites(Sites::default()))
    }
}

/// The machines that a workload runs on. Never empty.
#[derive(Clone, Debug)]
pub struct Cluster {
    names: Symbols,
    specs: Vec<MachineSpec>,
    spec_of: Vec<u32>,
    totals: [f64; 4],
    hosts: Option<Box<Hosts>>,
    /// The distinct attributes; the first is none at all. Empty if no machine has any.
    attributes: Vec<NodeAttributes>,
    /// By machine, and only as long as the last that has attributes.
    attributes_of: Vec<u32>,
    has_partitions: bool,
    has_labels: bool,
    /// Those that any machine has.
    features: BTreeSet<String>,
    rules: Arc<ClusterRules>,
    sites: Arc<Sites>,
    /// By position among the attributes.
    site_of: Vec<Option<usize>>,
}

impl Cluster {
    /// A cluster of `count` equal machines.
    pub fn uniform(name: &str, count: usize, spec: MachineSpec) -> Result<Self, ClusterError> {
        let mut builder = ClusterBuilder::default();
        builder.add(name, count, spec)?;
        builder.build()
    }

    /// Makes the machines VMs on these hosts.
    #[must_use]
    pub fn on_hosts(self, hosts: Hosts) -> Self {
        Self { hosts: Some(Box::new(hosts)), ..self }
    }

    /// Puts the machines under these rules.
    #[must_use]
    pub fn with_rules(self, rules: ClusterRules) -> Self {
        Self { rules: Arc::new(rules), ..self }
    }

    /// Describes the sites. Those that only machines name are added.
    #[must_use]
    pub fn with_sites(self, mut sites: Sites) -> Self {
        let site_of =
            self.attributes.iter().map(|own| (!own.site.is_empty()).then(|| sites.intern(&own.site))).collect();
        Self { site_of, sites: Arc::new(sites), ..self }
    }

    /// Its sites.
    #[inline]
    pub fn sites(&self) -> &Sites {
        &self.sites
    }

    /// The position of a machine's site.
    #[inline]
    pub fn site(&self, machine: MachineId) -> Option<usize> {
        self.site_of[*self.attributes_of.get(machine.index())? as usize]
    }

    /// Whether any machine is for rent.
    pub fn has_rented(&self) -> bool {
        self.specs.iter().any(|spec| spec.rental.is_some())
    }

    /// Whether any of those can be evicted.
    pub fn has_spot(&self) -> bool {
        self.specs.iter().any(|spec| spec.rental.is_some_and(|terms| terms.eviction_mtbf.is_some()))
    }

    /// Its accounts, limits, reservations and outages, and the settings of its scheduler.
    #[inline]
    pub fn rules(&self) -> &ClusterRules {
        &self.rules
    }

    /// The longest that a task may run in any of these partitions, or of all if none is named.
    pub fn time_limit(&self, partitions: &[String]) -> Option<f64> {
        let own = self
            .rules
            .configuration
            .partitions
            .iter()
            .filter(|it| partitions.is_empty() || partitions.contains(&it.name));
        own.map(|partition| partition.limits.wall).reduce(f64::max).filter(|limit| limit.is_finite())
    }

    /// Whether any partition limits the run time.
    pub fn has_time_limits(&self) -> bool {
        self.rules.configuration.partitions.iter().any(|partition| partition.limits.wall.is_finite())
    }

    /// The machines for which `keep` holds. They must not be VMs.
    pub fn only(&self, keep: impl Fn(MachineId) -> bool) -> Result<Self, ClusterError> {
        let mut kept = ClusterBuilder::default();
        for machine in self.ids().filter(|&machine| keep(machine)) {
            kept.add_with(self.name(machine), 1, *self.spec(machine), self.attributes(machine).clone())?;
        }
        Ok(kept.build()?.in_place_of(self))
    }

    /// These machines under the rules of `former`. Its partitions, labels and features still count, even if none of these has any.
    #[must_use]
    pub fn in_place_of(mut self, former: &Self) -> Self {
        self.features.extend(former.features.iter().cloned());
        let (has_partitions, has_labels) =
            (self.has_partitions || former.has_partitions, self.has_labels || former.has_labels);
        Self { has_partitions, has_labels, rules: Arc::clone(&former.rules), ..self }
            .with_sites(Sites::clone(&former.sites))
    }

    /// The hosts if the machines are VMs, and otherwise the machines.
    #[inline]
    pub fn physical(&self) -> &Self {
        self.hosts().map_or(self, Hosts::cluster)
    }

    /// Whether any physical machine can run at a lower speed.
    pub fn has_levels(&self) -> bool {
        self.physical().attributes.iter().any(|attributes| !attributes.levels.is_empty())
    }

    /// The part of its full speed that a machine has at a level. Level 0 is the full speed.
    #[inline]
    pub fn frequency(&self, machine: MachineId, level: usize) -> f64 {
        level.checked_sub(1).map_or(1.0, |at| self.attributes(machine).levels[at].speed / self.spec(machine).speed)
    }

    /// What a machine draws at a level.
    pub fn power_at(&self, machine: MachineId, level: usize) -> Power {
        let power = &self.spec(machine).power;
        level.checked_sub(1).map_or(*power, |at| self.attributes(machine).levels[at].applied_to(power))
    }

    /// Whether a task can be slowed by something besides its machine's sharing: by a host, or by a lower frequency.
    pub fn has_shared_processors(&self) -> bool {
        self.hosts.is_some() || self.has_levels()
    }

    /// The same machines, with no time for transfers or for booting.
    #[must_use]
    pub fn without_delays(&self) -> Self {
        let mut cluster = self.clone();
        for spec in &mut cluster.specs {
            (spec.bandwidth, spec.latency, spec.power.boot_time) = (f64::INFINITY, 0.0, None);
        }
        cluster.with_sites(Sites::default())
    }

    /// The same machines, with what they have of the workload's named resources in their capacities.
    pub fn for_workload(self: &Arc<Self>, workload: &Workload) -> Arc<Self> {
        let names = workload.resource_names();
        if names.is_empty() {
            return Arc::clone(self);
        }
        let counts_of = |attributes: &NodeAttributes| {
            let mut counts = Amounts::ZERO;
            for (name, &count) in &attributes.resources {
                names.find(name).into_iter().for_each(|resource| counts.set(resource, count.into()));
            }
            counts.1
        };
        let (counts, mut specs) = (Vec::from_iter(self.attributes.iter().map(counts_of)), Distinct::default());
        let spec_of = self.ids().map(|machine| {
            let mut spec = *self.spec(machine);
            spec.capacity.1 =
                self.attributes_of.get(machine.index()).map_or(spec.capacity.1, |&at| counts[at as usize]);
            specs.intern(&spec)
        });
        Arc::new(Self { spec_of: spec_of.collect(), specs: specs.values, ..Self::clone(self) })
    }

    /// The hosts, if the machines are VMs.
    #[inline]
    pub fn hosts(&self) -> Option<&Hosts> {
        self.hosts.as_deref()
    }

    /// The way to a machine from somewhere else: the worse of the machines' links, and those between their sites.
    #[inline]
    pub fn way(&self, from: Origin, to: MachineId) -> Way {
        let (sender, site) = match from {
            Origin::Machine(machine) => (machine, self.site(machine)),
            Origin::Site(site) => (to, site.or(self.site(to))),
        };
        let (mut way, sender, receiver) = (self.sites.way(site, self.site(to)), self.spec(sender), self.spec(to));
        way.link.latency += sender.latency.max(receiver.latency);
        way.link.bandwidth = way.link.bandwidth.min(sender.bandwidth).min(receiver.bandwidth);
        way
    }

    /// The seconds that `size` MiB take from one machine to another, if they have the links to themselves.
    #[inline]
    pub fn transfer_time(&self, from: MachineId, to: MachineId, size: f64) -> f64 {
        if from == to { 0.0 } else { self.way(Origin::Machine(from), to).seconds(size) }
    }

    /// Whether moving data can take time or money.
    pub fn has_network(&self) -> bool {
        self.specs.iter().any(|spec| spec.latency > 0.0 || spec.bandwidth.is_finite())
            || self.sites.all_links().any(|link| *link != Link::default())
    }

    /// How many machines there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.spec_of.len()
    }

    /// The machines, in file order.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = MachineId> + ExactSizeIterator + Clone + use<> {
        (0..self.count()).map(MachineId::from_index)
    }

    /// A machine's name.
    pub fn name(&self, machine: MachineId) -> &str {
        self.names.get(machine.index() as u32)
    }

    /// The machine of this name.
    pub fn find(&self, name: &str) -> Option<MachineId> {
        self.names.find(name).map(|symbol| MachineId::from_index(symbol as usize))
    }

    /// What a machine is like.
    #[inline]
    pub fn spec(&self, machine: MachineId) -> &MachineSpec {
        &self.specs[self.spec_index(machine)]
    }

    /// The position of a machine's description in [`Self::specs`].
    #[inline]
    pub fn spec_index(&self, machine: MachineId) -> usize {
        self.spec_of[machine.index()] as usize
    }

    /// The distinct descriptions, in order of first appearance.
    pub fn specs(&self) -> &[MachineSpec] {
        &self.specs
    }

    /// A machine's partitions, labels, taints and named resources.
    pub fn attributes(&self, machine: MachineId) -> &NodeAttributes {
        static NONE: NodeAttributes = NodeAttributes {
            partitions: Vec::new(),
            features: Vec::new(),
            labels: BTreeMap::new(),
            taints: Vec::new(),
            resources: BTreeMap::new(),
            levels: Vec::new(),
            site: String::new(),
            pods: None,
        };
        self.attributes_of.get(machine.index()).map_or(&NONE, |&at| &self.attributes[at as usize])
    }

    /// Whether any machine has attributes. If none has, every task may use every machine.
    pub fn has_attributes(&self) -> bool {
        !self.attributes.is_empty()
    }

    /// Whether any machine has labels. If none has, what tasks ask of labels is ignored.
    pub fn has_labels(&self) -> bool {
        self.has_labels
    }

    /// Whether a task with this constraint may use the machine. Partitions count only if some machine is in one, and
    /// labels or a feature only if some machine has one: so any workload can be tried on machines that are just a size.
    pub fn admits(&self, constraint: &Constraint, machine: MachineId) -> bool {
        if let Some(members) = &constraint.machines {
            return members.contains(machine);
        }
        let attributes = self.attributes(machine);
        let is_known =
            || constraint.features.iter().any(|all| all.iter().all(|feature| self.features.contains(feature)));
        let has = |feature| attributes.features.contains(feature) || !self.features.contains(feature) && !is_known();
        (!self.has_partitions || constraint.shares_partition(attributes))
            && (constraint.features.is_empty() || constraint.features.iter().any(|all| all.iter().all(has)))
            && (!self.has_labels || constraint.selects(attributes))
            && constraint.repelled_by(attributes).is_none()
    }

    /// The speed of a task on `placement`: that of its slowest machine.
    #[inline(always)]
    pub fn pace(&self, placement: &Placement) -> f64 {
        match placement.single() {
            Some(machine) => self.spec(machine).speed,
            None if self.specs.len() == 1 => self.specs[0].speed,
            None => self.slowest(placement),
        }
    }

    fn slowest(&self, placement: &Placement) -> f64 {
        placement.machines().map(|machine| self.spec(machine).speed).fold(f64::INFINITY, f64::min)
    }

    /// The sum over all machines; infinite if one has no limit.
    #[inline(always)]
    pub fn total(&self, resource: Resource) -> f64 {
        let sum = || self.ids().map(|machine| self.spec(machine).capacity.get(resource)).sum();
        self.totals.get(resource.index()).copied().unwrap_or_else(sum)
    }

    /// Whether any machine has a limit on `resource`.
    pub fn limits(&self, resource: Resource) -> bool {
        self.specs.iter().any(|spec| spec.capacity.ticks_of(resource) != Amounts::UNLIMITED)
    }

    /// For each of [`Amounts::RESOURCES`], whether requests count in it.
    pub(crate) fn limited(&self) -> [bool; 4] {
        Amounts::RESOURCES.map(|resource| resource == Resource::Cores || self.limits(resource))
    }

    /// The machines from fastest to slowest, ties in file order.
    pub fn fastest_first(&self) -> Vec<MachineId> {
        let mut keyed: Vec<_> = self.ids().map(|machine| (sortable(-self.spec(machine).speed), machine)).collect();
        keyed.sort_unstable();
        keyed.into_iter().map(|(_, machine)| machine).collect()
    }
}
