//! The commands' output and files.

use serde_json::{Value, json};

use crate::support::{Sandbox, finish};

fn sandbox() -> Sandbox {
    Sandbox::new()
        .with("t.csv", "id,submit,work,cores,after\na,5,9,1,\nb,5,1,1,\nc,6,1,9,\nd,6,2,1,a")
        .with("c.csv", "name,cores\nm,1")
}

fn policies(comparison: &Value) -> Vec<&str> {
    comparison["results"].as_array().unwrap().iter().map(|run| run["policy"].as_str().unwrap()).collect()
}

#[test]
fn simulate_prints_the_contract_and_writes_the_schedule() {
    let sandbox = sandbox();
    let output = sandbox.run("simulate t.csv --cluster c.csv --policy fcfs --seed 4 --schedule s.csv --json --check");
    assert!(output.stderr.contains("task `c` rejected: it needs 9 cores and the largest machine has 1"), "{output:?}");
    let result = output.json();
    assert_eq!([&result["schema"], &result["policy"], &result["seed"]], [&json!(1), &json!("fcfs"), &json!(4)]);
    assert_eq!(result["tasks"], json!({"finished": 3, "failed": 0, "rejected": 1, "skipped": 0}));
    for key in [
        "makespan",
        "makespan_lower_bound",
        "mean_wait",
        "max_wait",
        "mean_response",
        "mean_bounded_slowdown",
        "utilisation",
    ] {
        assert!(result[key].is_f64(), "{key}");
    }
    for key in ["deadline_miss_rate", "energy_joules", "energy_cost", "machine_cost", "cost"] {
        assert_eq!(result.get(key), Some(&Value::Null), "{key}");
    }
    let rows = "a,1,finished,m,5,5,14\nb,1,finished,m,5,14,15\nc,1,rejected,,6,,\nd,1,finished,m,6,15,17\n";
    assert_eq!(sandbox.read("s.csv"), format!("id,attempt,state,machine,submit,start,finish\n{rows}"));
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 3, "no temporary file may stay");
}

#[test]
fn a_failed_command_leaves_an_old_schedule_as_it_was() {
    let sandbox = sandbox().with("s.csv", "old");
    sandbox.run("simulate t.csv --policy pinned --schedule s.csv").refused(&["t.csv:2:"]);
    assert_eq!(sandbox.read("s.csv"), "old");
}

#[test]
fn ids_stay_text_in_a_spreadsheet_and_on_a_terminal() {
    let sandbox = Sandbox::new()
        .with("t", "id,work,gpus\n=1+1,1,\n-7,1,\n\"a,b\",1,\nx\u{1b}[2J,1,1")
        .with("c", "name,cores\n@m,4");
    let output = sandbox.run("simulate t --cluster c --schedule -").ok();
    assert!(output.stdout.contains("\n'=1+1,1,finished,'@m,0,0,1\n-7,1,finished,'@m,0,0,1\n\"a,b\",1,"), "{output:?}");
    assert!(output.stderr.contains("x\\u{1b}[2J") && !output.stderr.contains('\u{1b}'));
}

#[test]
fn compare_ranks_and_says_which_to_pick() {
    let text = sandbox().run("compare t.csv --cluster c.csv --policy fcfs --policy sjf").ok().stdout;
    // fcfs delays b by 9 s and d by 1 s; sjf delays a by 1 s. Each counts against 10 s.
    assert!(text.contains("Pick sjf: its mean bounded slowdown is 1.03, 22.5% below fcfs (1.33)."), "{text}");
    assert!(text.find("1 sjf").unwrap() < text.find("2 fcfs").unwrap());
}

