//! A sheet of an xlsx workbook as CSV, so that it is read like any other table, with a line for each row.

use std::io::{Read, Seek};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use super::limits::Bounded;
use super::unpack::{Origin, Wanted, damaged, unreadable};
use crate::Problem;
use crate::error::quoted;

/// The most XML in a workbook, and the most text in its sheets. A full sheet of a million rows and ten columns has less.
const MAX_BYTES: usize = 512 << 20;

/// The most XML for styles, which take many times their size in memory.
const MAX_STYLE_BYTES: usize = 32 << 20;

/// The largest number of strings that a workbook may state.
const MAX_STRINGS: u64 = 16 << 20;

const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;

/// How much of a sheet is looked at to tell what it holds.
const PREVIEW: usize = 64 << 10;

/// A time before this day of a workbook's calendar, which is 1970 or so, is a duration that is shown like a time.
const FIRST_DAY: f64 = 24_107.0;

fn too_large() -> Problem {
    let cause = format!("the workbook is over the limit of {} MiB after unpacking", MAX_BYTES >> 20);
    Problem::new(cause, "save the sheet as CSV")
}

/// calamine trusts the sizes that a workbook states, and would allocate whatever they say.
fn check_sizes(archive: &mut zip::ZipArchive<impl Read + Seek>) -> Result<(), Problem> {
    let (mut left, mut xml) = (MAX_BYTES as u64, Vec::new());
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let is_styles = part.name().is_ok_and(|name| name.to_lowercase().ends_with("styles.xml"));
        xml.clear();
        Bounded { input: part, left, problem: too_large }.read_to_end(&mut xml).map_err(unreadable)?;
        left -= xml.len() as u64;
        if stated_strings(&xml) > MAX_STRINGS || is_styles && xml.len() > MAX_STYLE_BYTES {
            let cause = "the workbook has more strings or styles than the limit";
            return Err(Problem::new(cause, "save the sheet as CSV"));
        }
    }
    Ok(())
}

/// The largest `uniqueCount` in a part.
fn stated_strings(xml: &[u8]) -> u64 {
    const ATTRIBUTE: &str = "uniqueCount";
    let values = memchr::memmem::find_iter(xml, ATTRIBUTE).filter_map(|at| {
        let value = xml[at + ATTRIBUTE.len()..].trim_ascii_start().strip_prefix(b"=")?.trim_ascii_start();
        let digits = value.get(1..)?.iter().map_while(|&byte| char::from(byte).to_digit(10));
        Some(digits.fold(0u64, |value, digit| value.saturating_mul(10).saturating_add(digit.into())))
    });
    values.max().unwrap_or(0)
}

/// The first visible sheet that is `wanted`, or else the first that has any cells.
pub(super) fn sheet(
    mut archive: zip::ZipArchive<impl Read + Seek>,
    wanted: Wanted<'_>,
) -> Result<(Vec<u8>, Origin), Problem> {
    check_sizes(&mut archive)?;
    let mut book = Xlsx::new(archive.into_inner()).map_err(damaged)?;
    let sheets = book.sheets_metadata().iter();
    let shown = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
    let (mut filled, mut fitting) = (Vec::new(), Vec::new());
    for name in shown.map(|sheet| sheet.name.clone()).take(1000).collect::<Vec<_>>() {
        let preview = as_csv(&mut book, &name, PREVIEW)?;
        if !preview.is_empty() {
            fitting.extend(wanted(&preview).then(|| name.clone()));
            filled.push(name);
        }
    }
    let empty = || Problem::new("the workbook has no visible sheet with cells", "check that it is the right file");
    let name = fitting.first().or(filled.first()).ok_or_else(empty)?;
    let csv = as_csv(&mut book, name, MAX_BYTES / 2)?;
    if csv.len() > MAX_BYTES / 2 {
        return Err(too_large());
    }
    let remark = fitting.get(1).map(|next| {
        format!(
            "only this sheet is read, though {} has such a table too; put the one that you mean first",
            quoted(next)
        )
    });
    Ok((csv.into_bytes(), Origin::Table { part: (filled.len() > 1).then(|| name.clone()), remark }))
}

/// A sheet's rows, until there is more text than `enough`.
fn as_csv(book: &mut Xlsx<impl Read + Seek>, name: &str, enough: usize) -> Result<String, Problem> {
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
        let (row, mut column) = last.replace(cell.pos).unwrap_or_default();
        if cell.pos.0 > row {
            // A sheet leaves out empty cells, which does not make a row short.
            csv.extend((column..width).map(|_| ',').chain((row..cell.pos.0).map(|_| '\n')));
            column = 0;
        }
        csv.extend((column..cell.pos.1).map(|_| ','));
        width = width.max(cell.pos.1);
        if text.contains([',', '"', '\n', '\r']) {
            csv.extend(["\"", &text.replace('"', "\"\""), "\""]);
        } else {
            csv.push_str(&text);
        }
    }
    csv.extend((last.map_or(0, |(_, column)| column)..width).map(|_| ','));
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
