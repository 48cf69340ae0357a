//! First fit: fills the machines in file order. A wide task can starve behind a stream of small ones.

use loadloom_core::Prefer;

use crate::Entry;
use crate::parts::queue::{Backfill, ORDER, PRIORITY, Queueing};

pub(crate) const ENTRY: Entry = Entry {
    params: &[ORDER, PRIORITY],
    ..Entry::new("first-fit", "Each task that fits starts, on the first machine with room", |spec, _| {
        Queueing { backfill: Backfill::Greedy, prefer: Prefer::First, ..Queueing::from_spec(spec) }.build(spec)
    })
};
