//! Gets text or rows out of archives, workbooks and Parquet, which are told by their first bytes.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::ops::ControlFlow;

use super::limits::{Bounded, MAX_BYTES};
use super::rows::Rows;
use super::workbook;
use crate::Problem;
use crate::error::quoted;

/// The most archives inside one another.
const MAX_NESTING: usize = 3;

/// The largest archive inside another. Also the largest zip, workbook or Parquet file from a pipe: their index is at
/// their end, so they are then held in memory.
const MAX_INNER_BYTES: u64 = 256 << 20;

/// Where a tar archive names its format.
const TAR_MAGIC: usize = 257;

/// What is in a file.
pub(super) enum Content<'a> {
    /// Text, and whether it was in an archive.
    Text(&'a mut dyn Read, bool),
    Rows(Rows<'a>),
    /// The files of a trace that has one for each VM. Calling this visits them.
    Files(&'a mut dyn FnMut(Visit<'_>) -> Result<(), Problem>),
}

/// Gets the name and the bytes of a file.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&str, &mut dyn Read) -> ControlFlow<()>;

/// Whether a file that begins with this text is the first of such files.
pub(super) type IsFirst = fn(&str) -> bool;

/// The longest name of a file in a tar archive that is read in full.
const MAX_NAME: u64 = 4096;

/// The first bytes of `input`, and their text.
pub(super) fn beginning(input: &mut dyn Read) -> Result<(Vec<u8>, String), Problem> {
    let mut start = Vec::new();
    input.take(512).read_to_end(&mut start).map_err(unreadable)?;
    let text = encoding_rs::UTF_8.decode(&start).0.into_owned();
    Ok((start, text))
}

/// Reads the content. It borrows from the archives around it, so it cannot be returned instead.
pub(super) type Consume<'a> = Box<dyn FnOnce(Content<'_>) + 'a>;

/// Whether a sheet with this [preview](Rows::preview) is the kind of table that is looked for.
pub(super) type Wanted<'a> = &'a dyn Fn(&str) -> bool;

/// Input that can be read in any order.
pub(super) enum Whole {
    File(File),
    Memory(Vec<u8>),
}

/// As a trait object, it has the readers of zip and xlsx compiled once.
trait Seekable: Read + Seek {}

impl<T: Read + Seek> Seekable for T {}

pub(super) fn damaged(error: impl std::fmt::Display) -> Problem {
    let cause: String = error.to_string().chars().take(200).collect();
    Problem::new(format!("the file or archive is truncated or damaged ({cause})"), "download or copy it again")
}

/// The problem behind a failed read: a limit, or else damage.
pub(super) fn unreadable(error: io::Error) -> Problem {
    error.downcast().unwrap_or_else(damaged)
}

fn inner<'a>(input: impl Read + 'a) -> Box<dyn Read + 'a> {
    let problem = || {
        let cause =
            format!("this is over the limit of {} MiB for what is in an archive or a pipe", MAX_INNER_BYTES >> 20);
        Problem::new(cause, "unpack or save it, and name the file")
    };
    Box::new(Bounded { input, left: MAX_INNER_BYTES, problem })
}

/// Calls `consume` with what is in `input`. `file` is the same input, if that is a plain file.
pub(super) fn unpack(
    input: &mut dyn Read,
    file: Option<&File>,
    wanted: Wanted<'_>,
    is_first: Option<IsFirst>,
    consume: Consume<'_>,
) -> Result<(), Problem> {
    Layer { depth: 0, file, wanted, is_first, consume }.open(input)
}

struct Layer<'a, 'c> {
    depth: usize,
    file: Option<&'a File>,
    wanted: Wanted<'a>,
    is_first: Option<IsFirst>,
    consume: Consume<'c>,
}

