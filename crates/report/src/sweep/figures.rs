//! The charts and tables that a study file asks for, such as the counterparts of a paper's.

use loadloom_study::Unit;
use loadloom_study::sweep::{Content, Figure, Results};

use super::charts::{numbers, point};
use crate::chart::{Axis, Chart, Point, Series};
use crate::page::{Cell, Section, Table, numbered};

fn is_empty(results: &Results, figure: &Figure) -> bool {
    let mut cells = figure.lines.iter().flat_map(|(_, cells)| cells);
    cells.all(|&cell| match &figure.content {
        Content::Curve { metric, .. } => results.estimate(cell, metric).is_none(),
        Content::Trace(trace) => results.trace(&[cell], *trace).is_empty(),
        Content::Rows { rows, .. } => rows.iter().flat_map(|row| &row.1).all(|it| results.estimate(cell, it).is_none()),
    })
}

/// A line for each figure that is left out.
pub(super) fn cautions(results: &Results) -> impl Iterator<Item = String> {
    let empty = results.study.figures.iter().filter(|figure| is_empty(results, figure));
    empty.map(|it| {
        format!("`{}` is left out: the input lacks what it shows, such as watts, prices or deadlines", it.title)
    })
}

fn caption(results: &Results, figure: &Figure) -> String {
    let basis = match results.study.seeds.len() {
        1 => "One seed.".to_owned(),
        _ if matches!(figure.content, Content::Trace(trace) if trace.is_by_machine()) => "The first seed.".to_owned(),
        seeds => format!("Means over {seeds} seeds."),
    };
    format!("{basis} {}", figure.caption).trim_end().to_owned()
}

fn add(section: Section, results: &Results, figure: &Figure) -> Section {
    let chart = |x, y, lines: Vec<Vec<Point>>| {
        let series = figure.lines.iter().zip(lines).map(|((name, _), points)| Series::line(name, points));
        Chart::new(&figure.title, x, y).series(series).caption(caption(results, figure))
    };
    let each = || figure.lines.iter().map(|(_, cells)| cells);
    match &figure.content {
        Content::Curve { metric, axis, label, at } => {
            let value = |&cell: &usize| results.study.cells[cell].settings.get(axis).unwrap_or_default().to_owned();
            let mut names: Vec<String> = each().flatten().map(value).collect();
            let mut seen = std::collections::BTreeSet::new();
            names.retain(|name| seen.insert(name.clone()));
            let numbers = numbers(&names);
            let place = |nth: usize, cell: &usize| {
                let position = names.iter().position(|name| *name == value(cell)).unwrap_or(0);
                at.get(nth).or(numbers.as_ref().map(|numbers| &numbers[position])).map_or(position as f64, |&x| x)
            };
            let line = |cells: &Vec<usize>| {
                let mut placed = Vec::from_iter(cells.iter().enumerate().map(|(nth, cell)| (place(nth, cell), *cell)));
                placed.sort_by(|a, b| a.0.total_cmp(&b.0));
                placed.into_iter().filter_map(|(x, cell)| point(results, cell, metric, x)).collect()
            };
            let x = if at.is_empty() && numbers.is_none() {
                Axis::names(label, names.clone())
            } else {
                Axis::number(label)
            };
            section.chart(chart(x, Axis::metric(metric), each().map(line).collect()))
        }
        Content::Trace(trace) => {
            let line = |cells: &Vec<usize>| {
                results.trace(cells, *trace).iter().map(|[x, y]| Point::new(x.mean, y.mean)).collect()
            };
            let [x, y] = trace.axes().map(|(label, unit)| Axis::new(label, unit));
            section.chart(chart(x, y, each().map(line).collect()))
        }
        Content::Rows { columns, rows } => {
            let headings =
                figure.lines.iter().flat_map(|(line, _)| columns.iter().map(move |column| format!("{line}: {column}")));
            let rows = rows.iter().map(|(name, metrics)| {
                let means = each().flat_map(|cells| metrics.iter().map(|metric| results.estimate(cells[0], metric)));
                let values = means.map(|known| Cell::value(Unit::Ratio, known.map(|estimate| estimate.mean)));
                [Cell::text(name)].into_iter().chain(values).collect()
            });
            let table = Table::new(&figure.title, [String::new()].into_iter().chain(headings));
            section.table(table.caption(caption(results, figure)).rows(rows))
        }
    }
}

/// The figures of some studies, by their numbers, and otherwise in the order of the files.
pub(super) fn section(all: &[Results]) -> Section {
    let figures = all.iter().flat_map(|results| results.study.figures.iter().map(move |figure| (results, figure)));
    let mut figures = Vec::from_iter(figures.filter(|(results, figure)| !is_empty(results, figure)));
    if figures.iter().all(|(_, figure)| numbered(&figure.title).is_some()) {
        figures.sort_by_key(|(_, figure)| numbered(&figure.title));
    }
    figures.into_iter().fold(Section::new("Figures"), |section, (results, figure)| add(section, results, figure))
}
