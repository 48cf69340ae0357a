//! Results to standard output; notes, warnings and errors to standard error.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, Write};

use crate::Error;

/// Shows control characters as escapes, so that text from a file cannot steer the terminal.
pub(super) fn tame(text: &str) -> String {
    text.chars().fold(String::new(), |mut tamed, c| {
        if c.is_control() {
            tamed.extend(c.escape_default())
        } else {
            tamed.push(c)
        }
        tamed
    })
}

/// Prints a result, with one newline after it. A reader that has seen enough, such as `head`, is no fault.
pub(super) fn print(text: impl Display) -> Result<(), Error> {
    match writeln!(io::stdout().lock(), "{}", text.to_string().trim_end()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::run(format!("cannot print the result: {error}")))
        }
        _ => Ok(()),
    }
}

fn tell(label: &str, text: &str) {
    let _ = writeln!(io::stderr().lock(), "{label}: {}", tame(text));
}

thread_local! {
    /// The warnings so far, while this thread is in [`with_warnings`].
    static KEPT: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Runs `job`, and returns the warnings that it gives on this thread rather than printing them. Its notes are dropped.
pub fn with_warnings<T>(job: impl FnOnce() -> T) -> (T, Vec<String>) {
    let outer = KEPT.replace(Some(Vec::new()));
    (job(), KEPT.replace(outer).unwrap_or_default())
}

pub(super) fn note(text: impl AsRef<str>) {
    if KEPT.with_borrow(Option::is_none) {
        tell("note", text.as_ref());
    }
}

pub(super) fn warn(warnings: impl IntoIterator<Item = String>) {
    for warning in warnings {
        KEPT.with_borrow_mut(|kept| match kept {
            Some(kept) => kept.push(tame(&warning)),
            None => tell("warning", &warning),
        });
    }
}

pub(super) fn error(error: &Error) {
    tell("error", &error.message);
    error.cure.iter().for_each(|cure| tell(" help", cure));
}
