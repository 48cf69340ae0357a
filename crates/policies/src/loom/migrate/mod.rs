//! Which VMs to migrate for the least energy.
//!
//! Each VM's demand is forecast as a mean and a variance, from which each host has a [risk](layout) of being overloaded at
//! the next round. A round evens out the risks, and gathers the restless VMs on few hosts, where their swings cancel. It
//! then empties hosts for as long as the mean risk stays below a limit, or wakes one if that is well past it. The limit
//! follows how many hosts have really been found overloaded.

mod layout;

use self::layout::{Forecast, Layout};
use crate::consolidation::board::Board;
use crate::consolidation::rounds::{Rounds, Rule};

/// The seconds between rounds.
const PERIOD: f64 = 300.0;

/// The least weight of a new sample in a VM's mean and in its variance, and in the drift that all VMs share.
const WEIGHTS: (f64, f64, f64) = (0.045, 0.03, 0.2);
/// A VM's deviation as a part of its capacity: at first, which counts as so many samples, and what is always added.
const DEVIATION: (f64, f64, f64) = (0.06, 3.0, 0.03);
/// A surprise counts this much more if it is upwards, and as much less if it is downwards.
const SKEW: f64 = 0.6;

/// The mean risk up to which hosts are emptied, and the factor above that at which one is woken.
const RISK: (f64, f64) = (0.022, 1.3);
/// The share of hosts that may be found overloaded, and in about how many rounds a miss of that is made up for.
const OVERLOADED: (f64, f64) = (0.0285, 50.0);
/// The range of the logarithm of the factor by which that changes the limit.
const CORRECTION: (f64, f64) = (-1.0, 0.5);
/// The first round at which variances are worth swapping VMs for.
const SWAPS_FROM: usize = 6;

#[derive(Clone, Copy, Default)]
struct Estimate {
    mean: f64,
    variance: f64,
    samples: f64,
}

impl Estimate {
    fn update(&mut self, demand: f64, capacity: f64) {
        self.samples += 1.0;
        if self.samples == 1.0 {
            (self.mean, self.variance) = (demand, (DEVIATION.0 * capacity).powi(2));
            return;
        }
        let surprise = demand - self.mean;
        let squared = surprise * surprise * if surprise > 0.0 { 1.0 + SKEW } else { 1.0 - SKEW };
        self.mean += surprise * WEIGHTS.0.max(1.0 / self.samples);
        self.variance += (squared - self.variance) * WEIGHTS.1.max(1.0 / (self.samples - 1.0 + DEVIATION.1));
    }
}

pub(super) struct ByRisk {
    estimates: Vec<Estimate>,
    /// The recent demand of all VMs over the sum of their means.
    drift: f64,
    rounds: usize,
    /// How many more hosts might have been found overloaded so far.
    allowance: f64,
}

impl ByRisk {
    pub(super) fn rounds() -> Rounds<Self> {
        Rounds::new(Self { estimates: Vec::new(), drift: 1.0, rounds: 0, allowance: 0.0 }, PERIOD)
    }

    fn forecast(&mut self, board: &Board<'_>) -> Vec<Forecast> {
        self.estimates.resize(board.vms.len(), Estimate::default());
        for (estimate, vm) in self.estimates.iter_mut().zip(&board.vms) {
            if vm.home.is_some() { estimate.update(vm.demand, vm.capacity) } else { *estimate = Estimate::default() }
        }
        let (demand, mean) =
            (board.vms.iter().map(|vm| vm.demand).sum::<f64>(), self.estimates.iter().map(|it| it.mean).sum::<f64>());
        self.drift += WEIGHTS.2 * (if mean > 0.0 { (demand / mean).min(2.0) } else { 1.0 } - self.drift);
        let forecast = |(vm, estimate): (&crate::consolidation::board::Vm, &Estimate)| Forecast {
            demand: vm.demand,
            mean: estimate.mean * self.drift,
            variance: estimate.variance + (DEVIATION.2 * vm.capacity).powi(2),
        };
        board.vms.iter().zip(&self.estimates).map(forecast).collect()
    }
}

impl Rule for ByRisk {
    fn plan(&mut self, board: &mut Board<'_>) -> Vec<(usize, usize)> {
        let mut layout = Layout::new(self.forecast(board), board);
        let (on, overloaded) = layout.counts();
        let scale = OVERLOADED.0 * OVERLOADED.1 * on.max(1.0);
        // A long calm is no licence for a long overload.
        self.allowance = (self.allowance + OVERLOADED.0 * on - overloaded).min(scale);
        let limit = RISK.0 * libm::exp((self.allowance / scale).clamp(CORRECTION.0, CORRECTION.1));
        if self.rounds >= SWAPS_FROM {
            layout.gather_restless(self.rounds);
        }
        self.rounds += 1;
        layout.balance();
        let mut has_woken = false;
        while layout.mean_risk() > RISK.1 * limit && layout.wake() {
            has_woken = true;
        }
        while !has_woken && layout.empty_one(limit) {}
        layout.moves()
    }
}
