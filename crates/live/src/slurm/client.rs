//! Slurm's own commands, and what they print. Their text formats are used, which are the same in all recent versions.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use loadloom_core::{Amounts, Resource};

use crate::Usage;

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

/// A node, as `sinfo` shows it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Node {
    pub(super) name: String,
    /// With `*` after the default one.
    pub(super) partition: String,
    /// Whether it takes new jobs.
    pub(super) open: bool,
    pub(super) has: Amounts,
    pub(super) allocated: Amounts,
}

/// The nodes, once for each of their partitions.
pub(super) fn nodes() -> Result<Vec<Node>, String> {
    let format = "NodeList:|,Partition:|,Available:|,StateLong:|,CPUsState:|,Memory:|,AllocMem:|,Gres:|,GresUsed:|";
    Ok(call("sinfo", ["--noheader", "--Node", "--all", "--Format", format])?.lines().filter_map(node).collect())
}

fn node(line: &str) -> Option<Node> {
    let [name, partition, available, state, cores, memory, taken_memory, gres, taken_gres, ..] =
        line.split('|').map(str::trim).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let amounts = |cores: &str, memory: &str, gres| {
        let mut amounts = Amounts::ZERO;
        amounts[Resource::Cores] = Amounts::ticks(Resource::Cores, cores.parse().ok()?);
        amounts[Resource::Memory] = Amounts::ticks(Resource::Memory, memory.parse().ok()?);
        amounts[Resource::Gpus] = Amounts::ticks(Resource::Gpus, gpus(gres));
        Some(amounts)
    };
    // A node that saves power (`~`, `#`, `%`, `!`) is woken by a job. Other marks mean that it cannot take one.
    let usable = ["idle", "mixed", "allocated", "completing", "planned"];
    let open = available == "up" && usable.contains(&state.trim_end_matches(['~', '#', '%', '!', '+', '-']));
    // The cores are given as allocated/idle/other/total.
    let (taken_cores, all_cores) = (cores.split('/').next()?, cores.rsplit('/').next()?);
    let (mut has, allocated) = (amounts(all_cores, memory, gres)?, amounts(taken_cores, taken_memory, taken_gres)?);
    has[Resource::Io] = Amounts::UNLIMITED;
    // 1 MiB is what Slurm assumes where the site states no memory.
    if memory == "1" {
        has[Resource::Memory] = Amounts::UNLIMITED;
    }
    Some(Node { name: name.to_owned(), partition: partition.to_owned(), open, has, allocated })
}

/// Counts the GPUs in a list such as `gpu:a100:2(IDX:0,3),mps:100`.
fn gpus(gres: &str) -> f64 {
    let bare: String = gres.split('(').map(|part| part.split_once(')').map_or(part, |(_, rest)| rest)).collect();
    bare.split(',').filter_map(|entry| entry.strip_prefix("gpu:")?.rsplit(':').next()?.parse::<f64>().ok()).sum()
}

/// A job that Slurm's controller still knows.
#[derive(Clone, Debug)]
pub(super) struct Queued {
    pub(super) id: String,
    pub(super) state: String,
}

impl Queued {
    /// Whether no process of it is left. A state that is not known here counts as alive.
    pub(super) fn is_over(&self) -> bool {
        is_final(&self.state)
    }
}

pub(super) fn is_final(state: &str) -> bool {
    ["COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE"]
        .contains(&state)
}

/// This user's jobs, by name.
pub(super) fn queue() -> Result<HashMap<String, Vec<Queued>>, String> {
    let mut jobs = HashMap::<_, Vec<_>>::new();
    for line in call("squeue", ["--noheader", "--me", "--all", "--states=all", "--format=%i|%T|%j"])?.lines() {
        if let [id, state, name] = line.splitn(3, '|').collect::<Vec<_>>()[..] {
            jobs.entry(name.to_owned()).or_default().push(Queued { id: id.to_owned(), state: state.to_owned() });
        }
    }
    Ok(jobs)
}

pub(super) fn submit(arguments: Vec<OsString>) -> Result<(), String> {
    call("sbatch", arguments).map(drop)
}

/// A job that has ended meanwhile is no fault, and one that lives on shows in the next poll.
pub(super) fn cancel(jobs: &[&str]) {
    jobs.chunks(BATCH).for_each(|jobs| drop(call("scancel", jobs)));
}

