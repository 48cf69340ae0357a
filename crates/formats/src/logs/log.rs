//! The runs of jobs in a log, whatever wrote it. It folds repeats, tells runs of one job apart, and makes the tasks.

use std::collections::HashMap;

use loadloom_core::{Amounts, CarriedOver, Constraint, JobRow, MachineSpec, Resource, Symbols, TaskRow};

use super::job::{Job, NO_RUN_TIME};
use super::local_time;
use crate::clock::LocalTime;
use crate::cluster::partition_names;
use crate::error::quoted;
use crate::loaded::{Collector, too_large};
use crate::slurm::features;
use crate::swf::peak;
use crate::{Error, Format, Notes, Problem, WorkloadFile};

const ONE_CLUSTER: &str = "to replay one, keep only its rows and any header; sacct takes --clusters NAME";
const ORPHAN: &str = "the steps of a job that is not in the dump";

/// What the rows so far say of one run of a job.
pub(crate) struct Entry {
    pub(crate) id: u32,
    pub(super) line: u64,
    /// Or else why there is no task.
    pub(crate) job: Result<Job, &'static str>,
    pub(crate) carried_over: Option<CarriedOver>,
    /// The most MiB that it used on a node.
    node_memory: Option<f64>,
}

/// A row of a log.
pub(crate) struct LogRow<'a> {
    /// Empty if the log does not say.
    pub(crate) cluster: &'a str,
    pub(crate) id: &'a str,
    pub(crate) line: u64,
    /// The run, or why it is no usable one. A step of a job has neither.
    pub(crate) job: Option<Result<Job, &'static str>>,
    pub(crate) node_memory: Option<f64>,
}

pub(crate) struct Log {
    pub(crate) notes: Notes,
    pub(crate) labels: Symbols,
    pub(crate) entries: Vec<Entry>,
    /// Whether an id that comes again is a further run of its job. Otherwise it is an error.
    pub(super) has_reruns: bool,
    /// Whether the time from a submit to a start is a wait under a scheduler.
    pub(crate) has_waits: bool,
    local: Option<LocalTime>,
    ids: Symbols,
    clusters: Symbols,
    /// The fault of having several of those, with its line.
    mixed: Option<(Problem, u64)>,
    /// The entry that steps belong to, by cluster and id.
    latest: HashMap<(u32, u32), usize>,
    /// The entries of earlier runs, by cluster, id and key of the run. A job runs again when it is requeued.
    earlier: HashMap<((u32, u32), [u64; 2]), usize>,
}

impl Log {
    pub(crate) fn new() -> Self {
        let (notes, mut labels, entries, ids, clusters, latest, earlier): (_, Symbols, _, _, _, _, _) =
            Default::default();
        // A job's labels are 0 by default, which is then the empty text.
        let _ = labels.intern("");
        Self {
            notes,
            labels,
            entries,
            has_reruns: true,
            has_waits: true,
            local: None,
            ids,
            clusters,
            mixed: None,
            latest,
            earlier,
        }
    }

    /// Adds a row. Of rows that have the same run, the last counts.
    pub(crate) fn put(&mut self, LogRow { cluster, id, line, job, node_memory }: LogRow<'_>) -> Result<(), Problem> {
        let key = (self.cluster(cluster, line)?, self.ids.intern(id).map_err(|_| too_large())?);
        let fresh = |entries: &mut Vec<Entry>| {
            entries.push(Entry { id: key.1, line, job: Err(ORPHAN), carried_over: None, node_memory: None });
            entries.len() - 1
        };
        let at = self.latest.entry(key).or_insert_with(|| fresh(&mut self.entries));
        if let Some(job) = job {
            let start = |job: &Result<Job, _>| job.as_ref().ok().map(Job::run_key);
            if let (Ok(old), Ok(new)) = (&self.entries[*at].job, &job) {
                if !self.has_reruns && (old.start(), old.work()) != (new.start(), new.work()) {
                    let cause = format!("duplicate id {}: it is also on line {}", quoted(id), self.entries[*at].line);
                    return Err(Problem::new(cause, "give each task its own id"));
                } else if self.mixed.is_none() && old.clashes(new) {
                    let cause = "the log has several clusters: a job of another user has this id at the same time";
                    self.mixed = Some((Problem::new(cause, ONE_CLUSTER), line));
                }
            }
            match (start(&self.entries[*at].job), start(&job)) {
                (Some(old), Some(new)) if old != new => {
                    self.earlier.insert((key, old), *at);
                    *at = self.earlier.remove(&(key, new)).unwrap_or_else(|| fresh(&mut self.entries));
                }
                (Some(_), None) => {
                    job.err().inspect(|reason| self.notes.skip(reason, line));
                    return Ok(());
                }
                _ => {}
            }
            let entry = &mut self.entries[*at];
            if !matches!(entry.job, Err(ORPHAN)) {
                self.notes.skip("a job that a later row repeats", entry.line);
            }
            (entry.job, entry.line) = (job, line);
        }
        let entry = &mut self.entries[*at];
        entry.node_memory = entry.node_memory.into_iter().chain(node_memory).reduce(f64::max);
        Ok(())
    }

