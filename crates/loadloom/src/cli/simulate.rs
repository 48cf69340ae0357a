//! `loadloom simulate`

use std::path::PathBuf;

use clap::ValueHint;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use loadloom_formats::write::OutputFile;
use loadloom_policies::PolicySpec;
use loadloom_report::{Breakdown, By};

use super::replay::{Offering, Replay, note_assumptions, note_idle_policy};
use super::reporting::Reporting;
use crate::console;
use crate::progress::with_progress;
use crate::results::json;
use crate::{Error, Run};

/// Replay a workload under one policy
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom simulate log.swf.gz --policy fcfs --report out.html
  loadloom simulate tasks.csv --cluster machines.toml --policy sjf:backfill=easy --schedule out.csv
  loadloom generate tasks --count 500 | loadloom simulate - --json")]
pub(super) struct Args {
    /// The policy, as NAME or NAME:KEY=VALUE,KEY=VALUE; `loadloom policies` lists them
    #[arg(short, long, value_name = "SPEC", default_value = loadloom_policies::DEFAULT)]
    #[arg(value_parser = Offering::policies(), hide_possible_values = true)]
    policy: String,

    /// Write where and when each task ran; `-` prints that in place of the summary
    #[arg(long, value_name = "OUT.csv", value_hint = ValueHint::FilePath)]
    schedule: Option<PathBuf>,

    /// Also give the figures of each machine, host, job, task, user, account or partition
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(By::ALL.map(|(word, _)| word)).try_map(|word| By::named(&word).ok_or("")))]
    by: Vec<By>,

    /// Have the independent checker verify the schedule
    #[arg(long)]
    check: bool,

    /// Print the metrics as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    replay: Replay,

    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let spec: PolicySpec = args.policy.parse().map_err(Error::spec)?;
    let schedule = args.schedule.as_deref().map(OutputFile::new).transpose().map_err(Error::file)?;
    let schedule_only = schedule.as_ref().is_some_and(OutputFile::is_stdout);
    if schedule_only && args.json {
        return Err(Error::input(
            "--json and `--schedule -` both want standard output",
            "write the schedule to a file",
        ));
    }
    let outputs = args.reporting.open()?;
    let simulation = args.replay.load()?;
    let scenario = simulation.scenario()?;
    note_assumptions(&simulation, &scenario);
    console::warn(args.by.iter().filter_map(|by| by.lack(&scenario)));
    note_idle_policy(&spec, &scenario);
    let mut policy = simulation.suited(&scenario, spec)?.build(scenario.options.seed);
    let run = with_progress("simulating", scenario.workload.count(), |progress| {
        Run::of(&scenario, policy.as_mut(), progress)
    })?;
    console::warn(run.warnings());
    if args.check {
        run.check()?;
        console::note("the checker accepts the schedule");
    }
    schedule.iter().try_for_each(|file| run.write_schedule_to(file))?;
    outputs.write(|| loadloom_report::run_page(&simulation.title(&scenario), &scenario, &run.run))?;
    let breakdown = Breakdown::of(&run.run, &scenario, &args.by);
    match (schedule_only, args.json) {
        (true, _) => Ok(()),
        (_, true) => console::print(json(&breakdown)),
        _ => console::say(format!(
            "{}\n\n{}\n\n{run}\n{}",
            simulation.title(&scenario),
            loadloom_report::summary(&run.run),
            breakdown.tables()
        )),
    }
}
