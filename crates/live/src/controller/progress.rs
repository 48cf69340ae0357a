//! What the user is shown of a run.

use std::time::{Duration, Instant};

use loadloom_core::{Resource, State};

use super::Controller;
use crate::AttemptId;
use crate::status::Whereabouts;

/// The least time between two writes of what `status` reads.
const PUBLISH_GAP: Duration = Duration::from_millis(500);

/// Whatever shows a run.
pub trait Watcher {
    /// Whether it wants [`Self::show`] to be called now.
    fn is_due(&self) -> bool;
    /// The state of the run.
    fn show(&mut self, progress: Progress<'_>);
    /// Something worth knowing.
    fn note(&mut self, text: String);
    /// Something that went wrong.
    fn warn(&mut self, text: String);
    /// What a task wrote about that.
    fn quote(&mut self, lines: &[String]);
}

/// A machine at one moment.
#[derive(Clone, Debug)]
pub struct MachineState<'a> {
    /// Its name.
    pub name: &'a str,
    /// Whether it takes tasks.
    pub open: bool,
    /// How many tasks are on it.
    pub tasks: usize,
    /// Its cores.
    pub cores: f64,
    /// Those that its tasks hold.
    pub held_cores: f64,
    /// Those that are allocated to others.
    pub taken_cores: f64,
    /// The demand for them, where that is measured.
    pub load_cores: Option<f64>,
}

/// A run at one moment.
#[derive(Clone, Debug)]
pub struct Progress<'a> {
    /// How many tasks there are.
    pub total: usize,
    /// How many have finished, before a resume too.
    pub finished: usize,
    /// How many have failed or were rejected.
    pub unfinished: usize,
    /// How many run.
    pub running: usize,
    /// For each that waits in the engine's queue, the reason, which may be empty.
    pub pending: Vec<&'a str>,
    /// A guess, once there is something to go by.
    pub seconds_left: Option<f64>,
    /// The machines.
    pub machines: Vec<MachineState<'a>>,
}

impl Controller<'_> {
    /// Notes what has become of an attempt; with `None`, that it is over.
    pub(super) fn locate(&mut self, attempt: AttemptId, now: Option<Whereabouts>) {
        let attempts = &mut self.under_way.attempts;
        self.has_news |= match now {
            Some(now) => attempts.insert(attempt, now.clone()) != Some(now),
            None => attempts.remove(&attempt).is_some(),
        };
    }

    /// Lets other processes see what the journal does not have: soon, or else `at_once`.
    pub(super) fn publish(&mut self, at_once: bool) {
        if !at_once && self.published.elapsed() < PUBLISH_GAP {
            return;
        }
        self.published = Instant::now();
        if self.unfinished() > self.unfinished_published {
            let is_rejected = |&task: &_| self.ledger.view().task(task).state() == Some(State::Rejected);
            let rejected = self.workload.ids().filter(is_rejected).map(|task| self.positions[task.index()].index());
            (self.under_way.rejected, self.has_news) = (rejected.collect(), true);
            self.unfinished_published = self.unfinished();
        }
        if std::mem::take(&mut self.has_news) {
            self.under_way.write(self.journal.store.folder());
        }
    }

    /// How many tasks have failed or were rejected.
    pub(super) fn unfinished(&self) -> usize {
        self.workload.count() - self.ledger.open() - self.finished.0
    }

    pub(super) fn show(&mut self) {
        let (view, cluster) = (self.ledger.view(), self.cluster);
        let mut held = vec![(0, 0.0); cluster.count()];
        let mut pending = vec!["suspended"; self.suspended.len()];
        for (attempt, &task) in &self.running {
            let mut shares = self.shares(task);
            match self.under_way.attempts.get(attempt) {
                Some(Whereabouts::Pending(reason)) => {
                    pending.push(reason.as_str());
                    continue;
                }
                Some(Whereabouts::Running(names, _)) => {
                    let real = names.iter().filter_map(|name| cluster.find(name));
                    shares.iter_mut().zip(real).for_each(|(share, machine)| share.0 = machine);
                }
                None => {}
            }
            for (machine, share) in shares {
                let (tasks, cores) = &mut held[machine.index()];
                (*tasks, *cores) = (*tasks + 1, *cores + share.get(Resource::Cores));
            }
        }
        let machines = cluster.ids().zip(&self.outside).zip(held).map(|((id, outside), (tasks, held_cores))| {
            let machine = view.machine(id);
            let (name, cores) = (cluster.name(id), cluster.spec(id).capacity.get(Resource::Cores));
            let load_cores = outside.load.map(|_| machine.load(Resource::Cores) * cores);
            let taken_cores = outside.taken.get(Resource::Cores);
            MachineState { name, open: !outside.closed, tasks, cores, held_cores, taken_cores, load_cores }
        });
        let total = self.journal.plan.tasks.len();
        let progress = Progress {
            total,
            finished: total - self.workload.count() + self.finished.0,
            unfinished: self.unfinished(),
            running: self.running.len() + self.suspended.len() - pending.len(),
            // How long a queue takes is anyone's guess.
            seconds_left: self.seconds_left().filter(|_| pending.iter().all(|reason| reason.is_empty())),
            pending,
            machines: machines.collect(),
        };
        self.watcher.show(progress);
    }

    /// The longer of the longest chain that is left, and of all that is left spread over all cores.
    fn seconds_left(&self) -> Option<f64> {
        let (view, workload, cluster) = (self.ledger.view(), self.workload, self.cluster);
        let (count, work) = self.finished;
        let typical = (count > 0).then(|| work / count as f64);
        let cores = cluster.total(Resource::Cores);
        let speed =
            cluster.ids().map(|id| cluster.spec(id)).map(|spec| spec.speed * spec.capacity.get(Resource::Cores));
        let speed = speed.sum::<f64>() / cores;
        let (mut ends, mut core_seconds) = (vec![0.0; workload.count()], 0.0);
        for id in workload.topological().filter(|&id| view.task(id).state().is_none()) {
            let age = view.task(id).start().map_or(0.0, |start| view.now() - start);
            let left = (workload.estimate(id).or(typical)? / speed - age).max(0.0);
            let arrival = (self.timeline.submit(workload.submit(id)) - view.now()).max(0.0);
            ends[id.index()] =
                workload.parents(id).iter().map(|edge| ends[edge.task.index()]).fold(arrival, f64::max) + left;
            core_seconds += left * self.ledger.request(id).get(Resource::Cores);
        }
        let taken: f64 = self.outside.iter().map(|outside| outside.taken.get(Resource::Cores)).sum();
        Some(ends.into_iter().fold(core_seconds / (cores - taken).max(cores.min(1.0)), f64::max))
    }
}
