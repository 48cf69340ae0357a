//! Reservations, outages and usable cores, on the clock of the run.

use super::{NODES_UNAVAILABLE, OWN_RESERVATION};
use crate::index::Rooms;
use crate::{Amounts, Cluster, Demand, Event, Ledger, MachineId, Members, Resource, TaskId, Timeline, Workload};

/// A reservation that has not ended, on the clock of the run.
#[derive(Clone, Debug)]
pub struct Reserved {
    /// The number of its name among those that tasks give, if any does.
    name: Option<usize>,
    /// Its machines.
    pub machines: Members,
    known_from: f64,
    /// When it begins.
    pub from: f64,
    /// When it ends.
    pub until: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Change {
    /// With whether it never returns.
    Down(MachineId, bool),
    Up(MachineId),
    Usable(MachineId, f64),
    ReservationEnds,
}

#[derive(Clone, Debug)]
pub(super) struct Calendar {
    /// By beginning.
    reservations: Vec<Reserved>,
    /// The next one is last.
    changes: Vec<(f64, Change)>,
}

/// Whether some task fits only with machines that were still out when the records were taken.
fn needs_those_still_out(workload: &Workload, cluster: &Cluster) -> bool {
    let mut is_out = vec![false; cluster.count()];
    let open = cluster.rules().outages.iter().filter(|outage| outage.until.is_infinite());
    open.filter_map(|outage| cluster.find(&outage.machine)).for_each(|machine| is_out[machine.index()] = true);
    let capacity = |machine| cluster.spec(machine).capacity;
    let all = Rooms::new(cluster.ids().collect(), &Vec::from_iter(Resource::all()), capacity);
    let needs_them = |(at, shape)| {
        let (demand, constraint) =
            (Demand::new(shape, cluster.limited()), &workload.constraints()[workload.constraint_index(at)]);
        let fits = |without_them: bool| {
            let is_open =
                |machine: MachineId| cluster.admits(constraint, machine) && !(without_them && is_out[machine.index()]);
            all.place_within(&demand, |machine| if is_open(machine) { capacity(machine) } else { Amounts::ZERO })
                .is_some()
        };
        !fits(true) && fits(false)
    };
    is_out.contains(&true) && workload.shapes().iter().enumerate().any(needs_them)
}

impl Calendar {
    pub(super) fn new(workload: &Workload, cluster: &Cluster, timeline: &Timeline) -> Self {
        let (rules, on_clock) = (cluster.rules(), |time: f64| timeline.submit(time).max(timeline.start()));
        let (mut reservations, mut changes) = (Vec::new(), Vec::new());
        for reservation in rules.reservations.iter().filter(|it| on_clock(it.until) > on_clock(it.from)) {
            let mut is_member = vec![false; cluster.count()];
            let machines = reservation.machines.iter().filter_map(|name| cluster.find(name));
            machines.for_each(|machine| is_member[machine.index()] = true);
            let [known_from, from, until] = [reservation.known_from, reservation.from, reservation.until].map(on_clock);
            let name = workload.reservations().symbols().find(&reservation.name).map(|symbol| symbol as usize);
            reservations.push(Reserved { name, machines: Members::of(is_member.into_iter()), known_from, from, until });
            changes.push((until, Change::ReservationEnds));
        }
        reservations.sort_by(|a, b| a.from.total_cmp(&b.from));
        // A replay can outlast the records. The tasks that really ran on a machine must not be lost for that.
        let latest = rules.collected.filter(|_| needs_those_still_out(workload, cluster)).unwrap_or(f64::INFINITY);
        for outage in &rules.outages {
            let [from, until] =
                [outage.from, if outage.until.is_finite() { outage.until } else { latest }].map(on_clock);
            let Some(machine) = cluster.find(&outage.machine).filter(|_| until > from) else { continue };
            changes.push((from, Change::Down(machine, until.is_infinite())));
            changes.extend(until.is_finite().then_some((until, Change::Up(machine))));
        }
        for (time, name, cores) in rules.inferred.iter().flat_map(|inferred| &inferred.usable) {
            changes.extend(cluster.find(name).map(|machine| (on_clock(*time), Change::Usable(machine, *cores))));
        }
        changes.sort_by(|a, b| a.0.total_cmp(&b.0));
        changes.reverse();
        Self { reservations, changes }
    }

