//! Lends the engine's view to Python for the length of one call of a policy.
//!
//! Python may keep a task or a machine for as long as it likes, so these hold only ids. Each look goes through the view
//! that is lent to this thread at that moment, and is an error if there is none.

use std::sync::atomic::{AtomicU64, Ordering};

use loadloom::{Resource, View};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

#[derive(Clone, Copy)]
struct Loan<'a> {
    run: RunId,
    view: View<'a>,
}

scoped_tls_hkt::scoped_thread_local!(static LOAN: for<'a> Loan<'a>);

/// Tells the runs of a process apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RunId(u64);

/// Looks through the view of the run whose policy is being called.
pub(crate) fn current<T>(look: impl FnOnce(RunId, View<'_>) -> PyResult<T>) -> PyResult<T> {
    if !LOAN.is_set() {
        return Err(PyRuntimeError::new_err(
            "tasks, machines and decisions can be used only while the run calls its policy, and on that thread; \
             copy the values that you need later",
        ));
    }
    LOAN.with(|loan| look(loan.run, loan.view))
}

impl RunId {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn lend<T>(self, view: &View<'_>, call: impl FnOnce() -> T) -> T {
        LOAN.set(Loan { run: self, view: *view }, call)
    }

    /// Looks through this run's view.
    pub(crate) fn look<T>(self, look: impl FnOnce(View<'_>) -> T) -> PyResult<T> {
        current(|run, view| self.is(run).map(|()| look(view)))
    }

    pub(crate) fn is(self, other: Self) -> PyResult<()> {
        let cause = "this task or machine is from another run; give each run a new policy object, or pass the class";
        if self == other { Ok(()) } else { Err(PyRuntimeError::new_err(cause)) }
    }
}

/// The meaning of one of a few words.
pub(crate) fn word<T: Copy>(text: &str, words: &[(&str, T)]) -> PyResult<T> {
    words.iter().find(|(word, _)| *word == text).map(|&(_, meaning)| meaning).ok_or_else(|| {
        let words: Vec<_> = words.iter().map(|(word, _)| format!("'{word}'")).collect();
        PyValueError::new_err(format!("'{text}' is not a choice; write one of {}", words.join(", ")))
    })
}

/// A resource of the run whose policy is being called.
pub(crate) fn resource_named(name: &str) -> PyResult<Resource> {
    use Resource::{Cores, Gpus, Io, Memory};
    const ALWAYS: [(&str, Resource); 4] = [("cores", Cores), ("memory", Memory), ("io", Io), ("gpus", Gpus)];
    if let Some(&(_, resource)) = ALWAYS.iter().find(|(own, _)| *own == name) {
        return Ok(resource);
    }
    current(|_, view| {
        let named = view.named_resources().map(|(resource, name)| (name, resource));
        view.resource(name).map_or_else(|| word(name, &Vec::from_iter(ALWAYS.into_iter().chain(named))), Ok)
    })
}

/// A value of one of the library's plain enums, as Python spells it.
pub(crate) fn spelled(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}
