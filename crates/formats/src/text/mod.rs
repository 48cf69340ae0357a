//! From bytes to values: archives, workbooks, encodings, lines, tables, numbers and dates.

pub(crate) mod batches;
pub(crate) mod columns;
mod dates;
pub(crate) mod dialect;
pub(crate) mod folder;
pub(crate) mod frame;
pub(crate) mod header;
pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod lines;
#[cfg(feature = "parquet")]
mod parquet;
mod rows;
mod sample;
pub(crate) mod schema;
pub(crate) mod source;
pub(crate) mod sums;
pub(crate) mod table;
pub mod toml;
mod unpack;
pub mod values;
mod workbook;
