//! The jobs of a folder. They differ from those of a plain dump by what the period and the nodes tell.

use std::collections::HashMap;
use std::path::Path;

use loadloom_core::{CarriedOver, Cluster, Resource, Span, Workload};

use super::About;
use super::listings::{JOBS, QUEUE};
use crate::logs::job::Job;
use crate::logs::log::{Entry, Log};
use crate::slurm::hostlist::machines_in;
use crate::slurm::sacct;
use crate::{Error, Format, Notes, Source, WorkloadFile};

/// Makes one task of a job that was preempted and ran again, since whether it is preempted is for the replay to say.
fn join_preempted(entries: &mut Vec<Entry>, since: f64) {
    let (mut stopped, mut is_joined) = (HashMap::<u32, usize>::new(), vec![false; entries.len()]);
    for at in 0..entries.len() {
        let (before, rest) = entries.split_at_mut(at);
        let Entry { id, job: Ok(job), .. } = &mut rest[0] else { continue };
        job.other_waiting += job.suspended;
        if let Some(earlier) = stopped.remove(id)
            && let Ok(first) = &before[earlier].job
        {
            job.times.submit = first.submit();
            job.other_waiting += first.other_waiting - first.work();
            is_joined[earlier] = true;
        }
        stopped.extend((job.was_preempted && job.start() >= since).then_some((*id, at)));
    }
    let mut is_joined = is_joined.into_iter();
    entries.retain(|_| is_joined.next() == Some(false));
}

/// Gives a job the nodes that it asked for, and on nodes of its own the least that would have done.
fn fit_to_nodes(job: &mut Job, nodes: &str, partition: &str, cluster: &Cluster) {
    let cores = |machine| cluster.spec(machine).capacity[Resource::Cores];
    let (request, count) = (job.shape.request, job.nodes as u64);
    let is_exclusive =
        cluster.rules().configuration.partitions.iter().any(|own| own.name == partition && own.is_exclusive);
    if count == 1 && is_exclusive {
        let is_enough = |&machine: &_| {
            let (own, capacity) = (&cluster.attributes(machine).partitions, cluster.spec(machine).capacity);
            own.iter().any(|name| name == partition)
                && job.asked_cores.is_some_and(|asked| capacity.get(Resource::Cores) >= asked)
        };
        job.shape.request[Resource::Cores] =
            cluster.ids().filter(is_enough).map(cores).fold(request[Resource::Cores], u64::min);
    }
    let is_even = |resource| request[resource].is_multiple_of(count * loadloom_core::Amounts::ONE);
    if count < 2 || !is_even(Resource::Cores) || !is_even(Resource::Gpus) {
        return;
    }
    let (machines, part) = (machines_in(nodes, cluster), loadloom_core::Amounts::new(request.0.map(|all| all / count)));
    let fits = machines.iter().all(|&machine| cluster.spec(machine).capacity.covers(&part));
    let fills = machines.iter().all(|&machine| cores(machine) == part[Resource::Cores]);
    if machines.len() as u64 == count && fits && (fills || job.asked_nodes == Some(job.nodes)) {
        job.shape.span = Span::Exactly(count as u32);
    }
}

/// Moves the jobs from before the period to its last second before, and to the front.
fn carry_over(dump: &mut Log, since: f64, cluster: &Cluster) {
    let cut = since - 1.0;
    for entry in &mut dump.entries {
        let Some(job) = entry.job.as_mut().ok().filter(|job| job.submit() < since) else { continue };
        if job.start() + job.work() <= cut {
            entry.job = Err("a job that had ended before the period");
        } else if job.start() <= cut {
            let machines = machines_in(dump.labels.get(job.node_list), cluster);
            entry.carried_over =
                Some(CarriedOver::Running(machines.iter().map(|&it| cluster.name(it).to_owned()).collect()));
            job.resume_at(cut);
        } else {
            entry.carried_over = Some(CarriedOver::Pending(cut - job.submit()));
            job.times.submit = cut;
        }
    }
    // Jobs on one node are sure of their places, and those on several then find theirs in what is left.
    dump.entries.sort_by_key(|entry| match (&entry.carried_over, &entry.job) {
        (Some(CarriedOver::Running(_)), Ok(job)) => {
            u8::from(job.shape.span != Span::One) + u8::from(job.shape.span == Span::Any)
        }
        (Some(_), _) => 3,
        _ => 4,
    });
}

/// The jobs that have run, and those that are pending.
pub(super) fn read(
    folder: &Path,
    about: &About,
    cluster: &Cluster,
    notes: &mut Notes,
) -> Result<(WorkloadFile, Workload), Error> {
    let jobs = Source::Path(folder.join(JOBS.file));
    let mut dump = jobs.with_lines(&|_| true, |lines| sacct::read_log(lines, false))?;
    dump.sort();
    join_preempted(&mut dump.entries, about.since);
    for job in dump.entries.iter_mut().filter_map(|entry| entry.job.as_mut().ok()) {
        fit_to_nodes(job, dump.labels.get(job.node_list), dump.labels.get(job.partition), cluster);
    }
    carry_over(&mut dump, about.since, cluster);
    let file = dump.into_file(&jobs.name(), Format::SlurmFolder)?;

    let path = folder.join(QUEUE.file);
    let pending = path.exists().then_some(Source::Path(path));
    let pending = pending.map(|source| {
        source.with_lines(&|_| true, |lines| sacct::read_log(lines, true)).map(|dump| (source.name(), dump))
    });
    let Some((name, mut dump)) =
        pending.transpose()?.filter(|(_, dump)| dump.entries.iter().any(|entry| entry.job.is_ok()))
    else {
        return Ok((file, Workload::default()));
    };
    dump.sort();
    let queue = dump.into_file(&name, Format::SlurmFolder)?;
    notes.warnings.extend(queue.notes.messages(&name));
    Ok((file, std::sync::Arc::unwrap_or_clone(queue.workload)))
}
