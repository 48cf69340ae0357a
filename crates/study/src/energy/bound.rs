//! An energy that no policy can beat.
//!
//! Each machine has a use and a level at which it needs the fewest joules for its work. No work can be done on less than
//! that of the thriftiest machine. Services cannot wait for that one, so they fill the machines from the thriftiest on.

use loadloom_core::{CURVE_POINTS, MachineId, PowerState, Resource, State, TaskId};

use super::replay::{Meters, Stretch};

/// The fewest joules for which a core of the meter does what it does in a second at full speed.
fn joules_per_core_second(meters: &Meters<'_>, id: MachineId) -> f64 {
    let cores = meters.metered.spec(id).capacity.get(Resource::Cores);
    let at_level = |level| {
        let (power, frequency) = (meters.power(id, level), meters.metered.frequency(id, level));
        // Between two points of a curve, the ratio only rises or only falls.
        let uses = (1..CURVE_POINTS).map(|point| point as f64 / (CURVE_POINTS - 1) as f64);
        let least = uses.map(|used| power.watts(used).unwrap_or(0.0) / used).fold(f64::INFINITY, f64::min);
        least * (1.0 - power.memory_share.unwrap_or(0.0)) / (cores * frequency)
    };
    (0..=meters.metered.attributes(id).levels.len()).map(at_level).fold(f64::INFINITY, f64::min)
}

/// The work that services were given over time.
pub(super) struct Envelope {
    /// Each change in the work per second. Absent unless all tasks are services.
    changes: Option<Vec<(f64, f64)>>,
}

impl Envelope {
    pub(super) fn new(meters: &Meters<'_>) -> Self {
        let workload = meters.outcome.workload();
        Self { changes: (workload.service_count() == workload.count()).then(Vec::new) }
    }

    pub(super) fn add(&mut self, meters: &Meters<'_>, &Stretch { id, meter, from, until, .. }: &Stretch<'_>) {
        if let Some(changes) = self.changes.as_mut().filter(|_| meter.state == PowerState::On && until > from) {
            let cores =
                (meter.load.busy[0] - meter.load.overhead).min(meters.metered.spec(id).capacity.get(Resource::Cores));
            let rate = cores * meters.metered.frequency(id, meter.level) * meters.stated_speed(id).unwrap_or(1.0);
            changes.extend([(from, rate), (until, -rate)]);
        }
    }

    pub(super) fn joules(self, meters: &Meters<'_>) -> f64 {
        let Some(mut changes) = self.changes else { return of_tasks(meters) };
        let offer = |id: MachineId| {
            let speed = meters.stated_speed(id).unwrap_or(1.0);
            (joules_per_core_second(meters, id) / speed, meters.metered.spec(id).capacity.get(Resource::Cores) * speed)
        };
        let mut offers = Vec::from_iter(meters.metered.ids().map(offer));
        offers.sort_by(|a, b| a.0.total_cmp(&b.0));
        // By machine: the work per second and the watts of those before it.
        let before = offers.iter().scan((0.0, 0.0), |sums, &(joules, rate)| {
            Some(std::mem::replace(sums, (sums.0 + rate, sums.1 + rate * joules)))
        });
        let before: Vec<(f64, f64)> = before.collect();
        changes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut rate, mut since, mut joules) = (0.0f64, 0.0, 0.0);
        for (time, change) in changes {
            if time > since && rate > 1e-9 {
                let last = before.partition_point(|&(filled, _)| filled <= rate) - 1;
                joules += (before[last].1 + (rate - before[last].0) * offers[last].0) * (time - since);
            }
            (rate, since) = (rate + change, time);
        }
        joules
    }
}

/// The bound for the tasks that finished and could have run at any time.
fn of_tasks(meters: &Meters<'_>) -> f64 {
    let (outcome, cluster) = (meters.outcome, meters.outcome.cluster());
    let (workload, top_speed) = (outcome.workload(), cluster.specs().iter().map(|spec| spec.speed).fold(0.0, f64::max));
    let speed =
        |id| if meters.on_hosts { meters.stated_speed(id).unwrap_or(top_speed) } else { cluster.spec(id).speed };
    let price =
        meters.metered.ids().map(|id| joules_per_core_second(meters, id) / speed(id)).fold(f64::INFINITY, f64::min);
    let core_work = |task: TaskId| {
        let (asked, steps) = (workload.shape(task).request.get(Resource::Cores), workload.use_steps(task));
        let ends = steps.iter().skip(1).map(|next| next.from).chain([workload.work(task)]);
        let by_step =
            steps.iter().zip(ends).map(|(step, end)| step.cores.min(asked) * (end - step.from) / workload.work(task));
        // A task may use more than it asks for, and so more than its machine has.
        let mean = if steps.len() > 1 { by_step.sum() } else { workload.used(task).get(Resource::Cores).min(asked) };
        let least = outcome.run_times().least(workload, cluster, task);
        mean * least.map_or(workload.work(task), |(_, work)| work)
    };
    price * workload.ids().filter(|&task| outcome.state(task) == State::Finished).map(core_work).sum::<f64>()
}
