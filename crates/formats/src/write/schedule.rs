//! The schedule file.

use std::io::{self, Write};

use loadloom_core::{Outcome, Reason, State};

use super::cells::Rows;

/// Writes a row per attempt, in file order and on the workload's clock. A task that never ran has one row, with no
/// machine, start or finish.
pub fn schedule(outcome: &Outcome, out: &mut dyn Write) -> io::Result<()> {
    let mut rows = Rows::new(out, ["id", "attempt", "state", "machine", "submit", "start", "finish"])?;
    let (workload, timeline) = (outcome.workload(), outcome.timeline());
    for task in workload.ids() {
        for ((attempt, reason), number) in outcome.rows(task).zip(1..) {
            let machines = attempt.iter().flat_map(|attempt| attempt.placement.machines());
            let state = reason.map_or(State::Finished, Reason::state);
            rows.text(workload.name(task))?;
            rows.number(Some(number))?;
            rows.text(state.as_str())?;
            rows.text(&machines.map(|machine| outcome.cluster().name(machine)).collect::<Vec<_>>().join(" "))?;
            for time in
                [Some(outcome.submit(task)), attempt.as_ref().map(|a| a.start), attempt.as_ref().map(|a| a.finish)]
            {
                rows.number(time.map(|time| timeline.absolute(time)))?;
            }
            rows.end_row()?;
        }
    }
    rows.finish()
}
