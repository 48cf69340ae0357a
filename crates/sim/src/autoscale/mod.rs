//! Autoscalers: they rent machines for the tasks that a policy leaves waiting, and release those that it leaves idle.
//!
//! One acts at the end of an instant, once the policy has nothing more to decide. It lays the [pending](pending) tasks
//! out on the room that is there or booting ([`layout`]), rents for the rest ([`choice`]), and releases the idle machines
//! that none of them needs. [`usual`] has the rules of Kubernetes, Karpenter and Slurm, and [`thrifty`] has ours.

mod choice;
mod fleet;
mod layout;
mod pending;
mod reserve;
mod thrifty;
mod usual;

use loadloom_core::{Cluster, Decision, Event, Internals, MachineId, Policy, TaskId, View};

use self::fleet::Fleet;
use self::layout::Layout;
use self::pending::{Pending, Wanted};
use self::thrifty::Thrifty;
use self::usual::{ClusterAutoscaler, Karpenter, SlurmCloud};
use crate::Options;

/// A rule by which machines are rented and released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Autoscaler {
    /// Ours.
    Loom,
    /// Kubernetes' cluster autoscaler.
    ClusterAutoscaler,
    /// Karpenter.
    Karpenter,
    /// Slurm's cloud nodes.
    Slurm,
    /// None: the policy rents.
    None,
}

impl Autoscaler {
    /// The word for each, in order.
    pub const WORDS: [&str; 5] = ["loom", "cluster-autoscaler", "karpenter", "slurm", "none"];
    pub(crate) const ALL: [Self; 5] = [Self::Loom, Self::ClusterAutoscaler, Self::Karpenter, Self::Slurm, Self::None];

    /// The word for it in `--autoscaler`.
    pub fn as_str(self) -> &'static str {
        Self::WORDS[self as usize]
    }
}

/// One look at the pending tasks and the machines.
struct Scan<'a> {
    view: View<'a>,
    /// The latest time that counts as now.
    horizon: f64,
    fleet: &'a Fleet,
    layout: Layout<'a>,
    /// What has found no room.
    left: Vec<Wanted>,
    decisions: Vec<Decision>,
    /// When to look again, even if nothing happens.
    again: f64,
}

impl Scan<'_> {
    /// Whether `time` has come. If not, there is another look then.
    fn has_come(&mut self, time: f64) -> bool {
        if time > self.horizon {
            self.again = self.again.min(time);
        }
        time <= self.horizon
    }

    /// The idle machines on which nothing has been laid out, each with the time since when it is idle.
    fn spare(&self) -> Vec<(MachineId, f64)> {
        self.fleet.idle().filter(|&(machine, _)| !self.layout.uses(machine)).collect()
    }
}

#[derive(Clone)]
enum Rule {
    Thrifty(Thrifty),
    ClusterAutoscaler(ClusterAutoscaler),
    Karpenter(Karpenter),
    Slurm(SlurmCloud),
}

/// An autoscaler at work.
#[derive(Clone)]
pub(crate) struct Scaler {
    rule: Rule,
    pending: Pending,
    fleet: Fleet,
    /// When the next scan is, and the time of the timer that is set.
    due: f64,
    alarm: f64,
    /// The longest that any machine stays idle, whatever the rule.
    patience: Option<f64>,
    /// The spot machines that have just had notice.
    noticed: Vec<MachineId>,
}

impl Scaler {
    pub(crate) fn new(options: &Options, cluster: &Cluster) -> Option<Box<Self>> {
        let rule = match options.autoscaler {
            Autoscaler::Loom => Rule::Thrifty(Thrifty::default()),
            Autoscaler::ClusterAutoscaler => Rule::ClusterAutoscaler(ClusterAutoscaler::default()),
            Autoscaler::Karpenter => Rule::Karpenter(Karpenter::default()),
            Autoscaler::Slurm => Rule::Slurm(SlurmCloud::default()),
            Autoscaler::None => return None,
        };
        let (pending, fleet) = (Pending::default(), Fleet::new(cluster));
        Some(Box::new(Self {
            rule,
            pending,
            fleet,
            due: f64::INFINITY,
            alarm: f64::NEG_INFINITY,
            noticed: Vec::new(),
            patience: options.power_off_after,
        }))
    }

    #[inline(never)]
    pub(crate) fn observe(&mut self, event: Event, view: &View<'_>) {
        self.pending.observe(event);
        self.fleet.observe(event, view);
        match (event, &mut self.rule) {
            (Event::Ready(task), Rule::Thrifty(rule)) => rule.reserve.note_arrival(task, view.now()),
            (Event::MachineDown(machine), Rule::Thrifty(_)) if view.machine(machine).eviction().is_some() => {
                self.noticed.push(machine)
            }
            _ => {}
        }
    }

    /// The policy is about to send the task to the machine's queue.
    pub(crate) fn note_sent(&mut self, task: TaskId, machine: MachineId, view: &View<'_>) {
        self.pending.remove(task);
        self.fleet.touch(machine);
        if let Rule::Thrifty(rule) = &mut self.rule {
            rule.is_bypassed |= view.machine(machine).can_be_rented();
        }
    }

    /// What to do at the end of this instant, and a time at which to be asked again.
    pub(crate) fn act(&mut self, policy: &dyn Policy, view: &View<'_>, horizon: f64) -> (Vec<Decision>, Option<f64>) {
        let (has_grown, has_changed) = (self.pending.settle(view), self.fleet.settle(view));
        let can_rent = || Internals::of(view).rented_types().iter().any(|kind| !kind.free.is_empty());
        if (has_grown || has_changed) && (self.fleet.has_any_to_give_up(view) || !self.pending.is_empty() && can_rent())
        {
            let next = match &mut self.rule {
                Rule::Thrifty(rule) => rule.next_scan(view.now()),
                Rule::ClusterAutoscaler(_) => usual::next_poll(view),
                Rule::Karpenter(rule) => rule.next_scan(has_grown, view),
                Rule::Slurm(_) => view.now(),
            };
            self.due = self.due.min(next);
        }
        let mut decisions = Vec::from_iter(self.noticed.drain(..).flat_map(|machine| thrifty::rescue(machine, view)));
        if self.due <= horizon {
            let (mut layout, mut left) = (Layout::new(view, &self.fleet), self.pending.wanted(policy, view));
            left.retain_mut(|wanted| !layout.place(wanted, |_| true));
            let mut scan =
                Scan { view: *view, horizon, fleet: &self.fleet, layout, left, decisions, again: f64::INFINITY };
            match &mut self.rule {
                Rule::Thrifty(rule) => rule.scan(&mut scan),
                Rule::ClusterAutoscaler(rule) => rule.scan(&mut scan),
                Rule::Karpenter(rule) => rule.scan(&mut scan),
                Rule::Slurm(rule) => rule.scan(&mut scan),
            }
            for (machine, since) in self.patience.map(|_| scan.spare()).unwrap_or_default() {
                if self.patience.is_some_and(|seconds| scan.has_come(since + seconds)) {
                    scan.decisions.push(Decision::Release(machine));
                }
            }
            (self.due, decisions) = (scan.again, scan.decisions);
        }
        let is_new = self.due.is_finite() && (self.alarm <= horizon || self.due < self.alarm);
        self.alarm = if is_new { self.due } else { self.alarm };
        (decisions, is_new.then_some(self.due))
    }
}
