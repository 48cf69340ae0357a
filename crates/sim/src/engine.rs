//! The event loop.

use std::sync::Arc;

use loadloom_core::{Cluster, Decision, DecisionError, Estimates, Event, Ledger, Outcome, Policy, Timeline, Workload};

use crate::network::Network;
use crate::physics::Physics;
use crate::timers::Timer;
use crate::upkeep::Upkeep;
use crate::{Error, Options};

/// Times closer than this, relative to their size, are one instant: 64 units in the last place. Without it, a task
/// that runs from 0.1 s for 0.2 s would end just after one that arrives at 0.3 s.
const SAME_INSTANT: f64 = 64.0 * f64::EPSILON;

/// How many decisions in a row may place nothing, beyond one per task and machine: at one instant, or while no task is
/// running or still to come.
const IDLE_PATIENCE: usize = 1_000_000;

/// The same otherwise, which is enough to poll every second through three quiet years.
const BUSY_PATIENCE: usize = 100_000_000;

/// Progress is reported after this many instants.
const PROGRESS_STEP: u32 = 1 << 14;

/// Replays `workload` on `cluster` under `policy`. `progress` is told now and then how many more tasks are over.
pub fn simulate(
    workload: &Arc<Workload>,
    cluster: &Arc<Cluster>,
    policy: &mut dyn Policy,
    options: &Options,
    progress: &dyn Fn(usize),
) -> Result<Outcome, Error> {
    let timeline = Timeline::new(workload, options.load);
    let estimates = Estimates::new(workload, cluster, options.missing_estimates, options.estimate_error, options.seed);
    let upkeep = Upkeep::new(cluster, options, &timeline);
    let mut engine = Engine {
        workload,
        timeline,
        ledger: Ledger::new(workload, cluster, timeline, estimates).with_rules(upkeep.rules()),
        upkeep,
        physics: Physics::new(workload, cluster, options),
        network: (cluster.has_network() && workload.has_data()).then(|| Network::new(cluster)),
        policy,
        now: timeline.start(),
        arrived: 0,
        next_arrival: if workload.count() == 0 { f64::INFINITY } else { timeline.start() },
        fruitless: 0,
        news: false,
        allowance: workload.count() + cluster.count(),
    };
    engine.upkeep.plan(&mut engine.ledger, &mut engine.physics, None, timeline.start(), f64::NEG_INFINITY);
    let (mut instants, mut reported) = (0u32, workload.count());
    while engine.ledger.open() > 0 && engine.step()? {
        instants = instants.wrapping_add(1);
        if instants % PROGRESS_STEP == 0 {
            progress(std::mem::replace(&mut reported, engine.ledger.open()) - engine.ledger.open());
        }
    }
    progress(reported);
    if engine.ledger.open() > 0 { Err(engine.stalled()) } else { Ok(engine.ledger.into_outcome()) }
}

struct Engine<'a> {
    workload: &'a Workload,
    timeline: Timeline,
    ledger: Ledger<'a>,
    physics: Physics<'a>,
    network: Option<Network<'a>>,
    upkeep: Upkeep<'a>,
    policy: &'a mut dyn Policy,
    now: f64,
    arrived: usize,
    /// Infinite once all tasks have arrived.
    next_arrival: f64,
    /// Decisions since a task last arrived, was placed or ended.
    fruitless: usize,
    /// Whether the policy has had events at this instant.
    news: bool,
    allowance: usize,
}

