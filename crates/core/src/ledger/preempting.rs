//! Stopping a running task at a policy's wish, and taking it up again.

use std::collections::BTreeSet;

use super::decisions::Checked;
use super::monitor::Load;
use super::{DecisionError, Effect, Ledger};
use crate::history::Failure;
use crate::preemption::{Kept, Progress};
use crate::tasks::Stage;
use crate::{Amounts, Decision, MachineId, Placement, Preemption, Reason, TaskId};

/// How many preemptions there may be while no task arrives or ends, and how many more for each live task.
const PATIENCE: (usize, usize) = (1_000_000, 10_000);

/// One that leaves its task no further than it was counts as so many.
const IN_VAIN: usize = 1000;

#[derive(Clone, Debug, Default)]
pub(super) struct Preempted {
    suspended: BTreeSet<TaskId>,
    /// The task that is being moved, and where to.
    pub(super) moving: Option<(TaskId, Placement)>,
    /// The counts of open and live tasks at the last preemption, and the preemptions since those changed.
    in_a_row: ((usize, usize), usize),
}

impl Ledger {
    /// How far the task had come before its present or next segment.
    #[inline]
    pub fn progress(&self, task: TaskId) -> Progress {
        if self.tasks.get(task).retried { self.history.progress(task) } else { Progress::default() }
    }

    pub(crate) fn earlier_count(&self, task: TaskId) -> usize {
        self.history.earlier(task).len()
    }

    /// Where a suspended task waits.
    #[inline]
    pub(crate) fn suspended_on(&self, task: TaskId) -> Option<&Placement> {
        if self.is_suspended(task) { self.last_placement(task) } else { None }
    }

    #[inline]
    pub(super) fn is_suspended(&self, task: TaskId) -> bool {
        !self.preempted.suspended.is_empty() && self.preempted.suspended.contains(&task)
    }

    /// Whether the task could be preempted once it runs.
    #[inline]
    pub(crate) fn is_preemptible(&self, task: TaskId) -> bool {
        self.workload.is_preemptible(task)
            && !self.workload.is_endless(task)
            && !self.workload.is_service(task)
            && self.rules_allow_preempting(task)
    }

    pub(crate) fn suspended(&self) -> impl Iterator<Item = TaskId> {
        self.preempted.suspended.iter().copied()
    }

    fn last_placement(&self, task: TaskId) -> Option<&Placement> {
        self.tasks.placement_of(&self.history.earlier(task).last()?.state)
    }

    /// The seconds for which the task holds its request before it goes on.
    #[inline]
    pub(crate) fn restore_time(&self, task: TaskId) -> f64 {
        let progress = self.progress(task);
        if progress.part > 0.0 && progress.kept == Kept::Stored { self.rules.interruptions.resume_cost } else { 0.0 }
    }

