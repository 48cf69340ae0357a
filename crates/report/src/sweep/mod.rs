//! A study's results, for the terminal and as a page.

mod charts;
mod claims;
mod figures;
mod searches;
mod statistics;

use loadloom_study::Metric;
use loadloom_study::stats::Estimate;
use loadloom_study::sweep::{Difference, Results, Side, axis_label};

pub use claims::{claims_text, paper_page, tally};

use crate::escape_controls;
use crate::page::{Cell, Page, Section, Table};
use crate::terminal;
use crate::units::{self, ColumnUnit, count, counted, percent};

/// The most cells that the terminal shows.
const CELLS_SHOWN: usize = 200;

/// The most rows in a page's table.
const ROWS_SHOWN: usize = 5000;

/// How many winners the lead names, and how many failed runs are told one by one.
const FEW: usize = 5;

/// A mean with half its interval, as in `12.0 ± 1.50 s`.
fn mean(metric: &Metric, estimate: Option<Estimate>) -> String {
    let show = |known: Estimate| ColumnUnit::of(metric.unit, [known.mean]).show(known.mean, known.half_width());
    estimate.map_or_else(|| "-".to_owned(), show)
}

fn signed(fraction: f64) -> String {
    match fraction {
        0.0 => percent(0.0),
        _ => format!("{}{}", if fraction < 0.0 { "-" } else { "+" }, percent(fraction.abs()).replace("<0.1", "0.0")),
    }
}

fn change(difference: Difference) -> String {
    match (difference.side, difference.relative) {
        (Side::Same, _) | (_, None) => difference.side.as_str().to_owned(),
        (side, Some(relative)) => format!("{} {}", signed(relative), side.as_str()),
    }
}

/// What was run, in a line.
pub fn headline(results: &Results) -> String {
    let study = &results.study;
    let (runs, seeds) = (counted(study.run_count(), "run"), counted(study.seeds.len(), "seed"));
    format!("{}: {runs}, with {seeds} for each combination", study.title)
}

/// The answer: which policy is best, where, and whether that is more than noise.
pub fn lead(results: &Results) -> String {
    let (study, metric) = (&results.study, results.study.metrics[0]);
    let rankings: Vec<Vec<usize>> = (0..study.points.len()).map(|point| results.ranking(point)).collect();
    let lead_of = |ranking: &[usize]| results.difference(*ranking.first()?, *ranking.get(1)?, metric);
    let mut wins: Vec<(&str, usize)> = Vec::new();
    for winner in rankings.iter().filter_map(|ranking| Some(study.cells[*ranking.first()?].policy.as_str())) {
        match wins.iter_mut().find(|(policy, _)| *policy == winner) {
            Some((_, points)) => *points += 1,
            None => wins.push((winner, 1)),
        }
    }
    wins.sort_by_key(|&(_, points)| std::cmp::Reverse(points));
    let Some(&(best, won)) = wins.first() else { return format!("No run has a {}.", metric.label) };
    if rankings.iter().all(|ranking| ranking.len() < 2) {
        let means = rankings.iter().flatten().filter_map(|&cell| Some(results.estimate(cell, metric)?.mean));
        return format!("Under {best}, the {} is {}.", metric.label, span(means, |x| units::value(metric.unit, x)));
    }
    if let [ranking] = &rankings[..] {
        let (value, next) = (mean(metric, results.estimate(ranking[0], metric)), &study.cells[ranking[1]].policy);
        let margin = lead_of(ranking).map(|lead| format!(" Against {next}, the next best: {}.", change(lead)));
        return format!("The best {} is that of {best}, {value}.{}", metric.label, margin.unwrap_or_default());
    }
    let share = if won == rankings.len() { "all".to_owned() } else { format!("{} of", count(won)) };
    let others: String =
        wins[1..].iter().take(FEW).map(|(name, won)| format!(", of {name} in {}", count(*won))).collect();
    let unclear =
        |ranking: &&Vec<usize>| lead_of(ranking).is_some_and(|d| matches!(d.side, Side::WithinNoise | Side::Same));
    let caution = match rankings.iter().filter(unclear).count() {
        0 => String::new(),
        points => format!(" In {}, the next best ties or is within noise.", counted(points, "setting")),
    };
    format!(
        "The best {} is that of {best} in {share} {}{others}.{caution}",
        metric.label,
        counted(rankings.len(), "setting")
    )
}

