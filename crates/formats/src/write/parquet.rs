//! Tables as Parquet: a column of doubles for numbers, and one of strings for anything else.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::tables::Cell;

/// The cells in a group of rows, which is held in memory while it is written.
const GROUP_CELLS: usize = 1 << 21;

/// Writes the `columns`, each a name and the number by which `cell` knows it.
pub(super) fn table<'a, Id: Copy>(
    out: &mut dyn Write,
    columns: &[(&str, usize)],
    mut ids: impl Iterator<Item = Id> + Clone,
    cell: impl Fn(Id, usize) -> Cell<'a>,
) -> io::Result<()> {
    let is_text = |column| ids.clone().any(|id| matches!(cell(id, column), Cell::Text(_)));
    let textual: Vec<bool> = columns.iter().map(|&(_, column)| is_text(column)).collect();
    let fields = columns.iter().zip(&textual).map(|(&(name, _), &is_text)| {
        let field = Type::primitive_type_builder(name, if is_text { Physical::BYTE_ARRAY } else { Physical::DOUBLE });
        let field = field.with_logical_type(is_text.then_some(LogicalType::String));
        field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
    });
    let schema = Type::group_type_builder("schema").with_fields(fields.collect::<Result<_>>()?).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    // The writer needs a target that it can send to another thread, so it gets a buffer that is emptied as it goes.
    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties))?;
    loop {
        let rows: Vec<Id> = ids.by_ref().take((GROUP_CELLS / columns.len().max(1)).max(1000)).collect();
        if rows.is_empty() {
            return out.write_all(&file.into_inner()?);
        }
        let mut group = file.next_row_group()?;
        for (&(_, column), &is_text) in columns.iter().zip(&textual) {
            if let Some(writer) = group.next_column()? {
                write_column(writer, is_text, rows.iter().map(|&id| cell(id, column)))?;
            }
        }
        group.close()?;
        out.write_all(&std::mem::take(file.inner_mut()))?;
    }
}

fn write_column<'a>(
    mut writer: SerializedColumnWriter<'_>,
    is_text: bool,
    cells: impl Iterator<Item = Cell<'a>>,
) -> Result<()> {
    let (mut present, mut texts, mut numbers) = (Vec::new(), Vec::<ByteArray>::new(), Vec::new());
    for cell in cells {
        present.push(i16::from(!matches!(cell, Cell::Empty)));
        match cell {
            Cell::Text(text) => texts.push(text.as_ref().into()),
            Cell::Number(value, _) if is_text => texts.push(value.to_string().as_str().into()),
            Cell::Number(value, _) => numbers.push(value),
            Cell::Empty => {}
        }
    }
    if is_text {
        writer.typed::<ByteArrayType>().write_batch(&texts, Some(&present), None)?;
    } else {
        writer.typed::<DoubleType>().write_batch(&numbers, Some(&present), None)?;
    }
    writer.close()
}
