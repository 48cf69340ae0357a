//! Numbered lines of text from a stream, a block at a time, so that a file is never held whole.

use std::cell::Cell;
use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;

use super::columns::Columns;
use super::limits::{MAX_LINE, check_memory, check_totals, no_memory};
use super::unpack::unreadable;
use crate::{Error, Notes, Problem};

const BLOCK: u64 = 256 << 10;

/// How much text is read between two looks at the memory.
const MEMORY_STEP: u64 = 4 << 20;

pub(crate) struct Lines<'a> {
    name: &'a str,
    input: &'a mut dyn Read,
    columns: &'a Columns,
    /// The bytes in all, once they have been counted ahead.
    total: &'a Cell<u64>,
    /// Whole lines.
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
    /// Whether some text was not UTF-8, and was read as Windows-1252.
    pub(crate) recoded: bool,
    /// Whether the text was made from a workbook or from Parquet.
    pub(crate) is_table: bool,
    /// What there is to say about how the text was come by.
    pub(super) remarks: Vec<String>,
    /// The units that a workbook's cell formats show after numbers.
    pub(super) shown_units: Vec<String>,
    /// The file, if the text is one's.
    pub(crate) path: Option<PathBuf>,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(
        name: &'a str,
        input: &'a mut dyn Read,
        columns: &'a Columns,
        total: &'a Cell<u64>,
    ) -> Result<Self, Error> {
        let (block, carry) = (String::new(), Vec::new());
        let mut lines = Self {
            name,
            input,
            columns,
            total,
            block,
            next: 0,
            carry,
            number: 0,
            bytes: 0,
            bare_returns: false,
            has_quotes: false,
            is_markup: false,
            recoded: false,
            is_table: false,
            remarks: Vec::new(),
            shown_units: Vec::new(),
            path: None,
        };
        lines.refill()?;
        lines.next = if lines.block.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        Ok(lines)
    }

    pub(crate) fn name(&self) -> &'a str {
        self.name
    }

    /// What the user says about the columns.
    pub(crate) fn columns(&self) -> &'a Columns {
        self.columns
    }

    /// Adds the warnings about the text as a whole.
    pub(crate) fn warn(&self, notes: &mut Notes) {
        let recoded = self.recoded.then_some("the text is not UTF-8, and was read as Windows-1252");
        self.remarks.iter().map(String::as_str).chain(recoded).for_each(|remark| notes.warn(self.name, None, remark));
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
        &self.block[self.next..]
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
    #[inline]
    pub(crate) fn advance(&mut self) -> Result<Option<Range<usize>>, Error> {
        if self.next == self.block.len() && !self.refill()? {
            return Ok(None);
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

    /// The line that [`Self::advance`] will give next. Earlier ranges no longer hold.
    pub(crate) fn peek(&mut self) -> Result<Option<&str>, Error> {
        if self.next == self.block.len() {
            self.refill()?;
        }
        Ok(self.preview().lines().next())
    }

    /// The rest of the text, if it is at most `limit` bytes.
    pub(crate) fn read_all(&mut self, limit: usize) -> Result<String, Error> {
        let mut text = String::new();
        loop {
            self.number += self.preview().matches('\n').count() as u64;
            if text.len() + self.preview().len() > limit || self.total.get() > limit as u64 {
                let cause = format!("the file is over the limit of {} MiB for its format", limit >> 20);
                return Err(Problem::new(cause, "use a table for so much data").at(self.name, None));
            }
            let needed = (self.total.get() as usize).max(text.len() + self.preview().len());
            text.try_reserve(needed - text.len()).map_err(|_| no_memory(needed >> 20).at(self.name, None))?;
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
            let read = self.input.take(BLOCK).read_to_end(&mut raw);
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
            self.is_markup |= self.bytes == 0 && matches!(raw.trim_ascii_start().first(), Some(b'{' | b'<'));
            self.bytes += read;
            let fail = |problem: Problem| problem.at(self.name, self.number + 1);
            if raw.len() > MAX_LINE {
                let cause = format!("the line is over the limit of {} MiB", MAX_LINE >> 20);
                return Err(fail(Problem::new(cause, "check that it is the right file")));
            }
            check_totals(self.number, self.bytes).map_err(fail)?;
            if self.bytes.is_multiple_of(MEMORY_STEP) {
                check_memory().map_err(fail)?;
            }
            match memchr::memrchr(b'\n', &raw[old..]) {
                _ if read < BLOCK => break raw.len(),
                // JSON and XML may be one long line, which is cut after any ASCII character.
                None if self.is_markup && raw.last().is_some_and(u8::is_ascii) => break raw.len(),
                Some(at) => break old + at + 1,
                None => {}
            }
        };
        self.carry.extend(raw.drain(whole..));
        self.block = String::from_utf8(raw).unwrap_or_else(|error| {
            self.recoded = true;
            recode(error.as_bytes())
        });
        self.next = 0;
        self.has_quotes = memchr::memchr(b'"', self.block.as_bytes()).is_some();
        Ok(!self.block.is_empty())
    }
}

/// Reads the lines that are not UTF-8 as Windows-1252, which is what spreadsheets save by default in the West.
fn recode(bytes: &[u8]) -> String {
    let decode = |line| match std::str::from_utf8(line) {
        Ok(text) => text.into(),
        Err(_) => encoding_rs::WINDOWS_1252.decode_without_bom_handling(line).0,
    };
    bytes.split_inclusive(|&byte| byte == b'\n').map(decode).collect()
}
