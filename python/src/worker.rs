//! Work without the GIL that Ctrl-C can still end, and the way of errors and warnings to Python.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use loadloom::cli::embed;
use loadloom::{Error, ErrorKind};
use pyo3::prelude::*;

pyo3::import_exception!(loadloom._errors, InputError);
pyo3::import_exception!(loadloom._errors, RunError);

/// How often a thread that waits lets Python handle signals.
const POLL: Duration = Duration::from_millis(50);

pub(crate) fn raised(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::Input => InputError::new_err(error.to_string()),
        _ => RunError::new_err(error.to_string()),
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The wish that a call's work should end, with the exception that is behind it.
#[derive(Clone, Default)]
pub(crate) struct Halt(Arc<(AtomicBool, Mutex<Option<PyErr>>)>);

impl Halt {
    pub(crate) fn set(&self) {
        self.0.0.store(true, Ordering::Relaxed);
    }

    /// The first exception is the one that is kept.
    pub(crate) fn raise(&self, error: PyErr) {
        locked(&self.0.1).get_or_insert(error);
        self.set();
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.0.load(Ordering::Relaxed)
    }

    /// The exception if there was one, or else `result`.
    pub(crate) fn or<T>(&self, result: PyResult<T>) -> PyResult<T> {
        locked(&self.0.1).take().map_or(result, Err)
    }
}

/// Waits for a message without the GIL.
pub(crate) fn receive<T: Send>(py: Python<'_>, from: &Mutex<Receiver<T>>) -> PyResult<T> {
    loop {
        match py.detach(|| locked(from).recv_timeout(POLL)) {
            Ok(message) => return Ok(message),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(RunError::new_err("the run ended without a result, which is a bug in Loadloom"));
            }
        }
    }
}

/// Gives the warnings to Python's `warnings`, and then the result to the caller.
pub(crate) fn deliver<T>(py: Python<'_>, (result, warnings): (Result<T, Error>, Vec<String>)) -> PyResult<T> {
    for warning in warnings {
        py.import("loadloom._errors")?.call_method1("warn", (warning,))?;
    }
    result.map_err(raised)
}

/// Runs `job` on other threads, while this one sees to signals. After Ctrl-C it returns at once, and the job unwinds
/// when it next reports progress.
pub(crate) fn apart<T: Send + 'static>(
    py: Python<'_>,
    threads: Option<usize>,
    halt: &Halt,
    job: impl FnOnce(embed::Progress<'_>) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let ((sender, receiver), halted) = (mpsc::channel(), halt.clone());
    std::thread::Builder::new().spawn(move || {
        let progress = |_| {
            if halted.is_set() {
                std::panic::resume_unwind(Box::new(()));
            }
        };
        let done = embed::on_threads(threads, || Ok(embed::with_warnings(|| job(&progress))));
        let _ = sender.send(done.unwrap_or_else(|error| (Err(error), Vec::new())));
    })?;
    let received = receive(py, &Mutex::new(receiver)).inspect_err(|_| halt.set());
    deliver(py, halt.or(received)?)
}
