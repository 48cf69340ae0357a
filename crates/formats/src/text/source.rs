//! Where input comes from, and how its text is opened.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::columns::Columns;
use super::limits::{MAX_LINES, Surveyed, Tally};
use super::lines::Lines;
use super::unpack::{Consume, Origin, Text, Wanted, unpack};
use crate::{Error, Problem};

/// Where input comes from.
#[derive(Clone, Debug)]
pub enum Source<'a> {
    /// A file.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// Bytes in memory, with a name for messages.
    Bytes(&'a str, &'a [u8]),
    /// Another source, with what the user says about its columns.
    WithColumns(Box<Self>, Columns),
}

impl Source<'_> {
    /// The file at `path`, or standard input for `-`.
    pub fn from_argument(path: &Path) -> Self {
        if path == Path::new("-") { Self::Stdin } else { Self::Path(path.to_owned()) }
    }

    /// The same input, with the user's names for its columns.
    #[must_use]
    pub fn with_columns(self, columns: Columns) -> Self {
        Self::WithColumns(Box::new(self), columns)
    }

    pub(crate) fn columns(&self) -> &Columns {
        static NONE: Columns = Columns::NONE;
        if let Self::WithColumns(_, columns) = self { columns } else { &NONE }
    }

    fn path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::WithColumns(source, _) => source.path(),
            Self::Stdin | Self::Bytes(..) => None,
        }
    }

    /// The name in messages.
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stdin => "<stdin>".to_owned(),
            Self::Bytes(name, _) => (*name).to_owned(),
            Self::WithColumns(source, _) => source.name(),
        }
    }

    /// The whole text, unpacked and decoded, if it is at most `limit` bytes.
    pub fn read_text(&self, limit: usize) -> Result<String, Error> {
        self.with_lines(&|_| true, |lines| lines.read_all(limit))
    }

    /// Calls `read` with the text. Of a workbook, that is the first sheet whose beginning is `wanted`.
    pub(crate) fn with_lines<T>(
        &self,
        wanted: Wanted<'_>,
        read: impl FnOnce(&mut Lines<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (name, size, total) = (self.name(), self.size(), Cell::new(0));
        let count = || {
            let counted = self.open(wanted, Box::new(|text| Tally::default().drain(text.bytes, &mut io::sink())));
            counted.map_err(io::Error::other)?
        };
        let consume = |Text { bytes, origin }: Text<'_>| {
            let mut surveyed;
            let (mut name, mut remarks, mut shown_units) = (name.clone(), Vec::new(), Vec::new());
            let is_table = matches!(origin, Origin::Table { .. });
            let bytes: &mut dyn Read = match origin {
                Origin::Plain if size.is_some_and(|size| size <= MAX_LINES) => bytes,
                Origin::Plain | Origin::Packed => {
                    surveyed = Surveyed::new(bytes, size.is_some().then_some(&count), &total);
                    &mut surveyed
                }
                Origin::Table { part, remarks: own, shown_units: units } => {
                    name.extend(part.map(|part| format!("[{part}]")));
                    (remarks, shown_units) = (own, units);
                    bytes
                }
            };
            let mut lines = Lines::new(&name, bytes, self.columns(), &total)?;
            (lines.remarks, lines.shown_units, lines.is_table) = (remarks, shown_units, is_table);
            lines.path = self.path().filter(|_| size.is_some()).map(Path::to_owned);
            read(&mut lines)
        };
        self.open(wanted, Box::new(consume)).map_err(|problem| problem.at(&name, None))?
    }

    /// The size, of what can be read twice.
    fn size(&self) -> Option<u64> {
        match self {
            // On some systems, opening `/dev/stdin` again does not start again.
            Self::Path(path) if path.starts_with("/dev") => None,
            Self::Path(path) => path.metadata().ok().filter(|about| about.is_file()).map(|about| about.len()),
            Self::Stdin => None,
            Self::Bytes(_, bytes) => Some(bytes.len() as u64),
            Self::WithColumns(source, _) => source.size(),
        }
    }

    fn open<T>(&self, wanted: Wanted<'_>, consume: Consume<'_, T>) -> Result<T, Problem> {
        match self {
            Self::Path(path) if path.is_dir() => Err(Problem::new("this is a folder", "name a file in it")),
            Self::Path(path) => {
                let file = File::open(path)
                    .map_err(|error| Problem::new(format!("cannot open it: {error}"), "check the path"))?;
                unpack(&mut &file, self.size().map(|_| &file), wanted, consume)
            }
            Self::Stdin => unpack(&mut io::stdin().lock(), None, wanted, consume),
            Self::Bytes(_, bytes) => unpack(&mut &bytes[..], None, wanted, consume),
            Self::WithColumns(source, _) => source.open(wanted, consume),
        }
    }
}
