//! The rules of Kubernetes' cluster autoscaler, of Karpenter, and of Slurm's cloud nodes, with their defaults.
//!
//! The first two also empty machines that are little used. A batch task would lose its work by that, so they do it only
//! where the cluster has checkpoints.

use std::collections::BTreeMap;

use loadloom_core::index::sortable;
use loadloom_core::{Amounts, Decision, Internals, MachineId, Preemption, Resource, View};

use super::Scan;
use super::choice::{Filling, Order};
use super::pending::Wanted;

/// The seconds between the cluster autoscaler's scans, and between Karpenter's disruptions.
const POLL: f64 = 10.0;
/// `--scale-down-unneeded-time` and `--scale-down-delay-after-add`.
const UNNEEDED: f64 = 600.0;
const AFTER_GROWTH: f64 = 600.0;
/// `--scale-down-utilization-threshold`.
const LITTLE_USED: f64 = 0.5;
/// Karpenter's batch ends after so many seconds without a new task, or after so many in all.
const BATCH: (f64, f64) = (1.0, 10.0);
/// The share of the nodes that it disrupts at once, and `expireAfter`.
const DISRUPTED: f64 = 0.1;
const EXPIRY: f64 = 720.0 * 3600.0;
/// Slurm's `ResumeRate`, in nodes a minute.
const RESUME_RATE: usize = 300;

/// The first multiple of the poll since the first submit that is not before `time`.
fn poll_from(time: f64, view: &View<'_>) -> f64 {
    let start = Internals::of(view).timeline().start();
    (start + ((time - start) / POLL - 1e-9).ceil() * POLL).max(time)
}

pub(super) fn next_poll(view: &View<'_>) -> f64 {
    poll_from(view.now(), view)
}

/// The share of a machine's cores or memory that is `taken`, and of its GPUs.
fn shares(taken: &Amounts, capacity: &Amounts) -> [f64; 3] {
    let share = |it| if capacity.get(it).is_normal() { taken.get(it) / capacity.get(it) } else { 0.0 };
    [Resource::Cores, Resource::Memory, Resource::Gpus].map(share)
}

/// The machines that run tasks which could all be moved, and that nothing has been laid out on.
fn movable(scan: &Scan<'_>) -> Vec<MachineId> {
    let is_movable = |&id: &MachineId| {
        let machine = scan.view.machine(id);
        !scan.fleet.is_idle(id) && !scan.layout.uses(id) && machine.tasks().all(|task| task.can_be_preempted())
    };
    let all = scan.fleet.up.iter().copied().take_while(|_| scan.view.preemption() == Preemption::Checkpoint);
    all.filter(is_movable).collect()
}

/// Lays a machine's tasks out on others that work and `stay`, if they all fit.
fn fits_elsewhere(machine: MachineId, scan: &mut Scan<'_>, stays: impl Fn(MachineId) -> bool) -> bool {
    let (view, fleet, mut layout) = (scan.view, scan.fleet, scan.layout.clone());
    let allowed = |other| other != machine && view.machine(other).is_up() && !fleet.is_idle(other) && stays(other);
    let fits = !layout.uses(machine)
        && view.machine(machine).tasks().all(|task| {
            let demand = Internals::of(&view).demand(task.id());
            let held = task.placement().map_or(Amounts::ZERO, |placement| demand.share_on(&placement, machine));
            layout.place(
                &mut Wanted { slices: held.quotient(&demand.slice), ..Wanted::like(task.id(), 1, &view) },
                allowed,
            )
        });
    if fits {
        scan.layout = layout;
    }
    fits
}

/// Releases a machine, and stops its tasks so that they go on elsewhere.
fn drain(machine: MachineId, scan: &mut Scan<'_>) {
    scan.decisions.push(Decision::Release(machine));
    scan.decisions.extend(scan.view.machine(machine).tasks().map(|task| Decision::Preempt(task.id())));
}

#[derive(Clone, Default)]
pub(super) struct ClusterAutoscaler {
    last_growth: Option<f64>,
    /// Since when each machine with tasks could have been done without.
    unneeded: BTreeMap<MachineId, f64>,
}

impl ClusterAutoscaler {
    pub(super) fn scan(&mut self, scan: &mut Scan<'_>) {
        let (view, internals) = (scan.view, Internals::of(&scan.view));
        if let Some(order) = least_waste(&Order::new(std::mem::take(&mut scan.left), scan)) {
            order.rent(scan);
            self.last_growth = Some(view.now());
            // It grows one group in each scan.
            scan.has_come(view.now() + POLL);
        }
        let is_little_used = |&machine: &MachineId| {
            let [cores, memory, gpus] = shares(internals.held(machine), internals.bookable(machine));
            (if view.machine(machine).capacity(Resource::Gpus) > 0.0 { gpus } else { cores.max(memory) }) < LITTLE_USED
        };
        let mut unneeded = BTreeMap::new();
        for machine in movable(scan).into_iter().filter(is_little_used) {
            if fits_elsewhere(machine, scan, |other| !unneeded.contains_key(&other)) {
                unneeded.insert(machine, self.unneeded.get(&machine).copied().unwrap_or(view.now()));
            }
        }
        self.unneeded = unneeded;
        let calm = self.last_growth.map_or(0.0, |time| time + AFTER_GROWTH);
        for (machine, since) in scan.spare().into_iter().chain(self.unneeded.clone()) {
            if scan.has_come(poll_from(calm.max(since + UNNEEDED), &view)) {
                drain(machine, scan);
            }
        }
    }
}

