//! What is known from before a run.

use super::Workload;
use crate::Amounts;

/// A task that finished in an earlier run.
#[derive(Clone, Debug)]
pub struct Precedent {
    /// Its kind, or nothing.
    pub kind: String,
    /// What it asked for.
    pub request: Amounts,
    /// What it used.
    pub used: Amounts,
    /// Its run time at speed 1.
    pub work: f64,
}

impl Workload {
    /// Gives right-sizing and policies these tasks to learn from, oldest first.
    #[must_use]
    pub fn with_precedents(self, precedents: Vec<Precedent>) -> Self {
        Self { precedents, ..self }
    }

    /// Makes the precedents' kinds known, for a workload whose own tasks are still to come.
    pub(crate) fn with_their_kinds(mut self) -> Self {
        self.precedents.iter().for_each(|past| self.kind.expect(&past.kind));
        self
    }

    /// The tasks of earlier runs, oldest first.
    pub fn precedents(&self) -> &[Precedent] {
        &self.precedents
    }
}
