//! The cores that were really usable in each hour.
//!
//! Idle cores count as unusable only while the oldest waiting job would have fitted them. Those that stood idle
//! because the log's scheduler kept them for a large job are that scheduler's waste, which another need not have.

use std::collections::BTreeMap;

use loadloom_core::{Cluster, Tres, TresKind};

use super::history::{History, Moment};

const HOUR: f64 = 3600.0;

/// A longer log is cut into this many periods instead of hours.
const MOST_PERIODS: f64 = 200_000.0;

/// For how many seconds of an hour a job must have waited beside idle cores. Less is a scheduler's turn-round.
const LEAST_WAIT: f64 = 60.0;

#[derive(Default)]
pub(super) struct Usable {
    /// From when, on which machine, and how many.
    pub(super) steps: Vec<(f64, String, f64)>,
    /// The part of the cores that was not usable, on average.
    pub(super) lost_share: f64,
    pub(super) restricted_hours: usize,
}

/// The most cores that can have been usable, if the oldest job that no cap holds would have fitted the cluster: one
/// fewer than would have let the smallest start.
fn bound(history: &History, caps: &[Tres], moment: &Moment) -> Option<f64> {
    let (mut oldest, mut smallest) = (usize::MAX, f64::INFINITY);
    for (&user, waiting) in &moment.waiting {
        let (cap, own) = (&caps[user], &moment.running[user]);
        let is_allowed = |cores| own.jobs < cap[TresKind::Jobs] && own.cores + cores <= cap[TresKind::Cpus];
        for (cores, first) in waiting.sizes().take_while(|&(cores, _)| is_allowed(cores)) {
            (oldest, smallest) = (oldest.min(first), smallest.min(cores));
        }
    }
    let fits = moment.used + history.jobs.get(oldest)?.cores <= history.cores;
    fits.then(|| moment.used + (smallest - 1.0).max(0.0))
}

/// Nothing for a cluster of several machines, where free cores need not be room for a job.
pub(super) fn by_hour(history: &History, caps: &[Tres], cluster: &Cluster) -> Usable {
    let Some(machine) = cluster.ids().next().filter(|_| cluster.count() == 1) else { return Usable::default() };
    let (first, last) = history.span();
    let period = HOUR.max((last - first) / MOST_PERIODS);
    // By period: the greatest bound, and for how many seconds there was one.
    let mut periods = BTreeMap::<u64, (f64, f64)>::new();
    history.walk(|from, until, moment, _| {
        let Some(cores) = bound(history, caps, moment) else { return };
        for at in ((from - first) / period) as u64..((until - first) / period).ceil() as u64 {
            let begins = first + at as f64 * period;
            let (most, seconds) = periods.entry(at).or_default();
            (*most, *seconds) = (most.max(cores), *seconds + until.min(begins + period) - from.max(begins));
        }
    });
    periods.retain(|_, &mut (cores, seconds)| seconds > LEAST_WAIT && cores < history.cores);

    let step = |at: u64, cores| (first + at as f64 * period, cluster.name(machine).to_owned(), cores);
    let mut steps = Vec::new();
    for (&at, &(cores, _)) in &periods {
        steps.push(step(at, cores));
        steps.extend((!periods.contains_key(&(at + 1))).then(|| step(at + 1, history.cores)));
    }
    steps.dedup_by_key(|step| step.2);
    let lost: f64 = periods.values().map(|(cores, _)| 1.0 - cores / history.cores).sum();
    Usable {
        steps,
        lost_share: lost / ((last - first) / period).ceil().max(1.0),
        restricted_hours: (periods.len() as f64 * period / HOUR) as usize,
    }
}