/// The machines of one type that leave the smallest share of their cores idle, and then of their memory.
fn least_waste<'a>(order: &Order<'a>) -> Option<Order<'a>> {
    let of_type = |first: Filling<'a>| {
        let (mut order, capacity) = (order.clone(), first.spec.capacity);
        order.complete(usize::MAX, |order| order.fill(first.kind));
        let used = order.picked.iter().map(|(_, taken)| shares(taken, &capacity));
        let used = used.fold([0.0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]]);
        (used.map(|sum| sortable(-(sum / order.picked.len() as f64 * 1e9).round())), order)
    };
    order.fillings().into_iter().map(of_type).min_by_key(|(waste, _)| *waste).map(|(_, order)| order)
}

#[derive(Clone, Default)]
pub(super) struct Karpenter {
    /// When the first and the last task of the batch came.
    batch: Option<(f64, f64)>,
    next_disruption: f64,
}

/// The cheapest type that holds as much as any does of the first tasks.
fn cheapest_fit<'a>(order: &Order<'a>) -> Option<Filling<'a>> {
    let fillings = order.fillings();
    let amount =
        |filling: &Filling<'_>| Vec::from_iter(filling.slices.iter().map(|&(at, count)| (usize::MAX - at, count)));
    let most = fillings.iter().map(amount).max()?;
    fillings.into_iter().filter(|filling| amount(filling) == most).min_by(|a, b| a.price().total_cmp(&b.price()))
}

impl Karpenter {
    pub(super) fn next_scan(&mut self, has_grown: bool, view: &View<'_>) -> f64 {
        if has_grown {
            self.batch = Some((self.batch.map_or(view.now(), |(first, _)| first), view.now()));
        }
        self.batch_end().unwrap_or(f64::INFINITY).min(self.next_disruption).max(view.now())
    }

    fn batch_end(&self) -> Option<f64> {
        self.batch.map(|(first, last)| (last + BATCH.0).min(first + BATCH.1))
    }

    pub(super) fn scan(&mut self, scan: &mut Scan<'_>) {
        let view = scan.view;
        if self.batch_end().is_none_or(|end| scan.has_come(end)) {
            self.batch = None;
            let mut order = Order::new(std::mem::take(&mut scan.left), scan);
            order.complete(usize::MAX, cheapest_fit);
            order.rent(scan);
        }
        if !scan.has_come(self.next_disruption) {
            return;
        }
        self.next_disruption = view.now() + POLL;
        let is_old =
            |&machine: &MachineId| view.machine(machine).rented_since().is_some_and(|time| time + EXPIRY <= view.now());
        scan.decisions.extend(scan.fleet.up.iter().copied().filter(is_old).map(Decision::Release));
        let (budget, mut going) = ((DISRUPTED * scan.fleet.up.len() as f64).ceil() as usize, Vec::new());
        for machine in scan.spare().into_iter().map(|(machine, _)| machine).chain(movable(scan)) {
            if going.len() < budget
                && (fits_elsewhere(machine, scan, |other| !going.contains(&other)) || has_cheaper_fit(machine, scan))
            {
                going.push(machine);
            }
        }
        if !going.is_empty() {
            scan.has_come(self.next_disruption);
        }
        going.into_iter().for_each(|machine| drain(machine, scan));
    }
}

/// Whether a cheaper machine would hold all the tasks of this one.
fn has_cheaper_fit(machine: MachineId, scan: &Scan<'_>) -> bool {
    let (internals, own) = (Internals::of(&scan.view), scan.view.machine(machine));
    let mut cheaper = scan.view.for_rent().filter(|other| other.price_per_hour() < own.price_per_hour());
    !scan.layout.uses(machine)
        && cheaper.any(|other| {
            internals.capacity_when_up(other.id()).covers(internals.held(machine))
                && own.tasks().all(|task| other.allows(task.id()) && internals.demand(task.id()).slices == 1)
        })
}

/// Nodes are taken in the order of the file, and stay unless the replay turns idle machines off.
#[derive(Clone, Default)]
pub(super) struct SlurmCloud {
    /// When the present minute ends, and how many nodes have been resumed in it.
    minute: (f64, usize),
}

impl SlurmCloud {
    pub(super) fn scan(&mut self, scan: &mut Scan<'_>) {
        if scan.left.is_empty() {
            return;
        } else if self.minute.0 <= scan.horizon {
            self.minute = (scan.view.now() + 60.0, 0);
        }
        let mut order = Order::new(std::mem::take(&mut scan.left), scan);
        order.complete(RESUME_RATE - self.minute.1, |order| order.fillings().into_iter().next());
        self.minute.1 += order.picked.len();
        if self.minute.1 == RESUME_RATE {
            scan.has_come(self.minute.0);
        }
        order.rent(scan);
    }
}
