//! The engine, which steps from one decision of a policy to the next.

use std::sync::Arc;

use loadloom_core::{
    Cluster, Decision, Effect, Estimates, Input, Ledger, Outcome, Policy, RightSizing, Rules, Timeline, View, Workload,
};

use crate::autoscale::Scaler;
use crate::machine_timers::MachineTimers;
use crate::network::Network;
use crate::physics::Physics;
use crate::timers::Timer;
use crate::{Autoscaler, Error, Options, Progress};

/// Times closer than this, relative to their size, are one instant: 64 units in the last place. Without it, a task
/// that runs from 0.1 s for 0.2 s would end just after one that arrives at 0.3 s.
const SAME_INSTANT: f64 = 64.0 * f64::EPSILON;

/// How many decisions in a row may place nothing, beyond one per task and machine: at one instant, or while no task is
/// running or still to come.
const IDLE_PATIENCE: usize = 1_000_000;

/// How many may place nothing while tasks run or are still to come: enough to poll every second for three years.
const BUSY_PATIENCE: usize = 100_000_000;

/// Progress is reported after this many instants.
const PROGRESS_STEP: u32 = 1 << 10;

/// A simulation under way. It does not own the policy, and stands still between calls:
///
/// ```text
/// while engine.advance(policy)? {
///     while let Some(decision) = policy.decide(&engine.view()) {
///         engine.apply(decision, policy)?;
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Engine {
    ledger: Ledger,
    physics: Physics,
    network: Option<Network>,
    machine_timers: MachineTimers,
    /// Absent if nothing is for rent, or the policy has taken over.
    scaler: Option<Box<Scaler>>,
    now: f64,
    /// The latest time that counts as `now`.
    horizon: f64,
    arrived: usize,
    /// Infinite once all tasks have arrived.
    next_arrival: f64,
    /// Since a task last arrived, was placed or ended; and how many of those were before this instant.
    decisions_without_placement: (usize, usize),
}

impl Engine {
    /// A run before its first instant.
    pub fn new(workload: &Arc<Workload>, cluster: &Arc<Cluster>, options: &Options) -> Self {
        let can_lose_machines = options.mtbf.is_some() || !options.events.is_empty() || cluster.rules().bind();
        Self::with_outages(workload, cluster, options, can_lose_machines, (true, cluster.has_rented()))
    }

    /// `can_lose_machines` says whether a machine may go down, `binds` whether the cluster's rules hold, and `rents` whether machines for rent have to be rented.
    pub(crate) fn with_outages(
        workload: &Arc<Workload>,
        cluster: &Arc<Cluster>,
        options: &Options,
        can_lose_machines: bool,
        (binds, rents): (bool, bool),
    ) -> Self {
        let timeline = Timeline::new(workload, options.load);
        let estimates =
            Estimates::new(workload, cluster, options.missing_estimates, options.estimate_error, options.seed);
        let rules = Rules {
            retries: (can_lose_machines || rents).then_some(options.retries),
            stale_loads: options.monitor_period > 0.0,
            watch_idle: options.power_off_after.is_some(),
            switches_power: true,
            right_size: options.right_size.then_some(RightSizing::SIMULATED),
            grows: false,
            interruptions: options.interruptions(),
            binds,
            rents,
            books_booting: options.autoscaler == Autoscaler::Slurm,
            packs_replicas: options.pack_replicas,
        };
        let mut engine = Self {
            ledger: Ledger::new(Arc::clone(workload), cluster, timeline, estimates, rules),
            physics: Physics::new(workload, cluster, options, can_lose_machines || rents && cluster.has_spot()),
            scaler: rents.then(|| Scaler::new(options, cluster)).flatten(),
            network: (cluster.has_network() && workload.needs_data()).then(|| Network::new(Arc::clone(cluster))),
            machine_timers: MachineTimers::new(cluster, options, &timeline),
            now: timeline.start(),
            horizon: f64::NEG_INFINITY,
            arrived: 0,
            next_arrival: if workload.count() == 0 { f64::INFINITY } else { timeline.start() },
            decisions_without_placement: (0, 0),
        };
        engine.ledger.set_tariffs(options.tariffs(cluster, &timeline));
        engine.carry_out_effects();
        engine
    }

    /// Holds back the tasks that are submitted before `time` until then. Call it before the first instant.
    pub(crate) fn begin_at(&mut self, time: f64) {
        self.next_arrival = self.next_arrival.max(time);
    }

