//! A generated day of VMs, like those of the consolidation benchmark.

use std::io::{self, Write};

use loadloom_core::{Resource, Stream, UseStep, seeded};
use rand::Rng;
use rand_distr::StandardNormal;

use crate::text::limits::MAX_USE_STEPS;
use crate::values::Decimal;
use crate::vms::{self, PERIOD, Vm, planetlab};
use crate::{Error, Format, Notes, Problem, WorkloadFile};

const SAMPLES: usize = 288;
/// The median of the VMs' usual percentages, and the spread of their logarithms between VMs and within one.
const USUAL: (f64, f64, f64) = (6.0, 1.1, 0.4);
/// The part of the VMs that have spikes, and of their samples that are one.
const SPIKES: (f64, f64) = (0.2, 0.04);
/// A VM whose usual percentage is below the first reads zero in this part of its samples.
const IDLE: (f64, f64) = (6.0, 0.25);

/// How many VMs to generate.
#[derive(Clone, Copy, Debug)]
pub struct VmRecipe(usize);

impl Default for VmRecipe {
    fn default() -> Self {
        Self(1000)
    }
}

impl std::str::FromStr for VmRecipe {
    type Err = Problem;

    fn from_str(count: &str) -> Result<Self, Problem> {
        Decimal::Point.count(count, 1, MAX_USE_STEPS / SAMPLES).map(Self)
    }
}

impl VmRecipe {
    /// The day for `seed`, on the benchmark's hosts. Messages call it `name`.
    pub fn build(self, name: &str, seed: u64) -> Result<WorkloadFile, Error> {
        let mut rng = seeded(seed, Stream::Sizes);
        let mut draw = |number: usize| {
            let usual = (USUAL.0 * libm::exp(USUAL.1 * rng.sample::<f64, _>(StandardNormal))).min(80.0);
            let spikes = if rng.random_bool(SPIKES.0) { SPIKES.1 } else { 0.0 };
            let sample = |nth: usize| {
                let percent = match rng.random::<f64>() {
                    lot if lot < spikes => rng.random_range(30.0..100.0),
                    lot if usual < IDLE.0 && lot > 1.0 - IDLE.1 => 0.0,
                    _ => (usual * libm::exp(USUAL.2 * rng.sample::<f64, _>(StandardNormal))).min(100.0),
                };
                UseStep { from: PERIOD * nth as f64, cores: percent.round() / 100.0, memory: f64::NAN }
            };
            Vm { name: format!("vm{number}"), samples: (0..SAMPLES).map(sample).collect(), line: 1, ..Vm::default() }
        };
        let mut day = Vec::from_iter((1..=self.0).map(&mut draw));
        planetlab::give_types(&mut day);
        vms::finish(name, Format::Use, day, Notes::default())
    }

    /// Writes a day that was built as a table of use.
    pub fn write(day: &WorkloadFile, out: &mut dyn Write) -> io::Result<()> {
        let (tasks, (vms, _)) = (&day.workload, day.default_cluster());
        writeln!(out, "id,time,used_cores,cores,speed,memory")?;
        for (task, spec) in tasks.ids().zip(vms.ids().map(|vm| vms.spec(vm))) {
            let (name, speed, memory) = (tasks.name(task), spec.speed, spec.capacity.get(Resource::Memory));
            let row = |step: &UseStep| writeln!(out, "{name},{},{},1,{speed},{memory}", step.from, step.cores);
            tasks.use_steps(task).iter().try_for_each(row)?;
        }
        Ok(())
    }
}
