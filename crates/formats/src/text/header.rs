//! Matches a table's header with the columns that its kind has.

use std::collections::HashSet;

use loadloom_core::did_you_mean;

use super::columns::{Columns, Heading, IGNORE, Spelling, is_time};
use super::dialect::column_name;
use super::sample::Sample;
use super::schema::{AMOUNTS, Meaning, Schema, check_resource_name, needs_converting, words};
use crate::Problem;
use crate::error::quoted;
use crate::foreign::WHAT_IS_READ;

/// The most columns that get a warning each.
const MAX_WARNINGS: usize = 100;

/// The most columns that a table may have and we not read.
const MAX_UNKNOWN: usize = 10_000;

/// The columns that only name things. Which of two headings is taken for one changes no amount and no time.
pub(super) const LABELS: [&str; 7] = ["id", "name", "job", "kind", "user", "machine", "host"];

/// Whether a heading can hardly mean anything but one of our columns, even beside that column's own name.
fn is_synonym(heading: &str) -> bool {
    ["runtime", "duration", "arrival", "cpus", "mem", "ram", "dependson", "dependencies", "parents"]
        .contains(&&words(heading).concat()[..])
}

/// Where the columns of a schema are in a table's rows.
#[derive(Default)]
pub(super) struct Layout {
    /// Each position that is read, with its column in the schema.
    pub(super) columns: Vec<(usize, usize)>,
    /// The position and the machine type of each column that is for one.
    pub(super) typed: Vec<(usize, String)>,
    /// The position and the name of each column that is for a named resource.
    pub(super) resources: Vec<(usize, String)>,
    /// The positions whose cells need their heading to be understood, each with its column's name.
    pub(super) spellings: Vec<(usize, String, Spelling)>,
    /// The columns that were found under another name, with that name.
    pub(super) aliased: Vec<(&'static str, String)>,
    pub(super) warnings: Vec<String>,
}

/// A header, while its headings are given their columns.
struct Matching<'a> {
    schema: &'a Schema,
    headings: Vec<Heading<'a>>,
    /// By heading; none for one that is dealt with.
    meanings: Vec<Vec<Meaning>>,
    layout: Layout,
}

impl Layout {
    pub(super) fn new(cells: &[&str], given: &Columns, schema: &Schema, sample: &Sample<'_>) -> Result<Self, Problem> {
        let headings: Vec<Heading<'_>> = cells.iter().map(|cell| given.heading(cell)).collect();
        let mut matching = Matching { schema, headings, meanings: Vec::new(), layout: Self::default() };
        matching.check_renames(given)?;
        let mut rest = matching.take_ours(given)?;
        matching.take_aliases(&rest, sample)?;
        rest.retain(|&at| matching.layout.columns.iter().all(|&(taken, _)| taken != at));
        if matching.lacks(schema.required) {
            return Err(matching.missing(&rest, sample));
        }
        matching.check_split_dates(&rest, sample)?;
        matching.leave_out(&rest)?;
        matching.layout.columns.sort_unstable();
        Ok(matching.layout)
    }

    fn warn(&mut self, warning: impl FnOnce() -> String) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning());
        }
    }
}

fn superseded(cell: &str, by: &str) -> String {
    format!("the column {} is ignored in favour of {}", quoted(cell), quoted(by))
}

/// What one of our columns holds, for those who must work theirs into it.
fn content(ours: &str) -> &'static str {
    match ours {
        "cores" | "used_cores" | "gpus" => "as a count, in all",
        "after" => "as the ids of the tasks that each waits for",
        "price_per_hour" => "as the price of an hour",
        "value" => "for one kWh",
        "submit" => "as the time at which each task comes",
        _ if ours.starts_with("resource.") => "as a count, the same in both tables",
        _ if ours.contains("watts") => "in watts",
        _ => "in all, and in its own unit",
    }
}

/// `--columns` with these pairs, as it is typed in a shell.
pub(crate) fn option_with<'a>(option: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pair = |(ours, theirs): (&str, &str)| {
        let theirs: String = theirs.chars().take(100).collect();
        if theirs.contains(',') { format!("\"{ours}={theirs}\"") } else { format!("{ours}={theirs}") }
    };
    format!("{option} '{}'", pairs.into_iter().map(pair).collect::<Vec<_>>().join(",").replace('\'', r"'\''"))
}

