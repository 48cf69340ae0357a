//! What each machine holds, and the indexes over that.

use std::cell::{Cell, OnceCell};

use super::queue::MachineQueue;
use crate::index::{Rooms, Tightest};
use crate::scope::Scopes;
use crate::{Amounts, Cluster, Demand, MachineId, PowerState, Reason, Resource, Scope, Sharing, Span};

/// The changing state of a machine.
#[derive(Debug)]
pub(crate) struct Slot {
    /// The requests of its running tasks. On a time-shared machine they may pass its capacity.
    pub(crate) held: Amounts,
    pub(crate) running: u32,
    pub(crate) queued: u32,
    /// Tasks that will join the queue when their data is there.
    pub(crate) inbound: u32,
    pub(crate) sharing: Sharing,
    pub(crate) up: bool,
    pub(crate) power: PowerState,
    /// A position in `Machines::bookable`.
    bookable: u32,
    pub(super) queue: Option<Box<MachineQueue>>,
}

impl Slot {
    /// Whether no task runs on it or has been sent to it.
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.running + self.queued + self.inbound == 0
    }
}

/// Each index is built when a policy first asks for it, so a policy pays only for those that it uses.
#[derive(Debug)]
pub(crate) struct Machines<'a> {
    cluster: &'a Cluster,
    slots: Vec<Slot>,
    /// For each machine description, what can be booked under space sharing and then under time sharing. Then
    /// comes nothing, for machines that are down, and in a real run what others have left of each machine.
    bookable: Vec<Amounts>,
    pub(crate) tracked: Vec<Resource>,
    pub(crate) scopes: Scopes,
    fastest: OnceCell<Rooms>,
    first: OnceCell<Rooms>,
    tightest: OnceCell<Tightest>,
    empty: OnceCell<Rooms>,
    /// Whether any index of the present room has been built.
    indexed: Cell<bool>,
}

impl<'a> Machines<'a> {
    pub(super) fn new(cluster: &'a Cluster, tracked: Vec<Resource>) -> Self {
        let bookable =
            cluster.specs().iter().flat_map(|spec| [Sharing::Space, Sharing::Time].map(|s| spec.bookable(s)));
        let slot = |machine| {
            let sharing = cluster.spec(machine).sharing;
            let bookable = Self::bookable_index(cluster, machine, sharing);
            Slot {
                held: Amounts::ZERO,
                running: 0,
                queued: 0,
                inbound: 0,
                up: true,
                power: PowerState::On,
                sharing,
                bookable,
                queue: None,
            }
        };
        Self {
            cluster,
            slots: cluster.ids().map(slot).collect(),
            bookable: bookable.chain([Amounts::ZERO]).collect(),
            tracked,
            scopes: Scopes::default(),
            fastest: OnceCell::new(),
            first: OnceCell::new(),
            tightest: OnceCell::new(),
            empty: OnceCell::new(),
            indexed: Cell::new(false),
        }
    }