    /// The number of a row's cluster. The first row of a second one is noted.
    fn cluster(&mut self, name: &str, line: u64) -> Result<u32, Problem> {
        let number = self.clusters.intern(name).map_err(|_| too_large())?;
        let other = self.clusters.iter().find(|other| !other.is_empty()).filter(|&other| other != name);
        if let Some(other) = other.filter(|_| !name.is_empty() && self.mixed.is_none()) {
            let (own, other) = (quoted(name), quoted(other));
            let cause = format!("the log has several clusters: this job is of {own}, and those above are of {other}");
            self.mixed = Some((Problem::new(cause, ONE_CLUSTER), line));
        }
        Ok(number)
    }

    /// Takes the jumps out of a local clock.
    pub(crate) fn even_clock(&mut self, file: &str) -> Result<(), Error> {
        let jobs = self.entries.iter().filter_map(|entry| Some((entry.job.as_ref().ok()?, entry.line)));
        let jobs = jobs.filter(|(job, _)| job.is_local).map(|(job, line)| (job.times, line));
        let zone = local_time::zone(jobs, std::env::var("TZ").ok().as_deref());
        let (local, mut previous) = (zone.map_err(|(problem, line)| problem.at(file, line))?, 0.0);
        for entry in &mut self.entries {
            let Ok(job) = &mut entry.job else { continue };
            if let Some(local) = local.as_ref().filter(|_| job.is_local) {
                job.times = job.times.even(local, previous).0;
                previous = job.times.submit;
            }
            if job.work() <= 0.0 {
                entry.job = Err(NO_RUN_TIME);
            }
        }
        self.local = local;
        Ok(())
    }

