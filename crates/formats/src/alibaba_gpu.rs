//! The node and pod lists of Alibaba's GPU trace of 2023.

use std::sync::Arc;

use loadloom_core::{
    Amounts, ClusterBuilder, Constraint, Fallback, MachineSpec, NodeAttributes, Requirement, Resource, ResourceNames,
    TaskRow, Test,
};

use crate::cluster::{explain, is_sums_row};
use crate::loaded::Collector;
use crate::text::dialect::Dialect;
use crate::text::lines::Lines;
use crate::text::sums::SUMS_ROW;
use crate::text::table::{Schema, Table};
use crate::values::Decimal;
use crate::{ClusterFile, Error, Format, Input, Problem, WorkloadFile};

/// The columns of both lists.
const SCHEMA: Schema = Schema::open(
    &[
        "cpu_milli",
        "memory_mib",
        "sn",
        "gpu",
        "model",
        "name",
        "num_gpu",
        "gpu_milli",
        "gpu_spec",
        "creation_time",
        "scheduled_time",
        "deletion_time",
    ],
    "cpu_milli",
    "thousandths of a core",
);

/// The label for a node's model of GPU.
const MODEL: &str = "gpu-model";

/// Whether a table that begins like this is one of the lists.
pub(crate) fn is_list(preview: &str) -> bool {
    let header = Dialect::sniff(preview, |name| SCHEMA.position(name).is_some()).header;
    ["cpu_milli", "memory_mib"].iter().all(|wanted| header.iter().any(|name| name == wanted))
}

fn has(table: &Table<'_, '_>, name: &str) -> bool {
    table.columns.iter().any(|&(_, column)| SCHEMA.names[column] == name)
}

fn text<'t>(table: &'t Table<'_, '_>, name: &str) -> &'t str {
    let at = table.columns.iter().find(|&&(_, column)| SCHEMA.names[column] == name);
    at.map(|&(at, _)| table.cell(at)).filter(|text| !text.eq_ignore_ascii_case("nan")).unwrap_or_default()
}

fn number(table: &Table<'_, '_>, name: &str) -> Result<Option<f64>, Problem> {
    let (text, decimal): (_, Decimal) = (text(table, name), table.decimal);
    (!text.is_empty()).then(|| decimal.number(text).map_err(|problem| problem.within(name))).transpose()
}

fn amounts(table: &Table<'_, '_>, gpus: f64) -> Result<Amounts, Problem> {
    let cores = number(table, "cpu_milli")?.filter(|&milli| milli > 0.0);
    let cores =
        cores.ok_or_else(|| Problem::new("the row has no `cpu_milli`", "give it a number above zero"))? / 1000.0;
    let mut amounts = Amounts::ZERO;
    let memory = number(table, "memory_mib")?.unwrap_or(0.0);
    for (resource, value) in [(Resource::Cores, cores), (Resource::Memory, memory), (Resource::Gpus, gpus)] {
        if value > Amounts::limit(resource) {
            let cause = format!("{} is past the limit", ResourceNames::default().describe(resource, value));
            return Err(Problem::new(cause, "check the unit"));
        }
        amounts[resource] = Amounts::ticks(resource, value);
    }
    Ok(amounts)
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<Input, Error> {
    let (name, table) = (lines.name(), Table::open(lines, &SCHEMA)?);
    match (has(&table, "sn"), has(&table, "name")) {
        (true, _) => nodes(name, table).map(Input::Cluster),
        (_, true) => pods(name, table).map(Input::Workload),
        _ => {
            Err(table.fail(Problem::new("the header has neither `sn` nor `name`", "give the list as it is published")))
        }
    }
}

fn add_node(table: &Table<'_, '_>, cluster: &mut ClusterBuilder) -> Result<(), Problem> {
    let mut capacity = amounts(table, number(table, "gpu")?.unwrap_or(0.0))?;
    capacity[Resource::Io] = Amounts::UNLIMITED;
    let attributes = NodeAttributes {
        labels: [(MODEL.to_owned(), text(table, "model").to_owned())].into(),
        ..NodeAttributes::default()
    };
    let name = Some(text(table, "sn")).filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| Problem::new("the node has no `sn`", "give it a name"))?;
    cluster.add_with(name, 1, MachineSpec { capacity, ..MachineSpec::with_cores(1.0) }, attributes).map_err(explain)
}

fn nodes(name: &str, mut table: Table<'_, '_>) -> Result<ClusterFile, Error> {
    let mut cluster = ClusterBuilder::default();
    while table.advance()? {
        match is_sums_row(text(&table, "sn")) {
            true => table.notes.skip(SUMS_ROW, table.line),
            false => add_node(&table, &mut cluster).map_err(|problem| table.fail(problem))?,
        }
    }
    let cluster = Arc::new(cluster.build().map_err(|error| explain(error).at(name, 1))?);
    Ok(ClusterFile { name: name.to_owned(), format: Format::AlibabaGpu, cluster, notes: table.notes })
}

/// Adds the pod of a row, or says why it is left out.
fn add_pod(table: &Table<'_, '_>, timed: bool, tasks: &mut Collector) -> Result<Option<&'static str>, Problem> {
    let fallback = if timed { Fallback::Learned } else { Fallback::Limit };
    let mut row = TaskRow { id: text(table, "name"), fallback, endless: !timed, ..TaskRow::default() };
    if is_sums_row(row.id) {
        return Ok(Some(SUMS_ROW));
    } else if row.id.is_empty() {
        return Err(Problem::new("the pod has no `name`", "give it one"));
    }
    // Only a pod with one GPU can ask for a part of it.
    let gpus = number(table, "num_gpu")?.unwrap_or(0.0);
    let part = number(table, "gpu_milli")?.filter(|&milli| gpus == 1.0 && milli > 0.0);
    row.shape.request = amounts(table, part.map_or(gpus, |milli| milli / 1000.0))?;
    if timed {
        let Some(start) = number(table, "scheduled_time")? else { return Ok(Some("a pod that was never scheduled")) };
        let Some(end) = number(table, "deletion_time")?.filter(|&end| end >= start) else {
            return Ok(Some("a pod with no deletion after its start"));
        };
        (row.submit, row.work) = (number(table, "creation_time")?.unwrap_or(start), end - start);
    }
    let task = tasks.push(&row, table.line)?;
    let models = text(table, "gpu_spec");
    if !models.is_empty() {
        let test = Test::In(models.split('|').map(|model| model.trim().to_owned()).collect());
        let required = vec![Requirement { key: MODEL.to_owned(), test }];
        tasks.builder.constrain(task, Constraint { required, ..Constraint::default() });
    }
    Ok(None)
}

fn pods(name: &str, mut table: Table<'_, '_>) -> Result<WorkloadFile, Error> {
    let (timed, mut tasks) = (has(&table, "scheduled_time") || has(&table, "deletion_time"), Collector::default());
    while table.advance()? {
        if let Some(reason) = add_pod(&table, timed, &mut tasks).map_err(|problem| table.fail(problem))? {
            table.notes.skip(reason, table.line);
        }
    }
    tasks.finish(name, Format::AlibabaGpu, table.notes)
}
