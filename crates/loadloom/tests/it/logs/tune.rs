//! `tune`, and the same test of a change in `compare`.

use serde_json::{Value, json};

use super::folder::{CONF, bursts, folder};
use crate::support::Sandbox;

fn lines(settings: &Value) -> Vec<&str> {
    settings.as_array().unwrap().iter().flat_map(Value::as_str).collect()
}

#[test]
fn the_settings_gain_what_is_stated_and_then_there_is_nothing_to_change() {
    let folder = bursts(&CONF.replace("bf_interval=1", "bf_interval=1,bf_continue"));
    let got = folder.run("tune . --json --report r.html").json();
    let (gain, settings) = (&got["gain"], lines(&got["settings"]).join("\n"));
    let slowdown = |run: &Value| run["mean_bounded_slowdown"].as_f64().unwrap();
    let saved = 1.0 - slowdown(&got["proposed"]) / slowdown(&got["current"]);
    assert!((gain["mean"].as_f64().unwrap() - saved).abs() < 1e-9 && gain["low"].as_f64() > Some(0.0), "{got}");
    assert!(got["proposed"]["max_wait"].as_f64().unwrap() <= 1.2 * got["current"]["max_wait"].as_f64().unwrap());
    assert_eq!((&got["halves"], got["effects"].as_array().unwrap().len()), (&json!([80, 80]), 2));
    assert!(
        folder.read("r.html").contains("Who gains and loses") && settings.contains("SMALL_RELATIVE_TO_TIME"),
        "{settings}"
    );
    assert!(settings.lines().all(|line| !line.starts_with("SchedulerParameters") || line.contains("bf_continue")));

    // Read back as a slurm.conf, they are the proposed policy.
    let conf = folder.read("cluster.txt") + &settings;
    let folder = folder.with("cluster.txt", conf);
    let again = folder.run("tune . --json").json();
    assert_eq!((&again["settings"], slowdown(&again["current"])), (&Value::Null, slowdown(&got["proposed"])));
    assert!(folder.run("tune .").ok().stdout.contains("Keep what you have"));
}

#[test]
fn a_gain_that_one_user_pays_for_is_refused() {
    // Short jobs first would double the wait of `bob`, who comes first in each burst.
    let jobs = (0..8).flat_map(|burst| {
        let job =
            move |nth| format!("{} 0 {}", 900 * burst, if nth < 3 { "200 2 TimelimitRaw=60 User=bob" } else { "10 2" });
        (0..16).map(job)
    });
    let jobs = Vec::from_iter(jobs);
    let folder = folder(CONF, &Vec::from_iter(jobs.iter().map(String::as_str)));
    assert_eq!(folder.run("tune . --json").json()["verdict"], "no_gain");
    assert_eq!(folder.run("tune . --json --account-wait 300%").json()["verdict"], "change");
}

#[test]
fn limits_and_preemption_are_searched_on_request() {
    let jobs = Vec::from_iter((0..96).map(|at| format!("{} 0 20 1", 200 * (at / 4))));
    let folder =
        folder(CONF, &Vec::from_iter(jobs.iter().map(String::as_str))).with("qos.csv", "Name,MaxJobsPU\nnormal,1\n");
    assert_eq!(folder.run("tune . --json").json()["settings"], Value::Null);
    let output = folder.run("tune . --json --also limits,preemption");
    assert!(output.stderr.contains("--also preemption") && output.stderr.contains("has no effect"), "{output:?}");
    assert_eq!(output.json()["commands"], json!(["sacctmgr modify qos 'normal' set MaxJobsPerUser=-1"]));

    let job = |at: i64| {
        format!(
            "{} 0 {}",
            900 * (at / 6) + 20 * (at % 6),
            if at % 6 == 0 { "500 4 NNodes=2 TimelimitRaw=10" } else { "10 1 QOS=high" }
        )
    };
    let jobs = Vec::from_iter((0..96).map(job));
    let urgent = super::folder::folder(CONF, &Vec::from_iter(jobs.iter().map(String::as_str)));
    let got =
        urgent.with("qos.csv", "Name,Preempt\nnormal,\nhigh,normal\n").run("tune . --json --also preemption").json();
    assert!(lines(&got["settings"]).contains(&"PreemptType=preempt/qos"), "{got}");
}

#[test]
fn a_log_without_a_configuration_is_calibrated_and_one_without_queues_is_left_alone() {
    let rows: String = (0..60).map(|at| format!("{},10,0\n", 100 * at)).collect();
    let folder = Sandbox::new().with("log", format!("submit,work,logged_wait\n{rows}")).with("few", "work\n1\n2");
    let got = folder.run("tune log --json").json();
    assert!(
        got["settings"].is_null() && got["fidelity"]["calibration"].is_object() && got["current"] == got["proposed"],
        "{got}"
    );
    folder.run("tune few").refused(&["48 jobs", "a longer log"]);
    folder.run("tune log --longest-wait 20").refused(&["like 20%"]);
}

#[test]
fn compare_shows_settings_only_if_they_pass_the_same_test() {
    let offer = |policy| bursts(CONF).run(&format!("compare . --json -p slurm:{policy}")).json()["slurm"].take();
    let good = offer("size=100000,relative_to_time=true");
    assert!(
        lines(&good["settings"]).contains(&"PriorityWeightJobSize=100000")
            && good["tested_gain"]["low"].as_f64() > Some(0.0)
    );
    let idle = offer("bf_window=2000");
    assert_eq!((&idle["policy"], &idle["settings"]), (&json!("slurm"), &json!([])));
}
