//! The hosts, as a Python policy sees them.

use loadloom::{HostId, HostView};
use pyo3::prelude::*;

use crate::machines::{Machine, machine_id};
use crate::scope::{self, RunId, resource_named, spelled};

/// What is known of a host.
#[pyclass(module = "loadloom", frozen, eq, ord, hash)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Host {
    pub(crate) run: RunId,
    pub(crate) id: HostId,
}

impl Host {
    fn look<T>(&self, look: impl FnOnce(HostView<'_>) -> T) -> PyResult<T> {
        self.run.look(|view| look(view.host(self.id)))
    }

    /// Its id, if it is of the run that is being decided on.
    pub(crate) fn current_id(&self) -> PyResult<HostId> {
        scope::current(|run, _| self.run.is(run)).map(|()| self.id)
    }
}

#[pymethods]
impl Host {
    #[getter]
    fn index(&self) -> usize {
        self.id.index()
    }

    #[getter]
    fn name(&self) -> PyResult<String> {
        self.look(|host| host.name().to_owned())
    }

    #[getter]
    fn speeds(&self) -> PyResult<Vec<f64>> {
        self.look(|host| host.speeds())
    }

    #[getter]
    fn level(&self) -> PyResult<usize> {
        self.look(|host| host.level())
    }

    #[getter]
    fn power(&self) -> PyResult<String> {
        self.look(|host| spelled(host.power()))
    }

    #[getter]
    fn vms(&self) -> PyResult<Vec<Machine>> {
        self.look(|host| host.vms().map(|vm| Machine { run: self.run, id: vm.id() }).collect())
    }

    #[getter]
    fn is_empty(&self) -> PyResult<bool> {
        self.look(|host| host.is_empty())
    }

    #[getter]
    fn load(&self) -> PyResult<f64> {
        self.look(|host| host.load())
    }

    fn capacity(&self, resource: &str) -> PyResult<f64> {
        resource_named(resource).and_then(|resource| self.look(|host| host.capacity(resource)))
    }

    fn watts(&self, used: f64) -> PyResult<Option<f64>> {
        self.look(|host| host.watts(used))
    }

    fn can_take(&self, vm: &Bound<'_, PyAny>) -> PyResult<bool> {
        machine_id(vm).and_then(|vm| self.look(|host| host.can_take(vm)))
    }

    fn __repr__(&self) -> String {
        self.name().map_or_else(|_| format!("<Host at index {}>", self.index()), |name| format!("<Host {name}>"))
    }
}
