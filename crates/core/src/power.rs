//! What machines draw and cost.

use std::hash::Hash;

/// The joules in a kWh.
pub const JOULES_PER_KWH: f64 = 3.6e6;

/// A measured curve has a point at idle and at every tenth of full use.
pub const CURVE_POINTS: usize = 11;

/// Whether a machine draws power.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PowerState {
    /// It can run tasks at once.
    #[default]
    On,
    /// It is starting up. Tasks placed on it wait for that.
    Booting,
    /// It boots when a task is placed on it.
    Off,
}

/// What a machine draws and costs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Power {
    /// Watts with no task.
    pub idle_watts: Option<f64>,
    /// Watts in full use.
    pub peak_watts: Option<f64>,
    /// Measured watts from idle to full use, in place of the straight line between those two.
    pub curve: Option<[f64; CURVE_POINTS]>,
    /// The part of use that goes by memory, from 0 to 1. The rest goes by cores.
    pub memory_share: Option<f64>,
    /// Watts when off; none by default.
    pub off_watts: Option<f64>,
    /// Watts while booting; those of full use by default.
    pub boot_watts: Option<f64>,
    /// Seconds from off to usable.
    pub boot_time: Option<f64>,
    /// Money for each hour that it is not off.
    pub price_per_hour: Option<f64>,
}

impl Power {
    /// The watts when on, at a use from 0 to 1. With only one of the idle and the peak figure, that holds throughout.
    #[inline]
    pub fn watts(&self, used: f64) -> Option<f64> {
        let used = used.clamp(0.0, 1.0);
        let Some(curve) = &self.curve else {
            let (idle, peak) = (self.idle_watts.or(self.peak_watts)?, self.peak_watts.or(self.idle_watts)?);
            return Some(idle + (peak - idle) * used);
        };
        let place = used * (CURVE_POINTS - 1) as f64;
        let below = (place as usize).min(CURVE_POINTS - 2);
        Some(curve[below] + (curve[below + 1] - curve[below]) * (place - below as f64))
    }

    /// The watts in a state, at a use from 0 to 1 if that is on.
    pub fn watts_in(&self, state: PowerState, used: f64) -> Option<f64> {
        let on = self.watts(if state == PowerState::On { used } else { 1.0 })?;
        Some(match state {
            PowerState::On => on,
            PowerState::Booting => self.boot_watts.unwrap_or(on),
            PowerState::Off => self.off_watts.unwrap_or(0.0),
        })
    }

    pub(crate) fn identity(&self) -> impl Hash + Eq + use<> {
        let Self { idle_watts, peak_watts, curve, memory_share, off_watts, boot_watts, boot_time, price_per_hour } =
            *self;
        let figures = [idle_watts, peak_watts, memory_share, off_watts, boot_watts, boot_time, price_per_hour];
        (figures.map(|figure| figure.map_or(u64::MAX, f64::to_bits)), curve.map(|curve| curve.map(f64::to_bits)))
    }
}

/// A value that changes in steps, such as a price. The first value also holds before its time, and the last for ever.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// Times on the workload's clock, in order, each with the value from then on. Never empty.
    steps: Vec<(f64, f64)>,
}

impl Series {
    /// One value for all time.
    pub fn constant(value: f64) -> Self {
        Self { steps: vec![(0.0, value)] }
    }

    /// The series of these times and values, if there are any.
    pub fn new(mut steps: Vec<(f64, f64)>) -> Option<Self> {
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        (!steps.is_empty()).then_some(Self { steps })
    }

    /// The times and the values, in order.
    pub fn steps(&self) -> &[(f64, f64)] {
        &self.steps
    }

    /// The same values, so many seconds later.
    #[must_use]
    pub fn later_by(&self, seconds: f64) -> Self {
        Self { steps: self.steps.iter().map(|&(time, value)| (time + seconds, value)).collect() }
    }

    /// The mean value from one time to a later one.
    pub fn mean(&self, from: f64, to: f64) -> f64 {
        let steps = &self.steps[self.steps.partition_point(|&(time, _)| time <= from).saturating_sub(1)..];
        let (mut at, mut value, mut sum) = (from, steps[0].1, 0.0);
        for &(time, next) in steps[1..].iter().take_while(|&&(time, _)| time < to) {
            sum += value * (time - at);
            (at, value) = (time, next);
        }
        if at == from { value } else { (sum + value * (to - at)) / (to - from) }
    }
}
