//! Heat maps of load: by machine, by size of task, and by hour.

use loadloom_core::{MachineId, Outcome, Resource};
use loadloom_study::series::{Means, contested, segments};

use super::over_time::time_axis;
use crate::chart::{Axis, Chart, Heat};
use crate::units::{amount, count};
use crate::{capitalised, resources};

const COLUMNS: usize = 240;

/// More machines than this share rows.
const MOST_ROWS: usize = 100;

const DAY: f64 = 86_400.0;

/// A single machine would be a single row, so it leads with the maps that say more.
pub(super) fn charts(outcome: &Outcome, span: f64) -> Vec<Chart> {
    let machines = contested(outcome).into_iter().map(|resource| by_machine(outcome, span, resource));
    let others = by_hour(outcome, span).into_iter().chain([by_size(outcome, span)]);
    if outcome.cluster().count() == 1 { others.collect() } else { machines.chain(others).collect() }
}

fn by_machine(outcome: &Outcome, span: f64, resource: Resource) -> Chart {
    let (cluster, name) = (outcome.cluster(), resources::name(outcome, resource));
    let having: Vec<MachineId> =
        cluster.ids().filter(|&machine| cluster.spec(machine).capacity.ticks_of(resource) > 0).collect();
    let per_row = having.len().div_ceil(MOST_ROWS);
    let groups: Vec<&[MachineId]> = having.chunks(per_row).collect();
    let capacity =
        |group: &&[MachineId]| group.iter().map(|&machine| cluster.spec(machine).capacity.get(resource)).sum();
    let capacities: Vec<f64> = groups.iter().map(capacity).collect();
    let mut row_of = vec![None; cluster.count()];
    having.iter().enumerate().for_each(|(nth, machine)| row_of[machine.index()] = Some(nth / per_row));

    let mut rows = vec![Means::new(span, COLUMNS); groups.len()];
    for segment in segments(outcome) {
        let request = segment.shape.request.get(resource);
        for (row, share) in segment.placement.shares().filter_map(|(m, share)| Some((row_of[m.index()]?, share))) {
            rows[row].add(segment.start, segment.finish, request * share / capacities[row]);
        }
    }
    let names = groups.iter().map(|group| match **group {
        [first, .., last] => format!("{} to {}", cluster.name(first), cluster.name(last)),
        _ => cluster.name(group[0]).to_owned(),
    });
    let row = if per_row == 1 { "a machine".to_owned() } else { format!("up to {} machines", count(per_row)) };
    Chart::new(format!("Machine load: {name}"), time_axis(span), Axis::names("", names).downwards())
        .caption(format!("Each row is {row}. The colour is the share of its {name} that running tasks hold."))
        .heat(Heat { label: capitalised(&format!("{name} held")), rows: rows.iter().map(Means::values).collect() })
}

/// Rows for tasks of up to 1 core, up to 4, up to 16, and so on.
fn by_size(outcome: &Outcome, span: f64) -> Chart {
    let (total, mut rows) = (outcome.cluster().total(Resource::Cores), Vec::<Option<Means>>::new());
    for segment in segments(outcome) {
        let cores = segment.shape.request.get(Resource::Cores);
        let class = (cores.ceil() as u64).next_power_of_two().ilog2().div_ceil(2) as usize;
        rows.resize(rows.len().max(class + 1), None);
        rows[class].get_or_insert_with(|| Means::new(span, COLUMNS)).add(segment.start, segment.finish, cores / total);
    }
    let name = |class: i32| match class {
        0 => "up to 1".to_owned(),
        _ => format!("over {}, up to {}", amount(4f64.powi(class - 1)), amount(4f64.powi(class))),
    };
    let (names, rows): (Vec<_>, _) =
        (0..).zip(rows).filter_map(|(class, row)| Some((name(class), row?.values()))).unzip();
    Chart::new("Load by size of task", time_axis(span), Axis::names("cores per task", names))
        .caption("The share of the cluster's cores that tasks of each size hold. A column adds up to the whole load.")
        .heat(Heat { label: "Cores held".to_owned(), rows })
}

/// A column for each day and a row for each hour, for runs from two weeks to ten years.
fn by_hour(outcome: &Outcome, span: f64) -> Option<Chart> {
    let days = Some((span / DAY).ceil()).filter(|days| (14.0..=3660.0).contains(days))?;
    let (total, mut means) = (outcome.cluster().total(Resource::Cores), Means::new(days * DAY, days as usize * 24));
    for segment in segments(outcome) {
        means.add(segment.start, segment.finish, segment.shape.request.get(Resource::Cores) / total);
    }
    let hours = means.values();
    let rows = (0..24).map(|hour| hours.iter().skip(hour).step_by(24).copied().collect()).collect();
    let y = Axis::names("hour of that day", (0..24).map(|hour| format!("{hour} h"))).downwards();
    let chart = Chart::new("Load by day and hour", time_axis(days * DAY), y).caption(
        "The share of the cluster's cores that running tasks hold. Days begin at the time of the first submit.",
    );
    Some(chart.heat(Heat { label: "Cores held".to_owned(), rows }))
}
