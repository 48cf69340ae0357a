//! The task table.

mod cells;
pub(crate) mod files;
mod parents;
pub(crate) mod steps;
pub(crate) mod sweep;
mod template;
mod times;

use std::collections::HashMap;
use std::fmt::Write;

use loadloom_core::{Constraint, JobRow, MAX_COUNT, MAX_NAMED, Resource, RunDetails, Span, TaskId, TaskRow};

pub(crate) use self::cells::FALLBACKS;
pub(crate) use self::cells::switch;
use self::cells::{Cells, Rest};
use self::sweep::{Expander, Sweep};
use self::times::Doubts;
pub(crate) use self::times::{deadlines_follow_submits, doubt_about_clock, doubt_about_times};
use crate::clock::Time;
use crate::cluster::partition_names;
use crate::loaded::{Collector, too_large};
use crate::text::batches::{Row, for_each_row};
use crate::text::limits::MAX_RUN_TIMES;
use crate::text::lines::Lines;
use crate::text::sums::{Label, SUMS_ROW, Sums};
use crate::text::table::{Schema, Table};
use crate::values::is_unknown;
use crate::vocabulary::{TASK_ALIASES, TASK_HINTS};
use crate::{Error, Format, Notes, Problem, WorkloadFile};

macro_rules! columns {
    ($($variant:ident $name:literal)*) => {
        /// A column of the task table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Column { $($variant),* }

        /// The columns, in the order of the schema.
        pub(crate) const COLUMNS: &[Column] = &[$(Column::$variant),*];

        pub(crate) const SCHEMA: Schema = Schema {
            names: &[$($name),*],
            aliases: TASK_ALIASES,
            hints: TASK_HINTS,
            required: "work",
            required_meaning: "each task's run time in seconds",
            is_timed: true,
            open: false,
            option: "--columns",
        };
    };
}

columns! {
    Id "id" Job "job" Kind "kind" User "user" Submit "submit" Work "work" Estimate "estimate"
    Cores "cores" Memory "memory" Io "io" Gpus "gpus" Nodes "nodes" TimeLimit "time_limit"
    UsedCores "used_cores" UsedMemory "used_memory" Deadline "deadline" Priority "priority"
    After "after" Output "output" Machine "machine" Command "command" Partition "partition" LoggedWait "logged_wait"
    MissingEstimate "missing_estimate" Endless "endless" Start "start" End "end" Due "due" Inputs "inputs" Outputs "outputs"
    Preemptible "preemptible" Account "account" Qos "qos" FixedDuration "fixed_duration" UseSteps "use_steps"
    Budget "budget" InputSize "input_size" InputSite "input_site"
}

/// Turns rows into tasks. A row has the cells of `columns`, then those of `types` and of `resources`, and
/// then the table's first.
struct Reader<'s> {
    columns: Vec<Column>,
    types: Vec<String>,
    resources: Vec<String>,
    cells: Cells,
    /// Which of a row's cells names it.
    label: usize,
    has_times: bool,
    has_submit: bool,
    has_work: bool,
    needs_work: bool,
    tasks: Collector,
    notes: Notes,
    /// How many rows there have been.
    rows: usize,
    run_times: Vec<Option<f64>>,
    sums: Sums,
    /// The row and the line of one that is named like the sums, and may be a task.
    doubtful_total: Option<(usize, u64)>,
    /// The line and the work of a first row that is named so.
    opening_total: Option<(u64, f64)>,
    /// The line of the first task that has neither a submit nor a start, in a table of starts.
    untimed: Option<u64>,
    doubts: Doubts,
    /// Whether its tasks have details for a real run.
    has_details: bool,
    expander: Expander<'s>,
    /// The tasks that each row with placeholders has become, by its id.
    swept: HashMap<String, Vec<TaskId>>,
}

