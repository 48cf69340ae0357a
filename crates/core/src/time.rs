//! Times as keys.

/// Seconds that are not negative, in a form that has a total order. Use it wherever times are sorted or looked up.
///
/// It holds the bits of the number, which have the number's order, so comparing costs no more than for integers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// The beginning of every clock.
    pub const ZERO: Self = Self(0);
    /// Later than any other time.
    pub const NEVER: Self = Self(f64::INFINITY.to_bits());

    /// So many seconds.
    #[inline]
    pub fn new(seconds: f64) -> Self {
        debug_assert!(seconds >= 0.0, "{seconds} is no time");
        // This turns -0 into 0.
        Self(seconds.abs().to_bits())
    }

    /// The seconds.
    #[inline]
    pub fn seconds(self) -> f64 {
        f64::from_bits(self.0)
    }

    /// An integer of the same order, for structures that sort by digits or mix times with other keys.
    #[inline]
    pub const fn key(self) -> u64 {
        self.0
    }

    /// The time that has this [key](Self::key).
    #[inline]
    pub fn from_key(key: u64) -> Self {
        Self(key)
    }
}
