//! The pods of a dump as tasks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use loadloom_core::pods::{Gang, NAMESPACE_NAME, PodRules};
use loadloom_core::{Amounts, Constraint, Fallback, MAX_COUNT, Requirement, ResourceNames, TaskRow, Workload};

use super::list::check_annotations;
use super::resources::extended;
use super::selectors::NODE_NAME;
use super::{Catalog, Kind, Phase, Pod, PodObject};
use crate::loaded::Collector;
use crate::{Error, Format, Notes, WorkloadFile};

/// A pod that is there because its node is, and would go with it.
#[derive(Clone, Debug)]
pub struct Daemon {
    /// Its rules, without the tie to its node.
    pub rules: Arc<PodRules>,
    /// Its request, with the workload's named resources.
    pub request: Amounts,
}

/// The pods of DaemonSets and the static pods that still run, apart from the rest.
#[derive(Clone, Debug)]
pub struct Daemons {
    /// The rest.
    pub others: Arc<Workload>,
    /// By the name of their node.
    pub on_node: HashMap<String, Vec<Daemon>>,
    /// The largest pod of each DaemonSet.
    pub sets: Vec<Daemon>,
}

pub(super) struct Listed {
    pod: Pod,
    line: u64,
    /// When it was stopped, if its conditions say.
    stopped: Option<f64>,
    /// Whether it says that it is restarted whenever it ends.
    restarts: bool,
    /// Whether a DaemonSet puts one like it on every node.
    is_daemon: bool,
}

impl Listed {
    pub(super) fn new(object: PodObject, line: u64) -> Self {
        let is_daemon = object.is_owned_by(&["DaemonSet"]);
        let (stopped, restarts, mut pod) =
            (object.stopped(), object.spec.restart_policy == "Always", Pod::from(object));
        // A node runs its static pods by itself, whatever its taints.
        if let Some(node) = pod.node.as_deref().filter(|_| pod.is_static) {
            pod.rules.constraint =
                Constraint { required: vec![Requirement::equals(NODE_NAME, node)], ..Constraint::tolerating_all() };
        }
        Self { pod, line, stopped, restarts, is_daemon }
    }

    /// Its work, which is infinite if nothing says that it ends; or why it is skipped. `now` is the latest time in the file.
    fn work(&self, now: f64) -> Result<f64, &'static str> {
        let Self { pod, stopped, restarts, .. } = self;
        match (pod.started, pod.hints.estimate) {
            (Some(start), _) if pod.phase != Phase::Open => {
                let end = pod.finished.filter(|&end| end >= start).or(stopped.filter(|&end| end > start));
                end.map(|end| end - start).ok_or("a pod that ended with no record of having run")
            }
            (None, _) if pod.phase != Phase::Open => Err("a pod that ended with no record of having run"),
            (Some(start), estimate) => {
                let ends = [estimate, pod.time_limit].into_iter().flatten().filter(|&length| start + length > now);
                Ok(ends.fold(f64::INFINITY, f64::min))
            }
            (None, _) if pod.gated => Err("a pod that a scheduling gate holds back"),
            (None, Some(estimate)) => Ok(estimate),
            (None, None) if *restarts || pod.node.is_some() => Ok(pod.time_limit.unwrap_or(f64::INFINITY)),
            (None, None) => Err("a pod that never started and has no `loadloom/estimate`"),
        }
    }
}

/// What a replay leaves out of some pods: each thing with the line of the first and their number.
#[derive(Default)]
struct LeftOut(BTreeMap<String, (u64, usize)>);

impl LeftOut {
    fn add(&mut self, what: String, line: u64) {
        self.0.entry(what).or_insert((line, 0)).1 += 1;
    }

    fn lack(&mut self, kind: Kind, line: u64) {
        let instead = if kind.is_optional() {
            "so all pods of a group have to start together"
        } else {
            "so the replay does without"
        };
        self.add(format!("need {} that the file lacks, {instead}; add those to `kubectl get`", kind.resource()), line);
    }
}

/// Gives a pod's rules what the catalog has for them. The error is why the pod is skipped.
fn complete(listed: &mut Listed, catalog: &Catalog, left_out: &mut LeftOut) -> Result<(), &'static str> {
    let (mut rules, line) = (std::mem::take(&mut listed.pod.rules), listed.line);
    for fault in catalog.complete_pod(&listed.pod, &mut rules) {
        match fault.missing.filter(|&kind| catalog.all(kind).next().is_none()) {
            Some(kind) => left_out.lack(kind, line),
            None if listed.pod.node.is_none() => return Err("a pod that waits for its claim or its pod group"),
            None => {}
        }
    }
    let terms = rules.affinity.iter().chain(&rules.anti_affinity).flat_map(|term| &term.namespaces);
    if terms.flatten().any(|own| own.key != NAMESPACE_NAME) && catalog.all(Kind::Namespaces).next().is_none() {
        left_out.lack(Kind::Namespaces, line);
    }
    if let Some(what) = listed.pod.unsupported {
        left_out.add(format!("have {what}, which a replay leaves out"), line);
    }
    listed.pod.rules = rules;
    Ok(())
}

