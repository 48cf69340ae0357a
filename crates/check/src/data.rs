//! The rules about a task's input and its parents' data: they take their time, and are paid for.

use crate::{Schedule, Segment, Task, Violation, slack};

/// A link between sites, in one direction.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// MiB/s.
    pub bandwidth: f64,
    /// Seconds.
    pub latency: f64,
    /// Money for each GiB.
    pub price: f64,
}

const FREE: Link = Link { bandwidth: f64::INFINITY, latency: 0.0, price: 0.0 };

fn between(schedule: &Schedule<'_>, from: Option<usize>, to: Option<usize>) -> Link {
    let [out, back] = [from, to].map(|site| site.map_or(FREE, |site| schedule.uplinks[site]));
    match from.zip(to).and_then(|ends| schedule.links.get(&ends)) {
        _ if from == to => FREE,
        Some(&link) => link,
        None => {
            Link { bandwidth: out.bandwidth.min(back.bandwidth), latency: out.latency + back.latency, price: out.price }
        }
    }
}

/// No data can have come faster than over free links, nor all of it faster than over the task's own. Returns its price.
fn check(schedule: &Schedule<'_>, task: &Task<'_>, segment: &Segment) -> Result<f64, Violation> {
    let home = |segment: &Segment| segment.parts.first().map(|part| part.machine);
    let Some(to) = home(segment).map(|machine| &schedule.machines[machine]) else { return Ok(0.0) };
    let sent = task.parents.iter().filter_map(|&(parent, size)| {
        let sender = schedule.tasks[parent].segment.as_ref().filter(|sender| home(sender) != home(segment))?;
        let from = schedule.machines.get(home(sender)?)?;
        Some((sender.finish, size, from, from.site))
    });
    let input =
        task.input.filter(|_| task.previous.is_none()).map(|(since, size, site)| (since, size, to, site.or(to.site)));
    let (mut first_sent, mut total, mut price) = (f64::INFINITY, 0.0, 0.0);
    for (since, size, from, site) in sent.chain(input).filter(|(_, size, ..)| *size > 0.0) {
        let link = between(schedule, site, to.site);
        (first_sent, total, price) = (first_sent.min(since), total + size, price + size / 1024.0 * link.price);
        let alone = since
            + from.latency.max(to.latency)
            + link.latency
            + size / from.bandwidth.min(to.bandwidth).min(link.bandwidth);
        let arrival = alone.max(first_sent + total / to.bandwidth);
        task.require(segment.start >= arrival - slack(arrival), || {
            format!("starts before its data can be there, at {arrival}")
        })?;
    }
    Ok(if task.previous.is_none() { price } else { 0.0 })
}

/// Data may also have been sent in vain, or again.
pub(crate) fn check_all(schedule: &Schedule<'_>) -> Result<(), Violation> {
    let prices = schedule.tasks.iter().filter_map(|task| Some(check(schedule, task, task.segment.as_ref()?)));
    let least = prices.sum::<Result<f64, _>>()?;
    if schedule.data_cost < least * (1.0 - 1e-9) {
        return Err(Violation(format!(
            "the data is said to cost {}, and what was needed costs {least}",
            schedule.data_cost
        )));
    }
    Ok(())
}
