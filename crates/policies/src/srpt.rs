//! Shortest remaining processing time (Schrage and Miller, 1966), by the estimates. A long task can starve.
//!
//! Beyond the paper, it serves many cores: a task that neither fits nor can make room is passed over. A task that has
//! outrun its estimate has nothing left, and so is never preempted.

use loadloom_core::{Internals, TaskId, View};

use crate::Entry;
use crate::parts::contest::{Discipline, Preemptive, Standing};
use crate::parts::top_speed;

pub(crate) const ENTRY: Entry = Entry {
    needs_preemption: true,
    takes_over: true,
    ..Entry::new("srpt", "The least time left first, which preempts tasks that have more", |spec, _| {
        spec.boxed(Preemptive::new(LeastLeft))
    })
};

struct LeastLeft;

impl Discipline for LeastLeft {
    fn waiting(&self, task: TaskId, view: &View<'_>) -> Standing {
        let known = view.task(task);
        (known.estimate_left() + Internals::of(view).restore_time(task), known.ready().unwrap_or(view.now()))
    }

    /// The order of the expected ends is that of the times left, and does not change.
    fn running(&self, task: TaskId, view: &View<'_>) -> (Standing, f64) {
        ((view.task(task).expected_end().unwrap_or(view.now()), 0.0), f64::INFINITY)
    }

    fn bar(&self, left: f64, view: &View<'_>) -> f64 {
        view.now() + if Internals::of(view).has_typed_times() { 0.0 } else { left / top_speed(view) }
    }

    fn yields(&self, running: TaskId, waiting: TaskId, view: &View<'_>) -> bool {
        let left = view.task(running).estimate_left();
        // Rounding must not make a task seem to have less left than one that is just as far.
        left - self.waiting(waiting, view).0 > 1e-12 * (left + view.now())
    }
}
