//! Tells, from a table's first lines, its delimiter and its header row.

use super::columns::Columns;
use super::limits::MAX_CELLS;

/// How many lines may stand above the header.
const MAX_TITLE_LINES: usize = 100;

/// How many characters of a header cell count.
const LONGEST_NAME: usize = 1000;

pub(crate) const DELIMITERS: [u8; 4] = *b",\t;|";

/// A header cell as a column name: lower case, with `_` between words.
pub(crate) fn column_name(cell: &str) -> String {
    let cell = cell.char_indices().nth(LONGEST_NAME).map_or(cell, |(end, _)| &cell[..end]);
    let words = cell.split(|c: char| c.is_whitespace() || c == '-').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

/// The cells of one line, roughly: good enough to judge a header or a number by.
pub(crate) fn rough_cells(line: &str, delimiter: u8) -> impl Iterator<Item = &str> {
    let mut in_quotes = false;
    let boundary = move |c: char| {
        in_quotes ^= c == '"';
        c == char::from(delimiter) && !in_quotes
    };
    line.split(boundary).take(MAX_CELLS).map(|cell| cell.trim().trim_matches('"').trim())
}

/// The cells of the first line that is no comment, if some delimiter cuts it into `count` and perhaps empty ones.
pub(crate) fn first_row(preview: &str, count: usize) -> Option<Vec<&str>> {
    let line = preview.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#'))?;
    let rows = DELIMITERS.map(|delimiter| Vec::from_iter(rough_cells(line, delimiter).take(count + 2)));
    rows.into_iter().find(|cells| cells.get(count..).is_some_and(|rest| rest.iter().all(|cell| cell.is_empty())))
}

#[derive(Clone, Debug)]
pub(crate) struct Dialect {
    pub(crate) delimiter: u8,
    /// How many lines stand above the header, or above the rows if there is none.
    pub(crate) above: usize,
    /// The names of the columns, with ours in place of the user's.
    pub(crate) header: Vec<String>,
}

impl Dialect {
    /// The header is the first line with the most names for which `known` holds.
    pub(crate) fn sniff(preview: &str, known: impl Fn(&str) -> bool) -> Self {
        Self::sniff_with(preview, &Columns::NONE, known)
    }

    /// Like [`Self::sniff`], with what the user says about the columns.
    pub(crate) fn sniff_with(preview: &str, given: &Columns, known: impl Fn(&str) -> bool) -> Self {
        let name = |cell: &str| given.heading(cell).name;
        let lines = preview.lines().enumerate().take(MAX_TITLE_LINES);
        let mut lines = lines.filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'));
        let (above, delimiter, header): (_, _, Vec<String>) = match given.header() {
            Some(names) => {
                let (above, line) = lines.next().unwrap_or_default();
                let misfit = |&delimiter: &u8| rough_cells(line, delimiter).count().abs_diff(names.len());
                // Commas come last, as they may be decimal ones.
                let delimiter =
                    DELIMITERS.into_iter().rev().min_by_key(|it| (misfit(it), !line.contains(char::from(*it))));
                (
                    above,
                    delimiter.filter(|_| names.len() > 1).unwrap_or(b','),
                    names.iter().map(|cell| name(cell)).collect(),
                )
            }
            None => {
                let is_known = |name: &str| known(name) || given.renames().iter().any(|rename| rename.ours == name);
                let (above, delimiter, line) = find_header(lines, name, is_known);
                (above, delimiter, rough_cells(line, delimiter).map(name).collect())
            }
        };
        Self { delimiter, above, header }
    }
}

/// How many lines stand above the header, its delimiter, and its text.
fn find_header<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    name: impl Fn(&str) -> String,
    known: impl Fn(&str) -> bool,
) -> (usize, u8, &'a str) {
    let mut best = ((0, 0), 0, b',', "");
    for (above, line) in lines {
        for delimiter in DELIMITERS {
            let mut names: Vec<String> = rough_cells(line, delimiter).take(1000).map(&name).collect();
            names.sort_unstable();
            names.dedup();
            let count = names.iter().filter(|name| known(name)).count();
            // A line with none of our names is split so that a message can list its columns.
            let score = (1 + count, if count == 0 && (best.0.0 == 0 || best.1 == above) { names.len() } else { 0 });
            if score > best.0 {
                best = (score, above, delimiter, line);
            }
        }
        // Rows of data can hold such words too, so the search ends at the first line that is clearly a header.
        // One such word beside one other cell may still be a title, like `Owner,Ann`.
        let ((score, _), _, delimiter, line) = best;
        let cells = || rough_cells(line, delimiter).filter(|cell| !cell.is_empty());
        if score > 2
            || score == 2
                && (cells().count() > 2
                    || cells().any(|cell| ["work", "cores"].contains(&&name(cell)[..])) && cells().count() > 1)
        {
            break;
        }
    }
    (best.1, best.2, best.3)
}
