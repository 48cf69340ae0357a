//! `loadloom history`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{ValueEnum, ValueHint};
use loadloom_formats::write::{self, OutputFile};
use loadloom_live::{Entry, RunInfo, Status, Store, replayable};
use loadloom_report::escape_controls;
use loadloom_report::terminal::table;
use loadloom_report::units::{count, counted, duration, number};
use loadloom_study::SCHEMA;
use serde::Serialize;

use crate::Error;
use crate::console;
use crate::real::DEFAULT_STATE;
use crate::results::json;

#[derive(Clone, Copy, ValueEnum)]
enum By {
    Kind,
    Task,
}

/// Show what the tasks of earlier runs asked for and what they used, or export them to replay
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom history
  loadloom history --run 2 --by task
  loadloom history --export measured.csv && loadloom compare measured.csv")]
pub(super) struct Args {
    /// The folder that `loadloom run` used
    #[arg(long, value_name = "DIR", default_value = DEFAULT_STATE, value_hint = ValueHint::DirPath)]
    state: PathBuf,

    /// Only this run; they count from 1 [default: all, or the last for --export]
    #[arg(long, value_name = "N")]
    run: Option<u32>,

    /// What a row stands for; a task with no kind is a kind of its own
    #[arg(long, value_name = "WHAT", value_enum, default_value = "kind")]
    by: By,

    /// Write a run's finished tasks as a task table, with their measured work and use; `-` prints it
    #[arg(long, value_name = "OUT.csv", value_hint = ValueHint::FilePath, conflicts_with_all = ["json", "by"])]
    export: Option<PathBuf>,

    /// Print the rows, and every attempt, as JSON
    #[arg(long)]
    json: bool,
}

/// The figures are over the finished attempts: means, but for the greatest peak of memory.
#[derive(Serialize)]
struct Group<'a> {
    name: &'a str,
    finished: usize,
    failed: usize,
    estimate: Option<f64>,
    work: Option<f64>,
    cores: Option<f64>,
    used_cores: Option<f64>,
    memory: Option<f64>,
    used_memory: Option<f64>,
    io_mib: Option<f64>,
}

#[derive(Serialize)]
struct Segment<'a> {
    run: i64,
    id: &'a str,
    kind: Option<&'a str>,
    command: &'a str,
    state: &'a str,
    reason: Option<&'a str>,
    on: &'a str,
    machines: Vec<&'a str>,
    slurm_job: Option<&'a str>,
    start: f64,
    finish: Option<f64>,
    estimate: Option<f64>,
    work: Option<f64>,
    cores: f64,
    granted_cores: f64,
    used_cores: Option<f64>,
    memory: Option<f64>,
    granted_memory: Option<f64>,
    used_memory: Option<f64>,
    cpu_seconds: Option<f64>,
    io_mib: Option<f64>,
}

fn stated(memory: f64) -> Option<f64> {
    (memory > 0.0).then_some(memory)
}

impl<'a> Segment<'a> {
    fn of(entry: &'a Entry) -> Self {
        let [(_, used_cores), (_, used_memory), _] = entry.used();
        Self {
            run: entry.run,
            id: &entry.task,
            kind: Some(entry.kind.as_str()).filter(|kind| !kind.is_empty()),
            command: &entry.command,
            state: entry.status.as_str(),
            reason: entry.reason.as_deref(),
            on: &entry.engine,
            machines: entry.machines.iter().map(|(name, _)| name.as_str()).collect(),
            slurm_job: entry.handle.as_deref(),
            start: entry.start,
            finish: entry.finish,
            estimate: entry.estimate,
            work: stated(entry.measured.work),
            cores: entry.cores,
            granted_cores: entry.held_cores,
            used_cores,
            memory: stated(entry.memory),
            granted_memory: stated(entry.held_memory),
            used_memory,
            cpu_seconds: entry.measured.cpu,
            io_mib: entry.measured.io,
        }
    }
}

