//! A user's use of the cluster, which decays, and is brought up to date once in each period.

use std::f64::consts::LN_2;

/// What some whole periods do to use.
pub(crate) struct Decay {
    pub(crate) elapsed: f64,
    /// The part of earlier use that is left.
    kept: f64,
    /// What a rate of one comes to over that time, with each second decayed from then on.
    held: f64,
}

impl Decay {
    /// For the whole periods in so many `seconds`, if there is any. A `half_life` of 0 is no decay.
    #[inline]
    pub(crate) fn due(seconds: f64, period: f64, half_life: f64) -> Option<Self> {
        let elapsed = Some((seconds / period).floor() * period).filter(|&elapsed| elapsed > 0.0)?;
        if half_life == 0.0 {
            return Some(Self { elapsed, kept: 1.0, held: elapsed });
        }
        let lost = -libm::expm1(-LN_2 * elapsed / half_life);
        Some(Self { elapsed, kept: 1.0 - lost, held: lost * half_life / LN_2 })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Meter {
    /// Decayed use as of the last update.
    pub(crate) used: f64,
    /// What `rate` times the time since that update is short of the use since then.
    correction: f64,
    rate: f64,
    running: u32,
}

impl Meter {
    pub(crate) fn at(used: f64) -> Self {
        Self { used, ..Self::default() }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running > 0
    }

    /// Records that a job has begun to use so much each second, or has ceased to, so many `seconds` after the last update.
    pub(crate) fn charge(&mut self, rate: f64, taken: bool, seconds: f64) {
        let change = if taken { rate } else { -rate };
        self.correction -= change * seconds;
        self.running = if taken { self.running + 1 } else { self.running.saturating_sub(1) };
        self.rate = if self.running == 0 { 0.0 } else { self.rate + change };
    }

    #[inline]
    pub(crate) fn advance(&mut self, decay: &Decay) {
        self.used = ((self.used + std::mem::take(&mut self.correction)) * decay.kept + self.rate * decay.held).max(0.0);
    }
}
