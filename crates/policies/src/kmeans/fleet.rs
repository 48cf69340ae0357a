//! The paper's two mappings: from a class to a machine type, and from a task to a machine of that type.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::rc::Rc;

use loadloom_core::index::{Need, Rooms, sortable};
use loadloom_core::{Amounts, Demand, Event, Internals, MachineId, Placement, Resource, Scope, View};

use super::next_tick;
use crate::parts::cap::{ExclusiveUse, capped};
use crate::parts::ranking::affected_machines;

const CAPPED: [Resource; 2] = [Resource::Cores, Resource::Memory];

/// How many machines of a group, from the fullest on, are tried before the emptiest and then the next group.
const TRIES: usize = 256;
/// Added to the cores under the cap and to those that are expected, since an index knows no request for none.
pub(super) const SPARE_TICK: u64 = 1;

/// Machines of one type and about one efficiency.
struct Group {
    machine_type: usize,
    capacity: Amounts,
    /// The cores and memory that may be in use.
    limit: Amounts,
    /// Its machines by the size of what they have left under the cap.
    by_headroom: BTreeSet<(u64, MachineId)>,
    /// A machine of each type for rent among them, the cheapest first.
    for_rent: Vec<MachineId>,
}

impl Group {
    /// The share of a machine's cores plus that of its memory, in ticks of cores.
    fn size(&self, amounts: &Amounts) -> u64 {
        let memory = match self.capacity[Resource::Memory] {
            0 | Amounts::UNLIMITED => 0.0,
            all => amounts[Resource::Memory] as f64 / all as f64,
        };
        amounts[Resource::Cores].saturating_add((memory * self.capacity[Resource::Cores] as f64) as u64)
    }
}

pub(super) struct Fleet {
    /// By type, and the most efficient first.
    groups: Vec<Group>,
    type_names: Vec<String>,
    group_of: Vec<usize>,
    /// By machine: what is left under the cap, by the last poll and the placements since.
    headroom: Vec<Amounts>,
    /// That, with the room that there is of the resources without a cap.
    under_cap: Rooms,
    /// The machines that are up, by the cores among that.
    by_cores: BTreeSet<(u64, MachineId)>,
    pub(super) exclusive: ExclusiveUse,
    period: f64,
    /// The machines that have changed since the last poll, and when the next is.
    changed: BTreeSet<MachineId>,
    next_poll: f64,
}

impl Fleet {
    pub(super) fn new(cap: f64, period: f64, view: &View<'_>) -> Self {
        let cluster = Internals::of(view).cluster();
        let mut members = BTreeMap::<_, Vec<MachineId>>::new();
        for machine in cluster.ids() {
            // Joules per unit of work on a core, in steps of about a tenth. Without power figures, faster is better.
            let spec = cluster.spec(machine);
            let joules = spec.power.watts(1.0).unwrap_or(1.0) / spec.capacity.get(Resource::Cores) / spec.speed;
            members.entry((spec.capacity, joules.to_bits() >> 49)).or_default().push(machine);
        }
        let (group_of, headroom) = (vec![0; cluster.count()], vec![Amounts::ZERO; cluster.count()]);
        let (groups, type_names, changed) = Default::default();
        let mut fleet = Self {
            groups,
            type_names,
            group_of,
            headroom,
            under_cap: Internals::of(view).empty().clone(),
            by_cores: BTreeSet::new(),
            exclusive: ExclusiveUse::new(view),
            period,
            changed,
            next_poll: 0.0,
        };
        for ((capacity, _), machines) in members {
            if fleet.groups.last().is_none_or(|last| last.capacity != capacity) {
                let name = cluster.name(machines[0]);
                fleet.type_names.push(name.strip_suffix("-1").unwrap_or(name).to_owned());
            }
            let machine_type = fleet.type_names.len() - 1;
            let samples = Internals::of(view).rented_types().iter().map(|kind| kind.sample);
            let mut for_rent = Vec::from_iter(samples.filter(|sample| machines.binary_search(sample).is_ok()));
            for_rent.sort_by_key(|&machine| sortable(view.machine(machine).price_per_hour().unwrap_or(0.0)));
            fleet.groups.push(Group {
                machine_type,
                capacity,
                limit: capped(&capacity, cap),
                by_headroom: BTreeSet::new(),
                for_rent,
            });
            for machine in machines {
                fleet.group_of[machine.index()] = fleet.groups.len() - 1;
                fleet.read(machine, view);
            }
        }
        fleet
    }

    pub(super) fn type_names(&self) -> impl Iterator<Item = &str> {
        self.type_names.iter().map(String::as_str)
    }

    pub(super) fn for_rent(&self, group: usize) -> &[MachineId] {
        &self.groups[group].for_rent
    }

    pub(super) fn type_of(&self, machine: MachineId) -> usize {
        self.groups[self.group_of[machine.index()]].machine_type
    }

    /// The groups for a class whose largest task is this: first the types that hold it under the cap, nearest first.
    pub(super) fn route(&self, largest: &Amounts) -> Rc<[usize]> {
        let limited = |group: &Group, resource| {
            Some(group.limit[resource]).filter(|_| group.capacity[resource] != Amounts::UNLIMITED)
        };
        let most = CAPPED
            .map(|resource| self.groups.iter().filter_map(|group| limited(group, resource)).max().unwrap_or(1).max(1));
        let distance = |group: &Group| {
            let gaps = CAPPED.into_iter().zip(most).map(|(resource, most)| {
                (limited(group, resource).unwrap_or(most) as f64 - largest[resource] as f64) / most as f64
            });
            gaps.map(|gap| gap * gap).sum()
        };
        let mut route: Vec<usize> = (0..self.groups.len()).collect();
        route.sort_by_cached_key(|&at| (!self.groups[at].limit.covers(largest), sortable(distance(&self.groups[at]))));
        route.into()
    }