impl Matching<'_> {
    fn holder(&self, ours: &str) -> Option<&Heading<'_>> {
        let found = self.layout.columns.iter().find(|&&(_, column)| self.schema.names[column] == ours);
        found.map(|&(at, _)| &self.headings[at])
    }

    /// Whether the table has neither this column nor others that stand for it.
    fn lacks(&self, ours: &str) -> bool {
        let has = |ours| self.holder(ours).is_some();
        !match ours {
            "work" if self.schema.is_timed => has(ours) || !self.layout.typed.is_empty() || has("start") && has("end"),
            "deadline" | "due" => has("deadline") || has("due"),
            "idle_watts" | "peak_watts" => has(ours) || has("watts_0"),
            _ => has(ours),
        }
    }

    /// Checks that what the user named is there, both among our columns and among the file's.
    fn check_renames(&self, given: &Columns) -> Result<(), Problem> {
        for rename in given.renames() {
            let (ours, theirs) = (&rename.ours, &rename.theirs);
            if ours != IGNORE && !self.schema.has(ours) {
                let cure = match self.schema.has_exactly(&column_name(theirs)) {
                    true => format!("our name comes first: write `{theirs}={ours}`"),
                    false => did_you_mean(ours, self.schema.names.iter().copied()),
                };
                let cause = format!("the columns given have {}, which is none of ours", quoted(ours));
                return Err(Problem::new(cause, cure));
            }
            if !self.headings.iter().any(|heading| heading.renamed == Some(rename)) {
                let purpose = if ours == IGNORE { "to ignore".to_owned() } else { format!("to read as `{ours}`") };
                let cause = format!("there is no column {} {purpose}", quoted(theirs));
                let cells = self.headings.iter().map(|heading| heading.cell);
                let cure = match self.schema.has_exactly(&column_name(theirs)) && !self.schema.has_exactly(ours) {
                    true => format!("our name comes first: write `{theirs}={ours}`"),
                    false => did_you_mean(theirs, cells.filter(|cell| (1..=100).contains(&cell.len())).take(1000)),
                };
                return Err(Problem::new(cause, cure));
            }
        }
        Ok(())
    }

    /// Notes how the cells at a position are spelled. `suffix` is the unit that the heading ends in.
    fn spell(&mut self, at: usize, ours: &str, suffix: &str) -> Result<(), Problem> {
        let heading = &self.headings[at];
        let spelling = match heading.spelling(ours, suffix) {
            Some(Spelling::Plain) if ours == "after" && heading.name != ours => Spelling::List,
            Some(spelling) => spelling,
            None => {
                let cause = format!("the brackets of {} hold no unit of `{ours}`", quoted(heading.cell));
                let Some(unit) = ["s", "MiB"].into_iter().find(|unit| Spelling::of(ours, unit).is_some()) else {
                    return Err(Problem::new(
                        cause,
                        format!("give the values {}, without the brackets", content(ours)),
                    ));
                };
                let mut cure = format!("put a unit such as ({unit}) there");
                if !self.schema.option.is_empty() {
                    let theirs = format!("{} ({unit})", heading.base);
                    cure += &format!("; or say so, as in {}", option_with(self.schema.option, [(ours, &theirs[..])]));
                }
                return Err(Problem::new(cause, cure));
            }
        };
        self.layout.spellings.extend((spelling != Spelling::Plain).then(|| (at, ours.to_owned(), spelling)));
        Ok(())
    }

    /// Takes the headings that the user has named, and those that are our own names. Returns the positions of the rest.
    fn take_ours(&mut self, given: &Columns) -> Result<Vec<usize>, Problem> {
        let (schema, mut kinds, mut rest) = (self.schema, HashSet::new(), Vec::new());
        let column_of = |name: &str| schema.position(name).or_else(|| Some(schema.meanings(name).first()?.column));
        for at in 0..self.headings.len() {
            let Heading { cell, base, name, renamed, .. } = self.headings[at].clone();
            self.meanings.push(Vec::new());
            let kind = schema.type_in(&name);
            let column = if renamed.is_some() && kind.is_none() { column_of(&name) } else { schema.position(&name) };
            let mut renames = given.renames().iter().filter(|_| renamed.is_none());
            if name.is_empty() {
                continue;
            } else if let Some(other) =
                renames.find(|it| it.ours == name || column.is_some() && column_of(&it.ours) == column)
            {
                self.layout.warn(|| superseded(cell, &other.theirs));
            } else if let Some(column) = column {
                if self.holder(schema.names[column]).is_some() {
                    let cause = format!("there are two columns for `{}`", schema.names[column]);
                    return Err(Problem::new(cause, "remove or rename one"));
                }
                self.layout.columns.push((at, column));
                self.spell(at, schema.names[column], "")?;
            } else if let Some(kind) = kind {
                if !kinds.insert(kind.to_owned()) {
                    return Err(Problem::new(format!("there are two columns {}", quoted(&name)), "remove one"));
                }
                self.layout.typed.push((at, kind.to_owned()));
                self.spell(at, &name, "")?;
            } else if let Some(resource) = schema.resource_in(&name) {
                check_resource_name(resource)?;
                if !kinds.insert(name.clone()) {
                    return Err(Problem::new(format!("there are two columns {}", quoted(&name)), "remove one"));
                }
                self.layout.resources.push((at, resource.to_owned()));
                self.spell(at, &name, "")?;
            } else if rest.len() == MAX_UNKNOWN {
                let cause = format!("the header has more than {MAX_UNKNOWN} columns that are none of ours");
                return Err(Problem::new(cause, "check that it is the right file"));
            } else {
                self.meanings[at] = schema.meanings(base);
                rest.push(at);
            }
        }
        Ok(rest)
    }

    /// Gives each column that is still missing the heading that is the best known name for it.
    fn take_aliases(&mut self, rest: &[usize], sample: &Sample<'_>) -> Result<(), Problem> {
        for &at in rest {
            self.meanings[at].retain(|it| !(AMOUNTS.contains(&self.schema.names[it.column]) && sample.has_words(at)));
        }
        let mut offers: Vec<(Meaning, usize)> =
            rest.iter().flat_map(|&at| self.meanings[at].iter().map(move |meaning| (meaning.clone(), at))).collect();
        offers.sort_by_key(|(meaning, _)| meaning.rank);
        for (Meaning { column, unit, .. }, at) in offers {
            let (ours, has_choice) = (self.schema.names[column], self.meanings[at].len() > 1);
            let is_free = self.holder(ours).is_none() && (!has_choice || self.lacks(ours));
            let is_taken = self.layout.columns.iter().any(|&(taken, _)| taken == at);
            // In a table over time, each id has many rows.
            let must_differ = ["id", "name"].contains(&ours) && self.schema.required != "time";
            if is_free && !is_taken && !(must_differ && sample.repeats(at)) {
                self.layout.columns.push((at, column));
                self.layout.aliased.push((ours, self.headings[at].cell.to_owned()));
                self.spell(at, ours, &unit)?;
            }
        }
        Ok(())
    }

    fn missing(&self, rest: &[usize], sample: &Sample<'_>) -> Problem {
        let Schema { required, required_meaning, option, .. } = *self.schema;
        let suggested = |at: usize| {
            self.schema.suggested_by(self.headings[at].base).into_iter().map(|column| self.schema.names[column])
        };
        let rest = &rest[..rest.len().min(1000)];
        let near = rest.iter().copied().find(|&at| suggested(at).any(|ours| ours == required));
        let (mut cause, mut cure) = (
            format!("the column `{required}` is missing"),
            match near {
                Some(at) => format!(
                    "there is a column {}: did you mean `{required}`? Rename it",
                    quoted(self.headings[at].cell)
                ),
                None => format!("the first row must name the columns, with `{required}` for {required_meaning}"),
            },
        );
        if option.is_empty() {
            return Problem::new(cause, cure);
        }
        let is_number = |cell: &str| cell.starts_with(|c: char| c.is_ascii_digit());
        let numbers = self.headings.iter().filter(|heading| is_number(heading.cell)).count();
        if self.layout.columns.is_empty() && 2 * numbers >= self.headings.len() {
            let last = self.headings.iter().rposition(|heading| is_number(heading.cell));
            let names = (0..self.headings.len().min(100)).map(|at| if Some(at) == last { required } else { "" });
            cause += "; this looks like a table without a header";
            cure += &format!(
                "; or list them, with `{required}` in its place, as in {option} '{}'",
                Vec::from_iter(names).join(",")
            );
        } else if let Some(chosen) =
            near.or_else(|| rest.iter().copied().rfind(|&at| sample.has_numbers(at) && suggested(at).next().is_none()))
        {
            // The line also settles each heading that would be refused next.
            let mut pairs = vec![(required, self.headings[chosen].cell)];
            for &at in rest.iter().filter(|&&at| at != chosen).take(50) {
                let cell = self.headings[at].cell;
                let ours = suggested(at).find(|ours| {
                    self.lacks(ours) && !needs_converting(cell, ours) && pairs.iter().all(|pair| pair.0 != *ours)
                });
                pairs.extend(suggested(at).next().map(|_| (ours.unwrap_or(IGNORE), cell)));
            }
            let how = if near.is_some() { ", or give" } else { "; or say which it is, starting from" };
            cure += &format!("{how} {}", option_with(option, pairs));
        } else {
            cure += &format!("; or say which it is, as in {option} {required}=NAME");
        }
        if near.is_none() {
            let some = Vec::from_iter(self.headings.iter().take(12).map(|heading| quoted(heading.cell)));
            cause += &format!(
                "; the first row has {}{}",
                some.join(", "),
                if self.headings.len() > 12 { " and more" } else { "" }
            );
            cure += &format!(". {WHAT_IS_READ}");
        }
        Problem::new(cause, cure)
    }

    /// Refuses a time of day whose date is in a column of its own, and a date whose time of day is.
    fn check_split_dates(&self, rest: &[usize], sample: &Sample<'_>) -> Result<(), Problem> {
        let subject = |at: usize| {
            let mut words = words(self.headings[at].base);
            words.retain(|word| !["date", "day", "time"].contains(&&word[..]));
            words
        };
        let times =
            self.layout.columns.iter().filter(|&&(_, column)| !self.schema.open && is_time(self.schema.names[column]));
        for (at, &other) in times.flat_map(|&(at, _)| rest.iter().take(1000).map(move |other| (at, other))) {
            if subject(at) == subject(other) && sample.are_date_and_time([at, other]) {
                let [own, other] = [at, other].map(|at| quoted(self.headings[at].cell));
                let cause = format!("{own} and {other} are a date and its time of day");
                return Err(Problem::new(cause, "join them in one column, like `2024-03-01 08:00`"));
            }
        }
        Ok(())
    }

    /// Passes over the headings that have no column, unless the result could hang on one.
    fn leave_out(&mut self, rest: &[usize]) -> Result<(), Problem> {
        let (schema, mut doubts) = (self.schema, Vec::new());
        for &at in rest.iter().filter(|_| !schema.open) {
            let Heading { cell, base, .. } = self.headings[at];
            let meant = self.meanings[at].first().map(|meaning| schema.names[meaning.column]);
            let rival = meant.and_then(|ours| Some((ours, self.holder(ours)?)));
            let suggested = schema.suggested_by(base).into_iter().map(|column| schema.names[column]);
            match (
                rival,
                suggested.filter(|_| meant.is_none()).find(|ours| self.lacks(ours) || schema.option.is_empty()),
            ) {
                (Some((ours, holder)), _)
                    if holder.renamed.is_none()
                        && !LABELS.contains(&ours)
                        && (holder.name != ours || is_synonym(base)) =>
                {
                    let cause =
                        format!("there are two columns for `{ours}`: {} and {}", quoted(holder.cell), quoted(cell));
                    let cure = match schema.option {
                        "" => "remove one".to_owned(),
                        option => {
                            format!("remove one, or choose, as in {}", option_with(option, [(ours, holder.cell)]))
                        }
                    };
                    return Err(Problem::new(cause, cure));
                }
                (Some((_, holder)), _) => {
                    let warning = superseded(cell, holder.cell);
                    self.layout.warn(|| warning);
                }
                (None, Some(ours)) => doubts.push((ours, cell)),
                (None, None) => {
                    self.layout.warn(|| format!("unknown column {} is ignored", quoted(&column_name(cell))))
                }
            }
        }
        doubts.truncate(20);
        let Some(&(ours, cell)) = doubts.first() else { return Ok(()) };
        if schema.option.is_empty() {
            let cure = format!("the columns are {}; put what it says into rows of those", schema.names.join(", "));
            return Err(Problem::new(format!("the column {} would not be read", quoted(cell)), cure));
        }
        let others = doubts[1..].iter().map(|(ours, cell)| format!(" And {} may mean `{ours}`.", quoted(cell)));
        let cause =
            format!("the column {} is none of ours: did you mean `{ours}`?{}", quoted(cell), String::from_iter(others));
        let taking = match needs_converting(cell, ours) {
            true => format!("make a column `{ours}` of it, with the values {}", content(ours)),
            false => format!("rename it; or read it with {}", option_with(schema.option, [(ours, cell)])),
        };
        let ignoring = option_with(schema.option, doubts.iter().map(|&(_, cell)| (IGNORE, cell)));
        let cure = format!("{taking}, or leave it out with {ignoring}");
        Err(Problem::new(cause, cure))
    }
}
