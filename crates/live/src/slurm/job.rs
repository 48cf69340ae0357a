//! One attempt on Slurm, and how its end is told from what is left of it.

use std::time::{Duration, Instant};

use super::answers::{Account, Notes, Queued};
use super::ticket::Ticket;
use crate::backend::wall_clock;
use crate::{AttemptId, Ended, Ending, Launch};

/// How long the accounting, and a shared file system, may lag behind the end of a job.
const LAG: Duration = Duration::from_secs(15);

pub(super) struct Job {
    pub(super) ticket: Ticket,
    /// `None` for a recovered job that the controller has not yet claimed.
    pub(super) launch: Option<Launch>,
    /// When Slurm accepted it.
    pub(super) submitted: Option<Instant>,
    /// When it was first seen running.
    pub(super) running: Option<Instant>,
    /// When it was first seen to be over.
    pub(super) over: Option<Instant>,
    /// Why it is being cancelled from here.
    pub(super) doom: Option<Ending>,
    /// Slurm's jobs of its name. There are several only after a submission that seemed to fail.
    pub(super) queued: Vec<Queued>,
}

impl Job {
    pub(super) fn new(ticket: Ticket, submitted: Option<Instant>) -> Self {
        Self { ticket, launch: None, submitted, running: None, over: None, doom: None, queued: Vec::new() }
    }

    pub(super) fn alive(&self) -> impl Iterator<Item = &Queued> {
        self.queued.iter().filter(|job| !job.is_over())
    }

    pub(super) fn is_pending(&self) -> bool {
        self.alive().next().is_some() && self.alive().all(|job| job.state == "PENDING")
    }

    pub(super) fn is_overdue(&self) -> bool {
        let limit = self.launch.as_ref().and_then(|launch| launch.time_limit);
        self.running.zip(limit).is_some_and(|(since, limit)| since.elapsed().as_secs_f64() > limit)
    }

    /// Slurm's id for the job that took the ticket, or else for the last that was submitted.
    pub(super) fn id<'a>(&'a self, notes: Option<&'a Notes>) -> Option<&'a str> {
        notes.and_then(|notes| notes.job.as_deref()).or(self.queued.last().map(|job| job.id.as_str()))
    }

    /// The end of a job that is over, or `None` while more evidence may still come in.
    pub(super) fn verdict(
        &self,
        attempt: AttemptId,
        notes: Option<&Notes>,
        account: Option<&Account>,
        accounting: bool,
    ) -> Option<Ended> {
        let id = self.id(notes);
        let queued = self.queued.iter().find(|job| Some(job.id.as_str()) == id).map(|job| job.state.as_str());
        let state = queued.or(account.map(|account| account.state.as_str()));
        let (began, ended) = notes.map_or((None, None), |notes| (notes.began, notes.ended));
        let unaccounted = accounting && notes.is_some() && !account.is_some_and(|account| account.complete);
        let unnoted = ended.is_none() && matches!(state, Some("COMPLETED"));
        if (unaccounted || unnoted) && self.doom.is_none() && self.over?.elapsed() < LAG {
            return None;
        }
        let ending = match (ended.map(|(code, _)| code), &self.doom, state) {
            (Some(0), None, _) | (Some(0), _, Some("COMPLETED")) if notes.is_some_and(|notes| notes.unwaited) => {
                Ending::unwaited()
            }
            (Some(0), None, _) | (Some(0), _, Some("COMPLETED")) => Ending::Finished,
            (_, Some(doom), _) => doom.clone(),
            (_, _, Some("CANCELLED")) => Ending::Failed("its job was cancelled by someone else".to_owned()),
            (_, _, Some("TIMEOUT" | "DEADLINE")) => Ending::TimeLimit,
            (_, _, Some("OUT_OF_MEMORY")) => Ending::MemoryLimit,
            (_, _, Some(state @ ("NODE_FAIL" | "BOOT_FAIL" | "PREEMPTED"))) => {
                Ending::Lost(format!("its job ended as {state}"))
            }
            (Some(code), ..) => Ending::of_exit(code),
            (_, _, Some("COMPLETED")) if notes.is_none() => {
                Ending::Failed("its node cannot write in the state folder, which must be on a shared disk".to_owned())
            }
            (_, _, Some("COMPLETED")) => Ending::Finished,
            (_, _, Some("FAILED")) => Ending::Failed("its job failed before the command had ended".to_owned()),
            _ => Ending::Lost("Slurm has forgotten its job".to_owned()),
        };
        let mut usage = account.filter(|account| account.complete).map(|account| account.usage).unwrap_or_default();
        if let Some((began, (_, ended))) = began.zip(ended) {
            usage.seconds = (ended - began).max(0.0);
        }
        let at = ended.map_or_else(wall_clock, |(_, at)| at);
        Some(Ended { attempt, ending, at, usage, handle: id.map(str::to_owned) })
    }
}