#[test]
fn compare_warns_when_the_winner_lets_a_task_starve() {
    // Short tasks keep both cores half busy for 1,000 s, so under first-fit the wide one waits for all of them.
    let short: String = (0..200).map(|i| format!("{},10,1\n", i * 5)).collect();
    let sandbox = Sandbox::new().with("t", format!("submit,work,cores\n1,300,2\n{short}")).with("c", "cores\n2");
    let result =
        sandbox.run("compare t --cluster c --policy first-fit --policy fcfs --objective mean_wait --json").json();
    assert_eq!(result["best"], "first-fit");
    assert!(result["advice"].as_str().unwrap().contains("times that under fcfs"), "{}", result["advice"]);
}

#[test]
fn compare_takes_every_policy_that_applies_and_the_objective_that_suits() {
    let sandbox = sandbox().with("batch.csv", "work,deadline,machine\n1,5,m\n2,5,m");
    let over_time = sandbox.run("compare t.csv --cluster c.csv --json").json();
    let batch = sandbox.run("compare batch.csv --cluster c.csv --json").json();
    assert_eq!([&over_time["objective"], &batch["objective"]], ["mean_bounded_slowdown", "makespan"]);
    for policy in ["pinned", "edf"] {
        assert!(policies(&batch).contains(&policy) && !policies(&over_time).contains(&policy));
    }
    assert!(policies(&over_time).len() >= 11);
}

#[test]
fn the_demo_gives_the_same_bytes_on_any_number_of_threads_and_from_its_saved_input() {
    let sandbox = Sandbox::new();
    let demo = |threads| {
        finish(sandbox.command("demo --json --check --save d").env("RAYON_NUM_THREADS", threads), b"").ok().stdout
    };
    let once = demo("1");
    assert_eq!(once, demo("3"));
    assert_eq!(once, sandbox.run("compare d/tasks.csv --cluster d/machines.csv --json").ok().stdout);
}

#[test]
fn without_a_cluster_the_default_is_stated_and_holds_every_task() {
    let output = sandbox().run("simulate t.csv --json");
    assert!(output.stderr.contains("4 machines of 9 cores"), "{output:?}");
    assert_eq!(output.json()["tasks"]["finished"], 4);
}

#[test]
fn inspect_describes_a_workload_or_a_cluster() {
    let sandbox = sandbox().with("c.toml", "[[machine]]\ncount = 3\ncores = 4");
    let tasks = sandbox.run("inspect t.csv --json").json();
    let figures = ["format", "tasks", "skipped", "edges", "total_work", "critical_path"].map(|key| tasks[key].clone());
    assert_eq!(json!(figures), json!(["tasks", 4, 0, 1, 13.0, 11.0]));
    let cluster = sandbox.run("inspect c.toml --json").json();
    assert_eq!(json!([cluster["format"], cluster["machines"], cluster["cores"]]), json!(["cluster-toml", 3, 12.0]));
    assert!(sandbox.run("inspect t.csv").ok().stdout.contains("critical path 11.0 s"));
}

#[test]
fn every_policy_is_listed_documented_and_offered_for_completion() {
    let sandbox = Sandbox::new();
    let (list, script) = (sandbox.run("policies").ok().stdout, sandbox.run("completions bash").ok().stdout);
    let pages = ["docs/policies.md", "docs/slurm-policies.md"];
    let manual = pages.map(|page| std::fs::read_to_string(crate::support::project(page)).unwrap()).concat();
    for policy in sandbox.run("policies --json").json()["policies"].as_array().unwrap() {
        let name = policy["name"].as_str().unwrap();
        assert!(list.contains(name) && script.contains(name) && manual.contains(&format!("`{name}`")), "{name}");
        for parameter in policy["parameters"].as_array().unwrap() {
            assert!(manual.contains(&format!("`{}`", parameter["name"].as_str().unwrap())), "{parameter}");
        }
    }
}

#[test]
fn each_command_has_help_with_examples() {
    for command in
        ["", "demo", "simulate", "compare", "inspect", "policies", "generate", "generate tasks", "completions"]
    {
        assert!(
            Sandbox::new().run(&format!("{command} --help")).ok().stdout.contains("Examples:\n  loadloom"),
            "{command}"
        );
    }
}
