//! What a study's report opens with, whose claims count, and who beats its policy.

use loadloom_sim::UNWATCHED;
use loadloom_study::sweep::{Journal, Results, Study, Trace};

use crate::support::{Sandbox, assert_close};

/// On one core fcfs ends the tasks at 30, 40 and 50 s, and sjf at 10, 20 and 50 s. On two, the mean is 20 s under both.
const STUDY: &str = "
title = 'Queues'
metrics = ['mean_response']
policies = ['fcfs', 'sjf']
proposed = 'fcfs'
[[workload]]
file = 't.csv'
[[cluster]]
count = 1
cores = [1, 2]
idle_watts = 10
peak_watts = 30
[replay]
fleet = 5
";

fn folder(study: &str) -> Sandbox {
    Sandbox::new().with("t.csv", "work\n30\n10\n10").with("s.toml", study)
}

fn results(study: &str) -> Results {
    let folder = folder(study);
    let study = Study::read(&folder.path("s.toml")).unwrap();
    let journal = Journal::open(&folder.path(""), &study).unwrap();
    study.run(&journal, UNWATCHED).unwrap()
}

#[test]
fn traces_follow_a_run_over_time_and_by_machine() {
    let figure = |trace| format!("[[figure]]\ntitle = 'a'\ntrace = '{trace}'\nmean_over = 'cluster_cores'\n");
    let results = results(&(STUDY.to_owned() + &["finished", "energy", "core_load"].map(figure).concat()));
    let points = |cells: &[usize], trace| {
        let mut points = Vec::from_iter(results.trace(cells, trace).into_iter().map(|point| point.map(|it| it.mean)));
        points.dedup();
        points
    };
    assert_eq!(points(&[1], Trace::Finished), [[0.0, 0.0], [10.0, 1.0], [20.0, 2.0], [50.0, 3.0]]);
    // On two cores fcfs draws 30 W for 20 s and 20 W for 10 s, and uses 50 of 60 core-seconds.
    assert_close(points(&[2], Trace::Energy).last().unwrap(), &[30.0, 800.0]);
    assert_eq!(results.study.figures[2].lines[0], ("fcfs".to_owned(), vec![0, 2]));
    assert_close(&points(&[0, 2], Trace::CoreLoad).concat(), &[1.0, (1.0 + 50.0 / 60.0) / 2.0]);
}

#[test]
fn figures_are_exported_by_their_numbers() {
    let figures = "[[figure]]\ntitle = 'Figure 7: <b>'\nx = 'cluster_cores'\nx_label = 'a & b'\n\
        [[figure]]\ntitle = 'Table 2: t'\nof = { policy = 'sjf', cluster_cores = 1 }\ncolumns = ['J']\n\
        rows = [['run', 'energy'], ['month', 'month_joules'], ['fleet', 'fleet_joules']]";
    let folder = folder(&format!("{STUDY}{figures}"));
    folder.run("sweep s.toml --export out").ok();
    assert!(
        ["A &amp; b", "sjf", "Mean response (s)"].iter().all(|text| folder.read("out/figure-07.svg").contains(text))
    );
    // 30 W for 50 s, for 30 days, and on five machines.
    assert!(
        folder.read("out/table-02.md").ends_with("| run | 1,500 |\n| month | 77,760,000 |\n| fleet | 388,800,000 |\n")
    );
}

#[test]
fn a_figure_without_values_is_left_out_with_a_warning() {
    let folder = folder(&format!(
        "{STUDY}[[figure]]\ntitle = 'Figure 1: a'\nx = 'cluster_cores'\nmetric = 'deadline_miss_rate'"
    ));
    assert!(folder.run("sweep s.toml --export out").ok().stderr.contains("`Figure 1: a` is left out"));
    assert!(!folder.path("out/figure-01.svg").exists());
}

#[test]
fn a_faulty_figure_is_refused_at_its_line() {
    for (keys, words) in [
        ("", "needs one of"),
        ("x = 'cluster_cores'\nmean_over = 'workload'", "mixes the keys of `x` and of `trace`"),
        ("x = 'cluster_core'", "did you mean `cluster_cores`"),
        ("x = 'cluster_cores'\nat = [1]", "a line has 2 points"),
        ("trace = 'enrgy'", "did you mean `energy`"),
        ("rows = [['a', 'makespan']]", "does not fit `columns`"),
    ] {
        folder(&format!("{STUDY}[[figure]]\ntitle = 'a'\n{keys}")).run("sweep s.toml").refused(&["s.toml:1", words]);
    }
}

#[test]
fn a_policy_that_beats_the_proposed_one_is_named() {
    let told = folder(STUDY).run("sweep s.toml").prose();
    let line = "Queues: sjf beats fcfs on mean response in 1 of 2 settings, most with machine cores = 1: 26.7 s against 40.0 s";
    assert!(told.contains(line), "{told}");
    assert!(results(&STUDY.replace("proposed = 'fcfs'", "proposed = 'sjf'")).upsets().is_empty());
}

#[test]
fn our_own_claims_are_counted_apart() {
    let claim =
        |more| format!("[[claim]]\ntext = 'a'\nof = {{ policy = 'sjf' }}\nagainst = {{ policy = 'fcfs' }}\n{more}\n");
    let results = results(&format!("{STUDY}{}{}", claim("expect = 'at-most'"), claim("expect = 'above'\nours = true")));
    assert!(
        loadloom_report::sweep::claims_text(&results)
            .contains("a (our claim, not the paper's)\n  Study: Queues\n  Against: fcfs\n")
    );
    assert_eq!(
        loadloom_report::sweep::tally(&[results]),
        "Of 1 claim, the runs bear out 1 in full. Of 1 further claim of our own, the runs bear out 1 not at all."
    );
}

#[test]
fn a_split_workload_gives_each_seed_its_own_part() {
    let study = |seeds| format!("seeds = {seeds}\npolicies = ['fcfs']\n[[workload]]\nfile = 't.csv'\nsplit = true");
    let results = results(&study("[7, 3, 9]"));
    assert_eq!(
        Vec::from_iter(results.runs(0).iter().map(|run| run.get(&loadloom_study::Metric::MAKESPAN).unwrap())),
        [30.0, 10.0, 10.0]
    );
    folder(&study("4")).run("sweep s.toml").refused(&["fewer tasks than there are seeds"]);
}
