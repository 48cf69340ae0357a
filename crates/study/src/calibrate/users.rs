//! Caps on users: the most that each held at once, if a job of theirs then waited although it would have fitted.

use loadloom_core::{Tres, TresKind};

use super::history::{Change, History};

/// The part of a user's waiting beside idle cores that a peak must explain. Every user has a peak, and may wait at it
/// by chance.
const LEAST_SHARE: f64 = 0.1;

/// By user; infinite where the log shows no cap.
pub(super) fn caps(history: &History) -> Vec<Tres> {
    let mut peaks = vec![[0.0f64; 2]; history.users.len()];
    history.walk(|_, _, moment, changes| {
        for user in changes.iter().filter(|it| it.1 == Change::Start).map(|it| history.jobs[it.2].user) {
            peaks[user] =
                [peaks[user][0].max(moment.running[user].jobs), peaks[user][1].max(moment.running[user].cores)];
        }
    });
    // The seconds for which each peak explains such a wait, that of the jobs first; and those of all such waits.
    let mut explained = vec![[0.0; 3]; history.users.len()];
    history.walk(|from, until, moment, _| {
        for (&user, waiting) in &moment.waiting {
            let fitting = waiting.sizes().take_while(|(cores, _)| moment.used + cores <= history.cores);
            let (Some((largest, _)), own) = (fitting.last(), &moment.running[user]) else { continue };
            explained[user][2] += until - from;
            if own.jobs >= peaks[user][0] {
                explained[user][0] += until - from;
            } else if own.cores + largest > peaks[user][1] {
                explained[user][1] += until - from;
            }
        }
    });
    let cap = |(peak, explained): (&[f64; 2], &[f64; 3])| {
        let mut cap = Tres::UNLIMITED;
        for (at, kind) in [TresKind::Jobs, TresKind::Cpus].into_iter().enumerate() {
            cap[kind] = if explained[at] > history.noise() && explained[at] >= explained[2] * LEAST_SHARE {
                peak[at]
            } else {
                f64::INFINITY
            };
        }
        cap
    };
    let each = peaks.iter().zip(&explained).map(cap).zip(&history.users);
    each.map(|(cap, [name, _])| if name.is_empty() { Tres::UNLIMITED } else { cap }).collect()
}
