//! Shortest job first, by estimate and without preemption. A long task can starve.

use crate::Entry;
use crate::parts::queue::{BACKFILL, Order, PLACE, PRIORITY, Queueing};

pub(crate) const ENTRY: Entry = Entry {
    params: &[BACKFILL, PLACE, PRIORITY],
    takes_over: true,
    ..Entry::new("sjf", "The shortest estimate first, onto the fastest machine that fits", |spec, _| {
        Queueing { order: Order::Shortest, ..Queueing::from_spec(spec) }.build(spec)
    })
};
