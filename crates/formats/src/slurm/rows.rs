//! Cuts a dump of `sacct` into rows and cells.
//!
//! sacct quotes nothing, so a job's name or command line may hold the delimiter and line breaks. No CSV library can
//! read that. A row is put right by what the other columns must look like.

use std::ops::Range;

use super::columns::{FIELDS, Field, Holds, column, header_delimiter};
use super::{MAX_TITLE_LINES, is_content};
use crate::text::lines::Lines;
use crate::{Error, Notes, Problem};

pub(super) const UNCLEAR: &str =
    "a row whose fields cannot be told apart, because of delimiters or line breaks in its text";

/// The most cells in a row, stray ones included, and the most lines that it may run over.
const MAX_CELLS: usize = 2000;
const MAX_ROW_LINES: u64 = 1000;

const STATES: [&str; 8] =
    ["COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "RUNNING", "PENDING", "NODE_FAIL"];

/// The cells of a row, by [`Field`]. Those of columns that the dump lacks are empty.
pub(super) type Cells<'a> = [&'a str; FIELDS.len()];

/// The character beside the first time in a line.
fn row_delimiter(line: &str) -> Option<&str> {
    const TIME: &[u8] = b"0000-00-00T00:00:00";
    let is_time =
        |text: &[u8]| text.iter().zip(TIME).all(|(&c, &like)| c == like || like == b'0' && c.is_ascii_digit());
    let at = line.as_bytes().windows(TIME.len()).position(is_time)?;
    let (before, after) = (&line[..at], &line[at + TIME.len()..]);
    let next = after.chars().next().map(|c| &after[..c.len_utf8()]);
    next.or_else(|| before.char_indices().next_back().map(|(at, _)| &before[at..]))
}

/// Whether a line looks like a row of a dump.
pub(super) fn is_row(line: &str) -> bool {
    let has_state = |delimiter| line.split(delimiter).any(|cell| STATES.iter().any(|state| cell.starts_with(state)));
    row_delimiter(line).is_some_and(|delimiter| delimiter == "|" || delimiter != " " && has_state(delimiter))
}

/// Text that has been cut at its delimiters: one line, or the lines of a row.
#[derive(Default)]
struct Cut {
    text: String,
    cells: Vec<Range<usize>>,
    line: u64,
}

impl Cut {
    fn set(&mut self, text: &str, delimiter: &str, line: u64) {
        text.clone_into(&mut self.text);
        self.cells.clear();
        self.line = line;
        let mut start = 0;
        let mut cut_at = |end: usize| self.cells.push(std::mem::replace(&mut start, end + delimiter.len())..end);
        if let [byte] = *delimiter.as_bytes() {
            // A spreadsheet that has saved the dump again quotes the cells that hold its delimiter.
            let (may_quote, mut quoted, mut from) =
                (byte != b'|' && text.matches('"').count().is_multiple_of(2), false, 0);
            let outside_quotes = |&at: &usize| {
                quoted ^= may_quote && text[std::mem::replace(&mut from, at)..at].matches('"').count() % 2 == 1;
                !quoted
            };
            memchr::memchr_iter(byte, text.as_bytes()).filter(outside_quotes).take(MAX_CELLS).for_each(&mut cut_at);
        } else {
            text.match_indices(delimiter).take(MAX_CELLS).for_each(|(at, _)| cut_at(at));
        }
        cut_at(text.len());
    }

    /// Adds the next line, whose first cell goes on with the last one here.
    fn join(&mut self, next: &Self) {
        let shift = self.text.len() + 1;
        self.text.extend(["\n", &next.text]);
        let mut cells = next.cells.iter().map(|cell| cell.start + shift..cell.end + shift);
        if let (Some(last), Some(first)) = (self.cells.last_mut(), cells.next()) {
            last.end = first.end;
        }
        self.cells.extend(cells);
    }

    /// The text of some cells, with the delimiters between them.
    fn span(&self, first: usize, last: usize) -> &str {
        let range = self.cells.get(first).zip(self.cells.get(last));
        let text = range.map_or("", |(first, last)| self.text[first.start..last.end].trim_matches(' '));
        text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text)
    }
}

/// The columns of a dump.
pub(super) struct Layout {
    delimiter: String,
    columns: Vec<(Option<Field>, Holds)>,
    /// The columns whose cells may hold the delimiter.
    loose: Vec<usize>,
    /// Empty if the user has named the columns.
    header: String,
}

