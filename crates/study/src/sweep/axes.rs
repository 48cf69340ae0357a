//! How lists in a study file become a grid.

use std::collections::BTreeSet;

use loadloom_formats::toml::Item;
use loadloom_formats::{Error, Problem};
use serde::{Serialize, Serializer};

/// The most cells in a study.
const MAX_CELLS: usize = 100_000;

/// An axis in words, for headings and charts.
pub fn axis_label(axis: &str) -> String {
    match (axis, axis.split_once('_')) {
        ("workload_count", _) => "number of tasks".to_owned(),
        ("cluster_count", _) => "number of machines".to_owned(),
        ("workload_jobs", _) => "number of jobs".to_owned(),
        ("mtbf" | "mttr", _) => axis.to_uppercase(),
        (_, Some((table, "file"))) => table.to_owned() + " file",
        (_, Some(("workload", key))) => format!("task {key}"),
        (_, Some(("cluster", key))) => format!("machine {key}"),
        (_, Some(("policy", key))) => key.to_owned(),
        _ => axis.to_owned(),
    }
    .replace('_', " ")
}

/// Values on axes, as they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Settings(Vec<(String, String)>);

impl Settings {
    /// The value on `axis`.
    pub fn get(&self, axis: &str) -> Option<&str> {
        self.iter().find(|(name, _)| *name == axis).map(|(_, value)| value)
    }

    /// The axes with their values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(axis, value)| (axis.as_str(), value.as_str()))
    }

    /// The values on `axes`, as in `workload = batch, number of tasks = 200`.
    pub fn describe(&self, axes: &[&str]) -> String {
        let shown = self.iter().filter(|(axis, _)| axes.contains(axis));
        shown.map(|(axis, value)| format!("{} = {value}", axis_label(axis))).collect::<Vec<_>>().join(", ")
    }

    /// The values on `axes` that are not parameters of the policy, and those that are.
    pub fn split(&self, axes: &[&str]) -> (Self, Self) {
        let kept = self.0.iter().filter(|(axis, _)| axes.contains(&axis.as_str())).cloned();
        let (of_policy, others) = kept.partition(|(axis, _)| axis.starts_with(super::policies::PREFIX));
        (Self(others), Self(of_policy))
    }

    pub(super) fn with(mut self, axis: &str, value: &str) -> Self {
        self.0.push((axis.to_owned(), value.to_owned()));
        self
    }

    pub(super) fn and(mut self, other: &Self) -> Self {
        self.0.extend_from_slice(&other.0);
        self
    }
}

impl Serialize for Settings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// One of the things that a table of the study file stands for.
#[derive(Clone, Debug)]
pub(super) struct Variant<T> {
    pub(super) value: T,
    pub(super) settings: Settings,
}

/// Every combination of the values that a table's keys have been given so far.
pub(super) struct Grid<T>(pub(super) Vec<Variant<T>>);

impl<T: Clone> Grid<T> {
    pub(super) fn new(value: T, settings: Settings) -> Self {
        Self(vec![Variant { value, settings }])
    }

    /// Applies a key to each combination. If it has a list, it becomes the axis called `axis`.
    pub(super) fn set(
        &mut self,
        item: &Item<'_>,
        axis: &str,
        set: impl Fn(&mut T, &str) -> Result<(), Problem>,
    ) -> Result<(), Error> {
        // A workload has several classes at once, so there it takes a list of lists to make an axis.
        let several = item.key() == "class";
        let is_axis = if several { item.elements().iter().any(Item::is_list) } else { item.is_list() };
        let choices = if is_axis { nonempty(item)? } else { vec![*item] };
        check_size(item, self.0.len() * choices.len())?;
        let parts = |choice: &Item<'_>| -> Vec<_> {
            let parts = if several { choice.elements() } else { vec![*choice] };
            parts.iter().map(|part| part.text().map(String::from)).collect()
        };
        let (mut labels, mut seen) = (Vec::new(), BTreeSet::new());
        for choice in &choices {
            let label = parts(choice).into_iter().collect::<Result<Vec<_>, _>>()?.join(" + ");
            if !seen.insert(label.clone()) {
                return Err(twice(choice, &label));
            }
            labels.push(label);
        }
        for variant in std::mem::take(&mut self.0) {
            for (choice, label) in choices.iter().zip(&labels) {
                let Variant { mut value, settings } = variant.clone();
                for part in if several { choice.elements() } else { vec![*choice] } {
                    part.parse(|text| set(&mut value, text))?;
                }
                self.0.push(Variant { value, settings: if is_axis { settings.with(axis, label) } else { settings } });
            }
        }
        Ok(())
    }
}

/// The elements of a list that must have some.
pub(super) fn nonempty<'a>(item: &Item<'a>) -> Result<Vec<Item<'a>>, Error> {
    let empty = || item.fail(Problem::new(format!("the list `{}` is empty", item.key()), "add a value, or remove it"));
    Some(item.elements()).filter(|elements| !elements.is_empty()).ok_or_else(empty)
}

/// The entry with this key.
pub(super) fn entry<'a>(entries: &[Item<'a>], key: &str) -> Option<Item<'a>> {
    entries.iter().find(|item| item.key() == key).copied()
}

/// The text of the entry with this key, unless it is empty.
pub(super) fn text(entries: &[Item<'_>], key: &str) -> Result<Option<String>, Error> {
    let text = entry(entries, key).map(|item| item.text().map(String::from)).transpose()?;
    Ok(text.filter(|text| !text.is_empty()))
}

pub(super) fn twice(item: &Item<'_>, name: &str) -> Error {
    item.fail(Problem::new(format!("`{name}` is in the study twice"), "remove one, or give each its own name"))
}

pub(super) fn check_size(item: &Item<'_>, cells: usize) -> Result<(), Error> {
    if cells <= MAX_CELLS {
        return Ok(());
    }
    let cause = format!("the grid has more than {MAX_CELLS} combinations");
    Err(item.fail(Problem::new(cause, "shorten the lists, or split the study")))
}
