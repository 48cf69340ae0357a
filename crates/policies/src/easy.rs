//! EASY backfilling (Lifka, 1995), as most batch systems run it.
//!
//! Beyond the paper, it handles several resources and machines of different speeds. The reservation is a time and not
//! a set of machines: a later task may start wherever the blocked one would still fit somewhere at that time.

use crate::Entry;
use crate::parts::queue::{Backfill, ORDER, PLACE, PRIORITY, Queueing};

pub(crate) const ENTRY: Entry = Entry {
    params: &[ORDER, PLACE, PRIORITY],
    takes_over: true,
    ..Entry::new(
        "easy",
        "In order, but a later task may start if it does not delay the first blocked one",
        |spec, _| Queueing { backfill: Backfill::Easy, ..Queueing::from_spec(spec) }.build(spec),
    )
};
