//! Plain-text tables of a run by machine, host or job.

use loadloom_study::breakdown::{JobFigures, MachineFigures, TaskFigures};

use crate::terminal::table;
use crate::units::{count, duration, energy, number, percent};

/// A heading, and how to get a row's cell. A column with no cells is left out.
pub(crate) type Column<'a, T> = (&'a str, &'a dyn Fn(&T) -> Option<String>);

pub(crate) fn listing<T>(what: &str, rows: &[T], most: usize, columns: &[Column<'_, T>]) -> String {
    if rows.is_empty() {
        return format!("There are no {what}s.\n");
    }
    let columns: Vec<_> = columns.iter().filter(|(_, cell)| rows.iter().any(|row| cell(row).is_some())).collect();
    let header = columns.iter().map(|(heading, _)| (*heading).to_owned()).collect();
    let shown = |cell: Option<String>| cell.map_or_else(|| "-".to_owned(), |text| text.replace(char::is_control, " "));
    let body = rows.iter().take(most).map(|row| columns.iter().map(|(_, cell)| shown(cell(row))).collect());
    let rest = (rows.len() > most).then(|| format!("and {} more; --by {what} lists all\n", count(rows.len() - most)));
    table(std::iter::once(header).chain(body), 1) + &rest.unwrap_or_default()
}

/// Up to `most` machines or hosts, as `what` says.
pub(super) fn machines(what: &str, rows: &[MachineFigures<'_>], most: usize) -> String {
    let columns: &[Column<'_, MachineFigures<'_>>] = &[
        (what, &|row| Some(row.name.to_owned())),
        ("host", &|row| row.host.map(str::to_owned)),
        ("VMs", &|row| row.vms.map(count)),
        ("tasks", &|row| Some(count(row.tasks))),
        ("utilisation", &|row| row.utilisation.map(percent)),
        ("cores used", &|row| row.core_use.map(percent)),
        ("memory", &|row| row.memory_use.map(percent)),
        ("I/O", &|row| row.io_use.map(percent)),
        ("GPUs", &|row| row.gpu_use.map(percent)),
        ("rentals", &|row| Some(count(row.bill?.rentals))),
        ("rented", &|row| Some(duration(row.bill?.rented_seconds))),
        ("billed", &|row| Some(duration(row.bill?.billed_seconds))),
        ("cost", &|row| Some(number(row.bill?.cost))),
        ("energy", &|row| row.energy_joules.map(energy)),
    ];
    listing(what, rows, most, columns)
}

/// All tasks.
pub(super) fn tasks(rows: &[TaskFigures<'_>]) -> String {
    let columns: &[Column<'_, TaskFigures<'_>>] = &[
        ("task", &|row| Some(row.id.to_owned())),
        ("attempts", &|row| Some(count(row.attempts))),
        ("energy", &|row| row.energy_joules.map(energy)),
    ];
    listing("task", rows, usize::MAX, columns)
}

/// All jobs.
pub(super) fn jobs(rows: &[JobFigures<'_>]) -> String {
    let columns: &[Column<'_, JobFigures<'_>>] = &[
        ("job", &|row| Some(row.job.to_owned())),
        ("tasks", &|row| Some(count(row.tasks))),
        ("response", &|row| row.response.map(duration)),
        ("deadline", &|row| row.deadline.map(duration)),
        ("", &|row| row.late.map(|late| if late { "late" } else { "in time" }.to_owned())),
    ];
    listing("job", rows, usize::MAX, columns)
}
