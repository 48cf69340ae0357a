//! Starts a task's shell. `std::process` would sort the whole environment anew each time, which shows with short tasks.

use std::ffi::{CString, NulError};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;

use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{SigSet, Signal};
use rustix::process::Pid;

use super::line::Job;

pub(super) struct Shell {
    /// This process's, as `NAME=value`.
    environment: Vec<CString>,
    attributes: PosixSpawnAttr,
    no_input: File,
}

fn variable(name: &[u8], value: &[u8]) -> Result<CString, NulError> {
    CString::new([name, b"=", value].concat())
}

impl Shell {
    pub(super) fn new() -> io::Result<Self> {
        let environment = std::env::vars_os().map(|(name, value)| variable(name.as_bytes(), value.as_bytes()));
        // It gets a process group of its own, and not the ignored SIGPIPE that Rust's programs have.
        let mut attributes = PosixSpawnAttr::init()?;
        attributes.set_sigdefault(&SigSet::from(Signal::SIGPIPE))?;
        attributes.set_flags(PosixSpawnFlags::POSIX_SPAWN_SETPGROUP | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF)?;
        Ok(Self { environment: environment.collect::<Result<_, _>>()?, attributes, no_input: File::open("/dev/null")? })
    }

    pub(super) fn start(&self, job: &Job, [out, err]: &[File; 2]) -> io::Result<Pid> {
        let own = job.variables.iter().map(|(name, value)| variable(name.as_bytes(), value.as_bytes()));
        let own = own.collect::<Result<Vec<_>, _>>()?;
        let is_replaced = |entry: &CString| {
            let name = entry.as_bytes().split(|&byte| byte == b'=').next();
            job.variables.iter().any(|(replaced, _)| name == Some(replaced.as_bytes()))
        };
        let environment: Vec<_> = self.environment.iter().filter(|entry| !is_replaced(entry)).chain(&own).collect();
        let mut actions = PosixSpawnFileActions::init()?;
        [&self.no_input, out, err]
            .into_iter()
            .zip(0..)
            .try_for_each(|(file, to)| actions.add_dup2(file.as_raw_fd(), to))?;
        let arguments = [c"/bin/sh", c"-c", c"--", &CString::new(job.command.as_str())?];
        let shell = posix_spawn(arguments[0], &actions, &self.attributes, &arguments, &environment)?;
        Pid::from_raw(shell.as_raw()).ok_or_else(|| io::ErrorKind::InvalidData.into())
    }
}
