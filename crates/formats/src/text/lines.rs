//! Numbered lines of text from a stream, a block at a time, so that a file is never held whole.

use std::io::Read;
use std::ops::Range;

use super::source::unreadable;
use crate::{Error, Problem};

const BLOCK: u64 = 256 << 10;

/// The longest line or quoted cell: room for a task with five million parents.
pub(crate) const MAX_LINE: usize = 64 << 20;

/// The most lines and bytes of text, after unpacking.
const MAX_LINES: u64 = 200_000_000;
const MAX_BYTES: u64 = 32 << 30;

pub(crate) struct Lines<'a> {
    name: &'a str,
    input: &'a mut dyn Read,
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
}

impl<'a> Lines<'a> {
    pub(crate) fn new(name: &'a str, input: &'a mut dyn Read) -> Result<Self, Error> {
        let (block, carry) = (String::new(), Vec::new());
        let mut lines = Self {
            name,
            input,
            block,
            next: 0,
            carry,
            number: 0,
            bytes: 0,
            bare_returns: false,
            has_quotes: false,
            is_markup: false,
            recoded: false,
        };
        lines.refill()?;
        lines.next = if lines.block.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        Ok(lines)
    }

    pub(crate) fn name(&self) -> &'a str {
        self.name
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

    /// The rest of the text, if it is at most `limit` bytes.
    pub(crate) fn read_all(&mut self, limit: usize) -> Result<String, Error> {
        let mut text = String::new();
        loop {
            text.push_str(self.preview());
            self.number += self.preview().matches('\n').count() as u64;
            if text.len() > limit {
                let cause = format!("the file is over the limit of {} MiB for its format", limit >> 20);
                return Err(Problem::new(cause, "use a table for so much data").at(self.name, None));
            }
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
            let read = read.map_err(|error| unreadable(error).at(self.name, line_at(&raw)))? as u64;
            if let Some(at) = memchr::memchr(0, &raw[old..]) {
                let cure = "give plain text, or one such file packed with gzip, zstd or zip";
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
            if raw.len() > MAX_LINE || self.bytes > MAX_BYTES || self.number > MAX_LINES {
                let cause = "the text is past a limit: 64 MiB in a line, 200 million lines, or 32 GiB in all";
                return Err(
                    Problem::new(cause, "check that it is the right file, or split it").at(self.name, self.number + 1)
                );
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
