//! `loadloom status`

use std::path::PathBuf;

use clap::ValueHint;
use loadloom_live::{Stage, Store, TaskStatus, controller_of, latest_run, task_statuses};
use loadloom_report::escape_controls;
use loadloom_report::terminal::table;
use loadloom_report::units::{count, counted, duration};
use loadloom_study::SCHEMA;
use serde::Serialize;

use crate::real::DEFAULT_STATE;
use crate::results::json;
use crate::{Error, console};

/// How many tasks of each stage are listed.
const SHOWN: usize = 20;

/// The stages whose tasks are listed, and then the others.
const STAGES: [(Stage, &str); 5] = [
    (Stage::Running, "running"),
    (Stage::Pending, "pending"),
    (Stage::Failed, "failed"),
    (Stage::Waiting, "waiting"),
    (Stage::Finished, "finished"),
];

/// Show how far the latest run has got, also while it goes on
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom status
  loadloom status --json")]
pub(super) struct Args {
    /// The folder that `loadloom run` uses
    #[arg(long, value_name = "DIR", default_value = DEFAULT_STATE, value_hint = ValueHint::DirPath)]
    state: PathBuf,

    /// Print the counts, and every task, as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Json<'a> {
    schema: u32,
    run: i64,
    source: &'a str,
    active: bool,
    pid: Option<u32>,
    counts: serde_json::Map<String, serde_json::Value>,
    tasks: &'a [TaskStatus],
}

fn rows(tasks: &[TaskStatus], (stage, word): (Stage, &str)) -> Vec<Vec<String>> {
    let row = |task: &TaskStatus| {
        let seconds = task.seconds.map(duration).unwrap_or_default();
        let cells = [&task.id, word, &task.machines.join(" "), &seconds, task.reason.as_deref().unwrap_or_default()];
        cells.map(escape_controls).to_vec()
    };
    let mut own = tasks.iter().filter(|task| task.state == stage);
    let mut rows: Vec<_> = own.by_ref().take(SHOWN).map(row).collect();
    if let more @ 1.. = own.count() {
        rows.push(vec![format!("and {} more", count(more)), word.to_owned()]);
    }
    rows
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let nothing = || {
        let cure = "give --state the folder that `loadloom run` uses";
        Error::input(format!("{}: there is no run here", args.state.display()), cure)
    };
    let controller = controller_of(&args.state);
    let store = Store::read(&args.state).map_err(Error::live)?.ok_or_else(nothing)?;
    let run = latest_run(&store).map_err(Error::live)?.ok_or_else(nothing)?;
    let tasks = task_statuses(&store, &run, controller.is_some()).map_err(Error::live)?;
    let counts = STAGES.map(|(stage, word)| (word, tasks.iter().filter(|task| task.state == stage).count()));
    if args.json {
        let (active, pid) = (controller.is_some(), controller.filter(|&pid| pid > 0));
        let counts = counts.into_iter().map(|(word, count)| (word.to_owned(), count.into())).collect();
        return console::print(json(&Json {
            schema: SCHEMA,
            run: run.id,
            source: &run.source,
            active,
            pid,
            counts,
            tasks: &tasks,
        }));
    }
    let [(_, running), (_, pending), .., (_, finished)] = counts;
    let state = match controller {
        Some(0) => "is going on, on another host".to_owned(),
        Some(pid) => format!("is going on, as process {pid}"),
        None if finished == tasks.len() => "has finished".to_owned(),
        None if running + pending > 0 => {
            "has lost its controller, which last saw this; the same command resumes it".to_owned()
        }
        None => "has stopped; the same command resumes it".to_owned(),
    };
    let source = if run.source == "-" { String::new() } else { format!(" of {}", escape_controls(&run.source)) };
    let others =
        counts[..4].iter().filter(|(_, tasks)| *tasks > 0).map(|(word, tasks)| format!(", {} {word}", count(*tasks)));
    let summary =
        format!("{} of {} finished{}", count(finished), counted(tasks.len(), "task"), others.collect::<String>());
    let listed: Vec<_> = STAGES[..3].iter().flat_map(|&stage| rows(&tasks, stage)).collect();
    let header =
        (!listed.is_empty()).then(|| ["task", "state", "machines", "time", "reason"].map(str::to_owned).to_vec());
    console::say(format!(
        "Run {}{source} {state}.\n{summary}\n\n{}",
        run.id,
        table(header.into_iter().chain(listed), 5)
    ))
}
