//! TOML in which every value knows its line, and no key goes unnoticed.

use std::borrow::Cow;

use loadloom_core::did_you_mean;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::quoted;
use crate::{Error, Problem};

/// The largest TOML file.
pub const MAX_BYTES: usize = 8 << 20;

/// A parsed file.
#[derive(Debug)]
pub struct Document<'a> {
    file: &'a str,
    text: &'a str,
    root: Spanned<DeValue<'a>>,
}

impl<'a> Document<'a> {
    /// Parses `text`, the content of `file`.
    pub fn parse(file: &'a str, text: &'a str) -> Result<Self, Error> {
        let table = DeTable::parse(text).map_err(|error| {
            let line = error.span().map(|span| line_at(text, span.start));
            let faulty = line.and_then(|line| text.lines().nth(line as usize - 1)).unwrap_or_default();
            let cure = match faulty {
                _ if faulty.starts_with("```") => "remove the lines of backticks",
                _ if faulty.contains(['\u{a0}', '\u{202f}']) => "the line has a no-break space; type a plain one",
                _ if faulty.contains(['“', '”', '„', '‘', '’']) => {
                    "the line has curly quotes; type straight ones"
                }
                _ => "write `key = value`, with text in double quotes",
            };
            Problem::new(format!("this is not valid TOML: {}", error.message()), cure).at(file, line)
        })?;
        Ok(Self { file, text, root: Spanned::new(0..0, DeValue::Table(table.into_inner())) })
    }

    /// The top-level table.
    pub fn root(&self) -> Item<'_> {
        Item { document: self, key: "", offset: 0, value: self.root.get_ref() }
    }
}

fn line_at(text: &str, offset: usize) -> u64 {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count() as u64
}

/// A value, with its key and its place.
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    document: &'a Document<'a>,
    key: &'a str,
    offset: usize,
    value: &'a DeValue<'a>,
}

impl<'a> Item<'a> {
    /// The key that it stands under.
    pub fn key(&self) -> &'a str {
        self.key
    }

    /// Its line, from 1.
    pub fn line(&self) -> u64 {
        line_at(self.document.text, self.offset)
    }

    /// The error for a fault here.
    pub fn fail(&self, problem: Problem) -> Error {
        problem.at(self.document.file, self.line())
    }

    /// The entries of a table, in file order. A key outside `known` is an error.
    pub fn entries(&self, known: &[&str]) -> Result<Vec<Item<'a>>, Error> {
        let items = self.all_entries()?;
        if let Some(item) = items.iter().find(|item| !known.contains(&item.key)) {
            let cure = did_you_mean(item.key, known.iter().copied());
            return Err(item.fail(Problem::new(format!("unknown key {}", quoted(item.key)), cure)));
        }
        Ok(items)
    }

    /// The entries of a table whose keys are the user's own.
    pub(crate) fn all_entries(&self) -> Result<Vec<Item<'a>>, Error> {
        let DeValue::Table(table) = self.value else { return Err(self.wrong_type("a table")) };
        let items = table.iter().map(|(key, value)| (key.get_ref(), key.span().start, value.get_ref()));
        Ok(items.map(|(key, offset, value)| Item { key, offset, value, ..*self }).collect())
    }

    /// Whether it is an array.
    pub fn is_list(&self) -> bool {
        matches!(self.value, DeValue::Array(_))
    }

    /// The elements of an array. Any other value counts as an array of itself.
    pub fn elements(&self) -> Vec<Item<'a>> {
        let DeValue::Array(array) = self.value else { return vec![*self] };
        array.iter().map(|element| Item { offset: element.span().start, value: element.get_ref(), ..*self }).collect()
    }

    /// A string, number or boolean, as text.
    pub fn text(&self) -> Result<Cow<'a, str>, Error> {
        Ok(match self.value {
            DeValue::String(text) => text.trim().into(),
            DeValue::Integer(number) => match i128::from_str_radix(number.as_str(), number.radix()) {
                Ok(value) => value.to_string().into(),
                Err(_) => return Err(self.wrong_type("a smaller number")),
            },
            DeValue::Float(number) => number.as_str().into(),
            DeValue::Boolean(value) => value.to_string().into(),
            _ => return Err(self.wrong_type("one number or text")),
        })
    }

    /// Reads the value's text with `parse`, and places any fault here.
    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, Problem>) -> Result<T, Error> {
        parse(&self.text()?).map_err(|problem| self.fail(problem.within(self.key)))
    }

    fn wrong_type(&self, wanted: &str) -> Error {
        self.fail(Problem::new(
            format!("`{}` cannot be this {}", self.key, self.value.type_str()),
            format!("write {wanted}"),
        ))
    }
}
