//! Weighs owning against renting, and against renting spot machines too.
//!
//! A type for rent is not bought, so a mix has its whole quota or none of it. Its price is known only after the run: that of
//! the owned machines, and the rent spread over the same hours for every mix.

use std::collections::BTreeMap;

use loadloom_policies::PolicySpec;
use loadloom_sim::Progress;
use rayon::prelude::*;

use super::search::{simulate, trial_of};
use super::{Goal, Sizing, Trial};
use crate::Scenario;
use crate::bill::rent;

/// Adds mixes that rent to a `sizing` of those that only own, which was made with no quota. `quotas` has each type's.
pub(super) fn weigh(
    sizing: &mut Sizing,
    quotas: &[u32],
    (scenario, policy): (&Scenario, &PolicySpec),
    max_runs: usize,
    progress: Progress<'_>,
) {
    let owning = sizing.best().map(|best| best.counts.clone());
    sizing.stock.types.iter_mut().zip(quotas).for_each(|(kind, &most)| kind.most = most);
    let (stock, goals): (_, &[Goal]) = (&sizing.stock, &sizing.goals);
    let today = simulate(scenario, policy, stock, &stock.today()).ok();
    let finishing = today.as_ref().map_or(scenario.workload.count(), |run| run.metrics.tasks.finished.max(1));
    let finishing = if sizing.question == super::Question::Buy { scenario.workload.count() } else { finishing };
    let reference = owning.as_ref().and_then(|counts| simulate(scenario, policy, stock, counts).ok()).or(today);
    let hours = reference.and_then(|run| run.metrics.makespan).unwrap_or(0.0).max(1.0) / 3600.0;
    let trial = |counts: &Vec<u32>| {
        let (run, _) = (simulate(scenario, policy, stock, counts), progress(1));
        let owned: f64 = stock
            .types
            .iter()
            .zip(counts)
            .filter(|(kind, _)| !kind.is_rented())
            .map(|(kind, &count)| kind.price * f64::from(count))
            .sum();
        let rent = run.as_ref().map_or(0.0, |run| rent(&run.outcome)) / hours;
        Trial { rent, ..trial_of(run, (counts.clone(), owned + rent), goals, finishing) }
    };
    let mut tried = BTreeMap::<Vec<u32>, Trial>::new();
    for takes_spot in [false, true]
        .into_iter()
        .filter(|&spot| stock.types.iter().any(|kind| kind.is_rented() && kind.is_spot() == spot))
    {
        let with = |owned: &dyn Fn(usize) -> u32| {
            let count = |(at, kind): (usize, &super::MachineType)| match kind.is_rented() {
                true => {
                    if takes_spot || !kind.is_spot() {
                        kind.most
                    } else {
                        0
                    }
                }
                false => owned(at),
            };
            Vec::from_iter(stock.types.iter().enumerate().map(count))
        };
        let most = owning.clone().unwrap_or_else(|| quotas.to_vec());
        let mut near = Vec::from_iter((0..=4).map(|quarters| with(&|at| most[at] * quarters / 4)));
        let (mut best, mut step) = (
            None::<Vec<u32>>,
            with(&|at| most[at])
                .iter()
                .zip(&stock.types)
                .filter(|it| !it.1.is_rented())
                .map(|it| it.0.div_ceil(8))
                .max()
                .unwrap_or(0),
        );
        loop {
            near.retain(|counts| !tried.contains_key(counts));
            near.dedup();
            near.truncate(max_runs.saturating_sub(tried.len()));
            let trials: Vec<Trial> = near.par_iter().with_max_len(1).map(trial).collect();
            tried.extend(near.iter().cloned().zip(trials));
            let cheapest = best
                .iter()
                .chain(&near)
                .filter(|counts| tried[*counts].meets)
                .min_by(|a, b| tried[*a].price.total_cmp(&tried[*b].price))
                .cloned();
            step = if cheapest == best { step / 2 } else { step };
            let Some(from) = cheapest.filter(|_| step > 0) else { break };
            let changed =
                |at: usize, count: u32| with(&|own| if own == at { count.min(quotas[at]) } else { from[own] });
            near = (0..from.len())
                .flat_map(|at| [changed(at, from[at].saturating_sub(step)), changed(at, from[at] + step)])
                .collect();
            best = Some(from);
        }
    }
    sizing.trials.extend(tried.into_values());
    sizing.trials.sort_by(|a, b| a.price.total_cmp(&b.price));
    sizing.open_from = Some(0.0);
}
