//! Mechanisms that several policies share.

pub(crate) mod backfill;
pub(crate) mod calendar;
pub(crate) mod cap;
pub(crate) mod classes;
pub(crate) mod dag;
pub(crate) mod descendants;
pub(crate) mod dispatch;
pub(crate) mod forecast;
pub(crate) mod planner;
pub(crate) mod queue;
pub(crate) mod ranking;
pub(crate) mod reservation;
pub(crate) mod vacancy;
