//! What a fork costs near the start of a log and at its end, with as many live tasks. `bench/run.py fork` runs it.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::Instant;

use loadloom::{Decision, Event, Fork, Policy, Simulation, View, Workload};
use loadloom_policies::PolicySpec;

/// The part of the log that counts as its start, and as its end.
const EDGE: f64 = 0.02;

/// How many forks are timed for each number of live tasks. The quickest counts.
const ROUNDS: usize = 5;

/// Lets EASY decide, and times forks beside it.
struct Timing {
    easy: Box<dyn Policy>,
    total: usize,
    submitted: usize,
    live: usize,
    /// Near the start and at the end: the seconds for each number of live tasks.
    seconds: [BTreeMap<usize, f64>; 2],
}

impl Policy for Timing {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Submitted(_) => (self.submitted, self.live) = (self.submitted + 1, self.live + 1),
            Event::Ended(_) => self.live -= 1,
            _ => {}
        }
        self.easy.observe(event, view);
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let (decision, part) = (self.easy.decide(view), self.submitted as f64 / self.total as f64);
        if decision.is_none() && !(EDGE..1.0 - EDGE).contains(&part) {
            let time = |_| {
                let began = Instant::now();
                black_box(Fork::of(view).expect("a log can be forked"));
                began.elapsed().as_secs_f64()
            };
            let quickest = || (0..ROUNDS).map(time).fold(f64::INFINITY, f64::min);
            self.seconds[usize::from(part > EDGE)].entry(self.live).or_insert_with(quickest);
        }
        decision
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workload = Workload::read(std::env::args().nth(1).ok_or("name a log")?)?;
    let (easy, total) = ("easy".parse::<PolicySpec>()?.build(1), workload.task_count());
    let mut timing = Timing { easy, total, submitted: 0, live: 0, seconds: Default::default() };
    Simulation::new(&workload).run_policy(&mut timing)?;
    let [early, late] = timing.seconds;
    let pairs: Vec<_> = early.iter().filter_map(|(live, early)| Some((live, early, late.get(live)?))).collect();
    println!("{}", serde_json::to_string(&pairs)?);
    Ok(())
}
