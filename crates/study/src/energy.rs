//! Energy, carbon and money, integrated exactly over a finished run, from its first submit to its last end.

use loadloom_core::{
    Amounts, Cluster, JOULES_PER_KWH, MachineId, Outcome, Power, PowerState, Resource, Series, TaskId,
};
use loadloom_sim::Options;

/// Cores and memory, which are what power goes by.
const DRAWING: [Resource; 2] = [Resource::Cores, Resource::Memory];

/// What is metered: the hosts if they all have a figure, and otherwise the machines if they all do.
#[derive(Clone, Copy)]
struct Meters<'a> {
    outcome: &'a Outcome,
    metered: &'a Cluster,
    on_hosts: bool,
}

impl<'a> Meters<'a> {
    fn of(outcome: &'a Outcome, has: fn(&Power) -> bool) -> Option<Self> {
        let choices = outcome
            .cluster()
            .hosts()
            .map(|hosts| (hosts.cluster(), true))
            .into_iter()
            .chain([(outcome.cluster(), false)]);
        choices
            .map(|(metered, on_hosts)| Self { outcome, metered, on_hosts })
            .find(|meters| meters.metered.specs().iter().all(|spec| has(&spec.power)))
    }

    fn meter(&self, machine: MachineId) -> MachineId {
        self.outcome.cluster().hosts().filter(|_| self.on_hosts).map_or(machine, |hosts| hosts.of(machine))
    }

    /// How much of its meter's cores and memory each core and MiB of a machine counts for.
    fn weights(&self, machine: MachineId) -> [f64; 2] {
        [if self.on_hosts { self.outcome.cluster().host_share(machine) } else { 1.0 }, 1.0]
    }

    /// Each meter's changes up to `end`, in order of time: of power states, and of use too if asked.
    fn changes(&self, end: f64, with_use: bool) -> Vec<Vec<(f64, MachineId, Step)>> {
        let mut changes = vec![Vec::new(); self.metered.count()];
        let mut add =
            |time: f64, machine, step| changes[self.meter(machine).index()].push((time.min(end), machine, step));
        self.outcome.power_changes().iter().for_each(|&(time, machine, state)| add(time, machine, Step::State(state)));
        for attempt in self.outcome.all_segments().take(if with_use { usize::MAX } else { 0 }) {
            let task = attempt.task;
            let used = self.outcome.used(&attempt);
            for (machine, share) in attempt.placement.shares() {
                for (time, sign) in [(attempt.start, 1.0), (attempt.finish, -1.0)] {
                    add(time, machine, Step::Use(task, DRAWING.map(|resource| sign * share * used.get(resource))));
                }
            }
        }
        changes.iter_mut().for_each(|changes| changes.sort_by(|a, b| a.0.total_cmp(&b.0)));
        changes
    }
}

#[derive(Clone, Copy)]
enum Step {
    State(PowerState),
    /// A task's cores and memory, negative when it ends.
    Use(TaskId, [f64; 2]),
}

/// The state of one meter: a host is on while any of its VMs is, or if it has none.
struct Meter {
    /// How many of its machines are on, booting and off.
    counts: [usize; 3],
    /// The cores and memory that tasks use, and that all use within what their machines have.
    tasks: [f64; 2],
    busy: [f64; 2],
}

impl Meter {
    fn new(meters: &Meters<'_>, id: MachineId) -> Self {
        let cluster = meters.outcome.cluster();
        let own = [id];
        let machines = cluster.hosts().filter(|_| meters.on_hosts).map_or(&own[..], |hosts| hosts.guests(id));
        let background = |i: usize, machine: MachineId| {
            let spec = cluster.spec(machine);
            spec.background.get(DRAWING[i]).min(spec.capacity.get(DRAWING[i])) * meters.weights(machine)[i]
        };
        let busy = std::array::from_fn(|i| machines.iter().map(|&machine| background(i, machine)).sum());
        Self { counts: [machines.len(), 0, 0], tasks: [0.0; 2], busy }
    }

    fn state(&self) -> PowerState {
        match self.counts {
            [0, (1..), _] => PowerState::Booting,
            [0, _, (1..)] => PowerState::Off,
            _ => PowerState::On,
        }
    }

    fn switch(&mut self, from: &mut PowerState, to: PowerState) {
        self.counts[std::mem::replace(from, to) as usize] -= 1;
        self.counts[to as usize] += 1;
    }
}

/// The energy of a run, in joules. The tasks' shares and the idle share add up to the total.
#[derive(Clone, Debug, Default)]
pub struct Energy {
    /// All of it.
    pub total: f64,
    /// What no task caused: the idle draw, boots, machines that are off, and background load.
    pub idle: f64,
    /// By task: its part, by use, of what its machines drew above idle, over all its attempts.
    pub by_task: Vec<f64>,
    /// By machine, or by host if `on_hosts`.
    pub by_meter: Vec<f64>,
    /// Whether the hosts have the power figures.
    pub on_hosts: bool,
    /// Its price.
    pub cost: Option<f64>,
    /// Grams of CO₂.
    pub carbon: Option<f64>,
    /// The mean watts in equal slices of the run, if asked for.
    pub watts: Vec<f64>,
}

