//! Finds the machine with the lowest score, among those that can hold a task, without scoring them all.

use loadloom_core::index::sortable;
use loadloom_core::{Amounts, Demand, Event, Internals, MachineId, Scope, View};

/// The key of a machine that is down.
const DOWN: u64 = u64::MAX;

/// Calls `visit` with each machine whose load or presence an event may have changed.
#[inline]
pub(crate) fn affected_machines(event: Event, view: &View<'_>, mut visit: impl FnMut(MachineId)) {
    match event {
        Event::Started(task) | Event::Ended(task) => {
            view.task(task).placement().iter().flat_map(|placement| placement.machines()).for_each(visit)
        }
        Event::MachineDown(machine) | Event::MachineUp(machine) | Event::Reported(machine) => visit(machine),
        _ => {}
    }
}

/// What the best machine below a node could be like.
#[derive(Clone, Copy)]
struct Reach {
    bookable: Amounts,
    speed: f64,
    first: MachineId,
}

/// A binary tree over the machines, alike ones side by side. Each has a key, and each node the least key below it.
pub(crate) struct Ranking {
    /// The root is node 1, and node `n` has the children `2n` and `2n + 1`.
    keys: Vec<u64>,
    reach: Vec<Reach>,
    leaf_of: Vec<u32>,
    order: Vec<MachineId>,
    /// What every machine can hold.
    everywhere: Amounts,
}

impl Ranking {
    pub(crate) fn new(view: &View<'_>, by_speed: bool, key: impl Fn(MachineId) -> u64) -> Self {
        let internals = Internals::of(view);
        let speed = |machine| if by_speed { view.machine(machine).speed() } else { 1.0 };
        let mut order: Vec<MachineId> = internals.cluster().ids().collect();
        order.sort_by_key(|&machine| (internals.capacity_when_up(machine), sortable(-speed(machine))));
        let leaves = order.len().next_power_of_two();
        let mut ranking = Self {
            keys: vec![u64::MAX; 2 * leaves],
            reach: Vec::new(),
            leaf_of: vec![0; order.len()],
            everywhere: order.iter().fold(Amounts::EVERYTHING, |all, &m| all.least(&internals.capacity_when_up(m))),
            order,
        };
        for (&machine, leaf) in ranking.order.iter().zip(leaves..) {
            ranking.leaf_of[machine.index()] = leaf as u32;
            ranking.keys[leaf] = if view.machine(machine).is_up() { key(machine) } else { DOWN };
        }
        for node in (1..leaves).rev() {
            ranking.keys[node] = ranking.keys[2 * node].min(ranking.keys[2 * node + 1]);
        }
        ranking
    }

    #[inline]
    pub(crate) fn set(&mut self, machine: MachineId, key: u64, view: &View<'_>) {
        let mut key = if view.machine(machine).is_up() { key } else { DOWN };
        let mut node = self.leaf_of[machine.index()] as usize;
        while std::mem::replace(&mut self.keys[node], key) != key && node > 1 {
            key = key.min(self.keys[node ^ 1]);
            node /= 2;
        }
    }

    /// A machine's key.
    #[inline]
    fn key(&self, machine: MachineId) -> u64 {
        self.keys[self.leaf_of[machine.index()] as usize]
    }

    /// The least key of all, if every machine can hold `demand` and any is up.
    #[inline]
    pub(crate) fn least_key(&self, demand: &Demand) -> Option<u64> {
        Some(self.keys[1]).filter(|&key| key != DOWN && self.all_hold(demand))
    }

    #[inline]
    fn all_hold(&self, demand: &Demand) -> bool {
        demand.scope == Scope::ANYWHERE && self.everywhere.covers(&demand.total)
    }

    /// The machine with the least key among those that can hold `demand`.
    #[inline]
    pub(crate) fn least(&mut self, view: &View<'_>, demand: &Demand) -> Option<MachineId> {
        if !self.all_hold(demand) {
            self.measure_reach(view);
            return self.search(view, demand, |key, _| key, |machine| self.key(machine)).map(|(_, machine)| machine);
        }
        let (mut node, leaves) = (1, self.keys.len() / 2);
        while node < leaves {
            node = 2 * node + usize::from(self.keys[2 * node] != self.keys[1]);
        }
        (self.keys[1] != DOWN).then(|| self.order[node - leaves])
    }

    /// The lowest `score` of a machine that can hold `demand`, and that machine; ties go to the first in the file.
    ///
    /// `bound` must not exceed the score of any machine with at least that key and at most that speed.
    pub(crate) fn best(
        &mut self,
        view: &View<'_>,
        demand: &Demand,
        bound: impl Fn(u64, f64) -> u64,
        score: impl Fn(MachineId) -> u64,
    ) -> Option<(u64, MachineId)> {
        self.measure_reach(view);
        self.search(view, demand, bound, score)
    }

    fn search(
        &self,
        view: &View<'_>,
        demand: &Demand,
        bound: impl Fn(u64, f64) -> u64,
        score: impl Fn(MachineId) -> u64,
    ) -> Option<(u64, MachineId)> {
        let (leaves, anywhere) = (self.keys.len() / 2, demand.scope == Scope::ANYWHERE);
        let promise = |node: usize| {
            let reach = &self.reach[node];
            let allowed = || node < leaves || Internals::of(view).allows(demand.scope, reach.first);
            (reach.bookable.covers(&demand.total) && self.keys[node] != DOWN && (anywhere || allowed()))
                .then(|| (bound(self.keys[node], reach.speed), reach.first))
        };
        let mut best = None;
        self.descend(1, promise(1), &promise, &score, &mut best);
        best
    }

    fn descend(
        &self,
        node: usize,
        promised: Option<(u64, MachineId)>,
        promise: &impl Fn(usize) -> Option<(u64, MachineId)>,
        score: &impl Fn(MachineId) -> u64,
        best: &mut Option<(u64, MachineId)>,
    ) {
        loadloom_core::steps::count(1);
        if promised.is_none_or(|promised| best.is_some_and(|best| best <= promised)) {
            return;
        }
        if let Some(at) = node.checked_sub(self.keys.len() / 2) {
            let found = (score(self.order[at]), self.order[at]);
            *best = Some(best.map_or(found, |best| best.min(found)));
            return;
        }
        let (left, right) = ((promise(2 * node), 2 * node), (promise(2 * node + 1), 2 * node + 1));
        for (promised, child) in if left <= right { [left, right] } else { [right, left] } {
            self.descend(child, promised, promise, score, best);
        }
    }

    fn measure_reach(&mut self, view: &View<'_>) {
        if !self.reach.is_empty() {
            return;
        }
        let leaves = self.keys.len() / 2;
        let nothing = Reach { bookable: Amounts::ZERO, speed: 0.0, first: MachineId::from_index(u32::MAX as usize) };
        self.reach = vec![nothing; 2 * leaves];
        for (reach, &first) in self.reach[leaves..].iter_mut().zip(&self.order) {
            *reach = Reach {
                bookable: Internals::of(view).capacity_when_up(first),
                speed: view.machine(first).speed(),
                first,
            };
        }
        for node in (1..leaves).rev() {
            let (a, b) = (self.reach[2 * node], self.reach[2 * node + 1]);
            let bookable = a.bookable.most(&b.bookable);
            self.reach[node] = Reach { bookable, speed: a.speed.max(b.speed), first: a.first.min(b.first) };
        }
    }
}