impl Reader<'_> {
    fn place(&self, column: Column) -> Option<usize> {
        self.columns.iter().position(|&own| own == column)
    }

    /// Fills `row`, whose work stays NaN if it is not known.
    #[inline(always)]
    fn parse<'a>(&mut self, given: &Row<'a>, row: &mut TaskRow<'a>, rest: &mut Rest<'a>) -> Result<(), Problem> {
        for (nth, &column) in self.columns.iter().enumerate() {
            if !self.cells.read_plain(column, given, nth, row) {
                let read = self.cells.read(column, given.text(nth), row, rest);
                read.map_err(|problem| problem.within(SCHEMA.names[column as usize]))?;
            }
        }
        if !self.types.is_empty() {
            self.read_run_times(given, row)?;
        }
        if !self.resources.is_empty() {
            self.read_resources(given, row)?;
        }
        if self.has_times { self.read_times(row, rest) } else { Ok(()) }
    }

    #[inline(never)]
    fn read_times(&mut self, row: &mut TaskRow<'_>, Rest { times, .. }: &mut Rest<'_>) -> Result<(), Problem> {
        times.lacks_submit |= self.cells.has_start && !self.has_submit;
        if let Some(start) = times.start.filter(|_| times.lacks_submit) {
            row.submit = self.cells.submit_at(start).map_err(|problem| problem.within("start"))?;
        }
        self.doubts.note(times, row.work);
        times.apply(Time { seconds: row.submit, ..self.cells.first_submit.unwrap_or_default() }, row)
    }

    /// Reads the run times per machine type. Without a `work`, the task's work is their mean.
    #[inline(never)]
    fn read_run_times(&mut self, given: &Row<'_>, row: &mut TaskRow<'_>) -> Result<(), Problem> {
        if self.rows * self.types.len() > MAX_RUN_TIMES {
            let cause = format!("the `work.TYPE` columns are over the limit of {MAX_RUN_TIMES} cells");
            return Err(Problem::new(cause, "split the table"));
        }
        self.run_times.clear();
        for (kind, nth) in self.types.iter().zip(self.columns.len()..) {
            let time = Some(given.text(nth)).filter(|text| !is_unknown(text)).map(|it| self.cells.decimal.duration(it));
            self.run_times.push(time.transpose().map_err(|problem| problem.within(&format!("work.{kind}")))?);
        }
        if row.work.is_nan() && self.run_times.iter().any(Option::is_some) {
            if let Some(at) = self.run_times.iter().position(Option::is_none) {
                let problem =
                    Problem::new("the value is empty or unknown", "write a run time, or give the task a `work`");
                return Err(problem.within(&format!("work.{}", self.types[at])));
            }
            row.work = self.run_times.iter().flatten().sum::<f64>() / self.types.len() as f64;
        }
        Ok(())
    }

    #[inline(never)]
    fn read_resources(&mut self, given: &Row<'_>, row: &mut TaskRow<'_>) -> Result<(), Problem> {
        for (name, nth) in self.resources.iter().zip(self.columns.len() + self.types.len()..) {
            let within = |problem: Problem| problem.within(&format!("resource.{name}"));
            let text = Some(given.text(nth)).filter(|text| !is_unknown(text));
            let count =
                text.map_or(Ok(0), |text| self.cells.decimal.count(text, 0, MAX_COUNT.into())).map_err(within)?;
            if let Span::Exactly(nodes) = row.shape.span
                && !count.is_multiple_of(nodes as usize)
            {
                let cause = format!("{count} cannot be shared evenly among {nodes} `nodes`");
                return Err(within(Problem::new(cause, "write what the task needs on all its machines together")));
            }
            if count > 0 {
                let cause = || format!("the tasks ask for more than {MAX_NAMED} named resources");
                let resource = self.tasks.builder.resource_names().add(name);
                let resource =
                    resource.ok_or_else(|| within(Problem::new(cause(), "keep those that can run short")))?;
                row.shape.request.set(resource, count as u64);
            }
        }
        Ok(())
    }

    /// Whether a row that is named like one of sums holds them. `work` is its work, if all its cells could be read.
    #[cold]
    fn is_summary(&mut self, label: Label, given: &Row<'_>, work: Option<f64>) -> bool {
        let cell = |column| self.place(column).map_or("", |nth| given.text(nth));
        if !cell(Column::After).is_empty() || !cell(Column::Command).is_empty() {
            return false;
        }
        let is_named = !given.text(self.label).is_empty();
        let Some(work) =
            work.or_else(|| self.cells.decimal.duration(cell(Column::Work)).ok()).filter(|it| !it.is_nan())
        else {
            return label == Label::Total;
        };
        // An empty first cell is nothing unusual, unless it is the id.
        let found = (is_named || self.place(Column::Id).is_some()) && self.sums.is_summary(label, work);
        if self.rows == 1 && label == Label::Total {
            self.opening_total = Some((given.line, work));
        } else if !found && label == Label::Total && self.sums.could_be_sum(work) {
            self.doubtful_total = Some((self.rows, given.line));
        }
        found
    }

    /// `number` is room for the id of a row that has none.
    #[inline(always)]
    fn take(&mut self, given: &Row<'_>, number: &mut String) -> Result<(), Problem> {
        self.rows += 1;
        let (mut row, mut rest) = (TaskRow { work: f64::NAN, ..TaskRow::default() }, Rest::default());
        let parsed = self.parse(given, &mut row, &mut rest);
        if let Some(label) = Label::of(given.text(self.label))
            && self.is_summary(label, given, parsed.is_ok().then_some(row.work))
        {
            self.notes.skip(SUMS_ROW, given.line);
            return Ok(());
        }
        parsed?;
        if row.id.is_empty() {
            number.clear();
            let _ = write!(number, "{}", self.rows);
            row.id = number;
        }
        if row.work.is_nan() {
            if self.needs_work && !row.endless {
                self.notes.skip("a task with no run time", given.line);
                self.tasks.leave_out(row.id, given.line);
                return Ok(());
            }
            row.work = 0.0;
        }
        if rest.times.lacks_submit && rest.times.start.is_none() {
            if row.work == 0.0 && self.needs_work && !row.endless {
                self.notes.skip("a task that never started", given.line);
                return Ok(());
            }
            self.untimed.get_or_insert(given.line);
        }
        self.sums.add(row.work);
        if self.has_details {
            return self.add_commands(given, &row, &rest);
        }
        let task = add(&mut self.tasks, &row, given.line, &rest, self.types.iter().zip(&self.run_times))?;
        if rest.after.is_empty() {
            return Ok(());
        }
        rest.after.split_whitespace().try_for_each(|parent| self.tasks.link(task, parent, None))
    }

    /// Adds the tasks of a row that can have files and placeholders.
    #[inline(never)]
    fn add_commands(&mut self, given: &Row<'_>, row: &TaskRow<'_>, rest: &Rest<'_>) -> Result<(), Problem> {
        let details = RunDetails {
            inputs: files::patterns(rest.inputs).map_err(|problem| problem.within("inputs"))?,
            outputs: files::patterns(rest.outputs).map_err(|problem| problem.within("outputs"))?,
            swept: Vec::new(),
            states_cores: self.place(Column::Cores).is_some_and(|nth| !given.text(nth).is_empty()),
        };
        self.expander.expand(row, rest.after, &details, |instance| {
            let own = instance.row(row);
            let task = add(&mut self.tasks, &own, given.line, rest, self.types.iter().zip(&self.run_times))?;
            if own.id != row.id {
                self.swept.entry(row.id.to_owned()).or_default().push(task);
            }
            self.tasks.builder.set_run_details(task, instance.details);
            instance.after.iter().try_for_each(|parent| self.tasks.link(task, parent, None))
        })
    }

    fn finish(self, name: &str, mut notes: Notes) -> Result<WorkloadFile, Error> {
        if let Some((_, line)) = self.doubtful_total.filter(|&(row, _)| row == self.rows) {
            let cause = "the last row is named like the sums, and its run time is not the sum of those above";
            return Err(Problem::new(cause, "remove it if it holds sums, or give the task another name").at(name, line));
        }
        if let Some((line, _)) = self.opening_total.filter(|&(_, work)| self.sums.is_half(work)) {
            let cause = "the first row is named like the sums, and its run time is the sum of those below";
            return Err(Problem::new(cause, "remove it, or give the task another name").at(name, line));
        }
        if let Some(line) = self.untimed.filter(|_| self.cells.first_submit.is_some_and(Time::is_dated)) {
            let cure = "give it one or remove it; or, for all tasks to come at once, give --columns ignore=start";
            return Err(
                Problem::new("the task has no submit time and no start, and others have dates", cure).at(name, line)
            );
        }
        let has_limits = self.place(Column::TimeLimit).is_some();
        notes.add(self.notes);
        let Cells { decimal, first_submit, .. } = self.cells;
        self.expander.finish().map_err(|problem| problem.at(name, None))?;
        let mut file = self.tasks.finish_with(
            name,
            Format::Tasks,
            notes,
            |parent| {
                let (id, size) = parent.rsplit_once(':')?;
                Some((id, decimal.amount(Resource::Memory, size).ok()?))
            },
            |tasks, named| parents::implied(tasks, named, &self.swept),
        )?;
        let column = if self.has_submit { "submit" } else { "start" };
        let doubt = first_submit.filter(|first| first.is_bare).and_then(|_| doubt_about_clock(&file.workload, column));
        if let Some(problem) = doubt {
            return Err(file.fail(file.workload.arrivals().next(), problem));
        }
        if let Some(problem) = self.doubts.problem(&file.workload) {
            return Err(file.fail(file.workload.ids().next(), problem));
        }
        if let Some(warning) = has_limits.then(|| times::doubt_about_limits(&file.workload)).flatten() {
            file.notes.warn(name, None, warning);
        }
        file.clock.is_dated |= first_submit.is_some_and(|first| first.is_date);
        file.notes.work_is_mean = !self.has_work && !self.types.is_empty();
        Ok(file)
    }
}

