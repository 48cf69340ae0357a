//! The line between the controller and one of its keepers: a socket pair, with a line of JSON for each message.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Ending, Pause, Usage};

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Run(Job),
    /// Ends the present job, if there still is one.
    Cancel,
    /// Kills it at once, for its memory.
    Evict,
    /// Stops its processes, until the next order.
    Suspend,
    Resume,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) command: String,
    pub(super) variables: Vec<(String, String)>,
    pub(super) output: [OsString; 2],
    pub(super) time_limit: Option<f64>,
    pub(super) memory_limit: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    /// The job's present demand for cores, memory and I/O.
    Using([f64; 3]),
    /// With `spent`, the keeper can measure no other job.
    Ended { ending: Ending, usage: Usage, pauses: Vec<Pause>, spent: bool },
    /// An output file could not be made, for this reason.
    Unwritable(OsString, String),
}

pub(super) struct Line {
    pub(super) socket: UnixStream,
    unread: Vec<u8>,
}

impl Line {
    pub(super) fn new(socket: UnixStream) -> Self {
        Self { socket, unread: Vec::new() }
    }

    pub(super) fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(message)?;
        bytes.push(b'\n');
        self.socket.write_all(&bytes)
    }

    /// Reads once. Returns false if the other end is gone.
    pub(super) fn fill(&mut self) -> bool {
        let mut buffer = [0; 4096];
        match self.socket.read(&mut buffer) {
            Ok(count) => {
                self.unread.extend(&buffer[..count]);
                count > 0
            }
            Err(error) => error.kind() == io::ErrorKind::Interrupted,
        }
    }

    pub(super) fn has_message(&self) -> bool {
        self.unread.contains(&b'\n')
    }

    /// The next whole message that has been read.
    pub(super) fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') else { return Ok(None) };
        let message = serde_json::from_slice(&self.unread[..end])?;
        self.unread.drain(..=end);
        Ok(Some(message))
    }
}

/// Waits until one of the sockets can be read, a signal comes or the time is up, and says which can.
pub(super) fn readable<'a>(sockets: impl IntoIterator<Item = &'a UnixStream>, timeout: Duration) -> Vec<bool> {
    let mut watched: Vec<_> = sockets.into_iter().map(|socket| PollFd::new(socket, PollFlags::IN)).collect();
    // After an error none is marked, and the caller comes round again.
    let _ = poll(&mut watched, Timespec::try_from(timeout).ok().as_ref());
    watched.iter().map(|socket| !socket.revents().is_empty()).collect()
}
