//! Energy, carbon and money, integrated exactly over a finished run, from its first submit to its last end.

mod bound;
mod replay;
pub mod shortage;

use loadloom_core::{Amounts, JOULES_PER_KWH, MachineId, Outcome, Power, PowerState, Resource, Series};
use loadloom_sim::Options;

use self::bound::Envelope;
use self::replay::{DRAWING, Meter, Meters, Stretch};
use self::shortage::Shortage;
use crate::series::Means;

/// The energy of a run, in joules. The tasks' shares and the idle share add up to the total.
#[derive(Clone, Debug, Default)]
pub struct Energy {
    /// All of it.
    pub total: f64,
    /// No schedule can do the same work on less.
    pub lower_bound: f64,
    /// What no task caused: the idle draw, boots, machines that are off, migrations, and background load.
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
    /// What the meters denied, if they are the physical machines.
    pub(crate) shortage: Option<Shortage>,
}

impl Energy {
    /// Measures a run of this makespan, if every machine or every host has power figures.
    pub fn of(outcome: &Outcome, options: &Options, makespan: f64, slices: usize) -> Option<Self> {
        let meters = Meters::of(outcome, |power| power.watts(0.0).is_some())?;
        let (start, by_meter) = (outcome.timeline().start(), vec![0.0; meters.metered.count()]);
        let mut energy = Self { on_hosts: meters.on_hosts, by_meter, ..Self::default() };
        let (tariffs, mut charges) = ([&options.electricity_price, &options.carbon_intensity], [0.0; 2]);
        let (mut curve, mut shortage, mut envelope) =
            (Means::new(makespan, slices), Shortage::default(), Envelope::new(&meters));
        let by_task = meters.replay(start + makespan, |stretch @ &Stretch { id, meter, from, until, .. }| {
            shortage.add(&meters, stretch);
            envelope.add(&meters, stretch);
            let (power, seconds) = (meters.power(id, meter.level), until - from);
            let (watts, per_unit) = draw(&power, &meters.metered.spec(id).capacity, meter);
            energy.by_meter[id.index()] += watts * seconds;
            energy.idle += (watts - per_unit[0] * meter.load.tasks[0] - per_unit[1] * meter.load.tasks[1]) * seconds;
            let mean = |series: &Series| {
                let [from, until] = [from, until].map(|time| outcome.timeline().absolute(time));
                series.mean(from, until) * watts * seconds / JOULES_PER_KWH
            };
            charges.iter_mut().zip(tariffs).for_each(|(sum, series)| *sum += series.as_deref().map_or(0.0, mean));
            curve.add(from - start, until - start, watts);
            per_unit
        });
        let [cost, carbon] = std::array::from_fn(|i| tariffs[i].as_ref().map(|_| charges[i]));
        Some(Self {
            total: energy.by_meter.iter().sum(),
            lower_bound: envelope.joules(&meters),
            by_task,
            cost,
            carbon,
            watts: curve.values(),
            shortage: meters.is_physical().then_some(shortage),
            ..energy
        })
    }
}

/// A meter's watts, and the watts that are charged for each core and each MiB that tasks use.
fn draw(power: &Power, capacity: &Amounts, Meter { state, load, .. }: &Meter) -> (f64, [f64; 2]) {
    let memory = power.memory_share.filter(|_| capacity.get(Resource::Memory).is_normal()).unwrap_or(0.0);
    let weights = [1.0 - memory, memory];
    let parts: [f64; 2] =
        std::array::from_fn(|i| weights[i] * (load.busy[i] / capacity.get(DRAWING[i])).clamp(0.0, 1.0))
            .map(|part| if part > 1e-12 { part } else { 0.0 });
    let used = parts[0] + parts[1];
    let watts = power.watts_in(*state, used).unwrap_or(0.0);
    let above_idle = if *state == PowerState::On { watts - power.watts(0.0).unwrap_or(0.0) } else { 0.0 };
    let per_unit =
        |i: usize| if parts[i] > 0.0 { above_idle * parts[i] / used / load.busy[i].max(load.tasks[i]) } else { 0.0 };
    (watts, std::array::from_fn(per_unit))
}

/// The price of the hours for which machines were not off, if every machine or every host has one.
pub(crate) fn machine_cost(outcome: &Outcome, makespan: f64) -> Option<f64> {
    let meters = Meters::of(outcome, |power| power.price_per_hour.is_some())?;
    let end = outcome.timeline().start() + makespan;
    // By meter: the seconds that it was off, as if it stayed as it is until the end.
    let mut off = vec![(0.0, false); meters.metered.count()];
    for (time, id, state) in meters.power_changes() {
        let ((seconds, was_off), is_off) = (off[id.index()], state == PowerState::Off);
        off[id.index()] = (seconds + (f64::from(is_off) - f64::from(was_off)) * (end - time.min(end)), is_off);
    }
    let price = |id: MachineId| meters.metered.spec(id).power.price_per_hour.unwrap_or(0.0);
    Some(meters.metered.ids().map(|id| (makespan - off[id.index()].0) / 3600.0 * price(id)).sum())
}
