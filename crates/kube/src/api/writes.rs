//! All that the scheduler writes about pods and their volumes.

use hyper::Method;
use loadloom_formats::kubernetes::SELECTED_NODE;
use serde_json::json;

use super::client::{Client, Failure};
use crate::{Binding, Condition, Note, Reply, Request};

/// The most characters of a message.
const MAX_MESSAGE: usize = 1000;

fn split(id: &str) -> (&str, &str) {
    id.split_once('/').unwrap_or(("default", id))
}

pub(super) async fn bind(client: &Client, binding: &Binding) -> Reply {
    let (namespace, name) = split(&binding.id);
    // With the uid, it cannot hit a later pod of the same name.
    let body = json!({
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": name, "uid": binding.uid},
        "target": {"kind": "Node", "name": binding.node},
    });
    match client.send(Method::POST, &format!("/api/v1/namespaces/{namespace}/pods/{name}/binding"), &body).await {
        Ok(()) => Reply::Bound,
        Err(failure) if matches!(failure.status, Some(400 | 403 | 422)) => Reply::Refused(failure.to_string()),
        Err(failure) => Reply::Unsure(failure.to_string()),
    }
}

/// As kube-scheduler preempts. The condition tells a Job that its pod was not at fault, and the uid spares a later pod of
/// the same name.
async fn evict(client: &Client, id: &str, uid: &str, message: &str) -> Result<(), Failure> {
    let ((namespace, name), time) = (split(id), format!("{:.0}", jiff::Timestamp::now()));
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
    let condition = json!({
        "type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", "message": message, "lastTransitionTime": time,
    });
    let patch = json!({"metadata": {"uid": uid}, "status": {"conditions": [condition]}});
    client.send(Method::PATCH, &format!("{path}/status"), &patch).await?;
    client.send(Method::DELETE, &path, &json!({"preconditions": {"uid": uid}})).await
}

pub(super) async fn carry_out(client: &Client, request: &Request) -> Result<(), Failure> {
    match request {
        Request::Evict { id, uid, message } => evict(client, id, uid, message)
            .await
            .or_else(|failure| if failure.status == Some(404) { Ok(()) } else { Err(failure) }),
        Request::SelectNode { claim, version, node, .. } => {
            let (namespace, name) = split(claim);
            let patch = json!({"metadata": {"resourceVersion": version, "annotations": {SELECTED_NODE: node}}});
            client
                .send(Method::PATCH, &format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}"), &patch)
                .await
        }
        Request::Reserve { volume, version, claim, claim_uid, .. } => {
            let (namespace, name) = split(claim);
            let patch = json!({
                "metadata": {"resourceVersion": version, "annotations": {"pv.kubernetes.io/bound-by-controller": "yes"}},
                "spec": {"claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": namespace, "name": name, "uid": claim_uid}},
            });
            client.send(Method::PATCH, &format!("/api/v1/persistentvolumes/{volume}"), &patch).await
        }
    }
}

pub(super) async fn record(client: &Client, scheduler: &str, note: &Note) -> Result<(), Failure> {
    let ((namespace, name), now) = (split(&note.id), jiff::Timestamp::now());
    let (time, message) = (format!("{now:.0}"), note.message.chars().take(MAX_MESSAGE).collect::<String>());
    if let Some(Condition { reason, version, is_false, nominated }) = &note.condition {
        let mut condition = json!({"type": "PodScheduled", "status": "False", "reason": reason, "message": message});
        if !is_false {
            condition["lastTransitionTime"] = time.as_str().into();
        }
        // With the version, it cannot mark a pod that has been bound in the meantime.
        let patch = json!({"metadata": {"resourceVersion": version}, "status": {"conditions": [condition], "nominatedNodeName": nominated}});
        client.send(Method::PATCH, &format!("/api/v1/namespaces/{namespace}/pods/{name}/status"), &patch).await?;
    }
    let stem: String = name.chars().take(200).collect();
    let event = json!({
        "metadata": {"name": format!("{}.{:x}", stem.trim_end_matches(['-', '.']), now.as_nanosecond())},
        "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": note.uid},
        "type": if ["Scheduled", "Preempted"].contains(&note.event) { "Normal" } else { "Warning" },
        "reason": note.event,
        "message": message,
        "source": {"component": scheduler},
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    });
    client.send(Method::POST, &format!("/api/v1/namespaces/{namespace}/events"), &event).await
}
