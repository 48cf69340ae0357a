//! The Standard Workload Format of the Parallel Workloads Archive, and the Alea simulator's dialect of it.

use std::collections::HashSet;

use loadloom_core::{Amounts, Fallback, MAX_SECONDS, MachineSpec, Resource, Shape, Span, TaskRow};

use crate::error::quoted;
use crate::loaded::Collector;
use crate::text::lines::Lines;
use crate::values::{Decimal, plain_number};
use crate::{Error, Format, Notes, Problem, WorkloadFile};

const FIELDS: usize = 18;

/// Alea adds three fields of text, gives memory in bytes for the whole job, and fills fields 6 and 7 with constants.
const ALEA_FIELDS: usize = 21;

/// Other dialects add a few fields too. A line with more than this is no job.
const MAX_FIELDS: usize = 40;

/// Positions of fields; the format numbers them from 1.
const JOB: usize = 0;
const SUBMIT: usize = 1;
const WAIT: usize = 2;
const RUN_TIME: usize = 3;
const ALLOCATED: usize = 4;
const CPU_TIME: usize = 5;
const USED_MEMORY: usize = 6;
const REQUESTED: usize = 7;
const REQUESTED_TIME: usize = 8;
const REQUESTED_MEMORY: usize = 9;
const STATUS: usize = 10;
const USER: usize = 11;
const EXECUTABLE: usize = 13;

/// Whether a line is a job: many fields, of which the first are numbers.
pub(crate) fn is_job(line: &str) -> bool {
    line.split_ascii_whitespace().take(5).filter(|field| field.parse::<f64>().is_ok()).count() == 5
}

/// The machine's size and the log's start, as the header comments give them.
#[derive(Default)]
struct Header {
    processors: Option<f64>,
    nodes: Option<f64>,
    epoch: Option<f64>,
}

impl Header {
    fn read(&mut self, comment: &str) {
        let Some((key, value)) = comment.split_once(':') else { return };
        let size = value.split_whitespace().next().and_then(|word| Decimal::Point.amount(Resource::Cores, word).ok());
        match key.trim() {
            "MaxProcs" => self.processors = self.processors.or(size.filter(|&size| size > 0.0)),
            "MaxNodes" => self.nodes = self.nodes.or(size.filter(|&size| size > 0.0)),
            "UnixStartTime" => self.epoch = Decimal::Point.number(value.trim()).ok().filter(|&epoch| epoch > 0.0),
            _ => {}
        }
    }
}

struct Job<'a> {
    fields: [&'a str; FIELDS],
    alea: bool,
}

impl<'a> Job<'a> {
    #[inline]
    fn split(line: &'a str) -> Result<Self, Problem> {
        let (mut fields, mut count) = ([""; FIELDS], 0);
        for field in line.split_ascii_whitespace() {
            if let Some(slot) = fields.get_mut(count) {
                *slot = field;
            }
            count += 1;
        }
        if !(FIELDS..=MAX_FIELDS).contains(&count) {
            let cause = format!("the job has {count} fields, and SWF has {FIELDS}");
            return Err(Problem::new(
                cause,
                "write -1 for an unknown field; if this is the last line, the file may be cut off",
            ));
        }
        Ok(Self { fields, alea: count == ALEA_FIELDS })
    }

    /// The field's value. Any negative one means that it is unknown.
    #[inline(always)]
    fn known(&self, field: usize) -> Result<Option<f64>, Problem> {
        match self.fields[field] {
            "-1" => Ok(None),
            text => plain_number(text.as_bytes()).map_or_else(|| Self::unusual(text, field), |value| Ok(Some(value))),
        }
    }

    #[cold]
    fn unusual(text: &str, field: usize) -> Result<Option<f64>, Problem> {
        match text.parse::<f64>() {
            Ok(value) if value.is_finite() && value <= MAX_SECONDS => Ok(Some(value).filter(|&value| value >= 0.0)),
            _ => {
                let cause = format!("field {} is {}, which is not a finite number up to 1e18", field + 1, quoted(text));
                Err(Problem::new(cause, "write a number, or -1 if it is unknown"))
            }
        }
    }

    #[inline(always)]
    fn positive(&self, field: usize) -> Result<Option<f64>, Problem> {
        Ok(self.known(field)?.filter(|&value| value > 0.0))
    }

