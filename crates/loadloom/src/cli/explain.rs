//! `loadloom explain`

use loadloom_core::{TaskId, Workload, closest};
use loadloom_report::escape_controls;
use loadloom_report::explain::{RunStory, TaskStory};
use loadloom_study::explain::explain;

use super::replay::{Offering, Replay, given_policy, note_assumptions, usual_policy};
use crate::console;
use crate::progress::with_progress;
use crate::results::json;
use crate::{Error, Run};

/// Say why a task waited, or which resource or chain bounds a run
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom explain log.swf.gz
  loadloom explain log.swf.gz --task 1042 --policy fcfs
  loadloom explain tasks.csv --cluster machines.csv --task align-7 --json")]
pub(super) struct Args {
    /// The id of the task, or of a pending job, to explain [default: explain the whole run]
    #[arg(short, long, value_name = "ID")]
    task: Option<String>,

    /// The policy, as NAME or NAME:KEY=VALUE,KEY=VALUE; `loadloom policies` lists them [default: slurm for a folder from `collect`, or else loom]
    #[arg(short, long, value_name = "SPEC", value_parser = Offering::policies(), hide_possible_values = true)]
    policy: Option<String>,

    /// Print the explanation as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    replay: Replay,
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let spec = given_policy(args.policy.as_deref())?;
    let simulation = args.replay.load()?;
    let mut scenario = simulation.scenario()?;
    let spec = spec.map_or_else(|| usual_policy(&scenario), Ok)?;
    let (file, title) = (&simulation.workload.0, simulation.title(&scenario));
    let date = |time| file.date(time);
    note_assumptions(&simulation, &scenario);
    let pending = args
        .task
        .as_deref()
        .map(|id| super::forecast::of_pending(&simulation, &scenario, &spec, id))
        .transpose()?
        .flatten();
    let forecast = pending.map(|(future, job)| {
        scenario = future;
        job
    });
    let task = args.task.as_deref().map(|id| find(&scenario.workload, id)).transpose()?;
    let (spec, total) = (simulation.suited(&scenario, spec)?, scenario.workload.count());
    let (lines, object) = if let Some(task) = task {
        let (run, explanation) =
            with_progress("simulating", total, |progress| explain(&scenario, &spec, task, progress))
                .map_err(Error::run)?;
        console::warn(run.stray_events.clone());
        let story = TaskStory::of(&run, task, &explanation, &date);
        match &forecast {
            Some(job) => {
                let mut object = story.json();
                object["forecast"] = serde_json::json!(job);
                ([job.sentence(&date)].into_iter().chain(story.pending_lines()).collect(), object)
            }
            None => (story.lines(), story.json()),
        }
    } else {
        let mut policy = spec.build(scenario.options.seed);
        let run = with_progress("simulating", total, |progress| Run::of(&scenario, policy.as_mut(), progress))?;
        console::warn(run.warnings());
        let story = RunStory::of(&run.run);
        (story.lines(), story.json())
    };
    if args.json {
        return console::print(json(&object));
    }
    let lines: Vec<String> = lines.iter().map(|line| escape_controls(line)).collect();
    console::say(format!("{title}, under {spec}\n\n{}", lines.join("\n")))
}

fn find(workload: &Workload, id: &str) -> Result<TaskId, Error> {
    workload.find(id).ok_or_else(|| {
        let cure = match closest(id, workload.ids().map(|task| workload.name(task))) {
            Some(name) => format!("did you mean `{name}`?"),
            None => "give an id from the workload; `loadloom simulate --schedule -` lists them".to_owned(),
        };
        Error::input(format!("there is no task `{id}`"), cure)
    })
}
