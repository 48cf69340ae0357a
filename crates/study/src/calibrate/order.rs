//! The order in which a log's scheduler served its jobs, as weights of Slurm's priority.
//!
//! The beginning of the log is replayed under each of a few usual orders. The one is taken under which the same jobs
//! wait long as in the log, by Spearman's correlation. How long they wait has no say.

use std::sync::Arc;

use loadloom_core::{Cluster, Workload};
use loadloom_policies::PolicySpec;
use loadloom_sim::{Engine, Options, UNWATCHED};
use rayon::prelude::*;

/// How many jobs are replayed.
const JOBS: usize = 5000;

/// The weight of age, and those that are tried for fair share and for size. One below zero favours small jobs.
const AGE: i32 = 10_000;
const FAIR_SHARES: [i32; 3] = [0, 10_000, 100_000];
const SIZES: [i32; 4] = [0, 10_000, 100_000, -10_000];

/// The parameters of the policy `slurm`.
pub(super) type Weights = Vec<(&'static str, String)>;

pub(super) fn spec(weights: &Weights) -> Option<PolicySpec> {
    weights.iter().try_fold("slurm".parse::<PolicySpec>().ok()?, |spec, (key, value)| spec.with(key, value))
}

/// From 0; equal values have the mean of their ranks.
fn ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let rank = |&own: &f64| {
        (sorted.partition_point(|&it| it < own) + sorted.partition_point(|&it| it <= own) - 1) as f64 / 2.0
    };
    values.iter().map(rank).collect()
}

fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let mean = (a.len() - 1) as f64 / 2.0;
    let product = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - mean) * (b - mean)).sum::<f64>();
    product(a, b) / (product(a, a) * product(b, b)).sqrt()
}

/// `None` if the log does not tell one order from another, as when no job waited.
pub(super) fn weights(workload: &Workload, cluster: &Arc<Cluster>) -> Option<Weights> {
    let mut tasks = Vec::from_iter(workload.arrivals().filter(|&task| workload.logged_wait(task).is_some()).take(JOBS));
    tasks.sort_unstable();
    let part = Arc::new(workload.part(tasks.iter().copied()).ok()?);
    let mut waits = Vec::from_iter(tasks.iter().filter_map(|&task| workload.logged_wait(task)));
    let logged = ranks(&waits);
    // Age must go on counting for as long as nearly all jobs wait.
    let max_age = *waits.select_nth_unstable_by(tasks.len() * 95 / 100, f64::total_cmp).1;
    let candidates =
        Vec::from_iter(FAIR_SHARES.into_iter().flat_map(|fair_share| SIZES.map(|size| (fair_share, size))));
    // The usable cores have the old scheduler's waste in them. Reserving for every job would add it a second time.
    let has_waste = cluster.rules().inferred.as_ref().is_some_and(|inferred| !inferred.usable.is_empty());
    let score = |&(fair_share, size): &(i32, i32)| {
        let weights =
            [("age", AGE), ("fairshare", fair_share), ("size", size.abs())].map(|(key, it)| (key, it.to_string()));
        let mut weights = weights.to_vec();
        weights.push(("max_age", format!("{}min", (max_age / 60.0).ceil().max(1.0))));
        weights.extend(has_waste.then(|| ("bf_job_part_count_reserve", "1".to_owned())));
        weights.extend((size < 0).then(|| ("favor_small", "true".to_owned())));
        let spec = spec(&weights)?;
        let outcome = Engine::new(&part, cluster, &Options::default()).run(spec.build(1).as_mut(), UNWATCHED).ok()?;
        let wait = |task| outcome.last_segment(task).map_or(0.0, |last| outcome.wait(task, &last));
        let score = correlation(&logged, &ranks(&Vec::from_iter(part.ids().map(wait))));
        (score > 0.0).then_some((score, weights))
    };
    let scores: Vec<_> = candidates.par_iter().filter_map(score).collect();
    scores.into_iter().reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, weights)| weights)
}
