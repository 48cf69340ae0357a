//! `loadloom reproduce`

use std::io::Write;
use std::path::PathBuf;

use clap::ValueHint;
use loadloom_core::did_you_mean;
use loadloom_formats::write::OutputFile;
use loadloom_report::sweep::{claims_text, paper_page, tally};
use loadloom_report::terminal;
use loadloom_study::SCHEMA;
use loadloom_study::papers::{PAPERS, Paper};
use loadloom_study::sweep::{Journal, Results};
use serde::Serialize;

use super::replay::Offering;
use super::reporting::{Reporting, make_folder};
use super::sweep::{Threads, all_completed, conduct};
use crate::Error;
use crate::console;
use crate::results::json;

/// Run a paper's experiments, and say which of its claims hold
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom reproduce
  loadloom reproduce queueing
  loadloom reproduce mipsm --workload LANL-CM5-1994-4.1-cln.swf.gz
  loadloom reproduce queueing --print mm1 > mine.toml && loadloom sweep mine.toml")]
pub(super) struct Args {
    /// The paper [default: list the papers and their studies]
    #[arg(value_parser = Offering(PAPERS.iter().map(|paper| paper.name).collect()))]
    paper: Option<String>,

    /// Print one of the paper's study files, and run nothing
    #[arg(long, value_name = "STUDY", requires = "paper", conflicts_with_all = ["out", "json", "report", "export"])]
    print: Option<String>,

    /// A real workload, for the experiment whose own log is not public [default: a generated stand-in]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "paper", conflicts_with = "print")]
    workload: Option<PathBuf>,

    /// The folder for report.html, and a folder of results for each study [default: PAPER-results]
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath, requires = "paper")]
    out: Option<PathBuf>,

    /// Print the summaries and the verdicts as JSON
    #[arg(long, requires = "paper")]
    json: bool,

    #[command(flatten)]
    threads: Threads,

    #[command(flatten)]
    reporting: Reporting,
}

#[derive(Serialize)]
struct Json<'a, S> {
    schema: u32,
    paper: &'a str,
    studies: Vec<S>,
}

fn study_names(paper: &Paper) -> impl Iterator<Item = &str> {
    paper.files.iter().map(|(name, _)| *name)
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let Some(name) = &args.paper else {
        let row = |p: &Paper| [p.name, &study_names(p).collect::<Vec<_>>().join(", "), p.title].map(str::to_owned);
        let rows = std::iter::once(["paper", "studies", ""].map(str::to_owned)).chain(PAPERS.iter().map(row));
        return console::print(terminal::table(rows.map(Vec::from), 3));
    };
    let paper = Paper::named(name).map_err(Error::problem)?;
    let Some(study) = &args.print else { return args.threads.install(|| reproduce(paper, args)) };
    match paper.files.iter().find(|(name, _)| name == study) {
        Some((_, text)) => console::print(text),
        None => Err(Error::input(format!("`{name}` has no study `{study}`"), did_you_mean(study, study_names(paper)))),
    }
}

fn reproduce(paper: &Paper, args: &Args) -> Result<(), Error> {
    let replaced = |text| Paper::with_workload(text, args.workload.as_deref()?);
    if args.workload.is_some() && paper.files.iter().all(|(_, text)| replaced(text).is_none()) {
        return Err(Error::input(
            format!("`{}` has no experiment on a real workload", paper.name),
            "leave out --workload",
        ));
    }
    // All are read first, so that a fault in the workload shows before any run.
    let read = |&(name, text): &(&'static str, &'static str)| {
        Ok((name, Paper::study((name, replaced(text).as_deref().unwrap_or(text)))?))
    };
    let studies: Vec<_> = paper.files.iter().map(read).collect::<Result<_, _>>().map_err(Error::file)?;
    let folder = args.out.clone().unwrap_or_else(|| format!("{}-results", paper.name).into());
    make_folder(&folder)?;
    let (outputs, report_path) = (args.reporting.open()?, folder.join("report.html"));
    let report = OutputFile::new(&report_path).map_err(Error::file)?;
    let run = |(name, study)| conduct(study, &folder.join(name));
    let (all, journals): (Vec<Results>, Vec<Journal>) = studies.into_iter().map(run).collect::<Result<_, _>>()?;

    let page = paper_page(paper.title, &all);
    report.write(|out| Write::write_all(out, page.html().as_bytes())).map_err(Error::output)?;
    outputs.write(|| page)?;
    journals.into_iter().for_each(Journal::remove);
    console::note(format!("the figures are in {}, and the results beside it", report_path.display()));
    if args.json {
        let studies = all.iter().map(Results::summary).collect();
        console::print(json(&Json { schema: SCHEMA, paper: paper.name, studies }))?;
    } else {
        let claims: String = all.iter().map(claims_text).collect();
        console::say(format!("{}\n\n{}\n{claims}", paper.title, tally(&all)))?;
    }
    all_completed(&all)
}
