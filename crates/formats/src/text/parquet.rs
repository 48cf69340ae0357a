//! The rows of a Parquet file, after one of its columns' names.

use jiff::Timestamp;
use parquet::basic::{Compression, ConvertedType, LogicalType, TimeUnit};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use parquet::schema::types::Type;

use super::limits::check_totals;
use super::rows::Rows;
use super::unpack::{Whole, damaged};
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

fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, Problem> {
    super::rows::guarded(|| read().map_err(damaged))
}

pub(super) fn rows(input: Whole) -> Result<Rows<'static>, Problem> {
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
    let integers: Vec<_> = columns.iter().map(|column| integers(column, &pandas)).collect();
    let names = columns.iter().map(|column| cell(column.name().to_owned())).collect();
    let mut records = guarded(|| Ok(RowIter::from_file_into(file)))?;
    let mut next = move || {
        let Some(record) = records.next().transpose()? else { return Ok(None) };
        Ok(Some(
            record.get_column_iter().zip(&integers).map(|((_, field), &kind)| cell(text_of(field, kind))).collect(),
        ))
    };
    Ok(Rows::new(std::iter::once(Ok(names)).chain(std::iter::from_fn(move || guarded(&mut next).transpose()))))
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
        if chunk.column_descr().converted_type() == ConvertedType::INTERVAL {
            return Err(Problem::new(
                format!("the column {name} holds intervals, which cannot be read"),
                "write it as seconds",
            ));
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

/// Readers take one apostrophe off a cell that a spreadsheet would need it for, so one that is data gets another.
fn cell(text: String) -> String {
    if text.starts_with('\'') { spreadsheet_text(&text).into_owned() } else { text }
}
