//! Fits sentences and tables into a terminal's width.

use comfy_table::{CellAlignment, Table, presets};
use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

/// No line is wider.
pub const WIDTH: usize = 100;
/// The columns that name a row keep this much room, however many others there are.
const FOR_NAMES: usize = 30;
/// No figure is wider, with its margin and its unit, so a cell that is may be broken to this.
const FIGURE: usize = 18;

fn lines_of(width: usize) -> Options<'static> {
    Options::new(width.max(1)).word_splitter(WordSplitter::NoHyphenation)
}

/// Breaks the lines that are too wide. One that is set in by four spaces is there to be pasted, and stays whole.
pub fn wrap(text: &str) -> String {
    let fit = |line: &str| {
        let (indent, words) = line.split_at(line.len() - line.trim_start_matches(' ').len());
        if display_width(line) <= WIDTH || indent.len() == 4 && words.starts_with(char::is_alphabetic) {
            return line.to_owned();
        }
        let hanging = if indent.is_empty() { String::new() } else { format!("{indent}  ") };
        textwrap::fill(words, lines_of(WIDTH).initial_indent(indent).subsequent_indent(&hanging))
    };
    Vec::from_iter(text.split('\n').map(fit)).join("\n")
}

/// Rows in columns, of which the first `text_columns` are set left and the others right.
///
/// If they are too wide, the headings are broken, then a column of remarks, and then the text. What still does not fit goes into further tables,
/// each of which repeats the text.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>, text_columns: usize) -> String {
    table_within(WIDTH, rows, text_columns)
}

pub(crate) fn table_within(room: usize, rows: impl IntoIterator<Item = Vec<String>>, text_columns: usize) -> String {
    let rows = Vec::from_iter(rows);
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest =
        |rows: &[Vec<String>], at| rows.iter().filter_map(|row| row.get(at)).map(|it: &String| display_width(it)).max();
    let mut widths = Vec::from_iter((0..count).map(|at| widest(&rows, at).unwrap_or(0)));
    // A space follows each column but the last.
    let (total, room, keys) =
        (|widths: &[usize]| widths.iter().sum::<usize>() + widths.len(), room + 1, text_columns.min(count));
    let for_names = |widths: &[usize]| total(&widths[..keys]).min(FOR_NAMES.max(12 * keys));
    if for_names(&widths) + total(&widths[keys..]) > room {
        for at in keys..rows[0].len() {
            let words = rows[0][at].split(' ').map(display_width);
            widths[at] = words.chain(widest(&rows[1..], at)).max().unwrap_or(0);
        }
    }
    let excess = (for_names(&widths) + total(&widths[keys..])).saturating_sub(room);
    if let Some(widest) = widths[keys..].iter_mut().max().filter(|widest| **widest >= FIGURE + excess) {
        *widest -= excess;
    }
    let for_names = for_names(&widths).max(room.saturating_sub(total(&widths[keys..]))).min(room);
    while total(&widths[..keys]) > for_names {
        widths[..keys].iter_mut().max().into_iter().for_each(|width| *width -= 1);
    }
    let (room, mut sets, mut used) = (room - total(&widths[..keys]), vec![Vec::from_iter(0..keys)], 0);
    for (at, width) in widths.iter_mut().enumerate().skip(keys) {
        *width = (*width).min(room.saturating_sub(1));
        if used + *width >= room && used > 0 {
            sets.push((0..keys).collect());
            used = 0;
        }
        used += *width + 1;
        sets.iter_mut().rev().take(1).for_each(|set| set.push(at));
    }
    let draw = |set: Vec<usize>| {
        let cell = |row: &[String], at: usize| {
            row.get(at).map_or(String::new(), |it| textwrap::fill(it, lines_of(widths[at])))
        };
        let mut table = Table::new();
        table
            .load_preset(presets::NOTHING)
            .add_rows(rows.iter().map(|row| Vec::from_iter(set.iter().map(|&at| cell(row, at)))));
        for (at, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 1));
            column.set_cell_alignment(if at < keys { CellAlignment::Left } else { CellAlignment::Right });
        }
        table.lines().map(|line| format!("{}\n", line.trim_end())).collect::<String>()
    };
    Vec::from_iter(sets.into_iter().map(draw)).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_table_is_split_and_loses_no_cell() {
        let row = |name: &str, first: usize| {
            Vec::from_iter([name.to_owned()].into_iter().chain((first..first + 30).map(|n| n.to_string())))
        };
        let text = table([row("name", 1000), row(&"待".repeat(70), 2000)], 1);
        assert!(text.lines().all(|line| display_width(line) <= WIDTH), "{text}");
        assert!((1000..1030).chain(2000..2030).all(|n| text.matches(&n.to_string()).count() == 1), "{text}");
        assert_eq!(text.matches('待').count(), 70 * text.matches("name").count());
    }

    #[test]
    fn sentences_are_broken_and_settings_are_not() {
        let (sentence, setting) = ("word ".repeat(30), format!("    Key={}", "value, ".repeat(20)));
        assert_eq!(Vec::from_iter(wrap(sentence.trim()).lines().map(str::len)), [99, 49]);
        assert_eq!(wrap(&setting), setting);
    }
}
