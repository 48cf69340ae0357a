//! What each machine holds, and the indexes over that.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use super::queue::MachineQueue;
use crate::index::{Rooms, Tightest};
use crate::scope::Scopes;
use crate::{Amounts, Cluster, MachineId, PowerState, Resource, Sharing, TaskId};

/// The changing state of a machine.
#[derive(Clone, Debug)]
pub(crate) struct MachineState {
    /// The requests of its running tasks, what suspended ones keep, and the parts of cards that are out of reach. On a time-shared machine they may pass its capacity.
    pub(crate) held: Amounts,
    pub(crate) running: u32,
    pub(crate) queued: u32,
    /// Tasks that will join the queue when their data is there.
    pub(crate) inbound: u32,
    pub(crate) suspended: u32,
    pub(crate) sharing: Sharing,
    pub(crate) up: bool,
    pub(crate) power: PowerState,
    /// Whether it is a VM that has a host only while it has tasks.
    pub(crate) is_on_demand: bool,
    /// A position in `Machines::bookable`.
    bookable: u32,
    pub(crate) queue: Option<Box<MachineQueue>>,
}

impl MachineState {
    /// Whether no task runs on it, is suspended on it or has been sent to it.
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.task_count() == 0 && self.suspended == 0
    }

    /// How many tasks run on it or have been sent to it.
    #[inline]
    pub(crate) fn task_count(&self) -> usize {
        (self.running + self.queued + self.inbound) as usize
    }

    pub(super) fn clear_queue(&mut self) {
        (self.queued, self.inbound, self.queue) = (0, 0, None);
    }
}

/// Each index is built when a policy first asks for it, so a policy pays only for those that it uses.
#[derive(Clone, Debug)]
pub(crate) struct Machines {
    cluster: Arc<Cluster>,
    states: Vec<MachineState>,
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
    /// What each machine offers when it is up, and nothing for those that have gone for good. Absent until one has.
    not_gone: Option<Rooms>,
    /// The tasks that wait for each booting machine.
    pub(super) booting: BTreeMap<MachineId, Vec<TaskId>>,
}

impl Machines {
    /// Tasks can book `spare` ticks of cores more than each machine has.
    pub(super) fn new(cluster: Arc<Cluster>, tracked: Vec<Resource>, spare: u64) -> Self {
        let bookable =
            cluster.specs().iter().flat_map(|spec| [Sharing::Space, Sharing::Time].map(|s| spec.bookable(s)));
        let bookable = bookable.map(|own| own.zip(&Amounts::new([spare, 0, 0, 0]), u64::saturating_add));
        let state = |machine| {
            let sharing = cluster.spec(machine).sharing;
            let bookable = Self::bookable_index(&cluster, machine, sharing);
            MachineState {
                held: Amounts::ZERO,
                running: 0,
                queued: 0,
                inbound: 0,
                suspended: 0,
                up: true,
                power: PowerState::On,
                is_on_demand: false,
                sharing,
                bookable,
                queue: None,
            }
        };
        Self {
            states: cluster.ids().map(state).collect(),
            bookable: bookable.chain([Amounts::ZERO]).collect(),
            tracked,
            scopes: Scopes::default(),
            fastest: OnceCell::new(),
            first: OnceCell::new(),
            tightest: OnceCell::new(),
            empty: OnceCell::new(),
            indexed: Cell::new(false),
            not_gone: None,
            booting: BTreeMap::new(),
            cluster,
        }
    }

    fn bookable_index(cluster: &Cluster, machine: MachineId, sharing: Sharing) -> u32 {
        2 * cluster.spec_index(machine) as u32 + u32::from(sharing == Sharing::Time)
    }

    #[inline]
    pub(crate) fn state(&self, machine: MachineId) -> &MachineState {
        &self.states[machine.index()]
    }

    #[inline]
    pub(super) fn state_mut(&mut self, machine: MachineId) -> &mut MachineState {
        &mut self.states[machine.index()]
    }

    /// What the machine offers when it has no task; nothing while it is down.
    #[inline]
    pub(crate) fn bookable(&self, machine: MachineId) -> &Amounts {
        &self.bookable[self.state(machine).bookable as usize]
    }

    /// What no running task has booked.
    #[inline]
    pub(crate) fn room(&self, machine: MachineId) -> Amounts {
        self.bookable(machine).less(&self.state(machine).held)
    }

    /// The largest request that can start now. Time sharing oversubscribes cores, memory and I/O, as far as their sum
    /// can be counted.
    #[inline]
    pub(crate) fn admits(&self, machine: MachineId) -> Amounts {
        let (state, room) = (self.state(machine), self.room(machine));
        match state.sharing {
            Sharing::Space => room,
            Sharing::Time => self.bookable(machine).least(&Amounts::EVERYTHING.less(&state.held)).with_strict(&room),
        }
    }

