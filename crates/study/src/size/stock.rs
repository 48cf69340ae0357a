//! The machines to choose from, and the cluster that a choice of them comes to.

use std::collections::BTreeSet;
use std::sync::Arc;

use loadloom_core::{
    Amounts, Cluster, ClusterBuilder, ClusterError, HostPlacer, HostRule, HostTerms, MachineId, MachineSpec,
    NodeAttributes, Power, Resource, Workload,
};
use loadloom_formats::Problem;
use loadloom_formats::kubernetes::Daemons;

use super::nodes::{Likeness, add_daemons, is_node, must_stay};

/// The most machine types. A set of them is the bits of one word.
const MAX_TYPES: usize = 64;

/// A kind of machine that can be bought or given up. A host counts with its VMs.
#[derive(Clone, Debug)]
pub struct MachineType {
    /// Its name.
    pub name: String,
    /// How many there are, or may be bought.
    pub most: u32,
    /// The price of one per hour, or its cores where there are no prices.
    pub price: f64,
    pub(super) spec: MachineSpec,
    /// The machines of each one in `source`. None for the cores of a pool.
    units: Vec<Vec<MachineId>>,
    source: Arc<Cluster>,
    /// For one that is added: what its names begin with, and the partition that it is put into.
    prefix: String,
    partition: Option<String>,
}

impl MachineType {
    /// Whether it is for rent, and is not bought.
    pub fn is_rented(&self) -> bool {
        self.spec.rental.is_some()
    }

    /// Whether it is, and can be evicted.
    pub fn is_spot(&self) -> bool {
        self.spec.rental.is_some_and(|terms| terms.eviction_mtbf.is_some())
    }
}

/// What there is to choose from.
#[derive(Clone, Debug)]
pub struct Stock {
    /// The types.
    pub types: Vec<MachineType>,
    /// Whether they have prices.
    pub is_priced: bool,
    /// The user's cluster, whose rules hold for every mix.
    own: Arc<Cluster>,
    /// Whether a mix is added to that, and is not a part of it.
    adds: bool,
    /// What machines have to run besides the workload.
    daemons: Option<Arc<Daemons>>,
}

/// The hosts with their VMs, or else the machines, each with its name and its description.
fn units(cluster: &Cluster) -> Vec<(&str, &MachineSpec, Vec<MachineId>)> {
    let (owners, mut members) = (cluster.physical(), vec![Vec::new(); cluster.physical().count()]);
    for id in cluster.ids() {
        let owner = cluster.hosts().map_or(Some(id.index()), |hosts| Some(hosts.of(id)?.index()));
        owner.into_iter().for_each(|owner| members[owner].push(id));
    }
    let units = owners.ids().zip(members).map(|(id, members)| (owners.name(id), owners.spec(id), members));
    units.filter(|unit| unit.2.first().is_some_and(|&id| !must_stay(cluster.attributes(id)))).collect()
}

/// Those that are alike in everything are one type, named after the first; and so are nodes that are alike to the pods. A price is NaN where none is stated.
fn types_in(cluster: &Arc<Cluster>, workload: &Workload) -> Result<Vec<MachineType>, Problem> {
    if cluster.hosts().is_some_and(|hosts| cluster.ids().any(|vm| hosts.of(vm).is_none())) {
        let cure = "run `simulate --policy consolidate --report out.html`, which shows how many hosts were on";
        return Err(Problem::new(
            "VMs that are made on demand belong to no host that could be counted with them",
            cure,
        ));
    }
    let is_alike = |a: &[MachineId], b: &[MachineId]| {
        let described = |&id: &MachineId| (cluster.spec(id), cluster.attributes(id));
        a.iter().map(described).eq(b.iter().map(described))
    };
    let (units, likeness, mut types) = (units(cluster), Likeness::of(workload), Vec::<MachineType>::new());
    for (at, (name, spec, members)) in units.iter().enumerate() {
        let is_of = |known: &&mut MachineType| match is_node(cluster.attributes(members[0])) {
            true => likeness.are_alike(cluster, [known.units[0][0], members[0]]),
            false => known.spec == **spec && is_alike(&known.units[0], members),
        };
        if let Some(known) = types.iter_mut().find(is_of) {
            known.spec.capacity = known.spec.capacity.most(&spec.capacity);
            known.most += 1;
            known.units.push(members.clone());
            continue;
        } else if types.len() == MAX_TYPES {
            return Err(Problem::new(format!("there are more than {MAX_TYPES} machine types"), "offer fewer"));
        }
        // A row with a count calls its machines NAME-1, NAME-2 and so on.
        let is_row = |row: &&str| {
            units.get(at + 1).is_some_and(|next| next.0 == format!("{row}-2") && next.1 == *spec)
                && cluster.find(row).is_none()
        };
        let of_members = || members.iter().map(|&id| cluster.spec(id).power.price_per_hour).sum();
        types.push(MachineType {
            name: name.strip_suffix("-1").filter(is_row).unwrap_or(name).to_owned(),
            most: 1,
            price: spec.power.price_per_hour.or_else(of_members).unwrap_or(f64::NAN),
            spec: **spec,
            units: vec![members.clone()],
            source: Arc::clone(cluster),
            prefix: String::new(),
            partition: None,
        });
    }
    for kind in types.iter_mut().filter(|kind| kind.most > 1 && is_node(cluster.attributes(kind.units[0][0]))) {
        kind.units.sort_by_cached_key(|unit| likeness.rank(cluster, unit[0]));
        kind.name = format!("node like {}", cluster.name(kind.units[0][0]));
    }
    Ok(types)
}

