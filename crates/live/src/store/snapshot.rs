//! A copy of the database in memory, made without writing anything in the state folder.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use super::{FILE, explain, unreadable};
use crate::Error;

fn in_memory(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let (source, mut copy) = (Connection::open_with_flags(path, flags)?, Connection::open_in_memory()?);
    // Faults of the source show here with their own codes, and its lock holds until the copy is made.
    source.execute_batch("BEGIN; SELECT count(*) FROM sqlite_schema")?;
    let step = Backup::new(&source, &mut copy)?.step(-1)?;
    match step {
        StepResult::Done => Ok(copy),
        _ => Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), None)),
    }
}

/// Whether the database has a write-ahead log, as those of version 1 do. Byte 18 of its header says so.
fn is_write_ahead(path: &Path) -> Result<bool, Error> {
    let (file, mut mode) = (File::open(path).map_err(|error| unreadable(path, error))?, [0]);
    Ok(file.read_exact_at(&mut mode, 18).is_ok() && mode == [2])
}

pub(super) fn of(folder: &Path) -> Result<Connection, Error> {
    let path = folder.join(FILE);
    if !is_write_ahead(&path)? {
        match in_memory(&path, OpenFlags::SQLITE_OPEN_READ_ONLY) {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::ReadOnly) => {}
            read => return read.map_err(|error| explain(&path, &error)),
        }
    }
    // SQLite writes when it reads such a log, or undoes a commit that was cut short. It does so in a copy.
    let scratch = tempfile::tempdir().map_err(|error| Error::unwritable(&std::env::temp_dir(), error))?;
    for name in ["", "-wal", "-journal"].map(|suffix| format!("{FILE}{suffix}")) {
        let (from, to) = (folder.join(&name), scratch.path().join(&name));
        match fs::read(&from) {
            Ok(bytes) => fs::write(&to, bytes).map_err(|error| Error::unwritable(&to, error))?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(unreadable(&from, error)),
        }
    }
    in_memory(&scratch.path().join(FILE), OpenFlags::default()).map_err(|error| explain(&path, &error))
}
