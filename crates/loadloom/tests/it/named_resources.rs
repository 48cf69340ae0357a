//! Resources that users name, such as licences.

use crate::support::{Output, Sandbox, Watched, finishes, general_policies, machines, run, simulation, starts};

const TASKS: &str = "id,work,resource.licence\na,10,1\nb,10,1\nc,10,1\nfree,5,\n";
const MACHINES: &str = "name,cores,resource.licence,price_per_hour\nplain,8,,1\nlicensed,8,2,3\n";

fn folder() -> Sandbox {
    Sandbox::new().with("t.csv", TASKS).with("m.csv", MACHINES)
}

#[test]
fn under_every_policy_and_sharing_two_licences_serve_two_tasks_at_a_time() {
    for sharing in ["space", "time"] {
        let cluster = format!("name,cores,resource.licence,sharing\nplain,8,,{sharing}\nlicensed,8,2,{sharing}");
        for entry in general_policies().filter(|entry| entry.chooses_machines) {
            let run = run(TASKS, &cluster, entry.name);
            assert_eq!(machines(&run)[..3], ["licensed"; 3], "{}", entry.name);
            assert!(run.metrics().makespan >= Some(20.0), "{}", entry.name);
        }
    }
}

#[test]
fn backfilling_keeps_a_licence_for_the_first_in_line() {
    // `both` can start at 10 s. `long` would hold a licence past that, and `short` does not.
    let tasks = "id,work,resource.licence\none,10,1\nboth,5,2\nlong,20,1\nshort,10,1";
    assert_eq!(starts(&run(tasks, "cores,resource.licence\n8,2", "easy")), [0.0, 10.0, 15.0, 0.0]);
}

#[test]
fn a_task_that_spans_machines_takes_whole_licences() {
    // Two licences cut six cores into two parts of three, which the machine of two cores cannot take.
    let run = run("work,cores,nodes,resource.x\n1,6,any,2", "cores,resource.x\n2,1\n4,1\n3,1", "fcfs");
    assert_eq!((machines(&run), finishes(&run)), (vec!["m2 m3".to_owned()], vec![1.0]));
}

#[test]
fn a_task_is_rejected_for_what_no_machine_has() {
    let run = run("work,resource.fpga\n1,3", MACHINES, "fcfs");
    assert_eq!(run.schedule().next().unwrap().reason.unwrap(), "it needs 3 of `fpga` and the largest machine has 0");
}

#[test]
fn a_policy_sees_them_by_name() {
    let mut seen = Vec::new();
    Watched::run(&simulation(TASKS, MACHINES), "fcfs", |view| {
        let (licence, machine) = (view.resource("Licence").unwrap(), view.machines().last().unwrap());
        assert_eq!((view.resource("other"), machine.capacity(licence)), (None, 2.0));
        seen.push((machine.free(licence), machine.load(licence), view.tasks().map(|task| task.request(licence)).sum()));
    });
    assert_eq!(seen, [(0.0, 1.0, 3.0), (1.0, 0.5, 1.0), (1.0, 0.5, 1.0), (2.0, 0.0, 0.0)]);
}

#[test]
fn the_lower_bound_counts_them() {
    // Three tasks hold one of two licences for 10 s each.
    let explained = folder().run("explain t.csv -c m.csv --json").ok().stdout;
    assert_eq!(run(TASKS, MACHINES, "fcfs").metrics().makespan_lower_bound, Some(15.0));
    assert!(explained.contains(r#""resource": "licence""#), "{explained}");
}

#[test]
fn one_that_no_machine_has_gets_a_warning_with_the_cure() {
    let output = folder().with("m.csv", "cores,resource.license\n8,2").run("simulate t.csv -c m.csv");
    assert!(output.stderr.contains("no machine has any `licence`") && output.stderr.contains("`resource.licence`"));
    assert!(!folder().run("simulate t.csv -c m.csv").ok().stderr.contains("no machine has"));
}

#[test]
fn a_resumed_run_names_the_one_that_is_short() {
    let tasks = "id,resource.a,resource.b,command\ndone,1,,true\nlarge,,5,true";
    let folder = Sandbox::new().with("t.csv", tasks).with("m.csv", "cores,resource.a,resource.b\n1,1,1");
    for _ in 0..2 {
        let Output { stdout, stderr, .. } = folder.run("run t.csv -c m.csv");
        assert!(format!("{stdout}{stderr}").contains("5 of `b`"), "{stdout}{stderr}");
    }
}

#[test]
fn every_command_knows_them() {
    let folder = folder().with("m.toml", "[[machine]]\ncores = 8\nresource.licence = 2");
    for name in ["t", "m"] {
        folder.run(&format!("convert {name}.csv -o {name}2.csv")).ok();
    }
    for input in ["t.csv -c m.csv", "t2.csv -c m2.csv", "t.csv -c m.toml"] {
        assert_eq!(folder.run(&format!("simulate {input} --check --json")).json()["makespan"], 20.0, "{input}");
    }
    assert_eq!(folder.run("inspect t.csv --json").json()["resources"]["licence"], 1);
    assert!(folder.run("inspect m.csv").ok().stdout.contains("licence (2)"));
    // Each machine of the default cluster has what the largest task needs.
    assert_eq!(folder.run("simulate t.csv --json").json()["makespan"], 10.0);
    let wait = &folder.run("explain t.csv -c m.csv -p fcfs --task c --json").json()["waits"][0];
    assert_eq!((&wait["short"][0], &wait["tasks"][0]["held"]["licence"]), (&"licence".into(), &1.0.into()));
    folder.run("simulate t.csv -c m.csv --report r.html").ok();
    assert!(folder.read("r.html").contains("Licence in use"));
    let folder = folder.with("offer.csv", "name,count,cores,resource.licence,price_per_hour\np,9,8,,1\nl,9,8,2,3");
    let said = folder.run("size t.csv -c offer.csv --goal makespan<=10").ok().stdout;
    assert!(said.contains("2 × l"), "{said}");
}

#[test]
fn a_real_run_keeps_to_them() {
    // `mkdir` fails for a task that runs beside another.
    let row = "1,mkdir lock && sleep 0.1 && rmdir lock\n".repeat(3);
    let folder =
        Sandbox::new().with("t.csv", format!("resource.x,command\n{row}")).with("m.csv", "cores,resource.x\n4,1");
    assert_eq!(folder.run("run t.csv -c m.csv --json").json()["tasks"]["finished"], 3);
}

#[test]
fn counts_that_cannot_be_kept_are_refused() {
    let nine: Vec<_> = (1..=9).map(|at| format!("resource.r{at}")).collect();
    for (tasks, words) in [
        ("work,resource.x\n1,0.5", "whole number"),
        ("work,resource.x\n1,40000", "32767"),
        ("work,cores,nodes,resource.x\n1,2,2,3", "evenly"),
        ("work,resource.x (GiB)\n1,1", "unit"),
        ("work,resource.gpus\n1,1", "call the column `gpus`"),
        ("work,resource.x,Resource.X\n1,1,1", "two columns"),
        (&format!("work,{}\n1{}", nine.join(","), ",1".repeat(9)), "more than 8"),
    ] {
        folder().with("t.csv", tasks).run("simulate t.csv").refused(&["t.csv:", words]);
    }
    folder()
        .with("m.csv", "role,cores,resource.x\nhost,8,1\nvm,1,")
        .run("simulate t.csv -c m.csv")
        .refused(&["m.csv:2:", "VMs"]);
}
