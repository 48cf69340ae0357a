//! The cluster, as a table or as TOML. Both have the same keys.

use std::sync::Arc;

use loadloom_core::{
    Amounts, CURVE_POINTS, ClusterError, Level, MAX_COUNT, MAX_LEVELS, MAX_MACHINES, MachineSpec, NodeAttributes,
    Rental, Resource, Sharing, did_you_mean,
};

use crate::error::quoted;
use crate::hosting::Assembly;
use crate::sites::{Place, Role};
use crate::tasks::switch;
use crate::text::lines::Lines;
use crate::text::schema::check_resource_name;
use crate::text::sums::{Label, SUMS_ROW};
use crate::text::table::{Schema, Table};
use crate::toml::{self, Document, Item};
use crate::values::{Decimal, without_currency};
use crate::vocabulary::{CLUSTER_ALIASES, CLUSTER_HINTS};
use crate::write::plain_text;
use crate::{ClusterFile, Error, Format, Notes, Problem};

/// The slowest machine. With the limit on work, it keeps every time finite.
pub(crate) const MIN_SPEED: f64 = 1e-9;

/// The shortest billing period, and the shortest mean time between evictions.
const LEAST_TERM: f64 = 1e-3;

/// The `memory_overcommit` of a host that ignores memory.
pub(crate) const UNLIMITED: &str = "unlimited";

pub(crate) const SCHEMA: Schema = Schema {
    names: &[
        "role",
        "name",
        "host",
        "count",
        "cores",
        "speed",
        "memory",
        "io",
        "gpus",
        "partitions",
        "sharing",
        "bandwidth",
        "latency",
        "background_cores",
        "background_io",
        "background_memory",
        "idle_watts",
        "peak_watts",
        "watts_0",
        "watts_10",
        "watts_20",
        "watts_30",
        "watts_40",
        "watts_50",
        "watts_60",
        "watts_70",
        "watts_80",
        "watts_90",
        "watts_100",
        "memory_power_share",
        "off_watts",
        "boot_watts",
        "boot_time",
        "price_per_hour",
        "memory_overcommit",
        "frequency_levels",
        "rented",
        "billing_period",
        "minimum_billed",
        "eviction_mtbf",
        "eviction_notice",
        "site",
        "to_site",
        "price_per_gib",
        "electricity_price",
        "carbon_intensity",
    ],
    aliases: CLUSTER_ALIASES,
    hints: CLUSTER_HINTS,
    required: "cores",
    is_timed: false,
    open: false,
    option: "--cluster-columns",
    required_meaning: "each machine's number of cores",
};

/// A row of the cluster: a machine, or a type of machine.
#[derive(Clone, Debug)]
pub(crate) struct MachineRow {
    pub(crate) name: String,
    pub(crate) count: usize,
    pub(crate) spec: MachineSpec,
    pub(crate) has_speed: bool,
    pub(crate) is_host: bool,
    pub(crate) memory_overcommit: Option<f64>,
    /// A host's name or a rule; empty for the default.
    pub(crate) host: String,
    pub(crate) attributes: NodeAttributes,
    /// They count only if it `is_rented`.
    pub(crate) terms: Rental,
    pub(crate) is_rented: bool,
    pub(crate) place: Place,
}

impl Default for MachineRow {
    fn default() -> Self {
        Self {
            name: String::new(),
            count: 1,
            spec: MachineSpec::with_cores(0.0),
            has_speed: false,
            is_host: false,
            memory_overcommit: None,
            host: String::new(),
            attributes: NodeAttributes::default(),
            terms: Rental::default(),
            is_rented: false,
            place: Place::default(),
        }
    }
}

