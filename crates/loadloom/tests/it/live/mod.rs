//! `run` and `history`, with real processes. A test waits for what it needs to see, and never for a fixed time.

pub(crate) mod cluster;
mod collect;
mod control;
mod crashes;
mod each;
mod files;
mod learning;
mod local;
mod machine;
mod slurm;
mod slurm_log;
mod slurm_site;
mod store;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::{Output, Sandbox, eventually};

/// The policies of the papers.
const POLICIES: [&str; 4] = ["hybrid", "mipsm", "kmeans", "hierarchy"];

/// Each task adds up what its parents wrote: 1, then 2, 3 and 4, then 9.
const DIAMOND: &str = "id,after,kind,memory,command
a,,source,50,echo 1 >a; echo $LOADLOOM_MACHINE
b,a,middle,50,expr $(cat a) + 1 >b; echo $LOADLOOM_MACHINE
c,a,middle,50,expr $(cat a) + 2 >c; echo $LOADLOOM_MACHINE
d,a,middle,50,expr $(cat a) + 3 >d; echo $LOADLOOM_MACHINE
e,b c d,sink,50,expr $(cat b) + $(cat c) + $(cat d) >e; echo $LOADLOOM_MACHINE
";

/// A command that waits for the file `go`, or for the test's folder to vanish.
const GATE: &str = "while [ ! -e go ] && [ -e tasks ]; do sleep 0.1; done";

#[track_caller]
fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

fn with_tasks(tasks: impl AsRef<[u8]>) -> Sandbox {
    Sandbox::new().with("tasks", tasks)
}

/// The lines of a file that may not be there yet.
fn lines(folder: &Sandbox, name: &str) -> Vec<String> {
    fs::read_to_string(folder.path(name)).unwrap_or_default().lines().map(str::to_owned).collect()
}

fn touch(folder: &Sandbox, name: &str) {
    fs::write(folder.path(name), "").unwrap();
}

/// Every attempt in the journal; none if there is no journal yet.
fn attempts(folder: &Sandbox) -> Vec<Value> {
    let history = folder.run("history --json");
    if history.stderr.contains("no history here") {
        Vec::new()
    } else {
        history.json()["attempts"].as_array().unwrap().clone()
    }
}

/// Each task's last attempt.
fn latest(folder: &Sandbox) -> BTreeMap<String, Value> {
    attempts(folder).into_iter().map(|attempt| (attempt["id"].as_str().unwrap().to_owned(), attempt)).collect()
}

/// What `status --json` says of a task; null while there is no run.
fn status_of(folder: &Sandbox, task: &str) -> Value {
    let status: Value = serde_json::from_str(&folder.run("status --json").stdout).unwrap_or_default();
    status["tasks"].as_array().into_iter().flatten().find(|it| it["id"] == task).cloned().unwrap_or_default()
}

/// The lines of the file `ran`, in order of the alphabet. The file is removed.
fn take_ran(folder: &Sandbox) -> Vec<String> {
    let mut ran = lines(folder, "ran");
    let _ = fs::remove_file(folder.path("ran"));
    ran.sort();
    ran
}

fn figure(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// The JSON of a run in which some task did not finish.
#[track_caller]
fn failed(output: &Output) -> Value {
    assert_eq!(output.code, Some(1), "{output:?}");
    serde_json::from_str(&output.stdout).unwrap()
}

/// A controller in the background, with its output in the files `stdout` and `stderr`.
struct Controller<'a>(Child, &'a Sandbox);

impl<'a> Controller<'a> {
    fn start(folder: &'a Sandbox, mut command: Command) -> Self {
        let [out, err] = ["stdout", "stderr"].map(|name| File::create(folder.path(name)).unwrap());
        Self(command.stdin(Stdio::null()).stdout(out).stderr(err).spawn().unwrap(), folder)
    }

    fn interrupt(&self) {
        assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", self.0.id())]).status().unwrap().success());
    }

    #[track_caller]
    fn end(mut self) -> Output {
        until("the controller has ended", || self.0.try_wait().unwrap().is_some());
        Output { code: self.0.wait().unwrap().code(), stdout: self.1.read("stdout"), stderr: self.1.read("stderr") }
    }
}

/// This is `kill -9`.
impl Drop for Controller<'_> {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Whether no process holds the lock on this file.
fn is_free(folder: &Sandbox, lock: &str) -> bool {
    Command::new("flock").arg("-n").arg(folder.path(lock)).arg("true").status().unwrap().success()
}
