//! What `sacct` prints, in any of its forms. Each job that ran is a task, with what its steps used.

use super::columns::Field::{self, *};
use super::job::Row;
use super::rows::{Layout, UNCLEAR};
use super::{json, padded, values};
use crate::error::quoted;
use crate::logs::log::{Log, LogRow};
use crate::text::lines::Lines;
use crate::{Error, Format, Notes, Problem, WorkloadFile};

/// What a replay cannot do without, and the columns that can give it.
const NEEDED: [(&str, &[&[Field]]); 4] = [
    ("which rows are jobs", &[&[JobID], &[JobIDRaw]]),
    ("when jobs were submitted", &[&[Submit], &[Eligible]]),
    ("how long they ran", &[&[Elapsed], &[ElapsedRaw], &[Start, End]]),
    ("how many CPUs they had", &[&[NCPUS], &[AllocCPUS], &[AllocTRES], &[ReqCPUS], &[ReqTRES]]),
];

pub(super) fn check_columns(layout: &Layout) -> Result<(), Problem> {
    let is_missing = |ways: &[&[Field]]| !ways.iter().any(|way| way.iter().all(|&field| layout.has(field)));
    let (what, names): (Vec<_>, Vec<_>) =
        NEEDED.iter().filter(|(_, ways)| is_missing(ways)).map(|(what, ways)| (*what, ways[0][0].name())).unzip();
    if what.is_empty() {
        return Ok(());
    }
    let cause = format!("this dump of sacct does not say {}", what.join(", or "));
    Err(Problem::new(cause, format!("run sacct again with {} added to its --format", names.join(","))))
}

/// Adds the row of a job or a step. A job that `is_pending` has not started.
pub(super) fn add(log: &mut Log, row: &Row<'_>, layout: &Layout, is_pending: bool, line: u64) -> Result<(), Problem> {
    let id = row.either(JobID, JobIDRaw);
    if !values::is_job_id(id) {
        let cause = format!("{} is not the id of a job", quoted(id));
        return Err(Problem::new(cause, "check that the columns are named in their order"));
    }
    let (id, is_step) = id.split_once('.').map_or((id, false), |(job, _)| (job, true));
    let job = (!is_step).then(|| row.job(layout, is_pending, &mut log.labels)).transpose()?;
    log.put(LogRow { cluster: row.text(Cluster), id, line, job, node_memory: row.step_memory()? })
}

/// Reads delimited rows. Those of a dump that `is_queue` are of jobs that have not started.
pub(super) fn read_log(lines: &mut Lines<'_>, is_queue: bool) -> Result<Log, Error> {
    let (name, layout) = (lines.name(), Layout::read(lines)?);
    if !is_queue {
        check_columns(&layout).map_err(|problem| lines.fail(problem))?;
    }
    let (mut log, mut notes) = (Log::new(), Notes::default());
    layout.for_each_row(lines, &mut notes, |cells, line| add(&mut log, &Row(cells), &layout, is_queue, line))?;
    if let Some(first) = notes.skipped.iter().find(|skipped| skipped.reason == UNCLEAR && log.entries.is_empty()) {
        let cure = "run sacct again without --delimiter, and with JobName last";
        return Err(Problem::new(format!("no row can be read; this one is {UNCLEAR}"), cure).at(name, first.first_line));
    }
    log.notes.add(notes);
    log.even_clock(name).map(|()| log)
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let log = if lines.looks_like_json() {
        json::jobs(lines)?
    } else if padded::is_table(lines.preview()) {
        padded::read(lines)?
    } else {
        read_log(lines, false)?
    };
    log.into_file(lines.name(), Format::Sacct)
}
