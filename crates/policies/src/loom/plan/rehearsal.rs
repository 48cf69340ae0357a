//! A private copy of the submitted tasks, with their estimates as their work, and simulations of it.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use loadloom_core::{
    Cluster, Decision, Event, Internals, Outcome, Policy, Shape, TaskId, TaskRow, View, Workload, WorkloadBuilder,
};
use loadloom_sim::{Options, simulate};

use super::follow::{Follower, Script};
use crate::PolicySpec;

/// The steps of annealing for a batch: where run times follow from speeds, and where they do not.
const ANNEALING_STEPS: (f64, f64) = (2e6, 32e6);

pub(super) struct Stage {
    /// The real task of each copy.
    originals: Vec<TaskId>,
    workload: Arc<Workload>,
    cluster: Arc<Cluster>,
    is_typed: bool,
}

/// How a script went.
pub(super) struct Take {
    /// In the order in which the tasks started.
    pub(super) script: Script,
    pub(super) makespan: f64,
    ends: Vec<f64>,
    total: f64,
}

impl Take {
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

impl Stage {
    /// None unless the whole cluster is there, and every task that the submitted ones depend on or lead to.
    pub(super) fn set(submitted: &[TaskId], view: &View<'_>) -> Option<Self> {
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
        let originals: Vec<TaskId> = all.into_iter().collect();
        let (workload, cluster) = (copy(&originals, 1.0, view)?, Arc::new(internals.cluster().clone()));
        Some(Self { originals, workload, cluster, is_typed: internals.has_typed_times() })
    }

    pub(super) fn original(&self, copy: TaskId) -> TaskId {
        self.originals[copy.index()]
    }

    pub(super) fn workload(&self) -> &Workload {
        &self.workload
    }

    pub(super) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub(super) fn annealing_steps(&self) -> f64 {
        if self.is_typed { ANNEALING_STEPS.1 } else { ANNEALING_STEPS.0 }
    }

    /// What each of these policies would do, if there were `congestion` times the data.
    pub(super) fn draft(&self, authors: &[&str], congestion: f64, seed: u64, view: &View<'_>) -> Vec<Script> {
        let workload =
            if congestion == 1.0 { Some(Arc::clone(&self.workload)) } else { copy(&self.originals, congestion, view) };
        let draft = |author: &&str| {
            let mut policy = author.parse::<PolicySpec>().ok()?.build(seed);
            self.play(workload.as_ref()?, policy.as_mut()).map(|(script, _)| script)
        };
        authors.iter().filter_map(draft).collect()
    }

    /// None if the script cannot be followed.
    pub(super) fn rehearse(&self, script: &Script) -> Option<Take> {
        let (played, outcome) = self.play(&self.workload, &mut Follower::new(script, self.cluster.count()))?;
        let ends: Vec<f64> =
            self.workload.ids().map(|task| outcome.attempt(task).map_or(0.0, |run| run.finish)).collect();
        let script = Script { prefetches: script.prefetches, ..played };
        Some(Take { script, makespan: ends.iter().copied().fold(0.0, f64::max), total: ends.iter().sum(), ends })
    }

    fn play(&self, workload: &Arc<Workload>, policy: &mut dyn Policy) -> Option<(Script, Outcome)> {
        let mut recorder = Recorder { policy, script: Some(Script::default()) };
        let outcome = simulate(workload, &self.cluster, &mut recorder, &Options::default(), &|_| {}).ok()?;
        Some((recorder.script?, outcome))
    }
}

/// The tasks as they are known, with `congestion` times their data. Each copy is named by its position.
fn copy(tasks: &[TaskId], congestion: f64, view: &View<'_>) -> Option<Arc<Workload>> {
    let (internals, mut builder) = (Internals::of(view), WorkloadBuilder::default());
    for &task in tasks {
        let (known, demand, id) = (view.task(task), internals.demand(task), builder.count().to_string());
        let row = TaskRow {
            id: &id,
            work: known.estimate(),
            shape: Shape { request: demand.total, span: demand.span },
            deadline: known.deadline().map(|time| (time - view.now()).max(0.0)),
            priority: Some(known.priority()),
            ..TaskRow::default()
        };
        let copy = builder.push(&row).ok()?;
        for edge in internals.parents(task) {
            let parent = tasks.binary_search(&edge.task).ok()?;
            builder.link(copy, &parent.to_string(), Some(edge.data * congestion)).ok()?;
        }
        for machine in view.machines().take_while(|_| internals.has_typed_times()) {
            builder.set_run_time(copy, machine.name(), known.estimate_on(machine.id())).ok()?;
        }
    }
    builder.build().ok().map(Arc::new)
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
