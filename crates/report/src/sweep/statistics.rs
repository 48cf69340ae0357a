//! The tables of a study's spread and of its tests.

use loadloom_study::Metric;
use loadloom_study::sweep::{Contest, LEVEL, PairTest, Pairs, Results, axis_label};

use super::ROWS_SHOWN;
use crate::page::{Cell, Section, Table};
use crate::units::{ColumnUnit, count, number};

fn probability(p: Option<f64>) -> Cell {
    p.map_or_else(|| Cell::number("-", f64::NAN), |p| Cell::number(number(p), p))
}

fn verdict(pair: &PairTest) -> String {
    let note = if pair.is_repeated {
        " (nothing varies)"
    } else if pair.is_too_short {
        " (too few to tell)"
    } else {
        ""
    };
    format!("{}{note}", pair.side.as_str())
}

const TEST_HEADINGS: [&str; 5] = ["mean rank", "Friedman p", "Wilcoxon p", "Holm p", "verdict"];

/// What the tests say of the policy at `cell`, under [`TEST_HEADINGS`]. Friedman's is on the contest's first row.
fn tested(contest: &Contest, cell: usize) -> [Cell; 5] {
    let nth = contest.cells.iter().position(|&own| own == cell);
    let (pair, friedman) = (contest.pairs.iter().find(|pair| Some(pair.of[0]) == nth), contest.friedman.as_ref());
    [
        probability(friedman.zip(nth).map(|((_, ranks), nth)| ranks[nth])),
        probability(friedman.filter(|_| nth == Some(0)).and_then(|(test, _)| test.p)),
        probability(pair.and_then(|pair| pair.test.p)),
        probability(pair.and_then(|pair| pair.corrected)),
        Cell::text(pair.map_or_else(|| "-".to_owned(), verdict)),
    ]
}

fn method(results: &Results, blocks: &str) -> String {
    format!(
        "Ranks and tests are over {blocks}; rank 1 is best. Friedman's test asks whether any policies differ. \
         Wilcoxon's signed ranks set each against {}, and the verdict goes by Holm's correction of that, at {LEVEL}.",
        results.study.baseline
    )
}

fn over_seeds(results: &Results, metric: &'static Metric) -> Table {
    let (study, axes) = (&results.study, results.study.varying_axes());
    let means = (0..study.cells.len()).filter_map(|cell| Some(results.estimate(cell, metric)?.mean));
    let unit = ColumnUnit::of(metric.unit, means);
    let rows = study.points.iter().enumerate().flat_map(|(at, point)| {
        let (contest, axes) = (results.contest(Some(at), metric, Pairs::Baseline), &axes);
        point.cells.clone().filter_map(move |cell| {
            let (estimate, spread) = (results.estimate(cell, metric)?, results.spread(cell, metric)?);
            let names = axes.iter().map(|axis| point.settings.get(axis).unwrap_or("-"));
            let names = names.chain([study.cells[cell].policy.as_str()]).map(Cell::text);
            let values = [Some(spread.best), Some(estimate.mean), Some(spread.worst), spread.deviation];
            let value = |value: f64| Cell::number(unit.aligned(value), value);
            let values = values.map(|known| known.map_or_else(|| probability(None), value));
            Some(names.chain(values).chain(tested(&contest, cell)).collect())
        })
    });
    let values = ["best", "mean", "worst", "deviation"].map(|heading| unit.heading(heading));
    let headings = axes.iter().map(|axis| axis_label(axis)).chain(["policy".to_owned()]).chain(values);
    Table::new(format!("Statistics of {}", metric.label), headings.chain(TEST_HEADINGS.map(str::to_owned)))
        .keys(axes.len() + 1)
        .caption(method(results, &format!("the {} seeds", count(study.seeds.len()))))
        .rows(rows.take(ROWS_SHOWN))
        .without_empty_columns()
}

fn over_settings(results: &Results, contest: &Contest) -> Table {
    let row = |&cell: &usize| [Cell::text(&results.study.cells[cell].policy)].into_iter().chain(tested(contest, cell));
    let title = format!("Ranks by {} over all settings", contest.metric.label);
    Table::new(title, ["policy"].into_iter().chain(TEST_HEADINGS))
        .caption(method(results, &format!("the means of the {} settings", count(results.study.points.len()))))
        .rows(contest.cells.iter().take(ROWS_SHOWN).map(|cell| row(cell).collect()))
        .without_empty_columns()
}

/// A table for each metric where there are several seeds, and one for the first where there are several settings.
pub(super) fn section(results: &Results) -> Section {
    let study = &results.study;
    let metrics = study.metrics.iter().filter(|_| study.seeds.len() > 1);
    let overall = results.overall_contests(Pairs::Baseline).next();
    let tables = metrics.map(|metric| over_seeds(results, metric));
    tables
        .chain(overall.map(|contest| over_settings(results, &contest)))
        .fold(Section::new("Statistics"), Section::table)
}
