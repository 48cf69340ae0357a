//! The state of a run, as a Python policy sees it.

use loadloom::Prefer;
use pyo3::prelude::*;

use crate::machines::{Machine, Machines};
use crate::scope::{RunId, word};
use crate::task::Task;

/// The state of the run, read-only.
#[pyclass(module = "loadloom", frozen)]
pub(crate) struct View {
    pub(crate) run: RunId,
    #[pyo3(get)]
    pub(crate) machines: Py<Machines>,
}

#[pymethods]
impl View {
    #[getter]
    fn now(&self) -> PyResult<f64> {
        self.run.look(|view| view.now())
    }

    #[getter]
    fn rng(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.machines.get().rng(py)
    }

    #[pyo3(signature = (task, prefer = "fastest"))]
    fn place(&self, task: &Task, prefer: &str) -> PyResult<Option<Placement>> {
        let choices = [("fastest", Prefer::Fastest), ("first", Prefer::First), ("tightest", Prefer::Tightest)];
        let (task, prefer) = (task.current_id()?, word(prefer, &choices)?);
        self.run.look(|view| view.place(task, prefer).map(|place| Placement { run: self.run, place }))
    }
}

/// Where a task runs: one machine, or several for a task that spans machines.
#[pyclass(module = "loadloom", frozen, eq)]
#[derive(PartialEq)]
pub(crate) struct Placement {
    pub(crate) run: RunId,
    pub(crate) place: loadloom::Placement,
}

#[pymethods]
impl Placement {
    #[getter]
    fn machines(&self) -> Vec<Machine> {
        self.place.machines().map(|id| Machine { run: self.run, id }).collect()
    }

    #[getter]
    fn shares(&self) -> Vec<f64> {
        self.place.shares().map(|(_, share)| share).collect()
    }

    fn __repr__(&self) -> String {
        format!("<Placement on the machines at {:?}>", self.place.machines().map(|id| id.index()).collect::<Vec<_>>())
    }
}
