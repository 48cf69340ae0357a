//! Each autoscaler's rule, on cases that are worked out by hand.

use loadloom::{Preemption, Run, Simulation};

use super::{cost, leases, rented};
use crate::support::{checked, machines, simulation, starts};

fn under(autoscaler: &str, set_up: &Simulation) -> Run {
    checked(&set_up.clone().option("autoscaler", autoscaler).unwrap(), "first-fit")
}

#[test]
fn each_rents_and_releases_at_its_own_times() {
    let set_up = rented("submit,work\n0,100\n3,5\n5000,1", &["9,1,60,,"]);
    // It scans every 10 s, and a node goes after 10 minutes without a task.
    assert_eq!(leases(&under("cluster-autoscaler", &set_up)), [(0.0, 760.0), (10.0, 680.0), (5000.0, 5061.0)]);
    // A batch ends after a second without a new task, and an empty node goes at once.
    assert_eq!(leases(&under("karpenter", &set_up)), [(1.0, 161.0), (4.0, 71.0), (5001.0, 5062.0)]);
    assert_eq!(leases(&under("slurm", &set_up)), [(0.0, 5001.0), (3.0, 5001.0)]);
    assert_eq!(
        leases(&under("slurm", &set_up.clone().power_off_after(30.0))),
        [(0.0, 190.0), (3.0, 98.0), (5000.0, 5061.0)]
    );
    assert_eq!(leases(&under("loom", &set_up)), [(0.0, 160.0), (3.0, 68.0), (5000.0, 5061.0)]);
    assert!(
        set_up.option("autoscaler", "none").unwrap().run("fcfs").unwrap_err().to_string().contains("nothing can move")
    );
}

#[test]
fn under_slurm_a_job_waits_for_its_own_node() {
    let set_up = rented("submit,work\n0,10\n65,10", &["9,1,60,,"]);
    assert_eq!([starts(&under("slurm", &set_up)), starts(&under("loom", &set_up))], [[60.0, 125.0], [60.0, 70.0]]);
}

#[test]
fn each_chooses_its_type() {
    let cluster = "name,count,cores,speed,price_per_hour,rented\nwide,5,16,1,9,1\nsnug,5,4,1,5,1\ncheap,5,6,1,3,1\nfast,5,6,4,4,1";
    let set_up = simulation("work,cores\n1000,4", cluster);
    let types =
        ["slurm", "cluster-autoscaler", "karpenter", "loom"].map(|rule| machines(&under(rule, &set_up)).remove(0));
    assert_eq!(types, ["wide-1", "snug-1", "cheap-1", "fast-1"]);
}

#[test]
fn with_checkpoints_a_little_used_node_is_emptied() {
    // Two nodes of 4 cores are left with one task each.
    let set_up = rented("work,cores\n9000,1\n100,3\n9000,1\n100,3", &["9,4,0,,"]);
    for rule in ["cluster-autoscaler", "karpenter"] {
        let [kept, moved] =
            [Preemption::None, Preemption::Checkpoint].map(|mode| under(rule, &set_up.clone().preemption(mode)));
        assert_eq!((cost(&kept), moved.metrics().preemptions), (18_000.0, 1));
        assert!(cost(&moved) <= 9700.0, "{rule}: {}", cost(&moved));
    }
}

#[test]
fn ours_has_short_tasks_take_turns_on_machines_that_are_billed_by_the_hour() {
    let set_up = rented(&format!("work\n{}", "10\n".repeat(300)), &["500,1,60,1h,"]);
    let [ours, theirs] = ["loom", "cluster-autoscaler"].map(|rule| under(rule, &set_up).metrics().clone());
    assert_eq!((ours.rentals, ours.makespan, theirs.rentals), (10, Some(360.0), 300));
}

#[test]
fn ours_keeps_room_for_a_steady_stream_and_gives_it_up_afterwards() {
    let stream = String::from_iter((0..100).map(|nth| format!("{},50\n", 100 * nth)));
    let run = under("loom", &rented(&format!("submit,work\n{stream}1e6,1"), &["50,1,30,,"]));
    let waits = Vec::from_iter(starts(&run).into_iter().zip(0..100).map(|(start, nth)| start - 100.0 * f64::from(nth)));
    assert!(waits[..30].iter().all(|&wait| wait == 30.0) && waits[40..].iter().all(|&wait| wait == 0.0), "{waits:?}");
    assert!(leases(&run).iter().all(|&(from, until)| from == 1e6 || until < 15_000.0), "{:?}", leases(&run));
}

#[test]
fn kmeans_rents_the_type_of_each_class_and_keeps_to_its_cap() {
    let cluster =
        "name,count,cores,memory,price_per_hour,rented,boot_time\ncpu,20,10,1000,2,1,30\nmem,20,2,10000,1,1,30";
    let tasks = format!("work,cores,memory\n{}", "100,4,100\n100,0.5,4000\n".repeat(6));
    let run = checked(&simulation(&tasks, cluster), "kmeans:k=2");
    assert!(
        machines(&run).chunks(2).all(|pair| pair[0].starts_with("cpu") && pair[1].starts_with("mem")),
        "{:?}",
        machines(&run)
    );
    assert_eq!((run.metrics().rentals, run.metrics().max_wait), (6, Some(30.0)));
}
