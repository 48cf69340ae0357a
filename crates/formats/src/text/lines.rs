//! Numbered lines of text from a stream, a block at a time, so that a file is never held whole. The rows of a table that
//! is no text are given out in the same way, each as a line that is already cut into cells.

use std::cell::Cell;
use std::io::{self, Read};
use std::ops::Range;
use std::path::PathBuf;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

use super::columns::Columns;
use super::limits::{MAX_LINE, check_totals};
use super::rows::Rows;
use super::unpack::unreadable;
use crate::{Error, Notes, Problem};

const BLOCK: u64 = 256 << 10;

pub(crate) struct Lines<'a> {
    name: &'a str,
    input: Box<dyn Read + 'a>,
    /// In place of `input`.
    table: Option<TableLines<'a>>,
    columns: &'a Columns,
    /// The bytes in all, once they have been counted ahead.
    total: &'a Cell<u64>,
    /// Whole lines; or the cells of a table's present row, with commas between them.
    block: String,
    /// Where the next line begins in `block`.
    next: usize,
    /// The start of the line that follows `block`.
    carry: Vec<u8>,
    /// The number of the line last given.
    number: u64,
    bytes: u64,
    /// Whether lines end in a bare carriage return.
    bare_returns: bool,
    has_quotes: bool,
    is_markup: bool,
    /// The encoding, once some text has turned out not to be UTF-8.
    pub(crate) legacy_encoding: Option<&'static Encoding>,
    /// The file, if the text is one's.
    pub(crate) path: Option<PathBuf>,
}

