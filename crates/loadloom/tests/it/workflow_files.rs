//! WfFormat and DAX files, generated workflows, and jobs.

use loadloom::{Cluster, Simulation, Workload};
use serde_json::json;

use crate::support::{Sandbox, checked, finish, finishes, project, run, traces};

/// `a` writes 10 and 20 MiB, of which `b` reads the first. `b` is too wide for the machine that `a` gets.
const DAX: &str = r#"<?xml version="1.0"?>
<adag xmlns="http://pegasus.isi.edu/schema/DAX" name="w">
  <job id="a" name="make" runtime="4">
    <uses file="x" link="output" size="10485760"/><uses file="y" link="output" size="20971520"/>
  </job>
  <job id="b" name="use" cores="2"><profile key="runtime">3</profile><uses name="x" link="input" size="1"/></job>
  <child ref="b"><parent ref="a"/></child>
</adag>"#;

const OLD: &str = r#"{"schemaVersion": "1.2", "workflow": {"jobs": [
  {"name": "a", "id": "1", "runtime": 4, "files": [{"name": "x", "link": "output", "size": 10485760}, {"name": "y", "link": "output", "size": 20971520}]},
  {"name": "b", "id": "2", "runtime": 3, "cores": 2.0, "parents": ["a"], "files": [{"name": "x", "link": "input", "size": 1}]}]}}"#;

const NEW: &str = r#"{"schemaVersion": "1.5", "workflow": {"specification": {"tasks": [
  {"name": "same", "id": "a", "children": ["b"], "outputFiles": ["x", "y"]},
  {"name": "same", "id": "b", "parents": ["a"], "inputFiles": ["x"]}],
  "files": [{"id": "x", "sizeInBytes": 10485760}, {"id": "y", "sizeInBytes": 20971520}]},
  "execution": {"tasks": [{"id": "b", "runtimeInSeconds": 3, "coreCount": 2}, {"id": "a", "runtimeInSeconds": 4}],
  "machines": [{"nodeName": "own", "cpu": {"coreCount": 2}}]}}}"#;

#[test]
fn an_edge_carries_the_files_that_the_parent_writes_and_the_child_reads() {
    for content in [DAX, OLD, NEW] {
        assert_eq!(finishes(&run(content, "cores,bandwidth\n1,2\n2,2", "first-fit")), [4.0, 12.0]);
    }
}

#[test]
fn a_workflow_runs_on_the_machines_that_it_names() {
    let run = checked(&Simulation::new(&Workload::parse(NEW).unwrap()), "heft");
    assert!(run.schedule().all(|row| row.machines == ["own"]));
}

#[test]
fn negative_numbers_in_a_dax_are_zero_with_a_counted_warning() {
    let workload = Workload::parse(DAX.replace("\"4\"", "\"-4\"").replace("size=\"", "size=\"-")).unwrap();
    let expected = [":3: 1 negative run time(s)", ":4: 3 negative size(s)"];
    assert!(workload.warnings().iter().zip(expected).filter(|(warning, words)| warning.contains(words)).count() == 2);
    assert_eq!(finishes(&checked(&Simulation::new(&workload), "fcfs")), [0.0, 3.0]);
}

