//! The events of tasks in Google's cluster traces: `task_events` of 2011, and `instance_events` of 2019.

use loadloom_core::Symbols;

use super::job::NOT_STARTED;
use super::log::Log;
use super::run::Run;
use crate::error::quoted;
use crate::loaded::too_large;
use crate::text::dialect::first_row;
use crate::text::json;
use crate::text::lines::Lines;
use crate::text::table::{Schema, Table};
use crate::values::{Decimal, is_unknown};
use crate::{Columns, Error, Format, Problem, WorkloadFile};

/// The columns of 2019, by their names there.
const NAMES: [&str; 9] =
    ["time", "type", "collection_id", "instance_index", "cpus", "memory", "priority", "user", "collection_type"];

/// The first so many of those are needed.
const NEEDED: usize = 5;

const SCHEMA: Schema = Schema {
    aliases: &[
        ("time", "timestamp"),
        ("type", "eventtype"),
        ("collection_id", "jobid"),
        ("instance_index", "taskindex"),
        ("cpus", "resourcerequestcpus cpurequest requestedcpu resourcerequestforcpucores cpu"),
        ("memory", "resourcerequestmemory memoryrequest requestedmemory resourcerequestforram memrequest ram"),
        ("user", "username"),
    ],
    ..Schema::open(&NAMES, "time", "each event's microseconds")
};

/// The columns of the files of 2011, which have no header.
const PUBLISHED: [&str; 13] =
    ["time", "", "collection_id", "instance_index", "", "type", "user", "", "priority", "cpus", "memory", "", ""];

/// The types of events, by their numbers in 2019. Those of 2011 lack the second and the third.
const TYPES: [&str; 11] = [
    "SUBMIT",
    "QUEUE",
    "ENABLE",
    "SCHEDULE",
    "EVICT",
    "FAIL",
    "FINISH",
    "KILL",
    "LOST",
    "UPDATE_PENDING",
    "UPDATE_RUNNING",
];
const ENABLE: usize = 2;
const SCHEDULE: usize = 3;
const ENDS: std::ops::RangeInclusive<usize> = 4..=8;

/// An event after the trace has a time of 2^63 - 1.
const AFTER_THE_TRACE: f64 = 9e18;

/// Requests are parts of the largest machine, whose size the traces hide. It is taken to have a core and this many MiB.
const LARGEST_MEMORY: f64 = 1024.0;

/// What stands for a request of no CPU, which some tasks have.
const LEAST_CORES: f64 = 1e-6;

fn is_published(preview: &str) -> bool {
    first_row(preview, PUBLISHED.len()).is_some_and(|cells| {
        let is_number = |at: usize| cells[at].parse::<f64>().is_ok();
        [0, 2, 3, 5, 8].into_iter().all(is_number) && cells[1].len() <= 1 && cells[5].len() == 1 && !is_number(6)
    })
}

/// The trace that a table is of, if it begins with `preview` and seems to have this `header`.
pub(crate) fn detect(preview: &str, header: &[String]) -> Option<Format> {
    let has = |ours: &&str| header.iter().take(100).any(|heading| SCHEMA.may_be(heading, ours));
    match NAMES[..4].iter().all(has) {
        true if header.iter().any(|name| name.starts_with("collection")) => Some(Format::Google2019),
        has_header => (has_header || is_published(preview)).then_some(Format::Google2011),
    }
}

struct Event {
    task: u32,
    user: u32,
    /// In microseconds.
    time: f64,
    /// Its place in [`TYPES`].
    kind: usize,
    request: Option<[f64; 2]>,
    priority: Option<f64>,
    is_reservation: bool,
    line: u64,
}

struct Events {
    format: Format,
    texts: Symbols,
    all: Vec<Event>,
}

