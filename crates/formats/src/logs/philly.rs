//! `cluster_job_log` of Microsoft's Philly trace: jobs of training, each with its attempts.

use serde_json::Value;

use super::job::NO_RUN_TIME;
use super::log::Log;
use super::run::Run;
use crate::text::json::{self, list, text};
use crate::text::lines::Lines;
use crate::values::{date, is_unknown};
use crate::{Error, Format, Problem, WorkloadFile};

fn time(record: &Value, key: &str) -> Result<Option<f64>, Problem> {
    let text = text(record, key);
    (!is_unknown(&text)).then(|| date(&text).map_err(|problem| problem.within(key))).transpose()
}

fn add(job: &Value, line: u64, log: &mut Log) -> Result<(), Problem> {
    let ([id, user, queue], mut attempts) = (["jobid", "user", "vc"].map(|key| text(job, key)), Vec::new());
    for attempt in list(job, "attempts") {
        if let Some((start, end)) = time(attempt, "start_time")?.zip(time(attempt, "end_time")?) {
            attempts.extend((end >= start).then(|| (start, end, list(attempt, "detail"))));
        }
    }
    attempts.sort_by(|a, b| a.0.total_cmp(&b.0));
    attempts.dedup_by_key(|attempt| attempt.0);
    let (Some(&(start, ..)), Some(submit)) = (attempts.first(), time(job, "submitted_time")?) else {
        return log.skip(&id, NO_RUN_TIME, line);
    };
    let gpus = |machines: &[Value]| machines.iter().map(|machine| list(machine, "gpus").len()).sum::<usize>();
    let sizes = attempts.iter().map(|&(.., machines)| (gpus(machines), machines.len()));
    let (gpus, machines) = sizes.max().unwrap_or_default();
    let run = Run {
        id: &id,
        user: &user,
        queue: &queue,
        submit,
        start: Some(start),
        work: attempts.iter().map(|(start, end, _)| end - start).sum(),
        // The trace has no CPUs.
        cores: gpus.max(1) as f64,
        gpus: gpus as f64,
        spans: machines > 1,
        is_running: list(job, "attempts").last().is_some_and(|last| is_unknown(&text(last, "end_time"))),
        ..Run::default()
    };
    log.add(&run, line)
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let mut log = Log::new();
    json::for_each_record(lines, "jobs", "give cluster_job_log as it is published", |job, line| {
        add(job, line, &mut log)
    })?;
    log.sort();
    log.into_file(lines.name(), Format::Philly)
}
