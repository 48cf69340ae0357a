//! `loadloom explain`.

use loadloom_core::TaskId;
use loadloom_formats::{Source, read_cluster, read_workload};
use loadloom_policies::PolicySpec;
use loadloom_sim::UNWATCHED;
use loadloom_study::Scenario;
use loadloom_study::explain::{self as study, Cause};
use loadloom_study::series::last_segment;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use crate::properties::{config, input, specs};
use crate::support::{Output, Sandbox};

const FOUR_CORES: &str = "name,cores\nm,4\n";

fn explain(tasks: &str, machines: &str, options: &str) -> Output {
    let sandbox = Sandbox::new().with("tasks.csv", tasks).with("machines.csv", machines);
    let policy = if options.contains("-p ") { "" } else { "-p easy" };
    sandbox.run(&format!("explain tasks.csv -c machines.csv {policy} {options}"))
}

/// Each cause of a task's wait: its name, its seconds, what was short, and the tasks in the way.
fn causes(tasks: &str, machines: &str, options: &str) -> Value {
    let story = explain(tasks, machines, &format!("{options} --json")).json();
    let brief = |wait: &Value| {
        let ids: Value = wait["tasks"].as_array().unwrap().iter().map(|task| task["id"].clone()).collect();
        json!([wait["cause"], wait["seconds"], wait["short"], ids])
    };
    story["waits"].as_array().unwrap().iter().map(brief).collect()
}

/// a runs from 0 to 100, and wide from 100 to 110. A core is free beside a.
const BLOCKED: &str = "id,work,cores\na,100,3\nwide,10,4\nlong,500,1\nshort,5,1\n";

#[test]
fn a_task_with_room_is_behind_another_or_held_for_its_reservation() {
    let full = json!(["no_room", 10.0, ["cores"], ["wide"]]);
    assert_eq!(causes(BLOCKED, FOUR_CORES, "-t long -p fcfs"), json!([["behind", 100.0, [], ["wide"]], full]));
    // Under easy, short has the free core for the first 5 s.
    let full = json!(["no_room", 15.0, ["cores"], ["wide", "a", "short"]]);
    assert_eq!(causes(BLOCKED, FOUR_CORES, "-t long"), json!([["reservation", 95.0, [], ["wide"]], full]));
    assert_eq!(causes(BLOCKED, FOUR_CORES, "-t short"), json!([]));
}

#[test]
fn loom_and_multifactor_name_the_task_that_room_is_kept_for() {
    // wide waits from 1 s for a, which ends at 100 s. long comes at 2 s, and would still run then.
    let tasks = "id,submit,work,cores\na,0,100,3\nwide,1,10,4\nlong,2,500,1\n";
    let kept = |cause| json!([[cause, 98.0, [], ["wide"]], ["no_room", 10.0, ["cores"], ["wide"]]]);
    for (policy, cause) in
        [("loom", "reservation"), ("multifactor", "reservation"), ("multifactor:backfill=none", "behind")]
    {
        assert_eq!(causes(tasks, FOUR_CORES, &format!("-t long -p {policy}")), kept(cause), "{policy}");
    }
}

#[test]
fn time_for_data_is_a_cause_of_its_own() {
    let (tasks, machines) =
        ("id,work,cores,after,machine\np,1,1,,a\nc,1,2,p:50,b\n", "name,cores,bandwidth\na,1,10\nb,2,10\n");
    for policy in ["pinned", "first-fit"] {
        assert_eq!(causes(tasks, machines, &format!("-t c -p {policy}")), json!([["data", 5.0, [], []]]));
    }
}

#[test]
fn the_text_tells_the_whole_life_of_a_task() {
    let expected = "\
Task `long` asks for 1 core, and was submitted at 0 s.
It was ready at once.
It then waited 110 s:
  100 s (90.9%): there was room, but it may not pass a task ahead of it that did not fit
    `wide` was first in line for 100 s of that
  10.0 s (9.1%): the machines that can run it were short of cores
    `wide` held 4 cores for 10.0 s of that
Meanwhile 2 other tasks started, of which none had become ready after it.
It ran on `m` for 8.33 min, from 110 s to 610 s.
";
    let printed = explain(BLOCKED, FOUR_CORES, "-t long -p fcfs").ok().stdout;
    assert!(printed.ends_with(expected), "{printed}");
}

#[test]
fn only_machines_that_can_run_a_task_count_for_what_was_short() {
    // The GPU is free, and so are the other machine's cores; but the cores beside the GPU are not.
    let (tasks, machines) = ("id,work,cores,gpus\nhog,30,2,0\nt,1,1,1\n", "name,cores,gpus\ng,2,1\nc,8,0\n");
    assert_eq!(causes(tasks, machines, "-t t"), json!([["no_room", 30.0, ["cores"], ["hog"]]]));
}

