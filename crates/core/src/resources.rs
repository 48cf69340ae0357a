//! Cores, memory, I/O, GPUs and named resources, counted in integers so that taking and giving back never drifts.

use std::array::from_fn;
use std::ops::{AddAssign, Index, IndexMut, SubAssign};

/// How many named resources the tasks of one workload may ask for.
pub const MAX_NAMED: usize = 8;

/// The most of a named resource that a machine may have or a task ask for. Two such counts add up without overflow.
pub const MAX_COUNT: u16 = u16::MAX / 2;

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
    /// A resource that the workload names, such as a licence or a slice of a GPU, in whole numbers. Get one from
    /// [`View::resource`](crate::View::resource).
    #[non_exhaustive]
    Named(u8),
}

impl Resource {
    /// Every resource that a run can have, in the order of [`Self::index`].
    #[doc(hidden)]
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Amounts::RESOURCES.into_iter().chain((0..MAX_NAMED as u8).map(Self::Named))
    }

    /// Its position among [`Self::all`].
    #[doc(hidden)]
    #[inline]
    pub fn index(self) -> usize {
        match self {
            Self::Cores => 0,
            Self::Memory => 1,
            Self::Io => 2,
            Self::Gpus => 3,
            Self::Named(nth) => 4 + usize::from(nth),
        }
    }

    /// Whether the tasks on a time-shared machine may together ask for more of it than the machine has.
    #[doc(hidden)]
    pub fn can_be_oversubscribed(self) -> bool {
        matches!(self, Self::Cores | Self::Memory | Self::Io)
    }

    #[inline]
    fn ticks_per_unit(self) -> f64 {
        match self {
            Self::Cores | Self::Gpus => 1e9,
            Self::Memory | Self::Io => 1e6,
            Self::Named(_) => 1.0,
        }
    }
}

/// The most ticks that input may state.
const MAX_TICKS: f64 = 1e18;

/// An amount of each resource: ticks of [`Self::RESOURCES`], none above [`Self::UNLIMITED`], and counts of the named ones.
///
/// The counts are narrow so that one vector instruction handles all of them, and a run that has none barely pays.
/// Indexing is for [`Self::RESOURCES`] only; [`Self::ticks_of`] and [`Self::set`] take any resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amounts(pub [u64; 4], pub [u16; MAX_NAMED]);

impl Amounts {
    /// The resources that every run has, in the order of the ticks.
    pub const RESOURCES: [Resource; 4] = [Resource::Cores, Resource::Memory, Resource::Io, Resource::Gpus];
    /// Nothing of anything.
    pub const ZERO: Self = Self::new([0; 4]);
    /// The capacity of a resource that has no limit.
    pub const UNLIMITED: u64 = i64::MAX as u64;
    /// No limit on anything.
    pub const EVERYTHING: Self = Self([Self::UNLIMITED; 4], [u16::MAX; MAX_NAMED]);
    /// The ticks in one core or one GPU.
    pub const ONE: u64 = 1_000_000_000;

    /// These ticks of [`Self::RESOURCES`], and nothing of the named ones.
    #[inline]
    pub const fn new(ticks: [u64; 4]) -> Self {
        Self(ticks, [0; MAX_NAMED])
    }

    /// The largest value that input may state for `resource`.
    pub fn limit(resource: Resource) -> f64 {
        MAX_TICKS / resource.ticks_per_unit()
    }

    /// Converts to ticks. Decimal values are exact; others round down, so that three thirds still fit in one.
    /// A positive value never becomes zero.
    #[inline]
    pub fn ticks(resource: Resource, value: f64) -> u64 {
        let exact = value * resource.ticks_per_unit();
        let nearest = (exact + 0.5) as i64;
        let ticks = if nearest as f64 - exact <= exact * 4.0 * f64::EPSILON { nearest } else { exact as i64 };
        ticks.max(i64::from(value > 0.0)) as u64
    }

    /// Converts from ticks.
    #[inline]
    pub fn value(resource: Resource, ticks: u64) -> f64 {
        if ticks == Self::UNLIMITED { f64::INFINITY } else { ticks as i64 as f64 / resource.ticks_per_unit() }
    }

    /// The ticks of `resource`, or its count if it is a named one.
    #[inline]
    pub fn ticks_of(&self, resource: Resource) -> u64 {
        self.at(resource.index())
    }

    /// The amount of the resource with this [index](Resource::index).
    #[inline]
    pub(crate) fn at(&self, index: usize) -> u64 {
        self.0.get(index).copied().unwrap_or_else(|| self.1[index - 4].into())
    }

    /// Sets the ticks of `resource`, or its count if it is a named one.
    pub fn set(&mut self, resource: Resource, ticks: u64) {
        self.set_at(resource.index(), ticks);
    }

    /// Sets the amount of the resource with this [index](Resource::index).
    #[inline]
    pub(crate) fn set_at(&mut self, index: usize, ticks: u64) {
        match self.0.get_mut(index) {
            Some(own) => *own = ticks,
            None => self.1[index - 4] = capped(ticks),
        }
    }

