//! The GPUs that stand free while tasks wait for some.

use loadloom_core::{Outcome, Reason, Resource, Time};

use crate::usage::fraction;

/// The GPUs that no task held, as a mean over the time during which some task that needs any was waiting. `None` if none
/// waited, or if machines came and went.
pub(crate) fn stranded_gpus(outcome: &Outcome) -> Option<f64> {
    let (workload, end) = (outcome.workload(), outcome.last_end()?);
    if workload.shapes().iter().all(|shape| shape.request[Resource::Gpus] == 0)
        || !outcome.presence_changes().is_empty()
    {
        return None;
    }
    // When the number of tasks that wait changes, and the GPUs that are held.
    let mut changes = Vec::new();
    for task in workload.ids() {
        let gpus = Some(workload.shape(task).request.get(Resource::Gpus)).filter(|&gpus| gpus > 0.0);
        let Some(gpus) = gpus else { continue };
        for segment in outcome.segments(task) {
            changes.extend([(segment.ready, 1, 0.0), (segment.placed, -1, gpus), (segment.finish, 0, -gpus)]);
        }
        if matches!(outcome.reason(task), Some(Reason::NeverRoom | Reason::NoNode(_))) {
            changes.extend([(outcome.submit(task).min(end), 1, 0.0), (end, -1, 0.0)]);
        }
    }
    changes.sort_by_key(|change| Time::new(change.0));
    let (mut waiting, mut free, mut seconds, mut idle) = (0, outcome.cluster().total(Resource::Gpus), 0.0, 0.0);
    for pair in changes.windows(2) {
        (waiting, free) = (waiting + pair[0].1, free - pair[0].2);
        if waiting > 0 {
            let length = pair[1].0 - pair[0].0;
            (seconds, idle) = (seconds + length, idle + length * free.max(0.0));
        }
    }
    fraction(idle, seconds)
}