impl MachineRow {
    /// Reads the value of one of the schema's keys.
    pub(crate) fn set(&mut self, key: &str, text: &str, decimal: Decimal) -> Result<(), Problem> {
        let spec = &mut self.spec;
        let ticks = |resource| decimal.amount(resource, text).map(|value| Amounts::ticks(resource, value));
        let watts = || decimal.number(text.strip_suffix(['W', 'w']).unwrap_or(text).trim_end());
        let at_least = |value: f64| match value >= MIN_SPEED {
            true => Ok(value),
            false => {
                Err(Problem::new(format!("{} is too small", quoted(text)), "write more than zero, or leave it empty"))
            }
        };
        match key {
            _ if text.is_empty() => {}
            "name" => plain_text(text).clone_into(&mut self.name),
            "count" => self.count = decimal.count(text, 0, MAX_MACHINES)?,
            "cores" => spec.capacity[Resource::Cores] = ticks(Resource::Cores)?,
            "memory" => spec.capacity[Resource::Memory] = ticks(Resource::Memory)?,
            "io" => spec.capacity[Resource::Io] = ticks(Resource::Io)?,
            "gpus" => spec.capacity[Resource::Gpus] = ticks(Resource::Gpus)?,
            "background_cores" => spec.background[Resource::Cores] = ticks(Resource::Cores)?,
            "background_memory" => spec.background[Resource::Memory] = ticks(Resource::Memory)?,
            "background_io" => spec.background[Resource::Io] = ticks(Resource::Io)?,
            "speed" => (spec.speed, self.has_speed) = (at_least(decimal.number(text)?)?, true),
            "latency" => spec.latency = decimal.duration(text)?,
            "host" => plain_text(text).clone_into(&mut self.host),
            "partitions" => self.attributes.partitions = partition_names(plain_text(text)).map(str::to_owned).collect(),
            "role" if ["host", "vm"].iter().any(|role| text.eq_ignore_ascii_case(role)) => {
                self.is_host = text.eq_ignore_ascii_case("host")
            }
            "role" if text.eq_ignore_ascii_case("machine") => {}
            "role" => {
                let unknown =
                    || Problem::new(format!("{} is not a role", quoted(text)), "write `host`, `vm`, `site` or `link`");
                self.place.role = Some(Role::named(text).ok_or_else(unknown)?);
            }
            "rented" => self.is_rented = switch(text)?,
            "billing_period" | "eviction_mtbf" if decimal.duration(text).is_ok_and(|seconds| seconds < LEAST_TERM) => {
                return Err(Problem::new(
                    format!("{} is too short", quoted(text)),
                    "write at least 1ms, or leave it empty",
                ));
            }
            "billing_period" => self.terms.billing_period = decimal.duration(text)?,
            "minimum_billed" => self.terms.minimum_billed = decimal.duration(text)?,
            "eviction_mtbf" => self.terms.eviction_mtbf = Some(decimal.duration(text)?),
            "eviction_notice" => self.terms.eviction_notice = decimal.duration(text)?,
            "site" => plain_text(text).clone_into(&mut self.attributes.site),
            "to_site" | "price_per_gib" | "electricity_price" | "carbon_intensity" => {
                self.place.set(key, text, decimal)?
            }
            "bandwidth" => spec.bandwidth = at_least(decimal.rate(text)?)?,
            "sharing" => (spec.sharing, spec.switchable) = sharing(text)?,
            "idle_watts" => spec.power.idle_watts = Some(watts()?),
            "peak_watts" => spec.power.peak_watts = Some(watts()?),
            "off_watts" => spec.power.off_watts = Some(watts()?),
            "boot_watts" => spec.power.boot_watts = Some(watts()?),
            "memory_power_share" => match decimal.number(text)? {
                share @ ..=1.0 => spec.power.memory_share = Some(share),
                _ => {
                    return Err(Problem::new(
                        format!("{} is more than the whole", quoted(text)),
                        "write a fraction from 0 to 1",
                    ));
                }
            },
            _ if curve_point(key).is_some() => {
                let (curve, watts) = (spec.power.curve.get_or_insert([f64::NAN; CURVE_POINTS]), watts()?);
                curve_point(key).into_iter().for_each(|at| curve[at] = watts);
            }
            "memory_overcommit" if text.eq_ignore_ascii_case(UNLIMITED) => self.memory_overcommit = Some(f64::INFINITY),
            "memory_overcommit" => match decimal.number(text)? {
                factor @ 1.0.. => self.memory_overcommit = Some(factor),
                _ => {
                    return Err(Problem::new(
                        format!("{} is less than 1", quoted(text)),
                        "write a factor like 1.5, or `unlimited`",
                    ));
                }
            },
            "frequency_levels" => self.attributes.levels = levels(text)?,
            "boot_time" => spec.power.boot_time = Some(decimal.duration(text)?),
            "price_per_hour" => spec.power.price_per_hour = Some(decimal.number(without_currency(text))?),
            _ => return Err(Problem::new("there is no such key", did_you_mean(key, SCHEMA.names.iter().copied()))),
        }
        Ok(())
    }

    /// Reads how many the machine has of a named resource.
    fn set_resource(&mut self, name: &str, text: &str, decimal: Decimal) -> Result<(), Problem> {
        let count = if text.is_empty() { 0 } else { decimal.count(text, 0, MAX_COUNT.into())? };
        self.attributes.resources.extend((count > 0).then(|| (name.to_owned(), count as u16)));
        Ok(())
    }

