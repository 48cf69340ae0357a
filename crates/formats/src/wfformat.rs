//! WfCommons WfFormat, versions 1.0 to 1.5.
//!
//! Up to 1.4 a task has everything in one object, and edges refer to names. From 1.5 the structure and the measurements
//! are two lists, joined by id. File sizes are bytes in every version, whatever the schema of 1.3 says, and `memory` is
//! thousands of bytes.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use loadloom_core::{Amounts, Cluster, ClusterBuilder, MachineSpec, Resource, Workload};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::quoted;
use crate::text::json;
use crate::text::lines::Lines;
use crate::workflow::{self, BYTES_PER_MIB, LineCounter, Step, Workflow};
use crate::{Error, Format, Problem, WorkloadFile};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Root<'a> {
    name: Option<String>,
    schema_version: Option<serde_json::Value>,
    #[serde(borrow)]
    workflow: Option<Body<'a>>,
}

#[derive(Deserialize)]
struct Body<'a> {
    #[serde(borrow, default, alias = "jobs")]
    tasks: Vec<&'a RawValue>,
    #[serde(default)]
    machines: Vec<Machine>,
    specification: Option<Specification<'a>>,
    execution: Option<Execution>,
}

#[derive(Deserialize)]
struct Specification<'a> {
    #[serde(borrow)]
    tasks: Vec<&'a RawValue>,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Execution {
    tasks: Vec<Task>,
    machines: Vec<Machine>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Task {
    name: String,
    id: Option<String>,
    category: Option<String>,
    parents: Vec<String>,
    children: Vec<String>,
    files: Vec<File>,
    input_files: Vec<String>,
    output_files: Vec<String>,
    runtime: Option<f64>,
    runtime_in_seconds: Option<f64>,
    cores: Option<f64>,
    core_count: Option<f64>,
    #[serde(rename = "avgCPU")]
    cpu_percent: Option<f64>,
    memory: Option<f64>,
    memory_in_bytes: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    name: Option<String>,
    id: Option<String>,
    link: String,
    size: Option<f64>,
    size_in_bytes: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Machine {
    node_name: String,
    cpu: Cpu,
    memory: Option<f64>,
    memory_in_bytes: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Cpu {
    count: Option<f64>,
    core_count: Option<f64>,
}

impl File {
    fn name(&self) -> &str {
        self.name.as_deref().or(self.id.as_deref()).unwrap_or_default()
    }

    fn bytes(&self) -> f64 {
        self.size_in_bytes.or(self.size).unwrap_or(0.0)
    }
}

/// `line` is where `text` begins.
fn parse<'a, T: Deserialize<'a>>(text: &'a str, file: &str, line: u64) -> Result<T, Error> {
    json::parse(text, (file, line), "WfFormat", "check that the file is whole, and follows the schema")
}

/// A task's name without the serial number that Pegasus and others put after it.
fn kind(name: &str) -> &str {
    let is_serial = |suffix: &str| suffix.trim_start_matches("ID").bytes().all(|byte| byte.is_ascii_digit());
    name.rsplit_once('_').filter(|(_, suffix)| is_serial(suffix)).map_or(name, |(kind, _)| kind)
}

/// Adds `task`, whose measurements are those of `run`.
fn add(
    workflow: &mut Workflow,
    id: &str,
    task: &Task,
    run: &Task,
    sizes: &HashMap<&str, f64>,
    line: u64,
) -> Result<(), Problem> {
    let no_time = || {
        Problem::new(
            format!("the task {} has no run time", quoted(id)),
            "give a recorded run, with `runtimeInSeconds` for each task",
        )
    };
    let step = Step {
        id,
        kind: task.category.as_deref().unwrap_or(kind(&task.name)),
        seconds: run.runtime_in_seconds.or(run.runtime).ok_or_else(no_time)?,
        cores: run.core_count.or(run.cores),
        used_cores: run.cpu_percent.map(|percent| percent / 100.0),
        memory_bytes: run.memory_in_bytes.or(run.memory.map(|kilobytes| kilobytes * 1000.0)),
    };
    workflow.add(&step, line)?;
    task.files.iter().try_for_each(|file| workflow.uses(file.name(), file.link == "output", file.bytes(), line))?;
    for (names, writes) in [(&task.input_files, false), (&task.output_files, true)] {
        names
            .iter()
            .try_for_each(|name| workflow.uses(name, writes, sizes.get(&name[..]).copied().unwrap_or(0.0), line))?;
    }
    task.parents.iter().try_for_each(|parent| workflow.link(id, parent, line))?;
    task.children.iter().try_for_each(|child| workflow.link(child, id, line))
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let (file, text) = (lines.name(), lines.read_all(workflow::MAX_BYTES)?);
    let root: Root<'_> = parse(&text, file, 1)?;
    let no_workflow =
        || Problem::new("this JSON has no `workflow`", "give a WfCommons WfFormat file, version 1.0 to 1.5");
    let body = root.workflow.ok_or_else(|| no_workflow().at(file, 1))?;
    let execution = body.execution.unwrap_or_default();
    // Most files have the runs in the order of the tasks, and never need this.
    let runs = LazyCell::new(|| execution.tasks.iter().map(|run| (run.id.as_deref(), run)).collect::<HashMap<_, _>>());
    let mut in_order = execution.tasks.iter();
    let sizes =
        body.specification.iter().flat_map(|part| part.files.iter()).map(|file| (file.name(), file.bytes())).collect();

    let (mut workflow, mut counter) = (Workflow::default(), LineCounter::new(&text));
    workflow.name = root.name.unwrap_or_else(|| "workflow".to_owned());
    for raw in body.specification.as_ref().map_or(&body.tasks, |part| &part.tasks).iter() {
        let line = counter.line_of(raw.get());
        let task: Task = parse(raw.get(), file, line)?;
        let id = task.id.as_deref().filter(|_| body.specification.is_some()).unwrap_or(&task.name);
        let beside = in_order.next().filter(|run| run.id.as_deref() == Some(id));
        let run = beside.or_else(|| runs.get(&Some(id)).copied()).unwrap_or(&task);
        add(&mut workflow, id, &task, run, &sizes, line).map_err(|problem| problem.at(file, line))?;
    }
    let mut read = workflow.finish(file, Format::WfFormat)?;
    let version = root.schema_version.map(|version| version.to_string().replace('"', "")).unwrap_or_default();
    // Within version 1, a field that changed its unit also changed its name.
    if !["", "0", "1"].contains(&version.split('.').next().unwrap_or_default()) {
        let cause =
            format!("the `schemaVersion` is {}, whose fields may mean other things than in 1.x", quoted(&version));
        return Err(Problem::new(cause, "convert the file to WfFormat 1.5").at(file, 1));
    }
    let machines = cluster(body.machines.iter().chain(execution.machines.iter()), &read.workload);
    read.own_cluster = machines.map(|cluster| (Arc::new(cluster), "the workflow's own"));
    Ok(read)
}

/// The machines, if the file says how many cores each has. The run times were measured on them, so their speed is 1.
fn cluster<'a>(machines: impl Iterator<Item = &'a Machine>, workload: &Workload) -> Option<Cluster> {
    let largest = workload.shapes().iter().fold(Amounts::ZERO, |most, shape| most.most(&shape.request));
    let mut cluster = ClusterBuilder::default();
    for (machine, number) in machines.zip(1..) {
        let cores = machine.cpu.core_count.or(machine.cpu.count).filter(|cores| (1.0..=1e9).contains(cores))?;
        let mut spec = MachineSpec::with_cores(cores.max(largest.get(Resource::Cores)));
        // Some files give kilobytes as bytes. Every task did run there, so a size that is too small is no limit.
        let memory = machine
            .memory_in_bytes
            .or(machine.memory.map(|kilobytes| kilobytes * 1000.0))
            .map(|bytes| bytes / BYTES_PER_MIB);
        let believable = largest.get(Resource::Memory).max(1024.0)..=Amounts::limit(Resource::Memory);
        if let Some(memory) = memory.filter(|memory| believable.contains(memory)) {
            spec.capacity[Resource::Memory] = Amounts::ticks(Resource::Memory, memory);
        }
        let name = if machine.node_name.is_empty() { format!("m{number}") } else { machine.node_name.clone() };
        // A machine that is listed twice is one machine.
        let _ = cluster.add(&name, 1, spec);
    }
    cluster.build().ok()
}
