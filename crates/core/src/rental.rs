//! Machines that are rented: their terms, and the times for which they were.

use std::collections::BTreeSet;

use crate::MachineId;

/// A lease may pass the end of a period by this many seconds, which are rounding.
const ROUNDING: f64 = 1e-6;

/// The terms on which a machine is rented.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rental {
    /// Each period of so many seconds that is begun is paid for.
    pub billing_period: f64,
    /// A lease counts as at least so many seconds.
    pub minimum_billed: f64,
    /// For a spot machine: the mean seconds from renting it to a notice of eviction.
    pub eviction_mtbf: Option<f64>,
    /// The seconds from that notice to the eviction.
    pub eviction_notice: f64,
}

impl Default for Rental {
    fn default() -> Self {
        Self { billing_period: 1.0, minimum_billed: 0.0, eviction_mtbf: None, eviction_notice: 0.0 }
    }
}

impl Rental {
    /// The seconds that are paid for a lease of this length.
    #[inline]
    pub fn billed(&self, seconds: f64) -> f64 {
        ((seconds.max(self.minimum_billed) - ROUNDING) / self.billing_period).ceil().max(1.0) * self.billing_period
    }

    pub(crate) fn identity(&self) -> [u64; 4] {
        [self.billing_period, self.minimum_billed, self.eviction_mtbf.unwrap_or(-1.0), self.eviction_notice]
            .map(f64::to_bits)
    }
}

/// A time for which a machine was rented, on the run's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lease {
    /// The machine.
    pub machine: MachineId,
    /// When it began to boot.
    pub from: f64,
    /// When it went; infinity until then.
    pub until: f64,
    /// If it has had notice: when it is evicted.
    pub eviction: Option<f64>,
}

/// Machines for rent that are alike in all.
#[derive(Clone, Debug)]
pub struct RentedType {
    /// The first of them, which stands for all.
    pub sample: MachineId,
    /// Those that can be rented now.
    pub free: BTreeSet<MachineId>,
}

/// How a built-in policy would have machines rented for a task.
#[derive(Clone, Debug)]
pub struct Wish {
    /// A machine of each type, the best first. Empty if it leaves that to the autoscaler.
    pub types: Vec<MachineId>,
    /// The share of a machine's cores and memory that it fills.
    pub cap: f64,
}
