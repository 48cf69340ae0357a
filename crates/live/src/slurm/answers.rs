//! What Slurm's commands and our jobs print. Slurm's text formats are used, which are the same in all recent versions.
//!
//! A fuzz target includes this file, so it uses nothing of the crate but [`Usage`].

use std::collections::HashMap;

use loadloom_core::{Amounts, Resource};

use crate::Usage;

/// Reads an amount or a time. Rust would also take `nan`, `inf` and `-1`, which would spoil every sum and the history.
fn figure(text: &str) -> Option<f64> {
    text.parse().ok().filter(|figure| (0.0..=1e18).contains(figure))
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

pub(super) const NODE_FORMAT: &str =
    "NodeList:|,Partition:|,Available:|,StateLong:|,CPUsState:|,Memory:|,AllocMem:|,Gres:|,GresUsed:|";

pub(super) fn nodes(text: &str) -> Vec<Node> {
    text.lines().filter_map(node).collect()
}

fn node(line: &str) -> Option<Node> {
    let [name, partition, available, state, cores, memory, taken_memory, gres, taken_gres, ..] =
        line.split('|').map(str::trim).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let amounts = |cores: &str, memory: &str, gres| {
        let mut amounts = Amounts::ZERO;
        let stated =
            [(Resource::Cores, figure(cores)?), (Resource::Memory, figure(memory)?), (Resource::Gpus, gpus(gres))];
        for (resource, value) in stated {
            amounts[resource] = Amounts::ticks(resource, value.min(Amounts::limit(resource)));
        }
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
    bare.split(',').filter_map(|entry| figure(entry.strip_prefix("gpu:")?.rsplit(':').next()?)).sum()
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

pub(super) const QUEUE_FORMAT: &str = "--format=%i|%T|%j";

/// The jobs, by name.
pub(super) fn queue(text: &str) -> HashMap<String, Vec<Queued>> {
    let mut jobs = HashMap::<_, Vec<_>>::new();
    for line in text.lines() {
        if let [id, state, name] = line.splitn(3, '|').collect::<Vec<_>>()[..] {
            jobs.entry(name.to_owned()).or_default().push(Queued { id: id.to_owned(), state: state.to_owned() });
        }
    }
    jobs
}

/// A job, as the accounting has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Account {
    pub(super) state: String,
    /// Whether the job and all its steps have been written up.
    pub(super) complete: bool,
    pub(super) usage: Usage,
}

pub(super) const ACCOUNT_FORMAT: &str = "--format=JobIDRaw,State,ElapsedRaw,TotalCPU,MaxRSS,MaxDiskRead,MaxDiskWrite";

/// Times are on a job's own row. Sizes are only on the rows of its steps, which follow it, and may be empty there.
pub(super) fn accounts(text: &str) -> HashMap<String, Account> {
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
            (usage.seconds, usage.cpu) = (figure(elapsed).unwrap_or(0.0), seconds(cpu));
            (account.state, account.complete) = (state.to_owned(), is_final(state));
        }
    }
    accounts
}

/// Reads `[DD-][HH:]MM:SS[.mmm]`.
fn seconds(text: &str) -> Option<f64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let clock = clock.splitn(3, ':').try_fold(0.0, |sum, part| Some(sum * 60.0 + figure(part)?))?;
    Some(figure(days)? * 86_400.0 + clock)
}

/// Reads bytes, with or without a binary prefix.
fn mebibytes(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = ["", "K", "M", "G", "T", "P"].iter().position(|&prefix| prefix == &text[number.len()..])?;
    Some(figure(number)? * 1024f64.powi(power as i32 - 2))
}

/// What a job has written in its ticket.
#[derive(Debug, Default)]
pub(super) struct Notes {
    pub(super) job: Option<String>,
    /// Seconds since 1970, on the node's clock.
    pub(super) began: Option<f64>,
    /// The exit code, and when.
    pub(super) ended: Option<(i32, f64)>,
    /// Whether the command left processes in the background.
    pub(super) unwaited: bool,
}

/// A last line without its end is still being written, and does not count.
pub(super) fn notes(text: &str) -> Notes {
    // A `date` without %N prints it as it stands.
    let time = |text: &str| figure(text.trim_end_matches(['%', 'N']));
    let mut notes = Notes::default();
    for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["began", job, at] => (notes.job, notes.began) = (Some(job.to_owned()), time(at)),
            ["unwaited"] => notes.unwaited = true,
            ["ended", code, at] => notes.ended = code.parse().ok().zip(time(at)),
            _ => {}
        }
    }
    notes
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
        let accounts = accounts(
            "7|CANCELLED by 0|3|1-01:00:01|||\n7.batch|CANCELLED|3|00:01.500|2048K|1M|1048576\n\
             8|COMPLETED|0|00:00.004|||\n8.batch|RUNNING|0|00:00:00|||\n",
        );
        // A day, an hour and a second are 90,001 s.
        let usage = Usage { seconds: 3.0, cpu: Some(90_001.0), cpu_wait: 0.0, memory: Some(2.0), io: Some(2.0) };
        assert_eq!(accounts["7"], Account { state: "CANCELLED".to_owned(), complete: true, usage });
        assert_eq!((accounts["8"].complete, accounts["8"].usage.memory), (false, None));
    }

    #[test]
    fn what_is_no_figure_is_unknown() {
        for odd in ["nan", "inf", "1e999", "-1", "INVALID"] {
            let text = format!("7|FAILED|{odd}|{odd}|||\n7.batch|FAILED|0|0|{odd}|{odd}|{odd}\n");
            assert_eq!(accounts(&text)["7"].usage, Usage::default(), "{odd}");
            let notes = notes(&format!("began 7 {odd}\nended 0 {odd}\n"));
            assert_eq!((notes.began, notes.ended), (None, None), "{odd}");
        }
    }
}
