//! Work without the GIL that Ctrl-C can still end, and the way of errors and warnings to Python.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use loadloom::{Error, ErrorKind, on_threads};
use loadloom_sim::Progress;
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
    fn set(&self) {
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

/// A result, with the warnings that go with it.
pub(crate) type Warned<T> = Result<(T, Vec<String>), Error>;

/// Gives the warnings to Python's `warnings`, and then the result to the caller.
pub(crate) fn deliver<T>(py: Python<'_>, result: Warned<T>) -> PyResult<T> {
    let (value, warnings) = result.map_err(raised)?;
    for warning in warnings {
        py.import("loadloom._errors")?.call_method1("warn", (loadloom_report::escape_controls(&warning),))?;
    }
    Ok(value)
}

/// Runs `job` on other threads, while this one sees to signals. After Ctrl-C it returns at once, and the job is cancelled
/// when it next reports progress.
pub(crate) fn run_without_gil<T: Send + 'static>(
    py: Python<'_>,
    threads: Option<usize>,
    halt: &Halt,
    job: impl FnOnce(Progress<'_>) -> Warned<T> + Send + 'static,
) -> PyResult<T> {
    let ((sender, receiver), halted) = (mpsc::channel(), halt.clone());
    std::thread::Builder::new().spawn(move || {
        let progress = |_| if halted.is_set() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let _ = sender.send(on_threads(threads, || job(&progress)));
    })?;
    let receiver = Mutex::new(receiver);
    loop {
        match py.detach(|| locked(&receiver).recv_timeout(POLL)) {
            Ok(result) => return deliver(py, halt.or(Ok(result))?),
            Err(RecvTimeoutError::Timeout) => py.check_signals().inspect_err(|_| halt.set())?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(RunError::new_err("the run ended without a result, which is a bug in Loadloom"));
            }
        }
    }
}
