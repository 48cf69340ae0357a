//! What `sacct --parsable2` and `--parsable` print. Each job that ran is a task, with what its steps used.

use std::collections::HashMap;
use std::sync::Arc;

use loadloom_core::{Amounts, CarriedOver, Cluster, Constraint, JobRow, MachineSpec, Resource, Symbols, TaskRow};

use super::columns::Field::{self, *};
use super::job::{Job, NO_RUN_TIME, Row};
use super::rows::{Layout, UNCLEAR};
use super::{features, local_time, values};
use crate::clock::LocalTime;
use crate::cluster::partition_names;
use crate::error::quoted;
use crate::loaded::{Collector, too_large};
use crate::swf::peak;
use crate::text::lines::Lines;
use crate::{Error, Format, Notes, Problem, WorkloadFile};

/// What a replay cannot do without, and the columns that can give it.
const NEEDED: [(&str, &[&[Field]]); 4] = [
    ("which rows are jobs", &[&[JobID], &[JobIDRaw]]),
    ("when jobs were submitted", &[&[Submit], &[Eligible]]),
    ("how long they ran", &[&[Elapsed], &[ElapsedRaw], &[Start, End]]),
    ("how many CPUs they had", &[&[NCPUS], &[AllocCPUS], &[AllocTRES], &[ReqCPUS], &[ReqTRES]]),
];

fn check_columns(layout: &Layout) -> Result<(), Problem> {
    let is_missing = |ways: &[&[Field]]| !ways.iter().any(|way| way.iter().all(|&field| layout.has(field)));
    let (what, names): (Vec<_>, Vec<_>) =
        NEEDED.iter().filter(|(_, ways)| is_missing(ways)).map(|(what, ways)| (*what, ways[0][0].name())).unzip();
    if what.is_empty() {
        return Ok(());
    }
    let cause = format!("this dump of sacct does not say {}", what.join(", or "));
    Err(Problem::new(cause, format!("run sacct again with {} added to its --format", names.join(","))))
}

/// What the rows so far say of one run of a job.
pub(super) struct Entry {
    pub(super) id: u32,
    line: u64,
    /// Or else why there is no task.
    pub(super) job: Result<Job, &'static str>,
    pub(super) carried_over: Option<CarriedOver>,
    /// The most MiB that a step used on a node.
    node_memory: Option<f64>,
}

const ONE_CLUSTER: &str = "to replay one, run sacct with --clusters NAME, or keep the header and that one's rows";

const ORPHAN: &str = "the steps of a job that is not in the dump";

#[derive(Default)]
pub(super) struct Dump {
    /// Whether its jobs have not started.
    is_queue: bool,
    notes: Notes,
    local: Option<LocalTime>,
    ids: Symbols,
    pub(super) labels: Symbols,
    pub(super) entries: Vec<Entry>,
    clusters: Symbols,
    /// The fault of having several of those, with its line.
    mixed: Option<(Problem, u64)>,
    /// The entry that steps belong to, by cluster and id.
    latest: HashMap<(u32, u32), usize>,
    /// The entries of earlier runs, by cluster, id and key of the run. A job runs again when it is requeued.
    earlier: HashMap<((u32, u32), [u64; 2]), usize>,
}

impl Dump {
    fn add(&mut self, row: &Row<'_>, layout: &Layout, line: u64, notes: &mut Notes) -> Result<(), Problem> {
        let id = row.either(JobID, JobIDRaw);
        if !values::is_job_id(id) {
            let cause = format!("{} is not the id of a job", quoted(id));
            return Err(Problem::new(cause, "check that the columns are named in their order"));
        }
        let (id, is_step) = id.split_once('.').map_or((id, false), |(job, _)| (job, true));
        let key = (self.cluster(row.text(Field::Cluster), line)?, self.ids.intern(id).map_err(|_| too_large())?);
        let fresh = |entries: &mut Vec<Entry>| {
            entries.push(Entry { id: key.1, line, job: Err(ORPHAN), carried_over: None, node_memory: None });
            entries.len() - 1
        };
        let at = self.latest.entry(key).or_insert_with(|| fresh(&mut self.entries));
        if !is_step {
            let job = row.job(layout, self.is_queue, &mut self.labels)?;
            let start = |job: &Result<Job, _>| job.as_ref().ok().map(Job::run_key);
            if let (Ok(old), Ok(new), None) = (&self.entries[*at].job, &job, &self.mixed)
                && old.clashes(new)
            {
                let cause = "the dump has several clusters: a job of another user has this id at the same time";
                self.mixed = Some((Problem::new(cause, ONE_CLUSTER), line));
            }
            match (start(&self.entries[*at].job), start(&job)) {
                (Some(old), Some(new)) if old != new => {
                    self.earlier.insert((key, old), *at);
                    *at = self.earlier.remove(&(key, new)).unwrap_or_else(|| fresh(&mut self.entries));
                }
                (Some(_), None) => {
                    job.err().inspect(|reason| notes.skip(reason, line));
                    return Ok(());
                }
                _ => {}
            }
            let entry = &mut self.entries[*at];
            if !matches!(entry.job, Err(ORPHAN)) {
                notes.skip("a job that a later row repeats", entry.line);
            }
            (entry.job, entry.line) = (job, line);
        }
        let entry = &mut self.entries[*at];
        entry.node_memory = entry.node_memory.into_iter().chain(row.step_memory()?).reduce(f64::max);
        Ok(())
    }

