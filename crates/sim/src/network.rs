//! Data on its way between machines.
//!
//! Each link, of a machine or between sites, carries its bandwidth in each direction. Transfers get max-min fair rates: all rise together
//! until a link is full, and those that do not cross it go on rising. Transfers between the same two machines always
//! have the same rate, so they share a route with one clock that counts MiB, and each ends when that reaches its finish tag.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use loadloom_core::{Cluster, MachineId, Origin, Time, Transfer, steps};

use crate::timers::{Timer, Timers};

/// Ends within this factor of each other may be one instant.
const NEARLY: f64 = 1.0 + 1e-12;

/// Where one set of connected links has so many routes for each link that there is, finding it costs more than it saves.
/// It is then looked for only once in so many rounds.
const DENSE: usize = 4;
const ROUNDS_AS_ONE: u32 = 32;

/// Positions of transfers or routes, by a time on the run's clock or on a route's.
type Queue = BinaryHeap<Reverse<(Time, usize)>>;

type Crossed = [Option<usize>; 4];

#[derive(Clone, Default)]
struct Route {
    /// The sender's way out, the receiver's way in, and the links between their sites.
    links: Crossed,
    /// The MiB that each transfer had moved at `since`.
    clock: f64,
    since: f64,
    rate: f64,
    finish_tags: Queue,
    /// The time under which it stands in `Network::ends`.
    due: Option<Time>,
    /// The last round of sharing in which it got its rate.
    round: u64,
}

impl Route {
    fn advance(&mut self, now: f64) {
        self.clock = if self.finish_tags.is_empty() { 0.0 } else { self.clock + (now - self.since) * self.rate };
        self.since = now;
    }

    fn next_end(&self) -> Option<f64> {
        self.finish_tags
            .peek()
            .map(|&Reverse((finish_tag, _))| self.since + (finish_tag.seconds() - self.clock).max(0.0) / self.rate)
    }
}

/// One direction of a link.
#[derive(Clone, Default)]
struct Link {
    /// The routes that have transfers, and how many those are.
    routes: Vec<usize>,
    transfers: usize,
    /// While rates are shared out: the bandwidth not given yet, and the transfers without a rate.
    left: f64,
    waiting: usize,
    /// The last round of sharing in which it took part.
    round: u64,
}

#[derive(Clone)]
pub(crate) struct Network {
    cluster: Arc<Cluster>,
    /// What has been asked for at this instant: transfers to begin, and machines to which some are no longer wanted.
    added: Vec<Transfer>,
    cancelled_transfers: Vec<MachineId>,
    transfers: Vec<Transfer>,
    /// Transfers in their latency.
    delayed: Queue,
    routes: Vec<Route>,
    route_of: BTreeMap<Crossed, usize>,
    /// Two to a machine: out, then in. Then come those between sites.
    links: Vec<Link>,
    changed: Vec<usize>,
    /// How many links have transfers, and how often rates have been shared out.
    busy_links: usize,
    round: u64,
    /// For how many more rounds all links are taken to be connected.
    rounds_as_one: u32,
    /// When the first transfers end, among each set of routes that links connect. An entry that differs from its route's `due` is out of date.
    ends: Queue,
    /// The time of the timer that is set.
    alarm: f64,
}

