//! Lists and then watches all nodes, or all pods.
//!
//! It is written by hand because binding must pause while a watch is down or catching up, and kube's own watcher does not
//! say when it is back.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::{AsyncBufReadExt, StreamExt};
use loadloom_formats::kubernetes::{NodeObject, PodObject};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::time::{sleep, timeout};

use super::client::{Client, Failure};
use super::{Message, Sender};
use crate::Kind;

const PAGE: usize = 250;

/// The seconds after which the server is to end a watch.
const LIFE: u64 = 60;

/// A watch that is silent for longer than its life is dead.
const SILENCE: Duration = Duration::from_secs(LIFE + 10);

/// A resumed watch has caught up once it is quiet for the first of these, or has run for the second.
const QUIET: Duration = Duration::from_millis(300);
const CATCH_UP: Duration = Duration::from_secs(2);

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub(super) trait Watched: DeserializeOwned + Send + 'static {
    const KIND: Kind;
    const NAME: &str;
    fn version(&self) -> &str;
    fn into_message(self, deleted: bool) -> Message;
}

impl Watched for NodeObject {
    const KIND: Kind = Kind::Nodes;
    const NAME: &str = "nodes";

    fn version(&self) -> &str {
        self.version()
    }

    fn into_message(self, deleted: bool) -> Message {
        Message::Node { node: Box::new(self.into()), deleted }
    }
}

impl Watched for PodObject {
    const KIND: Kind = Kind::Pods;
    const NAME: &str = "pods";

    fn version(&self) -> &str {
        self.version()
    }

    fn into_message(self, deleted: bool) -> Message {
        Message::Pod { pod: Box::new(self.into()), deleted }
    }
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: Position,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Position {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
struct Change<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    message: String,
}

fn escaped(text: &str) -> String {
    text.bytes()
        .map(|byte| if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("%{byte:02X}") })
        .collect()
}

/// Reports all objects, and returns the version of the cluster that they are from.
async fn list<T: Watched>(client: &Client, sender: &Sender) -> Result<String, Failure> {
    sender.send(Message::Listing(T::KIND)).await;
    let mut next = String::new();
    loop {
        let page: Page<T> = client.get(&format!("/api/v1/{}?limit={PAGE}&continue={next}", T::NAME)).await?;
        for object in page.items.unwrap_or_default() {
            sender.send(object.into_message(false)).await;
        }
        if page.metadata.r#continue.is_empty() {
            sender.send(Message::Listed(T::KIND)).await;
            return Ok(page.metadata.resource_version);
        }
        next = escaped(&page.metadata.r#continue);
    }
}

/// Reports the changes after `version`, and moves that on, until the watch ends.
async fn follow<T: Watched>(
    client: &Client,
    sender: &Sender,
    version: &mut String,
    mut behind: bool,
) -> Result<(), Failure> {
    let query =
        format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={LIFE}&resourceVersion={}", escaped(version));
    let mut lines = pin!(client.stream(&format!("/api/v1/{}?{query}", T::NAME)).await?.lines());
    let began = Instant::now();
    loop {
        let next = timeout(if behind { QUIET } else { SILENCE }, lines.next()).await;
        if behind && (next.is_err() || began.elapsed() > CATCH_UP && matches!(next, Ok(Some(Ok(_))))) {
            behind = false;
            sender.send(Message::CaughtUp(T::KIND)).await;
            if next.is_err() {
                continue;
            }
        }
        let line = match next {
            Ok(Some(line)) => line.map_err(|error| Failure::new(None, error))?,
            Ok(None) if (LIFE - 1..LIFE + 5).contains(&began.elapsed().as_secs()) => return Ok(()),
            Ok(None) => return Err(Failure::new(None, "the server closed it")),
            Err(_) => return Err(Failure::new(None, "it has gone silent")),
        };
        let change: Change<'_> = serde_json::from_str(&line)?;
        if change.r#type == "ERROR" {
            let status: Status = serde_json::from_str(change.object.get())?;
            return Err(Failure::new(Some(status.code), status.message));
        }
        let object: T = serde_json::from_str(change.object.get())?;
        object.version().clone_into(version);
        if change.r#type != "BOOKMARK" {
            sender.send(object.into_message(change.r#type == "DELETED")).await;
        }
    }
}

/// Keeps the scheduler informed for ever. Only a failure of the very first listing is fatal.
pub(super) async fn watch<T: Watched>(client: Client, sender: Sender) {
    let mut version = match list::<T>(&client, &sender).await {
        Ok(version) => Some(version),
        Err(failure) => return sender.send(Message::Fatal(failure.fatal(&format!("list the {}", T::NAME)))).await,
    };
    let (mut behind, mut pause) = (false, FIRST_PAUSE);
    loop {
        let began = Instant::now();
        let result = match &mut version {
            Some(version) => follow::<T>(&client, &sender, version, behind).await,
            None => list::<T>(&client, &sender).await.map(|listed| version = Some(listed)),
        };
        behind = result.is_err();
        let Err(failure) = result else { continue };
        // The server no longer has the changes since our version, or has gone back to before it.
        let expired = matches!(failure.status, Some(410 | 504)) && version.take().is_some();
        sender
            .send(Message::Behind {
                kind: T::KIND,
                expired,
                why: format!("the watch of {} is down: {failure}", T::NAME),
            })
            .await;
        pause = if began.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { LONGEST_PAUSE.min(2 * pause) };
        sleep(if expired { FIRST_PAUSE } else { pause }).await;
    }
}
