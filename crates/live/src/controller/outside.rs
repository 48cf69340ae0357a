//! What others do to the machines, and how much of that the policy is shown.
//!
//! The policy first sees each machine without what others have of it, and so places tasks where there is room now. An
//! engine with a queue of its own gives room only to those that wait in it. So while tasks are left over, the policy sees
//! the whole cluster as free: what it starts then joins that queue, in its order.

use loadloom_core::{Amounts, Input, MachineId, Resource};

use super::Controller;

/// What others do to a machine.
#[derive(Clone, Copy, Default)]
pub(super) struct Outside {
    pub(super) closed: bool,
    pub(super) taken: Amounts,
    pub(super) load: Option<Amounts>,
}

impl Outside {
    fn is_in_the_way(&self) -> bool {
        self.closed || self.taken != Amounts::ZERO
    }
}

impl Controller<'_> {
    /// Whether others keep a machine from us, or keep it busy.
    pub(super) fn is_hindered(&self) -> bool {
        self.cluster.ids().zip(&self.outside).any(|(machine, outside)| {
            let half = self.cluster.spec(machine).capacity[Resource::Cores] / 2;
            outside.is_in_the_way() && !self.queueing || outside.load.is_some_and(|load| load[Resource::Cores] > half)
        })
    }

    pub(super) fn change_outside(&mut self, machine: MachineId, change: impl FnOnce(&mut Outside)) {
        change(&mut self.outside[machine.index()]);
        if !self.queueing {
            self.resize(machine, self.outside[machine.index()]);
        }
    }

    /// To the policy, the machine leaves and comes back with what others have left of it. Its tasks run on, and those
    /// in its queue are placed anew.
    fn resize(&mut self, machine: MachineId, Outside { closed, taken, .. }: Outside) {
        self.handle(Input::ForeignLoad(machine, taken));
        self.handle(Input::Down { machine, failed: false, for_good: false });
        if !closed {
            self.handle(Input::Up(machine, taken));
        }
    }

    /// Hides the others if tasks are left over, and shows them again once none is. Returns whether it has hidden them.
    pub(super) fn review_queueing(&mut self) -> bool {
        let matters =
            self.queueing || self.journal.backend.has_queue() && self.outside.iter().any(Outside::is_in_the_way);
        if !matters || self.queueing == self.ledger.has_waiting_tasks() {
            return false;
        }
        self.queueing = !self.queueing;
        for machine in self.cluster.ids() {
            let outside = self.outside[machine.index()];
            if outside.is_in_the_way() {
                self.resize(machine, if self.queueing { Outside::default() } else { outside });
            }
        }
        self.queueing
    }
}
