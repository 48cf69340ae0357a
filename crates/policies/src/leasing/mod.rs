//! Policies that rent machines by themselves, for deadlines and budgets.
//!
//! A [`Planner`] looks at the [situation](situation), and writes a script of leases with their tasks, which the
//! [follower](follow) carries out. [`icpcp`] and `loom` are such planners; [`dpds`] does not plan.

pub(crate) mod dpds;
pub(crate) mod follow;
pub(crate) mod icpcp;
pub(crate) mod situation;

use loadloom_core::{Cluster, Decision, Event, Hold, Internals, Policy, TaskId, View};

use self::follow::{Follower, Script};
use crate::Unsuited;
use crate::parts::planner::PLANNED;

/// Refuses a cluster on which `policy` has nothing to decide.
pub(crate) fn needs_rented(policy: &str, cluster: &Cluster) -> Result<(), Unsuited> {
    let cause = format!("policy `{policy}` rents machines, and none is for rent");
    lacks(!cluster.has_rented(), cause, "give machine types `rented` = true, and a `price_per_hour`")
}

fn lacks(is_so: bool, cause: String, cure: &str) -> Result<(), Unsuited> {
    if is_so { Err(Unsuited { task: None, cause, cure: cure.to_owned() }) } else { Ok(()) }
}

/// Plans the tasks that have no place yet.
pub(crate) trait Planner {
    /// For how many of a machine's next tasks data is sent ahead.
    const SENT_AHEAD: usize;

    /// Takes note of an event. Returns whether that calls for a new plan.
    fn observe(&mut self, _event: Event, _view: &View<'_>) -> bool {
        false
    }

    /// When to plan anew, unless something has happened by then.
    fn alarm(&mut self, _view: &View<'_>) -> Option<f64> {
        None
    }

    /// None if it leaves the tasks to the queue and the autoscaler.
    fn plan(&mut self, present: Option<&Follower>, view: &View<'_>) -> Option<Script>;
}

/// Follows a planner's scripts, and has it plan anew when tasks come, are lost or lose their machines.
pub(crate) struct Leasing<P, Q> {
    planner: P,
    queue: Q,
    follower: Option<Follower>,
    /// Whether the queue has the live tasks. They stay there until none is left.
    is_queued: bool,
    is_upset: bool,
    /// The last time for which it has asked to be woken on behalf of the planner.
    alarm: f64,
}

impl<P: Planner, Q: Policy> Leasing<P, Q> {
    pub(crate) fn new(planner: P, queue: Q) -> Self {
        Self { planner, queue, follower: None, is_queued: false, is_upset: false, alarm: f64::NEG_INFINITY }
    }

    fn plan(&mut self, view: &View<'_>) {
        let can_rent = !Internals::of(view).rented_types().is_empty();
        let script = can_rent.then(|| self.planner.plan(self.follower.as_ref(), view)).flatten();
        self.follower = script.map(|script| Follower::new(script, P::SENT_AHEAD, self.follower.take(), view));
        self.is_queued = self.follower.is_none();
        for task in view.tasks().take_while(|_| self.is_queued).filter(|task| Internals::of(view).is_ready(task.id())) {
            self.queue.observe(Event::Ready(task.id()), view);
        }
    }
}

impl<P: Planner, Q: Policy> Policy for Leasing<P, Q> {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if self.is_queued || !matches!(event, Event::Ready(_)) {
            self.queue.observe(event, view);
        }
        let is_off_plan = self.follower.as_mut().is_some_and(|follower| follower.observe(event, view));
        let is_news = self.planner.observe(event, view) | matches!(event, Event::Submitted(_));
        self.is_upset |= !self.is_queued && (is_off_plan || is_news || self.follower.is_none());
        self.is_queued &= Internals::of(view).live_count() > 0;
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let is_late =
            self.follower.is_some() && self.planner.alarm(view).is_some_and(|time| time <= crate::parts::due_by(view));
        if (std::mem::take(&mut self.is_upset) || is_late) && Internals::of(view).live_count() > 0 {
            self.plan(view);
        }
        let Some(follower) = &mut self.follower else { return self.queue.decide(view) };
        follower.decide(view).or_else(|| {
            let time = self.planner.alarm(view).filter(|&time| time > view.now() && time != self.alarm)?;
            self.alarm = time;
            Some(Decision::WakeAt(time))
        })
    }

    fn hold(&self, task: TaskId, view: &View<'_>) -> Option<Hold> {
        if self.follower.is_some() { Some(Hold::Rule(PLANNED)) } else { self.queue.hold(task, view) }
    }

    fn rents(&self) -> bool {
        self.follower.is_some()
    }
}
