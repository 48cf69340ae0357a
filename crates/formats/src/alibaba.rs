//! `batch_task.csv` of Alibaba's 2018 cluster trace, in which a task's name holds its dependencies.

use std::collections::{HashMap, HashSet};

use loadloom_core::{Amounts, Fallback, MachineSpec, Resource, Span, Symbols, TaskRow};

use crate::loaded::Collector;
use crate::text::dialect::Dialect;
use crate::text::lines::Lines;
use crate::text::table::{Schema, Table};
use crate::values::Decimal;
use crate::{Columns, Error, Format, Notes, Problem, WorkloadFile};

/// In the order of the published file, which has no header.
const NAMES: [&str; 9] =
    ["task_name", "instance_num", "job_name", "task_type", "status", "start_time", "end_time", "plan_cpu", "plan_mem"];

const SCHEMA: Schema = Schema {
    aliases: &[("instance_num", "instnum")],
    ..Schema::open(&NAMES, "task_name", "each task's name, like M3_1_2")
};

const OPTIONAL: [&str; 3] = ["task_type", "status", "plan_mem"];

/// The trace cuts names at this length, so the last number of such a name may be half of one.
const CUT_AT: usize = 50;

/// The trace gives memory in percent of a machine's, whose size it hides. It is taken as 100 GiB.
const MIB_PER_PERCENT: f64 = 1024.0;

pub(crate) fn detect(preview: &str, given: &Columns) -> bool {
    let has_header = || {
        let Dialect { header, .. } = Dialect::sniff_with(preview, given, |name| SCHEMA.has(name));
        ["task_name", "job_name", "plan_cpu"].iter().all(|name| header.iter().any(|own| own == name))
    };
    is_bare(preview) || has_header()
}

/// Whether the text begins with a row of the published file.
fn is_bare(preview: &str) -> bool {
    let cells: Vec<&str> = preview.trim_start().lines().next().unwrap_or_default().split(',').take(10).collect();
    matches!(cells[..], [_, _, job, _, _, start, _, _, _] if job.starts_with("j_") && start.parse::<f64>().is_ok())
}

/// A usable row. The texts are numbers in a list of symbols.
struct Row {
    job: u32,
    name: u32,
    kind: u32,
    spans: bool,
    start: f64,
    work: f64,
    cores: f64,
    memory: f64,
    line: u64,
}

/// The row, or else why it is no usable task.
fn row(
    cells: [&str; 9],
    decimal: Decimal,
    line: u64,
    texts: &mut Symbols,
) -> Result<Result<Row, &'static str>, Problem> {
    // Zero is a time outside the trace, and -1 an invalid amount.
    let known = |column: usize| match cells[column] {
        "" => Ok(None),
        text if text.starts_with('-') => decimal.signed(text).map(|_| None),
        text => decimal.number(text).map(|value| Some(value).filter(|&value| value > 0.0)),
    };
    let known = |column: usize| known(column).map_err(|problem| problem.within(SCHEMA.names[column]));
    let (start, end, instances, percent) = match (known(5)?, known(6)?, known(1)?, known(7)?) {
        (Some(start), Some(end), Some(instances), Some(percent)) if end >= start => (start, end, instances, percent),
        (Some(start), Some(end), ..) if end >= start => return Ok(Err("a task with no request for cores")),
        _ => return Ok(Err("a task with no run time")),
    };
    let cores = instances * percent / 100.0;
    let memory = instances * known(8)?.filter(|&percent| percent <= 100.0).unwrap_or(0.0) * MIB_PER_PERCENT;
    if !(1e-9..=Amounts::limit(Resource::Cores)).contains(&cores) || memory > Amounts::limit(Resource::Memory) {
        return Err(Problem::new(
            "the task's request is out of range",
            "check `instance_num`, `plan_cpu` and `plan_mem`",
        ));
    }
    let [name, _, job, kind, ..] = cells;
    if name.is_empty() || job.is_empty() {
        return Err(Problem::new("the task has no `task_name` or no `job_name`", "give it both"));
    }
    let mut symbol = |text| texts.intern(text).map_err(|_| Problem::new("there are over 4 GiB of names", "split it"));
    let (job, name, kind) = (symbol(job)?, symbol(name)?, symbol(kind)?);
    Ok(Ok(Row { job, name, kind, spans: instances > 1.0, start, work: end - start, cores, memory, line }))
}

/// The numbers in a name such as `M5_3_4`: the task's own, and then its parents'. Other names have none.
fn numbers(name: &str) -> impl Iterator<Item = u32> {
    let whole = if name.len() == CUT_AT { name.rsplit_once('_').map_or(name, |(whole, _)| whole) } else { name };
    let mut parts = whole.split('_');
    let own = parts.next().and_then(|first| first.trim_start_matches(char::is_alphabetic).parse().ok());
    own.into_iter().chain(parts.filter(move |_| own.is_some()).filter_map(|part| part.parse().ok()))
}

/// Whether `edges`, each from a parent to a child and in order, form a cycle among `tasks` tasks.
fn has_cycle(tasks: usize, edges: &[(usize, usize)]) -> bool {
    let mut unmet = vec![0; tasks];
    edges.iter().for_each(|&(_, child)| unmet[child] += 1);
    let mut free: Vec<usize> = (0..tasks).filter(|&task| unmet[task] == 0).collect();
    while let Some(task) = free.pop() {
        let from = edges.partition_point(|edge| edge.0 < task);
        for &(_, child) in edges[from..].iter().take_while(|edge| edge.0 == task) {
            unmet[child] -= 1;
            free.extend((unmet[child] == 0).then_some(child));
        }
    }
    unmet.iter().any(|&count| count > 0)
}

