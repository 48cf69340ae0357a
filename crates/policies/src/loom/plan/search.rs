//! A hill climb over scripts. Each step changes one task, mostly of the chain that ends last, and rehearses the result.

use loadloom_core::MachineId;
use rand_chacha::ChaCha8Rng;

use super::follow::Script;
use super::rehearsal::{Rehearsal, Trial};
use crate::search::below;

/// How many tasks, edges and machines all rehearsals of a search may play together.
const EFFORT: usize = 2_000_000;

/// The most rehearsals for each task.
const STEPS_PER_TASK: usize = 60;

/// A task trades machines with one that starts within this many steps of it.
const NEARBY: usize = 32;

pub(super) fn improve(mut best: Trial, rehearsal: &Rehearsal, rng: &mut ChaCha8Rng) -> Trial {
    let (workload, tasks) = (rehearsal.workload(), best.script.steps.len());
    let size = workload.count() + workload.edge_count() + rehearsal.cluster().count();
    let mut chain = last_chain(&best, rehearsal);
    for _ in 0..(EFFORT / size).min(STEPS_PER_TASK * tasks) {
        let at = if below(4, rng) > 0 { chain[below(chain.len(), rng)] } else { below(tasks, rng) };
        let trial = change(&best.script, at, rehearsal, rng).and_then(|script| rehearsal.rehearse(&script));
        if let Some(trial) = trial.filter(|trial| trial.compare(&best).is_le()) {
            chain = last_chain(&trial, rehearsal);
            best = trial;
        }
    }
    best
}

/// The steps that lead to the last end. Each waited for the next, which is its parent or was on its machine before it.
fn last_chain(trial: &Trial, rehearsal: &Rehearsal) -> Vec<usize> {
    let steps = &trial.script.steps;
    let end = |at: usize| trial.end(steps[at].0);
    let (mut position, mut before) = (vec![0; rehearsal.workload().count()], Vec::with_capacity(steps.len()));
    let mut last_on = vec![None; rehearsal.cluster().count()];
    for (at, &(task, machine)) in steps.iter().enumerate() {
        position[task.index()] = at;
        before.push(last_on[machine.index()].replace(at));
    }
    let latest = |steps: &mut dyn Iterator<Item = usize>| steps.max_by(|&a, &b| end(a).total_cmp(&end(b)));
    let cause = |&at: &usize| {
        let parents = rehearsal.workload().parents(steps[at].0).iter().map(|edge| position[edge.task.index()]);
        latest(&mut parents.chain(before[at]))
    };
    std::iter::successors(latest(&mut (0..steps.len())), cause).collect()
}

/// The script with the task of step `at` on another machine or earlier; None if that changes nothing.
fn change(script: &Script, at: usize, rehearsal: &Rehearsal, rng: &mut ChaCha8Rng) -> Option<Script> {
    let (mut steps, workload) = (script.steps.clone(), rehearsal.workload());
    let (task, parents) = (steps[at].0, workload.parents(steps[at].0));
    match below(4, rng) {
        0 => steps[at].1 = MachineId::from_index(below(rehearsal.cluster().count(), rng)),
        1 => {
            let relatives: Vec<_> = parents.iter().chain(workload.children(task)).map(|edge| edge.task).collect();
            let relative = relatives.get(below(relatives.len().max(1), rng))?;
            steps[at].1 = steps.iter().find(|(other, _)| other == relative)?.1;
        }
        2 => {
            let nearby = at.saturating_sub(NEARBY)..(at + NEARBY).min(steps.len());
            let other = nearby.start + below(nearby.len(), rng);
            (steps[at].1, steps[other].1) = (steps[other].1, steps[at].1);
        }
        _ => {
            let is_parent = |(other, _): &_| parents.binary_search_by_key(other, |edge| edge.task).is_ok();
            let earliest = steps[..at].iter().rposition(is_parent).map_or(0, |parent| parent + 1);
            steps[earliest + below(at + 1 - earliest, rng)..=at].rotate_right(1);
        }
    }
    (steps != script.steps).then_some(Script { steps, ..*script })
}
