//! The rows of a cluster that describe sites and the links between them.

use std::collections::{BTreeMap, BTreeSet};

use loadloom_core::{Link, Resource, Series, Site, Sites, did_you_mean};

use crate::Problem;
use crate::cluster::MachineRow;
use crate::error::quoted;
use crate::values::{Decimal, without_currency};
use crate::write::plain_text;

/// The columns of a site's tariffs, in order.
pub(crate) const TARIFFS: [&str; 2] = ["electricity_price", "carbon_intensity"];
const MAX_SITES: usize = 100_000;

/// What a row is that is no machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Site,
    Link,
}

impl Role {
    pub(crate) fn named(text: &str) -> Option<Self> {
        [("site", Self::Site), ("link", Self::Link)]
            .into_iter()
            .find(|(word, _)| text.eq_ignore_ascii_case(word))
            .map(|it| it.1)
    }
}

/// The cells of a row that are about sites.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    pub(crate) role: Option<Role>,
    to: String,
    price_per_gib: Option<f64>,
    tariffs: [Option<Series>; 2],
}

impl Place {
    pub(crate) fn set(&mut self, key: &str, text: &str, decimal: Decimal) -> Result<(), Problem> {
        match TARIFFS.iter().position(|&own| own == key) {
            Some(at) => self.tariffs[at] = Some(tariff(text, decimal)?),
            None if key == "to_site" => plain_text(text).clone_into(&mut self.to),
            None => self.price_per_gib = Some(decimal.number(without_currency(text))?),
        }
        Ok(())
    }
}

/// Reads a number, or steps like `0=0.30 8h=0.12`.
fn tariff(text: &str, decimal: Decimal) -> Result<Series, Problem> {
    if !text.contains('=') {
        return decimal.number(without_currency(text)).map(Series::constant);
    }
    let wrong = |cause| Problem::new(cause, "write TIME=VALUE for each step, in order, like `0=0.30 8h=0.12`");
    let step = |word: &str| {
        let word = word.trim_end_matches([',', ';']).replace(',', ".");
        let (time, value) = word.split_once('=')?;
        Decimal::Point.duration(time).ok().zip(Decimal::Point.number(without_currency(value)).ok())
    };
    let steps =
        text.split_whitespace().map(|word| step(word).ok_or_else(|| wrong(format!("{} is no step", quoted(word)))));
    let steps = Some(steps.collect::<Result<Vec<_>, _>>()?).filter(|steps| steps.is_sorted_by(|a, b| a.0 < b.0));
    steps.and_then(Series::new).ok_or_else(|| wrong("the times do not rise".to_owned()))
}

/// A tariff as [`tariff`] reads it.
pub(crate) fn tariff_cell(series: &Series) -> String {
    Vec::from_iter(series.steps().iter().map(|(time, value)| format!("{time}={value}"))).join(" ")
}

/// Collects what the rows say about sites.
#[derive(Default)]
pub(crate) struct SiteRows {
    sites: Sites,
    described: BTreeSet<usize>,
    /// Those that a machine is at.
    inhabited: BTreeSet<usize>,
    links: BTreeMap<(usize, usize), Link>,
}

impl SiteRows {
    fn position(&mut self, name: &str) -> Result<usize, Problem> {
        let too_many = || Problem::new(format!("there are more than {MAX_SITES} sites"), "join some of them");
        Some(self.sites.intern(name)).filter(|&at| at < MAX_SITES).ok_or_else(too_many)
    }

    pub(crate) fn add(&mut self, row: &MachineRow) -> Result<(), Problem> {
        let (place, spec) = (&row.place, &row.spec);
        let name = if place.role == Some(Role::Site) && row.attributes.site.is_empty() {
            &row.name
        } else {
            &row.attributes.site
        };
        let has_tariffs = place.tariffs.iter().any(Option::is_some);
        if place.role.is_none() && (place.price_per_gib.is_some() || !place.to.is_empty()) {
            return Err(Problem::new(
                "a machine has `to_site` or `price_per_gib`",
                "give those in a row whose `role` is `link` or `site`",
            ));
        } else if place.role.is_some() && spec.capacity[Resource::Cores] > 0 {
            return Err(Problem::new(
                "a site or a link has `cores`",
                "give machines rows of their own, with their `site`",
            ));
        } else if name.is_empty() {
            let problem = || Problem::new("the row names no `site`", "name the site that it is about");
            return if place.role.is_some() || has_tariffs { Err(problem()) } else { Ok(()) };
        }
        let at = self.position(name)?;
        let link = Link {
            bandwidth: spec.bandwidth,
            latency: spec.latency,
            price_per_gib: place.price_per_gib.unwrap_or(0.0),
        };
        let mut site: Site = self.sites.list()[at].clone();
        for ((own, given), key) in
            site.tariffs.iter_mut().zip(&place.tariffs).zip(TARIFFS).filter(|it| it.0.1.is_some())
        {
            if std::mem::replace(own, given.clone()).is_some_and(|before| Some(before) != *given) {
                return Err(Problem::new(format!("another row gives {} another `{key}`", quoted(name)), "keep one"));
            }
        }
        let is_new = match place.role {
            None => {
                self.inhabited.insert(at);
                true
            }
            Some(Role::Site) => {
                site.uplink = link;
                self.described.insert(at)
            }
            Some(Role::Link) if place.to.is_empty() || place.to == *name => {
                return Err(Problem::new("the link leads to no other site", "name that as `to_site`"));
            }
            Some(Role::Link) => self.position(&place.to).map(|to| self.links.insert((at, to), link).is_none())?,
        };
        self.sites.set(site);
        if is_new { Ok(()) } else { Err(Problem::new("another row describes this site or link", "keep one")) }
    }

    /// A site that only a link names is taken for a slip.
    pub(crate) fn finish(mut self) -> Result<Sites, Problem> {
        let is_known = |at: &usize| self.described.contains(at) || self.inhabited.contains(at);
        let name = |at: usize| self.sites.list()[at].name.as_str();
        if let Some(stray) = (0..self.sites.list().len()).find(|at| !is_known(at)) {
            let cure = did_you_mean(name(stray), (0..self.sites.list().len()).filter(is_known).map(name));
            return Err(Problem::new(
                format!("a link names the site {}, which has no machine", quoted(name(stray))),
                format!("if it only has data, give it a row whose `role` is `site`; or else {cure}"),
            ));
        }
        self.sites.set_links(self.links.into_iter().collect());
        Ok(self.sites)
    }
}
