//! Connects the [`Scheduler`] to an API server.
//!
//! The requests run on one thread of their own, and report to the scheduler's through one channel. So a policy that
//! thinks for long does not hold up the lease.

mod client;
mod driver;
mod endpoints;
mod lease;
mod usage;
mod watch;
mod writes;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use loadloom_formats::kubernetes::{Kind, Object};
use loadloom_live::{Error, Stop};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use crate::{Binding, Reply, Request, Scheduler, Settings, Usage, Verdict};
use client::{Client, Failure};
use driver::Driver;
use lease::{Holder, Lease};

/// The most messages that wait for the scheduler.
const BACKLOG: usize = 512;

/// Which cluster to use.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// Without it: where kubectl looks, and then the service account of the pod.
    pub kubeconfig: Option<PathBuf>,
    /// Without it: the current one.
    pub context: Option<String>,
}

/// Where the scheduler's log goes.
pub trait Log {
    /// Something of interest.
    fn note(&self, text: String);
    /// Something that is wrong.
    fn warn(&self, text: String);
}

enum Message {
    /// All objects of a kind follow, up to `Listed`.
    Listing(Kind),
    Listed(Kind),
    Object {
        kind: Kind,
        object: Object,
        deleted: bool,
    },
    Behind {
        kind: Kind,
        expired: bool,
        why: String,
    },
    CaughtUp(Kind),
    Usage(Result<Usage, Failure>),
    Lease(Holder),
    Replied(Binding, Reply),
    Requested(Request, Result<(), Failure>),
    Recorded(Result<(), Failure>),
    Warning(String),
    Fatal(Error),
}

#[derive(Clone)]
struct Sender(mpsc::Sender<Message>);

impl Sender {
    /// Once nobody listens, the runtime is about to end the task.
    async fn send(&self, message: Message) {
        let _ = self.0.send(message).await;
    }
}

fn runtime() -> Result<Runtime, Error> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    runtime.map_err(|error| Error::run(format!("cannot start a thread: {error}"), "raise the limits of the process"))
}

fn connect<'a>(
    runtime: &'a Runtime,
    access: &Access,
    settings: Settings,
    log: &'a dyn Log,
) -> Result<Driver<'a>, Error> {
    let (client, server) =
        runtime.block_on(Client::connect(access.kubeconfig.as_deref(), access.context.as_deref()))?;
    log.note(format!(
        "placing the pods of scheduler `{}` at {server} with policy `{}`",
        settings.name, settings.policy
    ));
    let (sender, receiver) = mpsc::channel(BACKLOG);
    let sender = Sender(sender);
    for &kind in Kind::ALL {
        runtime.spawn(watch::watch(kind, client.clone(), sender.clone()));
    }
    runtime.spawn(usage::poll(client.clone(), sender.clone()));
    Ok(Driver::new(runtime, client, (sender, receiver), settings.name.clone(), Scheduler::new(settings), log))
}

/// Decides once on the pods that are pending now, and writes nothing to the cluster.
pub fn dry_run(access: &Access, settings: Settings, log: &dyn Log) -> Result<Vec<Verdict>, Error> {
    let runtime = runtime()?;
    let verdicts = connect(&runtime, access, settings, log).and_then(Driver::decide_once);
    runtime.shutdown_background();
    verdicts
}

/// Binds pods until it is stopped; with a `lease`, a namespace and a name, only while it holds that.
pub fn serve(
    access: &Access,
    settings: Settings,
    lease: Option<(&str, &str)>,
    listen: SocketAddr,
    stop: &Stop,
    log: &dyn Log,
) -> Result<(), Error> {
    let runtime = runtime()?;
    let served = connect(&runtime, access, settings, log).and_then(|mut driver| {
        let taken =
            |error| Error::run(format!("cannot listen on {listen}: {error}"), "give another address with --listen");
        let listener = runtime.block_on(tokio::net::TcpListener::bind(listen)).map_err(taken)?;
        log.note(format!("health and metrics are at http://{}", listener.local_addr().map_err(taken)?));
        let lease = lease.map(|(namespace, name)| Lease::new(driver.client.clone(), namespace, name));
        let contender = lease.clone().map(|lease| runtime.spawn(lease.contend(driver.sender.clone())));
        driver.elected = lease.is_some();
        let health = Arc::new(Mutex::new(driver.health()));
        runtime.spawn(endpoints::serve(listener, Arc::clone(&health)));
        let served = driver.serve(stop, &health);
        contender.inspect(|contender| contender.abort());
        // With a binding still under way, the next leader has to wait for the lease to run out.
        if let Some(lease) = lease.filter(|_| driver.drain()) {
            runtime.block_on(lease.release());
        }
        served
    });
    runtime.shutdown_background();
    served
}
