//! The files in a folder, for traces that have one for each VM.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::unpack::{Consume, Content, IsFirst, beginning, is_hidden};
use crate::Problem;

/// How many folders deep the files may lie.
const MAX_DEPTH: usize = 3;

fn unreadable(path: &Path, error: &std::io::Error) -> Problem {
    Problem::new(format!("cannot read {}: {error}", path.display()), "check the path and its permissions")
}

/// Adds the files in order of name, until there are `most`.
fn list(folder: &Path, depth: usize, most: usize, files: &mut Vec<PathBuf>) -> Result<(), Problem> {
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(|error| unreadable(folder, &error))?;
    entries.retain(|path| !is_hidden(&path.file_name().unwrap_or_default().to_string_lossy()));
    entries.sort();
    for path in entries {
        if files.len() >= most {
            break;
        } else if path.is_dir() && depth < MAX_DEPTH {
            list(&path, depth + 1, most, files)?;
        } else if path.is_file() {
            files.push(path);
        }
    }
    Ok(())
}

/// The files in a folder and in those within it, without hidden ones.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let mut files = Vec::new();
    list(folder, 0, loadloom_core::MAX_MACHINES + 1, &mut files).map(|()| files)
}

pub(super) fn open(folder: &Path, is_first: Option<IsFirst>, consume: Consume<'_>) -> Result<(), Problem> {
    let (open, mut first) = (|path: &Path| File::open(path).map_err(|error| unreadable(path, &error)), Vec::new());
    let is_trace = |is_first: IsFirst| {
        list(folder, 0, 1, &mut first).ok()?;
        is_first(&beginning(&mut open(first.first()?).ok()?).ok()?.1).then_some(())
    };
    if is_first.and_then(is_trace).is_none() {
        let cure =
            "name a file in it, a folder that `loadloom collect` wrote, or one with only a trace's file for each VM";
        return Err(Problem::new("this is a folder", cure));
    }
    consume(Content::Files(&mut |visit| {
        for path in files_in(folder)? {
            let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy();
            if visit(&name, &mut open(&path)? as &mut dyn Read).is_break() {
                break;
            }
        }
        Ok(())
    }));
    Ok(())
}
