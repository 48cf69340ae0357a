//! The `[replay]` table of a study file.

use loadloom_core::{MissingEstimates, did_you_mean};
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
    ("missing_estimates", |options, text| word(text, SOURCES).map(|value| options.missing_estimates = value)),
];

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
