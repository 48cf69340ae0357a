//! The runs that a sweep has done so far, so that it can be resumed.
//!
//! A journal is a line of JSON for each run, added in one write. Its name is a hash of everything that results and
//! their layout depend on, so a changed study or input never meets old runs. A line that was cut short is not JSON, and
//! its run is done again.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use loadloom_formats::{Error, Problem};

use super::extras::recorded;
use super::inputs::sha256;
use super::{RunResult, Study};

const PREFIX: &str = "journal-";
const SUFFIX: &str = ".jsonl";
const HASH_DIGITS: usize = 16;

/// A sweep's journal.
#[derive(Debug)]
pub struct Journal {
    path: PathBuf,
    file: File,
    earlier: HashMap<usize, RunResult>,
}

impl Journal {
    /// Opens or begins the journal of `study` in `folder`.
    pub fn open(folder: &Path, study: &Study) -> Result<Self, Error> {
        let parts = study.inputs.iter().map(|input| input.sha256.as_str());
        let parts = parts.chain(recorded().map(|metric| metric.key)).chain([env!("CARGO_PKG_VERSION")]);
        let hash = sha256(&parts.collect::<Vec<_>>().join(" "));
        let path = folder.join(format!("{PREFIX}{}{SUFFIX}", &hash[..HASH_DIGITS]));
        let open = || {
            let (mut file, mut bytes) = (File::options().read(true).append(true).create(true).open(&path)?, Vec::new());
            file.read_to_end(&mut bytes)?;
            if bytes.last().is_some_and(|&last| last != b'\n') {
                file.write_all(b"\n")?;
            }
            Ok((file, bytes))
        };
        let (file, bytes) = open().map_err(|error| unwritable(&path, &error))?;
        let fits = |(number, record): &(usize, RunResult)| {
            *number < study.run_count()
                && record.result.as_ref().is_ok_and(|run| run.values.len() == recorded().count())
        };
        let lines = bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        Ok(Self { path, file, earlier: lines.filter(fits).collect() })
    }

    /// How many runs were completed before it was opened.
    pub fn resumed(&self) -> usize {
        self.earlier.len()
    }

    /// What tells this form of the study, and its inputs, from all others.
    pub fn name(&self) -> String {
        self.path.file_stem().unwrap_or_default().display().to_string()
    }

    /// Takes over the runs of another journal of the same study.
    pub fn absorb(&mut self, other: Self) -> Result<(), Error> {
        for (number, record) in other.earlier {
            self.add(number, &record)?;
            self.earlier.insert(number, record);
        }
        Ok(())
    }

    pub(super) fn earlier(&self, number: usize) -> Option<&RunResult> {
        self.earlier.get(&number)
    }

    pub(super) fn add(&self, number: usize, record: &RunResult) -> Result<(), Error> {
        let line = serde_json::to_string(&(number, record)).map_err(io::Error::other);
        let written = line.and_then(|line| (&self.file).write_all((line + "\n").as_bytes()));
        written.map_err(|error| unwritable(&self.path, &error))
    }

    /// Removes this journal, and those of the study's earlier forms, once the results are written.
    pub fn remove(self) {
        drop(self.file);
        let is_journal = |name: &str| {
            let hash = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(SUFFIX));
            hash.is_some_and(|hash| hash.len() == HASH_DIGITS && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
        };
        let entries = self.path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().to_str().is_some_and(is_journal)) {
            // One that stays behind does no harm.
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    let cure = "check that the folder is writable and has space, and run the same command again";
    Problem::new(format!("cannot write it: {error}"), cure).at(&path.display().to_string(), None)
}
