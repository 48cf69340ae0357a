//! When the main scheduler and backfilling run.
//!
//! A job's arrival or end is seen by a loop that runs each second, and brings a pass no sooner than
//! `batch_sched_delay` after the last such. A cycle of backfilling follows any change, but no sooner than `bf_interval`
//! after the last. Passes that would find what the last one found are left out.

use super::settings::Settings;
use crate::parts::SAME_INSTANT;

/// The mean time until a loop that runs each second next does.
const TICK: f64 = 0.5;

/// While nothing happens, the queue is looked at again after this part of the quiet time at the soonest.
const PATIENCE: f64 = 0.01;

/// Times a `period` apart, of which one is `origin`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub(super) origin: f64,
    pub(super) period: f64,
}

impl Grid {
    /// The last one by `time`.
    pub(super) fn floor(self, time: f64) -> f64 {
        self.origin + ((time - self.origin) / self.period).floor() * self.period
    }

    /// The first one after `time`. One that is only a rounding error later is the same instant, and would be due at once.
    fn after(self, time: f64) -> f64 {
        let time = time + time.abs() * 2.0 * SAME_INSTANT;
        (self.floor(time) + self.period).max(time.next_up())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Due {
    /// Of the main scheduler, to this depth.
    Pass(u64),
    Backfill,
}

/// A time at which nothing is due is infinite.
pub(super) struct Timers {
    settings: Settings,
    /// When the scheduler was started.
    booted: f64,
    /// The next pass for an event, and over the whole queue; and the next cycle.
    for_event: f64,
    whole: f64,
    backfill: f64,
    /// When priorities and reservations may have changed enough, by time alone, for a job to start.
    review: f64,
    last_event_pass: f64,
    last_backfill: f64,
    last_change: f64,
}

impl Timers {
    pub(super) fn new(settings: Settings, booted: Option<f64>) -> Self {
        let (never, long_ago) = (f64::INFINITY, booted.unwrap_or(f64::NEG_INFINITY));
        Self {
            settings,
            booted: booted.unwrap_or(0.0),
            for_event: never,
            whole: never,
            backfill: never,
            review: never,
            last_event_pass: long_ago,
            last_backfill: long_ago,
            last_change: 0.0,
        }
    }

    /// The times at which priorities are worked out.
    pub(super) fn calculations(&self) -> Grid {
        Grid { origin: self.booted, period: self.settings.calc_period }
    }

    /// A job or a node has changed.
    pub(super) fn note_change(&mut self, now: f64) {
        self.last_change = now;
        self.want_backfill(now);
    }

    fn want_backfill(&mut self, now: f64) {
        // With an empty queue nobody is woken for a cycle, which has then taken place all the same.
        if self.backfill < now - TICK {
            self.last_backfill = std::mem::replace(&mut self.backfill, f64::INFINITY);
        }
        if self.settings.backfills && self.backfill.is_infinite() {
            self.backfill = (self.last_backfill + self.settings.backfill_interval).max(now + TICK);
        }
    }

    /// A job has come or gone, or a node has.
    pub(super) fn note_event(&mut self, now: f64) {
        self.for_event = self.for_event.min((self.last_event_pass + self.settings.batch_delay).max(now + TICK));
        self.note_change(now);
    }

    /// Has the next pass over the whole queue take place.
    pub(super) fn want_whole_pass(&mut self, now: f64) {
        self.whole = self.whole.min(Grid { origin: self.booted, period: self.settings.sched_interval }.after(now));
    }

    /// Has both run again once priorities have next been worked out.
    pub(super) fn want_review(&mut self, now: f64) {
        self.review = self.review.min(self.calculations().after(now + PATIENCE * (now - self.last_change)));
    }

    /// What is due at `now`, which may mean any time up to `horizon`.
    pub(super) fn take_due(&mut self, now: f64, horizon: f64) -> Option<Due> {
        let take = |time: &mut f64| (*time <= horizon).then(|| std::mem::replace(time, f64::INFINITY));
        if take(&mut self.review).is_some() {
            self.want_whole_pass(now);
            self.want_backfill(now);
        }
        let [for_event, whole] = [&mut self.for_event, &mut self.whole].map(take);
        if for_event.or(whole).is_some() {
            self.last_event_pass = for_event.unwrap_or(self.last_event_pass);
            return Some(Due::Pass(if whole.is_some() { u64::MAX } else { self.settings.queue_depth }));
        }
        self.last_backfill = take(&mut self.backfill)?;
        Some(Due::Backfill)
    }

    pub(super) fn next(&self) -> f64 {
        [self.for_event, self.whole, self.backfill, self.review].into_iter().fold(f64::INFINITY, f64::min)
    }
}
