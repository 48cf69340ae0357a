//! Our autoscaler.
//!
//! - It rents at once, and takes the types on which the waiting work costs least, with their boots and evictions.
//! - Short tasks take turns on a machine whose least bill is far longer than they are.
//! - An idle machine goes when its paid time is over, unless it is a part of the [reserve](super::reserve).

use foldhash::HashMap;
use loadloom_core::{Decision, Demand, Internals, MachineId, MachineSpec, Preemption, View};

use super::Scan;
use super::choice::{Filling, Order};
use super::layout::holds;
use super::pending::Wanted;
use super::reserve::Reserve;

/// Tasks take turns until a machine has work for this part of its least bill.
const TURNS: f64 = 1.0 / 12.0;
/// A small machine is easier to empty, so of two that cost the same for their work, the dearer counts as this power of its price more.
const BULK: f64 = 0.05;
/// With a reserve, scans are at least this part of a boot apart.
const REST: f64 = 1.0 / 30.0;
/// A scan that has looked at more than so many machines is followed by a pause of a second for each so many more, up to the last.
const PAUSE: (usize, f64, f64) = (64, 32.0, 10.0);

#[derive(Clone, Default)]
pub(super) struct Thrifty {
    pub(super) reserve: Reserve,
    /// For the tasks that take turns: until when, and for how many slices, enough has been rented.
    served: HashMap<Demand, (f64, u64)>,
    paused_until: f64,
    /// Whether the policy sends tasks to machines that are not rented, and so has no use for a reserve.
    pub(super) is_bypassed: bool,
}

/// Saves the tasks that would not end before their machine is evicted, where the cluster has checkpoints.
pub(super) fn rescue(machine: MachineId, view: &View<'_>) -> Vec<Decision> {
    let machine = view.machine(machine);
    let doomed = machine
        .tasks()
        .filter(|task| view.preemption() == Preemption::Checkpoint && task.expected_end() > machine.eviction());
    doomed.map(|task| Decision::Preempt(task.id())).collect()
}

fn boot(spec: &MachineSpec) -> f64 {
    spec.power.boot_time.unwrap_or(0.0)
}

/// The seconds for which a machine is expected to be paid, to run one of these tasks.
fn paid_seconds(wanted: &Wanted, machine: MachineId, view: &View<'_>) -> f64 {
    let (spec, sample) = (Internals::of(view).cluster().spec(machine), view.task(wanted.sample));
    let alone =
        if sample.estimate() > 0.0 { sample.estimate_on(machine) * wanted.estimate / sample.estimate() } else { 0.0 };
    let (terms, seconds) = (spec.rental.unwrap_or_default(), boot(spec) + alone);
    // Each eviction starts the task over, or only the boot where it can be saved.
    let at_risk = if view.preemption() == Preemption::Checkpoint { boot(spec) } else { seconds };
    let part = terms.eviction_mtbf.map_or(0.0, |mtbf| (at_risk / mtbf).min(100.0));
    terms.billed(seconds * if part > 0.0 { libm::expm1(part) / part } else { 1.0 })
}

/// The filling that costs least for what its slices would cost on the types that suit them best.
pub(super) fn best_value<'a>(order: &Order<'a>, view: &View<'_>) -> Option<Filling<'a>> {
    let mut fillings = order.fillings();
    if fillings.len() <= 1 {
        return fillings.pop();
    }
    let bill =
        |wanted: &Wanted, filling: &Filling<'_>| (filling.price() + 1e-9) * paid_seconds(wanted, filling.machine, view);
    let least = |wanted: &Wanted| {
        let allowed = fillings.iter().filter(|it| Internals::of(view).allows(wanted.demand.scope, it.machine));
        let each = |it: &Filling<'_>| bill(wanted, it) / holds(wanted, it.spec);
        allowed.map(each).fold(f64::INFINITY, f64::min)
    };
    let least = Vec::from_iter(order.left.iter().map(least));
    let excess = |filling: &Filling<'_>| {
        let cost = filling.slices.iter().map(|&(at, _)| bill(&order.left[at], filling)).fold(0.0, f64::max);
        cost / filling.slices.iter().map(|&(at, count)| least[at] * count as f64).sum::<f64>()
            * libm::pow(filling.price() + 1e-9, BULK)
    };
    fillings
        .into_iter()
        .map(|filling| (excess(&filling), filling))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|best| best.1)
}

impl Thrifty {
    pub(super) fn next_scan(&self, now: f64) -> f64 {
        now.max(self.paused_until)
    }

    pub(super) fn scan(&mut self, scan: &mut Scan<'_>) {
        let (view, mut left) = (scan.view, std::mem::take(&mut scan.left));
        left.retain_mut(|wanted| self.take_turns(wanted, scan));
        let mut order = Order::new(left, scan);
        order.complete(usize::MAX, |order| best_value(order, &view));
        order.rent(scan);
        let boot = self.reserve.boot_time(&view);
        let reserve =
            boot.filter(|_| !self.is_bypassed).map(|boot| self.reserve.choose(boot, scan)).unwrap_or_default();
        for (id, since) in scan.spare() {
            let machine = view.machine(id);
            // Idling for as long as a boot costs what renting it again would.
            let kept = since + boot.filter(|_| self.is_bypassed).unwrap_or(0.0);
            if reserve.contains(&id) {
                scan.has_come(view.now() + machine.boot_time().max(self.reserve.lull(view.now()) / 8.0).max(1.0));
            } else if scan.has_come(kept) && scan.has_come(machine.paid_until().unwrap_or(0.0)) {
                scan.decisions.push(Decision::Release(id));
            }
        }
        let steps = scan.layout.steps + scan.fleet.idle().count();
        let pause = (steps.saturating_sub(PAUSE.0) as f64 / PAUSE.1).min(PAUSE.2);
        self.paused_until = view.now() + pause.max(REST * boot.unwrap_or(0.0));
    }

    /// Thins out tasks that can take turns. Returns whether any machine is to be rented for them now.
    fn take_turns(&mut self, wanted: &mut Wanted, scan: &mut Scan<'_>) -> bool {
        let (view, whole) = (scan.view, u64::from(wanted.demand.slices));
        let of_type = |machine: MachineId| {
            let spec = Internals::of(&view).cluster().spec(machine);
            (spec.rental.unwrap_or_default().billed(0.0) * TURNS, spec)
        };
        let Some((turn, spec)) = view.for_rent().map(|it| of_type(it.id())).min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return false;
        };
        let part = wanted.estimate / spec.speed / turn;
        if part >= 1.0
            || turn < boot(spec).max(1.0)
            || wanted.slices <= whole && !self.served.contains_key(&wanted.demand)
        {
            return true;
        }
        let (until, served) =
            self.served.remove(&wanted.demand).filter(|&(until, _)| !scan.has_come(until)).unwrap_or((0.0, 0));
        let (all, tasks) = (wanted.slices, wanted.slices.saturating_sub(served).div_ceil(whole));
        wanted.slices = (if served > 0 { (tasks as f64 * part).floor() } else { (tasks as f64 * part).ceil().max(1.0) })
            as u64
            * whole;
        let next = if wanted.slices > 0 { (view.now() + boot(spec) + turn, all) } else { (until, served) };
        self.served.insert(wanted.demand, next);
        scan.has_come(next.0);
        wanted.slices > 0
    }
}
