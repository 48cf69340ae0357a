//! Our autoscaler.
//!
//! - It rents at once, and takes the types on which the waiting work costs least, with their boots and evictions.
//! - Short tasks take turns on a machine whose least bill is far longer than they are.
//! - An idle machine goes when its paid time is over, unless it is a part of the reserve.
//! - The reserve is room for the tasks that may come next, going by the last ones. Room for a task is kept, or rented ahead,
//!   where the waits that this saves are worth its price.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use loadloom_core::{Decision, Demand, Internals, MachineId, MachineSpec, Preemption, TaskId, View};

use super::Scan;
use super::choice::{Filling, Order};
use super::layout::takes;
use super::pending::Wanted;

pub(super) fn knob(name: &str, default: f64) -> f64 {
    thread_local!(static ALL: HashMap<String, f64> = std::env::vars().filter_map(|(k, v)| Some((k, v.parse().ok()?))).collect());
    ALL.with(|all| all.get(name).copied().unwrap_or(default))
}

/// Tasks take turns until a machine has work for this part of its least bill.
const TURNS: f64 = 1.0 / 12.0;
/// How many arrivals are remembered. There is no reserve before there have been so many.
const REMEMBERED: usize = 32;
/// A scan that has looked at more than so many machines is followed by a pause of a second for each so many more, up to the last.
const PAUSE: (usize, f64, f64) = (64, 32.0, 10.0);

#[derive(Clone, Default)]
pub(super) struct Thrifty {
    /// The last tasks to become ready, oldest first; one for each instant.
    arrivals: VecDeque<(f64, TaskId)>,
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
fn best_value<'a>(order: &Order<'a>, view: &View<'_>) -> Option<Filling<'a>> {
    let mut fillings = order.fillings();
    if fillings.len() <= 1 {
        return fillings.pop();
    }
    let bill =
        |wanted: &Wanted, filling: &Filling<'_>| (filling.price() + 1e-9) * paid_seconds(wanted, filling.machine, view);
    let least = |wanted: &Wanted| {
        let many = Wanted { slices: u64::MAX, each: u64::MAX, ..wanted.clone() };
        let allowed = fillings.iter().filter(|it| Internals::of(view).allows(wanted.demand.scope, it.machine));
        let each = |it: &Filling<'_>| bill(wanted, it) / takes(&many, &it.spec.capacity, &Default::default()) as f64;
        allowed.map(each).fold(f64::INFINITY, f64::min)
    };
    let least = Vec::from_iter(order.left.iter().map(least));
    let excess = |filling: &Filling<'_>| {
        let cost = filling.slices.iter().map(|&(at, _)| bill(&order.left[at], filling)).fold(0.0, f64::max);
        cost / filling.slices.iter().map(|&(at, count)| least[at] * count as f64).sum::<f64>()
    };
    fillings
        .into_iter()
        .map(|filling| (excess(&filling), filling))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|best| best.1)
}

impl Thrifty {
    #[inline]
    pub(super) fn note_arrival(&mut self, task: TaskId, now: f64) {
        if self.arrivals.back().is_none_or(|&(time, _)| time < now) {
            if self.arrivals.len() == REMEMBERED {
                self.arrivals.pop_front();
            }
            self.arrivals.push_back((now, task));
        }
    }

    pub(super) fn next_scan(&self, now: f64) -> f64 {
        now.max(self.paused_until)
    }

