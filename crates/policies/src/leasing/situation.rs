//! What a planner works from: the tasks that have no place, the machines that are there, and those that are for rent.

use std::collections::{BTreeMap, HashMap};

use loadloom_core::{
    Amounts, Cluster, Internals, MachineId, MachineView, Origin, PowerState, Rental, Scope, State, TaskId, View, Way,
};

use super::follow::{Follower, Source};

/// The most tasks, machines that are there, and kinds of machine that are planned for.
pub(crate) const MAX_TASKS: usize = 10_000;
const MAX_PRESENT: usize = 5000;
const MAX_KINDS: usize = 64;

/// A time as it is expected, and as it may turn out if tasks run long.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct At {
    pub(crate) time: f64,
    pub(crate) late: f64,
}

impl At {
    pub(crate) fn sure(time: f64) -> Self {
        Self { time, late: time }
    }

    #[inline]
    pub(crate) fn max(self, other: Self) -> Self {
        let later = |a: f64, b: f64| if a > b { a } else { b };
        Self { time: later(self.time, other.time), late: later(self.late, other.late) }
    }

    #[inline]
    pub(crate) fn plus(self, seconds: f64) -> Self {
        Self { time: self.time + seconds, late: self.late + seconds }
    }

    /// After a task that may take `risk` seconds longer. Not all will, so risks add up by their squares.
    #[inline]
    pub(crate) fn after(self, seconds: f64, risk: f64) -> Self {
        let before = self.late - self.time;
        Self { time: self.time + seconds, late: self.time + seconds + (before * before + risk * risk).sqrt() }
    }
}

/// How far the estimates are trusted: tasks take `bias` times theirs, and may take the part `spread` longer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Trust {
    pub(crate) bias: f64,
    pub(crate) spread: f64,
}

impl Trust {
    pub(crate) const FULL: Self = Self { bias: 1.0, spread: 0.0 };
}

/// Machines that are alike. The types for rent come first, in their order.
pub(crate) struct Kind {
    pub(crate) sample: MachineId,
    pub(crate) capacity: Amounts,
    pub(crate) bandwidth: f64,
    pub(crate) boot: f64,
    /// None if they are owned.
    pub(crate) terms: Option<Rental>,
    /// For each second.
    pub(crate) price: f64,
    /// How many more can be rented.
    pub(crate) quota: usize,
}

impl Kind {
    #[inline]
    pub(crate) fn bill(&self, seconds: f64) -> f64 {
        self.terms.map_or(0.0, |terms| terms.billed(seconds) * self.price)
    }
}

/// A machine that is owned or rented.
pub(crate) struct Present {
    pub(crate) machine: MachineId,
    pub(crate) kind: usize,
    /// When it was rented, and from when it can run tasks.
    pub(crate) from: f64,
    pub(crate) ready: f64,
    /// Its tasks, each with its end and what it holds.
    pub(crate) running: Vec<(TaskId, At, Amounts)>,
}

/// A task's input, or the data of a parent that has a place.
pub(crate) struct Data {
    pub(crate) origin: Origin,
    pub(crate) parent: Option<TaskId>,
    /// The present machine that has it.
    pub(crate) holder: Option<usize>,
    pub(crate) ready: At,
    pub(crate) size: f64,
}

/// A task that is to be planned.
pub(crate) struct Node {
    pub(crate) id: TaskId,
    pub(crate) want: Amounts,
    /// By kind: its seconds there, infinite if it cannot run there; and how many more it may take.
    pub(crate) seconds: Vec<(f64, f64)>,
    /// Infinite if it has none.
    pub(crate) deadline: f64,
    /// Positions among the nodes, with the MiB.
    pub(crate) parents: Vec<(usize, f64)>,
    pub(crate) children: Vec<(usize, f64)>,
    pub(crate) data: Vec<Data>,
    /// The present machine to which its data has been on its way, and since when.
    pub(crate) sent: Option<(usize, f64)>,
}

impl Node {
    /// The kind on which it takes least time.
    pub(crate) fn fastest(&self) -> usize {
        (0..self.seconds.len()).min_by(|&a, &b| self.seconds[a].0.total_cmp(&self.seconds[b].0)).unwrap_or(0)
    }
}

pub(crate) struct Situation<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) now: f64,
    pub(crate) kinds: Vec<Kind>,
    pub(crate) present: Vec<Present>,
    /// Parents come before their children.
    pub(crate) nodes: Vec<Node>,
    ways: Vec<Way>,
}