#[test]
fn faults_in_a_workflow_are_shown_at_their_line() {
    let bomb = DAX.replace("<adag", "<!DOCTYPE adag [<!ENTITY e \"a\">]><adag").replace("id=\"a\"", "id=\"&e;\"");
    for (content, words) in [
        (DAX.replace("<parent ref=\"a\"", "<parent ref=\"z\""), ["w:7:", "`z` is missing"]),
        (
            DAX.replace("</adag>", "<child ref=\"a\"><parent ref=\"b\"/></child></adag>"),
            ["w:3:", "`a` waits for `b` waits for `a`"],
        ),
        (DAX.replace(" runtime=\"4\"", ""), ["w:3:", "no run time"]),
        (DAX.replace("\"4\"", "\"NaN\""), ["w:3:", "finite"]),
        (DAX.replace("</adag>", ""), ["w:8:", "not valid XML"]),
        (format!("<adag>{}", "<a>".repeat(100_000)), ["w:1:", "nested"]),
        (bomb, ["w:3:", "entities"]),
        ("<html></html>".to_owned(), ["w:1:", "web page"]),
        (OLD.replace("\"name\": \"b\"", "\"name\": \"a\""), ["w:3:", "duplicate"]),
        (OLD.replace("\"runtime\": 3", "\"runtime\": \"3\""), ["w:3:", "invalid type"]),
        (NEW.replace("\"execution\"", "\"other\""), ["w:2:", "no run time"]),
        (NEW[..200].to_owned(), ["w:3:", "not valid WfFormat"]),
        (format!("{{\"schemaVersion\": {}", "[".repeat(100_000)), ["w:1:", "recursion"]),
        (r#"{"schemaVersion": "1.5"}"#.to_owned(), ["w:1:", "no `workflow`"]),
    ] {
        Sandbox::new().with("w", content).run("inspect w").refused(&words);
    }
}

#[test]
fn public_workflows_have_their_reference_figures_and_run_under_every_workflow_policy() {
    let Some((folder, facts)) = traces() else { return };
    let cluster = Cluster::read(project("crates/loadloom/tests/cases/workflow-cluster.csv")).unwrap();
    let mut montage = Vec::new();
    for (name, entry) in facts.iter().filter(|(name, _)| name.starts_with("dax/") || name.starts_with("wfformat/")) {
        let got = finish(Sandbox::new().command("inspect --json").arg(folder.join(name)), b"").json();
        assert_eq!([&got["tasks"], &got["edges"]], [&entry["facts"]["tasks"], &entry["facts"]["edges"]], "{name}");
        assert!(
            (got["critical_path"].as_f64().unwrap() - entry["facts"]["critical_path_s"].as_f64().unwrap()).abs() < 1e-3,
            "{name}"
        );
        let own = Simulation::new(&Workload::read(folder.join(name)).unwrap());
        assert_eq!(json!(checked(&own, "easy").metrics().tasks.finished), got["tasks"], "{name}");
        let makespans =
            ["heft", "peft", "hybrid"].map(|policy| checked(&own.clone().cluster(&cluster), policy).metrics().makespan);
        montage.extend(name.contains("005d").then_some(makespans));
    }
    assert!(montage.len() == 5 && montage.iter().all(|makespans| *makespans == montage[0]), "{montage:?}");
}

#[test]
fn generated_shapes_have_their_edges_and_paths() {
    let sandbox = Sandbox::new();
    // Fork-join of 13 is 1, 4, 1, 4, 1, 1, 1.
    for (dag, edges, path) in [
        ("chain", 12..=12, 13.0),
        ("fork-join:4", 18..=18, 7.0),
        ("layered:5,2", 8..=16, 3.0),
        ("random:1,0", 0..=0, 1.0),
    ] {
        sandbox.run(&format!("generate tasks --count 13 --work 1 --dag {dag} -o t")).ok();
        let got = sandbox.run("inspect t --json").json();
        assert!(edges.contains(&got["edges"].as_u64().unwrap()) && got["critical_path"] == path, "{dag}: {got}");
    }
}

#[test]
fn copies_of_a_workflow_arrive_as_jobs_with_their_own_response_and_deadline() {
    // Each job has a path of 7 s, and so may take 14. The three `a` end at 4, 4 and 8 s, and each `b` then takes 3 s.
    let sandbox = Sandbox::new().with("w", DAX).with("c", "cores\n2");
    sandbox.run("generate tasks --workflow w --jobs 3 --job-deadline-factor 2 -o t").ok();
    let result = sandbox.run("simulate t --cluster c --policy fcfs --by job --json").json();
    let jobs: Vec<_> = result["jobs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|job| json!([job["job"], job["response"], job["late"]]))
        .collect();
    assert_eq!(jobs, [json!(["j1", 11.0, false]), json!(["j2", 14.0, false]), json!(["j3", 17.0, true])]);
    assert_eq!([&result["mean_job_response"], &result["job_deadline_miss_rate"]], [14.0, 1.0 / 3.0]);
}

#[test]
fn the_report_of_a_small_workflow_draws_it_with_its_chain() {
    let sandbox = Sandbox::new().with("t", "id,work,after\nroot,1,\nquick,1,root\nslow,9,root");
    sandbox.run("simulate t --export out").ok();
    assert!(
        ["root", "quick", "Set the makespan"].iter().all(|text| sandbox.read("out/the-workflow.svg").contains(text))
    );
    assert!(
        sandbox.read("out/gantt-chart.svg").contains("Set the makespan")
            && sandbox.path("out/tasks-finished.svg").exists()
    );
}
