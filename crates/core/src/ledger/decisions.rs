//! Checks a policy's decisions, and applies those that are possible. Nothing changes until all checks have passed.

use super::monitor::Load;
use super::{DecisionError, Effect, Ledger};
use crate::tasks::Stage;
use crate::{Amounts, Decision, Event, MachineId, Placement, PowerState, Reason, Sharing, Span, TaskId};

pub(super) type Checked = Result<(), Box<DecisionError>>;

impl Ledger {
    /// Applies a decision. After an error the ledger is as it was.
    #[inline]
    pub fn apply(&mut self, decision: Decision) -> Checked {
        match decision {
            Decision::Start(task, placement) if self.suspended_on(task).is_some() => {
                self.start_suspended(task, &placement)
            }
            Decision::Start(task, placement) if self.is_pod(task) => self.steer(task, placement.first()),
            Decision::Start(task, placement) => match placement.single() {
                Some(machine) => self.send(task, machine, false),
                None => {
                    self.check_ready(task)?;
                    self.check_split(task, &placement)?;
                    if self.turns_away(task, &placement) {
                        self.take_back(task)
                    } else {
                        self.start_split(task, placement)
                    }
                    Ok(())
                }
            },
            Decision::Enqueue(task, _) if self.suspended_on(task).is_some() => {
                Err(DecisionError::Suspended { task: self.workload.name(task).to_owned() }.into())
            }
            Decision::Enqueue(task, machine) if self.is_pod(task) => self.steer(task, machine),
            Decision::Enqueue(task, machine) => self.send(task, machine, true),
            Decision::Preempt(task) => self.preempt(task, None),
            Decision::Resume(task) => self.resume(task),
            Decision::Move(task, placement) => self.preempt(task, Some(placement)),
            Decision::Prefetch(task, machine) => self.prefetch(task, machine),
            Decision::Reject(task, reason) => {
                self.check_ready(task).map(|()| self.drop_task(task, Reason::Policy(reason)))
            }
            Decision::WakeAt(time) if time > self.now && time.is_finite() => {
                self.effects.push_back(Effect::Wake(time));
                Ok(())
            }
            Decision::WakeAt(time) => Err(DecisionError::BadWake { time, now: self.now }.into()),
            Decision::SetSharing(machine, sharing) => self.set_sharing(machine, sharing),
            Decision::PowerOff(machine) => self.set_power(machine, false),
            Decision::PowerOn(machine) => self.set_power(machine, true),
            Decision::Rent(machine) => self.rent(machine),
            Decision::Release(machine) => self.release_machine(machine),
            Decision::Migrate(vm, host) => self.migrate(vm, host),
            Decision::PowerOffHost(host) => self.set_host_power(host, false),
            Decision::PowerOnHost(host) => self.set_host_power(host, true),
            Decision::SetLevel(machine, level) => {
                self.check_machine(machine).and_then(|()| self.choose_level(machine, level, false))
            }
            Decision::SetHostLevel(host, level) => {
                self.check_host(host)?;
                self.choose_level(MachineId::from_index(host.index()), level, true)
            }
        }
    }

    #[inline]
    fn is_pod(&self, task: TaskId) -> bool {
        self.pods.is_some() && self.workload.pod(task).is_some()
    }

    #[inline]
    pub(super) fn check_ready(&self, task: TaskId) -> Checked {
        let ready = task.index() < self.workload.count() && self.tasks.stage(task) == Stage::Ready;
        if ready { Ok(()) } else { Err(self.not_ready(task)) }
    }

    #[inline]
    pub(super) fn check_machine(&self, machine: MachineId) -> Checked {
        if machine.index() < self.cluster.count() { Ok(()) } else { Err(DecisionError::Unknown.into()) }
    }

    /// Starts the whole task on `machine`, or else puts it in the queue there if it `may_wait`.
    #[inline]
    pub(super) fn send(&mut self, task: TaskId, machine: MachineId, may_wait: bool) -> Checked {
        self.check_ready(task)?;
        let fits = self.check_whole(task, machine, may_wait)?;
        if self.gate.is_some() && fits && self.turns_away(task, &machine.into()) {
            self.take_back(task);
            return Ok(());
        }
        if !fits && self.bar_to_renting(machine).is_none() {
            self.begin_lease(machine);
        }
        if self.pods.is_some() {
            self.seat(task, machine);
        }
        self.tasks.set_machine(task, machine);
        self.index_on(task, machine);
        self.note(task, Load::RequestBegins);
        let awaits_data = self.fetch(task, machine);
        if awaits_data && may_wait {
            self.machines.state_mut(machine).inbound += 1;
            self.tasks.set_stage(task, Stage::Inbound);
        } else if fits {
            self.start_whole(task, machine, awaits_data);
        } else {
            self.queue(task, machine);
        }
        Ok(())
    }

