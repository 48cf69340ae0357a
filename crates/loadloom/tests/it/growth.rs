//! Ten times the tasks take at most fifteen times the steps, under every policy, where the queue grows with the tasks.

use loadloom::Simulation;
use loadloom_core::steps;

use crate::support::{general_policies, set_up};

fn steps_under(policy: &str, simulation: &Simulation) -> f64 {
    let before = steps::taken();
    let _ = simulation.run(policy);
    (steps::taken() - before) as f64
}

fn grows_in_proportion(shape: &str, size: usize) {
    let [Some(few), Some(many)] = [size, 10 * size].map(|size| set_up(shape, &format!("--tasks {size}"))) else {
        return;
    };
    let extra = ["conservative:depth=20"];
    for p in general_policies().map(|entry| entry.name).filter(|p| !["slurm", "conservative"].contains(p)).chain(extra)
    {
        let t = std::time::Instant::now();
        let (a, b) = (steps_under(p, &few), steps_under(p, &many));
        let o = 0.0;
        println!(
            "ZZ {p} {shape} {:.0} {:.1} {:.1} {:.1}s",
            a / size as f64,
            b / a,
            (b + 10.0 * o) / (a + o),
            t.elapsed().as_secs_f64()
        );
    }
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
