//! Sets a table for the page of a plain LaTeX article, with no package.
//!
//! Columns that do not fit side by side go into further tabulars, each of which repeats the columns that name a row.
//! Long text is broken into lines, and long tables into tabulars between which a page can end.

use super::Table;
use super::export::Export;
use crate::escape;

/// The article's 345 pt, in the points of 10 pt type. At `\footnotesize` a letter is 0.85 times as wide.
const LINE: f64 = 395.0;
/// The 3 pt on either side of a column.
const GAP: f64 = 7.1;
/// The most that a column takes, and that all the columns take which name a row.
const WIDEST: f64 = 215.0;
/// A heading may be as wide as this before it is broken for the sake of narrow cells.
const HEADING: f64 = 50.0;
/// The lines of text in one tabular, of which a page holds 55.
const LINES: usize = 40;
/// A cell's text is cut at this many letters, so that a row fits a page.
const LETTERS: usize = 200;

const OPENING: &str = "% Fits a plain article and needs no package. With booktabs, it has that package's rules.\n\
\\begingroup\\footnotesize\\setlength{\\tabcolsep}{3pt}\\raggedright\n\
\\providecommand{\\toprule}{\\hline}\\providecommand{\\midrule}{\\hline}\\providecommand{\\bottomrule}{\\hline}\n";

/// No less than the width of `text` in Computer Modern at 10 pt.
fn width(text: &str) -> f64 {
    let letter = |c: char| match c {
        'i' | 'l' | '.' | ',' | ':' | ';' | '\'' | '!' | '|' | '[' | ']' => 2.9,
        ' ' | '-' | 'f' | 'j' | 'r' | 's' | 't' | '(' | ')' => 4.0,
        '0'..='9' | 'a' | 'c' | 'e' | 'g' | 'o' | 'z' | '/' => 5.05,
        'm' | 'w' | '%' | '#' => 8.4,
        'M' | 'W' => 10.3,
        'a'..='z' => 5.6,
        _ if c.is_ascii() || "±−×".contains(c) => 7.9,
        _ if escape::has_latex_form(c) => 10.3,
        _ => 52.0,
    };
    text.chars().map(letter).sum()
}

fn cut(text: &str) -> String {
    let mut letters = text.chars();
    let start: String = letters.by_ref().take(LETTERS).collect();
    if letters.next().is_some() { start + "…" } else { start }
}

/// In lines of at most `room`: at spaces, then after punctuation, and else anywhere.
fn broken(text: &str, room: f64) -> Vec<String> {
    let too_wide = |text: &str| width(text.trim_end()) > room;
    let words = text.split_inclusive(' ');
    let parts = words.flat_map(|word| word.split_inclusive(move |c| ",:/_-".contains(c) && too_wide(word)));
    let pieces = parts.flat_map(|part| part.split_inclusive(move |_| too_wide(part)));
    let mut lines = vec![String::new()];
    for piece in pieces {
        match lines.last_mut().filter(|line| line.is_empty() || !too_wide(&format!("{line}{piece}"))) {
            Some(line) => line.push_str(piece),
            None => lines.push(piece.to_owned()),
        }
    }
    lines
}

struct Column {
    align: char,
    width: f64,
    /// The lines of the heading, and then of each cell.
    cells: Vec<Vec<String>>,
}

impl Column {
    fn of(table: &Table, at: usize, numeric: bool, most: f64) -> Self {
        let (heading, texts) =
            (cut(&table.headings[at]), Vec::from_iter(table.rows.iter().map(|row| cut(&row[at].text))));
        let words = heading.split(' ').map(width);
        let room = texts.iter().map(|text| width(text)).chain(words).fold(HEADING, f64::max).min(most);
        let cells = Vec::from_iter([&heading].into_iter().chain(&texts).map(|text| broken(text, room)));
        let width = cells.iter().flatten().map(|line| width(line.trim_end())).fold(0.0, f64::max) + GAP;
        Self { align: if numeric { 'r' } else { 'l' }, width, cells }
    }

    /// The heading is number 0.
    fn cell(&self, row: usize) -> String {
        let lines = Vec::from_iter(self.cells[row].iter().map(|line| escape::latex(line.trim_end())));
        if let [line] = &lines[..] {
            return line.clone();
        }
        let (anchor, align) = (if row == 0 { 'b' } else { 't' }, self.align);
        format!("\\begin{{tabular}}[{anchor}]{{@{{}}{align}@{{}}}}{}\\end{{tabular}}", lines.join("\\\\ "))
    }
}

pub(super) fn export(table: &Table) -> Export {
    let numeric = table.numeric();
    let mut columns = Vec::from_iter(numeric.iter().enumerate().map(|(at, &is)| Column::of(table, at, is, WIDEST)));
    let keys = table.keys.min(columns.len());
    let total = |columns: &[Column]| columns.iter().map(|column| column.width).sum::<f64>();
    // The columns that name a row give way, the widest first, until they leave room beside them.
    while total(&columns[..keys]) > WIDEST + GAP {
        let widest = (0..keys).max_by(|&a, &b| columns[a].width.total_cmp(&columns[b].width)).unwrap_or(0);
        let narrower = Column::of(table, widest, numeric[widest], 0.9 * (columns[widest].width - GAP));
        if narrower.width >= columns[widest].width {
            break;
        }
        columns[widest] = narrower;
    }
    let room = LINE - total(&columns[..keys]);
    let mut sets: Vec<Vec<usize>> = vec![Vec::new()];
    for at in keys..columns.len() {
        if columns[at].width > room {
            columns[at] = Column::of(table, at, numeric[at], room - GAP);
        }
        let fits = |set: &&mut Vec<usize>| set.iter().chain([&at]).map(|&at| columns[at].width).sum::<f64>() <= room;
        match sets.last_mut().filter(fits) {
            Some(set) => set.push(at),
            None => sets.push(vec![at]),
        }
    }

    let mut export = Export::default();
    export.push(OPENING);
    for set in sets {
        tabulars(&mut export, &Vec::from_iter((0..keys).chain(set).map(|at| &columns[at])), table.rows.len());
    }
    export.push("\\endgroup\n");
    export
}

fn tabulars(export: &mut Export, columns: &[&Column], rows: usize) {
    let line = |row: usize| Vec::from_iter(columns.iter().map(|column| column.cell(row))).join(" & ") + " \\\\\n";
    export.begin_set((1..=rows).map(line));
    let aligns: String = columns.iter().map(|column| column.align).collect();
    // By the tallest row, so that they fit in any order.
    let tallest = columns.iter().flat_map(|column| &column.cells[1..]).map(Vec::len).max().unwrap_or(1);
    let step = (LINES / tallest).max(1);
    for from in (0..rows).step_by(step) {
        export.push(format!("\\noindent\\begin{{tabular}}{{{aligns}}}\n\\toprule\n{}\\midrule\n", line(0)));
        export.push_rows(from..rows.min(from + step));
        export.push("\\bottomrule\n\\end{tabular}\\par\\medskip\n");
    }
}