#[test]
fn memory_can_be_short_or_free_only_where_the_cores_are_not() {
    let tasks = "id,work,cores,memory\nfat,20,1,100\nbusy,50,2,1\nt,1,1,50\n";
    let machines = |count| format!("name,count,cores,memory\nm,{count},2,100\n");
    assert_eq!(causes(tasks, &machines(1), "-t t -p first-fit")[1], json!(["no_room", 20.0, ["memory"], ["fat"]]));
    assert_eq!(causes(tasks, &machines(2), "-t t"), json!([["no_room", 20.0, [], ["fat", "busy"]]]));
}

#[test]
fn a_task_in_a_machines_queue_is_told_that_another_had_room() {
    // Round robin sends t after a. The other machine is free from 10 s.
    let story =
        explain("id,work\na,100\nb,10\nt,1\n", "name,count,cores\nm,2,1\n", "-t t -p round-robin --json").json();
    let holder = json!([{ "id": "a", "seconds": 90.0, "held": { "cores": 1.0 } }]);
    let expected = json!({
        "cause": "queued", "seconds": 90.0, "machine": "m-1", "short": ["cores"], "cluster_had_room": true,
        "tasks": holder, "task_count": 1, "reason": null,
    });
    assert_eq!((&story["waits"][0], &story["waits"][1]["cluster_had_room"]), (&expected, &json!(false)));
}

#[test]
fn parents_sharing_and_rejection_are_told() {
    let tasks = "id,submit,work,cores,after\na,1000.5,5,1,\nb,1000.5,20,1,\nc,1001,1,1,a b\nhuge,1001,1,9,\n";
    let story = explain(tasks, FOUR_CORES, "-t c --json").json();
    assert_eq!([&story["last_parent"], &story["ready"], &story["wait"]], [&json!("b"), &json!(1020.5), &json!(0.0)]);
    let printed = explain(tasks, FOUR_CORES, "-t huge").ok().stdout;
    assert!(printed.contains("It ended as rejected: it needs 9 cores"), "{printed}");
    // Two tasks of 10 s on one core take 20 s each.
    let story = explain("id,work\na,10\nb,10\n", "name,cores,sharing\nm,1,time\n", "-t a -p round-robin --json").json();
    assert_eq!(story["slowed_by"], 10.0);
}

#[test]
fn a_run_is_bound_by_a_chain_or_by_a_resource() {
    let bound = |tasks, machines| explain(tasks, machines, "--json").json()["bound"].take();
    // a, c and d take 10 + 30 + 5 s; the way through b takes 17 s.
    let diamond = "id,work,after\na,10,\nb,2,a\nc,30,a\nd,5,b c\n";
    assert_eq!(bound(diamond, FOUR_CORES), json!({ "kind": "chain", "tasks": ["a", "c", "d"] }));
    // From 50 s on, three tasks each need all the memory for 10 s, and a quarter of the cores.
    let fat = "submit,work,memory\n0,1,1\n50,10,100\n50,10,100\n50,10,100\n";
    let machine = "name,cores,memory\nm,4,100\n";
    assert_eq!(bound(fat, machine), json!({ "kind": "resource", "resource": "memory", "from": 50.0 }));
    assert!(explain(fat, machine, "").ok().stdout.contains("needs all of the cluster's memory for 30.0 s"));
    assert_eq!(bound("work,cores\n1,9\n", FOUR_CORES), Value::Null);
}

#[test]
fn the_wait_of_a_retried_task_is_that_of_all_its_attempts() {
    // a waits 1,000 s for first, and is lost after 60 s; its machine is then away for 10 s.
    let sandbox = Sandbox::new().with("t", "id,work\nfirst,1000\na,100").with("m", "name,cores\nm,1");
    let sandbox = sandbox.with("e", "time,machine,event\n1060,m,fail\n1070,m,return");
    let run = |options: &str| sandbox.run(&format!("explain t -c m --events e -p fcfs --json {options}")).json();
    let story = run("-t a");
    let causes: Value =
        story["waits"].as_array().unwrap().iter().map(|it| json!([it["cause"], it["seconds"]])).collect();
    assert_eq!((&story["wait"], causes), (&json!(1010.0), json!([["no_room", 1000.0], ["down", 10.0]])));
    assert_eq!(run("")["longest_waits"], json!([{ "id": "a", "wait": 1010.0 }]));
}

