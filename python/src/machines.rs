//! The machines, as a Python policy sees them: one by one, and all at once as NumPy arrays.

use loadloom::{MachineId, MachineView};
use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyByteArray};

use crate::hosts::Host;
use crate::scope::{self, RunId, resource_named, spelled};
use crate::task::Task;

/// The machine that `value` is, or is the index of.
pub(crate) fn machine_id(value: &Bound<'_, PyAny>) -> PyResult<MachineId> {
    if let Ok(machine) = value.cast::<Machine>() {
        return scope::current(|run, _| machine.get().run.is(run)).map(|()| machine.get().id);
    }
    let Some(index) = value.extract::<i64>().ok().filter(|_| !value.is_instance_of::<PyBool>()) else {
        return Err(PyTypeError::new_err(format!("{} is neither a machine nor the index of one", value.repr()?)));
    };
    scope::current(|_, view| at(index, view.machines().len()))
}

fn at(index: i64, count: usize) -> PyResult<MachineId> {
    usize::try_from(index).ok().filter(|&index| index < count).map(MachineId::from_index).ok_or_else(|| {
        PyIndexError::new_err(format!("there is no machine {index}: the indexes are 0 to {}", count - 1))
    })
}

/// What a NumPy array can hold.
pub(crate) trait Element: Copy {
    const DTYPE: &str;

    fn write(self, to: &mut [u8]);
}

macro_rules! elements {
    ($($type:ty, $dtype:literal, $bytes:expr;)*) => {$(
        impl Element for $type {
            const DTYPE: &str = $dtype;

            fn write(self, to: &mut [u8]) {
                to.copy_from_slice(&$bytes(self));
            }
        }
    )*};
}

elements! {
    f64, "d", f64::to_ne_bytes;
    f32, "f", f32::to_ne_bytes;
    i64, "i8", i64::to_ne_bytes;
    bool, "?", |value| [u8::from(value)];
}

/// A new, writable array. It is made through NumPy's Python API, which holds for every version of NumPy.
pub(crate) fn array<T: Element>(
    py: Python<'_>,
    values: impl ExactSizeIterator<Item = T>,
) -> PyResult<Bound<'_, PyAny>> {
    static FROM_BUFFER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let buffer = PyByteArray::new_with(py, values.len() * size_of::<T>(), |bytes| {
        values.zip(bytes.chunks_exact_mut(size_of::<T>())).for_each(|(value, to)| value.write(to));
        Ok(())
    })?;
    FROM_BUFFER.import(py, "numpy", "frombuffer")?.call1((buffer, T::DTYPE))
}

/// What is known of a machine.
#[pyclass(module = "loadloom", frozen, eq, ord, hash)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Machine {
    pub(crate) run: RunId,
    pub(crate) id: MachineId,
}

impl Machine {
    fn look<T>(&self, look: impl FnOnce(MachineView<'_>) -> T) -> PyResult<T> {
        self.run.look(|view| look(view.machine(self.id)))
    }
}

#[pymethods]
impl Machine {
    #[getter]
    fn index(&self) -> usize {
        self.id.index()
    }

    #[getter]
    fn name(&self) -> PyResult<String> {
        self.look(|machine| machine.name().to_owned())
    }

    #[getter]
    fn speed(&self) -> PyResult<f64> {
        self.look(|machine| machine.speed())
    }

    #[getter]
    fn sharing(&self) -> PyResult<String> {
        self.look(|machine| spelled(machine.sharing()))
    }

    #[getter]
    fn is_switchable(&self) -> PyResult<bool> {
        self.look(|machine| machine.is_switchable())
    }

    #[getter]
    fn is_up(&self) -> PyResult<bool> {
        self.look(|machine| machine.is_up())
    }

    #[getter]
    fn power(&self) -> PyResult<String> {
        self.look(|machine| spelled(machine.power()))
    }

    #[getter]
    fn running(&self) -> PyResult<usize> {
        self.look(|machine| machine.running())
    }

    #[getter]
    fn queued(&self) -> PyResult<usize> {
        self.look(|machine| machine.queued())
    }

    #[getter]
    fn connections(&self) -> PyResult<usize> {
        self.look(|machine| machine.connections())
    }

    #[getter]
    fn tasks(&self) -> PyResult<Vec<Task>> {
        self.look(|machine| machine.tasks().map(|task| Task { run: self.run, id: task.id() }).collect())
    }

    #[getter]
    fn host(&self) -> PyResult<Option<String>> {
        self.look(|machine| machine.host().map(str::to_owned))
    }

