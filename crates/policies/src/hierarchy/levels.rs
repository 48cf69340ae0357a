//! The policy at each level of the tree.
//!
//! Round robin is built in. Any other policy is rehearsed: it runs in a fork that has just the
//! tasks that reach its node. There each child is one machine, as fast as all those under it together, and is at first
//! busy with their backlog. Where and in what order the tasks started is the node's decision. So a policy needs to know
//! nothing of hierarchies, and never sees a machine that is not its own.

use std::sync::Arc;

use loadloom_core::{Amounts, Cluster, ClusterBuilder, MachineId, MachineSpec, Resource, Shape, TaskId, TaskRow};
use loadloom_sim::{Fork, ForkBuilder};

use super::tree::Tree;
use crate::PolicySpec;
use crate::search::batch::Batch;

/// What a task costs in a rehearsal, in elementary steps.
const REHEARSAL_EFFORT: usize = 100;

/// From the scheduler downwards; the last holds for all further levels. `None` is round robin.
pub(super) struct Levels(Vec<Option<PolicySpec>>);

impl Levels {
    /// Reads `max-min`, or `max-min/round-robin`. The error is the cure.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let level = |text: &str| {
            let spec = text.parse::<PolicySpec>().map_err(|error| error.to_string())?;
            match spec.entry() {
                entry if entry.name == super::ENTRY.name => Err("set `layers` for a deeper tree".to_owned()),
                entry if !entry.chooses_machines => Err("name a policy that chooses machines".to_owned()),
                entry => Ok((entry.name != crate::round_robin::ENTRY.name).then_some(spec)),
            }
        };
        text.split('/').map(level).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn are_round_robin(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    /// About how many elementary steps it takes to route `tasks` to `servers`. Searches within a search are too many.
    pub(super) fn effort(&self, tasks: usize, servers: usize) -> usize {
        let searches = |spec: &PolicySpec| spec.entry().params.iter().any(|param| param.name == "steps");
        match self.0.iter().flatten().map(searches).max() {
            None => tasks + servers,
            Some(false) => REHEARSAL_EFFORT * (tasks + servers),
            Some(true) => usize::MAX,
        }
    }

    /// Each task of the batch with its machine, in the order in which the machines take them.
    pub(super) fn route(&self, tree: &mut Tree, batch: &Batch, seed: u64) -> Vec<(usize, usize)> {
        let mut plan = Vec::with_capacity(batch.tasks.len());
        let mut stack = vec![(0, 0, (0..batch.tasks.len()).collect::<Vec<_>>())];
        while let Some((node, level, tasks)) = stack.pop() {
            let onward = &self.0[level.min(self.0.len() - 1)..];
            if let Some(machine) = tree.machine(node) {
                plan.extend(tasks.into_iter().map(|task| (task, machine)));
            } else if onward.iter().all(Option::is_none) {
                let dealt = |task| Some((task, tree.deal(node, &|machine| batch.fits(task, machine))?));
                plan.extend(tasks.into_iter().filter_map(dealt));
            } else {
                let shares = divide(tree, node, onward[0].as_ref(), tasks, batch, seed.wrapping_add(node as u64));
                let children = tree.children[node].iter().zip(shares).filter(|(_, tasks)| !tasks.is_empty());
                stack.extend(children.map(|(&child, tasks)| (child, level + 1, tasks)));
            }
        }
        plan
    }
}

/// The tasks of each child of `node`. Those that the policy gives no child that can hold them go by round robin.
fn divide(
    tree: &mut Tree,
    node: usize,
    policy: Option<&PolicySpec>,
    tasks: Vec<usize>,
    batch: &Batch,
    seed: u64,
) -> Vec<Vec<usize>> {
    let up = |&child: &usize| tree.machines(child).into_iter().filter(|&at| batch.servers[at].is_up()).collect();
    let groups: Vec<Vec<usize>> = tree.children[node].iter().map(up).collect();
    let holds = |task, child: usize| groups[child].iter().any(|&machine| batch.fits(task, machine));
    let chosen = policy.and_then(|policy| rehearse(policy, &tasks, &groups, batch, seed));
    let mut shares = vec![Vec::new(); groups.len()];
    for (task, child) in chosen.unwrap_or_else(|| tasks.into_iter().map(|task| (task, None)).collect()) {
        let in_turn = |tree: &mut Tree, child| {
            tree.children[node].iter().position(|&own| own == child).filter(|&child| holds(task, child))
        };
        if let Some(child) = child.filter(|&child| holds(task, child)).or_else(|| tree.turn(node, in_turn)) {
            shares[child].push(task);
        }
    }
    shares
}

