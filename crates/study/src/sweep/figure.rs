//! The `[[figure]]` tables of a study file: the charts and tables that its report opens with.

use loadloom_formats::toml::Item;
use loadloom_formats::values::Decimal;
use loadloom_formats::{Error, Problem};

use super::axes::{entry, nonempty, text};
use super::file::metric;
use super::selector::Selector;
use super::trace::Trace;
use super::{Study, axis_label};
use crate::Metric;
use crate::options::word;

/// The most lines of a figure.
const MAX_LINES: usize = 50;

/// For each kind of figure, the key that makes one, and the others that it takes.
const KINDS: [(&str, &[&str]); 3] =
    [("x", &["metric", "x_label", "at"]), ("trace", &["mean_over"]), ("rows", &["columns"])];

/// What a figure shows.
#[derive(Debug)]
pub enum Content {
    /// A metric along an axis. Each cell of a line is a point.
    Curve {
        /// What is on the y axis.
        metric: &'static Metric,
        /// The x axis.
        axis: String,
        /// Its name.
        label: String,
        /// The x of each line's points, in place of their values on the axis; or empty.
        at: Vec<f64>,
    },
    /// What runs did by machine or over time, as the mean over a line's cells.
    Trace(Trace),
    /// A table that has these columns for each line, which is one cell.
    Rows {
        /// The headings.
        columns: Vec<String>,
        /// Each row's name, and its metric in each column.
        rows: Vec<(String, Vec<&'static Metric>)>,
    },
}

/// A chart or a table that a study asks for.
#[derive(Debug)]
pub struct Figure {
    /// One that begins like `Figure 7:` also names the file.
    pub title: String,
    /// What a reader should know of it; or empty.
    pub caption: String,
    /// What it shows.
    pub content: Content,
    /// Each line's name, and its cells.
    pub lines: Vec<(String, Vec<usize>)>,
}

impl Figure {
    pub(super) fn read(table: &Item<'_>, study: &Study) -> Result<Self, Error> {
        let of_kinds = KINDS.iter().flat_map(|(key, others)| others.iter().chain([key]).copied());
        let entries = table.entries(&Vec::from_iter(["title", "caption", "of"].into_iter().chain(of_kinds)))?;
        let fail = |cause: &str, cure| table.fail(Problem::new(cause, cure));
        let title = text(&entries, "title")?.ok_or_else(|| fail("the figure has no `title`", "add one"))?;
        let used =
            |(key, others): &&(&str, &[&str])| entries.iter().any(|it| it.key() == *key || others.contains(&it.key()));
        let main = match Vec::from_iter(KINDS.iter().filter(used))[..] {
            [(key, _)] => entry(&entries, key),
            [(first, _), (second, _), ..] => {
                let cause = format!("the figure mixes the keys of `{first}` and of `{second}`");
                return Err(fail(
                    &cause,
                    "`metric`, `x_label` and `at` go with `x`, `mean_over` with `trace`, and `columns` with `rows`",
                ));
            }
            [] => None,
        };
        let main = main
            .ok_or_else(|| fail("the figure needs one of `x`, `trace` and `rows`", "give one, with only its keys"))?;
        let axes = Vec::from_iter(study.axes.iter().map(|axis| (axis.as_str(), axis.as_str())));
        let axis = |item: &Item<'_>| item.parse(|name| word(name, &axes));
        let list = |key| entry(&entries, key).as_ref().map(nonempty).transpose().map(Option::unwrap_or_default);
        let (content, along) = match main.key() {
            "x" => {
                let along = axis(&main)?;
                let metric = entry(&entries, "metric").map_or(Ok(study.metrics[0]), |item| item.parse(metric))?;
                let label = text(&entries, "x_label")?.unwrap_or_else(|| axis_label(along));
                let at = list("at")?
                    .iter()
                    .map(|it| it.parse(|text| Decimal::Point.number(text)))
                    .collect::<Result<_, _>>()?;
                (Content::Curve { metric, axis: along.to_owned(), label, at }, Some(along))
            }
            "trace" => {
                let along = entry(&entries, "mean_over").as_ref().map(axis).transpose()?;
                (Content::Trace(main.parse(|name| word(name, &Trace::ALL))?), along)
            }
            _ => {
                let columns: Vec<_> =
                    list("columns")?.iter().map(|it| it.text().map(String::from)).collect::<Result<_, _>>()?;
                let rows = nonempty(&main)?.iter().map(|it| row(it, columns.len())).collect::<Result<_, _>>()?;
                (Content::Rows { columns, rows }, None)
            }
        };
        let lines = lines(&Selector::read(entry(&entries, "of"), study)?.cells, along, study);
        if lines.len() > MAX_LINES {
            return Err(fail(&format!("the figure has more than {MAX_LINES} lines"), "narrow it with `of`"));
        }
        if let Content::Curve { at, .. } = &content
            && let Some((_, cells)) = lines.iter().find(|(_, cells)| !at.is_empty() && cells.len() != at.len())
        {
            let cause = format!("`at` has {} values, and a line has {} points", at.len(), cells.len());
            return Err(fail(&cause, "give one for each point"));
        }
        Ok(Self { title, caption: text(&entries, "caption")?.unwrap_or_default(), content, lines })
    }
}

fn row(item: &Item<'_>, columns: usize) -> Result<(String, Vec<&'static Metric>), Error> {
    match item.elements().split_first().filter(|(_, metrics)| columns > 0 && metrics.len() == columns) {
        Some((name, metrics)) => {
            Ok((name.text()?.into_owned(), metrics.iter().map(|it| it.parse(metric)).collect::<Result<_, _>>()?))
        }
        None => {
            Err(item
                .fail(Problem::new("the row does not fit `columns`", "write its name, and a metric for each column")))
        }
    }
}

/// Groups cells that differ only `along` an axis. A line is named by its policy, and by what else tells it from the others.
fn lines(cells: &[usize], along: Option<&str>, study: &Study) -> Vec<(String, Vec<usize>)> {
    let value = |cell: usize, axis: &str| study.cells[cell].settings.get(axis);
    let differs = |axis: &&String| {
        Some(axis.as_str()) != along && cells.iter().any(|&it| value(it, axis) != value(cells[0], axis))
    };
    let telling: Vec<&String> = study.axes.iter().filter(differs).collect();
    let mut lines: Vec<(String, Vec<usize>)> = Vec::new();
    for &cell in cells {
        let setting = |axis: &&String| match axis.as_str() {
            "workload" | "cluster" => value(cell, axis).map(str::to_owned),
            _ => value(cell, axis).map(|own| format!("{} = {own}", axis_label(axis))),
        };
        let name =
            Vec::from_iter([study.cells[cell].family.clone()].into_iter().chain(telling.iter().filter_map(setting)));
        let name = name.join(", ");
        match lines.iter().position(|(own, _)| *own == name) {
            Some(at) => lines[at].1.push(cell),
            None if lines.len() > MAX_LINES => break,
            None => lines.push((name, vec![cell])),
        }
    }
    lines
}
