//! The accounting log of OpenPBS, PBS Professional and Torque: `date;type;id;key=value ...` on each line.

use std::collections::HashMap;

use super::log::Log;
use super::run::{CUT_OFF, Run, clock, number, setting, size};
use crate::text::lines::Lines;
use crate::workflow::BYTES_PER_MIB;
use crate::{Error, Format, Problem, WorkloadFile};

/// The type of a record, the job's id, and the message.
fn parts(line: &str) -> Option<[&str; 3]> {
    let mut parts = line.trim().splitn(4, ';');
    let (date, kind, id) = (parts.next()?, parts.next()?, parts.next()?);
    let is_dated = date.starts_with(|c: char| c.is_ascii_digit()) && date.contains(':');
    (is_dated && kind.len() == 1 && kind.contains(char::is_alphabetic)).then_some([kind, id, parts.next()?])
}

pub(crate) fn is_record(line: &str) -> bool {
    parts(line).is_some_and(|[_, _, message]| message.contains('=') || !message.contains(';'))
}

/// The pairs of a message. A value with spaces is in quotes of either kind.
struct Message<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Message<'a> {
    fn of(mut rest: &'a str) -> Self {
        Self(Vec::from_iter(std::iter::from_fn(|| {
            let (before, after) = rest.split_once('=')?;
            let in_quotes = ['"', '\''].into_iter().find_map(|mark| after.strip_prefix(mark)?.split_once(mark));
            let value;
            (value, rest) = in_quotes.or_else(|| after.split_once(' ')).unwrap_or((after, ""));
            Some((before.rsplit(' ').next()?, value))
        })))
    }

    fn text(&self, key: &str) -> &'a str {
        self.0.iter().find(|(own, _)| *own == key).map_or("", |&(_, value)| value)
    }

    fn number(&self, key: &str) -> Result<f64, Problem> {
        number(key, self.text(key))
    }

    fn size(&self, key: &str) -> Result<f64, Problem> {
        size(key, self.text(key), 1.0 / BYTES_PER_MIB)
    }

    fn clock(&self, key: &str) -> Result<f64, Problem> {
        clock(key, self.text(key))
    }

    /// The CPUs or GPUs in a list of hosts such as `a/0+a/1`, `a/0-3,6` or `a/0*8+b/0*8`.
    fn slots(&self, key: &str) -> Result<f64, Problem> {
        let lists = self.text(key).split('+').filter_map(|host| Some(host.split_once('/')?.1));
        let count = |part: &str| match (part.split_once('*'), part.split_once('-')) {
            (Some((_, count)), _) => number(key, count),
            (_, Some((first, last))) => Ok(number(key, last)? - number(key, first)? + 1.0),
            _ => Ok(1.0),
        };
        lists.flat_map(|list| list.split(',')).map(count).sum()
    }

    /// The sum of `name` over the chunks of a request such as `2:ppn=8+1:ppn=4`. A chunk without it has `default`.
    fn in_chunks(&self, key: &str, name: &str, default: f64) -> Result<f64, Problem> {
        let chunk = |chunk: &str| {
            let count = chunk.split(':').next().and_then(|count| count.parse::<u32>().ok()).unwrap_or(1);
            let each = Some(setting(chunk, &[':', '#'], name)).filter(|text| !text.is_empty());
            Ok(f64::from(count) * each.map_or(Ok(default), |text| number(key, text))?)
        };
        self.text(key).split_terminator('+').map(chunk).sum()
    }

    fn run(&self, id: &'a str) -> Result<Run<'a>, Problem> {
        // Torque leaves `ncpus` at 1 beside `nodes`, and a request for `ncpus` has one slot in its list of hosts.
        let cores = [
            self.slots("exec_host")?,
            self.number("Resource_List.ncpus")?,
            self.number("Resource_List.procs")?,
            self.in_chunks("Resource_List.nodes", "ppn", 1.0)?,
            self.in_chunks("Resource_List.select", "ncpus", 0.0)?,
        ];
        let cores = cores.into_iter().fold(1.0, f64::max);
        let gpus = [
            self.number("Resource_List.ngpus")?,
            self.slots("exec_gpus")?,
            self.in_chunks("Resource_List.nodes", "gpus", 0.0)?,
        ];
        let mut hosts = self.text("exec_host").split_terminator('+').map(|host| host.split('/').next());
        let spans = match hosts.next() {
            Some(first) => hosts.any(|host| host != first),
            None => cores > 1.0 && self.number("Resource_List.nodect")? != 1.0,
        };
        // Until `etime`, a job is held or waits for others.
        let start = self.number("start")?;
        let came = [self.number("etime")?, self.number("qtime")?, self.number("ctime")?];
        let project = Some(self.text("project")).filter(|&project| project != "_pbs_project_default");
        let accounts = [self.text("account"), project.unwrap_or_default(), self.text("group")];
        Ok(Run {
            id,
            group: id.split_once('[').map_or("", |(array, _)| array),
            kind: self.text("jobname"),
            user: self.text("user"),
            queue: self.text("queue"),
            account: accounts.into_iter().find(|text| !text.is_empty()).unwrap_or_default(),
            submit: came.into_iter().filter(|&time| time <= start).fold(0.0, f64::max),
            start: Some(start),
            work: self.clock("resources_used.walltime")?,
            limit: Some(self.clock("Resource_List.walltime")?),
            cores,
            memory: self.size("Resource_List.mem")?.max(self.size("Resource_List.pmem")? * cores),
            gpus: gpus.into_iter().fold(0.0, f64::max),
            spans,
            cpu_time: Some(self.clock("resources_used.cput")?),
            used_memory: Some(self.size("resources_used.mem")?),
            ..Run::default()
        })
    }
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    // The jobs that have started and not ended, each with its line.
    let (mut log, mut open) = (Log::new(), HashMap::new());
    lines.for_each_record(
        |_| true,
        |text, line| {
            let cause = "this is no record of PBS, which has `date;type;id;` at its beginning";
            let [kind, id, message] = parts(text).ok_or_else(|| Problem::new(cause, CUT_OFF))?;
            if kind == "S" && !id.contains("[]") {
                open.insert(id.to_owned(), line);
            }
            // `R` is for a run that ended with the job back in the queue. Torque writes no times into it.
            if kind != "E" && (kind != "R" || !message.contains(" end=")) {
                return Ok(());
            }
            let message = Message::of(message);
            open.remove(id);
            if id.contains("[]") {
                log.notes.skip("the summary of an array, whose members have their own rows", line);
                return Ok(());
            } else if message.text("end").is_empty() {
                return Err(Problem::new("the record of the job's end has no `end`", CUT_OFF));
            }
            log.add_ended(&message.run(id)?, message.number("end")?, line)
        },
    )?;
    let mut open = Vec::from_iter(open.into_values());
    open.sort_unstable();
    open.into_iter().for_each(|line| log.notes.skip("a job whose end is not in the log", line));
    log.sort_runs();
    log.into_file(lines.name(), Format::Pbs)
}
