//! What was known of a cluster at one moment, and a future that may follow from it.

use std::collections::HashSet;
use std::sync::Arc;

use loadloom_core::{CarriedOver, Cluster, TaskId, Workload, WorkloadBuilder, WorkloadError};
use loadloom_formats::logged_machines;
use loadloom_policies::Standing;

use super::run_times::RunTimes;
use crate::Scenario;

const DAY: f64 = 86_400.0;
const WEEK: f64 = 7.0 * DAY;

/// A future has the arrivals of so many days, and at most so many.
const AHEAD: f64 = 3.0 * DAY;
const MOST_ARRIVALS: usize = 2000;

/// When a task of a log started and ended.
pub(super) fn logged_run(log: &Workload, task: TaskId) -> (f64, f64) {
    let start = log.submit(task) + log.logged_wait(task).unwrap_or(0.0);
    (start, start + log.work(task))
}

/// A job of the log, or of another list.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The list.
    pub of: &'a Workload,
    /// Its place there.
    pub task: TaskId,
}

impl Job<'_> {
    /// How long it has been pending by `now`.
    pub(super) fn waited(&self, now: f64) -> f64 {
        (now - self.of.submit(self.task)).max(0.0) + self.of.job(self.task).waited
    }
}

#[derive(Clone)]
pub(super) struct Moment<'a> {
    pub(super) now: f64,
    log: &'a Scenario,
    /// The log's tasks in order of arrival, up to now.
    past: &'a [TaskId],
    running: Vec<TaskId>,
    /// In order of arrival.
    pub(super) pending: Vec<Job<'a>>,
    cluster: Arc<Cluster>,
}

/// The cluster with the use so far, and without the outages and reservations that nobody knew of.
fn as_known(log: &Scenario, now: f64) -> Arc<Cluster> {
    if log.cluster.rules().collected.is_none() {
        return Arc::clone(&log.cluster);
    }
    let mut rules = log.cluster.rules().clone();
    rules.collected = Some(now);
    rules.reservations.retain(|reservation| reservation.known_from <= now);
    rules.outages.retain(|outage| outage.from <= now && outage.until > now);
    rules.outages.iter_mut().for_each(|outage| outage.until = f64::INFINITY);
    let cluster = log.cluster.as_ref().clone().with_rules(rules.clone());
    rules.associations.iter_mut().for_each(|association| association.past_use = 0.0);
    for share in Standing::of(&log.workload, &Workload::default(), &cluster).iter().flat_map(|it| &it.shares) {
        rules.associations[share.association].past_use = share.used;
    }
    Arc::new(cluster.with_rules(rules))
}

impl<'a> Moment<'a> {
    /// `arrivals` are all tasks of the log, in order.
    pub(super) fn of(log: &'a Scenario, arrivals: &'a [TaskId], now: f64) -> Self {
        let workload = &*log.workload;
        let past = &arrivals[..arrivals.partition_point(|&task| workload.submit(task) <= now)];
        let live = past.iter().copied().filter(|&task| logged_run(workload, task).1 >= now);
        // One that is submitted just now is pending, however soon it starts.
        let (pending, running): (Vec<_>, _) =
            live.partition(|&task| logged_run(workload, task).0 > now || workload.submit(task) == now);
        let pending = pending.into_iter().map(|task| Job { of: workload, task }).collect();
        Self { now, log, past, running, pending, cluster: as_known(log, now) }
    }

    pub(super) fn running_count(&self) -> usize {
        self.running.len()
    }

    /// How many tasks a future has.
    pub(super) fn size(&self) -> usize {
        self.running.len() + self.pending.len() + self.usual_arrivals(0).0.len()
    }

    /// The ids of the running and the pending jobs.
    pub(super) fn names(&self) -> HashSet<&'a str> {
        let running = self.running.iter().map(|&task| self.log.workload.name(task));
        running.chain(self.pending.iter().map(|job| job.of.name(job.task))).collect()
    }

    /// The arrivals of the `nth` earlier time that was like the coming one, with how long before now that began: of the
    /// same day of the week if the log has one, or else of the same time of day. A shorter log has none that is usual.
    fn usual_arrivals(&self, nth: usize) -> (&[TaskId], f64) {
        let submit = |&task: &TaskId| self.log.workload.submit(task);
        let span = self.past.first().map_or(0.0, |first| self.now - submit(first));
        let Some(period) = [WEEK, DAY].into_iter().find(|&period| span >= period) else { return (&[], 0.0) };
        let back = period * (1 + nth % ((span / period) as usize).min(8)) as f64;
        let after = &self.past[self.past.partition_point(|task| submit(task) <= self.now - back)..];
        (&after[..after.partition_point(|task| submit(task) < self.now - back + AHEAD).min(MOST_ARRIVALS)], back)
    }

    /// The `nth` future, in which each job runs for as long as the quantile that `share` gives. Its tasks are the running
    /// jobs, the pending ones and the arrivals, in this order.
    pub(super) fn future(
        &self,
        nth: usize,
        run_times: &RunTimes<'_>,
        mut share: impl FnMut() -> f64,
    ) -> Result<Scenario, WorkloadError> {
        let (log, now, mut builder) = (&*self.log.workload, self.now, WorkloadBuilder::default());
        builder.resource_names().clone_from(log.resource_names());
        for &task in &self.running {
            let elapsed = now - logged_run(log, task).0;
            let left = run_times.quantile(log, task, elapsed, now, share()) - elapsed;
            let allowed = |limit: Option<f64>| limit.map(|limit| (limit - elapsed).max(left));
            builder.copy(log, task, |row| {
                (row.submit, row.work, row.estimate, row.time_limit) =
                    (now, left, allowed(row.estimate), allowed(row.time_limit));
            })?;
            let nodes = logged_machines(log, task, &self.cluster).into_iter();
            builder.carry_over(CarriedOver::Running(nodes.map(|node| self.cluster.name(node).to_owned()).collect()));
        }
        for job in &self.pending {
            let work = run_times.quantile(job.of, job.task, 0.0, now, share());
            builder.copy(job.of, job.task, |row| (row.submit, row.work) = (now, work))?;
            builder.carry_over(CarriedOver::Pending(job.waited(now)));
        }
        let (arrivals, back) = self.usual_arrivals(nth);
        for &task in arrivals {
            let has_ended = logged_run(log, task).1 < now;
            let work = if has_ended { log.work(task) } else { run_times.quantile(log, task, 0.0, now, share()) };
            let id = format!("a later job like {}", log.name(task));
            builder.copy(log, task, |row| (row.id, row.submit, row.work) = (&id, row.submit + back, work))?;
        }
        let (workload, cluster) = (Arc::new(builder.build()?), Arc::clone(&self.cluster));
        Ok(Scenario { workload, cluster, ..self.log.clone() })
    }
}
