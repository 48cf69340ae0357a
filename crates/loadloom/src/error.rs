//! The one error type of the library.

use std::fmt;

use loadloom_formats::Problem;
use loadloom_policies::SpecError;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, a policy spec or an option is wrong. The command exits with 2.
    Input,
    /// A run could not be completed, or its result could not be written. The command exits with 1.
    Run,
}

/// What went wrong, where, and what to do about it.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    pub(crate) message: String,
    pub(crate) cure: Option<String>,
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// For the command line and the Python package.
#[doc(hidden)]
impl Error {
    pub fn input(cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Input, message: cause.into(), cure: Some(cure.into()) }
    }

    pub fn run(cause: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Run, message: cause.to_string(), cure: None }
    }

    // These are not `From` impls, which would make the internal types part of the API.

    pub fn file(error: loadloom_formats::Error) -> Self {
        Self::input(error.message(), error.cure())
    }

    pub fn output(error: loadloom_formats::Error) -> Self {
        Self { kind: ErrorKind::Run, ..Self::file(error) }
    }

    pub fn live(error: loadloom_live::Error) -> Self {
        let kind = if error.bad_input { ErrorKind::Input } else { ErrorKind::Run };
        Self { kind, ..Self::input(error.cause, error.cure) }
    }

    pub fn problem(problem: Problem) -> Self {
        Self::input(problem.cause, problem.cure)
    }

    pub fn spec(error: SpecError) -> Self {
        Self::input(error.cause, error.cure)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.cure.iter().try_for_each(|cure| write!(f, "; {cure}"))
    }
}

/// The same as `Display`, since this is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
