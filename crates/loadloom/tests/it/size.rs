//! `loadloom size`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::support::{Sandbox, simulation};

const TYPES: &str = "name,count,cores,price_per_hour\nsmall,8,1,0.1\nbig,2,4,0.35";

/// Six tasks of 100 s, all at once.
fn six() -> Sandbox {
    Sandbox::new().with("t.csv", format!("work\n{}", "100\n".repeat(6))).with("c.csv", TYPES)
}

#[test]
fn the_cheapest_mix_may_be_of_several_types() {
    // Six cores cost 0.60 as small machines, 0.70 as big ones, and 0.55 as a big one and two small.
    let sandbox = six();
    let found = sandbox.run("size t.csv -c c.csv --goal max_wait<0 --json --report r.html").json();
    assert_eq!(found["best"]["machines"], json!({"small": 2, "big": 1}));
    assert_eq!((&found["best"]["price_per_hour"], &found["proven"]), (&json!(0.55), &json!(true)));
    assert!(sandbox.read("r.html").contains("Buy 2 × small + 1 × big, for 0.55 an hour"));
    // Half of them start at once on three cores, and the makespan is then 200 s.
    let both = sandbox.run("size t.csv -c c.csv --goal p50_wait<0 --goal makespan<5min").prose();
    assert!(both.contains("Buy 3 × small, for 0.30 an hour") && both.contains("No cheaper mix"), "{both}");
}

#[test]
fn it_says_so_when_no_mix_will_do() {
    let output = six().run("size t.csv -c c.csv --goal makespan<99");
    assert!(output.code == Some(1) && output.stdout.contains("No mix meets the goal"), "{output:?}");
    // The wide task fits nowhere, though the other never waits.
    let output = six().with("t.csv", "work,cores\n1,1\n1,5").run("size t.csv -c c.csv --goal mean_wait<1h");
    assert!(output.code == Some(1) && output.stdout.contains("1 task cannot finish"), "{output:?}");
}

#[test]
fn a_search_that_is_cut_short_claims_no_proof() {
    let found = six().run("size t.csv -c c.csv --goal mean_wait<0 --max-runs 3 --json").json();
    assert_eq!((&found["runs"], &found["proven"], &found["open_from"]), (&json!(3), &json!(false), &json!(0.1)));
    assert!(found["advice"].as_str().unwrap().contains("not proven"));
}

#[test]
fn threads_do_not_change_the_answer() {
    let [one, two] = [1, 2].map(|n| six().run(&format!("size t.csv -c c.csv -g mean_wait<20 --json -j {n}")).json());
    assert_eq!(one, two);
}

#[test]
fn bad_goals_and_missing_prices_are_refused() {
    six().run("size t.csv -c c.csv --goal soon").refused(&["`soon` is not a goal", "95% wait under 10min"]);
    six().run("size t.csv -c c.csv --goal makespn<5").refused(&["did you mean `makespan`?"]);
    six().run("size t.csv -c c.csv --goal deadline_miss_rate<5%").refused(&["without tasks with a `deadline`"]);
    six().run("size t.csv --goal makespan<5").refused(&["--cluster"]);
    let unpriced = six().with("c.csv", "name,count,cores,price_per_hour\nnode,2,1,\nother,1,2,1");
    unpriced.run("size t.csv -c c.csv --goal makespan<5").refused(&["c.csv", "`node` has no price"]);
    unpriced.run("size t.csv -c c.csv --add c.csv").refused(&["--spend or --goal"]);
}

/// Three tasks wait in turn for the one machine of `busy`, while `idle` has two to spare.
fn divided() -> Sandbox {
    let tasks = "work,partition\n10,busy\n10,busy\n10,busy\n10,idle";
    Sandbox::new().with("t", tasks).with("own", "name,count,cores,partitions\na,1,1,busy\nb,3,1,idle")
}

#[test]
fn what_can_be_removed_goes_by_partitions_and_hosts() {
    let got = divided().run("size t -c own --json").json();
    assert_eq!((&got["best"]["machines"], &got["today"]["mean_wait"]), (&json!({"a": 1, "b": 1}), &json!(7.5)));
    assert!(divided().run("size t -c own").ok().stdout.contains("Remove 2 × b, which leaves 2 of 4 cores"));
    let hosted = "name,count,cores,role\nhost,3,2,host\nvm,6,1,";
    let got = Sandbox::new().with("t", "work\n9\n9\n9").with("own", hosted).run("size t -c own --json").json();
    assert_eq!(got["best"]["machines"], json!({"host": 2}));
    let log = format!("; MaxProcs: 64\n{}{}", crate::reading::job("1 0 0 5 3"), crate::reading::job("2 0 0 5 4"));
    assert_eq!(Sandbox::new().with("log", log).run("size log --json").json()["best"]["machines"], json!({"core": 7}));
}

