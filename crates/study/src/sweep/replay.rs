//! The `[replay]` table of a study file.

use std::sync::Arc;

use loadloom_core::{MissingEstimates, Series, did_you_mean};
use loadloom_formats::toml::Item;
use loadloom_formats::values::Decimal;
use loadloom_formats::{Error, Problem};
use loadloom_sim::Options;

use super::axes::{Grid, Settings, Variant};

type Setter = fn(&mut Options, &str) -> Result<(), Problem>;

const SWITCH: &[(&str, bool)] = &[("true", true), ("false", false)];
const SOURCES: &[(&str, MissingEstimates)] =
    &[("exact", MissingEstimates::Exact), ("learned", MissingEstimates::Learned)];

/// The replay options. Each can be an axis, which has the key's name.
const KEYS: &[(&str, Setter)] = &[
    ("load", |options, text| Decimal::Point.number(text).map(|value| options.load = value)),
    ("enforce", |options, text| word(text, SWITCH).map(|value| options.enforce = value)),
    ("estimate_error", |options, text| Decimal::Point.number(text).map(|value| options.estimate_error = value)),
    ("missing_estimates", |options, text| word(text, SOURCES).map(|value| options.missing_estimates = Some(value))),
    ("warm_up", |options, text| Decimal::Point.duration(text).map(|value| options.warm_up = value)),
    ("monitor_period", |options, text| Decimal::Point.duration(text).map(|value| options.monitor_period = value)),
    ("mtbf", |options, text| unless_never(text).map(|value| options.mtbf = value)),
    ("mttr", |options, text| Decimal::Point.duration(text).map(|value| options.mttr = value)),
    ("retries", |options, text| Decimal::Point.count(text, 0, 100).map(|value| options.retries = value as u32)),
    ("power_off_after", |options, text| unless_never(text).map(|value| options.power_off_after = value)),
    ("right_size", |options, text| word(text, SWITCH).map(|value| options.right_size = value)),
    ("electricity_price", |options, text| constant(text).map(|value| options.electricity_price = value)),
    ("carbon_intensity", |options, text| constant(text).map(|value| options.carbon_intensity = value)),
];

fn unless_never(text: &str) -> Result<Option<f64>, Problem> {
    (text != "never").then(|| Decimal::Point.duration(text)).transpose()
}

fn constant(text: &str) -> Result<Option<Arc<Series>>, Problem> {
    Decimal::Point.number(text).map(|value| Some(Arc::new(Series::constant(value))))
}

/// The meaning of one of a few words.
pub(super) fn word<T: Copy>(text: &str, words: &[(&str, T)]) -> Result<T, Problem> {
    let cure = || did_you_mean(text, words.iter().map(|(word, _)| *word));
    let found = words.iter().find(|(word, _)| *word == text).map(|&(_, value)| value);
    found.ok_or_else(|| Problem::new(format!("`{text}` is not a choice"), cure()))
}

pub(super) fn read(table: Option<Item<'_>>) -> Result<Vec<Variant<Options>>, Error> {
    let mut grid = Grid::new(Options::default(), Settings::default());
    let keys: Vec<&str> = KEYS.iter().map(|(key, _)| *key).collect();
    for item in table.map(|table| table.entries(&keys)).transpose()?.unwrap_or_default() {
        grid.set(&item, item.key(), |options, text| {
            word(item.key(), KEYS)?(options, text)?;
            options.check().map_err(|(cause, cure)| Problem::new(cause, cure))
        })?;
    }
    Ok(grid.0)
}
