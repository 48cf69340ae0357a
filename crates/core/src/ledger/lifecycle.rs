//! A task's way from its submit to its end, and round again if it is retried.

use super::monitor::Load;
use super::{DecisionError, Ledger, PowerChange};
use crate::records::{Earlier, Stage};
use crate::{Event, MachineId, Reason, State, TaskId};

impl Ledger<'_> {
    /// The task has arrived.
    #[inline]
    pub fn submit(&mut self, task: TaskId) {
        if !self.unmet.is_empty() && self.records.get(task).stage != Stage::Unsubmitted {
            return; // It went down with an ancestor.
        }
        if let Some(reason) = self.misfit(task) {
            return self.drop_task(task, reason.clone());
        }
        self.records.get_mut(task).stage = Stage::AwaitingParents;
        self.known += 1;
        self.estimates.guess(self.workload, task);
        self.events.push(Event::Submitted(task));
        if self.unmet.get(task.index()).is_none_or(|&unmet| unmet == 0) {
            self.newly_ready.push(task);
        }
    }

    /// The running task has finished or, with a reason, failed. A task whose lowered request was too small is tried again,
    /// and so is one that lost its machine, within the limit.
    #[inline]
    pub fn end(&mut self, task: TaskId, failure: Option<Reason>) {
        self.vacate(task);
        self.records.last_end = Some(self.now);
        if let Some(reason) = failure {
            return self.fail(task, reason);
        }
        self.records.get_mut(task).stage = Stage::Over(State::Finished);
        self.open -= 1;
        self.known -= 1;
        if self.workload.is_endless(task) {
            self.end_waiting();
        }
        if self.estimates.learns() {
            self.estimates.learn(self.workload, task, self.true_work(task));
        }
        if self.sizer.is_some() {
            self.learn_size(task);
        }
        for edge in self.workload.children(task) {
            let child = edge.task;
            self.forward(task, edge);
            self.unmet[child.index()] -= 1;
            self.records.released[child.index()] = self.now;
            if self.unmet[child.index()] == 0 && self.records.get(child).stage == Stage::AwaitingParents {
                self.newly_ready.push(child);
            }
        }
    }

    /// Whether an endless task has reached the end of the replay, after which there is nothing to decide.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// The replay is over for an endless task. It would never have made room, so nothing starts from now on.
    #[cold]
    fn end_waiting(&mut self) {
        if std::mem::replace(&mut self.is_over, true) {
            return;
        }
        for task in self.workload.ids() {
            match self.records.get(task).stage {
                Stage::Ready => self.drop_task(task, Reason::NeverRoom),
                Stage::Queued | Stage::Inbound => {
                    self.note(task, Load::Unsent);
                    self.take_back(task);
                }
                _ => {}
            }
        }
        for machine in self.cluster.ids() {
            let slot = self.machines.slot_mut(machine);
            (slot.queued, slot.inbound, slot.queue) = (0, 0, None);
        }
    }

    /// Gives back what the task holds.
    #[inline]
    pub(super) fn vacate(&mut self, task: TaskId) {
        self.note(task, Load::Left);
        let demand = &self.demands[self.records.size(self.workload, task)].0;
        let mut give_back = |machine, share| {
            self.machines.give_back(machine, share);
            let slot = self.machines.slot(machine);
            if slot.queued > 0 {
                self.freed.push(machine);
            } else if (self.rules.watch_idle || !slot.up) && slot.is_idle() {
                self.power_changes.push(PowerChange::Idle(machine));
            }
        };
        if let Some(machine) = self.records.machine(task) {
            give_back(machine, demand.total);
        } else if let Some(placement) = self.records.placement(task) {
            demand.shares(&placement).for_each(|(machine, share)| give_back(machine, share));
        }
        self.records.get_mut(task).finish = self.now;
        self.events.push(Event::Ended(task));
    }

    #[cold]
    fn fail(&mut self, task: TaskId, reason: Reason) {
        let before =
            self.records.earlier.get(&task).into_iter().flatten().filter(|earlier| earlier.reason == reason).count();
        if !matches!(reason, Reason::Outgrown | Reason::Squeezed)
            && (reason != Reason::MachineLost || before >= self.rules.retries.unwrap_or(0).into())
        {
            return self.give_up(task, reason);
        }
        let (record, placed, size) =
            (*self.records.get(task), self.records.placed(task), self.records.size(self.workload, task));
        self.records.earlier.entry(task).or_default().push(Earlier { record, placed, size, reason });
        self.records.get_mut(task).attempt += 1;
        self.take_back(task);
    }

    /// Makes a task that had a place ready again.
    pub(super) fn take_back(&mut self, task: TaskId) {
        self.records.get_mut(task).stage = Stage::Retrying;
        self.newly_ready.push(task);
        self.retrying = true;
    }

    /// Whether the events so far must reach the policy before [`Self::announce_ready`], which will make the ledger
    /// forget where a task was.
    #[inline]
    pub fn is_retrying(&self) -> bool {
        self.retrying
    }

    /// Starts the queued tasks that the ends of this instant have made room for.
    #[inline]
    pub fn start_queued(&mut self) -> Result<(), Box<DecisionError>> {
        for at in 0..self.freed.len() {
            let machine = self.freed[at];
            while let Some(task) = self.dequeue(machine) {
                self.start_whole(task, machine, false)?;
            }
        }
        self.freed.clear();
        Ok(())
    }

    fn dequeue(&mut self, machine: MachineId) -> Option<TaskId> {
        if self.machines.slot(machine).queued == 0 {
            return None;
        }
        let room = self.machines.admits(machine);
        let slot = self.machines.slot_mut(machine);
        let task =
            slot.queue.as_mut()?.pop_fitting(&room, |task| &self.demands[self.records.size(self.workload, task)].0)?;
        slot.queued -= 1;
        Some(task)
    }

    /// Tells the policy, in file order, which tasks the ends and arrivals of this instant have made ready.
    #[inline]
    pub fn announce_ready(&mut self) {
        self.newly_ready.sort_unstable();
        for at in 0..self.newly_ready.len() {
            let task = self.newly_ready[at];
            if (self.outages.is_some() || self.sizer.is_some() || self.is_over) && !self.prepare(task) {
                continue;
            }
            self.records.get_mut(task).stage = Stage::Ready;
            self.estimates.guess(self.workload, task);
            self.events.push(Event::Ready(task));
        }
        self.newly_ready.clear();
        self.retrying = false;
    }

    /// Readies a task for an attempt. Returns false if it is dropped instead.
    fn prepare(&mut self, task: TaskId) -> bool {
        if self.records.get(task).stage == Stage::Retrying {
            self.records.unplace(task);
            if !self.cut_inputs(task) {
                self.drop_task(task, Reason::DataLost);
                return false;
            }
        }
        if let Some(reason) = self.misfit(task).cloned().or(self.is_over.then_some(Reason::NeverRoom)) {
            self.drop_task(task, reason);
            return false;
        }
        self.resize(task, None);
        true
    }

    /// Tells the policy that a time it asked for has come.
    pub fn wake(&mut self) {
        self.events.push(Event::Woken);
    }

    /// Ends a task that has no place. If it has run before, it fails for the reason that it did then.
    pub(super) fn drop_task(&mut self, task: TaskId, reason: Reason) {
        self.events.push(Event::Dropped(task));
        let reason = match (self.records.restore_last(task), reason) {
            // More retries would not have helped, as the earlier reason would say.
            (Some(_), Reason::DataLost) => Reason::Engine(Reason::DataLost.describe(self.workload)),
            (earlier, reason) => earlier.unwrap_or(reason),
        };
        self.give_up(task, reason);
    }

    /// Ends the task for `reason`, and with it all its descendants.
    fn give_up(&mut self, task: TaskId, reason: Reason) {
        let inherited = match reason.state() {
            State::Failed => Reason::AncestorFailed(task),
            _ => Reason::AncestorRejected(task),
        };
        self.close(task, reason);
        let mut stack = vec![task];
        while let Some(parent) = stack.pop() {
            for edge in self.workload.children(parent) {
                if !matches!(self.records.get(edge.task).stage, Stage::Over(_)) {
                    self.events.push(Event::Dropped(edge.task));
                    self.close(edge.task, inherited.clone());
                    stack.push(edge.task);
                }
            }
        }
    }

    fn close(&mut self, task: TaskId, reason: Reason) {
        let stage = std::mem::replace(&mut self.records.get_mut(task).stage, Stage::Over(reason.state()));
        self.records.reasons.insert(task, reason);
        self.forget_inputs(task);
        self.open -= 1;
        self.known -= usize::from(stage != Stage::Unsubmitted);
    }
}
