//! Sites: groups of machines, the links between them, and what electricity costs at each.

use crate::{Cluster, MachineId, Series, Timeline};

/// A link between sites.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// MiB/s in each direction; infinite if unlimited.
    pub bandwidth: f64,
    /// Seconds before data begins to flow.
    pub latency: f64,
    /// Money for each GiB that is sent.
    pub price_per_gib: f64,
}

impl Default for Link {
    fn default() -> Self {
        Self { bandwidth: f64::INFINITY, latency: 0.0, price_per_gib: 0.0 }
    }
}

/// What is charged for each kWh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tariff {
    /// Money.
    Price,
    /// Grams of CO₂.
    Carbon,
}

/// A place with machines or data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Site {
    /// Its name.
    pub name: String,
    /// What data crosses to and from the sites to which it has no link of its own. The sender's price counts.
    pub uplink: Link,
    /// By [`Tariff`], with times since the first submit.
    pub tariffs: [Option<Series>; 2],
}

/// The sites of a cluster. They go by their positions.
#[derive(Clone, Debug, Default)]
pub struct Sites {
    list: Vec<Site>,
    positions: std::collections::BTreeMap<String, usize>,
    /// From one site to another, in order.
    links: Vec<((usize, usize), Link)>,
}

/// Where data comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The machine on which a parent ran.
    Machine(MachineId),
    /// The storage of a site; or without one, that beside the receiver.
    Site(Option<usize>),
}

/// All that data crosses on its way to a machine.
#[derive(Clone, Copy, Debug)]
pub struct Way {
    /// The latency, the least bandwidth, and the price.
    pub link: Link,
    /// The directions of the links between sites among that, for [`Sites::bandwidth`].
    pub crossed: [Option<usize>; 2],
}

impl Way {
    /// The seconds that `size` MiB take, if they have the links to themselves.
    #[inline]
    pub fn seconds(&self, size: f64) -> f64 {
        if size == 0.0 { 0.0 } else { self.link.latency + size / self.link.bandwidth }
    }

    /// Their price.
    #[inline]
    pub fn cost(&self, size: f64) -> f64 {
        size / 1024.0 * self.link.price_per_gib
    }
}

impl Sites {
    /// The sites.
    pub fn list(&self) -> &[Site] {
        &self.list
    }

    /// Each direction of each link, from one site to another.
    pub fn links(&self) -> &[((usize, usize), Link)] {
        &self.links
    }

    /// The position of the site of this name.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// That position, of a site that is added if it is new.
    pub fn intern(&mut self, name: &str) -> usize {
        self.find(name).unwrap_or_else(|| {
            self.positions.insert(name.to_owned(), self.list.len());
            self.list.push(Site { name: name.to_owned(), ..Site::default() });
            self.list.len() - 1
        })
    }

    /// Describes the site of that name.
    pub fn set(&mut self, site: Site) {
        let at = self.intern(&site.name);
        self.list[at] = site;
    }

    /// Gives it these links. Each also holds the other way, unless that is among them.
    pub fn set_links(&mut self, links: Vec<((usize, usize), Link)>) {
        let back = Vec::from_iter(links.iter().map(|&((from, to), link)| ((to, from), link)));
        self.links = [links, back].concat();
        self.links.sort_by_key(|&(ends, _)| ends);
        self.links.dedup_by_key(|&mut (ends, _)| ends);
    }

    /// The links and the uplinks.
    pub fn all_links(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().map(|(_, link)| link).chain(self.list.iter().map(|site| &site.uplink))
    }

    /// How many directions of links there are.
    pub fn direction_count(&self) -> usize {
        2 * self.list.len() + self.links.len()
    }

    /// The MiB/s of one of those.
    pub fn bandwidth(&self, direction: usize) -> f64 {
        self.list
            .get(direction / 2)
            .map_or_else(|| &self.links[direction - 2 * self.list.len()].1, |site| &site.uplink)
            .bandwidth
    }

    /// The way from one site to another.
    pub(crate) fn way(&self, from: Option<usize>, to: Option<usize>) -> Way {
        if from == to {
            return Way { link: Link::default(), crossed: [None; 2] };
        } else if let Some(at) = from.zip(to).and_then(|ends| self.links.binary_search_by_key(&ends, |it| it.0).ok()) {
            return Way { link: self.links[at].1, crossed: [Some(2 * self.list.len() + at), None] };
        }
        let [out, back] = [from, to].map(|site| site.map(|at| self.list[at].uplink).unwrap_or_default());
        Way {
            link: Link { bandwidth: out.bandwidth.min(back.bandwidth), latency: out.latency + back.latency, ..out },
            crossed: [from.map(|at| 2 * at), to.map(|at| 2 * at + 1)],
        }
    }
}

/// The tariffs of each site, on a run's clock.
#[derive(Clone, Debug, Default)]
pub struct Tariffs {
    own: Vec<[Option<Series>; 2]>,
    general: [Option<Series>; 2],
}

impl Tariffs {
    /// The `general` ones are on the workload's clock, and hold where a site has none of its own.
    pub fn new(cluster: &Cluster, timeline: &Timeline, general: [Option<&Series>; 2]) -> Self {
        let own = |site: &Site| site.tariffs.each_ref().map(|own| Some(own.as_ref()?.later_by(timeline.start())));
        Self {
            own: cluster.sites().list().iter().map(own).collect(),
            general: general.map(|series| Some(series?.later_by(-timeline.absolute(0.0)))),
        }
    }

    /// That of a machine at this site, or at none.
    #[inline]
    pub fn at(&self, site: Option<usize>, tariff: Tariff) -> Option<&Series> {
        site.and_then(|site| self.own.get(site)?[tariff as usize].as_ref()).or(self.general[tariff as usize].as_ref())
    }
}
