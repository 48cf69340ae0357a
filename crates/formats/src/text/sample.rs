//! What a table's first rows show about the spelling of all.

use std::collections::{BTreeSet, HashSet};

use super::columns::{Spelling, is_time};
use super::dates::{Order, looks_like_date};
use super::dialect::rough_cells;
use super::values::{Decimal, is_unknown};
use crate::Problem;
use crate::error::quoted;

/// A position, its column's name, and how its cells are spelled.
type Spelled = (usize, String, Spelling);

/// The first rows below a header.
pub(super) struct Sample<'a> {
    pub(super) text: &'a str,
    pub(super) delimiter: u8,
}

impl<'a> Sample<'a> {
    fn column(&self, at: usize) -> impl Iterator<Item = &'a str> {
        self.text.lines().filter_map(move |row| rough_cells(row, self.delimiter).nth(at))
    }

    /// Whether two rows have the same value at a position.
    pub(super) fn repeats(&self, at: usize) -> bool {
        let mut seen = HashSet::new();
        self.column(at).any(|cell| !cell.is_empty() && !seen.insert(cell))
    }

    /// Whether a position has words and no amounts, as a column `cpu` that names the model has.
    pub(super) fn has_words(&self, at: usize) -> bool {
        let mut cells = self.column(at).take(100).filter(|cell| !is_unknown(cell)).peekable();
        let is_word = |cell: &str| cell.starts_with(char::is_alphabetic) && !cell.contains(':') && cell != "any";
        cells.peek().is_some() && cells.all(is_word)
    }

    /// Whether the first cell at a position that has a value begins like a number.
    pub(super) fn has_numbers(&self, at: usize) -> bool {
        self.column(at)
            .take(100)
            .find(|cell| !is_unknown(cell))
            .is_some_and(|cell| cell.starts_with(|c: char| c.is_ascii_digit()))
    }

    /// Whether one of two positions begins with a date alone, and the other with a time of day alone.
    pub(super) fn are_date_and_time(&self, places: [usize; 2]) -> bool {
        let kinds = places.map(|at| self.column(at).next().map(|cell| (looks_like_date(cell), cell.contains(':'))));
        kinds.contains(&Some((true, false))) && kinds.contains(&Some((false, true)))
    }

    /// Gives the columns of dates the order of day and month that a heading states, or that any date shows.
    pub(super) fn settle_dates(&self, columns: &[(usize, &str)], spellings: &mut Vec<Spelled>) {
        let is_dated = |&&(at, name): &&(usize, &str)| {
            is_time(name)
                && spellings.iter().all(|other| other.0 != at)
                && self.column(at).take(100).any(looks_like_date)
        };
        let dated: Vec<_> = columns.iter().filter(is_dated).collect();
        let shown = |at| self.column(at).find_map(Order::shown_by);
        let stated = spellings.iter().find_map(|it| if let Spelling::Dates(order) = it.2 { Some(order) } else { None });
        let common = stated.or_else(|| dated.iter().find_map(|&&(at, _)| shown(at)));
        for &(at, name) in dated {
            spellings.extend(shown(at).or(common).map(|order| (at, name.to_owned(), Spelling::Dates(order))));
        }
    }

    /// The decimal mark of the cells at these positions, in so many rows. `option` is the one that names columns.
    pub(super) fn decimal(&self, numbers: &BTreeSet<usize>, rows: usize, option: &str) -> Result<Decimal, Problem> {
        let cells = self.text.lines().take(rows).flat_map(|row| rough_cells(row, self.delimiter).enumerate());
        let cells = cells.filter(|(at, _)| numbers.contains(at)).map(|(_, cell)| cell);
        Decimal::judge(cells, self.delimiter == b';').map_err(|number| {
            let cause =
                format!("{} could be thousands or a decimal fraction, and no other number shows which", quoted(number));
            let cure = match option {
                "" => "write thousands without a separator, or add a 0 to the decimals of one number".to_owned(),
                _ => format!("say which the decimal mark is, with {option} decimal=comma or {option} decimal=point"),
            };
            Problem::new(cause, cure)
        })
    }
}

/// A workbook's cell format can show a unit after bare numbers, and which cells have it is not known here.
pub(super) fn check_shown_units(
    units: &[String],
    columns: &[(usize, &str)],
    spellings: &[Spelled],
) -> Result<(), Problem> {
    for unit in units {
        let (one, point) = (format!("1 {unit}"), Decimal::Point);
        let fitting = columns.iter().filter(|(_, name)| matches!(Spelling::of(name, unit), Some(Spelling::Unit(_))));
        let is_stated =
            |&(at, _): &(usize, &str)| spellings.iter().any(|it| it.0 == at && matches!(it.2, Spelling::Unit(_)));
        let is_default = point.duration(&one).or_else(|_| point.size(&one)) == Ok(1.0);
        if let Some((_, name)) = fitting.clone().min_by_key(|(_, name)| is_time(name))
            && !is_default
            && !fitting.clone().any(is_stated)
        {
            return Err(Problem::new(
                format!(
                    "a cell format shows {} after numbers, and no heading says which columns are in that unit",
                    quoted(unit)
                ),
                format!("put each column's unit in its heading, like `{name} ({unit})`"),
            ));
        }
    }
    Ok(())
}
