//! Running commands on this machine.

use std::fs;

use super::{DIAMOND, GATE, POLICIES, attempts, failed, figure, latest, lines, touch, with_tasks};
use crate::support::{Sandbox, finish, general_policies};

const THREE: &str = "name,count,cores,memory,sharing,idle_watts,peak_watts\nm,3,1,1000,either,10,30";

#[test]
fn every_policy_runs_a_dag_on_the_machines_that_it_chose() {
    let listed = Sandbox::new().run("policies --json").json();
    let listed = listed["policies"].as_array().unwrap();
    let names: Vec<_> = listed.iter().map(|policy| policy["name"].as_str().unwrap()).collect();
    assert!(POLICIES.iter().all(|policy| names.contains(policy)), "{names:?}");
    for policy in general_policies().map(|entry| entry.name).filter(|&name| name != "pinned") {
        let folder = with_tasks(DIAMOND).with("machines.csv", THREE);
        let result = folder.run(&format!("run tasks -c machines.csv -p {policy} --json --schedule out.csv")).json();
        assert_eq!((&result["tasks"]["finished"], folder.read("e").trim()), (&5.into(), "9"), "{policy}");
        for row in &lines(&folder, "out.csv")[1..] {
            let cells: Vec<_> = row.split(',').collect();
            assert_eq!(folder.read(&format!(".loadloom/output/1/{}.out", cells[0])).trim(), cells[3], "{policy}");
        }
    }
}

#[test]
fn a_command_runs_in_its_partition() {
    let folder =
        with_tasks("id,partition,command\na,right,true").with("machines.csv", "cores,partitions\n1,left\n1,right");
    folder.run("run tasks -c machines.csv --schedule out.csv").ok();
    assert_eq!(lines(&folder, "out.csv")[1].split(',').nth(3), Some("m2"));
}

#[test]
fn the_result_has_the_keys_of_a_simulation_and_calls_its_energy_an_estimate() {
    let folder = with_tasks("id,work,command\na,1,sleep 0.2").with("machines.csv", THREE);
    let real = folder.run("run tasks -c machines.csv --json --report run.html").json();
    let simulated = folder.run("simulate tasks -c machines.csv --json").json();
    assert!(simulated.as_object().unwrap().keys().all(|key| real.get(key).is_some()));
    // Three machines idle at 10 W each, and one core adds 20 W at most.
    let watts = figure(&real["energy_joules"]) / figure(&real["makespan"]);
    assert!((29.999..=50.0).contains(&watts) && real["energy_estimated"] == true, "{real}");
    assert!(folder.read("run.html").contains("estimate from the power"));
    assert!(folder.run("run tasks --again --json").json()["energy_joules"].is_null());
}

