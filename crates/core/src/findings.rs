//! What a policy has to tell about its own work, such as the classes that it learned.

use std::collections::BTreeMap;

/// A table of numbers, with a label for each row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FindingsTable {
    /// The heading of the labels, and then those of the numbers.
    pub columns: Vec<String>,
    /// Each row's label and numbers.
    pub rows: Vec<(String, Vec<f64>)>,
}

/// Named numbers and tables. They are shown in reports, and in JSON under `findings`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// The numbers.
    pub numbers: BTreeMap<String, f64>,
    /// The tables.
    pub tables: BTreeMap<String, FindingsTable>,
}

impl Findings {
    /// Whether there is nothing to tell.
    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty() && self.tables.is_empty()
    }
}
