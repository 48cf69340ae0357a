//! What Slurm's commands and our jobs print. Slurm's text formats are used, which change less than its JSON.
//!
//! A fuzz target includes this file, so it uses nothing of the crate but [`Usage`].

use std::collections::HashMap;

use loadloom_core::{Amounts, Resource};

use crate::Usage;

/// Reads an amount or a time. Rust would also take `nan`, `inf` and `-1`, which would spoil every sum and the history.
fn figure(text: &str) -> Option<f64> {
    text.parse().ok().filter(|figure| (0.0..=1e18).contains(figure))
}

/// The value of `key` on a line of `scontrol`. The first counts, since free text comes last.
fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_whitespace().find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}

/// A node, as `scontrol` shows it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Node {
    pub(super) name: String,
    pub(super) partitions: Vec<String>,
    /// Whether it takes new jobs from anyone.
    pub(super) open: bool,
    /// Without what is set aside for the system.
    pub(super) has: Amounts,
    pub(super) allocated: Amounts,
}

pub(super) fn nodes(text: &str) -> Vec<Node> {
    text.lines().filter_map(node).collect()
}

fn node(line: &str) -> Option<Node> {
    let number = |key| field(line, key).and_then(figure);
    let amounts = |cores: f64, memory: f64, gres| {
        let mut amounts = Amounts::ZERO;
        let gpus = gpus(field(line, gres).unwrap_or_default());
        for (resource, value) in [(Resource::Cores, cores), (Resource::Memory, memory), (Resource::Gpus, gpus)] {
            amounts[resource] = Amounts::ticks(resource, value.clamp(0.0, Amounts::limit(resource)));
        }
        amounts
    };
    // A node that saves power is woken by a job.
    let usable = ["IDLE", "MIXED", "ALLOCATED", "COMPLETING", "PLANNED", "CLOUD", "DYNAMIC", "DYNAMIC_NORM"];
    let open = field(line, "State")?.split('+').all(|state| usable.contains(&state) || state.starts_with("POWER"));
    let set_aside = number("CoreSpecCount").unwrap_or(0.0) * number("ThreadsPerCore").unwrap_or(1.0);
    let (cores, memory) = (number("CPUEfctv").or(number("CPUTot").map(|all| all - set_aside))?, number("RealMemory")?);
    let mut has = amounts(cores, memory - number("MemSpecLimit").unwrap_or(0.0), "Gres");
    has[Resource::Io] = Amounts::UNLIMITED;
    // 1 MiB is what Slurm assumes where the site states no memory.
    if memory == 1.0 {
        has[Resource::Memory] = Amounts::UNLIMITED;
    }
    Some(Node {
        name: field(line, "NodeName")?.to_owned(),
        partitions: field(line, "Partitions")?.split(',').map(str::to_owned).collect(),
        open,
        has,
        allocated: amounts(number("CPUAlloc")?, number("AllocMem")?, "GresUsed"),
    })
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Partition {
    pub(super) name: String,
    pub(super) is_default: bool,
    /// The seconds that a job may ask for.
    pub(super) max_time: Option<f64>,
    /// Those of a job that asks for none.
    pub(super) default_time: Option<f64>,
    pub(super) has_default_memory: bool,
}

pub(super) fn partitions(text: &str) -> Vec<Partition> {
    let partition = |line| {
        let [max_time, default_time] = ["MaxTime", "DefaultTime"].map(|key| field(line, key).and_then(seconds));
        let is_set = |key| field(line, key).and_then(figure).is_some_and(|memory| memory > 0.0);
        Some(Partition {
            name: field(line, "PartitionName")?.to_owned(),
            is_default: field(line, "Default") == Some("YES"),
            max_time,
            default_time: default_time.or(max_time),
            has_default_memory: ["DefMemPerCPU", "DefMemPerNode", "DefMemPerGPU"].into_iter().any(is_set),
        })
    };
    text.lines().filter_map(partition).collect()
}

/// Whether Slurm allocates memory, and has no default for it.
pub(super) fn default_memory_is_all(config: &str) -> bool {
    let pairs =
        || config.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| (key.trim(), value.trim()));
    pairs().any(|(key, value)| key == "SelectTypeParameters" && value.contains("MEMORY"))
        && !pairs().any(|(key, value)| key.starts_with("DefMemPer") && figure(value).is_some_and(|value| value > 0.0))
}

/// The id in what `sbatch --parsable` prints, after whatever a site's wrapper does.
pub(super) fn submitted(text: &str) -> Option<String> {
    let id = text.lines().last()?.split(';').next()?.trim();
    id.parse::<u64>().is_ok().then(|| id.to_owned())
}

