//! Three tasks on two machines: `cargo run --example simulate`.

use loadloom::{Cluster, Error, Simulation, Workload};

fn main() -> Result<(), Error> {
    let workload = Workload::parse("id,work\na,10\nb,10\nc,20")?;
    let cluster = Cluster::parse("name,cores,speed\nslow,1,1\nfast,1,2")?;
    let run = Simulation::new(&workload).cluster(&cluster).run("fcfs")?;
    println!("{run}\n");
    for row in run.schedule() {
        if let (Some(start), Some(finish)) = (row.start, row.finish) {
            println!("{} ran on {} from {start} s to {finish} s", row.id, row.machines.join(" and "));
        }
    }
    Ok(())
}
