//! What `loadloom explain` says, as sentences and as JSON. Times are on the workload's clock, as in the schedule file.

mod run;
mod task;

pub use run::RunStory;
pub use task::TaskStory;

/// How many tasks are named for one cause.
const NAMED: usize = 5;
