//! Why a live run cannot begin or go on.

use std::fmt::Display;
use std::path::Path;

/// A fault and its cure.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}; {cure}")]
pub struct Error {
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub cure: String,
    /// Whether the fault is in what the user gave, rather than in how the run went.
    pub bad_input: bool,
}

impl Error {
    /// A fault in what the user gave.
    pub fn input(cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { cause: cause.into(), cure: cure.into(), bad_input: true }
    }

    /// A fault in how the run went.
    pub fn run(cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { bad_input: false, ..Self::input(cause, cure) }
    }

    pub(crate) fn unwritable(path: &Path, error: impl Display) -> Self {
        let cure = "check that the disk is not full and that the folder is writable, then run the same command again";
        Self::run(format!("{}: cannot write it: {error}", path.display()), cure)
    }
}
