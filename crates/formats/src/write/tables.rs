//! The task table and the cluster table. A column that would hold only its default is left out.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};

use loadloom_core::{
    Cluster, HostId, HostTerms, Hosts, Level, MachineId, Resource, Sharing, Sites, Span, TaskId, Workload,
};

use super::cells::Rows;
use super::ids::Ids;
use crate::hosting::ON_DEMAND;
use crate::sites::{TARIFFS, tariff_cell};
use crate::tasks::{COLUMNS, Column};
use crate::{Problem, cluster, tasks};

/// How a table is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Text, with commas.
    Csv,
    /// Apache Parquet.
    #[cfg(feature = "parquet")]
    Parquet,
}

impl Encoding {
    /// Parquet, if this build has it.
    pub fn parquet() -> Result<Self, Problem> {
        #[cfg(feature = "parquet")]
        return Ok(Self::Parquet);
        #[cfg(not(feature = "parquet"))]
        Err(super::without_parquet())
    }
}

pub(super) enum Cell<'a> {
    Text(Cow<'a, str>),
    /// A number, and whether a reader would take it for granted.
    Number(f64, bool),
    Empty,
}

impl<'a> Cell<'a> {
    fn text(text: Option<&'a str>) -> Self {
        text.map_or(Self::Empty, |text| Self::Text(text.into()))
    }

    fn list(names: &[String]) -> Self {
        if names.is_empty() { Self::Empty } else { Self::Text(names.join(" ").into()) }
    }

    fn number(value: Option<f64>) -> Self {
        value.filter(|value| value.is_finite()).map_or(Self::Empty, |value| Self::Number(value, false))
    }

    fn unless(default: f64, value: f64) -> Self {
        Self::Number(value, value == default)
    }
}

fn table<'a, Id: Copy>(
    encoding: Encoding,
    out: &mut dyn Write,
    names: &[&str],
    ids: impl Iterator<Item = Id> + Clone,
    cell: impl Fn(Id, usize) -> Cell<'a>,
) -> io::Result<()> {
    let is_used =
        |&column: &usize| ids.clone().any(|id| !matches!(cell(id, column), Cell::Empty | Cell::Number(_, true)));
    let columns: Vec<(&str, usize)> = (0..names.len()).filter(is_used).map(|column| (names[column], column)).collect();
    match encoding {
        Encoding::Csv => csv(out, &columns, ids, cell),
        #[cfg(feature = "parquet")]
        Encoding::Parquet => super::parquet::table(out, &columns, ids, cell),
    }
}

fn csv<'a, Id: Copy>(
    out: &mut dyn Write,
    columns: &[(&str, usize)],
    ids: impl Iterator<Item = Id>,
    cell: impl Fn(Id, usize) -> Cell<'a>,
) -> io::Result<()> {
    let mut rows = Rows::new(out, columns.iter().map(|&(name, _)| name))?;
    for id in ids {
        for &(_, column) in columns {
            match cell(id, column) {
                Cell::Text(text) => rows.text(&text)?,
                Cell::Number(value, _) => rows.number(Some(value))?,
                Cell::Empty => rows.text("")?,
            }
        }
        rows.end_row()?;
    }
    rows.finish()
}

/// Writes a workload as a task table, in CSV.
pub fn tasks(workload: &Workload, out: &mut dyn Write) -> io::Result<()> {
    tasks_as(Encoding::Csv, workload, out)
}

/// Writes a workload as a task table.
pub fn tasks_as(encoding: Encoding, workload: &Workload, out: &mut dyn Write) -> io::Result<()> {
    let ids = Ids::new(workload);
    let (resources, named): (Vec<_>, Vec<_>) =
        workload.resource_names().iter().map(|(resource, name)| (resource, format!("resource.{name}"))).unzip();
    let more: Vec<String> =
        named.into_iter().chain(workload.machine_types().iter().map(|kind| format!("work.{kind}"))).collect();
    let mut names: Vec<&str> = tasks::SCHEMA.names.iter().copied().chain(more.iter().map(String::as_str)).collect();
    if tasks::doubt_about_clock(workload, "submit").is_some() {
        names[Column::Submit as usize] = "submit (s)";
    }
    if tasks::deadlines_follow_submits(workload) {
        names[Column::Deadline as usize] = "deadline (s)";
    }
    table(encoding, out, &names, workload.ids(), |task, column| match COLUMNS.get(column) {
        Some(&column) => task_cell(workload, &ids, task, column),
        None => match resources.get(column - COLUMNS.len()) {
            Some(&resource) => Cell::unless(0.0, workload.shape(task).request.get(resource)),
            None => Cell::number(workload.run_time(task, (column - COLUMNS.len() - resources.len()) as u32)),
        },
    })
}