    /// Puts the jobs in the order in which they came, whatever that of the rows: by submit, and then by number. Most
    /// logs are in the order of the jobs' ends, which would tell a policy who is short.
    pub(crate) fn sort(&mut self) {
        self.entries.sort_by_cached_key(|entry| {
            let numbers = self.ids.get(entry.id).split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty());
            let times = entry.job.as_ref().map_or([0; 2], |job| [job.submit(), job.start()].map(f64::to_bits));
            (times[0], Vec::from_iter(numbers.map(|number| number.parse().unwrap_or(u64::MAX))), times[1])
        });
    }

    /// Like [`Self::sort`], for a log in which all runs of a job have its first submit. A further run comes when the
    /// one before it has ended.
    pub(crate) fn sort_runs(&mut self) {
        self.sort();
        let mut ends = vec![0.0f64; self.ids.count()];
        for Entry { id, job, .. } in &mut self.entries {
            if let Ok(job) = job {
                job.times.submit = job.times.submit.max(ends[*id as usize]);
                ends[*id as usize] = job.times.end.unwrap_or(job.start() + job.work());
            }
        }
        self.sort();
    }

    fn jobs(&self) -> impl Iterator<Item = &Job> + Clone {
        self.entries.iter().filter_map(|entry| entry.job.as_ref().ok())
    }

    fn task<'a>(&'a self, id: &'a str, entry: &Entry, job: &Job) -> TaskRow<'a> {
        // What a job used is known only once it has ended.
        let used = |resource, value: Option<f64>| Some(value?.min(Amounts::limit(resource))).filter(|_| !job.running);
        let start = job.times.start.filter(|_| self.has_waits);
        TaskRow {
            id,
            job: self.labels.get(job.group),
            kind: self.labels.get(job.name),
            user: self.labels.get(job.user),
            command: self.labels.get(job.command),
            submit: job.submit(),
            work: job.work(),
            shape: job.shape,
            estimate: job.limit,
            fallback: job.fallback,
            time_limit: job.limit,
            service: job.is_service,
            priority: job.priority,
            used_cores: used(Resource::Cores, job.cpu_time.map(|seconds| seconds / job.work())),
            used_memory: used(Resource::Memory, entry.node_memory.map(|mib| mib * job.nodes)),
            logged_wait: start.map(|start| (start - job.submit() + job.other_waiting).max(0.0)),
            ..TaskRow::default()
        }
    }

    /// One pool with the most cores and GPUs that were ever in use at once.
    fn pool(&self) -> MachineSpec {
        let mut pool = MachineSpec::with_cores(1.0);
        for resource in [Resource::Cores, Resource::Gpus] {
            let held = self.jobs().map(|job| (job, job.shape.request.get(resource))).filter(|&(_, held)| held > 0.0);
            let changes = held.clone().flat_map(|(job, held)| [(job.start(), held), (job.start() + job.work(), -held)]);
            let most = held.map(|(_, held)| held).fold(peak(changes.collect()), f64::max);
            pool.capacity[resource] = Amounts::ticks(resource, most.min(Amounts::limit(resource)));
        }
        pool
    }

    /// Adds the task of a job. Returns false if its constraint is left out.
    fn add_task(&self, id: &str, entry: &Entry, job: &Job, tasks: &mut Collector) -> Result<bool, Problem> {
        let task = tasks.push(&self.task(id, entry, job), entry.line)?;
        let [account, qos, reservation, logged_nodes, partition, constraint, asked] =
            [job.account, job.qos, job.reservation, job.node_list, job.partition, job.constraint, job.asked]
                .map(|label| self.labels.get(label));
        let row = JobRow {
            account,
            qos,
            reservation,
            asked_cores: job.asked_cores,
            asked_nodes: job.asked_nodes,
            logged_nodes,
        };
        tasks.builder.set_job(task, &row).map_err(|_| too_large())?;
        entry.carried_over.iter().for_each(|how| tasks.builder.carry_over(how.clone()));
        self.labels.get(job.after).split_whitespace().try_for_each(|parent| tasks.link(task, parent, None))?;
        let features = features::of_job(constraint, asked);
        let is_followed = features.is_some();
        let features = features.or_else(|| features::of_job("", asked)).unwrap_or_default();
        tasks.builder.constrain(task, Constraint { features, ..Constraint::in_partitions(partition_names(partition)) });
        Ok(is_followed)
    }

    pub(crate) fn into_file(mut self, name: &str, format: Format) -> Result<WorkloadFile, Error> {
        let (mut tasks, mut notes) = (Collector::default(), std::mem::take(&mut self.notes));
        notes.mixed = self.mixed.take().map(|(problem, line)| problem.at(name, line));
        let (mut runs, mut unconstrained) = (vec![0u32; self.ids.count()], None);
        for entry in &self.entries {
            let (id, run) = (self.ids.get(entry.id), &mut runs[entry.id as usize]);
            let Ok(job) = entry.job.as_ref().map_err(|reason| notes.skip(reason, entry.line)) else {
                tasks.leave_out(id, entry.line);
                continue;
            };
            *run += 1;
            let again = (*run > 1).then(|| format!("{id}.run{run}"));
            let added = self.add_task(again.as_deref().unwrap_or(id), entry, job, &mut tasks);
            if !added.map_err(|problem| problem.at(name, entry.line))? {
                unconstrained.get_or_insert(entry.line);
            }
        }
        if unconstrained.is_some() {
            notes.warn(
                name,
                unconstrained,
                "a replay does not follow the `Constraints` of this job, and of any like it",
            );
        }
        let running = self.jobs().filter(|job| job.running).count();
        if running > 0 {
            let part = "the replay has the part of them that lies within the log";
            notes.warn(name, None, format!("{running} of the jobs had not ended; {part}"));
        }
        let mut file = tasks.finish(name, format, notes)?;
        file.set_pool(self.pool(), "the log's peak use, as it states no size");
        file.clock.local = self.local;
        Ok(file)
    }
}
