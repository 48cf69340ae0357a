//! A report: an answer, and sections of text, tables and charts. All text is plain, and is escaped on the way out.

mod export;
mod html;
mod latex;
mod table;

use std::collections::BTreeSet;

pub use html::PLOTLY;
pub(crate) use table::{Cell, Table};

use crate::chart::Chart;

#[derive(Clone, Debug)]
enum Block {
    Text(String),
    Table(Table),
    /// One is shown at a time.
    Charts(Vec<Chart>),
}

/// A part of a page, under a heading. One with nothing in it is left out.
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct Section {
    heading: String,
    blocks: Vec<Block>,
}

impl Section {
    /// An empty section.
    pub(crate) fn new(heading: impl Into<String>) -> Self {
        Self { heading: heading.into(), blocks: Vec::new() }
    }

    /// Adds a paragraph.
    pub(crate) fn text(mut self, text: impl Into<String>) -> Self {
        self.blocks.push(Block::Text(text.into()));
        self
    }

    /// Adds a table, if it has rows.
    pub(crate) fn table(mut self, table: Table) -> Self {
        self.blocks.extend((!table.rows.is_empty()).then_some(Block::Table(table)));
        self
    }

    /// Adds a chart.
    pub(crate) fn chart(self, chart: Chart) -> Self {
        self.choice([chart])
    }

    /// Adds charts that share one place, with a menu of their titles if there are several. All are exported.
    pub(crate) fn choice(mut self, charts: impl IntoIterator<Item = Chart>) -> Self {
        let charts: Vec<Chart> = charts.into_iter().collect();
        self.blocks.extend((!charts.is_empty()).then_some(Block::Charts(charts)));
        self
    }
}

/// A whole report.
#[derive(Clone, Debug)]
#[must_use]
pub struct Page {
    title: String,
    lead: String,
    notes: Vec<String>,
    sections: Vec<Section>,
}

impl Page {
    /// A page that opens with `lead`, the answer in a sentence or two.
    pub(crate) fn new(title: impl Into<String>, lead: impl Into<String>) -> Self {
        Self { title: title.into(), lead: lead.into(), notes: Vec::new(), sections: Vec::new() }
    }

    /// Adds cautions, which stand under the answer.
    pub fn notes(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }

    /// Adds a section.
    pub(crate) fn section(mut self, section: Section) -> Self {
        self.sections.extend((!section.blocks.is_empty()).then_some(section));
        self
    }

    /// The page as one HTML file that needs no other.
    pub fn html(&self) -> String {
        html::render(self)
    }

    /// File names with their contents: each chart as SVG, and each table as Markdown and as LaTeX.
    pub fn exports(&self) -> Vec<(String, String)> {
        let (mut files, mut stems) = (Vec::new(), Stems::default());
        for block in self.sections.iter().flat_map(|section| &section.blocks) {
            match block {
                Block::Text(_) => {}
                Block::Table(table) => {
                    let stem = stems.of(&table.title);
                    files.extend([
                        (format!("{stem}.md"), table.markdown().text()),
                        (format!("{stem}.tex"), table.latex().text()),
                    ]);
                }
                Block::Charts(charts) => {
                    files.extend(
                        charts.iter().map(|chart| (format!("{}.svg", stems.of(chart.file_title())), chart.svg())),
                    );
                }
            }
        }
        files
    }
}

/// Makes distinct file names, of small letters, digits and hyphens, from titles.
#[derive(Default)]
struct Stems(BTreeSet<String>);

impl Stems {
    fn of(&mut self, title: &str) -> String {
        let numbered = numbered(title);
        let title = numbered.as_deref().unwrap_or(title);
        let words: Vec<_> = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut base = if words.is_empty() { "figure".to_owned() } else { words.join("-").to_ascii_lowercase() };
        base.truncate(100);
        let (mut stem, mut copies) = (base.clone(), 1);
        while !self.0.insert(stem.clone()) {
            copies += 1;
            stem = format!("{base}-{copies}");
        }
        stem
    }
}

/// `Figure 07` for `Figure 7: Waits`, so that such files have a paper's names and sort in its order.
pub(crate) fn numbered(title: &str) -> Option<String> {
    let (kind, label) =
        title.split_once(':')?.0.split_once(' ').filter(|(kind, _)| ["Figure", "Table"].contains(kind))?;
    let digits = label.trim_end_matches(char::is_alphabetic);
    Some(format!("{kind} {:02}{}", digits.parse::<u32>().ok()?, &label[digits.len()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_are_distinct_and_stay_in_their_folder() {
        let mut stems = Stems::default();
        let names = ["../../Mean wait", "mean_wait", "待ち"].map(|title| stems.of(title));
        assert_eq!(names, ["mean-wait", "mean-wait-2", "figure"]);
        assert_eq!(["Figure 7: x", "Table 12b: y"].map(|title| stems.of(title)), ["figure-07", "table-12b"]);
    }
}
