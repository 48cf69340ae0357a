//! The attempts that are under way, kept the same in the store and in the back end.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use loadloom_core::{Cluster, TaskId};

use super::{Settings, TICK, Watcher};
use crate::backend::wall_clock;
use crate::definition::Definition;
use crate::files::{Older, Seen, missing_input, shared_outputs};
use crate::store::{output_files, set_aside};
use crate::{AttemptId, Backend, Ended, Ending, Entry, Error, Launch, Plan, RunInfo, Status, Store, Update};

/// How long cancelled attempts may take to end before the controller gives up on them.
const STOP_PATIENCE: Duration = Duration::from_secs(120);

/// How long the engine may take to give up what it held for attempts to come.
const TIDY_PATIENCE: Duration = Duration::from_secs(10);

/// Tasks are named here by their position in the file.
pub(super) struct Journal<'a> {
    pub(super) plan: Plan,
    pub(super) backend: &'a mut dyn Backend,
    pub(super) store: &'a Store,
    cluster: &'a Cluster,
    run: RunInfo,
    pub(super) output: PathBuf,
    /// A moment, and the time on the run's clock then. The wall clock may jump, and this does not.
    clock: (Instant, f64),
    /// Each with its task, unless it is of an earlier form of one.
    pub(super) open: BTreeMap<AttemptId, (Entry, Option<TaskId>)>,
    /// The attempts that have outlived an earlier controller, until the policy gets to their tasks.
    pub(super) survivors: HashMap<TaskId, AttemptId>,
    /// The outputs that were there before each open attempt.
    older: HashMap<AttemptId, Older>,
    /// The outputs that several tasks name.
    shared: HashSet<String>,
    /// The attempts that fail without being started.
    pub(super) refused: Vec<Ended>,
    /// What the back end gets to hear after the next commit.
    launches: Vec<Launch>,
    closed: Vec<AttemptId>,
}

/// `tasks` in their positions, and then those of `earlier` that are not among them.
fn with_others(tasks: &[Definition], mut earlier: Vec<Definition>) -> Cow<'_, [Definition]> {
    if earlier.is_empty() {
        return tasks.into();
    }
    let ids: HashSet<&str> = tasks.iter().map(|task| task.id.as_str()).collect();
    earlier.retain(|task| !ids.contains(task.id.as_str()));
    [tasks, &earlier].concat().into()
}

impl<'a> Journal<'a> {
    pub(super) fn begin(
        plan: Plan,
        backend: &'a mut dyn Backend,
        store: &'a Store,
        cluster: &'a Cluster,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let left_open = store.open_attempts(&settings.key)?;
        if let Some(entry) =
            left_open.iter().find(|entry| ![crate::Local::NAME, backend.name()].contains(&&*entry.engine))
        {
            let cause = format!("task `{}` may still be running on {}", entry.task, entry.engine);
            return Err(Error::input(cause, format!("resume with --on {} first", entry.engine)));
        }
        let earlier = plan.run.as_ref().filter(|_| settings.is_selection).map(|run| store.tasks(run)).transpose()?;
        let tasks = with_others(&plan.tasks, earlier.unwrap_or_default());
        let run = store.save_run(plan.run.clone(), &settings.key, &tasks, plan.done_count() < plan.tasks.len())?;
        drop(tasks);
        let output = store.folder().join("output").join(run.id.to_string());
        fs::create_dir_all(&output).map_err(|error| Error::unwritable(&output, error))?;
        let clock = (Instant::now(), (wall_clock() - run.origin).max(0.0));
        let (open, survivors, older, refused, launches, closed) = Default::default();
        let mut journal = Self {
            shared: shared_outputs(&plan.tasks),
            plan,
            backend,
            store,
            cluster,
            run,
            output,
            clock,
            open,
            survivors,
            older,
            refused,
            launches,
            closed,
        };
        journal.recover(left_open)?;
        journal.flush().map(|()| journal)
    }

    /// Takes over what an earlier controller left open, and cancels what is no longer wanted of it.
    fn recover(&mut self, left_open: Vec<Entry>) -> Result<(), Error> {
        let last_attempts =
            self.plan.attempts.iter().enumerate().filter_map(|(at, attempts)| Some((attempts.last()?.id, at)));
        let positions: HashMap<AttemptId, usize> = last_attempts.collect();
        for entry in left_open {
            let (attempt, position) = (entry.id, positions.get(&entry.id).copied());
            let alive = entry.engine == self.backend.name() && self.backend.recover(attempt)?;
            let task = position.filter(|&at| self.plan.current[at]).map(TaskId::from_index);
            let (at, began) = (self.run.origin + entry.start, entry.engine == crate::Local::NAME);
            if let Some(at) = position {
                self.plan.attempts[at].pop();
            }
            self.open.insert(attempt, (entry, task));
            match task {
                _ if !alive => {
                    let ending = if began { Ending::Cancelled } else { Ending::Withdrawn };
                    self.close(&mut Ended { at, ..Ended::now(attempt, ending) });
                }
                Some(task) => drop(self.survivors.insert(task, attempt)),
                None => self.backend.cancel(attempt),
            }
        }
        Ok(())
    }

