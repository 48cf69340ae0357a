//! What is left to do of a task file, given the journal.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use loadloom_core::{DATED, Shape, TaskId, Workload};

use crate::backend::wall_clock;
use crate::definition::{Definition, assemble};
use crate::past::Past;
use crate::{Entry, Error, Local, RunInfo, Status, Store};

/// The seconds assumed for a task when nothing is known of any.
const BLIND_GUESS: f64 = 60.0;

/// The tasks of a run that is about to begin or to be resumed.
pub struct Plan {
    /// All tasks, as the file has them but with submit times on the run's clock.
    pub(crate) tasks: Vec<Definition>,
    /// The run that is resumed, with its clock set going again.
    pub(crate) run: Option<RunInfo>,
    /// By task: its attempts in that run, oldest first.
    pub(crate) attempts: Vec<Vec<Entry>>,
    /// By task: whether its result stands.
    pub(crate) done: Vec<bool>,
    /// By task: whether its last attempt was at the task as it is now, with its parents' present results.
    pub(crate) current: Vec<bool>,
    /// By task: how many of its first attempts no longer count.
    pub(crate) outdated: Vec<usize>,
    pub(crate) past: Past,
}

/// What an engine makes of a task.
#[derive(Clone)]
pub struct Grant {
    /// Turns a request into one that it can grant.
    pub shape: fn(Shape) -> Shape,
    /// The partitions of a task that names none.
    pub partitions: Vec<String>,
}

/// The tasks that are not done, with what history expects of them as their work and estimate.
pub struct Forecast {
    /// The tasks. Submit times count from now.
    pub workload: Arc<Workload>,
    /// For each, its position in the file.
    pub positions: Vec<TaskId>,
    /// How many have neither history nor an estimate.
    pub unknown: usize,
}

/// By task: its attempts, and whether the last is current, for which it must also be one that `stands`.
pub(crate) fn match_up(
    tasks: &[Definition],
    workload: &Workload,
    entries: Vec<Entry>,
    stands: impl Fn(TaskId, &Entry) -> bool,
) -> (Vec<Vec<Entry>>, Vec<bool>) {
    let mut by_name = HashMap::<String, Vec<Entry>>::new();
    entries.into_iter().for_each(|entry| by_name.entry(entry.task.clone()).or_default().push(entry));
    let attempts: Vec<_> = tasks.iter().map(|task| by_name.remove(&task.id).unwrap_or_default()).collect();
    let mut current = vec![false; tasks.len()];
    for task in workload.topological() {
        let Some(last) = attempts[task.index()].last() else { continue };
        let came_before = |parent: TaskId| {
            let result = attempts[parent.index()].last().filter(|_| current[parent.index()]);
            result.is_some_and(|result| result.status == Status::Finished && result.id < last.id)
        };
        current[task.index()] = last.fingerprint == tasks[task.index()].fingerprint()
            && workload.parents(task).iter().all(|edge| came_before(edge.task))
            && stands(task, last);
    }
    (attempts, current)
}

impl Plan {
    /// Resumes `run`, or else begins anew. The tasks to `redo`, in order, run again even if they have finished.
    pub fn new(
        workload: &Workload,
        store: Option<&Store>,
        mut run: Option<RunInfo>,
        grant: &Grant,
        redo: &[TaskId],
    ) -> Result<Self, Error> {
        let entries = store.zip(run.as_ref()).map(|(store, run)| store.attempts(Some(run.id))).transpose()?;
        let entries = entries.unwrap_or_default();
        // A job on a cluster has gone on without a controller, so the time since has been part of the run.
        let went_on = entries.iter().any(|entry| entry.status == Status::Open && entry.engine != Local::NAME);
        let stopped_at = entries.iter().map(|entry| entry.finish.unwrap_or(entry.start)).fold(0.0, f64::max);
        let now = wall_clock();
        let origin = run.as_ref().filter(|_| went_on).map_or(now, |run| run.origin).min(now - stopped_at);
        run.iter_mut().for_each(|run| run.origin = origin);
        let define = |task| {
            let mut task = Definition::of(workload, task);
            task.set_shape((grant.shape)(task.shape()));
            if task.partitions.is_empty() {
                task.partitions.clone_from(&grant.partitions);
            }
            task.submit = if task.submit > DATED { (task.submit - origin).max(0.0) } else { task.submit };
            task
        };
        let tasks: Vec<_> = workload.ids().map(define).collect();
        let stands = |id: TaskId, last: &Entry| {
            let (task, seen) = (&tasks[id.index()], &last.files);
            redo.binary_search(&id).is_err()
                && match last.status {
                    Status::Finished => seen.has_same_inputs(task) && seen.is_intact(task),
                    Status::Open => seen.has_same_inputs(task),
                    _ => true,
                }
        };
        let (attempts, current) = match_up(&tasks, workload, entries, stands);
        let finished = |attempts: &Vec<Entry>| attempts.last().is_some_and(|last| last.status == Status::Finished);
        let done = attempts.iter().zip(&current).map(|(attempts, &current)| current && finished(attempts)).collect();
        let over = |attempts: &Vec<Entry>| attempts.iter().filter(|entry| entry.status != Status::Open).count();
        let outdated =
            attempts.iter().zip(&current).map(|(all, &current)| if current { 0 } else { over(all) }).collect();
        let past = store.map(Past::of).transpose()?.unwrap_or_default();
        Ok(Self { tasks, run, attempts, done, current, outdated, past })
    }

