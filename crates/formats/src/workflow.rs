//! What the workflow formats have in common: tasks that read and write files, and dependencies stated apart from those.

use loadloom_core::{Amounts, MAX_SECONDS, Resource, Symbols, TaskId, TaskRow};

use crate::error::quoted;
use crate::loaded::{Collector, too_large};
use crate::{Error, Format, Notes, Problem, WorkloadFile};

/// The largest workflow file. It is held in memory while it is read.
pub(crate) const MAX_BYTES: usize = 2 << 30;

pub(crate) const BYTES_PER_MIB: f64 = 1024.0 * 1024.0;

/// Turns positions in a text into lines, quickly when they come in order.
pub(crate) struct LineCounter<'a> {
    text: &'a [u8],
    offset: usize,
    line: u64,
}

impl<'a> LineCounter<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), offset: 0, line: 1 }
    }

    /// The line on which `part`, a slice of the text, begins.
    pub(crate) fn line_of(&mut self, part: &str) -> u64 {
        self.line_at(part.as_ptr().addr().saturating_sub(self.text.as_ptr().addr()))
    }

    pub(crate) fn line_at(&mut self, offset: usize) -> u64 {
        let offset = offset.min(self.text.len());
        let passed =
            memchr::memchr_iter(b'\n', &self.text[offset.min(self.offset)..offset.max(self.offset)]).count() as u64;
        self.line = if offset > self.offset { self.line + passed } else { self.line - passed };
        self.offset = offset;
        self.line
    }
}

/// Values that were negative and are taken as zero: the line of the first, and how many.
#[derive(Default)]
struct Negatives(Option<(u64, usize)>);

impl Negatives {
    fn clamp(&mut self, value: f64, line: u64) -> f64 {
        if value < 0.0 {
            self.0.get_or_insert((line, 0)).1 += 1;
        }
        value.max(0.0)
    }
}

/// A task of a workflow, with its numbers as the file has them.
pub(crate) struct Step<'a> {
    pub(crate) id: &'a str,
    pub(crate) kind: &'a str,
    pub(crate) seconds: f64,
    pub(crate) cores: Option<f64>,
    pub(crate) used_cores: Option<f64>,
    pub(crate) memory_bytes: Option<f64>,
}

#[derive(Default)]
pub(crate) struct Workflow {
    /// The job that all tasks belong to.
    pub(crate) name: String,
    tasks: Collector,
    files: Symbols,
    /// By file: the tasks that write it, in order, each with the MiB that it gives the file.
    writers: Vec<Vec<(TaskId, f64)>>,
    /// By task: the files that it reads.
    inputs: Vec<Vec<u32>>,
    /// The ids of tasks, and those that links name, each with its task if there is one so far.
    ids: Symbols,
    task_of: Vec<Option<TaskId>>,
    /// The ids of a child and its parent, and the line that says so.
    links: Vec<([u32; 2], u64)>,
    negative_times: Negatives,
    negative_sizes: Negatives,
}

fn bounded(what: &str, value: f64, most: f64) -> Result<f64, Problem> {
    let fault = || {
        Problem::new(
            format!("the {what} is {value:e}, which is not a finite number up to {most:e}"),
            "correct the value",
        )
    };
    if value.is_finite() && value <= most { Ok(value) } else { Err(fault()) }
}

impl Workflow {
    pub(crate) fn add(&mut self, step: &Step<'_>, line: u64) -> Result<(), Problem> {
        if step.id.is_empty() {
            return Err(Problem::new("the task has no id", "give each task one"));
        }
        let work = self.negative_times.clamp(bounded("run time", step.seconds, MAX_SECONDS)?, line);
        let cores = bounded(
            "core count",
            step.cores.filter(|&cores| cores > 0.0).unwrap_or(1.0),
            Amounts::limit(Resource::Cores),
        )?;
        let memory = bounded(
            "memory in MiB",
            step.memory_bytes.unwrap_or(0.0) / BYTES_PER_MIB,
            Amounts::limit(Resource::Memory),
        )?;
        let used_cores = step.used_cores.filter(|&used| used > 0.0 && used < cores);
        let mut row = TaskRow { id: step.id, job: &self.name, kind: step.kind, work, used_cores, ..TaskRow::default() };
        row.shape.request[Resource::Cores] = Amounts::ticks(Resource::Cores, cores);
        row.shape.request[Resource::Memory] = Amounts::ticks(Resource::Memory, self.negative_sizes.clamp(memory, line));
        let (task, id) = (self.tasks.push(&row, line)?, self.id(step.id)?);
        self.task_of[id as usize] = Some(task);
        self.inputs.push(Vec::new());
        Ok(())
    }

