//! Cores, memory, I/O and GPUs, counted in integers so that taking and giving back never drifts.

use std::ops::{AddAssign, Index, IndexMut, SubAssign};

/// Something that a machine has and a task asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Resource {
    /// Processor cores; fractions are allowed.
    Cores,
    /// Memory, in MiB.
    Memory,
    /// I/O, in MiB/s.
    Io,
    /// GPUs; fractions are allowed.
    Gpus,
}

/// Ticks per core, MiB, MiB/s and GPU.
const TICKS: [f64; 4] = [1e9, 1e6, 1e6, 1e9];

/// The most ticks that input may state.
const MAX_TICKS: f64 = 1e18;

/// An amount of each resource, in ticks. None is above [`Amounts::UNLIMITED`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amounts(pub [u64; 4]);

impl Amounts {
    /// The resources, in the order of the array.
    pub const RESOURCES: [Resource; 4] = [Resource::Cores, Resource::Memory, Resource::Io, Resource::Gpus];
    /// Nothing of anything.
    pub const ZERO: Self = Self([0; 4]);
    /// The capacity of a resource that has no limit.
    pub const UNLIMITED: u64 = i64::MAX as u64;
    /// No limit on anything.
    pub const EVERYTHING: Self = Self([Self::UNLIMITED; 4]);
    /// The ticks in one core or one GPU.
    pub const ONE: u64 = 1_000_000_000;

    /// The largest value that input may state for `resource`.
    pub fn limit(resource: Resource) -> f64 {
        MAX_TICKS / TICKS[resource as usize]
    }

    /// Converts to ticks. Decimal values are exact; others round down, so that three thirds still fit in one.
    /// A positive value never becomes zero.
    #[inline]
    pub fn ticks(resource: Resource, value: f64) -> u64 {
        let exact = value * TICKS[resource as usize];
        let nearest = (exact + 0.5) as i64;
        let ticks = if nearest as f64 - exact <= exact * 4.0 * f64::EPSILON { nearest } else { exact as i64 };
        ticks.max(i64::from(value > 0.0)) as u64
    }

    /// Converts from ticks.
    #[inline]
    pub fn value(resource: Resource, ticks: u64) -> f64 {
        if ticks == Self::UNLIMITED { f64::INFINITY } else { ticks as i64 as f64 / TICKS[resource as usize] }
    }

    /// The amount of `resource` in its own unit.
    #[inline]
    pub fn get(&self, resource: Resource) -> f64 {
        Self::value(resource, self[resource])
    }

    /// An amount in words, such as "16 cores".
    pub fn describe(resource: Resource, value: f64) -> String {
        let unit = match resource {
            Resource::Cores if value == 1.0 => "core",
            Resource::Cores => "cores",
            Resource::Memory => "MiB of memory",
            Resource::Io => "MiB/s of I/O",
            Resource::Gpus if value == 1.0 => "GPU",
            Resource::Gpus => "GPUs",
        };
        format!("{value} {unit}")
    }

    /// Whether there is enough here of everything in `request`.
    #[inline]
    pub fn covers(&self, request: &Self) -> bool {
        // The top bit is free, so a difference has it set exactly where there is too little.
        self.zip(request, u64::wrapping_sub).is_countable()
    }

    /// Whether no amount has gone past [`Self::UNLIMITED`].
    #[inline]
    pub(crate) fn is_countable(&self) -> bool {
        self.0.iter().fold(0, |bits, ticks| bits | ticks) <= Self::UNLIMITED
    }

    /// The first resource of which there is less here than in `request`.
    pub fn shortage(&self, request: &Self) -> Option<Resource> {
        Self::RESOURCES.into_iter().find(|&resource| self[resource] < request[resource])
    }

    /// How many times `slice` fits here.
    #[inline]
    pub fn quotient(&self, slice: &Self) -> u64 {
        self.0.iter().zip(&slice.0).filter_map(|(have, &want)| have.checked_div(want)).min().unwrap_or(u64::MAX)
    }

    /// Combines two amounts resource by resource.
    #[inline]
    pub fn zip(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|i| combine(self.0[i], other.0[i])))
    }

    /// `count` of these.
    #[inline]
    pub fn times(&self, count: u32) -> Self {
        Self(self.0.map(|ticks| ticks * u64::from(count)))
    }

    /// What is left after taking `other`, never below zero.
    #[inline]
    pub fn less(&self, other: &Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }
}

impl Index<Resource> for Amounts {
    type Output = u64;

    #[inline]
    fn index(&self, resource: Resource) -> &u64 {
        &self.0[resource as usize]
    }
}

impl IndexMut<Resource> for Amounts {
    #[inline]
    fn index_mut(&mut self, resource: Resource) -> &mut u64 {
        &mut self.0[resource as usize]
    }
}

impl AddAssign for Amounts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = self.zip(&other, |a, b| a + b);
    }
}

impl SubAssign for Amounts {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = self.zip(&other, |a, b| a - b);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimal_fractions_add_up_exactly() {
        for resource in Amounts::RESOURCES {
            let thousandth = Amounts::ticks(resource, 0.001);
            for n in 1..20_000 {
                assert_eq!(Amounts::ticks(resource, n as f64 / 1000.0), n * thousandth);
            }
        }
    }

    #[test]
    fn repeating_fractions_still_fit() {
        assert!(3 * Amounts::ticks(Resource::Cores, 2.0 / 3.0) <= Amounts::ticks(Resource::Cores, 2.0));
    }

    #[test]
    fn a_tiny_request_is_not_free() {
        assert_eq!(Amounts::ticks(Resource::Cores, 1e-30), 1);
        assert_eq!(Amounts::ticks(Resource::Cores, 0.0), 0);
    }
}
