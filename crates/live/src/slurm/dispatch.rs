//! Gets each waiting attempt to a job: one that is free, or else a new one.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs;
use std::time::{Duration, Instant};

use loadloom_core::MachineId;

use super::attempt::Attempt;
use super::job::{Job, Stage};
use super::refusals::Refusal;
use super::rooms::Left;
use super::{Slurm, client};
use crate::{AttemptId, Ending, Error, Update};

/// After this wait, an attempt takes a free job on any node.
const CHOOSY_TIME: Duration = Duration::from_secs(1);

/// Up to so many jobs at a time are submitted one by one, each under its task's name.
const FEW_JOBS: usize = 8;

/// The most jobs in an array, which Slurm allows by default.
pub(super) const LARGEST_ARRAY: usize = 1000;

/// How long to go on submitting before the controller is heard again.
const SUBMIT_TIME_LIMIT: Duration = Duration::from_secs(1);

/// After a refusal, the pause is as long as refusals have lasted, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The class of some requests, and the machines that their jobs are to be pinned to, if any.
type Group = (String, Vec<MachineId>);

/// The class is the second part of an inbox's name.
fn class_of(inbox: &str) -> &str {
    inbox.split('-').nth(1).unwrap_or_default()
}

impl Slurm {
    pub(super) fn dispatch(&mut self, updates: &mut Vec<Update>) -> Result<(), Error> {
        let mut free = HashMap::<String, Vec<String>>::new();
        for (name, job) in self.jobs.iter_mut().filter(|(_, job)| job.is_free()) {
            match job.is_stale() {
                true => job.close(),
                false => free.entry(class_of(name).to_owned()).or_default().push(name.clone()),
            }
        }
        let may_submit = self.refused.as_ref().is_none_or(|refused| Instant::now() >= refused.until);
        let has_work = |job: &Option<String>| !free.is_empty() || job.is_none() && may_submit;
        let waiting = self.attempts.iter().filter(|(_, attempt)| attempt.is_waiting() && has_work(&attempt.job));
        let waiting: Vec<AttemptId> = waiting.map(|(&id, _)| id).collect();
        if !waiting.is_empty() {
            let (mut left, mut groups) = (self.rooms.left(self.jobs.values(), &self.cluster), BTreeMap::new());
            for id in waiting {
                if let Some(group) = self.hand_over(id, &mut free, &mut left)?.filter(|_| may_submit) {
                    groups.entry(group).or_insert_with(Vec::new).push(id);
                }
            }
            self.submit_all(groups, updates)?;
        }
        let all_have_begun = self.unstarted == 0 && !self.attempts.values().any(Attempt::is_waiting);
        // While Slurm takes no more, a free job may be what counts against the limit.
        if all_have_begun || self.refused.is_some() && self.attempts.values().any(|attempt| attempt.job.is_none()) {
            self.jobs.values_mut().filter(|job| job.is_free()).for_each(Job::close);
        }
        Ok(())
    }

    /// Gives the attempt to the best of the `free` jobs, by class. If it needs a new one, that is returned.
    fn hand_over(
        &mut self,
        id: AttemptId,
        free: &mut HashMap<String, Vec<String>>,
        left: &mut Left,
    ) -> Result<Option<Group>, Error> {
        let may_pin = self.may_pin();
        let Some(attempt) = self.attempts.get_mut(&id) else { return Ok(None) };
        let Some((launch, request)) = &attempt.order else { return Ok(None) };
        let own = attempt.job.as_ref().and_then(|name| self.jobs.get(name));
        if own.is_some_and(|job| !job.is_queued()) {
            return Ok(None);
        }
        let has_room = own.is_none() && may_pin && left.take(&request.shares);
        let has_place = has_room && self.refused.is_none() || own.is_some_and(|job| !job.shares.is_empty());
        let is_choosy = has_place && attempt.since.elapsed() < CHOOSY_TIME;
        let rank = |job: &Job| match job.stage {
            Stage::Running(_) if self.need_all_time.contains(&launch.task) => None,
            Stage::Running(_) if job.shares.iter().map(|&(machine, _)| machine).eq(request.machines()) => Some(0),
            Stage::Running(_) => (!is_choosy).then_some(1),
            _ => attempt.job.is_none().then_some(2),
        };
        let suitable = free.entry(request.class.clone()).or_default();
        let best = suitable.iter().enumerate().filter_map(|(at, name)| Some((rank(&self.jobs[name])?, at))).min();
        if let Some((_, at)) = best
            && (attempt.job.is_none() || attempt.ticket.withdraw()?)
        {
            let name = suitable.swap_remove(at);
            if let Some((former, job)) =
                attempt.job.take().and_then(|name| Some((name.clone(), self.jobs.get_mut(&name)?)))
            {
                job.free();
                suitable.push(former);
            }
            let Some(job) = self.jobs.get_mut(&name) else { return Ok(None) };
            match attempt.ticket.offer(launch, &job.inbox)? {
                true => (job.attempt, attempt.job, attempt.next_look) = (Some(id), Some(name), Instant::now()),
                false => job.close(),
            }
        }
        let pin = request.machines().filter(|_| has_room || request.is_fixed).collect();
        Ok(attempt.job.is_none().then(|| (request.class.clone(), pin)))
    }