/// Counts the GPUs in a list such as `gpu:a100:2(IDX:0,3),mps:100`.
fn gpus(gres: &str) -> f64 {
    let bare: String = gres.split('(').map(|part| part.split_once(')').map_or(part, |(_, rest)| rest)).collect();
    bare.split(',').filter_map(|entry| figure(entry.strip_prefix("gpu:")?.rsplit(':').next()?)).sum()
}

/// A job that Slurm's controller still knows.
#[derive(Clone, Debug)]
pub(super) struct Queued {
    /// `7`, or `7_3` in an array.
    pub(super) id: String,
    pub(super) state: String,
    /// Why it is pending.
    pub(super) reason: String,
    pub(super) time_limit: Option<f64>,
    pub(super) comment: String,
}

/// Whether no process of a job is left. A state that is not known here counts as alive.
pub(super) fn is_final(state: &str) -> bool {
    ["COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE"]
        .contains(&state)
}

pub(super) const QUEUE_FORMAT: &str = "--format=%i|%T|%l|%r|%k";

pub(super) fn queue(text: &str) -> Vec<Queued> {
    let job = |line: &str| {
        let [id, state, limit, reason, comment] =
            line.splitn(5, '|').map(str::to_owned).collect::<Vec<_>>().try_into().ok()?;
        Some(Queued { id, state, reason, time_limit: seconds(&limit), comment })
    };
    text.lines().filter_map(job).collect()
}

/// A job, as the accounting has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Account {
    pub(super) state: String,
    /// Whether the job and all its steps have been written up.
    pub(super) complete: bool,
    /// The seconds for which it was suspended.
    pub(super) suspended: f64,
    pub(super) usage: Usage,
}

pub(super) const ACCOUNT_FORMAT: &str =
    "--format=JobID,State,ElapsedRaw,Suspended,TotalCPU,MaxRSS,MaxDiskRead,MaxDiskWrite";