fn task_cell<'a>(workload: &'a Workload, ids: &'a Ids<'_>, task: TaskId, column: Column) -> Cell<'a> {
    let shape = workload.shape(task);
    let is_constant = workload.use_steps(task).is_empty();
    let used = |resource| Cell::number(workload.measured(task, resource).filter(|_| is_constant));
    let files = |all: &[String]| if all.is_empty() { Cell::Empty } else { Cell::Text(tasks::files::cell(all).into()) };
    match column {
        Column::Id => Cell::text(Some(ids.of(task))),
        Column::Job => Cell::text(workload.jobs().get(task)),
        Column::Kind => Cell::text(workload.kinds().get(task)),
        Column::User => Cell::text(workload.users().get(task)),
        Column::Machine => Cell::text(workload.pins().get(task)),
        Column::Command => Cell::text(workload.commands().get(task)),
        Column::Account => Cell::text(workload.accounts().get(task)),
        Column::Qos => Cell::text(workload.qos().get(task)),
        Column::Partition => Cell::list(&workload.constraint(task).partitions),
        Column::LoggedWait => Cell::number(workload.logged_wait(task)),
        Column::Submit => Cell::unless(0.0, workload.submit(task)),
        Column::Work => Cell::number(Some(workload.work(task))),
        Column::Estimate => Cell::number(workload.estimate(task)),
        Column::Cores => Cell::unless(1.0, shape.request.get(Resource::Cores)),
        Column::Memory => Cell::unless(0.0, shape.request.get(Resource::Memory)),
        Column::Io => Cell::unless(0.0, shape.request.get(Resource::Io)),
        Column::Gpus => Cell::unless(0.0, shape.request.get(Resource::Gpus)),
        Column::Nodes => match shape.span {
            Span::One => Cell::unless(1.0, 1.0),
            Span::Exactly(machines) => Cell::number(Some(machines.into())),
            Span::Any => Cell::text(Some("any")),
        },
        Column::TimeLimit => Cell::number(workload.time_limit(task)),
        Column::UsedCores => used(Resource::Cores),
        Column::UsedMemory => used(Resource::Memory),
        Column::Deadline => Cell::number(workload.deadline(task)),
        Column::Budget => Cell::number(workload.budget(task)),
        Column::InputSize => Cell::unless(0.0, workload.input_size(task)),
        Column::InputSite => Cell::text(workload.input_sites().get(task)),
        Column::Priority => Cell::Number(workload.priority(task), !workload.has_priorities()),
        Column::After if !workload.parents(task).is_empty() => Cell::Text(ids.parents(task).into()),
        Column::Inputs => files(&workload.run_details(task).inputs),
        Column::Outputs => files(&workload.run_details(task).outputs),
        Column::MissingEstimate => {
            let word = tasks::FALLBACKS[1..].iter().find(|&&(_, fallback)| fallback == workload.fallback(task));
            Cell::text(word.map(|&(word, _)| word))
        }
        Column::Preemptible => Cell::text((!workload.is_preemptible(task)).then_some("false")),
        Column::Endless => Cell::text(workload.is_endless(task).then_some("true")),
        Column::FixedDuration => Cell::text(workload.is_service(task).then_some("true")),
        Column::UseSteps if is_constant => Cell::Empty,
        Column::UseSteps => Cell::Text(tasks::steps::cell(workload, task).into()),
        // Sizes are written on the edges, and times as lengths.
        Column::After | Column::Output | Column::Start | Column::End | Column::Due => Cell::Empty,
    }
}

/// Writes a cluster as a table, in CSV.
pub fn cluster(cluster: &Cluster, out: &mut dyn Write) -> io::Result<()> {
    cluster_as(Encoding::Csv, cluster, out)
}

/// Writes a cluster as a table, a host, a machine, a site or a link to a row.
pub fn cluster_as<'a>(encoding: Encoding, cluster: &'a Cluster, out: &mut dyn Write) -> io::Result<()> {
    let resources: BTreeSet<_> =
        cluster.ids().flat_map(|machine| cluster.attributes(machine).resources.keys()).collect();
    let named: Vec<String> = resources.iter().map(|name| format!("resource.{name}")).collect();
    let names = &Vec::from_iter(cluster::SCHEMA.names.iter().copied().chain(named.iter().map(String::as_str)));
    let hosts =
        cluster.hosts().map(Hosts::cluster).into_iter().flat_map(|hosts| hosts.ids().map(move |host| (hosts, host)));
    let of_machine = |(owner, machine): (&'a Cluster, MachineId), key: &str| match key {
        "role" if cluster.hosts().is_some() => Cell::text(Some(if owner.hosts().is_some() { "vm" } else { "host" })),
        "host" => Cell::text(owner.hosts().map(|hosts| hosts.of(machine).map_or(ON_DEMAND, |host| hosts.name(host)))),
        key @ ("speed" | "memory_overcommit") if owner.hosts().is_none() => match cluster.hosts() {
            Some(hosts) => host_cell(hosts.terms(HostId::from_index(machine.index())), key),
            None => machine_cell(owner, machine, key),
        },
        // A VM that is made on demand would otherwise get the speed of the slowest host.
        "speed" if owner.hosts().is_some_and(|hosts| hosts.of(machine).is_none()) => {
            Cell::number(Some(owner.spec(machine).speed))
        }
        key => machine_cell(owner, machine, key),
    };
    let machines = hosts.chain(cluster.ids().map(|machine| (cluster, machine))).map(Some).zip(std::iter::repeat(0));
    let places = (0..cluster.sites().list().len() + cluster.sites().links().len()).map(|at| (None, at));
    table(encoding, out, names, machines.chain(places), |(machine, at), column| {
        machine.map_or_else(
            || place_cell(cluster.sites(), at, names[column]),
            |machine| of_machine(machine, names[column]),
        )
    })
}

