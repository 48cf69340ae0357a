//! The outcome of a whole run, from its journal.

use std::collections::BTreeMap;
use std::sync::Arc;

use loadloom_core::{
    Amounts, Cluster, ClusterBuilder, MachineSpec, Outcome, Reason, RecordedSegment, Resource, Shape, TaskId, Workload,
};

use crate::definition::{Definition, assemble};
use crate::{Entry, Plan};

/// By task: the attempts that were at the task as it is now, after its parents had their present results.
fn standing<'a>(plan: &'a Plan, workload: &Workload) -> Vec<&'a [Entry]> {
    let mut standing: Vec<&[Entry]> = vec![&[]; workload.count()];
    for task in workload.topological() {
        let (attempts, fingerprint) = (&plan.attempts[task.index()], plan.tasks[task.index()].fingerprint());
        let stands = |entry: &&Entry| {
            let came_before = |result: &Entry| result.status == crate::Status::Finished && result.id < entry.id;
            entry.fingerprint == fingerprint
                && workload.parents(task).iter().all(|edge| standing[edge.task.index()].last().is_some_and(came_before))
        };
        // A result that was followed by another attempt had been outdated by its files.
        let is_past_result = |(nth, entry): &(usize, &Entry)| *nth > 0 && entry.status == crate::Status::Finished;
        let count = attempts.iter().rev().take_while(stands).enumerate().take_while(|it| !is_past_result(it)).count();
        let count = count.min(attempts.len() - plan.outdated[task.index()]);
        standing[task.index()] = &attempts[attempts.len() - count..];
    }
    standing
}

/// The cluster, with the machines that only an earlier part of the run had.
fn with_former_machines(cluster: &Arc<Cluster>, standing: &[&[Entry]]) -> Arc<Cluster> {
    let mut former = BTreeMap::<&str, f64>::new();
    for (name, cores) in standing.iter().copied().flatten().flat_map(|entry| &entry.machines) {
        if cluster.find(name).is_none() {
            former.entry(name).and_modify(|most| *most = most.max(*cores)).or_insert(*cores);
        }
    }
    if former.is_empty() {
        return Arc::clone(cluster);
    }
    let present = cluster
        .ids()
        .map(|machine| (cluster.name(machine), *cluster.spec(machine), cluster.attributes(machine).clone()));
    let former = former.into_iter().map(|(name, cores)| (name, MachineSpec::with_cores(cores), Default::default()));
    let mut all = ClusterBuilder::default();
    let added = present.chain(former).try_for_each(|(name, spec, attributes)| all.add_with(name, 1, spec, attributes));
    added.and_then(|()| all.build()).map_or_else(|_| Arc::clone(cluster), Arc::new)
}

fn measured(task: &Definition, attempts: &[Entry]) -> Definition {
    let (Some(first), Some(last)) = (attempts.first(), attempts.last()) else { return task.clone() };
    let mut task = task.clone();
    (task.submit, task.cores, task.memory) = (task.submit.min(first.start), last.cores, last.memory);
    (task.work, task.used) = (last.measured.work, Some(last.used_of(task.shape().request)));
    task
}

/// One for each stretch between the attempt's pauses.
fn segments(entry: &Entry, mut shape: Shape, cluster: &Cluster) -> Vec<RecordedSegment> {
    for (resource, held) in [(Resource::Cores, entry.held_cores), (Resource::Memory, entry.held_memory)] {
        shape.request[resource] = Amounts::ticks(resource, held);
    }
    let mut rest = RecordedSegment {
        cores: entry.machines.iter().filter_map(|(name, cores)| Some((cluster.find(name)?, *cores))).collect(),
        start: entry.start,
        finish: entry.finish.unwrap_or(entry.start),
        time_shared: entry.time_shared,
        shape,
        failure: Reason::Engine(entry.reason.clone().unwrap_or_else(|| "its run was stopped".to_owned())),
        progress: 0.0,
    };
    let mut paused: f64 = entry.pauses.iter().map(|pause| pause.seconds).sum();
    let ran = (rest.finish - rest.start - std::mem::take(&mut paused)).max(f64::MIN_POSITIVE);
    let mut segments = Vec::new();
    for pause in &entry.pauses {
        let (finish, progress) = ((entry.start + paused + pause.after).min(rest.finish), (pause.after / ran).min(1.0));
        segments.push(RecordedSegment { finish, failure: Reason::Preempted, progress, ..rest.clone() });
        (rest.start, paused) = ((finish + pause.seconds).min(rest.finish), paused + pause.seconds);
    }
    segments.push(rest);
    segments
}

/// `last` is the ledger's outcome for the tasks at `positions`, which were left when the run was last resumed.
pub(super) fn outcome(plan: &Plan, cluster: &Arc<Cluster>, last: &Outcome, positions: &[TaskId]) -> Outcome {
    let build =
        |tasks| assemble(tasks, |_| true).unwrap_or_else(|error| unreachable!("they came as a workload: {error:?}"));
    let standing = standing(plan, &build(&plan.tasks));
    let tasks: Vec<_> = plan.tasks.iter().zip(&standing).map(|(task, attempts)| measured(task, attempts)).collect();
    let cluster = with_former_machines(cluster, &standing);
    let workload = Arc::new(build(&tasks));
    // Each workload numbers its named resources in its own way.
    let renumbered = |resource| workload.resource_names().find(last.workload().resource_names().key(resource));
    let reasons = last.unfinished().map(|(task, reason)| {
        let mut reason = match *reason {
            Reason::AncestorFailed(ancestor) => Reason::AncestorFailed(positions[ancestor.index()]),
            Reason::AncestorRejected(ancestor) => Reason::AncestorRejected(positions[ancestor.index()]),
            ref own => own.clone(),
        };
        if let Reason::TooLarge { resource, .. } | Reason::LargerThanCluster { resource, .. } = &mut reason {
            *resource = renumbered(*resource).unwrap_or(*resource);
        }
        (positions[task.index()], reason)
    });
    let recorded = |task: TaskId| {
        standing[task.index()].iter().flat_map(|entry| segments(entry, *workload.shape(task), &cluster)).collect()
    };
    Outcome::recorded(Arc::clone(&workload), Arc::clone(&cluster), recorded, reasons.collect())
}