/// A job, as the accounting has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Account {
    pub(super) state: String,
    /// Whether the job and all its steps have been written up.
    pub(super) complete: bool,
    pub(super) usage: Usage,
}

pub(super) fn accounts(jobs: &[&str]) -> Result<HashMap<String, Account>, String> {
    let format = "--format=JobIDRaw,State,ElapsedRaw,TotalCPU,MaxRSS,MaxDiskRead,MaxDiskWrite";
    let ask =
        |jobs: &[&str]| call("sacct", ["--noheader", "--parsable2", "--noconvert", format, "-j", &jobs.join(",")]);
    Ok(read_accounts(&jobs.chunks(BATCH).map(ask).collect::<Result<String, _>>()?))
}

/// Times are on a job's own row. Sizes are only on the rows of its steps, which follow it, and may be empty there.
fn read_accounts(text: &str) -> HashMap<String, Account> {
    let mut accounts = HashMap::<String, Account>::new();
    for line in text.lines() {
        let [id, state, elapsed, cpu, memory, read, written] = line.split('|').collect::<Vec<_>>()[..] else {
            continue;
        };
        let state = state.split_whitespace().next().unwrap_or_default();
        let account = accounts.entry(id.split('.').next().unwrap_or(id).to_owned()).or_default();
        let usage = &mut account.usage;
        if id.contains('.') {
            account.complete &= is_final(state);
            let memory = mebibytes(memory).filter(|&memory| memory > 0.0);
            usage.memory = usage.memory.into_iter().chain(memory).reduce(f64::max);
            usage.io = [usage.io, mebibytes(read), mebibytes(written)].into_iter().flatten().reduce(|a, b| a + b);
        } else {
            (usage.seconds, usage.cpu) = (elapsed.parse().unwrap_or(0.0), seconds(cpu));
            (account.state, account.complete) = (state.to_owned(), is_final(state));
        }
    }
    accounts
}

/// Reads `[DD-][HH:]MM:SS[.mmm]`.
fn seconds(text: &str) -> Option<f64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let clock = clock.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
    Some(days.parse::<f64>().ok()? * 86_400.0 + clock)
}

/// Reads bytes, with or without a binary prefix.
fn mebibytes(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = ["", "K", "M", "G", "T", "P"].iter().position(|&prefix| prefix == &text[number.len()..])?;
    Some(number.parse::<f64>().ok()? * 1024f64.powi(power as i32 - 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_has_its_gpus_of_all_types() {
        let line = "g1|gpu*|up|mixed-|6/26/0/32|64000|8000|gpu:a100:2(S:0,1),gpu:t4:1,mps:200|gpu:a100:1(IDX:0),gpu:t4:0(IDX:N/A)|";
        let node = node(line).unwrap();
        let figures = |amounts: Amounts| [Resource::Cores, Resource::Memory, Resource::Gpus].map(|r| amounts.get(r));
        assert_eq!((figures(node.has), figures(node.allocated)), ([32.0, 64000.0, 3.0], [6.0, 8000.0, 1.0]));
        assert!(node.open);
    }

    #[test]
    fn only_a_node_that_answers_and_is_not_drained_is_open() {
        let open = |state| node(&format!("n|p|up|{state}|0/2/0/2|10|0|(null)|(null)|")).unwrap().open;
        assert!(["idle", "idle~", "allocated+"].into_iter().all(open));
        assert!(!["idle*", "drained", "draining", "down", "maint", "idle$", "reserved"].into_iter().any(open));
    }

    #[test]
    fn sizes_come_from_steps_and_may_be_missing() {
        let accounts = read_accounts(
            "7|CANCELLED by 0|3|1-01:00:01|||\n7.batch|CANCELLED|3|00:01.500|2048K|1M|1048576\n\
             8|COMPLETED|0|00:00.004|||\n8.batch|RUNNING|0|00:00:00|||\n",
        );
        // A day, an hour and a second are 90,001 s.
        let usage = Usage { seconds: 3.0, cpu: Some(90_001.0), cpu_wait: 0.0, memory: Some(2.0), io: Some(2.0) };
        assert_eq!(accounts["7"], Account { state: "CANCELLED".to_owned(), complete: true, usage });
        assert_eq!((accounts["8"].complete, accounts["8"].usage.memory), (false, None));
    }
}
