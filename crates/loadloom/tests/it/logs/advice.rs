//! What `compare` and `inspect` tell the operator of a logged cluster.

use serde_json::json;

use crate::support::{Sandbox, finish, traces};

/// On one core. In order, the waits are 0, 99 and 198 s; with the short task first, 0, 109 and 98 s.
fn log(waits: [u32; 3]) -> Sandbox {
    let job = |(nth, work)| format!("{nth} {nth} {} {work} 1 -1 -1 1 {work} -1 1 1 1 1 1 1 -1 -1\n", waits[nth]);
    Sandbox::new().with(
        "log",
        "; MaxProcs: 1\n".to_owned() + &[100, 100, 10].into_iter().enumerate().map(job).collect::<String>(),
    )
}

const COMPARE: &str = "compare log --objective mean_wait -p sjf -p multifactor";

#[test]
fn a_gain_is_set_beside_the_distance_from_the_log() {
    // The baseline's mean wait is 99 s and that of sjf 69 s: a gain of 30 s.
    for (waits, distance, within, words) in
        [([0, 100, 200], 1.0, false, "at least"), ([0, 200, 400], 101.0, true, "smaller than")]
    {
        let folder = log(waits);
        let got = folder.run(&format!("{COMPARE} --json")).json();
        assert_eq!((&got["logged"]["tasks"], &got["logged"]["max_wait"]), (&json!(3), &json!(f64::from(waits[2]))));
        let expected = json!({
            "policy": "multifactor", "distance": distance, "mean_wait_distance": distance,
            "gain": 30.0, "gain_within_distance": within,
        });
        assert_eq!(got["baseline"], expected);
        let text = folder.run(&format!("{COMPARE} --report out.html")).prose();
        for shown in [&text, &folder.read("out.html")] {
            let sentences =
                [&format!("30.0 s (30.3%), which is {words} that distance"), "keep the settings that you have"];
            assert!(sentences.iter().chain(&["s logged"]).all(|s| shown.contains(s)), "{text}");
        }
    }
}

#[test]
fn a_policys_settings_read_back_as_that_policy() {
    let pool = loadloom_core::Cluster::uniform("pool", 1, loadloom_core::MachineSpec::with_cores(1.0)).unwrap();
    let settings = |spec: &str| loadloom_policies::slurm_settings(&spec.parse().unwrap(), &pool, 0.0);
    assert_eq!(settings("sjf"), None);
    assert_eq!(settings("fcfs").unwrap(), ["PriorityType=priority/basic", "SchedulerType=sched/builtin"]);
    let spec = "multifactor:age=1,fairshare=2,size=3000,max_age=5400s,half_life=2d,relative_to_time=true";
    let folder = log([0, 0, 0]).with("slurm.conf", settings(spec).unwrap().join("\n") + "\nNodeName=a CPUs=1\n");
    assert_eq!(folder.run("compare log --json --cluster slurm.conf -p multifactor").json()["baseline"]["policy"], spec);
}

#[test]
fn only_a_replay_of_a_log_as_it_was_has_a_distance() {
    let got = log([0, 100, 200]).run(&format!("{COMPARE} --json --load 2")).json();
    assert!(got["baseline"]["distance"].is_null() && got["baseline"]["gain"].is_number(), "{got}");
    let got = Sandbox::new().with("tasks", "work\n1\n").run("compare tasks --json").json();
    assert!(["logged", "baseline", "slurm"].iter().all(|key| got[key].is_null()), "{got}");
}

#[test]
fn the_logged_figures_leave_out_the_tasks_that_the_replay_cannot_run() {
    let sandbox = Sandbox::new().with("t", "id,work,partition,logged_wait\na,600,new,0\nb,600,old,36000");
    let sandbox = sandbox.with("c", "cores,partitions\n4,new");
    let answer = sandbox.run("compare t -c c -p easy -p multifactor --json").json();
    assert_eq!((&answer["logged"]["tasks"], &answer["baseline"]["mean_wait_distance"]), (&1.into(), &0.0.into()));
    let output = sandbox.run("compare t -c c -p multifactor").ok();
    assert!(output.stderr.contains("`b` of the partition `old` rejected"), "{output:?}");
    assert!(output.stdout.replace('\n', " ").contains("1 task of the log did not finish in the replay"), "{output:?}");
}

#[test]
fn tasks_of_the_warm_up_run_and_are_not_measured() {
    let folder = log([0, 100, 200]);
    let got = folder.run("compare log --json -p fcfs --warm-up 1s").json();
    let run = &got["results"][0];
    // Waits of 99 and 198 s, before 100 and 10 s of work.
    let figures = ["warm_up_tasks", "mean_wait", "mean_response", "mean_bounded_slowdown", "makespan"];
    assert_eq!(figures.map(|key| run[key].as_f64().unwrap()), [1.0, 148.5, 203.5, (1.99 + 20.8) / 2.0, 210.0]);
    assert_eq!((&run["tasks"]["finished"], &got["logged"]["mean_wait"]), (&json!(3), &json!(150.0)));
    folder.run("simulate log --warm-up 1h").refused(&["warm-up", "no task"]);
}

#[test]
fn inspect_describes_load_sizes_and_idle_requests() {
    let tasks = "submit,work,time_limit,cores,used_cores,memory,used_memory\n0,24,96,4,1,1000,100\n48,8,4,1,1,,\n";
    let folder = Sandbox::new().with("tasks", tasks);
    let got = folder.run("inspect tasks --json").json();
    assert_eq!(got["load"], json!({"step": 1.0, "cores": ([[4.0; 24], [0.0; 24]].concat())}));
    let sizes = json!([{"max_cores": 1.0, "tasks": 1, "core_seconds": 8.0}, {"max_cores": 4.0, "tasks": 1, "core_seconds": 96.0}]);
    assert_eq!(got["sizes"], sizes);
    // 72 of 104 core-seconds were idle; 288 of 388 core-seconds of the limits were not needed.
    assert_eq!(
        got["use"]["cores"],
        json!({"tasks": 2, "median_ratio": 0.625, "over": 0, "unused": 72.0 / 104.0, "asked": 1.0, "enough": 1.0})
    );
    assert_eq!(
        got["use"]["memory"],
        json!({"tasks": 1, "median_ratio": 0.1, "over": 0, "unused": 0.9, "asked": 1000.0, "enough": 100.0})
    );
    assert_eq!(
        got["use"]["time"],
        json!({"tasks": 2, "median_ratio": 1.125, "over": 1, "unused": 288.0 / 388.0, "asked": 4.0, "enough": 8.0})
    );
    let text = folder.run("inspect tasks").ok().stdout;
    assert!(text.contains(&format!("|{}{}|", "█".repeat(24), " ".repeat(24))) && text.contains("69.2%"), "{text}");
}

#[test]
fn a_public_dump_replays_on_its_own_slurm_conf() {
    let Some((folder, _)) = traces() else { return };
    let mut command = Sandbox::new().command("compare --json --check -p multifactor --cluster");
    let command = command.current_dir(folder).args(["slurm-nodes/buffalo-micro.conf", "sacct/buffalo-micro.psv"]);
    let got = finish(command, b"").json();
    assert_eq!((&got["results"][0]["tasks"]["finished"], &got["logged"]["tasks"]), (&json!(444), &json!(444)));
    // The sum of Start less Eligible, from a separate script.
    assert_eq!(got["logged"]["mean_wait"], json!(5_530_019.0 / 444.0));
}
