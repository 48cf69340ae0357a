//! Tables of what changes over time: machines that come and go, and prices.

use loadloom_core::{Change, Cluster, MachineChange, Series, did_you_mean};

use crate::clock::Time;
use crate::error::quoted;
use crate::text::dialect::Dialect;
use crate::text::table::{Schema, Table};
use crate::values::without_currency;
use crate::vocabulary::{EVENT_ALIASES, EVENT_HINTS, SERIES_ALIASES};
use crate::write::plain_text;
use crate::{Error, Notes, Problem, Source, WorkloadFile};

const TIME: &str = "a time on the workload's clock";

const CHANGES: Schema = Schema {
    aliases: EVENT_ALIASES,
    hints: EVENT_HINTS,
    open: false,
    ..Schema::open(&["time", "machine", "event"], "time", TIME)
};
const SERIES: Schema =
    Schema { aliases: SERIES_ALIASES, open: false, ..Schema::open(&["time", "value"], "time", TIME) };

const EVENTS: [(&str, Change); 4] =
    [("join", Change::Up), ("return", Change::Up), ("leave", Change::Leave), ("fail", Change::Fail)];

/// Reads each row with `row`, which gets its time on the workload's clock and its cells in the order of the schema. All columns are needed.
fn read<const N: usize, T>(
    source: &Source<'_>,
    schema: &Schema,
    workload: &WorkloadFile,
    row: impl Fn(f64, [&str; N], &Table<'_, '_>) -> Result<T, Problem>,
) -> Result<(Vec<T>, Notes), Error> {
    let wanted = |preview: &str| {
        let Dialect { header, .. } = Dialect::sniff(preview, |name| schema.has(name));
        schema.names.iter().all(|ours| header.iter().any(|name| schema.may_be(name, ours)))
    };
    source.with_lines(&wanted, |lines| {
        let (mut table, mut rows) = (Table::open(lines, schema)?, Vec::new());
        let found = table.places(schema, |_| true)?;
        let places: [usize; N] = std::array::from_fn(|column| found[column].unwrap_or_default());
        let mut before: Option<(Time, f64)> = None;
        while table.advance()? {
            let cells = places.map(|at| table.cell(at));
            let time = Time::read(table.decimal, cells[0]).and_then(|time| {
                let placed = workload.clock.place(time)?;
                match before.replace((time, placed)) {
                    Some((last, at)) if !last.is_dated() && time.is_dated() && placed < at => Err(Problem::new(
                        "the date is before the time above, which counts from the first submit",
                        "use dates in every row, or durations in every row",
                    )),
                    _ => Ok(placed),
                }
            });
            let time = time.map_err(|problem| problem.within("time"));
            rows.push(time.and_then(|time| row(time, cells, &table)).map_err(|problem| table.fail(problem))?);
        }
        let mut notes = table.notes;
        lines.warn(&mut notes);
        Ok((rows, notes))
    })
}

/// Reads when the machines of `cluster` join, leave, fail and return. The result is in order of time.
pub fn read_machine_changes(
    source: &Source<'_>,
    cluster: &Cluster,
    workload: &WorkloadFile,
) -> Result<(Vec<MachineChange>, Notes), Error> {
    let (mut changes, notes) = read(source, &CHANGES, workload, |time, [_, name, event], _| {
        let machine = cluster.find(plain_text(name)).ok_or_else(|| {
            let cure = did_you_mean(name, cluster.ids().take(10_000).map(|machine| cluster.name(machine)));
            Problem::new(format!("the cluster has no machine {}", quoted(name)), cure)
        })?;
        let unknown = || {
            Problem::new(
                format!("{} is not an event", quoted(event)),
                did_you_mean(event, EVENTS.map(|(word, _)| word)),
            )
        };
        let &(_, change) = EVENTS.iter().find(|(word, _)| word.eq_ignore_ascii_case(event)).ok_or_else(unknown)?;
        Ok(MachineChange { time, machine, change })
    })?;
    changes.sort_by(|a, b| a.time.total_cmp(&b.time));
    Ok((changes, notes))
}

/// Reads a price or an intensity over time. A value may be negative, as electricity prices sometimes are.
pub fn read_series(source: &Source<'_>, workload: &WorkloadFile) -> Result<(Series, Notes), Error> {
    let (rows, notes) = read(source, &SERIES, workload, |time, [_, value], table| {
        let value = table.decimal.signed(without_currency(value)).map_err(|problem| problem.within("value"))?;
        Ok((time, value, table.line))
    })?;
    let empty = || Problem::new("the series has no rows", "add a row with a time and a value").at(&source.name(), 1);
    let series = Series::new(rows.iter().map(|&(time, value, _)| (time, value)).collect()).ok_or_else(empty)?;
    // A value holds beyond the rows, but not plausibly for longer than any does between them.
    let steps = series.steps();
    let Some(step) = steps.windows(2).map(|pair| pair[1].0 - pair[0].0).reduce(f64::max) else {
        return Ok((series, notes));
    };
    let (tasks, (first, last)) = (&workload.workload, (steps[0].0, steps[steps.len() - 1].0));
    let ends = tasks.ids().filter(|&task| !tasks.is_endless(task)).map(|task| tasks.submit(task) + tasks.work(task));
    let (from, to) = (workload.clock.first_submit, ends.fold(tasks.submit_range().1, f64::max));
    let (cause, time) = match () {
        _ if last + step < from => ("the series ends long before the first submit", last),
        _ if first > to && first - step > from => ("the series begins long after the last submit", first),
        _ => return Ok((series, notes)),
    };
    let start = if workload.clock.is_dated {
        "0, which is the first submit".to_owned()
    } else {
        format!("{from}, the first submit")
    };
    let cure = format!("check its dates or times; or add a row with the value at the time {start}");
    Err(Problem::new(cause, cure).at(&source.name(), rows.iter().find(|row| row.0 == time).map(|row| row.2)))
}
