//! First come, first served: strictly in order of becoming ready, so a task that does not fit holds up all behind it.

use crate::Entry;
use crate::parts::queue::{PLACE, PRIORITY, Queueing};

pub(crate) const ENTRY: Entry = Entry {
    params: &[PLACE, PRIORITY.defaulting_to("false")],
    takes_over: true,
    ..Entry::new("fcfs", "Strictly in order of becoming ready, onto the fastest machine that fits", |spec, _| {
        Queueing::from_spec(spec).build(spec)
    })
};
