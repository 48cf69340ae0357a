//! `--objective`, and options that have nothing to work on.

use serde_json::Value;

use crate::support::{Sandbox, simulation};

/// Forty tasks of 90 s take one hour in all: 0.1 on the cheap and frugal machine, and 1 on each of the others.
fn priced() -> Sandbox {
    let machines = "name,count,cores,price_per_hour,idle_watts\ndear,3,1,1,100\ncheap,1,1,0.1,10";
    Sandbox::new().with("t", format!("work\n{}", "90\n".repeat(40))).with("c", machines)
}

fn policies(comparison: &Value) -> Vec<&str> {
    comparison["results"].as_array().unwrap().iter().map(|result| result["policy"].as_str().unwrap()).collect()
}

#[test]
fn every_policy_that_can_aim_at_the_objective_does() {
    for (objective, key, least) in [("cost", "cost", 0.1), ("energy", "energy_joules", 36_000.0)] {
        let comparison =
            priced().run(&format!("compare t -c c --power-off-after 0 --objective {objective} --json")).json();
        let best = comparison["results"][0][key].as_f64().unwrap();
        assert!((best / least - 1.0).abs() < 1e-9, "{objective}: {best}");
        for name in ["genetic", "anneal", "swarm", "hierarchy"] {
            assert!(policies(&comparison).contains(&&*format!("{name}:objective={objective}")), "{name}");
        }
    }
}

#[test]
fn the_cost_that_is_aimed_at_has_the_machines_and_their_electricity() {
    // An hour costs 0.01 + 0.3, 0.28 + 0.015 and 0.06 + 0.06 on these. The tasks take one in all.
    let machines = "cores,idle_watts,price_per_hour\n1,1000,0.01\n1,50,0.28\n1,200,0.06";
    let flags = "--power-off-after 0 --electricity-price 0.3 --objective cost --json";
    let comparison = priced().with("c", machines).run(&format!("compare t -c c {flags}")).json();
    assert!((comparison["results"][0]["cost"].as_f64().unwrap() - 0.12).abs() < 1e-9, "{comparison}");
}

#[test]
fn a_named_policy_runs_as_it_was_typed_and_aimed() {
    let flags = "-p genetic -p anneal:objective=makespan -p fcfs --power-off-after 0 --objective energy --json";
    let comparison = priced().run(&format!("compare t -c c {flags}")).json();
    assert_eq!(comparison["best"], "genetic:objective=energy");
    assert_eq!(policies(&comparison).len(), 4);
}

#[test]
fn nothing_is_picked_by_a_metric_that_no_run_has() {
    let folder = priced().with("plain", "cores\n1");
    for (flags, lack) in [
        ("-c plain --objective cost", "`price_per_hour`"),
        ("-c c --objective energy_cost", "an electricity price"),
        ("-c c --objective carbon_grams", "a carbon intensity"),
        ("-c plain --objective carbon_grams --carbon-intensity 300", "`idle_watts`"),
    ] {
        folder.run(&format!("compare t {flags}")).refused(&[lack]);
    }
    assert!(folder.run("compare t -c c -p fcfs -p sjf --objective io_use --json").json()["best"].is_null());
}

#[test]
fn an_option_that_can_have_no_effect_says_what_it_lacks() {
    let folder = priced().with("plain", "cores\n1").with("e", "work,estimate\n1,1");
    for (flags, lack) in [
        ("--electricity-price 0.2", "`idle_watts`"),
        ("--carbon-intensity 300", "`idle_watts`"),
        ("--fleet 9", "`idle_watts`"),
        ("--power-off-after 0", "`price_per_hour`"),
        ("--load 2", "`submit`"),
        ("--right-size", "`used_cores`"),
        ("--enforce", "`time_limit`"),
        ("--missing-estimates learned", "without an `estimate`"),
        ("--retries 1", "machines that fail"),
        ("--by host", "hosts"),
        ("--by job", "`job`"),
    ] {
        let told = folder.run(&format!("simulate e -c plain {flags}")).ok().stderr;
        let option = flags.split(' ').next().unwrap();
        assert!(told.starts_with(&format!("warning: {option}")) && told.contains(lack), "{told}");
    }
    assert_eq!(folder.run("simulate e -c c --electricity-price 0.2 --power-off-after 0").ok().stderr, "");
    let library = simulation("work\n1", "cores\n1").electricity_price(0.2).warnings().unwrap();
    assert!(library[0].starts_with("`electricity_price` has no effect"), "{library:?}");
    let study = "policies = 'fcfs'\n[[workload]]\nfile = 'e'\n[replay]\nelectricity_price = 0.2\nmtbf = ['never', '1d']\nmttr = 60";
    let told = folder.with("s.toml", study).run("sweep s.toml").ok().stderr;
    assert!(told.contains("`electricity_price` has no effect") && !told.contains("mttr"), "{told}");
}