/// For a position among the sites, and then the links.
fn place_cell<'a>(sites: &'a Sites, at: usize, key: &str) -> Cell<'a> {
    let (own, name) = (sites.list().get(at), |at: usize| sites.list()[at].name.as_str());
    let ((from, to), link) = own.map_or_else(|| sites.links()[at - sites.list().len()], |site| ((at, at), site.uplink));
    match key {
        "role" => Cell::text(Some(if own.is_some() { "site" } else { "link" })),
        "site" => Cell::text(Some(name(from))),
        "to_site" => Cell::text((from != to).then(|| name(to))),
        "bandwidth" => Cell::number(Some(link.bandwidth)),
        "latency" => Cell::unless(0.0, link.latency),
        "price_per_gib" => Cell::unless(0.0, link.price_per_gib),
        _ => {
            let tariff = own.zip(TARIFFS.iter().position(|&tariff| tariff == key));
            tariff
                .and_then(|(site, at)| site.tariffs[at].as_ref())
                .map_or(Cell::Empty, |series| Cell::Text(tariff_cell(series).into()))
        }
    }
}

fn host_cell(terms: HostTerms, key: &str) -> Cell<'static> {
    match key {
        "speed" => Cell::number(terms.speed),
        _ if terms.memory_overcommit == 1.0 => Cell::Empty,
        _ if terms.memory_overcommit.is_finite() => Cell::Text(terms.memory_overcommit.to_string().into()),
        _ => Cell::text(Some(cluster::UNLIMITED)),
    }
}

fn machine_cell<'a>(cluster: &'a Cluster, machine: MachineId, key: &str) -> Cell<'a> {
    if let Some(name) = key.strip_prefix("resource.") {
        return Cell::unless(0.0, cluster.attributes(machine).resources.get(name).map_or(0.0, |&count| count.into()));
    }
    let spec = cluster.spec(machine);
    match key {
        "name" => Cell::text(Some(cluster.name(machine))),
        "cores" => Cell::number(Some(spec.capacity.get(Resource::Cores))),
        "speed" => Cell::unless(1.0, spec.speed),
        "memory" => Cell::number(Some(spec.capacity.get(Resource::Memory))),
        "io" => Cell::number(Some(spec.capacity.get(Resource::Io))),
        "gpus" => Cell::unless(0.0, spec.capacity.get(Resource::Gpus)),
        "partitions" => Cell::list(&cluster.attributes(machine).partitions),
        "sharing" if spec.switchable => Cell::text(Some("either")),
        "sharing" => Cell::text((spec.sharing == Sharing::Time).then_some("time")),
        "bandwidth" => Cell::number(Some(spec.bandwidth)),
        "latency" => Cell::unless(0.0, spec.latency),
        "background_cores" => Cell::unless(0.0, spec.background.get(Resource::Cores)),
        "background_io" => Cell::unless(0.0, spec.background.get(Resource::Io)),
        "background_memory" => Cell::unless(0.0, spec.background.get(Resource::Memory)),
        "idle_watts" => Cell::number(spec.power.idle_watts),
        "peak_watts" => Cell::number(spec.power.peak_watts),
        "off_watts" => Cell::number(spec.power.off_watts),
        "boot_time" => Cell::number(spec.power.boot_time),
        "price_per_hour" => Cell::number(spec.power.price_per_hour),
        "frequency_levels" => {
            let level = |it: &Level| format!("{}={}/{}", it.speed, it.idle_watts, it.peak_watts);
            Cell::list(&Vec::from_iter(cluster.attributes(machine).levels.iter().map(level)))
        }
        "rented" => Cell::text(spec.rental.map(|_| "true")),
        "billing_period" => Cell::number(spec.rental.map(|terms| terms.billing_period)),
        "minimum_billed" => Cell::number(spec.rental.map(|terms| terms.minimum_billed)),
        "eviction_mtbf" => Cell::number(spec.rental.and_then(|terms| terms.eviction_mtbf)),
        "eviction_notice" => Cell::number(spec.rental.map(|terms| terms.eviction_notice)),
        "site" => Cell::text(Some(cluster.attributes(machine).site.as_str()).filter(|site| !site.is_empty())),
        "boot_watts" => Cell::number(spec.power.boot_watts),
        "memory_power_share" => Cell::number(spec.power.memory_share),
        _ => Cell::number(spec.power.curve.zip(cluster::curve_point(key)).map(|(curve, at)| curve[at])),
    }
}
