//! Counts each task's descendants in a workflow.
//!
//! Paths that fork and meet again must count a descendant once, which takes a set per task. The sets are bit masks over
//! a few hundred candidates at a time, so memory stays linear in the tasks.

use loadloom_core::{Internals, TaskId, View};

use super::dag::PerTask;

const WORDS: usize = 8;
const BITS: usize = 64 * WORDS;

/// Counts are exact while tasks × (tasks + edges) is at most this: 250,000 tasks with two parents each. Past it, only
/// evenly spaced candidates are counted, each standing for its neighbours.
const EXACT_EFFORT: usize = 200_000_000_000;

/// Sets the count of each task in `order`, a workflow with parents before children.
pub(crate) fn count_descendants(order: &[TaskId], view: &View<'_>, counts: &mut PerTask<f64>) {
    let internals = Internals::of(view);
    let forks = order.iter().any(|&task| internals.children(task).len() > 1);
    let joins = order.iter().any(|&task| internals.parents(task).len() > 1);
    let by_sets = (forks && joins).then(|| count_by_sets(order, view, counts));
    for (at, &task) in order.iter().enumerate().rev() {
        let children = internals.children(task);
        *counts.at(task) = match &by_sets {
            Some(by_sets) if children.len() > 1 => by_sets[at].max(children.len()) as f64,
            _ => children.iter().map(|edge| 1.0 + counts.get(edge.task)).sum(),
        };
    }
}

/// The counts by position in `order`. `scratch` is overwritten for these tasks.
fn count_by_sets(order: &[TaskId], view: &View<'_>, scratch: &mut PerTask<f64>) -> Vec<usize> {
    order.iter().zip(0u32..).for_each(|(&task, at)| *scratch.at(task) = at.into());
    let (mut children, mut ends) = (Vec::<u32>::new(), vec![0]);
    for &task in order {
        children.extend(Internals::of(view).children(task).iter().map(|edge| scratch.get(edge.task) as u32));
        ends.push(children.len());
    }
    let spacing = (order.len() * (order.len() + children.len())).div_ceil(EXACT_EFFORT);
    let (mut counts, mut sets) = (vec![0; order.len()], vec![[0u64; WORDS]; order.len()]);
    for first in (0..order.len()).step_by(BITS * spacing) {
        // No later task can reach these candidates, and the sets of later tasks are still empty.
        for at in (0..order.len().min(first + BITS * spacing)).rev() {
            let mut set = [0; WORDS];
            let own = &children[ends[at]..ends[at + 1]];
            for &child in own {
                set.iter_mut().zip(&sets[child as usize]).for_each(|(word, other)| *word |= other);
            }
            if own.len() > 1 {
                counts[at] += spacing * set.iter().map(|word| word.count_ones() as usize).sum::<usize>();
            }
            if let Some(bit) =
                at.checked_sub(first).filter(|offset| offset % spacing == 0).map(|offset| offset / spacing)
            {
                set[bit / 64] |= 1 << (bit % 64);
            }
            sets[at] = set;
        }
    }
    counts
}
