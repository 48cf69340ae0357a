//! What each built-in policy does, on examples small enough to work out by hand.

use loadloom::MissingEstimates;

use crate::support::{checked, machines, run, simulation, starts};

/// A holds 3 of 4 cores until 10 s, and B needs all 4. C ends by then; D does not.
const BLOCKED: &str = "id,work,cores\nA,10,3\nB,5,4\nD,11,1\nC,10,1";

#[test]
fn fcfs_lets_nobody_pass() {
    assert_eq!(starts(&run(BLOCKED, "cores\n4", "fcfs")), [0.0, 10.0, 15.0, 15.0]);
}

#[test]
fn first_fit_lets_anybody_pass() {
    // D delays B to 11 s, but by then C has taken a core until 20 s.
    assert_eq!(starts(&run(BLOCKED, "cores\n4", "first-fit")), [0.0, 20.0, 0.0, 10.0]);
}

#[test]
fn easy_holds_back_a_task_that_would_delay_the_first_blocked_one() {
    assert_eq!(starts(&run(BLOCKED, "cores\n4", "easy")), [0.0, 10.0, 15.0, 0.0]);
}

#[test]
fn easy_lets_long_tasks_use_only_the_cores_that_are_spare_at_the_reservation() {
    // At 10 s the blocked task leaves one of six cores.
    assert_eq!(starts(&run("work,cores\n10,3\n5,5\n99,1\n99,1", "cores\n6", "easy")), [0.0, 10.0, 0.0, 15.0]);
}

#[test]
fn easy_goes_by_estimates_and_not_by_the_truth() {
    // The last task would end in time, but says that it needs 20 s.
    assert_eq!(starts(&run("work,estimate,cores\n10,10,3\n5,5,4\n1,20,1", "cores\n4", "easy")), [0.0, 10.0, 15.0]);
}

#[test]
fn easy_backfills_beside_the_machine_that_the_blocked_task_needs() {
    // `fast` is preferred and has room, but only it can take the blocked task.
    let run = run("work,cores\n20,3\n10,4\n99,1", "name,cores,speed\nfast,4,2\nslow,1,1", "easy");
    assert_eq!((starts(&run), &machines(&run)[2][..]), (vec![0.0, 10.0, 0.0], "slow"));
}

#[test]
fn fcfs_goes_by_becoming_ready_and_then_by_the_file() {
    // `child` is first in the file, but ready only at 5 s; so is `late`.
    let tasks = "id,submit,work,after\nchild,0,1,parent\nlate,5,1,\nparent,0,5,\nearly,2,1,";
    assert_eq!(starts(&run(tasks, "cores\n1", "fcfs")), [6.0, 7.0, 0.0, 5.0]);
}

#[test]
fn the_queue_policies_differ_in_which_machine_they_take() {
    let cluster = "name,cores,speed\nfirst,8,1\ntight,2,1\nfast,4,2";
    for (policy, machine) in
        [("fcfs", "fast"), ("first-fit", "first"), ("best-fit", "tight"), ("easy:place=tightest", "tight")]
    {
        assert_eq!(machines(&run("work,cores\n1,2", cluster, policy)), [machine], "{policy}");
    }
}

#[test]
fn sjf_and_edf_order_the_queue() {
    let tasks = "work,estimate,deadline\n1,30,\n1,10,50\n1,20,40";
    assert_eq!(starts(&run(tasks, "cores\n1", "sjf")), [2.0, 0.0, 1.0]);
    assert_eq!(starts(&run(tasks, "cores\n1", "edf")), [2.0, 1.0, 0.0]);
    assert_eq!(starts(&run(tasks, "cores\n1", "first-fit:order=longest")), [0.0, 2.0, 1.0]);
}

#[test]
fn a_higher_priority_goes_first_except_under_strict_fcfs() {
    let tasks = "work,priority\n1,-1\n1,\n1,5";
    for policy in
        ["easy", "first-fit", "best-fit", "sjf", "edf", "round-robin", "min-min", "max-min", "fcfs:priority=true"]
    {
        assert_eq!(starts(&run(tasks, "cores\n1", policy)), [2.0, 1.0, 0.0], "{policy}");
    }
    assert_eq!(starts(&run(tasks, "cores\n1", "fcfs")), [0.0, 1.0, 2.0]);
}

