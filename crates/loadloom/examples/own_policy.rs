//! A policy of your own, ranked among the built-in ones: `cargo run --example own_policy [WORKLOAD]`.

use std::collections::BTreeSet;

use loadloom::{Decision, Error, Event, Policy, Prefer, Resource, Simulation, TaskId, View, Workload};

/// Starts the task with the fewest expected core-seconds first.
#[derive(Default)]
struct SmallestArea {
    waiting: BTreeSet<(u64, TaskId)>,
}

impl Policy for SmallestArea {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if let Event::Ready(id) = event {
            let area = view.task(id).estimate() * view.task(id).request(Resource::Cores);
            self.waiting.insert((area as u64, id));
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let &(_, task) = self.waiting.first()?;
        let placement = view.place(task, Prefer::Fastest)?;
        self.waiting.pop_first();
        Some(Decision::Start(task, placement))
    }
}

fn main() -> Result<(), Error> {
    let sample = "submit,work,cores\n0,90,8\n0,80,8\n0,70,8\n0,60,8\n1,50,8\n2,60,1\n2,60,1\n2,60,1\n3,55,8\n";
    let workload = std::env::args().nth(1).map_or_else(|| Workload::parse(sample), Workload::read)?;
    let simulation = Simulation::new(&workload);
    let own = simulation.run_policy(&mut SmallestArea::default())?;
    println!("{}", simulation.compare(&["fcfs", "easy", "sjf"], None)?.with(&own));
    Ok(())
}
