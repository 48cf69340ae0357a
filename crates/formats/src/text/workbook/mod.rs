//! The rows of a sheet of an xlsx workbook.

mod survey;

use std::collections::HashMap;
use std::io::{Read, Seek};

use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use self::survey::{MAX_BYTES, survey, too_large};
use super::rows::{Row, Rows, guarded};
use super::unpack::{Wanted, damaged};
use crate::Problem;
use crate::error::quoted;

const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;

/// How much of a sheet is looked at to tell what it holds.
const PREVIEW: usize = 64 << 10;

/// A time before this day of a workbook's calendar, which is 1970 or so, is a duration that is shown like a time.
const FIRST_DAY: f64 = 24_107.0;

/// Calls `consume` with the first visible sheet that is `wanted`, or else the first that has any cells.
pub(super) fn sheet<T>(
    mut archive: zip::ZipArchive<impl Read + Seek>,
    wanted: Wanted<'_>,
    consume: impl FnOnce(Rows<'_>) -> T,
) -> Result<T, Problem> {
    let survey = survey(&mut archive)?;
    let mut book = guarded(|| Xlsx::new(archive.into_inner()).map_err(damaged))?;
    let sheets = book.sheets_metadata().iter();
    let shown = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
    let (mut filled, mut fitting) = (Vec::new(), Vec::new());
    for name in shown.map(|sheet| sheet.name.clone()).take(1000).collect::<Vec<_>>() {
        let preview = rows(&mut book, &name, Vec::new())?.preview(PREVIEW)?;
        if !preview.is_empty() {
            fitting.extend(wanted(&preview).then(|| name.clone()));
            filled.push(name);
        }
    }
    let empty = || Problem::new("the workbook has no visible sheet with cells", "check that it is the right file");
    let name = fitting.first().or(filled.first()).ok_or_else(empty)?;
    let merged =
        guarded(|| survey.has_merged_cells.then(|| book.merge_cells_by_sheet_name(name)).transpose().map_err(damaged))?;
    let mut rows = rows(&mut book, name, merged.unwrap_or_default())?;
    rows.remarks.extend(fitting.get(1).map(|next| {
        format!(
            "only this sheet is read, though {} has such a table too; put the one that you mean first",
            quoted(next)
        )
    }));
    (rows.part, rows.shown_units) = ((filled.len() > 1).then(|| name.clone()), survey.shown_units);
    Ok(consume(rows))
}

/// A cell's row and column, and its text.
type Cell = ((u32, u32), String);

fn rows<'a>(book: &'a mut Xlsx<impl Read + Seek>, name: &str, merged: Vec<Dimensions>) -> Result<Rows<'a>, Problem> {
    let mut reader = guarded(move || book.worksheet_cells_reader(name).map_err(damaged))?;
    let mut last = None;
    let mut next_cell = move || {
        while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(damaged)? {
            // A program that writes a formula cannot compute it. This is refused where a number is needed.
            let uncomputed = || cell.formula.map(|_| "#NOT-CALCULATED: open and save the workbook".to_owned());
            let Some(text) = text_of(cell.value).or_else(uncomputed) else { continue };
            if Some(cell.pos) <= last.replace(cell.pos) || cell.pos.0 >= MAX_ROWS || cell.pos.1 >= MAX_COLUMNS {
                return Err(damaged("its cells are out of order, or outside the sheet"));
            }
            return Ok(Some((cell.pos, text)));
        }
        Ok(None)
    };
    let tall = merged.into_iter().filter(|region| region.end.0 > region.start.0);
    let mut grid = Grid { last_rows: tall.map(|region| (region.start, region.end.0)).collect(), ..Grid::default() };
    grid.next = guarded(&mut next_cell)?;
    Ok(Rows::new(std::iter::from_fn(move || guarded(|| grid.next_row(&mut next_cell)).transpose())))
}

/// Makes whole rows of a sheet's cells, among which the empty ones are left out.
#[derive(Default)]
struct Grid {
    /// The first cell that is in no row yet, and the number of the next row.
    next: Option<Cell>,
    row: u32,
    /// The most cells in a row so far, and the bytes and cells in all.
    width: usize,
    size: usize,
    /// Of cells that are merged over several rows, only the first has the value. By that cell: the last row.
    last_rows: HashMap<(u32, u32), u32>,
    /// By column: the last row and the text of the latest such cells that have begun there.
    merged: HashMap<u32, (u32, String)>,
}

impl Grid {
    fn next_row(
        &mut self,
        mut next_cell: impl FnMut() -> Result<Option<Cell>, Problem>,
    ) -> Result<Option<Row>, Problem> {
        if self.next.is_none() {
            return Ok(None);
        }
        let mut cells = Row::new();
        while let Some((place, text)) = self.next.take_if(|((row, _), _)| *row == self.row) {
            self.fill(&mut cells, place.1 as usize)?;
            self.merged.extend(self.last_rows.get(&place).map(|&last| (place.1, (last, text.clone()))));
            self.push(&mut cells, text)?;
            self.next = next_cell()?;
        }
        self.width = self.width.max(cells.len());
        if !cells.is_empty() {
            self.fill(&mut cells, self.width)?;
        }
        self.row += 1;
        Ok(Some(cells))
    }

    /// Adds the cells that the sheet leaves out, until there are so many.
    fn fill(&mut self, cells: &mut Row, count: usize) -> Result<(), Problem> {
        (cells.len()..count).try_for_each(|column| {
            let merged = self.merged.get(&(column as u32)).filter(|(last, _)| self.row <= *last);
            self.push(cells, merged.map(|(_, text)| text.clone()).unwrap_or_default())
        })
    }

    fn push(&mut self, cells: &mut Row, text: String) -> Result<(), Problem> {
        self.size += text.len() + 1;
        cells.push(text);
        if self.size > MAX_BYTES / 2 { Err(too_large()) } else { Ok(()) }
    }
}

fn text_of(value: DataRef<'_>) -> Option<String> {
    Some(match value {
        DataRef::Empty => return None,
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(value) => value.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
        DataRef::SharedString(text) => text.to_owned(),
        DataRef::DateTime(time) => time_text(&time),
        DataRef::Error(error) => error.to_string(),
    })
}

/// A workbook counts in days, and keeps times to the millisecond.
fn time_text(time: &ExcelDateTime) -> String {
    let days = time.as_f64();
    if time.is_duration() || !(FIRST_DAY..3e6).contains(&days) {
        return format!("{}s", (days * 86_400_000.0).round() / 1000.0);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
}
