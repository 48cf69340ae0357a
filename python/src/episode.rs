//! A run that its caller steps, for the Gymnasium environment.
//!
//! The engine calls policies and not the other way round, so the run has a thread of its own, whose policy sends each
//! question over and waits for the answer.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};

use loadloom::Resource::{Cores, Gpus, Io, Memory};
use loadloom::cli::embed;
use loadloom::{Decision, Error, Event, MachineId, Policy, TaskId, View};
use pyo3::prelude::*;

use crate::calls::Setup;
use crate::machines::array;
use crate::policy::Halting;
use crate::results::Record;
use crate::worker::{Halt, raised, receive};

pub(crate) const TASK_FEATURES: [&str; 8] =
    ["estimate", "cores", "memory", "io", "gpus", "priority", "age", "time_to_deadline"];

pub(crate) const MACHINE_FEATURES: [&str; 12] = [
    "speed",
    "cores",
    "free_cores",
    "core_load",
    "memory_load",
    "io_load",
    "gpu_load",
    "running",
    "queued",
    "backlog",
    "estimate",
    "transfer_time",
];

/// A task that needs a machine.
struct Question {
    task: Vec<f32>,
    machines: Vec<f32>,
    mask: Vec<bool>,
    name: String,
    now: f64,
    accrued: f64,
}

enum Message {
    Question(Question),
    Over(Box<Result<(embed::Record, f64), Error>>),
}

/// What the policy keeps track of between questions.
struct Books {
    metric: &'static str,
    task_count: f64,
    /// The part of the metric that is certain by `since`.
    accrued: f64,
    since: Option<f64>,
    /// The tasks whose time counts now.
    counting: HashSet<TaskId>,
    /// By machine: when it would be through with what it was sent, by the estimates and with all cores busy.
    drained: Vec<f64>,
}

impl Books {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        let rate = if self.metric == "makespan" { 1.0 } else { self.counting.len() as f64 / self.task_count };
        self.accrued += rate * self.since.replace(view.now()).map_or(0.0, |since| view.now() - since);
        match (self.metric, event) {
            ("mean_response", Event::Submitted(task)) | ("mean_wait", Event::Ready(task)) => {
                self.counting.insert(task);
            }
            ("mean_response", Event::Ended(task)) if view.task(task).state().is_none() => {}
            ("mean_response", Event::Ended(task)) | ("mean_wait", Event::Started(task)) | (_, Event::Dropped(task)) => {
                self.counting.remove(&task);
            }
            ("mean_bounded_slowdown", Event::Ended(task)) => {
                self.accrued += slowdown(task, view).unwrap_or(0.0) / self.task_count;
            }
            _ => {}
        }
    }

    fn backlog(&self, machine: MachineId, view: &View<'_>) -> f64 {
        let idle = view.machine(machine).running() + view.machine(machine).queued() == 0;
        if idle { 0.0 } else { (self.drained[machine.index()] - view.now()).max(0.0) }
    }

    fn send(&mut self, task: TaskId, machine: MachineId, view: &View<'_>) {
        let share = view.task(task).request(Cores) / view.machine(machine).capacity(Cores);
        let more = share * view.task(task).estimate_on(machine);
        self.drained[machine.index()] = view.now() + self.backlog(machine, view) + more;
    }

    fn question(&self, id: TaskId, view: &View<'_>) -> Question {
        let (task, now) = (view.task(id), view.now());
        let [cores, memory, io, gpus] = [Cores, Memory, Io, Gpus].map(|resource| task.request(resource));
        let left = task.deadline().map_or(0.0, |deadline| deadline - now);
        let own: [_; TASK_FEATURES.len()] =
            [task.estimate(), cores, memory, io, gpus, task.priority(), now - task.submit(), left];
        let machines = view.machines().flat_map(|machine| -> [_; MACHINE_FEATURES.len()] {
            [
                machine.speed(),
                machine.capacity(Cores),
                machine.free(Cores),
                machine.load(Cores),
                machine.load(Memory),
                machine.load(Io),
                machine.load(Gpus),
                machine.running() as f64,
                machine.queued() as f64,
                self.backlog(machine.id(), view),
                task.estimate_on(machine.id()),
                task.transfer_time(machine.id()),
            ]
        });
        let single = |value: f64| (value as f32).clamp(f32::MIN, f32::MAX);
        Question {
            task: own.map(single).into(),
            machines: machines.map(single).collect(),
            mask: view.machines().map(|machine| machine.can_hold(id)).collect(),
            name: task.name().to_owned(),
            now,
            accrued: self.accrued,
        }
    }
}

