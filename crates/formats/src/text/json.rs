//! What the readers of JSON share.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::{Deserialize, Deserializer, Error as _, SeqAccess, Visitor};

use super::limits::check_memory;
use crate::{Error, Problem};

/// How a lack of memory is told from a fault, once it has passed through serde as text.
const NO_ROOM: &str = "no room: ";

/// An array. Its elements can take many times the room of their text, so the memory is watched as it grows.
#[derive(Debug)]
pub(crate) struct List<T>(pub(crate) Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

struct Elements<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Elements<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<List<T>, A::Error> {
        let mut list = Vec::new();
        while let Some(element) = elements.next_element()? {
            list.push(element);
            if list.len() % (1 << 16) == 0 {
                check_memory().map_err(|problem| A::Error::custom(format_args!("{NO_ROOM}{problem}")))?;
            }
        }
        Ok(List(list))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Elements(PhantomData))
    }
}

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
        let problem = match cause.strip_prefix(NO_ROOM).and_then(|problem| problem.split_once("; ")) {
            Some((cause, cure)) => Problem::new(cause, cure),
            None => Problem::new(format!("this is not valid {kind}: {cause}"), cure),
        };
        problem.at(file, line + error.line().saturating_sub(1) as u64)
    })
}
