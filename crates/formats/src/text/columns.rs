//! From a user's headings to our columns: the names that `--columns` gives, and units in brackets.

use std::str::FromStr;

use super::dates::Order;
use super::dialect::{column_name, rough_cells};
use super::values::Decimal;
use crate::Problem;
use crate::error::quoted;

/// What may stand in brackets after a count, a speed, a power or a price without changing its meaning.
const PLAIN_UNITS: [&str; 17] = [
    "#", "count", "cores", "cpus", "vcpu", "vcpus", "mips", "w", "watts", "$", "€", "£", "usd", "eur", "$/h", "€/h",
    "£/h",
];

/// What the user says about a table's columns.
///
/// It is read from `OURS=THEIRS,...`, as in `work=Duration (min),id=Job Name`, or from a plain list that stands for a
/// missing header.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Columns {
    header: Vec<String>,
    renames: Vec<Rename>,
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
}

/// A header cell, understood.
pub(super) struct Heading<'c> {
    pub(super) name: String,
    /// `None` if there is something in brackets that is no unit of the column.
    pub(super) spelling: Option<Spelling>,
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
        let mut renames: Vec<Rename> = Vec::new();
        for item in items.into_iter().filter(|item| !item.is_empty()) {
            let (ours, theirs) = item.split_once('=').unwrap_or_default();
            let (ours, theirs) = (column_name(ours), theirs.trim().trim_matches('"'));
            if ours.is_empty() || theirs.is_empty() {
                return Err(Problem::new(format!("{} is not a pair of names", quoted(item)), cure));
            }
            let (name, unit) = split_brackets(theirs);
            if renames.iter().any(|other| other.ours == ours || (&other.name, &other.unit[..]) == (&name, unit)) {
                return Err(Problem::new(format!("{} names a column a second time", quoted(item)), "name each once"));
            }
            renames.push(Rename { ours, theirs: theirs.to_owned(), name, unit: unit.to_owned() });
        }
        Ok(Self { header: Vec::new(), renames })
    }
}

impl Columns {
    pub(super) const NONE: Self = Self { header: Vec::new(), renames: Vec::new() };

    /// A header for a file that has none.
    pub(crate) fn listed(names: &[&str]) -> Self {
        Self { header: names.iter().map(|&name| name.to_owned()).collect(), renames: Vec::new() }
    }

    /// The names of all columns, as they were typed, if the file has no header.
    pub fn header(&self) -> Option<&[String]> {
        Some(&self.header[..]).filter(|names| !names.is_empty())
    }

    /// Whether the user said nothing.
    pub fn is_empty(&self) -> bool {
        self.header.is_empty() && self.renames.is_empty()
    }

    pub(super) fn renames(&self) -> &[Rename] {
        &self.renames
    }

    pub(super) fn heading(&self, cell: &str) -> Heading<'_> {
        let (name, unit) = split_brackets(cell);
        let fits = |rename: &&Rename| {
            rename.name == name && (unit.is_empty() || rename.unit.is_empty() || rename.unit.eq_ignore_ascii_case(unit))
        };
        let Some(rename) = self.renames.iter().find(fits) else {
            return match Spelling::of(&name, unit) {
                None => Heading { name: column_name(cell), spelling: Some(Spelling::Plain), renamed: None },
                spelling => Heading { name, spelling, renamed: None },
            };
        };
        let spelling = match if unit.is_empty() { &rename.unit[..] } else { unit } {
            // `duration_ms` and `Memory GB` end in their units.
            "" => {
                // So does `Hours`; but a single letter is more likely a column's letter.
                let last = name.rsplit('_').next().filter(|_| name.len() > 1);
                last.and_then(|last| Spelling::of(&rename.ours, last)).or(Some(Spelling::Plain))
            }
            unit => Spelling::of(&rename.ours, unit),
        };
        Heading { name: rename.ours.clone(), spelling, renamed: Some(rename) }
    }
}

/// The column name in `Work (min)` or `Work [min]`, and what is in the brackets.
fn split_brackets(cell: &str) -> (String, &str) {
    let inside = cell.trim().strip_suffix([')', ']', '）']).and_then(|rest| rest.rsplit_once(['(', '[', '（']));
    let (name, unit) = inside.filter(|(name, _)| !name.is_empty()).unwrap_or((cell, ""));
    (column_name(name), unit.trim())
}

/// Whether a column holds points in time.
pub(super) fn is_time(column: &str) -> bool {
    matches!(column, "submit" | "time")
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
            time if is_time(time) && (lower == "utc" || lower.starts_with("yyyy")) => Some(Self::Plain),
            time if is_time(time) => Order::of_pattern(&lower).map(Self::Dates).or_else(duration),
            "work" | "runtime" | "estimate" | "timelimit" | "deadline" | "loggedwait" | "boottime" | "latency" => {
                duration()
            }
            "memory" | "usedmemory" | "backgroundmemory" | "output" => if_read(&|text| point.size(text)),
            "io" | "backgroundio" | "bandwidth" => if_read(&|text| point.rate(text)),
            _ => PLAIN_UNITS.contains(&&lower[..]).then_some(Self::Plain),
        }
    }

    /// Appends `cell` as it would be written without the heading's help.
    pub(super) fn spell_out(&self, cell: &str, out: &mut String) -> Result<(), Problem> {
        let (colons, is_number) = (cell.matches(':').count(), cell.ends_with(|c: char| c.is_ascii_digit()));
        match self {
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
