//! One of our Slurm jobs, which runs the attempts that it is given one after another.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use loadloom_core::{Amounts, MachineId};

use super::answers::Account;
use crate::AttemptId;

/// A job is given further attempts for this long, and for at most this part of its time limit.
const TAKING_TIME: Duration = Duration::from_secs(300);
const TAKING_SHARE: f64 = 0.1;

/// How long a job is kept without an attempt: while it runs, and while it only has a place in the queue.
const IDLE_TIME: Duration = Duration::from_secs(2);
const SPARE_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Stage {
    /// It has taken no ticket yet. Slurm's reason is there once the job has been seen pending.
    Queued(Option<String>),
    /// It has taken one, first at this time.
    Running(Instant),
    /// No process of it is left. Slurm's last state is there unless it has forgotten the job.
    Over(Option<String>),
}

pub(super) struct Job {
    pub(super) inbox: PathBuf,
    /// Slurm's id, once that is known.
    pub(super) id: Option<String>,
    pub(super) stage: Stage,
    /// Its machines, with what it holds of each: those that it is pinned to, or else runs on.
    pub(super) shares: Vec<(MachineId, Amounts)>,
    pub(super) time_limit: Option<f64>,
    pub(super) attempt: Option<AttemptId>,
    /// Whether an earlier controller submitted it.
    pub(super) is_inherited: bool,
    /// Whether it has run an attempt to its end.
    pub(super) has_served: bool,
    /// Whether it is given no more attempts, and is expected to end.
    pub(super) is_closed: bool,
    /// Whether it is to be cancelled, and when it last was.
    pub(super) is_unwanted: bool,
    pub(super) cancelled: Option<Instant>,
    /// What the accounting has, once that is complete.
    pub(super) account: Option<Account>,
    /// When it was last submitted, freed, closed or found to be over.
    pub(super) since: Instant,
}

impl Job {
    pub(super) fn new(inbox: PathBuf, is_inherited: bool) -> Self {
        Self {
            inbox,
            id: None,
            stage: Stage::Queued(None),
            shares: Vec::new(),
            time_limit: None,
            attempt: None,
            is_inherited,
            has_served: false,
            is_closed: false,
            is_unwanted: false,
            cancelled: None,
            account: None,
            since: Instant::now(),
        }
    }

    pub(super) fn is_queued(&self) -> bool {
        matches!(self.stage, Stage::Queued(_))
    }

    pub(super) fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Over(_))
    }

    /// Whether it can be given an attempt.
    pub(super) fn is_free(&self) -> bool {
        self.attempt.is_none() && !self.is_closed
    }

    pub(super) fn free(&mut self) {
        (self.attempt, self.since) = (None, Instant::now());
    }

    /// Whether it has had no attempt for too long, or has too little time left for another.
    pub(super) fn is_stale(&self) -> bool {
        let Stage::Running(started) = self.stage else { return self.since.elapsed() > SPARE_TIME };
        self.since.elapsed() > IDLE_TIME
            || started.elapsed() > TAKING_TIME
            || self.time_limit.is_some_and(|limit| started.elapsed().as_secs_f64() > limit * TAKING_SHARE)
    }

    /// A running job ends by itself when it finds its inbox gone. Any ticket must have been taken or withdrawn.
    pub(super) fn close(&mut self) {
        if !self.is_closed {
            let _ = fs::remove_dir(&self.inbox);
            (self.is_closed, self.since) = (true, Instant::now());
            self.is_unwanted |= self.is_queued() && self.attempt.is_none();
        }
    }

    pub(super) fn end(&mut self, state: Option<String>) {
        (self.stage, self.since) = (Stage::Over(state), Instant::now());
    }
}
