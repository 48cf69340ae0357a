//! What `kmeans` and `mipsm` found out about the tasks.

use loadloom_core::Findings;

use crate::capitalised;
use crate::page::{Cell, Section, Table};
use crate::units::{amount, count};

pub(super) fn section(policy: &str, findings: &Findings) -> Option<Section> {
    let section = Section::new(format!("The classes of {policy}"));
    if let Some(classes) = findings.tables.get("classes") {
        let rows = classes.rows.iter().map(|(label, numbers)| {
            std::iter::once(Cell::text(label))
                .chain(numbers.iter().map(|&value| Cell::number(amount(value), value)))
                .collect()
        });
        let about =
            "The centre of each class, in cores, MiB, seconds and joules, and where its most recent tasks went.";
        return Some(section.table(
            Table::new("Classes", classes.columns.iter().map(|name| capitalised(name))).caption(about).rows(rows),
        ));
    }
    let tasks = |name: &str| findings.numbers.get(&format!("{name}_tasks")).map(|&tasks| count(tasks as usize));
    let (cpu, io, memory, derived) =
        (tasks("cpu_intensive")?, tasks("io_intensive")?, tasks("memory_intensive")?, tasks("derived_io")?);
    Some(section.text(format!(
        "{cpu} tasks were CPU-intensive, {io} I/O-intensive and {memory} memory-intensive. {derived} declare no I/O: theirs \
         is derived from their length, and is no measurement."
    )))
}