#[test]
fn data_that_was_sent_in_vain_is_a_cause_too() {
    // b's data goes to y from 1 s to 2 s, and then to z for 10 s.
    let sandbox = Sandbox::new().with("t", "id,work,after,output,cores,gpus\na,1,,100,1,1\nb,1,a,,2,0");
    let sandbox = sandbox.with("m", "name,cores,gpus,bandwidth\nx,1,1,10\ny,2,0,10\nz,2,0,10");
    let story = sandbox.with("e", "time,machine,event\n2,y,fail").run("explain t -c m --events e -t b --json").json();
    assert_eq!(
        json!([story["wait"], story["waits"][0]["cause"], story["waits"][0]["seconds"]]),
        json!([11.0, "data", 11.0])
    );
}

#[test]
fn a_task_that_ran_and_never_got_its_data_again_says_so() {
    // b has its data at 11 s, and is lost at 12 s. From then on its machine fails every 2 s.
    let events: String = (6..120).map(|half| format!("{},y,fail\n{},y,return\n", 2 * half, 2 * half + 1)).collect();
    let sandbox = Sandbox::new().with("t", "id,work,after,output,machine\na,1,,100,x\nb,9,a,,y");
    let sandbox =
        sandbox.with("m", "name,cores,bandwidth\nx,1,10\ny,1,10").with("e", format!("time,machine,event\n{events}"));
    let story = sandbox.run("explain t -c m --events e -p pinned -t b --json").json();
    assert!(story["reason"].as_str().unwrap().contains("before its data was there"), "{story}");
    assert_eq!(json!([story["state"], story["wait"], story["waits"][0]["seconds"]]), json!(["failed", 10.0, 10.0]));
}

#[test]
fn an_unknown_task_is_refused_with_a_near_one() {
    explain(BLOCKED, FOUR_CORES, "-t lnog").refused(&["there is no task `lnog`", "did you mean `long`?"]);
}

/// Checks an explanation against the schedule, which the tracer did not see.
fn check_explanation(scenario: &Scenario, spec: &PolicySpec, task: TaskId) -> Result<(), TestCaseError> {
    let (run, explanation) = study::explain(scenario, spec, task, UNWATCHED).unwrap();
    prop_assert_eq!(&run.metrics, &scenario.run(spec.build(1).as_mut(), UNWATCHED).unwrap().metrics);
    let Some(own) = last_segment(&run.outcome, task) else { return Ok(()) };
    let explained: f64 = explanation.waits.iter().map(|wait| wait.seconds).sum();
    let waited = run.outcome.wait(task, &run.outcome.last_segment(task).unwrap());
    prop_assert!((explained - waited).abs() < 1e-9, "{}: {:?} of {}", spec, explanation, waited);
    if scenario.options.mtbf.is_some() || run.metrics.preemptions > 0 {
        return Ok(());
    }
    for wait in &explanation.waits {
        // Every built-in policy has a known reason, and where that is other tasks, they are named.
        let impersonal =
            matches!(wait.cause, Cause::Data | Cause::Boot | Cause::Down | Cause::Rule(_) | Cause::Pending);
        prop_assert!(wait.cause != Cause::Held && wait.obstacles.is_empty() == impersonal, "{}: {:?}", spec, wait);
        for obstacle in &wait.obstacles {
            let other = last_segment(&run.outcome, obstacle.task).unwrap();
            let (from, to) = match wait.cause {
                Cause::Behind | Cause::Reservation => (other.ready, other.start),
                _ => (other.placed, other.finish),
            };
            let together = to.min(own.start) - from.max(own.ready);
            prop_assert!(obstacle.task != task && obstacle.seconds <= together + 1e-9, "{}: {:?}", spec, wait);
            // Priorities change with time, so under multifactor a task can come to pass the one that it was behind.
            let keeps_order = wait.cause == Cause::Behind && spec.entry().name != "multifactor";
            prop_assert!(!keeps_order || other.placed <= own.placed, "{}: {:?}", spec, wait);
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn the_causes_add_up_to_the_wait_and_agree_with_the_schedule(
        (tasks, machines) in input(),
        chosen in any::<[Index; 3]>(),
        mtbf in prop::option::weighted(0.3, 10.0..100.0),
        preemption in prop::sample::select(&["none", "none", "none", "suspend", "checkpoint", "requeue"][..]),
    ) {
        let workload = read_workload(&Source::Bytes("tasks", tasks.as_bytes()), None).unwrap().workload;
        let cluster = read_cluster(&Source::Bytes("machines", machines.as_bytes())).unwrap().cluster;
        let preemption = loadloom::Preemption::named(preemption).unwrap();
        let options = loadloom_sim::Options { mtbf, mttr: 20.0, preemption, resume_cost: 0.5, ..Default::default() };
        let scenario = Scenario::new(workload, cluster, options, 0);
        for spec in specs() {
            for task in chosen.map(|index| TaskId::from_index(index.index(scenario.workload.count()))) {
                check_explanation(&scenario, &spec.parse().unwrap(), task)?;
            }
        }
    }
}
