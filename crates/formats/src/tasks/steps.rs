//! The cell `use_steps`, as in `0=0.5 10min=2/512MiB`: from how much work on, how many cores, and how much memory.

use std::fmt::Write;

use loadloom_core::{Resource, TaskId, TaskRow, UseStep, Workload};

use crate::Problem;
use crate::error::quoted;
use crate::values::Decimal;

/// Before the first step, the task has the use that the rest of its `row` states. A step without memory keeps it.
pub(super) fn read(text: &str, row: &TaskRow<'_>) -> Result<Vec<UseStep>, Problem> {
    let asked = |resource| row.shape.request.get(resource);
    let (cores, memory) =
        (row.used_cores.unwrap_or(asked(Resource::Cores)), row.used_memory.unwrap_or(asked(Resource::Memory)));
    let mut steps = vec![UseStep { from: 0.0, cores, memory }];
    let cure = "write FROM=CORES or FROM=CORES/MEMORY for each, in order, like `0=0.5 10min=2/512MiB`";
    for (nth, word) in text.split_whitespace().enumerate() {
        let plain = word.trim_end_matches([',', ';']).replace(',', ".");
        let (from, used) =
            plain.split_once('=').ok_or_else(|| Problem::new(format!("{} is no step", quoted(word)), cure))?;
        let (cores, memory) = used.split_once('/').map_or((used, None), |(cores, memory)| (cores, Some(memory)));
        let (before, from) = (steps[steps.len() - 1], Decimal::Point.duration(from)?);
        let memory = memory.map_or(Ok(before.memory), |text| Decimal::Point.amount(Resource::Memory, text))?;
        if from <= before.from {
            if nth > 0 {
                return Err(Problem::new(format!("the step {} is not after the one before it", quoted(word)), cure));
            }
            steps.clear();
        }
        steps.push(UseStep { from, cores: Decimal::Point.amount(Resource::Cores, cores)?, memory });
    }
    Ok(steps)
}

/// The cell of a task whose row states no other use.
pub(crate) fn cell(workload: &Workload, task: TaskId) -> String {
    let (mut text, mut held) = (String::new(), workload.shape(task).request.get(Resource::Memory));
    for UseStep { from, cores, memory } in workload.use_steps(task) {
        let _ = write!(text, "{}{from}={cores}", if text.is_empty() { "" } else { " " });
        if std::mem::replace(&mut held, *memory) != *memory {
            let _ = write!(text, "/{memory}");
        }
    }
    text
}
