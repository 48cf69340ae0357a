//! The wish to stop a run.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// Says whether the program that hosts a run wants it stopped.
pub type Interrupted = Arc<dyn Fn() -> bool + Send + Sync>;

/// Leaves the terminal's session, so that this process outlives it.
pub fn leave_terminal() -> io::Result<()> {
    Ok(rustix::process::setsid().map(drop)?)
}

/// Holds back Ctrl-C and SIGTERM until the tasks have been ended.
#[derive(Default)]
pub struct Stop {
    /// The signal that came, or 0.
    signal: Arc<AtomicUsize>,
    released: Arc<AtomicBool>,
    host: Option<Interrupted>,
}

impl Stop {
    /// Begins to catch the signals.
    pub fn on_signals() -> io::Result<Self> {
        let stop = Self::default();
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&stop.released))?;
            flag::register_usize(signal, Arc::clone(&stop.signal), signal as usize)?;
        }
        Ok(stop)
    }

    /// Leaves the signals to the program that hosts the run, and asks that.
    pub fn hosted(interrupted: Interrupted) -> Self {
        Self { host: Some(interrupted), ..Self::default() }
    }

    /// Whether one has come.
    pub fn is_wanted(&self) -> bool {
        if self.host.as_ref().is_some_and(|interrupted| interrupted()) {
            self.signal.store(SIGINT as usize, Ordering::Relaxed);
        }
        self.signal.load(Ordering::Relaxed) != 0
    }

    /// Lets the signals end the process again, and at once if one has come. That is how a calling shell learns of it.
    pub fn release(self) {
        self.released.store(true, Ordering::SeqCst);
        if self.host.is_none() && self.is_wanted() {
            let _ = low_level::emulate_default_handler(self.signal.load(Ordering::Relaxed) as i32);
        }
    }
}
