//! Start and finish times against answers that are known exactly.

use loadloom::{Cluster, Simulation, State, Workload};

use crate::support::{assert_close, checked, finishes, machines, project, run, simulation, starts};

const SHARED_CORE: &str = "name,cores,sharing\nm,1,time";

#[test]
fn the_twelve_cases_match_exact_arithmetic() {
    let folders = std::fs::read_dir(project("crates/loadloom/tests/cases")).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.filter(|path| path.is_dir()).collect();
    assert_eq!(folders.len(), 12);
    for folder in folders {
        let workload = Workload::read(folder.join("tasks.csv")).unwrap();
        let run = checked(
            &Simulation::new(&workload).cluster(&Cluster::read(folder.join("machines.csv")).unwrap()),
            "pinned",
        );
        let expected = std::fs::read_to_string(folder.join("expected.csv")).unwrap();
        let column = |at| {
            expected.lines().skip(1).map(|row| row.split(',').nth(at).unwrap().parse().unwrap()).collect::<Vec<_>>()
        };
        assert_close(&starts(&run), &column(1));
        assert_close(&finishes(&run), &column(2));
    }
}

#[test]
fn a_thousand_tasks_that_share_a_core_end_together() {
    assert_eq!(finishes(&run(&format!("work\n{}", "1\n".repeat(1000)), SHARED_CORE, "round-robin")), [1000.0; 1000]);
}

#[test]
fn the_longer_of_two_sharing_tasks_speeds_up_when_the_other_ends() {
    assert_eq!(finishes(&run("work\n10\n11", SHARED_CORE, "round-robin")), [20.0, 21.0]);
}

#[test]
fn four_tasks_on_two_cores_go_in_two_waves() {
    assert_eq!(finishes(&run("work\n10\n10\n10\n10", "cores\n2", "round-robin")), [10.0, 10.0, 20.0, 20.0]);
}

#[test]
fn a_late_task_on_a_spare_core_gets_no_credit_for_the_time_before() {
    for machine in ["cores,sharing\n2,space", "cores,sharing\n2,time"] {
        assert_eq!(finishes(&run("submit,work\n0,100\n35,10", machine, "round-robin")), [100.0, 45.0]);
    }
}

#[test]
fn millisecond_tasks_are_not_rounded_up_to_a_step() {
    let ends = finishes(&run("submit,work\n1,0.001\n1,0.001\n1,0.001", "cores\n1", "round-robin"));
    assert!(ends.iter().zip([1.001, 1.002, 1.003]).all(|(end, exact)| (end - exact).abs() < 1e-12), "{ends:?}");
}

#[test]
fn errors_do_not_add_up_on_a_clock_that_counts_from_1970() {
    let run = run(&format!("submit,work\n{}", "1700000000,0.1\n".repeat(10_000)), "cores\n1", "fcfs");
    assert_close(&finishes(&run)[9_999..], &[1_700_001_000.0]);
}

#[test]
fn an_end_and_an_arrival_that_differ_by_rounding_are_one_instant() {
    // 0.1 + 0.2 is a little over 0.3 in floats, yet `fast` must be free for the second task.
    let run = run("submit,work\n0.1,0.4\n0.3,1", "name,cores,speed\nslow,1,1\nfast,1,2", "fcfs");
    assert_eq!(machines(&run), ["fast", "fast"]);
}

#[test]
fn a_task_that_fits_nowhere_is_rejected_with_its_descendants_and_the_rest_run() {
    let run =
        run("id,work,cores,after\nbig,1,16,\nchild,1,1,big\ngrandchild,1,1,child\nother,5,1,", "cores\n8", "fcfs");
    let rows: Vec<_> = run.schedule().collect();
    assert_eq!(rows[0].reason.as_deref(), Some("it needs 16 cores and the largest machine has 8"));
    assert_eq!(rows[2].reason.as_deref(), Some("it depends on `big`, which was rejected"));
    assert_eq!(
        rows.iter().map(|row| row.state).collect::<Vec<_>>()[1..],
        [State::Rejected, State::Rejected, State::Finished]
    );
}

#[test]
fn each_way_of_not_fitting_has_its_own_reason() {
    let tasks = "work,cores,memory,gpus,nodes\n1,1,9GiB,0,1\n1,1,0,3,1\n1,8,0,1,1\n1,11,0,0,any\n1,3,0,0,3";
    let run = run(tasks, "cores,memory,gpus\n8,8GiB,0\n2,1GiB,2", "first-fit");
    let reasons: Vec<_> = run.schedule().filter_map(|row| row.reason).collect();
    let expected = [
        "it needs 9216 MiB of memory and the largest machine has 8192",
        "it needs 3 GPUs and the largest machine has 2",
        "no one machine has all that it asks for",
        "it needs 11 cores and the whole cluster has 10",
        "too few machines can take a part of it",
    ];
    assert_eq!(reasons, expected);
}

