//! Nextflow's trace file, with raw values (milliseconds and bytes) or with values for people (`1m 20s`, `14.2 MB`).

use loadloom_core::{Amounts, Fallback, Resource, Symbols, TaskRow};

use crate::loaded::{Collector, too_large};
use crate::text::lines::Lines;
use crate::text::table::{Schema, Table};
use crate::values::{Decimal, date, looks_like_date};
use crate::workflow::BYTES_PER_MIB;
use crate::{Error, Format, Problem, WorkloadFile};

pub(crate) const SCHEMA: Schema = Schema::open(
    &[
        "realtime", "task_id", "hash", "process", "name", "submit", "time", "cpus", "%cpu", "memory", "peak_rss",
        "status",
    ],
    "realtime",
    "each task's run time",
);

/// The columns that Nextflow writes with their line breaks and tabs.
const FREE_TEXT: [&str; 2] = ["script", "env"];

/// The least that a task is taken to ask for, where only its use is known.
const LEAST_CORES: f64 = 0.01;

/// A task that keeps some whole cores busy measures up to this many times as much.
const NOISE: f64 = 1.05;

/// The decimal mark of a value. Nextflow writes no thousands, and those with units each in a way of their own.
fn mark(table: Decimal, text: &str) -> Decimal {
    match (text.contains(','), text.contains('.')) {
        _ if text.ends_with(|c: char| c.is_ascii_digit()) => table,
        (true, false) => Decimal::Comma,
        (false, true) => Decimal::Point,
        _ => table,
    }
}

fn is_raw(text: &str) -> bool {
    !text.ends_with(char::is_alphabetic)
}

fn seconds(decimal: Decimal, text: &str) -> Result<f64, Problem> {
    match text {
        _ if looks_like_date(text) => date(text),
        _ if is_raw(text) => decimal.number(text).map(|milliseconds| milliseconds / 1000.0),
        _ => decimal.duration(text),
    }
}

/// Nextflow's KB, MB and GB are powers of 1024.
fn mebibytes(decimal: Decimal, text: &str) -> Result<f64, Problem> {
    let size = match text.strip_suffix('B').filter(|rest| !is_raw(rest)) {
        Some(binary) => decimal.size(binary)?,
        None if is_raw(text) => decimal.number(text)? / BYTES_PER_MIB,
        None => decimal.size(text)?,
    };
    Ok(size.min(Amounts::limit(Resource::Memory)))
}

/// The task of a row, unless it has no run time.
fn task<'a>(decimal: Decimal, cells: [&'a str; 12]) -> Result<Option<TaskRow<'a>>, Problem> {
    let read = |column: usize, read: &dyn Fn(Decimal, &str) -> Result<f64, Problem>| {
        let text = Some(cells[column]).filter(|text| !text.is_empty());
        text.map(|text| read(mark(decimal, text), text).map_err(|problem| problem.within(SCHEMA.names[column])))
            .transpose()
    };
    let Some(work) = read(0, &seconds)? else { return Ok(None) };
    let [_, id, hash, process, name, ..] = cells;
    let (limit, positive) = (read(6, &seconds)?, |value: Option<f64>| value.filter(|&value| value > 0.0));
    let cores = positive(read(7, &|decimal, text| decimal.amount(Resource::Cores, text))?);
    let percent = read(8, &|decimal, text| decimal.amount(Resource::Cores, text.trim_end_matches('%')))?;
    // What a task used stands for a request that the trace does not have.
    let (used_cores, memory, peak) =
        (percent.map(|percent| percent / 100.0), read(9, &mebibytes)?, read(10, &mebibytes)?);
    let mut row = TaskRow {
        id: [id, hash, name].into_iter().find(|text| !text.is_empty()).unwrap_or("task"),
        // A name is the process, and then the tag in brackets.
        kind: if process.is_empty() { name.split(" (").next().unwrap_or_default() } else { process },
        submit: read(5, &seconds)?.unwrap_or(f64::NAN),
        work,
        estimate: positive(limit),
        fallback: Fallback::Learned,
        time_limit: positive(limit),
        used_cores: cores.and(used_cores),
        used_memory: memory.and(peak),
        ..TaskRow::default()
    };
    let cores = cores
        .or(used_cores.map(|used| if used <= used.floor() * NOISE { used.floor() } else { used }.max(LEAST_CORES)))
        .unwrap_or(1.0);
    row.shape.request[Resource::Cores] = Amounts::ticks(Resource::Cores, cores);
    row.shape.request[Resource::Memory] = Amounts::ticks(Resource::Memory, memory.or(peak).unwrap_or(0.0));
    Ok(Some(row))
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let name = lines.name();
    let (mut table, mut tasks, mut ids) = (Table::open(lines, &SCHEMA)?, Collector::default(), Symbols::default());
    let free =
        || table.header().iter().enumerate().filter(|(_, name)| FREE_TEXT.contains(&&name[..])).map(|(at, _)| at);
    table.free_text = free().next().zip(free().next_back());
    let timed = table.columns.iter().any(|&(_, column)| SCHEMA.names[column] == "submit");
    let (mut seen, mut cached, mut began) = (Symbols::default(), Vec::new(), [None; 2]);
    while table.advance()? {
        let mut cells = [""; 12];
        table.columns.iter().for_each(|&(at, column)| {
            cells[column] = Some(table.cell(at)).filter(|&text| text != "-").unwrap_or_default()
        });
        let skipped = match task(table.decimal, cells).map_err(|problem| table.fail(problem))? {
            None => "a task with no run time",
            Some(row) if timed && row.submit.is_nan() => "a task with no submit time",
            Some(row) => {
                // A task that a later run takes from the cache has another id there, and the same hash.
                let [_, id, hash, _, own_name, .., status] = cells;
                let (mark, known) = (if hash.is_empty() { id } else { hash }, seen.count());
                let identity = format!("{mark}\n{own_name}\n{:x} {:x}", row.submit.to_bits(), row.work.to_bits());
                if !mark.is_empty() && (seen.intern(&identity).map_err(|_| table.fail(too_large()))? as usize) < known {
                    "a task that an earlier row has too"
                } else {
                    // Traces of several runs, put together, repeat their ids.
                    let known = ids.count();
                    let is_repeat = (ids.intern(row.id).map_err(|_| table.fail(too_large()))? as usize) < known;
                    let again = is_repeat.then(|| format!("{}@{}", row.id, table.line));
                    let submit = if timed { row.submit } else { 0.0 };
                    let row = TaskRow { id: again.as_deref().unwrap_or(row.id), submit, ..row };
                    let task = tasks.push(&row, table.line).map_err(|problem| table.fail(problem))?;
                    let is_cached = status.eq_ignore_ascii_case("cached");
                    cached.extend(is_cached.then_some(task));
                    let first: &mut Option<f64> = &mut began[usize::from(is_cached)];
                    *first = Some(first.map_or(submit, |first| first.min(submit)));
                    continue;
                }
            }
        };
        table.notes.skip(skipped, table.line);
    }
    // A cached task has the times of an earlier run. In this one it was there from the start.
    let start = began[0].or(began[1]).unwrap_or(0.0);
    cached.into_iter().for_each(|task| tasks.builder.set_submit(task, start));
    tasks.finish(name, Format::Nextflow, table.notes)
}
