//! Has Python code act as a policy of the engine.

use loadloom::{Decision as Made, Event, HostId, MachineId, Policy, TaskId};
use loadloom_core::Findings;
use loadloom_policies::dispatching;
use loadloom_sim::Options;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::consolidate::Parts;
use crate::decisions::Decision;
use crate::hosts::Host;
use crate::machines::{Machine, Machines, machine_id};
use crate::problem::{SearchGoal, optimiser};
use crate::scope::RunId;
use crate::task::Task;
use crate::view::View;
use crate::worker::Halt;

/// The methods that events go to, in the order of [`subject`].
const HOOKS: [&str; 16] = [
    "on_submitted",
    "on_ready",
    "on_queued",
    "on_started",
    "on_ended",
    "on_dropped",
    "on_machine_down",
    "on_machine_up",
    "on_reported",
    "on_woken",
    "on_running",
    "on_held",
    "on_migrated",
    "on_host_empty",
    "on_rented",
    "on_released",
];

enum Subject {
    Task(TaskId),
    Machine(MachineId),
    Host(HostId),
    Nothing,
}

fn subject(event: Event) -> Option<(usize, Subject)> {
    Some(match event {
        Event::Submitted(task) => (0, Subject::Task(task)),
        Event::Ready(task) => (1, Subject::Task(task)),
        Event::Queued(task) => (2, Subject::Task(task)),
        Event::Started(task) => (3, Subject::Task(task)),
        Event::Ended(task) => (4, Subject::Task(task)),
        Event::Dropped(task) => (5, Subject::Task(task)),
        Event::MachineDown(machine) => (6, Subject::Machine(machine)),
        Event::MachineUp(machine) => (7, Subject::Machine(machine)),
        Event::Reported(machine) => (8, Subject::Machine(machine)),
        Event::Woken => (9, Subject::Nothing),
        Event::Running(task) => (10, Subject::Task(task)),
        Event::Held(task) => (11, Subject::Task(task)),
        Event::Migrated(vm) => (12, Subject::Machine(vm)),
        Event::HostEmpty(host) => (13, Subject::Host(host)),
        Event::Rented(machine) => (14, Subject::Machine(machine)),
        Event::Released(machine) => (15, Subject::Machine(machine)),
        _ => return None,
    })
}

/// A policy of the user's, as `_policy.py` hands it over.
#[derive(FromPyObject)]
pub(crate) struct PythonPolicy {
    pub(crate) name: String,
    /// Gives what one run calls: a function of the short form, an optimiser with its goal, the parts of a
    /// consolidation, or a policy's methods by name.
    begin: Py<PyAny>,
}

impl PythonPolicy {
    /// The policy for one run. Its exceptions go to `halt`, and end the run.
    pub(crate) fn build(&self, options: &Options, halt: &Halt) -> Box<dyn Policy> {
        let caller = || Caller { run: RunId::new(), seed: options.seed, halt: halt.clone(), view: None };
        let begin = |py: Python<'_>| -> PyResult<Box<dyn Policy>> {
            let begun = self.begin.bind(py).call0()?;
            if begun.is_callable() {
                return Ok(short_form(self.name.clone(), begun.unbind(), caller()));
            }
            if let Ok((goal, search)) = begun.extract::<(Bound<'_, SearchGoal>, Py<PyAny>)>() {
                return Ok(optimiser(goal.get(), search, options, halt.clone()));
            }
            if let Ok(parts) = begun.extract::<Parts>() {
                return parts.build(options.seed, halt);
            }
            let method = |name| begun.get_item(name).ok().map(Bound::unbind);
            Ok(Box::new(Full {
                hooks: HOOKS.map(method),
                decide: begun.get_item("decide")?.unbind(),
                findings: begun.get_item("findings")?.unbind(),
                caller: caller(),
            }))
        };
        let policy = if halt.is_set() { None } else { Python::attach(begin).map_err(|error| halt.raise(error)).ok() };
        let policy = policy.unwrap_or_else(|| Box::new(dispatching(|_, _| Err(String::new()))));
        Box::new(Halting { name: self.name.clone(), policy, halt: halt.clone() })
    }
}

/// Ends a run once `halt` is set, by a decision that the ledger refuses. A real run then ends its tasks.
struct Halting {
    name: String,
    policy: Box<dyn Policy>,
    halt: Halt,
}