/// Times are on a job's own row. Sizes are only on the rows of its steps, which follow it, and may be empty there.
pub(super) fn accounts(text: &str) -> HashMap<String, Account> {
    let mut accounts = HashMap::<String, Account>::new();
    for line in text.lines() {
        let [id, state, elapsed, suspended, cpu, memory, read, written] = line.split('|').collect::<Vec<_>>()[..]
        else {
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
            account.suspended = seconds(suspended).unwrap_or(0.0);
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
#[derive(Clone, Debug, Default)]
pub(super) struct Notes {
    /// The inbox from which it was taken.
    pub(super) inbox: Option<String>,
    pub(super) job: Option<String>,
    /// Seconds since 1970, on the node's clock.
    pub(super) began: Option<f64>,
    /// Whether the job had run other tickets before.
    pub(super) is_later: bool,
    /// The job's nodes, with its cores on each.
    pub(super) nodes: Vec<(String, f64)>,
    /// Seconds on a core of the command, and of the processes that it has waited for.
    pub(super) cpu: Option<f64>,
    /// The exit code, and when.
    pub(super) ended: Option<(i32, f64)>,
    /// Whether the command left processes in the background.
    pub(super) unwaited: bool,
    /// Whether it has run past its time limit.
    pub(super) overdue: bool,
    /// Whether the job has been told to end.
    pub(super) signalled: bool,
}

/// Pairs nodes with a list of cores such as `2,4(x3)`.
fn with_cores(nodes: &[&str], list: &str) -> Vec<(String, f64)> {
    let repeated = |entry: &str| {
        let (cores, count) = entry.trim_end_matches(')').split_once("(x").unwrap_or((entry, "1"));
        std::iter::repeat_n(figure(cores).unwrap_or(1.0), count.parse().unwrap_or(1))
    };
    nodes.iter().map(|&node| node.to_owned()).zip(list.split(',').flat_map(repeated)).collect()
}

/// A last line without its end is still being written, and does not count.
pub(super) fn notes(text: &str) -> Notes {
    // A `date` without %N prints it as it stands.
    let time = |text: &str| figure(text.trim_end_matches(['%', 'N']));
    // The shell's `times` prints `1m2.5s`, with the decimal mark of the locale.
    let spent = |text: &str| seconds(&text.trim_end_matches('s').replace('m', ":").replace(',', "."));
    let mut notes = Notes::default();
    for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [":", inbox, ..] => notes.inbox = Some(inbox.to_owned()),
            ["began", job, at, ref more @ ..] => {
                (notes.job, notes.began) = (Some(job.to_owned()), time(at));
                if let [earlier, cores, nodes @ ..] = more {
                    (notes.is_later, notes.nodes) = (*earlier != "0", with_cores(nodes, cores));
                }
            }
            ["cpu", user, system] => notes.cpu = spent(user).zip(spent(system)).map(|(user, system)| user + system),
            ["ended", code, at] => notes.ended = code.parse().ok().zip(time(at)),
            ["unwaited"] => notes.unwaited = true,
            ["overdue"] => notes.overdue = notes.ended.is_none(),
            ["signalled"] => notes.signalled = true,
            _ => {}
        }
    }
    notes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node_with(fields: &str) -> Node {
        let rest = "CPUAlloc=6 CPUTot=32 RealMemory=64000 AllocMem=8000 State=IDLE ThreadsPerCore=2 Partitions=a,b";
        node(&format!("NodeName=g1 {fields} {rest} Reason=State=DOWN")).unwrap()
    }

    fn figures(amounts: Amounts) -> [f64; 3] {
        [Resource::Cores, Resource::Memory, Resource::Gpus].map(|resource| amounts.get(resource))
    }

    #[test]
    fn a_node_has_its_gpus_of_all_types_and_not_what_is_set_aside() {
        let node = node_with("Gres=gpu:a100:2(S:0,1),gpu:t4:1,mps:200 GresUsed=gpu:a100:1(IDX:0),gpu:t4:0(IDX:N/A)");
        assert_eq!((figures(node.has), figures(node.allocated)), ([32.0, 64000.0, 3.0], [6.0, 8000.0, 1.0]));
        assert_eq!(figures(node_with("CoreSpecCount=2 MemSpecLimit=4000").has), [28.0, 60000.0, 0.0]);
        assert_eq!(figures(node_with("CPUEfctv=30 CoreSpecCount=1").has)[0], 30.0);
    }

    #[test]
    fn only_a_node_that_answers_and_is_not_drained_is_open() {
        let open = |state| node_with(&format!("State={state}")).open;
        assert!(["IDLE", "IDLE+CLOUD+POWERED_DOWN", "MIXED+COMPLETING"].into_iter().all(open));
        assert!(!["IDLE+NOT_RESPONDING", "IDLE*", "MIXED+DRAIN", "DOWN", "IDLE+RESERVED"].into_iter().any(open));
    }

    #[test]
    fn a_ticket_tells_where_its_job_ran_and_takes_no_command_for_a_note() {
        let notes =
            notes(": box ; ll_command='ended 0 1'\nbegan 7_2 5.5 3 2,4(x2) a b c\ncpu 1m0,5s 0m2.000s\nended 0 9");
        assert_eq!(notes.nodes, [("a".into(), 2.0), ("b".into(), 4.0), ("c".into(), 4.0)]);
        assert_eq!((notes.inbox.as_deref(), notes.job.as_deref()), (Some("box"), Some("7_2")));
        assert_eq!((notes.is_later, notes.cpu, notes.ended), (true, Some(62.5), None));
    }

    #[test]
    fn sizes_come_from_steps_and_may_be_missing() {
        let accounts = accounts(
            "7|CANCELLED by 0|3|00:01:00|1-01:00:01|||\n7.batch|CANCELLED|3||00:01.500|2048K|1M|1048576\n\
             8|COMPLETED|0||00:00.004|||\n8.batch|RUNNING|0||00:00:00|||\n",
        );
        // A day, an hour and a second are 90,001 s.
        let usage = Usage { seconds: 3.0, cpu: Some(90_001.0), cpu_wait: 0.0, memory: Some(2.0), io: Some(2.0) };
        assert_eq!(accounts["7"], Account { state: "CANCELLED".to_owned(), complete: true, suspended: 60.0, usage });
        assert_eq!((accounts["8"].complete, accounts["8"].usage.memory), (false, None));
    }

    #[test]
    fn what_is_no_figure_is_unknown() {
        for odd in ["nan", "inf", "1e999", "-1", "INVALID"] {
            let text = format!("7|FAILED|{odd}||{odd}|||\n7.batch|FAILED|0||0|{odd}|{odd}|{odd}\n");
            assert_eq!(accounts(&text)["7"].usage, Usage::default(), "{odd}");
            let notes = notes(&format!("began 7 {odd}\nended 0 {odd}\n"));
            assert_eq!((notes.began, notes.ended), (None, None), "{odd}");
        }
    }
}
