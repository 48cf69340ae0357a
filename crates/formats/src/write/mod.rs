//! Writers. A file appears whole or not at all, and users' text stays text in a spreadsheet.

mod atomic;
mod cells;
mod schedule;
mod tables;

pub use atomic::OutputFile;
pub use cells::{Rows, spreadsheet_text};
pub use schedule::schedule;
pub use tables::{cluster, tasks};