    /// The amount of `resource` in its own unit.
    #[inline]
    pub fn get(&self, resource: Resource) -> f64 {
        Self::value(resource, self.ticks_of(resource))
    }

    /// Whether there is any of a named resource.
    #[inline]
    pub fn has_named(&self) -> bool {
        self.1 != [0; MAX_NAMED]
    }

    /// The resources of which there is any.
    #[inline]
    pub fn resources(&self) -> impl Iterator<Item = Resource> + '_ {
        let named = (0..if self.has_named() { MAX_NAMED as u8 } else { 0 }).map(Resource::Named);
        Self::RESOURCES.into_iter().chain(named).filter(|&resource| self.ticks_of(resource) > 0)
    }

    /// Whether there is enough here of everything in `request`.
    #[inline]
    pub fn covers(&self, request: &Self) -> bool {
        // The top bit is free, so a difference has it set exactly where there is too little.
        let differences = (0..4).fold(0, |bits, i| bits | self.0[i].wrapping_sub(request.0[i]));
        differences <= Self::UNLIMITED && (!request.has_named() || self.covers_named(request))
    }

    #[cold]
    fn covers_named(&self, request: &Self) -> bool {
        self.1.iter().zip(&request.1).all(|(have, want)| have >= want)
    }

    /// Whether no amount has gone past [`Self::UNLIMITED`].
    #[inline]
    pub(crate) fn is_countable(&self) -> bool {
        self.0.iter().fold(0, |bits, ticks| bits | ticks) <= Self::UNLIMITED
    }

    /// The first resource of which there is less here than in `request`.
    pub fn shortage(&self, request: &Self) -> Option<Resource> {
        request.resources().find(|&resource| self.ticks_of(resource) < request.ticks_of(resource))
    }

    /// How many times `slice` fits here.
    #[inline(always)]
    pub fn quotient(&self, slice: &Self) -> u64 {
        let most = (0..4).fold(u64::MAX, |most, i| self.0[i].checked_div(slice.0[i]).map_or(most, |own| own.min(most)));
        if slice.has_named() { self.named_quotient(slice, most) } else { most }
    }

    #[cold]
    fn named_quotient(&self, slice: &Self, most: u64) -> u64 {
        self.1
            .iter()
            .zip(&slice.1)
            .filter_map(|(have, &want)| have.checked_div(want))
            .map(u64::from)
            .fold(most, u64::min)
    }

    /// Combines two amounts resource by resource.
    #[inline]
    pub fn zip(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        self.zip_each(other, &combine, |a, b| capped(combine(a.into(), b.into())))
    }

    #[inline]
    fn zip_each(&self, other: &Self, ticks: impl Fn(u64, u64) -> u64, counts: impl Fn(u16, u16) -> u16) -> Self {
        Self(from_fn(|i| ticks(self.0[i], other.0[i])), from_fn(|i| counts(self.1[i], other.1[i])))
    }

    /// The smaller amount of each resource.
    #[inline]
    pub fn least(&self, other: &Self) -> Self {
        self.zip_each(other, u64::min, u16::min)
    }

    /// The larger amount of each resource.
    #[inline]
    pub fn most(&self, other: &Self) -> Self {
        self.zip_each(other, u64::max, u16::max)
    }

    /// `count` of these.
    #[inline]
    pub fn times(&self, count: u32) -> Self {
        Self(self.0.map(|ticks| ticks * u64::from(count)), self.1.map(|each| each.wrapping_mul(count as u16)))
    }

    /// One of `count` equal parts of these, rounded down.
    #[inline]
    pub fn part(&self, count: u32) -> Self {
        Self(self.0.map(|ticks| ticks / u64::from(count)), self.1.map(|all| (u32::from(all) / count) as u16))
    }

    /// These and `other` together.
    #[inline]
    pub(crate) fn plus(&self, other: &Self) -> Self {
        self.zip_each(other, |a, b| a + b, u16::saturating_add)
    }

    /// What is left after taking `other`, never below zero.
    #[inline]
    pub fn less(&self, other: &Self) -> Self {
        self.zip_each(other, u64::saturating_sub, u16::saturating_sub)
    }

    /// These amounts of the resources that [can be oversubscribed](Resource::can_be_oversubscribed), and `strict`'s of
    /// the others.
    #[inline]
    pub(crate) fn with_strict(&self, strict: &Self) -> Self {
        Self([self.0[0], self.0[1], self.0[2], strict.0[3]], strict.1)
    }
}

#[inline]
fn capped(count: u64) -> u16 {
    count.min(u16::MAX.into()) as u16
}

impl Index<Resource> for Amounts {
    type Output = u64;

    #[inline]
    fn index(&self, resource: Resource) -> &u64 {
        &self.0[resource.index()]
    }
}

impl IndexMut<Resource> for Amounts {
    #[inline]
    fn index_mut(&mut self, resource: Resource) -> &mut u64 {
        &mut self.0[resource.index()]
    }
}

impl AddAssign for Amounts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = self.plus(&other);
    }
}

impl SubAssign for Amounts {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = self.zip_each(&other, |a, b| a - b, u16::saturating_sub);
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
