//! Best fit: packs tightly, which keeps whole machines free for wide tasks.

use loadloom_core::Prefer;

use crate::Entry;
use crate::parts::queue::{Backfill, ORDER, PRIORITY, Queueing};

pub(crate) const ENTRY: Entry = Entry {
    relevant_on: crate::registry::offers_choice,
    params: &[ORDER, PRIORITY],
    takes_over: true,
    ..Entry::new("best-fit", "Each task that fits starts, on the machine that it leaves fullest", |spec, _| {
        Queueing { backfill: Backfill::Greedy, prefer: Prefer::Tightest, ..Queueing::from_spec(spec) }.build(spec)
    })
};
