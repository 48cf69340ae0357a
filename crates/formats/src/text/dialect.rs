//! Tells, from a table's first lines, its delimiter, its header row and its decimal mark.

use super::values::Decimal;

/// How many lines may stand above the header.
const MAX_TITLE_LINES: usize = 100;

/// How many rows are looked at for the decimal mark.
const SAMPLE_ROWS: usize = 2000;

/// A header cell as a column name: lower case, with `_` between words.
pub(crate) fn column_name(cell: &str) -> String {
    let words = cell.split(|c: char| c.is_whitespace() || c == '-').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

/// The cells of one line, roughly: good enough to judge a header or a number by.
fn rough_cells(line: &str, delimiter: u8) -> impl Iterator<Item = &str> {
    let mut in_quotes = false;
    let boundary = move |c: char| {
        in_quotes ^= c == '"';
        c == char::from(delimiter) && !in_quotes
    };
    line.split(boundary).map(|cell| cell.trim().trim_matches('"').trim())
}

#[derive(Clone, Debug)]
pub(crate) struct Dialect {
    pub(crate) delimiter: u8,
    /// How many lines stand above the header.
    pub(crate) above: usize,
    pub(crate) header: Vec<String>,
    pub(crate) decimal: Decimal,
}

impl Dialect {
    /// The header is the first line with the most names for which `known` holds.
    pub(crate) fn sniff(preview: &str, known: impl Fn(&str) -> bool) -> Self {
        let mut best = (0, 0, b',', "");
        let lines = preview.lines().enumerate().take(MAX_TITLE_LINES);
        for (above, line) in lines.filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#')) {
            for delimiter in *b",\t;|" {
                let mut names: Vec<String> = rough_cells(line, delimiter).take(1000).map(column_name).collect();
                names.sort_unstable();
                names.dedup();
                let score = 1 + names.iter().filter(|name| known(name)).count();
                if score > best.0 {
                    best = (score, above, delimiter, line);
                }
            }
            // Rows of data can hold such words too, so the search ends at the first line that is clearly a header.
            if best.0 > 2 || best.0 == 2 && rough_cells(best.3, best.2).filter(|cell| !cell.is_empty()).count() > 1 {
                break;
            }
        }
        let (_, above, delimiter, line) = best;
        let header: Vec<String> = rough_cells(line, delimiter).map(column_name).collect();
        let rows = preview.lines().skip(above + 1).take(SAMPLE_ROWS);
        let textual = |name: &str| {
            !known(name) || ["id", "name", "job", "kind", "user", "machine", "after", "command"].contains(&name)
        };
        let cells = rows.flat_map(|row| rough_cells(row, delimiter).zip(&header));
        let decimal = Decimal::judge(cells.filter(|(_, name)| !textual(name)).map(|(cell, _)| cell), delimiter == b';');
        Self { delimiter, above, header, decimal }
    }
}
