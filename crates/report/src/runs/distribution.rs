//! How waits and responses are spread.

use loadloom_study::Unit;
use loadloom_study::series::{Distribution, Profile};

use super::Plotted;
use crate::chart::{Axis, Chart, Point, Series};

pub(super) fn charts(profiles: &[Plotted<'_>]) -> impl Iterator<Item = Chart> {
    let wait = "A line starts at the share of tasks that waited at all.";
    let waits = chart("wait", wait, profiles, |profile| &profile.waits);
    let responses = chart("response", "A response runs from submit to end.", profiles, |profile| &profile.responses);
    waits.into_iter().chain(responses)
}

/// The share of tasks above each duration, since policies differ in the tail. `None` if all the values are zero.
fn chart(what: &str, about: &str, profiles: &[Plotted<'_>], pick: fn(&Profile) -> &Distribution) -> Option<Chart> {
    let values = || profiles.iter().flat_map(|line| &pick(line.profile).points).map(|&(value, _)| value);
    let (low, high) = (values().reduce(f64::min)? / 1.5, values().reduce(f64::max)? * 1.5);
    let line = |&Plotted { policy, profile, hidden }: &Plotted<'_>| {
        let Distribution { zero, points } = pick(profile);
        // A run in which no task finished has no line.
        let shares =
            [(low, *zero)].into_iter().chain(points.iter().copied()).filter(|_| *zero > 0.0 || !points.is_empty());
        Series::steps(policy, shares.chain([(high, 1.0)]).map(|(value, share)| Point::new(value, 1.0 - share)))
            .hidden(hidden)
    };
    let x = Axis::new(what, Unit::Seconds).log().range(low, high);
    let y = Axis::new(format!("tasks with a longer {what}"), Unit::Fraction);
    let chart = Chart::new(format!("Distribution of {what}s"), x, y).series(profiles.iter().map(line));
    Some(chart.caption(format!("Lower is better. {about}")))
}
