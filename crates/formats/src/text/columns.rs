//! From a user's headings to our columns: the names that `--columns` gives, and units in brackets.

use std::str::FromStr;

use super::dates::Order;
use super::dialect::{column_name, rough_cells};
use super::header::LABELS;
use super::schema::{UNITS, words};
use super::values::{Decimal, is_unknown};
use crate::Problem;
use crate::error::quoted;

/// What may stand in brackets after a count, a speed, a power or a price without changing its meaning.
const PLAIN_UNITS: [&str; 20] = [
    "#", "count", "cores", "cpus", "vcpu", "vcpus", "mips", "w", "watts", "$", "€", "£", "usd", "eur", "$/h", "€/h",
    "£/h", "usd/h", "eur/h", "per hour",
];

/// Stands in place of our name for a column that is not to be read.
pub(crate) const IGNORE: &str = "ignore";

/// What the user says about a table's columns.
///
/// It is read from `OURS=THEIRS,...`, as in `work=Duration (min),id=Job Name,ignore=Notes,decimal=comma`, or from a
/// plain list that stands for a missing header.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Columns {
    header: Vec<String>,
    renames: Vec<Rename>,
    pub(super) decimal: Option<Decimal>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Rename {
    pub(super) ours: String,
    /// As it was typed.
    pub(super) theirs: String,
    name: String,
    unit: String,
}

/// How the cells of a column are to be understood, beyond what they say themselves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Spelling {
    /// As they are.
    Plain,
    /// Bare numbers have this unit.
    Unit(String),
    /// `1:30` is hours and minutes.
    Hours,
    /// `1:30` is minutes and seconds.
    Minutes,
    /// Dates with the year last have this order.
    Dates(Order),
    /// Dates have no separators, as in `20240301` or `202403010830`.
    CompactDates,
    /// Ids are in a list as people and programs write one, such as `a, b` or `['a', 'b']`.
    List,
}

/// A header cell, understood.
#[derive(Clone)]
pub(super) struct Heading<'c> {
    pub(super) cell: &'c str,
    /// The cell without its brackets, and what is in them.
    pub(super) base: &'c str,
    unit: &'c str,
    /// Our name for it if the user gave one, and otherwise its own. Empty if it is to be ignored.
    pub(super) name: String,
    pub(super) renamed: Option<&'c Rename>,
}

impl FromStr for Columns {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let cure = "write pairs like `work=Duration,id=Job Name`, or list all names of a file that has no header";
        let items: Vec<&str> = rough_cells(text, b',').collect();
        if items.iter().all(|item| item.is_empty()) {
            return Err(Problem::new("no columns are named", cure));
        }
        if !text.contains('=') {
            return Ok(Self::listed(&items));
        }
        let (mut renames, mut decimal) = (Vec::<Rename>::new(), None);
        for item in items.into_iter().filter(|item| !item.is_empty()) {
            let (ours, theirs) = item.split_once('=').unwrap_or_default();
            let (ours, theirs) = (column_name(ours), theirs.trim().trim_matches('"'));
            if ours.is_empty() || theirs.is_empty() {
                return Err(Problem::new(format!("{} is not a pair of names", quoted(item)), cure));
            }
            if ours == "decimal" {
                decimal = Some(match theirs {
                    "comma" => Decimal::StatedComma,
                    "point" => Decimal::StatedPoint,
                    _ => {
                        return Err(Problem::new(
                            format!("{} is no decimal mark", quoted(theirs)),
                            "write `comma` or `point`",
                        ));
                    }
                });
                continue;
            }
            let (name, unit) = split_brackets(theirs);
            let name = column_name(name);
            let is_like = |other: &Rename| (&other.name, &other.unit[..]) == (&name, unit);
            if renames.iter().any(|other| other.ours == ours && ours != IGNORE || is_like(other)) {
                return Err(Problem::new(format!("{} names a column a second time", quoted(item)), "name each once"));
            }
            renames.push(Rename { ours, theirs: theirs.to_owned(), name, unit: unit.to_owned() });
        }
        Ok(Self { header: Vec::new(), renames, decimal })
    }
}

impl Columns {
    pub(super) const NONE: Self = Self { header: Vec::new(), renames: Vec::new(), decimal: None };

    /// A header for a file that has none.
    pub(crate) fn listed(names: &[&str]) -> Self {
        Self { header: names.iter().map(|&name| name.to_owned()).collect(), ..Self::NONE }
    }

    /// The names of all columns, as they were typed, if the file has no header.
    pub fn header(&self) -> Option<&[String]> {
        Some(&self.header[..]).filter(|names| !names.is_empty())
    }

    /// Whether the user said nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    pub(super) fn renames(&self) -> &[Rename] {
        &self.renames
    }

    pub(super) fn heading<'c>(&'c self, cell: &'c str) -> Heading<'c> {
        let (base, unit) = split_brackets(cell);
        let name = column_name(base);
        let named = || self.renames.iter().filter(|rename| rename.name == name);
        let agrees =
            |rename: &&Rename| unit.is_empty() || rename.unit.is_empty() || rename.unit.eq_ignore_ascii_case(unit);
        let corrects = |rename: &&Rename| rename.ours != IGNORE && Spelling::of(&rename.ours, unit).is_none();
        let renamed = named().find(agrees).or_else(|| named().find(corrects));
        let name = renamed.map_or(name.clone(), |it| if it.ours == IGNORE { String::new() } else { it.ours.clone() });
        Heading { cell, base, unit, name, renamed }
    }
}