    /// What the policy may see.
    #[inline]
    pub fn view(&self) -> View<'_> {
        self.ledger.view()
    }

    /// Ends the present instant, and plays on to the next at which `policy` has had events, and so is to decide.
    /// Returns false when every task is over.
    #[inline(always)]
    pub fn advance(&mut self, policy: &mut dyn Policy) -> Result<bool, Error> {
        loop {
            if self.scaler.is_some() && self.scale(policy)? {
                return Ok(true);
            }
            self.settle();
            if self.ledger.open() == 0 {
                return Ok(false);
            }
            self.play_instant(policy)?;
            if self.tell(policy) && !self.ledger.is_over() {
                self.decisions_without_placement.1 = self.decisions_without_placement.0;
                return Ok(true);
            }
        }
    }

    /// Applies a decision, and has `policy` observe its events.
    #[inline(always)]
    pub fn apply(&mut self, decision: Decision, policy: &mut dyn Policy) -> Result<(), Error> {
        let (places, stops) = (decision.places(), matches!(decision, Decision::Preempt(_) | Decision::Move(..)));
        if let Some(scaler) = &mut self.scaler {
            match decision {
                Decision::Rent(_) if !policy.rents() => self.scaler = None,
                Decision::Enqueue(task, machine) => scaler.note_sent(task, machine, &self.ledger.view()),
                _ => {}
            }
        }
        self.ledger.apply(decision).map_err(|error| Error::Impossible { policy: policy.name(), error: *error })?;
        if stops {
            self.carry_out_effects();
        }
        self.tell(policy);
        if places {
            self.decisions_without_placement.0 = 0;
            return Ok(());
        }
        self.count_idle_step(policy)
    }

    /// Lets the autoscaler act on what the policy has left. Returns whether the policy has had events from that.
    #[inline(never)]
    fn scale(&mut self, policy: &mut dyn Policy) -> Result<bool, Error> {
        let is_due = self.horizon >= self.now && self.ledger.open() > 0 && !self.ledger.is_over() && !policy.rents();
        let Some(scaler) = self.scaler.as_mut().filter(|_| is_due) else { return Ok(false) };
        // An instant of the autoscaler's own has no other input.
        if self.ledger.view().now() < self.now {
            self.ledger.handle(self.now, Input::Tick);
        }
        let (decisions, alarm) = scaler.act(policy, &self.ledger.view(), self.horizon);
        alarm.into_iter().for_each(|time| self.physics.timers.push(time, Timer::Review));
        let mut any = false;
        for decision in decisions {
            // An earlier one may have made it needless, as when a task on two machines is preempted from both.
            if self.ledger.apply(decision).is_ok() {
                self.carry_out_effects();
                any |= self.tell(policy);
                self.count_idle_step(policy)?;
            }
        }
        Ok(any)
    }

    /// The result, once [`Self::advance`] has returned false.
    pub fn into_outcome(self) -> Outcome {
        self.ledger.into_outcome()
    }

    /// Steps to the end under `policy`. `progress` counts the tasks that are over.
    pub fn run(mut self, policy: &mut dyn Policy, progress: Progress<'_>) -> Result<Outcome, Error> {
        if policy.heeds_rules() {
            self.ledger.trust_policy();
        }
        let (mut instants, mut reported) = (0u32, self.ledger.open());
        while self.advance(policy)? {
            if instants % PROGRESS_STEP == 0 {
                let open = self.ledger.open();
                progress(std::mem::replace(&mut reported, open) - open).continue_value().ok_or(Error::Cancelled)?;
            }
            instants = instants.wrapping_add(1);
            while let Some(decision) = policy.decide(&self.view()) {
                self.apply(decision, policy)?;
            }
        }
        let _ = progress(reported);
        Ok(self.into_outcome())
    }

    /// Tells the ledger of something that happens at this instant, and `policy` of what follows from it.
    pub(crate) fn inject(&mut self, input: Input, policy: &mut dyn Policy) {
        self.ledger.handle(self.now, input);
        self.tell(policy);
    }

    /// Moves the clock to the next instant, and tells the ledger what happens then: ends, data, machines, arrivals.
    #[inline]
    fn play_instant(&mut self, policy: &dyn Policy) -> Result<(), Error> {
        let next_timer = self.physics.timers.earliest();
        // A submit time is exact input, so it names the instant rather than a computed time next to it.
        let arriving = self.next_arrival <= next_timer * (1.0 + SAME_INSTANT);
        let now = if arriving { self.next_arrival } else { next_timer };
        if now == f64::INFINITY {
            return Err(self.stalled(policy));
        }
        let horizon = now * (1.0 + SAME_INSTANT);
        (self.now, self.horizon) = (now, horizon);

        let (running, mut woken) = (self.physics.running, false);
        if next_timer <= horizon {
            woken = self.physics.end_due(&mut self.ledger, now, horizon);
            if let Some(network) = &mut self.network {
                for transfer in network.take_delivered(now, horizon) {
                    self.ledger.handle(now, Input::Delivered(transfer));
                    self.decisions_without_placement.0 = 0;
                }
            }
        }
        let progressed = arriving || self.physics.running < running;
        if self.machine_timers.is_due(horizon) {
            self.change_machines(policy)?;
        }
        if progressed {
            self.decisions_without_placement.0 = 0;
        }
        while self.next_arrival <= now
            && let Some(task) = self.ledger.workload().arrival(self.arrived)
        {
            self.ledger.handle(now, Input::Submit(task));
            self.arrived += 1;
            let (workload, timeline) = (self.ledger.workload(), self.ledger.timeline());
            let next = workload.arrival(self.arrived);
            self.next_arrival = next.map_or(f64::INFINITY, |task| timeline.submit(workload.submit(task)));
        }
        // After the arrivals, so that a task which was running already is on its machine before that is drained.
        if self.ledger.next_review() <= horizon {
            self.ledger.handle(now, Input::Review);
        }
        if woken {
            self.ledger.handle(now, Input::Wake);
        }
        Ok(())
    }

    #[inline(never)]
    fn change_machines(&mut self, policy: &dyn Policy) -> Result<(), Error> {
        while let Some(input) = self.machine_timers.take_due(self.horizon) {
            self.ledger.handle(self.now, input);
            self.carry_out_effects();
        }
        self.decisions_without_placement.1 = self.decisions_without_placement.0 + 1;
        self.count_idle_step(policy)
    }

    /// Passes the events to the policy, and carries out the effects. Returns whether there was any event.
    #[inline(always)]
    fn tell(&mut self, policy: &mut dyn Policy) -> bool {
        let mut any = false;
        while let Some(event) = self.ledger.poll_event() {
            policy.observe(event, &self.ledger.view());
            if let Some(scaler) = &mut self.scaler {
                scaler.observe(event, &self.ledger.view());
            }
            any = true;
        }
        self.carry_out_effects();
        any
    }

    #[inline(always)]
    fn carry_out_effects(&mut self) {
        while let Some(effect) = self.ledger.poll_effect() {
            match effect {
                Effect::Run(task) => self.physics.start(&self.ledger, task, self.now),
                other => self.carry_out(other),
            }
        }
    }

    #[inline(never)]
    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Run(task) => self.physics.start(&self.ledger, task, self.now),
            Effect::Stop(task) => self.physics.lose(&mut self.ledger, task, self.now),
            Effect::Preempt(task) => self.physics.preempt(&mut self.ledger, task, self.now),
            Effect::Restore(task, time) => self.physics.timers.push(time, Timer::Restored(task)),
            Effect::Wake(time) => self.physics.timers.push(time, Timer::Wake),
            Effect::Review(time) => self.physics.timers.push(time, Timer::Review),
            Effect::Transfer(transfer) => self.network.iter_mut().for_each(|network| network.add(transfer)),
            Effect::CancelTransfers(machine) => self.network.iter_mut().for_each(|network| network.cancel(machine)),
            Effect::Boot(machine) => {
                self.machine_timers.boot(machine, self.now + self.view().machine(machine).boot_time())
            }
            Effect::Rented(machine) => {
                let mtbf = self.view().machine(machine).eviction_mtbf();
                mtbf.into_iter().for_each(|mtbf| self.machine_timers.rent_spot(machine, mtbf, self.now));
            }
            Effect::Evict(machine, time) => self.machine_timers.evict(machine, time),
            Effect::BootHost(host, time) => self.machine_timers.boot_host(host, time),
            Effect::Migrate(vm, time) => self.machine_timers.migrate(vm, time),
            Effect::Repace(physical) => self.physics.repace(physical),
            Effect::Idle(machine) => self.machine_timers.idle(machine),
            Effect::LoadChanged => self.machine_timers.load_changed(),
        }
    }

    /// Sets the timers for the state that this instant has left.
    #[inline]
    fn settle(&mut self) {
        self.machine_timers.settle(&mut self.ledger, &mut self.physics.timers, self.now, self.horizon);
        // A VM that has just gone off may have emptied its host, or made room for another.
        if self.ledger.has_news() {
            self.physics.timers.push(self.now, Timer::Review);
        }
        self.physics.settle(&mut self.ledger, self.now);
        if let Some(network) = &mut self.network {
            network.settle(self.now, &mut self.physics.timers, |transfer| self.ledger.wants(transfer));
        }
    }

    /// Counts a step that placed no task, and ends the run after too many.
    fn count_idle_step(&mut self, policy: &dyn Policy) -> Result<(), Error> {
        self.decisions_without_placement.0 += 1;
        let (all, before_this_instant) = self.decisions_without_placement;
        let is_idle = self.physics.running == 0
            && self.next_arrival == f64::INFINITY
            && self.network.as_ref().is_none_or(Network::is_idle);
        let counted = if is_idle { all } else { all.saturating_sub(before_this_instant) };
        let allowance = self.ledger.workload().count() + self.ledger.cluster().count();
        if counted <= allowance + IDLE_PATIENCE && all <= BUSY_PATIENCE {
            return Ok(());
        }
        Err(Error::Spinning { policy: policy.name(), time: self.ledger.timeline().absolute(self.now) })
    }

    #[cold]
    fn stalled(&self, policy: &dyn Policy) -> Error {
        let name = |task| self.ledger.workload().name(task).to_owned();
        Error::Stalled {
            policy: policy.name(),
            time: self.ledger.timeline().absolute(self.now),
            unplaced: self.ledger.unplaced().count(),
            first: self.ledger.unplaced().next().map(name).unwrap_or_default(),
        }
    }
}
