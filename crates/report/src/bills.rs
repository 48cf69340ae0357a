//! What a run cost, and the deadlines and budgets that it did not keep, in words.

use loadloom_study::terms::worst_miss;
use loadloom_study::{Metrics, Run};

use crate::units::{counted, duration, number, percent};

/// By what part the machines cost more than the work itself.
pub(crate) fn above_work(run: &Metrics) -> Option<f64> {
    run.machine_cost.zip(run.cost_lower_bound).filter(|&(_, bound)| bound > 0.0).map(|(cost, bound)| cost / bound - 1.0)
}

/// The machines' price, beside that of the work itself.
pub(crate) fn machine_cost(run: &Metrics) -> Option<String> {
    let above = above_work(run).zip(run.cost_lower_bound);
    let above =
        above.map(|(part, bound)| format!(" ({} above the cost of the work itself, {})", percent(part), number(bound)));
    Some(number(run.machine_cost?) + &above.unwrap_or_default())
}

pub(crate) fn rentals(run: &Metrics) -> Option<String> {
    let evicted = (run.evictions > 0).then(|| format!(", with {}", counted(run.evictions, "eviction")));
    (run.rentals > 0).then(|| counted(run.rentals, "rental") + &evicted.unwrap_or_default())
}

/// That the run cost more than the jobs' budgets, if it did.
pub(crate) fn over_budget(run: &Metrics) -> Option<String> {
    let (cost, budget) = run.cost.zip(run.budget).filter(|&(cost, budget)| cost > budget * (1.0 + 1e-9))?;
    let least = run
        .cost_lower_bound
        .filter(|&bound| bound > budget)
        .map(|bound| format!("; the work itself costs {}", number(bound)));
    Some(format!("the cost of {} is over the budget of {}{}", number(cost), number(budget), least.unwrap_or_default()))
}

/// Where machines are rented: the worst miss of a deadline, and whether it could have been met; and a budget that was passed.
pub(crate) fn broken_terms(run: &Run) -> impl Iterator<Item = String> {
    let miss = run.outcome.cluster().has_rented().then(|| worst_miss(&run.outcome)).flatten().and_then(|miss| {
        let (name, allowed) = (run.outcome.workload().name(miss.task), duration(miss.allowed));
        Some(match miss.least {
            Some(least) => format!(
                "the deadline of {allowed} cannot be met: on the fastest machines, task `{name}` ends no sooner than after {}",
                duration(least)
            ),
            None => format!("the deadline of {allowed} was missed: task `{name}` ended after {}", duration(miss.took?)),
        })
    });
    miss.into_iter().chain(over_budget(&run.metrics))
}
