//! Plays a finished run again, and gives the load on each physical machine stretch by stretch.

use loadloom_core::{
    Cluster, HostId, Load, MIGRATION_OVERHEAD, MachineId, Outcome, Power, PowerState, Residence, Resource, Segment,
    TaskId, Time,
};

/// Cores and memory, which are what power goes by.
pub(super) const DRAWING: [Resource; 2] = [Resource::Cores, Resource::Memory];
/// The seconds between the rounds at which hosts are looked at for overload, and the part of that which is rounding.
const ROUND: (f64, f64) = (300.0, 1e-9);

/// About how many of each task's steps are gathered at a time.
const STEPS_AT_ONCE: usize = 32;

/// What is metered: the hosts, or the machines.
#[derive(Clone, Copy)]
pub(super) struct Meters<'a> {
    pub(super) outcome: &'a Outcome,
    pub(super) metered: &'a Cluster,
    pub(super) on_hosts: bool,
}

/// What machines put on a meter. Cores are the meter's own, at its present level.
#[derive(Clone, Copy, Default)]
pub(super) struct Burden {
    /// The cores and memory that tasks use, and that all use within what their machines have.
    pub(super) tasks: [f64; 2],
    pub(super) busy: [f64; 2],
    /// The part of the busy cores that is for VMs on their way here.
    pub(super) overhead: f64,
    /// The cores that are wanted, at full speed.
    pub(super) wanted: f64,
    /// The cores wanted by the VMs that migrate away, and those that these keep busy.
    pub(super) migrating: [f64; 2],
    /// How many machines are on it, and how many get less than they want however free it is.
    pub(super) machines: f64,
    pub(super) short: f64,
}

impl Burden {
    fn add(&mut self, other: &Self, sign: f64) {
        for i in 0..2 {
            self.tasks[i] += sign * other.tasks[i];
            self.busy[i] += sign * other.busy[i];
            self.migrating[i] += sign * other.migrating[i];
        }
        self.overhead += sign * other.overhead;
        self.wanted += sign * other.wanted;
        self.machines += sign * other.machines;
        self.short += sign * other.short;
    }
}

#[derive(Clone, Default)]
pub(super) struct Meter {
    pub(super) state: PowerState,
    pub(super) level: usize,
    pub(super) load: Burden,
    since: f64,
    rounds: f64,
    /// The joules that a core and a MiB in use would have been charged so far.
    rates: [f64; 2],
    machines: Vec<MachineId>,
}

/// A time during which a meter stayed as it is.
pub(super) struct Stretch<'a> {
    pub(super) id: MachineId,
    pub(super) meter: &'a Meter,
    pub(super) from: f64,
    pub(super) until: f64,
    /// How many rounds found it so. A round comes after the changes of use at its instant, and before migrations.
    pub(super) rounds: f64,
}

#[derive(Clone, Copy, Default)]
struct Machine {
    /// Its meter, and that to which it migrates.
    on: [Option<MachineId>; 2],
    burdens: [Burden; 2],
    /// The cores and memory that its tasks use, and the cores that they ask for and leave.
    used: [f64; 3],
    /// What each of its cores in use counts for on its meter.
    weight: f64,
    /// Its own [`Meter::rates`], and its meter's when those were last brought up to date.
    rates: [f64; 2],
    marks: [f64; 2],
}

#[derive(Clone, Copy)]
enum Change {
    /// Of a task on a machine, as in [`Machine::used`].
    Use(MachineId, TaskId, [f64; 3]),
    Move(MachineId, Residence),
    State(MachineId, PowerState),
    Level(MachineId, usize),
}

/// Adds a change in a task's use to the list, for each of its machines.
fn share_out(segment: &Segment<'_>, (time, change): (f64, [f64; 3]), changes: &mut Vec<(f64, Change)>) {
    for (machine, share) in segment.placement.shares() {
        changes.push((time, Change::Use(machine, segment.task, change.map(|amount| share * amount))));
    }
}

fn meter_of(host: HostId) -> MachineId {
    MachineId::from_index(host.index())
}

impl<'a> Meters<'a> {
    /// The hosts if they all have a figure, and otherwise the machines if they all do.
    pub(super) fn of(outcome: &'a Outcome, has: fn(&Power) -> bool) -> Option<Self> {
        let machines = Self { outcome, metered: outcome.cluster(), on_hosts: false };
        [Self::physical(outcome), machines]
            .into_iter()
            .find(|it| it.metered.specs().iter().all(|spec| has(&spec.power)))
    }

    pub(super) fn physical(outcome: &'a Outcome) -> Self {
        Self { outcome, metered: outcome.cluster().physical(), on_hosts: outcome.cluster().hosts().is_some() }
    }

    pub(super) fn is_physical(&self) -> bool {
        self.on_hosts || self.outcome.cluster().hosts().is_none()
    }

