//! The scheduler's own thread: takes in messages, lets it decide, and sends what it has decided.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use loadloom_formats::kubernetes::{Kind, Object};
use loadloom_live::{Error, Stop};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::Receiver;

use super::client::Client;
use super::endpoints::{Counts, Health};
use super::lease::Holder;
use super::{BACKLOG, Log, Message, Sender, writes};
use crate::{Reply, Request, Scheduler, Usage, Verdict};

/// The longest wait for a message.
const TICK: Duration = Duration::from_millis(100);

/// The most bindings and other requests under way, and the most notes. While bindings wait, notes go one at a time.
const BINDINGS: usize = 32;
const NOTES: usize = 8;

/// How long a new leader waits for the watch to show the last bindings of the old one.
const HANDOVER: Duration = Duration::from_secs(1);

/// How long the requests under way get at the end.
const FAREWELL: Duration = Duration::from_secs(3);

/// The least time between two warnings about requests that keep failing.
const WARNING_PAUSE: Duration = Duration::from_secs(10);

pub(super) struct Driver<'a> {
    runtime: &'a Runtime,
    pub(super) client: Client,
    pub(super) sender: Sender,
    receiver: Receiver<Message>,
    log: &'a dyn Log,
    name: String,
    scheduler: Scheduler,
    /// The start, in seconds since 1970 and on a clock that never goes back.
    began: (f64, Instant),
    /// By kind: whether its watch is up to date.
    in_sync: [bool; Kind::ALL.len()],
    /// Whether the metrics API answers, once that is known.
    measured: Option<bool>,
    /// Measurements that wait until the nodes and pods that they are of have been listed.
    usage: Option<Usage>,
    /// Whether it binds only while it leads, and from when to when it does.
    pub(super) elected: bool,
    term: Option<(Instant, Instant)>,
    rival: String,
    bindings: usize,
    /// Keeps the other requests to as many at once.
    slots: Arc<Semaphore>,
    notes: usize,
    counts: Counts,
    warned: Option<Instant>,
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        runtime: &'a Runtime,
        client: Client,
        (sender, receiver): (Sender, Receiver<Message>),
        name: String,
        scheduler: Scheduler,
        log: &'a dyn Log,
    ) -> Self {
        let began = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(), Instant::now());
        let (in_sync, measured, elected, term, rival, bindings, notes, counts, warned) = Default::default();
        Self {
            runtime,
            client,
            sender,
            receiver,
            log,
            name,
            scheduler,
            began,
            in_sync,
            measured,
            usage: None,
            slots: Arc::new(Semaphore::new(BINDINGS)),
            elected,
            term,
            rival,
            bindings,
            notes,
            counts,
            warned,
        }
    }

    fn is_in_sync(&self) -> bool {
        !self.in_sync.contains(&false) && self.measured.is_some()
    }

    fn leads(&self) -> bool {
        !self.elected || self.term.is_some_and(|(from, until)| (from..until).contains(&Instant::now()))
    }

    pub(super) fn health(&self) -> Health {
        let (in_sync, leads, gauges) = (self.is_in_sync(), self.leads(), self.scheduler.gauges());
        Health { at: Instant::now(), in_sync, leads, counts: self.counts, gauges }
    }

    pub(super) fn decide_once(mut self) -> Result<Vec<Verdict>, Error> {
        while !self.is_in_sync() {
            self.listen()?;
        }
        self.scheduler.round()?;
        Ok(self.scheduler.verdicts())
    }

    pub(super) fn serve(&mut self, stop: &Stop, health: &Mutex<Health>) -> Result<(), Error> {
        let mut shown = Instant::now();
        while !stop.is_wanted() {
            self.listen()?;
            if self.is_in_sync() && self.leads() {
                self.scheduler.round()?;
                self.send();
            }
            // By the time that it may write again, what it has decided may be wrong.
            while let Some(request) = self.scheduler.next_request() {
                self.scheduler.fail_request(&request, "the scheduler had to pause");
            }
            if shown.elapsed() >= TICK {
                shown = Instant::now();
                *health.lock().unwrap_or_else(PoisonError::into_inner) = self.health();
            }
        }
        Ok(())
    }

    /// Waits a little for the requests under way. Returns whether no binding is left.
    pub(super) fn drain(&mut self) -> bool {
        let began = Instant::now();
        while self.bindings + self.notes > 0 && began.elapsed() < FAREWELL && self.listen().is_ok() {}
        self.bindings == 0
    }

    /// Waits for a message, and takes it in with all others that are there.
    fn listen(&mut self) -> Result<(), Error> {
        let mut messages = Vec::new();
        let _ = self
            .runtime
            .block_on(async { tokio::time::timeout(TICK, self.receiver.recv_many(&mut messages, BACKLOG)).await });
        self.scheduler.advance(self.began.0 + self.began.1.elapsed().as_secs_f64());
        messages.into_iter().try_for_each(|message| self.take_in(message))
    }

    fn send(&mut self) {
        // The round may have taken long, so the lease is looked at again.
        while self.bindings < BINDINGS
            && self.leads()
            && let Some(binding) = self.scheduler.next_binding()
        {
            self.bindings += 1;
            let (client, sender) = (self.client.clone(), self.sender.clone());
            self.runtime.spawn(async move {
                let reply = writes::bind(&client, &binding).await;
                sender.send(Message::Replied(binding, reply)).await;
            });
        }
        while self.leads()
            && let Some(request) = self.scheduler.next_request()
        {
            self.bindings += 1;
            let (client, sender, slots) = (self.client.clone(), self.sender.clone(), Arc::clone(&self.slots));
            self.runtime.spawn(async move {
                let _slot = slots.acquire().await;
                let result = writes::carry_out(&client, &request).await;
                sender.send(Message::Requested(request, result)).await;
            });
        }
        while self.notes < if self.scheduler.has_bindings() { 1 } else { NOTES }
            && let Some(note) = self.scheduler.next_note()
        {
            self.notes += 1;
            let (client, sender, name) = (self.client.clone(), self.sender.clone(), self.name.clone());
            self.runtime.spawn(async move {
                sender.send(Message::Recorded(writes::record(&client, &name, &note).await)).await
            });
        }
    }

    fn warn_rarely(&mut self, text: String) {
        if self.warned.is_none_or(|last| last.elapsed() >= WARNING_PAUSE) {
            self.warned = Some(Instant::now());
            self.log.warn(text);
        }
    }

    fn take_in(&mut self, message: Message) -> Result<(), Error> {
        let was_in_sync = self.is_in_sync();
        match message {
            Message::Listing(kind) => self.scheduler.begin_listing(kind),
            Message::Listed(kind) => {
                self.scheduler.end_listing(kind);
                self.in_sync[kind as usize] = true;
            }
            Message::CaughtUp(kind) => self.in_sync[kind as usize] = true,
            Message::Behind { kind, expired, why } => {
                self.counts.expired += usize::from(expired);
                match std::mem::take(&mut self.in_sync[kind as usize]) || expired {
                    true => self.log.warn(why),
                    false => self.warn_rarely(why),
                }
            }
            Message::Object { kind, object, deleted } => self.take_object(kind, object, deleted),
            Message::Usage(usage) => {
                if self.measured.replace(usage.is_ok()) != Some(usage.is_ok()) {
                    self.log.note(match &usage {
                        Ok(_) => "loads come from the metrics API".to_owned(),
                        Err(failure) => format!(
                            "loads come from requests, for lack of the metrics API ({})",
                            failure.to_string().trim()
                        ),
                    });
                }
                self.usage = Some(usage.unwrap_or_default());
            }
            Message::Lease(holder) => self.follow_lease(holder),
            Message::Replied(binding, reply) => {
                self.bindings -= 1;
                if let Reply::Refused(why) | Reply::Unsure(why) = &reply {
                    self.counts.failed += 1;
                    self.warn_rarely(format!("cannot bind `{}`: {why}", binding.id));
                } else {
                    self.counts.bound += 1;
                }
                self.scheduler.settle(&binding, reply);
            }
            Message::Requested(request, result) => {
                self.bindings -= 1;
                match result {
                    Ok(()) => self.counts.evicted += usize::from(matches!(request, Request::Evict { .. })),
                    Err(failure) => {
                        self.warn_rarely(format!("cannot evict a pod or choose a volume: {failure}"));
                        self.scheduler.fail_request(&request, &failure.to_string());
                    }
                }
            }
            Message::Recorded(result) => {
                self.notes -= 1;
                // The pod has gone or changed in the meantime.
                if let Some(failure) = result.err().filter(|failure| !matches!(failure.status, Some(404 | 409))) {
                    self.warn_rarely(format!("cannot write an event or a condition: {failure}"));
                }
            }
            Message::Warning(text) => self.warn_rarely(text),
            Message::Fatal(error) => return Err(error),
        }
        if self.is_in_sync()
            && let Some(usage) = self.usage.take()
        {
            self.scheduler.put_usage(&usage);
        }
        if self.is_in_sync() && !was_in_sync {
            self.log.note("in sync with the API server".to_owned());
        }
        Ok(())
    }

    fn take_object(&mut self, kind: Kind, object: Object, deleted: bool) {
        match object {
            Object::Node(node) if deleted => self.scheduler.remove_node(&node.name),
            Object::Node(node) => {
                let describe = |fault| format!("node `{}`: ignored an annotation: {fault}", node.name);
                let faults: Vec<_> = node.faults.iter().map(describe).collect();
                if self.scheduler.put_node(*node) {
                    faults.into_iter().for_each(|fault| self.log.warn(fault));
                }
            }
            Object::Pod(pod) if deleted => self.scheduler.remove_pod(&pod),
            Object::Pod(pod) => self.scheduler.put_pod(*pod),
            Object::Other(other) if deleted => {
                let gone = other.id();
                self.scheduler.keep_others(kind, |id| id != gone);
            }
            Object::Other(other) => self.scheduler.put_other(kind, *other),
        }
    }

    fn follow_lease(&mut self, holder: Holder) {
        match holder {
            Holder::Us { until, taken } => {
                let from = self.term.filter(|_| !taken).map(|(from, _)| from).unwrap_or_else(|| {
                    self.log.note("this instance leads".to_owned());
                    Instant::now() + HANDOVER
                });
                (self.term, self.rival) = (Some((from, until)), String::new());
            }
            Holder::Other(rival) => {
                if rival != self.rival {
                    self.log.note(format!("standing by while `{rival}` leads"));
                }
                (self.term, self.rival) = (None, rival);
            }
        }
    }
}
