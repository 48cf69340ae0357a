//! The output of `kubectl get nodes -o json` as a cluster, and that of `kubectl get pods -o json` as a workload.

use std::collections::BTreeMap;
use std::sync::Arc;

use loadloom_core::{
    Amounts, Cluster, ClusterBuilder, Constraint, Fallback, MAX_COUNT, Resource, ResourceNames, TaskRow, Toleration,
};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::selectors::{NAME, equals};
use super::{Node, NodeObject, Phase, Pod, PodObject};
use crate::cluster::explain;
use crate::error::quoted;
use crate::loaded::Collector;
use crate::text::json;
use crate::text::lines::Lines;
use crate::{ClusterFile, Error, Format, Input, Notes, Problem, WorkloadFile};

/// The largest file. It is held in memory.
const MAX_BYTES: usize = 3 << 30;

const COMMANDS: &str = "save the output of `kubectl get nodes -o json` or `kubectl get pods -A -o json`";

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(default)]
    kind: String,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// Whether JSON that begins like this comes from Kubernetes.
pub(crate) fn is_list(preview: &str) -> bool {
    preview.contains("\"apiVersion\"") && !preview.contains("\"schemaVersion\"")
}

/// `line` is where `text` begins.
fn parse<'a, T: Deserialize<'a>>(text: &'a str, file: &str, line: u64) -> Result<T, Error> {
    json::parse(text, (file, line), "Kubernetes JSON", COMMANDS)
}

/// A live scheduler must go on without a faulty annotation. A replay would give figures that lack it.
fn check_annotations(faults: &[Problem], file: &str, line: u64) -> Result<(), Error> {
    faults.first().map_or(Ok(()), |fault| Err(fault.clone().at(file, line).or("or remove the annotation")))
}

pub(crate) fn read(lines: &mut Lines<'_>, wants_cluster: bool) -> Result<Input, Error> {
    let (file, text) = (lines.name(), lines.read_all(MAX_BYTES)?);
    let list: Envelope<'_> = parse(&text, file, 1)?;
    let items = list.items.map_or_else(|| vec![text.as_str()], |items| items.into_iter().map(RawValue::get).collect());
    let (mut nodes, mut pods, mut notes) = (Vec::new(), Vec::new(), Notes::default());
    let (mut offset, mut line, mut last_seen) = (0, 1, 0.0f64);
    for item in items {
        let start = item.as_ptr().addr() - text.as_ptr().addr();
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[offset..start]).count() as u64;
        offset = start;
        // The API's own lists name the kind only once, as in `PodList`.
        let own = parse::<Envelope<'_>>(item, file, line)?.kind;
        match if own.is_empty() { list.kind.trim_end_matches("List") } else { &own } {
            "Node" => nodes.push((Node::from(parse::<NodeObject>(item, file, line)?), line)),
            "Pod" => {
                let object: PodObject = parse(item, file, line)?;
                last_seen = last_seen.max(object.last_seen());
                pods.push(Listed::new(object, line));
            }
            other => {
                let cause = format!("the kind of this object is {}, not `Node` or `Pod`", quoted(other));
                return Err(Problem::new(cause, COMMANDS).at(file, line));
            }
        }
    }
    if nodes.is_empty() && pods.is_empty() {
        return Err(Problem::new("the list is empty", COMMANDS).at(file, 1));
    }
    let cluster = (!nodes.is_empty()).then(|| machines(nodes, file, &mut notes)).transpose()?.map(Arc::new);
    match cluster {
        Some(cluster) if wants_cluster || pods.is_empty() => {
            Ok(Input::Cluster(ClusterFile { name: file.to_owned(), format: Format::Kubernetes, cluster, notes }))
        }
        _ => {
            let mut workload = tasks(pods, last_seen, file, notes)?;
            workload.own_cluster = cluster.map(|cluster| (cluster, "the file's nodes"));
            Ok(Input::Workload(workload))
        }
    }
}

fn machines(nodes: Vec<(Node, u64)>, file: &str, notes: &mut Notes) -> Result<Cluster, Error> {
    let (mut cluster, mut capped) = (ClusterBuilder::default(), BTreeMap::new());
    for (node, line) in nodes {
        check_annotations(&node.faults, file, line)?;
        if node.name.is_empty() {
            return Err(Problem::new("the node has no name", COMMANDS).at(file, line));
        } else if node.spec.capacity[Resource::Cores] == 0 {
            notes.skip("a node with no allocatable CPU", line);
        } else {
            if let Some((name, _)) = node.allocatable.extended().find(|&(_, count)| count > MAX_COUNT.into()) {
                capped.entry(name.to_owned()).or_insert(line);
            }
            cluster
                .add_with(&node.name, 1, node.spec, node.attributes)
                .map_err(|error| explain(error).at(file, line))?;
        }
    }
    for (name, line) in capped.into_iter().take(10) {
        notes.warn(file, line, format!("a node counts as having {MAX_COUNT} of {}, which is the limit", quoted(&name)));
    }
    cluster.build().map_err(|_| Problem::new("no node has any allocatable CPU", COMMANDS).at(file, 1))
}

