//! Machines that join, leave, fail and return.

use serde_json::json;

use crate::support::{Sandbox, checked, simulation};

/// The schedule without its header, and the metrics.
fn replay(tasks: &str, events: &str, options: &str) -> (String, serde_json::Value) {
    let sandbox = Sandbox::new()
        .with("t", tasks)
        .with("c", "name,cores,speed\na,1,2\nb,1,1")
        .with("e", format!("time,machine,event\n{events}"));
    let metrics = sandbox.run(&format!("simulate t -c c --events e --schedule s --check --json {options}")).json();
    (sandbox.read("s").split_once('\n').unwrap().1.to_owned(), metrics)
}

#[test]
fn a_lost_task_starts_again_elsewhere_and_the_lost_work_is_counted() {
    for policy in ["fcfs", "easy", "least-connections", "earliest-finish", "heft", "hybrid", "mipsm", "kmeans"] {
        let (schedule, metrics) = replay("id,work\nt,20", "4,a,fail", &format!("-p {policy}"));
        assert_eq!(schedule, "t,1,failed,a,0,0,4\nt,2,finished,b,0,4,24\n", "{policy}");
        assert_eq!(
            json!([metrics["retries"], metrics["lost_core_seconds"], metrics["mean_wait"]]),
            json!([1, 4.0, 0.0])
        );
    }
}

#[test]
fn past_the_limit_the_task_fails_with_its_descendants() {
    let (schedule, _) =
        replay("id,work,after\nt,20,\nchild,1,t", "4,a,fail\n5,b,fail\n6,a,return", "-p fcfs --retries 1");
    assert_eq!(schedule, "t,1,failed,a,0,0,4\nt,2,failed,b,0,4,5\nchild,1,failed,,0,,\n");
}

#[test]
fn a_machine_that_leaves_finishes_its_task_and_one_that_joins_was_absent() {
    let (schedule, _) = replay("id,work\nx,20\ny,20", "1,a,leave\n15,b,join", "-p round-robin");
    assert_eq!(schedule, "x,1,finished,a,0,0,10\ny,1,finished,b,0,15,35\n");
}

#[test]
fn a_pinned_task_waits_for_its_machine_unless_that_has_gone_for_good() {
    let (schedule, _) =
        replay("id,submit,work,machine\nx,0,4,a\ny,2,1,b", "1,a,fail\n1,b,fail\n9,a,return", "-p pinned");
    assert_eq!(schedule, "x,1,failed,a,0,0,1\nx,2,finished,a,0,9,11\ny,1,rejected,,2,,\n");
}

#[test]
fn data_for_a_machine_that_has_gone_stops_using_the_link() {
    // From 1 s, b's data goes to y. From 2 s it goes to z, and 100 MiB at 10 MiB/s take until 12 s.
    let sandbox = Sandbox::new().with("t", "id,work,after,output,cores,gpus\na,1,,100,1,1\nb,1,a,,2,0");
    let sandbox = sandbox.with("c", "name,cores,gpus,bandwidth\nx,1,1,10\ny,2,0,10\nz,2,0,10");
    let sandbox = sandbox.with("fail", "time,machine,event\n2,y,fail").with("leave", "time,machine,event\n2,y,leave");
    for options in ["fail -p loom", "leave -p fcfs", "fail -p round-robin", "fail -p heft"] {
        let schedule = sandbox.run(&format!("simulate t -c c --check --schedule - --events {options}")).ok().stdout;
        assert!(schedule.ends_with("b,1,finished,z,0,12,13\n"), "{options}: {schedule}");
    }
}

#[test]
fn data_that_takes_far_longer_than_a_machine_lasts_rejects_its_task() {
    let sandbox = Sandbox::new().with("c", "name,cores,gpus,bandwidth\nx,1,1,10\ny,2,0,10");
    // Against 60 s between failures, 100 s succeed one time in five, and 10,000 s never.
    let tasks = |mib| format!("id,work,after,output,cores,gpus\na,0,,{mib},1,1\nb,0,a,,2,0");
    let sandbox = sandbox.with("short", tasks(1000)).with("long", tasks(100_000));
    for (policy, (file, rejected)) in
        ["loom", "heft", "sjf"].into_iter().flat_map(|it| [(it, ("short", 0)), (it, ("long", 1))])
    {
        let output = sandbox.run(&format!("simulate {file} -c c -p {policy} --mtbf 60 --mttr 10 --check --json"));
        assert_eq!(output.stderr.contains("went down before its data was there"), rejected == 1, "{output:?}");
        assert_eq!(output.json()["tasks"]["rejected"], rejected, "{policy}");
    }
}

#[test]
fn random_failures_strike_at_their_rate() {
    // A task of 1 s on a machine with an MTBF of 10 s needs exp(0.1) attempts on average: 0.105 retries.
    let set_up =
        simulation(&format!("work\n{}", "1\n".repeat(20_000)), "cores,count\n1,5").failures(10.0, 1.0).retries(20);
    let run = checked(&set_up, "fcfs");
    assert!(
        (1950..2250).contains(&run.metrics().retries) && run.metrics().tasks.finished == 20_000,
        "{:?}",
        run.metrics()
    );
}

#[test]
fn faults_in_the_events_are_shown_at_their_line() {
    for (events, words) in [
        ("time,machine,event\n1,m11,fail", "e:2: the cluster has no machine `m11`"),
        ("time,machine,event\n1,m1,fial", "did you mean `fail`?"),
        ("time,machine\n1,m1", "`event` is missing"),
    ] {
        Sandbox::new()
            .with("t", "work\n1")
            .with("c", "cores\n1")
            .with("e", events)
            .run("simulate t -c c --events e")
            .refused(&[words]);
    }
}
