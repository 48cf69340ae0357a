//! IC-PCP (Abrishami, Naghibzadeh and Epema, 2013): each partial critical path goes onto the cheapest machine that ends it in time.
//!
//! As in the paper, a machine runs one task at a time, and each transfer has the links to itself. Where it is silent:
//! - A lease begins early enough for the boot and for the first task's data, and the plan counts both.
//! - Ties go to the first in the file. A path that no type ends in time takes the one that ends it soonest.
//! - A path is cut short where no one type could run all of it.
//! - Machines that are owned or rented already count as leased. It plans anew only when tasks come or machines go.

use loadloom_core::{Cluster, View, Workload};

use super::follow::{Follower, Script};
use super::situation::{MAX_TASKS, Situation, Trust};
use super::{Leasing, Planner, lacks, needs_rented};
use crate::parts::planner::PLANNED;
use crate::parts::queue::Greedy;
use crate::{Entry, PolicySpec, Unsuited};

/// Times this close are equal.
const SAME: f64 = 1e-6;

pub(crate) const ENTRY: Entry = Entry {
    online: false,
    needs_prices: true,
    holds_back: Some(PLANNED),
    relevant: |workload| workload.count() <= 2000,
    check,
    ..Entry::new(
        "icpcp",
        "Rents the cheapest machine that ends each critical path of a workflow by its deadline",
        |spec, _| spec.boxed(Leasing::new(PartialCriticalPaths, Greedy::plain())),
    )
};

fn check(_: &PolicySpec, workload: &Workload, cluster: &Cluster) -> Result<(), Unsuited> {
    needs_rented("icpcp", cluster)?;
    lacks(
        workload.deadline_count() == 0,
        "policy `icpcp` needs a deadline".to_owned(),
        "give --deadline, or the column `deadline`",
    )?;
    lacks(
        workload.count() > MAX_TASKS,
        format!("policy `icpcp` plans at most {MAX_TASKS} tasks"),
        "choose another policy",
    )
}

struct PartialCriticalPaths;

impl Planner for PartialCriticalPaths {
    const SENT_AHEAD: usize = usize::MAX;

    fn plan(&mut self, _: Option<&Follower>, view: &View<'_>) -> Option<Script> {
        let situation = Situation::of(view, Trust::FULL, None)?;
        let plan = Plan::complete(&situation)?;
        let lease = |(at, (kind, tasks)): (usize, &(usize, Vec<usize>))| {
            let from =
                tasks.first().map_or(situation.now, |&first| plan.lease_from(at, *kind, first, plan.starts[first]));
            (situation.source(at, *kind, from), tasks.iter().map(|&task| situation.nodes[task].id).collect())
        };
        Some(plan.leases.iter().enumerate().map(lease).collect())
    }
}

struct Plan<'a> {
    situation: &'a Situation<'a>,
    /// Each with its kind and its tasks in order. The first are the present machines.
    leases: Vec<(usize, Vec<usize>)>,
    /// By task: its lease; its kind, or else the fastest; its earliest start; and its latest finish.
    on: Vec<Option<usize>>,
    kinds: Vec<usize>,
    starts: Vec<f64>,
    latest: Vec<f64>,
}

/// Its leases, each with its kind and its tasks in order. The first are the present machines.
pub(crate) fn leases(situation: &Situation<'_>) -> Option<Vec<(usize, Vec<usize>)>> {
    Plan::complete(situation).map(|plan| plan.leases)
}

impl<'a> Plan<'a> {
    fn complete(situation: &'a Situation<'a>) -> Option<Self> {
        let mut plan = Self::new(situation);
        // None stands for the exit.
        let mut open = vec![None];
        while let Some(&task) = open.last() {
            let path = plan.path_to(task);
            if path.is_empty() {
                open.pop();
                continue;
            }
            plan.assign(&path)?;
            open.extend(path.iter().rev().copied().map(Some));
        }
        Some(plan)
    }

    fn new(situation: &'a Situation<'a>) -> Self {
        let count = situation.nodes.len();
        let mut plan = Self {
            situation,
            leases: situation.present.iter().map(|own| (own.kind, Vec::new())).collect(),
            on: vec![None; count],
            kinds: situation.nodes.iter().map(|node| node.fastest()).collect(),
            starts: vec![0.0; count],
            latest: vec![0.0; count],
        };
        plan.recompute();
        plan
    }

    fn seconds(&self, task: usize, kind: usize) -> f64 {
        self.situation.nodes[task].seconds[kind].0
    }

    fn end(&self, task: usize) -> f64 {
        self.starts[task] + self.seconds(task, self.kinds[task])
    }