impl Stock {
    fn new(mut types: Vec<MachineType>, own: &Arc<Cluster>, adds: bool) -> Result<Self, Problem> {
        let is_priced = adds || types.iter().any(|kind| !kind.price.is_nan());
        for kind in types.iter_mut().filter(|kind| kind.price.is_nan()) {
            if is_priced {
                return Err(Problem::new(format!("`{}` has no price", kind.name), "give each type a `price_per_hour`"));
            }
            kind.price = kind.spec.capacity.get(Resource::Cores);
        }
        Ok(Self { types, is_priced, own: Arc::clone(own), adds, daemons: None })
    }

    /// The machines of a cluster, of which a mix keeps some. One that `is_pool` is given up core by core.
    pub fn within(cluster: &Arc<Cluster>, workload: &Workload, is_pool: bool) -> Result<Self, Problem> {
        let mut types = types_in(cluster, workload)?;
        if let ([pool], true) = (&mut types[..], is_pool) {
            (pool.name, pool.most, pool.units) = ("core".to_owned(), cluster.total(Resource::Cores) as u32, Vec::new());
            (pool.spec.capacity[Resource::Cores], pool.price) = (Amounts::ONE, f64::NAN);
        }
        Self::new(types, cluster, false)
    }

    /// The machines of an offer, of which a mix adds some to a cluster. A type that is in no partition is offered for each.
    pub fn added(offer: &Arc<Cluster>, to: &Arc<Cluster>, workload: &Workload) -> Result<Self, Problem> {
        let partitions = BTreeSet::from_iter(to.ids().flat_map(|machine| &to.attributes(machine).partitions));
        let mut types = Vec::new();
        for kind in types_in(offer, workload)? {
            let is_placed = partitions.is_empty() || !offer.attributes(kind.units[0][0]).partitions.is_empty();
            let places =
                if is_placed { vec![None] } else { partitions.iter().map(|&name| Some(name.clone())).collect() };
            for partition in places {
                let name = partition.as_ref().map_or(kind.name.clone(), |name| format!("{} in {name}", kind.name));
                types.push(MachineType {
                    name,
                    prefix: format!("added {}: ", types.len() + 1),
                    partition,
                    ..kind.clone()
                });
            }
        }
        if types.len() > MAX_TYPES {
            let cause = format!("with one for each partition, there are more than {MAX_TYPES} machine types");
            return Err(Problem::new(cause, "give the types a column `partitions`"));
        }
        Self::new(types, to, true)
    }

    /// Whether some type is for rent.
    pub fn has_rented(&self) -> bool {
        self.types.iter().any(MachineType::is_rented)
    }

    /// Counts in what machines have to run besides the workload.
    pub fn reserve(&mut self, daemons: &Arc<Daemons>) {
        self.daemons = Some(Arc::clone(daemons));
    }

    /// The user's machines that every mix has.
    fn fixed(&self) -> impl Iterator<Item = MachineId> {
        self.own.ids().filter(|&id| self.adds || must_stay(self.own.attributes(id)))
    }

