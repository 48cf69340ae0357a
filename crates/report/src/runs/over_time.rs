//! Use and queue length over time.

use loadloom_study::Unit;
use loadloom_study::series::Profile;

use super::Plotted;
use crate::capitalised;
use crate::chart::{Axis, Chart, Point, Series};
use crate::units::duration;

/// The x axis of every chart over time.
pub(super) fn time_axis(span: f64) -> Axis {
    Axis::new("time since the first submit", Unit::Seconds).range(0.0, span)
}

/// A line for each policy, through the `levels` at the bounds of its slices.
fn steps(title: &str, y: Axis, about: &str, profiles: &[Plotted<'_>], levels: impl Fn(&Profile) -> Vec<f64>) -> Chart {
    let line = |&Plotted { policy, profile, hidden }: &Plotted<'_>| {
        let (levels, slice) = (levels(profile), profile.span / profile.waiting.len() as f64);
        let points = levels.into_iter().enumerate().map(|(nth, level)| Point::new(slice * nth as f64, level));
        Series::steps(policy, points).hidden(hidden)
    };
    let span = profiles.iter().filter(|line| !line.hidden).map(|line| line.profile.span).fold(0.0, f64::max);
    let slice = profiles.first().map_or(0.0, |Plotted { profile, .. }| profile.span / profile.waiting.len() as f64);
    let more = if profiles.len() > 1 { " Click a name to show or hide its policy." } else { "" };
    Chart::new(title, time_axis(span), y)
        .caption(format!("{about} about {}.{more}", duration(slice)))
        .series(profiles.iter().map(line))
}

/// A chart of the means that `pick` takes from a profile.
fn chart(title: &str, y: Axis, about: &str, profiles: &[Plotted<'_>], pick: impl Fn(&Profile) -> &[f64]) -> Chart {
    let levels = |profile: &Profile| pick(profile).iter().chain(pick(profile).last()).copied().collect();
    steps(title, y, &format!("{about} Each step is the mean over"), profiles, levels)
}

/// A chart for each contested resource.
pub(super) fn held(profiles: &[Plotted<'_>]) -> Vec<Chart> {
    let contested = profiles.iter().take(1).flat_map(|best| best.profile.held.iter().enumerate());
    let charts = contested.map(|(nth, (name, _))| {
        let about = "The requests of running tasks, over what the cluster has. Time sharing can pass 100%.";
        let y = Axis::new(format!("{name} held"), Unit::Fraction);
        chart(&capitalised(&format!("{name} in use")), y, about, profiles, |profile| &profile.held[nth].1)
    });
    charts.collect()
}

pub(super) fn queue(profiles: &[Plotted<'_>]) -> Chart {
    let about = "The tasks that were ready and had not started.";
    chart("Queue length", Axis::number("tasks waiting"), about, profiles, |profile| &profile.waiting)
}

pub(super) fn finished(profiles: &[Plotted<'_>]) -> Chart {
    let about = "The tasks that had done all their work, counted at intervals of";
    let levels = |profile: &Profile| [&[0.0], &profile.finished[..]].concat();
    steps("Tasks finished", Axis::number("tasks finished"), about, profiles, levels)
}
