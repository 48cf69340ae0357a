//! Carries out the plans of a [`Planner`].
//!
//! A planned task waits here until its machine has no other in its queue. So when a machine joins or leaves, the tasks
//! that have not been sent yet can be planned anew. Tasks that need several machines wait in a central queue.

use std::collections::{BTreeSet, VecDeque};

use loadloom_core::index::sortable;
use loadloom_core::{Decision, Event, Findings, Internals, MachineId, Policy, TaskId, View};

use super::batch::share;
use crate::parts::dispatch::must_span;
use crate::parts::due_by;
use crate::parts::queue::Greedy;

/// Why a task waits here although some machine has room.
pub(crate) const HOLDS_BACK: Option<&str> = Some("it is on its way to another machine, or planned after other tasks");

/// Tasks with their machines, in the order in which they are to be sent.
pub(crate) struct Plan {
    pub(crate) sends: Vec<(TaskId, MachineId)>,
    /// The seconds until they reach their machines.
    pub(crate) delay: f64,
}

/// Chooses the machines of tasks that are ready together.
pub(crate) trait Planner {
    /// Takes note that tasks were submitted, or that a machine joined or left.
    fn unsettle(&mut self) {}

    /// Places all `tasks`, each of which fits some machine that is up. They come by priority, then in file order.
    fn plan(&mut self, tasks: Vec<TaskId>, backlogs: &Backlogs, view: &View<'_>) -> Plan;

    fn findings(&self) -> Findings;
}

/// What a machine has been given and has not finished.
#[derive(Clone, Copy, Default)]
struct Account {
    tasks: usize,
    /// Seconds of the whole machine.
    booked: f64,
    /// Over the tasks that have started: the sum of their shares, and that of share × start.
    shares: f64,
    starts: f64,
}

#[derive(Clone, Copy)]
struct Booking {
    machine: MachineId,
    share: f64,
    seconds: f64,
    start: Option<f64>,
}

/// The work that each machine still has to do, by the estimates.
#[derive(Default)]
pub(crate) struct Backlogs {
    accounts: Vec<Account>,
    /// By task.
    bookings: Vec<Option<Booking>>,
}

impl Backlogs {
    pub(super) fn seconds(&self, machine: MachineId, now: f64) -> f64 {
        let account = &self.accounts[machine.index()];
        (account.booked - (account.shares * now - account.starts)).max(0.0)
    }

    fn book(&mut self, task: TaskId, machine: MachineId, view: &View<'_>) {
        let internals = Internals::of(view);
        let share = share(&internals.demand(task).total, internals.bookable(machine));
        let seconds = share * view.task(task).estimate_on(machine);
        let account = &mut self.accounts[machine.index()];
        (account.tasks, account.booked) = (account.tasks + 1, account.booked + seconds);
        self.bookings.resize(self.bookings.len().max(task.index() + 1), None);
        self.bookings[task.index()] = Some(Booking { machine, share, seconds, start: None });
    }

    fn start(&mut self, task: TaskId, now: f64) -> Option<MachineId> {
        let booking = self.bookings.get_mut(task.index())?.as_mut()?;
        let account = &mut self.accounts[booking.machine.index()];
        (account.shares, account.starts) = (account.shares + booking.share, account.starts + booking.share * now);
        booking.start = Some(now);
        Some(booking.machine)
    }

    fn cancel(&mut self, task: TaskId) -> Option<MachineId> {
        let Booking { machine, share, seconds, start } = self.bookings.get_mut(task.index())?.take()?;
        let account = &mut self.accounts[machine.index()];
        (account.tasks, account.booked) = (account.tasks - 1, account.booked - seconds);
        if account.tasks == 0 {
            // This clears the rounding errors.
            *account = Account::default();
        } else if let Some(start) = start {
            (account.shares, account.starts) = (account.shares - share, account.starts - share * start);
        }
        Some(machine)
    }
}

pub(crate) struct Outbox<P> {
    planner: P,
    backlogs: Backlogs,
    ready: Vec<TaskId>,
    /// Takes the tasks that fit no one machine that is up.
    spanning: Greedy,
    /// Plans on their way, with their times of arrival, in order.
    travelling: VecDeque<(f64, Vec<(TaskId, MachineId)>)>,
    /// By machine: the tasks that have arrived, and have not been sent.
    lines: Vec<VecDeque<TaskId>>,
    /// The machines whose line is not empty.
    lined: BTreeSet<MachineId>,
    /// Machines that may be able to take a task.
    due: Vec<MachineId>,
}

impl<P: Planner> Outbox<P> {
    pub(crate) fn new(planner: P) -> Self {
        let (backlogs, ready, travelling, lines, lined, due) = Default::default();
        Self { planner, backlogs, ready, spanning: Greedy::plain(), travelling, lines, lined, due }
    }