    #[getter]
    fn on_host(&self) -> PyResult<Option<Host>> {
        self.look(|machine| machine.host_id().map(|id| Host { run: self.run, id }))
    }

    #[getter]
    fn is_for_rent(&self) -> PyResult<bool> {
        self.look(|machine| machine.is_for_rent())
    }

    #[getter]
    fn can_be_rented(&self) -> PyResult<bool> {
        self.look(|machine| machine.can_be_rented())
    }

    #[getter]
    fn rented_since(&self) -> PyResult<Option<f64>> {
        self.look(|machine| machine.rented_since())
    }

    #[getter]
    fn paid_until(&self) -> PyResult<Option<f64>> {
        self.look(|machine| machine.paid_until())
    }

    #[getter]
    fn eviction_mtbf(&self) -> PyResult<Option<f64>> {
        self.look(|machine| machine.eviction_mtbf())
    }

    #[getter]
    fn eviction(&self) -> PyResult<Option<f64>> {
        self.look(|machine| machine.eviction())
    }

    #[getter]
    fn site(&self) -> PyResult<Option<String>> {
        self.look(|machine| machine.site().map(str::to_owned))
    }

    fn bill(&self, seconds: f64) -> PyResult<Option<f64>> {
        self.look(|machine| machine.bill(seconds))
    }

    fn electricity_price(&self, start: f64, end: f64) -> PyResult<Option<f64>> {
        self.look(|machine| machine.electricity_price(start, end))
    }

    fn carbon_intensity(&self, start: f64, end: f64) -> PyResult<Option<f64>> {
        self.look(|machine| machine.carbon_intensity(start, end))
    }

    #[getter]
    fn migrating_to(&self) -> PyResult<Option<Host>> {
        self.look(|machine| machine.migrating_to().map(|id| Host { run: self.run, id }))
    }

    #[getter]
    fn speeds(&self) -> PyResult<Vec<f64>> {
        self.look(|machine| machine.speeds())
    }

    #[getter]
    fn level(&self) -> PyResult<usize> {
        self.look(|machine| machine.level())
    }

    #[getter]
    fn busy_cores(&self) -> PyResult<f64> {
        self.look(|machine| machine.busy_cores())
    }

    #[getter]
    fn price_per_hour(&self) -> PyResult<Option<f64>> {
        self.look(|machine| machine.price_per_hour())
    }

    #[getter]
    fn bandwidth(&self) -> PyResult<f64> {
        self.look(|machine| machine.bandwidth())
    }

    #[getter]
    fn latency(&self) -> PyResult<f64> {
        self.look(|machine| machine.latency())
    }

    #[getter]
    fn boot_time(&self) -> PyResult<f64> {
        self.look(|machine| machine.boot_time())
    }

    fn free_at(&self, resource: &str, time: f64) -> PyResult<f64> {
        resource_named(resource).and_then(|resource| self.look(|machine| machine.free_at(resource, time)))
    }

    fn capacity(&self, resource: &str) -> PyResult<f64> {
        resource_named(resource).and_then(|resource| self.look(|machine| machine.capacity(resource)))
    }

    fn free(&self, resource: &str) -> PyResult<f64> {
        resource_named(resource).and_then(|resource| self.look(|machine| machine.free(resource)))
    }

    fn load(&self, resource: &str) -> PyResult<f64> {
        resource_named(resource).and_then(|resource| self.look(|machine| machine.load(resource)))
    }

    fn watts(&self, used: f64) -> PyResult<Option<f64>> {
        self.look(|machine| machine.watts(used))
    }

    fn allows(&self, task: &Task) -> PyResult<bool> {
        task.current_id().and_then(|task| self.look(|machine| machine.allows(task)))
    }

    fn can_hold(&self, task: &Task) -> PyResult<bool> {
        task.current_id().and_then(|task| self.look(|machine| machine.can_hold(task)))
    }

    fn has_room(&self, task: &Task) -> PyResult<bool> {
        task.current_id().and_then(|task| self.look(|machine| machine.has_room(task)))
    }

    fn suits(&self, task: &Task) -> PyResult<bool> {
        task.current_id().and_then(|task| self.look(|machine| machine.suits(task)))
    }

    fn __index__(&self) -> usize {
        self.index()
    }

    fn __repr__(&self) -> String {
        self.name().map_or_else(|_| format!("<Machine at index {}>", self.index()), |name| format!("<Machine {name}>"))
    }
}

/// All machines, in file order: a sequence, whose properties and methods give an array with a value for each.
#[pyclass(module = "loadloom", frozen, sequence)]
pub(crate) struct Machines {
    run: RunId,
    count: usize,
    seed: u64,
    rng: PyOnceLock<Py<PyAny>>,
}

type Array<'py> = PyResult<Bound<'py, PyAny>>;

impl Machines {
    pub(crate) fn new(run: RunId, count: usize, seed: u64) -> Self {
        Self { run, count, seed, rng: PyOnceLock::new() }
    }

