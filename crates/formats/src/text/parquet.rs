//! A Parquet file as CSV, so that it is read like any other table. A row's line is its number plus one.

use std::io::{self, Read};

use jiff::Timestamp;
use parquet::basic::{Compression, LogicalType, TimeUnit};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use parquet::schema::types::Type;

use super::limits::check_totals;
use super::unpack::{Whole, damaged, push_cell};
use crate::Problem;
use crate::error::quoted;
use crate::write::spreadsheet_text;

/// The most bytes of one column in one group of rows, after unpacking.
const MAX_CHUNK: i64 = 512 << 20;

/// What a column's whole numbers stand for, where the values do not tell.
#[derive(Clone, Copy)]
enum Integers {
    Plain,
    Nanoseconds,
    /// A duration, with so many to the second.
    PerSecond(f64),
}

struct Rows {
    rows: RowIter<'static>,
    integers: Vec<Integers>,
    /// The text of a row, and how much of it has been given out.
    line: io::Cursor<Vec<u8>>,
}

fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, Problem> {
    super::guard::guarded(|| read().map_err(damaged))
}

pub(super) fn rows(input: Whole) -> Result<impl Read, Problem> {
    let file = guarded(|| {
        Ok(match input {
            Whole::File(file) => Box::new(SerializedFileReader::new(file)?) as Box<dyn FileReader>,
            Whole::Memory(bytes) => Box::new(SerializedFileReader::new(bytes::Bytes::from(bytes))?),
        })
    })?;
    check(file.metadata())?;
    let about = file.metadata().file_metadata();
    let pandas = about.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "pandas");
    let pandas = pandas.and_then(|entry| serde_json::from_str(entry.value.as_ref()?).ok()).unwrap_or_default();
    let columns = about.schema().get_fields();
    let integers = columns.iter().map(|column| integers(column, &pandas)).collect();
    let line = io::Cursor::new(line(columns.iter().map(|column| column.name().to_owned())));
    Ok(Rows { rows: guarded(|| Ok(RowIter::from_file_into(file)))?, integers, line })
}

fn check(metadata: &ParquetMetaData) -> Result<(), Problem> {
    let groups = metadata.row_groups();
    check_totals(groups.iter().fold(1, |rows, group| group.num_rows().unsigned_abs().saturating_add(rows)), 0)?;
    for chunk in groups.iter().flat_map(|group| group.columns()) {
        let name = quoted(&chunk.column_path().string());
        if chunk.uncompressed_size() > MAX_CHUNK {
            let cause = format!("the column {name} is over the limit of {} MiB in a row group", MAX_CHUNK >> 20);
            return Err(Problem::new(cause, "write it with smaller row groups"));
        }
        if !matches!(chunk.compression(), Compression::UNCOMPRESSED | Compression::SNAPPY | Compression::ZSTD(_)) {
            let cause = format!("the column {name} is packed in a way that cannot be read");
            return Err(Problem::new(cause, "write it with snappy or zstd"));
        }
    }
    Ok(())
}

/// Parquet has no type for durations. pandas says beside the table which columns are such.
fn integers(column: &Type, pandas: &serde_json::Value) -> Integers {
    if let Some(LogicalType::Timestamp(time)) = column.get_basic_info().logical_type_ref()
        && time.unit == TimeUnit::NANOS
    {
        return Integers::Nanoseconds;
    }
    let described = pandas["columns"].as_array().into_iter().flatten().find(|entry| entry["name"] == column.name());
    match described.and_then(|entry| entry["numpy_type"].as_str()?.strip_prefix("timedelta64")) {
        Some("[ms]") => Integers::PerSecond(1e3),
        Some("[us]") => Integers::PerSecond(1e6),
        Some("[ns]") => Integers::PerSecond(1e9),
        _ => Integers::Plain,
    }
}

fn text_of(field: &Field, integers: Integers) -> String {
    let instant = |nanoseconds: i128| match Timestamp::from_nanosecond(nanoseconds) {
        Ok(time) => time.to_string(),
        Err(_) => "a time out of range".to_owned(),
    };
    match (field, integers) {
        (Field::Null, _) => String::new(),
        (Field::Str(text), _) => text.clone(),
        (Field::Bytes(bytes), _) => String::from_utf8_lossy(bytes.data()).into_owned(),
        (Field::Double(number), _) => number.to_string(),
        (Field::Float(number), _) => number.to_string(),
        (&Field::Long(time), Integers::Nanoseconds) => instant(time.into()),
        (&Field::Long(count), Integers::PerSecond(unit)) => (count as f64 / unit).to_string(),
        (&Field::TimestampMicros(time), _) => instant(i128::from(time) * 1000),
        (&Field::TimestampMillis(time), _) => instant(i128::from(time) * 1_000_000),
        (&Field::Date(days), _) => instant(i128::from(days) * 86_400_000_000_000),
        (Field::ListInternal(list), _) => {
            list.elements().iter().map(|element| text_of(element, Integers::Plain)).collect::<Vec<_>>().join(" ")
        }
        (other, _) => other.to_string(),
    }
}

fn line(cells: impl Iterator<Item = String>) -> Vec<u8> {
    let mut line = String::new();
    for (at, cell) in cells.enumerate() {
        // The reader takes one such apostrophe off.
        let cell = if cell.starts_with('\'') { spreadsheet_text(&cell) } else { cell.as_str().into() };
        push_cell(&mut line, at == 0, &cell);
    }
    (line + "\n").into_bytes()
}

impl Read for Rows {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.position() == self.line.get_ref().len() as u64 {
            let next = guarded(|| {
                let Some(row) = self.rows.next().transpose()? else { return Ok(Vec::new()) };
                Ok(line(row.get_column_iter().zip(&self.integers).map(|((_, field), &kind)| text_of(field, kind))))
            });
            self.line = io::Cursor::new(next.map_err(io::Error::other)?);
        }
        self.line.read(buffer)
    }
}