/// The bounded slowdown of a task that has just finished.
fn slowdown(id: TaskId, view: &View<'_>) -> Option<f64> {
    let task = view.task(id);
    let alone = task.work()? / view.machine(task.placement()?.first()).speed();
    Some(1.0 + (view.now() - task.ready()? - alone) / alone.max(10.0))
}

struct Agent {
    books: Rc<RefCell<Books>>,
    dispatch: Box<dyn Policy>,
}

impl Policy for Agent {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        self.books.borrow_mut().observe(event, view);
        self.dispatch.observe(event, view);
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.dispatch.decide(view)
    }
}

fn agent(books: Books, questions: Sender<Message>, answers: Receiver<usize>) -> Halting {
    let (books, halt) = (Rc::new(RefCell::new(books)), Halt::default());
    let (shared, abandoned) = (Rc::clone(&books), halt.clone());
    let dispatch = embed::dispatching(move |task, view| {
        let _ = questions.send(Message::Question(shared.borrow().question(task, view)));
        let Some(machine) = answers.recv().ok().and_then(|index| view.machines().nth(index)) else {
            abandoned.set();
            return Err(String::new());
        };
        shared.borrow_mut().send(task, machine.id(), view);
        Ok(machine.id())
    });
    Halting { name: "agent".to_owned(), policy: Box::new(Agent { books, dispatch }), halt }
}

/// A run that waits for its caller at each task. Dropping it ends the run.
#[pyclass(frozen)]
pub(crate) struct Episode {
    questions: Mutex<Receiver<Message>>,
    answers: Sender<usize>,
}

#[pymethods]
impl Episode {
    /// `metric` is what the episode costs; without one it costs nothing.
    #[new]
    fn new(setup: &Setup, metric: Option<&str>) -> PyResult<Self> {
        let setup = setup.0.clone();
        let metric = metric.map(|metric| setup.objective(metric)).transpose().map_err(raised)?;
        let ((ask, questions), (answers, answered)) = (mpsc::channel(), mpsc::channel());
        std::thread::Builder::new().spawn(move || {
            let books = Books {
                metric: metric.unwrap_or_default(),
                task_count: setup.task_count() as f64,
                accrued: 0.0,
                since: None,
                counting: HashSet::new(),
                drained: vec![0.0; setup.machine_count()],
            };
            let (record, _) = embed::with_warnings(|| setup.simulate_own(&mut agent(books, ask.clone(), answered)));
            let costed = record.and_then(|record| Ok((metric.map_or(Ok(0.0), |key| record.cost(key))?, record)));
            let _ = ask.send(Message::Over(Box::new(costed.map(|(cost, record)| (record, cost)))));
        })?;
        Ok(Self { questions: Mutex::new(questions), answers })
    }

    /// Sends the last question's task to `machine`. Gives the cost so far, and the next question or else the run.
    fn step<'py>(&self, py: Python<'py>, machine: Option<usize>) -> PyResult<(f64, Bound<'py, PyAny>)> {
        if let Some(machine) = machine {
            let _ = self.answers.send(machine);
        }
        match receive(py, &self.questions)? {
            Message::Question(Question { task, machines, mask, name, now, accrued }) => {
                let [task, machines] = [task, machines].map(|values| array(py, values.into_iter()));
                let question = (task?, machines?, array(py, mask.into_iter())?, name, now);
                Ok((accrued, question.into_pyobject(py)?.into_any()))
            }
            Message::Over(result) => {
                let (record, cost) = result.map_err(raised)?;
                Ok((cost, Bound::new(py, Record::new(record))?.into_any()))
            }
        }
    }
}