/// The line of the first of some rows, and how many there are.
#[derive(Default)]
struct Count(Option<(u64, usize)>);

impl Count {
    fn add(&mut self, line: u64) {
        self.0.get_or_insert((line, 0)).1 += 1;
    }
}

struct Jobs<'a> {
    texts: &'a Symbols,
    tasks: Collector,
    notes: Notes,
    cut_names: Count,
    absent_parents: Count,
    /// When cores were taken and given back, as logged.
    changes: Vec<(f64, f64)>,
}

impl Jobs<'_> {
    fn add(&mut self, job: &[Row]) -> Result<(), (Problem, u64)> {
        let (texts, mut names) = (self.texts, HashSet::new());
        let (rows, repeats): (Vec<&Row>, Vec<&Row>) = job.iter().partition(|row| names.insert(row.name));
        repeats.iter().for_each(|row| self.notes.skip("a repeat of a task of its job", row.line));
        let numbered = rows.iter().enumerate().filter_map(|(at, row)| Some((numbers(texts.get(row.name)).next()?, at)));
        let (places, mut edges): (HashMap<u32, usize>, _) = (numbered.rev().collect(), Vec::new());
        for (child, row) in rows.iter().enumerate() {
            let name = texts.get(row.name);
            if name.len() == CUT_AT && numbers(name).next().is_some() {
                self.cut_names.add(row.line);
            }
            for parent in numbers(name).skip(1) {
                match places.get(&parent) {
                    Some(&parent) => edges.push((parent, child)),
                    None => self.absent_parents.add(row.line),
                }
            }
        }
        edges.sort_unstable();
        if has_cycle(rows.len(), &edges) {
            rows.iter().for_each(|row| self.notes.skip("a task of a job whose dependencies form a cycle", row.line));
            return Ok(());
        }
        let submit = rows.iter().map(|row| row.start).fold(f64::INFINITY, f64::min);
        let ids: Vec<String> =
            rows.iter().map(|row| format!("{}.{}", texts.get(row.job), texts.get(row.name))).collect();
        let mut added = Vec::with_capacity(rows.len());
        for (row, id) in rows.iter().zip(&ids) {
            let (job, kind) = (texts.get(row.job), texts.get(row.kind));
            let mut task =
                TaskRow { id, job, kind, submit, work: row.work, fallback: Fallback::Learned, ..TaskRow::default() };
            task.shape.request[Resource::Cores] = Amounts::ticks(Resource::Cores, row.cores);
            task.shape.request[Resource::Memory] = Amounts::ticks(Resource::Memory, row.memory);
            task.shape.span = if row.spans { Span::Any } else { Span::One };
            added.push(self.tasks.push(&task, row.line).map_err(|problem| (problem, row.line))?);
            // A task that takes no time needs its cores all the same.
            self.changes.extend([(row.start, row.cores), (row.start + row.work.max(0.5), -row.cores)]);
        }
        edges.into_iter().try_for_each(|(parent, child)| {
            self.tasks.link(added[child], &ids[parent], None).map_err(|problem| (problem, rows[child].line))
        })
    }
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let (file, published) = (lines.name(), Columns::listed(SCHEMA.names));
    let given = if lines.columns().is_empty() && is_bare(lines.preview()) { &published } else { lines.columns() };
    let mut table = Table::open_with(lines, given, &SCHEMA)?;
    let places = table.places(&SCHEMA, |name| !OPTIONAL.contains(&name))?;
    let (mut texts, mut rows) = (Symbols::default(), Vec::new());
    while table.advance()? {
        let cells = std::array::from_fn(|column| places[column].map_or("", |at| table.cell(at)));
        match row(cells, table.decimal, table.line, &mut texts).map_err(|problem| table.fail(problem))? {
            Ok(row) => rows.push(row),
            Err(reason) => table.notes.skip(reason, table.line),
        }
    }
    rows.sort_by_key(|row| row.job);
    let (tasks, cut_names, absent_parents, changes) = Default::default();
    let mut jobs = Jobs { texts: &texts, tasks, notes: table.notes, cut_names, absent_parents, changes };
    for job in rows.chunk_by(|a, b| a.job == b.job) {
        jobs.add(job).map_err(|(problem, line)| problem.at(file, line))?;
    }
    drop(rows);
    for (Count(found), what) in [
        (
            jobs.cut_names,
            "name(s), the first here, are cut at 50 characters; their last part is ignored, and parents may be missing",
        ),
        (jobs.absent_parents, "dependencies, the first here, are on tasks that are absent or skipped, and are ignored"),
    ] {
        found.inspect(|(line, count)| jobs.notes.warn(file, *line, format!("{count} {what}")));
    }
    let cores = crate::swf::peak(jobs.changes).ceil().min(Amounts::limit(Resource::Cores));
    let mut read = jobs.tasks.finish(file, Format::Alibaba2018, jobs.notes)?;
    read.set_pool(MachineSpec::with_cores(cores), "the trace's peak use, as it states no size");
    Ok(read)
}