impl Layout {
    /// Reads up to the first row.
    pub(super) fn read(lines: &mut Lines<'_>) -> Result<Self, Error> {
        let names = lines.columns().header();
        let content = || lines.preview().lines().zip(1..).filter(|(line, _)| is_content(line)).take(MAX_TITLE_LINES);
        let (first, first_number) = content().next().unwrap_or(("", 1));
        let header = content().find_map(|(line, number)| Some((line, number, header_delimiter(line)?)));
        let (layout, skip) = match (header.filter(|_| !is_row(first)), names) {
            (Some((_, number, " ")), _) => {
                let cause =
                    "this is sacct's table for people without its line of dashes, which shows where the columns are";
                return Err(Problem::new(cause, "run sacct again with --parsable2").at(lines.name(), number));
            }
            (Some((line, number, delimiter)), _) => (Self::new(line.split(delimiter), delimiter, line), number),
            (None, Some(names)) => {
                let delimiter = row_delimiter(first).unwrap_or("|");
                let closed = first.ends_with(delimiter) && first.matches(delimiter).count() == names.len();
                (Self::new(names.iter().map(String::as_str).chain(closed.then_some("")), delimiter, ""), 0)
            }
            (None, None) => {
                let fields = first.split(row_delimiter(first).unwrap_or("|")).count();
                let cause = format!("this dump of sacct has no header, so its {fields} fields have no names");
                let cure = "name them with --columns and the list that sacct's --format had, like \
                            --columns JobID,Submit,Start,Elapsed,NCPUS; or run sacct without --noheader";
                return Err(Problem::new(cause, cure).at(lines.name(), first_number));
            }
        };
        for _ in 0..skip {
            lines.advance()?;
        }
        Ok(layout)
    }

    /// The layout of rows that come as cells.
    pub(super) fn of(fields: impl IntoIterator<Item = Field>) -> Self {
        Self::new(fields.into_iter().map(|field| field.name()), "|", "")
    }

