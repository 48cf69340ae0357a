//! Least attained service, in the discrete queues of Tiresias (Gu et al., 2019). It needs no estimates.
//!
//! A task's service is its time run, times its GPUs or else its cores. At each threshold it drops to the next queue. Each
//! queue is in order of arrival, and an earlier task preempts later ones.
//!
//! Departures from the paper: a queue goes by arrival and not by first start, no task is promoted for having waited, and
//! placement is on the fastest machines with room.

use loadloom_core::{Resource, TaskId, View};

use crate::parts::contest::{Discipline, Preemptive, Standing};
use crate::{Entry, Kind, Param};

const THRESHOLDS: Param = Param {
    name: "thresholds",
    kind: Kind::Checked { what: "rising durations, joined by +", check: |text| thresholds(text).map(drop) },
    default: "1h",
    help: "The service, in GPU or core time, at which a task drops to each next queue",
};

pub(crate) const ENTRY: Entry = Entry {
    params: &[THRESHOLDS],
    needs_preemption: true,
    ..Entry::new("las", "The task that has run least first, in a few queues, with no need of estimates", |spec, _| {
        spec.boxed(Preemptive::new(LeastServed(thresholds(spec.word(&THRESHOLDS)).unwrap_or_default())))
    })
};

fn thresholds(text: &str) -> Result<Vec<f64>, String> {
    let seconds: Option<Vec<f64>> = text.split('+').map(|part| Kind::Duration.read(part.trim())).collect();
    let are_sound = |seconds: &Vec<f64>| seconds[0] > 0.0 && seconds.is_sorted_by(|a, b| a < b);
    seconds.filter(are_sound).ok_or_else(|| "write rising durations above 0, like 10min+1h+1d".to_owned())
}

struct LeastServed(Vec<f64>);

/// The service that a task gets each second.
fn rate(task: TaskId, view: &View<'_>) -> f64 {
    let [gpus, cores] = [Resource::Gpus, Resource::Cores].map(|resource| view.task(task).request(resource));
    if gpus > 0.0 { gpus } else { cores }
}

impl LeastServed {
    fn queue(&self, task: TaskId, view: &View<'_>) -> usize {
        // A task that is woken for at a threshold has reached it, whatever the rounding.
        let service = (view.task(task).time_run() + 512.0 * f64::EPSILON * view.now()) * rate(task, view);
        self.0.partition_point(|&threshold| threshold <= service)
    }
}

impl Discipline for LeastServed {
    fn waiting(&self, task: TaskId, view: &View<'_>) -> Standing {
        (self.queue(task, view) as f64, view.task(task).ready().unwrap_or(view.now()))
    }

    fn running(&self, task: TaskId, view: &View<'_>) -> (Standing, f64) {
        let next = self.0.get(self.queue(task, view)).copied().unwrap_or(f64::INFINITY);
        (self.waiting(task, view), view.now() + (next / rate(task, view) - view.task(task).time_run()))
    }
}