impl Energy {
    /// Measures a run of this makespan, if every machine or every host has power figures.
    pub fn of(outcome: &Outcome, options: &Options, makespan: f64, slices: usize) -> Option<Self> {
        let meters = Meters::of(outcome, |power| power.watts(0.0).is_some())?;
        let (cluster, start) = (outcome.cluster(), outcome.timeline().start());
        let mut energy =
            Self { by_task: vec![0.0; outcome.workload().count()], on_hosts: meters.on_hosts, ..Self::default() };
        let (tariffs, mut charges) = ([&options.electricity_price, &options.carbon_intensity], [0.0; 2]);
        let (mut states, mut used) = (vec![PowerState::On; cluster.count()], vec![[0.0; 2]; cluster.count()]);
        let mut curve = crate::series::Means::new(makespan, slices);
        for (id, changes) in meters.metered.ids().zip(meters.changes(start + makespan, true)) {
            let (spec, mut meter) = (meters.metered.spec(id), Meter::new(&meters, id));
            // The joules that a core and a MiB in use would have been charged so far.
            let (mut since, mut joules, mut rates) = (start, 0.0, [0.0; 2]);
            for (time, step) in changes
                .into_iter()
                .map(|(time, machine, step)| (time, Some((machine, step))))
                .chain([(start + makespan, None)])
            {
                if time > since {
                    let (watts, per_unit) = draw(&spec.power, &spec.capacity, &meter);
                    let seconds = time - since;
                    joules += watts * seconds;
                    energy.idle += (watts - per_unit[0] * meter.tasks[0] - per_unit[1] * meter.tasks[1]) * seconds;
                    rates = std::array::from_fn(|i| rates[i] + per_unit[i] * seconds);
                    let [from, to] = [since, time].map(|time| outcome.timeline().absolute(time));
                    let mean = |series: &Series| series.mean(from, to) * watts * seconds / JOULES_PER_KWH;
                    charges
                        .iter_mut()
                        .zip(tariffs)
                        .for_each(|(sum, series)| *sum += series.as_deref().map_or(0.0, mean));
                    curve.add(since - start, time - start, watts);
                    since = time;
                }
                match step {
                    Some((machine, Step::State(state))) => meter.switch(&mut states[machine.index()], state),
                    Some((machine, Step::Use(task, change))) => {
                        let (own, weights) = (cluster.spec(machine), meters.weights(machine));
                        for (i, resource) in DRAWING.into_iter().enumerate() {
                            let within =
                                |tasks: f64| (tasks + own.background.get(resource)).min(own.capacity.get(resource));
                            let tasks = &mut used[machine.index()][i];
                            meter.busy[i] += (within(*tasks + change[i]) - within(*tasks)) * weights[i];
                            meter.tasks[i] += change[i] * weights[i];
                            *tasks += change[i];
                            energy.by_task[task.index()] -= change[i] * weights[i] * rates[i];
                        }
                    }
                    None => energy.by_meter.push(joules),
                }
            }
        }
        let [cost, carbon] = std::array::from_fn(|i| tariffs[i].as_ref().map(|_| charges[i]));
        Some(Self { total: energy.by_meter.iter().sum(), cost, carbon, watts: curve.values(), ..energy })
    }
}

/// A meter's watts, and the watts that are charged for each core and each MiB that tasks use.
fn draw(power: &Power, capacity: &Amounts, meter: &Meter) -> (f64, [f64; 2]) {
    let memory = power.memory_share.filter(|_| capacity.get(Resource::Memory).is_normal()).unwrap_or(0.0);
    let weights = [1.0 - memory, memory];
    let parts: [f64; 2] =
        std::array::from_fn(|i| weights[i] * (meter.busy[i] / capacity.get(DRAWING[i])).clamp(0.0, 1.0))
            .map(|part| if part > 1e-12 { part } else { 0.0 });
    let (state, used) = (meter.state(), parts[0] + parts[1]);
    let watts = power.watts_in(state, used).unwrap_or(0.0);
    let above_idle = if state == PowerState::On { watts - power.watts(0.0).unwrap_or(0.0) } else { 0.0 };
    (
        watts,
        std::array::from_fn(|i| {
            if parts[i] > 0.0 { above_idle * parts[i] / used / meter.busy[i].max(meter.tasks[i]) } else { 0.0 }
        }),
    )
}

/// The price of the hours for which machines were not off, if every machine or every host has one.
pub(crate) fn machine_cost(outcome: &Outcome, makespan: f64) -> Option<f64> {
    let meters = Meters::of(outcome, |power| power.price_per_hour.is_some())?;
    let (start, mut states) = (outcome.timeline().start(), vec![PowerState::On; outcome.cluster().count()]);
    let costs = meters.metered.ids().zip(meters.changes(start + makespan, false)).map(|(id, changes)| {
        let (mut meter, mut since, mut off) = (Meter::new(&meters, id), start, 0.0);
        for (time, step) in changes
            .into_iter()
            .map(|(time, machine, step)| (time, Some((machine, step))))
            .chain([(start + makespan, None)])
        {
            off += if meter.state() == PowerState::Off { time - since } else { 0.0 };
            since = time;
            if let Some((machine, Step::State(state))) = step {
                meter.switch(&mut states[machine.index()], state);
            }
        }
        (makespan - off) / 3600.0 * meters.metered.spec(id).power.price_per_hour.unwrap_or(0.0)
    });
    Some(costs.sum())
}
