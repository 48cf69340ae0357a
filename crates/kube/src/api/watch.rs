//! Lists and then watches all objects of one kind.
//!
//! It is written by hand because binding must pause while a watch is down or catching up, and kube's own watcher does not
//! say when it is back.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::{AsyncBufReadExt, StreamExt};
use loadloom_formats::kubernetes::Kind;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{sleep, timeout};

use super::client::{Client, Failure};
use super::{Message, Sender};

const PAGE: usize = 250;

/// The seconds after which the server is to end a watch.
const LIFE: u64 = 60;

/// A watch that is silent for longer than its life is dead.
const SILENCE: Duration = Duration::from_secs(LIFE + 10);

/// A resumed watch has caught up once it is quiet for the first of these, or has run for the second.
const QUIET: Duration = Duration::from_millis(300);
const CATCH_UP: Duration = Duration::from_secs(2);

/// How often it looks for a kind that the cluster lacks.
const LOOK_AGAIN: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
struct Page {
    metadata: Position,
    items: Option<Vec<Box<RawValue>>>,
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

/// Reports all objects at a path, and returns the version of the cluster that they are from.
async fn list_at(kind: Kind, path: &str, client: &Client, sender: &Sender) -> Result<String, Failure> {
    let mut next = String::new();
    loop {
        let page: Page = client.get(&format!("{path}?limit={PAGE}&continue={next}")).await?;
        if next.is_empty() {
            sender.send(Message::Listing(kind)).await;
        }
        for item in page.items.unwrap_or_default() {
            sender.send(Message::Object { kind, object: kind.parse(item.get())?.1, deleted: false }).await;
        }
        if page.metadata.r#continue.is_empty() {
            sender.send(Message::Listed(kind)).await;
            return Ok(page.metadata.resource_version);
        }
        next = escaped(&page.metadata.r#continue);
    }
}

/// Reports all objects of a kind, and returns their path and that version. A cluster that lacks the kind has none.
async fn list(kind: Kind, client: &Client, sender: &Sender) -> Result<Option<(String, String)>, Failure> {
    for path in kind.paths() {
        match list_at(kind, &path, client, sender).await {
            Err(failure) if kind.is_optional() && failure.status == Some(404) => {}
            listed => return Ok(Some((path, listed?))),
        }
    }
    sender.send(Message::Listed(kind)).await;
    Ok(None)
}

/// Reports the changes after `version`, and moves that on, until the watch ends.
async fn follow(
    kind: Kind,
    client: &Client,
    sender: &Sender,
    (path, version): (&str, &mut String),
    mut behind: bool,
) -> Result<(), Failure> {
    let query =
        format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={LIFE}&resourceVersion={}", escaped(version));
    let mut lines = pin!(client.stream(&format!("{path}?{query}")).await?.lines());
    let began = Instant::now();
    loop {
        let next = timeout(if behind { QUIET } else { SILENCE }, lines.next()).await;
        if behind && (next.is_err() || began.elapsed() > CATCH_UP && matches!(next, Ok(Some(Ok(_))))) {
            behind = false;
            sender.send(Message::CaughtUp(kind)).await;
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
        let object;
        (*version, object) = kind.parse(change.object.get())?;
        if change.r#type != "BOOKMARK" {
            sender.send(Message::Object { kind, object, deleted: change.r#type == "DELETED" }).await;
        }
    }
}

/// Keeps the scheduler informed for ever. Only a failure of the very first listing is fatal.
pub(super) async fn watch(kind: Kind, client: Client, sender: Sender) {
    let mut position = match list(kind, &client, &sender).await {
        Ok(position) => position,
        Err(failure) => {
            return sender.send(Message::Fatal(failure.fatal(&format!("list the {}", kind.resource())))).await;
        }
    };
    let (mut behind, mut pause) = (false, FIRST_PAUSE);
    loop {
        let began = Instant::now();
        let result = match &mut position {
            Some((path, version)) => follow(kind, &client, &sender, (path, version), behind).await,
            None => {
                sleep(if behind { Duration::ZERO } else { LOOK_AGAIN }).await;
                list(kind, &client, &sender).await.map(|listed| position = listed)
            }
        };
        behind = result.is_err();
        let Err(failure) = result else { continue };
        // The server no longer has the changes since our version, has gone back to before it, or has lost the kind.
        let expired = matches!(failure.status, Some(404 | 410 | 504)) && position.take().is_some();
        let why = format!("the watch of {} is down: {failure}", kind.resource());
        sender.send(Message::Behind { kind, expired, why }).await;
        pause = if began.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { LONGEST_PAUSE.min(2 * pause) };
        sleep(if expired { FIRST_PAUSE } else { pause }).await;
    }
}
