//! The accounting logs of PBS, LSF and Grid Engine. Their clocks begin at 1714521600.

use std::fmt::Write;

use super::{assert_notes, assert_read, inspect, seed};
use crate::support::Sandbox;

#[test]
fn pbs_gives_each_run_with_what_it_held() {
    let log = seed("pbs/accounting");
    // Job 7 comes again when its first run ends, at 160, and is suspended for 100 s of its second. The array is
    // eligible at 100. Torque's `ncpus=1` says nothing beside three slots.
    let tasks = "id,job,user,account,partition,submit,logged_wait,work,time_limit,cores,nodes,memory,gpus,used_cores
        7.head,,ann,lab,short,1714521600,60,100,3600,4,1,0,0,
        9[1].head,9,bob,lab,long,1714521700,200,120,,4,any,0,0,
        9[2].head,9,bob,lab,long,1714521700,200,60,,3,1,3072,2,
        7.head.run2,,ann,Bio end=1,short,1714521760,40,600,3600,8,any,2048,1,4";
    assert_read(&log, "pbs", tasks);
    assert_notes(
        &log,
        &[
            "file:7: skipped 1 row: the summary of an array",
            "file:9: skipped 1 row: a job that has not started",
            "file:11: skipped 1 row: a job whose end",
        ],
    );
    inspect(&log[..log.find(" end=1714522500").unwrap()]).refused(&["file:10:", "no `end`", "cut off"]);
    inspect(&log.replace("mem=2gb", "mem=2xb")).refused(&["file:10:", "`Resource_List.mem`", "`2xb`"]);
}

#[test]
fn lsf_is_read_past_its_lists_and_in_old_versions() {
    let log = seed("lsf/lsb.acct");
    // Job 7 reserves 1,024 MiB and a GPU on each of two hosts, and ran for 600 s of the 640 that it was there. Job 9
    // may begin at 100, and reserves 2 GiB for each of two slots.
    let tasks =
        "id,job,kind,user,account,submit,logged_wait,work,time_limit,cores,nodes,memory,gpus,used_cores,used_memory
        7,,say \"\"hi\"\" now,ann,bio,1714521600,60,600,3600,8,any,2048,2,4,2
        9[3],9,scan,bob,bio,1714521700,100,200,,2,1,4096,0,,2";
    assert_read(&log, "lsf", tasks);
    assert_notes(&log, &["file:5: skipped 1 row: a job that has not started"]);
    inspect(&log[..log.rfind(" 64 60.0").unwrap()]).refused(&["file:5:", "too few fields", "cut off"]);
    inspect(&log[..log.rfind("one\"").unwrap()]).refused(&["file:5:", "does not end"]);
    inspect(&log.replacen(" 1 \"any\"", " x \"any\"", 1)).refused(&["file:1:", "length of a list"]);
}

#[test]
fn grid_engine_is_read_in_seconds_milliseconds_and_json() {
    let log = seed("grid_engine/accounting");
    // 2 GiB for each of four slots, and a soft request that does not count. 1,048.576 million bytes are 1,000 MiB.
    let tasks = "id,job,account,partition,submit,logged_wait,work,time_limit,cores,nodes,memory,gpus,used_memory
        7,,bio,all.q,1714521600,60,600,3600,4,any,8192,1,
        9.3,9,lab,all.q,1714521610,10,60.5,,1,1,1000,0,2";
    assert_read(&log, "grid-engine", tasks);
    assert_notes(
        &log,
        &["file:5: skipped 1 row: a part of a parallel job", "file:8: skipped 1 row: a job that has not"],
    );
    inspect(&log[..log.len() - 60]).refused(&["file:8:", "too few fields"]);
    let tasks = "id,user,submit,logged_wait,work,time_limit,cores,used_cores
        1,ann,1714521600,5,60.25,600,1,1
        2,ann,1714521600,10,60.25,600,2,1";
    assert_read(&seed("grid_engine/accounting.jsonl"), "grid-engine", tasks);
}

#[test]
fn a_log_that_is_there_twice_or_backwards_gives_the_same_tasks() {
    for name in [
        "pbs/accounting",
        "lsf/lsb.acct",
        "grid_engine/accounting",
        "grid_engine/accounting.jsonl",
        "jobcomp/jobcomp.txt",
        "sacct_json/24.05.json",
        "sacct_table/jobs.txt",
        "google/task_events.csv",
        "philly/cluster_job_log",
        "mappings/vmtable.csv",
        "mappings/workflow.gwf",
        "mappings/joblog",
    ] {
        let (log, table) = (seed(name), |log: String| Sandbox::new().with("f", log).run("convert f").ok().stdout);
        assert_eq!(table(log.repeat(2)), table(log.clone()), "{name}");
        if name.contains("accounting") || name.contains("jobcomp") {
            assert_eq!(table(Vec::from_iter(log.lines().rev()).join("\n")), table(log), "{name}");
        }
    }
}

#[test]
fn a_batch_systems_log_can_be_calibrated_and_tuned() {
    // One core, on which the jobs ran in order: each of 100 s comes 90 s after the last.
    let mut log = String::new();
    for job in 0..300 {
        let (submit, start) = (1_714_521_600 + 90 * job, 1_714_521_600 + 100 * job);
        let times = format!("qtime={submit} start={start} end={}", start + 100);
        let user = job % 3;
        writeln!(log, "05/01/2024 00:00:00;E;{job}.h;user=u{user} queue=q {times} Resource_List.walltime=10:00")
            .unwrap();
    }
    let folder = Sandbox::new().with("log", log);
    let got = folder.run("compare log -p fcfs --calibrate --by user --json").json();
    // The mean of 0, 10, ... 2,990.
    assert_eq!(got["logged"]["mean_wait"], 1495.0);
    assert_eq!(got["results"][0]["mean_wait"], 1495.0);
    assert!(folder.run("tune log --json").json()["current"]["mean_wait"].as_f64().is_some_and(|wait| wait > 0.0));
}
