//! `run --each`, and `after` with a kind or a pattern.

use std::fs;

use super::{latest, lines, take_ran, with_tasks};
use crate::support::{Output, Sandbox, finish};

fn run(folder: &Sandbox, arguments: &[&str]) -> Output {
    finish(folder.command("run").args(arguments), b"")
}

#[test]
fn after_one_of_300_files_is_edited_exactly_two_tasks_run() {
    let folder = Sandbox::new();
    fs::create_dir(folder.path("data")).unwrap();
    let folder = (0..300).fold(folder, |folder, n| folder.with(&format!("data/{n:03}.txt"), "one two"));
    let count = "echo {/} >>ran; wc -w <{} >{.}.n";
    let sweep = ["--each", "data/*.txt", count, "--then", "echo merge >>ran; cat data/*.n >counts"];
    run(&folder, &sweep).ok();
    assert_eq!((take_ran(&folder).len(), folder.read("counts")), (301, "2\n".repeat(300)));
    let folder = folder.with("data/000.txt", "one two three");
    run(&folder, &sweep).ok();
    assert_eq!((take_ran(&folder), &lines(&folder, "counts")[0][..]), (vec!["000.txt".into(), "merge".into()], "3"));
    let folder = folder.with("data/300.txt", "new");
    run(&folder, &sweep).ok();
    assert_eq!(take_ran(&folder), ["300.txt", "merge"]);
}

#[test]
fn sweeps_of_two_scripts_resume_apart_and_one_with_other_options_runs_again() {
    let folder = Sandbox::new().with("a.sh", "echo a >>ran").with("b.sh", "echo b >>ran");
    for (command, count) in
        [("sh a.sh {}", 2), ("sh b.sh {}", 2), ("sh a.sh {}", 0), ("sh a.sh -x {}", 2), ("sh a.sh {}", 2)]
    {
        run(&folder, &["--each", "1..2", command]).ok();
        assert_eq!(take_ran(&folder).len(), count, "{command}");
    }
}

#[test]
fn every_combination_runs_once_and_values_stay_text() {
    let values = ["$(touch x)", "a b;touch x", "it's \"so\"", "*"];
    let folder = Sandbox::new().with("values", format!("\u{feff}{}\r\n\r\n", values.join("\r\n")));
    run(&folder, &["--each", "v=@values", "--each", "n=09..10", "--each", "w=p, q", "echo {v}'|{n}|{w}' >>ran"]).ok();
    let mut expected: Vec<_> =
        values.iter().flat_map(|v| ["09|p", "09|q", "10|p", "10|q"].map(|rest| format!("{v}|{rest}"))).collect();
    expected.sort();
    assert_eq!(take_ran(&folder), expected);
    assert!(!folder.path("x").exists());
}

#[test]
fn rows_of_a_table_are_swept_and_waited_for_by_row_kind_or_pattern() {
    let folder = with_tasks(
        "id,kind,after,command
by-row,,fit,ls fit-1 fit-2 fit-3
by-kind,,checks,ls check-1 check-2 check-3
by-pattern,,fit-[12],ls fit-1 fit-2
check,checks,fit-{seed},cp fit-{seed} check-{seed}
fit,,,touch fit-{seed}",
    );
    assert_eq!(folder.run("run tasks -j 1 -p fcfs --each seed=1..3 --json").json()["tasks"]["finished"], 9);
    assert_eq!(latest(&folder)["fit-2"]["kind"], "fit");
}

#[test]
fn a_sweep_that_makes_no_sense_is_refused() {
    let folder = with_tasks("id,after,command\na,no*,touch ran {}");
    for (arguments, words) in [
        (&["--each", "*.none", "touch ran {}"][..], &["*.none", "matches no file"][..]),
        (&["--each", "@none", "touch ran {}"], &["none"]),
        (&["--each", "a=1,2", "touch ran {b}"], &["no task has the placeholder `{a}`"]),
        (&["--each", "1,2", "--each", "3,4", "touch ran {}"], &["name each"]),
        (&["--each", "a=1..9999", "--each", "b=1..999999999999", "touch ran {a} {b}"], &["more than 1000000"]),
        (&["--each", "1,2", "tasks"], &["tasks:2", "no*"]),
        (&["--each", "1,2", "taks.csv"], &["no task file"]),
    ] {
        run(&folder, arguments).refused(words);
    }
    assert!(!folder.path("ran").exists());
}
