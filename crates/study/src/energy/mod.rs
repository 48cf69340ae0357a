//! Energy, carbon and money, integrated exactly over a finished run, from its first submit to its last end.

mod bound;
mod replay;
pub mod shortage;

use loadloom_core::{Amounts, JOULES_PER_KWH, Outcome, Power, PowerState, Resource, Series, Tariff};
use loadloom_sim::Options;

use self::bound::Envelope;
use self::replay::{DRAWING, Meter, Meters, Stretch};
use self::shortage::Shortage;
use crate::bill::time_cost;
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
        let (all, mut charges) = (options.tariffs(outcome.cluster(), outcome.timeline()), [0.0; 2]);
        let site = |id| outcome.cluster().sites().find(&meters.metered.attributes(id).site);
        // Each by meter, if all have it.
        let tariffs: [Option<Vec<&Series>>; 2] = [Tariff::Price, Tariff::Carbon]
            .map(|tariff| meters.metered.ids().map(|id| all.at(site(id), tariff)).collect());
        let (mut curve, mut shortage, mut envelope) =
            (Means::new(makespan, slices), Shortage::default(), Envelope::new(&meters));
        let by_task = meters.replay(start + makespan, |stretch @ &Stretch { id, meter, from, until, .. }| {
            shortage.add(&meters, stretch);
            envelope.add(&meters, stretch);
            let (power, seconds) = (meters.power(id, meter.level), until - from);
            let (watts, per_unit) = draw(&power, &meters.metered.spec(id).capacity, meter);
            energy.by_meter[id.index()] += watts * seconds;
            energy.idle += (watts - per_unit[0] * meter.load.tasks[0] - per_unit[1] * meter.load.tasks[1]) * seconds;
            let charge = |all: &Vec<&Series>| all[id.index()].mean(from, until) * watts * seconds / JOULES_PER_KWH;
            charges.iter_mut().zip(&tariffs).for_each(|(sum, all)| *sum += all.as_ref().map_or(0.0, charge));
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
pub(crate) fn metered_machine_cost(outcome: &Outcome, makespan: f64) -> Option<f64> {
    let meters = Meters::of(outcome, |power| power.price_per_hour.is_some())?;
    Some(time_cost(outcome, makespan, meters.metered, &meters.power_changes(), |spec| {
        spec.power.price_per_hour.unwrap_or(0.0)
    }))
}