    /// The number of a row's cluster. The first row of a second one is noted.
    fn cluster(&mut self, name: &str, line: u64) -> Result<u32, Problem> {
        let number = self.clusters.intern(name).map_err(|_| too_large())?;
        let other = self.clusters.iter().find(|other| !other.is_empty()).filter(|&other| other != name);
        if let Some(other) = other.filter(|_| !name.is_empty() && self.mixed.is_none()) {
            let (own, other) = (quoted(name), quoted(other));
            let cause = format!("the dump has several clusters: this job is of {own}, and those above are of {other}");
            self.mixed = Some((Problem::new(cause, ONE_CLUSTER), line));
        }
        Ok(number)
    }

    /// Takes the jumps out of a local clock, and returns its zone if it has any.
    fn even_clock(&mut self, file: &str) -> Result<Option<LocalTime>, Error> {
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
        Ok(local)
    }

    /// Puts the jobs in Slurm's own order, whatever that of the rows: by submit, and then by number.
    pub(super) fn sort(&mut self) {
        self.entries.sort_by_cached_key(|entry| {
            let numbers = self.ids.get(entry.id).split(['_', '+']).map(|number| number.parse().unwrap_or(u64::MAX));
            let times = entry.job.as_ref().map_or([0; 2], |job| [job.submit(), job.start()].map(f64::to_bits));
            (times[0], Vec::from_iter(numbers), times[1])
        });
    }

    fn jobs(&self) -> impl Iterator<Item = &Job> + Clone {
        self.entries.iter().filter_map(|entry| entry.job.as_ref().ok())
    }

    fn task<'a>(&'a self, id: &'a str, entry: &Entry, job: &Job) -> TaskRow<'a> {
        // Slurm knows what a step used only once it has ended.
        let used = |resource, value: Option<f64>| Some(value?.min(Amounts::limit(resource))).filter(|_| !job.running);
        TaskRow {
            id,
            job: id.split_once(['_', '+']).map_or("", |(array, _)| array),
            kind: self.labels.get(job.name),
            user: self.labels.get(job.user),
            submit: job.submit(),
            work: job.work(),
            shape: job.shape,
            estimate: job.limit,
            fallback: job.fallback,
            time_limit: job.limit,
            used_cores: used(Resource::Cores, job.cpu_time.map(|seconds| seconds / job.work())),
            used_memory: used(Resource::Memory, entry.node_memory.map(|mib| mib * job.nodes)),
            logged_wait: job.times.start.map(|start| (start - job.submit() + job.other_waiting).max(0.0)),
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

    /// Reads the rows. Those of a dump that `is_queue` are of jobs that have not started.
    pub(super) fn read(lines: &mut Lines<'_>, is_queue: bool) -> Result<Self, Error> {
        let (name, layout) = (lines.name(), Layout::read(lines)?);
        if !is_queue {
            check_columns(&layout).map_err(|problem| lines.fail(problem))?;
        }
        let (mut dump, mut notes) = (Self { is_queue, ..Self::default() }, Notes::default());
        layout.for_each_row(lines, &mut notes, |cells, line, notes| dump.add(&Row(cells), &layout, line, notes))?;

        if let Some(first) = notes.skipped.iter().find(|skipped| skipped.reason == UNCLEAR && dump.entries.is_empty()) {
            let cure = "run sacct again without --delimiter, and with JobName last";
            return Err(
                Problem::new(format!("no row can be read; this one is {UNCLEAR}"), cure).at(name, first.first_line)
            );
        }
        notes.mixed = dump.mixed.take().map(|(problem, line)| problem.at(name, line));
        Ok(Self { local: dump.even_clock(name)?, notes, ..dump })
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
        let features = features::of_job(constraint, asked);
        let is_followed = features.is_some();
        let features = features.or_else(|| features::of_job("", asked)).unwrap_or_default();
        tasks.builder.constrain(task, Constraint { features, ..Constraint::in_partitions(partition_names(partition)) });
        Ok(is_followed)
    }

    pub(super) fn into_file(mut self, name: &str, format: Format) -> Result<WorkloadFile, Error> {
        let (mut tasks, mut notes) = (Collector::default(), std::mem::take(&mut self.notes));
        let (mut runs, mut unconstrained) = (vec![0u32; self.ids.count()], None);
        for entry in &self.entries {
            let Ok(job) = entry.job.as_ref().map_err(|reason| notes.skip(reason, entry.line)) else { continue };
            let (id, run) = (self.ids.get(entry.id), &mut runs[entry.id as usize]);
            *run += 1;
            // No job's id has a dot, so this is nobody else's.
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
            notes.warn(
                name,
                None,
                format!(
                    "{running} of the jobs had not ended; the replay has the part of them that lies within the dump"
                ),
            );
        }
        let mut file = tasks.finish(name, format, notes)?;
        let pool = Cluster::uniform("pool", 1, self.pool()).ok();
        file.own_cluster = pool.map(|pool| (Arc::new(pool), "the log's peak use, as it states no size"));
        file.clock.local = self.local;
        Ok(file)
    }
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    Dump::read(lines, false)?.into_file(lines.name(), Format::Sacct)
}
