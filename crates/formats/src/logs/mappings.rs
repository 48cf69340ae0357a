//! Formats that are only a table with other headings. Each is an entry of [`MAPPINGS`].

use super::job::NO_RUN_TIME;
use super::log::Log;
use super::run::Run;
use crate::text::dialect::first_row;
use crate::text::lines::Lines;
use crate::text::sums::{Label, SUMS_ROW};
use crate::text::table::{Schema, Table};
use crate::values::{Decimal, date, is_unknown, looks_like_date};
use crate::{Columns, Error, Format, Problem, WorkloadFile};

/// What a column holds.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Id,
    Group,
    Kind,
    User,
    Queue,
    After,
    Command,
    Submit,
    Wait,
    Start,
    End,
    Work,
    Limit,
    Cores,
    Memory,
    MemoryPerCore,
    Gpus,
    /// The mean use of its cores, from 0 to 1.
    Load,
}

use Holds::*;

/// The headings that are read, in lower case and without separators; and what each holds, with what its numbers are
/// multiplied by. Of several for one thing, the first that has a value counts.
struct Headings(&'static [&'static str], &'static [(Holds, f64)]);

macro_rules! columns {
    ($($holds:ident $name:literal $(* $factor:expr)?,)*) => { Headings(&[$($name),*], &[$(($holds, 1.0 $(* $factor)?)),*]) };
}

struct Mapping {
    format: Format,
    columns: Headings,
    /// A table with all of these headings is of this format. Of `a|b` it needs one.
    telling: &'static [&'static str],
    /// The columns of files that are published without a header, and which of them has one of some words.
    published: Option<(&'static [&'static str], usize, &'static [&'static str])>,
    /// Cells that stand for numbers.
    words: &'static [(&'static str, f64)],
    /// What holds for all its tasks.
    spans: bool,
    is_service: bool,
}

const PLAIN: Mapping = Mapping {
    format: Format::Tasks,
    columns: columns![Id "id",],
    telling: &[],
    published: None,
    words: &[],
    spans: false,
    is_service: false,
};

#[rustfmt::skip]
const MAPPINGS: [Mapping; 4] = [
    Mapping {
        format: Format::Azure,
        columns: columns![
            Id "vmid", User "subscriptionid", Group "deploymentid", Kind "vmcategory", Submit "vmcreated",
            End "vmdeleted", Load "avgcpu" * 0.01, Cores "vmcorecount", Cores "vmcorecountbucket",
            Memory "vmmemory" * 1024.0, Memory "vmmemorybucket" * 1024.0,
        ],
        telling: &["vmid", "vmcreated", "vmdeleted", "vmcorecount|vmcorecountbucket"],
        published: Some((
            &["vmid", "subscriptionid", "deploymentid", "vmcreated", "vmdeleted", "", "avgcpu", "", "vmcategory", "vmcorecount", "vmmemory"],
            8,
            &["Interactive", "Delay-insensitive", "Unknown", "Unkown"],
        )),
        // The largest sizes of 2019, as the publishers' own analysis takes them.
        words: &[(">24", 30.0), (">64", 70.0)],
        is_service: true,
        ..PLAIN
    },
    Mapping {
        format: Format::Gwf,
        columns: columns![
            Id "jobid", Group "workflowid", After "dependencies", User "userid", Kind "executableid",
            Queue "queueid", Submit "submittime", Wait "waittime", Work "runtime", Limit "reqtime",
            Cores "nprocs", Cores "nproc", Cores "reqnprocs", MemoryPerCore "reqmemory" * 1.0 / 1024.0,
        ],
        telling: &["jobid", "submittime", "runtime", "reqnprocs"],
        spans: true,
        ..PLAIN
    },
    Mapping {
        format: Format::OpenDc,
        columns: columns![
            Id "id", After "parents", Submit "submissiontime" * 1e-3, Submit "starttime" * 1e-3,
            Work "duration" * 1e-3, End "stoptime" * 1e-3, Cores "cpucount", Memory "memcapacity",
            Gpus "gpucount",
        ],
        telling: &["id", "submissiontime|starttime", "duration|stoptime", "cpucount", "memcapacity"],
        ..PLAIN
    },
    Mapping {
        format: Format::Parallel,
        columns: columns![
            Id "seq", Start "starttime", Work "jobruntime", Work "runtime", Command "command",
        ],
        telling: &["seq", "starttime", "jobruntime|runtime", "exitval"],
        ..PLAIN
    },
];

/// A pause of so many seconds, with nothing running, parts two calls of GNU parallel in one log.
const PAUSE: f64 = 60.0;

/// A heading without its separators.
fn key(heading: &str) -> impl Iterator<Item = char> {
    heading.chars().filter(char::is_ascii_alphanumeric)
}

impl Mapping {
    fn columns(&self) -> impl Iterator<Item = (Holds, &'static str, f64)> {
        self.columns.0.iter().zip(self.columns.1).map(|(&name, &(holds, factor))| (holds, name, factor))
    }

