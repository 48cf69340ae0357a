//! The hosts over time: their load, how many are on, and the migrations between them.

use loadloom_core::Hosts;
use loadloom_study::Run;
use loadloom_study::energy::shortage::Loads;

use super::over_time::time_axis;
use crate::chart::{Axis, Chart, Heat, Point, Series};
use crate::page::Section;
use crate::units::{count, duration};

const SLICES: usize = 288;
/// The most hosts, and the most migrations among them, that the map shows.
const MOST: (usize, usize) = (100, 1500);

pub(super) fn section(run: &Run, span: f64) -> Option<Section> {
    let (hosts, loads) = (run.outcome.cluster().hosts()?, Loads::of(&run.outcome, span, SLICES));
    let (start, slice) = (run.outcome.timeline().start(), span / SLICES as f64);
    let mut migrations = vec![0.0; SLICES];
    run.outcome
        .migrations()
        .for_each(|(time, ..)| migrations[(((time - start) / slice) as usize).min(SLICES - 1)] += 1.0);
    let steps = |title: &str, y: &str, about: &str, values: &[f64]| {
        let points =
            values.iter().chain(values.last()).enumerate().map(|(nth, &value)| Point::new(slice * nth as f64, value));
        Chart::new(title, time_axis(span), Axis::number(y))
            .caption(format!("{about} about {}.", duration(slice)))
            .series([Series::steps(&run.metrics.policy, points)])
    };
    let begun = steps("Migrations", "migrations begun", "Each step counts those of", &migrations);
    let section = Section::new(format!("The hosts under {}", run.metrics.policy))
        .text(crate::explain::RunStory::of(run).hosts().unwrap_or_default())
        .choice(load_map(run, hosts, &loads, span))
        .chart(steps("Hosts on", "hosts on", "Each step is the mean over", &loads.on));
    Some(section.choice((run.metrics.migrations > 0).then_some(begun)))
}

/// A row for each of the most used hosts, with a dot where a VM sets out for one.
fn load_map(run: &Run, hosts: &Hosts, loads: &Loads, span: f64) -> Option<Chart> {
    let mut rows = Vec::from_iter(hosts.ids().zip(&loads.wanted).filter_map(|(host, row)| Some((host, row.clone()?))));
    let used = Some(rows.len()).filter(|&used| used > 0)?;
    rows.sort_by(|a, b| b.1.iter().sum::<f64>().total_cmp(&a.1.iter().sum()));
    rows.truncate(MOST.0);
    let arrival = |(time, _, _, to)| {
        let row = rows.iter().position(|&(host, _)| host == to)?;
        Some(Point::new(time - run.outcome.timeline().start(), row as f64))
    };
    let arrivals = Vec::from_iter(run.outcome.migrations().filter_map(arrival));
    let stride = arrivals.len().div_ceil(MOST.1).max(1);
    let notes = [
        (used > rows.len())
            .then(|| format!(" These are the {} most used of {} that had any load.", rows.len(), count(used))),
        (!arrivals.is_empty()).then(|| " A mark is a migration to that host.".to_owned()),
        (stride > 1).then(|| format!(" One migration in {stride} is shown.")),
    ];
    let y = Axis::names("", rows.iter().map(|&(host, _)| hosts.name(host).to_owned())).downwards();
    let chart = Chart::new("Host load", time_axis(span), y)
        .caption(format!(
            "The colour is what a host's VMs want, over what it has.{}",
            String::from_iter(notes.into_iter().flatten())
        ))
        .series((!arrivals.is_empty()).then(|| Series::specks("Migration", arrivals.into_iter().step_by(stride))));
    Some(chart.heat(Heat { label: "Demand".to_owned(), rows: rows.into_iter().map(|(_, row)| row).collect() }))
}
