//! Where input comes from, and how its text is opened.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::columns::Columns;
use super::folder;
use super::frame::Frame;
use super::limits::{CountedAhead, MAX_LINES, Tally};
use super::lines::Lines;
use super::unpack::{Consume, Content, IsFirst, Wanted, unpack, unreadable};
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
    /// A table in memory, with a name for messages.
    Frame(&'a str, &'a Frame),
    /// Another source, with what the user says about its columns.
    WithColumns(Box<Self>, Columns),
}

/// How to read a folder or an archive that has a file for each VM.
pub(crate) struct EachFile<'a> {
    pub(crate) is_first: IsFirst,
    pub(crate) read: &'a mut dyn FnMut(&mut Lines<'_>) -> Result<(), Error>,
}

fn decoded(bytes: &mut dyn Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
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

    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::WithColumns(source, _) => source.path(),
            Self::Stdin | Self::Bytes(..) | Self::Frame(..) => None,
        }
    }

    /// The name in messages.
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stdin => "<stdin>".to_owned(),
            Self::Bytes(name, _) | Self::Frame(name, _) => (*name).to_owned(),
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
        self.with_lines_or_files(wanted, None, read)
            .map(|read| read.expect("there are no files without a way to read them"))
    }

    /// Like [`Self::with_lines`]. Returns `None` if there were files for `each_file` instead.
    pub(crate) fn with_lines_or_files<T>(
        &self,
        wanted: Wanted<'_>,
        mut each_file: Option<EachFile<'_>>,
        read: impl FnOnce(&mut Lines<'_>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let (name, size, total) = (self.name(), self.size(), Cell::new(0));
        let is_first = each_file.as_ref().map(|each| each.is_first);
        let consume = |content: Content<'_>| {
            let (bytes, is_packed) = match content {
                Content::Text(bytes, is_packed) => (bytes, is_packed),
                Content::Rows(rows) => {
                    let name = rows.part.as_ref().map_or(name.clone(), |part| format!("{name}[{part}]"));
                    return read(&mut Lines::of_rows(&name, rows, self.columns(), &total)?).map(Some);
                }
                Content::Files(visit_all) => {
                    let mut result = Ok(());
                    let visited = visit_all(&mut |file, bytes| {
                        let name = format!("{}/{file}", name.trim_end_matches('/'));
                        let lines = Lines::new(&name, Box::new(decoded(bytes)), self.columns(), &total);
                        result = lines
                            .and_then(|mut lines| each_file.iter_mut().try_for_each(|each| (each.read)(&mut lines)));
                        if result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                    });
                    return result.and(visited.map_err(|problem| problem.at(&name, None))).map(|()| None);
                }
            };
            let text = decoded(bytes);
            let path = self.path().filter(|_| size.is_some());
            let text: Box<dyn Read> = match path.filter(|_| !is_packed) {
                // A plain file can be counted where it is, and a small one cannot be past a limit.
                Some(path) => {
                    let count = || Tally::default().drain(&mut File::open(path)?, &mut io::sink());
                    let bytes = if size > Some(MAX_LINES) { count() } else { Ok(0) };
                    total.set(bytes.map_err(|error| unreadable(error).at(&name, None))?);
                    Box::new(text)
                }
                None => Box::new(CountedAhead::new(text, &total)),
            };
            let mut lines = Lines::new(&name, text, self.columns(), &total)?;
            lines.path = path.map(Path::to_owned);
            read(&mut lines).map(Some)
        };
        let mut result = None;
        self.open(wanted, is_first, Box::new(|content| result = Some(consume(content))))
            .map_err(|problem| problem.at(&name, None))?;
        result.expect("what opens is consumed")
    }

    /// The size, if it is a plain file.
    fn size(&self) -> Option<u64> {
        // On some systems, opening `/dev/stdin` again does not start again.
        let path = self.path().filter(|path| !path.starts_with("/dev"))?;
        path.metadata().ok().filter(|about| about.is_file()).map(|about| about.len())
    }

    fn open(&self, wanted: Wanted<'_>, is_first: Option<IsFirst>, consume: Consume<'_>) -> Result<(), Problem> {
        match self {
            Self::Path(path) if path.is_dir() => folder::open(path, is_first, consume),
            Self::Path(path) => {
                let file = File::open(path)
                    .map_err(|error| Problem::new(format!("cannot open it: {error}"), "check the path"))?;
                unpack(&mut &file, self.size().map(|_| &file), wanted, is_first, consume)
            }
            Self::Stdin => unpack(&mut io::stdin().lock(), None, wanted, is_first, consume),
            Self::Bytes(_, bytes) => unpack(&mut &bytes[..], None, wanted, is_first, consume),
            Self::Frame(_, frame) => {
                consume(Content::Rows(frame.rows()));
                Ok(())
            }
            Self::WithColumns(source, _) => source.open(wanted, is_first, consume),
        }
    }
}
