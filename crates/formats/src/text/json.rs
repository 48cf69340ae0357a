//! JSON, with its faults at their lines.

use serde::Deserialize;

use crate::{Error, Problem};

/// Parses `text`, which begins on `line` of `file`. A fault is that it is not valid as `kind`, and has this `cure`.
pub(crate) fn parse<'a, T: Deserialize<'a>>(
    text: &'a str,
    (file, line): (&str, u64),
    kind: &str,
    cure: &str,
) -> Result<T, Error> {
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let cause: String =
            message.rsplit_once(" at line ").map_or(&message[..], |(cause, _)| cause).chars().take(200).collect();
        let problem = Problem::new(format!("this is not valid {kind}: {cause}"), cure);
        problem.at(file, line + error.line().saturating_sub(1) as u64)
    })
}
