//! A count of the elementary steps that this thread has taken, by which tests see how work grows without timing it.
//!
//! The indexes, the network and the policies' queues and plans count the rounds of their loops. Sorting, moving the rest of
//! a list, and the loops of the searching policies themselves are not counted. A release build counts nothing.

use std::cell::Cell;

/// The work that each input brings about under any policy takes about as long as so many steps of a search.
pub(crate) const INPUT: usize = 32;

thread_local! {
    static TAKEN: Cell<u64> = const { Cell::new(0) };
}

/// Counts so many more.
#[inline(always)]
pub fn count(steps: usize) {
    if cfg!(debug_assertions) {
        TAKEN.set(TAKEN.get() + steps as u64);
    }
}

/// How many have been counted.
pub fn taken() -> u64 {
    TAKEN.get()
}