    /// The seconds that data takes between a task and one on this lease.
    fn transfer(&self, other: usize, size: f64, (lease, kind): (Option<usize>, usize)) -> f64 {
        if lease.is_some() && self.on[other] == lease {
            0.0
        } else {
            self.situation.way(self.kinds[other], kind).seconds(size)
        }
    }

    /// When each part of a task's data is there to be sent, and how long it takes. Parents in `beside` are left out.
    fn arrivals(
        &self,
        task: usize,
        place: (Option<usize>, usize),
        beside: &[usize],
    ) -> impl Iterator<Item = (f64, f64)> {
        let (situation, node) = (self.situation, &self.situation.nodes[task]);
        let placed = node.data.iter().map(move |data| {
            let way = situation.cluster.way(data.origin, situation.kinds[place.1].sample);
            (
                data.ready.time.max(situation.now),
                if place.0.is_some() && data.holder == place.0 { 0.0 } else { way.seconds(data.size) },
            )
        });
        let parents = node.parents.iter().filter(move |(parent, _)| !beside.contains(parent));
        placed.chain(parents.map(move |&(parent, size)| (self.end(parent), self.transfer(parent, size, place))))
    }

    /// From when a lease, or a new one, can run tasks.
    fn opens(&self, (lease, kind): (Option<usize>, usize)) -> f64 {
        match lease.and_then(|at| self.situation.present.get(at)) {
            Some(own) => own.running.iter().map(|(_, end, _)| end.time).fold(own.ready, f64::max),
            None => self.situation.now + self.situation.kinds[kind].boot,
        }
    }

    /// When a lease begins whose `first` task starts at this time.
    fn lease_from(&self, lease: usize, kind: usize, first: usize, start: f64) -> f64 {
        let lead = || {
            self.arrivals(first, (Some(lease), kind), &[])
                .map(|it| it.1)
                .fold(self.situation.kinds[kind].boot, f64::max)
        };
        self.situation.present.get(lease).map_or_else(|| (start - lead()).max(self.situation.now), |own| own.from)
    }

    fn latest_on(&self, task: usize, place: (Option<usize>, usize), beside: &[usize]) -> f64 {
        let node = &self.situation.nodes[task];
        let start = |&(child, size): &(usize, f64)| {
            self.latest[child] - self.seconds(child, self.kinds[child]) - self.transfer(child, size, place)
        };
        node.children.iter().filter(|(child, _)| !beside.contains(child)).map(start).fold(node.deadline, f64::min)
    }

    /// Sets all times. Returns by how much the deadlines are missed, or none if tasks wait for each other.
    fn recompute(&mut self) -> Option<f64> {
        let nodes = &self.situation.nodes;
        let (mut next, mut before) = (vec![None; nodes.len()], vec![None; nodes.len()]);
        for pair in self.leases.iter().flat_map(|(_, tasks)| tasks.windows(2)) {
            (next[pair[0]], before[pair[1]]) = (Some(pair[1]), Some(pair[0]));
        }
        let mut unmet = Vec::from_iter(
            nodes.iter().zip(&before).map(|(node, before)| node.parents.len() + usize::from(before.is_some())),
        );
        let (mut order, mut done) = (Vec::from_iter((0..nodes.len()).filter(|&task| unmet[task] == 0)), 0);
        while let Some(&task) = order.get(done) {
            let place = (self.on[task], self.kinds[task]);
            let free = before[task].map_or_else(|| self.opens(place), |other| self.end(other));
            self.starts[task] =
                self.arrivals(task, place, &[]).map(|(sent, seconds)| sent + seconds).fold(free, f64::max);
            for later in nodes[task].children.iter().map(|child| child.0).chain(next[task]) {
                unmet[later] -= 1;
                order.extend((unmet[later] == 0).then_some(later));
            }
            done += 1;
        }
        for &task in order.iter().rev() {
            let room = next[task]
                .map_or(f64::INFINITY, |other: usize| self.latest[other] - self.seconds(other, self.kinds[other]));
            self.latest[task] = room.min(self.latest_on(task, (self.on[task], self.kinds[task]), &[]));
        }
        (done == nodes.len()).then(|| (0..done).map(|task| self.end(task) - nodes[task].deadline).fold(0.0, f64::max))
    }

    /// The path of tasks without a place that leads to this one, always through the parent whose data comes last.
    fn path_to(&self, mut task: Option<usize>) -> Vec<usize> {
        let (nodes, mut path) = (&self.situation.nodes, Vec::new());
        let mut kinds = Vec::from_iter(0..self.situation.kinds.len());
        loop {
            let parents = match task {
                Some(task) => Vec::from_iter(
                    nodes[task]
                        .parents
                        .iter()
                        .map(|&(parent, size)| (parent, self.transfer(parent, size, (None, self.kinds[task])))),
                ),
                None => {
                    (0..nodes.len()).filter(|&task| nodes[task].children.is_empty()).map(|task| (task, 0.0)).collect()
                }
            };
            let open = parents
                .into_iter()
                .filter(|&(parent, _)| self.on[parent].is_none())
                .map(|(parent, seconds)| (parent, self.end(parent) + seconds));
            task = open.reduce(|a, b| if b.1 > a.1 + SAME { b } else { a }).map(|last| last.0);
            kinds.retain(|&kind| task.is_some_and(|task| self.seconds(task, kind).is_finite()));
            if kinds.is_empty() {
                path.reverse();
                return path;
            }
            path.extend(task);
        }
    }

