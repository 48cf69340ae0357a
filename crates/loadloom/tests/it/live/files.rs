//! The columns `inputs` and `outputs`.

use std::fs;

use super::{failed, latest, take_ran, touch, with_tasks};
use crate::support::Sandbox;

/// The children come first, so that only their files can order them.
const PIPELINE: &str = "id,inputs,outputs,command
all,out/*.n,total,echo all >>ran; cat out/*.n >total
a,a.txt,out/a.n,echo a >>ran; mkdir -p out; wc -c <a.txt >out/a.n
b,\"\"\"b c.txt\"\"\",./out/b.n,echo b >>ran; mkdir -p out; wc -c <'b c.txt' >out/b.n
note,,,echo note >>ran
";

fn pipeline() -> Sandbox {
    let folder = with_tasks(PIPELINE).with("a.txt", "a").with("b c.txt", "bc");
    folder.run("run tasks -j 1").ok();
    assert_eq!((take_ran(&folder).len(), folder.read("total")), (4, "1\n2\n".to_owned()));
    folder
}

#[test]
fn files_order_the_tasks_and_decide_which_run_again() {
    let folder = pipeline();
    let resume = |folder: &Sandbox| (folder.run("run tasks").ok().stderr, take_ran(folder));
    let (said, ran) = resume(&folder);
    assert!(ran.is_empty() && said.contains("not checked against files") && said.contains("1 finished task"), "{said}");
    let folder = folder.with("a.txt", "A");
    assert_eq!(resume(&folder).1, ["a", "all"]);
    fs::remove_file(folder.path("out/b.n")).unwrap();
    assert_eq!(resume(&folder).1, ["all", "b"]);
    fs::remove_file(folder.path("total")).unwrap();
    assert_eq!(resume(&folder).1, ["all"]);
    touch(&folder, "out/c.n");
    assert_eq!(resume(&folder).1, ["all"]);
    assert_eq!(resume(&folder).1, [""; 0]);
}

#[test]
fn a_task_runs_again_if_a_file_in_its_output_folder_is_gone() {
    let folder = with_tasks("id,outputs,command\na,o/,mkdir -p o/sub; touch o/x o/sub/y; echo a >>ran");
    for (removed, ran) in [(None, &["a"][..]), (None, &[]), (Some("o/sub/y"), &["a"])] {
        removed.inspect(|path| std::fs::remove_file(folder.path(path)).unwrap());
        folder.run("run tasks").ok();
        assert_eq!(take_ran(&folder), ran);
    }
}

#[test]
fn an_input_that_changes_during_its_task_makes_it_run_again() {
    let folder = with_tasks("inputs,command\nin,echo x >>ran; [ -e go ] || echo more >>in; touch go").with("in", "");
    (0..3).for_each(|_| drop(folder.run("run tasks").ok()));
    assert_eq!(take_ran(&folder).len(), 2);
}

#[test]
fn a_task_fails_without_its_input_and_if_it_does_not_write_its_output() {
    let tasks = "id,inputs,outputs,command\nlazy,,x,true\nchild,x,,touch ran\nlost,nowhere,,touch ran\nold,,y,true";
    let folder = with_tasks(tasks).with("y", "");
    // A file from this very step of the clock could be the task's own.
    std::thread::sleep(std::time::Duration::from_millis(50));
    assert_eq!(failed(&folder.run("run tasks --json"))["tasks"]["failed"], 4);
    let last = latest(&folder);
    assert_eq!(last["lazy"]["reason"], "it did not write its output `x`");
    assert_eq!(last["lost"]["reason"], "its input `nowhere` is not there");
    assert!(last["old"]["reason"].as_str().unwrap().contains("an old one") && !folder.path("ran").exists());
}

#[test]
fn files_that_make_no_sense_are_refused_with_their_line() {
    for (rows, words) in [
        ("a,,x,true\nb,,./x,true", &["tasks:3", "an output of both `a` and `b`"][..]),
        ("a,y,x,true\nb,x,y,true", &["cycle"]),
        ("a,x[,,true", &["tasks:2", "inputs", "no pattern"]),
    ] {
        with_tasks(format!("id,inputs,outputs,command\n{rows}")).run("run tasks").refused(words);
    }
}

#[test]
fn a_table_with_files_converts_to_one_that_runs_alike() {
    let table =
        "id,work,inputs,outputs,command\nb,1,\"\"\"x y\"\"\",,cat 'x y' >>ran\na,1,,\"\"\"x y\"\"\",echo 7 >'x y'";
    let folder = with_tasks(table);
    folder.run("convert tasks -o copy.csv").ok();
    assert_eq!(folder.run("simulate copy.csv --json").json()["makespan"], 2.0);
    folder.run("run copy.csv -j 1").ok();
    fs::remove_file(folder.path("x y")).unwrap();
    folder.run("run copy.csv -j 1").ok();
    assert_eq!(take_ran(&folder), ["7", "7"]);
}
