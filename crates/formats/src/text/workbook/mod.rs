//! A sheet of an xlsx workbook as CSV, so that it is read like any other table, with a line for each row.

mod survey;

use std::collections::HashMap;
use std::io::{Read, Seek};
use std::ops::Range;

use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use self::survey::{MAX_BYTES, survey, too_large};
use super::unpack::{Origin, Wanted, damaged, push_cell};
use crate::Problem;
use crate::error::quoted;

const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;

/// How much of a sheet is looked at to tell what it holds.
const PREVIEW: usize = 64 << 10;

/// A time before this day of a workbook's calendar, which is 1970 or so, is a duration that is shown like a time.
const FIRST_DAY: f64 = 24_107.0;

/// The first visible sheet that is `wanted`, or else the first that has any cells.
pub(super) fn sheet(
    mut archive: zip::ZipArchive<impl Read + Seek>,
    wanted: Wanted<'_>,
) -> Result<(Vec<u8>, Origin), Problem> {
    let survey = survey(&mut archive)?;
    let mut book = Xlsx::new(archive.into_inner()).map_err(damaged)?;
    let sheets = book.sheets_metadata().iter();
    let shown = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
    let (mut filled, mut fitting) = (Vec::new(), Vec::new());
    for name in shown.map(|sheet| sheet.name.clone()).take(1000).collect::<Vec<_>>() {
        let preview = as_csv(&mut book, &name, Merged::default(), PREVIEW)?;
        if !preview.is_empty() {
            fitting.extend(wanted(&preview).then(|| name.clone()));
            filled.push(name);
        }
    }
    let empty = || Problem::new("the workbook has no visible sheet with cells", "check that it is the right file");
    let name = fitting.first().or(filled.first()).ok_or_else(empty)?;
    let merged = survey.has_merged_cells.then(|| book.merge_cells_by_sheet_name(name)).transpose().map_err(damaged)?;
    let csv = as_csv(&mut book, name, Merged::new(merged.unwrap_or_default()), MAX_BYTES / 2)?;
    if csv.len() > MAX_BYTES / 2 {
        return Err(too_large());
    }
    let other_sheet = fitting.get(1).map(|next| {
        format!(
            "only this sheet is read, though {} has such a table too; put the one that you mean first",
            quoted(next)
        )
    });
    let (part, remarks) = ((filled.len() > 1).then(|| name.clone()), other_sheet.into_iter().collect());
    Ok((csv.into_bytes(), Origin::Table { part, remarks, shown_units: survey.shown_units }))
}

/// Cells that are merged over several rows. Only the first has the value, which stands for all those rows.
#[derive(Default)]
struct Merged {
    /// By the first cell: the last row.
    last_rows: HashMap<(u32, u32), u32>,
    /// By column: the last row and the text of the latest that has begun there.
    begun: HashMap<u32, (u32, String)>,
}

impl Merged {
    fn new(regions: Vec<Dimensions>) -> Self {
        let tall = regions.into_iter().filter(|region| region.end.0 > region.start.0);
        Self { last_rows: tall.map(|region| (region.start, region.end.0)).collect(), begun: HashMap::new() }
    }

    fn see(&mut self, place: (u32, u32), text: &str) {
        self.begun.extend(self.last_rows.get(&place).map(|&last| (place.1, (last, text.to_owned()))));
    }

    /// Writes the cells of a row that the sheet leaves out, each with the comma before it.
    fn fill(&self, csv: &mut String, row: u32, columns: Range<u32>, enough: usize) {
        for column in columns {
            let begun = self.begun.get(&column).filter(|(last, _)| row <= *last && csv.len() <= enough);
            push_cell(csv, column == 0, begun.map_or("", |(_, text)| text));
        }
    }
}

/// A sheet's rows, until there is more text than `enough`.
fn as_csv(book: &mut Xlsx<impl Read + Seek>, name: &str, mut merged: Merged, enough: usize) -> Result<String, Problem> {
    let mut cells = book.worksheet_cells_reader(name).map_err(damaged)?;
    let (mut csv, mut width, mut last) = (String::new(), 0, None);
    while csv.len() <= enough
        && let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)?
    {
        let text = match (text_of(cell.value), cell.formula) {
            // A program that writes a formula cannot compute it. This is refused where a number is needed.
            (None, Some(_)) => "#NOT-CALCULATED: open and save the workbook".to_owned(),
            (None, None) => continue,
            (Some(text), _) => text,
        };
        if Some(cell.pos) <= last || cell.pos.0 >= MAX_ROWS || cell.pos.1 >= MAX_COLUMNS {
            return Err(damaged("its cells are out of order, or outside the sheet"));
        }
        let (row, mut next) = last.replace(cell.pos).map_or((0, 0), |(row, column)| (row, column + 1));
        if cell.pos.0 > row {
            // A sheet leaves out empty cells, which does not make a row short.
            merged.fill(&mut csv, row, next..width, enough);
            csv.extend((row..cell.pos.0).map(|_| '\n'));
            next = 0;
        }
        merged.fill(&mut csv, cell.pos.0, next..cell.pos.1, enough);
        push_cell(&mut csv, cell.pos.1 == 0, &text);
        merged.see(cell.pos, &text);
        width = width.max(cell.pos.1 + 1);
    }
    last.inspect(|&(row, column)| merged.fill(&mut csv, row, column + 1..width, enough));
    Ok(csv)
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
