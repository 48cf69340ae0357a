//! Choosing, watching and stopping a run.

use std::os::unix::process::CommandExt;
use std::process::Command;

use super::{Controller, GATE, is_free, latest, status_of, take_ran, touch, until, with_tasks};
use crate::support::Sandbox;

#[test]
fn only_runs_the_named_tasks_with_what_they_need_and_a_later_run_does_the_rest() {
    let rows = ["a,,", "b1,,a", "b2,,a", "c,last,b1", "d,,"].map(|row| format!("{row},echo $LOADLOOM_TASK >>ran\n"));
    let folder = with_tasks(format!("id,kind,after,command\n{}", rows.concat()));
    for (options, ran) in [
        ("--only b1", &["a", "b1"][..]),
        ("--only b? --only last", &["b2", "c"]),
        ("", &["d"]),
        ("--only b1 --again", &["b1"]),
        ("", &["c"]),
    ] {
        folder.run(&format!("run tasks {options}")).ok();
        assert_eq!(take_ran(&folder), ran, "{options}");
    }
    folder.run("run tasks --only b1 --again").ok();
    assert_eq!(
        ["b1", "c", "d"].map(|task| status_of(&folder, task)["state"].clone()),
        ["finished", "waiting", "finished"]
    );
    folder.run("run tasks --only lats").refused(&["--only", "did you mean `last`"]);
}

#[test]
fn fail_fast_ends_the_running_tasks_and_starts_no_more() {
    let folder = with_tasks(format!(
        "id,command\nlong,exec 9>held.lock; flock 9; touch began; {GATE}\n\
         bad,until [ -e began ]; do sleep 0.05; done; exit 1\nlater,touch ran"
    ));
    let output = folder.run("run tasks -j 2 -p fcfs --retries 1 --fail-fast");
    assert!(output.code == Some(1) && output.stderr.contains("--fail-fast has stopped the run"), "{output:?}");
    assert!(output.stderr.contains("tried again (1 of 1)") && is_free(&folder, "held.lock"));
    assert!(latest(&folder)["long"]["state"] == "interrupted" && !folder.path("ran").exists());
}

#[test]
fn the_last_lines_of_a_failed_task_are_shown_as_text() {
    let told = with_tasks(r"seq 101 130 >&2; printf '\033[2Jno luck' >&2; false").run("run tasks").stderr;
    assert!(told.contains("122\n") && told.contains("no luck") && !told.contains("121\n"), "{told}");
    assert!(!told.contains('\x1b'), "{told}");
}

#[test]
fn status_tells_another_terminal_where_each_task_stands() {
    Sandbox::new().run("status").refused(&["no run here"]);
    let folder = with_tasks(format!("id,after,cores,command\na,,,true\nb,,,exit 4\nc,a,,{GATE}\nd,c,,true\ne,,9,true"));
    let controller = Controller::start(&folder, folder.command("run tasks -j 1"));
    let states = || ["a", "b", "c", "d", "e"].map(|task| status_of(&folder, task)["state"].clone());
    until("each task is where it should be", || states() == ["finished", "failed", "running", "waiting", "failed"]);
    let shown = folder.run("status").ok().stdout;
    let said = [&format!("as process {}", controller.0.id()), "1 of 5 tasks finished", "its command exited with 4"];
    assert!(said.iter().all(|words| shown.contains(words)), "{shown}");
    drop(controller);
    until("the run is seen to have stopped", || folder.run("status").ok().stdout.contains("has stopped"));
    assert_eq!(status_of(&folder, "c")["state"], "waiting");
}

#[test]
fn a_detached_run_outlives_the_hangup_of_its_terminal() {
    let folder = with_tasks(format!("{GATE}; echo x >>ran"));
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        "\"$0\" run tasks --detach 2>said && kill -HUP 0 && kill -KILL 0",
        env!("CARGO_BIN_EXE_loadloom"),
    ]);
    assert_eq!(shell.current_dir(folder.path("")).process_group(0).status().unwrap().code(), None);
    assert!(folder.read("said").contains("the run goes on"));
    assert!(folder.path(&format!(".loadloom/run-{}.log", folder.run("status --json").json()["pid"])).exists());
    folder.run("run tasks --detach").refused(&["another `loadloom run`"]);
    touch(&folder, "go");
    until("the run has finished", || folder.run("status").stdout.contains("has finished"));
    assert_eq!(take_ran(&folder), ["x"]);
    with_tasks("id,comand\na,true").run("run tasks --detach").refused(&["did you mean `command`"]);
}

#[test]
fn a_suspended_task_stands_still_with_all_its_processes_and_its_time_limit() {
    // `low` counts in a process of another session, and `high` fails if that goes on. It takes longer than `low` may.
    let counter = "setsid sh -c 'while [ ! -e go ] && [ -e tasks ]; do echo x >>count; sleep 0.02; done' & wait";
    let watch = "sleep 0.5; cp count before; sleep 4; cmp count before && touch go";
    let tasks = format!("id,submit,priority,time_limit,command\nlow,0,0,4,touch count; {counter}\nhigh,1,1,,{watch}");
    let folder = with_tasks(tasks);
    let controller =
        Controller::start(&folder, folder.command("run tasks -j 1 --preemption suspend --json --schedule out.csv"));
    until("the task is shown as suspended", || status_of(&folder, "low")["reason"] == "suspended");
    let result = controller.end().json();
    assert_eq!(
        (&result["tasks"]["finished"], &result["preemptions"], &result["retries"]),
        (&2.into(), &1.into(), &0.into())
    );
    assert!(folder.read("out.csv").contains("low,1,preempted") && super::figure(&latest(&folder)["low"]["work"]) < 4.0);
    folder.run("run tasks --preemption suspend --on slurm").refused(&["`suspend` on this machine"]);
}

#[test]
fn a_suspended_task_ends_with_its_run() {
    let low = format!("exec 9>held.lock; flock 9; {GATE}");
    let folder = with_tasks(format!("id,submit,priority,command\nlow,0,0,{low}\nhigh,0.5,1,touch began; {GATE}"));
    for is_killed in [false, true] {
        let controller = Controller::start(&folder, folder.command("run tasks -j 1 --preemption suspend --again"));
        until("the other task runs", || std::fs::remove_file(folder.path("began")).is_ok());
        if !is_killed {
            controller.interrupt();
            assert_eq!(controller.end().code, None);
        } else {
            drop(controller);
        }
        until("no process of it is left", || is_free(&folder, "held.lock"));
    }
}
