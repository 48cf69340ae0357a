//! The controller is killed or interrupted.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::process::Command;
use std::time::Duration;

use super::{Controller, GATE, attempts, is_free, latest, lines, touch, until, with_tasks};
use crate::support::Sandbox;

/// Kills the controller of a DAG of `count` tasks 50 times, each within `window` of its start or of a task's.
pub(super) fn survives_fifty_kills(count: usize, window: Duration, command: impl Fn(&Sandbox) -> Command) -> Sandbox {
    // A second copy would find the lock taken. Tasks outlast SIGTERM for a moment, so that a hasty resume would show.
    let mut tasks =
        format!("id,after,command\ngate,,flock -n -E 99 gate.lock sh -c '{GATE}'; [ $? != 99 ] || echo gate >>twice\n");
    for task in 0..count {
        let parent = task.checked_sub(8).map(|parent| format!("t{parent}")).unwrap_or_default();
        let check =
            if parent.is_empty() { String::new() } else { format!("[ -e {parent}.done ] || echo early >>twice; ") };
        let work = format!("trap '' TERM; echo t{task} >>starts; sleep 0.1; touch t{task}.done");
        writeln!(tasks, "t{task},{parent},{check}exec 9>t{task}.lock; flock -n 9 || echo t{task} >>twice; {work}")
            .unwrap();
    }
    let folder = with_tasks(tasks);
    let starts_of = |task: &str| lines(&folder, "starts").iter().filter(|line| *line == task).count();
    let (mut starts_when_finished, mut random) = (BTreeMap::new(), 1_u64);
    for round in 0..50 {
        let before = lines(&folder, "starts").len();
        let mut controller = Controller::start(&folder, command(&folder));
        if round % 5 == 4 {
            let all_done = || (0..count).all(|task| folder.path(&format!("t{task}.done")).exists());
            until("a task has started", || lines(&folder, "starts").len() > before || all_done());
        }
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        std::thread::sleep(window.mul_f64((random >> 40) as f64 / f64::from(1 << 24)));
        assert!(controller.0.try_wait().unwrap().is_none(), "{}", folder.read("stderr"));
        drop(controller);
        for attempt in attempts(&folder).iter().filter(|attempt| attempt["state"] == "finished") {
            let task = attempt["id"].as_str().unwrap();
            starts_when_finished.entry(task.to_owned()).or_insert_with(|| starts_of(task));
        }
    }
    touch(&folder, "go");
    assert_eq!(Controller::start(&folder, command(&folder)).end().json()["tasks"]["finished"], count + 1);
    assert!((0..count).all(|task| folder.path(&format!("t{task}.done")).exists()));
    assert_eq!(lines(&folder, "twice"), [""; 0]);
    assert!(starts_when_finished.iter().all(|(task, &starts)| starts_of(task) == starts));
    assert_eq!(attempts(&folder).iter().filter(|attempt| attempt["state"] == "finished").count(), count + 1);
    folder
}

#[test]
fn fifty_kills_lose_no_task_and_never_run_one_twice() {
    survives_fifty_kills(100, Duration::from_millis(250), |folder| folder.command("run tasks -j 5 --json"));
}

/// A task with a child that has left its session and ignores SIGTERM. All its processes hold `held.lock`.
fn stubborn() -> Sandbox {
    let child = format!("setsid sh -c \"trap '' TERM; touch started; {GATE}\"");
    with_tasks(format!("exec 9>held.lock; flock -n 9 || exit 7; ({child} &); {GATE}"))
}

#[test]
fn ctrl_c_leaves_no_process_and_the_run_can_be_resumed() {
    let folder = stubborn();
    let controller = Controller::start(&folder, folder.command("run tasks"));
    until("the task has started", || folder.path("started").exists());
    controller.interrupt();
    let output = controller.end();
    assert!(output.code.is_none() && output.stderr.contains("resumes"), "{output:?}");
    assert!(is_free(&folder, "held.lock"));
    assert!(latest(&folder).values().all(|attempt| attempt["state"] == "interrupted"));
    touch(&folder, "go");
    assert_eq!(folder.run("run tasks --json").json()["tasks"]["finished"], 1);
}

#[test]
fn a_resume_waits_for_the_last_process_of_a_killed_run() {
    let folder = stubborn();
    let controller = Controller::start(&folder, folder.command("run tasks"));
    until("the task has started", || folder.path("started").exists());
    drop(controller);
    // The child lives for two more seconds, and a task that met it would exit with 7.
    std::fs::write(folder.path("tasks"), "flock -n held.lock true || exit 7").unwrap();
    folder.run("run tasks").ok();
}

#[test]
fn what_a_task_leaves_in_the_background_ends_with_it_and_fails_it() {
    let folder = with_tasks(format!("exec 9>held.lock; flock 9; setsid sh -c '{GATE}' &"));
    let output = folder.run("run tasks");
    assert!(
        output.code == Some(1) && output.stderr.matches("left processes in the background").count() == 1,
        "{output:?}"
    );
    assert!(is_free(&folder, "held.lock"));
}