    /// Checks that the row is complete. Without a name, its machines are called after its `number`.
    pub(crate) fn complete(mut self, number: usize) -> Result<Self, Problem> {
        if self.place.role.is_some() {
            return Ok(self);
        }
        self.spec.rental = self.is_rented.then_some(self.terms);
        if self.spec.capacity[Resource::Cores] == 0 {
            return Err(Problem::new("the machine has no `cores`", "give it a number above zero"));
        }
        if let Some(at) = self.spec.power.curve.and_then(|curve| curve.iter().position(|watts| watts.is_nan())) {
            return Err(Problem::new(
                format!("the power curve has no `watts_{}`", 10 * at),
                "give all of watts_0, watts_10, ..., watts_100",
            ));
        }
        if self.spec.power.idle_watts.zip(self.spec.power.peak_watts).is_some_and(|(idle, peak)| idle > peak) {
            return Err(Problem::new("`idle_watts` is above `peak_watts`", "check whether the two are swapped"));
        }
        if self.is_host && !self.attributes.resources.is_empty() {
            return Err(Problem::new(
                "a host has a named resource, which no task could use",
                "give it to the host's VMs",
            ));
        }
        if self.memory_overcommit.is_some_and(|factor| factor > 1.0) && !self.is_host {
            let cure = "give the row `role` = host; tasks overcommit the memory of a machine with `sharing` = time";
            return Err(Problem::new("only a host has a `memory_overcommit`", cure));
        }
        if let Some(first) = self.attributes.levels.first() {
            if first.speed >= self.spec.speed {
                let cause =
                    format!("a level has the speed {}, and the machine's own is {}", first.speed, self.spec.speed);
                return Err(Problem::new(
                    cause,
                    "give the full speed as `speed`, and only lower ones as `frequency_levels`",
                ));
            } else if self.spec.power.watts(0.0).is_none() {
                return Err(Problem::new(
                    "the machine has levels, and no watts at its full speed",
                    "give `idle_watts` and `peak_watts`",
                ));
            }
        }
        if self.name.is_empty() {
            self.name = format!("{}{number}", if self.is_host { 'h' } else { 'm' });
        }
        Ok(self)
    }
}

/// Reads levels like `1600=70/110 1200=60/90`, and puts the fastest first.
fn levels(text: &str) -> Result<Vec<Level>, Problem> {
    let wrong = |cause| Problem::new(cause, "write SPEED=IDLE/PEAK for each, like `1600=70/110 1200=60/90`");
    let level = |word: &str| {
        let number = |text: &str| Decimal::Point.number(text.replace(',', ".").trim_end_matches(['W', 'w'])).ok();
        let (speed, watts) = word.trim_end_matches([',', ';']).split_once('=')?;
        let (idle, peak) = watts.split_once('/')?;
        let level = Level { speed: number(speed)?, idle_watts: number(idle)?, peak_watts: number(peak)? };
        (level.speed >= MIN_SPEED && level.idle_watts <= level.peak_watts).then_some(level)
    };
    let read = text
        .split_whitespace()
        .take(MAX_LEVELS + 1)
        .map(|word| level(word).ok_or_else(|| wrong(format!("{} is no level", quoted(word)))));
    let mut levels: Vec<Level> = read.collect::<Result<_, _>>()?;
    levels.sort_by(|a, b| b.speed.total_cmp(&a.speed));
    if levels.len() > MAX_LEVELS || levels.windows(2).any(|pair| pair[0].speed == pair[1].speed) {
        return Err(wrong(format!("two levels have one speed, or there are more than {MAX_LEVELS}")));
    }
    Ok(levels)
}

/// The names in a list of partitions, which has commas or spaces between them.
pub(crate) fn partition_names(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c == ',' || c.is_whitespace()).filter(|name| !name.is_empty())
}

/// The point of the power curve that a key of the schema is for.
pub(crate) fn curve_point(key: &str) -> Option<usize> {
    key.strip_prefix("watts_")?.parse().ok().map(|percent: usize| percent / 10)
}

fn sharing(text: &str) -> Result<(Sharing, bool), Problem> {
    let is = |word| text.eq_ignore_ascii_case(word);
    if !["space", "time", "either"].into_iter().any(is) {
        let cure = did_you_mean(text, ["space", "time", "either"]);
        return Err(Problem::new(format!("{} is not a kind of sharing", quoted(text)), cure));
    }
    Ok((if is("time") { Sharing::Time } else { Sharing::Space }, is("either")))
}

pub(crate) fn explain(error: ClusterError) -> Problem {
    let cure = match error {
        ClusterError::DuplicateName(_) => "give each its own name; a row with a `count` makes NAME-1, NAME-2 and so on",
        ClusterError::TooLarge => "lower the `count`",
        ClusterError::Empty => "add a row, or a [[machine]] entry, with `cores`",
    };
    Problem::new(error.to_string(), cure)
}

fn finish(name: &str, format: Format, cluster: Assembly, notes: Notes) -> Result<ClusterFile, Error> {
    let (cluster, host_terms) = cluster.finish().map_err(|problem| problem.at(name, 1))?;
    Ok(ClusterFile { name: name.to_owned(), format, cluster: Arc::new(cluster), notes: Notes { host_terms, ..notes } })
}

