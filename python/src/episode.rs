//! A run that its caller steps, for the Gymnasium environment.

use std::collections::HashSet;
use std::sync::Mutex;

use loadloom::Resource::{Cores, Gpus, Io, Memory};
use loadloom::scenario::metric;
use loadloom::{Decision, Error, Event, MachineId, Policy, TaskId, View};
use loadloom_sim::Engine;
use pyo3::prelude::*;

use crate::machines::array;
use crate::replay::{Replay, finish_here};
use crate::worker::{locked, raised};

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

/// What the policy keeps track of between questions.
struct Observer {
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

impl Observer {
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

    /// The task's features, the machines', which of them can hold it, its name, and the time.
    fn question<'py>(&self, py: Python<'py>, id: TaskId, view: &View<'_>) -> PyResult<Bound<'py, PyAny>> {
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
        let machines = Vec::from_iter(machines.map(single));
        let mask = array(py, view.machines().map(|machine| machine.can_hold(id)))?;
        let (own, machines) = (array(py, own.into_iter().map(single))?, array(py, machines.into_iter())?);
        Ok((own, machines, mask, task.name(), now).into_pyobject(py)?.into_any())
    }
}

/// The bounded slowdown of a task that has just finished.
fn slowdown(id: TaskId, view: &View<'_>) -> Option<f64> {
    let task = view.task(id);
    let alone = task.work()? / view.machine(task.placement()?.first()).speed();
    Some(1.0 + (view.now() - task.ready()? - alone) / alone.max(10.0))
}

/// Offers the tasks in the order of any policy that picks one machine for each, and places those that span machines.
struct Agent {
    observer: Observer,
    /// Each of its `Enqueue`s stands for a question to the caller, whose answer replaces the machine.
    dispatch: Box<dyn Policy + Send>,
}

impl Policy for Agent {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        self.observer.observe(event, view);
        self.dispatch.observe(event, view);
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.dispatch.decide(view)
    }

    fn name(&self) -> String {
        "agent".to_owned()
    }
}

struct Stepping {
    engine: Engine,
    agent: Agent,
    /// The task of the last question.
    asked: Option<TaskId>,
}

impl Stepping {
    /// Sends the task of the last question to `machine`, and runs on to the next task that needs one.
    fn next_task(&mut self, py: Python<'_>, machine: Option<MachineId>) -> PyResult<Option<TaskId>> {
        let (Self { engine, agent, asked }, failed) = (self, |error| raised(Error::run(error)));
        if let Some((task, machine)) = asked.zip(machine) {
            agent.observer.send(task, machine, &engine.view());
            engine.apply(Decision::Enqueue(task, machine), agent).map_err(failed)?;
        }
        loop {
            match agent.decide(&engine.view()) {
                Some(Decision::Enqueue(task, _)) => return Ok(Some(*asked.insert(task))),
                Some(decision) => engine.apply(decision, agent).map_err(failed)?,
                None if engine.advance(agent).map_err(failed)? => py.check_signals()?,
                None => return Ok(None),
            }
        }
    }
}

/// A run that stands still at each task, until its caller has chosen a machine.
#[pyclass(frozen)]
pub(crate) struct Episode {
    replay: Replay,
    /// Gone once the run is over.
    stepping: Mutex<Option<Stepping>>,
}

#[pymethods]
impl Episode {
    /// `metric` is what the episode costs; without one it costs nothing.
    #[new]
    fn new(replay: &Replay, metric: Option<&str>) -> PyResult<Self> {
        let observer = Observer {
            metric: metric.map(|metric| replay.objective(metric)).transpose()?.unwrap_or_default(),
            task_count: replay.scenario.workload.count() as f64,
            accrued: 0.0,
            since: None,
            counting: HashSet::new(),
            drained: vec![0.0; replay.scenario.cluster.count()],
        };
        let dispatch = Box::new(loadloom_policies::dispatching(|_, _| Ok(MachineId::from_index(0))));
        let stepping = Stepping { engine: replay.scenario.engine(), agent: Agent { observer, dispatch }, asked: None };
        Ok(Self { replay: replay.clone(), stepping: Mutex::new(Some(stepping)) })
    }

    /// Sends the last question's task to `machine`. Gives the cost so far, and the next question or else the run.
    fn step<'py>(&self, py: Python<'py>, machine: Option<usize>) -> PyResult<(f64, Bound<'py, PyAny>)> {
        let mut stepping = locked(&self.stepping).take().ok_or_else(|| raised(Error::run("the episode is over")))?;
        if let Some(task) = stepping.next_task(py, machine.map(MachineId::from_index))? {
            let observer = &stepping.agent.observer;
            let (cost, question) = (observer.accrued, observer.question(py, task, &stepping.engine.view())?);
            *locked(&self.stepping) = Some(stepping);
            return Ok((cost, question));
        }
        let Stepping { engine, mut agent, .. } = stepping;
        let run = py.detach(|| finish_here(&self.replay.scenario, engine, &mut agent)).map_err(raised)?;
        let cost = cost(agent.observer.metric, &run.metrics).map_err(raised)?;
        Ok((cost, Bound::new(py, self.replay.result(run))?.into_any()))
    }
}

/// The value of the metric with this key, negated if more is better; nothing for the empty key.
fn cost(key: &str, metrics: &loadloom::Metrics) -> Result<f64, Error> {
    let unknown = || Error::input(format!("the run has no `{key}`"), "choose a metric that its input allows");
    let cost = if key.is_empty() { 0.0 } else { metric(key)?.badness(metrics) };
    Some(cost).filter(|cost| cost.is_finite()).ok_or_else(unknown)
}
