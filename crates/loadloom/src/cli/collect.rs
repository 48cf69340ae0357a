//! `loadloom collect`

use std::path::PathBuf;

use clap::ValueHint;
use loadloom_formats::values::{Decimal, date, looks_like_date};
use loadloom_report::escape_controls;
use loadloom_report::units::{count, counted, duration};

use crate::collect::{Request, collect, now};
use crate::progress::with_progress;
use crate::{Error, console};

/// The most queries for jobs.
const MAX_SLICES: f64 = 100_000.0;

/// Gather from Slurm, by reading only, all that a replay of its jobs needs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom collect -o last-month
  loadloom collect -o shared --since 90d --anonymise")]
pub(super) struct Args {
    /// The folder to make, which `compare` and `simulate` take as a workload
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: PathBuf,

    /// How far back to go: a duration, or a date and time in UTC
    #[arg(long, value_name = "WHEN", default_value = "30d")]
    since: String,

    /// How long a stretch of jobs one query asks the database for
    #[arg(long, value_name = "DURATION", default_value = "1d")]
    slice: String,

    /// Replace the names of users, accounts, QOS, partitions, nodes, features, reservations and jobs
    #[arg(long, alias = "anonymize")]
    anonymise: bool,
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let (now, seconds) = (now(), |text| Decimal::Point.duration(text));
    let since =
        if looks_like_date(&args.since) { date(&args.since) } else { seconds(&args.since).map(|back| now - back) };
    let since = since
        .map_err(|problem| {
            Error::input(format!("--since: {}", problem.cause), "give a duration like 30d, or a date like 2026-03-01")
        })?
        .floor();
    if !(1e9..=now).contains(&since) {
        return Err(Error::input("--since is in the future, or before there was any Slurm", "give one like 30d"));
    }
    let slice = seconds(&args.slice).map_err(|problem| Error::problem(problem.within("--slice")))?.floor();
    let slices = ((now - since + 1.0) / slice).ceil();
    if slices > MAX_SLICES {
        return Err(Error::input(format!("that would be over {MAX_SLICES} queries"), "give a longer --slice"));
    }
    let request = Request { folder: &args.output, since, slice, replaces_names: args.anonymise };
    let collected = with_progress("collecting", slices as usize, |progress| collect(&request, progress))?;
    console::warn(collected.missing);
    let name = escape_controls(&args.output.display().to_string());
    console::say(format!(
        "{name}: {} of the last {}, {} pending, and {}. To replay them:\n    loadloom compare {name}",
        counted(collected.jobs, "job"),
        duration(now - since),
        count(collected.pending),
        counted(collected.nodes, "node"),
    ))
}
