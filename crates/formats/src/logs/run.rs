//! A run of a job as a reader finds it, and the values that several logs write alike.

use loadloom_core::{Amounts, Fallback, MAX_SECONDS, Resource, Shape, Span};

use super::job::{Job, NO_RUN_TIME, NOT_STARTED};
use super::local_time::Times;
use super::log::{Log, LogRow};
use crate::Problem;
use crate::error::quoted;
use crate::loaded::too_large;
use crate::values::Decimal;

/// The cure for a record that lacks fields.
pub(super) const CUT_OFF: &str =
    "if this is the last line, the file may be cut off: remove the line, or copy the log again";

/// Seconds since 1970 that are past this are some smaller unit.
const LAST_DATE: f64 = 1e11;

/// Times are seconds and memory is MiB, for the whole job. Empty text is absent.
#[derive(Clone, Copy, Default)]
pub(super) struct Run<'a> {
    pub(super) id: &'a str,
    pub(super) group: &'a str,
    pub(super) kind: &'a str,
    pub(super) user: &'a str,
    pub(super) queue: &'a str,
    pub(super) account: &'a str,
    pub(super) after: &'a str,
    pub(super) command: &'a str,
    pub(super) submit: f64,
    pub(super) start: Option<f64>,
    pub(super) work: f64,
    pub(super) limit: Option<f64>,
    pub(super) cores: f64,
    pub(super) memory: f64,
    pub(super) gpus: f64,
    /// Whether it may have run on several machines.
    pub(super) spans: bool,
    pub(super) cpu_time: Option<f64>,
    pub(super) used_memory: Option<f64>,
    pub(super) priority: Option<f64>,
    pub(super) is_service: bool,
    pub(super) is_running: bool,
}

impl Log {
    pub(super) fn add(&mut self, run: &Run<'_>, line: u64) -> Result<(), Problem> {
        if run.id.is_empty() {
            return Err(Problem::new("the job has no id", "give each job one"));
        } else if ![run.submit, run.work, run.start.unwrap_or(0.0), run.limit.unwrap_or(0.0)]
            .iter()
            .all(|time| (0.0..=MAX_SECONDS).contains(time))
        {
            return Err(Problem::new("a time of the job is negative or over 1e18", "correct it"));
        } else if run.submit >= LAST_DATE {
            return Err(Problem::new(
                "the job's submit is past the year 5000",
                "write its times in the format's own unit",
            ));
        }
        let mut request = Amounts::ZERO;
        for (resource, amount) in
            [(Resource::Cores, run.cores), (Resource::Memory, run.memory), (Resource::Gpus, run.gpus)]
        {
            if !(0.0..=Amounts::limit(resource)).contains(&amount) {
                let cause = "the job's request is negative, or over 1e9 cores or GPUs or 1e12 MiB of memory";
                return Err(Problem::new(cause, "correct it"));
            }
            request[resource] = Amounts::ticks(resource, amount);
        }
        if request[Resource::Cores] == 0 {
            return self.skip(run.id, "a job with no CPUs", line);
        }
        let (positive, mut label) =
            (|value: &f64| *value > 0.0, |text| self.labels.intern(text).map_err(|_| too_large()));
        let job = Job {
            times: Times { submit: run.submit + 0.0, start: run.start, ..Times::default() },
            elapsed: Some(run.work + 0.0),
            limit: run.limit.filter(positive),
            fallback: Fallback::Learned,
            cpu_time: run.cpu_time.map(|seconds| seconds.min(run.cores * run.work)).filter(positive),
            shape: Shape { request, span: if run.spans { Span::Any } else { Span::One } },
            nodes: 1.0,
            running: run.is_running,
            is_service: run.is_service,
            priority: run.priority,
            group: label(run.group)?,
            name: label(run.kind)?,
            user: label(run.user)?,
            partition: label(run.queue)?,
            account: label(run.account)?,
            after: label(run.after)?,
            command: label(run.command)?,
            ..Job::default()
        };
        self.put(LogRow {
            cluster: "",
            id: run.id,
            line,
            job: Some(Ok(job)),
            node_memory: run.used_memory.filter(positive),
        })
    }

    /// Adds a run that a batch system has logged at its `end`. Its `work` is the system's own count, which leaves out
    /// suspensions, or else 0. A start of 0 never came.
    pub(super) fn add_ended(&mut self, run: &Run<'_>, end: f64, line: u64) -> Result<(), Problem> {
        let reason = match run.start.filter(|&start| start > 0.0) {
            None => NOT_STARTED,
            Some(start) if end <= start => NO_RUN_TIME,
            Some(_) if run.submit == 0.0 => "a job with no submit time",
            Some(start) => {
                let held = ((end - start) * 1e6).round() / 1e6;
                return self.add(&Run { work: if run.work > 0.0 { run.work.min(held) } else { held }, ..*run }, line);
            }
        };
        self.notes.skip(reason, line);
        Ok(())
    }

    /// Counts a job that is no usable task, and that another may wait for.
    pub(super) fn skip(&mut self, id: &str, reason: &'static str, line: u64) -> Result<(), Problem> {
        self.put(LogRow { cluster: "", id, line, job: Some(Err(reason)), node_memory: None })
    }
}

/// The number in the field `name`. It is 0 if the field is empty or negative, as logs write what they do not know.
pub(super) fn number(name: &str, text: &str) -> Result<f64, Problem> {
    let value = if text.is_empty() { Ok(0.0) } else { Decimal::Point.signed(text) };
    value.map(|value| value.max(0.0)).map_err(|problem| problem.within(name))
}

/// The seconds in the field `name`, which has `[[hours:]minutes:]seconds`.
pub(super) fn clock(name: &str, text: &str) -> Result<f64, Problem> {
    text.split(':').try_fold(0.0, |seconds, part| Ok(seconds * 60.0 + number(name, part)?))
}

/// The MiB in the field `name`. Its units are powers of 1,024, and `bare` is the MiB of a number without one.
pub(super) fn size(name: &str, text: &str, bare: f64) -> Result<f64, Problem> {
    let (amount, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let unit = unit.to_ascii_lowercase();
    let power = "kmgtp".find(|prefix| unit.starts_with(prefix)).map_or(0, |at| at + 1);
    let bytes = match &unit[power.min(1)..] {
        _ if unit.is_empty() => return Ok(number(name, amount)? * bare),
        "" | "b" if !amount.is_empty() => 1.0,
        // PBS counts words too.
        "w" => 8.0,
        _ => return Err(Problem::new(format!("{} is not a size", quoted(text)), "write one like 4gb").within(name)),
    };
    Ok(number(name, amount)? * bytes * (1u64 << (10 * power)) as f64 / crate::workflow::BYTES_PER_MIB)
}

/// The last value of `key` in a list such as `a=1,b=2`; empty if it has none.
pub(super) fn setting<'a>(list: &'a str, separators: &[char], key: &str) -> &'a str {
    list.rsplit(separators).find_map(|entry| entry.strip_prefix(key)?.strip_prefix('=')).unwrap_or_default()
}
