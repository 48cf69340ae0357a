//! What users stored with a release opens, whole, in every later one. The files are in `tests/released`.

use serde_json::Value;

use crate::support::{Sandbox, finish};

const RELEASE: &str = "released/761ceed";

/// Asserts that `now` has all that `then` had. It may have more keys.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (_, Value::Object(then)) => then.iter().for_each(|(key, then)| {
            let now = now.get(key).unwrap_or_else(|| panic!("{path}.{key} is gone"));
            assert_holds(now, then, &format!("{path}.{key}"));
        }),
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, path));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

fn stored(folder: &Sandbox, name: &str) -> Value {
    serde_json::from_str(&folder.read(name)).unwrap()
}

#[test]
fn the_history_is_whole_before_and_after_the_store_is_upgraded() {
    let folder = Sandbox::of(RELEASE).with("other", "true");
    assert_holds(&folder.run("history --state state --json").json(), &stored(&folder, "history.json"), "");
    folder.run("run other --state state").ok();
    let history = folder.run("history --state state --run 1 --json").json();
    assert_holds(&history["attempts"], &stored(&folder, "history.json")["attempts"], "attempts");
}

#[test]
fn the_run_resumes() {
    let folder = Sandbox::of(RELEASE).with("go", "");
    for _ in 0..2 {
        folder.run("run commands.csv --state state").ok();
        assert_eq!(folder.read("ran.txt"), "fit-2\nplot\n");
    }
}

#[test]
fn a_look_from_another_folder_does_not_take_a_run_away_from_its_own() {
    let folder = Sandbox::of(RELEASE);
    let finished: String = folder.read("commands.csv").lines().take(3).map(|line| format!("{line}\n")).collect();
    let folder = folder.with("commands.csv", finished);
    std::fs::create_dir(folder.path("other")).unwrap();
    let mut elsewhere = folder.command("run ../commands.csv --state ../state");
    let told = finish(elsewhere.current_dir(folder.path("other")), b"").ok().stderr;
    assert!(told.contains("no record of its working folder"), "{told}");
    folder.run("run commands.csv --state state").ok();
    assert!(!folder.path("ran.txt").exists());
}

#[test]
fn the_tasks_and_the_cluster_give_the_same_figures() {
    let folder = Sandbox::of(RELEASE);
    let now = folder.run("simulate tasks.csv --cluster cluster.toml --policy easy --json").json();
    assert_holds(&now, &stored(&folder, "easy.json"), "");
}

#[test]
fn the_study_gives_the_same_rows() {
    let folder = Sandbox::of(RELEASE);
    folder.run("sweep study.toml --out results").ok();
    let (now, then) = (folder.read("results/summary.csv"), folder.read("summary.csv"));
    assert!(then.lines().count() > 1);
    for row in then.lines() {
        assert!(now.lines().any(|line| line.starts_with(&format!("{row},"))), "{row} is gone from\n{now}");
    }
}
