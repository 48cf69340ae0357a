//! Delimited text with a header, as RFC 4180 and spreadsheets have it.
//!
//! The csv crate would take an unclosed quote to run to the end of the file, and so drop the remaining tasks without a
//! word. It also copies every cell. Rows are therefore split here.

use std::ops::Range;

use super::columns::{Columns, Spelling, is_time};
use super::dates::Order;
use super::dialect::{Dialect, column_name, rough_cells};
use super::header::Layout;
pub(crate) use super::header::Schema;
use super::limits::{MAX_CELLS, MAX_LINE};
use super::lines::Lines;
use super::values::Decimal;
use crate::error::quoted;
use crate::{Error, Notes, Problem};

/// What a spreadsheet has in place of a value that it cannot give. These are no comments.
const SHEET_ERRORS: [&str; 8] = ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#NOT-CALCULATED"];

/// The column of dates, if one of its first rows shows the order of day and month.
fn date_order<'a>(
    rows: impl Iterator<Item = &'a str> + Clone,
    delimiter: u8,
    header: &[String],
) -> Option<(usize, String, Spelling)> {
    let at = header.iter().position(|name| is_time(name))?;
    let mut cells = rows.filter_map(|row| rough_cells(row, delimiter).nth(at));
    cells.clone().take(10).any(super::dates::looks_like_date).then_some(())?;
    Some((at, header[at].clone(), Spelling::Dates(cells.find_map(Order::shown_by)?)))
}

/// The top bit of each of the first eight bytes that equals `wanted`, found for all of them at once.
#[inline]
fn matching_bytes(bytes: &[u8], wanted: u8) -> u64 {
    const LOW_SEVEN: u64 = u64::from_ne_bytes([0x7f; 8]);
    let word =
        bytes.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|i| bytes.get(i).copied().unwrap_or(0)));
    let difference = u64::from_le_bytes(word) ^ u64::from_ne_bytes([wanted; 8]);
    !(((difference & LOW_SEVEN) + LOW_SEVEN) | difference | LOW_SEVEN)
}

#[inline(always)]
pub(super) fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim(),
    }
}

/// Notices a last row that is named like a spreadsheet's sums. It is read all the same, since the name may be meant.
#[derive(Default)]
pub(crate) struct SumsRow(Option<u64>);

impl SumsRow {
    #[inline(always)]
    pub(crate) fn see(&mut self, name: &str, line: u64) {
        self.0 = Self::is_named(name).then_some(line);
    }

    #[inline(always)]
    fn is_named(name: &str) -> bool {
        let name = name.strip_suffix(':').unwrap_or(name);
        name.ends_with(|c: char| !c.is_ascii_digit())
            && ["total", "totals", "grand total", "sum"].iter().any(|word| name.eq_ignore_ascii_case(word))
    }

    /// The fault of a row whose first cell is `first`.
    #[cold]
    pub(crate) fn explain(first: &str, problem: Problem) -> Problem {
        if Self::is_named(first) {
            Problem { cure: "remove the row, if it holds the sums".into(), ..problem }
        } else {
            problem
        }
    }

    pub(crate) fn warn(self, notes: &mut Notes, file: &str, read_as: &str) {
        if let Some(line) = self.0 {
            notes.warn(file, line, format!("the last row is read as a {read_as}; remove it if it holds the sums"));
        }
    }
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
    spellings: Vec<(usize, String, Spelling)>,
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
    pub(crate) fn open<const N: usize>(lines: &'l mut Lines<'a>, schema: &Schema<N>) -> Result<Self, Error> {
        let given = lines.columns();
        Self::open_with(lines, given, schema)
    }

    /// Like [`Self::open`], with other names for the columns than the user's.
    pub(crate) fn open_with<const N: usize>(
        lines: &'l mut Lines<'a>,
        given: &Columns,
        schema: &Schema<N>,
    ) -> Result<Self, Error> {
        let Dialect { delimiter, above, decimal, header, doubt } =
            Dialect::sniff_with(lines.preview(), given, |name| schema.has(name));
        let dates = date_order(lines.preview().lines().skip(above), delimiter, &header);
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
        let (header, columns, cells) = (Vec::new(), Vec::new(), Vec::new());
        let mut table = Self {
            lines,
            delimiter,
            decimal,
            header,
            columns,
            typed: Vec::new(),
            spellings: Vec::new(),
            measure: None,
            cells,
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
        let Layout { columns, typed, mut spellings, mut warnings } =
            Layout::new(&names, given, schema).map_err(|problem| table.fail(problem))?;
        if let Some(dates) = dates.filter(|(at, ..)| spellings.iter().all(|other| other.0 != *at)) {
            spellings.insert(spellings.partition_point(|other| other.0 < dates.0), dates);
        }
        warnings.extend(doubt.map(|number| {
            let cure = "if it separates thousands, save the numbers without it";
            format!("the mark in numbers such as {} is taken as a decimal one; {cure}", quoted(&number))
        }));
        warnings.into_iter().for_each(|warning| table.notes.warn(table.lines.name(), table.line, warning));
        let required = columns.iter().find(|&&(_, column)| schema.names[column] == schema.required);
        let measure = required.filter(|_| ["work", "cores"].contains(&schema.required));
        let measure = measure.map(|&(at, _)| (at, schema.required, table.line));
        Ok(Self { header, columns, typed, spellings, measure, ..table })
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
        trimmed(&self.text()[range.clone()])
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
            if unit == "-" || !unit.is_empty() && Spelling::of(name, unit).is_some() {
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
