//! Ten times the tasks take at most fifteen times the steps, but for the misses listed here, where the queue grows with the tasks.

use loadloom::Simulation;
use loadloom_core::steps;

use crate::support::{general_policies, set_up};

const GOAL: f64 = 15.0;

/// These plan as many jobs as a parameter allows. With its default, that takes minutes here.
const BOUNDED: [&str; 2] = ["conservative:depth=20", "slurm:bf_max_job_test=20"];

/// The policies that miss the goal on some shapes, with what they must keep to there. docs/performance.md says why.
const MISSES: &[(&[&str], &[&str], f64)] = &[
    (&["heft", "peft"], &["users", "partitions", "sizes", "gpus"], 52.0),
    (&["slurm"], &["users"], 19.0),
    (&["slurm"], &["partitions", "shuffle"], 16.0),
    (&["conservative"], &["partitions"], 21.0),
    (&["multifactor", "loom"], &["sizes"], 26.0),
    (&["easy", "first-fit", "best-fit", "las", "consolidate"], &["sizes"], 19.0),
    (&["heft", "peft", "anneal", "genetic", "swarm"], &["shuffle"], 20.0),
    (&["lookahead"], &["gpus"], 16.5),
];

fn steps_under(policy: &str, simulation: &Simulation) -> f64 {
    let before = steps::taken();
    simulation.run(policy).unwrap();
    (steps::taken() - before) as f64
}

fn grows_in_proportion(shape: &str, size: usize) {
    let [Some(few), Some(many)] = [size, 10 * size].map(|size| set_up(shape, &format!("--tasks {size}"))) else {
        return;
    };
    let excess = |name: &str| {
        let policy = BOUNDED.into_iter().find(|spec| spec.starts_with(name)).unwrap_or(name);
        let growth = steps_under(policy, &many) / steps_under(policy, &few);
        let miss = MISSES.iter().find(|(policies, shapes, _)| policies.contains(&name) && shapes.contains(&shape));

        (!(1.0..=miss.map_or(GOAL, |miss| miss.2)).contains(&growth)).then(|| format!("{policy}: {growth:.1}"))
    };
    let policies = general_policies().filter(|entry| entry.chooses_machines);
    assert_eq!(Vec::from_iter(policies.filter_map(|entry| excess(entry.name))), [""; 0]);
}

#[test]
fn with_many_users() {
    grows_in_proportion("users", 3000);
}

#[test]
fn with_many_partitions() {
    grows_in_proportion("partitions", 3000);
}

#[test]
fn with_many_sizes() {
    grows_in_proportion("sizes", 3000);
}

#[test]
fn with_tasks_that_span_gpu_nodes() {
    grows_in_proportion("gpus", 3000);
}

#[test]
fn with_data_from_every_mapper_to_every_reducer() {
    grows_in_proportion("shuffle", 10_000);
}
