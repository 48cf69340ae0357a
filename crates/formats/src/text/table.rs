//! Delimited text with a header, as RFC 4180 and spreadsheets have it.
//!
//! The csv crate would take an unclosed quote to run to the end of the file, and so drop the remaining tasks without a
//! word. It also copies every cell. Rows are therefore split here.

use std::ops::Range;

use super::columns::{Columns, IGNORE, Spelling, is_text};
use super::dialect::{Dialect, column_name};
use super::header::{Layout, option_with};
use super::limits::{MAX_CELLS, MAX_LINE};
use super::lines::Lines;
use super::sample::{Sample, check_shown_units};
pub(crate) use super::schema::Schema;
use super::values::Decimal;
use crate::error::quoted;
use crate::{Error, Notes, Problem};

/// What a spreadsheet has in place of a value that it cannot give. These are no comments.
const SHEET_ERRORS: [&str; 8] = ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#NOT-CALCULATED"];

/// How many rows are looked at for the decimal mark.
const SAMPLE_ROWS: usize = 2000;

/// The top bit of each of the first eight bytes that equals `wanted`, found for all of them at once.
#[inline]
fn matching_bytes(bytes: &[u8], wanted: u8) -> u64 {
    const LOW_SEVEN: u64 = u64::from_ne_bytes([0x7f; 8]);
    let word =
        bytes.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|i| bytes.get(i).copied().unwrap_or(0)));
    let difference = u64::from_le_bytes(word) ^ u64::from_ne_bytes([wanted; 8]);
    !(((difference & LOW_SEVEN) + LOW_SEVEN) | difference | LOW_SEVEN)
}

