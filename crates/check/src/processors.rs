//! The pace that physical cores allow each machine: by its host's load, its migrations, and the frequency.

use crate::Schedule;
use crate::hosts::{Stay, stays};
use crate::usage::{History, Steps};

/// Some physical cores, and the machines that were on them.
struct Processor<'a> {
    cores: f64,
    /// The speed against which its machines' own count, if any.
    speed: Option<f64>,
    frequencies: &'a [(f64, f64)],
    stays: Vec<Stay>,
}

impl Processor<'_> {
    /// Adds the pace of each of its machines at each time at which that can change.
    fn pace(mut self, schedule: &Schedule<'_>, histories: &[History], paces: &mut [Vec<(f64, f64)>]) {
        let mut times = Vec::from_iter(self.frequencies.iter().map(|&(time, _)| time));
        for stay in &self.stays {
            let own = &histories[stay.vm].times;
            let during =
                own[own.partition_point(|&time| time < stay.from)..].iter().take_while(|&&time| time < stay.until);
            times.extend(during.chain([&stay.from, &stay.until]));
        }
        times.sort_by(f64::total_cmp);
        times.dedup();
        self.stays.sort_by(|a, b| b.from.total_cmp(&a.from));
        let mut present = Vec::new();
        for time in times {
            present.extend(std::iter::from_fn(|| self.stays.pop_if(|stay| stay.from <= time)));
            present.retain(|stay: &Stay| stay.until > time);
            let set = &self.frequencies[..self.frequencies.partition_point(|&(from, _)| from <= time)];
            let frequency = set.last().map_or(1.0, |&(_, frequency)| frequency);
            // The cores that a machine needs at this frequency, and those that it can keep busy.
            let claim = |stay: &Stay| {
                let (machine, used) = (&schedule.machines[stay.vm], histories[stay.vm].at(time));
                let busy = used.amounts[0].min(machine.capacity[0]);
                let needed = busy * self.speed.map_or(1.0, |own| machine.speed / own) / frequency;
                (needed, needed.min((used.amounts[0] + used.spare).min(machine.capacity[0])))
            };
            let load: f64 = present.iter().map(|stay| claim(stay).1 * if stay.is_incoming { 0.1 } else { 1.0 }).sum();
            for stay in present.iter().filter(|stay| !stay.is_incoming) {
                let (needed, got) = claim(stay);
                let own = if needed > 1e-12 { got / needed } else { 1.0 };
                paces[stay.vm]
                    .push((time, own * if stay.is_migrating { 0.9 } else { 1.0 } / (load / self.cores).max(1.0)));
            }
        }
    }
}

/// By machine: the part of its full pace that it has from each time on.
pub(crate) fn paces(schedule: &Schedule<'_>, histories: &[History]) -> Vec<Steps<f64>> {
    let hosts = schedule.hosts.iter().zip(stays(schedule)).map(|(host, stays)| Processor {
        cores: host.capacity[0],
        speed: host.speed,
        frequencies: &host.frequencies,
        stays,
    });
    let scaled = schedule.machines.iter().enumerate().filter(|(_, machine)| !machine.frequencies.is_empty());
    let scaled = scaled.map(|(vm, machine)| Processor {
        cores: machine.capacity[0],
        speed: None,
        frequencies: &machine.frequencies,
        stays: vec![Stay {
            vm,
            from: f64::NEG_INFINITY,
            until: f64::INFINITY,
            is_incoming: false,
            is_migrating: false,
        }],
    });
    let mut paces = vec![vec![(f64::NEG_INFINITY, 1.0)]; schedule.machines.len()];
    hosts.chain(scaled).for_each(|processor| processor.pace(schedule, histories, &mut paces));
    let in_order = |mut paces: Vec<(f64, f64)>| {
        paces.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (times, values) = paces.into_iter().unzip();
        Steps { times, values }
    };
    paces.into_iter().map(in_order).collect()
}
