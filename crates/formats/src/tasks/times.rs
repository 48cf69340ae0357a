//! Puts the times of a row on one clock, and refuses submit times that could be on several.

use loadloom_core::{DATED, TaskRow, Workload};

use crate::Problem;
use crate::clock::{Time, epoch_unit};

/// Times that were rounded to seconds may be this far out of order.
const ROUNDING: f64 = 1.0;

/// The cells of a row that are points in time, or may be.
#[derive(Clone, Copy, Default)]
pub(super) struct Times {
    /// Whether the start stands for the submit.
    pub(super) lacks_submit: bool,
    pub(super) start: Option<Time>,
    pub(super) end: Option<Time>,
    pub(super) due: Option<Time>,
    pub(super) deadline: Option<Time>,
}

/// The seconds from a row's time in the column `first` to that in the column `second`.
fn between((first, from): (&str, Time), (second, to): (&str, Time)) -> Result<f64, Problem> {
    let (seconds, is_dated) = (to.seconds - from.seconds, from.is_dated() || to.is_dated());
    let problem = if let Some(unit) = to.epoch_unit().filter(|_| from.epoch_unit().is_none()) {
        unit.problem(second)
    } else if from.is_dated() != to.is_dated() && (from.is_date || to.is_date || seconds.abs() > 5.0 * DATED) {
        let cause = format!("the time is not on the clock of `{first}`: one is a date and the other is not");
        Problem::new(cause, "use dates in both columns, or seconds in both")
    } else if seconds < -ROUNDING {
        Problem::new(
            format!("the time is before `{first}`"),
            format!("correct it; it must be on the clock of `{first}`"),
        )
    } else {
        // Seconds since 1970 have only seven exact decimals.
        return Ok(if is_dated { (seconds * 1e6).round() / 1e6 } else { seconds }.max(0.0));
    };
    Err(problem.within(second))
}

impl Times {
    /// Sets the work, the logged wait and the deadline that follow from these. `submit` is the row's.
    #[inline(never)]
    pub(super) fn apply(&self, submit: Time, row: &mut TaskRow<'_>) -> Result<(), Problem> {
        // Logs write 0 for a time that never came.
        let known = |time: Option<Time>| time.filter(|time| time.seconds > 0.0 || !submit.is_dated());
        let since_submit = |column, time| between(("submit", submit), (column, time));
        if let Some(start) = known(self.start) {
            if !self.lacks_submit && row.logged_wait.is_none() {
                row.logged_wait = Some(since_submit("start", start)?);
            }
            if let Some(end) = known(self.end).filter(|_| row.work.is_nan()) {
                row.work = between(("start", start), ("end", end))?;
            }
        }
        row.deadline = match (self.due, self.deadline) {
            (Some(_), Some(_)) => return Err(Problem::new("the task has both `due` and `deadline`", "keep one")),
            (Some(due), None) => Some(since_submit("due", due)?),
            (None, Some(time))
                if time.is_date || submit.is_dated() && time.seconds >= DATED.max(submit.seconds - DATED) =>
            {
                Some(since_submit("deadline", time)?)
            }
            (None, deadline) => deadline.map(|length| length.seconds),
        };
        Ok(())
    }
}

/// Why bare numbers, as the submit times of this workload, may not be seconds. `column` is where they stand.
pub(crate) fn doubt_about_clock(workload: &Workload, column: &str) -> Option<Problem> {
    let (first, last) = workload.submit_range();
    let submits = || workload.ids().map(|task| workload.submit(task));
    let (cause, cure) = if let Some(unit) = epoch_unit(last) {
        return Some(unit.problem(column).within(column));
    } else if first >= 36_526.0 && last < 55_000.0 && last - first < 3660.0 && submits().any(|it| it.fract() != 0.0) {
        // The range begins in the year 2000.
        (
            "could be seconds, or a spreadsheet's numbers for dates",
            format!("for dates, call the column `{column} (days)`"),
        )
    } else if submits().all(is_compact_date) {
        ("could be seconds, or dates without separators", format!("for dates, call the column `{column} (yyyymmdd)`"))
    } else if first == 0.0 && last >= 1e9 && submits().all(|submit| !(1e-9..1e9).contains(&submit)) {
        (
            "are empty or 0 for some tasks, which puts them decades before the others",
            "fill in those, or remove them".into(),
        )
    } else {
        return None;
    };
    let cure =
        format!("{cure}; if they are seconds as they stand, call it `{column} (s)`, in the header or in --columns");
    Some(Problem::new(format!("the times {cause}"), cure).within(column))
}

/// Whether a number reads as YYYYMMDD, with or without HHMM or HHMMSS after it.
fn is_compact_date(number: f64) -> bool {
    let is_day = |day: u64| {
        (1990..2100).contains(&(day / 10_000))
            && (1..=12).contains(&(day / 100 % 100))
            && (1..=31).contains(&(day % 100))
    };
    number.fract() == 0.0 && [1, 10_000, 1_000_000].into_iter().any(|clock| is_day(number as u64 / clock))
}