    pub(super) fn pointed_at(self, cluster: &Cluster) -> Machines<'_> {
        let Self { slots, bookable, tracked, scopes, fastest, first, tightest, empty, indexed, cluster: _ } = self;
        Machines { cluster, slots, bookable, tracked, scopes, fastest, first, tightest, empty, indexed }
    }

    fn bookable_index(cluster: &Cluster, machine: MachineId, sharing: Sharing) -> u32 {
        2 * cluster.spec_index(machine) as u32 + u32::from(sharing == Sharing::Time)
    }

    #[inline]
    pub(crate) fn slot(&self, machine: MachineId) -> &Slot {
        &self.slots[machine.index()]
    }

    #[inline]
    pub(super) fn slot_mut(&mut self, machine: MachineId) -> &mut Slot {
        &mut self.slots[machine.index()]
    }

    /// What the machine offers when it has no task; nothing while it is down.
    #[inline]
    pub(crate) fn bookable(&self, machine: MachineId) -> &Amounts {
        &self.bookable[self.slot(machine).bookable as usize]
    }

    /// What no running task has booked.
    #[inline]
    pub(crate) fn room(&self, machine: MachineId) -> Amounts {
        self.bookable(machine).less(&self.slot(machine).held)
    }

    /// The largest request that can start now. Time sharing oversubscribes everything but GPUs.
    #[inline]
    pub(crate) fn admits(&self, machine: MachineId) -> Amounts {
        let room = self.room(machine);
        if self.slot(machine).sharing == Sharing::Space {
            return room;
        }
        let mut admitted = *self.bookable(machine);
        admitted[Resource::Gpus] = room[Resource::Gpus];
        admitted
    }

    /// Whether a task that takes `share` here can start now.
    #[inline]
    pub(crate) fn can_start(&self, machine: MachineId, share: &Amounts) -> bool {
        let slot = self.slot(machine);
        let mut needed = *share;
        match slot.sharing {
            Sharing::Space => needed += slot.held,
            Sharing::Time => needed[Resource::Gpus] += slot.held[Resource::Gpus],
        }
        self.bookable(machine).covers(&needed)
    }

    /// Books `share` for a task. Returns false if the sum is too large to count, which must end the run.
    #[inline]
    pub(super) fn take(&mut self, machine: MachineId, share: Amounts) -> bool {
        self.change(machine, |slot| {
            slot.held += share;
            slot.running += 1;
        });
        self.slot(machine).held.is_countable()
    }

    #[inline]
    pub(super) fn give_back(&mut self, machine: MachineId, share: Amounts) {
        self.change(machine, |slot| {
            slot.held -= share;
            slot.running -= 1;
        });
    }

    pub(super) fn set_mode(&mut self, machine: MachineId, sharing: Sharing, up: bool) {
        let down = 2 * self.cluster.specs().len() as u32;
        let bookable = if up { Self::bookable_index(self.cluster, machine, sharing) } else { down };
        self.set_bookable(machine, sharing, up, bookable);
    }

    /// Lets tasks book only `left` of a machine that is up, until its mode is next set.
    pub(super) fn restrict(&mut self, machine: MachineId, left: Amounts) {
        let (first, sharing) = (2 * self.cluster.specs().len() + 1, self.slot(machine).sharing);
        // The indexes must let go of the old entry before it is overwritten.
        self.set_mode(machine, sharing, false);
        self.bookable.resize(first + self.slots.len(), Amounts::ZERO);
        self.bookable[first + machine.index()] = left;
        self.set_bookable(machine, sharing, true, (first + machine.index()) as u32);
    }

    fn set_bookable(&mut self, machine: MachineId, sharing: Sharing, up: bool, bookable: u32) {
        self.change(machine, |slot| (slot.sharing, slot.up, slot.bookable) = (sharing, up, bookable));
        if let Some(empty) = self.empty.get_mut() {
            empty.set(machine, &self.bookable[bookable as usize]);
        }
    }

    #[inline]
    fn change(&mut self, machine: MachineId, change: impl FnOnce(&mut Slot)) {
        let before = self.tightest.get().map(|_| self.room(machine));
        change(self.slot_mut(machine));
        if self.indexed.get() {
            self.reindex(machine, before);
        }
    }

    fn reindex(&mut self, machine: MachineId, before: Option<Amounts>) {
        let room = self.room(machine);
        for rooms in [self.fastest.get_mut(), self.first.get_mut()].into_iter().flatten() {
            rooms.set(machine, &room);
        }
        if let (Some(tightest), Some(before)) = (self.tightest.get_mut(), before) {
            tightest.remove(machine, &before);
            tightest.insert(machine, room);
        }
    }

    fn index(&self, order: Vec<MachineId>) -> Rooms {
        self.indexed.set(true);
        self.rooms(order, |machine| self.room(machine))
    }

    /// An index that knows this run's resources and scopes.
    pub(crate) fn rooms(&self, order: Vec<MachineId>, room: impl Fn(MachineId) -> Amounts) -> Rooms {
        Rooms::new(order, &self.tracked, room).knowing(&self.scopes)
    }

    #[inline]
    pub(crate) fn fastest(&self) -> &Rooms {
        self.fastest.get_or_init(|| self.index(self.cluster.fastest_first()))
    }

    #[inline]
    pub(crate) fn first(&self) -> &Rooms {
        self.first.get_or_init(|| self.index(self.cluster.ids().collect()))
    }

    pub(crate) fn tightest(&self) -> &Tightest {
        self.tightest.get_or_init(|| {
            self.indexed.set(true);
            let mut tightest = Tightest::default();
            self.cluster.ids().for_each(|machine| tightest.insert(machine, self.room(machine)));
            tightest
        })
    }

    /// What each machine offers when it has no task, in file order.
    pub(crate) fn empty(&self) -> &Rooms {
        self.empty.get_or_init(|| self.rooms(self.cluster.ids().collect(), |machine| *self.bookable(machine)))
    }

    /// What the machine offers when it is up and has no task.
    pub(crate) fn nominal(&self, machine: MachineId) -> &Amounts {
        &self.bookable[Self::bookable_index(self.cluster, machine, self.slot(machine).sharing) as usize]
    }
}

/// Why even the `empty` cluster cannot serve `demand`.
pub(super) fn misfit(empty: &Rooms, demand: &Demand) -> Option<Reason> {
    if empty.place(demand).is_some() {
        return None;
    }
    if demand.scope != Scope::ANYWHERE {
        let none = empty.first_in(demand.scope, &Amounts::ZERO).is_none();
        let own = if none { Reason::NoMachineAllowed } else { Reason::TooLargeWhereAllowed };
        return misfit(empty, &demand.within(Scope::ANYWHERE)).or(Some(own));
    }
    let (largest, total) = (empty.largest(), empty.total());
    Some(match (demand.span, largest.shortage(&demand.slice), total.shortage(&demand.total)) {
        (Span::Any, _, Some(resource)) | (Span::Exactly(_), None, Some(resource)) => {
            Reason::LargerThanCluster { resource, asked: demand.total.get(resource), total: total.get(resource) }
        }
        (_, Some(resource), _) => {
            Reason::TooLarge { resource, asked: demand.slice.get(resource), largest: largest.get(resource) }
        }
        (Span::One, None, _) => Reason::NoCombination,
        _ => Reason::TooFewMachines,
    })
}
