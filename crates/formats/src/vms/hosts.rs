//! The hosts under the VMs of a trace, which has none of its own.

use std::sync::Arc;

use loadloom_core::{
    Amounts, CURVE_POINTS, Cluster, ClusterBuilder, HostPlacer, HostTerms, MAX_MACHINES, MachineSpec, Power, Resource,
    Sharing,
};

use super::Vm;
use crate::Problem;
use crate::cluster::explain;
use crate::hosting::no_host_for;

/// The two servers of the benchmark, HP's ProLiant ML110 G4 and G5: the MIPS of a core, and SPECpower's watts.
const BENCHMARK: [(f64, [f64; CURVE_POINTS]); 2] = [
    (1860.0, [86.0, 89.4, 92.6, 96.0, 99.5, 102.0, 106.0, 108.0, 112.0, 114.0, 117.0]),
    (2660.0, [93.7, 97.0, 101.0, 105.0, 110.0, 116.0, 121.0, 125.0, 129.0, 133.0, 135.0]),
];
/// Its hosts, which take turns, and the most VMs that they are for. More VMs get as many again.
const BENCHMARK_SIZE: (usize, usize) = (800, 1600);
/// Their cores and memory. The benchmark has MB and Mbit/s, of which only the ratios matter.
const BENCHMARK_HOST: (f64, f64) = (2.0, 4096.0);
const GIGABIT: f64 = 125.0;

/// The cores and memory of the least host for other traces, and the watts that it draws for each core, idle and busy.
const USUAL_HOST: (f64, f64) = (32.0, 262_144.0);
const WATTS_PER_CORE: (f64, f64) = (3.125, 12.5);

fn host((cores, memory): (f64, f64), speed: f64, bandwidth: f64, power: Power) -> MachineSpec {
    let mut spec = MachineSpec { speed, bandwidth, power, sharing: Sharing::Time, ..MachineSpec::with_cores(cores) };
    spec.capacity[Resource::Memory] = Amounts::ticks(Resource::Memory, memory);
    spec
}

/// The benchmark's hosts if they can take every VM, and otherwise hosts that can; and what they are called.
pub(super) fn default_for(vms: &[Vm]) -> Result<(Arc<Cluster>, &'static str), Problem> {
    let (cores, memory) = (|vm: &Vm| vm.cores, |vm: &Vm| vm.memory.unwrap_or(0.0));
    let most = |of: fn(&Vm) -> f64| vms.iter().map(of).fold(0.0, f64::max);
    let speed = vms.iter().filter_map(|vm| vm.speed).reduce(f64::max);
    let is_small = vms.iter().all(|vm| vm.speed.is_some_and(|own| own > 1.0) && vm.memory.is_some())
        && speed <= Some(BENCHMARK[1].0)
        && most(cores) <= BENCHMARK_HOST.0
        && most(memory) <= BENCHMARK_HOST.1;
    let (types, count, memory_overcommit, origin) = if is_small {
        let spec =
            |(speed, curve)| host(BENCHMARK_HOST, speed, GIGABIT, Power { curve: Some(curve), ..Power::default() });
        let count = BENCHMARK_SIZE.0 * vms.len().div_ceil(BENCHMARK_SIZE.1);
        (BENCHMARK.map(spec).to_vec(), count, f64::INFINITY, "the benchmark's hosts")
    } else {
        let size = (most(cores).ceil().max(USUAL_HOST.0), most(memory).ceil().max(USUAL_HOST.1));
        let [idle_watts, peak_watts] = [WATTS_PER_CORE.0, WATTS_PER_CORE.1].map(|watts| Some(watts * size.0));
        let spec = host(
            size,
            speed.unwrap_or(1.0).max(1.0),
            10.0 * GIGABIT,
            Power { idle_watts, peak_watts, ..Power::default() },
        );
        let filled = (vms.iter().map(cores).sum::<f64>() / size.0).max(vms.iter().map(memory).sum::<f64>() / size.1);
        // First fit leaves at most one host half empty.
        (vec![spec], (2.0 * filled) as usize + 1, 1.0, "assumed hosts")
    };
    let (mut hosts, mut terms, mut machines) = (ClusterBuilder::default(), Vec::new(), ClusterBuilder::default());
    for (number, spec) in (0..count.min(MAX_MACHINES)).zip(types.iter().cycle()) {
        hosts.add(&format!("host-{number}"), 1, *spec).map_err(explain)?;
        terms.push(HostTerms { speed: speed.map(|_| spec.speed), memory_overcommit });
    }
    vms.iter().try_for_each(|vm| machines.add(&vm.name, 1, vm.spec())).map_err(explain)?;
    let placer = HostPlacer::new(hosts.build().map_err(explain)?, terms);
    Ok((Arc::new(on_demand(machines.build().map_err(explain)?, placer)?), origin))
}

/// Has these `vms` be made on demand on the hosts of `placer`.
pub(crate) fn on_demand(vms: Cluster, mut placer: HostPlacer) -> Result<Cluster, Problem> {
    vms.ids().for_each(|_| placer.defer());
    if let Some(spec) = vms.specs().iter().position(|spec| !placer.could_take(spec)) {
        return Err(no_host_for(vms.ids().find(|&vm| vms.spec_index(vm) == spec).map_or("", |vm| vms.name(vm))));
    }
    Ok(vms.on_hosts(placer.finish()))
}
