//! Forks of a run: what they know, and that every policy can take over from the middle.

use loadloom::{Fork, View};
use proptest::prelude::*;

use crate::properties::{config, input};
use crate::support::{Watched, finishes, general_policies, simulation};

/// Each task of a fork under `policy`, with its start and its end.
fn predicted(view: &View<'_>, policy: &str) -> Vec<String> {
    let fork = Fork::of(view).unwrap();
    let prediction = fork.run(policy).unwrap();
    let told = |&task| {
        format!("{} {}-{}", view.task(task).name(), prediction.start(task).unwrap(), prediction.finish(task).unwrap())
    };
    fork.tasks().iter().map(told).collect()
}

/// The prediction at `time` in a run under `runs`.
fn predicted_at(time: f64, tasks: &str, machines: &str, [runs, predicts]: [&str; 2]) -> Vec<String> {
    let mut found = Vec::new();
    Watched::run(&simulation(tasks, machines), runs, |view| {
        found.extend(predicted(view, predicts).into_iter().filter(|_| view.now() == time))
    });
    found
}

#[test]
fn a_fork_goes_by_what_is_left_of_the_estimates() {
    // At 10 s, `a` has 20 of its 30 s left. `gone` is over, and `later` is not known yet.
    let tasks = "id,submit,work,estimate\ngone,0,0,0\na,0,100,30\nb,5,1,8\nc,10,1,2\nlater,11,1,1";
    assert_eq!(predicted_at(10.0, tasks, "cores\n1", ["fcfs"; 2]), ["a 10-30", "b 30-38", "c 38-40"]);
    assert_eq!(predicted_at(10.0, tasks, "cores\n1", ["fcfs", "sjf"]), ["a 10-30", "b 32-40", "c 30-32"]);
}

#[test]
fn an_overdue_task_ends_at_once_and_the_queue_keeps_its_order_of_arrival() {
    let tasks = "id,submit,work,estimate\nsecond,9,1,4\nfirst,8,1,2\na,0,100,3";
    assert_eq!(predicted_at(9.0, tasks, "cores\n1", ["fcfs"; 2]), ["second 11-15", "first 9-11", "a 9-9"]);
}

#[test]
fn tasks_stay_in_the_queues_that_they_were_sent_to() {
    // `c` waits behind `a`, although the other machine is free from 1 s on.
    let tasks = "id,work\na,10\nb,1\nc,5";
    assert_eq!(predicted_at(1.0, tasks, "cores\n1\n1", ["round-robin", "fcfs"]), ["a 1-10", "c 10-15"]);
}

#[test]
fn a_task_whose_parent_is_still_to_come_is_left_out() {
    let tasks = "id,submit,work,after\na,0,4,\nchild,0,1,a\nlate,9,1,\nwaits,0,1,late\nnext,0,1,waits";
    assert_eq!(predicted_at(0.0, tasks, "cores\n2", ["fcfs"; 2]), ["a 0-4", "child 4-5"]);
}

#[test]
fn a_machines_queue_keeps_its_order() {
    // Later rows arrive earlier, and there are more of them than a queue keeps at its front.
    let rows: String = (1..=12).map(|nth| format!("t{nth},{},1\n", 13 - nth)).collect();
    let told = predicted_at(12.0, &format!("id,submit,work\nfirst,0,20\n{rows}"), "cores\n1", ["round-robin", "fcfs"]);
    assert_eq!(told[1..], Vec::from_iter((1..=12).map(|nth| format!("t{nth} {}-{}", 32 - nth, 33 - nth))));
}

#[test]
fn a_list_scheduler_plans_around_a_parent_that_already_runs() {
    let tasks = "id,submit,work,cores,after\nlate,6,10,4,\nwide,0,10,4,\nparent,0,20,2,\nchild,0,10,2,parent";
    for policy in ["heft", "peft", "hybrid", "loom"] {
        assert_eq!(predicted_at(6.0, tasks, "cores\n4\n2", ["fcfs", policy])[0], "late 10-20", "{policy}");
    }
}

