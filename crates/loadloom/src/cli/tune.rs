//! `loadloom tune`

use clap::builder::PossibleValuesParser;
use loadloom_formats::values::Decimal;
use loadloom_report::tuning::{lead, page, text};
use loadloom_study::tune::{Extra, Guards, OBJECTIVES, STEPS, Tuning, tune};
use loadloom_study::{Lacks, Scenario};
use serde::Serialize;

use super::replay::{Replay, note_assumptions};
use super::reporting::Reporting;
use super::sweep::Threads;
use crate::progress::with_progress;
use crate::results::json;
use crate::scenario::metric;
use crate::{Error, console};

/// Each with its word, and what a cluster needs for it.
const EXTRAS: [(&str, Extra, &str); 2] = [
    ("limits", Extra::Limits, "a folder from `collect` whose jobs have a QOS"),
    ("preemption", Extra::Preemption, "partitions of different tiers, or a QOS that may preempt another"),
];

/// Search Slurm's settings for a change that surely and safely lowers the waits
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom tune month
  loadloom tune month --also limits,preemption --report tune.html
  loadloom tune log.swf.gz --objective mean_wait --longest-wait 0%")]
pub(super) struct Args {
    /// What to lower
    #[arg(long, value_name = "METRIC", default_value = OBJECTIVES[0].key)]
    #[arg(value_parser = PossibleValuesParser::new(OBJECTIVES.map(|metric| metric.key)))]
    objective: String,

    /// Search these too
    #[arg(long, value_name = "WHAT", value_delimiter = ',', value_parser = PossibleValuesParser::new(EXTRAS.map(|extra| extra.0)))]
    also: Vec<String>,

    /// By how much the longest wait may grow [default: 20%]
    #[arg(long, value_name = "PERCENT", value_parser = growth)]
    longest_wait: Option<f64>,

    /// By how much the mean wait of an account with real use may grow [default: 50%]
    #[arg(long, value_name = "PERCENT", value_parser = growth)]
    account_wait: Option<f64>,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    threads: Threads,

    #[command(flatten)]
    replay: Replay,

    #[command(flatten)]
    reporting: Reporting,
}

fn growth(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').and_then(|number| Decimal::Point.number(number.trim()).ok());
    percent.map(|percent| percent / 100.0).ok_or("write a percentage, like 20%")
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let (objective, outputs) = (metric(&args.objective)?, args.reporting.open()?);
    let simulation = args.replay.load()?;
    let mut scenario = simulation.scenario()?;
    note_assumptions(&simulation, &scenario);
    if scenario.cluster.rules().configuration.scheduler.is_none() {
        let Scenario { workload, cluster, mut options, skipped, .. } = scenario;
        options.calibrate = true;
        scenario = with_progress("calibrating", 0, |_| Scenario::new(workload, cluster, options, skipped));
        let how = if scenario.calibration.is_some() {
            "inferred from the log"
        } else {
            "taken to be those of the policy slurm"
        };
        console::note(format!("the present settings are {how}; to state them, give a slurm.conf as --cluster"));
    }
    let asked = EXTRAS.iter().filter(|extra| args.also.iter().any(|word| word == extra.0));
    let lacking = asked.clone().filter(|(_, extra, _)| !extra.applies_to(&scenario));
    console::warn(lacking.map(|(word, _, needed)| Lacks::no_effect(&format!("--also {word}"), needed)));
    let (extras, usual) = (Vec::from_iter(asked.map(|extra| extra.1)), Guards::default());
    let guards = Guards {
        longest_wait: args.longest_wait.unwrap_or(usual.longest_wait),
        account_wait: args.account_wait.unwrap_or(usual.account_wait),
    };
    let tuning = args.threads.install(|| {
        let found = with_progress("tuning", STEPS, |progress| tune(&scenario, objective, guards, &extras, progress));
        found.map_err(|problem| Error::file(simulation.workload.0.fail(None, problem)))
    })?;
    let title = simulation.title(&scenario);
    outputs.write(|| page(&title, &scenario, &tuning))?;

    #[derive(Serialize)]
    struct Json<'a> {
        #[serde(flatten)]
        tuning: &'a Tuning,
        advice: String,
    }
    match args.json {
        true => console::print(json(&Json { tuning: &tuning, advice: lead(&tuning) })),
        false => console::say(format!("{title}\n\n{}", text(&tuning))),
    }
}