#[test]
fn round_robin_skips_machines_that_cannot_hold_the_task() {
    let run = run("work,cores\n1,1\n1,2\n1,1\n1,1", "name,cores\na,2\nb,1\nc,2", "round-robin");
    assert_eq!(machines(&run), ["a", "c", "a", "b"]);
}

#[test]
fn least_connections_counts_running_and_queued_tasks() {
    // At 5 s `b` is idle again; then it is level with `a`, which still has two.
    let run = run("submit,work\n0,9\n0,1\n0,9\n5,9\n5,9\n5,9", "name,cores\na,1\nb,1", "least-connections");
    assert_eq!(machines(&run), ["a", "b", "a", "b", "b", "a"]);
}

#[test]
fn earliest_finish_queues_for_a_fast_machine_while_that_pays() {
    // Ends at 2, 4 and 6 s on `fast`; the fourth ends at 7 s on `slow`, not 8.
    let run = run("work\n7\n7\n7\n7", "name,cores,speed\nslow,1,1\nfast,1,3.5", "earliest-finish");
    assert_eq!(machines(&run), ["fast", "fast", "fast", "slow"]);
}

#[test]
fn earliest_finish_forgets_an_estimate_that_proved_too_long() {
    let run = run("submit,work,estimate\n0,2,1000\n5,2,2", "name,cores,speed\nslow,1,1\nfast,1,2", "earliest-finish");
    assert_eq!(machines(&run), ["fast", "fast"]);
}

#[test]
fn min_min_leaves_the_long_task_for_last_and_max_min_does_not() {
    let makespan = |policy| run("work\n2\n2\n4", "cores,count\n1,2", policy).metrics().makespan;
    assert_eq!((makespan("min-min"), makespan("max-min")), (Some(6.0), Some(4.0)));
}

#[test]
fn min_min_copes_with_a_batch_of_all_different_requests() {
    let rows: String = (1..=3000).map(|i| format!("{},{i}\n", 1 + i % 17)).collect();
    let run = run(&format!("work,memory\n{rows}"), "cores,memory,count\n2,8000,4", "min-min");
    assert!(run.metrics().makespan.unwrap() < 1.01 * run.metrics().makespan_lower_bound.unwrap());
}

#[test]
fn random_follows_its_seed_and_uses_every_machine_that_fits() {
    let set_up = simulation(&format!("work,cores\n{}", "1,2\n".repeat(300)), "name,cores,count\nsmall,1,40\nbig,2,3");
    let with_seed = |seed| machines(&checked(&set_up.clone().seed(seed), "random"));
    assert_eq!(with_seed(1), with_seed(1));
    assert_ne!(with_seed(1), with_seed(2));
    for name in ["big-1", "big-2", "big-3"] {
        assert!((70..130).contains(&with_seed(1).iter().filter(|machine| *machine == name).count()));
    }
}

#[test]
fn pinned_rejects_a_task_that_its_machine_cannot_hold() {
    let run = run("work,cores,machine\n1,2,small\n1,2,big", "name,cores\nsmall,1\nbig,2", "pinned");
    let reasons: Vec<_> = run.schedule().map(|row| row.reason).collect();
    assert_eq!(reasons, [Some("it needs 2 cores and `small`, to which it is pinned, has 1".to_owned()), None]);
}

#[test]
fn learned_estimates_come_from_finished_tasks_of_the_same_kind() {
    // By 101 s, `slow` is known to take 100 s and `quick` 1 s. The last two tasks belie their kinds.
    let set_up = simulation("submit,work,kind\n0,100,slow\n0,1,quick\n200,1,slow\n200,50,quick", "cores\n1");
    let learned = checked(&set_up.clone().missing_estimates(MissingEstimates::Learned), "sjf");
    assert_eq!((starts(&learned), learned.metrics().assumed_estimates), (vec![0.0, 100.0, 250.0, 200.0], 0));
    let exact = checked(&set_up, "sjf");
    assert_eq!((starts(&exact), exact.metrics().assumed_estimates), (vec![1.0, 0.0, 200.0, 201.0], 4));
}
