//! Room for the tasks that may come next, going by the last ones.
//!
//! A task that finds room saves the wait for a boot. Room for one or two tasks of each recent size, from the cheapest on, is
//! kept or rented ahead where those savings are worth its price.

use std::collections::VecDeque;

use foldhash::HashSet;
use loadloom_core::{Amounts, Internals, MachineId, TaskId, View};

use super::Scan;
use super::choice::Order;
use super::layout::holds;
use super::pending::Wanted;
use super::thrifty::best_value;

/// How many arrivals are remembered. There is no reserve before there have been so many.
const REMEMBERED: usize = 32;
/// Tasks come in bursts: each one adds the first figure, over its age plus the second, to those expected in a second.
const ECHO: (f64, f64) = (0.3, 300.0);
/// A second of waiting counts as so many times what the machines of a mean task cost in a second.
const WAITING: f64 = 12.0;
/// Renting ahead counts as so many times its price, and more if the least bill is for over so many boots.
const AHEAD: (f64, f64) = (2.0, 4.0);

#[derive(Clone, Default)]
pub(super) struct Reserve {
    /// The last tasks to become ready, oldest first; one for each instant.
    arrivals: VecDeque<(f64, TaskId)>,
}

/// So many tasks like one, with what their room costs for an hour, and how often a second it would be wanted.
#[derive(Clone, Copy)]
struct Guess {
    task: TaskId,
    count: u64,
    price: f64,
    rate: f64,
}

fn price(machine: MachineId, view: &View<'_>) -> f64 {
    view.machine(machine).price_per_hour().unwrap_or(1.0)
}

/// That of the task's share of the type on which it is least.
fn price_of_room(task: TaskId, view: &View<'_>) -> f64 {
    let (internals, wanted) = (Internals::of(view), Wanted::like(task, 1, view));
    let on = |id: MachineId| price(id, view) * wanted.slices as f64 / holds(&wanted, internals.cluster().spec(id));
    internals
        .rented_types()
        .iter()
        .map(|kind| on(kind.sample))
        .filter(|price| price.is_finite())
        .reduce(f64::min)
        .unwrap_or(0.0)
}

impl Reserve {
    #[inline]
    pub(super) fn note_arrival(&mut self, task: TaskId, now: f64) {
        if self.arrivals.back().is_none_or(|&(time, _)| time < now) {
            if self.arrivals.len() == REMEMBERED {
                self.arrivals.pop_front();
            }
            self.arrivals.push_back((now, task));
        }
    }

    /// The wait that a reserve saves, once there is one.
    pub(super) fn boot_time(&self, view: &View<'_>) -> Option<f64> {
        let boots = Internals::of(view).rented_types().iter().map(|kind| view.machine(kind.sample).boot_time());
        boots.reduce(f64::min).filter(|&boot| boot > 0.0 && self.arrivals.len() == REMEMBERED)
    }

    /// The seconds since the last arrival.
    pub(super) fn lull(&self, now: f64) -> f64 {
        self.arrivals.back().map_or(0.0, |&(time, _)| now - time)
    }

    /// The guesses from the cheapest on, and the mean price of a task's room.
    fn guesses(&self, boot: f64, view: &View<'_>) -> (Vec<Guess>, f64) {
        let (internals, mut guesses, mut sum) = (Internals::of(view), Vec::<Guess>::new(), 0.0);
        for &(time, task) in &self.arrivals {
            let at = guesses
                .iter()
                .position(|other| internals.demand(other.task) == internals.demand(task))
                .unwrap_or_else(|| {
                    guesses.push(Guess { task, count: 1, price: price_of_room(task, view), rate: 0.0 });
                    guesses.len() - 1
                });
            guesses[at].rate += ECHO.0 / (view.now() - time + ECHO.1);
            sum += guesses[at].price;
        }
        // Room for a second is wanted if that comes before the room of the first has been replaced.
        let chance = -libm::expm1(-boot * guesses.iter().map(|guess| guess.rate).sum::<f64>());
        guesses.extend(guesses.clone().into_iter().map(|one| Guess {
            count: 2,
            price: 2.0 * one.price,
            rate: one.rate * chance,
            ..one
        }));
        guesses.sort_by(|a, b| a.price.total_cmp(&b.price));
        (guesses, sum / REMEMBERED as f64)
    }

    /// The idle machines to keep. It rents what is worth having ahead.
    pub(super) fn choose(&self, boot: f64, scan: &mut Scan<'_>) -> HashSet<MachineId> {
        let (view, fleet, (guesses, mean_price)) = (scan.view, scan.fleet, self.guesses(boot, &scan.view));
        // The rate of the cheaper guesses that have no room, and would fit in that of this one.
        let (mut kept, mut passed) = (HashSet::default(), 0.0);
        for Guess { task, count, rate, .. } in guesses {
            let (mut layout, mut wanted) = (scan.layout.clone(), Wanted::like(task, count, &view));
            let is_spare = |machine| fleet.is_idle(machine) && !kept.contains(&machine) && !scan.layout.uses(machine);
            if layout.place(&mut wanted, |machine| !is_spare(machine)) {
                continue;
            }
            let left = Vec::from_iter((!layout.place(&mut wanted, is_spare)).then_some(wanted));
            let more =
                Vec::from_iter(fleet.idle().map(|(machine, _)| machine).filter(|&it| is_spare(it) && layout.uses(it)));
            let mut order = Order::new(left, scan);
            order.complete(usize::MAX, |order| best_value(order, &view));
            let ahead = |&(kind, _): &(usize, Amounts)| {
                let sample = Internals::of(&view).rented_types()[kind].sample;
                let least = Internals::of(&view).cluster().spec(sample).rental.unwrap_or_default().billed(0.0);
                price(sample, &view) * AHEAD.0 * (least / boot / AHEAD.1).max(1.0)
            };
            let cost =
                more.iter().map(|&machine| price(machine, &view)).chain(order.picked.iter().map(ahead)).sum::<f64>();
            (passed, scan.layout.steps) = (passed + rate, layout.steps);
            if order.left.is_empty() && cost <= WAITING * mean_price * boot * passed {
                passed = 0.0;
                kept.extend(more);
                order.picked.iter_mut().for_each(|(_, taken)| *taken = Amounts::ZERO);
                order.rent(scan);
            }
        }
        kept
    }
}
