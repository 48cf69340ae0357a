//! How claims and figures name some of a study's cells.

use std::collections::BTreeSet;

use loadloom_core::did_you_mean;
use loadloom_formats::toml::Item;
use loadloom_formats::{Error, Problem};

use super::axes::nonempty;
use super::policies::PREFIX;
use super::{Cell, Study, axis_label};

/// The cells that have given values on some axes.
pub(super) struct Selector<'a> {
    axes: Vec<&'a str>,
    pub(super) cells: Vec<usize>,
    /// What it asks for on each axis, in words.
    pub(super) wording: Vec<String>,
}

impl<'a> Selector<'a> {
    pub(super) fn read(table: Option<Item<'a>>, study: &Study) -> Result<Self, Error> {
        let known: Vec<&str> = study.axes.iter().map(String::as_str).chain(["policy"]).collect();
        let mut selector = Self { axes: Vec::new(), wording: Vec::new(), cells: (0..study.cells.len()).collect() };
        for item in table.map(|table| table.entries(&known)).transpose()?.unwrap_or_default() {
            let (axis, mut kept) = (item.key(), BTreeSet::new());
            for element in nonempty(&item)? {
                kept.extend(element.parse(|value| selector.having(study, axis, value))?);
            }
            let values = item.elements().iter().map(Item::text).collect::<Result<Vec<_>, _>>()?.join(" and ");
            selector.wording.push(if axis == "policy" { values } else { format!("{} = {values}", axis_label(axis)) });
            selector.axes.push(axis);
            selector.cells = kept.into_iter().collect();
        }
        Ok(selector)
    }

    fn having(&self, study: &Study, axis: &str, value: &str) -> Result<Vec<usize>, Problem> {
        let same = |own: &str| own == value || own.parse::<f64>().is_ok_and(|own| value.parse() == Ok(own));
        let names = |&cell: &usize| {
            let cell = &study.cells[cell];
            if axis == "policy" { [Some(&*cell.policy), Some(&*cell.family)] } else { [cell.settings.get(axis), None] }
        };
        let has = |cell: &usize| names(cell).into_iter().flatten().any(same);
        let found: Vec<usize> = self.cells.iter().copied().filter(has).collect();
        if found.is_empty() {
            let choices: BTreeSet<&str> = self.cells.iter().flat_map(names).flatten().collect();
            let cure = if choices.is_empty() { "remove the key".to_owned() } else { did_you_mean(value, choices) };
            return Err(Problem::new(format!("no run has `{value}`"), cure));
        }
        Ok(found)
    }

    /// Whether two cells agree in everything that this selector does not name.
    pub(super) fn alike_otherwise(&self, a: &Cell, b: &Cell) -> bool {
        let other_policy = self.axes.contains(&"policy");
        let free = |axis: &str| self.axes.contains(&axis) || (other_policy && axis.starts_with(PREFIX));
        let agree = |(axis, value)| b.settings.get(axis).is_none_or(|theirs| theirs == value) || free(axis);
        (other_policy || a.family == b.family) && a.settings.iter().all(agree)
    }
}
