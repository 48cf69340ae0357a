//! Results in words, tables and charts, for people.

mod advice;
mod bills;
mod breakdown;
mod chart;
mod escape;
pub mod explain;
mod fidelity;
pub mod forecast;
pub mod groups;
mod labels;
pub mod page;
mod resources;
mod runs;
pub mod sizing;
pub mod sweep;
pub mod terminal;
pub mod tuning;
pub mod units;
mod verdict;
mod workload_summary;

pub use advice::Advice;
pub use fidelity::fidelity;
pub use runs::{comparison_page, drawn, endless, run_page, summary};
pub use verdict::{unfinished, verdict, warnings};
pub use workload_summary::workload_summary;

/// `text` with its first letter as a capital.
pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
/// The last part of a path. A title has no more, since a report is passed on.
pub fn file_name(path: &str) -> &str {
    std::path::Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
}

pub use breakdown::{Breakdown, By};
pub use escape::escape_controls;