    /// Returns whether the whole task can start on `machine` now, which it must unless it `may_wait`.
    #[inline(always)]
    fn check_whole(&self, task: TaskId, machine: MachineId, may_wait: bool) -> Result<bool, Box<DecisionError>> {
        self.check_machine(machine)?;
        let demand = self.demand(task);
        if !demand.may_be_whole() {
            return Err(self.wrong_spread(task));
        }
        if !self.machines.scopes.allows(demand.scope, machine) {
            self.check_own_scope(task, machine)?;
        }
        let fits = self.machines.can_start(machine, &demand.total);
        if !(fits || may_wait && self.can_wait(machine, &demand.total)) {
            return Err(self.shortage(task, machine, &demand.total));
        }
        Ok(fits)
    }

    /// A machine that only a reservation rules out is no fault, since a policy may have planned for it before.
    fn check_own_scope(&self, task: TaskId, machine: MachineId) -> Checked {
        let is_allowed = self.machines.scopes.allows(self.requests.own_scope(&self.workload, task), machine);
        if is_allowed { Ok(()) } else { Err(self.not_allowed(task, machine)) }
    }

    /// Checks that the task could start on `placement` now.
    pub(super) fn check_room(&self, task: TaskId, placement: &Placement) -> Checked {
        let whole = |machine| self.check_whole(task, machine, false).map(drop);
        placement.single().map_or_else(|| self.check_split(task, placement), whole)
    }

    /// Whether a request that has no room on the machine now may wait there.
    #[inline(always)]
    fn can_wait(&self, machine: MachineId, request: &Amounts) -> bool {
        let state = self.machines.state(machine);
        self.machines.capacity_when_up(machine).covers(request)
            && (state.sharing == Sharing::Space || request.plus(&state.held).is_countable())
    }

    fn prefetch(&mut self, task: TaskId, machine: MachineId) -> Checked {
        let unplaced = |stage| matches!(stage, Stage::Unsubmitted | Stage::AwaitingParents | Stage::Ready);
        if task.index() >= self.workload.count() || !unplaced(self.tasks.stage(task)) {
            return Err(self.not_ready(task));
        }
        self.check_machine(machine)?;
        let exists = self.rented_type(machine).is_none() || self.lease_number(machine).is_some();
        let has_input_to_come = self.tasks.stage(task) == Stage::Unsubmitted && self.workload.input_size(task) > 0.0;
        if exists && !has_input_to_come && self.suspended_on(task).is_none() {
            self.fetch(task, machine);
        }
        Ok(())
    }

    /// For a task whose data is on `machine`.
    pub(super) fn start_or_queue(&mut self, task: TaskId, machine: MachineId) {
        if self.machines.can_start(machine, &self.demand(task).total) {
            return self.start_waiting(task, machine);
        }
        self.queue(task, machine);
        self.events.push_back(Event::Queued(task));
    }

    /// Starts a task that has waited on its machine and now has room there, unless the cluster's rules forbid it.
    #[inline(always)]
    pub(super) fn start_waiting(&mut self, task: TaskId, machine: MachineId) {
        if self.gate.is_some() && self.turns_away(task, &machine.into()) {
            return self.unsend(task);
        }
        self.start_whole(task, machine, false);
    }

    fn queue(&mut self, task: TaskId, machine: MachineId) {
        let state = self.machines.state_mut(machine);
        state.queue.get_or_insert_default().push(task, self.requests.demand(&self.workload, task));
        state.queued += 1;
        self.tasks.set_stage(task, Stage::Queued);
    }