/// The tasks in the order in which they started under `policy`, each with its position in `groups`.
fn rehearse(
    policy: &PolicySpec,
    tasks: &[usize],
    groups: &[Vec<usize>],
    batch: &Batch,
    seed: u64,
) -> Option<Vec<(usize, Option<usize>)>> {
    let (positions, groups): (Vec<usize>, Vec<&[usize]>) =
        groups.iter().map(Vec::as_slice).enumerate().filter(|(_, group)| !group.is_empty()).unzip();
    let outcome = fork(tasks, &groups, batch)?.run(policy.build(seed).as_mut(), seed).ok()?;
    let started = tasks.iter().enumerate().map(|(at, &task)| match outcome.last_segment(TaskId::from_index(at)) {
        Some(attempt) => (attempt.start, task, Some(positions[attempt.placement.first().index()])),
        None => (f64::INFINITY, task, None),
    });
    let mut started: Vec<_> = started.collect();
    started.sort_by(|a, b| a.0.total_cmp(&b.0));
    Some(started.into_iter().map(|(_, task, child)| (task, child)).collect())
}

/// A machine for each group, as large as its largest, and doing as much work as all of them.
fn merged_machines(groups: &[&[usize]], batch: &Batch) -> Option<Cluster> {
    let mut builder = ClusterBuilder::default();
    for (number, group) in groups.iter().enumerate() {
        let servers = || group.iter().map(|&at| &batch.servers[at]);
        let capacity = servers().fold(Amounts::ZERO, |most, server| most.most(&server.room));
        let speed = servers().map(|server| server.rate()).sum::<f64>() / capacity.get(Resource::Cores);
        let power = *batch.power(group[0]);
        builder
            .add(&format!("c{number}"), 1, MachineSpec { capacity, speed, power, ..MachineSpec::with_cores(1.0) })
            .ok()?;
    }
    builder.build().ok()
}

/// The tasks on a machine for each group, which is at first busy with the group's backlog.
fn fork(tasks: &[usize], groups: &[&[usize]], batch: &Batch) -> Option<Fork> {
    let cluster = Arc::new(merged_machines(groups, batch)?);
    let mut builder = ForkBuilder::new(Arc::clone(&cluster));
    let cores = |machine| cluster.spec(machine).capacity.get(Resource::Cores);
    for &at in tasks {
        let task = &batch.tasks[at];
        let (shape, deadline) = (Shape { request: task.demand, ..Shape::default() }, task.deadline.map(|t| t.max(0.0)));
        let row = TaskRow { work: task.work, shape, deadline, priority: Some(task.priority), ..TaskRow::default() };
        let rate = |&server: &usize| batch.servers[server].room.get(Resource::Cores) / batch.time(at, server);
        let seconds = |machine: MachineId| cores(machine) / groups[machine.index()].iter().map(rate).sum::<f64>();
        builder.add(row, batch.is_typed().then_some(seconds)).ok()?;
    }
    let mut backlogs = Vec::new();
    for (machine, group) in cluster.ids().zip(groups) {
        let work = group.iter().map(|&at| batch.servers[at].backlog * batch.servers[at].rate()).sum::<f64>();
        if work > 0.0 {
            let mut row = TaskRow { work: work / cores(machine), ..TaskRow::default() };
            row.shape.request[Resource::Cores] = cluster.spec(machine).capacity[Resource::Cores];
            backlogs.push((builder.add(row, None::<fn(_) -> _>).ok()?, machine));
        }
    }
    backlogs.into_iter().rev().for_each(|(task, machine)| builder.start(task, machine.into()));
    builder.build().ok()
}
