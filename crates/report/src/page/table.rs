//! Tables, which the page can sort and which export as Markdown and LaTeX.

use loadloom_study::Unit;

use super::export::Export;
use crate::{escape, units};

/// A cell: its text, and the number that it sorts by if it is one.
#[derive(Clone, Debug)]
pub(crate) struct Cell {
    pub(super) text: String,
    /// Not a number where the value is unknown.
    pub(super) value: Option<f64>,
    /// Whether the text is the id of a task, which the page can find in its Gantt chart.
    pub(super) is_task: bool,
}

impl Cell {
    /// Plain text, set left.
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), value: None, is_task: false }
    }

    /// The id of a task.
    pub(crate) fn task(id: &str) -> Self {
        Self { is_task: true, ..Self::text(id) }
    }

    /// Text that sorts as `value`, set right.
    pub(crate) fn number(text: impl Into<String>, value: f64) -> Self {
        Self { text: text.into(), value: Some(value), is_task: false }
    }

    /// A whole number.
    pub(crate) fn count(count: usize) -> Self {
        Self::number(units::count(count), count as f64)
    }

    /// A value in a readable unit; or a dash, which sorts last.
    pub(crate) fn value(unit: Unit, value: Option<f64>) -> Self {
        value.map_or_else(|| Self::number("-", f64::NAN), |value| Self::number(units::value(unit, value), value))
    }
}

/// A table.
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct Table {
    pub(super) title: String,
    pub(super) caption: String,
    pub(super) headings: Vec<String>,
    pub(super) rows: Vec<Vec<Cell>>,
    /// How many columns, from the left, name a row. They stay in view when the others do not all fit.
    pub(super) keys: usize,
}

impl Table {
    /// A table without rows. The title also names its files.
    pub(crate) fn new(title: impl Into<String>, headings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let headings = headings.into_iter().map(Into::into).collect();
        Self { title: title.into(), caption: String::new(), headings, rows: Vec::new(), keys: 1 }
    }

    /// Says that it takes more than the first column to name a row.
    pub(crate) fn keys(self, keys: usize) -> Self {
        Self { keys, ..self }
    }

    /// Says how to read the table.
    pub(crate) fn caption(self, caption: impl Into<String>) -> Self {
        Self { caption: caption.into(), ..self }
    }

    /// Adds rows, each with a cell for each heading.
    pub(crate) fn rows(mut self, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        self.rows.extend(rows);
        debug_assert!(self.rows.iter().all(|row| row.len() == self.headings.len()));
        self
    }

    /// Leaves out the columns that have only dashes.
    pub(crate) fn without_empty_columns(mut self) -> Self {
        for column in (0..self.headings.len()).rev() {
            if self.rows.iter().all(|row| row[column].text == "-") {
                self.headings.remove(column);
                self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        self
    }

    /// For each column, whether it holds numbers.
    pub(super) fn numeric(&self) -> Vec<bool> {
        (0..self.headings.len()).map(|column| self.rows.iter().any(|row| row[column].value.is_some())).collect()
    }

    /// The table in GitHub's Markdown.
    pub(super) fn markdown(&self) -> Export {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let rule = self.numeric().into_iter().map(|numeric| if numeric { "---:" } else { ":---" }.to_owned());
        let mut export = Export::default();
        export.push(line(self.headings.iter().map(|text| escape::markdown(text)).collect()) + &line(rule.collect()));
        export
            .begin_set(self.rows.iter().map(|row| line(row.iter().map(|cell| escape::markdown(&cell.text)).collect())));
        export.push_rows(0..self.rows.len());
        export
    }

    /// The table for a LaTeX article.
    pub(super) fn latex(&self) -> Export {
        super::latex::export(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exports_set_text_left_and_numbers_right() {
        let table = Table::new("t", ["policy", "use"]).rows([
            vec![Cell::text("a_b"), Cell::value(Unit::Fraction, Some(0.5))],
            vec![Cell::text("c"), Cell::value(Unit::Fraction, None)],
        ]);
        assert_eq!(table.markdown().text(), "| policy | use |\n| :--- | ---: |\n| a\\_b | 50.0% |\n| c | - |\n");
        let body = "{lr}\n\\toprule\npolicy & use \\\\\n\\midrule\na\\_b & 50.0\\% \\\\\nc & - \\\\\n\\bottomrule\n";
        assert!(table.latex().text().contains(body), "{}", table.latex().text());
    }
}
