//! Slurm's priorities, against its manual.

use proptest::prelude::*;

use crate::properties::config;
use crate::support::{machines, run, starts};

#[test]
fn size_goes_to_the_large_the_small_or_the_most_cores_a_minute() {
    // Behind the first task, no two of the others fit together. They have 0.3, 0.5 and 0.2 cores a minute.
    let tasks = "submit,work,estimate,cores\n0,10,,4\n1,10,600,3\n2,10,360,3\n3,10,1200,4\n";
    let order = |more: &str| starts(&run(tasks, "cores\n4\n", &format!("multifactor:age=0,{more}")));
    assert_eq!(order(""), [0.0, 20.0, 30.0, 10.0]);
    assert_eq!(order("favor_small=true"), [0.0, 10.0, 20.0, 30.0]);
    assert_eq!(order("relative_to_time=true"), [0.0, 20.0, 10.0, 30.0]);
}

#[test]
fn age_stops_counting_at_its_greatest() {
    // At 100 the narrow task has waited 99 s and the wide one 50 s; size gives them 750 and 1000.
    let tasks = "submit,work,cores\n0,100,4\n1,10,3\n50,10,4\n";
    let order = |max_age: &str| starts(&run(tasks, "cores\n4\n", &format!("multifactor:max_age={max_age}")));
    // 990 + 750 against 500 + 1000; then 1000 + 750 against 833 + 1000.
    assert_eq!(order("100"), [0.0, 100.0, 110.0]);
    assert_eq!(order("60"), [0.0, 110.0, 100.0]);
}

#[test]
fn the_user_who_has_used_less_lately_goes_first() {
    // Ann has used 3000 s and Bob 1200 s, but hers is 2400 s older at the end: 8 half-lives of 300 s.
    let tasks = "user,submit,work\nann,0,3000\nbob,4200,1200\nann,4300,10\nbob,4300,10\n";
    assert_eq!(starts(&run(tasks, "cores\n1\n", "multifactor"))[2..], [5410.0, 5400.0]);
    assert_eq!(starts(&run(tasks, "cores\n1\n", "multifactor:half_life=300"))[2..], [5400.0, 5410.0]);
}

#[test]
fn each_partition_keeps_a_reservation_of_its_own() {
    // Both partitions have a wide task that waits for 100. The long narrow task would delay that of `b`.
    let tasks = "submit,work,cores,partition\n0,100,2,a\n0,100,1,b\n1,10,2,a\n2,10,2,b\n3,500,1,b\n4,50,1,b\n";
    let cluster = "name,cores,partitions\nx,2,a\ny,2,b\n";
    let planned = run(tasks, cluster, "multifactor:size=0");
    assert_eq!(starts(&planned), [0.0, 0.0, 100.0, 100.0, 110.0, 4.0]);
    assert_eq!(machines(&planned), ["x", "y", "x", "y", "y", "y"]);
    // Without backfilling, a blocked task holds up its own partition only.
    let tasks = "submit,work,cores,partition\n0,100,1,a\n1,10,2,a\n2,10,1,a\n3,10,1,b\n";
    assert_eq!(starts(&run(tasks, cluster, "multifactor:size=0,backfill=none")), [0.0, 100.0, 110.0, 3.0]);
}

/// The starts on a pool of 8 cores without backfilling, with every priority worked out anew at every step.
fn by_the_formula(tasks: &[(f64, f64, f64)], max_age: f64) -> Vec<f64> {
    let (mut starts, mut now) = (vec![f64::INFINITY; tasks.len()], 0.0);
    while starts.contains(&f64::INFINITY) {
        let priority = |at: usize| ((now - tasks[at].0) / max_age).min(1.0) * 1024.0 + tasks[at].2 / 8.0 * 512.0;
        let waiting = (0..tasks.len()).filter(|&at| tasks[at].0 <= now && starts[at].is_infinite());
        let first =
            waiting.min_by(|&a, &b| priority(b).total_cmp(&priority(a)).then(tasks[a].0.total_cmp(&tasks[b].0)));
        let spans =
            || tasks.iter().zip(&starts).map(|(&(submit, work, cores), &start)| (submit, start, start + work, cores));
        let busy: f64 = spans().filter(|&(_, start, end, _)| start <= now && now < end).map(|span| span.3).sum();
        match first.filter(|&at| busy + tasks[at].2 <= 8.0) {
            Some(at) => starts[at] = now,
            None => {
                now = spans().flat_map(|span| [span.0, span.2]).filter(|&time| time > now).fold(f64::INFINITY, f64::min)
            }
        }
    }
    starts
}

fn jobs() -> impl Strategy<Value = (Vec<(f64, f64, f64)>, String)> {
    prop::collection::vec((0..200u32, 1..60u32, 1..=8u32), 1..50).prop_map(|jobs| {
        let rows = jobs.iter().map(|(submit, work, cores)| format!("{submit},{work},{cores},u{}\n", work % 4));
        let table = "submit,work,cores,user\n".to_owned() + &rows.collect::<String>();
        (jobs.into_iter().map(|(submit, work, cores)| (submit.into(), work.into(), cores.into())).collect(), table)
    })
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn the_queue_is_in_the_order_of_the_formula((jobs, table) in jobs()) {
        // Powers of two, so that both ways of adding up are exact.
        let got = starts(&run(&table, "cores\n8\n", "multifactor:age=1024,size=512,fairshare=0,max_age=64,backfill=none"));
        prop_assert_eq!(got, by_the_formula(&jobs, 64.0));
    }

    #[test]
    fn without_size_and_with_equal_shares_it_keeps_to_arrival((_, table) in jobs()) {
        // A weight of 1 for fair share gives each user lines of their own, and cannot outweigh a second of age.
        for (backfill, twin) in [("easy", "easy"), ("greedy", "first-fit"), ("none", "fcfs")] {
            let spec = format!("multifactor:age=4000000000,fairshare=1,size=0,backfill={backfill}");
            let distinct: String = table.lines().enumerate().map(|(nth, row)| match nth {
                0 => format!("{row}\n"),
                _ => row.replacen(',', &format!(".{nth:02},"), 1) + "\n",
            }).collect();
            prop_assert_eq!(starts(&run(&distinct, "cores\n8\n", &spec)), starts(&run(&distinct, "cores\n8\n", twin)));
        }
    }
}
