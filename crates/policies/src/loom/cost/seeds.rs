//! Plans from which a search sets out, besides its own drafts.

use std::collections::{BTreeMap, VecDeque};

use super::timetable::Draft;
use crate::leasing::follow::{Follower, Source};
use crate::leasing::icpcp;
use crate::leasing::situation::Situation;

/// The most tasks for which IC-PCP is asked.
const MAX_FOR_PATHS: usize = 2000;

/// What is left of the present plan, if that has all tasks; or for a first plan, that of IC-PCP.
pub(super) fn seed(follower: Option<&Follower>, situation: &Situation<'_>) -> Option<Draft> {
    let Some(follower) = follower else {
        return in_order((situation.nodes.len() <= MAX_FOR_PATHS).then(|| icpcp::leases(situation))??, situation);
    };
    let positions = BTreeMap::from_iter(situation.nodes.iter().enumerate().map(|(at, node)| (node.id, at)));
    let mut leases = Vec::from_iter(situation.present.iter().map(|own| (own.kind, Vec::new())));
    for (source, tasks) in follower.rest() {
        let tasks = tasks.iter().map(|task| positions.get(task).copied()).collect::<Option<_>>()?;
        match source {
            Source::Present(machine) => leases[situation.position(machine)?].1 = tasks,
            Source::New(kind, _) => leases.push((kind, tasks)),
        }
    }
    in_order(leases, situation)
}

/// Puts the tasks of these leases into one order, which keeps each lease's own.
fn in_order(leases: Vec<(usize, Vec<usize>)>, situation: &Situation<'_>) -> Option<Draft> {
    let nodes = &situation.nodes;
    let (mut on, mut next) = (vec![None; nodes.len()], vec![None; nodes.len()]);
    let mut unmet = Vec::from_iter(nodes.iter().map(|node| node.parents.len()));
    for (line, (_, tasks)) in leases.iter().enumerate() {
        tasks.iter().for_each(|&task| on[task] = Some(line));
        tasks.windows(2).for_each(|pair| (next[pair[0]], unmet[pair[1]]) = (Some(pair[1]), unmet[pair[1]] + 1));
    }
    let (mut open, mut steps) = (VecDeque::from_iter((0..nodes.len()).filter(|&task| unmet[task] == 0)), Vec::new());
    while let Some(task) = open.pop_front() {
        steps.push((task, on[task]?));
        for later in nodes[task].children.iter().map(|child| child.0).chain(next[task]) {
            unmet[later] -= 1;
            open.extend((unmet[later] == 0).then_some(later));
        }
    }
    (steps.len() == nodes.len()).then(|| Draft { kinds: leases.iter().map(|lease| lease.0).collect(), steps })
}
