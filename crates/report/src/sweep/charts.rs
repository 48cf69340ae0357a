//! A study's charts.

use std::collections::BTreeMap;

use loadloom_study::Metric;
use loadloom_study::sweep::{Results, axis_label};

use crate::capitalised;
use crate::chart::{Axis, Chart, Point, Series};

/// The most charts in one menu.
pub(super) const MAX_CHARTS: usize = 60;

/// The most series on a chart, and the most bars.
pub(super) const MAX_SERIES: usize = 50;

const CAPTION: &str = "Means over the seeds, with 95% confidence intervals.";

/// Items by a key, in order of first appearance.
pub(super) fn grouped<T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> String) -> Vec<(String, Vec<T>)> {
    let (mut groups, mut places) = (Vec::<(String, Vec<T>)>::new(), BTreeMap::new());
    for item in items {
        let at = *places.entry(key(&item)).or_insert_with_key(|key: &String| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[at].1.push(item);
    }
    groups
}

pub(super) fn title(subject: &str, setting: &str) -> String {
    let setting = if setting.is_empty() { String::new() } else { format!(" ({setting})") };
    format!("{}{setting}", capitalised(subject))
}

fn caption(results: &Results, series: usize) -> String {
    let meaning = if results.study.seeds.len() > 1 { CAPTION } else { "One seed." };
    if series > MAX_SERIES {
        format!("{meaning} Only the first {MAX_SERIES} policies are drawn.")
    } else {
        meaning.into()
    }
}

pub(super) fn point(results: &Results, cell: usize, metric: &Metric, x: f64) -> Option<Point> {
    let estimate = results.estimate(cell, metric)?;
    let point = Point::new(x, estimate.mean);
    // No metric is negative, though an interval from few seeds can reach below zero.
    Some(estimate.low.zip(estimate.high).map_or(point.clone(), |(low, high)| point.interval(low.max(0.0), high)))
}

fn means<'a>(results: &'a Results, cells: &'a [usize], metric: &'a Metric) -> impl Iterator<Item = f64> + 'a {
    cells.iter().filter_map(move |&cell| Some(results.estimate(cell, metric)?.mean))
}

/// Each metric along each axis, for each setting of the other axes.
pub(super) fn curves(results: &Results) -> Vec<Chart> {
    let (study, varying) = (&results.study, results.study.varying_axes());
    let mut panels = Vec::new();
    // Names say less about a trend than the axes that follow them.
    let (names, others): (Vec<&str>, Vec<&str>) =
        study.axes.iter().map(String::as_str).partition(|axis| ["workload", "cluster"].contains(axis));
    for axis in others.into_iter().chain(names) {
        let rest: Vec<&str> = varying.iter().copied().filter(|other| *other != axis).collect();
        let cells = (0..study.cells.len()).filter(|&cell| study.cells[cell].settings.get(axis).is_some());
        for (setting, cells) in grouped(cells, |&cell| study.cells[cell].settings.describe(&rest)) {
            let value = |&cell: &usize| study.cells[cell].settings.get(axis);
            if cells.iter().any(|cell| value(cell) != value(&cells[0])) {
                panels.push((axis, setting, cells));
            }
        }
    }
    let charts = study.metrics.iter().flat_map(|metric| {
        let known = panels.iter().filter(|(.., cells)| means(results, cells, metric).next().is_some());
        known.map(move |(axis, setting, cells)| {
            let subject = format!("{} against {}", metric.label, axis_label(axis));
            curve(results, title(&subject, setting), metric, axis, cells)
        })
    });
    charts.take(MAX_CHARTS).collect()
}

