//! The loop that drives a policy with what really happens.

mod attempts;
mod journal;
mod progress;
mod result;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use loadloom_core::{
    Amounts, Cluster, Estimates, Input, Ledger, MachineId, MissingEstimates, Outcome, Policy, Resource, RightSizing,
    Rules, TaskId, Timeline, Workload,
};

pub use progress::{MachineState, Progress, Watcher};

use crate::{AttemptId, Backend, Ending, Error, Plan, PolicyDriver, RunKey, Stop, Store, Update};
use attempts::Setbacks;
use journal::Journal;

/// The longest wait for news, after which the wish to stop and the watcher are seen to.
const TICK: Duration = Duration::from_millis(100);

/// How long a run may stand still for no outside reason before it is given up.
const STALL: Duration = Duration::from_secs(10);

/// How to run.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// What the run is found again by.
    pub key: RunKey,
    /// How often a task that fails is tried again.
    pub retries: u8,
    /// Whether requests are lowered to what like tasks have used.
    pub right_size: bool,
}

/// What others do to a machine.
#[derive(Clone, Copy, Default)]
struct Outside {
    closed: bool,
    taken: Amounts,
    load: Option<Amounts>,
}

/// Carries out the plan, and returns the outcome of the whole run, or `None` if it was stopped. However it returns,
/// it has first ended every task.
#[expect(clippy::too_many_arguments, reason = "these are the parts of a run, and each has another owner")]
pub fn control(
    plan: Plan,
    cluster: &Arc<Cluster>,
    policy: &mut dyn Policy,
    backend: &mut dyn Backend,
    store: &Store,
    settings: &Settings,
    stop: &Stop,
    watcher: &mut dyn Watcher,
) -> Result<Option<Outcome>, Error> {
    let forecast = plan.forecast(None);
    let (workload, timeline) = (&forecast.workload, Timeline::new(&forecast.workload, 1.0));
    // Tasks exchange files by themselves, and no machine here is ever off.
    let plain = Arc::new(cluster.without_delays());
    let right_size = settings.right_size.then(|| RightSizing::real(backend.has_whole_cores()));
    let rules = Rules { retries: Some(0), right_size, ..Rules::default() };
    let estimates = Estimates::new(workload, cluster, Some(MissingEstimates::Learned), 1.0, 0);
    let ledger = Ledger::new(Arc::clone(workload), &plain, timeline, estimates, rules);
    let journal = Journal::begin(plan, backend, store, settings)?;
    watcher.note(format!("the tasks' output goes to {}", journal.output.display()));
    let mut controller = Controller {
        began: journal.now(),
        journal,
        ledger,
        policy,
        watcher,
        settings,
        workload,
        cluster,
        timeline,
        positions: &forecast.positions,
        running: BTreeMap::new(),
        early: HashMap::new(),
        adopted: Vec::new(),
        setbacks: HashMap::new(),
        outside: vec![Outside::default(); cluster.count()],
        driver: PolicyDriver::default(),
        arrived: 0,
        finished: (0, 0.0),
    };
    let driven = controller.drive(stop);
    let Controller { mut journal, ledger, watcher, .. } = controller;
    let stopped = journal.stop(watcher);
    driven.and(stopped)?;
    Ok((ledger.open() == 0)
        .then(|| result::outcome(&journal.plan, cluster, &ledger.into_outcome(), &forecast.positions)))
}

/// Tasks are named here as in the ledger, which has only those that are left to do.
struct Controller<'a> {
    journal: Journal<'a>,
    ledger: Ledger,
    policy: &'a mut dyn Policy,
    watcher: &'a mut dyn Watcher,
    settings: &'a Settings,
    workload: &'a Workload,
    cluster: &'a Cluster,
    timeline: Timeline,
    /// The time on the run's clock from which the workload's submit times count.
    began: f64,
    /// By task: its position in the file.
    positions: &'a [TaskId],
    running: BTreeMap<AttemptId, TaskId>,
    /// Survivors that have ended before the policy got to their tasks, and those of them that it has now started.
    early: HashMap<AttemptId, Ending>,
    adopted: Vec<(AttemptId, Ending)>,
    setbacks: HashMap<TaskId, Setbacks>,
    outside: Vec<Outside>,
    driver: PolicyDriver,
    arrived: usize,
    /// How many tasks have finished, and their work.
    finished: (usize, f64),
}

