//! The sets of machines that the constraints of one run come to.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use crate::MachineId;
use crate::text::Distinct;

/// The machines that a task may use. In one run, equal sets are equal scopes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope(u32);

impl Scope {
    /// All machines.
    pub const ANYWHERE: Self = Self(0);

    /// Scopes are numbered from 0.
    #[inline]
    pub(crate) fn number(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub(crate) fn with_number(number: usize) -> Self {
        Self(number as u32)
    }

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
    /// The machines for which `chosen`, which has a value for each in file order, is true.
    pub fn of(chosen: impl ExactSizeIterator<Item = bool>) -> Self {
        let mut bits = vec![0u64; chosen.len().div_ceil(64)];
        chosen.enumerate().for_each(|(at, chosen)| bits[at / 64] |= u64::from(chosen) << (at % 64));
        Self(bits.into())
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.iter().map(|bits| bits.count_ones() as usize).sum()
    }

    /// Whether the machine is among them.
    #[inline]
    pub fn contains(&self, machine: MachineId) -> bool {
        self.0[machine.index() / 64] >> (machine.index() % 64) & 1 == 1
    }
}

/// The members of each scope.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scopes {
    /// Clones share it, so that an index also knows the scopes that came after it.
    all: Arc<Mutex<Distinct<Members>>>,
    /// Its beginning, which can be read without the lock.
    known: Vec<Members>,
}

impl Scopes {
    /// The scope of these `members` of a cluster of so many `machines`.
    pub(crate) fn intern(&mut self, members: Members, machines: usize) -> Scope {
        if members.count() == machines {
            return Scope::ANYWHERE;
        }
        let mut all = self.all.lock().unwrap_or_else(PoisonError::into_inner);
        let scope = Scope(1 + all.intern(&members));
        self.known.extend_from_slice(&all.values[self.known.len()..]);
        scope
    }

    /// `None` is all machines.
    pub(crate) fn members(&self, scope: Scope) -> Option<Members> {
        scope.position().map(|at| self.all.lock().unwrap_or_else(PoisonError::into_inner).values[at].clone())
    }

    /// Sets a bit for each of the scopes with these `numbers` that has the machine.
    pub(crate) fn mark_those_with(&self, machine: MachineId, numbers: Range<usize>, bits: &mut Vec<u64>) {
        let all = self.all.lock().unwrap_or_else(PoisonError::into_inner);
        bits.resize(numbers.end.div_ceil(64), 0);
        for number in numbers {
            let has = Scope::with_number(number).position().is_none_or(|at| all.values[at].contains(machine));
            bits[number / 64] |= u64::from(has) << (number % 64);
        }
    }

    /// Only for a scope that this value, or the one that it was cloned from, has given out.
    #[inline]
    pub(crate) fn allows(&self, scope: Scope, machine: MachineId) -> bool {
        scope.position().is_none_or(|at| self.known[at].contains(machine))
    }
}
