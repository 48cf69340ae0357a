//! A file for each attempt, in the state folder, that a job must take before it runs the command.
//!
//! Slurm alone cannot say that a job will never run: a submission that timed out may still arrive, and a job may start
//! while it is being cancelled. A ticket can be taken or withdrawn, but not both. The job also notes in it when and how
//! the command ended, which outlasts Slurm's memory of the job.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::Error;

pub(super) struct Ticket(pub(super) PathBuf);

/// What a job has written in its ticket.
#[derive(Debug, Default)]
pub(super) struct Notes {
    pub(super) job: Option<String>,
    /// Seconds since 1970, on the node's clock.
    pub(super) began: Option<f64>,
    /// The exit code, and when.
    pub(super) ended: Option<(i32, f64)>,
}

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
        let text = fs::read_to_string(self.path("taken")).ok()?;
        // A `date` without %N prints it as it stands.
        let time = |text: &str| text.trim_end_matches(['%', 'N']).parse().ok();
        let mut notes = Notes::default();
        for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["began", job, at] => (notes.job, notes.began) = (Some(job.to_owned()), time(at)),
                ["ended", code, at] => notes.ended = code.parse().ok().zip(time(at)),
                _ => {}
            }
        }
        Some(notes)
    }

    pub(super) fn discard(&self) {
        // One that stays behind does no harm.
        let _ = fs::remove_file(self.path("taken"));
    }
}
