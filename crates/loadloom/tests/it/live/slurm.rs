//! Running commands on real Slurm.

use std::collections::BTreeMap;
use std::time::Duration;

use super::cluster::Cluster;
use super::crashes::survives_fifty_kills;
use super::learning::holding;
use super::local::{HOSTILE, assert_contained};
use super::{
    Controller, DIAMOND, GATE, POLICIES, attempts, failed, figure, is_free, latest, lines, touch, until, with_tasks,
};
use crate::support::{Sandbox, finish, project};

#[test]
fn each_job_runs_on_the_node_that_the_policy_chose_while_others_compete() {
    let Some(slurm) = Cluster::take() else { return };
    slurm.compete("-w n1 -c 2");
    slurm.compete("-w n3 -c 3");
    for policy in POLICIES {
        let folder = with_tasks(DIAMOND);
        let output = slurm.start(&folder, &format!("-p {policy} --partition main")).end();
        assert!(output.stderr.contains("time sharing is unavailable"), "{output:?}");
        assert_eq!((&output.json()["tasks"]["finished"], folder.read("e").trim()), (&5.into(), "9"), "{policy}");
        for (task, attempt) in latest(&folder) {
            let chosen = folder.read(&format!(".loadloom/output/1/{task}.out"));
            let account = format!("sacct -nPX -o NodeList,ReqMem -j {}", attempt["slurm_job"].as_str().unwrap());
            until("the accounting has the request", || slurm.ask(&account).contains("|50M"));
            assert_eq!(slurm.ask(&account).split('|').next(), Some(chosen.trim()), "{policy}");
            assert!(attempt["machines"][0] == chosen.trim() && chosen.trim() != "n1", "{policy}: {attempt}");
        }
    }
}

#[test]
fn use_comes_from_the_accounting_and_every_kind_of_end_is_told_apart() {
    let Some(slurm) = Cluster::take() else { return };
    let folder = with_tasks(format!(
        "id,cores,nodes,memory,time_limit,command\nbig,0.5,,300,,{}\nbad,,,,,exit 3\nendless,,,,1,{GATE}\n\
         victim,,,,,scancel $SLURM_JOB_ID; {GATE}\nwide,2,2,,,echo $SLURM_JOB_NUM_NODES >nodes",
        holding(200, "sleep 4")
    ));
    let output = slurm.start(&folder, "").end();
    assert!(failed(&output)["tasks"]["finished"] == 2 && output.stderr.contains("rounded up for 1 task"), "{output:?}");
    let last = latest(&folder);
    assert!((180.0..=220.0).contains(&figure(&last["big"]["used_memory"])), "{}", last["big"]);
    let reasons = ["bad", "endless", "victim"].map(|task| last[task]["reason"].as_str().unwrap());
    assert_eq!(
        reasons,
        ["its command exited with 3", "it ran past its time limit", "its job was cancelled by someone else"]
    );
    assert_eq!(folder.read("nodes"), "2\n");

    let folder = with_tasks(HOSTILE);
    finish(&mut slurm.aimed(folder.command("run tasks --on slurm")), b"").ok();
    assert_contained(&folder);
    slurm.start(&folder, "--partition mian").end().refused(&["no partition `mian`", "did you mean `main`"]);
    let folder = with_tasks("id,partition,command\na,gpu main,touch ran\nb,gpu,touch ran");
    slurm.start(&folder, "").end().refused(&[":3:", "no partition `gpu`"]);
    assert!(!folder.path("ran").exists());
}

#[test]
fn a_task_spans_nodes_in_unequal_parts() {
    let Some(slurm) = Cluster::take() else { return };
    // The nodes have 2, 3 and 4 cores.
    let rows = [5, 9].map(|cores| format!("{cores},any,90,echo $SLURM_NTASKS >>got\n")).concat();
    let folder = with_tasks(format!("cores,nodes,memory,command\n{rows}"));
    slurm.start(&folder, "-p fcfs").end().ok();
    assert_eq!(folder.read("got"), "5\n9\n");
}

