//! Fair share among users who all have one share: a user's factor is the part of all users who have used at least as much.
//!
//! Decay never changes the order of users who run nothing. So use is compared as it would have been at time 0, and a
//! period costs a look at only those who have run something in it.

use std::f64::consts::LN_2;

use loadloom_core::index::sortable;
use loadloom_core::steps;

use crate::parts::meter::{Decay, Meter};

/// The default of PriorityCalcPeriod.
const PERIOD: f64 = 300.0;

/// It rises with a user's use, and stays as it is while they run nothing.
pub(super) type Standing = u64;

struct User {
    meter: Meter,
    standing: Standing,
    /// Since when their use has not been brought up to date, unless they are among the active.
    resting_since: Option<f64>,
}

#[derive(Default)]
pub(super) struct Shares {
    half_life: f64,
    users: Vec<User>,
    /// Those who have run something since the last update.
    active: Vec<usize>,
    /// Of all users, from the highest down.
    standings: Vec<Standing>,
    updated: f64,
    /// It changes whenever any factor may have.
    pub(super) version: u64,
}

impl Shares {
    pub(super) fn new(half_life: f64) -> Self {
        Self { half_life, ..Self::default() }
    }

    /// Adds the next user. They are numbered from 0.
    pub(super) fn add(&mut self) {
        let standing = sortable(f64::NEG_INFINITY);
        self.users.push(User { meter: Meter::default(), standing, resting_since: Some(self.updated) });
        self.standings.push(standing);
        self.version += 1;
    }

    /// Whether the user's standing will outlast the next update, unless they are charged.
    pub(super) fn is_resting(&self, user: usize) -> bool {
        self.users[user].resting_since.is_some()
    }

    pub(super) fn standing(&self, user: usize) -> Standing {
        self.users[user].standing
    }

    pub(super) fn factor(&self, standing: Standing) -> f64 {
        steps::count(1);
        self.standings.partition_point(|&other| other >= standing) as f64 / self.users.len() as f64
    }

    /// The logarithm of the factor by which use decays in so many seconds.
    fn fading(&self, seconds: f64) -> f64 {
        if self.half_life == 0.0 { 0.0 } else { -LN_2 * seconds / self.half_life }
    }

    /// Records that a user has begun to use so many cores, or has ceased to. Use must be up to date.
    pub(super) fn charge(&mut self, user: usize, cores: f64, taken: bool, now: f64) {
        if let Some(since) = self.users[user].resting_since.take() {
            self.users[user].meter.used *= libm::exp(self.fading(self.updated - since));
            self.active.push(user);
        }
        self.users[user].meter.charge(cores, taken, now - self.updated);
    }

    /// Brings use up to the last time by `now` at which that is due. Returns the users who rest from then on.
    pub(super) fn update(&mut self, now: f64) -> Vec<usize> {
        let Some(decay) = Decay::due(now - self.updated, PERIOD, self.half_life) else { return Vec::new() };
        self.updated += decay.elapsed;
        self.version += u64::from(!self.active.is_empty());
        let fading = self.fading(self.updated);
        for &at in &self.active {
            let user = &mut self.users[at];
            user.meter.advance(&decay);
            let new = sortable(libm::log(user.meter.used) - fading);
            replace(&mut self.standings, std::mem::replace(&mut user.standing, new), new);
            user.resting_since = (!user.meter.is_running()).then_some(self.updated);
        }
        self.active.extract_if(.., |at| self.users[*at].resting_since.is_some()).collect()
    }
}

/// Replaces one of the `old` values of a list that descends.
fn replace(standings: &mut [Standing], old: Standing, new: Standing) {
    steps::count(1);
    let [from, to] = [old, new].map(|own| standings.partition_point(|&other| other > own));
    if to <= from {
        standings.copy_within(to..from, to + 1);
        standings[to] = new;
    } else {
        standings.copy_within(from + 1..to, from);
        standings[to - 1] = new;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::parts::fair_share::{FairShare, ROOT};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn gives_the_factors_of_a_fair_tree_with_one_account(
            half_life in prop::sample::select(vec![0.0, 3600.0, 604_800.0]),
            steps in prop::collection::vec((0..12usize, 1.0..64.0f64, 0.1..900.0f64), 1..200),
        ) {
            let (mut flat, mut tree) = (Shares::new(half_life), FairShare::new(half_life, PERIOD, 0.0));
            let nodes = [(); 12].map(|()| tree.add(ROOT, true, Some(1.0), 0.0));
            nodes.iter().for_each(|_| flat.add());
            let (mut now, mut running) = (0.0, [None; 12]);
            for (user, cores, seconds) in steps {
                now += seconds;
                let (cores, taken) = running[user].take().map_or((cores, true), |cores| (cores, false));
                running[user] = taken.then_some(cores);
                flat.update(now);
                flat.charge(user, cores, taken, now);
                tree.charge(nodes[user], cores, taken, now);
                tree.rank(now);
                for (user, node) in nodes.into_iter().enumerate() {
                    prop_assert_eq!(flat.factor(flat.standing(user)), tree.factor(node));
                }
            }
        }
    }
}
