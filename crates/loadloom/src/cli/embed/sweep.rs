//! A sweep in steps, so that the caller's policies can run on the caller's thread and all others on many.

use std::path::{Path, PathBuf};

use loadloom_formats::{Source, toml};
use loadloom_policies::{Guest, PolicySpec};
use loadloom_report::sweep::cautions;
use loadloom_study::sweep::{Journal, Study};

use super::setup::run_here;
use super::{Progress, Survey};
use crate::Error;
use crate::cli::console;

/// A study, and the folder of its journal.
#[derive(Debug)]
pub struct Sweep {
    study: Study,
    scratch: PathBuf,
}

impl Sweep {
    /// Reads the study at `path`, or else `text` as if it stood there. `scratch` is an empty folder.
    pub fn new(path: &Path, text: Option<String>, guests: Vec<Guest>, scratch: PathBuf) -> Result<Self, Error> {
        let (source, folder) = (Source::Path(path.to_owned()), path.parent().unwrap_or(path));
        let text = text.map_or_else(|| source.read_text(toml::MAX_BYTES), Ok).map_err(Error::file)?;
        let guests: Vec<PolicySpec> = guests.into_iter().map(PolicySpec::from).collect();
        let study = Study::parse_with(&source.name(), &text, folder, &guests).map_err(Error::file)?;
        console::warn(study.warnings.clone());
        Ok(Self { study, scratch })
    }

    fn journal(&self) -> Result<Journal, Error> {
        Journal::open(&self.scratch, &self.study).map_err(Error::output)
    }

    /// Does the guests' runs.
    pub fn run_guests(&self) -> Result<(), Error> {
        self.study.run_guests(&self.journal()?, run_here, Error::output)
    }

    /// Does the runs that are left.
    pub fn finish(self, progress: Progress<'_>) -> Result<Survey, Error> {
        let journal = self.journal()?;
        let results = self.study.run(&journal, progress).map_err(Error::output)?;
        console::warn(cautions(&results));
        Ok(Survey(results))
    }
}
