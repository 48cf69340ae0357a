//! A plan for a batch or a workflow that has the cluster to itself.
//!
//! A few quick heuristics each draft a schedule. Every draft is rehearsed in a fork, in which transfers share the links
//! as they will, and the best is kept. For the makespan, a local search improves it. The plan holds as long as
//! nothing new comes and tasks end about when they should; after that the queue takes over.

mod follow;
mod rehearsal;
mod search;

use loadloom_core::{Decision, Event, Internals, Policy, Scope, State, Stream, TaskId, View, seeded};

use self::follow::{Follower, Script};
use self::rehearsal::{Rehearsal, Trial};
use super::{Goal, Part, Settings};
use crate::parts::dag::PerTask;

/// The most tasks times machines that are planned: where run times follow from speeds, and where they do not.
const MAX_PAIRS: (usize, usize) = (50_000_000, 2_000_000);

/// For the response, only workflows are planned, and only up to this many tasks.
const MAX_FOR_RESPONSE: usize = 20_000;

/// Drafts are also made as if there were this many times the data, since the heuristics take the links to be free.
const CONGESTION: [f64; 4] = [1.0, 3.0, 10.0, 100.0];

/// The plan is given up when a task ends this far from its planned end, as a part of the planned makespan.
const DRIFT: f64 = 0.05;

pub(super) struct Plan {
    follower: Follower,
    /// When each task should end, and by how much it may miss that.
    ends: PerTask<f64>,
    tolerance: f64,
}

/// Plans the tasks that have just been submitted, if they are all that there is.
pub(super) fn make(submitted: &[TaskId], settings: Settings, seed: u64, view: &View<'_>) -> Option<Plan> {
    let internals = Internals::of(view);
    let limit = if internals.has_typed_times() { MAX_PAIRS.1 } else { MAX_PAIRS.0 };
    let is_plain = |&task: &TaskId| internals.demand(task).scope == Scope::ANYWHERE;
    let alone = submitted.len() > 1 && submitted.len() == internals.live_count();
    if !alone
        || internals.cluster().rules().bind()
        || internals.has_pods()
        || submitted.len() * view.machines().len() > limit
        || !submitted.iter().all(is_plain)
    {
        return None;
    }
    let has_parents = |&task: &TaskId| !internals.parents(task).is_empty();
    let for_makespan = settings.goal == Goal::Makespan;
    if !(for_makespan || submitted.len() <= MAX_FOR_RESPONSE && submitted.iter().any(has_parents)) {
        return None;
    }
    let rehearsal = Rehearsal::new(submitted, view)?;
    let is_better = if for_makespan { Trial::compare } else { Trial::compare_ends };
    let mut best = drafts(&rehearsal, seed, view).min_by(is_better)?;
    if for_makespan && settings.has(Part::Search) {
        best = search::improve(best, &rehearsal, &mut seeded(seed, Stream::Policy));
    }
    let mut ends = PerTask::default();
    best.script.steps.iter().for_each(|&(copy, _)| *ends.at(rehearsal.original(copy)) = view.now() + best.end(copy));
    let steps = best.script.steps.iter().map(|&(copy, machine)| (rehearsal.original(copy), machine)).collect();
    let follower = Follower::new(&Script { steps, ..best.script }, view.machines().len());
    Some(Plan { follower, ends, tolerance: DRIFT * best.makespan })
}

fn drafts(rehearsal: &Rehearsal, seed: u64, view: &View<'_>) -> impl Iterator<Item = Trial> {
    let tasks = rehearsal.workload().count() as f64;
    let anneal = format!("anneal:steps={}", (2.5 * tasks * tasks * tasks).min(rehearsal.annealing_steps()).ceil());
    let (is_workflow, moves_data) = (rehearsal.workload().edge_count() > 0, Internals::of(view).moves_data());
    let mut scripts = Vec::new();
    for &congestion in if moves_data { &CONGESTION[..] } else { &CONGESTION[..1] } {
        let policies: &[&str] = match (is_workflow, congestion == 1.0) {
            (false, _) => &["heft", &anneal],
            (true, true) => &["heft", "peft", "hybrid", "loom:without=plan"],
            (true, false) => &["heft", "peft"],
        };
        for script in rehearsal.draft(policies, congestion, seed, view) {
            scripts.extend(moves_data.then(|| Script { prefetches: true, ..script.clone() }));
            scripts.push(script);
        }
    }
    scripts.into_iter().filter_map(|script| rehearsal.rehearse(&script))
}

impl Plan {
    pub(super) fn is_upset_by(&self, event: Event, view: &View<'_>) -> bool {
        match event {
            Event::Submitted(_) | Event::Dropped(_) | Event::MachineDown(_) | Event::MachineUp(_) => true,
            Event::Ended(task) => {
                let is_on_time = (view.now() - self.ends.get(task)).abs() <= self.tolerance;
                !is_on_time || view.task(task).state() != Some(State::Finished)
            }
            _ => false,
        }
    }

    pub(super) fn observe(&mut self, event: Event, view: &View<'_>) {
        self.follower.observe(event, view);
    }

    pub(super) fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.follower.decide(view)
    }

    /// The tasks that it has heard are ready, and has not started.
    pub(super) fn into_waiting(self) -> impl Iterator<Item = TaskId> {
        self.follower.into_waiting()
    }
}
