//! The log of completed jobs that slurmctld writes with `JobCompType=jobcomp/filetxt`.

use super::columns::FIELDS;
use super::columns::Field::{self, *};
use super::job::Row;
use super::rows::Layout;
use super::sacct::add;
use crate::logs::log::Log;
use crate::text::lines::Lines;
use crate::{Error, Format, Problem, WorkloadFile};

/// The keys after the job's name, each with the column of sacct that it stands for.
const KEYS: [(&str, Field); 16] = [
    ("JobState", State),
    ("Partition", Partition),
    ("TimeLimit", TimelimitRaw),
    ("StartTime", Start),
    ("EndTime", End),
    ("NodeList", NodeList),
    ("NodeCnt", NNodes),
    ("ProcCnt", NCPUS),
    ("ReservationName", Reservation),
    ("Tres", ReqTRES),
    ("Gres", ReqGRES),
    ("Account", Account),
    ("QOS", QOS),
    ("Cluster", Cluster),
    ("SubmitTime", Submit),
    ("EligibleTime", Eligible),
];

pub(super) fn is_record(line: &str) -> bool {
    line.starts_with("JobId=") && line.contains(" UserId=") && line.contains(" Name=")
}

/// The first value of `key` among some words; empty if they have none.
fn value<'a>(words: &[&'a str], key: &str) -> &'a str {
    words.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('=')).unwrap_or_default()
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let (name, mut log, layout, mut untimed) = (lines.name(), Log::new(), Layout::of([]), None);
    // A job's name may have spaces and line breaks in it.
    lines.for_each_record(
        |line| line.contains("JobState="),
        |record, line| {
            let parts = record
                .split_once(" Name=")
                .and_then(|(head, rest)| Some((head, rest.split_at(rest.rfind("JobState=")?))));
            let parts = parts.filter(|(_, (name, tail))| {
                is_record(record) && !name.contains("\nJobId=") && tail.contains(" ProcCnt=")
            });
            let cure = "remove the line; if it is the last, the file may be cut off";
            let (head, (job_name, tail)) =
                parts.ok_or_else(|| Problem::new("this is no whole record of a completed job", cure))?;
            let ([head, tail], mut cells) =
                ([head, tail].map(|text| Vec::from_iter(text.split(' '))), [""; FIELDS.len()]);
            KEYS.iter().for_each(|&(key, field)| cells[field as usize] = value(&tail, key));
            let part = |whole, mark, part| {
                Some(format!("{}{mark}{}", value(&tail, whole), value(&tail, part))).filter(|id| id.len() > 1)
            };
            let id = part("ArrayJobId", '_', "ArrayTaskId").or_else(|| part("HetJobId", '+', "HetJobOffset"));
            cells[JobID as usize] = id.as_deref().unwrap_or(value(&head, "JobId"));
            cells[User as usize] = value(&head, "UserId").split('(').next().unwrap_or_default();
            cells[JobName as usize] = job_name.trim();
            // Old versions do not log the submit.
            if cells[Submit as usize].is_empty() {
                cells[Submit as usize] = cells[Start as usize];
                untimed.get_or_insert(line);
            }
            add(&mut log, &Row(&cells), &layout, false, line)
        },
    )?;
    if untimed.is_some() {
        log.notes.warn(
            name,
            untimed,
            "this job has no SubmitTime; such jobs come when they started, and no waits are known",
        );
        log.has_waits = false;
    }
    log.even_clock(name)?;
    log.sort();
    log.into_file(name, Format::SlurmJobComp)
}
