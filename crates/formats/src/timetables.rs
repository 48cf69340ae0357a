//! Tables of what changes over time: machines that come and go, and prices.

use loadloom_core::{Change, Cluster, MachineChange, Series, did_you_mean};

use crate::error::quoted;
use crate::text::dialect::Dialect;
use crate::text::table::{Schema, Table};
use crate::write::plain_text;
use crate::{Error, Notes, Problem, Source};

const fn schema<const N: usize>(
    names: [&'static str; N],
    aliases: &'static [(&'static str, &'static str)],
) -> Schema<N> {
    Schema {
        names,
        aliases,
        required: "time",
        per_type: false,
        open: false,
        required_meaning: "a time on the workload's clock",
    }
}

const CHANGES: Schema<3> = schema(["time", "machine", "event"], &[]);
const SERIES: Schema<2> = schema(["time", "value"], &[("price", "value"), ("intensity", "value")]);

const EVENTS: [(&str, Change); 4] =
    [("join", Change::Up), ("return", Change::Up), ("leave", Change::Leave), ("fail", Change::Fail)];

/// Reads each row with `row`, which gets its time and its cells in the order of the schema. All columns are needed.
fn read<const N: usize, T>(
    source: &Source<'_>,
    schema: &Schema<N>,
    row: impl Fn(f64, [&str; N], &Table<'_, '_>) -> Result<T, Problem>,
) -> Result<(Vec<T>, Notes), Error> {
    let wanted = |preview: &str| {
        let Dialect { header, .. } = Dialect::sniff(preview, |name| schema.has(name));
        header.iter().filter(|name| schema.has(name)).count() == N
    };
    source.with_lines(&wanted, |lines| {
        let (mut table, mut rows) = (Table::open(lines, schema)?, Vec::new());
        let mut places = [0; N];
        for (column, (place, name)) in places.iter_mut().zip(schema.names).enumerate() {
            let missing = || {
                Problem::new(
                    format!("the column `{name}` is missing"),
                    format!("the columns are {}", schema.names.join(", ")),
                )
            };
            *place = table.columns.iter().find(|found| found.1 == column).ok_or_else(|| table.fail(missing()))?.0;
        }
        while table.advance()? {
            let cells = places.map(|at| table.cell(at));
            let time = table.decimal.time(cells[0]).map_err(|problem| problem.within("time"));
            rows.push(time.and_then(|time| row(time, cells, &table)).map_err(|problem| table.fail(problem))?);
        }
        let mut notes = table.notes;
        lines.warn(&mut notes);
        Ok((rows, notes))
    })
}

/// Reads when the machines of `cluster` join, leave, fail and return. The result is in order of time.
pub fn read_machine_changes(source: &Source<'_>, cluster: &Cluster) -> Result<(Vec<MachineChange>, Notes), Error> {
    let (mut changes, notes) = read(source, &CHANGES, |time, [_, name, event], _| {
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
pub fn read_series(source: &Source<'_>) -> Result<(Series, Notes), Error> {
    let (steps, notes) = read(source, &SERIES, |time, [_, value], table| {
        Ok((time, table.decimal.signed(value).map_err(|p| p.within("value"))?))
    })?;
    let empty = || Problem::new("the series has no rows", "add a row with a time and a value").at(&source.name(), 1);
    Ok((Series::new(steps).ok_or_else(empty)?, notes))
}
