//! Indexes over machines and waiting tasks, so that no event needs a scan of either.

mod backlog;
mod rooms;
mod tightest;

pub use backlog::{Backlog, Need, Rank, Waiting, sortable};
pub use rooms::Rooms;
pub(crate) use tightest::Tightest;
