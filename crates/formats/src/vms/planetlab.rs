//! A PlanetLab day, as CloudSim has it: a file for each VM, with a percentage of its core on each line.

use loadloom_core::UseStep;

use super::{PERIOD, Vm};
use crate::error::quoted;
use crate::text::lines::Lines;
use crate::{Error, Problem};

/// The MIPS and the memory of the benchmark's four types of VM.
const TYPES: [(f64, f64); 4] = [(2500.0, 870.0), (2000.0, 1740.0), (1000.0, 1740.0), (500.0, 613.0)];

fn percentage(line: &str) -> Option<f64> {
    let text = line.trim().trim_matches('"');
    let number = crate::values::plain_number(text.as_bytes()).or_else(|| text.parse().ok());
    number.filter(|percent| (0.0..=100.0).contains(percent))
}

/// Whether the beginning of a file is such lines. Its last line may be cut.
pub(super) fn is_samples(start: &str) -> bool {
    let mut lines = start.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).take(8).peekable();
    lines.peek().is_some() && lines.all(|line| percentage(line).is_some())
}

pub(super) fn read(lines: &mut Lines<'_>, vm: &mut Vm) -> Result<(), Error> {
    if !vm.samples.is_empty() {
        let cause = "another folder has a file of this name, so there are several days here";
        return Err(Problem::new(cause, "name the folder or the archive of one day").at(lines.name(), None));
    }
    let mut gap = None;
    while let Some(line) = lines.advance()? {
        let text = &lines.block()[line];
        if text.trim().is_empty() {
            gap = gap.or((!vm.samples.is_empty()).then_some(lines.number()));
            continue;
        }
        let cure = "write a number from 0 to 100 on each line, or take the file out if it is no VM's";
        let percent = percentage(text)
            .ok_or_else(|| lines.fail(Problem::new(format!("{} is no percentage", quoted(text)), cure)))?;
        if gap.is_some() {
            return Err(Problem::new("a sample is missing", "write it, or remove the line").at(lines.name(), gap));
        }
        vm.samples.push(UseStep { from: PERIOD * vm.samples.len() as f64, cores: percent / 100.0, memory: f64::NAN });
    }
    if vm.samples.is_empty() {
        return Err(Problem::new("the file has no samples", "take it out, or copy it again").at(lines.name(), 1));
    }
    Ok(())
}

/// The first quarter of the VMs get the first type, and so on.
pub(crate) fn give_types(vms: &mut [Vm]) {
    let quarter = vms.len().div_ceil(TYPES.len()).max(1);
    for (vms, (speed, memory)) in vms.chunks_mut(quarter).zip(TYPES) {
        vms.iter_mut().for_each(|vm| (vm.cores, vm.speed, vm.memory) = (1.0, Some(speed), Some(memory)));
    }
}
