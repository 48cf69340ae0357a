//! The charts of a study's searches.

use loadloom_study::sweep::Results;

use super::charts::{MAX_CHARTS, MAX_SERIES, grouped, title};
use crate::chart::{Axis, Chart, Point, Series};
use crate::page::Section;
use crate::runs::objective_axis;

/// The cells that share a chart, with their name: those of a point, in two sets if their searches are unlike.
fn points(results: &Results) -> impl Iterator<Item = (String, Vec<usize>)> {
    let (study, axes) = (&results.study, results.study.varying_axes());
    study.points.iter().flat_map(move |point| {
        let setting = point.settings.describe(&axes);
        if results.unlike_searches(point).is_none() {
            return vec![(setting, point.cells.clone().collect())];
        }
        let (theirs, ours) = point.cells.clone().partition(|&cell| study.cells[cell].spec.is_external());
        let name = |kind| if setting.is_empty() { String::from(kind) } else { format!("{setting}, {kind}") };
        vec![(name("optimisers"), theirs), (name("built-in policies"), ours)]
    })
}

/// What there is to say if the searches at some point are unlike.
pub(super) fn caution(results: &Results) -> Option<String> {
    let study = &results.study;
    let [ours, theirs] =
        study.points.iter().find_map(|point| results.unlike_searches(point))?.map(|at| &study.cells[at]);
    Some(format!(
        "{} and {} did not search the same problem, so their budgets, curves and fronts do not compare, and there is no \
         hypervolume; for a rival on equal terms, give `Optimiser(\"{}\", budget)`",
        ours.policy,
        theirs.policy,
        ours.spec.entry().name
    ))
}

/// A chart for each point and objective, with a line for each policy that searches.
fn convergence(results: &Results) -> impl Iterator<Item = Chart> {
    points(results).flat_map(move |(setting, cells)| {
        let curves =
            cells.into_iter().filter_map(|cell| Some((&results.study.cells[cell].policy, results.convergence(cell)?)));
        grouped(curves, |(_, curve)| curve.objective.to_owned()).into_iter().map(move |(objective, curves)| {
            let ends = curves.iter().filter_map(|(_, curve)| Some(curve.points.last()?.0 as f64));
            let x = Axis::number("candidates evaluated").log_if_wide(ends);
            let lines = curves.iter().take(MAX_SERIES).map(|(policy, curve)| {
                Series::steps(*policy, curve.points.iter().map(|(at, best)| Point::new(*at as f64, best.mean)))
            });
            Chart::new(title(&format!("convergence of {objective}"), &setting), x, objective_axis("best ", &objective))
                .series(lines)
                .caption(
                    "The best candidate so far, as the search expected it from the estimates; means over the seeds.",
                )
        })
    })
}

/// A chart for each point and pair of objectives, with the fronts of the first seed.
fn fronts(results: &Results) -> impl Iterator<Item = Chart> {
    points(results).flat_map(move |(setting, cells)| {
        let fronts =
            cells.into_iter().filter_map(|cell| Some((&results.study.cells[cell].policy, results.front(cell, 0)?)));
        grouped(fronts, |(_, front)| front.columns[..2].join(" and ")).into_iter().map(move |(objectives, fronts)| {
            let [x, y] = [0, 1].map(|at| objective_axis("", &fronts[0].1.columns[at]));
            let dots = fronts.iter().take(MAX_SERIES).map(|(policy, front)| {
                Series::dots(*policy, front.rows.iter().map(|plan| Point::new(plan[0], plan[1])))
            });
            let caption =
                format!("The plans that each search found no better one for, with seed {}.", results.study.seeds[0]);
            Chart::new(title(&format!("fronts of {objectives}"), &setting), x, y).series(dots).caption(caption)
        })
    })
}

pub(super) fn section(results: &Results) -> Section {
    Section::new("Searches").choice(convergence(results).take(MAX_CHARTS)).choice(fronts(results).take(MAX_CHARTS))
}
