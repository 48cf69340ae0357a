//! The objective against each other metric, with a point for each policy.

use loadloom_study::{Comparison, Metric, Ranked};

use super::alike;
use super::tables::compared;
use crate::capitalised;
use crate::chart::{Axis, Chart, Point, Series};

/// Two policies that share a point are both named if that takes at most this many bytes.
const LONGEST_PAIR: usize = 48;

/// The first is against what a winner most often pays with.
pub(super) fn charts(comparison: &Comparison) -> Vec<Chart> {
    let objective = comparison.objective;
    let is_rented = comparison.results.iter().any(|run| run.metrics.rentals > 0);
    let price = if is_rented {
        if *objective == Metric::COST { &Metric::MAKESPAN } else { &Metric::COST }
    } else if *objective == Metric::SLOWDOWN || *objective == Metric::MEAN_WAIT {
        &Metric::MAX_WAIT
    } else {
        &Metric::MEAN_RESPONSE
    };
    let differs = |metric: &&Metric| {
        let value = |run: &Ranked| (metric.of)(&run.metrics);
        comparison.results.iter().any(|run| !alike(value(run), value(&comparison.results[0])))
    };
    let mut others: Vec<&Metric> = compared(comparison).skip(1).filter(differs).collect();
    others.sort_by_key(|&metric| metric != price);
    others.into_iter().map(|other| chart(comparison, [objective, other])).collect()
}

fn chart(comparison: &Comparison, [x, y]: [&Metric; 2]) -> Chart {
    let (results, pick) = (&comparison.results, comparison.pick());
    let is_pick = |run: &Ranked| pick.is_some_and(|pick| pick.policy == run.metrics.policy);
    let badness = |run: &Ranked| [x, y].map(|metric| metric.badness(&run.metrics));
    let beaten = |run: &Ranked| {
        let [a, b] = badness(run);
        let mut rivals = results.iter().filter(|rival| !rival.dropped_work).map(badness);
        run.dropped_work || rivals.any(|[c, d]| c <= a && d <= b && [c, d] != [a, b])
    };
    // Policies that would lie on top of the pick, or of a better one, share its point.
    let mut groups: Vec<Vec<&Ranked>> = Vec::new();
    for run in results.iter().filter(|run| is_pick(run)).chain(results.iter().filter(|run| !is_pick(run))) {
        let same = |other: &Ranked| [x, y].iter().all(|m| alike((m.of)(&run.metrics), (m.of)(&other.metrics)));
        match groups.iter_mut().find(|group| same(group[0])) {
            Some(group) => group.push(run),
            None => groups.push(vec![run]),
        }
    }
    let point = |group: &Vec<&Ranked>| {
        let first = &group[0].metrics;
        let label = match group[1..] {
            [] => first.policy.clone(),
            [second] if first.policy.len() + second.metrics.policy.len() <= LONGEST_PAIR => {
                format!("{}, {}", first.policy, second.metrics.policy)
            }
            _ => format!("{} and {} like it", first.policy, group.len() - 1),
        };
        Some(Point::new((x.of)(first)?, (y.of)(first)?).label(label).featured(is_pick(group[0])))
    };
    let (others, best): (Vec<_>, Vec<_>) = groups.iter().partition(|group| group.iter().all(|run| beaten(run)));
    let series = [("Best trade-offs", best), ("Others", others)]
        .map(|(name, groups)| Series::dots(name, groups.into_iter().filter_map(point)));
    let axis =
        |metric: &Metric| Axis::metric(metric).log_if_wide(results.iter().filter_map(|r| (metric.of)(&r.metrics)));
    let side = |metric: &Metric, [less, more]: [&'static str; 2]| if metric.maximise { more } else { less };
    let bold = if pick.is_some() { " The policy to pick is in bold." } else { "" };
    Chart::new(format!("{} against {}", capitalised(y.label), x.label), axis(x), axis(y))
        .caption(format!("Better is {} and to the {}. The best trade-offs are those that no policy beats on one metric without losing \
             on the other. Policies within 1% of each other share a point.{bold}", side(y, ["down", "up"]), side(x, ["left", "right"])))
        .series(series)
}
