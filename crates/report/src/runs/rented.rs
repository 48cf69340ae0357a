//! The machines that were rented over time, and the bill as it grew.

use std::collections::BTreeMap;

use loadloom_study::Run;
use loadloom_study::bill::billed;
use loadloom_study::series::Means;

use super::over_time::time_axis;
use crate::bills::{machine_cost, rentals};
use crate::chart::{Axis, Chart, Point, Series};
use crate::page::{Cell, Section, Table};
use crate::units::{duration, number};

const SLICES: usize = 240;
/// The most types that have a line.
const MOST: usize = 8;

/// What was paid for one type.
struct Total {
    rentals: usize,
    seconds: [f64; 2],
    cost: f64,
    rented: Means,
}

pub(super) fn section(run: &Run, span: f64) -> Option<Section> {
    let (cluster, start, slice) = (run.outcome.cluster(), run.outcome.timeline().start(), span / SLICES as f64);
    let (mut types, mut spending) = (BTreeMap::new(), Means::new(span, SLICES));
    for lease in run.outcome.leases() {
        let (name, (paid, cost)) = (cluster.name(lease.machine), billed(cluster, &lease));
        let row =
            name.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(name, |(row, _)| row);
        let total = types.entry(row).or_insert_with(|| Total {
            rentals: 0,
            seconds: [0.0; 2],
            cost: 0.0,
            rented: Means::new(span, SLICES),
        });
        let (from, until) = (lease.from - start, lease.until - start);
        (total.rentals, total.cost) = (total.rentals + 1, total.cost + cost);
        total.seconds = [total.seconds[0] + until - from, total.seconds[1] + paid];
        total.rented.add(from, until, 1.0);
        // A lease is spread over its time, and over one slice at least.
        let from = from.min(span - slice);
        spending.add(from, until.max(from + slice), cost / (until - from).max(slice));
    }
    let mut types = Vec::from_iter(types);
    types.sort_by(|a, b| b.1.cost.total_cmp(&a.1.cost));
    let steps = |name: &str, values: Vec<f64>| {
        Series::steps(name, values.into_iter().enumerate().map(|(nth, value)| Point::new(slice * nth as f64, value)))
    };
    let of_type = |(name, total): &(&str, Total)| {
        let means = total.rented.values();
        steps(name, means.iter().chain(means.last()).copied().collect())
    };
    let machines = Chart::new("Machines rented", time_axis(span), Axis::number("machines"))
        .caption(format!("By type, those that boot included. Each step is the mean over about {}.", duration(slice)))
        .series(types.iter().take(MOST).map(of_type));
    let so_far = [0.0].into_iter().chain(spending.values()).scan(0.0, |sum, rate| {
        *sum += rate * slice;
        Some(*sum)
    });
    let bill = Chart::new("Rent so far", time_axis(span), Axis::number("rent"))
        .caption("The price of each lease is spread evenly over its time.")
        .series([steps(&run.metrics.policy, so_far.collect())]);
    let row = |(name, total): &(&str, Total)| {
        let hours = total.seconds.map(|seconds| Cell::number(number(seconds / 3600.0), seconds));
        [Cell::text(*name), Cell::count(total.rentals)]
            .into_iter()
            .chain(hours)
            .chain([Cell::number(number(total.cost), total.cost)])
            .collect()
    };
    let table = Table::new("The bill", ["Type", "Rentals", "Hours rented", "Hours billed", "Cost"])
        .rows(types.iter().take(100).map(row));
    let cost = machine_cost(&run.metrics).map(|cost| format!(" The machines cost {cost}.")).unwrap_or_default();
    let section = Section::new(format!("Renting under {}", run.metrics.policy))
        .text(format!("It took {}.{cost}", rentals(&run.metrics)?));
    Some(section.chart(machines).chart(bill).table(table))
}
