//! A sweep's runs as Slurm jobs. Each job fills a journal of its own, and these are then merged.

use std::path::Path;

use loadloom_core::{Resource, TaskRow, WorkloadBuilder};
use loadloom_formats::WorkloadFile;
use loadloom_live::{Plan, RunKey, Settings, Site, Store};
use loadloom_policies::PolicySpec;
use loadloom_report::units::counted;
use loadloom_study::sweep::{Journal, Study};

use super::engine::{Engine, own_program};
use crate::Error;
use crate::console;

/// The most jobs, unless the user asks for more.
const MOST_PARTS: usize = 200;

/// A path as one word for the shell.
fn quoted(path: &Path) -> Result<String, Error> {
    let unfit = || Error::input(format!("{}: the path is not UTF-8", path.display()), "rename it, to use Slurm");
    Ok(format!("'{}'", path.to_str().ok_or_else(unfit)?.replace('\'', r"'\''")))
}

/// Fills the journal in `folder` with the runs of `study`, which was read from `file`.
pub(crate) fn farm_out(study: &Study, file: &Path, folder: &Path, site: Site, parts: Option<u16>) -> Result<(), Error> {
    if !file.is_file() || file == Path::new("-") {
        return Err(Error::input("Slurm's nodes cannot read a study from a pipe", "put it in a file on a shared disk"));
    }
    let mut journal = Journal::open(folder, study).map_err(Error::file)?;
    let state = folder.join("slurm-state");
    if journal.resumed() == study.run_count() {
        return Ok(());
    }
    let unsound = |error| Error::run(format!("the parts make no workload, which is a bug in Loadloom: {error:?}"));
    // Every part asks for what a plain task does.
    let mut sample = WorkloadBuilder::default();
    let sample = sample.push(&TaskRow { id: "part", ..TaskRow::default() }).and_then(|_| sample.build());
    let engine = Engine::slurm(site, &WorkloadFile::generated("sweep", sample.map_err(unsound)?), None)?;
    let cores = engine.cluster.total(Resource::Cores) as usize;
    let parts = parts.map_or(cores.clamp(1, MOST_PARTS), usize::from).min(study.trial_count());
    let part_folder = |part: usize| state.join(journal.name()).join(format!("{part}-of-{parts}"));
    let folders: Vec<_> = (0..parts).map(part_folder).collect();
    let program = own_program()?.iter().map(|word| quoted(word.as_ref())).collect::<Result<Vec<_>, _>>()?;
    let (program, file, mut tasks) = (program.join(" "), quoted(file)?, WorkloadBuilder::default());
    for (part, out) in folders.iter().enumerate() {
        let command = format!("{program} sweep -j 1 --part {part} --parts {parts} --out={} -- {file}", quoted(out)?);
        let id = format!("part-{part}");
        tasks.push(&TaskRow { id: &id, kind: "sweep", command: &command, ..TaskRow::default() }).map_err(unsound)?;
    }
    let store = Store::open(&state, &|warning| console::warn([warning])).map_err(Error::live)?;
    let settings = Settings { key: RunKey::named("sweep"), retries: 1, ..Settings::default() };
    let run = store.last_run(&settings.key).map_err(Error::live)?;
    let plan =
        Plan::new(&tasks.build().map_err(unsound)?, Some(&store), run, &engine.grant(), &[]).map_err(Error::live)?;
    let mut policy = "first-fit".parse::<PolicySpec>().map_err(Error::spec)?.build(1);
    let failed = engine.execute(plan, store, policy.as_mut(), &settings)?.unfinished().count();
    if failed > 0 {
        let cause = format!("{} of the sweep failed; the same command tries again", counted(failed, "job"));
        return Err(Error::run(cause));
    }
    for part in &folders {
        Journal::open(part, study).and_then(|part| journal.absorb(part)).map_err(Error::output)?;
    }
    let missing = study.run_count() - journal.resumed();
    if missing > 0 {
        console::note(format!("Slurm brought no result for {}, which are now done here", counted(missing, "run")));
    }
    // State that stays behind does no harm.
    let _ = std::fs::remove_dir_all(state);
    Ok(())
}