    pub(super) fn power(&self, id: MachineId, level: usize) -> Power {
        self.metered.power_at(id, level)
    }

    /// The speed against which that of VMs counts on a meter, if any.
    pub(super) fn stated_speed(&self, id: MachineId) -> Option<f64> {
        self.outcome.cluster().hosts().filter(|_| self.on_hosts)?.terms(HostId::from_index(id.index())).speed
    }

    pub(super) fn power_changes(&self) -> Vec<(f64, MachineId, PowerState)> {
        let hosts = self.outcome.host_power_changes().iter().map(|&(time, host, state)| (time, meter_of(host), state));
        if self.on_hosts { hosts.collect() } else { self.outcome.power_changes().to_vec() }
    }

    /// The changes of use during a segment, in order of time.
    fn changes_in(&self, segment: &Segment<'a>) -> impl Iterator<Item = (f64, [f64; 3])> + use<'a> {
        let (asked, mut before) = (segment.shape.request.get(Resource::Cores), [0.0; 3]);
        let spans = self.outcome.uses(segment).map(move |span| {
            let [cores, memory] = DRAWING.map(|resource| span.used.get(resource));
            (span.from, [cores, memory, (asked - cores).max(0.0)])
        });
        spans.chain([(segment.finish, [0.0; 3])]).filter_map(move |(time, used)| {
            let before = std::mem::replace(&mut before, used);
            (used != before).then(|| (time, std::array::from_fn(|i| used[i] - before[i])))
        })
    }

    /// All changes up to `end`, in order of time. At one instant, those of use come first.
    ///
    /// Steps of use can be far more than all else, so they are gathered for one part of the run at a time.
    fn changes(&self, end: f64) -> impl Iterator<Item = (f64, Change)> + use<'a> {
        let (outcome, mut changes, mut varying, mut steps) = (self.outcome, Vec::new(), Vec::new(), 0);
        for segment in outcome.all_segments() {
            match outcome.workload().use_steps(segment.task).len() {
                0 => self.changes_in(&segment).for_each(|change| share_out(&segment, change, &mut changes)),
                count => {
                    varying.push((self.changes_in(&segment).peekable(), segment));
                    steps += count;
                }
            }
        }
        changes.extend(self.power_changes().into_iter().map(|(time, id, state)| (time, Change::State(id, state))));
        let moves = outcome.residences().iter().filter(|_| self.on_hosts);
        changes.extend(moves.map(|&(time, vm, place)| (time, Change::Move(vm, place))));

        let levels = outcome.level_changes().iter().filter(|_| self.is_physical());
        changes.extend(levels.map(|&(time, id, level)| (time, Change::Level(id, level))));
        changes.retain(|&(time, _)| time <= end);
        changes.sort_by_key(|&(time, _)| Time::new(time));
        let (start, parts) = (outcome.timeline().start(), steps / (varying.len() * STEPS_AT_ONCE + 1) + 1);
        let mut others = changes.into_iter().peekable();
        let mut steps = (1..=parts)
            .flat_map(move |nth| {
                let until = if nth == parts { end } else { start + (end - start) * nth as f64 / parts as f64 };
                let mut part = Vec::new();
                for (own, segment) in &mut varying {
                    while let Some(change) = own.next_if(|&(time, _)| time <= until) {
                        share_out(segment, change, &mut part);
                    }
                }
                part.sort_by_key(|&(time, _)| Time::new(time));
                part
            })
            .peekable();
        std::iter::from_fn(move || {
            let next = others.peek().map_or(f64::INFINITY, |&(time, _)| time);
            steps.next_if(|&(time, _)| time <= next).or_else(|| others.next())
        })
    }

    /// Shows `watch` each stretch up to `end`, in the order of their ends. It answers with the watts that are charged
    /// for each core and each MiB in use. Returns the joules that each task is charged so.
    pub(super) fn replay(&self, end: f64, watch: impl FnMut(&Stretch<'_>) -> [f64; 2]) -> Vec<f64> {
        let (cluster, start) = (self.outcome.cluster(), self.outcome.timeline().start());
        let mut replay = Replay {
            input: *self,
            meters: vec![Meter { since: start, ..Meter::default() }; self.metered.count()],
            machines: vec![Machine::default(); cluster.count()],
            now: start,
            rounds: 0.0,
            watch,
        };
        for id in cluster.ids() {
            let hosts = cluster.hosts().filter(|_| self.on_hosts);
            replay.relocate(id, [hosts.map_or(Some(id), |hosts| hosts.of(id).map(meter_of)), None]);
        }
        let mut by_task = vec![0.0; self.outcome.workload().count()];
        for (time, change) in self.changes(end) {
            replay.move_on(time, time < end && matches!(change, Change::Move(_, Residence { target: Some(_), .. })));
            match change {
                Change::Use(id, task, change) => {
                    let machine = replay.lift(id);
                    (0..3).for_each(|i| machine.used[i] += change[i]);
                    by_task[task.index()] -= change[0] * machine.rates[0] + change[1] * machine.rates[1];
                    replay.put(id);
                }
                Change::Move(vm, place) => {
                    replay.relocate(vm, [place.host, place.target].map(|host| host.map(meter_of)))
                }
                Change::State(id, state) => replay.advance(id).state = state,
                Change::Level(id, level) => {
                    replay.advance(id).level = level;
                    for machine in replay.meters[id.index()].machines.clone() {
                        replay.lift(machine);
                        replay.put(machine);
                    }
                }
            }
        }
        replay.move_on(end, false);
        self.metered.ids().for_each(|id| _ = replay.advance(id));
        by_task
    }
}

struct Replay<'a, W> {
    input: Meters<'a>,
    meters: Vec<Meter>,
    machines: Vec<Machine>,
    now: f64,
    /// How many rounds there have been.
    rounds: f64,
    watch: W,
}

