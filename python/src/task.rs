//! A task, as a Python policy sees it.

use loadloom::{TaskId, TaskView};
use pyo3::prelude::*;

use crate::machines::{Machine, machine_id};
use crate::scope::{self, RunId, resource_named, spelled};
use crate::view::Placement;

/// What is known of a task.
#[pyclass(module = "loadloom", frozen, eq, ord, hash)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Task {
    pub(crate) run: RunId,
    pub(crate) id: TaskId,
}

impl Task {
    fn look<T>(&self, look: impl FnOnce(TaskView<'_>) -> T) -> PyResult<T> {
        self.run.look(|view| look(view.task(self.id)))
    }

    /// Its id, if it belongs to the run whose policy is being called.
    pub(crate) fn current_id(&self) -> PyResult<TaskId> {
        scope::current(|run, _| self.run.is(run)).map(|()| self.id)
    }

    fn others(&self, ids: impl Iterator<Item = TaskId>) -> Vec<Self> {
        ids.map(|id| Self { id, ..*self }).collect()
    }
}

#[pymethods]
impl Task {
    #[getter]
    fn index(&self) -> usize {
        self.id.index()
    }

    #[getter]
    fn name(&self) -> PyResult<String> {
        self.look(|task| task.name().to_owned())
    }

    #[getter]
    fn job(&self) -> PyResult<Option<String>> {
        self.look(|task| task.job().map(str::to_owned))
    }

    #[getter]
    fn kind(&self) -> PyResult<Option<String>> {
        self.look(|task| task.kind().map(str::to_owned))
    }

    #[getter]
    fn user(&self) -> PyResult<Option<String>> {
        self.look(|task| task.user().map(str::to_owned))
    }

    #[getter]
    fn submit(&self) -> PyResult<f64> {
        self.look(|task| task.submit())
    }

    #[getter]
    fn ready(&self) -> PyResult<Option<f64>> {
        self.look(|task| task.ready())
    }

    #[getter]
    fn start(&self) -> PyResult<Option<f64>> {
        self.look(|task| task.start())
    }

    #[getter]
    fn state(&self) -> PyResult<Option<String>> {
        self.look(|task| task.state().map(spelled))
    }

    #[getter]
    fn estimate(&self) -> PyResult<f64> {
        self.look(|task| task.estimate())
    }

    #[getter]
    fn work(&self) -> PyResult<Option<f64>> {
        self.look(|task| task.work())
    }

    #[getter]
    fn deadline(&self) -> PyResult<Option<f64>> {
        self.look(|task| task.deadline())
    }

    #[getter]
    fn priority(&self) -> PyResult<f64> {
        self.look(|task| task.priority())
    }

    #[getter]
    fn pinned(&self) -> PyResult<Option<Machine>> {
        self.look(|task| task.pinned().map(|id| Machine { run: self.run, id }))
    }

    #[getter]
    fn placement(&self) -> PyResult<Option<Placement>> {
        self.look(|task| task.placement().map(|place| Placement { run: self.run, place: place.into_owned() }))
    }

    #[getter]
    fn parents(&self) -> PyResult<Vec<Self>> {
        self.look(|task| self.others(task.parents()))
    }

    #[getter]
    fn children(&self) -> PyResult<Vec<Self>> {
        self.look(|task| self.others(task.children()))
    }

    #[getter]
    fn expected_end(&self) -> PyResult<Option<f64>> {
        self.look(|task| task.expected_end())
    }

    #[getter]
    fn estimate_left(&self) -> PyResult<f64> {
        self.look(|task| task.estimate_left())
    }

    #[getter]
    fn time_run(&self) -> PyResult<f64> {
        self.look(|task| task.time_run())
    }

    #[getter]
    fn preemptions(&self) -> PyResult<u32> {
        self.look(|task| task.preemptions())
    }

    #[getter]
    fn can_be_preempted(&self) -> PyResult<bool> {
        self.look(|task| task.can_be_preempted())
    }

    #[getter]
    fn suspended_on(&self) -> PyResult<Option<Placement>> {
        self.look(|task| task.suspended_on().map(|place| Placement { run: self.run, place: place.into_owned() }))
    }

    fn data_from(&self, parent: &Self) -> PyResult<Option<f64>> {
        parent.current_id().and_then(|parent| self.look(|task| task.data_from(parent)))
    }

    fn request(&self, resource: &str) -> PyResult<f64> {
        let resource = resource_named(resource)?;
        self.look(|task| task.request(resource))
    }

    fn used(&self, resource: &str) -> PyResult<Option<f64>> {
        let resource = resource_named(resource)?;
        self.look(|task| task.used(resource))
    }

    fn estimate_on(&self, machine: &Bound<'_, PyAny>) -> PyResult<f64> {
        let machine = machine_id(machine)?;
        self.look(|task| task.estimate_on(machine))
    }

    fn transfer_time(&self, machine: &Bound<'_, PyAny>) -> PyResult<f64> {
        let machine = machine_id(machine)?;
        self.look(|task| task.transfer_time(machine))
    }

    fn transfer_cost(&self, machine: &Bound<'_, PyAny>) -> PyResult<f64> {
        let machine = machine_id(machine)?;
        self.look(|task| task.transfer_cost(machine))
    }

    #[getter]
    fn budget(&self) -> PyResult<Option<f64>> {
        self.look(|task| task.budget())
    }

    #[getter]
    fn input_size(&self) -> PyResult<f64> {
        self.look(|task| task.input_size())
    }

    #[getter]
    fn input_site(&self) -> PyResult<Option<String>> {
        self.look(|task| task.input_site().map(str::to_owned))
    }

    fn __repr__(&self) -> String {
        self.name().map_or_else(|_| format!("<Task at index {}>", self.index()), |name| format!("<Task {name}>"))
    }
}