/// The least and the greatest of some values, or the one where they look alike.
fn span(values: impl Iterator<Item = f64>, show: impl Fn(f64) -> String) -> String {
    let ends = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    match ends.map(|(low, high)| (show(low), show(high))) {
        Some((low, high)) if low == high => low,
        Some((low, high)) => format!("{low} to {high}"),
        None => "unknown".to_owned(),
    }
}

/// A cell's policy and point.
fn cell_name(results: &Results, cell: usize) -> String {
    let (study, cell) = (&results.study, &results.study.cells[cell]);
    match study.points[cell.point].settings.describe(&study.varying_axes()) {
        point if point.is_empty() => cell.policy.clone(),
        point => format!("{} with {point}", cell.policy),
    }
}

/// What a reader must know before trusting the figures.
pub fn cautions(results: &Results) -> Vec<String> {
    let failures = results.failures().take(FEW);
    let mut notes: Vec<String> = failures
        .map(|(cell, seed, error)| format!("{}, seed {seed}, failed: {error}", cell_name(results, cell)))
        .collect();
    let more = results.failures().count() - notes.len();
    notes.extend((more > 0).then(|| format!("{} failed; runs.csv has each reason", counted(more, "more run"))));
    let mut dropping = (0..results.study.cells.len()).filter(|&cell| unfinished(results, cell).is_some());
    notes.extend(dropping.next().map(|first| {
        let (cells, name) = (counted(1 + dropping.count(), "combination"), cell_name(results, first));
        format!("tasks did not finish in {cells}, the first being {name}; means are over the tasks that did")
    }));
    let cells = || (0..results.study.cells.len()).filter(|&cell| results.failed_runs(cell) < results.runs(cell).len());
    let is_unknown =
        |metric: &&&Metric| cells().count() > 0 && cells().all(|cell| results.estimate(cell, metric).is_none());
    notes.extend(searches::caution(results));
    notes.extend(figures::cautions(results));
    notes.extend(results.study.metrics.iter().filter(is_unknown).map(|metric| {
        if metric.key == "hypervolume" {
            return "no run has a `hypervolume`, which takes fronts of one problem, such as those of `nsga2`"
                .to_owned();
        }
        let needs = "power figures, prices, deadlines, or tasks that finish after the warm-up";
        format!("no run has a value of `{}`: the input lacks what it is made of, such as {needs}", metric.key)
    }));
    notes
}

/// What the runs assumed that the input did not state.
pub fn assumptions(results: &Results) -> Option<String> {
    let runs = Some(results.runs_with_assumed_estimates()).filter(|&runs| runs > 0)?;
    Some(format!(
        "in {}, tasks without an estimate got the true run time as one, which flatters policies that go by estimates; \
         see `missing_estimates`",
        counted(runs, "run")
    ))
}

/// The share of tasks that did not finish in a cell's completed runs, if any did not.
fn unfinished(results: &Results, cell: usize) -> Option<f64> {
    Some(results.unfinished(cell)).filter(|&share| share > 0.0 && results.failed_runs(cell) < results.runs(cell).len())
}

/// Text, with a number to sort by where there is one.
type Entry = (String, Option<f64>);