    /// The names of the user's nodes that a mix lacks, in order. `None` if the machines are no nodes.
    pub(super) fn nodes_beyond(&self, counts: &[u32]) -> Option<Vec<&str>> {
        let spare =
            self.types.iter().zip(counts).flat_map(|(kind, &count)| kind.units.iter().skip(count as usize).flatten());
        let has_nodes = self.own.ids().any(|id| is_node(self.own.attributes(id)));
        has_nodes.then(|| BTreeSet::from_iter(spare).into_iter().map(|&id| self.own.name(id)).collect())
    }

    /// Whether a mix is just so many machines of each type's description.
    pub(super) fn is_plain(&self) -> bool {
        self.fixed().next().is_none()
            && self.own.hosts().is_none()
            && self.types.iter().all(|kind| !kind.units.is_empty())
    }

    /// The mix that is the cluster as it is.
    pub(super) fn today(&self) -> Vec<u32> {
        self.types.iter().map(|kind| if self.adds { 0 } else { kind.most }).collect()
    }

    /// The first so many of each type, with their names and in their order, so that reservations, outages and events
    /// still find them.
    pub(super) fn cluster(&self, counts: &[u32]) -> Result<Cluster, ClusterError> {
        let mut chosen = Vec::from_iter(self.fixed().map(|id| (&*self.own, id, "", None)));
        for (kind, &count) in self.types.iter().zip(counts) {
            if kind.units.is_empty() {
                let (pool, mut spec) = (self.own.name(MachineId::from_index(0)), kind.spec);
                spec.capacity[Resource::Cores] *= u64::from(count);
                return Ok(Cluster::uniform(pool, usize::from(count > 0), spec)?.in_place_of(&self.own));
            }
            let members = kind.units[..count as usize].iter().flatten();
            chosen.extend(members.map(|&id| (&*kind.source, id, kind.prefix.as_str(), kind.partition.as_ref())));
        }
        chosen.sort_by_key(|&(_, id, prefix, _)| (prefix, id));

        let is_hosted = chosen.iter().any(|(source, ..)| source.hosts().is_some());
        let (mut machines, mut hosts) = (ClusterBuilder::default(), ClusterBuilder::default());
        let (mut host_numbers, mut all_terms, mut guests) = (std::collections::HashMap::new(), Vec::new(), Vec::new());
        for (source, id, prefix, partition) in chosen {
            let (name, mut spec) = (format!("{prefix}{}", source.name(id)), *source.spec(id));
            if is_hosted {
                // Beside VMs, any other machine is the only VM of a host like itself.
                let (host_name, host, terms, attributes) =
                    match source.hosts().and_then(|hosts| Some((hosts, hosts.of(id)?))) {
                        Some((hosts, host)) => (
                            format!("{prefix}{}", hosts.name(host)),
                            *hosts.spec(host),
                            hosts.terms(host),
                            hosts.cluster().attributes(MachineId::from_index(host.index())).clone(),
                        ),
                        None => (
                            format!("host of {name}"),
                            MachineSpec { power: std::mem::take::<Power>(&mut spec.power), ..spec },
                            HostTerms::default(),
                            NodeAttributes::default(),
                        ),
                    };
                let number = *host_numbers.entry(host_name.clone()).or_insert(all_terms.len());
                if number == all_terms.len() {
                    hosts.add_with(&host_name, 1, host, attributes)?;
                    all_terms.push(terms);
                }
                guests.push((spec, MachineId::from_index(number)));
            }
            let mut attributes = source.attributes(id).clone();
            attributes.partitions.extend(partition.cloned());
            if let Some(daemons) = &self.daemons {
                add_daemons(daemons, (source, id, prefix.is_empty()), &mut spec, &mut attributes);
            }
            machines.add_with(&name, 1, spec, attributes)?;
        }
        let cluster = machines.build()?.in_place_of(&self.own);
        if !is_hosted {
            return Ok(cluster);
        }
        let mut placer = HostPlacer::new(hosts.build()?, all_terms);
        for (spec, host) in guests {
            placer.place(&spec, 0.0, HostRule::Named(host)).ok_or(ClusterError::TooLarge)?;
        }
        Ok(cluster.on_hosts(placer.finish()))
    }
}
