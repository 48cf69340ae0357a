//! Slurm's Fair Tree: a user's factor is their rank, over the number of users.
//!
//! Among the children of an account, those go first whose part of its use is least beside their part of its shares. All
//! users below one child rank above all below the next. Accounts that tie are taken together, and users that tie share
//! a rank. With the accounts A (3 shares, 60 used) and B (1 share, 40 used), A has 0.6 / 0.75 and B 0.4 / 0.25, so
//! the users of A go first.

use loadloom_core::steps;

use super::meter::{Decay, Meter};

/// The account above all others.
pub(crate) const ROOT: usize = 0;

#[derive(Clone, Debug, Default)]
struct Node {
    parent: usize,
    /// In the order in which they were last ranked.
    children: Vec<usize>,
    is_user: bool,
    /// `None` for a user who goes before the others of the account.
    shares: Option<f64>,
    /// Without that of its children.
    use_of: Meter,
    /// As of the last ranking: its use with that of its children, its part of the use over its part of the shares,
    /// and its factor.
    total: f64,
    excess: f64,
    factor: f64,
}

#[derive(Debug)]
pub(crate) struct FairShare {
    half_life: f64,
    /// PriorityCalcPeriod: use is brought up to date this often.
    period: f64,
    /// Each is after its parent.
    nodes: Vec<Node>,
    users: usize,
    updated: f64,
    ranked: bool,
    /// How often the factors have been worked out.
    pub(crate) version: u64,
}

/// How far a ranking has come.
struct Ranks {
    /// That of the last user, and that of the next who ties with nobody.
    last: usize,
    next: usize,
}

impl FairShare {
    /// `updated` is a time at which use is brought up to date, no later than the first charge.
    pub(crate) fn new(half_life: f64, period: f64, updated: f64) -> Self {
        Self { half_life, period, nodes: vec![Node::default()], users: 0, updated, ranked: true, version: 0 }
    }

    /// Adds a user or an account that has `used` so much, and returns its number. An account without shares is its parent.
    pub(crate) fn add(&mut self, parent: usize, is_user: bool, shares: Option<f64>, used: f64) -> usize {
        self.ranked = false;
        if !is_user && shares.is_none() {
            self.nodes[parent].use_of.used += used;
            return parent;
        }
        let number = self.nodes.len();
        self.nodes.push(Node { parent, is_user, shares, use_of: Meter::at(used), ..Node::default() });
        self.nodes[parent].children.push(number);
        self.users += usize::from(is_user);
        number
    }

    /// Adds use from before the first charge.
    pub(crate) fn add_use(&mut self, node: usize, used: f64) {
        self.nodes[node].use_of.used += used;
    }

    /// Records that a user has begun to use so much each second, or has ceased to.
    pub(crate) fn charge(&mut self, user: usize, rate: f64, taken: bool, now: f64) {
        self.update(now);
        self.nodes[user].use_of.charge(rate, taken, now - self.updated);
    }

    /// Brings use up to the last time by `now` at which that is due, and returns that time.
    pub(crate) fn update(&mut self, now: f64) -> f64 {
        let Some(decay) = Decay::due(now - self.updated, self.period, self.half_life) else { return self.updated };
        steps::count(self.nodes.len());
        self.nodes.iter_mut().for_each(|node| node.use_of.advance(&decay));
        (self.updated, self.ranked) = (self.updated + decay.elapsed, false);
        self.updated
    }

    /// Brings the factors up to date.
    pub(crate) fn rank(&mut self, now: f64) {
        self.update(now);
        if std::mem::replace(&mut self.ranked, true) {
            return;
        }
        self.version += 1;
        steps::count(self.nodes.len());
        self.nodes.iter_mut().for_each(|node| node.total = node.use_of.used);
        for at in (1..self.nodes.len()).rev() {
            let Node { parent, total, .. } = self.nodes[at];
            self.nodes[parent].total += total;
        }
        self.rank_below(&[ROOT], false, &mut Ranks { last: self.users, next: self.users });
    }

    /// Ranks the users below these accounts. The first of them `ties` with the user before, if so.
    fn rank_below(&mut self, accounts: &[usize], mut ties: bool, ranks: &mut Ranks) {
        let mut children = Vec::new();
        for &account in accounts {
            let Node { children: own, total, .. } = &self.nodes[account];
            let (first, total) = (children.len(), *total);
            let level: f64 = own.iter().filter_map(|&child| self.nodes[child].shares).sum();
            children.extend_from_slice(own);
            for &child in &children[first..] {
                let node = &mut self.nodes[child];
                node.excess = match node.shares {
                    Some(0.0) => f64::INFINITY,
                    Some(shares) if node.total > 0.0 => node.total / total / (shares / level),
                    _ => 0.0,
                };
            }
        }
        // The order changes little from one time to the next, which the stable sort makes use of.
        children.sort_by(|&a, &b| {
            let (a, b) = (&self.nodes[a], &self.nodes[b]);
            a.excess.total_cmp(&b.excess).then(b.is_user.cmp(&a.is_user))
        });
        let mut rest = &children[..];
        while let Some(&first) = rest.first() {
            let tied = rest.iter().take_while(|&&other| self.nodes[other].excess == self.nodes[first].excess).count();
            let users = rest[..tied].iter().take_while(|&&child| self.nodes[child].is_user).count();
            for &user in &rest[..users] {
                ranks.last = if std::mem::replace(&mut ties, true) { ranks.last } else { ranks.next };
                ranks.next -= 1;
                self.nodes[user].factor = ranks.last as f64 / self.users as f64;
            }
            if users < tied {
                self.rank_below(&rest[users..tied], ties, ranks);
            }
            (rest, ties) = (&rest[tied..], false);
        }
        if let [account] = *accounts {
            self.nodes[account].children = children;
        }
    }

    /// As of the last [`Self::rank`].
    pub(crate) fn factor(&self, user: usize) -> f64 {
        self.nodes[user].factor
    }

    /// With that of its children, as of the last [`Self::rank`].
    pub(crate) fn used(&self, node: usize) -> f64 {
        self.nodes[node].total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn use_counts_half_after_a_half_life_and_equal_users_share_a_rank() {
        const DAY: f64 = 86_400.0;
        let mut shares = FairShare::new(DAY, 300.0, 0.0);
        let users = [(); 4].map(|()| shares.add(ROOT, true, Some(1.0), 0.0));
        // Three cores for a minute, two days before one core for a minute: 180 / 4 against 60.
        for (user, cores, start) in [(users[0], 3.0, 0.0), (users[1], 1.0, 2.0 * DAY)] {
            shares.charge(user, cores, true, start);
            shares.charge(user, cores, false, start + 60.0);
        }
        shares.rank(3.0 * DAY);
        assert!((shares.used(users[0]) - 22.5).abs() < 1e-9 && (shares.used(users[1]) - 30.0).abs() < 1e-9);
        assert_eq!(users.map(|user| shares.factor(user)), [0.5, 0.25, 1.0, 1.0]);
    }

    #[test]
    fn an_account_within_its_share_goes_first_with_all_its_users() {
        let mut shares = FairShare::new(0.0, 300.0, 0.0);
        let [a, b] = [3.0, 1.0].map(|own| shares.add(ROOT, false, Some(own), 0.0));
        let users = [(a, 55.0), (a, 5.0), (b, 40.0), (b, 0.0)].map(|(to, used)| shares.add(to, true, Some(1.0), used));
        shares.rank(0.0);
        // The idle user of B is below the busiest of A.
        assert_eq!(users.map(|user| shares.factor(user)), [0.75, 1.0, 0.25, 0.5]);
    }
}
