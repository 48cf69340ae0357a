//! The journal's newest entries, as lines of JSON beside the database.
//!
//! A commit to the database waits for the disk, which takes longer than a short task. A line is written at once, and
//! outlives the process as it is. Now and then the lines are folded into the database, and the file starts over.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Entry;
use crate::Error;

/// How long an entry waits to be folded in, and so how much a power cut can lose.
const FOLD_AFTER: Duration = Duration::from_secs(1);

pub(super) const FILE: &str = "recent.jsonl";

/// The entries in the file. A line that is not whole ends them: its writer died, and never acted on it.
pub(super) fn read(path: &Path) -> Result<Vec<Entry>, Error> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read.map_err(|error| super::unreadable(path, error))?,
    };
    Ok(bytes.split(|&byte| byte == b'\n').map_while(|line| serde_json::from_slice(line).ok()).collect())
}

pub(super) struct Recent {
    path: PathBuf,
    file: File,
    /// What the database lacks, oldest first.
    pub(super) entries: Vec<Entry>,
    /// How many of them are in the file, and their bytes.
    written: (usize, u64),
    /// When the first of them came.
    since: Instant,
    /// The id of the last attempt.
    pub(super) last_id: i64,
}

impl Recent {
    /// Empties the file, whose entries must be in the database.
    pub(super) fn create(path: PathBuf, last_id: i64) -> Result<Self, Error> {
        let file = File::create(&path).map_err(|error| Error::unwritable(&path, error))?;
        Ok(Self { path, file, entries: Vec::new(), written: (0, 0), since: Instant::now(), last_id })
    }

    pub(super) fn push(&mut self, entry: Entry) {
        if self.entries.is_empty() {
            self.since = Instant::now();
        }
        self.entries.push(entry);
    }

    pub(super) fn write(&mut self) -> Result<(), Error> {
        let mut lines = Vec::new();
        let add = |entry| serde_json::to_writer(&mut lines, entry).map(|()| lines.push(b'\n')).map_err(io::Error::from);
        let written = self.entries[self.written.0..].iter().try_for_each(add);
        let written = written.and_then(|()| self.file.write_all_at(&lines, self.written.1));
        written.map_err(|error| Error::unwritable(&self.path, error))?;
        self.written = (self.entries.len(), self.written.1 + lines.len() as u64);
        Ok(())
    }

    pub(super) fn is_due(&self) -> bool {
        !self.entries.is_empty() && self.since.elapsed() > FOLD_AFTER
    }

    /// Starts over, once the database has the entries.
    pub(super) fn clear(&mut self) -> Result<(), Error> {
        self.file.set_len(0).map_err(|error| Error::unwritable(&self.path, error))?;
        (self.entries, self.written) = Default::default();
        Ok(())
    }

    pub(super) fn remove(&self) {
        // One that stays behind is folded in again, which changes nothing.
        let _ = fs::remove_file(&self.path);
    }
}