    /// Why the task cannot be preempted now, if so.
    #[inline]
    pub(crate) fn bar_to_preemption(&self, task: TaskId) -> Option<&'static str> {
        let is_up = |machine| self.machines.state(machine).up;
        match self.rules.interruptions.preemption {
            Preemption::None => Some("the cluster allows no preemption; give --preemption"),
            _ if self.tasks.stage(task) != Stage::Running => Some("it is not running"),
            _ if !self.is_preemptible(task) => Some("it is not preemptible"),
            Preemption::Suspend if self.placement(task).is_some_and(|on| !on.machines().all(is_up)) => {
                Some("it could not resume on a machine that has left")
            }
            _ => None,
        }
    }

    /// Has the driver stop the task, which then starts at once on the machines that it is moved `to`, if any.
    pub(super) fn preempt(&mut self, task: TaskId, to: Option<Placement>) -> Checked {
        if task.index() >= self.workload.count() {
            return Err(DecisionError::Unknown.into());
        }
        let stays = to.is_some() && self.rules.interruptions.preemption == Preemption::Suspend;
        let name = || self.workload.name(task).to_owned();
        if let Some(why) = self.bar_to_preemption(task).or(stays.then_some("a suspended task keeps its machines")) {
            let did = if to.is_some() { "moved" } else { "preempted" };
            return Err(DecisionError::NotPreemptible { did, task: name(), why }.into());
        }
        if self.preempted.in_a_row.0 == self.counts.both()
            && self.preempted.in_a_row.1 > PATIENCE.0 + PATIENCE.1 * self.counts.live
        {
            return Err(DecisionError::Circle { task: name() }.into());
        }
        to.iter().try_for_each(|placement| self.check_room(task, placement))?;
        self.preempted.moving = to.map(|placement| (task, placement));
        self.effects.push_back(Effect::Preempt(task));
        Ok(())
    }

    /// The driver has stopped the task, which had done the part `done` of its work since it last started.
    pub(super) fn take_preempted(&mut self, task: TaskId, done: f64) {
        let (before, reached) = (self.progress(task), self.reached(task, done));
        let reached = Progress { preemptions: reached.preemptions + 1, ..reached };
        let after = match self.rules.interruptions.preemption {
            Preemption::Suspend => Progress { kept: Kept::Suspended, ..reached },
            Preemption::Checkpoint => Progress { saved: reached.part, ..reached },
            _ => reached.rolled_back(),
        };
        let (counts, so_far) = self.preempted.in_a_row;
        let so_far = if counts == self.counts.both() { so_far } else { 0 };
        self.preempted.in_a_row = (self.counts.both(), so_far + if after.part > before.part { 1 } else { IN_VAIN });
        if after.kept == Kept::Suspended
            && let Some(placement) = self.placement(task).cloned()
        {
            self.preempted.suspended.insert(task);
            self.retain(task, &placement, true);
        }
        self.vacate(task);
        self.history.last_end = Some(self.now);
        self.shelve(task, Failure { reason: Reason::Preempted, work_done: Some(done) }, after);
    }

    /// The progress of a running task that has done the part `done` of its work since it last started.
    pub(super) fn reached(&self, task: TaskId, done: f64) -> Progress {
        let across = |placement: &Placement| self.run_times.across(&self.workload, &self.cluster, task, placement);
        let (seconds, alone) = (self.now - self.tasks.get(task).start, self.placement(task).map_or(0.0, across));
        self.progress(task).advanced(seconds, done, alone, self.rules.interruptions.checkpoint_period)
    }

    /// What a task on `placement` holds on each machine while it is suspended.
    pub(crate) fn retained(&self, task: TaskId, placement: &Placement) -> Vec<(MachineId, Amounts)> {
        let rest = |(machine, share): (_, Amounts)| (machine, share.less(&Preemption::Suspend.frees(&share)));
        self.demand(task).shares(placement).map(rest).collect()
    }

    /// Books that, or gives it back.
    fn retain(&mut self, task: TaskId, placement: &Placement, holds: bool) {
        for (machine, share) in self.retained(task, placement) {
            self.machines.retain(machine, share, holds);
            self.note_retained(machine, share, holds);
        }
    }

    /// Starts a ready task where it last ran.
    pub(super) fn resume(&mut self, task: TaskId) -> Checked {
        self.check_ready(task)?;
        let never_ran = || DecisionError::NeverRan { task: self.workload.name(task).to_owned() };
        let placement = self.last_placement(task).ok_or_else(never_ran)?.clone();
        self.apply(Decision::Start(task, placement))
    }

    /// Whether a suspended task can have again what it gave up.
    pub(crate) fn has_room_to_resume(&self, task: TaskId, placement: &Placement) -> bool {
        let has_room = |(machine, share)| self.machines.room(machine).covers(&Preemption::Suspend.frees(&share));
        self.demand(task).shares(placement).all(has_room)
    }

    /// Starts a suspended task, which must be on its own machines.
    pub(super) fn start_suspended(&mut self, task: TaskId, placement: &Placement) -> Checked {
        self.check_ready(task)?;
        if self.suspended_on(task) != Some(placement) {
            return Err(DecisionError::Suspended { task: self.workload.name(task).to_owned() }.into());
        }
        for (machine, share) in self.demand(task).shares(placement) {
            let wanted = Preemption::Suspend.frees(&share);
            if !self.machines.can_start(machine, &wanted) {
                return Err(self.shortage(task, machine, &wanted));
            }
        }
        self.preempted.suspended.remove(&task);
        self.retain(task, placement, false);
        self.history.change_progress(task, |progress| Progress { kept: Kept::Resumed, ..progress });
        match placement.single() {
            Some(machine) => {
                self.tasks.set_machine(task, machine);
                self.index_on(task, machine);
                self.note(task, Load::RequestBegins);
                self.start_whole(task, machine, false);
            }
            None => self.start_split(task, placement.clone()),
        }
        Ok(())
    }

    /// If the task is suspended, it gives up its machines, and what it had not saved.
    pub(super) fn evict_suspended(&mut self, task: TaskId) {
        let Some(placement) = self.suspended_on(task).cloned() else { return };
        self.preempted.suspended.remove(&task);
        self.retain(task, &placement, false);
        self.history.change_progress(task, Progress::rolled_back);
        self.count(task, false);
        self.give_back_places(task, &placement);
        placement.machines().for_each(|machine| self.note_freed(machine));
    }

    /// A machine that goes down cannot resume the tasks that are suspended on it.
    pub(super) fn evict_all_suspended(&mut self, machine: MachineId) {
        if self.machines.state(machine).suspended > 0 {
            let is_here =
                |&task: &TaskId| self.suspended_on(task).is_some_and(|on| on.machines().any(|at| at == machine));
            Vec::from_iter(self.suspended().filter(is_here)).into_iter().for_each(|task| self.evict_suspended(task));
        }
    }
}
