//! A task's way from its submit to its end, and round again if it is retried.

use super::interface::Kind;
use super::monitor::Load;
use super::{Effect, Ledger};
use crate::history::{EarlierSegment, Failure};
use crate::tasks::Stage;
use crate::{Decision, Event, MachineId, Placement, Progress, Reason, State, TaskId};

/// How many tasks there are of two kinds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counts {
    /// Not over.
    pub(super) open: usize,
    /// Submitted, and not over.
    pub(crate) live: usize,
}

impl Counts {
    /// They differ after any task has arrived or ended.
    pub(super) fn both(self) -> (usize, usize) {
        (self.open, self.live)
    }
}

/// What follows from the inputs so far, and waits for the rest of the instant.
#[derive(Clone, Debug, Default)]
pub(super) struct Pending {
    /// The kind of the last input.
    pub(super) kind: Kind,
    /// Whether there has been an input since the consequences were last drawn.
    pub(super) is_unsettled: bool,
    /// Machines with a queue on which room has come free.
    pub(super) freed: Vec<MachineId>,
    pub(super) newly_ready: Vec<TaskId>,
    /// Whether any of `newly_ready` has had a place before.
    pub(super) has_retries: bool,
    pub(super) is_woken: bool,
    /// Whether an endless task has reached the end of the replay.
    is_over: bool,
}

impl Ledger {
    #[inline(always)]
    pub(super) fn submit(&mut self, task: TaskId) {
        let unmet = self.dependencies.unmet.get(task.index()).copied();
        if unmet.is_some() && self.tasks.stage(task) != Stage::Unsubmitted {
            return; // It went down with an ancestor.
        }
        if let Some(reason) = self.requests.misfit(&self.workload, task) {
            return self.drop_task(task, reason.clone());
        }
        if self.gate.is_some() && self.intercept(task) {
            return;
        }
        self.tasks.set_stage(task, Stage::AwaitingParents);
        self.index_live(task);
        self.estimates.guess(&self.workload, task);
        if !self.workload.is_resident(task) {
            self.events.push_back(Event::Submitted(task));
        }
        if unmet.is_none_or(|unmet| unmet == 0) {
            self.pending.newly_ready.push(task);
        }
    }

    pub(super) fn adopt(&mut self, task: TaskId, placement: Placement) {
        self.tasks.set_stage(task, Stage::Ready);
        self.estimates.guess(&self.workload, task);
        let started = match placement.single() {
            Some(machine) => self.send(task, machine, false),
            None => self.apply(Decision::Start(task, placement)),
        };
        match started {
            Ok(()) => self.index_live(task),
            Err(_) => self.tasks.set_stage(task, Stage::Unsubmitted),
        }
    }

    #[inline(always)]
    pub(super) fn finish(&mut self, task: TaskId) {
        if self.pods.is_some() {
            self.finish_pod(task);
        }
        self.vacate(task);
        self.history.last_end = Some(self.now);
        self.tasks.set_stage(task, Stage::Over(State::Finished));
        self.counts.open -= 1;
        self.counts.live -= 1;
        if self.workload.is_endless(task) {
            self.end_waiting();
        }
        if self.estimates.learns() {
            self.estimates.learn(&self.workload, task, self.true_work(task));
        }
        if self.requests.sizer.is_some() {
            self.learn_size(task);
        }
        for at in 0..self.workload.children(task).len() {
            let edge = self.workload.children(task)[at];
            let child = edge.task;
            self.forward(task, &edge);
            self.dependencies.unmet[child.index()] -= 1;
            self.tasks.released[child.index()] = self.now;
            if self.dependencies.unmet[child.index()] == 0 && self.tasks.stage(child) == Stage::AwaitingParents {
                self.pending.newly_ready.push(child);
            }
        }
    }

    #[cold]
    pub(super) fn fail(&mut self, task: TaskId, reason: Reason, work_done: Option<f64>) {
        let after = self.reached(task, work_done.unwrap_or(0.0)).rolled_back();
        self.vacate(task);
        self.history.last_end = Some(self.now);
        let times = self.history.earlier(task).iter().filter(|earlier| earlier.failure.reason == reason).count();
        let is_retried = match reason {
            Reason::Outgrown | Reason::Squeezed => true,
            Reason::MachineLost => times < self.rules.retries.unwrap_or(0) as usize,
            _ => false,
        };
        let failure = Failure { reason, work_done };
        if is_retried { self.shelve(task, failure, after) } else { self.give_up(task, failure) }
    }

