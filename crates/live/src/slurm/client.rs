//! Slurm's own commands, and the pace at which its controller is asked.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::answers::{self, Account, Node, Partition, Queued};

/// How many jobs one command names.
const BATCH: usize = 500;

/// The time that a query to the controller uses up, and how many may come at once after a quiet while.
const QUERY_PERIOD: Duration = Duration::from_millis(1500);
const BURST: u32 = 8;

/// How many queries [`queue`] and [`nodes`] each make, as `sdiag` counts them, and how many [`unpin`] does.
pub(super) const LISTING_COST: u32 = 2;
pub(super) const UNPIN_COST: u32 = 3;

/// The time up to which queries have been paid for.
pub(super) struct Pace(pub(super) Instant);

impl Pace {
    /// Whether so many queries may be made now. If so, they are counted.
    pub(super) fn allows(&mut self, queries: u32) -> bool {
        let paid = self.0.max(Instant::now()) + QUERY_PERIOD * queries;
        let allowed = paid <= Instant::now() + QUERY_PERIOD * BURST;
        self.0 = if allowed { paid } else { self.0 };
        allowed
    }
}

/// Runs a command, and returns what it printed or what it complained of.
fn call<S: AsRef<OsStr>>(program: &str, arguments: impl IntoIterator<Item = S>) -> Result<String, String> {
    // In a group of its own, so that Ctrl-C does not cut a submission short.
    output(Command::new(program).args(arguments).process_group(0))
}

/// The same for a command that only reads. It takes times in UTC, and prints them in seconds since 1970.
pub fn ask_slurm(program: &str, arguments: &[&str]) -> Result<String, String> {
    output(Command::new(program).args(arguments).env("TZ", "UTC").env("SLURM_TIME_FORMAT", "%s"))
}

fn output(command: &mut Command) -> Result<String, String> {
    // These would filter the lists, or make of a job something other than one run of the script.
    let meddles = |name: &str| {
        ["SQUEUE_", "SCONTROL_", "SACCT_", "SCANCEL_"].iter().any(|prefix| name.starts_with(prefix))
            || ["SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_CLUSTERS"].contains(&name)
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(meddles)) {
        command.env_remove(name);
    }
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; ")),
    }
}

fn show(what: &str) -> Result<String, String> {
    call("scontrol", ["--oneliner", "--details", "--all", "show", what])
}

pub(super) fn nodes() -> Result<Vec<Node>, String> {
    Ok(answers::nodes(&show("nodes")?))
}

pub(super) fn partitions() -> Result<Vec<Partition>, String> {
    Ok(answers::partitions(&show("partitions")?))
}

/// Whether a job that asks for no memory is given all of its node's, where its partition has no default.
pub(super) fn default_memory_is_all() -> Result<bool, String> {
    Ok(answers::default_memory_is_all(&call("scontrol", ["show", "config"])?))
}

/// This user's jobs.
pub(super) fn queue() -> Result<Vec<Queued>, String> {
    let options = ["--noheader", "--me", "--all", "--array", "--states=all", answers::QUEUE_FORMAT];
    Ok(answers::queue(&call("squeue", options)?))
}

/// Returns the job's id.
pub(super) fn submit(arguments: Vec<OsString>) -> Result<Option<String>, String> {
    Ok(answers::submitted(&call("sbatch", arguments)?))
}

/// Lets Slurm choose the nodes of a pending job, which keeps its place. For a job that has started, nothing changes.
pub(super) fn unpin(job: &str) -> Result<(), String> {
    call("scontrol", ["update", &format!("JobId={job}"), "ReqNodeList="]).map(drop)
}

/// A job that has ended meanwhile is no fault, and one that lives on shows in the next poll.
pub(super) fn cancel(jobs: &[&str]) {
    jobs.chunks(BATCH).for_each(|jobs| drop(call("scancel", jobs)));
}

/// This asks the accounting's database, and not the controller.
pub(super) fn accounts(jobs: &[&str]) -> Result<HashMap<String, Account>, String> {
    let format = answers::ACCOUNT_FORMAT;
    let ask =
        |jobs: &[&str]| call("sacct", ["--noheader", "--parsable2", "--noconvert", format, "-j", &jobs.join(",")]);
    Ok(answers::accounts(&jobs.chunks(BATCH).map(ask).collect::<Result<String, _>>()?))
}
