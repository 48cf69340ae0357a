//! Nextflow's trace file, with raw values (milliseconds and bytes) or with values for people (`1m 20s`, `14.2 MB`).

use loadloom_core::{Amounts, Resource, Symbols, TaskRow};

use crate::loaded::{Collector, too_large};
use crate::text::lines::Lines;
use crate::text::table::{Schema, Table};
use crate::values::{Decimal, date, looks_like_date};
use crate::workflow::BYTES_PER_MIB;
use crate::{Error, Format, Problem, WorkloadFile};

pub(crate) const SCHEMA: Schema<11> = Schema {
    names: ["realtime", "task_id", "hash", "process", "name", "submit", "time", "cpus", "%cpu", "memory", "peak_rss"],
    aliases: &[],
    required: "realtime",
    per_type: false,
    open: true,
    required_meaning: "each task's run time",
};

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
fn task<'a>(decimal: Decimal, cells: [&'a str; 11]) -> Result<Option<TaskRow<'a>>, Problem> {
    let read = |column: usize, read: &dyn Fn(Decimal, &str) -> Result<f64, Problem>| {
        let text = Some(cells[column]).filter(|text| !text.is_empty());
        text.map(|text| read(decimal, text).map_err(|problem| problem.within(SCHEMA.names[column]))).transpose()
    };
    let Some(work) = read(0, &seconds)? else { return Ok(None) };
    let [_, id, hash, process, name, ..] = cells;
    let (limit, positive) = (read(6, &seconds)?, |value: Option<f64>| value.filter(|&value| value > 0.0));
    let cores = positive(read(7, &|decimal, text| decimal.amount(Resource::Cores, text))?);
    let percent = read(8, &|decimal, text| decimal.amount(Resource::Cores, text.trim_end_matches('%')))?;
    let mut row = TaskRow {
        id: [id, hash, name].into_iter().find(|text| !text.is_empty()).unwrap_or("task"),
        // A name is the process, and then the tag in brackets.
        kind: if process.is_empty() { name.split(" (").next().unwrap_or_default() } else { process },
        submit: read(5, &seconds)?.unwrap_or(f64::NAN),
        work,
        estimate: positive(limit),
        time_limit: positive(limit),
        used_cores: percent.map(|percent| percent / 100.0),
        used_memory: read(10, &mebibytes)?,
        ..TaskRow::default()
    };
    row.shape.request[Resource::Cores] = Amounts::ticks(Resource::Cores, cores.unwrap_or(1.0));
    row.shape.request[Resource::Memory] = Amounts::ticks(Resource::Memory, read(9, &mebibytes)?.unwrap_or(0.0));
    Ok(Some(row))
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let name = lines.name();
    let (mut table, mut tasks, mut ids) = (Table::open(lines, &SCHEMA)?, Collector::default(), Symbols::default());
    let timed = table.columns.iter().any(|&(_, column)| SCHEMA.names[column] == "submit");
    while table.advance()? {
        let mut cells = [""; 11];
        table.columns.iter().for_each(|&(at, column)| {
            cells[column] = Some(table.cell(at)).filter(|&text| text != "-").unwrap_or_default()
        });
        let skipped = match task(table.decimal, cells).map_err(|problem| table.fail(problem))? {
            None => "a task with no run time",
            Some(row) if timed && row.submit.is_nan() => "a task with no submit time",
            Some(row) => {
                // Traces of several runs, put together, repeat their ids.
                let known = ids.count();
                let is_repeat = (ids.intern(row.id).map_err(|_| table.fail(too_large()))? as usize) < known;
                let again = is_repeat.then(|| format!("{}@{}", row.id, table.line));
                let row = TaskRow {
                    id: again.as_deref().unwrap_or(row.id),
                    submit: if timed { row.submit } else { 0.0 },
                    ..row
                };
                tasks.push(&row, table.line).map_err(|problem| table.fail(problem))?;
                continue;
            }
        };
        table.notes.skip(skipped, table.line);
    }
    tasks.finish(name, Format::Nextflow, table.notes, |_| None)
}