    /// Whether an attempt at an earlier form of a task has yet to end. Until then nothing may start.
    pub(super) fn is_clearing(&self) -> bool {
        self.open.values().any(|(_, task)| task.is_none())
    }

    /// The time on the run's clock.
    pub(super) fn now(&self) -> f64 {
        self.clock.1 + self.clock.0.elapsed().as_secs_f64()
    }

    pub(super) fn run_id(&self) -> i64 {
        self.run.id
    }

    /// Writes down a new attempt, which starts at the next flush.
    pub(super) fn add(&mut self, task: TaskId, mut entry: Entry, launch: Launch) -> Result<AttemptId, Error> {
        let earlier = self.plan.attempts[task.index()].len();
        if earlier > 0 {
            set_aside(&self.output, &entry.task, earlier)?;
        }
        let definition = &self.plan.tasks[task.index()];
        let missing = missing_input(definition);
        let (files, older) = Seen::before(definition);
        entry.files = files;
        self.store.add_attempt(&mut entry);
        let attempt = entry.id;
        self.open.insert(attempt, (entry, Some(task)));
        self.older.extend((!older.is_empty()).then_some((attempt, older)));
        match missing {
            Some(reason) => self.refused.push(Ended::now(attempt, Ending::Failed(reason))),
            None => self.launch(attempt, launch),
        }
        Ok(attempt)
    }

    pub(super) fn launch(&mut self, attempt: AttemptId, launch: Launch) {
        self.launches.push(Launch { attempt, ..launch });
    }

    pub(super) fn output_of(&self, task: &str) -> [PathBuf; 2] {
        output_files(&self.output, task)
    }

    /// Writes down the end of an attempt, which becomes a failure if it has not written its outputs.
    pub(super) fn close(&mut self, ended: &mut Ended) {
        let Some((mut entry, task)) = self.open.remove(&ended.attempt) else { return };
        let older = self.older.remove(&ended.attempt).unwrap_or_default();
        if let Some(task) = task.filter(|_| ended.ending == Ending::Finished)
            && let Err(reason) = entry.files.after(&self.plan.tasks[task.index()], &older, &self.shared)
        {
            ended.ending = Ending::Failed(reason);
        }
        if !ended.machines.iter().map(|(name, _)| name).eq(entry.machines.iter().map(|(name, _)| name))
            && !ended.machines.is_empty()
        {
            // Slurm may round a job's cores up to whole sockets or nodes, which the task did not ask for.
            let scale = entry.held_cores / ended.machines.iter().map(|(_, cores)| cores).sum::<f64>().max(1.0);
            entry.machines = ended.machines.iter().map(|(name, cores)| (name.clone(), cores * scale)).collect();
            let known = ended.machines.iter().filter_map(|(name, _)| self.cluster.find(name));
            entry.speed = known.map(|machine| self.cluster.spec(machine).speed).reduce(f64::min).unwrap_or(1.0);
        }
        // An attempt of another run has its own clock, on which only its length is known.
        let now = if entry.run == self.run.id { self.now() } else { entry.start + ended.usage.seconds };
        entry.close(ended, self.run.origin, now);
        if task.is_none_or(|task| self.survivors.contains_key(&task)) {
            entry.measured.overhead = 0.0;
        }
        self.store.close_attempt(&entry);
        self.closed.push(entry.id);
        if let Some(task) = task.filter(|_| entry.status != Status::Withdrawn) {
            self.plan.attempts[task.index()].push(entry);
        }
    }

    /// Commits, and only then lets the back end act on what was written.
    pub(super) fn flush(&mut self) -> Result<(), Error> {
        self.store.commit()?;
        self.closed.drain(..).for_each(|attempt| self.backend.forget(attempt));
        self.launches.drain(..).try_for_each(|launch| self.backend.start(launch))
    }

    /// Ends every attempt. It goes on when the store cannot be written, since that may be why the run stops.
    pub(super) fn stop(&mut self, watcher: &mut dyn Watcher) -> Result<(), Error> {
        // After a failed write these ends may not be in the journal, so the back end keeps its evidence of them.
        self.closed.clear();
        self.launches.clear();
        let mut written = self.store.commit();
        self.open.keys().for_each(|&attempt| self.backend.cancel(attempt));
        self.backend.expect(0);
        let (began, mut updates) = (Instant::now(), Vec::new());
        std::mem::take(&mut self.refused).iter_mut().for_each(|ended| self.close(ended));
        while self.backend.is_busy() && began.elapsed() < STOP_PATIENCE
            || !self.backend.is_tidy() && began.elapsed() < TIDY_PATIENCE
        {
            written = written.and(self.backend.wait(TICK, &mut updates));
            for update in updates.drain(..) {
                match update {
                    Update::Ended(mut ended) if written.is_ok() => {
                        self.close(&mut ended);
                        written = self.flush();
                    }
                    Update::Warning(text) => watcher.warn(text),
                    _ => {}
                }
            }
        }
        if self.backend.is_busy() {
            let cause = format!("some tasks could not be stopped on {}", self.backend.name());
            return Err(Error::run(cause, "run the same command again when it answers, to resume or to stop them"));
        }
        written
    }
}
