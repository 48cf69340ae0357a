//! Mechanisms that several policies share.

mod backfill;
mod by_priority;
pub(crate) mod calendar;
pub(crate) mod cap;
pub(crate) mod classes;
pub(crate) mod contest;
pub(crate) mod dag;
pub(crate) mod descendants;
pub(crate) mod dispatch;
pub(crate) mod factors;
pub(crate) mod fair_share;
pub(crate) mod forecast;
pub(crate) mod gap;
pub(crate) mod lines;
pub(crate) mod meter;
pub(crate) mod planner;
pub(crate) mod profile;
pub(crate) mod queue;
pub(crate) mod ranking;
pub(crate) mod vacancy;
pub(crate) mod victims;

/// An engine may take a time that is earlier by this part, a few units in the last place, for the same instant.
pub(crate) const SAME_INSTANT: f64 = 128.0 * f64::EPSILON;

/// The latest alarm that is due now.
pub(crate) fn due_by(view: &loadloom_core::View<'_>) -> f64 {
    view.now() * (1.0 + SAME_INSTANT)
}

/// The speed of the fastest machine.
pub(crate) fn top_speed(view: &loadloom_core::View<'_>) -> f64 {
    loadloom_core::Internals::of(view).cluster().specs().iter().map(|spec| spec.speed).fold(0.0, f64::max)
}