    /// With the path before the task at `position` of a lease: by how much a latest finish is missed, the added cost, and
    /// whether time that is paid for anyway gets used.
    fn attempt(&self, path: &[usize], (lease, kind): (usize, usize), position: usize) -> (f64, f64, bool) {
        let (own, place) = (self.leases.get(lease).map_or(&[][..], |own| &own.1), (Some(lease), kind));
        let mut end = position.checked_sub(1).map_or_else(|| self.opens(place), |before| self.end(own[before]));
        let (mut first_start, mut overrun) = (None, 0.0f64);
        for &task in path.iter().chain(&own[position..]) {
            let start = self.arrivals(task, place, path).map(|(sent, seconds)| sent + seconds).fold(end, f64::max);
            (first_start, end) = (first_start.or(Some(start)), start + self.seconds(task, kind));
            overrun = overrun.max(if end.is_finite() { end - self.latest_on(task, place, path) } else { end });
        }
        let (terms, start) = (&self.situation.kinds[kind], first_start.unwrap_or(end));
        let known = self.situation.present.get(lease).map(|own| own.from);
        let old_from = own.first().map(|&first| self.lease_from(lease, kind, first, self.starts[first])).or(known);
        let from = old_from.filter(|_| position > 0).unwrap_or_else(|| self.lease_from(lease, kind, path[0], start));
        let old = old_from.map(|from| (from, own.last().map_or_else(|| self.opens(place), |&last| self.end(last))));
        let uses_paid_time = old.zip(terms.terms).is_none_or(|((from, until), terms)| {
            from + terms.billed(until - from) > SAME + if position == own.len() { start } else { until }
        });
        (overrun, terms.bill(end - from) - old.map_or(0.0, |(from, until)| terms.bill(until - from)), uses_paid_time)
    }

    fn assign(&mut self, path: &[usize]) -> Option<()> {
        let (situation, mut options) = (self.situation, Vec::new());
        let children = &situation.nodes[path[path.len() - 1]].children;
        for (lease, (kind, tasks)) in self.leases.iter().enumerate() {
            let child = tasks.iter().position(|task| children.iter().any(|child| child.0 == *task));
            let positions = child.map_or_else(|| vec![0, tasks.len()], |position| vec![position]);
            options.extend(positions.into_iter().map(|position| ((lease, *kind), position)));
        }
        let taken = |kind: usize| self.leases[situation.present.len()..].iter().filter(|own| own.0 == kind).count();
        let new = (0..situation.kinds.len()).filter(|&kind| taken(kind) < situation.kinds[kind].quota);
        options.extend(new.map(|kind| ((self.leases.len(), kind), 0)));
        let weigh = |(place, position): ((usize, usize), usize)| {
            let (overrun, cost, uses_paid_time) = self.attempt(path, place, position);
            let class = if !uses_paid_time { 2.0 } else { f64::from(place.0 == self.leases.len()) };
            let key = if overrun <= SAME { [0.0, class, cost] } else { [1.0, (overrun / SAME).round(), cost] };
            overrun.is_finite().then_some((key, place, position))
        };
        let mut options = Vec::from_iter(options.into_iter().filter_map(weigh));
        options.sort_by_key(|(key, ..)| key.map(loadloom_core::index::sortable));
        let missed = (0..self.on.len()).map(|task| self.end(task) - situation.nodes[task].deadline).fold(0.0, f64::max);
        for (key, (lease, kind), position) in options {
            let is_new = lease == self.leases.len();
            self.leases.extend(is_new.then(|| (kind, Vec::new())));
            self.leases[lease].1.splice(position..position, path.iter().copied());
            path.iter().for_each(|&task| (self.on[task], self.kinds[task]) = (Some(lease), kind));
            // On a lease that has tasks, the path may hold up its own ancestors.
            if self.recompute().is_some_and(|now| is_new || key[0] > 0.0 || now <= missed + SAME) {
                return Some(());
            }
            self.leases[lease].1.drain(position..position + path.len());
            self.leases.truncate(self.leases.len() - usize::from(is_new));
            path.iter().for_each(|&task| (self.on[task], self.kinds[task]) = (None, situation.nodes[task].fastest()));
        }
        None
    }
}