/// How the tables begin that commit 761ceed wrote for hosts. They have the speed 1 for a host that states none.
const FIRST_RELEASE: [&str; 5] = ["name", "role", "host", "cores", "speed"];

/// `option` is the one with which the user can name the columns.
pub(crate) fn read_table(lines: &mut Lines<'_>, option: &'static str) -> Result<ClusterFile, Error> {
    let name = lines.name();
    let mut table = Table::open(lines, &Schema { option, ..SCHEMA })?;
    read_rows(name, &mut table).map_err(|error| table.with_alias(error))
}

fn read_rows(name: &str, table: &mut Table<'_, '_>) -> Result<ClusterFile, Error> {
    let place = |key| table.columns.iter().find(|&&(_, column)| SCHEMA.names[column] == key).map(|&(at, _)| at);
    // Hosts may stand below their VMs, which then have to wait.
    let (has_roles, label) = (place("role").is_some(), place("name").unwrap_or(0));
    let one_is_no_speed = table.header().iter().take(FIRST_RELEASE.len()).eq(FIRST_RELEASE);
    let (mut cluster, mut number, mut vms) = (Assembly::default(), 0, Vec::new());
    while table.advance()? {
        if number > 0 && [label, 0].into_iter().any(|at| is_sums_row(table.cell(at))) {
            table.notes.skip(SUMS_ROW, table.line);
            continue;
        }
        let mut row = MachineRow::default();
        for &(at, column) in &table.columns {
            let key = SCHEMA.names[column];
            row.set(key, table.cell(at), table.decimal).map_err(|problem| table.fail(problem.within(key)))?;
        }
        for (at, name) in &table.resources {
            let read = row.set_resource(name, table.cell(*at), table.decimal);
            read.map_err(|problem| table.fail(problem.within(&format!("resource.{name}"))))?;
        }
        number += 1;
        row.has_speed &= !(one_is_no_speed && row.is_host && row.spec.speed == 1.0);
        let row = row.complete(number).map_err(|problem| table.fail(problem))?;
        if has_roles && !row.is_host && vms.len() <= MAX_MACHINES {
            let too_many =
                |_| Problem::new("the VMs need more memory than there is", "give those that are alike a `count`");
            vms.try_reserve(1).map_err(too_many).map_err(|problem| table.fail(problem))?;
            vms.push((row, table.line));
        } else {
            cluster.add(&row).map_err(|problem| table.fail(problem))?;
        }
    }
    vms.iter().try_for_each(|(row, line)| cluster.add(row).map_err(|problem| problem.at(name, *line)))?;
    finish(name, Format::Cluster, cluster, std::mem::take(&mut table.notes))
}

/// Whether a row of this name, below others, holds their sums. Nobody calls a machine that.
pub(crate) fn is_sums_row(name: &str) -> bool {
    Label::of(name) == Some(Label::Total) || ["sum", "average"].iter().any(|word| name.eq_ignore_ascii_case(word))
}

pub(crate) fn read_toml(lines: &mut Lines<'_>) -> Result<ClusterFile, Error> {
    let (name, text) = (lines.name(), lines.read_all(toml::MAX_BYTES)?);
    let document = Document::parse(name, &text)?;
    read_machines(
        name,
        &document
            .root()
            .entries(&["host", "machine", "site", "link"])?
            .iter()
            .flat_map(Item::elements)
            .collect::<Vec<_>>(),
    )
}

/// Reads the `[[machine]]`, `[[host]]`, `[[site]]` and `[[link]]` entries of the TOML file called `name`.
pub fn read_machines(name: &str, entries: &[Item<'_>]) -> Result<ClusterFile, Error> {
    let mut rows = Vec::new();
    for (entry, number) in entries.iter().zip(1..) {
        let mut row = MachineRow { is_host: entry.key() == "host", ..MachineRow::default() };
        row.place.role = Role::named(entry.key());
        for item in entry.entries(&[SCHEMA.names, &["resource"]].concat())? {
            if item.key() != "resource" {
                item.parse(|text| row.set(item.key(), text, Decimal::Point))?;
                continue;
            }
            for named in item.all_entries()? {
                named.parse(|text| {
                    check_resource_name(named.key()).and(row.set_resource(named.key(), text, Decimal::Point))
                })?;
            }
        }
        rows.push((row.complete(number).map_err(|problem| entry.fail(problem))?, entry));
    }
    rows.sort_by_key(|(row, _)| !row.is_host);
    let mut cluster = Assembly::default();
    rows.iter().try_for_each(|(row, entry)| cluster.add(row).map_err(|problem| entry.fail(problem)))?;
    finish(name, Format::ClusterToml, cluster, Notes::default())
}
