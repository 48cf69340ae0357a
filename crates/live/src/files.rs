//! The files of a task: whether its inputs have changed, and whether it has written its outputs.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use glob::{MatchOptions, Pattern};
use serde::{Deserialize, Serialize};

use crate::backend::wall_clock;
use crate::definition::{Definition, digest};

const LIKE_A_SHELL: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// The longest step of the clock with which a file system that has fractions of a second dates its files.
const CLOCK_STEP: Duration = Duration::from_millis(20);

/// What an attempt saw of its task's files. Its JSON is stored, so fields may be added but not renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Seen {
    /// A digest of the inputs, before the attempt.
    inputs: String,
    /// One of the files of its sweep, after it.
    swept: String,
    /// The outputs that it wrote.
    outputs: Vec<String>,
}

/// The files among a task's outputs that were there before an attempt, and when each had last changed.
pub(crate) type Older = BTreeMap<PathBuf, (i64, i64)>;

/// A pattern as its user wrote it.
fn shown(pattern: &str) -> String {
    ["*", "?", "[", "]"].iter().fold(pattern.to_owned(), |text, c| text.replace(&format!("[{c}]"), c))
}

fn matches(pattern: &str) -> Vec<PathBuf> {
    let plain = shown(pattern);
    if Pattern::escape(&plain) == pattern {
        return Vec::from_iter(Some(PathBuf::from(plain)).filter(|path| path.exists()));
    }
    glob::glob_with(pattern, LIKE_A_SHELL).into_iter().flatten().flatten().collect()
}

/// Like [`matches`], for what another host has just written. A client of NFS asks again about what it opens.
fn fresh_matches(pattern: &str) -> Vec<PathBuf> {
    let plain = PathBuf::from(shown(pattern));
    let folders: Vec<_> = plain.ancestors().skip(1).map(|folder| Path::new(".").join(folder)).collect();
    folders.iter().rev().filter(|folder| folder.is_dir()).for_each(|folder| drop(File::open(folder)));
    let found = matches(pattern);
    found.iter().filter(|path| path.is_file()).for_each(|path| drop(File::open(path)));
    found
}

fn changed(about: &Metadata) -> (i64, i64) {
    (about.ctime(), about.ctime_nsec())
}

/// A digest of the names, sizes and times of the files that `patterns` match, or that are in folders that they match.
/// The task's own outputs are left out.
fn stamp(patterns: &[String], task: &Definition) -> String {
    if patterns.is_empty() {
        return String::new();
    }
    let whole = |path: &PathBuf| std::path::absolute(path).unwrap_or_default();
    let own: BTreeSet<_> = task.outputs.iter().flat_map(|pattern| matches(pattern)).map(|path| whole(&path)).collect();
    let found =
        files_in(patterns.iter().flat_map(|pattern| matches(pattern)).collect(), |path| own.contains(&whole(path)));
    let line = |(path, about): (PathBuf, Metadata)| {
        format!("{} {} {} {}", about.len(), about.mtime(), about.mtime_nsec(), path.display())
    };
    digest(BTreeSet::from_iter(found.into_iter().map(line)).iter().map(String::as_str))
}

/// The files among these paths and in the folders among them, without hidden ones.
fn files_in(mut next: Vec<PathBuf>, is_left_out: impl Fn(&PathBuf) -> bool) -> Vec<(PathBuf, Metadata)> {
    let (mut files, mut folders) = (Vec::new(), BTreeSet::new());
    while let Some(path) = next.pop() {
        let Some(about) = fs::metadata(&path).ok().filter(|_| !is_left_out(&path)) else { continue };
        if !about.is_dir() {
            files.push((path, about));
        } else if folders.insert((about.dev(), about.ino())) {
            let inside = fs::read_dir(&path).into_iter().flatten().flatten();
            let shown = inside.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
            next.extend(shown.map(|entry| entry.path()).collect::<BTreeSet<_>>());
        }
    }
    files
}

/// The outputs that several of the tasks name.
pub(crate) fn shared_outputs(tasks: &[Definition]) -> HashSet<String> {
    let mut seen = HashSet::new();
    tasks.iter().flat_map(|task| &task.outputs).filter(|&pattern| !seen.insert(pattern)).cloned().collect()
}

impl Seen {
    /// Before an attempt.
    pub(crate) fn before(task: &Definition) -> (Self, Older) {
        let dated = |path: PathBuf| {
            let at = changed(&fs::metadata(&path).ok().filter(Metadata::is_file)?);
            // A file that is written again within one step of its clock would seem to be the old one.
            let step = if at.1 == 0 { 2.0 } else { CLOCK_STEP.as_secs_f64() };
            ((wall_clock() - at.0 as f64 - at.1 as f64 / 1e9).abs() > step).then_some((path, at))
        };
        let older = task.outputs.iter().flat_map(|pattern| matches(pattern)).filter_map(dated).collect();
        (Self { inputs: stamp(&task.inputs, task), ..Self::default() }, older)
    }

    /// After an attempt whose command has succeeded. The error says why the task has failed all the same.
    pub(crate) fn after(&mut self, task: &Definition, older: &Older, shared: &HashSet<String>) -> Result<(), String> {
        for pattern in &task.outputs {
            let (found, name) = (fresh_matches(pattern), shown(pattern));
            if found.is_empty() {
                return Err(format!("it did not write its output `{name}`"));
            }
            let is_new = |path: &&PathBuf| fs::metadata(path).is_ok_and(|it| older.get(*path) != Some(&changed(&it)));
            let written: Vec<_> = found.iter().filter(is_new).collect();
            if written.is_empty() {
                return Err(format!("it did not write its output `{name}`, which is an old one; `touch` keeps it"));
            }
            // Nothing tells whose a file in a shared folder is.
            let folders = written.iter().filter(|path| path.is_dir() && !shared.contains(pattern));
            let inside = files_in(folders.map(|&folder| folder.clone()).collect(), |_| false);
            let paths = written.into_iter().chain(inside.iter().map(|(path, _)| path));
            self.outputs.extend(paths.filter_map(|path| path.to_str()).map(str::to_owned));
        }
        task.swept.iter().for_each(|pattern| drop(fresh_matches(pattern)));
        self.swept = stamp(&task.swept, task);
        Ok(())
    }

    /// Whether the inputs are still what the attempt had.
    pub(crate) fn has_same_inputs(&self, task: &Definition) -> bool {
        self.inputs == stamp(&task.inputs, task)
    }

    /// Whether what the finished attempt left is still there.
    pub(crate) fn is_intact(&self, task: &Definition) -> bool {
        // A value of a sweep that is no file any more, or has only since become one, has nothing to be compared with.
        let swept_is_same = self.swept.is_empty() || task.swept.is_empty() || self.swept == stamp(&task.swept, task);
        let is_there = |path: &String| task.outputs.is_empty() || Path::new(path).exists();
        swept_is_same && self.outputs.iter().all(is_there) && task.outputs.iter().all(|it| !matches(it).is_empty())
    }
}

/// Why a task cannot start, if one of its inputs is not there.
pub(crate) fn missing_input(task: &Definition) -> Option<String> {
    let missing =
        task.inputs.iter().find(|pattern| matches(pattern).is_empty() && fresh_matches(pattern).is_empty())?;
    Some(format!("its input `{}` is not there", shown(missing)))
}
