//! A ledger whose tasks are not known in advance.
//!
//! A [`Ledger`] borrows its workload, which keeps the simulator fast. To let the workload grow, this one is pointed at
//! an empty stand-in between uses.

use std::sync::{Arc, LazyLock};

use super::{Estimates, Ledger, MissingEstimates, Rules, limited};
use crate::records::Stage;
use crate::text::Distinct;
use crate::{
    Cluster, Decision, Demand, MachineId, MachineSpec, Precedent, Scope, Shape, TaskId, TaskRow, Timeline, Workload,
    WorkloadError,
};

static STAND_IN: LazyLock<(Arc<Workload>, Arc<Cluster>)> = LazyLock::new(|| {
    let cluster = Cluster::uniform("none", 1, MachineSpec::with_cores(1.0));
    (Arc::default(), Arc::new(cluster.unwrap_or_else(|error| unreachable!("one machine is a cluster: {error}"))))
});

/// A real run on fixed machines, to which independent tasks are added as they come. Its clock is the caller's.
///
/// It forgets nothing. Replace it once its [`size`](Self::size) is far above the number of tasks that are not over.
#[derive(Debug)]
pub struct OpenLedger {
    workload: Arc<Workload>,
    cluster: Arc<Cluster>,
    shapes: Distinct<(Shape, Scope)>,
    /// Absent only while it is lent out.
    parked: Option<Ledger<'static>>,
}

impl OpenLedger {
    /// A run without tasks. Estimates and policies learn from the `precedents`, oldest first.
    pub fn new(cluster: Arc<Cluster>, precedents: Vec<Precedent>) -> Self {
        let workload = Arc::new(Workload::default().with_precedents(precedents).with_their_kinds());
        let mut estimates = Estimates::new(&workload, &cluster, Some(MissingEstimates::Learned), 1.0, 0);
        estimates.recall(&workload);
        let ledger = Ledger::tracking(&workload, &cluster, Timeline::new(&workload, 1.0), estimates, limited(&cluster));
        let parked = Some(ledger.with_rules(Rules { retries: Some(0), ..Rules::default() }).park());
        Self { workload, cluster, shapes: Distinct::default(), parked }
    }

    /// The machines.
    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.cluster
    }

    /// Lends out the ledger.
    pub fn with<T>(&mut self, act: impl FnOnce(&mut Ledger<'_>) -> T) -> T {
        let parked = self.parked.take().unwrap_or_else(|| unreachable!("the ledger comes back from every use"));
        let mut ledger = parked.pointed_at(&self.workload, &self.cluster);
        let result = act(&mut ledger);
        self.parked = Some(ledger.park());
        result
    }

    /// How many tasks and changes of machines it has recorded.
    pub fn size(&self) -> usize {
        self.workload.count() + self.parked.as_ref().map_or(0, |ledger| ledger.records.presence.len())
    }

    /// The scope of the machines that are `allowed`.
    pub fn scope(&mut self, allowed: impl FnMut(MachineId) -> bool) -> Scope {
        self.with(|ledger| ledger.machines.scopes.intern(ledger.cluster, allowed))
    }

    /// Adds a task, which is then to be submitted or adopted. It is never rejected for its size.
    pub fn add(&mut self, row: &TaskRow<'_>, scope: Scope) -> Result<TaskId, WorkloadError> {
        let shape = self.shapes.intern((row.shape, scope));
        let task = Arc::make_mut(&mut self.workload).extend(row, shape)?;
        self.with(|ledger| {
            if shape as usize == ledger.demands.len() {
                ledger.demands.push((Demand::new(&row.shape, limited(ledger.cluster)).within(scope), None));
            }
            ledger.records.add_task();
            ledger.estimates.grow(ledger.workload);
            ledger.open += 1;
        });
        Ok(task)
    }
}

impl Ledger<'_> {
    /// Starts a task that has not been submitted and already runs. The policy hears only that it started. Returns
    /// false, and leaves the task out of the run, if the machine has no room for it.
    pub fn adopt(&mut self, task: TaskId, machine: MachineId) -> bool {
        self.records.get_mut(task).stage = Stage::Ready;
        self.estimates.guess(self.workload, task);
        let started = self.apply(Decision::Start(task, machine.into())).is_ok();
        if started {
            self.known += 1;
        } else {
            self.records.get_mut(task).stage = Stage::Unsubmitted;
        }
        started
    }

    fn park(self) -> Ledger<'static> {
        self.pointed_at(&STAND_IN.0, &STAND_IN.1)
    }

    fn pointed_at<'b>(self, workload: &'b Arc<Workload>, cluster: &'b Arc<Cluster>) -> Ledger<'b> {
        Ledger {
            workload,
            cluster,
            input: (workload, cluster),
            machines: self.machines.pointed_at(cluster),
            timeline: self.timeline,
            run_times: self.run_times,
            now: self.now,
            records: self.records,
            estimates: self.estimates,
            demands: self.demands,
            pins: self.pins,
            unmet: self.unmet,
            inputs: self.inputs,
            transfers: self.transfers,
            forsaken: self.forsaken,
            rules: self.rules,
            monitor: self.monitor,
            outages: self.outages,
            sizer: self.sizer,
            measured: self.measured,
            foreign: self.foreign,
            booting: self.booting,
            power_changes: self.power_changes,
            newly_ready: self.newly_ready,
            retrying: self.retrying,
            is_over: self.is_over,
            freed: self.freed,
            events: self.events,
            taken: self.taken,
            open: self.open,
            known: self.known,
        }
    }
}