    fn recall(&mut self) {
        let first = self.ready.len();
        for machine in std::mem::take(&mut self.lined) {
            self.ready.extend(self.lines[machine.index()].drain(..));
        }
        self.ready.extend(self.travelling.drain(..).flat_map(|(_, sends)| sends).map(|(task, _)| task));
        self.ready[first..].iter().for_each(|&task| _ = self.backlogs.cancel(task));
    }

    /// Plans the ready tasks. If they take time to arrive, gives the time at which they do.
    fn plan(&mut self, view: &View<'_>) -> Option<f64> {
        let (internals, mut tasks) = (Internals::of(view), std::mem::take(&mut self.ready));
        tasks.retain(|&task| internals.is_ready(task));
        for task in tasks.extract_if(.., |&mut task| must_span(task, view)) {
            self.spanning.observe(Event::Ready(task), view);
        }
        if tasks.is_empty() {
            return None;
        }
        tasks.sort_unstable_by_key(|&task| (sortable(-view.task(task).priority()), task));
        let Plan { sends, delay } = self.planner.plan(tasks, &self.backlogs, view);
        sends.iter().for_each(|&(task, machine)| self.backlogs.book(task, machine, view));
        let arrival = view.now() + delay;
        self.travelling.insert(self.travelling.partition_point(|&(time, _)| time <= arrival), (arrival, sends));
        (arrival > view.now()).then_some(arrival)
    }

    /// Puts the tasks that have arrived by `time` in line.
    fn deliver(&mut self, time: f64) {
        let arrived = self.travelling.partition_point(|&(arrival, _)| arrival <= time);
        for (task, machine) in self.travelling.drain(..arrived).flat_map(|(_, sends)| sends) {
            self.lines[machine.index()].push_back(task);
            self.due.extend(self.lined.insert(machine).then_some(machine));
        }
    }
}

impl<P: Planner> Policy for Outbox<P> {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if self.lines.is_empty() {
            self.lines.resize(view.machines().len(), VecDeque::new());
            self.backlogs.accounts.resize(view.machines().len(), Account::default());
        }
        match event {
            Event::Submitted(_) => self.planner.unsettle(),
            Event::Ready(task) => {
                self.due.extend(self.backlogs.cancel(task));
                self.ready.push(task);
            }
            Event::Started(task) => match self.backlogs.start(task, view.now()) {
                Some(machine) => self.due.push(machine),
                // In a fork, a line may wait behind a task that was in the machine's queue from the beginning.
                None => {
                    let machine = view.task(task).placement().map(|placement| placement.first());
                    self.due.splice(..0, machine.filter(|machine| self.lined.contains(machine)));
                }
            },
            Event::Ended(task) | Event::Held(task) | Event::Dropped(task) => {
                self.due.extend(self.backlogs.cancel(task))
            }
            Event::MachineDown(_) | Event::MachineUp(_) => {
                self.planner.unsettle();
                self.recall();
            }
            Event::Woken => self.deliver(due_by(view)),
            _ => {}
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if !self.ready.is_empty() {
            match self.plan(view) {
                Some(arrival) => return Some(Decision::WakeAt(arrival)),
                None => self.deliver(view.now()),
            }
        }
        if let Some(start) = self.spanning.decide(view) {
            return Some(start);
        }
        while let Some(machine) = self.due.pop() {
            let line = &mut self.lines[machine.index()];
            if view.machine(machine).queued() == 0
                && let Some(task) = line.pop_front()
            {
                match line.is_empty() {
                    true => _ = self.lined.remove(&machine),
                    false => self.due.push(machine),
                }
                return Some(Decision::Enqueue(task, machine));
            }
        }
        None
    }

    fn findings(&self) -> Findings {
        self.planner.findings()
    }
}