    pub(super) fn scan(&mut self, scan: &mut Scan<'_>) {
        let (view, mut left) = (scan.view, std::mem::take(&mut scan.left));
        left.retain_mut(|wanted| self.take_turns(wanted, scan));
        let mut order = Order::new(left, scan);
        order.complete(usize::MAX, |order| best_value(order, &view));
        order.rent(scan);
        let is_warm = self.arrivals.len() == REMEMBERED;
        let reserve = if is_warm && !self.is_bypassed { self.reserve(scan) } else { HashSet::default() };
        for (id, since) in scan.spare() {
            let machine = view.machine(id);
            let kept = if is_warm { since + knob("KEEP", 0.5) * machine.boot_time() } else { since };
            if reserve.contains(&id) {
                scan.has_come(
                    view.now() + machine.boot_time().max((view.now() - self.arrivals[REMEMBERED - 1].0) / 8.0),
                );
            } else if scan.has_come(kept) && scan.has_come(machine.paid_until().unwrap_or(0.0)) {
                scan.decisions.push(Decision::Release(id));
            }
        }
        let steps = scan.layout.steps + scan.fleet.idle().count();
        self.paused_until =
            view.now() + (steps.saturating_sub(PAUSE.0) as f64 / PAUSE.1).min(PAUSE.2) * knob("PAUSE", 1.0);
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

    /// The machines of the reserve. It rents what is worth having ahead.
    fn reserve(&self, scan: &mut Scan<'_>) -> HashSet<MachineId> {
        let (view, internals) = (scan.view, Internals::of(&scan.view));
        let Some(sample) =
            internals.rented_types().iter().map(|kind| view.machine(kind.sample)).find(|it| it.boot_time() > 0.0)
        else {
            return HashSet::default();
        };
        // By need: a task, and how many like it come in a second.
        let mut classes = Vec::<(TaskId, f64)>::new();
        for &(time, task) in &self.arrivals {
            let rate = knob("A", 0.2) / (view.now() - time + knob("TAU", 120.0));
            match classes.iter_mut().find(|(other, _)| internals.demand(*other) == internals.demand(task)) {
                Some(class) => class.1 += rate,
                None => classes.push((task, rate)),
            }
        }
        let own_price = |task: TaskId| {
            let (wanted, all) = (
                Wanted { slices: u64::MAX, each: u64::MAX, ..Wanted::like(task, 1, &view) },
                internals.demand(task).slices,
            );
            let on = |machine: MachineId| {
                let each = takes(&wanted, &internals.cluster().spec(machine).capacity, &Default::default());
                view.machine(machine).price_per_hour().unwrap_or(1.0) * f64::from(all) / each as f64
            };
            Some(internals.rented_types().iter().map(|kind| on(kind.sample)).fold(f64::INFINITY, f64::min))
                .filter(|it| it.is_finite())
                .unwrap_or(0.0)
        };
        let mut classes = Vec::from_iter(classes.into_iter().map(|(task, rate)| (own_price(task), task, rate)));
        classes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mean_price = self
            .arrivals
            .iter()
            .filter_map(|&(_, task)| classes.iter().find(|it| internals.demand(it.1) == internals.demand(task)))
            .map(|it| it.0)
            .sum::<f64>()
            / REMEMBERED as f64;
        let worth = knob("C", 10.0) * mean_price * sample.boot_time();
        let (mut reserve, mut passed) = (HashSet::default(), 0.0);
        let total: f64 = classes.iter().map(|it| it.2).sum();
        let mut offers = Vec::new();
        let mut chance = 1.0;
        for count in 1..=knob("MANY", 2.0) as u64 {
            offers
                .extend(classes.iter().map(|&(price, task, rate)| (price * count as f64, task, count, rate * chance)));
            chance *= 1.0 - libm::exp(-total * sample.boot_time() * knob("BURST", 1.0));
        }
        offers.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, task, count, rate) in offers {
            let (mut layout, mut wanted) = (scan.layout.clone(), Wanted::like(task, count, &view));
            let fits = layout.place(&mut wanted, |machine| {
                !scan.fleet.is_idle(machine) || reserve.contains(&machine) || scan.layout.uses(machine)
            });
            let is_free =
                |machine| scan.fleet.is_idle(machine) && !reserve.contains(&machine) && !scan.layout.uses(machine);
            let fits = fits || layout.place(&mut wanted, is_free);
            let more = Vec::from_iter(
                scan.fleet.idle().map(|it| it.0).filter(|&machine| is_free(machine) && layout.uses(machine)),
            );
            scan.layout.steps = layout.steps;
            let mut order = Order::new(Vec::from_iter((!fits).then_some(wanted)), scan);
            order.complete(usize::MAX, |order| best_value(order, &view));
            let price = |machine| view.machine(machine).price_per_hour().unwrap_or(1.0);
            let ahead: f64 = order.picked.iter().map(|&(kind, _)| price(internals.rented_types()[kind].sample)).sum();
            let cost = more.iter().map(|&machine| price(machine)).sum::<f64>() + knob("AHEAD", 2.0) * ahead;
            if cost > 0.0 && (!order.left.is_empty() || cost > worth * (passed + rate)) {
                passed += rate;
            } else if cost > 0.0 {
                passed = 0.0;
                reserve.extend(more);
                order.picked.iter_mut().for_each(|picked| picked.1 = Default::default());
                order.rent(scan);
            }
        }
        reserve
    }
}
