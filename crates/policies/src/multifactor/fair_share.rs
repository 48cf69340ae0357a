//! Slurm's Fair Tree, for users with equal shares: a user's factor is their rank by past use, over the number of users.

use std::f64::consts::LN_2;

use loadloom_core::Symbols;

/// PriorityCalcPeriod: use is brought up to date this often.
const PERIOD: f64 = 300.0;

#[derive(Clone, Copy, Debug, Default)]
struct User {
    /// Decayed core-seconds, as of the last update.
    used: f64,
    /// What `cores` times the time since that update is short of the core-seconds since then.
    correction: f64,
    cores: f64,
    running: u32,
    factor: f64,
}

#[derive(Debug)]
pub(super) struct FairShare {
    half_life: f64,
    names: Symbols,
    users: Vec<User>,
    updated: f64,
    /// The users from least use to most, as they were last ranked.
    order: Vec<usize>,
    ranked: bool,
}

impl FairShare {
    pub(super) fn new(half_life: f64) -> Self {
        Self { half_life, names: Symbols::default(), users: Vec::new(), updated: 0.0, order: Vec::new(), ranked: true }
    }

    /// The number of a user. Tasks without one have the same.
    pub(super) fn user(&mut self, name: Option<&str>) -> usize {
        let user = self.names.intern(name.unwrap_or_default()).unwrap_or(0) as usize;
        if user == self.users.len() {
            self.users.push(User::default());
            self.order.insert(0, user);
            self.ranked = false;
        }
        user
    }

    /// Records that a user has taken cores, or has given them back.
    pub(super) fn charge(&mut self, user: usize, cores: f64, taken: bool, now: f64) {
        self.update(now);
        let (user, change) = (&mut self.users[user], if taken { cores } else { -cores });
        user.correction -= change * (now - self.updated);
        user.running = if taken { user.running + 1 } else { user.running.saturating_sub(1) };
        user.cores = if user.running == 0 { 0.0 } else { user.cores + change };
    }

    fn update(&mut self, now: f64) {
        let elapsed = ((now - self.updated) / PERIOD).floor() * PERIOD;
        if elapsed <= 0.0 {
            return;
        }
        // `held` is what one core comes to over that time, with each second decayed from then on.
        let (kept, held) = match self.half_life {
            0.0 => (1.0, elapsed),
            half_life => {
                let lost = -libm::expm1(-LN_2 * elapsed / half_life);
                (1.0 - lost, lost * half_life / LN_2)
            }
        };
        for user in &mut self.users {
            user.used = ((user.used + std::mem::take(&mut user.correction)) * kept + user.cores * held).max(0.0);
        }
        (self.updated, self.ranked) = (self.updated + elapsed, false);
    }

    /// Brings the factors up to date. Users who have used the same share a rank.
    pub(super) fn rank(&mut self, now: f64) {
        self.update(now);
        if std::mem::replace(&mut self.ranked, true) {
            return;
        }
        // The order changes little from one time to the next, which the stable sort makes use of.
        self.order.sort_by(|&a, &b| self.users[a].used.total_cmp(&self.users[b].used));
        let (count, mut above) = (self.order.len() as f64, (f64::NEG_INFINITY, 1.0));
        for (ahead, &user) in self.order.iter().enumerate() {
            let user = &mut self.users[user];
            if user.used > above.0 {
                above = (user.used, (count - ahead as f64) / count);
            }
            user.factor = above.1;
        }
    }

    /// As of the last [`Self::rank`].
    pub(super) fn factor(&self, user: usize) -> f64 {
        self.users[user].factor
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn use_counts_half_after_a_half_life_and_equal_users_share_a_rank() {
        const DAY: f64 = 86_400.0;
        let mut shares = FairShare::new(DAY);
        let users = ["early", "late", "idle", "also idle"].map(|name| shares.user(Some(name)));
        // Three cores for a minute, two days before one core for a minute: 180 / 4 against 60.
        for (user, cores, start) in [(users[0], 3.0, 0.0), (users[1], 1.0, 2.0 * DAY)] {
            shares.charge(user, cores, true, start);
            shares.charge(user, cores, false, start + 60.0);
        }
        shares.rank(3.0 * DAY);
        assert!((shares.users[0].used - 22.5).abs() < 1e-9 && (shares.users[1].used - 30.0).abs() < 1e-9);
        assert_eq!(users.map(|user| shares.factor(user)), [0.5, 0.25, 1.0, 1.0]);
    }
}
