//! One server under `srpt` and `las`, against the mean responses of queueing theory.

use loadloom::Preemption;

use crate::support::{checked, simulation};

/// Nine tasks in ten take 1 s on average and the others 11 s, each exponentially. The load is then 0.7.
const MIX: [(f64, f64); 2] = [(0.9, 1.0), (0.1, 11.0)];
const RATE: f64 = 0.35;

const STEP: f64 = 0.001;

/// For each size in small steps: the size, its probability, and the chance that a task is larger.
fn sizes() -> impl Iterator<Item = (f64, f64, f64)> {
    let mixed = |part: &dyn Fn(f64) -> f64| MIX.iter().map(|&(share, mean)| share * part(mean)).sum::<f64>();
    (0..300_000)
        .map(|step| (f64::from(step) + 0.5) * STEP)
        .map(move |x| (x, mixed(&|mean| (-x / mean).exp() / mean) * STEP, mixed(&|mean| (-x / mean).exp())))
}

/// Schrage and Miller (1966): a wait for the work of smaller tasks, and a residence that they interrupt.
fn srpt() -> f64 {
    let (mut load, mut squares, mut residence, mut mean) = (0.0, 0.0, 0.0, 0.0);
    for (x, chance, larger) in sizes() {
        (load, squares) = (load + RATE * x * chance, squares + x * x * chance);
        residence += STEP / (1.0 - load);
        mean += chance * (RATE * (squares + x * x * larger) / (2.0 * (1.0 - load).powi(2)) + residence);
    }
    mean
}

/// Kleinrock and Muntz (1972), for levels that each serve in order of arrival.
fn multilevel(thresholds: &[f64]) -> f64 {
    // The load and the mean wait, if every task were cut off at `limit`.
    let cut_at = |limit: f64| {
        let moment = |power| sizes().map(|(x, chance, _)| x.min(limit).powi(power) * chance).sum::<f64>();
        (RATE * moment(1), RATE * moment(2) / (2.0 * (1.0 - RATE * moment(1))))
    };
    let limits: Vec<f64> = [0.0].into_iter().chain(thresholds.iter().copied()).chain([f64::INFINITY]).collect();
    let level = |pair: &[f64]| {
        let ((load_above, _), (_, wait)) = (cut_at(pair[0]), cut_at(pair[1]));
        let own = sizes().filter(|&(x, ..)| pair[0] < x && x <= pair[1]);
        own.map(|(x, chance, _)| chance * (wait + x) / (1.0 - load_above)).sum::<f64>()
    };
    limits.windows(2).map(level).sum()
}

fn tasks(seed: u64) -> String {
    let (mut state, mut now, mut table) = (seed, 0.0, "submit,work\n".to_owned());
    let mut uniform = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 11) as f64 + 0.5) / (1_u64 << 53) as f64
    };
    for _ in 0..20_000 {
        now -= uniform().ln() / RATE;
        let mean = if uniform() < MIX[0].0 { MIX[0].1 } else { MIX[1].1 };
        table += &format!("{now:.6},{:.6}\n", -uniform().ln() * mean);
    }
    table
}

#[test]
fn the_mean_response_of_theory_is_within_the_confidence_interval() {
    let set_ups =
        Vec::from_iter((1..=10).map(|seed| simulation(&tasks(seed), "cores\n1").preemption(Preemption::Suspend)));
    let theories =
        [("srpt", srpt()), ("las:thresholds=1+4", multilevel(&[1.0, 4.0])), ("las:thresholds=3", multilevel(&[3.0]))];
    for (policy, theory) in theories {
        let means =
            Vec::from_iter(set_ups.iter().map(|set_up| checked(set_up, policy).metrics().mean_response.unwrap()));
        let mean = means.iter().sum::<f64>() / 10.0;
        // 2.262 is Student's t for 95% and nine degrees of freedom.
        let margin = 2.262 * (means.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / 9.0 / 10.0).sqrt();
        println!("{policy}: {mean:.3} ± {margin:.3}, in theory {theory:.3}");
        assert!((mean - theory).abs() <= margin && margin < 0.06 * theory, "{policy}: {mean} ± {margin}, not {theory}");
    }
}