/// Adds a task, but for its parents.
#[inline(always)]
fn add<'a>(
    tasks: &mut Collector,
    row: &TaskRow<'_>,
    line: u64,
    rest: &Rest<'_>,
    run_times: impl Iterator<Item = (&'a String, &'a Option<f64>)>,
) -> Result<TaskId, Problem> {
    let task = tasks.push(row, line)?;
    for (kind, seconds) in run_times {
        seconds.map_or(Ok(()), |seconds| tasks.set_run_time(task, kind, seconds))?;
    }
    if !rest.use_steps.is_empty() {
        tasks.set_use(task, &steps::read(rest.use_steps, row).map_err(|problem| problem.within("use_steps"))?)?;
    }
    if !rest.partitions.is_empty() {
        tasks.builder.constrain(task, Constraint::in_partitions(partition_names(rest.partitions)));
    }
    if !rest.account.is_empty() || !rest.qos.is_empty() {
        let job = JobRow { account: rest.account, qos: rest.qos, ..JobRow::default() };
        tasks.builder.set_job(task, &job).map_err(|_| too_large())?;
    }
    Ok(task)
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    read_as(lines, &SCHEMA, &Sweep::default())
}

/// Reads a table whose `schema` may require another column than `work`, which can then be left empty.
pub(crate) fn read_as(lines: &mut Lines<'_>, schema: &Schema, sweep: &Sweep) -> Result<WorkloadFile, Error> {
    let name = lines.name();
    let mut table = Table::open(lines, schema)?;
    let columns: Vec<Column> = table.columns.iter().map(|&(_, column)| COLUMNS[column]).collect();
    let numeric = |column| [Column::Submit, Column::Work, Column::Cores].contains(&COLUMNS[column]);
    let wanted = table.columns.iter().map(|&(at, column)| (at, numeric(column)));
    let mut wanted: Vec<_> =
        wanted.chain(table.typed.iter().chain(&table.resources).map(|&(at, _)| (at, false))).collect();
    let label = columns.iter().position(|&column| column == Column::Id);
    let label = label.or_else(|| wanted.iter().position(|&(at, _)| at == 0)).unwrap_or(wanted.len());
    wanted.extend((label == wanted.len()).then_some((0, false)));
    let has = |column| columns.contains(&column);
    let (has_files, needs_work) = (has(Column::Inputs) || has(Column::Outputs), schema.required == SCHEMA.required);
    if has_files && !has(Column::Command) {
        table.notes.warn(name, 1, "`inputs` and `outputs` are the files of a `command`, and are ignored without one");
    }
    let mut reader = Reader {
        types: table.typed.iter().map(|(_, kind)| kind.clone()).collect(),
        resources: table.resources.iter().map(|(_, name)| name.clone()).collect(),
        cells: Cells { decimal: table.decimal, first_submit: None, has_start: has(Column::Start) },
        label,
        has_times: [Column::Start, Column::Due, Column::Deadline].into_iter().any(has),
        has_submit: has(Column::Submit),
        has_work: has(Column::Work),
        needs_work,
        has_details: !needs_work || has_files && has(Column::Command),
        expander: Expander::new(sweep),
        swept: HashMap::new(),
        tasks: Collector::default(),
        notes: Notes::default(),
        rows: 0,
        run_times: Vec::new(),
        sums: Sums::default(),
        doubtful_total: None,
        opening_total: None,
        untimed: None,
        doubts: Doubts::default(),
        columns,
    };
    let mut number = String::new();
    let read = for_each_row(&mut table, name, &wanted, |given| reader.take(given, &mut number));
    read.and_then(|()| reader.finish(name, std::mem::take(&mut table.notes))).map_err(|error| table.with_alias(error))
}
