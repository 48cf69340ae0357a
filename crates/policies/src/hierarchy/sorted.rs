//! A pattern without search: the servers in order of speed, cut into groups.
//!
//! Round robin gives the servers of a group equal work, so its slowest sets its pace. Slow servers therefore belong
//! together, in large groups. Dynamic programming finds the cuts that make the slowest group quickest.

use loadloom_core::Resource;

use super::wiring::{Flow, Wiring};
use crate::search::Genes;

/// With more servers than this, or twice the groups, only so many evenly spaced cuts are tried.
const MAX_CUTS: usize = 256;

/// Past this many groups, the cuts are simply even.
const MAX_GROUPS: usize = 256;

pub(super) fn pattern(wiring: &Wiring<'_>) -> Genes {
    let Wiring { batch, members, shape, .. } = *wiring;
    let evenly = shape.parts().flat_map(|part| (0..part.genes.len()).map(move |child| (child % part.parents) as u32));
    let mut genes: Genes = evenly.collect();
    let area: f64 = batch.tasks.iter().map(|task| task.work * task.demand.get(Resource::Cores)).sum();
    // What each server would need for the whole batch.
    let alone = |&machine: &usize| match batch.is_typed() {
        true => (0..batch.tasks.len()).map(|task| batch.load(task, machine)).sum(),
        false => area / batch.servers[machine].rate(),
    };
    let alone: Vec<f64> = members.iter().map(alone).collect();
    let end = |server: usize, parts: usize| batch.servers[members[server]].backlog + alone[server] / parts as f64;
    let mut order: Vec<usize> = (0..members.len()).collect();
    order.sort_by(|&a, &b| end(b, members.len()).total_cmp(&end(a, members.len())));

    let flows = Flow::lowest(shape, &genes);
    let cuts = cuts(order.len(), flows.len(), |group, from, to| end(order[from], flows[group].stride * (to - from)));
    for (group, ends) in cuts.windows(2).enumerate() {
        order[ends[0]..ends[1]].iter().for_each(|&server| genes[server] = group as u32);
    }
    genes
}

/// Rising positions from 0 to `count` that make `groups` ranges, with the least greatest `cost(group, from, to)`.
fn cuts(count: usize, groups: usize, cost: impl Fn(usize, usize, usize) -> f64) -> Vec<usize> {
    let places = if groups > MAX_GROUPS { groups } else { count.min(MAX_CUTS.max(2 * groups)) };
    let position = |place: usize| place * count / places;
    if places == groups {
        return (0..=places).map(position).collect();
    }
    // By the groups made, and the place where they end: the least cost, and where the last of them begins.
    let mut best = vec![vec![(f64::INFINITY, 0); places + 1]; groups + 1];
    best[0][0].0 = 0.0;
    for group in 0..groups {
        for to in group + 1..=places {
            let ways =
                (group..to).map(|from| (best[group][from].0.max(cost(group, position(from), position(to))), from));
            best[group + 1][to] = ways.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        }
    }
    let mut ends = vec![places; groups + 1];
    (0..groups).rev().for_each(|group| ends[group] = best[group + 1][ends[group + 1]].1);
    ends.into_iter().map(position).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_servers_get_the_larger_group() {
        // Four servers of speed 1 match two of speed 2.
        let speeds = [1.0, 1.0, 1.0, 1.0, 2.0, 2.0];
        assert_eq!(cuts(6, 2, |_, from, to| 1.0 / (speeds[from] * (to - from) as f64)), [0, 4, 6]);
    }
}
