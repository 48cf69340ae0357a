//! The rules about rented machines: a task runs within a lease and after its boot, and the bill is what the leases come to.

use crate::{Schedule, Violation, slack};

/// The terms of a rented machine, and when it was rented.
#[derive(Clone, Debug)]
pub struct Rental {
    /// Money for each hour.
    pub price: f64,
    /// The seconds of a billing period, and the fewest that are paid for.
    pub period: f64,
    /// See `period`.
    pub minimum: f64,
    /// The seconds that it boots.
    pub boot: f64,
    /// From when to when, in order.
    pub leases: Vec<(f64, f64)>,
}

impl Rental {
    /// The least and the most that the leases can come to, if times are a little off.
    fn bill(&self) -> [f64; 2] {
        [-2.0, 0.0].map(|side| {
            let periods = |&(from, until): &(f64, f64)| {
                let seconds = f64::max(until - from, self.minimum) + side * slack(until);
                (seconds.div_euclid(self.period) + f64::from(seconds % self.period > 0.0)).max(1.0)
            };
            self.leases.iter().map(periods).sum::<f64>() * self.period * self.price / 3600.0
        })
    }
}

pub(crate) fn check(schedule: &Schedule<'_>) -> Result<(), Violation> {
    for (task, segment) in schedule.tasks.iter().filter_map(|task| Some((task, task.segment.as_ref()?))) {
        for machine in segment.parts.iter().map(|part| &schedule.machines[part.machine]) {
            let Some(Rental { leases, boot, .. }) = &machine.rental else { continue };
            let begun =
                &leases[..leases.partition_point(|lease| lease.0 + boot <= segment.start + slack(segment.start))];
            task.require(begun.last().is_some_and(|lease| segment.finish <= lease.1), || {
                format!("runs on `{}` while that is not rented, or still boots", machine.name)
            })?;
        }
    }
    let mut bill = [0.0; 2];
    for (machine, rental) in schedule.machines.iter().filter_map(|machine| Some((machine, machine.rental.as_ref()?))) {
        if !rental.leases.iter().flat_map(|&(from, until)| [from, until]).is_sorted() {
            return Err(Violation(format!("`{}` is rented twice at once", machine.name)));
        }
        bill = std::array::from_fn(|at| bill[at] + rental.bill()[at]);
    }
    if !(bill[0] * (1.0 - 1e-9)..=bill[1] * (1.0 + 1e-9)).contains(&schedule.rent) {
        return Err(Violation(format!("the rent is said to be {}, and the leases come to {}", schedule.rent, bill[1])));
    }
    Ok(())
}
