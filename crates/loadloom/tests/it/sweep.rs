//! `loadloom sweep`: its files, its statistics, and going on after an interruption.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::support::{Sandbox, assert_close, project};

const STUDY: &str = r#"
seeds = 10
metrics = ["mean_response"]
policies = ["fcfs", "random", "first-fit"]
[[policy]]
name = "easy"
order = ["arrival", "shortest"]
[[workload]]
count = 300
arrival = "poisson:1"
work = "exponential:3"
cores = "choice:1,2"
[[cluster]]
count = 3
cores = 2
[replay]
load = [0.5, 1]
"#;

const STABLE_FILES: [&str; 3] = ["runs.csv", "summary.csv", "summary.json"];

type Row = BTreeMap<String, String>;

/// The rows of a table without quoted cells.
fn table(text: &str) -> Vec<Row> {
    let mut lines = text.lines().map(|line| line.split(',').map(str::to_owned));
    let header = lines.next().unwrap();
    lines.map(|cells| header.clone().zip(cells).collect()).collect()
}

fn having<'a>(rows: &'a [Row], wanted: &[(&str, &str)]) -> Vec<&'a Row> {
    rows.iter().filter(|row| wanted.iter().all(|&(column, value)| row[column] == value)).collect()
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

#[track_caller]
fn assert_same_files(sandbox: &Sandbox, a: &str, b: &str) {
    for file in STABLE_FILES {
        assert!(sandbox.read(&format!("{a}/{file}")) == sandbox.read(&format!("{b}/{file}")), "{file} differs");
    }
}

#[test]
fn one_thread_and_two_give_the_same_bytes() {
    let sandbox = Sandbox::new().with("s.toml", STUDY);
    let [one, two] = [1, 2].map(|n| sandbox.run(&format!("sweep s.toml -j {n} -o {n} --report {n}.html")).ok());
    assert_eq!(one.stdout, two.stdout);
    assert_same_files(&sandbox, "1", "2");
    assert!(sandbox.read("1.html") == sandbox.read("2.html"));
    // 2 loads × 5 policies × 10 seeds.
    assert_eq!([table(&sandbox.read("1/runs.csv")).len(), table(&sandbox.read("1/timings.csv")).len()], [100, 100]);
}

/// Starts a sweep into `cut`, kills it once its journal has `lines`, and leaves half a line at the journal's end.
fn interrupt(sandbox: &Sandbox, lines: usize) {
    let mut child = sandbox.command("sweep s.toml -o cut").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let journal = || {
        let paths = std::fs::read_dir(sandbox.path("cut")).ok()?.flatten().map(|entry| entry.path());
        let path = paths.into_iter().find(|path| path.extension().is_some_and(|extension| extension == "jsonl"))?;
        Some(path).filter(|path| std::fs::read_to_string(path).is_ok_and(|text| text.lines().count() >= lines))
    };
    let began = Instant::now();
    while journal().is_none() && child.try_wait().unwrap().is_none() && began.elapsed() < Duration::from_secs(120) {
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success(), "the sweep ended before it could be killed");
    let path = journal().unwrap();
    std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + r#"[99,{"result":{"Ok":{"tasks":[30"#).unwrap();
}

#[test]
fn a_killed_sweep_resumes_to_the_same_bytes() {
    let sandbox = Sandbox::new().with("s.toml", STUDY.replace("count = 300", "count = 20000"));
    interrupt(&sandbox, 5);
    interrupt(&sandbox, 20);
    assert!(!sandbox.path("cut/runs.csv").exists());
    let resumed = sandbox.run("sweep s.toml -o cut").ok();
    assert!(resumed.stderr.contains("resuming, with"), "{resumed:?}");
    assert_eq!(resumed.stdout, sandbox.run("sweep s.toml -o whole").ok().stdout);
    assert_same_files(&sandbox, "cut", "whole");
    assert_eq!(std::fs::read_dir(sandbox.path("cut")).unwrap().count(), 9);
}

