//! The figures of a run, against numbers worked out by hand.

use crate::support::{assert_close, run};

#[test]
fn the_contract_metrics_of_a_small_queue() {
    // On 2 cores at speed 2: a runs 10..30, b 30..34, and c, ready when b ends, 34..40.
    let run = run(
        "id,submit,work,cores,deadline,after\na,10,40,2,20,\nb,12,8,1,10,\nc,10,12,1,,b",
        "cores,speed\n2,2",
        "fcfs",
    );
    let m = run.metrics();
    let got = [
        m.makespan,
        m.mean_wait,
        m.max_wait,
        m.mean_response,
        m.mean_bounded_slowdown,
        m.deadline_miss_rate,
        m.utilisation,
    ];
    let slowdown = (1.0 + (1.0 + 18.0 / 10.0) + 1.0) / 3.0;
    assert_close(
        &got.map(Option::unwrap),
        &[30.0, 6.0, 18.0, (20.0 + 22.0 + 30.0) / 3.0, slowdown, 0.5, (40.0 + 4.0 + 6.0) / 60.0],
    );
}

#[test]
fn time_sharing_shows_in_the_slowdown_though_nothing_waits() {
    let run = run("work\n20\n20", "cores,sharing\n1,time", "round-robin");
    assert_eq!((run.metrics().mean_wait, run.metrics().mean_bounded_slowdown), (Some(0.0), Some(2.0)));
}

#[test]
fn percentiles_are_values_that_occurred() {
    // The waits are 0 to 199 s.
    let run = run(&format!("work\n{}", "1\n".repeat(200)), "cores\n1", "fcfs");
    let m = run.metrics();
    assert_eq!(
        [m.p50_wait, m.p95_wait, m.p99_wait, m.max_wait, m.p95_response],
        [99.0, 189.0, 197.0, 199.0, 190.0].map(Some)
    );
}

#[test]
fn an_unfinished_task_misses_its_deadline() {
    assert_eq!(run("work,cores,deadline\n1,1,9\n1,2,9", "cores\n1", "fcfs").metrics().deadline_miss_rate, Some(0.5));
}

#[test]
fn what_cannot_be_known_is_none() {
    let run = run("work,cores\n1,2", "cores\n1", "fcfs");
    let m = run.metrics();
    assert_eq!([m.makespan, m.mean_wait, m.utilisation, m.deadline_miss_rate, m.energy_joules, m.cost], [None; 6]);
}

#[test]
fn the_lower_bound_is_the_tightest_of_its_terms() {
    let bound = |tasks, machines| run(tasks, machines, "fcfs").metrics().makespan_lower_bound.unwrap();
    let bounds = [
        bound("work\n4\n4\n4", "cores,speed\n1,1\n1,2"), // 12 of work at 3 a second
        bound("work,cores\n40,2", "cores,speed\n1,9\n2,2"), // only the slow machine holds it
        bound("id,work,after\na,6,\nb,8,a", "cores,speed\n9,2"), // the chain
        bound("submit,work\n0,1\n50,4\n50,4\n50,4", "cores\n2"), // 12 of work on 2 cores from 50 s
        bound("work,memory\n5,60\n5,60", "cores,memory\n9,100"), // 600 MiB-seconds through 100 MiB
    ];
    assert_close(&bounds, &[4.0, 20.0, 7.0, 56.0, 6.0]);
}