    fn label(&self, field: usize) -> &'a str {
        if self.fields[field].starts_with('-') { "" } else { self.fields[field] }
    }

    /// The task, or else why the job is no usable one.
    #[inline]
    fn task(&self) -> Result<Result<TaskRow<'a>, &'static str>, Problem> {
        self.known(JOB)?;
        let cores = self.positive(ALLOCATED)?.or(self.positive(REQUESTED)?);
        let (submit, work, cores) = match (self.known(SUBMIT)?, self.known(RUN_TIME)?, cores) {
            (None, ..) => return Ok(Err("a job with no submit time")),
            (_, None, _) => return Ok(Err("a job with no run time")),
            (.., None) => return Ok(Err("a job with no processor count")),
            (Some(submit), Some(work), Some(cores)) => (submit, work, cores),
        };
        let mib_per_unit = if self.alea { 1.0 / (1024.0 * 1024.0) } else { cores / 1024.0 };
        let memory = |field| self.positive(field).map(|value| value.map(|value| value * mib_per_unit));
        let (asked_memory, used_memory) =
            (memory(REQUESTED_MEMORY)?.unwrap_or(0.0), memory(USED_MEMORY)?.filter(|_| !self.alea));
        if cores > Amounts::limit(Resource::Cores)
            || asked_memory.max(used_memory.unwrap_or(0.0)) > Amounts::limit(Resource::Memory)
        {
            return Err(Problem::new(
                "the job has over 1e9 processors or 1e12 MiB of memory",
                "check fields 5, 7, 8 and 10",
            ));
        }
        let request = Amounts::new([
            Amounts::ticks(Resource::Cores, cores),
            Amounts::ticks(Resource::Memory, asked_memory),
            0,
            0,
        ]);
        let (limit, cpu_time) = (self.positive(REQUESTED_TIME)?, self.positive(CPU_TIME)?.filter(|_| !self.alea));
        Ok(Ok(TaskRow {
            id: self.fields[JOB],
            user: self.label(USER),
            kind: if self.alea { "" } else { self.label(EXECUTABLE) },
            submit,
            work,
            shape: Shape { request, span: Span::Any },
            estimate: limit,
            fallback: Fallback::Learned,
            time_limit: limit,
            used_cores: cpu_time.map(|seconds| cores * (seconds / work).min(1.0)),
            used_memory,
            logged_wait: self.known(WAIT)?,
            ..TaskRow::default()
        }))
    }

    /// Whether the status marks one part of a checkpointed job. Some logs use these codes for other things, so this
    /// counts only where the job number repeats.
    fn may_be_part(&self) -> bool {
        matches!(self.fields[STATUS], "2" | "3" | "4")
    }
}

/// The most cores in use at once, if the jobs ran when the log says.
pub(crate) fn peak(mut changes: Vec<(f64, f64)>) -> f64 {
    changes.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    changes.iter().fold((0.0, 0.0), |(peak, level), (_, change)| (f64::max(peak, level + change), level + change)).0
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let (mut tasks, mut notes, mut header) = (Collector::default(), Notes::default(), Header::default());
    let (mut changes, mut widest, mut numbers) = (Vec::new(), 0.0f64, None::<HashSet<String>>);
    while let Some(range) = lines.advance()? {
        let line = lines.block()[range].trim_ascii_start();
        if line.is_empty() || line.starts_with([';', '#']) {
            header.read(line.trim_start_matches([';', '#']));
            continue;
        }
        let fail = |problem| lines.fail(problem);
        let job = Job::split(line).map_err(fail)?;
        let row = match job.task().map_err(fail)? {
            Ok(row) => row,
            Err(reason) => {
                notes.skip(reason, lines.number());
                continue;
            }
        };
        if job.may_be_part()
            && numbers.get_or_insert_with(|| tasks.builder.names().map(str::to_owned).collect()).contains(row.id)
        {
            notes.skip("one part of a checkpointed job that is also listed whole", lines.number());
            continue;
        }
        if let Some(numbers) = &mut numbers {
            numbers.insert(row.id.to_owned());
        }
        tasks.push(&row, lines.number()).map_err(fail)?;
        let cores = row.shape.request.get(Resource::Cores);
        widest = widest.max(cores);
        if header.processors.is_none() {
            let start = row.submit + row.logged_wait.unwrap_or(0.0);
            changes.extend([(start, cores), (start + row.work, -cores)]);
        }
    }
    let (cores, origin) = match header {
        Header { processors: Some(cores), .. } => (cores, "the log's MaxProcs"),
        Header { nodes: Some(cores), .. } if cores >= widest => (cores, "the log's MaxNodes"),
        _ => {
            (peak(changes).max(widest).min(Amounts::limit(Resource::Cores)), "the log's peak use, as it states no size")
        }
    };
    let mut file = tasks.finish(lines.name(), Format::Swf, notes)?;
    file.clock.epoch = header.epoch;
    file.set_pool(MachineSpec::with_cores(cores), origin);
    Ok(file)
}
