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
pub use runs::{comparison_page, endless, run_page};
pub use verdict::{unfinished, verdict, warnings};
pub use workload_summary::workload_summary;

/// `text` with its first letter as a capital.
pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
pub use breakdown::{Breakdown, By};
pub use escape::escape_controls;
