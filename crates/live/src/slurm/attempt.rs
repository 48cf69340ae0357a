//! One attempt on Slurm, and how its end is told from what is left of it.

use std::time::{Duration, Instant};

use super::answers::Notes;
use super::job::{Job, Stage};
use super::request::Request;
use super::ticket::Ticket;
use crate::backend::wall_clock;
use crate::{AttemptId, Ended, Ending, Launch, Usage};

/// How long the accounting, and a shared file system, may lag behind the end of a job.
const LAG: Duration = Duration::from_secs(15);

/// The seconds from which an attempt ends its job, so that the accounting has its use. Slurm samples that often by
/// default.
const LONG: f64 = 30.0;

/// Those from which it does so when few tasks are left.
const MEASURABLE: f64 = 1.0;

/// Why an attempt ends that was given too little of its job's time.
pub(super) const SHORT_OF_TIME: &str = "its job, which had run other tasks, ran out of time";

pub(super) struct Attempt {
    pub(super) ticket: Ticket,
    /// `None` for a recovered one that the controller has not yet claimed.
    pub(super) order: Option<(Launch, Request)>,
    /// The inbox of the job that has its ticket.
    pub(super) job: Option<String>,
    /// `None` until the ticket is known to be taken.
    pub(super) notes: Option<Notes>,
    /// Why it is being ended from here.
    pub(super) doom: Option<Ending>,
    /// When it came, or was taken.
    pub(super) since: Instant,
    /// When its ticket is to be read again.
    pub(super) next_look: Instant,
    /// What the controller was last told of why it waits.
    pub(super) told: String,
}

impl Attempt {
    pub(super) fn new(ticket: Ticket) -> Self {
        let (since, next_look) = (Instant::now(), Instant::now());
        Self { ticket, order: None, job: None, notes: None, doom: None, since, next_look, told: String::new() }
    }

    /// Whether it is still to be run.
    pub(super) fn is_waiting(&self) -> bool {
        self.notes.is_none() && self.doom.is_none()
    }

    pub(super) fn ended(&self, attempt: AttemptId, ending: Ending, job: Option<&Job>) -> Ended {
        let notes = self.notes.clone().unwrap_or_default();
        let account = job.and_then(|job| job.account.as_ref()).filter(|_| self.notes.is_some());
        let (mut usage, suspended) = account.map_or((Usage::default(), 0.0), |it| (it.usage, it.suspended));
        let at = notes.ended.map_or_else(wall_clock, |(_, at)| at);
        let seconds = notes.began.map_or(0.0, |began| (at - began - suspended).max(0.0));
        // Where the end was not noted, the job may have been over for long.
        usage.seconds = if notes.ended.is_none() && account.is_some() { seconds.min(usage.seconds) } else { seconds };
        if notes.is_later {
            // The job's sums are of several attempts, and its peak is taken for that of its only long one.
            (usage.cpu, usage.io, usage.memory) = (None, None, usage.memory.filter(|_| usage.seconds >= LONG));
        }
        usage.cpu = usage.cpu.or(notes.cpu.filter(|_| notes.nodes.len() == 1));
        let handle = notes.job.or_else(|| job?.id.clone());
        Ended { attempt, ending, at, usage, pauses: Vec::new(), handle, machines: notes.nodes }
    }

    /// Whether it has finished, and its job can go on to another without a word from Slurm.
    pub(super) fn frees_its_job(&self, many_are_left: bool) -> bool {
        let Some(notes) = self.notes.as_ref().filter(|notes| !notes.unwaited && !notes.overdue) else { return false };
        let Some((began, (0, ended))) = notes.began.zip(notes.ended) else { return false };
        let longest = if many_are_left || notes.is_later { LONG } else { MEASURABLE };
        self.doom.is_none() && notes.nodes.len() == 1 && ended - began < longest
    }

    /// How it ended in a job that is over, or `None` while more evidence may still come in.
    pub(super) fn verdict(&self, job: &Job, accounting: bool) -> Option<Ending> {
        let Stage::Over(state) = &job.stage else { return None };
        let state = state.as_deref().or(job.account.as_ref().map(|account| account.state.as_str()));
        let (notes, code) = (self.notes.as_ref(), self.notes.as_ref().and_then(|notes| Some(notes.ended?.0)));
        let unaccounted = accounting && notes.is_some() && job.account.is_none();
        let unnoted = notes.is_some() && code.is_none() && state == Some("COMPLETED");
        if (unaccounted || unnoted) && self.doom.is_none() && job.since.elapsed() < LAG {
            return None;
        }
        // A command may exit with 0 because it was told to end.
        let was_cut = notes.is_some_and(|notes| notes.signalled) || self.doom.is_some() && state != Some("COMPLETED");
        Some(match (code, &self.doom, state) {
            _ if notes.is_some_and(|notes| notes.overdue) => Ending::TimeLimit,
            (Some(0), ..) if !was_cut && notes.is_some_and(|notes| notes.unwaited) => Ending::unwaited(),
            (Some(0), ..) if !was_cut => Ending::Finished,
            (_, Some(doom), _) => doom.clone(),
            (.., Some("CANCELLED")) => Ending::Failed("its job was cancelled by someone else".to_owned()),
            (.., Some("TIMEOUT")) if notes.is_some_and(|notes| notes.is_later) => {
                Ending::Lost(SHORT_OF_TIME.to_owned())
            }
            (.., Some("TIMEOUT" | "DEADLINE")) => Ending::TimeLimit,
            (.., Some("OUT_OF_MEMORY")) => Ending::MemoryLimit,
            (.., Some(state @ ("NODE_FAIL" | "BOOT_FAIL" | "PREEMPTED"))) => {
                Ending::Lost(format!("its job ended as {state}"))
            }
            (Some(code @ 1..), ..) => Ending::of_exit(code),
            (.., Some("FAILED")) if notes.is_none() => {
                Ending::Failed("its node cannot write in the state folder, which must be on a shared disk".to_owned())
            }
            (.., Some("COMPLETED")) if notes.is_some() => Ending::Finished,
            (.., Some("FAILED")) => Ending::Failed("its job failed before the command had ended".to_owned()),
            (.., Some("COMPLETED")) => Ending::Lost("its job ended without finding it".to_owned()),
            _ => Ending::Lost("Slurm has forgotten its job".to_owned()),
        })
    }
}