#[test]
fn a_task_whose_only_machine_is_down_does_not_run() {
    let (set_up, mut times) = (simulation("work,cores\n20,4", "cores\n4\n2").failures(10.0, 10.0), 0);
    Watched::run(&set_up, "fcfs", |view| {
        let fork = Fork::of(view).unwrap();
        for &task in fork.tasks().iter().filter(|_| !view.machines().next().unwrap().is_up()) {
            let mut policies = general_policies().filter(|entry| entry.chooses_machines);
            assert!(policies.all(|entry| fork.run(entry.name).unwrap().finish(task).is_none()));
            times += 1;
        }
    });
    assert!(times > 0);
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn with_exact_estimates_a_fork_after_the_last_arrival_foretells_the_run(
        rows in prop::collection::vec((0..20u32, 1..30u32, 1..5u32), 1..30),
    ) {
        let tasks: String = rows.iter().map(|(submit, work, cores)| format!("{submit},{work},{cores}\n")).collect();
        let submits = || rows.iter().map(|row| f64::from(row.0));
        let (first, last) = (submits().fold(f64::INFINITY, f64::min), submits().fold(0.0, f64::max));
        let mut foretold = Vec::new();
        let run = Watched::run(&simulation(&format!("submit,work,cores\n{tasks}"), "cores,speed\n4,1\n2,2"), "fcfs", |view| {
            if view.now() + first == last {
                let fork = Fork::of(view).unwrap();
                let prediction = fork.run("fcfs").unwrap();
                foretold.extend(fork.tasks().iter().map(|&task| (task.index(), prediction.finish(task).unwrap() + first)));
            }
        });
        prop_assert!(!foretold.is_empty());
        for (task, finish) in foretold {
            prop_assert!((finishes(&run)[task] - finish).abs() < 1e-9, "task {} at {}", task, finish);
        }
    }

    #[test]
    fn every_policy_can_take_over_from_the_middle_of_a_run(
        (tasks, cluster) in input(),
        nth in 0..12usize,
        policy in prop::sample::select(&["round-robin", "hybrid", "easy"][..]),
    ) {
        let (mut instants, mut forked) = (0.., None);
        let set_up = simulation(&tasks, &cluster).failures(60.0, 10.0).power_off_after(1.0);
        Watched::run(&set_up, policy, |view| {
            if instants.next() <= Some(nth) {
                forked = Some(Fork::of(view).unwrap());
            }
        });
        let fork = forked.unwrap();
        let ran = |policy| {
            let prediction = fork.run(policy).map_err(|error| TestCaseError::fail(format!("{policy}: {error}")))?;
            Ok::<_, TestCaseError>(fork.tasks().iter().filter(|&&task| prediction.finish(task).is_some()).count())
        };
        for entry in general_policies().filter(|entry| entry.chooses_machines) {
            prop_assert_eq!(ran(entry.name)?, ran("fcfs")?, "{}", entry.name);
        }
    }
}

#[test]
fn lookahead_follows_the_policy_that_does_best_by_its_objective_and_within_its_budget() {
    // On two machines, the shortest first ends the tasks at 1, 1 and 11, and the longest first at 10, 1 and 2.
    let set_up = simulation("work\n1\n1\n10", "count,cores\n2,1");
    let ends = |policy| crate::support::finishes(&crate::support::checked(&set_up, policy));
    assert_eq!(ends("lookahead:objective=makespan"), [1.0, 2.0, 10.0]);
    assert_eq!(ends("lookahead:objective=makespan,steps=0"), [1.0, 1.0, 11.0]);
    let set_up = simulation("work\n10\n1\n1", "cores\n1");
    let ends = |policy| crate::support::finishes(&crate::support::checked(&set_up, policy));
    assert_eq!(ends("lookahead"), [12.0, 1.0, 2.0]);
    assert_eq!(ends("lookahead:policies=fcfs+easy/order=longest"), [10.0, 11.0, 12.0]);
    assert!(set_up.run("lookahead:policies=easy+heft").err().unwrap().to_string().contains("`heft` cannot take over"));
}
