//! Frequency scaling, and what a machine's tasks take of a processor that is slower than they expect.

use std::hash::{Hash, Hasher};

use crate::Power;

/// The most levels that a machine can have below its full speed.
pub const MAX_LEVELS: usize = 63;

/// A speed below its own at which a physical machine can run, with what it draws there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    /// Work per second.
    pub speed: f64,
    /// Watts with no task.
    pub idle_watts: f64,
    /// Watts with every core busy.
    pub peak_watts: f64,
}

impl Level {
    /// The figures of a machine with `power` at this level.
    pub fn applied_to(&self, power: &Power) -> Power {
        Power { idle_watts: Some(self.idle_watts), peak_watts: Some(self.peak_watts), curve: None, ..*power }
    }
}

// Its numbers are finite.
impl Eq for Level {}

impl Hash for Level {
    fn hash<H: Hasher>(&self, state: &mut H) {
        [self.speed, self.idle_watts, self.peak_watts].map(f64::to_bits).hash(state);
    }
}

/// What a machine asks of the physical cores under it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// The cores that it would keep busy at their full speed.
    pub wanted: f64,
    /// The cores that its tasks can keep busy at once.
    pub width: f64,
}

impl Load {
    /// Of a machine with `capacity` cores, whose tasks use `busy` of them and leave `spare` of their requests unused.
    /// Each of its cores counts for `share` of a physical one.
    #[inline]
    pub fn new(busy: f64, spare: f64, capacity: f64, share: f64) -> Self {
        Self { wanted: busy.min(capacity) * share, width: (busy + spare).min(capacity) }
    }

    /// The cores that it keeps busy when they run at the part `frequency` of their full speed.
    ///
    /// A task on one core that uses 40% of it needs 80% at half the speed. At a quarter it gets the core, and falls behind.
    #[inline]
    pub fn taken(&self, frequency: f64) -> f64 {
        (self.wanted / frequency).min(self.width)
    }
}
