//! `--report` and `--export`, as files. What needs a browser is in `browser`.

use loadloom_sim::UNWATCHED;
use serde_json::{Value, json};

use crate::support::{Sandbox, finish};

pub(crate) const HOSTILE: [&str; 4] =
    ["</script><img src=x onerror=alert(1)>", "=1+1", "</td><img src=x onerror=alert(2)>", r"\input{x}|&%_[a](b)"];

/// Four tasks of 10 s on two machines, so that the last two wait.
pub(crate) fn hostile_input() -> Sandbox {
    let tasks: String = HOSTILE.iter().map(|id| format!("{id},10\n")).collect();
    Sandbox::new()
        .with("tasks.csv", format!("id,work\n{tasks}"))
        .with("machines.csv", "name,cores\n<b>m</b>,1\n&lt;,1\n")
}

/// The data of a chart in a page.
fn figure(page: &str, name: &str) -> Value {
    let (_, rest) = page.split_once(&format!("<figure id=\"{name}\">")).unwrap_or_else(|| panic!("no {name}"));
    let (_, data) = rest.split_once("<script type=\"application/json\">").unwrap();
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

fn report(tasks: &str, machines: &str, command: &str) -> String {
    let sandbox = Sandbox::new().with("tasks.csv", tasks).with("machines.csv", machines);
    sandbox.run(&format!("{command} tasks.csv -c machines.csv --report out.html --export out")).ok();
    for file in std::fs::read_dir(sandbox.path("out")).unwrap().map(|file| file.unwrap().path()) {
        let text = std::fs::read_to_string(&file).unwrap();
        assert!(!text.contains("NaN") && !text.contains("inf"), "{file:?}: {text}");
    }
    sandbox.read("out.html")
}

#[test]
fn the_charts_show_what_the_run_did() {
    // On 4 cores: a has 3 from 0 to 60 s; b waits for it, and has 2 from 60 to 120 s.
    let page = report("id,work,cores\na,60,3\nb,60,2\n", "name,cores\nm,4\n", "simulate -p easy");
    assert!(page.contains("Under easy, 2 tasks finished in 2.00 min, with a mean wait of 30.0 s"));
    let halves = |name| {
        let levels = &figure(&page, name)["traces"][0]["y"];
        [10, 230].map(|slice| levels[slice].as_f64().unwrap())
    };
    assert_eq!((halves("cores-in-use"), halves("queue-length")), ([75.0, 50.0], [1.0, 0.0]));

    // Time is in billionths of the run, and cores in millionths of the machine.
    let gantt = &figure(&page, "gantt-chart")["gantt"];
    assert_eq!(gantt["stays"], json!([["a", 0, 500_000_000, 0.0, 0], ["b", 500_000_000, 500_000_000, 60.0, 3]]));
    assert_eq!(gantt["tiles"], json!([[0, 0, 750_000], [1, 0, 500_000]]));
    assert_eq!(figure(&page, "distribution-of-waits")["traces"][0]["y"], json!([50.0, 0.0, 0.0]));
}

#[test]
fn a_spanning_task_loads_each_machine_by_its_part() {
    // 6 cores go as 4 of 4 and 2 of 4.
    let page = report("work,cores,nodes\n10,6,any\n", "name,count,cores\nm,3,4\n", "simulate");
    let rows = &figure(&page, "machine-load-cores")["heat"]["rows"];
    assert_eq!([0, 1, 2].map(|row| rows[row][100].as_u64().unwrap()), [100, 50, 0]);
}

#[test]
fn the_trade_off_marks_the_policies_that_nothing_beats() {
    // On one core, sjf runs 10, 20, 100 and fcfs 100, 20, 10: sjf has the lower mean and the lower longest wait.
    let page = report("work\n100\n20\n10\n", "name,cores\nm,1\n", "compare -p fcfs -p sjf --objective mean_wait");
    let traces = &figure(&page, "longest-wait-against-mean-wait")["traces"];
    assert_eq!((&traces[0]["labels"][0][0], &traces[0]["y"]), (&json!("sjf"), &json!([30.0])));
    assert_eq!((&traces[1]["labels"][0][0], &traces[1]["y"]), (&json!("fcfs"), &json!([120.0])));
    assert!(page.contains("<h2>The schedule under sjf</h2>"));
}

#[test]
fn runs_with_little_to_show_still_have_a_report() {
    let cases = [
        ("work,cores\n10,99\n", "", "finished"),
        ("work\n0\n", "", "1 task"),
        ("work,submit\n1e-9,1700000000.5\n0,1700000000.5\n", "", "Gantt chart"),
        ("work,submit (s)\n1e17,0\n1,1e17\n", "", "Gantt chart"),
        ("work,time_limit\n10,5\n", "--enforce", "tasks are killed at their limits"),
    ];
    for (tasks, options, words) in cases {
        for command in ["simulate", "compare"] {
            let page = report(tasks, "name,cores\nm,4\n", &format!("{command} {options}"));
            assert!(page.contains(words), "{command} of {tasks:?} does not say {words:?}");
        }
    }
}

#[test]
fn one_machine_with_too_many_tasks_shows_the_first_and_says_so() {
    let tasks: String = (0..60_000).map(|task| format!("{task:<<70},1\n")).collect();
    let page = report(&format!("id,work\n{tasks}"), "name,cores\nm,4\n", "simulate");
    assert!(page.len() < 15_000_000 && page.contains("of 60,000 tasks, in the first"), "{} bytes", page.len());
}

#[test]
fn hostile_ids_stay_text_in_every_output() {
    let sandbox = hostile_input();
    sandbox.run("simulate tasks.csv -c machines.csv --report out.html --export out --schedule out.csv").ok();
    let page = sandbox.read("out.html");
    assert!(!page.contains("<img src=x") && !page.contains("<b>m"));
    assert!(sandbox.read("out/gantt-chart.svg").contains(">&lt;b&gt;m&lt;/b&gt;</text>"));
    let markdown = sandbox.read("out/longest-waits.md");
    assert!(markdown.contains("| &lt;/td&gt;&lt;img src=x") && markdown.contains(r"| \\input{x}\|&amp;%\_\[a\](b) |"));
    assert!(sandbox.read("out/longest-waits.tex").contains(r"\textbackslash{}input\{x\}\textbar{}\&\%\_{[}a{]}(b) &"));
    assert!(sandbox.read("out.csv").contains("\n'=1+1,"));
}

#[test]
fn reports_are_the_same_bytes_on_any_number_of_threads() {
    let sandbox = Sandbox::new();
    for threads in ["1", "3"] {
        let mut command = sandbox.command(&format!("demo --report {threads}.html --export {threads}"));
        finish(command.env("RAYON_NUM_THREADS", threads), b"").ok();
    }
    assert!(sandbox.read("1.html") == sandbox.read("3.html"));
    for name in ["gantt-chart.svg", "queue-length.svg", "policies.tex"] {
        assert!(sandbox.read(&format!("1/{name}")) == sandbox.read(&format!("3/{name}")), "{name}");
    }
}

#[test]
fn a_bad_place_for_a_report_is_refused_before_the_input_is_read() {
    let sandbox = Sandbox::new().with("file", "");
    sandbox.run("simulate absent.csv --report no/out.html").refused(&["no/out.html", "cannot write"]);
    sandbox.run("compare absent.csv --export file").refused(&["file: cannot make the folder"]);
    sandbox.run("demo --report -").refused(&["standard output"]);
}

#[test]
fn the_count_of_finished_tasks_reaches_those_that_end_last() {
    let workload =
        loadloom_formats::read_workload(&loadloom_formats::Source::Bytes("t", b"work\n10\n10\n5"), None).unwrap();
    let (cluster, options) = (workload.default_cluster().0, Default::default());
    let scenario = loadloom_study::Scenario::new(workload.workload, cluster, options, 0);
    let policy: loadloom_policies::PolicySpec = "fcfs".parse().unwrap();
    let run = scenario.run(policy.build(1).as_mut(), UNWATCHED).unwrap();
    let mut counts = loadloom_study::series::Profile::of(&run).finished;
    counts.dedup();
    assert_eq!(counts, [0.0, 1.0, 3.0]);
}
