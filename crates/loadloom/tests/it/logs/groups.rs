//! `--by user,account,partition`

use serde_json::{Value, json};

use super::folder::{CONF, folder};
use crate::support::Sandbox;

/// `bob` waits for 30 s behind `ann`, and then runs with nobody waiting.
fn two() -> Sandbox {
    let jobs = ["0 0 30 4 NNodes=2 TimelimitRaw=10", "0 40 10 4 NNodes=2 User=bob Account=other"];
    let tree = "Account,User,ParentName,Share\nlab,,root,3\nother,,root,1\nidle,,root,50\nlab,ann,,1\nother,bob,,1\n";
    folder(CONF, &jobs).with("associations.csv", tree)
}

fn figures(list: &Value) -> Value {
    let keys = ["name", "mean_wait", "share_used", "share_received", "share_due"];
    list.as_array().unwrap().iter().map(|group| Value::from_iter(keys.map(|key| group[key].clone()))).collect()
}

#[test]
fn each_group_has_its_waits_its_shares_and_what_to_ask_for() {
    let got = two().run("simulate . -p fcfs --by user,account,partition --json").json();
    assert_eq!(figures(&got["users"]), json!([["ann", 0.0, 0.75, 1.0, 0.75], ["bob", 30.0, 0.25, 0.0, 0.25]]));
    assert_eq!(figures(&got["accounts"])[1], json!(["other", 30.0, 0.25, 0.0, 0.25]));
    assert_eq!(figures(&got["partitions"]), json!([["main", 15.0, 1.0, 1.0, 1.0]]));
    let time = &got["users"][0]["use"]["time"];
    assert_eq!([&time["asked"], &time["enough"], &time["unused"]], [600.0, 30.0, 0.95]);
    let folder = two();
    for text in [folder.run("simulate . --by user --report r.html").ok().stdout, folder.read("r.html")] {
        assert!(text.contains("60.0 s for 10.0 min"), "{text}");
    }
}

#[test]
fn inspect_has_the_logged_waits_and_compare_those_of_each_policy() {
    assert_eq!(two().run("inspect . --by user --json").json()["users"][1]["mean_wait"], 40.0);
    let got = two().run("compare . -p sjf --by user --json").json();
    let waits = Vec::from_iter(got["results"].as_array().unwrap().iter().map(|run| &run["users"][1]["mean_wait"]));
    assert!(waits == [0.0, 31.0] && got["users"] == got["results"][0]["users"], "{got}");
    assert!(two().run("compare . -p sjf --by user").ok().stdout.contains("mean wait by user"));
    let said = Sandbox::new().with("t", "work\n1").run("inspect t --by account").ok().stderr;
    assert!(said.contains("--by account") && said.contains("has no effect"), "{said}");
}

#[test]
fn a_group_has_the_slowdown_of_its_tasks_also_where_they_share_a_core() {
    // Both take 200 s for 100 s of work, and neither waits.
    let files = Sandbox::new().with("t", "work,user\n100,ann\n100,ann").with("c", "cores,sharing\n1,time");
    let got = files.run("simulate t -c c -p round-robin --by user --json").json();
    assert_eq!([&got["mean_bounded_slowdown"], &got["users"][0]["mean_bounded_slowdown"]], [2.0, 2.0]);
}