    pub(super) fn fits_under_cap(&self, demand: &Demand, expected: &Amounts, view: &View<'_>) -> bool {
        let holds = |group: &Group| group.capacity.covers(&demand.total) && group.limit.covers(expected);
        if demand.scope == Scope::ANYWHERE {
            return self.groups.iter().any(holds);
        }
        let found = |machine: MachineId| match holds(&self.groups[self.group_of[machine.index()]]) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        Internals::of(view).empty().scan_in(demand.scope, &demand.total, found).is_some()
    }

    /// The most cores that any machine has left under the cap, in ticks.
    pub(super) fn most_headroom(&self) -> u64 {
        self.by_cores.last().map_or(0, |&(cores, _)| cores)
    }

    pub(super) fn under_cap(&self) -> &Rooms {
        &self.under_cap
    }

    /// Whether a machine has a need under the cap, and also has the cores and memory free that such tasks ask for.
    pub(super) fn may_take(&self, need: &Need, scope: Scope, view: &View<'_>) -> bool {
        let takes = |machine: MachineId| {
            let [cores, memory] = CAPPED.map(|resource| Internals::of(view).room(machine)[resource] as f64);
            !self.exclusive.has(machine) && need.estimate <= cores && need.extra <= memory
        };
        self.under_cap.has_several_that(scope, &need.amounts, 1, takes)
    }

    fn reindex(&mut self, machine: MachineId, view: &View<'_>) {
        let (mut room, headroom) = (Internals::of(view).room(machine), &self.headroom[machine.index()]);
        (room[Resource::Cores], room[Resource::Memory]) =
            (headroom[Resource::Cores] + SPARE_TICK, headroom[Resource::Memory]);
        self.under_cap.set(machine, &room);
    }

    /// Whether nothing runs, and no poll will change anything.
    pub(super) fn is_at_rest(&self) -> bool {
        self.exclusive.all_idle() && self.changed.is_empty()
    }

    /// The fullest machine by cores and memory, in the first group of `route` that has one with the request free and the
    /// use under the cap.
    pub(super) fn fullest(
        &self,
        route: &[usize],
        scope: Scope,
        request: &Amounts,
        expected: &Amounts,
        view: &View<'_>,
    ) -> Option<MachineId> {
        let takes = |&machine: &MachineId| {
            !self.exclusive.has(machine)
                && self.headroom[machine.index()].covers(expected)
                && Internals::of(view).room(machine).covers(request)
        };
        route.iter().map(|&at| &self.groups[at]).filter(|group| group.capacity.covers(request)).find_map(|group| {
            let roomy = || {
                group
                    .by_headroom
                    .range((group.size(expected), MachineId::from_index(0))..)
                    .map(|&(_, machine)| machine)
                    .filter(|&machine| Internals::of(view).allows(scope, machine))
            };
            roomy().take(TRIES).chain(roomy().rev().take(TRIES)).find(takes)
        })
    }

    fn set_headroom(&mut self, machine: MachineId, headroom: Amounts, view: &View<'_>) {
        let group = &mut self.groups[self.group_of[machine.index()]];
        let before = std::mem::replace(&mut self.headroom[machine.index()], headroom);
        group.by_headroom.remove(&(group.size(&before), machine));
        self.by_cores.remove(&(before[Resource::Cores], machine));
        if view.machine(machine).is_up() {
            group.by_headroom.insert((group.size(&headroom), machine));
            self.by_cores.insert((headroom[Resource::Cores], machine));
        }
        self.reindex(machine, view);
    }

    fn read(&mut self, machine: MachineId, view: &View<'_>) {
        let (group, mut used) = (&self.groups[self.group_of[machine.index()]], Amounts::ZERO);
        for resource in CAPPED {
            used[resource] = (view.machine(machine).load(resource) * group.capacity[resource] as f64).round() as u64;
        }
        self.set_headroom(machine, group.limit.less(&used), view);
    }

    /// Counts a task that is about to start.
    pub(super) fn book(&mut self, placement: &Placement, expected: &Amounts, alone: bool, view: &View<'_>) {
        for (machine, share) in placement.shares() {
            let part = Amounts::new(expected.0.map(|ticks| (ticks as f64 * share) as u64));
            self.set_headroom(machine, self.headroom[machine.index()].less(&part), view);
        }
        if alone {
            self.exclusive.lock(placement.first());
        }
    }

    pub(super) fn observe(&mut self, event: Event, view: &View<'_>) {
        self.exclusive.observe(event, view);
        if let Event::MachineUp(machine) | Event::MachineDown(machine) = event
            && view.machine(machine).is_for_rent()
        {
            return self.read(machine, view);
        }
        affected_machines(event, view, |machine| {
            if self.changed.is_empty() {
                self.next_poll = next_tick(view.now(), self.period);
            }
            self.changed.insert(machine);
            self.reindex(machine, view);
        });
    }

    /// Reads the machines that have changed, if a poll is due. Returns when the next one that matters is.
    pub(super) fn poll(&mut self, view: &View<'_>) -> Option<f64> {
        // A wake-up can come a rounding error early.
        if view.now() * (1.0 + 1e-12) >= self.next_poll {
            std::mem::take(&mut self.changed).into_iter().for_each(|machine| self.read(machine, view));
        }
        (!self.changed.is_empty()).then_some(self.next_poll)
    }
}