/// False if there may be spaces around the text.
#[inline(always)]
pub(super) fn is_bare(text: &[u8]) -> bool {
    matches!(text, [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'])
}

pub(crate) struct Table<'l, 'a> {
    lines: &'l mut Lines<'a>,
    delimiter: u8,
    pub(crate) decimal: Decimal,
    header: Vec<String>,
    /// For each cell of a row that is read, its position in the row and its column in the schema.
    pub(crate) columns: Vec<(usize, usize)>,
    /// The position and the machine type of each column that is for one.
    pub(crate) typed: Vec<(usize, String)>,
    /// The position and the name of each column that is for a named resource.
    pub(crate) resources: Vec<(usize, String)>,
    spellings: Vec<(usize, String, Spelling)>,
    /// The columns that were found under another name, with that name; and the option that names columns.
    aliased: Vec<(&'static str, String)>,
    option: &'static str,
    /// The first and the last position of cells that hold any text, line breaks too, without quotes.
    pub(crate) free_text: Option<(usize, usize)>,
    /// The position and the name of the column that must have a number, and the header's line.
    measure: Option<(usize, &'static str, u64)>,
    cells: Vec<Range<usize>>,
    /// The row's cells, if it had quotes or was spelled out. Otherwise they are still in the block of lines.
    unquoted: Option<String>,
    /// The line on which the row begins.
    pub(crate) line: u64,
    short_rows: Option<(u64, usize)>,
    pub(crate) notes: Notes,
}

impl<'l, 'a> Table<'l, 'a> {
    /// Reads up to and including the header.
    pub(crate) fn open(lines: &'l mut Lines<'a>, schema: &Schema) -> Result<Self, Error> {
        let given = lines.columns();
        Self::open_with(lines, given, schema)
    }

    /// Like [`Self::open`], with other names for the columns than the user's.
    pub(crate) fn open_with(lines: &'l mut Lines<'a>, given: &Columns, schema: &Schema) -> Result<Self, Error> {
        let Dialect { delimiter, above, .. } = Dialect::sniff_with(lines.preview(), given, |name| schema.has(name));
        let mut notes = Notes::default();
        for _ in 0..above {
            let Some(line) = lines.advance()? else { break };
            let text = lines.block()[line].trim_matches(|c: char| c.is_whitespace() || c == char::from(delimiter));
            if !text.is_empty() && !text.starts_with('#') && !text.starts_with("sep=") {
                notes.warn(
                    lines.name(),
                    lines.number(),
                    format!("{} is above the header, and is ignored", quoted(text)),
                );
            }
        }
        let mut table = Self {
            lines,
            delimiter,
            decimal: Decimal::Point,
            header: Vec::new(),
            columns: Vec::new(),
            typed: Vec::new(),
            resources: Vec::new(),
            spellings: Vec::new(),
            aliased: Vec::new(),
            option: schema.option,
            free_text: None,
            measure: None,
            cells: Vec::new(),
            unquoted: None,
            line: 1,
            short_rows: None,
            notes,
        };
        let names: Vec<&str> = match given.header() {
            Some(names) => names.iter().map(String::as_str).collect(),
            None => table.split_next().map(|_| (0..table.cells.len()).map(|at| table.cell(at)).collect())?,
        };
        let header = names.iter().map(|name| column_name(name)).collect();
        let sample = Sample { text: table.lines.preview(), delimiter };
        let laid_out = Layout::new(&names, given, schema, &sample).and_then(|mut layout| {
            let named: Vec<_> = layout.columns.iter().map(|&(at, column)| (at, schema.names[column])).collect();
            sample.settle_dates(&named, &mut layout.spellings);
            check_shown_units(table.lines.shown_units(), &named, &layout.spellings)?;
            let numbers = named.iter().filter(|(_, name)| !is_text(name)).map(|&(at, _)| at);
            let numbers = numbers.chain(layout.typed.iter().map(|&(at, _)| at)).collect();
            Ok((given.decimal.map_or_else(|| sample.decimal(&numbers, SAMPLE_ROWS, schema.option), Ok)?, layout))
        });
        let (decimal, Layout { columns, typed, resources, mut spellings, aliased, warnings }) =
            laid_out.map_err(|problem| table.fail(problem))?;
        spellings.sort_by_key(|&(at, ..)| at);
        warnings.into_iter().for_each(|warning| table.notes.warn(table.lines.name(), table.line, warning));
        let required = columns.iter().find(|&&(_, column)| schema.names[column] == schema.required);
        let measure = required.filter(|_| ["work", "cores"].contains(&schema.required));
        let measure = measure.map(|&(at, _)| (at, schema.required, table.line));
        Ok(Self { decimal, header, columns, typed, resources, spellings, aliased, measure, ..table })
    }

    /// The names in the header.
    pub(crate) fn header(&self) -> &[String] {
        &self.header
    }

    /// Where the table has each column of `schema`. One that `is_needed` must be there.
    pub(crate) fn places(
        &self,
        schema: &Schema,
        is_needed: impl Fn(&str) -> bool,
    ) -> Result<Vec<Option<usize>>, Error> {
        let place = |(column, &name): (usize, &&str)| match self.columns.iter().find(|it| it.1 == column) {
            None if is_needed(name) => {
                let cure = format!("the columns are {}", schema.names.join(", "));
                Err(self.fail(Problem::new(format!("the column `{name}` is missing"), cure)))
            }
            found => Ok(found.map(|it| it.0)),
        };
        schema.names.iter().enumerate().map(place).collect()
    }

    /// Adds to a fault in a column that was found under another name how to leave that column out.
    #[cold]
    pub(crate) fn with_alias(&self, error: Error) -> Error {
        let is_about = |ours: &str| {
            let cause = error.cause();
            cause.starts_with(&format!("in `{ours}`"))
                || ours == "id" && cause.starts_with("duplicate id")
                || ours == "name" && cause.starts_with("there is already")
                || ours == "after" && cause.starts_with("the parent")
        };
        match self.aliased.iter().find(|(ours, _)| is_about(ours)).filter(|_| !self.option.is_empty()) {
            Some((ours, theirs)) => {
                let option = option_with(self.option, [(IGNORE, &theirs[..])]);
                error.or(format!("if the column {} is not `{ours}`, leave it out with {option}", quoted(theirs)))
            }
            None => error,
        }
    }

    /// The error for a fault in the present row.
    pub(crate) fn fail(&self, problem: Problem) -> Error {
        problem.at(self.lines.name(), self.line)
    }

    /// A cell of the present row as it stands, for a quick look.
    #[inline(always)]
    fn raw(&self, at: usize) -> &[u8] {
        self.cells.get(at).and_then(|range| self.text().as_bytes().get(range.clone())).unwrap_or_default()
    }

    #[inline(always)]
    fn text(&self) -> &str {
        self.unquoted.as_deref().unwrap_or(self.lines.block())
    }

    /// A cell of the present row, without spaces around it. A short row has empty cells at its end.
    #[inline(always)]
    pub(crate) fn cell(&self, at: usize) -> &str {
        let Some(range) = self.cells.get(at) else { return "" };
        let text = &self.text()[range.clone()];
        if is_bare(text.as_bytes()) { text } else { text.trim() }
    }

    /// Some text, and where the cells of the present row are in it.
    #[inline(always)]
    pub(super) fn split_row(&self) -> (&str, &[Range<usize>]) {
        (self.text(), &self.cells)
    }

    /// Moves to the next row of data. Returns false at the end.
    #[inline]
    pub(crate) fn advance(&mut self) -> Result<bool, Error> {
        while self.split_next()? {
            // Empty rows, comments and repeated headers all fail this, and nearly all data passes it.
            let numeric = |&(at, _): &(usize, usize)| self.raw(at).first().is_some_and(u8::is_ascii_digit);
            if self.cells.len() == self.header.len() && self.columns.iter().any(numeric) || self.is_data()? {
                return if self.spellings.is_empty() { Ok(true) } else { self.spell_out().map(|()| true) };
            }
        }
        if let Some((line, count)) = self.short_rows {
            let warning =
                format!("{count} row(s), the first here, have fewer cells than the header; the rest count as empty");
            self.notes.warn(self.lines.name(), line, warning);
        }
        Ok(false)
    }

    /// Writes into the cells of the present row what their headings say about them.
    #[inline(never)]
    fn spell_out(&mut self) -> Result<(), Error> {
        let (mut text, mut spellings) = (String::new(), self.spellings.iter().peekable());
        for at in 0..self.cells.len() {
            let (start, cell) = (text.len(), self.cell(at));
            match spellings.next_if(|next| next.0 == at) {
                Some((_, name, spelling)) => {
                    spelling.spell_out(cell, &mut text).map_err(|problem| self.fail(problem.within(name)))?
                }
                None => text.push_str(cell),
            }
            self.cells[at] = start..text.len();
        }
        self.unquoted = Some(text);
        Ok(())
    }

    fn has_no_digit(&self) -> bool {
        (0..self.cells.len()).all(|at| !self.cell(at).contains(|c: char| c.is_ascii_digit()))
    }

    #[cold]
    fn is_data(&mut self) -> Result<bool, Error> {
        let (width, expected) = (self.cells.len(), self.header.len());
        let Some(last) = (0..width).rfind(|&at| !self.cell(at).is_empty()) else { return Ok(false) };
        let first = self.cell(0);
        if last == 0 && first.starts_with("```") {
            return Ok(false);
        }
        if first.starts_with('#')
            && (last == 0 || width != expected)
            && !SHEET_ERRORS.iter().any(|it| first.starts_with(it))
        {
            return Ok(false);
        }
        if self
            .header
            .iter()
            .enumerate()
            .all(|(at, name)| column_name(self.cell(at).trim_start_matches('\u{feff}')) == *name)
        {
            self.notes.skip("a repeat of the header", self.line);
            return Ok(false);
        }
        if let Some((at, name, _)) = self.measure.filter(|&(.., line)| line + 1 == self.line) {
            let unit = self.cell(at).trim_matches(['(', ')', '[', ']']);
            if !unit.is_empty() && Spelling::of(name, unit).is_some() || unit == "-" && self.has_no_digit() {
                let cause =
                    format!("the row below the header has {} for `{name}`, not a number", quoted(self.cell(at)));
                return Err(
                    self.fail(Problem::new(cause, "if it holds units, put them in the header, as in `work (min)`"))
                );
            }
        }
        if last >= expected {
            let cure = format!(
                "put double quotes around any cell that holds a `{}`",
                char::from(self.delimiter).escape_default()
            );
            return Err(
                self.fail(Problem::new(format!("the row has {} cells and the header {expected}", last + 1), cure))
            );
        }
        if self.header[width.min(expected)..].iter().any(|name| !name.is_empty()) {
            self.short_rows.get_or_insert((self.line, 0)).1 += 1;
        }
        Ok(true)
    }

    #[inline]
    fn split_next(&mut self) -> Result<bool, Error> {
        self.cells.clear();
        self.unquoted = None;
        let Some(line) = self.lines.advance()? else { return Ok(false) };
        self.line = self.lines.number();
        // Where a sheet has all of a row in one cell, with another delimiter, that is cut up like text.
        if let Some(cells) = self.lines.cells().filter(|_| self.delimiter == b',') {
            self.cells.extend_from_slice(cells);
            return Ok(true);
        }
        if let Some(free) = self.free_text.filter(|&(first, _)| !self.is_quoted(line.clone(), first)) {
            return self.split_free(line, free).map(|()| true);
        }
        let (block, mut start) = (self.lines.block().as_bytes(), line.start);
        // Only the careful way counts the cells.
        if line.len() >= MAX_CELLS || self.lines.block_has_quotes() && block[line.clone()].contains(&b'"') {
            return self.split_quoted(line).map(|()| true);
        }
        for offset in line.clone().step_by(8) {
            let mut found = matching_bytes(&block[offset..], self.delimiter);
            while found != 0 {
                let at = offset + found.trailing_zeros() as usize / 8;
                if at >= line.end {
                    break;
                }
                self.cells.push(start..at);
                start = at + 1;
                found &= found - 1;
            }
        }
        self.cells.push(start..line.end);
        Ok(true)
    }

    /// Whether a spreadsheet has put quotes around a cell of this line, up to the one at `last`.
    fn is_quoted(&self, line: Range<usize>, last: usize) -> bool {
        // A script may itself begin with a word in quotes, which then closes before the cell does.
        let closes_last =
            |cell: &str| cell[1..].strip_suffix('"').is_some_and(|inner| !inner.replace("\"\"", "").contains('"'));
        let is_own = |cell: &str| cell.matches('"').count().is_multiple_of(2) && !closes_last(cell);
        let mut cells = self.lines.block()[line].split(char::from(self.delimiter)).take(last + 1);
        cells.any(|cell| cell.starts_with('"') && !is_own(cell))
    }

    /// Splits a row whose free text may go on over more lines. Any delimiters too many are taken to be in its last part.
    #[inline(never)]
    fn split_free(&mut self, line: Range<usize>, (first, last): (usize, usize)) -> Result<(), Error> {
        let (delimiter, width) = (char::from(self.delimiter), self.header.len());
        let is_numbered = self.header[0] == "task_id";
        let begins_row = |line: &str| {
            let is_id = |cell: &str| cell.trim_matches('"').parse::<u64>().is_ok();
            let fits = |cell: &str| {
                cell == self.header[0]
                    || if is_numbered { is_id(cell) } else { cell == cell.trim() && !cell.is_empty() }
            };
            line.split(delimiter).nth(first).is_some() && line.split(delimiter).next().is_some_and(fits)
        };
        let mut text = self.lines.block()[line].to_owned();
        let mut count = text.split(delimiter).count();
        while count > first
            && let Some(next) = self.lines.peek()?.filter(|next| count < width || !begins_row(next))
        {
            if text.len() + next.len() > MAX_LINE {
                let cause = format!("the row is over the limit of {} MiB", MAX_LINE >> 20);
                return Err(Problem::new(cause, "check that it is the right file").at(self.lines.name(), self.line));
            }
            count += next.matches(delimiter).count();
            text.extend(["\n", next]);
            self.lines.advance()?;
        }
        let (surplus, mut start) = (last..last + count.saturating_sub(width), 0);
        let ends = text.match_indices(delimiter).map(|(at, _)| at).chain([text.len()]).enumerate();
        for (_, end) in ends.filter(|(nth, _)| !surplus.contains(nth)) {
            self.cells.push(std::mem::replace(&mut start, end + 1)..end);
        }
        self.unquoted = Some(text);
        Ok(())
    }

    /// Splits a row that has quotes, and so may go on over more lines.
    fn split_quoted(&mut self, mut line: Range<usize>) -> Result<(), Error> {
        #[derive(Clone, Copy, PartialEq)]
        enum At {
            Start,
            Plain,
            Inside,
            Closed,
        }
        let unclosed = |cause| Problem::new(cause, "close the quote, and write a quote inside a quoted cell as \"\"");
        let (mut text, mut start, mut state) = (String::with_capacity(line.len()), 0, At::Start);
        self.cells.clear();
        loop {
            let mut chars = self.lines.block()[line].chars().peekable();
            while let Some(c) = chars.next() {
                match (state, c) {
                    (At::Inside, '"') if chars.next_if_eq(&'"').is_none() => state = At::Closed,
                    (At::Inside, _) => text.push(c),
                    _ if c == char::from(self.delimiter) && self.cells.len() + 1 == MAX_CELLS => {
                        let cause = format!("the row is over the limit of {MAX_CELLS} cells");
                        return Err(self.fail(Problem::new(cause, "check that it is the right file")));
                    }
                    _ if c == char::from(self.delimiter) => {
                        self.cells.push(start..text.len());
                        (start, state) = (text.len(), At::Start);
                    }
                    (At::Start, '"') => state = At::Inside,
                    (At::Start | At::Closed, ' ') => {}
                    (At::Closed, _) => {
                        return Err(self.fail(unclosed("a quoted cell has text after its closing quote")));
                    }
                    (At::Start | At::Plain, _) => {
                        text.push(c);
                        state = At::Plain;
                    }
                }
            }
            if state != At::Inside {
                break;
            }
            text.push('\n');
            let next = self.lines.advance()?.filter(|_| text.len() <= MAX_LINE);
            line = next.ok_or_else(|| self.fail(unclosed("a quote opens here and never closes")))?;
        }
        self.cells.push(start..text.len());
        self.unquoted = Some(text);
        Ok(())
    }
}
