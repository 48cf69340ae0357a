//! What a run did by machine or over time, in a few points for a figure.

use loadloom_core::{MachineId, Resource, Stream, seeded};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::Results;
use crate::breakdown::{MachineFigures, machines};
use crate::energy::Energy;
use crate::stats::Estimate;
use crate::{Run, Scenario, Unit};

/// How many machines are watched.
const WATCHED: usize = 10;

/// How many steps a course over time has.
const STEPS: usize = 40;

/// A kind of trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trace {
    /// The mean load on the cores of some machines, with their background.
    CoreLoad,
    /// The same for I/O.
    IoLoad,
    /// The same for memory.
    MemoryLoad,
    /// How often those machines got a task.
    TimesChosen,
    /// How many tasks had finished by a time.
    Finished,
    /// The energy that had been used by a time.
    Energy,
}

impl Trace {
    pub(super) const ALL: [(&str, Self); 6] = [
        ("core_load", Self::CoreLoad),
        ("io_load", Self::IoLoad),
        ("memory_load", Self::MemoryLoad),
        ("times_chosen", Self::TimesChosen),
        ("finished", Self::Finished),
        ("energy", Self::Energy),
    ];

    /// The name and the unit of x, and of y.
    pub fn axes(self) -> [(&'static str, Unit); 2] {
        let (machine, time) = (("machine", Unit::Ratio), ("time", Unit::Seconds));
        match self {
            Self::CoreLoad => [machine, ("CPU utilisation", Unit::Fraction)],
            Self::IoLoad => [machine, ("I/O utilisation", Unit::Fraction)],
            Self::MemoryLoad => [machine, ("memory utilisation", Unit::Fraction)],
            Self::TimesChosen => [machine, ("times chosen in a run", Unit::Ratio)],
            Self::Finished => [time, ("tasks finished", Unit::Ratio)],
            Self::Energy => [time, ("energy", Unit::Joules)],
        }
    }

    /// Whether it is taken from the first seed alone. Each seed draws other machines, so a mean over the seeds would
    /// hide how much one machine differs from the next.
    pub fn is_by_machine(self) -> bool {
        !matches!(self, Self::Finished | Self::Energy)
    }

    /// A run's points. There are none if the input lacks what they are made of.
    pub(super) fn of(self, run: &Run, scenario: &Scenario) -> Vec<[f64; 2]> {
        let (outcome, makespan) = (&run.outcome, run.metrics.makespan.unwrap_or(0.0));
        let by_machine = |value: fn(&MachineFigures<'_>) -> Option<f64>, background: Option<Resource>| {
            let (all, cluster) = (machines(outcome, run.metrics.makespan, None), outcome.cluster());
            let point = |(at, number): (usize, u32)| {
                let spec = cluster.spec(MachineId::from_index(at));
                let share = background.map_or(0.0, |it| spec.background.get(it) / spec.capacity.get(it));
                Some([number.into(), value(&all[at])? + share])
            };
            watched(all.len()).into_iter().zip(1..).map(point).collect::<Option<_>>().unwrap_or_default()
        };
        match self {
            Self::CoreLoad => by_machine(|own| own.core_use, Some(Resource::Cores)),
            Self::IoLoad => by_machine(|own| own.io_use, Some(Resource::Io)),
            Self::MemoryLoad => by_machine(|own| own.memory_use, Some(Resource::Memory)),
            Self::TimesChosen => by_machine(|own| Some(own.tasks as f64), None),
            Self::Finished => {
                let finished = outcome.all_segments().filter(|attempt| attempt.is_finished());
                let mut ends = Vec::from_iter(finished.map(|attempt| attempt.finish - outcome.timeline().start()));
                ends.sort_by(f64::total_cmp);
                let counts = (0..=STEPS).map(|step| (ends.len() * step).div_ceil(STEPS));
                counts.map(|count| [count.checked_sub(1).map_or(0.0, |last| ends[last]), count as f64]).collect()
            }
            Self::Energy => {
                let Some(energy) = Energy::of(outcome, &scenario.options, makespan, STEPS) else { return Vec::new() };
                let step = makespan / STEPS as f64;
                let next = |sums: &mut [f64; 2], watts: &f64| {
                    *sums = [sums[0] + step, sums[1] + watts * step];
                    Some(*sums)
                };
                [[0.0; 2]].into_iter().chain(energy.watts.iter().scan([0.0; 2], next)).collect()
            }
        }
    }
}

/// Some of `count` machines, in order. They are drawn at random, but are the same in every run.
fn watched(count: usize) -> Vec<usize> {
    let (mut rng, mut chosen) = (seeded(0, Stream::Machines), std::collections::BTreeSet::new());
    while chosen.len() < count.min(WATCHED) {
        chosen.insert(rng.random_range(0..count as u32) as usize);
    }
    chosen.into_iter().collect()
}

impl Results {
    /// The mean of a trace over the runs of some cells, point by point.
    pub fn trace(&self, cells: &[usize], trace: Trace) -> Vec<[Estimate; 2]> {
        let seeds = if trace.is_by_machine() { 1 } else { usize::MAX };
        let all = cells.iter().flat_map(|&cell| self.figures(cell).take(seeds).flatten()).flat_map(|run| &run.traces);
        let runs: Vec<_> = all.filter(|(kind, _)| *kind == trace).map(|(_, points)| points).collect();
        let mean = |at: usize, axis: usize| Estimate::of(runs.iter().filter_map(|points| Some(points.get(at)?[axis])));
        (0..).map_while(|at| Some([mean(at, 0)?, mean(at, 1)?])).collect()
    }
}
