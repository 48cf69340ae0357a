//! Matches a table's header with the columns that its kind has.

use std::collections::HashSet;

use loadloom_core::{closest, did_you_mean};

use super::columns::{Columns, Heading, Spelling};
use super::dialect::column_name;
use crate::Problem;
use crate::error::quoted;

/// The most columns that get a warning each.
const MAX_WARNINGS: usize = 100;

/// The columns that a kind of table has.
pub(crate) struct Schema<const N: usize> {
    pub(crate) names: [&'static str; N],
    /// Other names, each with the one that it stands for.
    pub(crate) aliases: &'static [(&'static str, &'static str)],
    pub(crate) required: &'static str,
    /// Whether the required column can be given per machine type too, or instead, as `NAME.TYPE`.
    pub(crate) per_type: bool,
    /// Whether other columns are to be expected, and so get no warning.
    pub(crate) open: bool,
    /// What the required column holds.
    pub(crate) required_meaning: &'static str,
}

impl<const N: usize> Schema<N> {
    /// `TimeLimit` is `time_limit` too.
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        let name = self.aliases.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, meant)| meant);
        self.names.iter().position(|&own| own == name || own.bytes().filter(|&byte| byte != b'_').eq(name.bytes()))
    }

    /// The machine type that a column is for.
    pub(crate) fn type_in<'n>(&self, name: &'n str) -> Option<&'n str> {
        let (column, kind) = name.split_once('.').filter(|_| self.per_type)?;
        (self.position(column) == self.position(self.required) && !kind.is_empty()).then_some(kind)
    }

    /// Whether a column is the required one, in either form.
    pub(crate) fn is_required(&self, name: &str) -> bool {
        self.position(name) == self.position(self.required) || self.type_in(name).is_some()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.position(name).is_some() || self.type_in(name).is_some()
    }

    fn nearest(&self, name: &str) -> Option<&'static str> {
        closest(name, self.names.into_iter().chain(self.aliases.iter().map(|(alias, _)| *alias)))
    }

    /// Checks that what the user named is there, both among our columns and among the file's.
    fn check_renames(&self, given: &Columns, cells: &[&str], headings: &[Heading<'_>]) -> Result<(), Problem> {
        for rename in given.renames() {
            let (ours, theirs) = (&rename.ours, &rename.theirs);
            if !self.has(ours) {
                let cure = match self.has(&column_name(theirs)) {
                    true => format!("our name comes first: write `{theirs}={ours}`"),
                    false => did_you_mean(ours, self.names),
                };
                return Err(Problem::new(
                    format!("the columns given have {}, which is none of ours", quoted(ours)),
                    cure,
                ));
            }
            if !headings.iter().any(|heading| heading.renamed == Some(rename)) {
                let cause = format!("there is no column {} to read as `{ours}`", quoted(theirs));
                let names = cells.iter().copied().filter(|cell| (1..=100).contains(&cell.len()));
                return Err(Problem::new(cause, did_you_mean(theirs, names.take(1000))));
            }
        }
        Ok(())
    }

    fn missing(&self, headings: &[Heading<'_>]) -> Problem {
        let Self { required, required_meaning, .. } = self;
        let is_near =
            |name: &&String| self.nearest(name).and_then(|near| self.position(near)) == self.position(required);
        let cure = match headings.iter().take(1000).map(|heading| &heading.name).find(is_near) {
            Some(name) => format!("there is a column {}: did you mean `{required}`?", quoted(name)),
            None => {
                let option = match *required {
                    "work" | "command" => format!("; or say which it is, as in --columns {required}=NAME"),
                    "cores" => {
                        "; or say which it is, as in --cluster-columns cores=NAME (--columns for `inspect`)".into()
                    }
                    _ => String::new(),
                };
                format!("the first row must name the columns, with `{required}` for {required_meaning}{option}")
            }
        };
        Problem::new(format!("the column `{required}` is missing"), cure)
    }
}

/// Where the columns of a schema are in a table's rows.
#[derive(Default)]
pub(super) struct Layout {
    /// Each position that is read, with its column in the schema.
    pub(super) columns: Vec<(usize, usize)>,
    /// The position and the machine type of each column that is for one.
    pub(super) typed: Vec<(usize, String)>,
    /// The positions, in order, whose cells need their heading to be understood, each with its column's name.
    pub(super) spellings: Vec<(usize, String, Spelling)>,
    pub(super) warnings: Vec<String>,
}

impl Layout {
    pub(super) fn new<const N: usize>(cells: &[&str], given: &Columns, schema: &Schema<N>) -> Result<Self, Problem> {
        let headings: Vec<Heading<'_>> = cells.iter().map(|cell| given.heading(cell)).collect();
        schema.check_renames(given, cells, &headings)?;
        if !headings.iter().any(|heading| schema.is_required(&heading.name)) {
            return Err(schema.missing(&headings));
        }
        let (mut layout, mut kinds) = (Self::default(), HashSet::new());
        for (at, (Heading { name, spelling, renamed }, cell)) in headings.iter().zip(cells).enumerate() {
            let column = schema.position(name);
            let mut renames = given.renames().iter().filter(|_| renamed.is_none());
            if let Some(other) =
                renames.find(|it| it.ours == *name || column.is_some() && schema.position(&it.ours) == column)
            {
                layout
                    .warn(|| format!("the column {} is ignored in favour of {}", quoted(cell), quoted(&other.theirs)));
                continue;
            }
            match (column, schema.type_in(name)) {
                (Some(column), _) if layout.columns.iter().any(|&(_, taken)| taken == column) => {
                    let cause = format!("there are two columns for `{}`", schema.names[column]);
                    return Err(Problem::new(cause, "remove or rename one"));
                }
                (Some(column), _) => layout.columns.push((at, column)),
                (_, Some(kind)) if kinds.insert(kind) => layout.typed.push((at, kind.to_owned())),
                (_, Some(_)) => {
                    return Err(Problem::new(format!("there are two columns {}", quoted(name)), "remove one"));
                }
                _ if name.is_empty() || schema.open => continue,
                _ => {
                    layout.warn(|| {
                        let hint = schema.nearest(name).map(|near| format!("; did you mean `{near}`?"));
                        format!("unknown column {} is ignored{}", quoted(name), hint.unwrap_or_default())
                    });
                    continue;
                }
            }
            match spelling {
                Some(Spelling::Plain) => {}
                Some(spelling) => layout.spellings.push((at, name.clone(), spelling.clone())),
                None => layout
                    .warn(|| format!("the brackets of {} hold no unit of `{name}`, and are ignored", quoted(cell))),
            }
        }
        Ok(layout)
    }

    fn warn(&mut self, warning: impl FnOnce() -> String) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning());
        }
    }
}
