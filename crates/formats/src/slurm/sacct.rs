//! What `sacct --parsable2` and `--parsable` print. Each job that ran is a task, with what its steps used.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use loadloom_core::{Amounts, Cluster, Constraint, MAX_SECONDS, MachineSpec, Resource, Shape, Span, Symbols, TaskRow};

use super::columns::Field::{self, *};
use super::rows::{Cells, Layout, UNCLEAR};
use super::values::{self, tres};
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

type Reading = Result<Option<f64>, Problem>;

struct Row<'a>(&'a Cells<'a>);

impl<'a> Row<'a> {
    fn text(&self, field: Field) -> &'a str {
        self.0[field as usize]
    }

    fn either(&self, first: Field, second: Field) -> &'a str {
        self.text(if self.text(first).is_empty() { second } else { first })
    }

    fn get(&self, field: Field, read: impl Fn(&str) -> Reading) -> Reading {
        read(self.text(field)).map_err(|problem| problem.within(field.name()))
    }

    /// The value of the first of `fields` that has one. In a list of trackable resources it is called `name`.
    fn count(&self, name: &str, fields: &[Field]) -> Reading {
        let count = |&field: &Field| match field {
            AllocTRES | ReqTRES => self.get(field, |list| values::count(tres(list, name))),
            _ => self.get(field, values::count),
        };
        fields.iter().map(count).find_map(Result::transpose).transpose()
    }

    fn nodes(&self) -> Reading {
        self.count("node", &[AllocTRES, AllocNodes, NNodes])
    }

    /// What a job held, which may be more than it asked for.
    fn shape(&self, cores: f64, nodes: Option<f64>) -> Result<Shape, Problem> {
        let in_list = |list: &str| values::memory(tres(list, "mem"));
        let requested = self.get(ReqMem, |text| values::requested(text, cores, nodes.unwrap_or(1.0)))?;
        let memory = self.get(AllocTRES, in_list)?.or(requested).or(self.get(ReqTRES, in_list)?);
        let by_node = self.get(ReqGRES, values::gres_gpus)?.map(|gpus| gpus * nodes.unwrap_or(1.0));
        let gpus = self.get(AllocTRES, values::tres_gpus)?.or(self.get(ReqTRES, values::tres_gpus)?).or(by_node);
        let mut request = Amounts::ZERO;
        for (resource, amount) in [(Resource::Cores, Some(cores)), (Resource::Memory, memory), (Resource::Gpus, gpus)] {
            if amount.is_some_and(|amount| amount > Amounts::limit(resource)) {
                return Err(Problem::new("the job has over 1e9 GPUs or 1e12 MiB of memory", "check its request"));
            }
            request[resource] = Amounts::ticks(resource, amount.unwrap_or(0.0));
        }
        // sacct does not say how a job's CPUs were spread, and equal parts need not fit the nodes that it ran on.
        Ok(Shape { request, span: if nodes == Some(1.0) { Span::One } else { Span::Any } })
    }

    /// The MiB that a step used on each of its nodes. `MaxRSS` is that of its largest task.
    fn step_memory(&self) -> Reading {
        let nodes = self.nodes()?.unwrap_or(1.0);
        let tasks = self.get(NTasks, values::count)?.unwrap_or(nodes);
        let total = self.get(TRESUsageInTot, |list| values::measured(tres(list, "mem")))?;
        Ok(total.or(self.get(MaxRSS, values::measured)?.map(|most| most * tasks)).map(|total| total / nodes))
    }

    /// The job, or else why it is no usable one.
    fn job(&self, layout: &Layout, labels: &mut Symbols) -> Result<Result<Job, &'static str>, Problem> {
        let (start, end) = (self.get(Start, values::time)?, self.get(End, values::time)?);
        // Until it is eligible, a job is held or waits for others, and no policy could start it.
        let eligible = self.get(Eligible, values::time)?.filter(|&time| start.is_none_or(|start| time <= start));
        let submit = eligible.into_iter().chain(self.get(Submit, values::time)?).reduce(f64::max);
        let between = start.zip(end).map(|(start, end)| end - start);
        let work = self.get(ElapsedRaw, values::number)?.or(self.get(Elapsed, values::duration)?).or(between);
        let cores = self.count("cpu", &[AllocTRES, NCPUS, AllocCPUS, ReqCPUS, ReqTRES])?;
        let (submit, work, cores) = match (submit, work.filter(|&work| work > 0.0), cores) {
            _ if start.is_none() && layout.has(Start) => return Ok(Err("a job that has not started")),
            (_, None, _) => return Ok(Err("a job with no run time")),
            (None, ..) => return Ok(Err("a job with no submit time")),
            (.., None) => return Ok(Err("a job with no CPUs")),
            (Some(submit), Some(work), Some(cores)) => (submit, work, cores),
        };
        let minutes = self.get(TimelimitRaw, values::number)?.map(|minutes| (minutes * 60.0).min(MAX_SECONDS));
        let nodes = self.nodes()?;
        let mut label = |text| labels.intern(text).map_err(|_| too_large());
        Ok(Ok(Job {
            submit: start.map_or(submit, |start| submit.min(start)),
            start,
            work,
            limit: self.get(Timelimit, values::duration)?.or(minutes).filter(|&limit| limit > 0.0),
            cpu_time: self.get(TotalCPU, values::duration)?.filter(|&seconds| seconds > 0.0),
            shape: self.shape(cores, nodes)?,
            nodes: nodes.unwrap_or(1.0),
            running: ["RUNNING", "SUSPENDED"].contains(&self.text(State)),
            user: label(self.either(User, UID))?,
            name: label(self.text(JobName))?,
            partition: label(self.text(Partition))?,
        }))
    }
}