#[test]
fn a_plain_list_keeps_its_output_and_its_results_when_lines_are_added() {
    let list = "# a comment\necho a,b >>ran; echo out; echo err >&2\n\necho same >>ran\necho same >>ran\n";
    let folder = with_tasks(list);
    assert_eq!(folder.run("run tasks -j 1 --json").json()["tasks"]["finished"], 3);
    let first = attempts(&folder)[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(["out", "err"].map(|end| folder.read(&format!(".loadloom/output/1/{first}.{end}"))), ["out\n", "err\n"]);
    fs::write(folder.path("tasks"), format!("echo new >>ran\n{list}")).unwrap();
    assert_eq!(folder.run("run tasks --json").json()["tasks"]["finished"], 4);
    assert_eq!(lines(&folder, "ran"), ["a,b", "same", "same", "new"]);
    assert_eq!(finish(&mut folder.command("run - --json"), b"true\n").json()["tasks"]["finished"], 1);
}

#[test]
fn a_failure_fails_only_its_descendants_and_a_resume_runs_only_those() {
    let tasks = "id,after,command\na,,echo a >>ran\nb,a,echo b >>ran; test -e go\nc,b,echo c >>ran\nd,a,echo d >>ran";
    let folder = with_tasks(tasks);
    let output = folder.run("run tasks -j 1 --json");
    let counts = &failed(&output)["tasks"];
    assert!(counts["finished"] == 2 && counts["failed"] == 2 && output.stderr.contains("exited with 1"), "{output:?}");
    touch(&folder, "go");
    assert_eq!(folder.run("run tasks --json").json()["tasks"]["finished"], 4);
    assert_eq!(folder.run("run tasks --json").json()["tasks"]["finished"], 4);
    assert_eq!(lines(&folder, "ran"), ["a", "b", "d", "b", "c"]);

    fs::write(folder.path("tasks"), tasks.replace("echo b", "echo B")).unwrap();
    folder.run("run tasks").ok();
    assert_eq!(lines(&folder, "ran")[5..], ["B", "c"]);
    folder.run("run tasks --again").ok();
    assert_eq!(lines(&folder, "ran").len(), 7 + 4);
}

#[test]
fn a_task_is_retried_as_often_as_allowed_and_each_output_is_kept() {
    let tasks = "id,command\nflaky,echo x >>tries; wc -l <tries; test $(wc -l <tries) = 3";
    let folder = with_tasks(tasks);
    failed(&folder.run("run tasks --retries 1 --json"));
    assert_eq!(lines(&folder, "tries").len(), 2);

    let folder = with_tasks(tasks);
    assert_eq!(folder.run("run tasks --retries 5 --json --schedule out.csv").json()["retries"], 2);
    let outputs = ["flaky~1", "flaky~2", "flaky"].map(|name| folder.read(&format!(".loadloom/output/1/{name}.out")));
    assert_eq!(outputs.concat(), "1\n2\n3\n");
    let rows: Vec<_> = lines(&folder, "out.csv")[1..].iter().map(|row| row[..14].to_owned()).collect();
    assert_eq!(rows, ["flaky,1,failed", "flaky,2,failed", "flaky,3,finish"]);
}

#[test]
fn priorities_submit_times_limits_and_sizes_are_honoured() {
    let folder = with_tasks(format!(
        "id,priority,submit,time_limit,cores,command\nlow,1,,,,echo low >>ran\nhigh,2,,,,echo high >>ran\n\
         late,0,1.5,,,echo late >>ran\nendless,0,,0.3,,{GATE}\nwide,0,,,2,echo wide >>ran\nshot,0,,,,kill -9 $$"
    ));
    let counts = &failed(&folder.run("run tasks -j 1 --json"))["tasks"];
    assert!(counts["finished"] == 3 && counts["failed"] == 2 && counts["rejected"] == 1, "{counts}");
    assert_eq!(lines(&folder, "ran"), ["high", "low", "late"]);
    let last = latest(&folder);
    assert!(figure(&last["late"]["start"]) >= 1.5);
    assert_eq!(last["endless"]["reason"], "it ran past its time limit");
    assert_eq!(last["shot"]["reason"], "its command was killed by SIGKILL");
}

#[test]
fn a_task_lasts_until_its_last_process_is_gone() {
    let folder = with_tasks("id,after,command\na,,sleep 0.2 && touch done &\nb,a,test -e done");
    assert_eq!(folder.run("run tasks --json").json()["tasks"]["finished"], 2);
}

#[test]
fn a_dry_run_gives_no_time_that_rests_on_a_guess() {
    let folder = with_tasks("estimate,command\n5s,sleep 5\n,true");
    let output = folder.run("run tasks --dry-run").ok();
    assert!(output.stderr.contains("no estimate for 1 task") && !output.stdout.contains("would end"), "{output:?}");
    assert!(folder.run("run tasks --dry-run --json").json()["makespan"].is_null());
    folder.run("run tasks --dry-run --schedule s").refused(&["no time can be predicted", "`estimate`"]);
}

#[test]
fn a_dry_run_expects_no_task_to_pass_its_time_limit() {
    assert_eq!(
        with_tasks("estimate,time_limit,command\n5s,3s,sleep 5").run("run tasks --dry-run --json").json()["makespan"],
        3.0
    );
}

#[test]
fn no_more_tasks_run_at_once_than_there_are_cores() {
    // Each fails if another holds the lock.
    let task = "flock -n lock sleep 0.05\n";
    with_tasks(task.repeat(12)).run("run tasks -j 1").ok();
    // Each waits for the other, so they can only end side by side.
    let meet = |own, other| format!("touch {own}; while [ ! -e {other} ] && [ -e tasks ]; do sleep 0.05; done\n");
    with_tasks(meet("a", "b") + &meet("b", "a")).run("run tasks -j 2").ok();
}

/// Ids that a shell, a path or Slurm would make something of.
pub(super) const HOSTILE: &str =
    "id,kind,command\n../../../x,,echo 1\n$(touch y),`touch y`,echo 2\na;touch y,,echo 3\n-%j\\,,echo 4\n..,,echo 5";

pub(super) fn assert_contained(folder: &Sandbox) {
    let names =
        |path| fs::read_dir(folder.path(path)).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert!(names("").all(|name| ["tasks", ".loadloom"].contains(&name.as_str())));
    let mut outputs: Vec<_> =
        names(".loadloom/output/1").map(|name| folder.read(&format!(".loadloom/output/1/{name}"))).collect();
    outputs.sort();
    assert_eq!(outputs.concat(), "1\n2\n3\n4\n5\n");
}

#[test]
fn an_id_reaches_no_shell_and_no_file_outside_the_state() {
    let folder = with_tasks(HOSTILE);
    folder.run("run tasks").ok();
    assert_contained(&folder);
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    for (tasks, options, words) in [
        (&b"id,work\na,1"[..], "", &["tasks:1", "`command` is missing"][..]),
        (b"id,comand\na,touch ran", "", &["did you mean `command`"]),
        (b"id,command\na,touch ran\nb,", "", &["tasks:3", "no command"]),
        (b"id,after,command\na,b,touch ran\nb,a,true", "", &["cycle"]),
        (b"touch ran\ntouch \xe9", "", &["not UTF-8"]),
        (b"# nothing\n", "", &["no tasks"]),
        (b"touch ran", "--policy pinned", &["tasks:1", "`machine`"]),
        (b"touch ran", "--partition main", &["--on slurm"]),
        (b"touch ran", "--report missing/run.html", &["missing"]),
    ] {
        let folder = with_tasks(tasks);
        folder.run(&format!("run tasks {options}")).refused(words);
        assert!(!folder.path("ran").exists());
    }
    Sandbox::new().run("history").refused(&["no history"]);
}