impl Network {
    pub(crate) fn new(cluster: Arc<Cluster>) -> Self {
        Self {
            added: Vec::new(),
            cancelled_transfers: Vec::new(),
            transfers: Vec::new(),
            delayed: Queue::new(),
            routes: Vec::new(),
            route_of: BTreeMap::new(),
            links: vec![Link::default(); 2 * cluster.count() + cluster.sites().direction_count()],
            changed: Vec::new(),
            busy_links: 0,
            round: 0,
            rounds_as_one: 0,
            ends: Queue::new(),
            alarm: f64::INFINITY,
            cluster,
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.alarm == f64::INFINITY
    }

    /// The transfer begins when the instant is settled.
    pub(crate) fn add(&mut self, transfer: Transfer) {
        self.added.push(transfer);
    }

    /// The transfers to this machine that are no longer wanted stop when the instant is settled.
    pub(crate) fn cancel(&mut self, machine: MachineId) {
        self.cancelled_transfers.push(machine);
    }

    fn begin(&mut self, transfer: Transfer, now: f64) {
        let (at, latency) = (self.transfers.len(), self.cluster.way(transfer.from, transfer.to).link.latency);
        self.transfers.push(transfer);
        if latency > 0.0 { self.delayed.push(Reverse((Time::new(now + latency), at))) } else { self.flow(at, now) }
    }

    fn flow(&mut self, at: usize, now: f64) {
        let Transfer { from, to, size, .. } = self.transfers[at];
        let [first, second] = self.cluster.way(from, to).crossed.map(|at| Some(2 * self.cluster.count() + at?));
        let out = if let Origin::Machine(machine) = from { Some(2 * machine.index()) } else { None };
        let links = [out, Some(2 * to.index() + 1), first, second];
        let id = *self.route_of.entry(links).or_insert_with(|| {
            self.routes.push(Route { links, ..Route::default() });
            self.routes.len() - 1
        });
        let route = &mut self.routes[id];
        route.advance(now);
        let before = route.finish_tags.len();
        route.finish_tags.push(Reverse((Time::new(route.clock + size), at)));
        self.recount(id, before);
    }

    fn stop_cancelled(&mut self, now: f64, wanted: impl Fn(&Transfer) -> bool) {
        let mut machines = std::mem::take(&mut self.cancelled_transfers);
        machines.sort_unstable();
        machines.dedup();
        self.delayed.retain(|&Reverse((_, at))| wanted(&self.transfers[at]));
        for id in
            Vec::from_iter(machines.iter().flat_map(|machine| &self.links[2 * machine.index() + 1].routes).copied())
        {
            let route = &mut self.routes[id];
            let before = route.finish_tags.len();
            route.advance(now);
            route.finish_tags.retain(|&Reverse((_, at))| wanted(&self.transfers[at]));
            route.due = None;
            self.recount(id, before);
        }
    }

    /// The transfers that end by `horizon`, in the file order of their tasks.
    pub(crate) fn take_delivered(&mut self, now: f64, horizon: f64) -> Vec<Transfer> {
        let mut delivered = Vec::new();
        if self.alarm > horizon {
            return delivered;
        }
        self.alarm = f64::INFINITY;
        while let Some((time, id)) = pop_until(&mut self.ends, horizon) {
            let route = &mut self.routes[id];
            if route.due.take_if(|due| *due == time).is_some() {
                let before = route.finish_tags.len();
                while route.next_end().is_some_and(|end| end <= horizon) {
                    delivered.extend(route.finish_tags.pop().map(|Reverse((_, at))| self.transfers[at]));
                }
                self.recount(id, before);
            }
        }
        while let Some((_, at)) = pop_until(&mut self.delayed, horizon) {
            let transfer = self.transfers[at];
            let unlimited = self.cluster.way(transfer.from, transfer.to).link.bandwidth == f64::INFINITY;
            if unlimited { delivered.push(transfer) } else { self.flow(at, now) }
        }
        delivered.sort_by_key(|transfer| transfer.task);
        delivered
    }

    /// Sets the rates for the transfers that this instant has left, and the timer for the next change.
    pub(crate) fn settle(&mut self, now: f64, timers: &mut Timers, wanted: impl Fn(&Transfer) -> bool) {
        while let Some(transfer) = self.added.pop() {
            self.begin(transfer, now);
        }
        if !self.cancelled_transfers.is_empty() {
            self.stop_cancelled(now, wanted);
        }
        if !self.changed.is_empty() {
            self.set_rates(now);
        }
        while self.ends.peek().is_some_and(|&Reverse((time, id))| self.routes[id].due != Some(time)) {
            self.ends.pop();
        }
        let next =
            [&self.ends, &self.delayed].into_iter().filter_map(Queue::peek).map(|&Reverse((time, _))| time).min();
        if let Some(next) = next.map(Time::seconds).filter(|&next| next < self.alarm) {
            self.alarm = next;
            timers.push(next, Timer::Network);
        }
    }

    /// Sets the rates anew on all routes that a change can bear on.
    fn set_rates(&mut self, now: f64) {
        self.round += 1;
        if self.rounds_as_one > 0 {
            self.rounds_as_one -= 1;
            self.changed.clear();
            self.changed.extend(0..self.links.len());
        }
        if self.rounds_as_one > 0 {
            let mut all = Vec::new();
            while let Some(at) = self.changed.pop() {
                self.find(at, &mut all);
            }
            return self.share_out(&all, now);
        }
        while let Some(changed) = self.changed.pop() {
            let links = self.connected(changed);
            if links.iter().map(|&at| self.links[at].routes.len()).sum::<usize>() >= DENSE * self.links.len() {
                self.rounds_as_one = ROUNDS_AS_ONE;
            }
            self.share_out(&links, now);
        }
    }

    fn bandwidth(&self, link: usize) -> f64 {
        let of_machine = || self.cluster.spec(MachineId::from_index(link / 2)).bandwidth;
        link.checked_sub(2 * self.cluster.count()).map_or_else(of_machine, |at| self.cluster.sites().bandwidth(at))
    }

    /// Notes that a route has gained or lost transfers, of which it had so many `before`.
    fn recount(&mut self, id: usize, before: usize) {
        let route = &self.routes[id];
        for at in route.links.into_iter().flatten() {
            let link = &mut self.links[at];
            self.busy_links -= usize::from(link.transfers > 0);
            link.transfers = link.transfers + route.finish_tags.len() - before;
            self.busy_links += usize::from(link.transfers > 0);
            match (before, route.finish_tags.len()) {
                (0, 1..) => link.routes.push(id),
                (1.., 0) => link.routes.retain(|&other| other != id),
                _ => {}
            }
            self.changed.push(at);
        }
    }

    /// Adds a link to those that are `found`, if it can hold up transfers and has not been found in this round.
    #[inline(always)]
    fn find(&mut self, at: usize, found: &mut Vec<usize>) {
        if self.links[at].round != self.round && self.links[at].transfers > 0 && self.bandwidth(at).is_finite() {
            let left = self.bandwidth(at);
            let link = &mut self.links[at];
            (link.left, link.waiting, link.round) = (left, link.transfers, self.round);
            found.push(at);
        }
    }

    /// The limited links that routes connect to this one, unless they have had their turn in this round.
    fn connected(&mut self, first: usize) -> Vec<usize> {
        let (mut found, mut next) = (Vec::new(), 0);
        self.find(first, &mut found);
        while let Some(&at) = found.get(next).filter(|_| found.len() < self.busy_links) {
            steps::count(self.links[at].routes.len());
            for nth in 0..self.links[at].routes.len() {
                let id = self.links[at].routes[nth];
                for end in 0..self.routes[id].links.len() {
                    if let Some(other) = self.routes[id].links[end] {
                        self.find(other, &mut found);
                    }
                }
            }
            next += 1;
        }
        found
    }

    /// Fills connected links, from the one that gives its transfers the least.
    fn share_out(&mut self, links: &[usize], now: f64) {
        // The MiB that each transfer would move in a second: a time on its route's clock.
        let share = |link: &Link| Time::new(link.left / link.waiting as f64);
        let mut order: Queue = links.iter().map(|&at| Reverse((share(&self.links[at]), at))).collect();
        let (mut first_end, mut first) = (f64::INFINITY, Vec::new());
        while let Some(Reverse((listed, at))) = order.pop() {
            // A share only grows as others take theirs, so a link that has changed goes back in line.
            match Some(&self.links[at]).filter(|link| link.waiting > 0).map(share) {
                None => {}
                Some(share) if share > listed => order.push(Reverse((share, at))),
                Some(_) => {
                    steps::count(self.links[at].routes.len());
                    for nth in 0..self.links[at].routes.len() {
                        let id = self.links[at].routes[nth];
                        if let Some(end) =
                            self.set_rate(id, listed.seconds(), now).filter(|&end| end <= first_end * NEARLY)
                        {
                            first_end = first_end.min(end);
                            first.push((Time::new(end), id));
                        }
                    }
                }
            }
        }
        // At the first end all these rates are set anew, so later ones need no entry.
        for (end, id) in first.into_iter().filter(|(end, _)| end.seconds() <= first_end * NEARLY) {
            self.routes[id].due = Some(end);
            self.ends.push(Reverse((end, id)));
        }
    }

    /// Gives a route its rate and returns its next end, unless it has had its rate in this round.
    #[inline]
    fn set_rate(&mut self, id: usize, rate: f64, now: f64) -> Option<f64> {
        let route = &mut self.routes[id];
        if std::mem::replace(&mut route.round, self.round) == self.round {
            return None;
        }
        route.advance(now);
        (route.rate, route.due) = (rate, None);
        for &at in route.links.iter().flatten() {
            let link = &mut self.links[at];
            if link.round == self.round {
                link.left = (link.left - rate * route.finish_tags.len() as f64).max(0.0);
                link.waiting -= route.finish_tags.len();
            }
        }
        route.next_end()
    }
}

fn pop_until(queue: &mut Queue, horizon: f64) -> Option<(Time, usize)> {
    let &Reverse(first) = queue.peek().filter(|Reverse((time, _))| time.seconds() <= horizon)?;
    queue.pop();
    Some(first)
}
