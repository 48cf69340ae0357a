//! Grid Engine's `accounting`, with colons between its fields, and `accounting.jsonl` of version 9.

use std::borrow::Cow;

use super::log::Log;
use super::run::{CUT_OFF, Run, clock, number, setting, size};
use crate::text::json;
use crate::text::lines::Lines;
use crate::workflow::BYTES_PER_MIB;
use crate::{Error, Format, Problem, WorkloadFile};

/// Where a line has the request. That may hold colons itself, and the fields after it are found from its end.
const CATEGORY: usize = 39;

/// The fields that are read: where a line has each, and where the JSON does.
const FIELDS: [(usize, &str); 15] = [
    (0, "qname"),
    (2, "group"),
    (3, "owner"),
    (4, "job_name"),
    (5, "job_number"),
    (8, "submission_time"),
    (9, "start_time"),
    (10, "end_time"),
    (16, "usage.rusage.ru_maxrss"),
    (31, "project"),
    (34, "slots"),
    (35, "task_number"),
    (36, "usage.usage.cpu usage.eusage.cpu"),
    (CATEGORY, "category"),
    (CATEGORY + 2, "pe_taskid"),
];

/// The resources by which sites book memory for each slot. The first that a job has counts.
const MEMORY: [&str; 5] = ["m_mem_free", "mem_free", "h_vmem", "h_data", "virtual_free"];

type Record<'a> = [Cow<'a, str>; FIELDS.len()];

fn split(line: &str) -> Option<Record<'_>> {
    let mut fields = Vec::from_iter(line.splitn(CATEGORY + 1, ':'));
    let rest = fields.pop().filter(|_| fields.len() == CATEGORY)?;
    // The time of waiting for I/O is next, and is the first that has decimals.
    let is_wait = |text: &str| text.contains('.') && text.parse::<f64>().is_ok();
    let mut colons = rest.match_indices(':').map(|(at, _)| at);
    let end = colons.find(|&at| rest[at + 1..].split(':').next().is_some_and(is_wait)).or(rest.find(':'))?;
    fields.extend([&rest[..end]].into_iter().chain(rest[end + 1..].splitn(3, ':')));
    (fields.len() > CATEGORY + 3).then(|| FIELDS.map(|(at, _)| fields[at].into()))
}

pub(crate) fn is_record(line: &str) -> bool {
    split(line).is_some_and(|record| record[4..8].iter().all(|text| text.parse::<f64>().is_ok()))
}

/// Seconds since 1970. Univa's versions count milliseconds, and version 9 counts microseconds.
fn time(name: &str, text: &str) -> Result<f64, Problem> {
    let time = number(name, text)?;
    Ok(time / [1e6, 1e3].into_iter().find(|unit| time / unit >= 1e8).unwrap_or(1.0))
}

/// MiB. A small letter after the number is a power of 1,000 here, and a capital one of 1,024.
fn memory(text: &str) -> Result<f64, Problem> {
    let power = "kmgt".find(|unit| text.ends_with(unit)).map_or(0, |at| at + 1);
    Ok(size("category", text, 1.0 / BYTES_PER_MIB)? * 1000u64.pow(power as u32) as f64 / (1u64 << (10 * power)) as f64)
}

fn add(record: &Record<'_>, line: u64, log: &mut Log) -> Result<(), Problem> {
    let [queue, group, user, kind, id, submit, start, end, peak_kib, project, slots, index, cpu, category, part] =
        record.each_ref().map(|text| if text == "NONE" { "" } else { &text[..] });
    if !part.is_empty() {
        log.notes.skip("a part of a parallel job, which has its own row", line);
        return Ok(());
    }
    // Soft requests come last, and need not have been granted.
    let hard = category.split("-soft").next().unwrap_or_default();
    let asked = |keys: &[&str]| {
        let mut values = keys.iter().map(|key| setting(hard, &[' ', ','], key));
        values.find(|value| value.starts_with(|c: char| c.is_ascii_digit())).unwrap_or_default()
    };
    let (cores, member) =
        (number("slots", slots)?, (number("task_number", index)? > 0.0).then(|| format!("{id}.{index}")));
    let run = Run {
        id: member.as_deref().unwrap_or(id),
        group: member.as_ref().map_or("", |_| id),
        kind,
        user,
        queue,
        account: if project.is_empty() { group } else { project },
        submit: time("submission_time", submit)?,
        start: Some(time("start_time", start)?),
        limit: Some(clock("category", asked(&["h_rt", "s_rt"]))?),
        cores,
        memory: memory(asked(&MEMORY))? * cores,
        gpus: number("category", asked(&["gpu", "gpus"]).split('(').next().unwrap_or_default())?,
        spans: cores > 1.0,
        cpu_time: Some(number("cpu", cpu)?),
        // It is the peak of one process, which says too little about a parallel job.
        used_memory: Some(number("ru_maxrss", peak_kib)? / 1024.0).filter(|_| cores == 1.0),
        ..Run::default()
    };
    log.add_ended(&run, time("end_time", end)?, line)
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let mut log = Log::new();
    if lines.looks_like_json() {
        json::for_each_record(lines, "jobs", "give accounting.jsonl as Grid Engine wrote it", |record, line| {
            add(&FIELDS.map(|(_, path)| json::text(record, path)), line, &mut log)
        })?;
    } else {
        let short =
            || Problem::new("the line has too few fields for Grid Engine's accounting, which has 43 or more", CUT_OFF);
        lines.for_each_record(|_| true, |text, line| add(&split(text).ok_or_else(short)?, line, &mut log))?;
    }
    log.sort_runs();
    log.into_file(lines.name(), Format::GridEngine)
}
