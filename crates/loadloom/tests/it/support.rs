//! What the tests share.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use loadloom::{Cluster, Decision, Event, Policy, Run, Simulation, View, Workload};
use loadloom_policies::PolicySpec;
use serde_json::Value;
use tempfile::TempDir;

/// Says that a test is skipped for lack of `what`; or fails it, where everything must run.
pub(crate) fn skip(what: &str) {
    assert!(std::env::var_os("LOADLOOM_NO_SKIP").is_none(), "{what} is missing, and LOADLOOM_NO_SKIP is set");
    // Straight to the stream, since the test runner hides what `eprintln!` prints in a test that passes.
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let _ = writeln!(std::io::stderr(), "skipped {test}: it needs {what}");
}

/// A path from the root of the repository.
pub(crate) fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The folder of public traces beside the repository and their reference figures, or `None` after saying that the
/// test is skipped.
pub(crate) fn traces() -> Option<(PathBuf, serde_json::Map<String, Value>)> {
    let folder = project("../shared/traces");
    let Ok(facts) = std::fs::read_to_string(folder.join("facts.json")) else {
        skip("../shared/traces");
        return None;
    };
    Some((folder, serde_json::from_str(&facts).unwrap()))
}

pub(crate) fn simulation(tasks: &str, machines: &str) -> Simulation {
    Simulation::new(&Workload::parse(tasks).unwrap()).cluster(&Cluster::parse(machines).unwrap())
}

/// Runs a policy, and has the checker go over the schedule.
#[track_caller]
pub(crate) fn checked(simulation: &Simulation, policy: &str) -> Run {
    let run = simulation.run(policy).unwrap();
    run.check().unwrap();
    run
}

#[track_caller]
pub(crate) fn run(tasks: &str, machines: &str, policy: &str) -> Run {
    checked(&simulation(tasks, machines), policy)
}

/// A built-in policy that shows `look` the view whenever it has no more to decide.
pub(crate) struct Watched<F>(pub(crate) Box<dyn Policy>, pub(crate) F);

impl<F: FnMut(&View<'_>)> Watched<F> {
    pub(crate) fn run(simulation: &Simulation, spec: &str, look: F) -> Run {
        simulation.run_policy(&mut Self(spec.parse::<PolicySpec>().unwrap().build(1), look)).unwrap()
    }
}

impl<F: FnMut(&View<'_>)> Policy for Watched<F> {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        self.0.observe(event, view);
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.0.decide(view).or_else(|| {
            (self.1)(view);
            None
        })
    }
}

pub(crate) fn starts(run: &Run) -> Vec<f64> {
    run.schedule().filter_map(|row| row.start).collect()
}

pub(crate) fn finishes(run: &Run) -> Vec<f64> {
    run.schedule().filter_map(|row| row.finish).collect()
}

pub(crate) fn machines(run: &Run) -> Vec<String> {
    run.schedule().map(|row| row.machines.join(" ")).collect()
}

#[track_caller]
pub(crate) fn assert_close(got: &[f64], expected: &[f64]) {
    let close = got.len() == expected.len() && got.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-6);
    assert!(close, "got {got:?}, expected {expected:?}");
}

/// What the command did.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Output {
    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{self:?}");
        self
    }

    /// What it printed, as one line, so that it does not matter where sentences are broken.
    #[track_caller]
    pub(crate) fn prose(self) -> String {
        Vec::from_iter(self.ok().stdout.split_whitespace()).join(" ")
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).unwrap()
    }

    /// Asserts that the input was refused, with a message that has all of `words`.
    #[track_caller]
    pub(crate) fn refused(self, words: &[&str]) {
        let said = words.iter().all(|word| self.stderr.contains(word));
        assert!(self.code == Some(2) && said && self.stdout.is_empty(), "expected {words:?} in {self:?}");
    }
}

/// An empty folder to run the command in.
pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With a copy of all that is in this folder of `crates/loadloom/tests`.
    pub(crate) fn of(folder: &str) -> Self {
        let sandbox = Self::new();
        let from = project("crates/loadloom/tests").join(folder).join(".");
        assert!(Command::new("cp").arg("-R").arg(from).arg(sandbox.0.path()).status().unwrap().success());
        sandbox
    }

    pub(crate) fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The command, with `arguments` split at spaces.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_loadloom"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env_remove("TZ");
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Output {
        finish(&mut self.command(arguments), b"")
    }
}

/// Runs a command to its end, with a small `input` on its standard input.
pub(crate) fn finish(command: &mut Command, input: &[u8]) -> Output {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// A set-up of `bench/setups.py`, or `None` after saying that the test is skipped.
pub(crate) fn set_up(name: &str, options: &str) -> Option<Simulation> {
    let folder = Sandbox::new();
    let mut python = Command::new("python3");
    python.arg(project("bench/setups.py")).arg(name).arg(folder.path("")).args(options.split_whitespace());
    let Ok(status) = python.status() else {
        skip("python3");
        return None;
    };
    assert!(status.success());
    Some(simulation(&folder.read("tasks.csv"), &folder.read("machines.csv")))
}

/// The policies that run on any cluster.
pub(crate) fn general_policies() -> impl Iterator<Item = &'static loadloom_policies::Entry> {
    loadloom_policies::POLICIES.iter().filter(|entry| !entry.needs_prices)
}

/// Only a program that hangs takes this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// Asks again and again until there is an answer.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