impl<'a> Group<'a> {
    fn of(name: &'a str, entries: &[&'a Entry]) -> Self {
        let finished = entries.iter().filter(|entry| entry.status == Status::Finished);
        let finished: Vec<_> = finished.map(|entry| Segment::of(entry)).collect();
        let mean = |of: fn(&Segment<'_>) -> Option<f64>| {
            let (sum, count) =
                finished.iter().filter_map(of).fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
            (count > 0.0).then_some(sum / count)
        };
        Self {
            name,
            finished: finished.len(),
            failed: entries.iter().filter(|entry| entry.reason.is_some()).count(),
            estimate: mean(|attempt| attempt.estimate),
            work: mean(|attempt| attempt.work),
            cores: mean(|attempt| Some(attempt.cores)),
            used_cores: mean(|attempt| attempt.used_cores),
            memory: mean(|attempt| attempt.memory),
            used_memory: finished.iter().filter_map(|attempt| attempt.used_memory).reduce(f64::max),
            io_mib: mean(|attempt| attempt.io_mib),
        }
    }

    fn row(&self) -> Vec<String> {
        let times = [self.estimate, self.work].map(|seconds| seconds.map(duration));
        let cores = [self.cores, self.used_cores].map(|cores| cores.map(|cores| format!("{cores:.2}")));
        let sizes = [self.memory, self.used_memory, self.io_mib].map(|size| size.map(|mib| number(mib) + " MiB"));
        let figures = times.into_iter().chain(cores).chain(sizes).map(|cell| cell.unwrap_or_else(|| "-".to_owned()));
        [escape_controls(self.name), count(self.finished), count(self.failed)].into_iter().chain(figures).collect()
    }
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let nothing = || {
        let cure = "give --state the folder that `loadloom run` used";
        Error::input(format!("{}: there is no history here", args.state.display()), cure)
    };
    let store = Store::read(&args.state).map_err(Error::live)?.ok_or_else(nothing)?;
    let last = store.run(None).map_err(Error::live)?.ok_or_else(nothing)?;
    let asked = args.run.map(i64::from);
    let no_such = || Error::input("there is no run of that number", format!("give --run from 1 to {}", last.id));
    let run = store.run(asked).map_err(Error::live)?.ok_or_else(no_such)?;
    if let Some(path) = &args.export {
        return export(&store, &run, path);
    }
    let entries = store.attempts(asked).map_err(Error::live)?;
    let mut named = BTreeMap::<&str, Vec<&Entry>>::new();
    for entry in &entries {
        let by_kind = matches!(args.by, By::Kind) && !entry.kind.is_empty();
        named.entry(if by_kind { &entry.kind } else { &entry.task }).or_default().push(entry);
    }
    let groups: Vec<_> = named.iter().map(|(name, entries)| Group::of(name, entries)).collect();
    if args.json {
        #[derive(Serialize)]
        struct Json<'a> {
            schema: u32,
            groups: Vec<Group<'a>>,
            attempts: Vec<Segment<'a>>,
        }
        return console::print(json(&Json {
            schema: SCHEMA,
            groups,
            attempts: entries.iter().map(Segment::of).collect(),
        }));
    }
    let runs = if asked.is_some() { format!("run {}", run.id) } else { counted(last.id as usize, "run") };
    let first = if matches!(args.by, By::Kind) { "kind" } else { "task" };
    let header = [first, "finished", "failed", "estimate", "took", "cores", "used", "memory", "peak", "I/O"];
    let rows = [header.map(str::to_owned).to_vec()].into_iter().chain(groups.iter().map(Group::row));
    console::say(format!("{} in {runs}\n\n{}", counted(entries.len(), "attempt"), table(rows, 1)))
}

fn export(store: &Store, run: &RunInfo, path: &Path) -> Result<(), Error> {
    let file = OutputFile::new(path).map_err(Error::file)?;
    let (workload, others) = replayable(store, run).map_err(Error::live)?;
    if workload.count() == 0 {
        return Err(Error::input(format!("no task of run {} has finished", run.id), "choose another with --run"));
    }
    if others > 0 {
        console::warn([format!("left out for not having finished: {}", counted(others, "task"))]);
    }
    file.write(|out| write::tasks(&workload, out)).map_err(Error::output)?;
    console::note(format!("exported {} of run {}, {}", counted(workload.count(), "task"), run.id, run.source));
    Ok(())
}