#[test]
fn ten_tenths_of_a_core_fill_it_exactly() {
    let run = run(&format!("work,cores\n{}", "5,0.1\n".repeat(11)), "cores\n1", "fcfs");
    assert_eq!(starts(&run), [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 5.0]);
}

#[test]
fn gpus_are_never_oversubscribed() {
    assert_eq!(finishes(&run("work,gpus\n10,1\n10,1", "cores,gpus,sharing\n4,1,time", "round-robin")), [10.0, 20.0]);
}

#[test]
fn a_task_is_slowed_by_the_most_loaded_resource_that_it_uses() {
    // I/O is at (100 + 100 + 50) / 100 = 2.5, and cores at 3 / 4. The third task uses no I/O.
    let run = run("work,io\n10,100\n10,100\n10,0", "cores,io,background_io,sharing\n4,100,50,time", "round-robin");
    assert_eq!(finishes(&run), [25.0, 25.0, 10.0]);
}

#[test]
fn slowdown_goes_by_use_and_placement_by_request() {
    let tasks = "work,cores,used_cores\n10,1,0.5\n10,1,0.5";
    assert_eq!(finishes(&run(tasks, SHARED_CORE, "round-robin")), [10.0, 10.0]);
    assert_eq!(finishes(&run(tasks, SHARED_CORE, "first-fit")), [10.0, 20.0]);
}

#[test]
fn a_spanning_task_runs_at_its_slowest_machines_pace() {
    let cluster = "name,cores,speed\na,4,4\nb,4,2\nc,4,1";
    let run = run("submit,work,cores,nodes\n0,8,6,any\n10,8,3,3\n20,8,4,any", cluster, "fcfs");
    assert_eq!(machines(&run), ["a b", "a b c", "a"]);
    assert_eq!(finishes(&run), [4.0, 18.0, 22.0]);
}

#[test]
fn a_spanning_task_slows_while_any_of_its_machines_is_overloaded() {
    // From 2 s to 10 s the second task shares `a`, so the first does 2 + 4 s of its 10 by then.
    let run =
        run("submit,work,cores,nodes\n0,10,2,2\n2,4,1,1", "name,cores,sharing\na,1,time\nb,1,time", "round-robin");
    assert_eq!(finishes(&run), [14.0, 10.0]);
}

#[test]
fn a_child_waits_for_all_its_parents_and_its_own_submit() {
    let run = run("id,submit,work,after\nc,0,1,a b\na,0,5,\nb,0,7,\nd,20,1,a", "cores\n4", "fcfs");
    assert_eq!(starts(&run), [7.0, 0.0, 0.0, 20.0]);
}

#[test]
fn limits_kill_only_when_enforced() {
    // `fat` passes its 100 MiB a quarter of the way to 400.
    let tasks =
        "id,work,time_limit,memory,used_memory,after\nlong,10,4,,,\nfat,8,,100,400,\njust,4,4,,,\nchild,1,,,,long";
    assert_eq!(finishes(&run(tasks, "cores\n4", "fcfs")), [10.0, 8.0, 4.0, 11.0]);
    let run = checked(&simulation(tasks, "cores\n4").enforce(true), "fcfs");
    assert_eq!(finishes(&run), [4.0, 2.0, 4.0]);
    assert_eq!((run.metrics().tasks.finished, run.metrics().tasks.failed), (1, 3));
}

#[test]
fn a_killed_task_stops_slowing_the_others() {
    // Both go at half speed for 6 s, which leaves the second 7 s alone.
    let run = checked(&simulation("work,time_limit\n10,6\n10,", SHARED_CORE).enforce(true), "round-robin");
    assert_eq!(finishes(&run), [6.0, 13.0]);
}

#[test]
fn load_shrinks_the_gaps_after_the_first_submit() {
    let run = checked(&simulation("submit,work,deadline\n100,1,5\n110,1,5\n140,1,5", "cores\n1").load(2.0), "fcfs");
    assert_eq!(starts(&run), [100.0, 105.0, 120.0]);
    assert_eq!(run.metrics().deadline_miss_rate, Some(0.0));
}

#[test]
fn a_run_time_for_a_machine_type_replaces_work_over_speed() {
    let (tasks, cluster) =
        ("work,work.GPU-node\n100,4\n100,\n100,300", "name,count,cores,speed\ncpu,1,3,2\nGPU-node,2,1,1");
    assert_eq!(finishes(&run(tasks, cluster, "round-robin")), [50.0, 100.0, 300.0]);
    for policy in ["earliest-finish", "min-min", "heft"] {
        assert_eq!(finishes(&run(tasks, cluster, policy)), [4.0, 50.0, 50.0], "{policy}");
    }
}
