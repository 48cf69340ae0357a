//! `loadloom sweep`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::ValueHint;
use loadloom_formats::write::OutputFile;
use loadloom_report::sweep::{assumptions, cautions, claims_text, page, text};
use loadloom_report::units::{count, counted};
use loadloom_study::sweep::{Journal, Pairs, Results, Study};

use super::reporting::{Reporting, make_folder};
use super::slurm::{On, SlurmOptions};
use crate::Error;
use crate::console;
use crate::progress::with_progress;
use crate::real::farm_out;
use crate::results::json;

/// Run a grid of policies, workloads, clusters and seeds from a study file, with confidence intervals
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom sweep examples/studies/load.toml --report load.html
  loadloom sweep examples/studies/load.toml --on slurm --partition short
  loadloom reproduce queueing --print mm1 > mine.toml && loadloom sweep mine.toml

A sweep that was interrupted goes on where it stopped when the same command is run again.")]
pub(super) struct Args {
    /// The study file
    #[arg(value_name = "STUDY.toml", value_hint = ValueHint::FilePath)]
    study: PathBuf,

    /// The folder for runs.csv, summary.csv, tests.csv and the other results [default: STUDY-results]
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: Option<PathBuf>,

    /// Print the summary as JSON
    #[arg(long)]
    json: bool,

    /// Where the runs are done; the results are the same
    #[arg(long, value_name = "WHERE", value_enum, default_value = "local")]
    on: On,

    /// How many Slurm jobs to split the runs into [default: one for each core of the partition, up to 200]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Slurm")]
    parts: Option<u16>,

    /// Do only this one of the parts, into the journal; it is what each Slurm job runs
    #[arg(long, hide = true, requires_all = ["parts", "out"])]
    part: Option<u16>,

    #[command(flatten)]
    slurm: SlurmOptions,

    #[command(flatten)]
    threads: Threads,

    #[command(flatten)]
    reporting: Reporting,
}

#[derive(clap::Args)]
pub(super) struct Threads {
    /// How many runs to do at once; results do not depend on it [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
}

impl Threads {
    /// Runs `job` with this many threads at its disposal.
    pub(super) fn install<T: Send>(&self, job: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
        let Some(threads) = self.threads else { return job() };
        crate::on_threads(Some(threads.into()), job)
    }
}

type Writer = fn(&Results, &mut dyn Write) -> io::Result<()>;

const FILES: [(&str, Writer); 9] = [
    ("runs.csv", Results::write_runs),
    ("summary.csv", Results::write_summary),
    ("summary.json", |results, out| writeln!(out, "{}", json(&results.summary()))),
    ("tests.csv", |results, out| results.write_tests(out, Pairs::Baseline)),
    ("convergence.csv", Results::write_convergence),
    ("fronts.csv", Results::write_fronts),
    ("findings.csv", Results::write_findings),
    ("timings.csv", Results::write_timings),
    ("timings.json", |results, out| writeln!(out, "{}", json(&results.timings()))),
];

pub(super) fn run(args: &Args) -> Result<(), Error> {
    args.threads.install(|| {
        let study = with_progress("checking the study", 0, |_| Study::read(&args.study)).map_err(Error::file)?;
        let stem = args.study.file_stem().filter(|stem| *stem != "-").map_or("study".into(), |s| s.to_string_lossy());
        let folder = args.out.clone().unwrap_or_else(|| format!("{stem}-results").into());
        // The folder comes first, since the report may be meant to go into it.
        make_folder(&folder)?;
        if let (Some(part), Some(parts)) = (args.part, args.parts) {
            let journal = Journal::open(&folder, &study).map_err(Error::file)?;
            return study.run_part(&journal, part.into(), parts.into()).map_err(Error::output);
        }
        let outputs = args.reporting.open()?;
        match args.slurm.site(args.on)? {
            Some(site) => farm_out(&study, &args.study, &folder, site, args.parts)?,
            None if args.parts.is_some() => return Err(Error::input("--parts is for Slurm", "add --on slurm")),
            None => {}
        }
        let (results, journal) = conduct(study, &folder)?;
        assumptions(&results).into_iter().for_each(console::note);
        outputs.write(|| page(&results))?;
        journal.remove();
        console::note(format!("the results are in {}", folder.display()));
        match args.json {
            true => console::print(json(&results.summary()))?,
            false => console::say(text(&results) + &claims_text(&results))?,
        }
        all_completed(std::slice::from_ref(&results))
    })
}

/// Runs or resumes a study, and writes its files into `folder`. The journal is to be removed when all is written.
pub(super) fn conduct(study: Study, folder: &Path) -> Result<(Results, Journal), Error> {
    console::warn(study.warnings.clone());
    make_folder(folder)?;
    let files = FILES.map(|(name, _)| OutputFile::new(&folder.join(name)));
    let files = files.into_iter().collect::<Result<Vec<_>, _>>().map_err(Error::file)?;
    let journal = Journal::open(folder, &study).map_err(Error::file)?;
    let (done, all) = (journal.resumed(), study.run_count());
    if done > 0 && done < all {
        console::note(format!("resuming, with {} of {} done", count(done), counted(all, "run")));
    }
    let results = with_progress("sweeping", all - done, |progress| study.run(&journal, progress));
    let results = results.map_err(Error::output)?;
    for (file, (_, write)) in files.iter().zip(FILES) {
        file.write(|out| write(&results, out)).map_err(Error::output)?;
    }
    console::warn(cautions(&results));
    Ok((results, journal))
}

pub(super) fn all_completed(all: &[Results]) -> Result<(), Error> {
    match all.iter().flat_map(Results::failures).count() {
        0 => Ok(()),
        failed => Err(Error::run(format!("{} failed, and the results are those of the rest", counted(failed, "run")))),
    }
}
