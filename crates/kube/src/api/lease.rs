//! Leader election by a Lease.
//!
//! A lease has run out when it has not changed for its duration by our own clock, so clocks need not agree.
//! Each claim carries the version that it read. The crates for leases do neither, and so can let two schedulers lead.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use hyper::Method;
use serde_json::{Value, json};

use super::client::{Client, Failure, within};
use super::{Message, Sender};

const DURATION: Duration = Duration::from_secs(15);

/// How long after it set out to renew the lease the leader may still bind. The rest is for requests under way.
const TERM: Duration = Duration::from_secs(10);

const PERIOD: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(5);

/// Who holds the lease.
pub(super) enum Holder {
    /// We do, until then. `taken` says whether it was another's, whose last bindings may not have been reported yet.
    Us {
        until: Instant,
        taken: bool,
    },
    Other(String),
}

#[derive(Clone)]
pub(super) struct Lease {
    client: Client,
    collection: String,
    name: String,
    identity: String,
    /// The version last seen, and since when.
    seen: Option<(Value, Instant)>,
}

impl Lease {
    pub(super) fn new(client: Client, namespace: &str, name: &str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "loadloom".to_owned());
        let identity = format!("{host}_{:016x}", RandomState::new().hash_one(std::process::id()));
        let collection = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
        Self { client, collection, name: name.to_owned(), identity, seen: None }
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection, self.name)
    }

    async fn claim(&mut self) -> Result<Holder, Failure> {
        let until = Instant::now() + TERM;
        let (mut lease, method, path) = match self.client.get::<Value>(&self.path()).await {
            Err(failure) if failure.status == Some(404) => {
                (json!({"metadata": {"name": self.name}}), Method::POST, self.collection.clone())
            }
            found => (found?, Method::PUT, self.path()),
        };
        let version = &lease["metadata"]["resourceVersion"];
        self.seen.take_if(|(seen, _)| seen != version);
        let unchanged = self.seen.get_or_insert_with(|| (version.clone(), Instant::now())).1.elapsed();
        let spec = &mut lease["spec"];
        let holder = spec["holderIdentity"].as_str().unwrap_or_default();
        let (taken, now) = (holder != self.identity, format!("{:.6}", jiff::Timestamp::now()));
        if taken
            && !holder.is_empty()
            && unchanged.as_secs() < spec["leaseDurationSeconds"].as_u64().unwrap_or(DURATION.as_secs())
        {
            return Ok(Holder::Other(holder.to_owned()));
        }
        if taken {
            spec["leaseTransitions"] = spec["leaseTransitions"].as_u64().map_or(0, |count| count + 1).into();
            (spec["holderIdentity"], spec["acquireTime"]) = (self.identity.clone().into(), now.clone().into());
        }
        (spec["leaseDurationSeconds"], spec["renewTime"]) = (DURATION.as_secs().into(), now.into());
        // The version in it makes this fail if another has come first.
        self.client.send(method, &path, &lease).await?;
        Ok(Holder::Us { until, taken })
    }

    /// Takes or renews the lease for ever.
    pub(super) async fn contend(mut self, sender: Sender) {
        loop {
            match within(PATIENCE, self.claim()).await {
                Ok(holder) => sender.send(Message::Lease(holder)).await,
                Err(failure) if self.seen.is_none() && failure.status.is_some_and(|status| status < 409) => {
                    return sender.send(Message::Fatal(failure.fatal("read the lease"))).await;
                }
                Err(failure) if failure.status == Some(409) => {}
                Err(failure) => {
                    sender.send(Message::Warning(format!("cannot take or renew the lease: {failure}"))).await
                }
            }
            tokio::time::sleep(PERIOD).await;
        }
    }

    /// Gives the lease up if it is ours, so that another need not wait for it to run out.
    pub(super) async fn release(&self) {
        let release = async {
            let mut lease: Value = self.client.get(&self.path()).await?;
            if lease["spec"]["holderIdentity"] == self.identity.as_str() {
                lease["spec"]["holderIdentity"] = "".into();
                self.client.send(Method::PUT, &self.path(), &lease).await?;
            }
            Ok::<(), Failure>(())
        };
        // If this fails, the lease simply runs out.
        let _ = within(PATIENCE, release).await;
    }
}
