//! Policies written against the library: what they see, and what happens when they misbehave.

use loadloom::{Decision, Error, ErrorKind, Event, Policy, Run, Sharing, Simulation, TaskId, View};

use crate::support::{finishes, simulation};

/// Calls `decide` with the tasks that have become ready, and remembers all events.
struct Scripted<F> {
    ready: Vec<TaskId>,
    events: Vec<String>,
    decide: F,
}

impl<F: FnMut(&mut Vec<TaskId>, &View<'_>) -> Option<Decision>> Policy for Scripted<F> {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        self.events.push(format!("{} {event:?}", view.now()).replace("TaskId", "").replace(['(', ')'], ""));
        if let Event::Ready(task) = event {
            assert_eq!(view.task(task).work(), None, "the truth must stay hidden");
            self.ready.insert(0, task);
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        (self.decide)(&mut self.ready, view)
    }
}

fn scripted(
    simulation: &Simulation,
    decide: impl FnMut(&mut Vec<TaskId>, &View<'_>) -> Option<Decision>,
) -> (Result<Run, Error>, Vec<String>) {
    let mut policy = Scripted { ready: Vec::new(), events: Vec::new(), decide };
    (simulation.run_policy(&mut policy), policy.events)
}

fn first_machine(view: &View<'_>) -> loadloom::MachineId {
    view.machines().next().unwrap().id()
}

#[track_caller]
fn assert_fails(expected: &str, decide: impl FnMut(&mut Vec<TaskId>, &View<'_>) -> Option<Decision>) {
    let set_up = simulation("id,work,cores,after\na,1,2,\nb,1,2,\nc,1,1,a", "name,cores\nbig,2\nsmall,1");
    let error = scripted(&set_up, decide).0.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Run);
    assert!(error.to_string().contains(expected) && error.to_string().contains("`Scripted`"), "{error}");
}

#[test]
fn a_policy_that_places_nothing_gets_a_diagnosis() {
    assert_fails("has not placed 2 ready task(s), the first being `a`", |_, _| None);
}

#[test]
fn a_policy_that_only_sets_alarms_does_not_spin_for_ever() {
    assert_fails("goes round in circles", |_, view| Some(Decision::WakeAt(view.now() + 1.0)));
    let mut set = false;
    assert_fails("goes round in circles", move |_, view| {
        set = !set;
        set.then(|| Decision::WakeAt(view.now() + 1.0))
    });
}

#[test]
fn impossible_decisions_name_the_policy_the_task_and_the_reason() {
    assert_fails("started task `b` on `big`, where it needs 2 cores and 0 are free", |ready, view| {
        Some(Decision::Start(ready.pop()?, first_machine(view).into()))
    });
    assert_fails("sent task `a` to `small`, where it can never run", |ready, view| {
        Some(Decision::Enqueue(ready.pop()?, view.machines().last()?.id()))
    });
    assert_fails("task `b`, which is already running", |ready, view| {
        Some(Decision::Enqueue(ready[0], first_machine(view)))
    });
    assert_fails("task `c`, which still waits for its parents", |ready, view| {
        Some(Decision::Enqueue(view.task(ready[1]).children().next()?, first_machine(view)))
    });
    assert_fails("not a later, finite time", |_, _| Some(Decision::WakeAt(f64::NAN)));
    assert_fails("does not mark `either`", |_, view| Some(Decision::SetSharing(first_machine(view), Sharing::Time)));
}

#[test]
fn ends_and_the_starts_that_they_allow_come_before_arrivals() {
    let set_up = simulation("submit,work\n0,5\n0,1\n5,1", "cores\n1");
    let (run, events) = scripted(&set_up, |ready, view| Some(Decision::Enqueue(ready.pop()?, first_machine(view))));
    let at_five: Vec<_> = events.iter().filter(|event| event.starts_with("5 ")).collect();
    assert_eq!(at_five, ["5 Ended0", "5 Started1", "5 Submitted2", "5 Ready2"]);
    assert_eq!(finishes(&run.unwrap()), [5.0, 6.0, 7.0]);
}

#[test]
fn a_policy_can_wait_and_then_choose_time_sharing() {
    let mut plan = vec![None, Some(Decision::WakeAt(3.0))];
    let (run, _) = scripted(&simulation("work\n1\n1", "cores,sharing\n1,either"), |ready, view| {
        plan.pop().unwrap_or_else(|| match view.machine(first_machine(view)).sharing() {
            Sharing::Space => Some(Decision::SetSharing(first_machine(view), Sharing::Time)),
            _ => Some(Decision::Start(ready.pop()?, first_machine(view).into())),
        })
    });
    let run = run.unwrap();
    run.check().unwrap();
    assert_eq!(finishes(&run), [5.0, 5.0]);
}

#[test]
fn noise_keeps_estimates_within_its_factor_and_follows_the_seed() {
    let estimates = |seed| {
        let (mut seen, tasks) = (Vec::new(), format!("work\n{}", "90\n".repeat(500)));
        let (run, _) = scripted(&simulation(&tasks, "cores\n500").estimate_error(3.0).seed(seed), |ready, view| {
            let task = ready.pop()?;
            seen.push(view.task(task).estimate());
            Some(Decision::Enqueue(task, first_machine(view)))
        });
        assert_eq!(run.unwrap().metrics().makespan, Some(90.0));
        seen
    };
    let seen = estimates(1);
    assert!(seen.iter().all(|estimate| (30.0..=270.0).contains(estimate)));
    assert!(seen.iter().any(|&estimate| estimate < 35.0) && seen.iter().any(|&estimate| estimate > 240.0));
    assert!(seen == estimates(1) && seen != estimates(2));
}

#[test]
fn dropping_work_never_wins() {
    let set_up = simulation("work\n1\n100", "cores\n1");
    let (lazy, _) = scripted(&set_up, |ready, view| {
        let task = ready.pop()?;
        Some(if view.task(task).estimate() > 10.0 {
            Decision::Reject(task, "too long".to_owned())
        } else {
            Decision::Enqueue(task, first_machine(view))
        })
    });
    let comparison = set_up.compare(&["fcfs"], None).unwrap().with(&lazy.unwrap());
    assert_eq!(comparison.results().map(|run| run.policy.as_str()).collect::<Vec<_>>(), ["fcfs", "Scripted"]);
    assert!(comparison.to_string().contains("drops work") && comparison.to_json().contains("\"dropped_work\": true"));
}

#[test]
fn the_example_is_under_forty_lines() {
    assert!(include_str!("../../examples/own_policy.rs").lines().count() < 40);
}
