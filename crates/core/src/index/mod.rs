//! Indexes over machines and waiting tasks, so that no event needs a scan of either.

mod backlog;
mod need;
mod rooms;
mod shelf;
mod tightest;
mod timetable;
mod tree;

pub use backlog::{Backlog, Key, Rank, Waiting, sortable};
pub use need::Need;
pub use rooms::Rooms;
pub(crate) use tightest::Tightest;
pub(crate) use timetable::Timetable;