struct Listed {
    pod: Pod,
    line: u64,
    /// When it was stopped, if its conditions say.
    stopped: Option<f64>,
    /// Whether it says that it is restarted whenever it ends.
    restarts: bool,
    /// Whether it may not share a node with some other pods, or must.
    kept_apart: bool,
    /// Whether a DaemonSet puts one like it on every node.
    is_daemon: bool,
}

impl Listed {
    fn new(object: PodObject, line: u64) -> Self {
        let is_static = object.metadata.owner_references.iter().any(|owner| owner.kind == "Node");
        let is_daemon = object.metadata.owner_references.iter().any(|owner| owner.kind == "DaemonSet");
        let (stopped, restarts) = (object.stopped(), object.spec.restart_policy == "Always");
        let (has_rules, mut pod) = (object.spec.rule_on_other_pods().is_some(), Pod::from(object));
        // A node runs its static pods by itself, whatever its taints.
        if let Some(node) = pod.node.as_deref().filter(|_| is_static) {
            let tolerations = vec![Toleration { key: None, value: None, effect: None }];
            pod.constraint = Constraint { required: vec![equals(NAME, node)], tolerations, ..Constraint::default() };
        }
        Self { kept_apart: has_rules || !pod.needs.ports.is_empty(), pod, line, stopped, restarts, is_daemon }
    }
}

/// `now` is the latest time in the file.
fn tasks(pods: Vec<Listed>, now: f64, file: &str, mut notes: Notes) -> Result<WorkloadFile, Error> {
    let (mut tasks, mut simplified) = (Collector::default(), Vec::new());
    let mut others = pods.iter().any(|listed| listed.is_daemon).then(Collector::default);
    let mut names = ResourceNames::default();
    let mut daemons = BTreeMap::<String, Amounts>::new();
    let first = pods.iter().filter_map(|listed| listed.pod.created).reduce(f64::min).unwrap_or(0.0);
    for Listed { pod, line, stopped, restarts, kept_apart, is_daemon } in pods {
        check_annotations(&pod.hints.faults, file, line)?;
        // The work is infinite for a pod of which nothing says that it ends.
        let work = match (pod.started, pod.hints.estimate) {
            (Some(start), _) if pod.phase != Phase::Open => {
                let end = pod.finished.filter(|&end| end >= start).or(stopped.filter(|&end| end > start));
                end.map(|end| end - start).ok_or("a pod that ended with no record of having run")
            }
            (None, _) if pod.phase != Phase::Open => Err("a pod that ended with no record of having run"),
            (Some(start), estimate) => {
                let ends = [estimate, pod.time_limit].into_iter().flatten().filter(|&length| start + length > now);
                Ok(ends.fold(f64::INFINITY, f64::min))
            }
            (None, Some(estimate)) => Ok(estimate),
            (None, None) if restarts => Ok(pod.time_limit.unwrap_or(f64::INFINITY)),
            (None, None) => Err("a pod that never started and has no `loadloom/estimate`"),
        };
        let Ok(work) = work.inspect_err(|reason| notes.skip(reason, line)) else { continue };
        notes.kept_apart = notes.kept_apart.or((kept_apart && !is_daemon).then_some(line));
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
            ..TaskRow::default()
        };
        row.shape.request = pod.needs.resources.amounts();
        // A task cannot ask for no CPU at all, so it asks for the least that a pod can.
        row.shape.request[Resource::Cores] = row.shape.request[Resource::Cores].max(Amounts::ONE / 1000);
        let mut is_whole = pod.unsupported.is_none() && !kept_apart;
        for (name, count) in pod.needs.resources.extended() {
            match (count <= MAX_COUNT.into()).then(|| names.add(name)).flatten() {
                Some(resource) => row.shape.request.set(resource, count),
                None => is_whole = false,
            }
        }
        simplified.extend((!is_whole).then_some(line));
        let task = tasks.push(&row, line).map_err(|problem| problem.at(file, line))?;
        if is_daemon && row.endless {
            let most = daemons.entry(pod.hints.job.clone()).or_insert(Amounts::ZERO);
            *most = most.most(&row.shape.request);
        } else if let Some(others) = &mut others {
            others.push(&row, line).map_err(|problem| problem.at(file, line))?;
        }
        tasks.builder.constrain(task, pod.constraint);
    }
    if let Some(&line) = simplified.first() {
        let what = "have host ports, rules on other pods, volumes or claims, or extended resources past the limits, which a \
                    simulation leaves out";
        notes.warn(file, line, format!("{} pod(s), the first here, {what}", simplified.len()));
    }
    others.iter_mut().chain([&mut tasks]).for_each(|each| each.builder.resource_names().clone_from(&names));
    let each_node = daemons.into_values().fold(Amounts::ZERO, |sum, own| sum.zip(&own, u64::saturating_add));
    let others = others.and_then(|others| others.finish(file, Format::Kubernetes, Notes::default()).ok());
    notes.without_daemons = others.map(|others| (others.workload, each_node));
    tasks.finish(file, Format::Kubernetes, notes)
}
