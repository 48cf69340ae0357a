//! Seeded workloads and clusters.
//!
//! A recipe is a set of keys with text values, so that flags and study files fill it in the same way. A recipe and a
//! seed give the same result on every platform.

mod arguments;
mod arrivals;
mod dag;
mod distribution;
mod jobs;
mod machines;
mod tasks;
mod vms;

pub use machines::ClusterRecipe;
pub use tasks::TaskRecipe;
pub use vms::VmRecipe;

/// Rounds to six decimals, so that generated files are tidy and read back exactly.
fn tidy(value: f64) -> f64 {
    if value < 1e9 { (value * 1e6).round() / 1e6 } else { value.round() }
}
