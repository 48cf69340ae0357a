//! Tasks that may use only some machines.

use std::sync::Arc;

use loadloom_core::{
    Amounts, Cluster, ClusterBuilder, Constraint, Decision, Event, MachineId, MachineSpec, NodeAttributes, Outcome,
    Policy, Reason, Shape, Span, State, TaskId, TaskRow, View, Workload, WorkloadBuilder,
};
use loadloom_policies::PolicySpec;
use loadloom_sim::{Engine, Error, Options, UNWATCHED};
use proptest::prelude::*;
use proptest::sample::select;

use crate::properties::{config, specs};

/// Submit, work, cores, span, and a letter for each partition.
type Task = (f64, f64, u64, Span, &'static str);

/// Cores, speed, and a letter for each partition.
type Machine = (f64, f64, &'static str);

fn letters(text: &str) -> impl Iterator<Item = &str> {
    (0..text.len()).map(|at| &text[at..=at])
}

fn input(tasks: &[Task], machines: &[Machine]) -> (Arc<Workload>, Arc<Cluster>) {
    let (mut workload, mut cluster) = (WorkloadBuilder::default(), ClusterBuilder::default());
    for (at, &(submit, work, cores, span, partitions)) in tasks.iter().enumerate() {
        let (id, machine) = (format!("t{at}"), format!("m{}", at % machines.len()));
        let shape = Shape { request: Amounts::new([cores * Amounts::ONE, 0, 0, 0]), span };
        let (used_cores, deadline) = (Some(0.5), Some(20.0));
        let row =
            TaskRow { id: &id, machine: &machine, submit, work, shape, used_cores, deadline, ..TaskRow::default() };
        let task = workload.push(&row).unwrap();
        workload.constrain(task, Constraint::in_partitions(letters(partitions)));
    }
    for (at, &(cores, speed, partitions)) in machines.iter().enumerate() {
        let spec = MachineSpec { speed, ..MachineSpec::with_cores(cores) };
        cluster.add_with(&format!("m{at}"), 1, spec, NodeAttributes::in_partitions(letters(partitions))).unwrap();
    }
    (Arc::new(workload.build().unwrap()), Arc::new(cluster.build().unwrap()))
}

fn run(tasks: &[Task], machines: &[Machine], spec: &str, options: &Options) -> Outcome {
    let (workload, cluster) = input(tasks, machines);
    let mut policy = spec.parse::<PolicySpec>().unwrap().build(1);
    let outcome = Engine::new(&workload, &cluster, options).run(policy.as_mut(), UNWATCHED);
    let outcome = outcome.unwrap_or_else(|error| panic!("{spec}: {error}"));
    loadloom_study::verify(&outcome, &loadloom_sim::Options::default())
        .unwrap_or_else(|violation| panic!("{spec}: {violation}"));
    outcome
}

fn may_use(task: &Task, machine: &Machine, machines: &[Machine]) -> bool {
    task.4.is_empty() || machines.iter().all(|other| other.2.is_empty()) || task.4.contains(|c| machine.2.contains(c))
}

fn fits(task: &Task, machines: &[Machine]) -> bool {
    let sizes = || machines.iter().filter(|machine| may_use(task, machine, machines)).map(|machine| machine.0);
    match task.3 {
        Span::One => sizes().any(|cores| cores >= task.2 as f64),
        Span::Exactly(parts) => {
            sizes().filter(|cores| cores * f64::from(parts) >= task.2 as f64).count() >= parts as usize
        }
        Span::Any => sizes().sum::<f64>() >= task.2 as f64,
    }
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn every_policy_keeps_tasks_in_their_partitions_and_runs_all_that_fit_there(
        tasks in prop::collection::vec((
            select(&[0.0, 0.0, 1.0, 4.0, 30.0][..]),
            select(&[0.0, 1.0, 5.0, 12.0][..]),
            select(&[1, 1, 2, 4, 6][..]),
            select(&[Span::One, Span::One, Span::One, Span::Any, Span::Exactly(2)][..]),
            select(&["", "a", "a", "b", "c", "ac", "d"][..]),
        ), 1..30),
        machines in prop::collection::vec(
            (select(&[1.0, 2.0, 4.0, 8.0][..]), select(&[1.0, 1.0, 2.0][..]), select(&["", "a", "b", "ab", "c"][..])),
            1..12,
        ),
        (failing, right_size) in any::<(bool, bool)>(),
    ) {
        let options = Options { mtbf: failing.then_some(40.0), mttr: 3.0, retries: 100, right_size, ..Options::default() };
        for spec in specs().iter().filter(|spec| machines.len() < 7 || !spec.contains("brute")) {
            let outcome = run(&tasks, &machines, spec, &options);
            for (id, task) in outcome.workload().ids().zip(&tasks) {
                for attempt in outcome.segments(id) {
                    let allowed = attempt.placement.machines().all(|m| may_use(task, &machines[m.index()], &machines));
                    prop_assert!(allowed, "{}: {:?}", spec, id);
                }
                let finished = outcome.state(id) == State::Finished;
                prop_assert!(finished == fits(task, &machines) || spec == "pinned", "{}: {:?}", spec, id);
            }
        }
    }
}

#[test]
fn a_task_with_no_machine_of_its_own_is_rejected_with_the_reason() {
    let task = |cores, partitions| (0.0, 1.0, cores, Span::One, partitions);
    let tasks = [task(1, "x"), task(4, "a"), task(4, "b")];
    let outcome = run(&tasks, &[(2.0, 1.0, "a"), (4.0, 1.0, "b")], "easy", &Options::default());
    let reasons: Vec<_> = outcome.workload().ids().map(|task| outcome.reason(task).cloned()).collect();
    assert_eq!(reasons, [Some(Reason::NoMachineAllowed), Some(Reason::TooLargeWhereAllowed), None]);
}

#[test]
fn a_full_partition_does_not_hold_up_another() {
    // t1 waits for t0 in `a`. The long t2 cannot delay it from `b`, and so starts at once.
    let task = |work, partitions| (0.0, work, 1, Span::One, partitions);
    let tasks = [task(10.0, "a"), task(10.0, "a"), task(99.0, "b")];
    let outcome = run(&tasks, &[(1.0, 1.0, "a"), (1.0, 1.0, "b")], "easy", &Options::default());
    let starts: Vec<_> = outcome.workload().ids().map(|task| outcome.last_segment(task).unwrap().start).collect();
    assert_eq!(starts, [0.0, 10.0, 0.0]);
}

#[test]
fn a_placement_outside_the_partition_is_an_impossible_decision() {
    struct Careless;
    impl Policy for Careless {
        fn observe(&mut self, _: Event, _: &View<'_>) {}
        fn decide(&mut self, _: &View<'_>) -> Option<Decision> {
            Some(Decision::Enqueue(TaskId::from_index(0), MachineId::from_index(0)))
        }
    }
    let (workload, cluster) = input(&[(0.0, 1.0, 1, Span::One, "b")], &[(1.0, 1.0, "a"), (1.0, 1.0, "b")]);
    let error: Error = Engine::new(&workload, &cluster, &Options::default()).run(&mut Careless, UNWATCHED).unwrap_err();
    assert!(error.to_string().contains("sent task `t0` to `m0`, which its partition"), "{error}");
}
