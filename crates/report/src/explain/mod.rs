//! What `loadloom explain` says, as sentences and as JSON. Times are on the workload's clock, as in the schedule file.

mod chain;
mod run;
mod task;

use loadloom_core::{Outcome, TaskId};

pub use run::RunStory;
pub use task::TaskStory;

/// How many tasks are named for one cause.
const NAMED: usize = 5;

/// A chain of tasks, as the subject of a sentence.
fn names_in_line(outcome: &Outcome, tasks: &[TaskId]) -> String {
    let name = |task: &TaskId| format!("`{}`", outcome.workload().name(*task));
    let names = match tasks {
        [only] => return format!("the task {}", name(only)),
        [first, second, .., last] if tasks.len() > 2 * NAMED => {
            format!("{} > {} > ... > {}", name(first), name(second), name(last))
        }
        _ => tasks.iter().map(name).collect::<Vec<_>>().join(" > "),
    };
    format!("a chain of {} tasks ({names})", crate::units::count(tasks.len()))
}