#[test]
fn a_drained_node_is_avoided_and_a_job_left_pending_is_placed_anew_on_request() {
    let Some(slurm) = Cluster::take() else { return };
    slurm.ask("scontrol update node=n1 state=drain reason=test");
    let folder = with_tasks("id,command\na,echo $SLURMD_NODENAME >>ran");
    // Jobs wait for a reservation that is an hour away, as if others were always ahead of them.
    let mut command = slurm.aimed(folder.command("run tasks --on slurm -p round-robin --max-pending 1s"));
    command.env("SBATCH_RESERVATION", "ours");
    slurm.ask("scontrol create reservation reservation=ours start=now+1hour duration=5 users=$(id -un) nodes=n2,n3");
    let controller = Controller::start(&folder, command);
    until("the task is placed anew", || folder.read("stderr").contains("placed anew"));
    controller.interrupt();
    controller.end();
    assert_eq!(slurm.ask("squeue -h; scontrol delete reservation=ours"), "");
    slurm.start(&folder, "-p round-robin").end().ok();
    assert_eq!(lines(&folder, "ran"), ["n2"]);
}

#[test]
fn a_run_outlasts_an_outage_of_slurm() {
    let Some(slurm) = Cluster::take() else { return };
    let folder = with_tasks(format!("id,after,cores,command\na,,1,echo a >>ran; {GATE}\nb,a,2,echo b >>ran"));
    let controller = slurm.start(&folder, "");
    until("the first task has started", || folder.path("ran").exists());
    slurm.script("outage");
    touch(&folder, "go");
    until("the outage is noticed", || folder.read("stderr").contains("waiting for Slurm"));
    slurm.script("up");
    controller.end().ok();
    assert_eq!(lines(&folder, "ran"), ["a", "b"]);
}

#[test]
fn jobs_go_on_without_a_controller_and_count_even_when_slurm_has_forgotten_them() {
    let Some(slurm) = Cluster::take() else { return };
    let folder = with_tasks(format!("id,after,command\na,,echo a >>ran; {GATE}\nb,a,echo b >>ran"));
    let controller = slurm.start(&folder, "");
    until("the first task has started", || folder.path("ran").exists());
    drop(controller);
    folder.run("run tasks").refused(&["still", "--on slurm"]);
    touch(&folder, "go");
    until("the job has ended", || slurm.ask("squeue -h").is_empty());
    // Under a number that Slurm has never given, the job is as if purged.
    slurm.ask(&format!("sed -i 's/^began [0-9]*/began 999999/' {}/*.taken", folder.path(".loadloom/slurm").display()));
    slurm.start(&folder, "").end().ok();
    assert_eq!((lines(&folder, "ran"), attempts(&folder).len()), (vec!["a".to_owned(), "b".to_owned()], 2));
}

#[test]
fn ctrl_c_leaves_no_job_of_ours_and_all_of_the_others() {
    let Some(slurm) = Cluster::take() else { return };
    let other = slurm.compete("-w n1");
    let folder = with_tasks(format!("echo x >>ran; flock -s held.lock sh -c '{GATE}'\n").repeat(12));
    let controller = slurm.start(&folder, "");
    until("a task has started", || folder.path("ran").exists());
    controller.interrupt();
    assert_eq!(controller.end().code, None);
    assert!(slurm.ask("squeue -h -o %i") == other && is_free(&folder, "held.lock"));
}

#[test]
fn fifty_kills_lose_no_task_and_never_run_one_twice() {
    let Some(slurm) = Cluster::take() else { return };
    let folder = survives_fifty_kills(400, Duration::from_millis(700), |folder| slurm.command(folder, ""));
    let jobs = tasks_by_job(&folder);
    assert!(jobs.keys().any(|job| job.contains('_')) && jobs.values().any(|&tasks| tasks > 1), "{jobs:?}");
}

/// How many tasks each job has finished.
fn tasks_by_job(folder: &Sandbox) -> BTreeMap<String, usize> {
    let mut jobs = BTreeMap::new();
    for attempt in attempts(folder).iter().filter(|attempt| attempt["state"] == "finished") {
        *jobs.entry(attempt["slurm_job"].as_str().unwrap().to_owned()).or_default() += 1;
    }
    jobs
}