    pub(super) fn next_time(&self) -> f64 {
        self.changes.last().map_or(f64::INFINITY, |&(time, _)| time)
    }

    pub(super) fn take_due(&mut self, horizon: f64) -> Option<Change> {
        self.changes.pop_if(|(time, _)| *time <= horizon).map(|(_, change)| change)
    }
}

impl Ledger {
    /// Those that are known by now and have not ended, by beginning.
    pub(crate) fn reservations(&self) -> impl Iterator<Item = &Reserved> + Clone {
        let (all, horizon) = (self.gate.as_ref().map_or(&[][..], |gate| &gate.calendar.reservations), self.horizon());
        all.iter().filter(move |reserved| reserved.known_from <= horizon)
    }

    /// The next reservation of the name that the task gives. Once there is none, it is a task like any other.
    pub(crate) fn own_reservation(&self, task: TaskId) -> Option<&Reserved> {
        let name = self.workload.reservations().symbol(task)?;
        self.gate.as_ref()?.calendar.reservations.iter().find(|reserved| reserved.name == Some(name))
    }

    /// The reservations of others that the task would run into, by its estimate, if it started now.
    fn reservations_ahead(&self, task: TaskId) -> impl Iterator<Item = &Reserved> {
        let (end, horizon) = (self.now + self.view().task(task).estimate_left(), self.horizon());
        self.reservations().take_while(move |reserved| reserved.from < end || reserved.from <= horizon)
    }

    /// Whether a reservation keeps the task from starting on the machine now.
    pub(crate) fn is_reserved_against(&self, task: TaskId, machine: MachineId) -> bool {
        match self.own_reservation(task) {
            Some(own) => own.from > self.horizon() || !own.machines.contains(machine),
            None if self.reservations().next().is_none() => false,
            None => self.reservations_ahead(task).any(|reserved| reserved.machines.contains(machine)),
        }
    }

    /// If a reservation keeps the task from any machine: when that may next change, and Slurm's reason.
    pub(super) fn reserved_until(&self, task: TaskId) -> Option<(f64, &'static str)> {
        match self.own_reservation(task) {
            Some(own) => Some((if own.from > self.horizon() { own.from } else { own.until }, OWN_RESERVATION)),
            None => Some((self.reservations_ahead(task).map(|it| it.until).reduce(f64::min)?, NODES_UNAVAILABLE)),
        }
    }

    pub(super) fn carry_out(&mut self, change: Change) {
        match change {
            Change::Down(machine, for_good) => self.take_down(machine, false, for_good),
            Change::Up(machine) => self.bring_up(machine, &Amounts::ZERO),
            Change::Usable(machine, cores) if self.machines.state(machine).up => {
                let mut left = *self.machines.nominal(machine);
                left[Resource::Cores] = left[Resource::Cores].min(Amounts::ticks(Resource::Cores, cores));
                self.machines.restrict(machine, left);
                self.note_capacity(machine);
                self.pending.freed.push(machine);
                self.events.push_back(Event::MachineUp(machine));
            }
            Change::Usable(..) => {}
            Change::ReservationEnds => self.end_reservations(),
        }
    }

    fn end_reservations(&mut self) {
        let horizon = self.horizon();
        let Some(gate) = &mut self.gate else { return };
        let ended = Vec::from_iter(gate.calendar.reservations.extract_if(.., |reserved| reserved.until <= horizon));
        let is_back = |&machine: &MachineId| {
            self.machines.state(machine).up && ended.iter().any(|reserved| reserved.machines.contains(machine))
        };
        self.events.extend(self.cluster.ids().filter(is_back).map(Event::MachineUp));
        self.events.extend((!ended.is_empty() && self.events.is_empty()).then_some(Event::Woken));
        self.requests.widen_all();
        self.forget_reservations();
    }
}
