//! `run --detach`: starts the run again in a process that has no terminal.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use loadloom_live::{Store, controller_of, latest_run};

use super::engine::own_program;
use crate::{Error, console};

/// The hidden flag of the process that does the run.
const DETACHED: &str = "--detached";

/// How often to look whether that has begun.
const LOOK_GAP: Duration = Duration::from_millis(20);

/// Returns once the run has read its input and has the `state` folder, or has ended. `arguments` are those of `run`.
pub(crate) fn detach(arguments: &[OsString], state: &Path) -> Result<u8, Error> {
    let log_of = |process: u32| state.join(format!("run-{process}.log"));
    let log = log_of(std::process::id());
    let failed = |error| Error::run(format!("{}: cannot start the run with this log: {error}", log.display()));
    let out = fs::create_dir_all(state).and_then(|()| File::create(&log)).map_err(failed)?;
    let (program, err) = (own_program()?, out.try_clone().map_err(failed)?);
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]).args(["run", DETACHED]).args(arguments).stdout(out).stderr(err);
    let mut run = command.spawn().map_err(failed)?;
    let is_recorded =
        || Store::read(state).is_ok_and(|store| store.is_some_and(|store| matches!(latest_run(&store), Ok(Some(_)))));
    while controller_of(state) != Some(run.id()) || !is_recorded() {
        if let Some(status) = run.try_wait().map_err(failed)? {
            eprint!("{}", fs::read_to_string(&log).map_err(failed)?);
            // The folder goes only if it is empty.
            let _ = fs::remove_file(&log).and_then(|()| fs::remove_dir(state));
            return Ok(status.code().map_or(1, |code| code as u8));
        }
        std::thread::sleep(LOOK_GAP);
    }
    fs::rename(&log, log_of(run.id())).map_err(failed)?;
    console::note(format!("the run goes on as process {}, and writes to {}", run.id(), log_of(run.id()).display()));
    console::note(format!("`loadloom status` shows how far it is, and `kill {}` stops it", run.id()));
    Ok(0)
}
