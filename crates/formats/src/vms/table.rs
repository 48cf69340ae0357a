//! The long table of use: a row for each task or VM and time.

use std::collections::HashMap;
use std::sync::Arc;

use loadloom_core::{Amounts, Resource, UseStep, Workload, did_you_mean};

use super::{Vm, as_steps};
use crate::clock::Time;
use crate::cluster::MIN_SPEED;
use crate::error::quoted;
use crate::tasks::doubt_about_times;
use crate::text::dialect::Dialect;
use crate::text::lines::Lines;
use crate::text::table::{Schema, Table};
use crate::values::is_unknown;
use crate::vocabulary::{USE_ALIASES, USE_HINTS};
use crate::write::plain_text;
use crate::{Columns, Error, Format, Notes, Problem, Source, WorkloadFile};

const NAMES: [&str; 8] = ["id", "time", "used_cores", "cpu_percent", "used_memory", "cores", "memory", "speed"];
const SCHEMA: Schema = Schema {
    aliases: USE_ALIASES,
    hints: USE_HINTS,
    open: false,
    ..Schema::open(&NAMES, "time", "the time from which the row holds")
};

/// Whether a table has times and use, which no table of tasks has without their work.
pub(crate) fn is_table(preview: &str, given: &Columns) -> bool {
    let header = Dialect::sniff_with(preview, given, |name| SCHEMA.has(name)).header;
    let has = |ours| header.iter().take(1000).any(|heading| SCHEMA.may_be(heading, ours));
    has("id") && has("time") && NAMES[2..5].iter().copied().any(has)
}

/// The rows by id, in order of first appearance.
struct Rows {
    /// Until they are known, the cores of each are 0.
    owners: Vec<Vm>,
    /// Whether the samples' cores are parts of their owner's.
    are_relative: bool,
    is_dated: bool,
    notes: Notes,
}

fn read_rows(lines: &mut Lines<'_>, option: &'static str) -> Result<Rows, Error> {
    let name = lines.name();
    let mut table = Table::open(lines, &Schema { option, ..SCHEMA })?;
    let places: [_; NAMES.len()] =
        std::array::from_fn(|ours| table.columns.iter().find(|it| it.1 == ours).map(|it| it.0));
    let [id, _, used_cores, percent, used_memory, ..] = places;
    if id.is_none() || used_cores.or(percent).or(used_memory).is_none() {
        let cure = "give the columns id and time, and used_cores, cpu_percent or used_memory";
        return Err(table.fail(Problem::new("the table does not say whose use it has, or has none", cure)));
    }
    let (mut owners, mut positions, mut first) = (Vec::<(Vm, Vec<u64>)>::new(), HashMap::new(), None);
    let are_relative = used_cores.is_none();
    while table.advance()? {
        let cell = |ours: usize| places[ours].map_or("", |at| table.cell(at));
        let number = |ours: usize| {
            let text = Some(cell(ours).trim_end_matches('%').trim_end()).filter(|text| !is_unknown(text));
            let resource = if NAMES[ours].ends_with("memory") { Resource::Memory } else { Resource::Cores };
            text.map(|text| table.decimal.amount(resource, text))
                .transpose()
                .map_err(|problem| problem.within(NAMES[ours]))
        };
        let mut take = || {
            let time = Time::read(table.decimal, cell(1)).map_err(|problem| problem.within("time"))?;
            if let Some(unit) = time.epoch_unit() {
                return Err(unit.problem("time"));
            } else if first.get_or_insert(time).is_date != time.is_date {
                return Err(Problem::new(
                    "some rows have dates and some do not",
                    "use dates in every row, or seconds in every row",
                ));
            }
            let name = Some(plain_text(cell(0))).filter(|name| !name.is_empty());
            let name = name.ok_or_else(|| Problem::new("the row has no `id`", "name its task or VM"))?;
            if !positions.contains_key(name) {
                positions.insert(name.to_owned(), owners.len());
                owners.push((Vm { name: name.to_owned(), line: table.line, ..Vm::default() }, Vec::new()));
            }
            let (owner, lines) = &mut owners[positions[name]];
            let cores = if are_relative { number(3)?.map(|percent| percent / 100.0) } else { number(2)? };
            owner.samples.push(UseStep {
                from: time.seconds,
                cores: cores.unwrap_or(f64::NAN),
                memory: number(4)?.unwrap_or(f64::NAN),
            });
            lines.push(table.line);
            let most = |own: Option<f64>, stated: Option<f64>| {
                own.into_iter().chain(stated.filter(|&it| it >= MIN_SPEED)).reduce(f64::max)
            };
            owner.cores = owner.cores.max(number(5)?.unwrap_or(0.0));
            (owner.memory, owner.speed) = (most(owner.memory, number(6)?), most(owner.speed, number(7)?));
            Ok(())
        };
        take().map_err(|problem| table.with_alias(table.fail(problem)))?;
    }
    let times = || owners.iter().flat_map(|(owner, _)| &owner.samples).map(|sample| sample.from);
    let range = times().fold((f64::INFINITY, 0.0f64), |(first, last), time| (first.min(time), last.max(time)));
    if let Some(doubt) = first.filter(|first| first.is_bare).and_then(|_| doubt_about_times(range, times, "time")) {
        return Err(doubt.at(name, owners[0].0.line));
    }
    let owners = owners.into_iter().map(|(owner, lines)| in_order(owner, lines, name)).collect::<Result<_, _>>()?;
    Ok(Rows { owners, are_relative, is_dated: first.is_some_and(Time::is_dated), notes: table.notes })
}

