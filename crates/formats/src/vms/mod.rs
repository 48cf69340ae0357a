//! Traces of VMs. Each VM becomes a machine that is made on demand, and a service that is its load.

pub(crate) mod bitbrains;
pub(crate) mod hosts;
pub(crate) mod planetlab;
pub(crate) mod table;

use std::collections::BTreeMap;

use loadloom_core::{Amounts, MachineSpec, Resource, Shape, Sharing, TaskRow, UseStep};

use crate::loaded::Collector;
use crate::text::limits::{MAX_USE_STEPS, too_many_steps};
use crate::text::lines::Lines;
use crate::{Error, Format, Notes, Problem, WorkloadFile};

/// The seconds between samples in the public traces, and for which a lone sample holds.
pub(crate) const PERIOD: f64 = 300.0;

/// A VM as a trace has it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vm {
    pub(crate) name: String,
    pub(crate) cores: f64,
    pub(crate) speed: Option<f64>,
    pub(crate) memory: Option<f64>,
    /// In order of time, on the trace's clock. Never empty. A memory that is not known is NaN.
    pub(crate) samples: Vec<UseStep>,
    pub(crate) line: u64,
}

impl Vm {
    fn spec(&self) -> MachineSpec {
        let mut spec = MachineSpec {
            speed: self.speed.unwrap_or(1.0),
            sharing: Sharing::Time,
            ..MachineSpec::with_cores(self.cores)
        };
        self.memory.into_iter().for_each(|mib| spec.capacity[Resource::Memory] = Amounts::ticks(Resource::Memory, mib));
        spec
    }

    /// Its last sample holds for as long as most of the others do.
    fn duration(&self) -> f64 {
        let mut gaps = Vec::from_iter(self.samples.windows(2).map(|pair| pair[1].from - pair[0].from));
        let middle = gaps.len().saturating_sub(1) / 2;
        let usual = if gaps.is_empty() { PERIOD } else { *gaps.select_nth_unstable_by(middle, f64::total_cmp).1 };
        self.samples[self.samples.len() - 1].from - self.samples[0].from + usual
    }
}

/// Makes samples, which are in order, count from the first. Where one lacks a value, the one before it holds, or else
/// that of `constant`.
pub(crate) fn as_steps(samples: &mut [UseStep], constant: &Amounts) {
    let first = samples.first().map_or(0.0, |sample| sample.from);
    let mut held = [Resource::Cores, Resource::Memory].map(|resource| constant.get(resource));
    for sample in samples {
        let known = |value: f64, before: f64| if value.is_nan() { before } else { value };
        held = [known(sample.cores, held[0]), known(sample.memory, held[1])];
        *sample = UseStep { from: sample.from - first, cores: held[0], memory: held[1] };
    }
}

/// The workload of these VMs, with hosts for them.
pub(crate) fn finish(name: &str, format: Format, vms: Vec<Vm>, notes: Notes) -> Result<WorkloadFile, Error> {
    let (mut tasks, own_cluster) = (Collector::default(), hosts::default_for(&vms));
    for mut vm in vms {
        let request = loadloom_core::Hosts::size(&vm.spec());
        let (submit, work) = (vm.samples[0].from, vm.duration().min(loadloom_core::MAX_SECONDS));
        let shape = Shape { request, ..Shape::default() };
        let row = TaskRow {
            id: &vm.name,
            machine: &vm.name,
            submit,
            work,
            estimate: Some(work),
            shape,
            service: true,
            ..TaskRow::default()
        };
        let task = tasks.push(&row, vm.line).map_err(|problem| problem.at(name, vm.line))?;
        as_steps(&mut vm.samples, &request);
        tasks.builder.set_use(task, &vm.samples);
    }
    let mut file = tasks.finish(name, format, notes)?;
    file.own_cluster = Some(own_cluster.map_err(|problem| problem.at(name, None))?);
    Ok(file)
}

/// Whether a file that begins so is one of a trace that has a file for each VM.
pub(crate) fn is_part_of_trace(start: &str) -> bool {
    bitbrains::is_header(start) || planetlab::is_samples(start)
}

/// Collects the files of such a trace.
#[derive(Default)]
pub(crate) struct Files {
    format: Option<Format>,
    /// By the name of the file, without its folder.
    vms: BTreeMap<String, Vm>,
    samples: usize,
    notes: Notes,
}

impl Files {
    /// For files of this format, or else of that which the first has.
    pub(crate) fn new(format: Option<Format>) -> Self {
        Self { format, ..Self::default() }
    }

    pub(crate) fn add(&mut self, lines: &mut Lines<'_>) -> Result<(), Error> {
        let found = if bitbrains::is_header(lines.preview()) { Format::Bitbrains } else { Format::PlanetLab };
        let name = lines.name().rsplit(['/', '\\']).next().unwrap_or_default();
        let is_bitbrains = *self.format.get_or_insert(found) == Format::Bitbrains;
        let name = if is_bitbrains { name.strip_suffix(".csv").unwrap_or(name) } else { name };
        let vm =
            self.vms.entry(name.to_owned()).or_insert_with(|| Vm { name: name.to_owned(), line: 1, ..Vm::default() });
        let before = vm.samples.len();
        if is_bitbrains { bitbrains::read(lines, vm, &mut self.notes) } else { planetlab::read(lines, vm) }?;
        self.samples += vm.samples.len() - before;
        if self.samples > MAX_USE_STEPS { Err(lines.fail(too_many_steps())) } else { Ok(()) }
    }

    pub(crate) fn finish(mut self, name: &str) -> Result<WorkloadFile, Error> {
        let Some(format) = self.format.filter(|_| !self.vms.is_empty()) else {
            return Err(Problem::new("there is no file of a VM in it", "check the path").at(name, None));
        };
        let mut vms = Vec::from_iter(self.vms.into_values());
        if format == Format::Bitbrains {
            bitbrains::complete(&mut vms, &mut self.notes)
        } else {
            planetlab::give_types(&mut vms)
        }
        finish(name, format, vms, self.notes)
    }
}
