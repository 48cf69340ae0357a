//! Each option's one declaration reaches the library, the command line and studies.

use loadloom::OptionValue;
use loadloom_sim::options::{Kind, OPTIONS};

use crate::support::{Sandbox, simulation};

const TASKS: &str = "submit,work,time_limit,used_cores\n0,50,20,0.5\n10,30,,0.5\n30,40,,0.5\n";
const MACHINES: &str = "cores,idle_watts,peak_watts\n1,50,100\n1,50,100\n";

/// A value of this kind that no option has by default.
fn example(kind: Kind) -> &'static str {
    match kind {
        Kind::Switch => "true",
        Kind::Choice { words, .. } => words[words.len() - 1],
        Kind::Events => "e.csv",
        _ => "7",
    }
}

#[test]
fn an_option_means_the_same_by_its_key_its_flag_and_in_a_study() {
    let folder =
        Sandbox::new().with("t.csv", TASKS).with("m.csv", MACHINES).with("e.csv", "time,machine,event\n5,m1,fail");
    // A trace of use becomes a part of the workload, and has tests of its own.
    for option in OPTIONS.iter().filter(|option| !matches!(option.kind, Kind::Use)) {
        let (key, text, is_file) = (option.key, example(option.kind), matches!(option.kind, Kind::Events));
        let value = if is_file { folder.path(text).display().to_string() } else { text.to_owned() };
        let set_up = simulation(TASKS, MACHINES).option(key, value.as_str()).unwrap();
        assert_eq!(Vec::from_iter(set_up.scenario().unwrap().options.changed().map(|it| it.key)), [key]);
        let expected: serde_json::Value = serde_json::from_str(&set_up.run("easy").unwrap().to_json()).unwrap();

        let flag = format!("--{} {}", key.replace('_', "-"), if text == "true" { "" } else { text });
        assert_eq!(folder.run(&format!("simulate t.csv -c m.csv -p easy --json {flag}")).json(), expected, "{key}");
        if !is_file {
            let inputs = "[[workload]]\nfile = 't.csv'\n[[cluster]]\nfile = 'm.csv'";
            std::fs::write(folder.path("s.toml"), format!("policies = ['easy']\n{inputs}\n[replay]\n{key} = '{text}'"))
                .unwrap();
            let swept = &folder.run(&format!("sweep s.toml --json -o {key}")).json()["results"][0]["metrics"];
            for metric in ["makespan", "mean_wait", "energy_joules"] {
                assert_eq!(swept[metric]["mean"], expected[metric], "{key}");
            }
        }
    }
}

#[test]
fn a_wrong_key_type_or_range_is_refused() {
    let error = |key, value: OptionValue| simulation(TASKS, MACHINES).option(key, value).unwrap_err().to_string();
    assert!(error("lod", 2.0.into()).ends_with("did you mean `load`?"));
    assert!(error("enforce", 1.0.into()).ends_with("give true or false"));
    assert!(error("load", true.into()).ends_with("give a number"));
    assert!(error("retries", 2.5.into()).ends_with("give a whole number from 0 to 100"));
    assert!(error("mtbf", 0.0.into()).contains("the MTBF cannot be 0 s"));
    assert!(error("warm_up", "never".into()).ends_with("give a duration, like 90s or 2h"));
    // The flag is refused before the workload is opened.
    Sandbox::new().run("simulate nowhere.csv --load -1").refused(&["--load", "the load cannot be -1"]);
}