    /// The first telling heading that `header` lacks.
    fn lacks(&self, header: &[String]) -> Option<&'static str> {
        let has = |name: &str| header.iter().take(1000).any(|heading| key(heading).eq(name.chars()));
        self.telling.iter().copied().find(|names| !names.split('|').any(has))
    }

    /// The names of the columns, if the text has no header.
    fn published(&self, preview: &str) -> Option<&'static [&'static str]> {
        let (names, at, words) = self.published?;
        words
            .iter()
            .any(|word| first_row(preview, names.len()).is_some_and(|row| row[at].eq_ignore_ascii_case(word)))
            .then_some(names)
    }

    fn number(
        &self,
        decimal: Decimal,
        text: &str,
        (holds, _, factor): (Holds, &str, f64),
    ) -> Result<Option<f64>, Problem> {
        let value = match self.words.iter().find(|(word, _)| *word == text) {
            Some(&(_, value)) => value,
            None if [Submit, Start, End].contains(&holds) && looks_like_date(text) => return date(text).map(Some),
            None => decimal.signed(text)?,
        };
        // Dividing is exact for a factor such as a thousandth, where multiplying is not.
        let value = if factor < 1.0 { value / factor.recip().round() } else { value * factor };
        Ok(Some(value).filter(|&value| value > 0.0 || value == 0.0 && holds != Cores))
    }

    /// Adds the present row. `places` has where the table has each of the columns.
    fn add(&self, table: &Table<'_, '_>, places: &[Option<usize>], log: &mut Log) -> Result<(), Problem> {
        let cells = |wanted: Holds| {
            let own = self.columns().zip(places).filter(move |(column, _)| column.0 == wanted);
            own.filter_map(|(column, &at)| Some((column, table.cell(at?)))).filter(|(_, text)| !text.is_empty())
        };
        let known = |wanted| cells(wanted).filter(|&(_, text)| text != "-1");
        let text = |wanted| known(wanted).next().map_or("", |(_, text)| text);
        let number = |wanted| {
            let read = |(column, text): (_, &str)| {
                self.number(table.decimal, text, column).map_err(|problem| problem.within(column.1))
            };
            cells(wanted).filter(|(_, text)| !is_unknown(text)).map(read).find_map(Result::transpose).transpose()
        };
        let (id, line) = (text(Id), table.line);
        if [table.cell(0), id].into_iter().any(|label| Label::of(label) == Some(Label::Total)) {
            log.notes.skip(SUMS_ROW, line);
            return Ok(());
        }
        let Some(submit) = number(Submit)?.or(number(Start)?) else {
            return log.skip(id, "a job with no submit time", line);
        };
        let Some(work) = number(Work)?.or(number(End)?.map(|end| end - submit)) else {
            return log.skip(id, NO_RUN_TIME, line);
        };
        if work < 0.0 {
            return Err(Problem::new("the task ends before it begins", "correct its times"));
        }
        let cores = number(Cores)?.unwrap_or(f64::from(self.columns().all(|column| column.0 != Cores)));
        let run = Run {
            id,
            group: text(Group),
            kind: text(Kind),
            user: text(User),
            queue: text(Queue),
            after: &text(After).replace(['[', ']', ',', '\''], " "),
            command: text(Command),
            submit,
            start: number(Start)?.or(number(Wait)?.map(|wait| submit + wait)),
            work,
            limit: number(Limit)?,
            cores,
            memory: number(Memory)?.or(number(MemoryPerCore)?.map(|mib| mib * cores)).unwrap_or(0.0),
            gpus: number(Gpus)?.unwrap_or(0.0),
            cpu_time: number(Load)?.map(|load| load * cores * work),
            spans: self.spans,
            is_service: self.is_service,
            ..Run::default()
        };
        log.add(&run, line)
    }
}

/// The format of a table that begins with `preview`, and seems to have this `header`.
pub(crate) fn detect(preview: &str, header: &[String]) -> Option<Format> {
    let is_it = |mapping: &&Mapping| mapping.lacks(header).is_none() || mapping.published(preview).is_some();
    MAPPINGS.iter().find(is_it).map(|mapping| mapping.format)
}

/// A log of GNU parallel has only starts. Its commands were all there when the call began that ran them.
fn submit_by_call(log: &mut Log) {
    log.sort();
    let (mut began, mut busy_until) = (0.0, f64::NEG_INFINITY);
    for job in log.entries.iter_mut().filter_map(|entry| entry.job.as_mut().ok()) {
        began = if job.start() > busy_until + PAUSE { job.start() } else { began };
        (job.times.submit, busy_until) = (began, busy_until.max(job.start() + job.work()));
    }
    log.sort_runs();
}

pub(crate) fn read(lines: &mut Lines<'_>, format: Format) -> Result<WorkloadFile, Error> {
    let (name, mapping) = (lines.name(), MAPPINGS.iter().find(|mapping| mapping.format == format).unwrap_or(&PLAIN));
    let is_named = !lines.columns().is_empty();
    let published = mapping.published(lines.preview()).filter(|_| !is_named).map(Columns::listed);
    let schema = Schema::open(mapping.columns.0, mapping.columns.0[0], "each task's id");
    let mut table = Table::open_with(lines, published.as_ref().unwrap_or(lines.columns()), &schema)?;
    if let Some(heading) = mapping.lacks(table.header()).filter(|_| !is_named) {
        let cause = format!("the column `{}` is missing", heading.replace('|', "` or `"));
        return Err(table.fail(Problem::new(cause, "give the file as it was written, or leave --format out")));
    }
    let places = table.places(&schema, |_| false)?;
    // GNU parallel writes a command last and as it is, tabs and all.
    let command = mapping.columns().zip(&places).find_map(|(column, &at)| at.filter(|_| column.0 == Command));
    table.free_text = command.zip(command).filter(|&(at, _)| at + 1 == table.header().len());
    let mut log = Log::new();
    (log.has_reruns, log.has_waits) = (format == Format::Parallel, format != Format::Parallel);
    while table.advance()? {
        mapping.add(&table, &places, &mut log).map_err(|problem| table.fail(problem))?;
    }
    log.notes.add(table.notes);
    if format == Format::Parallel {
        submit_by_call(&mut log);
    }
    log.into_file(name, format)
}