impl Controller<'_> {
    /// The time on the ledger's clock. It is before that clock's start until the first task is due.
    fn now(&self) -> f64 {
        self.journal.now() - self.began - self.timeline.absolute(0.0)
    }

    /// Tells the ledger of something that has just happened.
    fn handle(&mut self, input: Input) {
        self.ledger.handle(self.now().max(self.timeline.start()), input);
    }

    fn next_arrival(&self) -> Option<(TaskId, f64)> {
        self.workload.arrival(self.arrived).map(|task| (task, self.timeline.submit(self.workload.submit(task))))
    }

    fn drive(&mut self, stop: &Stop) -> Result<(), Error> {
        let (mut updates, mut timeout, mut moved) = (Vec::new(), Duration::ZERO, Instant::now());
        let mut clearing = true;
        while (self.ledger.open() > 0 || clearing) && !stop.is_wanted() {
            let waited = self.journal.backend.wait(timeout, &mut updates);
            for (attempt, ending) in std::mem::take(&mut self.adopted) {
                self.account(attempt, &ending);
            }
            updates.drain(..).for_each(|update| self.take_in(update));
            clearing = clearing && self.journal.is_clearing();
            if !clearing && waited.is_ok() && !stop.is_wanted() {
                self.step()?;
            }
            waited.and(self.journal.flush())?;
            if self.watcher.is_due() && self.ledger.open() > 0 {
                self.show();
            }
            let alarm = self.driver.next_alarm();
            let next = self.next_arrival().map(|(_, time)| time).into_iter().chain(alarm).reduce(f64::min);
            let gap = next.filter(|_| !clearing).map_or(f64::INFINITY, |next| next - self.now());
            timeout = Duration::from_secs_f64(gap.clamp(0.0, TICK.as_secs_f64())) * u32::from(self.adopted.is_empty());
            if next.is_some() || !self.running.is_empty() || !self.journal.open.is_empty() || self.is_hindered() {
                moved = Instant::now();
            } else if moved.elapsed() > STALL {
                let first = self.ledger.unplaced().next().map_or("", |task| self.workload.name(task));
                return Err(
                    self.blame(format!("leaves task `{first}` unplaced, with nothing running or still to come"))
                );
            }
        }
        Ok(())
    }

    /// Whether others keep a machine from us, or keep it busy.
    fn is_hindered(&self) -> bool {
        self.cluster.ids().zip(&self.outside).any(|(machine, outside)| {
            let half = self.cluster.spec(machine).capacity[Resource::Cores] / 2;
            outside.closed
                || outside.taken != Amounts::ZERO
                || outside.load.is_some_and(|load| load[Resource::Cores] > half)
        })
    }

    fn blame(&self, what: impl std::fmt::Display) -> Error {
        Error::run(format!("policy `{}` {what}", self.policy.name()), "resume the run with another --policy")
    }

    fn take_in(&mut self, update: Update) {
        match update {
            Update::Ended(ended) => self.end(ended),
            Update::Using(attempt, used) => {
                self.running
                    .get(&attempt)
                    .copied()
                    .into_iter()
                    .for_each(|task| self.handle(Input::Sampled(task, used)));
            }
            Update::Load(machine, load) => {
                self.outside[machine.index()].load = Some(load);
                self.handle(Input::ForeignLoad(machine, load));
            }
            Update::Taken(machine, taken) => {
                self.outside[machine.index()].taken = taken;
                self.handle(Input::ForeignLoad(machine, taken));
                self.resize(machine);
            }
            Update::Open(machine, open) => {
                self.outside[machine.index()].closed = !open;
                let state = if open { "takes tasks again" } else { "takes no tasks for now" };
                self.watcher.note(format!("`{}` {state}", self.cluster.name(machine)));
                self.resize(machine);
            }
            Update::Warning(text) => self.watcher.warn(text),
        }
    }

    /// To the policy, the machine leaves and comes back with what others have left of it. Its tasks run on, and those
    /// in its queue are placed anew.
    fn resize(&mut self, machine: MachineId) {
        let Outside { closed, taken, .. } = self.outside[machine.index()];
        self.handle(Input::Down { machine, failed: false, for_good: false });
        if !closed {
            self.handle(Input::Up(machine, taken));
        }
    }

    /// Submits the tasks that are due, and has the policy decide until it has no more to say.
    fn step(&mut self) -> Result<(), Error> {
        let now = self.now();
        while let Some((task, _)) = self.next_arrival().filter(|&(_, time)| time <= now) {
            self.handle(Input::Submit(task));
            self.arrived += 1;
        }
        self.handle(Input::Tick);
        let now = self.ledger.view().now();
        self.driver.wake_if_due(&mut self.ledger, now);
        loop {
            self.driver.tell(self.policy, &mut self.ledger).into_iter().try_for_each(|task| self.start(task))?;
            match self.driver.decide(self.policy, &self.ledger).map_err(|what| self.blame(what))? {
                Some(decision) => self.ledger.apply(decision).map_err(|error| self.blame(error))?,
                None => return Ok(()),
            }
        }
    }
}
