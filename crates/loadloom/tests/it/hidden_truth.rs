//! What a real cluster could not know yet changes no decision: true run times, later arrivals, and failures to come.

use loadloom::{Decision, Event, Fork, MissingEstimates, Policy, Preemption, Run, Simulation, View};
use loadloom_policies::PolicySpec;
use proptest::prelude::*;

use crate::properties::{config, input};
use crate::support::{general_policies, simulation};

/// Writes down each decision of a policy. If it `forks`, also what a fork predicts before each.
struct Recorder {
    policy: Box<dyn Policy>,
    forks: bool,
    log: Vec<(f64, String)>,
    first_failure: f64,
}

impl Policy for Recorder {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if let Event::MachineDown(_) = event {
            self.first_failure = self.first_failure.min(view.now());
        }
        self.policy.observe(event, view);
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if self.forks {
            let fork = Fork::of(view).unwrap();
            let prediction = fork.run("easy").unwrap();
            let ends: Vec<_> = fork.tasks().iter().map(|&task| (task, prediction.finish(task))).collect();
            self.log.push((view.now(), format!("{ends:.6?}")));
        }
        let decision = self.policy.decide(view)?;
        self.log.push((view.now(), format!("{decision:.6?}")));
        Some(decision)
    }
}

impl Recorder {
    /// Estimates that tasks do not state are learned, since the exact ones are the truth itself.
    fn run(simulation: Simulation, spec: &str) -> (Self, Run) {
        let policy = spec.parse::<PolicySpec>().unwrap().build(1);
        let mut recorder = Self { policy, forks: spec == "fcfs", log: Vec::new(), first_failure: f64::INFINITY };
        let run = simulation.missing_estimates(MissingEstimates::Learned).run_policy(&mut recorder).unwrap();
        (recorder, run)
    }

    fn before(&self, time: f64) -> Vec<String> {
        self.log.iter().filter(|(at, _)| *at < time).map(|(at, entry)| format!("{at:.6}: {entry}")).collect()
    }
}

/// Every online policy, and the forms of `loom` and `hierarchy` that fork.
fn online() -> impl Iterator<Item = &'static str> {
    let names = general_policies().filter(|entry| entry.online).map(|entry| entry.name);
    names.chain(["loom:objective=makespan", "hierarchy:levels=min-min,steps=2"])
}

/// The tasks with another truth from `time` on. Those that have not ended in `run` by then take twice as long, and use
/// something else if they have not started. Those that are still to come are later, and more follow them.
fn with_another_future(tasks: &str, run: &Run, time: f64) -> String {
    let header: Vec<&str> = tasks.lines().next().unwrap().split(',').collect();
    let column = |name| header.iter().position(|&own| own == name).unwrap();
    let mut changed = header.join(",") + "\n";
    for line in tasks.lines().skip(1) {
        let rows: Vec<_> = run.schedule().filter(|row| line.split(',').next() == Some(row.id)).collect();
        let (first, row) = (&rows[0], &rows[rows.len() - 1]);
        let mut cells: Vec<String> = line.split(',').map(str::to_owned).collect();
        let mut double =
            |name| cells[column(name)].parse::<f64>().map(|it| cells[column(name)] = (2.0 * it).to_string());
        if row.finish.is_none_or(|finish| finish > time) && line.split(',').nth(column("work")) != Some("0") {
            let _ = (double("work"), double("work.m2"));
        }
        if first.start.is_none_or(|start| start > time) {
            let _ = (double("used_cores"), double("used_memory"));
        }
        if row.submit > time {
            double("submit").unwrap();
        }
        changed += &(cells.join(",") + "\n");
    }
    let mut late = vec![String::new(); header.len()];
    for (name, value) in [("id", "late"), ("machine", "m1"), ("submit", &(time + 0.01).to_string()), ("work", "9")] {
        late[column(name)] = value.to_owned();
    }
    changed + &late.join(",")
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn run_times_and_arrivals_change_nothing_before_they_show((tasks, cluster) in input(), after in 0.05..40.0f64) {
        let preempting = ["loom", "srpt", "las:thresholds=2", "easy"].map(|spec| (spec, Preemption::Checkpoint));
        for (spec, mode) in online().map(|spec| (spec, Preemption::None)).chain(preempting) {
            let simulation = |tasks: &str, cluster| simulation(tasks, cluster).preemption(mode);
            let (first, run) = Recorder::run(simulation(&tasks, &cluster), spec);
            // The run's clock starts at the whole second before the first submit.
            let start = run.schedule().map(|row| row.submit).fold(f64::INFINITY, f64::min);
            let (second, _) = Recorder::run(simulation(&with_another_future(&tasks, &run, start + after), &cluster), spec);
            prop_assert_eq!(first.before(start.fract() + after), second.before(start.fract() + after), "{}", spec);
        }
    }

    #[test]
    fn failures_change_nothing_before_the_first((tasks, cluster) in input()) {
        for spec in online() {
            let failing = |seed| Recorder::run(simulation(&tasks, &cluster).failures(80.0, 5.0).seed(seed), spec).0;
            let [first, second] = [1, 2].map(failing);
            let time = first.first_failure.min(second.first_failure);
            prop_assert_eq!(first.before(time), second.before(time), "{}", spec);
        }
    }
}

#[test]
fn the_other_future_does_change_later_decisions() {
    let tasks = "id,machine,submit,work,work.m2,used_cores,used_memory\na,m1,0,10,,,\nb,m1,0,10,,,\n";
    let (first, run) = Recorder::run(simulation(tasks, "cores\n1"), "easy");
    let (second, _) = Recorder::run(simulation(&with_another_future(tasks, &run, 5.0), "cores\n1"), "easy");
    let times = |recorder: &Recorder| recorder.log.iter().map(|&(time, _)| time).collect::<Vec<_>>();
    assert_eq!((times(&first), times(&second)), (vec![0.0, 10.0], vec![0.0, 20.0, 40.0]));
}
