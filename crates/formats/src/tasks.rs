//! The task table.

use std::fmt::Write;

use loadloom_core::{Amounts, Constraint, MAX_MACHINES, Resource, Span, TaskId, TaskRow, Workload};

use crate::cluster::partition_names;
use crate::error::quoted;
use crate::loaded::Collector;
use crate::text::batches::{Row, for_each_row};
use crate::text::limits::{MAX_RUN_TIMES, check_memory};
use crate::text::lines::Lines;
use crate::text::table::{Schema, SumsRow, Table};
use crate::values::{Decimal, date, looks_like_date, plain_number};
use crate::write::plain_text;
use crate::{Error, Format, Problem, WorkloadFile};

macro_rules! columns {
    ($($variant:ident $name:literal)*) => {
        /// A column of the task table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Column { $($variant),* }

        /// The columns, in the order of the schema.
        pub(crate) const COLUMNS: &[Column] = &[$(Column::$variant),*];

        pub(crate) const SCHEMA: Schema<{ COLUMNS.len() }> = Schema {
            names: [$($name),*],
            aliases: &[("runtime", "work"), ("run_time", "work")],
            required: "work",
            per_type: true,
            open: false,
            required_meaning: "each task's run time in seconds",
        };
    };
}

columns! {
    Id "id" Job "job" Kind "kind" User "user" Submit "submit" Work "work" Estimate "estimate"
    Cores "cores" Memory "memory" Io "io" Gpus "gpus" Nodes "nodes" TimeLimit "time_limit"
    UsedCores "used_cores" UsedMemory "used_memory" Deadline "deadline" Priority "priority"
    After "after" Output "output" Machine "machine" Command "command" Partition "partition" LoggedWait "logged_wait"
}

/// The cells of a row that are dealt with once its task has been added.
#[derive(Default)]
struct Lists<'a> {
    after: &'a str,
    partitions: &'a str,
}

/// Reads the cells of rows.
struct Cells {
    decimal: Decimal,
    /// Whether submit times are dates, once one has been seen.
    dated: Option<bool>,
    needs_work: bool,
}

