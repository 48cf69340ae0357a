//! Results in words and tables, for people.

pub mod terminal;
pub mod units;
mod verdict;

pub use verdict::{unfinished, verdict};
