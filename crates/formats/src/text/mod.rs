//! From bytes to values: archives, encodings, lines, tables and numbers.

pub(crate) mod batches;
pub(crate) mod dialect;
pub(crate) mod lines;
pub(crate) mod source;
pub(crate) mod table;
pub mod toml;
pub mod values;
