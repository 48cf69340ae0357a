//! What physical machines denied to the load on them: the measures of service that go with consolidation.

use loadloom_core::{MIGRATING_PACE, Outcome, PowerState, Resource};

use super::replay::{Meters, Stretch};
use crate::series::Means;
use crate::usage::fraction;

/// A load may pass a capacity by this factor, for rounding.
const FULL: f64 = 1.0 + 1e-9;

/// Sums over all physical machines.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shortage {
    /// The seconds that they were on, and that they left some demand unmet.
    on: f64,
    short: f64,
    /// The work that was demanded, and that migrating VMs were denied.
    demanded: f64,
    denied: f64,
    /// How often a round found one on with a load, and how often with more than it has.
    found: f64,
    overloaded: f64,
}

impl Shortage {
    /// Measures a run of this makespan.
    pub(crate) fn of(outcome: &Outcome, makespan: f64) -> Self {
        let (meters, mut shortage) = (Meters::physical(outcome), Self::default());
        meters.replay(outcome.timeline().start() + makespan, |stretch| {
            shortage.add(&meters, stretch);
            [0.0; 2]
        });
        shortage
    }

    pub(super) fn add(&mut self, meters: &Meters<'_>, &Stretch { id, meter, from, until, rounds }: &Stretch<'_>) {
        if meter.state != PowerState::On {
            return;
        }
        let (spec, load, seconds) = (meters.metered.spec(id), &meter.load, until - from);
        let cores = spec.capacity.get(Resource::Cores);
        let pace = MIGRATING_PACE * meters.metered.frequency(id, meter.level) / (load.busy[0] / cores).max(1.0);
        self.on += seconds;
        self.short += seconds * f64::from(load.short > 0.5 || load.busy[0] > cores * FULL);
        self.demanded += seconds * spec.speed * load.wanted.max(0.0);
        self.denied += seconds
            * spec.speed
            * Some(load.migrating[0] - pace * load.migrating[1]).filter(|&cores| cores > 1e-12).unwrap_or(0.0);
        self.found += rounds * f64::from(load.machines > 0.5);
        self.overloaded += rounds * f64::from(load.wanted > cores * FULL);
    }

    /// The part of the time on with demand unmet, that of the demand denied to migrating VMs, and that of the machines
    /// found overloaded.
    pub(crate) fn fractions(&self) -> [f64; 3] {
        let pairs = [(self.short, self.on), (self.denied, self.demanded), (self.overloaded, self.found)];
        pairs.map(|(part, whole)| fraction(part, whole).unwrap_or(0.0))
    }
}

/// The physical machines over time, in equal slices of a run.
#[derive(Clone, Debug)]
pub struct Loads {
    /// By machine or host: what was wanted of its cores over what it has, unless it never had any load.
    pub wanted: Vec<Option<Vec<f64>>>,

    /// How many were not off.
    pub on: Vec<f64>,
}

impl Loads {
    /// Measures a run of this makespan.
    pub fn of(outcome: &Outcome, makespan: f64, slices: usize) -> Self {
        let (meters, start) = (Meters::physical(outcome), outcome.timeline().start());
        let (mut wanted, mut on) = (vec![None::<Means>; meters.metered.count()], Means::new(makespan, slices));

        meters.replay(start + makespan, |&Stretch { id, meter, from, until, .. }| {
            let cores = meters.metered.spec(id).capacity.get(Resource::Cores);
            on.add(from - start, until - start, f64::from(meter.state != PowerState::Off));
            if meter.state == PowerState::On && meter.load.wanted > 1e-12 {
                let means = wanted[id.index()].get_or_insert_with(|| Means::new(makespan, slices));
                means.add(from - start, until - start, meter.load.wanted / cores);
            }
            [0.0; 2]
        });
        Self { wanted: wanted.iter().map(|means| means.as_ref().map(Means::values)).collect(), on: on.values() }
    }
}
