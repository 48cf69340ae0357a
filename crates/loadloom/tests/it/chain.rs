//! The chain that set a workflow's makespan.

use loadloom::Simulation;
use loadloom_study::chain::{Doing, chain};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::properties::{config, input};
use crate::support::{Sandbox, general_policies, simulation};

/// Each step as its task, its kind, its end, and the task that freed its machine.
fn steps(sandbox: &Sandbox, policy: &str) -> Value {
    let story = sandbox.run(&format!("explain tasks.csv -c machines.csv -p {policy} --json")).json();
    let step = |step: &Value| json!([step["id"], step["step"], step["until"], step["freed_by"]]);
    story["chain"].as_array().unwrap().iter().map(step).collect()
}

#[test]
fn it_is_the_branch_that_ended_last_and_not_that_with_the_most_work() {
    // `long` has the most work, but `wide` needs both cores, and so starts when that ends at 110 s.
    let tasks = "id,work,cores,after\nroot,10,1,\nlong,100,1,root\nwide,20,2,root\nlast,5,1,wide\n";
    let sandbox = Sandbox::new().with("tasks.csv", tasks).with("machines.csv", "name,cores\nm,2\n");
    let wanted = json!([
        ["root", "run", 10.0, null],
        ["wide", "wait", 110.0, "long"],
        ["wide", "run", 130.0, null],
        ["last", "run", 135.0, null]
    ]);
    assert_eq!(steps(&sandbox, "fcfs"), wanted);

    sandbox.run("simulate tasks.csv -c machines.csv -p fcfs --report out.html --export out").ok();
    let sentence = "(<code>root</code> &gt; <code>wide</code> &gt; <code>last</code>), which spent 35.0 s (25.9%) running \
                    and 100 s (74.1%) waiting for a machine.";
    assert!(sandbox.read("out.html").contains(sentence));
    assert!(sandbox.read("out/the-chain-that-set-the-makespan.md").contains("| wide | waited until long ended | m |"));
}

#[test]
fn a_transfer_is_named_whether_or_not_the_task_holds_a_place_meanwhile() {
    // Only `b` has a GPU and only `a` the memory, and 100 MiB take 10 s.
    let tasks = "id,submit,work,memory,gpus,output,after,machine\nother,0,1,1,0,0,,a\nmake,2,10,500,0,100,,a\nuse,0,5,1,1,0,make,b\n";
    let machines = "name,cores,memory,gpus,bandwidth\na,1,1000,0,10\nb,1,10,1,10\n";
    let sandbox = Sandbox::new().with("tasks.csv", tasks).with("machines.csv", machines);
    let wanted = json!([
        ["make", "unsubmitted", 2.0, null],
        ["make", "run", 12.0, null],
        ["use", "transfer", 22.0, null],
        ["use", "run", 27.0, null]
    ]);
    for policy in ["fcfs", "earliest-finish", "pinned", "heft", "loom"] {
        assert_eq!(steps(&sandbox, policy), wanted, "{policy}");
    }
}

fn check(set_up: &Simulation, policy: &str) -> Result<(), TestCaseError> {
    let run = set_up.run(policy).unwrap();
    let (outcome, makespan) = (&run.run.outcome, run.metrics().makespan);
    let (workload, links) = (outcome.workload(), chain(outcome));
    if workload.edge_count() == 0 || outcome.last_end().is_none() {
        prop_assert!(links.is_empty());
        return Ok(());
    }
    prop_assert_eq!((links[0].from, links.last().map(|last| last.until)), (0.0, makespan), "{}: {:?}", policy, links);
    for [before, after] in links.windows(2).map(|pair| [pair[0], pair[1]]) {
        prop_assert_eq!(before.until, after.from, "{}: {:?}", policy, links);
        let is_parent = workload.parents(after.task).iter().any(|edge| edge.task == before.task);
        prop_assert!(before.task == after.task || is_parent && before.doing == Doing::Running, "{policy}: {links:?}");
    }
    let schedule = Vec::from_iter(run.schedule());
    let zero = outcome.timeline().absolute(outcome.timeline().start());
    let is = |time: Option<f64>, since_first: f64| time.is_some_and(|time| (time - zero - since_first).abs() < 1e-9);
    let rows = |task| schedule.iter().filter(move |row| row.id == workload.name(task));
    for link in &links {
        let ran = rows(link.task).any(|row| is(row.start, link.from) && is(row.finish, link.until));
        let runs = matches!(link.doing, Doing::Running | Doing::Interrupted);
        prop_assert!(if runs { ran } else { link.from < link.until }, "{policy}: {link:?}");
        prop_assert!(link.doing != Doing::Transfer || outcome.cluster().has_network(), "{policy}: {link:?}");
        prop_assert!(link.freed_by.is_none_or(|other| rows(other).any(|row| is(row.finish, link.until))));
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn it_is_contiguous_and_ends_at_the_makespan((tasks, cluster) in input(), seed in 0..9u64) {
        let plain = simulation(&tasks, &cluster).seed(seed);
        let rough = plain.clone().failures(25.0, 4.0).retries(2).enforce(true).power_off_after(1.0);
        let rough = if seed % 2 == 0 { rough.option("preemption", "checkpoint").unwrap().option("resume_cost", "1").unwrap() } else { rough };
        for entry in general_policies() {
            check(&plain, entry.name)?;
            check(&rough, entry.name)?;
        }
    }
}
