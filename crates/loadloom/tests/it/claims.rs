//! Claims and their verdicts, and `loadloom reproduce`.

use serde_json::Value;

use crate::support::Sandbox;

/// On one core fcfs ends the tasks at 30, 40 and 50, and sjf at 10, 20 and 50: means of 40 and 26.7, a third less. On
/// two they give 30, 10, 20 and 10, 10, 40, and on three 30, 10, 10 both: means of 20 and of 16.7 under either.
const STUDY: &str = "
metrics = ['mean_response']
policies = ['fcfs', 'sjf']
[[workload]]
file = 't.csv'
[[cluster]]
count = 1
cores = [1, 2, 3]
";

fn verdict_in(study: &str, tasks: &str, claim: &str) -> String {
    let study = format!("{study}\n[[claim]]\ntext = 'a'\n{}", claim.replace("; ", "\n"));
    let stdout = Sandbox::new().with("s.toml", study).with("t.csv", tasks).run("sweep s.toml").ok().stdout;
    stdout.lines().find_map(|line| line.trim().strip_prefix("Verdict: ")).unwrap().to_owned()
}

fn verdict(claim: &str) -> String {
    verdict_in(STUDY, "work\n30\n10\n10", claim)
}

#[test]
fn a_policy_is_held_against_another_at_each_point() {
    let sjf = |rest: &str| verdict(&format!("of = {{ policy = 'sjf' }}; against = {{ policy = 'fcfs' }}; {rest}"));
    assert_eq!(sjf("expect = 'below'; by = '33%'"), "holds only when machine cores = 1");
    assert_eq!(sjf("expect = 'below'; by = '34%'"), "does not hold");
    assert_eq!(sjf("expect = 'above'"), "does not hold");
    assert_eq!(sjf("expect = 'at-most'"), "holds");
    assert_eq!(sjf("expect = 'at-least'; by = '34%'"), "holds");
    assert_eq!(sjf("expect = 'within'; by = '33%'"), "holds only when machine cores = 2 or 3");
    assert_eq!(sjf("expect = 'equal'; metric = 'makespan'"), "holds only when machine cores = 1 or 3");
}

#[test]
fn a_setting_is_held_against_another_under_each_policy() {
    // A second core saves fcfs 50%, and sjf 25%.
    let claim = "of = { cluster_cores = 2 }; against = { cluster_cores = 1.0 }; expect = 'below'; by = '50%'";
    assert_eq!(verdict(claim), "holds only when policy = fcfs");
}

#[test]
fn a_mean_is_held_against_fixed_values() {
    assert_eq!(verdict("expect = 'below'; value = '1min'"), "holds");
    assert_eq!(
        verdict("of = { policy = 'fcfs', cluster_cores = [1, 2] }; expect = 'equal'; value = [40, 20]"),
        "holds"
    );
    let either = "holds only when machine cores = 2 or 3; or policy = sjf";
    assert_eq!(verdict("expect = 'below'; value = 30"), either);
    assert_eq!(verdict("expect = 'above'; value = 30"), "holds only when machine cores = 1, policy = fcfs");
}

#[test]
fn a_difference_within_noise_bears_out_no_ranking() {
    // The one task takes over 10 s on every seed, but with two seeds t is 12.7, and the interval reaches below that.
    let study =
        |seeds| format!("seeds = {seeds}\npolicies = ['fcfs']\n[[workload]]\ncount = 1\nwork = 'uniform:11,1000'");
    let claim = "metric = 'makespan'; expect = 'above'; value = 10";
    assert_eq!(verdict_in(&study(2), "", claim), "does not hold");
    assert_eq!(verdict_in(&study(30), "", claim), "holds");
}

#[test]
fn dropping_work_never_wins() {
    // One core rejects the long, wide task, and so has the lower mean response: 10 s.
    let claim = "of = { cluster_cores = 1 }; against = { cluster_cores = 3 }; expect = 'below'";
    assert_eq!(verdict_in(STUDY, "work,cores\n10,1\n1000,2", claim), "does not hold");
}

/// The mean response of M/M/c with a mean service time of 1, by the recursion for Erlang's B.
fn analytic(servers: u32, load: f64) -> f64 {
    let offered = f64::from(servers) * load;
    let blocked = (1..=servers).fold(1.0, |b, k| offered * b / (f64::from(k) + offered * b));
    1.0 + blocked / (1.0 - load * (1.0 - blocked)) / (f64::from(servers) - offered)
}

#[test]
fn the_queueing_studies_cover_the_analytic_mean_response() {
    let sandbox = Sandbox::new();
    let paper = sandbox.run("reproduce queueing --json").json();
    let number = |value: &Value| value.as_f64().unwrap();
    for (study, servers) in [(&paper["studies"][0], 1), (&paper["studies"][1], 4)] {
        let results: Vec<_> = study["results"].as_array().unwrap().iter().filter(|r| r["policy"] == "fcfs").collect();
        assert_eq!(results.len(), 4);
        for result in results {
            let expected = analytic(servers, result["settings"]["load"].as_str().unwrap().parse().unwrap());
            let [low, high] = ["low", "high"].map(|end| number(&result["metrics"]["mean_response"][end]));
            assert!(low < expected && expected < high && high < 1.1 * low, "{expected} in {result}");
        }
        assert!(study["claims"].as_array().unwrap().iter().all(|claim| claim["verdict"] == "holds"));
    }
    assert!(sandbox.read("queueing-results/report.html").contains("Of 4 claims, the runs bear out 4 in full."));
}

#[test]
fn a_printed_study_runs_after_a_change_and_its_verdict_follows() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run("reproduce").ok().stdout.contains("mm1, mmc"));
    sandbox.run("reproduce queuing").refused(&["did you mean `queueing`?"]);
    sandbox.run("reproduce queueing --print mm2").refused(&["no study `mm2`"]);
    // With constant work the queue is M/D/1, which waits half as long.
    let study = sandbox.run("reproduce queueing --print mm1").ok().stdout;
    let study = study.replace("\"exponential:1\"", "1").replace("50000", "2000");
    assert_eq!(
        sandbox.with("s.toml", study).run("sweep s.toml --json").json()["claims"][0]["verdict"],
        "does not hold"
    );
}
