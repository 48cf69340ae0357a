//! The loads on cores, I/O and memory side by side, and power over time.

use loadloom_core::MachineId;
use loadloom_study::energy::Energy;
use loadloom_study::{Run, Scenario, Unit, breakdown};

use super::over_time::time_axis;
use crate::chart::{Axis, Chart, Point, Series};
use crate::units::count;

const MOST_MACHINES: usize = 16;
const SLICES: usize = 240;

/// A group of bars for each of some machines, if more than cores can be loaded.
pub(super) fn side_by_side(run: &Run) -> Option<Chart> {
    let (metrics, cluster) = (&run.metrics, run.outcome.cluster());
    [metrics.io_use, metrics.memory_use].into_iter().flatten().find(|&used| used > 0.0)?;
    let (all, stride) =
        (breakdown::machines(&run.outcome, metrics.makespan, None), cluster.count().div_ceil(MOST_MACHINES));
    let shown: Vec<MachineId> = cluster.ids().step_by(stride).collect();
    let uses = shown.iter().map(|machine| &all[machine.index()]).map(|own| [own.core_use, own.io_use, own.memory_use]);
    let rows: Vec<_> = [[metrics.core_use, metrics.io_use, metrics.memory_use]].into_iter().chain(uses).collect();
    let series =
        ["Cores", "I/O", "Memory"].into_iter().enumerate().filter(|&(at, _)| rows.iter().any(|row| row[at].is_some()));
    let bars =
        |at: usize| rows.iter().zip(0..).filter_map(move |(row, nth)| Some(Point::new(f64::from(nth), row[at]?)));
    let names =
        ["all machines"].into_iter().chain(shown.iter().map(|&machine| cluster.name(machine))).map(str::to_owned);
    let which = if stride > 1 { format!(" One machine in {} is shown.", count(stride)) } else { String::new() };
    let chart = Chart::bars("Use of each resource", names, Axis::new("use over the run", Unit::Fraction));
    Some(
        chart
            .caption(format!("What finished tasks used, over what there was.{which}"))
            .series(series.map(|(at, name)| Series::bars(name, bars(at)))),
    )
}

/// The power drawn, and the energy so far.
pub(super) fn power(scenario: &Scenario, run: &Run, span: f64) -> Vec<Chart> {
    let Some(Energy { watts, .. }) = Energy::of(&run.outcome, &scenario.options, span, SLICES) else {
        return Vec::new();
    };
    let (slice, name) = (span / SLICES as f64, &run.metrics.policy);
    let levels =
        watts.iter().chain(watts.last()).zip(0..).map(|(&watts, nth)| Point::new(slice * f64::from(nth), watts));
    let sums = watts.iter().zip(1..).scan(0.0, |joules, (watts, nth)| {
        *joules += watts * slice;
        Some(Point::new(slice * f64::from(nth), *joules))
    });
    vec![
        Chart::new("Power", time_axis(span), Axis::number("watts")).series([Series::steps(name, levels)]),
        Chart::new("Energy so far", time_axis(span), Axis::new("energy", Unit::Joules))
            .series([Series::line(name, sums)]),
    ]
}
