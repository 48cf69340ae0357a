//! Linux's governors of frequency. They sample every few milliseconds, so each is taken at the level where it settles.

use loadloom_core::{Cluster, MachineId};

/// The part of the time that a core may be busy before its frequency is raised, and below which `conservative` lowers it.
const UP_THRESHOLD: f64 = 0.8;
const DOWN_THRESHOLD: f64 = 0.2;

/// A rule that sets the level of each physical machine by its load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Governor {
    /// Always the highest.
    Performance,
    /// Always the lowest.
    Powersave,
    /// In proportion to the load, and the highest once that passes 80%.
    Ondemand,
    /// A level up while the load is above 80%, and a level down while it is below 20%.
    Conservative,
    /// The lowest that is a quarter faster than the load needs.
    Schedutil,
}

impl Governor {
    /// The word for each, in order.
    pub const WORDS: [&str; 5] = ["performance", "powersave", "ondemand", "conservative", "schedutil"];
    pub(crate) const ALL: [Self; 5] =
        [Self::Performance, Self::Powersave, Self::Ondemand, Self::Conservative, Self::Schedutil];

    /// The word for it in `--governor`.
    pub fn as_str(self) -> &'static str {
        Self::WORDS[self as usize]
    }

    /// The level for a machine that is at `present`, and would be busy for the part `demand` of the time at full speed.
    pub(crate) fn level(self, cluster: &Cluster, machine: MachineId, present: usize, demand: f64) -> usize {
        let (last, frequency) = (cluster.attributes(machine).levels.len(), |level| cluster.frequency(machine, level));
        let lowest_with = |least: f64| (0..=last).rfind(|&level| frequency(level) >= least - 1e-9).unwrap_or(0);
        let enough = lowest_with(demand / UP_THRESHOLD);
        match self {
            Self::Performance => 0,
            Self::Powersave => last,
            Self::Schedutil => enough,
            Self::Ondemand => {
                let proportional = lowest_with(frequency(last) + demand * (1.0 - frequency(last)));
                if proportional > enough { 0 } else { proportional }
            }
            Self::Conservative => {
                let stays = |&level: &usize| demand / frequency(level) >= DOWN_THRESHOLD;
                (present..enough).find(stays).unwrap_or(enough)
            }
        }
    }
}
