//! Contention over cores, I/O and memory; stale load reports; and `mipsm`.

use proptest::prelude::*;

use crate::properties::config;
use crate::support::{Sandbox, assert_close, checked, finishes, machines, run, set_up, simulation};

/// Each machine is busy with one resource, and has the most free of the next.
const BUSY: &str = "name,cores,io,memory,sharing,background_cores,background_io,background_memory
cpu-free,1,100,100,time,0,50,80
io-free,1,100,100,time,0.8,0,50
memory-free,1,100,100,time,0.5,80,0";

#[test]
fn mipsm_sends_each_task_where_the_resource_that_it_needs_most_is_idlest() {
    let tasks = "submit,work,cores,io,memory\n0,1,0.1,10,60\n5,1,0.6,10,10\n10,1,0.1,60,10";
    assert_eq!(machines(&run(tasks, BUSY, "mipsm")), ["memory-free", "cpu-free", "io-free"]);
}

#[test]
fn mipsm_walks_down_its_queue_with_few_tasks_and_in_batches_with_many() {
    let tasks = |count| format!("work,cores,io\n{}", "1,0.01,0.1\n".repeat(count));
    // Three tasks get a machine each. With more tasks than machines a batch is one task, so each takes the idlest.
    assert_eq!(machines(&run(&tasks(3), BUSY, "mipsm")), ["cpu-free", "memory-free", "io-free"]);
    assert_eq!(machines(&run(&tasks(4), BUSY, "mipsm")), ["cpu-free"; 4]);
}

#[test]
fn the_last_batch_of_mipsm_is_a_third_of_what_is_left() {
    // Twelve machines take a batch of four, and then of three for the last nine tasks.
    let rows = (0..12).map(|n| format!("m{n},1,time,{}\n", f64::from(n) / 20.0));
    let cluster = "name,cores,sharing,background_cores\n".to_owned() + &String::from_iter(rows);
    let tasks = "work,cores\n".to_owned() + &"1,0.001\n".repeat(13);
    let expected = [0, 1, 2, 3, 0, 1, 2, 0, 1, 2, 0, 1, 2].map(|n| format!("m{n}"));
    assert_eq!(machines(&run(&tasks, &cluster, "mipsm:classifier=kmeans")), expected);
}

#[test]
fn mipsm_says_how_much_io_it_derived() {
    let sandbox = Sandbox::new().with("t", "work,cores,io\n1,0.5,1\n1,0.5,\n99,0.5,").with("c", BUSY);
    // The long task's length is 2.9 times the mean, and the mean demand for cores and memory is a quarter.
    let findings = sandbox.run("simulate t -c c -p mipsm --json").json()["findings"].take();
    assert_eq!(
        [&findings["derived_io_tasks"], &findings["io_intensive_tasks"], &findings["cpu_intensive_tasks"]],
        [2.0, 1.0, 2.0]
    );
}

#[test]
fn between_reports_a_policy_sees_its_own_placements_and_no_ends() {
    // `b` is idle from 1 s, which shows at 10 s. Until then the two look level, and `a` gets the tie.
    let set_up = simulation("submit,work\n0,99\n0,1\n2,99\n3,1\n12,1", "name,cores,sharing\na,4,time\nb,4,time");
    for policy in ["least-connections", "mipsm"] {
        assert_eq!(machines(&checked(&set_up, policy)), ["a", "b", "b", "a", "a"], "{policy}");
        assert_eq!(
            machines(&checked(&set_up.clone().monitor_period(10.0), policy)),
            ["a", "b", "a", "b", "b"],
            "{policy}"
        );
    }
}

#[test]
fn use_and_spread_are_measured_for_each_resource() {
    // `a` is at a half of its cores and I/O throughout and `b` is idle, so both deviate by a quarter.
    let run = run("work,cores,io,machine\n10,1,50,a", "name,cores,io\na,2,100\nb,2,100", "pinned");
    let m = run.metrics();
    assert_close(&[m.core_use, m.io_use, m.load_spread, m.choice_spread].map(Option::unwrap), &[0.25, 0.25, 0.25, 1.0]);
    assert_eq!(m.memory_use, None);
}

#[test]
fn mipsm_beats_least_connections_where_resources_differ_and_bears_stale_reports() {
    for (name, gain) in [("sustained", 0.8), ("background", 0.95)] {
        let Some(set_up) = set_up(name, "") else { return };
        let [own, rival] = ["mipsm", "least-connections"].map(|policy| checked(&set_up, policy).metrics().clone());
        let stale = checked(&set_up.clone().monitor_period(5.0), "mipsm").metrics().mean_response.unwrap();
        assert!(
            own.mean_response.unwrap() <= gain * rival.mean_response.unwrap()
                && stale <= 1.05 * own.mean_response.unwrap(),
            "{own:?} {rival:?}"
        );
        assert!(name != "sustained" || own.deadline_miss_rate.unwrap() < 0.08);
        assert!(
            name != "background" || own.load_spread.unwrap() <= 0.7 * rival.load_spread.unwrap(),
            "{own:?} {rival:?}"
        );
    }
}

/// When each task (submit, work, demands) ends on one machine, by working out every pace anew at every change.
fn plain_ends(tasks: &[(u32, u32, [u32; 3])], background: [u32; 3]) -> Vec<f64> {
    let (mut left, mut ends): (Vec<f64>, _) =
        (tasks.iter().map(|task| task.1.into()).collect(), vec![0.0; tasks.len()]);
    let mut now = 0.0;
    while left.iter().any(|&left| left > 1e-10) {
        let active: Vec<usize> =
            (0..tasks.len()).filter(|&t| left[t] > 1e-10 && f64::from(tasks[t].0) <= now).collect();
        let load = |r: usize| f64::from(background[r] + active.iter().map(|&t| tasks[t].2[r]).sum::<u32>()) / 10.0;
        let stretch = |t: usize| (0..3).filter(|&r| tasks[t].2[r] > 0).map(load).fold(1.0, f64::max);
        let arrivals = tasks.iter().map(|task| f64::from(task.0)).filter(|&submit| submit > now);
        let next = active.iter().map(|&t| now + left[t] * stretch(t)).chain(arrivals).fold(f64::INFINITY, f64::min);
        active.iter().for_each(|&t| (left[t], ends[t]) = (left[t] - (next - now) / stretch(t), next));
        now = next;
    }
    ends
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn contention_agrees_with_a_plain_computation(
        tasks in prop::collection::vec((0..60u32, 1..30u32, (1..8u32, 0..3u32, 0..3u32).prop_map(|(a, b, c)| [a, 4 * b, 5 * c])), 1..30),
        background in [0..8u32, 0..8u32, 0..8u32],
    ) {
        let rows: String = tasks.iter().map(|(submit, work, [a, b, c])| format!("{submit},{work},{a},{b},{c}\n")).collect();
        let [a, b, c] = background;
        let machine = format!("cores,io,memory,sharing,background_cores,background_io,background_memory\n10,10,10,time,{a},{b},{c}");
        assert_close(&finishes(&run(&format!("submit,work,cores,io,memory\n{rows}"), &machine, "round-robin")), &plain_ends(&tasks, background));
    }
}