impl Cells {
    /// Reads the commonest cells, in their plainest spelling, without ceremony. Returns false for all others.
    #[inline(always)]
    fn read_plain<'a>(&self, column: Column, cells: &Row<'a>, nth: usize, row: &mut TaskRow<'a>) -> bool {
        match column {
            Column::Id => {
                row.id = plain_text(cells.text(nth));
                !row.id.is_empty()
            }
            Column::Machine => {
                row.machine = plain_text(cells.text(nth));
                true
            }
            Column::Submit if self.dated == Some(false) => {
                cells.number(nth).map(|seconds| row.submit = seconds).is_some()
            }
            Column::Work => cells.number(nth).map(|seconds| row.work = seconds).is_some(),
            Column::Cores => cells.number(nth) == Some(1.0),
            _ => false,
        }
    }

    #[inline(never)]
    fn read<'a>(
        &mut self,
        column: Column,
        text: &'a str,
        row: &mut TaskRow<'a>,
        lists: &mut Lists<'a>,
    ) -> Result<(), Problem> {
        let decimal = self.decimal;
        let ticks = |resource| decimal.amount(resource, text).map(|value| Amounts::ticks(resource, value));
        match column {
            Column::Id if text.is_empty() => return Err(Problem::new("the value is empty", "give each task an id")),
            Column::Work if text.is_empty() && !self.needs_work => {}
            Column::Work => row.work = decimal.duration(text)?,
            Column::Submit if text.is_empty() => self.clock(false, text)?,
            _ if text.is_empty() => {}
            Column::Id => row.id = plain_text(text),
            Column::Job => row.job = plain_text(text),
            Column::Kind => row.kind = plain_text(text),
            Column::User => row.user = plain_text(text),
            Column::Machine => row.machine = plain_text(text),
            Column::Command => row.command = text,
            Column::After => lists.after = plain_text(text),
            Column::Partition => lists.partitions = plain_text(text),
            Column::LoggedWait => row.logged_wait = Some(decimal.duration(text)?),
            Column::Submit => row.submit = self.submit(text)?,
            Column::Estimate => row.estimate = Some(decimal.duration(text)?),
            Column::TimeLimit if text.eq_ignore_ascii_case("unlimited") => {}
            Column::TimeLimit => row.time_limit = Some(decimal.duration(text)?),
            Column::Deadline => row.deadline = Some(decimal.duration(text)?),
            Column::Priority => row.priority = Some(decimal.signed(text)?),
            Column::Output => row.output = Some(decimal.amount(Resource::Memory, text)?),
            Column::UsedCores => row.used_cores = Some(decimal.amount(Resource::Cores, text)?),
            Column::UsedMemory => row.used_memory = Some(decimal.amount(Resource::Memory, text)?),
            Column::Memory => row.shape.request[Resource::Memory] = ticks(Resource::Memory)?,
            Column::Io => row.shape.request[Resource::Io] = ticks(Resource::Io)?,
            Column::Gpus => row.shape.request[Resource::Gpus] = ticks(Resource::Gpus)?,
            Column::Cores => match ticks(Resource::Cores)? {
                0 => {
                    return Err(Problem::new(
                        "the task asks for no cores",
                        "ask for more than 0; fractions such as 0.1 work",
                    ));
                }
                cores => row.shape.request[Resource::Cores] = cores,
            },
            Column::Nodes if text.eq_ignore_ascii_case("any") => row.shape.span = Span::Any,
            Column::Nodes => match decimal.count(text, 1, MAX_MACHINES) {
                Ok(1) => {}
                Ok(machines) => row.shape.span = Span::Exactly(machines as u32),
                Err(problem) => {
                    return Err(Problem { cure: "write a number of machines, or `any`".to_owned(), ..problem });
                }
            },
        }
        Ok(())
    }

    #[inline]
    fn submit(&mut self, text: &str) -> Result<f64, Problem> {
        let plain = plain_number(text.as_bytes()).filter(|_| self.decimal == Decimal::Point);
        let dated = plain.is_none() && looks_like_date(text);
        let seconds = if dated { date(text)? } else { plain.map_or_else(|| self.decimal.duration(text), Ok)? };
        self.clock(dated, text).map(|()| seconds)
    }

    /// Dates count from 1970, so a bare number among them would be decades early.
    #[inline]
    fn clock(&mut self, dated: bool, text: &str) -> Result<(), Problem> {
        if *self.dated.get_or_insert(dated) == dated {
            return Ok(());
        }
        let cause = format!("{} does not go with the rows above: some have dates and some do not", quoted(text));
        Err(Problem::new(cause, "use dates in every row, or seconds in every row"))
    }
}

/// Adds a task with its run times per machine type. Without a `work` column, its work is their mean.
#[inline(never)]
fn push_typed<'a>(
    tasks: &mut Collector,
    mut row: TaskRow<'_>,
    cells: impl Iterator<Item = (&'a str, &'a str)> + Clone,
    decimal: Decimal,
    has_work: bool,
    line: u64,
) -> Result<TaskId, Problem> {
    if (tasks.builder.count() + 1) * cells.size_hint().0 > MAX_RUN_TIMES {
        let cause = format!("the `work.TYPE` columns are over the limit of {MAX_RUN_TIMES} cells");
        return Err(Problem::new(cause, "split the table"));
    }
    let given = cells.filter(|(_, text)| !has_work || !text.is_empty());
    let read = |(kind, text)| decimal.duration(text).map_err(|problem| problem.within(&format!("work.{kind}")));
    let times: Vec<f64> = given.clone().map(read).collect::<Result<_, _>>()?;
    if !has_work {
        row.work = times.iter().sum::<f64>() / times.len() as f64;
    }
    let task = tasks.push(&row, line)?;
    given.zip(times).try_for_each(|((kind, _), seconds)| tasks.set_run_time(task, kind, seconds)).map(|()| task)
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    read_as(lines, &SCHEMA)
}

