//! Generated workloads and clusters follow their laws.

use crate::support::{Sandbox, finish};

/// The named column of what `loadloom generate` prints.
fn column(arguments: &str, name: &str) -> Vec<f64> {
    let table = Sandbox::new().run(&format!("generate {arguments}")).ok().stdout;
    let at = table.lines().next().unwrap().split(',').position(|header| header == name).unwrap();
    table.lines().skip(1).map(|row| row.split(',').nth(at).unwrap().parse().unwrap()).collect()
}

fn mean_and_sd(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt())
}

#[track_caller]
fn assert_moments(values: &[f64], mean: f64, sd: f64) {
    let got = mean_and_sd(values);
    assert!((got.0 / mean - 1.0).abs() < 0.04 && (got.1 / sd - 1.0).abs() < 0.05, "{got:?}, not {mean} and {sd}");
}

#[test]
fn sizes_have_the_mean_and_deviation_of_their_law() {
    for (law, mean, sd) in [
        ("uniform:10,190", 100.0, 51.96),   // 180 / sqrt(12)
        ("uniform:1,3,step=1", 2.0, 0.816), // sqrt(2 / 3)
        ("normal:mean=200,sd=20", 200.0, 20.0),
        ("normal:100,10,min=100", 107.98, 6.03), // half-normal: sqrt(2 / pi) and sqrt(1 - 2 / pi) deviations
        ("exponential:2min", 120.0, 120.0),
        ("lognormal:100,0.5", 113.31, 60.39), // exp(0.125), times sqrt(exp(0.25) - 1)
        ("choice:1,1,4", 2.0, std::f64::consts::SQRT_2),
    ] {
        assert_moments(&column(&format!("tasks --count 20000 --work {law}"), "work"), mean, sd);
    }
}

#[test]
fn bursts_keep_the_rate_and_widen_the_gaps() {
    let gaps = |arrival| {
        column(&format!("tasks --count 50000 --arrival {arrival}"), "submit")
            .windows(2)
            .map(|w| w[1] - w[0])
            .collect::<Vec<_>>()
    };
    assert_moments(&gaps("poisson:30/min"), 2.0, 2.0);
    // One gap in 5 is exponential with mean 10, so the second moment is 200 / 5.
    assert_moments(&gaps("bursty:0.5,size=5"), 2.0, 6.0);
}

#[test]
fn classes_mix_by_share_and_fall_back_on_the_flags() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("generate tasks --count 4000 --work 7");
    command.args(["--class", "small share=3", "--class", "big cores=8 work=1h"]);
    let table = finish(&mut command, b"").ok().stdout;
    let (small, big) = (table.matches(",small,7,1\n").count(), table.matches(",big,3600,8\n").count());
    assert!(small + big == 4000 && (900..1100).contains(&big), "{small} {big}");
}

#[test]
fn a_seed_fixes_the_file_and_arrivals_do_not_disturb_sizes() {
    let work = |more| column(&format!("tasks --count 50 --work exponential:9 {more}"), "work");
    assert_eq!(work("--seed 3"), work("--seed 3 --arrival poisson:1"));
    assert_ne!(work("--seed 3"), work("--seed 4"));
}

#[test]
fn generated_files_run() {
    let sandbox = Sandbox::new();
    sandbox
        .run("generate cluster --count 7 --cores choice:2,4 --speed normal:1,1 --memory 4GiB --sharing time -o c.csv")
        .ok();
    sandbox.run("generate tasks --cores uniform:0,2 --memory uniform:1GiB,4GiB --deadline-factor 2 --estimate-factor 3 -o t.csv").ok();
    assert_eq!(sandbox.run("inspect c.csv --json").json()["memory"], 7.0 * 4096.0);
    let result = sandbox.run("simulate t.csv --cluster c.csv --check --json").json();
    assert_eq!([&result["tasks"]["finished"], &result["assumed_estimates"]], [1000, 0]);
}

#[test]
fn a_wrong_recipe_is_refused_with_its_flag() {
    for (arguments, words) in [
        ("tasks --work unifrom:1,2", ["--work", "did you mean `uniform`?"]),
        ("tasks --work uniform:5", ["--work", "needs `max`"]),
        ("tasks --work normal:mean=1,sdd=2", ["--work", "did you mean `sd`?"]),
        ("tasks --work normal:1,1,min=1000", ["work", "no value from"]),
        ("tasks --arrival poisson:0", ["--arrival", "above zero"]),
        ("tasks --count 1e12", ["--count", "100000000"]),
        ("cluster --speed 0", ["speed", "no value from"]),
    ] {
        Sandbox::new().run(&format!("generate {arguments}")).refused(&words);
    }
}
