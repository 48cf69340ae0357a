//! Rows of CSV.

use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::io::{self, Write};

/// Whether a spreadsheet would run `text` as a formula, but for any apostrophes before it.
#[inline(never)]
fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !text.parse::<f64>().is_ok_and(f64::is_finite)
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
pub fn spreadsheet_text(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`spreadsheet_text`].
#[inline(always)]
pub(crate) fn plain_text(text: &str) -> &str {
    if matches!(text.as_bytes(), [b'\'', ..]) && is_formula(text) { &text[1..] } else { text }
}

/// Writes CSV cell by cell.
pub struct Rows<'a> {
    csv: csv::Writer<&'a mut dyn Write>,
    buffer: String,
}

/// Keeps the kind of an I/O error, by which a closed pipe is told from a full disk.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl<'a> Rows<'a> {
    /// Writes the header.
    pub fn new<'n>(out: &'a mut dyn Write, header: impl IntoIterator<Item = &'n str>) -> io::Result<Self> {
        let mut csv = csv::Writer::from_writer(out);
        csv.write_record(header).map_err(io_error)?;
        Ok(Self { csv, buffer: String::new() })
    }

    /// Text, which stays text in a spreadsheet.
    pub fn text(&mut self, text: &str) -> io::Result<()> {
        self.csv.write_field(spreadsheet_text(text).as_bytes()).map_err(io_error)
    }

    /// A number at full precision, or an empty cell.
    pub fn number(&mut self, value: Option<impl Display>) -> io::Result<()> {
        self.buffer.clear();
        if let Some(value) = value {
            let _ = write!(self.buffer, "{value}");
        }
        self.csv.write_field(&self.buffer).map_err(io_error)
    }

    /// Ends a row.
    pub fn end_row(&mut self) -> io::Result<()> {
        self.csv.write_record(None::<&[u8]>).map_err(io_error)
    }

    /// Writes out what is buffered.
    pub fn finish(mut self) -> io::Result<()> {
        self.csv.flush()
    }
}
