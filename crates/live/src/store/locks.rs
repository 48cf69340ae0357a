//! The two locks of a state folder. The kernel frees both, however their holders die.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, fcntl_lock, flock};
use rustix::io::{Errno, FdFlags, fcntl_setfd};

use rustix::process::{Flock, FlockType, fcntl_getlk};

use crate::Error;

/// How long to wait for an earlier controller's processes before saying so.
const QUIET_WAIT: Duration = Duration::from_secs(3);

const CONTROLLER: &str = "controller.lock";

/// The process id of the controller that uses the state in `folder`, or 0 if that is on another host. It must not be
/// this process, whose lock would go with the file that is opened here.
pub fn controller_of(folder: &Path) -> Option<u32> {
    let holder = fcntl_getlk(File::open(folder.join(CONTROLLER)).ok()?, &Flock::from(FlockType::WriteLock)).ok()??;
    Some(holder.pid.map_or(0, |pid| pid.as_raw_nonzero().get().max(0) as u32))
}

pub(super) struct Locks {
    /// Held by the controller alone.
    _controller: File,
    /// Inherited by every process that the controller starts, so it is free only when the last of them is gone.
    _processes: File,
}

impl Locks {
    pub(super) fn take(folder: &Path, warn: &dyn Fn(String)) -> Result<Self, Error> {
        let open = |name| {
            let file = File::options().append(true).create(true).open(folder.join(name));
            file.map_err(|error| Error::unwritable(&folder.join(name), error))
        };
        let unlockable = |error: Errno| {
            let cause = format!("{}: cannot lock it: {error}", folder.display());
            Error::input(cause, "give --state a folder on a file system that has locks")
        };
        let (controller, processes) = (open(CONTROLLER)?, open("processes.lock")?);
        match fcntl_lock(&controller, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::AGAIN | Errno::ACCESS) => {
                let cause = format!("{}: another `loadloom run` is using this state", folder.display());
                return Err(Error::input(cause, "wait for it to end, or give --state another folder"));
            }
            locked => locked.map_err(unlockable)?,
        }
        let mut silent_until = Some(Instant::now() + QUIET_WAIT);
        while let Err(error) = flock(&processes, FlockOperation::NonBlockingLockExclusive) {
            if error != Errno::AGAIN {
                return Err(unlockable(error));
            }
            if silent_until.take_if(|until| Instant::now() > *until).is_some() {
                let lock = folder.join("processes.lock");
                warn(format!("waiting for processes of an earlier run to end; `fuser {}` lists them", lock.display()));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        fcntl_setfd(&processes, FdFlags::empty()).map_err(unlockable)?;
        Ok(Self { _controller: controller, _processes: processes })
    }
}
