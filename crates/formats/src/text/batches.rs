//! Reads a long table on two threads: one splits rows and reads plain numbers, and the other takes them in order.

use std::ops::Range;
use std::sync::mpsc::{channel, sync_channel};

use super::table::{Table, is_bare};
use super::values::{Decimal, plain_number};
use crate::{Error, Problem};

/// The text, or the cells, in a batch. A table with no more than this stays on one thread.
const BATCH_BYTES: usize = 64 << 10;

/// How many batches the splitting may run ahead.
const AHEAD: usize = 8;

#[derive(Clone)]
struct Cell {
    range: Range<u32>,
    /// NaN unless the cell was to be read as a number, and is a plain one.
    number: f64,
}

#[derive(Default)]
struct Batch {
    text: String,
    cells: Vec<Cell>,
    lines: Vec<u64>,
}

/// The wanted cells of a row.
pub(crate) struct Row<'a> {
    text: &'a str,
    cells: &'a [Cell],
    pub(crate) line: u64,
}

impl<'a> Row<'a> {
    /// The `nth` wanted cell, without spaces around it.
    #[inline(always)]
    pub(crate) fn text(&self, nth: usize) -> &'a str {
        let range = &self.cells[nth].range;
        &self.text[range.start as usize..range.end as usize]
    }

    /// Its value, if it was to be read as a number, and is a plain one.
    #[inline(always)]
    pub(crate) fn number(&self, nth: usize) -> Option<f64> {
        Some(self.cells[nth].number).filter(|number| !number.is_nan())
    }
}

/// The part of a cell that is left when it is trimmed.
#[inline(always)]
fn without_spaces(text: &str, cell: Range<usize>) -> Range<usize> {
    if is_bare(&text.as_bytes()[cell.clone()]) {
        return cell;
    }
    let rest = text[cell.clone()].trim_start();
    let start = cell.end - rest.len();
    start..start + rest.trim_end().len()
}

impl Batch {
    /// Replaces the rows with the next ones. Returns whether more may follow. The rows before a fault are kept.
    fn fill(&mut self, table: &mut Table<'_, '_>, wanted: &[(usize, bool)]) -> Result<bool, Error> {
        self.text.clear();
        self.cells.clear();
        self.lines.clear();
        let plain = table.decimal == Decimal::Point;
        while self.text.len() < BATCH_BYTES && self.cells.len() < BATCH_BYTES {
            if !table.advance()? {
                return Ok(false);
            }
            let (text, ranges) = table.split_row();
            let (first, last) =
                (ranges.first().map_or(0, |range| range.start), ranges.last().map_or(0, |range| range.end));
            let moved = self.text.len().wrapping_sub(first);
            self.text.push_str(&text[first..last]);
            self.cells.extend(wanted.iter().map(|&(at, numeric)| {
                let range = without_spaces(text, ranges.get(at).cloned().unwrap_or(last..last));
                let number = if numeric && plain { plain_number(&text.as_bytes()[range.clone()]) } else { None };
                Cell {
                    range: range.start.wrapping_add(moved) as u32..range.end.wrapping_add(moved) as u32,
                    number: number.unwrap_or(f64::NAN),
                }
            }));
            self.lines.push(table.line);
        }
        Ok(true)
    }

    fn hand_to(
        &self,
        take: &mut impl FnMut(&Row<'_>) -> Result<(), Problem>,
        width: usize,
        file: &str,
    ) -> Result<(), Error> {
        let mut rows = self.cells.chunks_exact(width).zip(&self.lines);
        rows.try_for_each(|(cells, &line)| {
            take(&Row { text: &self.text, cells, line }).map_err(|problem| problem.at(file, line))
        })
    }
}

/// Calls `take` with each row of data. `wanted` has the position of each cell to give, and whether it is a number.
///
/// Of several faults, the first in the file is returned.
pub(crate) fn for_each_row(
    table: &mut Table<'_, '_>,
    file: &str,
    wanted: &[(usize, bool)],
    mut take: impl FnMut(&Row<'_>) -> Result<(), Problem> + Send,
) -> Result<(), Error> {
    let mut batch = Batch::default();
    let mut more = batch.fill(table, wanted);
    if more != Ok(true) {
        return batch.hand_to(&mut take, wanted.len(), file).and(more.map(drop));
    }
    std::thread::scope(|scope| {
        let ((full, to_take), (taken, empty)) = (sync_channel::<Batch>(AHEAD), channel());
        let taker = scope.spawn(move || {
            to_take
                .into_iter()
                .try_for_each(|batch| batch.hand_to(&mut take, wanted.len(), file).map(|()| drop(taken.send(batch))))
        });
        while full.send(batch).is_ok() && more == Ok(true) {
            batch = empty.try_recv().unwrap_or_default();
            more = batch.fill(table, wanted);
        }
        drop(full);
        taker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(more.map(drop))
    })
}
