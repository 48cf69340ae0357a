//! Slurm's own files: what `sacct`, `sinfo` and `scontrol` print, the log of completed jobs, and slurm.conf.

mod columns;
mod conf;
pub(crate) mod features;
pub mod folder;
pub(crate) mod hostlist;
mod job;
pub(crate) mod jobcomp;
pub(crate) mod json;
mod node_list;
pub(crate) mod nodes;
mod padded;
mod partitions;
mod rows;
pub(crate) mod sacct;
mod scheduler;
mod settings;
mod sinfo;
mod unmodelled;
mod values;

pub(crate) use values::gres_gpus;

use crate::{Columns, Format};

/// How many lines may stand above a dump's header, such as the command that made it.
const MAX_TITLE_LINES: usize = 100;

fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// The format of a text that is one of Slurm's.
pub(crate) fn detect(preview: &str, given: &Columns) -> Option<Format> {
    let mut content = preview.lines().filter(|line| is_content(line));
    let first = content.clone().next()?;
    if jobcomp::is_record(first) {
        return Some(Format::SlurmJobComp);
    } else if given.is_empty() && sinfo::is_table(preview) {
        return Some(Format::SlurmNodes);
    }
    let has_header = || content.clone().take(MAX_TITLE_LINES).any(|line| columns::header_delimiter(line).is_some());
    let is_dump = match given.header() {
        Some(names) => columns::are_sacct(names.iter().map(String::as_str), first.contains('|')),
        None => given.is_empty() && (rows::is_row(first) || has_header() || padded::is_table(preview)),
    };
    if is_dump {
        return Some(Format::Sacct);
    }
    // A table may have such lines in a cell, but only below its header.
    let has_settings = content
        .clone()
        .take(MAX_TITLE_LINES)
        .take_while(|line| !line.contains(',') || is_setting(line))
        .any(is_setting);
    let includes = |line| conf::included(line).is_some();
    let is_conf = has_settings && content.clone().any(|line| settings::is_telling(line) || includes(line));
    (is_conf || content.all(includes)).then_some(Format::SlurmNodes)
}

fn is_setting(line: &str) -> bool {
    line.split_once('=').is_some_and(|(key, _)| key.trim().bytes().all(|byte| byte.is_ascii_alphanumeric()))
}
