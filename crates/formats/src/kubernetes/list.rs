//! The output of `kubectl get nodes -o json` as a cluster, and that of `kubectl get pods -o json` as a workload.

use std::collections::BTreeMap;
use std::sync::Arc;

use loadloom_core::pods::{PODS, PODS_PER_MACHINE};
use loadloom_core::{Cluster, ClusterBuilder, MAX_COUNT, Resource};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::replay::{Listed, tasks};
use super::resources::extended;
use super::{Catalog, Kind, Node, NodeObject, PodObject};
use crate::cluster::explain;
use crate::error::quoted;
use crate::text::json;
use crate::text::lines::Lines;
use crate::workflow::LineCounter;
use crate::{ClusterFile, Error, Format, Input, Notes, Problem};

const COMMANDS: &str = "save the output of `kubectl get nodes -o json` or `kubectl get pods -A -o json`";

#[derive(Default, Deserialize)]
struct Envelope<'a> {
    #[serde(default)]
    kind: String,
    #[serde(default, rename = "apiVersion")]
    api_version: String,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// What tells a pod from a node, where an array has lost the list that named their kind.
#[derive(Deserialize)]
struct Unnamed<'a> {
    #[serde(borrow)]
    spec: Option<BTreeMap<String, &'a RawValue>>,
}

/// Whether JSON that `has` some keys comes from Kubernetes.
pub(crate) fn is_list(has: impl Fn(&str) -> bool) -> bool {
    let is_bare = has("metadata") && (has("containers") || has("allocatable")) && !has("api_version");
    (has("apiVersion") || is_bare) && !has("schemaVersion")
}

/// `line` is where `text` begins.
fn parse<'a, T: Deserialize<'a>>(text: &'a str, file: &str, line: u64) -> Result<T, Error> {
    json::parse(text, (file, line), "Kubernetes JSON", COMMANDS)
}

/// A live scheduler must go on without a faulty annotation. A replay would give figures that lack it.
pub(super) fn check_annotations(faults: &[Problem], file: &str, line: u64) -> Result<(), Error> {
    faults.first().map_or(Ok(()), |fault| Err(fault.clone().at(file, line).or("or remove the annotation")))
}

pub(crate) fn read(lines: &mut Lines<'_>, wants_cluster: bool) -> Result<Input, Error> {
    let (file, text) = (lines.name(), lines.read_all(json::MAX_BYTES)?);
    let list: Envelope<'_> = match text.trim_start().starts_with('[') {
        true => Envelope { items: Some(parse(&text, file, 1)?), ..Envelope::default() },
        false => parse(&text, file, 1)?,
    };
    let is_empty_list = list.kind.ends_with("List") && list.items.as_ref().is_none_or(Vec::is_empty);
    let items = list.items.map_or_else(|| vec![text.as_str()], |items| items.into_iter().map(RawValue::get).collect());
    let (mut nodes, mut pods, mut notes) = (Vec::new(), Vec::new(), Notes::default());
    let (mut counter, mut last_seen, mut catalog) = (LineCounter::new(&text), 0.0f64, Catalog::default());
    for item in items {
        let line = counter.line_of(item);
        // The API's own lists name the kind only once, as in `PodList`.
        let own: Envelope<'_> = parse(item, file, line)?;
        let (name, version) = if own.kind.is_empty() && list.kind.is_empty() {
            let is_pod =
                parse::<Unnamed<'_>>(item, file, line)?.spec.is_some_and(|spec| spec.contains_key("containers"));
            (
                if is_pod {
                    "Pod"
                } else if item.contains("\"allocatable\"") {
                    "Node"
                } else {
                    ""
                },
                &list.api_version,
            )
        } else if own.kind.is_empty() {
            (list.kind.trim_end_matches("List"), &list.api_version)
        } else {
            (&own.kind[..], &own.api_version)
        };
        match Kind::named(name, version) {
            Some(Kind::Nodes) => nodes.push((Node::from(parse::<NodeObject>(item, file, line)?), line)),
            Some(Kind::Pods) => {
                let object: PodObject = parse(item, file, line)?;
                last_seen = last_seen.max(object.last_seen());
                pods.push(Listed::new(object, line));
            }
            Some(kind) => catalog.put(kind, parse(item, file, line)?),
            None => {
                let cause = format!("the kind of this object is {}, which has no bearing on a replay", quoted(name));
                return Err(Problem::new(cause, COMMANDS).at(file, line));
            }
        }
    }
    if nodes.is_empty() && pods.is_empty() {
        return Err(Problem::new(
            if is_empty_list { "the list is empty" } else { "there are no nodes or pods" },
            COMMANDS,
        )
        .at(file, 1));
    }
    for (node, _) in &mut nodes {
        catalog.complete_node(node);
        // A kubelet always states it, and a file that was written by hand may not.
        Arc::make_mut(node.attributes.pods.get_or_insert_default())
            .allocatable
            .entry(PODS.to_owned())
            .or_insert(PODS_PER_MACHINE);
    }
    let cluster = (!nodes.is_empty()).then(|| machines(nodes, file, &mut notes)).transpose()?.map(Arc::new);
    match cluster {
        Some(cluster) if wants_cluster || pods.is_empty() => {
            Ok(Input::Cluster(ClusterFile { name: file.to_owned(), format: Format::Kubernetes, cluster, notes }))
        }
        _ => {
            let mut workload = tasks(pods, (&catalog, last_seen), file, notes)?;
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
            if let Some((name, _)) = node
                .attributes
                .pods
                .iter()
                .flat_map(|terms| extended(&terms.allocatable))
                .find(|&(_, count)| count > MAX_COUNT.into())
            {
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