    /// Starts a task on its machine, which is known to admit it.
    #[inline(always)]
    pub(super) fn start_whole(&mut self, task: TaskId, machine: MachineId, awaits_data: bool) {
        self.note(task, Load::RequestEnds);
        self.count(task, true);
        self.resize(task, Some(machine));
        let (time_shared, awaits_boot) = self.take(task, machine, self.demand(task).total);
        self.mark_started(task, time_shared, awaits_data || awaits_boot);
    }

    fn check_split(&self, task: TaskId, placement: &Placement) -> Checked {
        let (demand, (_, parts)) = (self.demand(task), placement.layout());
        let even = parts.iter().all(|part| part.slices <= demand.per_machine());
        if demand.span == Span::One || !even || parts.iter().map(|part| part.slices).sum::<u32>() != demand.slices {
            return Err(self.wrong_spread(task));
        }
        demand.shares(placement).try_for_each(|(machine, share)| {
            self.check_machine(machine)?;
            self.check_own_scope(task, machine)?;
            if self.machines.can_start(machine, &share) { Ok(()) } else { Err(self.shortage(task, machine, &share)) }
        })
    }

    pub(super) fn start_split(&mut self, task: TaskId, placement: Placement) {
        self.count(task, true);
        let (demand, mut time_shared, mut must_wait) = (*self.demand(task), false, false);
        for (machine, share) in demand.shares(&placement) {
            self.index_on(task, machine);
            let (shared, awaits_boot) = self.take(task, machine, share);
            (time_shared, must_wait) = (time_shared || shared, must_wait || awaits_boot);
        }
        must_wait |= self.fetch(task, placement.first());
        self.tasks.set_split(task, placement);
        self.note(task, Load::RequestBegins);
        self.note(task, Load::RequestEnds);
        self.mark_started(task, time_shared, must_wait);
    }

    /// Books a share, and says whether the machine is time-shared, and whether the task must wait for it to boot.
    #[inline(always)]
    fn take(&mut self, task: TaskId, machine: MachineId, share: Amounts) -> (bool, bool) {
        self.machines.take(machine, share);
        if self.cards.is_some() {
            self.take_card(task, machine, &share);
        }
        let state = self.machines.state(machine);
        (state.sharing == Sharing::Time, state.power != PowerState::On && self.power_on(machine, Some(task)))
    }

    #[inline(always)]
    fn mark_started(&mut self, task: TaskId, time_shared: bool, must_wait: bool) {
        let restore_time = self.restore_time(task);
        if restore_time > 0.0 {
            self.effects.push_back(Effect::Restore(task, self.now + restore_time));
        }
        let state = self.tasks.get_mut(task);
        (state.stage, state.start, state.time_shared) = (Stage::Running, self.now, time_shared);
        if must_wait || restore_time > 0.0 {
            state.stage = Stage::Staging;
            self.tasks.set_staged(task, self.now);
        } else {
            self.effects.push_back(Effect::Run(task));
        }
        if !self.steps.is_empty() {
            self.enter_step(task, self.workload.step_at(task, self.progress(task).part));
        }
        self.note(task, Load::UseBegins);
        self.note_availability(task, true);
        self.events.push_back(Event::Started(task));
    }

    fn set_power(&mut self, machine: MachineId, on: bool) -> Checked {
        self.check_machine(machine)?;
        let (state, name) = (self.machines.state(machine), || self.cluster.name(machine).to_owned());
        if !state.up {
            return Err(DecisionError::Down { machine: name() }.into());
        }
        match (on, state.power) {
            (true, _) => _ = self.power_on(machine, None),
            (false, PowerState::Off) => {}
            (false, PowerState::On) if state.is_idle() => self.power_off(machine),
            (false, _) => return Err(DecisionError::Busy { machine: name() }.into()),
        }
        Ok(())
    }

    fn set_sharing(&mut self, machine: MachineId, sharing: Sharing) -> Checked {
        self.check_machine(machine)?;
        let state = self.machines.state(machine);
        let why = if state.sharing == sharing {
            return Ok(());
        } else if !self.cluster.spec(machine).switchable {
            "the cluster does not mark `either`"
        } else if !state.is_idle() {
            "is not idle"
        } else {
            self.machines.set_mode(machine, sharing, state.up);
            self.note_capacity(machine);
            self.history.switches.entry(machine).or_default().push((self.now, sharing));
            return Ok(());
        };
        Err(DecisionError::FixedSharing { machine: self.cluster.name(machine).to_owned(), why }.into())
    }
}
