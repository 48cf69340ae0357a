//! `forecast`, and `explain` for a pending job.

use serde_json::{Value, json};

use super::folder::{CONF, SINCE, folder};
use crate::support::Sandbox;

/// When [`folder`] is collected.
const NOW: i64 = SINCE + 86_400;

/// Jobs of `ann` take 100 s of their hour. One has just had 40 s of all four cores, and two are pending.
fn busy() -> Sandbox {
    let whole = |submit: i64, seconds| format!("{submit} 0 {seconds} 4 NNodes=2 TimelimitRaw=60 NodeList=n[1-2]");
    let jobs = [whole(80_000, 100), whole(81_000, 100), whole(82_000, 100), whole(86_360, 40)];
    let pending = |id, eligible: &str| format!("{id},{},{eligible},ann,main,1:00:00,\"cpu=4,node=2\"\n", NOW - 9);
    let rows = [pending(7, &(NOW - 9).to_string()), pending(8, &(NOW - 9).to_string()), pending(9, "N/A")].concat();
    let conf =
        format!("{CONF}NodeName=spare CPUs=2\nPartitionName=main Nodes=n[1-2]\nPartitionName=side Nodes=spare\n");
    folder(&conf, &jobs.each_ref().map(String::as_str))
        .with("queue.csv", format!("JobID,Submit,Eligible,User,Partition,Timelimit,ReqTRES\n{rows}"))
}

fn waits(answer: &Value, key: &str) -> Value {
    answer["jobs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|job| json!([job[key], job["wait"].as_f64().map(f64::floor)]))
        .collect()
}

#[test]
fn pending_jobs_start_by_learned_run_times_and_a_held_one_is_named() {
    let output = busy().run("forecast . --json");
    assert!(output.stderr.contains("queue.csv:4") && output.stderr.contains("is held"), "{output:?}");
    assert_eq!(waits(&output.json(), "id"), json!([["7", 60.0], ["8", 161.0]]));
    let text = busy().run("explain . --task 8").ok().stdout;
    assert!(text.contains("pending since 2027-01-16 07:59:51 UTC") && text.contains("(Priority)"), "{text}");
}

#[test]
fn a_new_job_is_tried_in_each_partition() {
    let ask = |flags| waits(&busy().run(&format!("forecast . --json --time 4h {flags}")).json(), "partition");
    assert_eq!(ask("--cores 2"), json!([["side", 0.0], ["main", 261.0]]));
    assert_eq!(ask("--cores 3"), json!([["main", 261.0], ["side", null]]));
    busy().run("forecast . --cores 1 --time 1h --partition mian").refused(&["did you mean `main`"]);
}

/// A job an hour for a month. Those of a long limit are held until midnight, for no reason that a replay has.
fn nightly(later: impl Fn(u64) -> u64) -> Sandbox {
    let row = |hour: u64| {
        let (limit, wait) = if hour.is_multiple_of(2) { (36_000, 3600 * (24 - hour % 24)) } else { (600, 0) };
        let (wait, work) =
            if 3600 * hour + wait > 2_190_000 { (wait + later(hour), 300 + later(hour)) } else { (wait, 300) };
        format!("{hour},{},{wait},{work},{limit}\n", 3600 * hour)
    };
    Sandbox::new()
        .with("log", format!("id,submit,logged_wait,work,estimate\n{}", (0..720).map(row).collect::<String>()))
}

#[test]
fn a_forecast_learns_what_the_replay_lacks_and_knows_nothing_of_what_came_later() {
    let ask = |folder: Sandbox| folder.run("forecast log --at 2190000s --json").json();
    let got = ask(nightly(|_| 0));
    let (midnight, jobs) = (26.0 * 86_400.0, got["jobs"].as_array().unwrap());
    let is_near = |job: &Value| (job["start"].as_f64().unwrap() - midnight).abs() < 3.0 * 3600.0;
    assert!(jobs.len() == 5 && jobs.iter().all(is_near) && got["past_cases"].as_u64() > Some(0), "{got}");
    assert_eq!(ask(nightly(|hour| 7 * hour)), got);
}

#[test]
fn a_forecast_needs_a_log_and_a_moment_within_it() {
    Sandbox::new().with("tasks", "work\n1").run("forecast tasks").refused(&["needs a log"]);
    busy().run("forecast . --at 2031-01-01").refused(&["outside the log", "2027-01-16 08:00:00 UTC"]);
}
