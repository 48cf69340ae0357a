//! Built-in policies as the load rises: `cargo run --example compare [WORKLOAD]`.

use loadloom::{Error, Simulation, Workload};

fn main() -> Result<(), Error> {
    let row = |task: usize| format!("{},{},{}\n", task * 15, 30 + task * 37 % 200, [1, 1, 2, 8, 4][task % 5]);
    let sample = format!("submit,work,cores\n{}", (0..500).map(row).collect::<String>());
    let workload = std::env::args().nth(1).map_or_else(|| Workload::parse(sample), Workload::read)?;
    for load in [1.0, 1.3] {
        let simulation = Simulation::new(&workload).load(load);
        let comparison = simulation.compare(&["fcfs", "easy", "sjf:backfill=easy"], Some("mean_wait"))?;
        println!("At load {load}:\n{comparison}\n");
    }
    Ok(())
}
