//! The start and the end of an attempt, between the ledger and the journal.

use loadloom_core::{Amounts, Input, MachineId, Reason, Resource, TaskId};

use super::Controller;
use crate::status::Whereabouts;
use crate::store::last_lines;
use crate::{AttemptId, Ended, Ending, Entry, Error, Launch, Measured, Status};

/// How often a task that the engine loses is tried again, besides the retries that the user allows.
const LOSSES_FORGIVEN: u8 = 3;

/// How many lines of a failed task's errors are shown, and for how many tasks.
const LINES_SHOWN: usize = 10;
const FAILURES_SHOWN: usize = 20;

/// What has gone wrong with a task since the run was started or resumed.
#[derive(Clone, Copy, Default)]
pub(super) struct Setbacks {
    failures: u8,
    losses: u8,
}

impl Controller<'_> {
    pub(super) fn shares(&self, task: TaskId) -> Vec<(MachineId, Amounts)> {
        let demand = self.ledger.demand(task);
        self.ledger.placement(task).map(|placement| demand.shares(placement).collect()).unwrap_or_default()
    }

    /// The MiB that right-sizing has left the task, if that is less than it asked for.
    fn lowered_memory(&self, task: TaskId) -> Option<f64> {
        let (held, asked) = (self.ledger.request(task), self.workload.shape(task).request);
        (held[Resource::Memory] < asked[Resource::Memory]).then(|| held.get(Resource::Memory))
    }

    /// Whether the policy has put the task on the machine that the task names.
    fn is_on_its_own_machine(&self, task: TaskId) -> bool {
        let chosen = self.ledger.machine(task).map(|machine| self.cluster.name(machine));
        self.workload.pins().get(task).is_some_and(|named| chosen == Some(named))
    }

    /// Makes real a start that the ledger has accepted.
    pub(super) fn start(&mut self, task: TaskId) -> Result<(), Error> {
        if let Some(attempt) = self.suspended.remove(&task) {
            self.journal.backend.set_suspended(attempt, false);
            self.adopted.extend(self.early.remove(&attempt).map(|ending| (attempt, ending)));
            self.locate(attempt, None);
            self.running.insert(attempt, task);
            return Ok(());
        }
        let (position, shares, held) = (self.positions[task.index()], self.shares(task), *self.ledger.request(task));
        let definition = &self.journal.plan.tasks[position.index()];
        let launch = Launch {
            attempt: AttemptId(0),
            task: definition.id.clone(),
            kind: definition.kind.clone(),
            command: definition.command.clone(),
            shares: shares.clone(),
            is_fixed: self.is_on_its_own_machine(task) || held.has_named(),
            partitions: definition.partitions.clone(),
            states_cores: definition.states_cores,
            time_limit: definition.time_limit,
            memory_limit: self.lowered_memory(task),
            output: self.journal.output_of(&definition.id),
        };
        if let Some(attempt) = self.journal.survivors.remove(&position) {
            match self.early.remove(&attempt) {
                Some(ending) => self.adopted.push((attempt, ending)),
                None => self.journal.launch(attempt, launch),
            }
            self.running.insert(attempt, task);
            return Ok(());
        }
        let named = |(machine, share): &(MachineId, Amounts)| {
            (self.cluster.name(*machine).to_owned(), share.get(Resource::Cores))
        };
        let entry = Entry {
            id: launch.attempt,
            run: self.journal.run_id(),
            task: definition.id.clone(),
            kind: definition.kind.clone(),
            command: definition.command.clone(),
            fingerprint: definition.fingerprint(),
            engine: self.journal.backend.name().to_owned(),
            machines: shares.iter().map(named).collect(),
            speed: self.ledger.placement(task).map_or(1.0, |placement| self.cluster.pace(placement)),
            time_shared: self.ledger.is_time_shared(task),
            cores: definition.cores,
            memory: definition.memory,
            estimate: definition.estimate,
            held_cores: held.get(Resource::Cores),
            held_memory: held.get(Resource::Memory),
            start: self.journal.now().max(definition.submit),
            status: Status::Open,
            finish: None,
            reason: None,
            handle: None,
            measured: Measured::default(),
            files: Default::default(),
            pauses: Vec::new(),
        };
        let attempt = self.journal.add(position, entry, launch)?;
        self.running.insert(attempt, task);
        if self.journal.backend.has_queue() {
            self.locate(attempt, Some(Whereabouts::Pending(String::new())));
        }
        Ok(())
    }

    /// Makes real a preemption that the ledger has accepted.
    pub(super) fn suspend(&mut self, task: TaskId) -> Result<(), Error> {
        // The back end may not have heard of its start yet.
        self.journal.flush()?;
        if let Some((&attempt, _)) = self.running.iter().find(|&(_, &own)| own == task) {
            self.running.remove(&attempt);
            self.suspended.insert(task, attempt);
            self.journal.backend.set_suspended(attempt, true);
            self.locate(attempt, Some(Whereabouts::Pending("suspended".to_owned())));
            let ended = self.adopted.iter().position(|&(own, _)| own == attempt);
            self.early.extend(ended.map(|at| self.adopted.remove(at)));
        }
        // The ledger takes the forecast for the task's work.
        let (view, known) = (self.ledger.view(), self.ledger.view().task(task));
        let pace = known.placement().map_or(1.0, |placement| self.cluster.pace(&placement));
        let done = (view.now() - known.start().unwrap_or(view.now())) * pace / self.workload.work(task);
        self.handle(Input::Preempted(task, if done.is_finite() { done } else { 0.0 }));
        Ok(())
    }

    pub(super) fn end(&mut self, mut ended: Ended) {
        self.journal.close(&mut ended);
        self.locate(ended.attempt, None);
        match self.running.contains_key(&ended.attempt) {
            true => self.account(ended.attempt, &ended.ending),
            false => drop(self.early.insert(ended.attempt, ended.ending)),
        }
    }

    /// Tells the ledger of an end that is in the journal.
    pub(super) fn account(&mut self, attempt: AttemptId, ending: &Ending) {
        let Some(task) = self.running.remove(&attempt) else { return };
        let (name, lowered) = (self.workload.name(task), self.lowered_memory(task));
        let entry = self.journal.plan.attempts[self.positions[task.index()].index()].last();
        let Some(entry) = entry.filter(|entry| entry.id == attempt && entry.status != Status::Interrupted) else {
            self.watcher.note(format!("task `{name}` did not get its place, and is placed anew"));
            return self.handle(Input::Withdrawn(task));
        };
        let Some(why) = entry.reason.clone() else {
            let (work, used) = (entry.measured.work, entry.used_of(self.workload.shape(task).request));
            self.finished = (self.finished.0 + 1, self.finished.1 + work);
            self.handle(Input::Measured(task, work, used));
            return self.handle(Input::Finished(task));
        };
        if let (Ending::MemoryLimit, Some(lowered)) = (ending, lowered) {
            self.watcher
                .note(format!("task `{name}` outgrew the {lowered} MiB that it was left, and is retried with more"));
            return self.handle(Input::Failed(task, Reason::Outgrown, None));
        }
        let cores =
            [self.ledger.request(task), &self.workload.shape(task).request].map(|request| request[Resource::Cores]);
        if matches!(ending, Ending::TimeLimit) && cores[0] < cores[1] {
            self.watcher.note(format!("task `{name}` ran out of time on fewer cores, and is retried with its own"));
            return self.handle(Input::Failed(task, Reason::Squeezed, None));
        }
        if *ending == Ending::Evicted {
            self.watcher.warn(format!("task `{name}` is stopped, and tried again when there is room for it: {why}"));
            return self.handle(Input::Withdrawn(task));
        }
        let setbacks = self.setbacks.entry(task).or_default();
        let (count, allowed) = match ending {
            Ending::Lost(_) if setbacks.losses < LOSSES_FORGIVEN => (&mut setbacks.losses, LOSSES_FORGIVEN),
            _ => (&mut setbacks.failures, self.settings.retries),
        };
        if *count < allowed {
            *count += 1;
            self.watcher.warn(format!("task `{name}` is tried again ({count} of {allowed}): {why}"));
            return self.handle(Input::Withdrawn(task));
        }
        let [_, errors] = self.journal.output_of(name);
        let hint = if errors.exists() { format!("; see {}", errors.display()) } else { String::new() };
        self.watcher.warn(format!("task `{name}` failed: {why}{hint}"));
        self.failures += 1;
        if self.failures <= FAILURES_SHOWN {
            self.watcher.quote(&last_lines(&errors, LINES_SHOWN));
        }
        self.handle(Input::Failed(task, Reason::Engine(why), None));
    }
}
