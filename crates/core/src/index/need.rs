//! What a waiting task needs, and the least needs among many.

use crate::{Amounts, steps};

/// The most needs in a front. Past that, some are taken together, and so a search may look where there is nothing.
const MOST_IN_FRONT: usize = 64;

/// What a task needs; or no more than each of some tasks does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Need {
    /// The total request.
    pub amounts: Amounts,
    /// The estimated work.
    pub estimate: f64,
    /// A figure of the policy's own, of which less is easier to meet.
    pub extra: f64,
}

impl Need {
    const UNMEETABLE: Self = Self { amounts: Amounts::EVERYTHING, estimate: f64::INFINITY, extra: f64::INFINITY };

    #[inline]
    fn least(&self, other: &Self) -> Self {
        let less = |a: f64, b: f64| if b < a { b } else { a };
        let (estimate, extra) = (less(self.estimate, other.estimate), less(self.extra, other.extra));
        Self { amounts: self.amounts.least(&other.amounts), estimate, extra }
    }

    /// Whether it is met wherever `other` is.
    #[inline]
    pub fn is_within(&self, other: &Self) -> bool {
        self.estimate <= other.estimate && self.extra <= other.extra && other.amounts.covers(&self.amounts)
    }
}

/// Of some needs, those that no other is within: their Pareto front. If none of these can be met, none at all can.
///
/// The least of each figure alone says little. Among many tasks one is small and another is short, though none is both.
#[derive(Clone, Debug)]
pub(super) struct Front {
    least: Need,
    needs: Vec<Need>,
}

impl Default for Front {
    fn default() -> Self {
        Self { least: Need::UNMEETABLE, needs: Vec::new() }
    }
}

impl Front {
    pub(super) fn needs(&self) -> &[Need] {
        &self.needs
    }

    pub(super) fn clear(&mut self) {
        self.least = Need::UNMEETABLE;
        self.needs.clear();
    }

    #[inline]
    pub(super) fn add(&mut self, need: &Need) {
        match self.needs.iter().inspect(|_| steps::count(1)).position(|own| own.is_within(need)) {
            // One that is within many moves forward, where it is met sooner.
            Some(at @ 1..) => self.needs.swap(at, at / 2),
            Some(_) => {}
            None => self.admit(*need),
        }
    }

    fn admit(&mut self, mut need: Need) {
        if self.needs.len() == MOST_IN_FRONT {
            need = need.least(&self.needs[MOST_IN_FRONT - 1]);
        }
        self.needs.retain(|own| !need.is_within(own));
        self.needs.push(need);
        self.least = self.least.least(&need);
    }

    /// Whether any is `possible`, which if false must be so for all larger needs.
    #[inline]
    pub(super) fn any(&self, mut possible: impl FnMut(&Need) -> bool) -> bool {
        (self.needs.len() < 3 || possible(&self.least)) && self.needs.iter().any(possible)
    }
}
