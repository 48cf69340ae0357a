//! Data on its way between machines.
//!
//! Each link, of a machine or between sites, carries its bandwidth in each direction. Transfers get max-min fair rates: all rise together
//! until a link is full, and those that do not cross it go on rising. Transfers between the same two machines always
//! have the same rate, so they share a route with one clock that counts MiB, and each ends when that reaches its finish tag.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use loadloom_core::{Cluster, MachineId, Origin, Time, Transfer};

use crate::timers::{Timer, Timers};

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
    /// Set while rates are shared out: it has been found, and has no rate yet.
    open: bool,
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
    /// The routes that have transfers, and perhaps some that just had.
    routes: Vec<usize>,
    /// While rates are shared out: the bandwidth not given yet, and the transfers without a rate.
    left: f64,
    waiting: usize,
    found: bool,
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
    /// When each route's next transfer ends. An entry that differs from its route's `due` is out of date.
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
        for link in links.into_iter().flatten() {
            if route.finish_tags.is_empty() && !self.links[link].routes.contains(&id) {
                self.links[link].routes.push(id);
            }
        }
        route.finish_tags.push(Reverse((Time::new(route.clock + size), at)));
        self.changed.extend(links.into_iter().flatten());
    }

    fn stop_cancelled(&mut self, now: f64, wanted: impl Fn(&Transfer) -> bool) {
        let mut machines = std::mem::take(&mut self.cancelled_transfers);
        machines.sort_unstable();
        machines.dedup();
        let stays = |&Reverse((_, at)): &Reverse<(Time, usize)>| wanted(&self.transfers[at]);
        self.delayed.retain(stays);
        for &id in machines.iter().flat_map(|machine| &self.links[2 * machine.index() + 1].routes) {
            let route = &mut self.routes[id];
            route.advance(now);
            route.finish_tags.retain(stays);
            self.changed.extend(route.links.into_iter().flatten());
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
                while route.next_end().is_some_and(|end| end <= horizon) {
                    delivered.extend(route.finish_tags.pop().map(|Reverse((_, at))| self.transfers[at]));
                }
                self.changed.extend(route.links.into_iter().flatten());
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
            let links = self.affected(now);
            self.share_out(&links);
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

    /// The limited links that routes connect to a changed one. Their routes are brought up to date and opened.
    fn affected(&mut self, now: f64) -> Vec<usize> {
        let mut found = Vec::new();
        while let Some(at) = self.changed.pop() {
            let link = &mut self.links[at];
            if link.found {
                continue;
            }
            link.routes.retain(|&id| !self.routes[id].finish_tags.is_empty());
            let of_machine = || self.cluster.spec(MachineId::from_index(at / 2)).bandwidth;
            let between_sites = at.checked_sub(2 * self.cluster.count());
            (link.left, link.waiting) =
                (between_sites.map_or_else(of_machine, |at| self.cluster.sites().bandwidth(at)), 0);
            if link.left == f64::INFINITY {
                continue;
            }
            link.found = true;
            found.push(at);
            for &id in &link.routes {
                let route = &mut self.routes[id];
                link.waiting += route.finish_tags.len();
                if !std::mem::replace(&mut route.open, true) {
                    route.advance(now);
                    self.changed.extend(route.links.into_iter().flatten().filter(|&other| other != at));
                }
            }
        }
        found
    }

    /// Fills the links, from the one that gives its transfers the least.
    fn share_out(&mut self, links: &[usize]) {
        // The MiB that each transfer would move in a second: a time on its route's clock.
        let share = |link: &Link| Time::new(link.left / link.waiting as f64);
        let busy = links.iter().filter(|&&at| self.links[at].waiting > 0);
        let mut order: Queue = busy.map(|&at| Reverse((share(&self.links[at]), at))).collect();
        while let Some(Reverse((listed, at))) = order.pop() {
            // A share only grows as others take theirs, so a link that has changed goes back in line.
            match Some(&self.links[at]).filter(|link| link.waiting > 0).map(share) {
                None => {}
                Some(share) if share > listed => order.push(Reverse((share, at))),
                Some(_) => (0..self.links[at].routes.len())
                    .for_each(|i| self.set_rate(self.links[at].routes[i], listed.seconds())),
            }
        }
        links.iter().for_each(|&at| self.links[at].found = false);
    }

    fn set_rate(&mut self, id: usize, rate: f64) {
        let route = &mut self.routes[id];
        if !std::mem::take(&mut route.open) {
            return;
        }
        route.rate = rate;
        for at in route.links.into_iter().flatten() {
            let link = &mut self.links[at];
            if link.found {
                link.left = (link.left - rate * route.finish_tags.len() as f64).max(0.0);
                link.waiting -= route.finish_tags.len();
            }
        }
        // An entry that is too early finds nothing to end, and is made again then.
        if let Some(end) = route.next_end().map(Time::new).filter(|&end| route.due.is_none_or(|due| end < due)) {
            route.due = Some(end);
            self.ends.push(Reverse((end, id)));
        }
    }
}

fn pop_until(queue: &mut Queue, horizon: f64) -> Option<(Time, usize)> {
    let &Reverse(first) = queue.peek().filter(|Reverse((time, _))| time.seconds() <= horizon)?;
    queue.pop();
    Some(first)
}
