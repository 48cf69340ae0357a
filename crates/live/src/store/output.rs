//! Where a task's output goes.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use percent_encoding::percent_encode_byte;

use crate::Error;
use crate::definition::digest;

/// Bytes of a name, which leaves room for a hash, an attempt's number and the extension.
const LONGEST_NAME: usize = 200;

/// The id as a file name: different for each id, and never a path.
fn file_name(task: &str) -> String {
    let mut name = String::new();
    for (at, c) in task.char_indices() {
        if name.len() > LONGEST_NAME {
            return format!("{name}+{}", digest([task]));
        }
        if c.is_alphanumeric() || c == '_' || at > 0 && matches!(c, '-' | '.') {
            name.push(c);
        } else {
            name.extend(c.encode_utf8(&mut [0; 4]).bytes().map(percent_encode_byte));
        }
    }
    name
}

/// The standard output and error of the task's latest attempt.
pub(crate) fn output_files(folder: &Path, task: &str) -> [PathBuf; 2] {
    let name = file_name(task);
    ["out", "err"].map(|extension| folder.join(format!("{name}.{extension}")))
}

/// Up to `count` lines from the end of a file. Of one that was redrawn, as a progress bar is, the last form counts.
pub(crate) fn last_lines(path: &Path, count: usize) -> Vec<String> {
    const BYTES: u64 = 4096;
    let mut tail = Vec::new();
    let _ = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES)))?;
        file.take(BYTES).read_to_end(&mut tail)
    });
    let text = String::from_utf8_lossy(&tail);
    let lines: Vec<_> = text.trim_end().lines().filter_map(|line| line.trim_end().rsplit('\r').next()).collect();
    lines[lines.len().saturating_sub(count)..].iter().map(|line| line.replace('\t', "    ")).collect()
}

/// Keeps the output of the task's attempt of this number, before another begins.
pub(crate) fn set_aside(folder: &Path, task: &str, number: usize) -> Result<(), Error> {
    let name = file_name(task);
    ["out", "err"].into_iter().try_for_each(|extension| {
        let kept = folder.join(format!("{name}~{number}.{extension}"));
        match fs::rename(folder.join(format!("{name}.{extension}")), &kept) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::unwritable(&kept, error)),
            _ => Ok(()),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_never_a_path_and_never_too_long() {
        assert_eq!(["../x", "/a b", "é-1.2", "%2F"].map(file_name), ["%2E.%2Fx", "%2Fa%20b", "é-1.2", "%252F"]);
        let [a, b] = ["a", "b"].map(|last| file_name(&("/".repeat(1000) + last)));
        assert!(a != b && a.len() < 240);
    }
}
