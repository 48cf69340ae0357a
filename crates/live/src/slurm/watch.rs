//! Follows jobs and attempts: through their tickets, then the accounting, and only then Slurm's controller.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use loadloom_core::{Amounts, Resource};

use super::Slurm;
use super::answers::{Account, Queued, is_final};
use super::attempt::SHORT_OF_TIME;
use super::client::{self, LISTING_COST, UNPIN_COST};
use super::job::{Job, Stage};
use super::refusals::never_starts;
use crate::{AttemptId, Ending, Error, Update};

/// Looks at a ticket are a twentieth of its age apart, and at most this.
const LONGEST_LOOK_GAP: Duration = Duration::from_secs(1);

/// From so many unstarted tasks on, sparing submissions is worth more than the accounts of short tasks.
const MANY_TASKS: usize = 16;

/// The time between polls while nothing is expected to change.
const QUIET_GAP: Duration = Duration::from_secs(40);

/// How long after a change the accounting is first asked, and the controller.
const ACCOUNT_DELAY: Duration = Duration::from_millis(250);
const POLL_DELAY: Duration = Duration::from_secs(2);

/// How long a pinned job may be pending before Slurm has given a reason.
const PIN_PATIENCE: Duration = Duration::from_secs(10);

/// The time after which a job that lives on is cancelled again.
const CANCEL_GAP: Duration = Duration::from_secs(10);

/// Whether to ask again about something that changed at `since`. The gaps double, from `delay` up to [`QUIET_GAP`].
fn is_due(since: Instant, asked: Instant, delay: Duration) -> bool {
    asked.max(since).elapsed() >= asked.saturating_duration_since(since).clamp(delay, QUIET_GAP)
}

