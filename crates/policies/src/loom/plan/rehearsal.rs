//! Simulations of a fork of the submitted tasks.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use loadloom_core::{Cluster, Decision, Event, Internals, Outcome, Policy, TaskId, View, Workload};
use loadloom_sim::Fork;

use super::follow::{Follower, Script};
use crate::PolicySpec;

/// The steps of annealing for a batch: where run times follow from speeds, and where they do not.
const ANNEALING_STEPS: (f64, f64) = (2e6, 32e6);

pub(super) struct Rehearsal {
    fork: Fork,
    is_typed: bool,
}

/// How a script went.
pub(super) struct Trial {
    /// In the order in which the tasks started.
    pub(super) script: Script,
    pub(super) makespan: f64,
    ends: Vec<f64>,
    total: f64,
}

impl Trial {
    pub(super) fn end(&self, task: TaskId) -> f64 {
        self.ends[task.index()]
    }

    /// The shorter is the better; of two as long, the one whose tasks end sooner.
    pub(super) fn compare(&self, other: &Self) -> Ordering {
        self.makespan.total_cmp(&other.makespan).then(self.compare_ends(other))
    }

    /// By the mean response.
    pub(super) fn compare_ends(&self, other: &Self) -> Ordering {
        self.total.total_cmp(&other.total)
    }
}

impl Rehearsal {
    /// None unless the whole cluster is there, and every task that the submitted ones depend on or lead to.
    pub(super) fn new(submitted: &[TaskId], view: &View<'_>) -> Option<Self> {
        let internals = Internals::of(view);
        if !view.machines().all(|machine| machine.is_up() && machine.running() == 0) {
            return None;
        }
        // Tasks that fit no machine, and their descendants, are copied too, and are dropped again in each rehearsal.
        let (mut all, mut open): (BTreeSet<TaskId>, _) = (submitted.iter().copied().collect(), submitted.to_vec());
        while let Some(task) = open.pop() {
            for edge in internals.parents(task).iter().chain(internals.children(task)) {
                if all.insert(edge.task) {
                    let other = view.task(edge.task);
                    open.push(other.state().is_some_and(|_| other.placement().is_none()).then_some(edge.task)?);
                }
            }
        }
        let fork = Fork::of_batch(view, &Vec::from_iter(all), 1.0).ok()?;
        Some(Self { fork, is_typed: internals.has_typed_times() })
    }

    pub(super) fn original(&self, copy: TaskId) -> TaskId {
        self.fork.originals()[copy.index()]
    }

    pub(super) fn workload(&self) -> &Workload {
        self.fork.workload()
    }

    pub(super) fn cluster(&self) -> &Cluster {
        self.fork.cluster()
    }

    pub(super) fn annealing_steps(&self) -> f64 {
        if self.is_typed { ANNEALING_STEPS.1 } else { ANNEALING_STEPS.0 }
    }

    /// What each of these policies would do, if there were `congestion` times the data.
    pub(super) fn draft(&self, policies: &[&str], congestion: f64, seed: u64, view: &View<'_>) -> Vec<Script> {
        let congested = (congestion != 1.0).then(|| Fork::of_batch(view, self.fork.originals(), congestion));
        let draft = |name: &&str| {
            let fork = congested.as_ref().map_or(Ok(&self.fork), Result::as_ref).ok()?;
            play(fork, name.parse::<PolicySpec>().ok()?.build(seed).as_mut()).map(|(script, _)| script)
        };
        policies.iter().filter_map(draft).collect()
    }

    /// None if the script cannot be followed.
    pub(super) fn rehearse(&self, script: &Script) -> Option<Trial> {
        let (played, outcome) = play(&self.fork, &mut Follower::new(script, self.cluster().count()))?;
        let ends: Vec<f64> =
            self.workload().ids().map(|task| outcome.last_segment(task).map_or(0.0, |last| last.finish)).collect();
        let script = Script { prefetches: script.prefetches, ..played };
        Some(Trial { script, makespan: ends.iter().copied().fold(0.0, f64::max), total: ends.iter().sum(), ends })
    }
}

fn play(fork: &Fork, policy: &mut dyn Policy) -> Option<(Script, Outcome)> {
    let mut recorder = Recorder { policy, script: Some(Script::default()) };
    let outcome = fork.run(&mut recorder, 1).ok()?;
    Some((recorder.script?, outcome))
}

/// Writes down where and in what order a policy starts the tasks. There is no script if one of them spans machines.
struct Recorder<'a> {
    policy: &'a mut dyn Policy,
    script: Option<Script>,
}

impl Policy for Recorder<'_> {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if let Event::Started(task) = event {
            match (&mut self.script, view.task(task).placement().and_then(|placement| placement.single())) {
                (Some(script), Some(machine)) => script.steps.push((task, machine)),
                _ => self.script = None,
            }
        }
        self.policy.observe(event, view);
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.policy.decide(view)
    }
}
