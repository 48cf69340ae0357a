//! The state folder, when something is wrong with it.

use std::fs;
use std::process::Command;

use super::{Controller, GATE, attempts, lines, touch, until, with_tasks};
use crate::support::{Sandbox, finish};

const STORE: &str = ".loadloom/store.sqlite";

#[test]
fn a_second_controller_is_refused_but_history_can_be_read() {
    let folder = with_tasks(format!("echo x >>ran; {GATE}"));
    let first = Controller::start(&folder, folder.command("run tasks"));
    until("the task has started", || folder.path("ran").exists());
    folder.run("run tasks").refused(&["another `loadloom run`", "--state"]);
    assert_eq!(attempts(&folder)[0]["state"], "open");
    touch(&folder, "go");
    first.end().ok();
    assert_eq!(lines(&folder, "ran").len(), 1);
}

#[test]
fn a_damaged_newer_or_foreign_store_is_refused_and_left_as_it_was() {
    let folder = with_tasks("echo x >>ran");
    folder.run("run tasks").ok();
    let sound = fs::read(folder.path(STORE)).unwrap();
    let patched = |at: usize, bytes: &[u8]| [&sound[..at], bytes, &sound[at + bytes.len()..]].concat();
    // SQLite's header has the version at byte 60 and the application's mark at 68. Pages have 4,096 bytes.
    for (content, words) in [
        (patched(60, &[0, 0, 0, 99]), "version 99, from a newer Loadloom"),
        (patched(68, b"else"), "not a Loadloom store"),
        (patched(sound.len() - 4096, &[0xff; 64]), "damaged"),
        (sound[..sound.len() - 4096].to_vec(), "damaged"),
        (b"no database at all, but text".repeat(10), "damaged"),
    ] {
        fs::write(folder.path(STORE), &content).unwrap();
        for command in ["run tasks --again", "run tasks --dry-run", "history"] {
            folder.run(command).refused(&["store.sqlite", words]);
            assert!(fs::read(folder.path(STORE)).unwrap() == content, "{command} changed it");
        }
    }
    assert_eq!(lines(&folder, "ran").len(), 1);
}

#[test]
fn a_disk_that_fills_up_stops_the_run_and_keeps_the_journal() {
    let folder = with_tasks((0..200).map(|task| format!("echo {task} >>ran\n")).collect::<String>());
    // A limit on the size of files, here 200 blocks, makes writes fail as a full disk does.
    let mut limited = Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 200; exec \"$0\" run tasks -j 1", env!("CARGO_BIN_EXE_loadloom")]);
    let output = finish(limited.current_dir(folder.path("")), b"");
    assert!(output.code == Some(1) && output.stderr.contains("disk is not full"), "{output:?}");
    assert!((1..200).contains(&attempts(&folder).len()));
    assert_eq!(folder.run("run tasks --json").json()["tasks"]["finished"], 200);
    // The one task whose end could not be recorded has run again.
    assert!((200..=201).contains(&lines(&folder, "ran").len()));
}

/// The file was written by the first release and is never to be replaced: `a` had finished, and `b` had failed.
#[test]
fn a_store_of_version_1_is_resumed() {
    let folder = with_tasks("id,after,command\na,,echo a >>ran\nb,a,echo b >>ran; test -e go\n").with("go", "");
    fs::create_dir(folder.path(".loadloom")).unwrap();
    fs::write(folder.path(STORE), include_bytes!("../../cases/store-1.sqlite")).unwrap();
    assert_eq!(folder.run("history --export -").ok().stdout.lines().count(), 2);
    assert_eq!(folder.run("run tasks --json").json()["tasks"]["finished"], 2);
    assert_eq!(lines(&folder, "ran"), ["b"]);
}

#[test]
fn a_run_from_another_folder_is_another_run() {
    let folder = with_tasks("echo x >>ran");
    for (place, runs) in [("a", 1), ("b", 1), ("a", 1)] {
        fs::create_dir_all(folder.path(place)).unwrap();
        finish(folder.command("run ../tasks --state ../state").current_dir(folder.path(place)), b"").ok();
        assert_eq!(lines(&folder, &format!("{place}/ran")).len(), runs, "{place}");
    }
}

#[test]
fn a_run_resumes_after_a_move_of_its_folder_or_of_its_state() {
    let folder = Sandbox::new();
    fs::create_dir(folder.path("old")).unwrap();
    let folder = folder.with("old/tasks", "echo x >>ran");
    let run = |place, flags| finish(folder.command(&format!("run tasks {flags}")).current_dir(folder.path(place)), b"");
    run("old", "").ok();
    fs::rename(folder.path("old"), folder.path("new")).unwrap();
    run("new", "").ok();
    fs::rename(folder.path("new/.loadloom"), folder.path("state")).unwrap();
    run("new", "--state ../state").ok();
    assert_eq!(lines(&folder, "new/ran").len(), 1);
}

/// When a folder last changed, and the name and the content of each file in it.
fn contents(folder: &std::path::Path) -> impl PartialEq + use<> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files: std::collections::BTreeMap<_, _> = files.map(|path| (path.clone(), fs::read(path).ok())).collect();
    (fs::metadata(folder).unwrap().modified().unwrap(), files)
}

#[test]
fn history_and_a_dry_run_write_nothing() {
    let fresh = Sandbox::of("released/761ceed");
    fresh.run("run commands.csv --state state");
    for folder in [Sandbox::of("released/761ceed"), fresh] {
        let before = contents(&folder.path("state"));
        for command in ["history", "history --export -", "run commands.csv --dry-run"] {
            folder.run(&format!("{command} --state state")).ok();
            assert!(contents(&folder.path("state")) == before, "{command} has written");
        }
    }
}

#[test]
fn the_store_has_no_write_ahead_log_and_keeps_the_last_moments_of_a_killed_run() {
    let folder = with_tasks(format!("id,after,command\na,,echo a >>ran\nb,a,touch began; {GATE}"));
    let controller = Controller::start(&folder, folder.command("run tasks"));
    until("the second task has started", || folder.path("began").exists());
    drop(controller);
    // Bytes 18 and 19 of SQLite's header are 1 for a rollback journal, and 2 for a write-ahead log.
    assert_eq!(fs::read(folder.path(STORE)).unwrap()[18..20], [1, 1]);
    // A line that was cut short is passed over.
    let recent = folder.read(".loadloom/recent.jsonl");
    let folder = folder.with(".loadloom/recent.jsonl", recent + "{\"id\":3,\"ru").with("go", "");
    assert_eq!(attempts(&folder)[0]["state"], "finished");
    folder.run("run tasks").ok();
    assert_eq!(lines(&folder, "ran"), ["a"]);
    assert!(!folder.path(".loadloom/recent.jsonl").exists());
}

#[test]
fn a_failure_is_told_once() {
    let told = with_tasks("exit 3").run("run tasks --retries 2").stderr;
    let warnings: Vec<&str> = told.lines().filter(|line| line.starts_with("warning")).collect();
    let counts =
        ["(1 of 2)", "(2 of 2)", "failed"].map(|words| warnings.iter().filter(|it| it.contains(words)).count());
    assert_eq!((counts, warnings.len()), ([1; 3], 3), "{told}");
}
