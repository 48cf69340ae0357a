//! Replays of Kubernetes' pods.

mod cards;
mod files;
mod properties;
mod rules;
mod sizing;

use loadloom::{Simulation, Workload};
use serde_json::{Value, json};

const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

fn list(items: &[Value]) -> String {
    serde_json::to_string_pretty(&json!({"apiVersion": "v1", "items": items, "kind": "List"})).unwrap()
}

fn dump(items: &[Value]) -> Simulation {
    Simulation::new(&Workload::parse(list(items)).unwrap())
}

/// `object` with the fields of `more`, at any depth.
fn with(mut object: Value, more: Value) -> Value {
    let Value::Object(fields) = more else { return more };
    fields.into_iter().for_each(|(key, value)| object[&key] = with(object[&key].take(), value));
    object
}

/// Of 4 cores.
fn node(name: &str, zone: &str) -> Value {
    let allocatable = json!({"cpu": "4", "memory": "8Gi", "pods": "110"});
    json!({"kind": "Node", "metadata": {"name": name, "labels": {HOSTNAME: name, ZONE: zone}}, "status": {"allocatable": allocatable}})
}

/// Pending since the beginning, for 100 s of work. Its label `app` is its name without the digits.
fn pod(name: &str, cpu: &str, spec: Value) -> Value {
    let metadata = json!({
        "name": name,
        "namespace": "default",
        "creationTimestamp": "1970-01-01T00:00:00Z",
        "labels": {"app": name.trim_end_matches(char::is_numeric)},
        "annotations": {"loadloom/estimate": "100"},
    });
    let own = json!({"restartPolicy": "Never", "containers": [{"resources": {"requests": {"cpu": cpu}}}]});
    json!({"kind": "Pod", "metadata": metadata, "spec": with(own, spec)})
}

/// The same, but that it does not end.
fn service(name: &str, cpu: &str, spec: Value) -> Value {
    with(pod(name, cpu, spec), json!({"metadata": {"annotations": null}, "spec": {"restartPolicy": "Always"}}))
}

fn owned(pod: Value, kind: &str, name: &str) -> Value {
    with(pod, json!({"metadata": {"ownerReferences": [{"kind": kind, "name": name}]}}))
}

fn term(app: &str, topology: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": topology})
}

fn apart(app: &str, topology: &str) -> Value {
    json!({"affinity": {"podAntiAffinity": {REQUIRED: [term(app, topology)]}}})
}

fn near(app: &str, topology: &str) -> Value {
    json!({"affinity": {"podAffinity": {REQUIRED: [term(app, topology)]}}})
}

fn spread(app: &str, topology: &str, when: &str) -> Value {
    json!({"topologySpreadConstraints": [with(term(app, topology), json!({"maxSkew": 1, "whenUnsatisfiable": when}))]})
}

fn port() -> Value {
    json!({"initContainers": [{"restartPolicy": "Always", "ports": [{"hostPort": 80}]}]})
}

fn claiming(claim: &str) -> Value {
    json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]})
}

fn object(kind: &str, name: &str, fields: Value) -> Value {
    let namespace = if ["PersistentVolumeClaim", "PodGroup", "Workload"].contains(&kind) { "default" } else { "" };
    with(json!({"kind": kind, "metadata": {"name": name, "namespace": namespace}}), fields)
}

/// A volume of the class `disk` that the nodes of a zone can reach.
fn volume(name: &str, size: &str, zone: &str) -> Value {
    let terms = json!([{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]);
    let spec = json!({
        "storageClassName": "disk",
        "capacity": {"storage": size},
        "csi": {"driver": "csi", "volumeHandle": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
    });
    object("PersistentVolume", name, json!({"spec": spec, "status": {"phase": "Available"}}))
}

/// Bound to the `volume`, unless that is empty.
fn claim(name: &str, size: &str, volume: &str) -> Value {
    let spec = json!({"storageClassName": "disk", "volumeName": volume, "resources": {"requests": {"storage": size}}});
    object(
        "PersistentVolumeClaim",
        name,
        json!({"spec": spec, "status": {"phase": if volume.is_empty() { "Pending" } else { "Bound" }}}),
    )
}

fn class(provisioner: &str) -> Value {
    object("StorageClass", "disk", json!({"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}))
}

fn attach_limit(node: &str, count: u32) -> Value {
    object("CSINode", node, json!({"spec": {"drivers": [{"name": "csi", "allocatable": {"count": count}}]}}))
}

fn group(name: &str, least: u32) -> Value {
    object("PodGroup", name, json!({"apiVersion": "scheduling.x-k8s.io/v1alpha1", "spec": {"minMember": least}}))
}

fn in_group(name: &str) -> Value {
    json!({"metadata": {"labels": {"scheduling.x-k8s.io/pod-group": name}}})
}
