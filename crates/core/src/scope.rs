//! The sets of machines that the constraints of one run come to.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use crate::text::Distinct;
use crate::{Cluster, MachineId};

/// The machines that a task may use. In one run, equal sets are equal scopes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope(u32);

impl Scope {
    /// All machines.
    pub const ANYWHERE: Self = Self(0);

    /// The position among the scopes that leave some machine out.
    #[inline]
    pub(crate) fn position(self) -> Option<usize> {
        (self.0 as usize).checked_sub(1)
    }
}

/// A bit for each machine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Members(Arc<[u64]>);

impl Members {
    /// Whether the machine is among them.
    #[inline]
    pub fn contains(&self, machine: MachineId) -> bool {
        self.0[machine.index() / 64] >> (machine.index() % 64) & 1 == 1
    }
}

/// The members of each scope. Clones share them, so that an index also knows the scopes that came after it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scopes(Rc<RefCell<Distinct<Members>>>);

impl Scopes {
    /// The scope of the machines that are `allowed`.
    pub(crate) fn intern(&self, cluster: &Cluster, mut allowed: impl FnMut(MachineId) -> bool) -> Scope {
        let (mut bits, mut count) = (vec![0u64; cluster.count().div_ceil(64)], 0);
        for machine in cluster.ids().filter(|&machine| allowed(machine)) {
            bits[machine.index() / 64] |= 1 << (machine.index() % 64);
            count += 1;
        }
        if count == cluster.count() {
            return Scope::ANYWHERE;
        }
        Scope(1 + self.0.borrow_mut().intern(Members(bits.into())))
    }

    /// `None` is all machines.
    pub(crate) fn members(&self, scope: Scope) -> Option<Members> {
        scope.position().map(|at| self.0.borrow().values[at].clone())
    }

    #[inline]
    pub(crate) fn allows(&self, scope: Scope, machine: MachineId) -> bool {
        scope.position().is_none_or(|at| self.has_member(at, machine))
    }

    #[inline(never)]
    fn has_member(&self, at: usize, machine: MachineId) -> bool {
        self.0.borrow().values[at].contains(machine)
    }
}