/// The live tasks without a place, parents first. Those that wait for a task which is still to be submitted are left out.
fn unplaced(view: &View<'_>) -> Vec<TaskId> {
    let open = Vec::from_iter(view.tasks().filter(|task| task.placement().is_none()).map(|task| task.id()));
    let is_met = |&parent: &TaskId| view.task(parent).state().is_some() || view.task(parent).expected_end().is_some();
    let mut unmet = Vec::from_iter(open.iter().map(|&task| view.task(task).parents().filter(|it| !is_met(it)).count()));
    let mut order = Vec::from_iter(open.iter().zip(&unmet).filter(|(_, unmet)| **unmet == 0).map(|(&task, _)| task));
    let mut next = 0;
    while let Some(&task) = order.get(next) {
        next += 1;
        for at in view.task(task).children().filter_map(|child| open.binary_search(&child).ok()) {
            unmet[at] -= 1;
            order.extend((unmet[at] == 0).then_some(open[at]));
        }
    }
    order
}

/// When a task that holds its request will end. One that has outrun its estimate gets a part of its risk.
fn end_of(task: TaskId, trust: Trust, view: &View<'_>) -> At {
    let (known, now) = (view.task(task), view.now());
    let Some(placement) = known.placement() else { return At::sure(now) };
    let (seconds, machine) = (known.stay_on(&placement) * trust.bias, placement.first());
    let awaited = || (known.start().unwrap_or(now) + known.transfer_time(machine)).max(now);
    let began = Internals::of(view).began(task).unwrap_or_else(awaited);
    let late = (began + seconds * (1.0 + trust.spread)).max(now + (now - began) * trust.spread / 4.0);
    let left = (began + seconds * (1.0 - trust.spread).max(0.0)).max(now);
    At { time: (began + seconds).max(left.midpoint(late).min(late)), late }
}