fn curve(results: &Results, title: String, metric: &Metric, axis: &str, cells: &[usize]) -> Chart {
    let study = &results.study;
    let value = |cell: usize| study.cells[cell].settings.get(axis).unwrap_or_default().to_owned();
    let names: Vec<String> = grouped(cells, |&&cell| value(cell)).into_iter().map(|(name, _)| name).collect();
    let numbers = numbers(&names);
    let places: BTreeMap<&String, f64> =
        names.iter().zip(numbers.clone().unwrap_or_else(|| (0..names.len()).map(|at| at as f64).collect())).collect();

    let rest: Vec<&str> = study.axes.iter().map(String::as_str).filter(|other| *other != axis).collect();
    let lines = grouped(cells.iter().copied(), |&cell| {
        let cell = &study.cells[cell];
        match (cell.settings.split(&[axis]).1.get(axis), cell.settings.split(&rest).1.describe(&rest)) {
            (None, _) => cell.policy.clone(),
            (_, parameters) if parameters.is_empty() => cell.family.clone(),
            (_, parameters) => format!("{} ({parameters})", cell.family),
        }
    });
    let caption = caption(results, lines.len());
    let series = lines.into_iter().take(MAX_SERIES).map(|(name, mut cells)| {
        cells.sort_by(|&a, &b| places[&value(a)].total_cmp(&places[&value(b)]));
        let points = cells.into_iter().filter_map(|cell| point(results, cell, metric, places[&value(cell)]));
        if numbers.is_some() { Series::line(name, points) } else { Series::dots(name, points) }
    });
    let x = match &numbers {
        Some(numbers) => Axis::number(axis_label(axis)).log_if_wide(numbers.iter().copied()),
        None => Axis::names(axis_label(axis), names.clone()),
    };
    let y = Axis::metric(metric).log_if_wide(means(results, cells, metric));
    Chart::new(title, x, y).series(series).caption(caption)
}

/// The values of an axis as numbers, if they are numbers or differ only in one at the end, like `poisson:40`.
pub(super) fn numbers(names: &[String]) -> Option<Vec<f64>> {
    let stem = names[0].rfind([':', '=']).map_or("", |at| &names[0][..=at]);
    names.iter().map(|name| name.strip_prefix(stem)?.parse().ok().filter(|x: &f64| x.is_finite())).collect()
}

/// The points that have several policies with figures, each with its name and its best cells.
fn contests(results: &Results) -> Vec<(String, Vec<usize>)> {
    let axes = results.study.varying_axes();
    let points = results.study.points.iter().enumerate();
    let ranked = points.map(|(at, point)| (point.settings.describe(&axes), results.ranking(at)));
    ranked.filter(|(_, cells)| cells.len() > 1).take(MAX_CHARTS).collect()
}

/// The policies side by side, at each point.
pub(super) fn bars(results: &Results) -> Vec<Chart> {
    let metric = results.study.metrics[0];
    let chart = |(setting, all): (String, Vec<usize>)| {
        let cells = &all[..all.len().min(MAX_SERIES)];
        let names = cells.iter().map(|&cell| results.study.cells[cell].policy.clone());
        let points = cells.iter().enumerate().filter_map(|(at, &cell)| point(results, cell, metric, at as f64));
        let title = title(&format!("{} by policy", metric.label), &setting);
        let chart = Chart::bars(title, names, Axis::metric(metric)).series([Series::bars("", points)]);
        chart.caption(caption(results, all.len()))
    };
    contests(results).into_iter().map(chart).collect()
}

/// The second metric against the first, at each point.
pub(super) fn trade_offs(results: &Results) -> Vec<Chart> {
    let [first, second, ..] = results.study.metrics[..] else { return Vec::new() };
    let chart = |(setting, all): (String, Vec<usize>)| {
        let cells = &all[..all.len().min(MAX_SERIES)];
        let points = cells.iter().filter_map(|&cell| {
            let point = point(results, cell, second, 0.0)?.against(&point(results, cell, first, 0.0)?);
            Some(point.label(&results.study.cells[cell].policy))
        });
        let axis = |metric| Axis::metric(metric).log_if_wide(means(results, cells, metric));
        let title = title(&format!("{} against {}", second.label, first.label), &setting);
        let chart = Chart::new(title, axis(first), axis(second)).series([Series::dots("", points)]);
        chart.caption(caption(results, all.len()))
    };
    contests(results).into_iter().map(chart).collect()
}