/// Sorts the samples, which are on these `lines`. A row that is repeated counts once.
fn in_order(mut owner: Vm, lines: Vec<u64>, file: &str) -> Result<Vm, Error> {
    let mut rows = Vec::from_iter(owner.samples.drain(..).zip(lines));
    rows.sort_by(|a, b| a.0.from.total_cmp(&b.0.from));
    rows.dedup_by_key(|(sample, _)| [sample.from, sample.cores, sample.memory].map(f64::to_bits));
    if let Some(pair) = rows.windows(2).find(|pair| pair[0].0.from == pair[1].0.from) {
        let cause = format!("{} has another use at this time on line {}", quoted(&owner.name), pair[0].1);
        return Err(Problem::new(cause, "keep one of the two rows").at(file, pair[1].1));
    }
    owner.samples.extend(rows.into_iter().map(|(sample, _)| sample));
    Ok(owner)
}

fn scale(samples: &mut [UseStep], cores: f64) {
    samples
        .iter_mut()
        .filter(|it| !it.cores.is_nan())
        .for_each(|it| it.cores = (it.cores * cores).min(Amounts::limit(Resource::Cores)));
}

/// Reads the table as a workload, in which each id is a VM.
pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let Rows { mut owners, are_relative, is_dated, notes } = read_rows(lines, "--columns")?;
    for vm in &mut owners {
        if vm.cores < MIN_SPEED {
            let most = |most: f64, sample: &UseStep| most.max(sample.cores.ceil());
            vm.cores = if are_relative { 1.0 } else { vm.samples.iter().fold(1.0, most) };
        }
        scale(&mut vm.samples, if are_relative { vm.cores } else { 1.0 });
    }
    let mut file = super::finish(lines.name(), Format::Use, owners, notes)?;
    file.clock.is_dated |= is_dated;
    Ok(file)
}

/// Reads the table as the use of the tasks of `file`, and returns those with it.
pub fn read_use(source: &Source<'_>, file: &WorkloadFile) -> Result<(WorkloadFile, Notes), Error> {
    let Rows { owners, are_relative, mut notes, .. } =
        source.with_lines(&|preview| is_table(preview, source.columns()), |lines| {
            let mut rows = read_rows(lines, "")?;
            lines.warn(&mut rows.notes);
            Ok(rows)
        })?;
    let (mut workload, tasks) = (Workload::clone(&file.workload), &file.workload);
    let ids: HashMap<_, _> = tasks.ids().map(|task| (tasks.name(task), task)).collect();
    let mut is_told = false;
    for Vm { name, mut samples, line, .. } in owners {
        let unknown = || {
            let cure = did_you_mean(&name, tasks.ids().take(10_000).map(|task| tasks.name(task)));
            Problem::new(format!("the workload has no task {}", quoted(&name)), cure).at(&source.name(), line)
        };
        let &task = ids.get(&name[..]).ok_or_else(unknown)?;
        scale(&mut samples, if are_relative { tasks.shape(task).request.get(Resource::Cores) } else { 1.0 });
        as_steps(&mut samples, &tasks.constant_use(task));
        if samples.last().is_some_and(|last| last.from > tasks.work(task)) && !std::mem::replace(&mut is_told, true) {
            notes.warn(
                &source.name(),
                line,
                format!("the rows of {} go on after its work is done; such rows are ignored", quoted(&name)),
            );
        }
        workload.set_use(task, samples);
    }
    let mut file = file.clone();
    file.workload = Arc::new(workload);
    Ok((file, notes))
}
