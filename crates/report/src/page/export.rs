//! A table as text in another language, with its rows kept apart so that the page can save them in the reader's order.

use std::ops::Range;

use serde::Serialize;

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum Part {
    Text(String),
    /// A set of lines, and the places in the order of rows from and up to which it is written.
    Rows(usize, usize, usize),
}

#[derive(Debug, Default, Serialize)]
pub(super) struct Export {
    parts: Vec<Part>,
    /// Each set has a line for each row of the table.
    sets: Vec<Vec<String>>,
}

impl Export {
    pub(super) fn push(&mut self, text: impl Into<String>) {
        self.parts.push(Part::Text(text.into()));
    }

    /// Begins a set of lines, from which [`Self::push_rows`] takes.
    pub(super) fn begin_set(&mut self, lines: impl IntoIterator<Item = String>) {
        self.sets.push(lines.into_iter().collect());
    }

    pub(super) fn push_rows(&mut self, rows: Range<usize>) {
        self.parts.push(Part::Rows(self.sets.len() - 1, rows.start, rows.end));
    }

    /// With the rows in the table's own order.
    pub(super) fn text(&self) -> String {
        let text = |part: &Part| match *part {
            Part::Text(ref text) => text.clone(),
            Part::Rows(set, from, to) => self.sets[set][from..to].concat(),
        };
        self.parts.iter().map(text).collect()
    }
}
