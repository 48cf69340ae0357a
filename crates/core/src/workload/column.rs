//! Optional columns. Each is only as long as its last value, so an unused one is empty.

use crate::TaskId;
use crate::text::{Symbols, TextFull};

/// Fills the gap before `task`.
#[inline(always)]
fn pad<T: Clone>(values: &mut Vec<T>, task: TaskId, gap: T) {
    if values.len() < task.index() {
        values.resize(task.index(), gap);
    }
}

/// An optional number per task; NaN marks the gaps.
#[derive(Clone, Debug, Default)]
pub(super) struct Numbers {
    values: Vec<f64>,
    count: usize,
}

impl Numbers {
    /// Tasks must be set in order.
    #[inline]
    pub(super) fn set(&mut self, task: TaskId, value: Option<f64>) {
        if let Some(value) = value {
            pad(&mut self.values, task, f64::NAN);
            self.values.push(value);
            self.count += 1;
        }
    }

    #[inline]
    pub(super) fn get(&self, task: TaskId) -> Option<f64> {
        self.values.get(task.index()).copied().filter(|value| !value.is_nan())
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }
}

const NO_LABEL: u32 = u32::MAX;

/// An optional text per task, with each distinct text stored once.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    symbols: Symbols,
    values: Vec<u32>,
    count: usize,
}

impl Labels {
    /// Tasks must be set in order. Empty text is no label.
    #[inline(always)]
    pub(super) fn set(&mut self, task: TaskId, text: &str) -> Result<(), TextFull> {
        if !text.is_empty() {
            pad(&mut self.values, task, NO_LABEL);
            self.values.push(self.symbols.intern(text)?);
            self.count += 1;
        }
        Ok(())
    }

    /// Gives `text` a number, though no task has it yet.
    pub(super) fn expect(&mut self, text: &str) {
        if !text.is_empty() {
            let _ = self.symbols.intern(text);
        }
    }

    /// The number of the task's label in [`Self::symbols`].
    #[inline]
    pub fn symbol(&self, task: TaskId) -> Option<usize> {
        self.values.get(task.index()).filter(|&&symbol| symbol != NO_LABEL).map(|&symbol| symbol as usize)
    }

    /// The task's label.
    #[inline]
    pub fn get(&self, task: TaskId) -> Option<&str> {
        self.symbol(task).map(|symbol| self.symbols.get(symbol as u32))
    }

    /// The distinct labels.
    pub fn symbols(&self) -> &Symbols {
        &self.symbols
    }

    /// How many tasks have a label.
    pub fn count(&self) -> usize {
        self.count
    }
}
