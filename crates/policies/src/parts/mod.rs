//! Mechanisms that several policies share.

pub(crate) mod backfill;
pub(crate) mod dispatch;
pub(crate) mod forecast;
pub(crate) mod queue;
pub(crate) mod ranking;
pub(crate) mod reservation;
