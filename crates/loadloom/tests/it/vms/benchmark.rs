//! The PlanetLab days, against CloudSim 4.0 and a separate model of the benchmark.

use loadloom::{Metrics, Simulation, Workload};

use crate::support::{checked, project, skip};

fn day(name: &str) -> Option<Simulation> {
    let path = project(&format!("../shared/planetlab/{name}.tar.gz"));
    if !path.exists() {
        skip("../shared/planetlab");
        return None;
    }
    Some(Simulation::new(&Workload::read(path).unwrap()))
}

fn kwh(metrics: &Metrics) -> f64 {
    metrics.energy_joules.unwrap() / 3.6e6
}

#[track_caller]
fn assert_within(got: f64, expected: f64, share: f64) {
    assert!((got / expected - 1.0).abs() <= share, "got {got}, expected {expected}");
}

#[test]
fn the_plain_model_has_its_figures() {
    let Some(day) = day("20110303") else { return };
    for (policy, energy, migrations) in
        [("consolidate:detect=lr,select=mmt", 145.6, 22_798.0), ("consolidate:waking=free", 223.8, 44_067.0)]
    {
        let run = checked(&day, policy);
        assert_within(kwh(run.metrics()), energy, 0.03);
        assert_within(run.metrics().migrations as f64, migrations, 0.1);
    }
    let fixed = day.run("consolidate:detect=none").unwrap();
    assert_within(kwh(fixed.metrics()), 936.2, 0.0005);
    // With whole hosts the bound is 115.9 kWh.
    assert!((114.3..115.9).contains(&(fixed.metrics().energy_lower_bound.unwrap() / 3.6e6)));
}

#[test]
fn both_switches_give_cloudsims_energy() {
    for (name, energies) in [("20110303", [163.48, 192.62]), ("20110420", [130.90, 150.50])] {
        let Some(day) = day(name) else { return };
        for (detector, energy) in ["lr", "thr"].into_iter().zip(energies) {
            let run = day
                .clone()
                .option("end_idle_vms", true)
                .unwrap()
                .run(&format!("consolidate:detect={detector},waking=free"));
            assert_within(kwh(run.unwrap().metrics()), energy, 0.06);
        }
    }
}

#[test]
fn loom_is_near_the_bound_with_few_migrations_and_overloads() {
    let mut ratios = Vec::new();
    for (name, bound) in
        [("20110303", 115.9), ("20110306", 91.6), ("20110322", 131.7), ("20110409", 135.8), ("20110420", 98.1)]
    {
        let Some(day) = day(name) else { return };
        let metrics = day.run("loom:objective=energy").unwrap().metrics().clone();
        let is_gentle = metrics.slav <= Some(1e-6) && metrics.overloaded_share <= Some(0.03);
        assert!(is_gentle && metrics.migrations as f64 <= 2.5 * metrics.tasks.finished as f64, "{name}: {metrics:?}");
        ratios.push(kwh(&metrics) / bound);
    }
    assert!(ratios.iter().sum::<f64>() / 5.0 <= 1.28, "{ratios:?}");
}
