//! What a policy may know: only what a real cluster could tell it.

mod host;
mod internals;
mod machine;
mod task;

pub use host::HostView;
pub use internals::Internals;
pub use machine::MachineView;
pub use task::TaskView;

use std::ops::ControlFlow;

use crate::{HostId, Ledger, MachineId, Placement, Preemption, Resource, Suiting, TaskId};

/// Which machine to take when several have room. Those that are owned go before those that are rented, and ties to the first in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prefer {
    /// The fastest.
    Fastest,
    /// The first in the file.
    First,
    /// The one with the fewest free cores, then the least free memory.
    Tightest,
}

/// The state of the run, read-only.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(crate) ledger: &'a Ledger,
}

impl<'a> View<'a> {
    #[inline]
    pub(crate) fn new(ledger: &'a Ledger) -> Self {
        Self { ledger }
    }

    /// The time in seconds. The run's clock starts within a second of the first submit.
    #[inline]
    pub fn now(&self) -> f64 {
        self.ledger.now
    }

    /// What becomes of a task that is preempted, if any can be.
    #[inline]
    pub fn preemption(&self) -> Preemption {
        self.ledger.rules.interruptions.preemption
    }

    /// The seconds for which a task holds its request before it goes on from a checkpoint.
    pub fn resume_cost(&self) -> f64 {
        self.ledger.rules.interruptions.resume_cost
    }

    /// A task that an event has named.
    #[inline]
    pub fn task(&self, id: TaskId) -> TaskView<'a> {
        TaskView { ledger: self.ledger, id }
    }

    /// A machine.
    #[inline]
    pub fn machine(&self, id: MachineId) -> MachineView<'a> {
        MachineView { ledger: self.ledger, id }
    }

    /// All machines, in file order.
    pub fn machines(&self) -> impl ExactSizeIterator<Item = MachineView<'a>> + Clone + use<'a> {
        let ledger = self.ledger;
        ledger.cluster.ids().map(move |id| MachineView { ledger, id })
    }

    /// A machine that can be rented now, of each type that has one left.
    pub fn for_rent(&self) -> impl Iterator<Item = MachineView<'a>> + use<'a> {
        let view = *self;
        self.ledger.renting.types.iter().filter_map(move |kind| Some(view.machine(*kind.free.first()?)))
    }

    /// A host.
    #[inline]
    pub fn host(&self, id: HostId) -> HostView<'a> {
        let hosts = self.ledger.cluster.hosts().expect("only a cluster with hosts gives out their ids");
        HostView { ledger: self.ledger, hosts, id }
    }

    /// All hosts, in file order; none if the machines are no VMs.
    pub fn hosts(&self) -> impl ExactSizeIterator<Item = HostView<'a>> + Clone + use<'a> {
        let view = *self;
        (0..self.ledger.hosting.hosts.len()).map(move |at| view.host(HostId::from_index(at)))
    }

    /// The tasks that have been submitted and are not over, in file order.
    pub fn tasks(&self) -> impl ExactSizeIterator<Item = TaskView<'a>> + use<'a> {
        let ledger = self.ledger;
        ledger.live_tasks().into_iter().map(move |id| TaskView { ledger, id })
    }

    /// The resource of the column `resource.NAME`, if any task asks for it.
    pub fn resource(&self, name: &str) -> Option<Resource> {
        self.ledger.workload.resource_names().find(name)
    }

    /// The resources that tasks ask for beyond cores, memory, I/O and GPUs, each with its name.
    pub fn named_resources(&self) -> impl Iterator<Item = (Resource, &'a str)> + use<'a> {
        self.ledger.workload.resource_names().iter()
    }

    /// When and where the task's request will first be free, if the running tasks end when they are expected to and no
    /// other starts. This is the reservation of EASY backfilling. `None` if its machines are down, or suspended tasks hold its room.
    ///
    /// With 4 cores, a task on 3 of them until 100 s, and one on the last until 40 s, a task of 2 cores gets 100 s.
    pub fn earliest_start(&self, task: TaskId) -> Option<(f64, Placement)> {
        let availability = &mut self.ledger.availability(1)[0];
        availability.reserve(task, 0.0, self);
        Some((
            Some(availability.time()).filter(|time| time.is_finite())?,
            availability.then().place(self.ledger.demand(task))?,
        ))
    }

    /// Where the task's request is free right now, on machines that it may use, found through an index.
    ///
    /// A task that may span machines gets one machine if one has room for all of it. A suspended one gets its own. A pod
    /// gets one that [suits](MachineView::suits) it if there is any; to start it on another has it held.
    #[inline]
    pub fn place(&self, task: TaskId, prefer: Prefer) -> Option<Placement> {
        if let Some(own) = self.ledger.suspended_on(task) {
            return self.ledger.has_room_to_resume(task, own).then(|| own.clone());
        }
        let anywhere = Internals::of(self).rooms(prefer).place(self.ledger.demand(task))?;
        if let Some(suiting) = self.ledger.suiting(task) {
            return Some(self.place_pod(task, prefer, &suiting).map_or(anywhere, Placement::from));
        }
        if prefer != Prefer::Tightest || anywhere.single().is_none() {
            return Some(anywhere);
        }
        self.tightest(task, anywhere.first(), |_| true).map(Placement::from)
    }

    #[inline(never)]
    fn place_pod(&self, task: TaskId, prefer: Prefer, suiting: &Suiting<'_>) -> Option<MachineId> {
        let demand = self.ledger.demand(task);
        let suits =
            |machine| if suiting.has(machine) { ControlFlow::Break(machine) } else { ControlFlow::Continue(()) };
        let first = Internals::of(self).rooms(prefer).scan_in(demand.scope, &demand.total, suits)?;
        if prefer != Prefer::Tightest {
            return Some(first);
        }
        self.tightest(task, first, |machine| suiting.has(machine))
    }

    /// The tightest machine for the task that is `allowed`, and is owned or rented `like` another.
    #[inline]
    fn tightest(&self, task: TaskId, like: MachineId, allowed: impl Fn(MachineId) -> bool) -> Option<MachineId> {
        let (machines, demand) = (&self.ledger.machines, self.ledger.demand(task));
        let is_owned = |machine| self.ledger.rented_type(machine).is_none();
        machines.tightest().fitting(demand.total).map(|(machine, _)| machine).find(|&machine| {
            machines.scopes.allows(demand.scope, machine) && is_owned(machine) == is_owned(like) && allowed(machine)
        })
    }
}
