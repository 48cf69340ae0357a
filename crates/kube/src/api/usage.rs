//! Reads what nodes and pods really use from the metrics API, where a cluster has one.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use loadloom_core::Amounts;
use loadloom_formats::kubernetes::{Quantity, Resources};
use serde::Deserialize;

use super::client::{Client, Failure, within};
use super::{Message, Sender};
use crate::Usage;

/// As often as metrics-server measures.
const PERIOD: Duration = Duration::from_secs(15);

/// The first round waits for the first reply, so a slow one is given up on.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct List {
    items: Option<Vec<Measured>>,
}

/// A node, a pod or a container.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Measured {
    metadata: Metadata,
    usage: BTreeMap<String, Quantity>,
    containers: Vec<Measured>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    namespace: Option<String>,
}

async fn read(client: &Client, what: &str) -> Result<HashMap<String, Amounts>, Failure> {
    let list: List = client.get(&format!("/apis/metrics.k8s.io/v1beta1/{what}")).await?;
    let total = |item: Measured| {
        let parts = item.containers.iter().chain([&item]).map(|part| Resources::of(&part.usage).amounts());
        let used = parts.fold(Amounts::ZERO, |sum, part| sum.zip(&part, |a, b| (a + b).min(Amounts::UNLIMITED / 8)));
        let Metadata { name, namespace } = item.metadata;
        (namespace.map_or_else(|| name.clone(), |namespace| format!("{namespace}/{name}")), used)
    };
    Ok(list.items.unwrap_or_default().into_iter().map(total).collect())
}

pub(super) async fn poll(client: Client, sender: Sender) {
    loop {
        let both = async {
            Ok::<_, Failure>(Usage { nodes: read(&client, "nodes").await?, pods: read(&client, "pods").await? })
        };
        sender.send(Message::Usage(within(PATIENCE, both).await)).await;
        tokio::time::sleep(PERIOD).await;
    }
}
