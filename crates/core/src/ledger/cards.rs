//! GPUs as cards. A task takes whole cards, and what is left of its request from one card, which it may share.
//!
//! What is left of shared cards cannot be added up. So a machine's room is its untouched cards and the largest such
//! remainder, and the other remainders count as held. With two cards that each have 0.4 left, the room is 0.4.

use foldhash::HashMap;

use super::Ledger;
use crate::{Amounts, MachineId, Resource, TaskId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Cards {
    /// By machine: how much is in use of each card that is shared. Zero is a card that was.
    shared: HashMap<MachineId, Vec<u64>>,
    /// The position among those of the card that has each task's part, and the size of the part.
    parts: HashMap<(TaskId, MachineId), (usize, u64)>,
}

fn remainders(shared: &[u64]) -> impl Iterator<Item = u64> {
    shared.iter().filter(|&&used| used > 0).map(|used| Amounts::ONE - used)
}

/// The remainders but for the largest.
fn hidden(shared: &[u64]) -> u64 {
    remainders(shared).sum::<u64>() - remainders(shared).max().unwrap_or(0)
}

impl Ledger {
    /// What is left of each card of the machine that is partly in use.
    pub(crate) fn card_remainders(&self, machine: MachineId) -> impl Iterator<Item = u64> {
        remainders(self.cards.as_ref().and_then(|cards| cards.shared.get(&machine)).map_or(&[], Vec::as_slice))
    }

    /// Puts the part of a card that `share` has, if any, on the fullest that has room. A suspended task has kept its own.
    #[inline(never)]
    pub(super) fn take_card(&mut self, task: TaskId, machine: MachineId, share: &Amounts) {
        let part = share[Resource::Gpus] % Amounts::ONE;
        let Some(Cards { shared, parts }) = self.cards.as_deref_mut().filter(|_| part > 0) else { return };
        // A machine may have a part of a card itself.
        let own = self.machines.capacity_when_up(machine)[Resource::Gpus] % Amounts::ONE;
        let shared = shared.entry(machine).or_insert_with(|| Vec::from_iter((own > 0).then(|| Amounts::ONE - own)));
        let before = hidden(shared);
        let &mut (card, _) = parts.entry((task, machine)).or_insert_with(|| {
            let roomy = (0..shared.len()).filter(|&card| shared[card] + part <= Amounts::ONE);
            let card = roomy.rev().max_by_key(|&card| shared[card]).unwrap_or(shared.len());
            shared.resize(shared.len().max(card + 1), 0);
            shared[card] += part;
            (card, part)
        });
        self.machines.hide_gpus(machine, before, hidden(shared));
        self.history.cards.insert((task, self.history.earlier(task).len(), machine), card);
    }

    /// Undoes that, unless the task is suspended.
    #[inline(never)]
    pub(super) fn give_back_card(&mut self, task: TaskId, machine: MachineId) {
        if !self.is_suspended(task)
            && let Some(Cards { shared, parts }) = self.cards.as_deref_mut()
            && let (Some((card, part)), Some(shared)) = (parts.remove(&(task, machine)), shared.get_mut(&machine))
        {
            let before = hidden(shared);
            shared[card] -= part;
            self.machines.hide_gpus(machine, before, hidden(shared));
        }
    }
}
