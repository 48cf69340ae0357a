//! All that the scheduler writes about pods: bindings, conditions and events.

use hyper::Method;
use serde_json::json;

use super::client::{Client, Failure};
use crate::{Binding, Note, Reply};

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

pub(super) async fn record(client: &Client, scheduler: &str, note: &Note) -> Result<(), Failure> {
    let ((namespace, name), now) = (split(&note.id), jiff::Timestamp::now());
    let (time, message) = (format!("{now:.0}"), note.message.chars().take(MAX_MESSAGE).collect::<String>());
    if let Some((reason, version, is_false)) = &note.condition {
        let mut condition = json!({"type": "PodScheduled", "status": "False", "reason": reason, "message": message});
        if !is_false {
            condition["lastTransitionTime"] = time.as_str().into();
        }
        // With the version, it cannot mark a pod that has been bound in the meantime.
        let patch = json!({"metadata": {"resourceVersion": version}, "status": {"conditions": [condition]}});
        client.send(Method::PATCH, &format!("/api/v1/namespaces/{namespace}/pods/{name}/status"), &patch).await?;
    }
    let stem: String = name.chars().take(200).collect();
    let event = json!({
        "metadata": {"name": format!("{}.{:x}", stem.trim_end_matches(['-', '.']), now.as_nanosecond())},
        "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": note.uid},
        "type": if note.event == "Scheduled" { "Normal" } else { "Warning" },
        "reason": note.event,
        "message": message,
        "source": {"component": scheduler},
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    });
    client.send(Method::POST, &format!("/api/v1/namespaces/{namespace}/events"), &event).await
}
