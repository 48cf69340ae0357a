//! What `--calibrate` infers from a log.

use serde_json::{Value, json};

use crate::support::{Sandbox, finish, traces};

/// The fidelity of `easy` on four cores, for rows of `submit,logged_wait,work,cores,user`.
fn calibrated(rows: &str) -> Value {
    let folder =
        Sandbox::new().with("log", format!("submit,logged_wait,work,cores,user\n{rows}")).with("pool", "cores\n4");
    folder.run("simulate log -c pool -p easy --calibrate --check --json").json()["fidelity"].take()
}

#[test]
fn the_delay_is_the_median_wait_of_the_jobs_that_met_an_empty_queue() {
    let got = calibrated("0,7,10,1,a\n100,7,10,1,a\n200,7,10,1,a\n300,9,10,1,a\n");
    assert_eq!((&got["calibration"]["start_delay"], &got["all"]["replayed"]), (&json!(7.0), &json!(7.0)));
}

#[test]
fn a_user_who_waited_beside_idle_cores_for_their_own_job_has_a_cap() {
    let got = calibrated("0,0,100,1,a\n1,99,100,1,a\n2,198,100,1,a\n300,0,100,1,b\n301,0,100,1,b\n");
    assert_eq!(got["calibration"]["user_caps"], json!([{"user": "a", "qos": null, "jobs": 1.0, "cores": null}]));
    assert_eq!(got["all"]["replayed"], got["all"]["logged"]);
}

#[test]
fn idle_cores_are_unusable_only_if_the_oldest_job_would_have_fitted() {
    // Two cores stand idle for an hour while `b` waits for just those.
    let before = "0,0,10,2,b\n0,0,10,2,b\n3600,0,3600,2,a\n";
    let got = calibrated(&format!("{before}3600,3600,10,2,b\n"));
    assert_eq!((&got["calibration"]["restricted_hours"], &got["all"]["replayed"]), (&json!(1), &json!(900.0)));
    // They were kept for a large job that came first, which is the scheduler's doing.
    let got = calibrated(&format!("{before}3600,3600,10,4,c\n3600,3610,10,2,b\n0,0,1,0.001,d\n"));
    assert_eq!(got["calibration"]["restricted_hours"], 0);
}

#[test]
fn a_workload_without_logged_waits_gets_a_warning() {
    let said = Sandbox::new().with("tasks", "work\n1").run("simulate tasks --calibrate").ok().stderr;
    assert!(said.contains("--calibrate") && said.contains("has no effect"), "{said}");
}

#[test]
fn a_calibrated_replay_of_kth_comes_near_its_log() {
    let Some((folder, _)) = traces() else { return };
    let log = folder.join("swf/KTH-SP2-1996-2.1-cln.swf.gz");
    let got = finish(Sandbox::new().command("simulate -p easy --calibrate --check --json").arg(log), b"").json();
    let is_within = |waits: &Value, factor: f64| {
        (1.0 / factor..factor).contains(&(waits["replayed"].as_f64().unwrap() / waits["logged"].as_f64().unwrap()))
    };
    let (all, sizes) = (&got["fidelity"]["all"], got["fidelity"]["sizes"].as_array().unwrap());
    assert!(
        is_within(all, 1.3) && sizes.len() == 4 && sizes.iter().all(|waits| is_within(waits, 2.0)),
        "{all} {sizes:?}"
    );
}