impl Policy for Halting {
    fn observe(&mut self, event: Event, view: &loadloom::View<'_>) {
        self.policy.observe(event, view);
    }

    fn decide(&mut self, view: &loadloom::View<'_>) -> Option<Made> {
        let decision = self.policy.decide(view);
        if self.halt.is_set() { Some(Made::WakeAt(f64::NAN)) } else { decision }
    }

    fn findings(&self) -> Findings {
        self.policy.findings()
    }

    fn name(&self) -> String {
        self.name.clone()
    }
}

/// Makes the calls into Python of one run.
struct Caller {
    run: RunId,
    seed: u64,
    halt: Halt,
    view: Option<Py<View>>,
}

impl Caller {
    /// `None` after an exception, in this call or an earlier one.
    fn call<T>(&mut self, lent: &loadloom::View<'_>, call: impl FnOnce(&Bound<'_, View>) -> PyResult<T>) -> Option<T> {
        if self.halt.is_set() {
            return None;
        }
        let result = Python::attach(|py| {
            let view = match &mut self.view {
                Some(view) => view,
                unmade => {
                    let machines = Py::new(py, Machines::new(self.run, lent.machines().len(), self.seed))?;
                    unmade.insert(Py::new(py, View { run: self.run, machines })?)
                }
            };
            self.run.lend(lent, || call(view.bind(py)))
        });
        result.map_err(|error| self.halt.raise(error)).ok()
    }
}

/// A subclass of `loadloom.Policy`. An event for which it has no method costs no call.
struct Full {
    hooks: [Option<Py<PyAny>>; HOOKS.len()],
    decide: Py<PyAny>,
    findings: Py<PyAny>,
    caller: Caller,
}

impl Policy for Full {
    fn observe(&mut self, event: Event, view: &loadloom::View<'_>) {
        let Some((at, subject)) = subject(event) else { return };
        let (Some(hook), run) = (&self.hooks[at], self.caller.run) else { return };
        self.caller.call(view, |view| {
            let hook = hook.bind(view.py());
            let answer = match subject {
                Subject::Task(id) => hook.call1((Task { run, id }, view)),
                Subject::Machine(id) => hook.call1((Machine { run, id }, view)),
                Subject::Host(id) => hook.call1((Host { run, id }, view)),
                Subject::Nothing => hook.call1((view,)),
            }?;
            match answer.is_instance_of::<Decision>() {
                true => Err(PyTypeError::new_err(format!("`{}` returned a decision; only `decide` can", HOOKS[at]))),
                false => Ok(()),
            }
        });
    }

    fn decide(&mut self, view: &loadloom::View<'_>) -> Option<Made> {
        self.caller.call(view, |view| {
            let answer = self.decide.bind(view.py()).call1((view,))?;
            match answer.cast::<Decision>() {
                Ok(decision) => Ok(Some(decision.get().0.clone())),
                Err(_) if answer.is_none() => Ok(None),
                Err(_) => Err(PyTypeError::new_err(format!(
                    "`decide` returned {}; return one decision, such as `Start(task, placement)`, or None",
                    answer.repr()?
                ))),
            }
        })?
    }

    fn findings(&self) -> Findings {
        let numbers = Python::attach(|py| self.findings.call0(py)?.extract(py));
        let numbers = numbers.map_err(|error| self.caller.halt.raise(error)).unwrap_or_default();
        Findings { numbers, ..Findings::default() }
    }
}

/// A function from a task and the machines to a machine.
fn short_form(name: String, choose: Py<PyAny>, mut caller: Caller) -> Box<dyn Policy> {
    Box::new(dispatching(move |id, view| {
        let (task, label) = (Task { run: caller.run, id }, view.task(id).name());
        let choice = caller.call(view, |view| {
            let answer = choose.bind(view.py()).call1((task, &view.get().machines))?;
            if let Ok(Made::Reject(rejected, reason)) = answer.cast::<Decision>().map(|decision| &decision.get().0)
                && *rejected == id
            {
                return Ok(Err(reason.clone()));
            }
            machine_id(&answer).map(Ok).map_err(|error| {
                let message = format!("policy `{name}` chose for task `{label}`, but {}", error.value(view.py()));
                PyErr::from_type(error.get_type(view.py()), message)
            })
        });
        choice.unwrap_or(Err(String::new()))
    }))
}