impl Events {
    fn add(&mut self, cells: [&str; NAMES.len()], decimal: Decimal, line: u64) -> Result<(), Problem> {
        let number = |at: usize| decimal.signed(cells[at]).map_err(|problem| problem.within(NAMES[at]));
        let known = |at: usize| (!is_unknown(cells[at])).then(|| number(at)).transpose();
        let [_, kind, job, index, _, _, _, user, collection] = cells;
        // A data frame writes whole numbers with a point once their column has a gap.
        let [kind, job, index, collection] = [kind, job, index, collection].map(|text| text.trim_end_matches(".0"));
        let numbered = kind.parse::<u8>().ok().map(usize::from);
        let numbered = numbered.map(|kind| if kind > 0 && self.format == Format::Google2011 { kind + 2 } else { kind });
        let found = numbered.filter(|&kind| kind < TYPES.len()).or_else(|| TYPES.iter().position(|&name| name == kind));
        let cure = "give the events of tasks, as they are published";
        let kind = found.ok_or_else(|| Problem::new(format!("{} is no type of event", quoted(kind)), cure))?;
        if job.is_empty() || index.is_empty() {
            return Err(Problem::new("the event does not say which task of which job it is about", cure));
        }
        let mut symbol = |text: &str| self.texts.intern(text).map_err(|_| too_large());
        self.all.push(Event {
            task: symbol(&format!("{job}.{index}"))?,
            user: symbol(user)?,
            time: number(0)?,
            kind,
            request: known(4)?.zip(known(5)?.or(Some(0.0))).map(<[f64; 2]>::from),
            priority: known(6)?,
            is_reservation: ["1", "ALLOC_SET"].contains(&collection),
            line,
        });
        Ok(())
    }

    /// Adds the task that has these events, in order. Its attempts add up, and one that has not ended runs until `last`.
    fn fold(&self, events: &[Event], last: f64, log: &mut Log) -> Result<(), Problem> {
        let (id, line, mut since, mut work) = (self.texts.get(events[0].task), events[0].line, None, 0.0);
        let events = &events[..events.partition_point(|event| event.time < AFTER_THE_TRACE)];
        for event in events {
            if event.kind == SCHEDULE {
                since.get_or_insert(event.time);
            } else if ENDS.contains(&event.kind) {
                work += since.take().map_or(0.0, |start| event.time - start);
            }
        }
        let Some(started) = events.iter().position(|event| event.kind == SCHEDULE) else {
            return log.skip(id, NOT_STARTED, line);
        };
        let (start, (before, after)) = (&events[started], events.split_at(started + 1));
        let Some([cores, memory]) = before.iter().rev().chain(after).find_map(|event| event.request) else {
            return log.skip(id, "a task with no request", line);
        };
        if start.is_reservation {
            return log.skip(id, "an instance of an alloc set, in which tasks with their own rows run", line);
        }
        // Until it is enabled, a batch task is held back.
        let submit = before.iter().rfind(|event| event.kind == ENABLE).unwrap_or(&events[0]);
        let run = Run {
            id,
            group: id.rsplit_once('.').map_or("", |(job, _)| job),
            user: self.texts.get(start.user),
            submit: submit.time / 1e6,
            start: Some(start.time / 1e6),
            work: (work + since.map_or(0.0, |start| last - start)) / 1e6,
            cores: cores.max(LEAST_CORES),
            memory: memory * LARGEST_MEMORY,
            priority: start.priority,
            is_running: since.is_some(),
            ..Run::default()
        };
        log.add(&run, line)
    }
}

pub(crate) fn read(lines: &mut Lines<'_>, format: Format) -> Result<WorkloadFile, Error> {
    let (name, mut log) = (lines.name(), Log::new());
    let mut events = Events { format, texts: Symbols::default(), all: Vec::new() };
    if lines.looks_like_json() {
        let paths = NAMES.map(|name| format!("{name} resource_request.{name}"));
        json::for_each_record(lines, "events", "give instance_events as they are published", |event, line| {
            let cells = paths.each_ref().map(|path| json::text(event, path));
            events.add(cells.each_ref().map(|cell| &cell[..]), Decimal::Point, line)
        })?;
    } else {
        let published = Columns::listed(&PUBLISHED);
        let given =
            if lines.columns().is_empty() && is_published(lines.preview()) { &published } else { lines.columns() };
        let mut table = Table::open_with(lines, given, &SCHEMA)?;
        let places = table.places(&SCHEMA, |name| NAMES[..NEEDED].contains(&name))?;
        while table.advance()? {
            let cells = std::array::from_fn(|column| places[column].map_or("", |at| table.cell(at)));
            events.add(cells, table.decimal, table.line).map_err(|problem| table.fail(problem))?;
        }
        log.notes = table.notes;
    }
    events.all.sort_by(|a, b| a.task.cmp(&b.task).then(a.time.total_cmp(&b.time)));
    let last = events.all.iter().map(|event| event.time).filter(|&time| time < AFTER_THE_TRACE).fold(0.0, f64::max);
    for own in events.all.chunk_by(|a, b| a.task == b.task) {
        events.fold(own, last, &mut log).map_err(|problem| problem.at(name, own[0].line))?;
    }
    drop(events);
    log.sort();
    log.into_file(name, format)
}