impl Slurm {
    /// Reads the tickets that are due, ends the attempts that are over, and dooms those that must be.
    pub(super) fn follow(&mut self, updates: &mut Vec<Update>) -> Result<(), Error> {
        let now = Instant::now();
        let due = self.attempts.iter().filter(|(_, attempt)| attempt.next_look <= now);
        for id in due.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.look(id, updates)?;
            self.settle(id, updates)?;
        }
        let is_done = |job: &Job| job.is_over() && job.attempt.is_none();
        for job in self.jobs.values_mut().filter(|job| is_done(job)) {
            job.close();
            self.refused.iter_mut().for_each(|refused| refused.until = now);
        }
        self.jobs.retain(|_, job| !is_done(job));
        let is_due = |job: &Job| job.cancelled.is_none_or(|cancelled| cancelled.elapsed() > CANCEL_GAP);
        let unwanted = self.jobs.values_mut().filter(|job| job.is_unwanted && !job.is_over() && is_due(job));
        let ids = unwanted.filter(|job| job.id.is_some()).filter_map(|job| {
            job.cancelled = Some(now);
            job.id.as_deref()
        });
        client::cancel(&ids.collect::<Vec<_>>());
        Ok(())
    }

    fn look(&mut self, id: AttemptId, updates: &mut Vec<Update>) -> Result<(), Error> {
        let Some(attempt) = self.attempts.get_mut(&id) else { return Ok(()) };
        let mut job = attempt.job.as_ref().and_then(|name| self.jobs.get_mut(name));
        let is_late = self.survey.site.patience.is_some_and(|patience| attempt.since.elapsed() > patience);
        if attempt.is_waiting() && is_late && attempt.ticket.withdraw()? {
            attempt.doom = Some(Ending::Withdrawn);
        }
        if attempt.doom.is_some() || job.as_ref().is_some_and(|job| job.is_over()) {
            attempt.ticket.withdraw()?;
        }
        let had_begun = attempt.notes.as_ref().is_some_and(|notes| notes.began.is_some());
        if let Some(job) = &mut job
            && let Some(notes) = attempt.ticket.notes()?
        {
            if notes.began.is_some() && !had_begun {
                attempt.since = Instant::now();
                job.id.clone_from(&notes.job);
                let mut share = attempt.order.as_ref().map_or(Amounts::ZERO, |(_, request)| request.shares[0].1);
                let held = notes.nodes.iter().filter_map(|(name, cores)| {
                    share[Resource::Cores] = Amounts::ticks(Resource::Cores, *cores);
                    Some((self.cluster.find(name)?, share))
                });
                job.shares = held.collect();
                updates.push(Update::Began(id, notes.nodes.iter().map(|(name, _)| name.clone()).collect()));
            }
            if job.is_queued() {
                job.stage = Stage::Running(Instant::now());
            }
            if notes.overdue {
                attempt.doom.get_or_insert(Ending::TimeLimit);
            } else if notes.ended.is_some() && !job.is_unwanted {
                // It is too late to cancel it.
                attempt.doom = None;
            }
            attempt.notes = Some(notes);
        }
        let reason = match job.map(|job| &job.stage) {
            Some(Stage::Queued(Some(reason))) => reason,
            None if self.refused.is_some() => "Slurm takes no more jobs for now",
            _ => "",
        };
        if attempt.is_waiting() && attempt.told != reason && !reason.is_empty() {
            reason.clone_into(&mut attempt.told);
            updates.push(Update::Waiting(id, reason.to_owned()));
        }
        attempt.next_look = Instant::now() + (attempt.since.elapsed() / 20).min(LONGEST_LOOK_GAP);
        Ok(())
    }

    /// Tells of the attempt if it is over, and otherwise has its job end if that is what it waits for.
    fn settle(&mut self, id: AttemptId, updates: &mut Vec<Update>) -> Result<(), Error> {
        let Some(attempt) = self.attempts.get_mut(&id) else { return Ok(()) };
        let mut job = attempt.job.as_ref().and_then(|name| self.jobs.get_mut(name));
        let ending = match (&mut job, &attempt.notes) {
            (_, None) if attempt.doom.is_some() => attempt.doom.clone(),
            (None, _) => None,
            // The job had nothing to do with this attempt yet, so another can have it.
            (Some(job), None) if job.is_over() && (job.has_served || job.is_inherited) => {
                job.free();
                attempt.job = None;
                None
            }
            (Some(job), _) if job.is_over() => attempt.verdict(job, self.accounting),
            (Some(_), _) if attempt.frees_its_job(self.unstarted >= MANY_TASKS) => Some(Ending::Finished),
            (Some(job), notes) => {
                let has_ended = notes.as_ref().is_some_and(|notes| notes.ended.is_some());
                job.is_unwanted |= attempt.doom.is_some();
                if has_ended || job.is_unwanted || notes.as_ref().is_some_and(|notes| notes.signalled) {
                    job.close();
                }
                None
            }
        };
        let Some(ending) = ending else { return Ok(()) };
        if matches!(&ending, Ending::Lost(reason) if reason == SHORT_OF_TIME) {
            self.need_all_time.extend(attempt.order.as_ref().map(|(launch, _)| launch.task.clone()));
        }
        updates.push(Update::Ended(attempt.ended(id, ending, job.as_deref())));
        if let Some(job) = job {
            job.free();
            job.has_served |= attempt.notes.is_some();
            // How long an inherited job has run is not known.
            if attempt.doom.is_some() || job.is_inherited {
                job.close();
            }
        }
        self.attempts.remove(&id);
        Ok(())
    }

    /// Asks the accounting and the controller about the jobs of which news is due.
    pub(super) fn enquire(&mut self, updates: &mut Vec<Update>) {
        let unaccounted = |job: &Job| {
            (job.is_closed || job.is_over()) && job.account.is_none() && job.id.is_some() && !job.is_queued()
        };
        let is_awaited = |job: &Job| unaccounted(job) && is_due(job.since, self.accounted, ACCOUNT_DELAY);
        if self.accounting && self.jobs.values().any(is_awaited) {
            let ids: Vec<_> =
                self.jobs.values().filter(|job| unaccounted(job)).filter_map(|job| job.id.as_deref()).collect();
            self.take_accounts(client::accounts(&ids), updates);
        }
        let is_awaited = |job: &Job| match &job.stage {
            Stage::Over(_) => false,
            _ if job.is_closed && (job.is_unwanted || !self.accounting) => {
                is_due(job.since, self.polled, ACCOUNT_DELAY)
            }
            Stage::Queued(None) if job.is_inherited && self.polled < job.since => true,
            // It is on its way out, has no reason yet, has a pin to lose, or has not come for its ticket.
            _ if job.is_closed || job.stage == Stage::Queued(None) || self.can_unpin(job) || self.is_slow(job) => {
                is_due(job.since, self.polled, POLL_DELAY)
            }
            _ => is_due(job.since, self.polled, QUIET_GAP),
        };
        if self.jobs.values().any(is_awaited) && self.pace.allows(LISTING_COST) {
            match client::queue() {
                Ok(queue) => self.take_queue(&queue),
                Err(trouble) => self.complain(trouble, updates),
            }
            self.polled = Instant::now();
        }
        self.unpin();
    }

    /// Whether it runs, and has not taken the ticket that it was given.
    fn is_slow(&self, job: &Job) -> bool {
        !job.is_queued() && job.attempt.is_some_and(|id| self.attempts[&id].notes.is_none())
    }

    fn can_unpin(&self, job: &Job) -> bool {
        let order = job.attempt.and_then(|id| self.attempts[&id].order.as_ref());
        job.is_queued() && !job.shares.is_empty() && order.is_some_and(|(_, request)| !request.is_fixed)
    }

    /// The room that a pending job was pinned for has gone, or is kept for another job.
    fn unpin(&mut self) {
        let is_stuck = |job: &Job| match &job.stage {
            Stage::Queued(reason) => reason.is_some() || self.polled > job.since + PIN_PATIENCE,
            _ => false,
        };
        let stuck = self.jobs.iter().filter(|(_, job)| is_stuck(job) && self.can_unpin(job));
        let Some(name) = stuck.min_by_key(|(_, job)| job.attempt).map(|(name, _)| name.clone()) else { return };
        self.pin_failed = Some(Instant::now());
        if let Some(job) = self.jobs.get_mut(&name).filter(|_| self.pace.allows(UNPIN_COST)) {
            // Where a site forbids the change, the job waits for its nodes.
            let _ = job.id.as_deref().map(client::unpin);
            (job.shares, job.stage, job.since) = (Vec::new(), Stage::Queued(None), Instant::now());
        }
    }

    fn take_accounts(&mut self, accounts: Result<HashMap<String, Account>, String>, updates: &mut Vec<Update>) {
        self.accounted = Instant::now();
        if accounts.as_ref().is_err_and(|error| error.contains("disabled") || error.starts_with("cannot run")) {
            updates
                .push(Update::Warning("this Slurm keeps no accounts, so memory and I/O are not measured".to_owned()));
            self.accounting = false;
        }
        let mut accounts = accounts.unwrap_or_default();
        for job in self.jobs.values_mut() {
            let Some(account) = job.id.as_ref().and_then(|id| accounts.remove(id)).filter(|it| it.complete) else {
                continue;
            };
            // The accounts of a job that Slurm ends may be complete before its processes are gone.
            if !job.is_over() && !job.is_unwanted && matches!(account.state.as_str(), "COMPLETED" | "FAILED") {
                job.end(Some(account.state.clone()));
            }
            job.account = Some(account);
            if let Some(attempt) = job.attempt.and_then(|id| self.attempts.get_mut(&id)) {
                attempt.next_look = Instant::now();
            }
        }
    }

    fn take_queue(&mut self, queue: &[Queued]) {
        self.trouble = self.trouble.take().filter(|_| self.refused.is_some());
        let inbox = |job: &Queued| format!("{}{}", job.comment, job.id.split_once('_').map_or("0", |(_, index)| index));
        let by_inbox: HashMap<String, &Queued> = queue.iter().map(|job| (inbox(job), job)).collect();
        let by_id: HashMap<&str, &Queued> = queue.iter().map(|job| (job.id.as_str(), job)).collect();
        for (name, job) in self.jobs.iter_mut().filter(|(_, job)| !job.is_over()) {
            let found = job.id.as_deref().map_or_else(|| by_inbox.get(name), |id| by_id.get(id));
            let mut attempt = job.attempt.and_then(|id| self.attempts.get_mut(&id));
            attempt.iter_mut().for_each(|attempt| attempt.next_look = Instant::now());
            let Some(found) = found.filter(|found| !is_final(&found.state)) else {
                job.end(found.map(|found| found.state.clone()));
                continue;
            };
            (job.id, job.time_limit) = (Some(found.id.clone()), found.time_limit);
            if !job.is_queued() || found.state != "PENDING" || found.reason == "None" {
                continue;
            }
            job.stage = Stage::Queued(Some(found.reason.clone()));
            if let Some(attempt) = attempt.filter(|attempt| attempt.is_waiting())
                && let Some((_, request)) = &attempt.order
                && request.has_one_partition
                && never_starts(&found.reason, self.rooms.all_are_open() && (job.shares.is_empty() || request.is_fixed))
            {
                attempt.doom = Some(Ending::Failed(format!("Slurm can never start its job: {}", found.reason)));
            }
        }
    }
}
