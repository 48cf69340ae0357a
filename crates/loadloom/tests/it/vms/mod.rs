//! Use that varies, VMs that migrate, frequencies, and consolidation.

mod benchmark;
mod consolidation;
mod files;
mod frequency;
mod migration;
mod properties;
mod varying_use;

use std::collections::VecDeque;

use loadloom::{Decision, Event, HostId, Policy, Run, View};
use loadloom_policies::PolicySpec;

fn joules(run: &Run) -> f64 {
    run.metrics().energy_joules.unwrap()
}

fn host(view: &View<'_>, name: &str) -> HostId {
    view.hosts().find(|host| host.name() == name).unwrap().id()
}

type Step = (f64, fn(&View<'_>) -> Decision);

/// `pinned`, which also makes these decisions at their times, and turns off each host that is left empty.
struct Scripted {
    tasks: Box<dyn Policy>,
    steps: VecDeque<Step>,
    emptied: Vec<HostId>,
    alarm: f64,
}

impl Scripted {
    fn new(steps: &[Step]) -> Self {
        let tasks = "pinned".parse::<PolicySpec>().unwrap().build(1);
        Self { tasks, steps: steps.iter().copied().collect(), emptied: Vec::new(), alarm: 0.0 }
    }

    #[track_caller]
    fn run(simulation: &loadloom::Simulation, steps: &[Step]) -> Run {
        let run = simulation.run_policy(&mut Self::new(steps)).unwrap();
        run.check().unwrap();
        run
    }
}

impl Policy for Scripted {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if let Event::HostEmpty(host) = event {
            self.emptied.push(host);
        }
        self.tasks.observe(event, view);
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.tasks.decide(view).or_else(|| self.emptied.pop().map(Decision::PowerOffHost)).or_else(|| {
            let &(time, step) = self.steps.front()?;
            if time <= view.now() {
                return self.steps.pop_front().map(|_| step(view));
            }
            (std::mem::replace(&mut self.alarm, time) != time).then_some(Decision::WakeAt(time))
        })
    }
}