impl Layer<'_, '_> {
    fn open(self, input: &mut dyn Read) -> Result<(), Problem> {
        if self.depth > MAX_NESTING {
            return Err(Problem::new(format!("archives are nested more than {MAX_NESTING} deep"), "unpack it first"));
        }
        let mut start = Vec::new();
        input.take(TAR_MAGIC as u64 + 8).read_to_end(&mut start).map_err(unreadable)?;
        let mut input = start.as_slice().chain(input);
        let nested = self.depth > 0;
        let packed = |input: io::Chain<_, _>| if nested { inner(input) } else { Box::new(input) };
        let unsupported =
            |kind| Err(Problem::new(format!("this is {kind} archive"), "unpack it, or use gzip, zstd or zip"));
        match start[..] {
            [0x1f, 0x8b, ..] => self.descend(&mut flate2::read::MultiGzDecoder::new(packed(input))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                self.descend(&mut zstd::Decoder::new(packed(input)).map_err(unreadable)?)
            }
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => match self.whole(&mut input)? {
                Whole::File(file) => self.unzip(&mut BufReader::new(file)),
                Whole::Memory(bytes) => self.unzip(&mut Cursor::new(bytes)),
            },
            [b'P', b'A', b'R', b'1', ..32, ..] => {
                let rows = parquet_rows(self.whole(&mut input)?)?;
                (self.consume)(Content::Rows(rows));
                Ok(())
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => unsupported("an xz"),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', ..] => unsupported("a bzip2"),
            [b'7', b'z', 0xbc, 0xaf, ..] => unsupported("a 7z"),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Err(Problem::new(
                "this is an old .xls workbook, or one with a password",
                "save it as .xlsx without a password, or as CSV",
            )),
            _ if start.get(TAR_MAGIC..).is_some_and(|rest| rest.starts_with(b"ustar") && rest.contains(&0)) => {
                self.untar(&mut input)
            }
            _ => {
                (self.consume)(Content::Text(&mut input, nested));
                Ok(())
            }
        }
    }

    fn descend(self, input: &mut dyn Read) -> Result<(), Problem> {
        Self { depth: self.depth + 1, file: None, ..self }.open(input)
    }

    fn whole(&self, input: &mut dyn Read) -> Result<Whole, Problem> {
        let mut bytes = Vec::new();
        match self.file {
            Some(file) => file.try_clone().map(Whole::File),
            None => inner(input).read_to_end(&mut bytes).map(|_| Whole::Memory(bytes)),
        }
        .map_err(unreadable)
    }

    fn unzip(self, input: &mut dyn Seekable) -> Result<(), Problem> {
        let mut archive = zip::ZipArchive::new(input).map_err(damaged)?;
        let names: Vec<String> = archive
            .file_names()
            .flatten()
            .filter(|name| !name.ends_with('/') && !is_from_macos(name))
            .map(String::from)
            .collect();
        let has = |end: &str| names.iter().any(|name| name.ends_with(end));
        let visible = || names.iter().filter(|name| !is_hidden(name));
        let mut start = |name: &String| Some(beginning(&mut archive.by_name(name).ok()?).ok()?.1);
        if self
            .is_first
            .zip(visible().next())
            .is_some_and(|(is_first, name)| start(name).is_some_and(|text| is_first(&text)))
        {
            (self.consume)(Content::Files(&mut |visit| {
                for name in visible() {
                    if visit(name, &mut archive.by_name(name).map_err(damaged)?).is_break() {
                        break;
                    }
                }
                Ok(())
            }));
            return Ok(());
        }
        match &names[..] {
            [name] => self.descend(&mut archive.by_name(name).map_err(damaged)?),
            _ if has("workbook.xml") => {
                workbook::sheet(archive, self.wanted, |rows| (self.consume)(Content::Rows(rows)))
            }
            _ if has("[Content_Types].xml") || has("content.xml") || has("Document.iwa") => {
                Err(Problem::new("this is an office document, and not an .xlsx workbook", "save it as .xlsx or CSV"))
            }
            _ => {
                let some: Vec<String> = names.iter().take(5).map(|name| quoted(name)).collect();
                let cause = format!("the zip archive holds {} files, not one [{}]", names.len(), some.join(", "));
                Err(Problem::new(cause, "unpack the one that you mean"))
            }
        }
    }

    fn untar(self, input: &mut dyn Read) -> Result<(), Problem> {
        let problem =
            || Problem::new(format!("the tar archive is over the limit of {} GiB", MAX_BYTES >> 30), "split it");
        let mut archive = tar::Archive::new(Bounded { input, left: MAX_BYTES, problem });
        let not_one =
            |how_many| Problem::new(format!("the tar archive holds {how_many}"), "unpack the one that you mean");
        // Raw, so that a long name is passed over instead of being held in memory.
        let mut entries = archive.entries().map_err(unreadable)?.raw(true);
        let (name, mut first) = next_file(&mut entries)?.ok_or_else(|| not_one("no file"))?;
        let (start, text) = beginning(&mut first)?;
        let mut first = start.as_slice().chain(first);
        if self.is_first.is_some_and(|is_first| is_first(&text)) {
            (self.consume)(Content::Files(&mut |visit| {
                let mut flow = visit(&name, &mut first);
                while let Some((name, mut file)) =
                    flow.continue_value().map(|()| next_file(&mut entries)).transpose()?.flatten()
                {
                    flow = if is_hidden(&name) { flow } else { visit(&name, &mut file) };
                }
                Ok(())
            }));
        } else {
            self.descend(&mut first)?;
            if next_file(&mut entries)?.is_some() {
                return Err(not_one("several files"));
            }
        }
        // The checksum of an archive around this one comes last.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(unreadable)
    }
}

/// The next file of a tar archive whose entries are raw, with its name.
fn next_file<'a, R: Read>(entries: &mut tar::Entries<'a, R>) -> Result<Option<(String, tar::Entry<'a, R>)>, Problem> {
    let mut long_name = None;
    for entry in entries {
        let mut entry = entry.map_err(unreadable)?;
        let (kind, is_short) = (entry.header().entry_type(), entry.size() <= MAX_NAME);
        if is_short && (kind.is_gnu_longname() || kind.is_pax_local_extensions()) {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes).map_err(unreadable)?;
            let path = tar::PaxExtensions::new(&bytes).flatten().find(|it| it.key_bytes() == b"path");
            let name = if kind.is_gnu_longname() { Some(&bytes[..]) } else { path.map(|it| it.value_bytes()) };
            long_name = name.map(|name| String::from_utf8_lossy(name).trim_end_matches('\0').to_owned());
            continue;
        }
        let name = long_name.take().unwrap_or_else(|| String::from_utf8_lossy(&entry.path_bytes()).into_owned());
        if kind.is_file() && !is_from_macos(&name) {
            return Ok(Some((name, entry)));
        }
    }
    Ok(None)
}

/// Whether a file is one that a system or an editor keeps beside the user's.
pub(super) fn is_hidden(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.starts_with('.') || ["Thumbs.db", "desktop.ini", "__MACOSX"].contains(&name)
}

/// Whether a file is one that macOS adds to an archive.
fn is_from_macos(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.starts_with("._") || name == ".DS_Store" || path.starts_with("__MACOSX/")
}

#[cfg(feature = "parquet")]
use super::parquet::rows as parquet_rows;

#[cfg(not(feature = "parquet"))]
fn parquet_rows(_: Whole) -> Result<Rows<'static>, Problem> {
    Err(crate::write::without_parquet())
}
