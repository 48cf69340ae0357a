//! Bitbrains' traces (GWA-T-12): a file for each VM and month, with a row every five minutes.

use loadloom_core::{Amounts, MAX_SECONDS, Resource, UseStep};

use super::Vm;
use crate::cluster::MIN_SPEED;
use crate::error::quoted;
use crate::text::lines::Lines;
use crate::text::table::{Schema, Table};
use crate::{Error, Notes, Problem};

/// The columns that are read.
const HEADINGS: [&str; 6] = [
    "Timestamp [ms]",
    "CPU cores",
    "CPU capacity provisioned [MHZ]",
    "CPU usage [MHZ]",
    "Memory capacity provisioned [KB]",
    "Memory usage [KB]",
];
const SCHEMA: Schema = Schema::open(&["cpu_cores"], "cpu_cores", "the VM's cores");
/// The published times are seconds, whatever their heading says. From here on, they are what it says.
const MILLISECONDS: f64 = 1e11;

fn letters(text: &str) -> String {
    text.chars().take(1000).filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect()
}

pub(crate) fn is_header(start: &str) -> bool {
    letters(start).contains(&letters(HEADINGS[2]))
}

/// Adds the rows of a file. Until [`complete`], a sample's cores are MHz.
pub(super) fn read(lines: &mut Lines<'_>, vm: &mut Vm, notes: &mut Notes) -> Result<(), Error> {
    let mut table = Table::open(lines, &SCHEMA)?;
    let mut places = [0; HEADINGS.len()];
    for (place, heading) in places.iter_mut().zip(HEADINGS) {
        let missing = || {
            table.fail(Problem::new(
                format!("the column `{heading}` is missing"),
                "give the files as they were published",
            ))
        };
        *place = table.header().iter().position(|own| letters(own) == letters(heading)).ok_or_else(missing)?;
    }
    while table.advance()? {
        let mut values = [0.0; HEADINGS.len()];
        for ((value, at), heading) in values.iter_mut().zip(places).zip(HEADINGS) {
            let text = table.cell(at).trim_matches([';', '\t', ' ']);
            let number = text.parse().ok().or_else(|| text.replace(',', ".").parse().ok());
            let most = if heading == HEADINGS[0] { MAX_SECONDS } else { Amounts::limit(Resource::Memory) };
            let wrong = || {
                Problem::new(
                    format!("{} is no number from 0 to {most:e}", quoted(text)),
                    "correct it, or remove the row",
                )
            };
            *value = number
                .filter(|number| (0.0..=most).contains(number))
                .ok_or_else(|| table.fail(wrong().within(heading)))?;
        }
        let [time, cores, capacity, usage, memory, used_memory] = values;
        if cores > 0.0 && capacity / cores >= MIN_SPEED {
            vm.cores = vm.cores.max(cores.min(Amounts::limit(Resource::Cores)));
            vm.speed = Some(vm.speed.unwrap_or(0.0).max((capacity / cores).min(MAX_SECONDS)));
        }
        vm.memory = Some(vm.memory.unwrap_or(0.0).max(memory / 1024.0)).filter(|&mib| mib > 0.0);
        let from = if time >= MILLISECONDS { time / 1000.0 } else { time };
        vm.samples.push(UseStep { from, cores: usage, memory: used_memory / 1024.0 });
    }
    notes.warnings.append(&mut table.notes.warnings);
    Ok(())
}

/// A VM has the largest size that it ever had. Of rows with one time, the last holds.
pub(super) fn complete(vms: &mut Vec<Vm>, notes: &mut Notes) {
    vms.retain_mut(|vm| {
        let Some(speed) = vm.speed else {
            notes.skip("a VM that never has a core", 1);
            return false;
        };
        vm.samples.reverse();
        vm.samples.sort_by(|a, b| a.from.total_cmp(&b.from));
        vm.samples.dedup_by_key(|sample| sample.from);
        vm.samples
            .iter_mut()
            .for_each(|sample| sample.cores = (sample.cores / speed).min(Amounts::limit(Resource::Cores)));
        true
    });
}
