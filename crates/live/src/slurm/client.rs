//! Slurm's own commands.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::answers::{self, Account, Node, Queued};

/// How many jobs one command names.
const BATCH: usize = 500;

/// Runs a command, and returns what it printed or what it complained of.
fn call<S: AsRef<OsStr>>(program: &str, arguments: impl IntoIterator<Item = S>) -> Result<String, String> {
    let mut command = Command::new(program);
    // These would filter the lists, or make of a job something other than one run of the command.
    let meddles = |name: &str| {
        ["SQUEUE_", "SINFO_", "SACCT_", "SCANCEL_"].iter().any(|prefix| name.starts_with(prefix))
            || ["SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_CLUSTERS"].contains(&name)
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(meddles)) {
        command.env_remove(name);
    }
    // In a group of its own, so that Ctrl-C does not cut a submission short.
    let output = command.args(arguments).stdin(Stdio::null()).process_group(0).output();
    let output = output.map_err(|error| format!("cannot run {program}: {error}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; ")),
    }
}

/// The nodes, once for each of their partitions.
pub(super) fn nodes() -> Result<Vec<Node>, String> {
    Ok(answers::nodes(&call("sinfo", ["--noheader", "--Node", "--all", "--Format", answers::NODE_FORMAT])?))
}

/// This user's jobs, by name.
pub(super) fn queue() -> Result<HashMap<String, Vec<Queued>>, String> {
    Ok(answers::queue(&call("squeue", ["--noheader", "--me", "--all", "--states=all", answers::QUEUE_FORMAT])?))
}

pub(super) fn submit(arguments: Vec<OsString>) -> Result<(), String> {
    call("sbatch", arguments).map(drop)
}

/// A job that has ended meanwhile is no fault, and one that lives on shows in the next poll.
pub(super) fn cancel(jobs: &[&str]) {
    jobs.chunks(BATCH).for_each(|jobs| drop(call("scancel", jobs)));
}

pub(super) fn accounts(jobs: &[&str]) -> Result<HashMap<String, Account>, String> {
    let format = answers::ACCOUNT_FORMAT;
    let ask =
        |jobs: &[&str]| call("sacct", ["--noheader", "--parsable2", "--noconvert", format, "-j", &jobs.join(",")]);
    Ok(answers::accounts(&jobs.chunks(BATCH).map(ask).collect::<Result<String, _>>()?))
}
