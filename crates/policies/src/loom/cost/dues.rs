//! How a plan stands to the times by which its tasks must end.

use loadloom_core::index::sortable;

use super::timetable::Timetable;
use crate::leasing::situation::Situation;

/// To lack all the room for running long counts as this logarithm of the cost, and so does being late by this part of the time.
const PENALTY: (f64, f64) = (8.0, 0.08);

/// Less is better: whether it is late or over the budget, and then a figure.
pub(super) type Score = (bool, u64);

/// When each task must end.
pub(super) struct Dues {
    pub(super) times: Vec<f64>,
    /// The seconds from now to the last.
    pub(super) span: f64,
}

impl Dues {
    pub(super) fn new(times: Vec<f64>, now: f64) -> Self {
        Self { span: times.iter().filter(|time| time.is_finite()).fold(1e-9, |span, time| span.max(time - now)), times }
    }

    /// The most seconds by which a task is late, and the largest part of its room for running long that one lacks.
    pub(super) fn misses(&self, table: &Timetable) -> (f64, f64) {
        table.ends.iter().zip(&self.times).fold((f64::NEG_INFINITY, 0.0), |(late, short), (end, due)| {
            let own = if end.late > *due { ((end.late - due) / (end.late - end.time)).min(1.0) } else { 0.0 };
            (late.max(end.time - due), own.max(short))
        })
    }

    pub(super) fn score(&self, table: &Timetable, situation: &Situation<'_>) -> Score {
        let ((late, short), last) = (self.misses(table), table.ends.iter().map(|end| end.time).fold(0.0, f64::max));
        let penalty = PENALTY.0 * (short + late.max(0.0) / self.span / PENALTY.1);
        let tie = 1e-7 * libm::log1p(last - situation.now);
        (late > 0.0, sortable(libm::log(table.cost(false, situation) + 1e-12) + penalty + tie))
    }
}
