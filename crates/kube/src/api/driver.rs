//! The scheduler's own thread: takes in messages, lets it decide, and sends what it has decided.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use loadloom_live::{Error, Stop};
use tokio::runtime::Runtime;
use tokio::sync::mpsc::Receiver;

use super::client::Client;
use super::endpoints::{Counts, Health};
use super::lease::Holder;
use super::{BACKLOG, Log, Message, Sender, writes};
use crate::{Reply, Scheduler, Usage, Verdict};

/// The longest wait for a message.
const TICK: Duration = Duration::from_millis(100);

/// The most bindings under way, and the most notes.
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
    /// Whether the watch of nodes, and of pods, is up to date.
    in_sync: [bool; 2],
    /// Whether the metrics API answers, once that is known.
    measured: Option<bool>,
    /// Measurements that wait until the nodes and pods that they are of have been listed.
    usage: Option<Usage>,
    /// Whether it binds only while it leads, and from when to when it does.
    pub(super) elected: bool,
    term: Option<(Instant, Instant)>,
    rival: String,
    bindings: usize,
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
        self.in_sync == [true; 2] && self.measured.is_some()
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
        while self.notes < NOTES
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
            Message::Node { node, deleted: true } => self.scheduler.remove_node(&node.name),
            Message::Node { node, .. } => {
                let describe = |fault| format!("node `{}`: ignored an annotation: {fault}", node.name);
                let faults: Vec<_> = node.faults.iter().map(describe).collect();
                if self.scheduler.put_node(*node) {
                    faults.into_iter().for_each(|fault| self.log.warn(fault));
                }
            }
            Message::Pod { pod, deleted: true } => self.scheduler.remove_pod(&pod),
            Message::Pod { pod, .. } => self.scheduler.put_pod(*pod),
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
