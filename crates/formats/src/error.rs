//! What is wrong with some input, and where.

use std::fmt;

/// A fault and its cure, without a place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {cure}")]
pub struct Problem {
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub cure: String,
}

impl Problem {
    /// A fault and its cure.
    #[cold]
    pub fn new(cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { cause: cause.into(), cure: cure.into() }
    }

    /// Says which column or key the value was in.
    #[cold]
    pub fn within(self, name: &str) -> Self {
        Self { cause: format!("in `{name}`, {}", self.cause), ..self }
    }

    /// Adds another cure.
    #[cold]
    pub(crate) fn or(self, cure: &str) -> Self {
        Self { cure: format!("{}, or {cure}", self.cure), ..self }
    }

    /// Gives the fault a place. Lines count from 1.
    #[cold]
    pub fn at(self, file: &str, line: impl Into<Option<u64>>) -> Error {
        Error(Box::new(Located { file: file.to_owned(), line: line.into(), problem: self }))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Located {
    file: String,
    line: Option<u64>,
    problem: Problem,
}

/// A fault in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Located>);

impl Error {
    /// The line, from 1, if the fault has one.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// The place and the cause, as `file:line: cause`.
    pub fn message(&self) -> String {
        let Located { file, line, problem } = &*self.0;
        format!("{file}{}: {}", line.map(|line| format!(":{line}")).unwrap_or_default(), problem.cause)
    }

    pub(crate) fn cause(&self) -> &str {
        &self.0.problem.cause
    }

    /// Adds another cure.
    pub(crate) fn or(mut self, cure: impl fmt::Display) -> Self {
        self.0.problem.cure = format!("{}; {cure}", self.0.problem.cure).replace("?; or ", "? Or ");
        self
    }

    /// What to do about it.
    pub fn cure(&self) -> &str {
        &self.0.problem.cure
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.message(), self.cure())
    }
}

impl std::error::Error for Error {}

/// A user's text in backticks, cut short if it is long.
pub(crate) fn quoted(text: &str) -> String {
    const SHOWN: usize = 60;
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}
