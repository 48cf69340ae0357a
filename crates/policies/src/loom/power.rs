//! The two parts that save energy: the price of a machine in joules, and turning off idle machines.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use loadloom_core::index::{Rooms, sortable};
use loadloom_core::{Decision, Event, Internals, MachineId, Power, PowerState, Resource, TaskId, Time, View};

use super::{Goal, Part, Settings};
use crate::parts::due_by;
use crate::parts::ranking::affected_machines;

/// How much of the room beside a task later tasks are expected to use. They then bear that part of the idle watts.
const SPARE_USE: f64 = 0.5;

fn power<'a>(machine: MachineId, view: &View<'a>) -> &'a Power {
    &Internals::of(view).cluster().spec(machine).power
}

/// The watts that an idle machine saves by being off.
fn saving(power: &Power) -> f64 {
    let watts = |state| power.watts_in(state, 0.0).unwrap_or(0.0);
    (watts(PowerState::On) - watts(PowerState::Off)).max(0.0)
}

fn boot_joules(power: &Power) -> f64 {
    power.watts_in(PowerState::Booting, 1.0).unwrap_or(0.0) * power.boot_time.unwrap_or(0.0)
}

/// Knows how long each machine will be on anyway, and so what one more task would add.
pub(super) struct Meter {
    /// Whether idle machines go off. If not, their idle watts are spent whatever is decided.
    sleeps: bool,
    /// By machine: the latest expected end among the tasks since it was last idle.
    busy_until: Vec<f64>,
    /// The machines, from the one that needs the least energy for its work.
    pub(super) order: Vec<MachineId>,
    rooms: Rooms,
}

impl Meter {
    pub(super) fn new(settings: Settings, view: &View<'_>) -> Self {
        let internals = Internals::of(view);
        let sleeps = internals.powers_off_idle() || IdlePowerOff::is_wanted(settings, view);
        let joules_per_work = |machine| {
            let there = view.machine(machine);
            let spent_anyway = there.watts(0.0).filter(|_| !sleeps).unwrap_or(0.0);
            let watts = there.watts(1.0).map_or(f64::INFINITY, |peak| peak - spent_anyway);
            watts / (there.capacity(Resource::Cores) * there.speed())
        };
        let mut order: Vec<MachineId> = internals.cluster().ids().collect();
        order.sort_by_cached_key(|&machine| sortable(joules_per_work(machine)));
        Self {
            sleeps,
            busy_until: vec![0.0; order.len()],
            rooms: internals.index(order.clone(), |at| internals.room(at)),
            order,
        }
    }

    /// The room on the machines, from the one that needs the least energy for its work.
    pub(super) fn thriftiest_first(&self) -> &Rooms {
        &self.rooms
    }

    pub(super) fn observe(&mut self, event: Event, view: &View<'_>) {
        affected_machines(event, view, |machine| {
            self.rooms.set(machine, &Internals::of(view).room(machine));
            let until = &mut self.busy_until[machine.index()];
            match event {
                Event::Started(task) => *until = until.max(view.now() + view.task(task).estimate_on(machine)),
                _ if view.machine(machine).running() == 0 => *until = 0.0,
                _ => {}
            }
        });
    }

    /// The energy that the task adds on the machine, if it runs there for `seconds` after `delay`.
    pub(super) fn joules(&self, task: TaskId, machine: MachineId, delay: f64, seconds: f64, view: &View<'_>) -> f64 {
        let (there, power) = (view.machine(machine), power(machine, view));
        let memory = power.memory_share.unwrap_or(0.0);
        let mixed = |share: &dyn Fn(Resource) -> f64| {
            (1.0 - memory) * share(Resource::Cores) + memory * share(Resource::Memory)
        };
        let share = |resource| view.task(task).request(resource) / there.capacity(resource).max(f64::MIN_POSITIVE);
        let added = mixed(&share);
        // On a full machine it takes the place of tasks that have ended.
        let used = mixed(&|resource| there.load(resource)).min(if there.has_room(task) {
            f64::INFINITY
        } else {
            (1.0 - added).max(0.0)
        });
        // A machine without figures cannot be weighed, and comes last.
        let (Some(before), Some(after)) = (power.watts(used), power.watts(used + added)) else { return f64::MAX };
        let longer = view.now() + delay + seconds
            - self.busy_until[machine.index()].max(view.now() + if there.has_room(task) { 0.0 } else { delay });
        let taken = Internals::of(view).tracked().iter().map(|&resource| share(resource)).fold(0.0, f64::max);
        let own_part = 1.0 - SPARE_USE * (1.0 - taken);
        let awake = if self.sleeps { own_part * saving(power) * longer.max(0.0) } else { 0.0 };
        let boot = if there.power() == PowerState::Off { boot_joules(power) } else { 0.0 };
        (after - before).max(0.0) * seconds + awake + boot
    }
}

/// Turns a machine off once it has idled away the energy of one boot. That never costs more than twice the best choice.
pub(super) struct IdlePowerOff {
    /// By machine: when it is to go off, if it is still idle then.
    due: Vec<f64>,
    /// The machines by that time. An entry that differs from `due` is out of date.
    timers: BinaryHeap<Reverse<(Time, MachineId)>>,
    /// The time at which the policy will be woken.
    alarm: f64,
}

impl IdlePowerOff {
    /// With `--power-off-after`, the user has chosen when; and real machines are not switched.
    fn is_wanted(settings: Settings, view: &View<'_>) -> bool {
        let internals = Internals::of(view);
        let may = internals.switches_power() && !internals.powers_off_idle();
        may && settings.goal == Goal::Energy && settings.has(Part::PowerOff)
    }

    pub(super) fn new(settings: Settings, view: &View<'_>) -> Option<Self> {
        Self::is_wanted(settings, view).then(|| {
            let due = vec![f64::INFINITY; view.machines().len()];
            let mut power_off = Self { due, timers: BinaryHeap::new(), alarm: 0.0 };
            view.machines().for_each(|machine| power_off.watch(machine.id(), view));
            power_off
        })
    }

    fn watch(&mut self, machine: MachineId, view: &View<'_>) {
        let (power, due) = (power(machine, view), &mut self.due[machine.index()]);
        *due = f64::INFINITY;
        if view.machine(machine).running() == 0
            && view.machine(machine).is_up()
            && !view.machine(machine).is_for_rent()
            && saving(power) > 0.0
        {
            *due = view.now() + (boot_joules(power) / saving(power)).min(loadloom_core::MAX_SECONDS);
            self.timers.push(Reverse((Time::new(*due), machine)));
        }
    }

    pub(super) fn observe(&mut self, event: Event, view: &View<'_>) {
        if !matches!(event, Event::Reported(_)) {
            affected_machines(event, view, |machine| self.watch(machine, view));
        }
    }

    pub(super) fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        loop {
            let &Reverse((time, machine)) = self.timers.peek()?;
            let (due, is_current) = (time.seconds(), self.due[machine.index()] == time.seconds());
            if is_current && due > due_by(view) {
                let is_set = self.alarm > view.now() && self.alarm <= due;
                return (!is_set).then(|| {
                    self.alarm = due;
                    Decision::WakeAt(due)
                });
            }
            self.timers.pop();
            if is_current && view.machine(machine).power() == PowerState::On {
                return Some(Decision::PowerOff(machine));
            }
        }
    }
}
