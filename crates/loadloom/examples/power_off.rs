//! A policy that also decides about machines and sets alarms: `cargo run --example power_off`.

use std::collections::VecDeque;

use loadloom::{
    Cluster, Decision, Error, Event, MachineId, Policy, PowerState, Prefer, Simulation, TaskId, View, Workload,
};

/// Fills the first machines, and turns one off if it is idle a minute after a task has left it.
#[derive(Default)]
struct Thrifty {
    waiting: VecDeque<TaskId>,
    /// When to look at which machine.
    checks: VecDeque<(f64, MachineId)>,
    alarm: Option<f64>,
}

impl Policy for Thrifty {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Ready(task) => self.waiting.push_back(task),
            Event::Ended(task) => {
                self.checks.extend(view.task(task).placement().map(|place| (view.now() + 60.0, place.first())));
            }
            _ => {}
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if let Some(placement) = self.waiting.front().and_then(|&task| view.place(task, Prefer::First)) {
            return Some(Decision::Start(self.waiting.pop_front()?, placement));
        }
        while let Some(&(time, id)) = self.checks.front() {
            if time > view.now() {
                return (self.alarm.replace(time) != Some(time)).then_some(Decision::WakeAt(time));
            }
            self.checks.pop_front();
            if view.machine(id).running() == 0 && view.machine(id).power() == PowerState::On {
                return Some(Decision::PowerOff(id));
            }
        }
        None
    }
}

fn main() -> Result<(), Error> {
    let bursts: String = (0..48).map(|task| format!("{},10min\n", task / 16 * 3600)).collect();
    let workload = Workload::parse(format!("submit,work\n{bursts}"))?;
    let cluster = Cluster::parse("count,cores,idle_watts,peak_watts,boot_time\n4,4,100,250,30s")?;
    let simulation = Simulation::new(&workload).cluster(&cluster);
    let own = simulation.run_policy(&mut Thrifty::default())?;
    println!("{}", simulation.compare(&["first-fit"], Some("energy"))?.with(&own));
    Ok(())
}