/// One run of a job. Its texts are numbers in [`Dump::labels`].
struct Job {
    submit: f64,
    start: Option<f64>,
    work: f64,
    limit: Option<f64>,
    cpu_time: Option<f64>,
    shape: Shape,
    nodes: f64,
    running: bool,
    user: u32,
    name: u32,
    partition: u32,
}

/// What the rows so far say of one run of a job.
struct Entry {
    id: u32,
    line: u64,
    /// Or else why there is no task.
    job: Result<Job, &'static str>,
    /// The most MiB that a step used on a node.
    node_memory: Option<f64>,
}

const ORPHAN: &str = "the steps of a job that is not in the dump";

#[derive(Default)]
struct Dump {
    ids: Symbols,
    labels: Symbols,
    entries: Vec<Entry>,
    /// The entry that steps belong to, by cluster and id.
    latest: HashMap<(u32, u32), usize>,
    /// The entries of earlier runs, by cluster, id and start. A job runs again when it is requeued.
    earlier: HashMap<((u32, u32), Option<u64>), usize>,
}

impl Dump {
    fn add(&mut self, row: &Row<'_>, layout: &Layout, line: u64, notes: &mut Notes) -> Result<(), Problem> {
        let id = row.either(JobID, JobIDRaw);
        if !values::is_job_id(id) {
            let cause = format!("{} is not the id of a job", quoted(id));
            return Err(Problem::new(cause, "check that the columns are named in their order"));
        }
        let (id, is_step) = id.split_once('.').map_or((id, false), |(job, _)| (job, true));
        let intern = |symbols: &mut Symbols, text| symbols.intern(text).map_err(|_| too_large());
        let key = (intern(&mut self.labels, row.text(Field::Cluster))?, intern(&mut self.ids, id)?);
        let fresh = |entries: &mut Vec<Entry>| {
            entries.push(Entry { id: key.1, line, job: Err(ORPHAN), node_memory: None });
            entries.len() - 1
        };
        let at = self.latest.entry(key).or_insert_with(|| fresh(&mut self.entries));
        if !is_step {
            let job = row.job(layout, &mut self.labels)?;
            let start = |job: &Result<Job, _>| job.as_ref().ok().map(|job| job.start.map(f64::to_bits));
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
            submit: job.submit,
            work: job.work,
            shape: job.shape,
            estimate: job.limit,
            time_limit: job.limit,
            used_cores: used(Resource::Cores, job.cpu_time.map(|seconds| seconds / job.work)),
            used_memory: used(Resource::Memory, entry.node_memory.map(|mib| mib * job.nodes)),
            logged_wait: job.start.map(|start| start - job.submit),
            ..TaskRow::default()
        }
    }

    /// One pool with the most cores and GPUs that were ever in use at once.
    fn pool(&self) -> MachineSpec {
        let mut pool = MachineSpec::with_cores(1.0);
        for resource in [Resource::Cores, Resource::Gpus] {
            let held = self.jobs().map(|job| (job, job.shape.request.get(resource))).filter(|&(_, held)| held > 0.0);
            let changes = held.clone().flat_map(|(job, held)| {
                let start = job.start.unwrap_or(job.submit);
                [(start, held), (start + job.work, -held)]
            });
            let most = held.map(|(_, held)| held).fold(peak(changes.collect()), f64::max);
            pool.capacity[resource] = Amounts::ticks(resource, most.min(Amounts::limit(resource)));
        }
        pool
    }
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let (name, layout) = (lines.name(), Layout::read(lines)?);
    check_columns(&layout).map_err(|problem| lines.fail(problem))?;
    let (mut dump, mut notes) = (Dump::default(), Notes::default());
    layout.for_each_row(lines, &mut notes, |cells, line, notes| dump.add(&Row(cells), &layout, line, notes))?;

    if let Some(first) = notes.skipped.iter().find(|skipped| skipped.reason == UNCLEAR && dump.entries.is_empty()) {
        let cure = "run sacct again without --delimiter, and with JobName last";
        return Err(Problem::new(format!("no row can be read; this one is {UNCLEAR}"), cure).at(name, first.first_line));
    }
    let clusters: HashSet<u32> = dump.latest.keys().map(|&(cluster, _)| cluster).collect();
    if let several @ 2.. = clusters.into_iter().filter(|&cluster| !dump.labels.get(cluster).is_empty()).count() {
        let cure = "give sacct one with --clusters";
        notes.warn(name, None, format!("the jobs are of {several} clusters, and are replayed on one; {cure}"));
    }

    let (mut tasks, mut runs) = (Collector::default(), vec![0u32; dump.ids.count()]);
    for entry in &dump.entries {
        let Ok(job) = entry.job.as_ref().map_err(|reason| notes.skip(reason, entry.line)) else { continue };
        let (id, run) = (dump.ids.get(entry.id), &mut runs[entry.id as usize]);
        *run += 1;
        // No job's id has a dot, so this is nobody else's.
        let again = (*run > 1).then(|| format!("{id}.run{run}"));
        let task = dump.task(again.as_deref().unwrap_or(id), entry, job);
        let task = tasks.push(&task, entry.line).map_err(|problem| problem.at(name, entry.line))?;
        tasks.builder.constrain(task, Constraint::in_partitions(partition_names(dump.labels.get(job.partition))));
    }
    let running = dump.jobs().filter(|job| job.running).count();
    if running > 0 {
        notes.warn(name, None, format!("{running} of the jobs had not ended; they run for as long as they had so far"));
    }
    let mut file = tasks.finish(name, Format::Sacct, notes, |_| None)?;
    let pool = Cluster::uniform("pool", 1, dump.pool()).ok();
    file.own_cluster = pool.map(|pool| (Arc::new(pool), "the log's peak use, as it states no size"));
    Ok(file)
}