#[test]
fn a_changed_input_does_not_meet_the_old_runs() {
    let study = STUDY.replace("count = 300", "count = 20000").replace("count = 3\ncores = 2", "file = 'c.csv'");
    let sandbox = Sandbox::new().with("s.toml", study).with("c.csv", "name,count,cores\na,3,2");
    interrupt(&sandbox, 5);
    let sandbox = sandbox.with("c.csv", "name,count,cores\na,4,2");
    assert!(!sandbox.run("sweep s.toml -o cut").ok().stderr.contains("resuming"));
}

#[test]
fn intervals_match_the_textbook_formula_on_the_rows() {
    // Student's t for 9 degrees of freedom, from a table.
    let interval = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / 10.0;
        let half = 2.262_157_163 * (values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 9.0 / 10.0).sqrt();
        [mean, mean - half, mean + half]
    };
    let sandbox = Sandbox::new().with("s.toml", STUDY);
    sandbox.run("sweep s.toml").ok();
    let (runs, summary) = (table(&sandbox.read("s-results/runs.csv")), table(&sandbox.read("s-results/summary.csv")));
    let mut verdicts = Vec::new();
    for row in &summary {
        let values = |policy: &str| -> Vec<f64> {
            let runs = having(&runs, &[("policy", policy), ("load", &row["load"])]);
            runs.iter().map(|run| number(run, &row["metric"])).collect()
        };
        let own = values(&row["policy"]);
        assert_close(&["mean", "low", "high"].map(|column| number(row, column)), &interval(&own));
        if row["policy"] != "fcfs" {
            let differences: Vec<f64> = own.iter().zip(values("fcfs")).map(|(own, base)| own - base).collect();
            let [mean, low, high] = interval(&differences);
            let columns = ["difference", "difference_low", "difference_high"];
            assert_close(&columns.map(|column| number(row, column)), &[mean, low, high]);
            let expected = match differences.iter().all(|x| x.abs() < 1e-9) {
                true => "same",
                _ if low <= 0.0 && high >= 0.0 => "within noise",
                _ if (mean > 0.0) == (row["metric"] == "utilisation" || row["metric"].ends_with("_use")) => "better",
                _ => "worse",
            };
            assert_eq!(row["verdict"], expected, "{row:?}");
            verdicts.push(expected);
        }
    }
    assert!(["better", "worse", "within noise"].iter().all(|verdict| verdicts.contains(verdict)));
}

#[test]
fn a_run_is_what_generate_and_simulate_give_for_its_seed() {
    let sandbox = Sandbox::new().with("s.toml", STUDY).with("c.csv", "name,count,cores\nm,3,2");
    sandbox.run("sweep s.toml").ok();
    let tasks = "generate tasks --count 300 --arrival poisson:1 --work exponential:3 --cores choice:1,2 --seed 7";
    let (runs, tasks) = (table(&sandbox.read("s-results/runs.csv")), sandbox.run(tasks).ok().stdout);
    let sandbox = sandbox.with("t.csv", tasks);
    for policy in ["random", "easy:order=shortest"] {
        let alone = sandbox.run(&format!("simulate t.csv -c c.csv -p {policy} --seed 7 --load 0.5 --json")).json();
        let row = having(&runs, &[("policy", policy), ("seed", "7"), ("load", "0.5")])[0];
        assert_eq!(alone["mean_response"], number(row, "mean_response"));
    }
}

#[test]
fn a_failed_run_is_reported_and_the_rest_go_on() {
    // The one task's submit time passes the limit of 1e18 s on about one seed in three.
    let study = "seeds = 12\npolicies = ['fcfs']\n[[workload]]\ncount = 1\narrival = 'poisson:1e-18'";
    let sandbox = Sandbox::new().with("s.toml", study);
    let output = sandbox.run("sweep s.toml");
    assert!(output.code == Some(1) && output.stderr.contains("failed: s.toml:3: submit times pass"), "{output:?}");
    let runs = table(&sandbox.read("s-results/runs.csv"));
    let completed = having(&runs, &[("error", ""), ("makespan", "100")]).len();
    assert!(runs.len() == 12 && (1..12).contains(&completed), "{runs:?}");
    let summary = table(&sandbox.read("s-results/summary.csv"));
    assert_eq!(having(&summary, &[("metric", "makespan")])[0]["n"], completed.to_string());
}