/// Reads a table whose `schema` may require another column than `work`, which can then be left empty.
pub(crate) fn read_as(lines: &mut Lines<'_>, schema: &Schema<{ COLUMNS.len() }>) -> Result<WorkloadFile, Error> {
    let name = lines.name();
    let mut table = Table::open(lines, schema)?;
    let mut cells = Cells { decimal: table.decimal, dated: None, needs_work: schema.required == SCHEMA.required };
    let (mut tasks, mut number, mut sums) = (Collector::default(), String::new(), SumsRow::default());
    let has_work = table.columns.iter().any(|&(_, column)| COLUMNS[column] == Column::Work);
    let (columns, typed): (Vec<Column>, _) =
        (table.columns.iter().map(|&(_, column)| COLUMNS[column]).collect(), table.typed.clone());
    let numeric = |column| [Column::Submit, Column::Work, Column::Cores].contains(&COLUMNS[column]);
    let wanted: Vec<_> = table
        .columns
        .iter()
        .map(|&(at, column)| (at, numeric(column)))
        .chain(typed.iter().map(|&(at, _)| (at, false)))
        .collect();
    for_each_row(&mut table, name, &wanted, |given| {
        let (mut row, mut lists) = (TaskRow::default(), Lists::default());
        for (nth, &column) in columns.iter().enumerate() {
            if !cells.read_plain(column, given, nth, &mut row) {
                cells.read(column, given.text(nth), &mut row, &mut lists).map_err(|problem| {
                    SumsRow::explain(given.text(0), problem.within(SCHEMA.names[column as usize]))
                })?;
            }
        }
        sums.see(row.id, given.line);
        if row.id.is_empty() {
            number.clear();
            let _ = write!(number, "{}", tasks.builder.count() + 1);
            row.id = &number;
        }
        let times = typed.iter().zip(columns.len()..).map(|((_, kind), nth)| (&kind[..], given.text(nth)));
        let task = match typed.is_empty() {
            true => tasks.push(&row, given.line)?,
            false => push_typed(&mut tasks, row, times, cells.decimal, has_work, given.line)?,
        };
        let Lists { after, partitions } = lists;
        if !partitions.is_empty() {
            tasks.builder.constrain(task, Constraint::in_partitions(partition_names(partitions)));
        }
        if after.is_empty() {
            Ok(())
        } else {
            after.split_whitespace().zip(1usize..).try_for_each(|(parent, number)| {
                // One line can have more parents than there is memory for.
                if number % (1 << 20) == 0 { check_memory() } else { Ok(()) }?;
                tasks.link(task, parent, None)
            })
        }
    })?;
    sums.warn(&mut table.notes, name, "task");
    let mut file = tasks.finish(name, Format::Tasks, table.notes, |parent| {
        let (id, size) = parent.rsplit_once(':')?;
        Some((id, cells.decimal.amount(Resource::Memory, size).ok()?))
    })?;
    if let Some(doubt) = doubt_about_clock(&file.workload).filter(|_| cells.dated == Some(false)) {
        file.notes.warn(name, None, format!("`submit` {doubt}"));
    }
    Ok(file)
}

/// Why bare submit times may not mean what they are read as.
fn doubt_about_clock(workload: &Workload) -> Option<&'static str> {
    let (first, last) = workload.submit_range();
    let has_fractions = || workload.ids().any(|task| workload.submit(task).fract() != 0.0);
    // Both ranges begin in about the year 2000.
    if first >= 1e12 && last < 4e12 {
        Some("is read as seconds, but looks like milliseconds since 1970; if it is, call the column `submit (ms)`")
    } else if first >= 36_526.0 && last < 55_000.0 && last - first < 3660.0 && has_fractions() {
        Some(
            "is read as seconds, but looks like a spreadsheet's numbers for dates; \
             if it is, format the cells as dates, or call the column `submit (days)`",
        )
    } else if workload.ids().all(|task| is_compact_date(workload.submit(task))) {
        Some("is read as seconds, but looks like dates without separators; if it is, write them like 2024-03-01 08:00")
    } else if first == 0.0 && last >= 1e9 && workload.ids().all(|task| !(1e-9..1e9).contains(&workload.submit(task))) {
        Some("is empty or 0 for some tasks, which puts them decades before the others")
    } else {
        None
    }
}

/// Whether a number reads as YYYYMMDD, with or without HHMM or HHMMSS after it.
fn is_compact_date(number: f64) -> bool {
    let is_day = |day: u64| {
        (1990..2100).contains(&(day / 10_000))
            && (1..=12).contains(&(day / 100 % 100))
            && (1..=31).contains(&(day % 100))
    };
    number.fract() == 0.0 && [1, 10_000, 1_000_000].into_iter().any(|clock| is_day(number as u64 / clock))
}
