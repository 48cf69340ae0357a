//! Rented machines, autoscalers, deadlines and budgets, and sites.

mod autoscalers;
mod bills;
mod commands;
mod deadlines;
mod properties;
mod sites;

use loadloom::{Run, Simulation};

use crate::support::simulation;

/// These rows of `count,cores,boot_time,billing_period,minimum_billed`, rented at 1 a second.
fn rented(tasks: &str, rows: &[&str]) -> Simulation {
    let rows = rows.iter().map(|row| format!("{row},true,3600\n"));
    simulation(
        tasks,
        &format!(
            "count,cores,boot_time,billing_period,minimum_billed,rented,price_per_hour\n{}",
            String::from_iter(rows)
        ),
    )
}

fn cost(run: &Run) -> f64 {
    run.metrics().cost.unwrap()
}

/// When each lease began and ended.
fn leases(run: &Run) -> Vec<(f64, f64)> {
    run.run.outcome.leases().map(|lease| (lease.from, lease.until)).collect()
}