#[test]
fn short_tasks_share_jobs_and_each_is_timed_limited_and_retried_by_itself() {
    let Some(slurm) = Cluster::take() else { return };
    let plain = |from: usize| (from..from + 150).map(|n| format!("t{n},count,20,echo {n}\n")).collect::<String>();
    let odd = format!("slow,count,20,sleep 1\nflaky,count,20,! mkdir tried\nendless,count,1,{GATE}\n");
    let folder = with_tasks(format!("id,kind,time_limit,command\n{}{odd}{}", plain(0), plain(150)));
    slurm.ask("sdiag --reset");
    let result = failed(&slurm.start(&folder, "-p fcfs --retries 1").end());
    let (submissions, queries) = slurm.calls();
    assert!(submissions <= 15 && f64::from(queries) <= 12.0 + figure(&result["makespan"]), "{submissions} {queries}");
    assert_eq!((&result["tasks"]["finished"], &result["retries"]), (&302.into(), &2.into()));
    let (last, jobs) = (latest(&folder), tasks_by_job(&folder));
    assert!(figure(&last["slow"]["work"]) >= 1.0 && last["endless"]["reason"] == "it ran past its time limit");
    assert!((0..300).all(|n| folder.read(&format!(".loadloom/output/1/t{n}.out")) == format!("{n}\n")));
    let names = slurm.ask(&format!("sacct -nPX -o JobName -j {}", Vec::from_iter(jobs.into_keys()).join(",")));
    assert!(names.lines().any(|name| name == "count"), "{names}");
    // Now and then Slurm's accounting has no name for a job, and calls it `allocation`.
    assert!(names.lines().all(|name| ["count", "allocation"].contains(&name) || last.contains_key(name)), "{names}");
}

#[test]
fn slurm_is_left_alone_while_nothing_changes_and_suspended_time_is_not_counted() {
    let Some(slurm) = Cluster::take() else { return };
    // Slurm gives the time suspended in whole seconds, so the command must run for longer than one to have any left.
    let folder = with_tasks(format!("id,time_limit,command\na,8,touch ran; {GATE}; sleep 2"));
    let controller = slurm.start(&folder, "");
    until("the task has started", || folder.path("ran").exists());
    slurm.ask("scontrol suspend $(squeue -h -o %i) && sdiag --reset");
    // Slurm stops the processes up to 2 s after it is told to.
    std::thread::sleep(Duration::from_secs(11));
    assert_eq!(slurm.calls(), (0, 0));
    touch(&folder, "go");
    slurm.ask("scontrol resume $(squeue -h -o %i)");
    controller.end().ok();
    assert!(figure(&latest(&folder)["a"]["work"]) < 8.0);
}

#[test]
fn a_sweep_gives_the_same_bytes_as_here() {
    let Some(slurm) = Cluster::take() else { return };
    let study = std::fs::read_to_string(project("examples/studies/load.toml")).unwrap();
    let folder = Sandbox::new().with("it's.toml", study.replace("count = 5000", "count = 200"));
    let here = folder.run("sweep it's.toml --out here --report here.html").ok();
    let sweep = folder.command("sweep it's.toml --out there --report there.html --on slurm --parts 3");
    let there = finish(&mut slurm.aimed(sweep), b"").ok();
    assert!(there.stderr.contains("of 3 tasks") && !there.stderr.contains("done here"), "{there:?}");
    assert_eq!(here.stdout, there.stdout);
    for file in ["/runs.csv", "/summary.csv", "/summary.json", ".html"] {
        assert!(folder.read(&format!("here{file}")) == folder.read(&format!("there{file}")), "{file}");
    }
}

#[test]
fn work_in_the_background_ends_in_time_or_fails_its_task() {
    let Some(cluster) = Cluster::take() else { return };
    let folder = with_tasks(format!("id,command\nshort,sleep 0.2 && touch done &\nlong,({GATE}) &"));
    failed(&cluster.start(&folder, "").end());
    touch(&folder, "go");
    let attempts = latest(&folder);
    assert!(attempts["short"]["state"] == "finished" && folder.path("done").exists());
    assert!(attempts["long"]["reason"].as_str().unwrap().contains("in the background"), "{attempts:?}");
}