    /// Whether a task that takes `share` here can start now: whether the machine [admits](Self::admits) it.
    #[inline]
    pub(crate) fn can_start(&self, machine: MachineId, share: &Amounts) -> bool {
        let state = self.state(machine);
        let sum = share.plus(&state.held);
        match state.sharing {
            Sharing::Space => self.bookable(machine).covers(&sum),
            Sharing::Time => self.bookable(machine).covers(&share.with_strict(&sum)) && sum.is_countable(),
        }
    }

    /// Books `share` for a task.
    #[inline]
    pub(super) fn take(&mut self, machine: MachineId, share: Amounts) {
        self.change(machine, |state| {
            state.held += share;
            state.running += 1;
        });
    }

    #[inline]
    pub(super) fn give_back(&mut self, machine: MachineId, share: Amounts) {
        self.change(machine, |state| {
            state.held -= share;
            state.running -= 1;
        });
    }

    /// Books `share` for a suspended task while it `holds` that, and otherwise gives it back.
    pub(super) fn retain(&mut self, machine: MachineId, share: Amounts, holds: bool) {
        self.change(machine, |state| match holds {
            true => (state.held, state.suspended) = (state.held.zip(&share, |a, b| a + b), state.suspended + 1),
            false => (state.held, state.suspended) = (state.held.less(&share), state.suspended - 1),
        });
    }

    /// Changes how much of the machine's GPUs counts as held, though no task has it.
    pub(super) fn hide_gpus(&mut self, machine: MachineId, before: u64, now: u64) {
        self.change(machine, |state| state.held[Resource::Gpus] = state.held[Resource::Gpus] + now - before);
    }

    pub(super) fn set_mode(&mut self, machine: MachineId, sharing: Sharing, up: bool) {
        let down = 2 * self.cluster.specs().len() as u32;
        let bookable = if up { Self::bookable_index(&self.cluster, machine, sharing) } else { down };
        self.set_bookable(machine, sharing, up, bookable);
    }

    /// Lets tasks book only `left` of a machine that is up, until its mode is next set.
    pub(super) fn restrict(&mut self, machine: MachineId, left: Amounts) {
        let (first, sharing) = (2 * self.cluster.specs().len() + 1, self.state(machine).sharing);
        // The indexes must let go of the old entry before it is overwritten.
        self.set_mode(machine, sharing, false);
        self.bookable.resize(first + self.states.len(), Amounts::ZERO);
        self.bookable[first + machine.index()] = left;
        self.set_bookable(machine, sharing, true, (first + machine.index()) as u32);
    }

    fn set_bookable(&mut self, machine: MachineId, sharing: Sharing, up: bool, bookable: u32) {
        self.change(machine, |state| (state.sharing, state.up, state.bookable) = (sharing, up, bookable));
        if let Some(empty) = self.empty.get_mut() {
            empty.set(machine, &self.bookable[bookable as usize]);
        }
    }

    #[inline]
    fn change(&mut self, machine: MachineId, change: impl FnOnce(&mut MachineState)) {
        let before = self.tightest.get().map(|_| self.room(machine));
        change(self.state_mut(machine));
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

    /// Machines that are owned come before those that are rented.
    fn index(&self, mut order: Vec<MachineId>) -> Rooms {
        if self.cluster.has_rented() {
            order.sort_by_key(|&machine| self.cluster.spec(machine).rental.is_some());
        }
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
    pub(super) fn nominal(&self, machine: MachineId) -> &Amounts {
        &self.bookable[Self::bookable_index(&self.cluster, machine, self.state(machine).sharing) as usize]
    }

    /// What the machine offers when it is up; nothing if it has gone for good.
    #[inline(always)]
    pub(crate) fn capacity_when_up(&self, machine: MachineId) -> Amounts {
        let is_gone = self.not_gone.as_ref().is_some_and(|rooms| rooms.get(machine) == Amounts::ZERO);
        if is_gone { Amounts::ZERO } else { *self.nominal(machine) }
    }

    /// The machine has gone for good. Returns what the others offer when they are up and shared as at first.
    pub(super) fn retire(&mut self, machine: MachineId) -> &Rooms {
        let at_first = |machine| {
            self.bookable[Self::bookable_index(&self.cluster, machine, self.cluster.spec(machine).sharing) as usize]
        };
        let rooms = self.not_gone.take().unwrap_or_else(|| self.rooms(self.cluster.ids().collect(), at_first));
        let rooms = self.not_gone.insert(rooms);
        rooms.set(machine, &Amounts::ZERO);
        rooms
    }
}
