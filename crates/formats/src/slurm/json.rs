//! What `sacct`, `sinfo` and `scontrol show nodes` print with `--json`, from Slurm 21.08 on.
//!
//! Versions differ in how they write a value and hardly in where, so each value is put as the plain commands print it.

use std::borrow::Cow;

use serde_json::Value;

use super::columns::FIELDS;
use super::columns::Field::{self, *};
use super::job::Row;
use super::node_list::{Group, NodeList as Nodes};
use super::rows::Layout;
use super::sacct::add;
use crate::logs::log::Log;
use crate::text::json::{self, find, list, text};
use crate::text::lines::Lines;
use crate::{Error, Format, Problem};

/// Where a job has each column of sacct that is a text.
const TEXTS: [(Field, &str); 8] = [
    (JobName, "name"),
    (Cluster, "cluster"),
    (User, "user"),
    (Partition, "partition"),
    (NodeList, "nodes"),
    (Account, "account"),
    (QOS, "qos"),
    (Constraints, "constraints"),
];

/// The same for those that are numbers, with 0 for none.
const NUMBERS: [(Field, &str); 7] = [
    (Submit, "time.submission"),
    (Eligible, "time.eligible"),
    (Start, "time.start"),
    (End, "time.end"),
    (ElapsedRaw, "time.elapsed"),
    (ReqCPUS, "required.CPUs"),
    (NNodes, "allocation_nodes"),
];

/// The format of JSON that `has` some keys, if it is Slurm's.
pub(crate) fn detect(has: impl Fn(&str) -> bool) -> Option<Format> {
    if has("submission") && has("job_id")
        || has("jobs") && (has("openapi/slurmdbd") || has("errors")) && !has("job_state")
    {
        Some(Format::Sacct)
    } else {
        (has("sinfo") || has("real_memory")).then_some(Format::SlurmNodes)
    }
}

/// A number, which from 23.02 on may be in an object that says whether it is set. Before, Slurm's marks for none and for
/// infinite show through, as the two highest numbers of 32 bits, or as negative ones.
fn number(value: &Value, paths: &str) -> Option<f64> {
    let value = find(value, paths);
    let is_set = value.get("set").is_none_or(|set| set == true) && value.get("infinite").is_none_or(|it| it == false);
    let number = value.get("number").unwrap_or(value).as_f64().filter(|_| is_set);
    number.filter(|&number| number >= 0.0 && !(4_294_967_294.0..=4_294_967_295.0).contains(&number) && number < 1e18)
}

fn positive(value: &Value, paths: &str) -> String {
    number(value, paths).filter(|&number| number > 0.0).map(|number| number.to_string()).unwrap_or_default()
}

/// A list of trackable resources, as in `cpu=2,gres/gpu=1`.
fn tres(value: &Value, path: &str) -> String {
    let entry = |entry: &Value| {
        let (kind, name) = (text(entry, "type"), text(entry, "name"));
        Some(format!("{kind}{}{name}={}", if name.is_empty() { "" } else { "/" }, number(entry, "count")?))
    };
    Vec::from_iter(list(value, path).iter().filter_map(entry)).join(",")
}

fn cpu_time(value: &Value) -> f64 {
    let part = |path| number(value, path).unwrap_or(0.0);
    part("time.total.seconds") + part("time.total.microseconds") / 1e6
}

fn id(job: &Value) -> String {
    let part =
        |whole, mark, part| Some(format!("{}{mark}{}", number(job, whole).filter(|&id| id > 0.0)?, number(job, part)?));
    let id = part("array.job_id", '_', "array.task_id").or_else(|| part("het.job_id", '+', "het.job_offset"));
    id.unwrap_or_else(|| positive(job, "job_id"))
}

