//! A machine, as a policy sees it.

use super::TaskView;
use crate::{Amounts, Cluster, HostId, Ledger, MachineId, PowerState, Resource, Sharing, Tariff, TaskId};

pub(super) fn speeds(cluster: &Cluster, machine: MachineId) -> Vec<f64> {
    let lower = cluster.attributes(machine).levels.iter().map(|level| level.speed);
    [cluster.spec(machine).speed].into_iter().chain(lower).collect()
}

/// What is known of a machine.
#[derive(Clone, Copy)]
pub struct MachineView<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) id: MachineId,
}

impl<'a> MachineView<'a> {
    /// Its id.
    #[inline]
    pub fn id(&self) -> MachineId {
        self.id
    }

    /// Its name in the cluster.
    pub fn name(&self) -> &'a str {
        self.ledger.cluster.name(self.id)
    }

    /// The work that it does per second.
    #[inline]
    pub fn speed(&self) -> f64 {
        self.ledger.cluster.spec(self.id).speed
    }

    /// How it is shared now.
    #[inline]
    pub fn sharing(&self) -> Sharing {
        self.ledger.sharing(self.id)
    }

    /// Whether a policy may set its sharing while it is idle.
    pub fn is_switchable(&self) -> bool {
        self.ledger.cluster.spec(self.id).switchable
    }

    /// How much it has; infinite if there is no limit.
    pub fn capacity(&self, resource: Resource) -> f64 {
        self.ledger.cluster.spec(self.id).capacity.get(resource)
    }

    /// How much no running task has asked for; infinite if there is no limit. Of the GPUs that are partly in use, only the
    /// emptiest counts, since a task cannot have its part from two.
    pub fn free(&self, resource: Resource) -> f64 {
        let limited = self.capacity(resource).is_finite();
        if limited { self.ledger.machines.room(self.id).get(resource) } else { f64::INFINITY }
    }

    /// How much will be free at `time`, if the tasks that it runs now end when they are expected to and no other starts.
    pub fn free_at(&self, resource: Resource, time: f64) -> f64 {
        if self.capacity(resource).is_infinite() {
            return f64::INFINITY;
        }
        let mut room = *self.ledger.machines.bookable(self.id);
        for task in self.tasks().filter(|task| task.expected_end().is_some_and(|end| end > time)) {
            let share = |placement: &_| self.ledger.demand(task.id).share_on(placement, self.id);
            room = room.less(&task.placement().as_deref().map_or(Amounts::ZERO, share));
        }
        for (task, placement) in
            self.ledger.suspended().filter_map(|task| Some((task, self.ledger.suspended_on(task)?)))
        {
            let retained = self.ledger.retained(task, placement);
            room = retained
                .iter()
                .filter(|(machine, _)| *machine == self.id)
                .fold(room, |room, (_, share)| room.less(share));
        }
        room.get(resource)
    }

    /// The tasks that run or wait on it, in file order. Those that wait have no [start](TaskView::start).
    pub fn tasks(&self) -> impl ExactSizeIterator<Item = TaskView<'a>> + use<'a> {
        let ledger = self.ledger;
        ledger.tasks_on(self.id).into_iter().map(move |id| TaskView { ledger, id })
    }

    /// The name of its host, if it is a VM and has one now.
    pub fn host(&self) -> Option<&'a str> {
        Some(self.ledger.cluster.hosts()?.name(self.host_id()?))
    }

    /// That host.
    #[inline]
    pub fn host_id(&self) -> Option<HostId> {
        self.ledger.residence(self.id).host
    }

    /// The host to which it is being migrated.
    #[inline]
    pub fn migrating_to(&self) -> Option<HostId> {
        self.ledger.hosting.vms.get(self.id.index())?.target
    }

    /// Its full speed, and then that of each lower level. A VM has no levels of its own.
    pub fn speeds(&self) -> Vec<f64> {
        speeds(&self.ledger.cluster, self.id)
    }

    /// The position among [`Self::speeds`] at which it runs.
    pub fn level(&self) -> usize {
        if self.ledger.cluster.hosts().is_some() { 0 } else { self.ledger.level(self.id) }
    }

    /// Its cores that are in use or waited for, up to those that it has. It is as stale as [`Self::load`].
    #[inline]
    pub fn busy_cores(&self) -> f64 {
        self.load(Resource::Cores).min(1.0) * self.capacity(Resource::Cores)
    }

    /// What it costs for each hour that it is not off, if the cluster says.
    pub fn price_per_hour(&self) -> Option<f64> {
        self.ledger.cluster.spec(self.id).power.price_per_hour
    }

    /// Whether it exists only while it is rented.
    #[inline]
    pub fn is_for_rent(&self) -> bool {
        self.ledger.rented_type(self.id).is_some()
    }

    /// Whether `Decision::Rent` is possible for it now.
    #[inline]
    pub fn can_be_rented(&self) -> bool {
        self.ledger.bar_to_renting(self.id).is_none()
    }

    /// When it was rented, while it is.
    #[inline]
    pub fn rented_since(&self) -> Option<f64> {
        self.ledger.lease(self.id).map(|lease| lease.from)
    }

    /// Until when it can be kept at no further cost, while it is rented.
    #[inline]
    pub fn paid_until(&self) -> Option<f64> {
        let from = self.rented_since()?;
        Some(from + self.ledger.cluster.spec(self.id).rental?.billed(self.ledger.now - from))
    }

    /// What a lease of so many seconds costs, if it is for rent and has a price.
    pub fn bill(&self, seconds: f64) -> Option<f64> {
        Some(self.ledger.cluster.spec(self.id).rental?.billed(seconds) / 3600.0 * self.price_per_hour()?)
    }

    /// The mean seconds from renting it to a notice of eviction, if it is a spot machine.
    pub fn eviction_mtbf(&self) -> Option<f64> {
        self.ledger.cluster.spec(self.id).rental?.eviction_mtbf
    }

    /// When it will be evicted, once it has had notice.
    pub fn eviction(&self) -> Option<f64> {
        self.ledger.lease(self.id)?.eviction
    }

    /// The name of its site.
    pub fn site(&self) -> Option<&'a str> {
        Some(&self.ledger.cluster.sites().list()[self.ledger.cluster.site(self.id)?].name)
    }

    /// The mean price of a kWh there from one time to another, if that is known. It is known ahead.
    pub fn electricity_price(&self, from: f64, to: f64) -> Option<f64> {
        Some(self.ledger.tariffs.at(self.ledger.cluster.site(self.id), Tariff::Price)?.mean(from, to))
    }

    /// The same for its grams of CO₂.
    pub fn carbon_intensity(&self, from: f64, to: f64) -> Option<f64> {
        Some(self.ledger.tariffs.at(self.ledger.cluster.site(self.id), Tariff::Carbon)?.mean(from, to))
    }

    /// The MiB/s of its network link; infinite if there is no limit.
    pub fn bandwidth(&self) -> f64 {
        self.ledger.cluster.spec(self.id).bandwidth
    }

    /// The seconds before data begins to flow over that link.
    pub fn latency(&self) -> f64 {
        self.ledger.cluster.spec(self.id).latency
    }

    /// The seconds from off to usable.
    pub fn boot_time(&self) -> f64 {
        self.ledger.cluster.spec(self.id).power.boot_time.unwrap_or(0.0)
    }

    /// How many tasks run on it.
    #[inline]
    pub fn running(&self) -> usize {
        self.ledger.machines.state(self.id).running as usize
    }

    /// How many tasks have been sent to it and wait.
    #[inline]
    pub fn queued(&self) -> usize {
        let state = self.ledger.machines.state(self.id);
        (state.queued + state.inbound) as usize
    }

    /// How many tasks are suspended on it.
    #[inline]
    pub fn suspended(&self) -> usize {
        self.ledger.machines.state(self.id).suspended as usize
    }

    /// Whether it takes tasks: it has joined or been rented, and has not left, failed or been released.
    #[inline]
    pub fn is_up(&self) -> bool {
        self.ledger.machines.state(self.id).up
    }

    /// Whether it is on.
    #[inline]
    pub fn power(&self) -> PowerState {
        self.ledger.machines.state(self.id).power
    }

    /// The watts that it draws when on at its present level, at a use from 0 to 1, if the cluster says.
    pub fn watts(&self, used: f64) -> Option<f64> {
        self.ledger.cluster.power_at(self.id, self.level()).watts(used)
    }

    /// What is in use on it or waits for it, background included, over its capacity; 0 if that is unlimited.
    ///
    /// With periodic reports, this is the last report plus the requests placed since. Of a named resource, it is
    /// always what the running tasks hold now.
    #[inline]
    pub fn load(&self, resource: Resource) -> f64 {
        let spec = self.ledger.cluster.spec(self.id);
        let ticks = match resource {
            Resource::Named(_) => self.ledger.machines.state(self.id).held.ticks_of(resource),
            _ => self.ledger.reading(self.id).ticks[resource.index()].saturating_add(spec.background[resource]),
        };
        match spec.capacity.ticks_of(resource) {
            0 | Amounts::UNLIMITED => 0.0,
            capacity => i64::try_from(ticks).unwrap_or(i64::MAX) as f64 / capacity as i64 as f64,
        }
    }

    /// How many tasks run or wait on it, as stale as [`Self::load`].
    #[inline]
    pub fn connections(&self) -> usize {
        if self.ledger.rules.stale_loads {
            self.ledger.reading(self.id).tasks as usize
        } else {
            self.running() + self.queued()
        }
    }

    /// Whether the task's partition, selectors and tolerations let it run here.
    #[inline(always)]
    pub fn allows(&self, task: TaskId) -> bool {
        self.ledger.machines.scopes.allows(self.ledger.demand(task).scope, self.id)
    }

    /// Whether it allows the task and could run all of it if it had no other, and so may be given it by
    /// `Decision::Enqueue`.
    #[inline(always)]
    pub fn can_hold(&self, task: TaskId) -> bool {
        let demand = self.ledger.demand(task);
        demand.may_be_whole() && self.ledger.machines.bookable(self.id).covers(&demand.total) && self.allows(task)
    }

    /// Whether it allows the task, and the whole of the task's request is free on it now.
    #[inline(always)]
    pub fn has_room(&self, task: TaskId) -> bool {
        let demand = self.ledger.demand(task);
        demand.may_be_whole() && self.ledger.machines.room(self.id).covers(&demand.total) && self.allows(task)
    }

    /// Whether it has room for the task and, if that is a pod, is among the machines that the pod's rules permit now and
    /// that it likes best.
    pub fn suits(&self, task: TaskId) -> bool {
        self.has_room(task) && self.ledger.suiting(task).is_none_or(|suiting| suiting.has(self.id))
    }
}
