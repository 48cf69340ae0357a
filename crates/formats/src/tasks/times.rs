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
    pub(super) work_has_unit: bool,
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
        Problem::new(cause, format!("use dates in both columns, or seconds in both; or give --columns ignore={second}"))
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

/// The units that a bare `work` may really be in, each with its seconds.
const WORK_UNITS: [(&str, f64); 3] = [("ms", 1e-3), ("min", 60.0), ("h", 3600.0)];

/// What the rows so far say about columns whose clock or unit may not be ours.
#[derive(Default)]
pub(super) struct Doubts {
    /// The rows that have a bare work, a start and an end; and for each unit, those in which these agree in it.
    timed: usize,
    agreeing: [usize; WORK_UNITS.len()],
    /// Whether some deadline has a unit, or is a date.
    deadline_is_clear: bool,
}

impl Doubts {
    /// `work` is the row's own.
    pub(super) fn note(&mut self, times: &Times, work: f64) {
        self.deadline_is_clear |= times.deadline.is_some_and(|time| !time.is_bare) || times.due.is_some();
        let span = times.start.zip(times.end).map(|(start, end)| end.seconds - start.seconds);
        if let Some(span) = span.filter(|&span| span > 0.0 && work > 0.0 && !times.work_has_unit) {
            self.timed += 1;
            for (count, (_, seconds)) in self.agreeing.iter_mut().zip(WORK_UNITS) {
                *count += usize::from((work * seconds / span - 1.0).abs() < 0.1);
            }
        }
    }

    pub(super) fn problem(&self, workload: &Workload) -> Option<Problem> {
        if let Some((_, (unit, _))) = self.agreeing.iter().zip(WORK_UNITS).find(|(count, _)| 2 * **count > self.timed) {
            return Some(Problem::new(
                format!("`work` has no unit, and by `start` and `end` it is in {unit}"),
                format!(
                    "call the column `work ({unit})`, in the header or in --columns; or `work (s)` if it is seconds"
                ),
            ));
        }
        (!self.deadline_is_clear && deadlines_follow_submits(workload)).then(|| {
            Problem::new(
                "the deadlines follow the submit times, so they could be points in time, or lengths",
                "for points in time, call the column `due`, in the header or in --columns; for the time that a task \
                 has after its submit, call it `deadline (s)`",
            )
        })
    }
}

/// Whether each deadline is just past its task's submit, for how far apart those are.
pub(crate) fn deadlines_follow_submits(workload: &Workload) -> bool {
    if workload.deadline_count() < 2 {
        return false;
    }
    let pairs = || workload.ids().filter_map(|task| Some((workload.submit(task), workload.deadline(task)?)));
    let (first, last) = pairs().fold((f64::INFINITY, 0.0f64), |(first, last), (at, _)| (first.min(at), last.max(at)));
    pairs().all(|(submit, deadline)| deadline > submit && 2.0 * (deadline - submit) <= last - first)
}

/// Why bare numbers, as the submit times of this workload, may not be seconds. `column` is where they stand.
pub(crate) fn doubt_about_clock(workload: &Workload, column: &str) -> Option<Problem> {
    doubt_about_times(workload.submit_range(), || workload.ids().map(|task| workload.submit(task)), column)
}

/// The same for any times, from `first` to `last`.
pub(crate) fn doubt_about_times<I: Iterator<Item = f64>>(
    (first, last): (f64, f64),
    submits: impl Fn() -> I,
    column: &str,
) -> Option<Problem> {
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

/// A warning if the time limits look like minutes: nearly all tasks outlast theirs, and none by over sixty times.
pub(super) fn doubt_about_limits(workload: &Workload) -> Option<&'static str> {
    let (mut limited, mut over) = (0, 0);
    for (work, limit) in workload.ids().filter_map(|task| Some((workload.work(task), workload.time_limit(task)?))) {
        // A job that is killed at its limit takes a little longer to end.
        (work <= 66.0 * limit).then_some(())?;
        (limited, over) = (limited + 1, over + usize::from(work > limit));
    }
    let warning = "most tasks outlast their time limits, as if those were minutes; if they are, put `(min)` after that \
        column's name, in the header or in --columns";
    (limited >= 20 && 4 * over > 3 * limited).then_some(warning)
}
