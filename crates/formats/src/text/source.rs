//! Opens a file or standard input, and unpacks it if its first bytes say that it is an archive.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::lines::Lines;
use crate::error::quoted;
use crate::{Error, Problem};

/// The most archives inside one another.
const MAX_NESTING: usize = 3;

/// The largest zip archive. Its index is at its end, so it is held in memory.
const MAX_ZIP_BYTES: u64 = 4 << 30;

/// Where input comes from.
#[derive(Clone, Debug)]
pub enum Source<'a> {
    /// A file.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// Bytes in memory, with a name for messages.
    Bytes(&'a str, &'a [u8]),
}

impl Source<'_> {
    /// The file at `path`, or standard input for `-`.
    pub fn from_argument(path: &Path) -> Self {
        if path == Path::new("-") { Self::Stdin } else { Self::Path(path.to_owned()) }
    }

    /// The name in messages.
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stdin => "<stdin>".to_owned(),
            Self::Bytes(name, _) => (*name).to_owned(),
        }
    }

    /// The whole text, unpacked and decoded, if it is at most `limit` bytes.
    pub fn read_text(&self, limit: usize) -> Result<String, Error> {
        self.with_lines(|lines| lines.read_all(limit))
    }

    pub(crate) fn with_lines<T>(&self, read: impl FnOnce(&mut Lines<'_>) -> Result<T, Error>) -> Result<T, Error> {
        let name = self.name();
        let consume: Consume<'_, _> = Box::new(|bytes| read(&mut Lines::new(&name, bytes)?));
        let unpacked = match self {
            Self::Path(path) => open(path).and_then(|mut file| unpack(&mut file, 0, consume)),
            Self::Stdin => unpack(&mut io::stdin().lock(), 0, consume),
            Self::Bytes(_, bytes) => unpack(&mut &bytes[..], 0, consume),
        };
        unpacked.map_err(|problem| problem.at(&name, None))?
    }
}

/// Reads the unpacked bytes. They borrow from the archives around them, so they cannot be returned instead.
type Consume<'a, T> = Box<dyn FnOnce(&mut dyn Read) -> T + 'a>;

fn open(path: &Path) -> Result<File, Problem> {
    if path.is_dir() {
        return Err(Problem::new("this is a folder", "name a file in it"));
    }
    File::open(path).map_err(|error| Problem::new(format!("cannot open it: {error}"), "check the path"))
}

pub(super) fn unreadable(error: impl std::fmt::Display) -> Problem {
    let cause = format!("the file or archive is truncated or damaged ({error})");
    Problem::new(cause, "download or copy it again")
}

fn unpack<T>(input: &mut dyn Read, depth: usize, consume: Consume<'_, T>) -> Result<T, Problem> {
    if depth > MAX_NESTING {
        return Err(Problem::new(format!("archives are nested more than {MAX_NESTING} deep"), "unpack it first"));
    }
    let mut magic = Vec::new();
    input.take(6).read_to_end(&mut magic).map_err(unreadable)?;
    let mut input = magic.as_slice().chain(input);
    let unsupported =
        |kind| Err(Problem::new(format!("this is {kind} archive"), "unpack it, or use gzip, zstd or zip"));
    match magic[..] {
        [0x1f, 0x8b, ..] => unpack(&mut flate2::read::MultiGzDecoder::new(input), depth + 1, consume),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            unpack(&mut zstd::Decoder::new(input).map_err(unreadable)?, depth + 1, consume)
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => unzip(&mut input, depth, consume),
        [0xfd, b'7', b'z', b'X', b'Z', 0] => unsupported("an xz"),
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A'] => unsupported("a bzip2"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            Ok(consume(&mut DecodeReaderBytesBuilder::new().strip_bom(true).build(input)))
        }
        _ => Ok(consume(&mut input)),
    }
}

fn unzip<T>(input: &mut dyn Read, depth: usize, consume: Consume<'_, T>) -> Result<T, Problem> {
    let mut bytes = Vec::new();
    if input.take(MAX_ZIP_BYTES).read_to_end(&mut bytes).map_err(unreadable)? as u64 == MAX_ZIP_BYTES {
        return Err(Problem::new("the zip archive is over 4 GiB", "unpack it, or use gzip or zstd"));
    }
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
    let is_content =
        |name: &&str| !name.ends_with('/') && !name.starts_with("__MACOSX/") && !name.ends_with(".DS_Store");
    let names: Vec<String> = archive.file_names().filter(is_content).map(str::to_owned).collect();
    match &names[..] {
        [name] => unpack(&mut archive.by_name(name).map_err(unreadable)?, depth + 1, consume),
        _ if names.iter().any(|name| name == "[Content_Types].xml" || name == "content.xml") => {
            Err(Problem::new("this is a spreadsheet's own file", "save it as CSV"))
        }
        _ => {
            let some: Vec<String> = names.iter().take(5).map(|name| quoted(name)).collect();
            let cause = format!("the zip archive holds {} files, not one [{}]", names.len(), some.join(", "));
            Err(Problem::new(cause, "unpack the one that you mean"))
        }
    }
}
