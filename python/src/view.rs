//! The state of a run, as a Python policy sees it.

use loadloom::{Fork, Prefer};
use loadloom_sim::Options;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::hosts::Host;
use crate::machines::{Machine, Machines};
use crate::policy::PythonPolicy;
use crate::scope::{RunId, word};
use crate::task::Task;
use crate::worker::{Halt, raised};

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
    fn preemption(&self) -> PyResult<&'static str> {
        self.run.look(|view| view.preemption().as_str())
    }

    #[getter]
    fn resume_cost(&self) -> PyResult<f64> {
        self.run.look(|view| view.resume_cost())
    }

    #[getter]
    fn rng(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.machines.get().rng(py)
    }

    #[getter]
    fn tasks(&self) -> PyResult<Vec<Task>> {
        self.run.look(|view| view.tasks().map(|task| Task { run: self.run, id: task.id() }).collect())
    }

    #[getter]
    fn hosts(&self) -> PyResult<Vec<Host>> {
        self.run.look(|view| view.hosts().map(|host| Host { run: self.run, id: host.id() }).collect())
    }

    #[getter]
    fn for_rent(&self) -> PyResult<Vec<Machine>> {
        self.run.look(|view| view.for_rent().map(|machine| Machine { run: self.run, id: machine.id() }).collect())
    }

    #[getter]
    fn named_resources(&self) -> PyResult<Vec<String>> {
        self.run.look(|view| view.named_resources().map(|(_, name)| name.to_owned()).collect())
    }

    fn earliest_start(&self, task: &Task) -> PyResult<Option<(f64, Placement)>> {
        let task = task.current_id()?;
        self.run.look(|view| view.earliest_start(task).map(|(time, place)| (time, Placement { run: self.run, place })))
    }

    fn predict<'py>(&self, py: Python<'py>, policy: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
        let fork = self.run.look(|view| Fork::of(&view))?.map_err(raised)?;
        let prediction = match policy.extract::<&str>() {
            Ok(spec) => fork.run(spec).map_err(raised)?,
            Err(_) => {
                let own: PythonPolicy = py.import("loadloom._policy")?.call_method1("own", (policy,))?.extract()?;
                let halt = Halt::default();
                let played = fork.run_policy(own.build(&Options::default(), &halt).as_mut());
                halt.or(played.map_err(raised))?
            }
        };
        let all = PyDict::new(py);
        for &id in fork.tasks() {
            let Some(place) = prediction.placement(id) else { continue };
            let run = (prediction.start(id), prediction.finish(id), Placement { run: self.run, place });
            all.set_item(Task { run: self.run, id }, run)?;
        }
        Ok(all)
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
