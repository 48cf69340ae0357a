//! Tables that come as rows of cells and not as text: sheets, Parquet files and frames.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Problem;

/// The cells of a row. A row's line is its position, from 1.
pub(super) type Row = Vec<String>;

/// A table whose size has been checked.
pub(super) struct Rows<'a> {
    rest: Box<dyn Iterator<Item = Result<Row, Problem>> + 'a>,
    /// The rows that have been looked at, and not taken yet.
    ahead: VecDeque<Row>,
    /// Which of several tables it is.
    pub(super) part: Option<String>,
    pub(super) remarks: Vec<String>,
    /// The units that cell formats show after numbers.
    pub(super) shown_units: Vec<String>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(rows: impl Iterator<Item = Result<Row, Problem>> + 'a) -> Self {
        let (ahead, remarks, shown_units) = Default::default();
        Self { rest: Box::new(rows), ahead, part: None, remarks, shown_units }
    }

    /// The next row, which stays the next.
    pub(super) fn peek(&mut self) -> Result<Option<&Row>, Problem> {
        if self.ahead.is_empty() {
            self.ahead.extend(self.rest.next().transpose()?);
        }
        Ok(self.ahead.front())
    }

    pub(super) fn take(&mut self) -> Result<Option<Row>, Problem> {
        self.ahead.pop_front().map(Ok).or_else(|| self.rest.next()).transpose()
    }

    /// About so many bytes of the first rows, a line each and with commas. A table is recognised by this, as a text
    /// file is by its first lines; its values are never read from it.
    pub(super) fn preview(&mut self, bytes: usize) -> Result<String, Problem> {
        let mut text = String::new();
        while text.len() < bytes
            && let Some(row) = self.rest.next().transpose()?
        {
            // Only a cell that is alone in its row can be a comment.
            let is_alone = row.iter().filter(|cell| !cell.is_empty()).count() == 1;
            let shown =
                |cell: &String| match cell.contains([',', '"', '\n', '\r']) || cell.starts_with('#') && !is_alone {
                    true => format!("\"{}\"", cell.replace(['"', '\n', '\r'], " ")),
                    false => cell.clone(),
                };
            text.extend([&Vec::from_iter(row.iter().map(shown)).join(","), "\n"]);
            self.ahead.push_back(row);
        }
        Ok(text)
    }
}

/// Calls a library that may panic at a damaged file, which must not end the program that reads it.
pub(super) fn guarded<T>(read: impl FnOnce() -> Result<T, Problem>) -> Result<T, Problem> {
    let damaged = |_| Problem::new("the file is damaged, or holds what cannot be read", "save it as CSV");
    catch_unwind(AssertUnwindSafe(read)).map_err(damaged)?
}
