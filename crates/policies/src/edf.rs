//! Earliest deadline first, without preemption. Tasks without a deadline go last.

use crate::Entry;
use crate::parts::queue::{BACKFILL, Order, PLACE, PRIORITY, Queueing};

pub(crate) const ENTRY: Entry = Entry {
    params: &[BACKFILL, PLACE, PRIORITY],
    relevant: |workload| workload.deadline_count() > 0,
    takes_over: true,
    ..Entry::new("edf", "The earliest deadline first, onto the fastest machine that fits", |spec, _| {
        Queueing { order: Order::Deadline, ..Queueing::from_spec(spec) }.build(spec)
    })
};