#[test]
fn files_count_from_the_study_and_are_hashed() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("in")).unwrap();
    let study = "[[workload]]\nfile = 't.csv'\ncluster = ['one', 'own']\n[[workload]]\ncluster = 'two'\ncount = 4\n\
                 [[cluster]]\nname = 'one'\n[[cluster.machine]]\ncores = 1\n[[cluster]]\nname = 'two'\ncount = 2\ncores = 1";
    let summary =
        sandbox.with("in/s.toml", study).with("in/t.csv", "work\n5\n7\n").run("sweep in/s.toml --json").json();
    // From `printf 'work\n5\n7\n' | sha256sum`.
    assert_eq!(summary["inputs"][1]["sha256"], "b52597b7d53f72d7384dec92ddae36ff112912817359aaff6f27d1b8837830c8");
    assert_eq!(summary["version"], env!("CARGO_PKG_VERSION"));
    // No policy is named, so all that apply are run: 5 + 7 on one core, 7 on many, and 4 × 100 on two.
    let results = summary["results"].as_array().unwrap();
    let fcfs = results.iter().filter(|result| result["policy"] == "fcfs");
    assert_eq!(fcfs.map(|result| &result["metrics"]["makespan"]["mean"]).collect::<Vec<_>>(), [12.0, 7.0, 200.0]);
    assert!(results.iter().any(|result| result["policy"] == "max-min"));
}

#[test]
fn a_policy_that_drops_work_is_flagged_and_does_not_win() {
    // The long task is pinned where it cannot run, which leaves `pinned` a mean of 10 s against fcfs's 505 s.
    let study = "metrics = ['mean_response']\npolicies = ['fcfs', 'pinned']\n[[workload]]\nfile = 't.csv'\n\
                 [[cluster]]\nmachine = [{ name = 'a', cores = 1 }, { name = 'b', cores = 4 }]";
    let sandbox = Sandbox::new().with("s.toml", study).with("t.csv", "work,cores,machine\n10,1,a\n1000,2,a");
    let output = sandbox.run("sweep s.toml").ok();
    assert!(output.stdout.contains("that of fcfs, 8.42 min") && output.stdout.contains("drops work"), "{output:?}");
    assert!(output.stderr.contains("tasks did not finish in 1 combination"), "{output:?}");
}

#[test]
fn hostile_names_stay_text() {
    let attack = "</script><img src=x onerror=alert(1)>";
    let study = format!(
        "title = \"{attack}\\u001b[2J\"\npolicies = ['sjf']\n[[policy]]\nname = 'fcfs'\nlabel = '=1+1'\n\
         [[workload]]\nname = '@SUM(A1)'\n[[workload]]\nname = '{attack}'\n\
         [[claim]]\ntext = '\\input{{x}}'\nexpect = 'below'\nvalue = 1"
    );
    let sandbox = Sandbox::new().with("s.toml", study);
    assert!(!sandbox.run("sweep s.toml --report r.html --export x").ok().stdout.contains('\u{1b}'));
    for file in ["runs.csv", "summary.csv", "timings.csv"] {
        let rows = table(&sandbox.read(&format!("s-results/{file}")));
        assert!(!having(&rows, &[("policy", "'=1+1"), ("workload", "'@SUM(A1)")]).is_empty(), "{file}");
    }
    assert!(!sandbox.read("r.html").contains("<img src=x"));
    let chart = sandbox.read("x/makespan-against-workload.svg");
    assert!(chart.contains("&lt;/script") && !chart.contains("<img"));
    assert!(!sandbox.read("x/claims.tex").contains("\\input"));
}

