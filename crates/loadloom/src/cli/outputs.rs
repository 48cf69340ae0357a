//! The files that a command is told to write.

use std::path::Path;

use clap::{ArgMatches, Command, ValueEnum, ValueHint};
use loadloom_formats::write::{Encoding, OutputFile};

use crate::Error;

/// The arguments that name a file to write.
const WRITTEN: [&str; 5] = ["output", "cluster_output", "schedule", "report", "export"];

/// Refuses an output that would take the place of an input, or of another output.
pub(super) fn check_distinct(command: &Command, matches: &ArgMatches) -> Result<(), Error> {
    if let Some((name, matches)) = matches.subcommand() {
        return command.find_subcommand(name).map_or(Ok(()), |command| check_distinct(command, matches));
    }
    let mut files = Vec::new();
    for argument in command.get_arguments().filter(|argument| argument.get_value_hint() == ValueHint::FilePath) {
        let id = argument.get_id().as_str();
        let (is_written, paths) = (WRITTEN.contains(&id), matches.get_raw(id).into_iter().flatten().map(Path::new));
        // Standard input is not standard output, and a device can take several outputs.
        let counts = |path: &&Path| path.is_file() || is_written && !path.exists();
        let full = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        files.extend(paths.filter(counts).map(|path| (path, full(path), is_written)));
    }
    for (at, (path, full, is_written)) in files.iter().enumerate() {
        let cause = match files[..at].iter().find(|other| other.1 == *full && (*is_written || other.2)) {
            Some((_, _, true)) if *is_written => format!("two outputs would go to the same place, {}", path.display()),
            Some(_) => format!("{} is an input, and would be overwritten", path.display()),
            None => continue,
        };
        return Err(Error::input(cause, "write to another file"));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum To {
    Csv,
    Parquet,
}

/// Endings that promise what is not written.
const OTHER_ENDINGS: [&str; 9] = ["xlsx", "xls", "json", "toml", "swf", "xml", "gz", "zst", "zip"];

/// A place for a table, and how to store it there.
pub(super) struct Target(pub(super) OutputFile, pub(super) Encoding);

impl Target {
    pub(super) fn new(path: &Path, to: Option<To>) -> Result<Self, Error> {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if to.is_none() && OTHER_ENDINGS.contains(&&ending[..]) {
            let cause = format!("{}: tables are written as CSV or Parquet, not as .{ending}", path.display());
            return Err(Error::input(cause, "end the name in .csv or .parquet"));
        }
        let parquet = to.map_or(ending == "parquet" || ending == "pq", |to| to == To::Parquet);
        let encoding = if parquet { Encoding::parquet().map_err(Error::problem)? } else { Encoding::Csv };
        Ok(Self(OutputFile::new(path).map_err(Error::file)?, encoding))
    }
}