struct TableLines<'a> {
    rows: Rows<'a>,
    /// The preview of the first rows, and where that of the next one begins in it.
    preview: (String, usize),
    /// Where the cells of the present row are in the block.
    cells: Vec<Range<usize>>,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(
        name: &'a str,
        input: Box<dyn Read + 'a>,
        columns: &'a Columns,
        total: &'a Cell<u64>,
    ) -> Result<Self, Error> {
        let mut lines = Self {
            name,
            input,
            table: None,
            columns,
            total,
            block: String::new(),
            next: 0,
            carry: Vec::new(),
            number: 0,
            bytes: 0,
            bare_returns: false,
            has_quotes: false,
            is_markup: false,
            legacy_encoding: None,
            path: None,
        };
        lines.refill().map(|_| lines)
    }

    pub(super) fn of_rows(
        name: &'a str,
        mut rows: Rows<'a>,
        columns: &'a Columns,
        total: &'a Cell<u64>,
    ) -> Result<Self, Error> {
        let preview = (rows.preview(BLOCK as usize).map_err(|problem| problem.at(name, None))?, 0);
        let table = Some(TableLines { rows, preview, cells: Vec::new() });
        Ok(Self { table, ..Self::new(name, Box::new(io::empty()), columns, total)? })
    }

    /// If the lines are the rows of a table: where the cells of the last are in [`Self::block`].
    #[inline]
    pub(crate) fn cells(&self) -> Option<&[Range<usize>]> {
        self.table.as_ref().map(|table| &table.cells[..])
    }

    /// The units that a workbook's cell formats show after numbers.
    pub(super) fn shown_units(&self) -> &[String] {
        self.table.as_ref().map_or(&[], |table| &table.rows.shown_units)
    }

    pub(crate) fn name(&self) -> &'a str {
        self.name
    }

    /// From here on a long line of JSON is not cut into several.
    pub(super) fn keep_whole(&mut self) {
        self.is_markup = false;
    }

    /// Whether the text begins as an object or an array does.
    pub(crate) fn looks_like_json(&self) -> bool {
        self.preview().trim_start().starts_with(['{', '['])
    }

    /// What the user says about the columns.
    pub(crate) fn columns(&self) -> &'a Columns {
        self.columns
    }

    /// Adds the warnings about the text as a whole.
    pub(crate) fn warn(&self, notes: &mut Notes) {
        let recoded = self.legacy_encoding.map(|it| format!("the text is not UTF-8, and was read as {}", it.name()));
        let remarks = self.table.iter().flat_map(|table| &table.rows.remarks);
        remarks.chain(&recoded).for_each(|remark| notes.warn(self.name, None, remark));
    }

    /// The number of the line last given, from 1.
    #[inline]
    pub(crate) fn number(&self) -> u64 {
        self.number
    }

    /// The error for a fault in the line last given.
    pub(crate) fn fail(&self, problem: Problem) -> Error {
        problem.at(self.name, self.number.max(1))
    }

    /// Some whole lines from here on, to tell the format by.
    pub(crate) fn preview(&self) -> &str {
        self.table.as_ref().map_or(&self.block[self.next..], |TableLines { preview: (text, next), .. }| &text[*next..])
    }

    /// The text that the last range from [`Self::advance`] points into.
    #[inline]
    pub(crate) fn block(&self) -> &str {
        &self.block
    }

    /// Whether there is a double quote anywhere in [`Self::block`].
    #[inline]
    pub(crate) fn block_has_quotes(&self) -> bool {
        self.has_quotes
    }

    /// Where the next line is in [`Self::block`], without its ending.
    #[inline(always)]
    pub(crate) fn advance(&mut self) -> Result<Option<Range<usize>>, Error> {
        if self.next == self.block.len() && (self.table.is_some() || !self.refill()?) {
            return self.next_row();
        }
        let (start, bytes) = (self.next, self.block.as_bytes());
        let mut end = memchr::memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |length| start + length);
        self.next = (end + 1).min(bytes.len());
        while end > start && bytes[end - 1] == b'\r' {
            end -= 1;
        }
        self.number += 1;
        Ok(Some(start..end))
    }

    #[inline(never)]
    fn next_row(&mut self) -> Result<Option<Range<usize>>, Error> {
        let Some(TableLines { rows, preview: (preview, shown), cells }) = &mut self.table else { return Ok(None) };
        let Some(row) = rows.take().map_err(|problem| problem.at(self.name, self.number + 1))? else { return Ok(None) };
        *shown += preview[*shown..].find('\n').map_or(0, |end| end + 1);
        self.block.clear();
        cells.clear();
        for cell in &row {
            self.block.extend((!cells.is_empty()).then_some(','));
            cells.push(self.block.len()..self.block.len() + cell.len());
            self.block.push_str(cell);
        }
        (self.next, self.number, self.has_quotes) = (self.block.len(), self.number + 1, self.block.contains('"'));
        Ok(Some(0..self.next))
    }

    /// The line that [`Self::advance`] will give next. Earlier ranges no longer hold.
    pub(crate) fn peek(&mut self) -> Result<Option<&str>, Error> {
        if self.table.is_none() && self.next == self.block.len() {
            self.refill()?;
        }
        let Some(table) = &mut self.table else { return Ok(self.block[self.next..].lines().next()) };
        let row = table.rows.peek().map_err(|problem| problem.at(self.name, self.number + 1))?;
        Ok(row.map(|cells| cells.first().map_or("", String::as_str)))
    }

    /// Calls `visit` with each record of a log and its first line. A record goes on until a line `ends_record`. Empty
    /// lines, comments and the fences of Markdown between records are passed over.
    pub(crate) fn for_each_record(
        &mut self,
        mut ends_record: impl FnMut(&str) -> bool,
        mut visit: impl FnMut(&str, u64) -> Result<(), Problem>,
    ) -> Result<(), Error> {
        let (mut record, mut first) = (String::new(), 0);
        while let Some(range) = self.advance()? {
            let line = self.block[range].trim_start_matches('\u{feff}').trim();
            if record.is_empty() {
                if line.is_empty() || line.starts_with(['#', '`']) {
                    continue;
                }
                first = self.number;
            }
            record.extend([if record.is_empty() { "" } else { "\n" }, line]);
            if ends_record(line) {
                visit(&record, first).map_err(|problem| problem.at(self.name, first))?;
                record.clear();
            } else if record.len() > MAX_LINE {
                break;
            }
        }
        let cure = "remove it; if it is the last, the file may be cut off";
        let unended = Problem::new("the record that begins here does not end", cure);
        if record.is_empty() { Ok(()) } else { Err(unended.at(self.name, first)) }
    }

    /// The rest of the text, if it is at most `limit` bytes.
    pub(crate) fn read_all(&mut self, limit: usize) -> Result<String, Error> {
        if self.table.is_some() {
            return Err(Problem::new("this is a table, where text is wanted", "check that it is the right file")
                .at(self.name, None));
        }
        let mut text =
            String::with_capacity(if self.total.get() > limit as u64 { 0 } else { self.total.get() as usize });
        loop {
            self.number += self.preview().matches('\n').count() as u64;
            if text.len() + self.preview().len() > limit || self.total.get() > limit as u64 {
                let cause = format!("the file is over the limit of {} MiB for its format", limit >> 20);
                return Err(Problem::new(cause, "use a table for so much data").at(self.name, None));
            }
            text.push_str(self.preview());
            if !self.refill()? {
                return Ok(text);
            }
        }
    }

    /// Reads the next block. Returns false at the end.
    fn refill(&mut self) -> Result<bool, Error> {
        let mut raw = std::mem::take(&mut self.block).into_bytes();
        raw.clear();
        raw.append(&mut self.carry);
        let line_at = |before: &[u8]| self.number + 1 + memchr::memchr_iter(b'\n', before).count() as u64;
        let whole = loop {
            let old = raw.len();
            raw.reserve(BLOCK as usize);
            let read = self.input.by_ref().take(BLOCK).read_to_end(&mut raw);
            let read = read.map_err(|error| {
                let is_damage = error.get_ref().is_none_or(|cause| !cause.is::<Problem>());
                unreadable(error).at(self.name, is_damage.then(|| line_at(&raw)))
            })? as u64;
            if let Some(at) = memchr::memchr(0, &raw[old..]) {
                let cure =
                    "give UTF-8, UTF-16 with a byte-order mark or xlsx, or one such file packed with gzip, zstd or zip";
                return Err(
                    Problem::new("this is binary data, not text", cure).at(self.name, line_at(&raw[..old + at]))
                );
            }
            self.bare_returns |=
                self.bytes == 0 && !raw.contains(&b'\n') && raw[..raw.len().saturating_sub(1)].contains(&b'\r');
            if self.bare_returns {
                raw[old..].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
            }
            self.is_markup |= self.bytes == 0 && matches!(raw.trim_ascii_start().first(), Some(b'{' | b'[' | b'<'));
            self.bytes += read;
            let fail = |problem: Problem| problem.at(self.name, self.number + 1);
            if raw.len() > MAX_LINE {
                let cause = format!("the line is over the limit of {} MiB", MAX_LINE >> 20);
                return Err(fail(Problem::new(cause, "check that it is the right file")));
            }
            check_totals(self.number, self.bytes).map_err(fail)?;
            match memchr::memrchr(b'\n', &raw[old..]) {
                _ if read < BLOCK => break raw.len(),
                // JSON and XML may be one long line, which is cut after any ASCII character.
                None if self.is_markup && raw.last().is_some_and(u8::is_ascii) => break raw.len(),
                Some(at) => break old + at + 1,
                None => {}
            }
        };
        self.carry.extend(raw.drain(whole..));
        self.block = String::from_utf8(raw).unwrap_or_else(|error| self.decode(error.as_bytes()));
        self.next = 0;
        self.has_quotes = memchr::memchr(b'"', self.block.as_bytes()).is_some();
        Ok(!self.block.is_empty())
    }

    /// Line by line, so that a name reads the same whether or not a line of another encoding was pasted in near it.
    fn decode(&mut self, text: &[u8]) -> String {
        let lines = || text.split_inclusive(|&byte| byte == b'\n').map(|line| str::from_utf8(line).map_err(|_| line));
        let encoding = *self.legacy_encoding.get_or_insert_with(|| {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            lines().filter_map(Result::err).for_each(|line| _ = detector.feed(line, false));
            // The domain of a Western country makes it lean to Windows-1252 where a few letters leave doubt.
            detector.guess(Some(b"fr"), Utf8Detection::Deny)
        });
        lines().map(|line| line.map_or_else(|bytes| encoding.decode(bytes).0, Into::into)).collect()
    }
}