/// The rows that sacct would print for a job: its own, and those of its steps.
fn rows(job: &Value) -> impl Iterator<Item = Vec<(Field, Cow<'_, str>)>> {
    let (id, steps) = (id(job), list(job, "steps"));
    let state = text(job, "state.current");
    let state = state.split(',').find(|&word| word == "REQUEUED").or(state.split(',').next()).unwrap_or_default();
    // Until 23.02, a job's own time on CPUs is always 0.
    let cpu_time = steps.iter().map(cpu_time).fold(0.0, |sum, step| sum + step).max(cpu_time(job));
    let is_unlimited = job.pointer("/time/limit").is_some() && number(job, "time.limit").is_none();
    let own = [
        (JobID, id.clone()),
        (State, state.to_owned()),
        (TimelimitRaw, if is_unlimited { "UNLIMITED".to_owned() } else { positive(job, "time.limit") }),
        (Suspended, format!("0:{}", number(job, "time.suspended").unwrap_or(0.0))),
        (TotalCPU, format!("0:{cpu_time:.3}")),
        (AllocTRES, tres(job, "tres.allocated")),
        (ReqTRES, tres(job, "tres.requested")),
        (Reservation, find(job, "reservation.name").as_str().unwrap_or_default().to_owned()),
    ];
    let own = own.into_iter().chain(NUMBERS.map(|(field, path)| (field, positive(job, path))));
    let own = own.map(|(field, text)| (field, text.into())).chain(TEXTS.map(|(field, path)| (field, text(job, path))));
    // What a step has read, and its memory, are under `requested`.
    let step = move |step| {
        let (nodes, used) = (positive(step, "nodes.count"), tres(step, "tres.requested.total"));
        vec![
            (JobID, format!("{id}.0").into()),
            (Cluster, text(job, "cluster")),
            (NNodes, nodes.into()),
            (TRESUsageInTot, used.into()),
        ]
    };
    std::iter::once(own.collect()).chain(steps.iter().map(step))
}

pub(super) fn jobs(lines: &mut Lines<'_>) -> Result<Log, Error> {
    const CURE: &str = "save what `sacct --json` prints, in full";
    let (mut log, layout) = (Log::new(), Layout::of([Start]));
    json::for_each_record(lines, "jobs", CURE, |job, line| {
        if number(job, "job_id").is_none() || job.pointer("/time/submission").is_none() {
            return Err(Problem::new("this is no job of sacct, which has `job_id` and `time.submission`", CURE));
        }
        rows(job).try_for_each(|row| {
            let mut cells = [""; FIELDS.len()];
            row.iter().for_each(|(field, text)| cells[*field as usize] = text);
            add(&mut log, &Row(&cells), &layout, false, line)
        })
    })?;
    log.sort();
    log.even_clock(lines.name()).map(|()| log)
}

/// A node as `scontrol` and sinfo up to 22.05 have it; or the nodes that are alike, as later versions of sinfo do.
fn group(record: &Value) -> Result<Group<'_>, Problem> {
    let alike = |name: &str| {
        let [least, most] = ["minimum", "maximum"].map(|end| positive(record, &format!("{name}.{end}")));
        if least == most || most.is_empty() {
            least
        } else if least.is_empty() {
            most
        } else {
            least + "+"
        }
    };
    let mut group = Group {
        names: text(record, "nodes.nodes name"),
        partitions: text(record, "partition.name partitions"),
        state: format!("{},{}", text(record, "node.state state"), text(record, "state_flags")).into(),
        gres: text(record, "gres.total gres"),
        features: text(record, "features.total features"),
        ..Group::default()
    };
    if record.get("partition").is_some() {
        let each = || Some(number(record, "cpus.total")? / list(record, "nodes.nodes").len() as f64);
        let cpus = Some(alike("cpus")).filter(|cpus| !cpus.is_empty()).or_else(|| Some(each()?.to_string()));
        (group.cpus, group.memory) = (cpus.unwrap_or_default().into(), alike("memory").into());
        (group.weight, group.time_limit) =
            (positive(record, "weight.minimum").into(), positive(record, "partition.maximums.time").into());
    } else {
        (group.cpus, group.memory) = (positive(record, "cpus").into(), positive(record, "real_memory").into());
        (group.tres, group.kept_memory) = (text(record, "tres"), positive(record, "specialized_memory").into());
        group.weight = positive(record, "weight").into();
    }
    if group.names.is_empty() && record.get("partition").is_none() {
        return Err(Problem::new("this is no node of Slurm, which has a `name`", NODES_CURE));
    }
    Ok(group)
}

const NODES_CURE: &str = "save what `sinfo --json` or `scontrol show nodes --json` prints, in full";

pub(super) fn nodes(lines: &mut Lines<'_>, nodes: &mut Nodes) -> Result<(), Error> {
    let key = if lines.preview().contains("\"sinfo\":") { "sinfo" } else { "nodes" };
    json::for_each_record(lines, key, NODES_CURE, |record, line| nodes.add(&group(record)?, line))
}
