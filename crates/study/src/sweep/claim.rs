//! The `[[claim]]` tables of a study file: what is to be compared with what.

use loadloom_formats::toml::Item;
use loadloom_formats::{Error, Problem};

use super::Study;
use super::axes::{entry, nonempty};
use super::file::metric;
use super::selector::Selector;
use crate::Metric;
use crate::options::{switch, word};

/// The most pairs of cells that one claim may have to look through.
const MAX_PAIRS: usize = 10_000_000;

/// How a mean is claimed to stand to its reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// Lower by at least the margin, and by more than noise.
    Below,
    /// Higher by at least the margin, and by more than noise.
    Above,
    /// Higher by no more than the margin.
    AtMost,
    /// Lower by no more than the margin.
    AtLeast,
    /// No further away than the margin.
    Within,
    /// The two are equal, up to noise.
    Equal,
}

const EXPECTATIONS: &[(&str, Expect)] = &[
    ("below", Expect::Below),
    ("above", Expect::Above),
    ("at-most", Expect::AtMost),
    ("at-least", Expect::AtLeast),
    ("within", Expect::Within),
    ("equal", Expect::Equal),
];

#[derive(Clone, Copy, Debug)]
pub(super) enum Reference {
    Cell(usize),
    Value(f64),
}

/// A statement about a study's results.
#[derive(Debug)]
pub struct Claim {
    /// The statement in words.
    pub text: String,
    /// What is measured.
    pub metric: &'static Metric,
    /// How it is to stand to the reference.
    pub expect: Expect,
    /// The margin, as a fraction of the reference.
    pub margin: f64,
    /// What it is compared with, in words.
    pub reference: String,
    /// Whether it is the study's own, and not made by the paper that the study repeats.
    pub is_ours: bool,
    /// Each cell that the claim is about, with what it is compared with.
    pub(super) pairs: Vec<(usize, Reference)>,
}

impl Claim {
    pub(super) fn read(table: &Item<'_>, study: &Study) -> Result<Self, Error> {
        let entries = table.entries(&["text", "metric", "of", "against", "value", "expect", "by", "ours"])?;
        let needed = |key: &str| {
            let missing = || table.fail(Problem::new(format!("the claim has no `{key}`"), "add it"));
            entry(&entries, key).ok_or_else(missing)
        };
        let text = needed("text")?.text()?.into_owned();
        let metric = entry(&entries, "metric").map_or(Ok(study.metrics[0]), |item| item.parse(metric))?;
        let expect = needed("expect")?.parse(|text| word(text, EXPECTATIONS))?;
        let margin = match entry(&entries, "by") {
            Some(by) if expect == Expect::Equal => {
                return Err(by.fail(Problem::new("`equal` takes no margin", "write `expect = \"within\"`")));
            }
            by => by.map_or(Ok(0.0), |item| item.parse(margin))?,
        };
        let of = Selector::read(entry(&entries, "of"), study)?;
        let (pairs, reference) = match (entry(&entries, "against"), entry(&entries, "value")) {
            (Some(against), None) => {
                let others = Selector::read(Some(against), study)?;
                (pairs(&of, &others, study, &against)?, others.wording.join(", "))
            }
            (None, Some(value)) => {
                let written = value.elements().iter().map(Item::text).collect::<Result<Vec<_>, _>>()?;
                (values(&of.cells, &value, metric)?, written.join(", "))
            }
            _ => return Err(table.fail(Problem::new("the claim needs one of `against` and `value`", "give just one"))),
        };
        let is_ours = entry(&entries, "ours").map_or(Ok(false), |item| item.parse(switch))?;
        Ok(Self { text, metric, expect, margin, reference, is_ours, pairs })
    }
}

fn margin(text: &str) -> Result<f64, Problem> {
    let percent = text.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let wrong = || Problem::new(format!("`{text}` is not a margin"), "write a percentage, such as \"5%\"");
    percent.filter(|percent| (0.0..=1e9).contains(percent)).map(|percent| percent / 100.0).ok_or_else(wrong)
}

/// One value for all cells, or one for each.
fn values(cells: &[usize], item: &Item<'_>, metric: &Metric) -> Result<Vec<(usize, Reference)>, Error> {
    let read = |element: &Item<'_>| element.parse(|text| crate::size::quantity(metric.unit, text));
    let values: Vec<f64> = nonempty(item)?.iter().map(read).collect::<Result<_, _>>()?;
    if item.is_list() && values.len() != cells.len() {
        let cause = format!("there are {} values for {} combinations", values.len(), cells.len());
        return Err(item.fail(Problem::new(cause, "give one value, or one for each in the order of summary.csv")));
    }
    Ok(cells.iter().copied().zip(values.into_iter().map(Reference::Value).cycle()).collect())
}

/// Pairs each cell of `of` with the cells of `against` that are like it in all else.
fn pairs(
    of: &Selector<'_>,
    against: &Selector<'_>,
    study: &Study,
    place: &Item<'_>,
) -> Result<Vec<(usize, Reference)>, Error> {
    if of.cells.len() * against.cells.len() > MAX_PAIRS {
        return Err(place.fail(Problem::new("the claim is about too many combinations", "narrow `of` and `against`")));
    }
    let mut pairs = Vec::new();
    // A reference is not held against itself, so that `of` can be left out to mean "all the others".
    for &cell in of.cells.iter().filter(|cell| against.cells.binary_search(cell).is_err()) {
        let alike = |&&other: &&usize| against.alike_otherwise(&study.cells[cell], &study.cells[other]);
        pairs.extend(against.cells.iter().filter(alike).map(|&other| (cell, Reference::Cell(other))));
    }
    if pairs.is_empty() {
        let cure = "name in `against` each axis on which the two sides differ";
        return Err(place.fail(Problem::new("the claim has nothing to compare", cure)));
    }
    Ok(pairs)
}