    /// Puts the segment of a task that has left its machines into the history, and makes the task ready again.
    pub(super) fn shelve(&mut self, task: TaskId, failure: Failure, after: Progress) {
        let (state, placed, lowered) =
            (*self.tasks.get(task), self.tasks.placed(task), self.requests.lowered.get(task));
        self.history.earlier.entry(task).or_default().push(EarlierSegment { state, placed, lowered, failure, after });
        self.tasks.get_mut(task).retried = true;
        self.take_back(task);
    }

    pub(super) fn cancel(&mut self, task: TaskId) {
        if matches!(self.tasks.stage(task), Stage::Ready | Stage::Held) {
            self.drop_task(task, Reason::Engine(String::new()));
        }
    }

    pub(super) fn withdraw(&mut self, task: TaskId) {
        self.vacate(task);
        self.take_back(task);
    }

    /// Whether an endless task has reached the end of the replay, after which there is nothing to decide.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.pending.is_over
    }

    /// The replay is over for an endless task. It would never have made room, so nothing starts from now on.
    #[cold]
    fn end_waiting(&mut self) {
        if std::mem::replace(&mut self.pending.is_over, true) {
            return;
        }
        for task in self.workload.ids() {
            match self.tasks.stage(task) {
                Stage::Ready | Stage::Held => self.drop_task(task, Reason::NeverRoom),
                Stage::Queued | Stage::Inbound => self.unsend(task),
                _ => {}
            }
        }
        self.cluster.ids().for_each(|machine| self.machines.state_mut(machine).clear_queue());
    }

    /// Gives back what the task holds.
    #[inline]
    pub(super) fn vacate(&mut self, task: TaskId) {
        self.note(task, Load::UseEnds);
        self.note_availability(task, false);
        let demand = self.requests.demand(&self.workload, task);
        if let Some(machine) = self.tasks.machine(task) {
            self.machines.give_back(machine, demand.total);
            self.note_freed(machine);
        } else if let Some(placement) = self.tasks.placement(task).cloned() {
            demand.shares(&placement).for_each(|(machine, share)| self.machines.give_back(machine, share));
            placement.machines().for_each(|machine| self.note_freed(machine));
        }
        if self.pods.is_some() || self.cards.is_some() {
            self.placement(task).cloned().inspect(|placement| self.give_back_places(task, placement));
        }
        if self.gate.is_some() && !self.is_suspended(task) {
            self.count(task, false);
        }
        self.tasks.get_mut(task).finish = self.now;
        self.events.push_back(Event::Ended(task));
    }

    /// Takes the task off its cards, and out of the accounts of pods.
    pub(super) fn give_back_places(&mut self, task: TaskId, placement: &Placement) {
        placement.machines().for_each(|machine| self.give_back_card(task, machine));
        self.unseat(task);
    }

    /// Room has come free on the machine.
    #[inline(always)]
    pub(super) fn note_freed(&mut self, machine: MachineId) {
        let state = self.machines.state(machine);
        if state.queued > 0 {
            self.pending.freed.push(machine);
        } else if (self.rules.watch_idle || !state.up || state.is_on_demand) && state.is_idle() {
            self.effects.push_back(Effect::Idle(machine));
        }
    }

    /// Makes a task that waits on a machine ready again. The caller takes it out of the machine's queue.
    pub(super) fn unsend(&mut self, task: TaskId) {
        self.note(task, Load::RequestEnds);
        self.unseat(task);
        self.take_back(task);
    }

    pub(super) fn take_back(&mut self, task: TaskId) {
        self.tasks.set_stage(task, Stage::Retrying);
        self.pending.newly_ready.push(task);
        self.pending.has_retries = true;
    }

    /// Starts the queued tasks for which room has come free.
    #[inline]
    pub(super) fn start_queued(&mut self) {
        if !self.pending.freed.is_empty() {
            self.drain_queues();
        }
    }

    fn drain_queues(&mut self) {
        for at in 0..self.pending.freed.len() {
            let machine = self.pending.freed[at];
            while let Some(task) = self.dequeue(machine) {
                self.start_waiting(task, machine);
            }
        }
        self.pending.freed.clear();
    }

    fn dequeue(&mut self, machine: MachineId) -> Option<TaskId> {
        if self.machines.state(machine).queued == 0 {
            return None;
        }
        let room = self.machines.admits(machine);
        let state = self.machines.state_mut(machine);
        let task = state.queue.as_mut()?.pop_fitting(&room, |task| self.requests.demand(&self.workload, task))?;
        state.queued -= 1;
        Some(task)
    }

    /// Tells the policy, in file order, which tasks have become ready.
    #[inline]
    pub(super) fn announce_ready(&mut self) {
        let is_plain = self.rules.retries.is_none()
            && !self.pending.has_retries
            && self.requests.sizer.is_none()
            && self.gate.is_none()
            && self.workload.service_count() == 0
            && !self.pending.is_over;
        self.pending.newly_ready.sort_unstable();
        // A move that is turned away adds its task again.
        let mut at = 0;
        while let Some(&task) = self.pending.newly_ready.get(at) {
            at += 1;
            if is_plain || self.prepare(task) {
                self.tasks.set_stage(task, Stage::Ready);
                // A preempted task keeps its estimate, of which it has used a part.
                if is_plain || self.progress(task).preemptions == 0 {
                    self.estimates.guess(&self.workload, task);
                }
                if is_plain
                    || !(self.complete_move(task)
                        || self.gate.is_some() && self.holds_back(task)
                        || self.send_resident(task))
                {
                    self.events.push_back(Event::Ready(task));
                }
            }
        }
        self.pending.newly_ready.clear();
        self.pending.has_retries = false;
    }

    /// Starts the task if it is being moved, unless a machine's queue has taken its room.
    fn complete_move(&mut self, task: TaskId) -> bool {
        let to = self.preempted.moving.take_if(|(moved, _)| *moved == task);
        to.is_some_and(|(_, placement)| self.apply(Decision::Start(task, placement)).is_ok())
    }

    /// Sends the task to its machine, if it is that machine's own load. The policy has no say in this.
    fn send_resident(&mut self, task: TaskId) -> bool {
        if !self.workload.is_resident(task) {
            return false;
        }
        let sent = self.pin(task).map(|machine| self.apply(Decision::Enqueue(task, machine)));
        if !matches!(sent, Some(Ok(()))) {
            self.drop_task(task, Reason::NotOnOwnMachine);
        }
        true
    }

    /// Readies a task for an attempt. Returns false if it is dropped instead.
    fn prepare(&mut self, task: TaskId) -> bool {
        self.requests.narrow(&self.workload, task, None);
        if self.tasks.stage(task) == Stage::Retrying {
            self.tasks.unplace(task);
            if self.suspended_on(task).is_none() && !self.cut_inputs(task) {
                self.drop_task(task, Reason::DataLost);
                return false;
            }
        }
        let misfit = self.requests.misfit(&self.workload, task).cloned();
        if let Some(reason) = misfit.or(self.pending.is_over.then_some(Reason::NeverRoom)) {
            self.drop_task(task, reason);
            return false;
        }
        self.resize(task, None);
        true
    }

    /// Ends a task that has no place. If it has run before, that segment is its last, and it fails as it did then.
    pub(super) fn drop_task(&mut self, task: TaskId, reason: Reason) {
        self.events.push_back(Event::Dropped(task));
        self.evict_suspended(task);
        let Some(mut last) = self.history.earlier.get_mut(&task).and_then(Vec::pop) else {
            return self.give_up(task, reason.into());
        };
        *self.tasks.get_mut(task) = last.state;
        self.tasks.set_staged(task, last.placed);
        self.requests.lowered.set(task, last.lowered);
        if last.failure.reason == Reason::Preempted {
            last.failure.reason = Reason::Abandoned(reason.describe(&self.workload));
        } else if reason == Reason::DataLost {
            // More retries would not have helped, as the earlier reason would say.
            last.failure.reason = Reason::Engine(reason.describe(&self.workload));
        }
        self.give_up(task, last.failure);
    }

    /// Ends the task, and with it all its descendants.
    fn give_up(&mut self, task: TaskId, failure: Failure) {
        let inherited = match failure.reason.state() {
            State::Failed => Reason::AncestorFailed(task),
            _ => Reason::AncestorRejected(task),
        };
        self.close(task, failure);
        let mut stack = vec![task];
        while let Some(parent) = stack.pop() {
            for at in 0..self.workload.children(parent).len() {
                let child = self.workload.children(parent)[at].task;
                if !matches!(self.tasks.stage(child), Stage::Over(_)) {
                    self.events.push_back(Event::Dropped(child));
                    self.close(child, inherited.clone().into());
                    stack.push(child);
                }
            }
        }
    }

    fn close(&mut self, task: TaskId, failure: Failure) {
        self.counts.open -= 1;
        self.counts.live -= usize::from(self.tasks.stage(task) != Stage::Unsubmitted);
        self.tasks.set_stage(task, Stage::Over(failure.reason.state()));
        self.history.failures.insert(task, failure);
        self.forget_inputs(task);
        self.forget_held(task);
        self.unhold_pod(task);
        self.note_recorded(task);
    }
}
