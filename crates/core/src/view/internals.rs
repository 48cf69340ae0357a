//! The view as the built-in policies use it.

use std::cell::RefMut;
use std::sync::Arc;

use crate::index::Rooms;
use crate::tasks::Stage;
use crate::{
    Amounts, Availability, Cluster, Demand, Edge, HostId, Interruptions, Job, Lease, Ledger, MachineId, Members,
    Origin, PastTask, Preemption, Prefer, Quota, RentedType, Reserved, Resource, ResourceNames, Scope, Series, State,
    Suiting, Tariff, TaskId, Timeline, View,
};

/// The view in exact integers, with its indexes, for the built-in policies. It shows no more than [`View`] does, and
/// is no part of the promised API.
#[derive(Clone, Copy)]
pub struct Internals<'a> {
    ledger: &'a Ledger,
}

impl<'a> Internals<'a> {
    /// The internals of `view`.
    #[inline]
    pub fn of(view: &View<'a>) -> Self {
        Self { ledger: view.ledger }
    }

    /// The machines' descriptions.
    #[inline]
    pub fn cluster(&self) -> &'a Arc<Cluster> {
        &self.ledger.cluster
    }

    /// The named resources that tasks ask for.
    pub fn resource_names(&self) -> &'a ResourceNames {
        self.ledger.workload.resource_names()
    }

    /// The room over time, `count` times over: once for each reservation that the policy holds. Give it back before
    /// the decision is returned.
    pub fn availability(&self, count: usize) -> RefMut<'a, [Availability]> {
        self.ledger.availability(count)
    }

    /// The tasks that finished in earlier runs, oldest first.
    pub fn past_tasks(&self) -> &'a [PastTask] {
        self.ledger.workload.past_tasks()
    }

    /// What the task needs.
    #[inline]
    pub fn demand(&self, task: TaskId) -> &'a Demand {
        self.ledger.demand(task)
    }

    /// What the task needs in order to start, which for a suspended one is only what it gave up.
    #[inline]
    pub fn need(&self, task: TaskId) -> Demand {
        let demand = *self.demand(task);
        if self.ledger.suspended_on(task).is_none() {
            return demand;
        }
        let [total, slice] = [demand.total, demand.slice].map(|amounts| Preemption::Suspend.frees(&amounts));
        Demand { total, slice, ..demand }
    }

    /// Whether the task could be preempted once it runs.
    #[inline]
    pub fn is_preemptible(&self, task: TaskId) -> bool {
        self.ledger.is_preemptible(task)
    }

    /// The task as a batch system sees it.
    pub fn job(&self, task: TaskId) -> Job<'a> {
        self.ledger.workload.job(task)
    }

    /// Tasks for which this is the same have one user, account, QOS, reservation and partition.
    #[inline]
    pub fn job_class(&self, task: TaskId) -> [u32; 5] {
        self.ledger.workload.job_class(task)
    }

    /// A small number that is the same for the tasks of one user; 0 for those without any.
    #[inline]
    pub fn user_number(&self, task: TaskId) -> usize {
        self.ledger.workload.users().symbol(task).map_or(0, |symbol| symbol + 1)
    }

    /// The run's clock.
    pub fn timeline(&self) -> &'a Timeline {
        &self.ledger.timeline
    }

    /// The limit that keeps the task from starting now. One on the number of jobs goes first.
    #[inline]
    pub fn limit_in_way(&self, task: TaskId) -> Option<Quota> {
        self.ledger.limit_in_way(task)
    }

    /// At least the largest request that the limits allow a task of this one's [class](Self::job_class) now.
    #[inline]
    pub fn headroom(&self, task: TaskId) -> Amounts {
        self.ledger.headroom(task)
    }

    /// Why the cluster's rules hold the task back, if they do.
    pub fn held_for(&self, task: TaskId) -> Option<&'static str> {
        self.ledger.held_for(task)
    }

    /// The same for a pod that its own rules hold back, in words.
    pub fn pod_held_for(&self, task: TaskId) -> Option<String> {
        self.ledger.pod_held_for(task)
    }

    /// The machines that suit the task, if it is a pod.
    #[inline]
    pub fn suiting(&self, task: TaskId) -> Option<Suiting<'a>> {
        self.ledger.suiting(task)
    }

    /// Whether tasks are pods, and so may not go where they are sent.
    pub fn has_pods(&self) -> bool {
        self.ledger.occupancy().is_some()
    }

    /// What is left of each card of the machine that is partly in use.
    pub fn card_remainders(&self, machine: MachineId) -> impl Iterator<Item = u64> + use<'a> {
        self.ledger.card_remainders(machine)
    }

    /// The reservations that have not ended, by beginning.
    pub fn reservations(&self) -> impl Iterator<Item = &'a Reserved> + Clone + use<'a> {
        self.ledger.reservations()
    }

    /// The reservation in which the task is to run.
    #[inline]
    pub fn own_reservation(&self, task: TaskId) -> Option<&'a Reserved> {
        self.ledger.own_reservation(task)
    }

    /// Whether a reservation keeps the task from starting on the machine now.
    #[inline]
    pub fn is_reserved_against(&self, task: TaskId, machine: MachineId) -> bool {
        self.ledger.is_reserved_against(task, machine)
    }

    /// The sizes of the VMs that are on a host or on their way to it.
    pub fn taken_of(&self, host: HostId) -> &'a Amounts {
        &self.ledger.hosting.hosts[host.index()].taken
    }

    /// Whether the task lasts as long on any machine under any load.
    pub fn is_service(&self, task: TaskId) -> bool {
        self.ledger.workload.is_service(task)
    }

    /// How tasks are stopped and taken up again.
    pub fn interruptions(&self) -> Interruptions {
        self.ledger.rules.interruptions
    }

    /// The seconds for which the task holds its request before it goes on.
    #[inline]
    pub fn restore_time(&self, task: TaskId) -> f64 {
        self.ledger.restore_time(task)
    }

    /// How many segments of the task have ended.
    pub fn segment_count(&self, task: TaskId) -> usize {
        let has_last = matches!(self.ledger.tasks.stage(task), Stage::Over(_)) && self.ledger.placement(task).is_some();
        self.ledger.earlier_count(task) + usize::from(has_last)
    }

    /// What tasks hold of a machine. Under time sharing that may be more than it has.
    #[inline]
    pub fn held(&self, machine: MachineId) -> &'a Amounts {
        &self.ledger.machines.state(machine).held
    }

    /// Whether the machine is in the scope, which is that of some [`Demand`].
    #[inline]
    pub fn allows(&self, scope: Scope, machine: MachineId) -> bool {
        self.ledger.machines.scopes.allows(scope, machine)
    }

    /// The machines of a scope; `None` if they are all.
    pub fn members(&self, scope: Scope) -> Option<Members> {
        self.ledger.machines.scopes.members(scope)
    }

    /// An index of a policy's own over all machines in `order`, which keeps to the scopes of this run.
    pub fn index(&self, order: Vec<MachineId>, room: impl Fn(MachineId) -> Amounts) -> Rooms {
        self.ledger.machines.rooms(order, room)
    }

    /// The edges from the task's parents, with their data.
    #[inline]
    pub fn parents(&self, task: TaskId) -> &'a [Edge] {
        self.ledger.workload.parents(task)
    }

    /// The edges to the task's children, with their data.
    #[inline]
    pub fn children(&self, task: TaskId) -> &'a [Edge] {
        self.ledger.workload.children(task)
    }

    /// Whether any task has a run time per machine type, so that a faster machine need not be the quicker one.
    #[inline]
    pub fn has_typed_times(&self) -> bool {
        self.ledger.run_times.are_typed()
    }

    /// Whether any data can take time to move in this run.
    #[inline]
    pub fn moves_data(&self) -> bool {
        self.ledger.moves_data()
    }

    /// Whether the task has been sent to a machine, whose queue it joins once its data is there.
    pub fn is_inbound(&self, task: TaskId) -> bool {
        self.ledger.tasks.stage(task) == Stage::Inbound
    }

    /// The tasks in the machine's queue, oldest first.
    pub fn queue(&self, machine: MachineId) -> Vec<TaskId> {
        self.ledger.machines.state(machine).queue.iter().flat_map(|queue| queue.tasks()).collect()
    }

    /// What the machine offers when it is up; nothing if it has gone for good.
    pub fn capacity_when_up(&self, machine: MachineId) -> Amounts {
        self.ledger.machines.capacity_when_up(machine)
    }

    /// How many tasks have been announced and are not over.
    pub fn live_count(&self) -> usize {
        self.ledger.counts.live
    }

    /// The types of machines for rent; none if there are none, or the engine does not rent.
    #[inline]
    pub fn rented_types(&self) -> &'a [RentedType] {
        &self.ledger.renting.types
    }

    /// The position of the machine's type among those.
    #[inline]
    pub fn rented_type(&self, machine: MachineId) -> Option<usize> {
        self.ledger.rented_type(machine)
    }

    /// What is charged for each kWh of the machine, on the run's clock.
    pub fn tariff(&self, machine: MachineId, tariff: Tariff) -> Option<&'a Series> {
        self.ledger.tariffs.at(self.ledger.cluster.site(machine), tariff)
    }

    /// What the data that has been sent costs, with the leases that are over or have had notice.
    pub fn spent(&self) -> f64 {
        let bill = |lease: &Lease| {
            self.ledger
                .view()
                .machine(lease.machine)
                .bill(lease.until.min(lease.eviction.unwrap_or(lease.until)) - lease.from)
        };
        let history = &self.ledger.history;
        history.data_cost + history.leases.iter().filter_map(bill).filter(|bill| bill.is_finite()).sum::<f64>()
    }

    /// Whether the task's estimate is one of those that are assumed to be exact, with no error added.
    pub fn has_exact_estimate(&self, task: TaskId) -> bool {
        self.ledger.estimates.is_exact(&self.ledger.workload, task)
    }

    /// Where the task's input lies.
    pub fn input_origin(&self, task: TaskId) -> Origin {
        self.ledger.input_origin(task)
    }

    /// Whether a parent's data is on the machine because it ran there, under the present lease.
    pub fn has_output(&self, machine: MachineId, parent: TaskId) -> bool {
        self.ledger.placement(parent).is_some() && self.ledger.sender(parent, machine).is_none()
    }

    /// When the task began to run, once its data was there, if it runs or has finished.
    pub fn began(&self, task: TaskId) -> Option<f64> {
        matches!(self.ledger.tasks.stage(task), Stage::Running | Stage::Over(State::Finished))
            .then(|| self.ledger.tasks.get(task).start)
    }

    /// Tasks for which this is the same are one job, as far as budgets go.
    pub fn job_position(&self, task: TaskId) -> usize {
        self.ledger.workload.job_position(task)
    }

    /// Whether no task runs on the machine, is suspended on it or has been sent to it.
    #[inline]
    pub fn is_idle(&self, machine: MachineId) -> bool {
        self.ledger.machines.state(machine).is_idle()
    }

    /// Whether the engine turns off machines that stay idle.
    pub fn powers_off_idle(&self) -> bool {
        self.ledger.rules.watch_idle
    }

    /// Whether the engine can turn machines off and boot them.
    pub fn switches_power(&self) -> bool {
        self.ledger.rules.switches_power
    }

    /// Whether machines can go down in this run.
    #[inline]
    pub fn can_lose_machines(&self) -> bool {
        self.ledger.rules.retries.is_some()
    }

    /// Whether the task is ready and has not been placed.
    #[inline]
    pub fn is_ready(&self, task: TaskId) -> bool {
        self.ledger.tasks.stage(task) == Stage::Ready
    }

    /// The resources that can run short in this run.
    pub fn tracked(&self) -> &'a [Resource] {
        &self.ledger.machines.tracked
    }

    /// What the machine offers when it has no task.
    #[inline]
    pub fn bookable(&self, machine: MachineId) -> &'a Amounts {
        self.ledger.machines.bookable(machine)
    }

    /// What no running task has asked for on a machine.
    #[inline]
    pub fn room(&self, machine: MachineId) -> Amounts {
        self.ledger.machines.room(machine)
    }

    /// The room on the machines now: fastest first if that is preferred, and otherwise in file order.
    #[inline]
    pub fn rooms(&self, prefer: Prefer) -> &'a Rooms {
        if prefer == Prefer::Fastest { self.ledger.machines.fastest() } else { self.ledger.machines.first() }
    }

    /// What each machine offers when it has no task, in file order. One that is down offers nothing.
    #[inline]
    pub fn empty(&self) -> &'a Rooms {
        self.ledger.machines.empty()
    }
}
