//! JSON, with its faults at their lines.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::lines::Lines;
use crate::workflow::LineCounter;
use crate::{Error, Problem};

/// The largest text that is held in memory while it is read.
pub(crate) const MAX_BYTES: usize = 3 << 30;

/// The largest record. As a tree of values it takes some thirty times as much.
const MAX_RECORD: usize = 32 << 20;

fn fault(error: &serde_json::Error, (file, line): (&str, u64), kind: &str, cure: &str) -> Error {
    let message = error.to_string();
    let cause: String =
        message.rsplit_once(" at line ").map_or(&message[..], |(cause, _)| cause).chars().take(200).collect();
    Problem::new(format!("this is not valid {kind}: {cause}"), cure)
        .at(file, line + error.line().saturating_sub(1) as u64)
}

/// Parses `text`, which begins on a line of a file. A fault is that it is not valid as `kind`, and has this `cure`.
pub(crate) fn parse<'a, T: Deserialize<'a>>(
    text: &'a str,
    place: (&str, u64),
    kind: &str,
    cure: &str,
) -> Result<T, Error> {
    serde_json::from_str(text).map_err(|error| fault(&error, place, kind, cure))
}

/// Parses the text of one record.
pub(crate) fn record(text: &str, (file, line): (&str, u64), cure: &str) -> Result<Value, Error> {
    let cause = match text.len() {
        _ if !text.starts_with('{') => "this is no JSON object, as each record must be".to_owned(),
        ..=MAX_RECORD => return parse(text, (file, line), "JSON", cure),
        _ => format!("the record is over the limit of {} MiB", MAX_RECORD >> 20),
    };
    Err(Problem::new(cause, cure).at(file, line))
}

/// Calls `visit` with each record and its line. The records are in an array, which may stand in an object under `key`;
/// or they follow one another. Several such texts may have been put together.
pub(crate) fn for_each_record(
    lines: &mut Lines<'_>,
    key: &str,
    cure: &str,
    mut visit: impl FnMut(&Value, u64) -> Result<(), Problem>,
) -> Result<(), Error> {
    let file = lines.name();
    let mut read = |text: &str, first: u64| {
        let mut counter = LineCounter::new(text);
        for whole in Deserializer::from_str(text).into_iter::<&RawValue>() {
            let whole = whole.map_err(|error| fault(&error, (file, first), "JSON", cure))?.get();
            let has_key = whole.starts_with('{') && whole.contains(&format!("\"{key}\""));
            let members: HashMap<Cow<'_, str>, &RawValue> =
                if has_key { serde_json::from_str(whole).unwrap_or_default() } else { HashMap::new() };
            let list = members.get(key).map(|list| list.get()).filter(|list| list.starts_with('[')).unwrap_or(whole);
            let parts = serde_json::from_str::<Vec<&RawValue>>(list)
                .map_or(vec![whole], |parts| parts.into_iter().map(RawValue::get).collect());
            for part in parts {
                let line = first + counter.line_of(part) - 1;
                visit(&record(part, (file, line), cure)?, line).map_err(|problem| problem.at(file, line))?;
            }
        }
        Ok(())
    };
    // With a record on each line, the text need not be held.
    let is_whole = |line: &str| serde_json::from_str::<&RawValue>(line).is_ok();
    if lines.preview().lines().take(2).filter(|line| is_whole(line)).count() < 2 {
        return read(&lines.read_all(MAX_BYTES)?, 1);
    }
    lines.keep_whole();
    while let Some(range) = lines.advance()? {
        read(&lines.block()[range], lines.number())?;
    }
    Ok(())
}

/// The value at the first of `paths` that has one. They have spaces between them, and dots between their keys.
pub(crate) fn find<'v>(value: &'v Value, paths: &str) -> &'v Value {
    let at = |path: &str| path.split_terminator('.').try_fold(value, |value, key| value.get(key));
    paths.split(' ').filter_map(at).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

/// A value as it would stand in a cell, where an array has commas between its elements. Empty if there is none.
pub(crate) fn text<'v>(value: &'v Value, paths: &str) -> Cow<'v, str> {
    match find(value, paths) {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Array(elements) => Vec::from_iter(elements.iter().map(|element| text(element, ""))).join(",").into(),
        other => other.to_string().into(),
    }
}

/// The elements of an array; none if there is no array.
pub(crate) fn list<'v>(value: &'v Value, paths: &str) -> &'v [Value] {
    find(value, paths).as_array().map_or(&[], Vec::as_slice)
}
