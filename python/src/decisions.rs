//! What a Python policy answers: a class for each of the library's decisions.

use loadloom::{Decision as Made, Sharing};
use pyo3::prelude::*;

use crate::hosts::Host;
use crate::machines::machine_id;
use crate::scope::{self, word};
use crate::task::Task;
use crate::view::Placement;

/// What a policy wants done.
#[pyclass(module = "loadloom", frozen, subclass)]
pub(crate) struct Decision(pub(crate) Made);

#[pymethods]
impl Decision {
    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

macro_rules! decisions {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) => $made:expr;)*) => {$(
        $(#[$doc])*
        #[pyclass(module = "loadloom", frozen, extends = Decision)]
        pub(crate) struct $name;

        #[pymethods]
        impl $name {
            #[new]
            fn new($($argument: $type),*) -> PyResult<PyClassInitializer<Self>> {
                Ok(PyClassInitializer::from(Decision($made)).add_subclass(Self))
            }
        }
    )*};
}

decisions! {
    /// Start a ready task now, on a machine or on a placement from `View.place`.
    Start(task: &Task, placement: &Bound<'_, PyAny>) => Made::Start(task.current_id()?, placed(placement)?);
    /// Stop a running task, as `View.preemption` says. It ends, and is then ready again.
    Preempt(task: &Task) => Made::Preempt(task.current_id()?);
    /// Start a preempted task again where it last ran.
    Resume(task: &Task) => Made::Resume(task.current_id()?);
    /// Preempt a running task, and start it at once where there is room for it.
    Move(task: &Task, placement: &Bound<'_, PyAny>) => Made::Move(task.current_id()?, placed(placement)?);
    /// Send a ready task to a machine, where it starts as soon as its data is there and it fits.
    Enqueue(task: &Task, machine: &Bound<'_, PyAny>) => Made::Enqueue(task.current_id()?, machine_id(machine)?);
    /// Send the data of a task's parents to a machine, ahead of placing the task there.
    Prefetch(task: &Task, machine: &Bound<'_, PyAny>) => Made::Prefetch(task.current_id()?, machine_id(machine)?);
    /// Give up on a ready task, and so on its descendants.
    Reject(task: &Task, reason: String) => Made::Reject(task.current_id()?, reason);
    /// Ask again at this later time, on the clock of `View.now`.
    WakeAt(time: f64) => Made::WakeAt(time);
    /// Change the sharing of an idle machine that the cluster marks `either`.
    SetSharing(machine: &Bound<'_, PyAny>, sharing: &str) =>
        Made::SetSharing(machine_id(machine)?, word(sharing, &[("space", Sharing::Space), ("time", Sharing::Time)])?);
    /// Turn off an idle machine. It boots again when a task is placed on it.
    PowerOff(machine: &Bound<'_, PyAny>) => Made::PowerOff(machine_id(machine)?);
    /// Boot a machine that is off, ahead of need.
    PowerOn(machine: &Bound<'_, PyAny>) => Made::PowerOn(machine_id(machine)?);
    /// Rent a machine. From a policy's first such decision on, the autoscaler leaves the machines to it.
    Rent(machine: &Bound<'_, PyAny>) => Made::Rent(machine_id(machine)?);
    /// Give up a rented machine. It takes no more tasks, and goes with its last.
    Release(machine: &Bound<'_, PyAny>) => Made::Release(machine_id(machine)?);
    /// Move a VM, with its tasks, to a host that has room for it.
    Migrate(vm: &Bound<'_, PyAny>, host: &Host) => Made::Migrate(machine_id(vm)?, host.current_id()?);
    /// Turn off a host that has no VM. It boots again when a VM comes.
    PowerOffHost(host: &Host) => Made::PowerOffHost(host.current_id()?);
    /// Boot a host that is off, ahead of need.
    PowerOnHost(host: &Host) => Made::PowerOnHost(host.current_id()?);
    /// Run a machine or a host at one of its `speeds`, given by its position there.
    SetLevel(machine: &Bound<'_, PyAny>, level: usize) => match machine.cast::<Host>() {
        Ok(host) => Made::SetHostLevel(host.get().current_id()?, level),
        Err(_) => Made::SetLevel(machine_id(machine)?, level),
    };
}

fn placed(value: &Bound<'_, PyAny>) -> PyResult<loadloom::Placement> {
    match value.cast::<Placement>() {
        Ok(placement) => scope::current(|run, _| placement.get().run.is(run)).map(|()| placement.get().place.clone()),
        Err(_) => machine_id(value).map(Into::into),
    }
}