    /// The task added last reads or writes a file.
    pub(crate) fn uses(&mut self, file: &str, writes: bool, bytes: f64, line: u64) -> Result<(), Problem> {
        let size = bounded("file size in MiB", bytes / BYTES_PER_MIB, Amounts::limit(Resource::Memory))?;
        let size = self.negative_sizes.clamp(size, line);
        let file = self
            .files
            .intern(file)
            .map_err(|_| Problem::new("there are over 4 GiB of file names", "split the workflow"))?;
        self.writers.resize(self.files.count(), Vec::new());
        match (self.inputs.len().checked_sub(1).map(TaskId::from_index), &mut self.writers[file as usize]) {
            (Some(task), writers) if writes => {
                writers.extend(writers.last().is_none_or(|last| last.0 != task).then_some((task, size)))
            }
            _ => self.inputs.last_mut().into_iter().for_each(|inputs| inputs.push(file)),
        }
        Ok(())
    }

    fn id(&mut self, text: &str) -> Result<u32, Problem> {
        let id = self.ids.intern(text).map_err(|_| too_large())?;
        self.task_of.resize(self.ids.count(), None);
        Ok(id)
    }

    pub(crate) fn link(&mut self, child: &str, parent: &str, line: u64) -> Result<(), Problem> {
        let ids = [self.id(child)?, self.id(parent)?];
        self.links.push((ids, line));
        Ok(())
    }

    /// An edge carries the files that the parent writes and the child reads, at the sizes that the parent gives them.
    pub(crate) fn finish(mut self, file: &str, format: Format) -> Result<WorkloadFile, Error> {
        let mut edges = Vec::with_capacity(self.links.len());
        for &([child, parent], line) in &self.links {
            let find = |role: &str, id: u32| {
                let missing = || {
                    Problem::new(
                        format!("the {role} {} is missing: no task has that id", quoted(self.ids.get(id))),
                        "add it, or correct the id",
                    )
                };
                self.task_of[id as usize].ok_or_else(|| missing().at(file, line))
            };
            edges.push((find("child", child)?, find("parent", parent)?, 0.0));
        }
        edges.sort_by_key(|&(child, parent, _)| (child, parent));
        edges.dedup();
        for parents in edges.chunk_by_mut(|a, b| a.0 == b.0) {
            let inputs = &mut self.inputs[parents[0].0.index()];
            inputs.sort_unstable();
            inputs.dedup();
            inputs.iter().for_each(|&input| add_sizes(parents, &self.writers[input as usize]));
        }
        let mut id_of = vec![0; self.inputs.len()];
        self.task_of.iter().zip(0..).for_each(|(task, id)| task.iter().for_each(|task| id_of[task.index()] = id));
        for (child, parent, size) in edges {
            let parent = self.ids.get(id_of[parent.index()]);
            self.tasks.link(child, parent, Some(size)).map_err(|problem| problem.at(file, None))?;
        }
        let mut notes = Notes::default();
        for (what, Negatives(found)) in [("run time(s)", self.negative_times), ("size(s)", self.negative_sizes)] {
            found.inspect(|(line, count)| {
                notes.warn(file, *line, format!("{count} negative {what}, the first here, are taken as zero"))
            });
        }
        self.tasks.finish(file, format, notes)
    }
}

/// Adds a file to the edges from the parents that write it. Both lists are in task order, and the shorter is walked.
fn add_sizes(parents: &mut [(TaskId, TaskId, f64)], writers: &[(TaskId, f64)]) {
    if writers.len() < parents.len() {
        for &(writer, size) in writers {
            parents.binary_search_by_key(&writer, |edge| edge.1).into_iter().for_each(|at| parents[at].2 += size);
        }
    } else {
        for (_, parent, total) in parents {
            *total += writers.binary_search_by_key(parent, |writer| writer.0).map_or(0.0, |at| writers[at].1);
        }
    }
}
