//! A file for each attempt, in the state folder, that a job must take before it runs the command.
//!
//! Slurm alone cannot say that a job will never run: a submission that timed out may still arrive, and a job may start
//! while it is being cancelled. A ticket can be taken or withdrawn, but not both. The job also notes in it when and how
//! the command ended, which outlasts Slurm's memory of the job.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use super::answers::{self, Notes};
use crate::Error;

pub(super) struct Ticket(pub(super) PathBuf);

impl Ticket {
    fn path(&self, stage: &str) -> PathBuf {
        self.0.with_extension(stage)
    }

    pub(super) fn issue(&self) -> Result<(), Error> {
        fs::write(self.path("open"), "").map_err(|error| Error::unwritable(&self.path("open"), error))
    }

    /// Makes sure that no job takes it from now on. Returns false if one already has.
    pub(super) fn withdraw(&self) -> Result<bool, Error> {
        match fs::remove_file(self.path("open")) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(self.notes().is_none()),
            Err(error) => Err(Error::unwritable(&self.path("open"), error)),
        }
    }

    /// Whether it has been withdrawn or discarded.
    pub(super) fn is_void(&self) -> bool {
        !self.path("open").exists() && !self.path("taken").exists()
    }

    /// `None` if it has not been taken.
    pub(super) fn notes(&self) -> Option<Notes> {
        fs::read_to_string(self.path("taken")).ok().as_deref().map(answers::notes)
    }

    pub(super) fn discard(&self) {
        // One that stays behind does no harm.
        let _ = fs::remove_file(self.path("taken"));
    }
}
