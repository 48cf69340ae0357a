//! LSF's `lsb.acct`. A record has its fields in a fixed order with spaces between them, and lists after their lengths.

use super::log::Log;
use super::run::{CUT_OFF, Run, number, size};
use crate::error::quoted;
use crate::text::lines::Lines;
use crate::{Error, Format, Problem, WorkloadFile};

const FINISH: &str = "\"JOB_FINISH\" ";

pub(crate) fn is_record(line: &str) -> bool {
    line.starts_with(FINISH)
}

/// The fields that are left of a record, without their outer quotes.
struct Fields<'a>(&'a str);

impl<'a> Iterator for Fields<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let (rest, mut in_quotes) = (Some(self.0.trim_start()).filter(|rest| !rest.is_empty())?, false);
        let is_end = |byte: u8| {
            in_quotes ^= byte == b'"';
            byte == b' ' && !in_quotes
        };
        let field;
        (field, self.0) = rest.split_at(rest.bytes().position(is_end).unwrap_or(rest.len()));
        Some(field.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(field))
    }
}

impl<'a> Fields<'a> {
    fn some<const N: usize>(&mut self) -> Result<[&'a str; N], Problem> {
        let fields = Vec::from_iter(self.by_ref().take(N));
        fields.try_into().map_err(|_| Problem::new("the record has too few fields for a JOB_FINISH", CUT_OFF))
    }

    /// The fields of a list whose entries have `width` each.
    fn list(&mut self, width: usize) -> Result<impl Iterator<Item = &'a str>, Problem> {
        let [length] = self.some()?;
        let cause = || format!("{} stands where the length of a list should", quoted(length));
        let length: u32 = length.parse().map_err(|_| Problem::new(cause(), "give lsb.acct as LSF wrote it"))?;
        Ok(self.by_ref().take(length as usize * width))
    }

    /// The run limit, the requirement as the scheduler took it, and the run time. Older versions end before these.
    fn tail(&mut self) -> Option<(f64, &'a str, f64)> {
        self.some::<22>().ok()?;
        // The pairs of the submission's extensions, and the use on each host.
        for width in [2, 6] {
            self.list(width).ok()?.for_each(drop);
        }
        let [limit, _, _, requirement] = self.some().ok()?;
        Some((number("", limit).ok()?, requirement, self.nth(9).and_then(|text| number("", text).ok()).unwrap_or(0.0)))
    }
}

/// What `rusage[mem=4096:ngpus_physical=1/task]` reserves of `name`, over a job's hosts and slots.
fn reserved(requirement: &str, name: &str, hosts: f64, slots: f64) -> Result<f64, Problem> {
    let usage =
        requirement.split_once("rusage[").and_then(|(_, rest)| rest.split([']', '|']).next()).unwrap_or_default();
    let value = usage.split([':', ',']).filter_map(|entry| entry.split_once('=')).find(|(key, _)| key.trim() == name);
    let value = value.map_or("", |(_, value)| value.trim());
    let (amount, times) = match value.split_once('/') {
        Some((amount, "task")) => (amount, slots),
        Some((amount, "job")) => (amount, 1.0),
        other => (other.map_or(value, |(amount, _)| amount), hosts),
    };
    // An amount that changes over time, like `(200 100)`, begins with the first.
    Ok(size("rusage", amount.trim_start_matches('(').split([' ', ')']).next().unwrap_or_default(), 1.0)? * times)
}

fn add(record: &str, line: u64, log: &mut Log) -> Result<(), Problem> {
    let mut fields = Fields(record);
    let [_, _, end, id, _, _, processors, submit, begin, _, start, user, queue, asked, ..] = fields.some::<22>()?;
    fields.list(1)?.for_each(drop);
    // A host is named once for each slot, or as in `16*name`.
    let (mut slots, mut hosts) = (0.0, Vec::new());
    for host in fields.list(1)? {
        let (count, host) = host.split_once('*').unwrap_or(("1", host));
        slots += number("execHosts", count)?;
        hosts.extend((hosts.last() != Some(&host)).then_some(host));
    }
    hosts.sort_unstable();
    hosts.dedup();
    let [_, _, name, _, user_time, system_time, ..] = fields.some::<23>()?;
    let [_, project, _, _, _, _, index, peak_kib] = fields.some()?;
    let (limit, effective, work) = fields.tail().unwrap_or_default();
    let requirement = if effective.contains("rusage[") { effective } else { asked };
    let (cores, hosts) = (number("numProcessors", processors)?.max(slots), hosts.len().max(1) as f64);
    let member = (number("idx", index)? > 0.0).then(|| format!("{id}[{index}]"));
    // The members of an array have their index in their name.
    let name = name.rsplit_once('[').filter(|_| member.is_some()).map_or(name, |(name, _)| name).replace("\"\"", "\"");
    let run = Run {
        id: member.as_deref().unwrap_or(id),
        group: member.as_ref().map_or("", |_| id),
        kind: &name,
        user,
        queue,
        account: project,
        submit: number("submitTime", submit)?.max(number("beginTime", begin)?),
        start: Some(number("startTime", start)?),
        work,
        limit: Some(limit),
        cores,
        memory: reserved(requirement, "mem", hosts, cores)?,
        gpus: reserved(requirement, "ngpus_physical", hosts, cores)?,
        spans: hosts > 1.0,
        cpu_time: Some(number("ru_utime", user_time)? + number("ru_stime", system_time)?),
        used_memory: Some(number("maxRMem", peak_kib)? / 1024.0),
        ..Run::default()
    };
    log.add_ended(&run, number("eventTime", end)?, line)
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let (mut log, mut in_quotes) = (Log::new(), false);
    let ends_record = |line: &str| {
        in_quotes ^= line.matches('"').count() % 2 == 1;
        !in_quotes
    };
    lines.for_each_record(ends_record, |record, line| match record {
        _ if record.contains(&format!("\n{FINISH}")) => {
            Err(Problem::new("a quote opens in this record and never closes", "remove the record"))
        }
        _ if is_record(record) => add(record, line, &mut log),
        _ if record.starts_with('"') => Ok(()),
        _ => Err(Problem::new("this is no record of LSF, which begins with its type in quotes", "remove the line")),
    })?;
    log.sort_runs();
    log.into_file(lines.name(), Format::Lsf)
}
