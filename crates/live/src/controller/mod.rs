//! The loop that drives a policy with what really happens.

mod attempts;
mod journal;
mod outside;
mod progress;
mod result;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use loadloom_core::{
    Cluster, Effect, Estimates, Input, Interruptions, Ledger, MissingEstimates, Outcome, Policy, Preemption,
    RightSizing, Rules, TaskId, Timeline, Workload,
};

pub use progress::{MachineState, Progress, Watcher};

use crate::backend::wall_clock;
use crate::status::{UnderWay, Whereabouts};
use crate::{AttemptId, Backend, Ending, Error, Plan, PolicyDriver, RunKey, Stop, Store, Update};
use attempts::Setbacks;
use journal::Journal;
use outside::Outside;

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
    /// Whether the run stops once a task has failed for good.
    pub fail_fast: bool,
    /// Whether the policy may suspend tasks.
    pub suspends: bool,
    /// Whether the plan has only some of the run's tasks.
    pub is_selection: bool,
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
    let preemption = if settings.suspends { Preemption::Suspend } else { Preemption::None };
    let interruptions = Interruptions { preemption, ..Interruptions::default() };
    let rules = Rules { retries: Some(0), right_size, interruptions, ..Rules::default() };
    let estimates = Estimates::new(workload, cluster, Some(MissingEstimates::Learned), 1.0, 0);
    let ledger = Ledger::new(Arc::clone(workload), &plain, timeline, estimates, rules);
    let last_attempt = plan.attempts.iter().flatten().map(|entry| entry.id.0).max().unwrap_or(0);
    let to_redo = |&at: &usize| !plan.done[at] && !plan.attempts[at].is_empty();
    let outdated = (last_attempt, (0..plan.tasks.len()).filter(to_redo).collect());
    let journal = Journal::begin(plan, backend, store, cluster, settings)?;
    let under_way = UnderWay { run: journal.run_id(), outdated, ..UnderWay::default() };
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
        suspended: HashMap::new(),
        early: HashMap::new(),
        adopted: Vec::new(),
        setbacks: HashMap::new(),
        outside: vec![Outside::default(); cluster.count()],
        driver: PolicyDriver::default(),
        arrived: 0,
        finished: (0, 0.0),
        failures: 0,
        queueing: false,
        under_way,
        has_news: true,
        published: Instant::now(),
        unfinished_published: 0,
    };
    controller.publish(true);
    let driven = controller.drive(stop);
    controller.publish(true);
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
    suspended: HashMap<TaskId, AttemptId>,
    /// Survivors and suspended attempts that have ended before the policy got to their tasks, and those of them that it has now started.
    early: HashMap<AttemptId, Ending>,
    adopted: Vec<(AttemptId, Ending)>,
    setbacks: HashMap<TaskId, Setbacks>,
    outside: Vec<Outside>,
    driver: PolicyDriver,
    arrived: usize,
    /// How many tasks have finished, and their work.
    finished: (usize, f64),
    /// How many have failed by themselves.
    failures: usize,
    /// Whether the policy sees the cluster without the others, so that what it starts joins the engine's queue.
    queueing: bool,
    under_way: UnderWay,
    /// Whether that has changed since it was published; when that was; and how many tasks were unfinished then.
    has_news: bool,
    published: Instant,
    unfinished_published: usize,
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
            updates.extend(self.journal.refused.drain(..).map(Update::Ended));
            self.journal.backend.expect(self.ledger.open() - self.running.len());
            let waited = self.journal.backend.wait(timeout * u32::from(updates.is_empty()), &mut updates);
            for (attempt, ending) in std::mem::take(&mut self.adopted) {
                self.account(attempt, &ending);
            }
            updates.drain(..).for_each(|update| self.take_in(update));
            clearing = clearing && self.journal.is_clearing();
            if !clearing && waited.is_ok() && !stop.is_wanted() && !self.gives_up() {
                self.step()?;
            }
            waited.and(self.journal.flush())?;
            if self.gives_up() {
                let cure = "the same command resumes it";
                return Err(Error::run("a task cannot finish, so --fail-fast has stopped the run", cure));
            }
            self.publish(false);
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

    fn gives_up(&self) -> bool {
        self.settings.fail_fast && self.unfinished() > 0 && self.ledger.open() > 0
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
            Update::Taken(machine, taken) => self.change_outside(machine, |outside| outside.taken = taken),
            Update::Open(machine, open) => self.change_outside(machine, |outside| outside.closed = !open),
            Update::Waiting(attempt, reason) => self.locate(attempt, Some(Whereabouts::Pending(reason))),
            Update::Began(attempt, machines) => {
                self.locate(attempt, Some(Whereabouts::Running(machines, wall_clock())))
            }
            Update::Warning(text) => self.watcher.warn(text),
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
            while let effects @ [_, ..] = &self.driver.tell(self.policy, &mut self.ledger)[..] {
                effects.iter().try_for_each(|&effect| match effect {
                    Effect::Run(task) => self.start(task),
                    Effect::Preempt(task) => self.suspend(task),
                    _ => Ok(()),
                })?;
            }
            match self.driver.decide(self.policy, &self.ledger).map_err(|what| self.blame(what))? {
                Some(decision) => self.ledger.apply(decision).map_err(|error| self.blame(error))?,
                None if self.review_queueing() => {}
                None => return Ok(()),
            }
        }
    }
}
