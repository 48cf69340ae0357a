//! Results to standard output; notes, warnings and errors to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use loadloom_report::escape_controls;
use loadloom_report::terminal::wrap;

use crate::Error;

/// Prints a result, with one newline after it. A reader that has seen enough, such as `head`, is no fault.
pub(crate) fn print(text: impl Display) -> Result<(), Error> {
    match writeln!(io::stdout().lock(), "{}", text.to_string().trim_end()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::run(format!("cannot print the result: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints an answer for people, in lines that fit a terminal.
pub(crate) fn say(text: impl AsRef<str>) -> Result<(), Error> {
    print(wrap(text.as_ref()))
}

/// In a log, a message stays one line, so that it can be searched for.
fn tell(label: &str, text: &str) {
    let line = format!("{label}: {}", escape_controls(text));
    let _ = writeln!(io::stderr().lock(), "{}", if io::stderr().is_terminal() { wrap(&line) } else { line });
}

pub(crate) fn note(text: impl AsRef<str>) {
    tell("note", text.as_ref());
}

pub(crate) fn warn(warnings: impl IntoIterator<Item = String>) {
    warnings.into_iter().for_each(|warning| tell("warning", &warning));
}

/// Lines that another program wrote.
pub(crate) fn quote(lines: &[String]) {
    let mut out = io::stderr().lock();
    let _ = lines.iter().try_for_each(|line| writeln!(out, "  | {}", escape_controls(line)));
}

pub(crate) fn error(error: &Error) {
    tell("error", &error.message);
    error.cure.iter().for_each(|cure| tell(" help", cure));
}