    /// How many tasks need not run again.
    pub fn done_count(&self) -> usize {
        self.done.iter().filter(|&&done| done).count()
    }

    /// How many of those have no files by which their results could be checked.
    pub fn unchecked_count(&self) -> usize {
        self.tasks.iter().zip(&self.done).filter(|&(task, &done)| done && !task.has_files()).count()
    }

    /// The time on the run's clock.
    pub(crate) fn elapsed(&self) -> f64 {
        self.run.as_ref().map_or(0.0, |run| wall_clock() - run.origin)
    }

    /// What is left. With `engine`, a task's work includes the time that this engine has been adding to each.
    pub fn forecast(&self, engine: Option<&str>) -> Forecast {
        let positions: Vec<_> = (0..self.tasks.len()).filter(|&at| !self.done[at]).map(TaskId::from_index).collect();
        let elapsed = self.elapsed();
        let expected = |task: &TaskId| {
            let task = &self.tasks[task.index()];
            let (estimate, alike) = self.past.expect(task);
            let used = alike.map(|entry| entry.used_of(task.shape().request));
            Definition { estimate, used, submit: (task.submit - elapsed).max(0.0), ..task.clone() }
        };
        let mut tasks: Vec<_> = positions.iter().map(expected).collect();
        let known: Vec<f64> = tasks.iter().filter_map(|task| task.estimate).collect();
        let guess = if known.is_empty() { BLIND_GUESS } else { known.iter().sum::<f64>() / known.len() as f64 };
        let overhead = engine.map_or(0.0, |engine| self.past.overhead(engine));
        for task in &mut tasks {
            task.work = task.estimate.unwrap_or(guess).min(task.time_limit.unwrap_or(f64::INFINITY)) + overhead;
        }
        let left: HashSet<&str> = tasks.iter().map(|task| task.id.as_str()).collect();
        let workload = assemble(&tasks, |parent| left.contains(parent));
        let workload = workload.unwrap_or_else(|error| unreachable!("a part of a workload is one too: {error:?}"));
        Forecast {
            workload: Arc::new(workload.with_past_tasks(self.past.past_tasks())),
            positions,
            unknown: tasks.len() - known.len(),
        }
    }
}

/// The tasks of a run that have finished, with their measured work and use, and how many others it has.
pub fn replayable(store: &Store, run: &RunInfo) -> Result<(Workload, usize), Error> {
    let tasks = store.tasks(run)?;
    let unsound = |error| store.damaged(format!("the tasks of run {} make no workload: {error:?}", run.id));
    let (count, whole) = (tasks.len(), assemble(&tasks, |_| true).map_err(unsound)?);
    let (attempts, current) = match_up(&tasks, &whole, store.attempts(Some(run.id))?, |_, _| true);
    let measured = tasks.into_iter().zip(attempts).zip(current).filter_map(|((task, attempts), current)| {
        let last = attempts.last().filter(|last| current && last.status == Status::Finished)?;
        Some(Definition { work: last.measured.work, used: Some(last.used_of(task.shape().request)), ..task })
    });
    let measured: Vec<_> = measured.collect();
    Ok((assemble(&measured, |_| true).map_err(unsound)?, count - measured.len()))
}
