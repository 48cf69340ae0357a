//! The reservations and the outages of a folder.

use std::collections::HashSet;
use std::path::Path;

use loadloom_core::{Cluster, ClusterRules, Outage, Reservation, Resource, TaskId, Workload, YEAR};

use super::listings::{OUTAGES, RESERVATIONS, Row};
use crate::error::quoted;
use crate::slurm::hostlist::{HostList, logged_machines};
use crate::slurm::nodes::is_down;
use crate::slurm::values;
use crate::{Error, Notes, Problem};

/// The most nodes that all rows may name between them.
const MAX_LISTED: usize = 10_000_000;

/// What the rows so far have named.
#[derive(Default)]
struct Listed {
    count: usize,
    /// The first node that the cluster lacks.
    unknown: Option<String>,
}

/// The nodes of a row that the cluster has, and from when until when it holds.
fn entry(row: &Row<'_, '_, '_>, cluster: &Cluster, listed: &mut Listed) -> Result<(Vec<String>, f64, f64), Problem> {
    let from = row.get("Start", values::time)?.ok_or_else(|| Problem::new("the row has no `Start`", "give it one"))?;
    let until = row.get("End", values::time)?.unwrap_or(f64::INFINITY);
    if until < from {
        return Err(Problem::new("`End` is before `Start`", "write both in seconds since 1970, or as dates in UTC"));
    }
    let text = Some(row.text("NodeName")).filter(|text| !values::is_blank(text)).unwrap_or_default();
    let (list, mut names) = (HostList::parse(text).map_err(|problem| problem.within("NodeName"))?, Vec::new());
    listed.count += list.count;
    if listed.count > MAX_LISTED {
        return Err(Problem::new(
            format!("the rows name more nodes than the limit of {MAX_LISTED}"),
            "collect a shorter period",
        ));
    }
    list.for_each(|name| match cluster.find(name) {
        Some(_) => names.push(name.to_owned()),
        None => _ = listed.unknown.get_or_insert_with(|| name.to_owned()),
    });
    Ok((names, from, until))
}

/// Slurm does not record when a reservation was made. That was after any job started on its nodes whose time limit
/// reaches into it. If such a job started even within it, the reservation is a user's trial, and known all along.
fn known_from(reservation: &Reservation, workload: &Workload, cluster: &Cluster) -> f64 {
    let own: HashSet<_> = reservation.machines.iter().filter_map(|name| cluster.find(name)).collect();
    let start_of_crossing = |task: TaskId| {
        let start = workload.submit(task) + workload.logged_wait(task).unwrap_or(0.0);
        let crosses = start < reservation.until && start + workload.estimate(task).unwrap_or(YEAR) > reservation.from;
        let is_on_them = || logged_machines(workload, task, cluster).iter().any(|machine| own.contains(machine));
        (crosses && workload.reservations().symbol(task).is_none() && is_on_them()).then_some(start + 1.0)
    };
    let last = workload.ids().filter_map(start_of_crossing).fold(0.0, f64::max);
    if last > reservation.from + 1.0 { 0.0 } else { last }
}

pub(super) fn read(
    folder: &Path,
    workload: &Workload,
    cluster: &Cluster,
    rules: &mut ClusterRules,
    notes: &mut Notes,
) -> Result<(), Error> {
    let (mut listed, mut has_partial, mut outages) = (Listed::default(), false, Vec::new());
    RESERVATIONS.read(folder, notes, |row| {
        let (machines, from, until) = entry(row, cluster, &mut listed)?;
        let all = machines.iter().filter_map(|name| cluster.find(name));
        let all: f64 = all.map(|machine| cluster.spec(machine).capacity.get(Resource::Cores)).sum();
        let cores = row.get("TRES", |list| values::count(values::tres(list, "cpu")))?;
        if cores.is_some_and(|cores| cores < all) || row.text("Flags").contains("TIME_FLOAT") {
            has_partial = true;
        } else if !machines.is_empty() {
            let (name, until) = (row.text("Name").to_owned(), until.min(from + YEAR));
            let reservation = Reservation { name, machines, known_from: 0.0, from, until };
            // Slurm's own rows state their cores.
            let known_from = cores.map_or(0.0, |_| known_from(&reservation, workload, cluster));
            rules.reservations.push(Reservation { known_from, ..reservation });
        }
        Ok(())
    })?;
    rules.unmodelled.extend(has_partial.then(|| "reservations of single cores, or with TIME_FLOAT".to_owned()));
    OUTAGES.read(folder, notes, |row| {
        let (machines, from, until) = entry(row, cluster, &mut listed)?;
        let is_out = row.text("State").is_empty() || is_down(row.text("State"));
        outages.extend(machines.into_iter().filter(|_| is_out).map(|machine| Outage { machine, from, until }));
        Ok(())
    })?;
    if let Some(name) = listed.unknown {
        let warning =
            format!("the reservations or outages name {}, and perhaps others, which the cluster lacks", quoted(&name));
        notes.warn(&folder.display().to_string(), None, warning);
    }
    outages.sort_by(|a, b| a.machine.cmp(&b.machine).then(a.from.total_cmp(&b.from)));
    outages.dedup_by(|next, last| {
        let goes_on = next.machine == last.machine && next.from <= last.until;
        last.until = if goes_on { last.until.max(next.until) } else { last.until };
        goes_on
    });
    rules.outages = outages;
    Ok(())
}
