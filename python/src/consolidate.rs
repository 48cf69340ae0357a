//! The policy `consolidate` with parts that are Python functions. They get copies, which stay valid after the call.

use loadloom::{Consolidate, Policy};
use loadloom_core::{CURVE_POINTS, Power};
use loadloom_policies::PolicySpec;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::worker::{Halt, raised};

/// A VM at a round.
#[pyclass(module = "loadloom", frozen, get_all)]
#[derive(Clone)]
pub(crate) struct VmLoad {
    index: usize,
    demand: f64,
    capacity: f64,
    memory: f64,
    history: Vec<f64>,
}

impl VmLoad {
    fn of(vm: &loadloom::VmLoad<'_>) -> Self {
        let (demand, capacity, memory) = (vm.demand(), vm.capacity(), vm.memory());
        Self { index: vm.id().index(), demand, capacity, memory, history: vm.history().to_vec() }
    }
}

/// A host at a round.
#[pyclass(module = "loadloom", frozen)]
pub(crate) struct HostLoad {
    #[pyo3(get)]
    index: usize,
    #[pyo3(get)]
    demand: f64,
    #[pyo3(get)]
    capacity: f64,
    #[pyo3(get)]
    history: Vec<f64>,
    #[pyo3(get)]
    vms: Vec<VmLoad>,
    curve: [f64; CURVE_POINTS],
}

impl HostLoad {
    fn of(host: &loadloom::HostLoad<'_>) -> Self {
        let (demand, capacity, vms) = (host.demand(), host.capacity(), host.vms().iter().map(VmLoad::of).collect());
        let curve = std::array::from_fn(|point| host.watts(capacity * point as f64 / (CURVE_POINTS - 1) as f64));
        Self { index: host.id().index(), demand, capacity, history: host.history(), vms, curve }
    }
}

#[pymethods]
impl HostLoad {
    #[getter]
    fn utilisation(&self) -> f64 {
        self.demand / self.capacity
    }

    fn watts(&self, demand: f64) -> f64 {
        Power { curve: Some(self.curve), ..Power::default() }.watts(demand / self.capacity).unwrap_or(0.0)
    }
}

/// As `_consolidate.py` hands them over: the spec, and the functions that replace its parts.
#[derive(FromPyObject)]
pub(crate) struct Parts {
    spec: String,
    detect: Option<Py<PyAny>>,
    select: Option<Py<PyAny>>,
    place: Option<Py<PyAny>>,
}

/// The default after an exception, in this call or an earlier one.
fn guarded<T: Default>(halt: &Halt, call: impl FnOnce(Python<'_>) -> PyResult<T>) -> T {
    let result = (!halt.is_set()).then(|| Python::attach(call).map_err(|error| halt.raise(error)).ok());
    result.flatten().unwrap_or_default()
}

fn none_of(part: &str, answer: &Bound<'_, PyAny>, what: &str) -> PyErr {
    PyTypeError::new_err(format!("`{part}` returned {answer:?}; return one of the {what} that it was given"))
}

impl Parts {
    pub(crate) fn build(self, seed: u64, halt: &Halt) -> PyResult<Box<dyn Policy>> {
        let spec: PolicySpec = self.spec.parse().map_err(|error| raised(loadloom::Error::spec(error)))?;
        let mut policy = Consolidate::of(&spec, seed);
        if let Some((detect, halt)) = self.detect.zip(Some(halt.clone())) {
            policy =
                policy.detect(move |host| guarded(&halt, |py| detect.call1(py, (HostLoad::of(host),))?.is_truthy(py)));
        }
        if let Some((select, halt)) = self.select.zip(Some(halt.clone())) {
            policy = policy.select(move |vms| {
                guarded(&halt, |py| {
                    let answer = select.bind(py).call1((Vec::from_iter(vms.iter().map(VmLoad::of)),))?;
                    let position =
                        |vm: &Bound<'_, VmLoad>| vms.iter().position(|own| own.id().index() == vm.get().index);
                    answer.cast().ok().and_then(position).ok_or_else(|| none_of("select", &answer, "VMs"))
                })
            });
        }
        if let Some((place, halt)) = self.place.zip(Some(halt.clone())) {
            policy = policy.place(move |vm, hosts| {
                guarded(&halt, |py| {
                    let answer =
                        place.bind(py).call1((VmLoad::of(vm), Vec::from_iter(hosts.iter().map(HostLoad::of))))?;
                    let position =
                        |host: &Bound<'_, HostLoad>| hosts.iter().position(|own| own.id().index() == host.get().index);
                    let chosen =
                        || answer.cast().ok().and_then(position).ok_or_else(|| none_of("place", &answer, "hosts"));
                    (!answer.is_none()).then(chosen).transpose()
                })
            });
        }
        Ok(Box::new(policy))
    }
}
