//! The commands as functions, for the Python package. Like the command line, this is no part of the library's API.
//!
//! Options come as the command line's own flags, so that each has one name, one default and one check.

mod results;
mod setup;
mod sweep;

use std::ffi::OsString;
use std::path::Path;

use clap::FromArgMatches;
use loadloom_formats::Source;
use loadloom_formats::write::OutputFile;
use loadloom_live::Interrupted;
pub use loadloom_policies::{Guest, dispatching};
pub use results::{Ranking, Record, Survey};
pub use setup::{Input, Setup};
pub use sweep::Sweep;

pub use super::console::with_warnings;
pub use super::run::set_program;
use crate::Error;

/// Is told now and then how much more is done. It may unwind to end the work.
pub type Progress<'a> = &'a (dyn Fn(usize) + Sync);

/// Runs `job` with threads that end with it, by default one for each core. The shared ones would be missing, and
/// waited for, in a forked copy of the process.
pub fn on_threads<T: Send>(threads: Option<usize>, job: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build();
    pool.map_err(|error| Error::run(format!("cannot start the threads: {error}")))?.install(job)
}

/// Reads `flags` as the command line would, after the name of the first input.
fn parse<A: clap::Args + FromArgMatches>(flags: &[OsString], input: &Source<'_>) -> Result<A, Error> {
    let input = if let Source::Path(path) = input { path.into() } else { input.name().into() };
    let arguments = flags.iter().cloned().chain(["--".into(), input]);
    let matches = A::augment_args(clap::Command::new("loadloom").no_binary_name(true)).try_get_matches_from(arguments);
    matches.and_then(|matches| A::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        Error::input(cause.split_whitespace().collect::<Vec<_>>().join(" "), "check the options")
    })
}

/// `loadloom run`, under `guest` if there is one. It leaves signals alone, and stops once `interrupted` says so.
pub fn run(
    tasks: &Input,
    cluster: Option<&Input>,
    guest: Option<Guest>,
    flags: &[OsString],
    interrupted: Interrupted,
) -> Result<Record, Error> {
    let (tasks, cluster) = setup::sources(tasks, cluster)?;
    let args = parse(flags, &tasks)?;
    let (title, scenario, run) = super::run::embedded(&args, &tasks, cluster.as_ref(), guest, interrupted)?;
    Ok(Record::new(title, scenario, run))
}

/// Writes a file, whole or not at all.
pub fn save(path: &Path, text: &str) -> Result<(), Error> {
    OutputFile::new(path).map_err(Error::file)?.write(|out| out.write_all(text.as_bytes())).map_err(Error::output)
}