impl Heading<'_> {
    /// How its cells are spelled as the column `ours`; `None` if its brackets hold what is no unit of that. `suffix` is
    /// the unit that it ends in.
    pub(super) fn spelling(&self, ours: &str, suffix: &str) -> Option<Spelling> {
        let Some(rename) = self.renamed else {
            return Spelling::of(ours, if self.unit.is_empty() { suffix } else { self.unit });
        };
        match if rename.unit.is_empty() { self.unit } else { &rename.unit } {
            // `duration_ms`, `Memory GB` and `Hours` end in their units; a single letter is more likely a column's.
            "" => {
                let lasts = [column_name(self.base).rsplit('_').next().map(str::to_owned), words(self.base).pop()];
                let mut lasts = lasts.into_iter().flatten().filter(|_| self.base.len() > 1);
                lasts.find_map(|last| Spelling::of(ours, &last)).or(Some(Spelling::Plain))
            }
            // The user has said what the column is, and a count has no other unit.
            unit if Spelling::of(ours, "#").is_some() => Spelling::of(ours, unit).or(Some(Spelling::Plain)),
            unit => Spelling::of(ours, unit),
        }
    }
}

/// The name in `Work (min)` or `Work [min]`, and what is in the brackets.
fn split_brackets(cell: &str) -> (&str, &str) {
    let inside = cell.trim().strip_suffix([')', ']', '）']).and_then(|rest| rest.rsplit_once(['(', '[', '（']));
    let (name, unit) = inside.filter(|(name, _)| !name.is_empty()).unwrap_or((cell, ""));
    (name.trim(), unit.trim())
}

/// Whether a column can hold points in time.
pub(super) fn is_time(column: &str) -> bool {
    matches!(column, "submit" | "time" | "start" | "end" | "due" | "deadline")
}

/// Whether a column holds no numbers.
pub(super) fn is_text(column: &str) -> bool {
    let others = [
        "after",
        "command",
        "inputs",
        "outputs",
        "partition",
        "partitions",
        "account",
        "qos",
        "role",
        "sharing",
        "event",
        "use_steps",
        "frequency_levels",
        "process",
        "hash",
        "status",
    ];
    LABELS.contains(&column) || others.contains(&column)
}

impl Spelling {
    pub(super) fn of(column: &str, unit: &str) -> Option<Self> {
        let (lower, point) = (unit.to_lowercase(), Decimal::Point);
        let if_read = |read: &dyn Fn(&str) -> Result<f64, Problem>| {
            let is_unit = unit.starts_with(char::is_alphabetic) && !unit.contains(|c: char| c.is_ascii_digit());
            (is_unit && read(&format!("1 {unit}")).is_ok()).then(|| Self::Unit(unit.to_owned()))
        };
        let duration = || match &lower[..] {
            "h:mm:ss" | "hh:mm:ss" | "mi" => Some(Self::Plain),
            "h:mm" | "hh:mm" => Some(Self::Hours),
            "m:ss" | "mm:ss" => Some(Self::Minutes),
            _ => if_read(&|text| point.duration(text)),
        };
        match &column.split('.').next().unwrap_or_default().replace('_', "")[..] {
            _ if unit.is_empty() => Some(Self::Plain),
            time if is_time(time) && lower.starts_with("yyyymmdd") => Some(Self::CompactDates),
            time if is_time(time) && (lower == "utc" || lower.starts_with("yyyy")) => Some(Self::Plain),
            time if is_time(time) => Order::of_pattern(&lower).map(Self::Dates).or_else(duration),
            "work" | "runtime" | "estimate" | "timelimit" | "loggedwait" | "boottime" | "latency" => duration(),
            "memory" | "usedmemory" | "backgroundmemory" | "output" => if_read(&|text| point.size(text)),
            "io" | "backgroundio" | "bandwidth" => if_read(&|text| point.rate(text)),
            "cpupercent" if lower == "%" => Some(Self::Plain),
            "value" if lower.ends_with("/kwh") && !lower.starts_with(['c', 'p', 'k']) => Some(Self::Plain),
            _ if is_text(column) && !UNITS.split(' ').any(|known| known == lower) && lower.len() > 1 => {
                Some(Self::Plain)
            }
            _ => PLAIN_UNITS.contains(&&lower[..]).then_some(Self::Plain),
        }
    }

    /// Appends `cell` as it would be written without the heading's help.
    pub(super) fn spell_out(&self, cell: &str, out: &mut String) -> Result<(), Problem> {
        let (colons, is_number) = (cell.matches(':').count(), cell.ends_with(|c: char| c.is_ascii_digit()));
        match self {
            Self::List if is_unknown(cell) || cell.eq_ignore_ascii_case("nan") => {}
            Self::List => out.extend(cell.chars().map(|c| if ",;|[]'\"".contains(c) { ' ' } else { c })),
            _ if is_unknown(cell) => out.push_str(cell),
            Self::CompactDates if cell.len() >= 8 && cell.bytes().all(|byte| byte.is_ascii_digit()) => {
                out.extend([&cell[..8], "T", &cell[8..], if cell.len() == 8 { "00" } else { "" }])
            }
            Self::Unit(unit) if is_number && colons == 0 && !super::dates::looks_like_date(cell) => {
                out.extend([cell, " ", unit])
            }
            Self::Hours if colons == 1 => out.extend([cell, ":00"]),
            Self::Minutes if colons == 1 => out.extend(["0:", cell]),
            Self::Dates(order) if super::dates::looks_like_date(cell) => {
                out.push_str(&super::dates::timestamp(cell, Some(*order))?.to_string())
            }
            _ => out.push_str(cell),
        }
        Ok(())
    }
}