#[test]
fn a_mistake_is_shown_at_its_line_before_any_run() {
    let claim = "[[workload]]\n[[claim]]\ntext = 'a'\nexpect = 'below'\n";
    let hundred = format!("{:?}", Vec::from_iter(1..=100));
    let mistakes = [
        ("sedes = 3", 1, "did you mean `seeds`?"),
        ("schema = 2", 1, "newer Loadloom"),
        ("title = 'a'\nseeds = 0", 2, "`seeds`"),
        ("seeds = [1,\n1]", 2, "given twice"),
        ("seeds = '9..1'", 1, "no range"),
        ("seeds = 3", 1, "no workload"),
        ("\n[[workload]\n", 2, "not valid TOML"),
        ("policies = [\n'fcfs',\n'eazy']", 3, "did you mean `easy`?"),
        ("policies = ['fcfs']\n[[policy]]\nname = 'fcfs'", 2, "twice"),
        ("policies = ['fcfs',\n'pinned']\n[[workload]]", 2, "with workload = workload-1"),
        ("policies = []", 1, "empty"),
        ("[[policy]]\nname = 'easy'\norder = ['arrival',\n'shortst']", 4, "did you mean `shortest`?"),
        ("[[policy]]\nname = 'random'\norder = 'arrival'", 3, "no parameter `order`"),
        ("policies = ['fcfs']\nbaseline = 'easy'\n[[workload]]", 2, "no policy `easy`"),
        ("metrics = ['makespn']", 1, "did you mean `makespan`?"),
        ("[[workload]]\nwork = ['5s',\n'normal:3']", 3, "needs `sd`"),
        ("\n[[workload]]\nwork = 'normal:1,0.1,50,60'", 2, "draws gave no value"),
        ("[[workload]]\nfile = 'absent.csv'", 2, "cannot read"),
        ("[[workload]]\nfile = 's.toml'\ncount = 5", 3, "cannot stand beside"),
        ("[[workload]]\ncluster = 'big'", 2, "no cluster `big`"),
        ("[[workload]]\n[[cluster]]\n[[cluster.machine]]\ncores = 'many'", 4, "`cores`"),
        ("[replay]\nload = [1,\n0]", 3, "the load cannot be 0"),
        (&format!("[[workload]]\ncount = {hundred}\nwork = {hundred}\ncores = {hundred}"), 4, "more than 100000"),
        ("seeds = 1000000\n[[workload]]", 1, "the limit is"),
        (claim, 2, "one of `against` and `value`"),
        (&format!("{claim}value = [1, 2]"), 5, "2 values for"),
        (&format!("{claim}value = 1\nby = 5"), 6, "percentage"),
        (&format!("{claim}against = {{ policy = 'fcsf' }}"), 5, "did you mean `fcfs`?"),
        (&format!("{claim}against = {{ load = 1 }}"), 5, "unknown key `load`"),
        (&format!("{claim}against = {{ workload = 'workload-1' }}"), 5, "nothing to compare"),
    ];
    for (study, line, words) in mistakes {
        let sandbox = Sandbox::new().with("s.toml", study);
        sandbox.run("sweep s.toml").refused(&[&format!("s.toml:{line}: "), words]);
        assert!(!sandbox.path("s-results").exists());
    }
}

#[test]
fn the_example_studies_run() {
    for entry in std::fs::read_dir(project("examples/studies")).unwrap() {
        let study = std::fs::read_to_string(entry.unwrap().path()).unwrap().replace("seeds = 20", "seeds = 2");
        assert!(Sandbox::new().with("s.toml", study).run("sweep s.toml").ok().stdout.contains("Verdict: "));
    }
}

#[test]
fn assumed_estimates_and_a_metric_that_no_run_has_are_said() {
    let study = "metrics = [\"energy_joules\"]\npolicies = [\"sjf\"]\nseeds = 2\n[[workload]]\ncount = 7";
    let sandbox = Sandbox::new().with("s.toml", study);
    let said = sandbox.run("sweep s.toml").ok().stderr;
    assert!(
        said.contains("no run has a value of `energy_joules`") && said.contains("in 2 runs, tasks without"),
        "{said}"
    );
    assert!(sandbox.read("s-results/runs.csv").lines().skip(1).all(|row| row.ends_with(",7,")));
}