impl<'a> Situation<'a> {
    /// None if there is too much of something, a task fits on no one machine, or the cluster has rules that hold tasks back.
    pub(crate) fn of(view: &View<'a>, trust: Trust, follower: Option<&Follower>) -> Option<Self> {
        let (internals, now) = (Internals::of(view), view.now());
        let cluster = &**internals.cluster();
        if internals.live_count() > MAX_TASKS || cluster.rules().bind() {
            return None;
        }
        let kind_of = |sample: MachineId, quota: usize| {
            let spec = cluster.spec(sample);
            let (boot, price) =
                (spec.power.boot_time.unwrap_or(0.0), spec.power.price_per_hour.unwrap_or(0.0) / 3600.0);
            Kind {
                sample,
                capacity: spec.bookable(view.machine(sample).sharing()),
                bandwidth: spec.bandwidth,
                boot,
                terms: spec.rental,
                price,
                quota,
            }
        };
        let mut kinds =
            Vec::from_iter(internals.rented_types().iter().map(|kind| kind_of(kind.sample, kind.free.len())));
        let (mut owned, mut present) = (HashMap::new(), Vec::new());
        let is_there = |machine: &MachineView<'_>| {
            machine.is_up() || machine.is_for_rent() && machine.power() == PowerState::Booting
        };
        for machine in view.machines().filter(is_there).take(MAX_PRESENT + 1) {
            let id = machine.id();
            let kind = internals.rented_type(id).unwrap_or_else(|| {
                *owned
                    .entry((cluster.spec_index(id), cluster.attributes(id), internals.has_typed_times().then_some(id)))
                    .or_insert_with(|| {
                        kinds.push(kind_of(id, 0));
                        kinds.len() - 1
                    })
            });
            let from = machine.rented_since().unwrap_or(now);
            let ready = if machine.power() == PowerState::On { now } else { now.max(from + machine.boot_time()) };
            let held = |task: TaskId| {
                Some((
                    task,
                    end_of(task, trust, view),
                    internals.demand(task).share_on(&*view.task(task).placement()?, id),
                ))
            };
            present.push(Present {
                machine: id,
                kind,
                from,
                ready,
                running: machine.tasks().filter_map(|task| held(task.id())).collect(),
            });
        }
        if present.len() > MAX_PRESENT || kinds.len() > MAX_KINDS {
            return None;
        }
        let ways = kinds
            .iter()
            .flat_map(|from| kinds.iter().map(|to| cluster.way(Origin::Machine(from.sample), to.sample)))
            .collect();
        let mut situation = Self { cluster, now, kinds, present, nodes: Vec::new(), ways };
        let mut has_any = Vec::from_iter(situation.kinds.iter().map(|kind| kind.quota > 0));
        situation.present.iter().for_each(|own| has_any[own.kind] = true);
        let mut positions = BTreeMap::new();
        for task in unplaced(view) {
            let mut node = situation.node(task, &positions, trust, view)?;
            node.seconds.iter_mut().zip(&has_any).filter(|(_, any)| !**any).for_each(|(own, _)| own.0 = f64::INFINITY);
            node.seconds[node.fastest()].0.is_finite().then_some(())?;
            node.sent =
                follower.and_then(|it| it.sent(task)).and_then(|(to, since)| Some((situation.position(to)?, since)));
            let at = situation.nodes.len();
            node.parents.iter().for_each(|&(parent, size)| situation.nodes[parent].children.push((at, size)));
            positions.insert(task, at);
            situation.nodes.push(node);
        }
        Some(situation)
    }

    /// That of a machine among the present ones.
    pub(crate) fn position(&self, machine: MachineId) -> Option<usize> {
        self.present.binary_search_by_key(&machine, |own| own.machine).ok()
    }

    fn node(&self, id: TaskId, positions: &BTreeMap<TaskId, usize>, trust: Trust, view: &View<'_>) -> Option<Node> {
        let (internals, task) = (Internals::of(view), view.task(id));
        let demand =
            Some(internals.demand(id)).filter(|demand| demand.may_be_whole() && task.suspended_on().is_none())?;
        let on = |kind: &Kind| {
            let fits = kind.capacity.covers(&demand.total)
                && (demand.scope == Scope::ANYWHERE || internals.allows(demand.scope, kind.sample));
            let seconds = task.stay_on(&kind.sample.into()) * trust.bias;
            // An eviction costs a boot and the task's time, and is reckoned with once it is a tenth likely.
            let chance =
                kind.terms.and_then(|terms| terms.eviction_mtbf).map_or(0.0, |mtbf| (seconds / mtbf).min(50.0));
            let again = (kind.boot + seconds) * (10.0 * chance).sqrt().min(1.0 + 2.0 * chance);
            if fits {
                (seconds * libm::exp(chance / 2.0), libm::hypot(trust.spread * seconds, again))
            } else {
                (f64::INFINITY, 0.0)
            }
        };
        let size = |size: f64| if internals.moves_data() { size } else { 0.0 };
        let input = (size(task.input_size()) > 0.0).then(|| Data {
            origin: internals.input_origin(id),
            parent: None,
            holder: None,
            ready: At::sure(task.submit()),
            size: task.input_size(),
        });
        let (mut parents, mut data) = (Vec::new(), Vec::from_iter(input));
        for edge in internals.parents(id) {
            let (parent, size) = (view.task(edge.task), size(edge.data));
            let Some(machine) = parent.placement().map(|own| own.first()) else {
                parents.push((*positions.get(&edge.task)?, size));
                continue;
            };
            let ended = internals
                .began(edge.task)
                .zip(parent.work())
                .map(|(began, work)| began + work / view.machine(machine).speed());
            let ready = if parent.state() == Some(State::Finished) {
                At::sure(ended.unwrap_or(self.now).min(self.now))
            } else {
                end_of(edge.task, trust, view)
            };
            let holder = self.position(machine).filter(|_| internals.has_output(machine, edge.task));
            data.push(Data { origin: Origin::Machine(machine), parent: Some(edge.task), holder, ready, size });
        }
        let (seconds, deadline) = (self.kinds.iter().map(on).collect(), task.deadline().unwrap_or(f64::INFINITY));
        Some(Node { id, want: demand.total, seconds, deadline, parents, children: Vec::new(), data, sent: None })
    }

    /// From a machine of one kind to another of a second.
    #[inline]
    pub(crate) fn way(&self, from: usize, to: usize) -> &Way {
        &self.ways[from * self.kinds.len() + to]
    }

    /// The source of the lease at this position, of which the first are the present machines.
    pub(crate) fn source(&self, lease: usize, kind: usize, from: f64) -> Source {
        self.present.get(lease).map_or(Source::New(kind, from), |own| Source::Present(own.machine))
    }
}