/// The headings, and a row for each of the first `limit` cells.
fn rows(results: &Results, limit: usize) -> (Vec<String>, Vec<Vec<Entry>>) {
    let (study, axes) = (&results.study, results.study.varying_axes());
    let mut headings: Vec<String> = axes.iter().chain(&["policy"]).map(|axis| axis_label(axis)).collect();
    let mut rows: Vec<Vec<_>> = Vec::new();
    for cell in study.cells.iter().take(limit) {
        let settings = axes.iter().map(|axis| cell.settings.get(axis).unwrap_or("-"));
        let texts = settings.map(|text| (text.to_owned(), text.parse().ok()));
        rows.push(texts.chain([(cell.policy.clone(), None)]).collect());
    }
    let mut column = |heading: String, of: &dyn Fn(usize) -> Option<(String, f64)>| {
        let cells: Vec<_> = (0..rows.len()).map(of).collect();
        if cells.iter().any(Option::is_some) {
            headings.push(heading);
            let cells = cells.into_iter().map(|cell| cell.unwrap_or(("-".to_owned(), f64::NAN)));
            rows.iter_mut().zip(cells).for_each(|(row, (text, value))| row.push((text, Some(value))));
        }
    };
    for (at, metric) in study.metrics.iter().enumerate() {
        let means = (0..study.cells.len().min(limit)).filter_map(|cell| Some(results.estimate(cell, metric)?.mean));
        let unit = ColumnUnit::of(metric.unit, means);
        column(metric.label.to_owned(), &|cell| {
            results.estimate(cell, metric).map(|known| (unit.show(known.mean, known.half_width()), known.mean))
        });
        if at == 0 {
            let sortable = |difference: Difference| (change(difference), difference.relative.unwrap_or(f64::NAN));
            column(format!("against {}", study.baseline), &|cell| results.over_baseline(cell, metric).map(sortable));
        }
    }
    column("start of search".to_owned(), &|cell| {
        results.estimate(cell, &Metric::GAIN_OVER_GREEDY).map(|gain| (units::greedy_start(gain.mean), gain.mean))
    });
    column("unfinished".to_owned(), &|cell| unfinished(results, cell).map(|share| (percent(share), share)));
    column("failed runs".to_owned(), &|cell| {
        Some(results.failed_runs(cell)).filter(|&runs| runs > 0).map(|runs| (count(runs), runs as f64))
    });
    (headings, rows)
}

fn how_to_read(results: &Results, shown: usize) -> String {
    let left_out = match results.study.cells.len().saturating_sub(shown) {
        0 => String::new(),
        more => format!(" {} are in summary.csv.", counted(more, "more row")),
    };
    let meaning = match results.study.seeds.len() {
        1 => "There is one seed, so nothing says how much of a difference is noise.",
        _ => "± is half the 95% confidence interval over the seeds. Differences are paired by seed.",
    };
    format!("{meaning}{left_out}")
}

/// The answer, and the table of means.
pub fn text(results: &Results) -> String {
    let (headings, rows) = rows(results, CELLS_SHOWN);
    let rows = rows.into_iter().map(|row| row.into_iter().map(|(text, _)| text).collect());
    let escaped =
        std::iter::once(headings).chain(rows).map(|row| row.iter().map(|text| escape_controls(text)).collect());
    let table = terminal::table(escaped, results.study.varying_axes().len() + 1);
    format!(
        "{}\n\n{}\n\n{table}\n{}\n",
        escape_controls(&headline(results)),
        escape_controls(&lead(results)),
        how_to_read(results, CELLS_SHOWN)
    )
}

/// The table of a study's means.
fn means(results: &Results, title: &str) -> Table {
    let (headings, rows) = rows(results, ROWS_SHOWN);
    let cell = |(text, value): Entry| match value {
        Some(value) => Cell::number(text, value),
        None => Cell::text(text),
    };
    let table = Table::new(title, headings)
        .keys(results.study.varying_axes().len() + 1)
        .caption(how_to_read(results, ROWS_SHOWN));
    table.rows(rows.into_iter().map(|row| row.into_iter().map(cell).collect()))
}

/// What the results came from.
fn provenance<'a>(all: impl IntoIterator<Item = &'a Results>) -> Section {
    let inputs = all.into_iter().flat_map(|results| &results.study.inputs);
    let rows = inputs.map(|input| vec![Cell::text(crate::file_name(&input.file)), Cell::text(&input.sha256)]);
    let table = Table::new("Inputs", ["file", "SHA-256"]).rows(rows);
    Section::new("Inputs").text(format!("Made by Loadloom {}.", env!("CARGO_PKG_VERSION"))).table(table)
}

/// The report of a sweep.
pub fn page(results: &Results) -> Page {
    let notes = cautions(results).into_iter().chain(assumptions(results)).map(|note| format!("Note: {note}."));
    let (page, all) = (Page::new(headline(results), lead(results)).notes(notes), std::slice::from_ref(results));
    let page = page.notes(claims::upsets(results)).section(figures::section(all)).section(claims::section(all));
    let section = Section::new("Results").choice(charts::curves(results)).table(means(results, "Means"));
    let page = page.section(section.choice(charts::bars(results)).choice(charts::trade_offs(results)));
    page.section(statistics::section(results)).section(searches::section(results)).section(provenance([results]))
}