    fn submit_all(&mut self, groups: BTreeMap<Group, Vec<AttemptId>>, updates: &mut Vec<Update>) -> Result<(), Error> {
        let size = if groups.values().map(Vec::len).sum::<usize>() > FEW_JOBS { self.array_size } else { 1 };
        let mut batches: Vec<_> =
            groups.iter().flat_map(|(group, ids)| ids.chunks(size).map(move |ids| (ids, group))).collect();
        // Slurm gets them in the policy's order.
        batches.sort_unstable();
        let began = Instant::now();
        for (ids, (_, pin)) in batches {
            let is_in_the_way =
                |job: &Job| pin.is_empty() || job.shares.iter().any(|(machine, _)| pin.contains(machine));
            self.jobs
                .values_mut()
                .filter(|job| job.is_free() && !job.is_queued() && is_in_the_way(job))
                .for_each(Job::close);
            if began.elapsed() > SUBMIT_TIME_LIMIT || !self.submit(ids, !pin.is_empty(), updates)? {
                break;
            }
        }
        Ok(())
    }

    /// What `sbatch` gets for the jobs whose inboxes begin with `stem`.
    fn arguments(&self, ids: &[AttemptId], pinned: bool, stem: &str) -> Vec<OsString> {
        let orders: Vec<_> = ids.iter().filter_map(|id| self.attempts[id].order.as_ref()).collect();
        let (launch, request) = orders[0];
        let name = match ids.len() {
            1 => &launch.task,
            _ if !launch.kind.is_empty() && orders.iter().all(|(other, _)| other.kind == launch.kind) => &launch.kind,
            _ => &self.name,
        };
        let name: String = name.chars().filter(|c| !c.is_control()).take(100).collect();
        let mut options = request.options(pinned, &self.cluster);
        options.extend(["--parsable", "--no-requeue", "--output=/dev/null", "--error=/dev/null"].map(String::from));
        options.extend([format!("--job-name={name}"), format!("--comment={stem}")]);
        options.extend((ids.len() > 1).then(|| format!("--array=0-{}", ids.len() - 1)));
        let kind = if ids.len() > 1 { "array" } else { "single" };
        let script = [self.folder.join("job.sh").into(), self.folder.join(stem).into(), kind.into()];
        options.into_iter().map(OsString::from).chain(script).collect()
    }

    /// Submits a job for each of these attempts, which have the same request. Returns whether Slurm took them.
    fn submit(&mut self, ids: &[AttemptId], pinned: bool, updates: &mut Vec<Update>) -> Result<bool, Error> {
        let Some((_, request)) = self.attempts[&ids[0]].order.clone() else { return Ok(true) };
        // An inbox is never used twice, so a submission that only seemed to fail finds none.
        self.submissions += 1;
        let stem = format!("{}-{}-{}.{}-", self.owner, request.class, ids[0].0, self.submissions);
        for (index, id) in ids.iter().enumerate() {
            let name = format!("{stem}{index}");
            let Some(attempt) = self.attempts.get_mut(id) else { continue };
            let mut job =
                Job { attempt: Some(*id), time_limit: request.time_limit, ..Job::new(self.folder.join(&name), false) };
            job.shares = if pinned { request.shares.clone() } else { Vec::new() };
            fs::create_dir(&job.inbox).map_err(|error| Error::unwritable(&job.inbox, error))?;
            attempt.order.as_ref().map(|(launch, _)| attempt.ticket.offer(launch, &job.inbox)).transpose()?;
            attempt.job = Some(name.clone());
            self.jobs.insert(name, job);
        }
        let answer = client::submit(self.arguments(ids, pinned, &stem));
        for (index, id) in ids.iter().enumerate() {
            let name = format!("{stem}{index}");
            let (Some(attempt), Some(job)) = (self.attempts.get_mut(id), self.jobs.get_mut(&name)) else { continue };
            if let Ok(number) = &answer {
                job.id = number.as_ref().map(|it| if ids.len() > 1 { format!("{it}_{index}") } else { it.clone() });
                job.since = Instant::now();
            } else if attempt.ticket.withdraw()? {
                job.close();
                self.jobs.remove(&name);
                attempt.job = None;
            }
        }
        match answer {
            Ok(_) => (self.refused, self.array_size) = (None, self.array_size.max(2 * ids.len()).min(LARGEST_ARRAY)),
            Err(complaint) => {
                return self.take_refusal(ids, pinned && !request.is_fixed, complaint, updates).map(|()| false);
            }
        }
        Ok(true)
    }

    /// Sees to it that the next try is smaller, freer or later; or else gives up.
    fn take_refusal(
        &mut self,
        ids: &[AttemptId],
        can_unpin: bool,
        complaint: String,
        updates: &mut Vec<Update>,
    ) -> Result<(), Error> {
        match Refusal::of(&complaint) {
            Refusal::Forbidden => {
                let cure = "check --partition, --account and the SBATCH_* variables";
                return Err(Error::input(format!("Slurm refuses the jobs: {complaint}"), cure));
            }
            Refusal::Full | Refusal::Unfit if ids.len() > 1 => self.array_size = ids.len() / 2,
            Refusal::Unfit if can_unpin => self.pin_failed = Some(Instant::now()),
            Refusal::Unfit => {
                let failed = Ending::Failed(format!("Slurm refused it: {complaint}"));
                self.attempts.entry(ids[0]).and_modify(|attempt| attempt.doom = Some(failed));
            }
            Refusal::Full | Refusal::OutOfReach => {
                let since = self.refused.as_ref().map_or_else(Instant::now, |refused| refused.since);
                let until = Instant::now() + since.elapsed().clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                self.refused = Some(Refused { since, until });
                self.complain(complaint, updates);
            }
        }
        Ok(())
    }
}

/// Slurm takes no jobs for now.
pub(super) struct Refused {
    since: Instant,
    /// When to try again.
    pub(super) until: Instant,
}