    fn new<'a>(names: impl Iterator<Item = &'a str>, delimiter: &str, header: &str) -> Self {
        let columns =
            names.take(MAX_CELLS).map(|name| if name.is_empty() { (None, Holds::Nothing) } else { column(name) });
        let columns: Vec<_> = columns.collect();
        let is_loose = |&at: &usize| columns[at].1 == Holds::Text || columns[at].1 == Holds::List && delimiter == ",";
        let loose = (0..columns.len()).filter(is_loose).collect();
        Self { delimiter: delimiter.to_owned(), columns, loose, header: header.to_owned() }
    }

    pub(super) fn has(&self, field: Field) -> bool {
        self.columns.iter().any(|&(own, _)| own == Some(field))
    }

    /// Whether the cells that stand `shift` further on can be those of `columns`.
    fn admits(&self, cut: &Cut, mut columns: Range<usize>, shift: usize) -> bool {
        columns.all(|at| self.columns[at].1.admits(cut.span(at + shift, at + shift)))
    }

    /// The columns that stand before the `nth` loose one and after the one before it.
    fn stretch(&self, nth: usize) -> Range<usize> {
        let start = nth.checked_sub(1).map_or(0, |before| self.loose[before] + 1);
        start..self.loose.get(nth).copied().unwrap_or(self.columns.len())
    }

    /// The cells of a row in which each stretch stands as much further on as `shift` says.
    fn cells<'a>(&self, cut: &'a Cut, shift: impl Fn(usize) -> usize) -> Cells<'a> {
        let (mut cells, mut nth) = ([""; FIELDS.len()], 0);
        for (at, &(field, _)) in self.columns.iter().enumerate() {
            let first = at + shift(nth);
            nth += usize::from(self.loose.get(nth) == Some(&at));
            if let Some(field) = field {
                cells[field as usize] = cut.span(first, at + shift(nth));
            }
        }
        cells
    }

    /// The cells of a row that may have too many, if there is just one way to read it.
    ///
    /// The stray cells are given to the last loose columns that can have them, and then to the first. Any other way
    /// lies between these two.
    fn mend<'a>(&self, cut: &'a Cut) -> Option<Cells<'a>> {
        let stray = cut.cells.len().checked_sub(self.columns.len()).filter(|_| cut.cells.len() <= MAX_CELLS)?;
        let last = self.loose.len();
        let fits = |nth: usize, shift: usize| self.admits(cut, self.stretch(nth), shift);
        if last == 0 && stray > 0 || !fits(0, 0) || !fits(last, stray) {
            return None;
        }
        let mut least = vec![0; last + 1];
        least[last] = stray;
        let mut most = least.clone();
        for nth in 1..last {
            least[nth] = (least[nth - 1]..=stray).find(|&shift| fits(nth, shift))?;
        }
        for nth in (1..last).rev() {
            most[nth] = (0..=most[nth + 1]).rev().find(|&shift| fits(nth, shift))?;
        }
        let (cells, other) = (self.cells(cut, |nth| least[nth]), self.cells(cut, |nth| most[nth]));
        FIELDS
            .iter()
            .all(|&(field, _, holds)| holds == Holds::Text || cells[field as usize] == other[field as usize])
            .then_some(cells)
    }

    /// Whether a row is whole but for last columns that it can do without, as when dumps that were made with different
    /// lists of columns have been put together.
    fn lacks_little(&self, cut: &Cut) -> bool {
        let (present, missing) = self.columns.split_at(cut.cells.len());
        missing.iter().all(|&(field, _)| {
            field.is_none_or(|field| {
                use Field::{Account, Constraints, NodeList, Partition, QOS, Reservation, Suspended};
                matches!(field, Partition | NodeList | Suspended | Account | QOS | Reservation | Constraints)
            })
        }) && present.last().is_some_and(|&(_, holds)| holds != Holds::Text)
            && self.admits(cut, 0..present.len(), 0)
    }

    /// Whether a line is the rest of the text in which the row above it ends.
    fn is_tail(&self, cut: &Cut) -> bool {
        let opening = 0..self.stretch(0).end.min(cut.cells.len());
        self.columns.last().is_some_and(|&(_, holds)| holds == Holds::Text)
            && cut.cells.len() < self.columns.len()
            && (cut.cells.len() == 1 || !self.admits(cut, opening, 0))
    }

    fn miscounted(&self, cut: &Cut) -> Problem {
        let (source, cure) = match self.header.is_empty() {
            true => ("--columns", "give --columns the same list as sacct's --format had"),
            false => ("the header", "if this is the last line, the file may be cut off: run sacct again"),
        };
        let cause = format!("the row has {} fields, and {source} names {}", cut.cells.len(), self.columns.len());
        Problem::new(cause, cure)
    }

    /// Calls `visit` with the cells of each row and its line.
    pub(super) fn for_each_row(
        &self,
        lines: &mut Lines<'_>,
        notes: &mut Notes,
        mut visit: impl FnMut(&Cells<'_>, u64) -> Result<(), Problem>,
    ) -> Result<(), Error> {
        let (name, width) = (lines.name(), self.columns.len());
        let (mut cut, mut open, mut short) = (Cut::default(), None::<Cut>, None);
        while let Some(range) = lines.advance()? {
            let text = &lines.block()[range];
            cut.set(text, &self.delimiter, lines.number());
            if let Some(mut row) = open.take() {
                let too_long = cut.line - row.line > MAX_ROW_LINES || row.cells.len() > MAX_CELLS;
                let is_short = cut.cells.len() < width;
                let is_row = if is_short { self.lacks_little(&cut) } else { self.mend(&cut).is_some() };
                if !too_long && !is_row {
                    row.join(&cut);
                    if let Some(cells) = self.mend(&row) {
                        visit(&cells, row.line).map_err(|problem| problem.at(name, row.line))?;
                        continue;
                    }
                    // A line with enough cells for a row is given its own chance, so that no job is lost with this one.
                    if is_short {
                        open = Some(row);
                        continue;
                    }
                }
                notes.skip(UNCLEAR, row.line);
            }
            let is_empty = (0..cut.cells.len()).all(|at| cut.span(at, at).is_empty());
            if is_empty || !is_content(text) || text == self.header || self.is_tail(&cut) {
                continue;
            }
            let cells = match cut.cells.len() {
                count if count == width => Some(self.cells(&cut, |_| 0)),
                count if count < width && self.lacks_little(&cut) => {
                    short = short.or(Some(cut.line));
                    Some(self.cells(&cut, |_| 0))
                }
                count if self.loose.first().is_none_or(|&first| first >= count) => {
                    return Err(lines.fail(self.miscounted(&cut)));
                }
                _ => self.mend(&cut),
            };
            match cells {
                Some(cells) => visit(&cells, cut.line).map_err(|problem| lines.fail(problem))?,
                None => open = Some(std::mem::take(&mut cut)),
            }
        }
        match open {
            Some(row) if row.cells.len() < width => return Err(self.miscounted(&row).at(name, row.line)),
            Some(row) => notes.skip(UNCLEAR, row.line),
            None => {}
        }
        if short.is_some() {
            notes.warn(name, short, "this row, and perhaps others, lacks the last columns; they are taken as empty");
        }
        Ok(())
    }
}