impl Engine<'_> {
    /// Plays the next instant. Returns false if there is none.
    #[inline]
    fn step(&mut self) -> Result<bool, Error> {
        let next_timer = self.physics.timers.earliest();
        // A submit time is exact input, so it names the instant rather than a computed time next to it.
        let arriving = self.next_arrival <= next_timer * (1.0 + SAME_INSTANT);
        let now = if arriving { self.next_arrival } else { next_timer };
        if now == f64::INFINITY {
            return Ok(false);
        }
        self.now = now;
        self.ledger.advance(now);

        let horizon = now * (1.0 + SAME_INSTANT);
        let mut woken = false;
        if next_timer <= horizon {
            woken = self.physics.end_due(&mut self.ledger, now, horizon);
            self.ledger.start_queued().map_err(|error| self.impossible(*error))?;
            self.deliver(horizon)?;
        }
        let progressed = self.ledger.has_events() || arriving;
        if self.upkeep.is_due(horizon) {
            self.keep_up(horizon)?;
        }
        if self.ledger.is_retrying() {
            self.tell();
        }
        while self.next_arrival <= now
            && let Some(task) = self.workload.arrival(self.arrived)
        {
            self.ledger.submit(task);
            self.arrived += 1;
            let next = self.workload.arrival(self.arrived);
            self.next_arrival = next.map_or(f64::INFINITY, |task| self.timeline.submit(self.workload.submit(task)));
        }
        self.ledger.announce_ready();
        if progressed {
            self.fruitless = 0;
        }
        if woken {
            self.ledger.wake();
        }
        if self.news || self.ledger.has_events() {
            self.consult()?;
            self.news = false;
        }
        self.upkeep.settle(&mut self.ledger, &mut self.physics, now, horizon);
        self.physics.settle(now);
        if let Some(network) = &mut self.network {
            while let Some(transfer) = self.ledger.next_transfer() {
                network.begin(transfer, now);
            }
            let forsaken = self.ledger.take_forsaken();
            if !forsaken.is_empty() {
                network.stop(&forsaken, now, |transfer| self.ledger.wants(transfer));
            }
            network.settle(now, &mut self.physics.timers);
        }
        Ok(true)
    }

    /// Tells the ledger of the transfers that have ended.
    #[inline]
    fn deliver(&mut self, horizon: f64) -> Result<(), Error> {
        let Some(network) = &mut self.network else { return Ok(()) };
        for transfer in network.take_delivered(self.now, horizon) {
            if self.ledger.delivered(&transfer).map_err(|error| self.impossible(*error))? {
                self.physics.start(&self.ledger, transfer.task, self.now);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn keep_up(&mut self, horizon: f64) -> Result<(), Error> {
        // The tasks that have just started must be going before a failure can end them.
        self.tell();
        self.upkeep.before_policy(&mut self.ledger, &mut self.physics, self.now, horizon);
        self.ledger.start_queued().map_err(|error| self.impossible(*error))?;
        self.fruitless += 1;
        if self.fruitless > IDLE_PATIENCE { self.check_patience(self.fruitless) } else { Ok(()) }
    }

    /// Passes the events to the policy, and sets going the tasks that have started.
    #[inline(always)]
    fn tell(&mut self) {
        while let Some(event) = self.ledger.next_event() {
            if let Event::Started(task) = event
                && self.ledger.is_running(task)
            {
                self.physics.start(&self.ledger, task, self.now);
            }
            self.policy.observe(event, &self.ledger.view());
            self.news = true;
        }
    }

    /// Passes the events to the policy, and applies its decisions until it has no more.
    #[inline]
    fn consult(&mut self) -> Result<(), Error> {
        let before = self.fruitless;
        loop {
            self.tell();
            if self.ledger.is_over() {
                return Ok(());
            }
            let Some(decision) = self.policy.decide(&self.ledger.view()) else { return Ok(()) };
            let places = matches!(decision, Decision::Start(..) | Decision::Enqueue(..) | Decision::Reject(..));
            let alarm = if let Decision::WakeAt(time) = decision { Some(time) } else { None };
            self.ledger.apply(decision).map_err(|error| self.impossible(*error))?;
            if let Some(time) = alarm {
                self.physics.timers.push(time, Timer::Wake);
            }
            self.fruitless = if places { 0 } else { self.fruitless + 1 };
            if self.fruitless > IDLE_PATIENCE {
                self.check_patience(before)?;
            }
        }
    }

    #[cold]
    fn check_patience(&self, before_this_instant: usize) -> Result<(), Error> {
        let idle = self.physics.running == 0
            && self.next_arrival == f64::INFINITY
            && self.network.as_ref().is_none_or(Network::is_idle);
        let counted = if idle { self.fruitless } else { self.fruitless.saturating_sub(before_this_instant) };
        if counted <= self.allowance + IDLE_PATIENCE && self.fruitless <= BUSY_PATIENCE {
            return Ok(());
        }
        Err(Error::Spinning { policy: self.policy.name(), time: self.timeline.absolute(self.now) })
    }

    #[cold]
    fn impossible(&self, error: DecisionError) -> Error {
        Error::Impossible { policy: self.policy.name(), error }
    }

    fn stalled(&self) -> Error {
        Error::Stalled {
            policy: self.policy.name(),
            time: self.timeline.absolute(self.now),
            unplaced: self.ledger.unplaced().count(),
            first: self.ledger.unplaced().next().map(|task| self.workload.name(task).to_owned()).unwrap_or_default(),
        }
    }
}