impl<W: FnMut(&Stretch<'_>) -> [f64; 2]> Replay<'_, W> {
    fn move_on(&mut self, time: f64, is_after_round: bool) {
        let rounds = (time - self.input.outcome.timeline().start()) / ROUND.0;
        let rounds = if is_after_round { (rounds + ROUND.1).floor() + 1.0 } else { (rounds - ROUND.1).ceil() };
        (self.now, self.rounds) = (time, rounds.max(self.rounds));
    }

    /// Brings a meter up to date, ahead of a change.
    #[inline]
    fn advance(&mut self, id: MachineId) -> &mut Meter {
        let meter = &mut self.meters[id.index()];
        if self.now > meter.since || self.rounds > meter.rounds {
            let stretch = Stretch { id, meter, from: meter.since, until: self.now, rounds: self.rounds - meter.rounds };
            let watts = (self.watch)(&stretch);
            meter.rates = std::array::from_fn(|i| meter.rates[i] + watts[i] * (self.now - meter.since));
            (meter.since, meter.rounds) = (self.now, self.rounds);
        }
        meter
    }

    /// Takes a machine's burden off its meters, ahead of a change.
    #[inline]
    fn lift(&mut self, id: MachineId) -> &mut Machine {
        for nth in 0..2 {
            let Some(on) = self.machines[id.index()].on[nth] else { continue };
            self.advance(on);
            let (meter, machine) = (&mut self.meters[on.index()], &mut self.machines[id.index()]);
            meter.load.add(&machine.burdens[nth], -1.0);
            for (i, weight) in [machine.weight, 1.0].into_iter().enumerate().filter(|_| nth == 0) {
                machine.rates[i] += weight * (meter.rates[i] - machine.marks[i]);
            }
        }
        &mut self.machines[id.index()]
    }

    /// Puts it back on, as it is now.
    #[inline]
    fn put(&mut self, id: MachineId) {
        let (spec, machine) = (self.input.outcome.cluster().spec(id), &mut self.machines[id.index()]);
        let [cores, memory] = [0, 1].map(|i| machine.used[i].max(0.0) + spec.background.get(DRAWING[i]));
        for (nth, on) in machine.on.into_iter().enumerate().filter_map(|(nth, on)| Some((nth, on?))) {
            let (meter, share) =
                (&mut self.meters[on.index()], self.input.stated_speed(on).map_or(1.0, |own| spec.speed / own));
            let load = Load::new(cores, machine.used[2].max(0.0), spec.capacity.get(Resource::Cores), share);
            let frequency = self.input.metered.frequency(on, meter.level);
            let (taken, is_busy) = (load.taken(frequency), load.wanted > 1e-12);
            machine.burdens[nth] = if nth == 0 {
                machine.weight = if is_busy { taken / load.wanted * share } else { share / frequency };
                machine.marks = meter.rates;
                Burden {
                    tasks: [machine.used[0] * machine.weight, machine.used[1]],
                    busy: [taken, memory.min(spec.capacity.get(Resource::Memory))],
                    overhead: 0.0,
                    wanted: load.wanted,
                    migrating: if machine.on[1].is_some() { [load.wanted, taken] } else { [0.0; 2] },
                    machines: 1.0,
                    short: f64::from(is_busy && load.wanted / frequency > taken * (1.0 + 1e-9)),
                }
            } else {
                let overhead = MIGRATION_OVERHEAD * taken;
                Burden { busy: [overhead, 0.0], overhead, short: f64::from(is_busy), ..Burden::default() }
            };
            meter.load.add(&machine.burdens[nth], 1.0);
        }
    }

    fn relocate(&mut self, id: MachineId, on: [Option<MachineId>; 2]) {
        for former in std::mem::replace(&mut self.lift(id).on, on).into_iter().flatten() {
            self.meters[former.index()].machines.retain(|&other| other != id);
        }
        on.into_iter().flatten().for_each(|meter| self.advance(meter).machines.push(id));
        self.put(id);
    }
}