/// A gang that had nodes has started, though the file may have only some of its pods. Without its pod group, all of
/// those are taken to be needed.
fn size_gangs(pods: &mut [(Listed, f64)], catalog: &Catalog) {
    let mut counts = HashMap::<String, (u32, u32)>::new();
    for pod in pods.iter().map(|(listed, _)| &listed.pod).filter(|pod| pod.phase != Phase::Failed) {
        if let Some(group) = &pod.group {
            let (all, placed) = counts.entry(group.name.clone()).or_default();
            (*all, *placed) = (*all + 1, *placed + u32::from(pod.node.is_some()));
        }
    }
    for Listed { pod, .. } in pods.iter_mut().map(|(listed, _)| listed) {
        let Some((group, &(all, placed))) =
            pod.group.as_ref().and_then(|group| Some((group, counts.get(&group.name)?)))
        else {
            pod.rules.gang = None;
            continue;
        };
        let is_known = catalog.get(group.object.0, &group.object.1).is_some();
        let least = if is_known { pod.rules.gang.as_ref().map_or(1, |gang| gang.least) } else { all };
        let least = if placed > 0 { least.min(all) } else { least };
        pod.rules.gang = (least > 1 && pod.phase != Phase::Failed).then(|| Gang { name: group.name.clone(), least });
    }
}

/// `now` is the latest time in the file.
pub(super) fn tasks(
    pods: Vec<Listed>,
    (catalog, now): (&Catalog, f64),
    file: &str,
    mut notes: Notes,
) -> Result<WorkloadFile, Error> {
    let first = pods.iter().filter_map(|listed| listed.pod.created).reduce(f64::min).unwrap_or(0.0);
    let (mut kept, mut left_out) = (Vec::new(), LeftOut::default());
    for mut listed in pods {
        check_annotations(&listed.pod.hints.faults, file, listed.line)?;
        match listed.work(now).and_then(|work| complete(&mut listed, catalog, &mut left_out).map(|()| work)) {
            Ok(work) => kept.push((listed, work)),
            Err(reason) => notes.skip(reason, listed.line),
        }
    }
    size_gangs(&mut kept, catalog);
    for (what, (line, count)) in left_out.0 {
        notes.warn(file, line, format!("{count} pod(s), the first here, {what}"));
    }

    let (mut tasks, mut names, mut classes) = (Collector::default(), ResourceNames::default(), HashSet::new());
    let mut others = kept.iter().any(|(listed, _)| listed.is_daemon || listed.pod.is_static).then(Collector::default);
    let (mut on_node, mut sets) = (HashMap::<_, Vec<_>>::new(), BTreeMap::<_, Daemon>::new());
    for (Listed { mut pod, line, is_daemon, .. }, work) in kept {
        let rules = std::mem::take(&mut pod.rules).share(&mut classes);
        let mut row = TaskRow {
            id: &pod.id,
            job: &pod.hints.job,
            kind: &pod.hints.kind,
            user: pod.namespace(),
            machine: pod.node.as_deref().unwrap_or_default(),
            submit: pod.created.unwrap_or(first),
            work: if work.is_finite() { work } else { 0.0 },
            endless: work.is_infinite(),
            fallback: if pod.service { Fallback::Limit } else { Fallback::Learned },
            estimate: pod.hints.estimate,
            deadline: pod.hints.deadline,
            time_limit: pod.time_limit,
            priority: (pod.priority != 0).then_some(pod.priority.into()),
            pod: Some(&rules),
            ..TaskRow::default()
        };
        row.shape.request = rules.request;
        // Those that policies cannot be shown still count on nodes, through the rules.
        for (name, count) in extended(&rules.amounts).filter(|&(_, count)| count <= MAX_COUNT.into()) {
            names.add(name).into_iter().for_each(|resource| row.shape.request.set(resource, count));
        }
        let is_overhead = row.endless && (is_daemon || pod.is_static);
        for each in others.iter_mut().filter(|_| !is_overhead).chain([&mut tasks]) {
            let task = each.push(&row, line).map_err(|problem| problem.at(file, line))?;
            each.builder.constrain(task, rules.constraint.clone());
        }
        if is_overhead {
            let constraint = Constraint { alternatives: None, ..rules.constraint.clone() };
            let daemon = Daemon {
                rules: PodRules { constraint, ..PodRules::clone(&rules) }.share(&mut classes),
                request: Amounts(rules.stated_request().0, row.shape.request.1),
            };
            if is_daemon && sets.get(&pod.hints.job).is_none_or(|most| most.request < daemon.request) {
                sets.insert(pod.hints.job.clone(), daemon.clone());
            }
            on_node.entry(row.machine.to_owned()).or_default().push(daemon);
        }
    }
    others.iter_mut().chain([&mut tasks]).for_each(|each| each.builder.resource_names().clone_from(&names));
    let others = others.and_then(|others| others.finish(file, Format::Kubernetes, Notes::default()).ok());
    notes.daemons =
        others.map(|others| Arc::new(Daemons { others: others.workload, on_node, sets: sets.into_values().collect() }));
    tasks.finish(file, Format::Kubernetes, notes)
}