#[test]
fn money_goes_to_the_partition_that_waits_and_no_further_than_it_helps() {
    let folder = divided().with("offer", "name,count,cores,price_per_hour\nnew,9,1,2");
    let added =
        |flags| folder.run(&format!("size t -c own --add offer --json {flags}")).json()["best"]["machines"].take();
    assert_eq!(added("--spend 3"), json!({"new in busy": 1, "new in idle": 0}));
    assert_eq!(added("--spend 12"), json!({"new in busy": 2, "new in idle": 0}));
    assert_eq!(added("--goal max_wait<10"), json!({"new in busy": 1, "new in idle": 0}));
    folder.run("size t -c own --add offer --spend 12 --report r.html").ok();
    assert!(folder.read("r.html").contains("Price against mean wait"));
}

#[test]
fn more_machines_do_not_lift_a_limit() {
    let month = crate::logs::folder::bursts(crate::logs::folder::CONF).with("qos.csv", "Name,GrpJobs\nnormal,2");
    let month = month.with("offer", "name,count,cores,price_per_hour\nnew,4,2,1");
    assert!(month.run("size . --add offer --spend 4").ok().stdout.contains("Add nothing"));
}

/// A machine type: its count, cores, speed in halves and price, and whether it is time-shared.
type Type = (u32, u32, u32, u32, bool);

fn machines(types: &[Type], counts: &[u32]) -> String {
    let rows = types.iter().zip(counts).enumerate().map(|(at, (&(_, cores, halves, price, shared), count))| {
        // The watts keep equal rows apart.
        format!(
            "t{at},{count},{cores},{},{price},{},{at}\n",
            f64::from(halves) / 2.0,
            ["space", "time"][shared as usize]
        )
    });
    format!("name,count,cores,speed,price_per_hour,sharing,off_watts\n{}", rows.collect::<String>())
}

/// The price and counts of the best mix, from running every one.
fn exhaustive(
    tasks: &str,
    warm_up: u32,
    types: &[Type],
    policy: &str,
    metric: &str,
    limit: f64,
) -> Option<(u32, Vec<u32>)> {
    let mut mixes = vec![Vec::new()];
    for &(most, ..) in types {
        mixes = mixes.iter().flat_map(|mix| (0..=most).map(move |count| [&mix[..], &[count]].concat())).collect();
    }
    let meeting = mixes.into_iter().skip(1).filter(|counts| {
        let run = simulation(tasks, &machines(types, counts)).warm_up(warm_up.into()).run(policy).unwrap();
        let figures: Value = serde_json::from_str(&run.to_json()).unwrap();
        run.metrics().tasks.rejected == 0 && figures[metric].as_f64().unwrap() <= limit
    });
    let price = |counts: &[u32]| types.iter().zip(counts).map(|(kind, count)| kind.3 * count).sum::<u32>();
    let best = meeting.map(|counts| (price(&counts), counts.iter().sum::<u32>(), counts)).min();
    best.map(|(price, _, counts)| (price, counts))
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn it_equals_exhaustive_search(
        tasks in prop::collection::vec((0..30_u32, 1..40_u32, 1..4_u32), 1..25),
        types in prop::collection::vec((1..5_u32, 1..6_u32, 1..5_u32, 0..9_u32, prop::bool::weighted(0.15)), 1..4),
        policy in prop::sample::select(&["fcfs", "easy", "round-robin", "random", "sjf"][..]),
        metric in prop::sample::select(&["makespan", "p50_wait", "p95_wait", "mean_wait", "p95_response"][..]),
        limit in 0..120_u32,
        warm_up in prop::sample::select(&[0, 0, 10, 20][..]),
    ) {
        let submits = || tasks.iter().map(|task| task.0);
        let warm_up = (submits().max().unwrap() - submits().min().unwrap()).min(warm_up);
        let rows: String = tasks.iter().map(|(submit, work, cores)| format!("{submit},{work},{cores}\n")).collect();
        let (tasks, all) = (format!("submit,work,cores\n{rows}"), Vec::from_iter(types.iter().map(|kind| kind.0)));
        let sandbox = Sandbox::new().with("t.csv", &tasks).with("c.csv", machines(&types, &all));
        let output = sandbox.run(&format!("size t.csv -c c.csv -p {policy} -g {metric}<={limit} --warm-up {warm_up} --json"));
        let found: Value = serde_json::from_str(&output.stdout).unwrap();
        let best = found["best"]["price_per_hour"].as_f64().map(|price| {
            let count = |at| found["best"]["machines"][format!("t{at}")].as_u64().unwrap() as u32;
            (price as u32, (0..types.len()).map(count).collect())
        });
        prop_assert_eq!(best, exhaustive(&tasks, warm_up, &types, policy, metric, limit.into()));
        prop_assert_eq!(&found["proven"], true);
    }
}
