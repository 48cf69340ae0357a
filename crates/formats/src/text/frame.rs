//! A table in memory, by columns.

use super::rows::Rows;

/// The values of a column. A shorter one than the others has none in the last rows.
#[derive(Clone, Debug)]
pub enum Values {
    /// NaN is an empty cell.
    Numbers(Vec<f64>),
    /// Cells as they would stand in a file.
    Texts(Vec<String>),
}

/// The headings of a table, each with its values. In messages, row `n` from 0 is line `n + 2`.
#[derive(Clone, Debug)]
pub struct Frame(pub Vec<(String, Values)>);

impl Values {
    fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Texts(texts) => texts.len(),
        }
    }

    fn cell(&self, row: usize) -> Option<String> {
        match self {
            Self::Numbers(numbers) => numbers.get(row).filter(|number| !number.is_nan()).map(f64::to_string),
            Self::Texts(texts) => texts.get(row).cloned(),
        }
    }
}

impl Frame {
    /// The headings, and then each row.
    pub fn cells(&self) -> impl Iterator<Item = Vec<String>> {
        let count = self.0.iter().map(|(_, values)| values.len()).max().unwrap_or(0);
        let row = |at| self.0.iter().map(|(_, values)| values.cell(at).unwrap_or_default()).collect();
        std::iter::once(self.0.iter().map(|(heading, _)| heading.clone()).collect()).chain((0..count).map(row))
    }

    pub(super) fn rows(&self) -> Rows<'_> {
        Rows::new(self.cells().map(Ok))
    }
}