    fn each<'py, T: Element>(&self, py: Python<'py>, value: impl Fn(MachineView<'_>) -> T) -> Array<'py> {
        self.run.look(|view| array(py, view.machines().map(value)))?
    }
}

#[pymethods]
impl Machines {
    #[getter]
    fn speed<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.each(py, |machine| machine.speed())
    }

    #[getter]
    fn is_up<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.each(py, |machine| machine.is_up())
    }

    #[getter]
    fn running<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.each(py, |machine| machine.running() as i64)
    }

    #[getter]
    fn queued<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.each(py, |machine| machine.queued() as i64)
    }

    #[getter]
    fn connections<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.each(py, |machine| machine.connections() as i64)
    }

    #[getter]
    fn price_per_hour<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.each(py, |machine| machine.price_per_hour().unwrap_or(f64::NAN))
    }

    #[getter]
    fn bandwidth<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.each(py, |machine| machine.bandwidth())
    }

    #[getter]
    fn boot_time<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.each(py, |machine| machine.boot_time())
    }

    fn free_at<'py>(&self, py: Python<'py>, resource: &str, time: f64) -> Array<'py> {
        resource_named(resource).and_then(|resource| self.each(py, |machine| machine.free_at(resource, time)))
    }

    fn capacity<'py>(&self, py: Python<'py>, resource: &str) -> Array<'py> {
        resource_named(resource).and_then(|resource| self.each(py, |machine| machine.capacity(resource)))
    }

    fn free<'py>(&self, py: Python<'py>, resource: &str) -> Array<'py> {
        resource_named(resource).and_then(|resource| self.each(py, |machine| machine.free(resource)))
    }

    fn load<'py>(&self, py: Python<'py>, resource: &str) -> Array<'py> {
        resource_named(resource).and_then(|resource| self.each(py, |machine| machine.load(resource)))
    }

    fn allows<'py>(&self, py: Python<'py>, task: &Task) -> Array<'py> {
        task.current_id().and_then(|task| self.each(py, |machine| machine.allows(task)))
    }

    fn can_hold<'py>(&self, py: Python<'py>, task: &Task) -> Array<'py> {
        task.current_id().and_then(|task| self.each(py, |machine| machine.can_hold(task)))
    }

    fn has_room<'py>(&self, py: Python<'py>, task: &Task) -> Array<'py> {
        task.current_id().and_then(|task| self.each(py, |machine| machine.has_room(task)))
    }

    fn suits<'py>(&self, py: Python<'py>, task: &Task) -> Array<'py> {
        task.current_id().and_then(|task| self.each(py, |machine| machine.suits(task)))
    }

    fn estimate<'py>(&self, py: Python<'py>, task: &Task) -> Array<'py> {
        let task = task.current_id()?;
        self.run.look(|view| array(py, view.machines().map(|machine| view.task(task).estimate_on(machine.id()))))?
    }

    fn transfer_time<'py>(&self, py: Python<'py>, task: &Task) -> Array<'py> {
        let task = task.current_id()?;
        self.run.look(|view| array(py, view.machines().map(|machine| view.task(task).transfer_time(machine.id()))))?
    }

    #[getter]
    fn now(&self) -> PyResult<f64> {
        self.run.look(|view| view.now())
    }

    #[getter]
    pub(crate) fn rng(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let seeded = || py.import("numpy.random")?.call_method1("default_rng", (self.seed,)).map(Bound::unbind);
        Ok(self.rng.get_or_try_init(py, seeded)?.clone_ref(py))
    }

    fn __len__(&self) -> usize {
        self.count
    }

    fn __getitem__(&self, index: i64) -> PyResult<Machine> {
        let from_end = Some(index + self.count as i64 * i64::from(index < 0)).filter(|&index| index >= 0);
        Ok(Machine { run: self.run, id: at(from_end.unwrap_or(index), self.count)? })
    }

    fn __iter__(&self) -> MachineIterator {
        MachineIterator { run: self.run, left: 0..self.count }
    }
}

#[pyclass(module = "loadloom")]
struct MachineIterator {
    run: RunId,
    left: std::ops::Range<usize>,
}

#[pymethods]
impl MachineIterator {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&mut self) -> Option<Machine> {
        self.left.next().map(|index| Machine { run: self.run, id: MachineId::from_index(index) })
    }
}
