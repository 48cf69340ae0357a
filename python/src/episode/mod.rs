//! A run that its caller steps, for the Gymnasium environments.

mod cost;
mod dispatch;
mod queue;

use std::sync::Mutex;

use loadloom::{Decision, Error, Event, Policy, View};
use loadloom_sim::Engine;
use pyo3::prelude::*;

use cost::Cost;
pub(crate) use dispatch::{MACHINE_FEATURES, TASK_FEATURES};
pub(crate) use queue::{CLUSTER_FEATURES, JOB_FEATURES};

use crate::machines::array;
use crate::replay::{Replay, finish_here};
use crate::worker::{locked, raised};

/// What comes next at an instant.
enum Turn {
    Apply(Decision),
    Ask,
    Wait,
}

/// A policy that leaves some of its choices to the caller.
trait Agent: Send {
    fn observe(&mut self, event: Event, view: &View<'_>);

    fn turn(&mut self, view: &View<'_>) -> Turn;

    /// What the caller is shown after [`Turn::Ask`].
    fn question<'py>(&self, py: Python<'py>, view: &View<'_>) -> PyResult<Bound<'py, PyAny>>;

    /// Takes an action that the question allowed.
    fn answer(&mut self, action: usize, view: &View<'_>) -> Option<Decision>;
}

/// A part of an observation.
fn features(py: Python<'_>, values: impl IntoIterator<Item = f64>) -> PyResult<Bound<'_, PyAny>> {
    let single = |value: f64| (value as f32).clamp(f32::MIN, f32::MAX);
    array(py, Vec::from_iter(values.into_iter().map(single)).into_iter())
}

/// Hears the engine's events.
struct Listener {
    agent: Box<dyn Agent>,
    cost: Cost,
}

impl Policy for Listener {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        self.cost.observe(event, view);
        self.agent.observe(event, view);
    }

    fn decide(&mut self, _: &View<'_>) -> Option<Decision> {
        None
    }

    fn name(&self) -> String {
        "agent".to_owned()
    }
}

/// A run that stands still at each question, until its caller has answered.
#[pyclass(frozen)]
pub(crate) struct Episode {
    replay: Replay,
    /// Gone once the run is over.
    stepping: Mutex<Option<Box<(Engine, Listener)>>>,
}

#[pymethods]
impl Episode {
    /// `metric` is what the episode costs; without one it costs nothing. The agent picks machines or, given the window
    /// of a `queue` and whether that is backfilled, jobs.
    #[new]
    #[pyo3(signature = (replay, metric, queue = None))]
    fn new(replay: &Replay, metric: Option<&str>, queue: Option<(usize, bool)>) -> PyResult<Self> {
        let (scenario, metric) = (&replay.scenario, metric.map(|metric| replay.objective(metric)).transpose()?);
        let agent: Box<dyn Agent> = match queue {
            Some((window, backfills)) => Box::new(queue::Picking::new(window, backfills)),
            None => Box::new(dispatch::Dispatching::new(scenario.cluster.count())),
        };
        let listener = Listener { agent, cost: Cost::new(metric.unwrap_or_default(), scenario.workload.count()) };
        Ok(Self { replay: replay.clone(), stepping: Mutex::new(Some(Box::new((scenario.engine(), listener)))) })
    }

    /// Answers the last question. Gives the cost so far, and the next question or else the run.
    fn step<'py>(&self, py: Python<'py>, action: Option<usize>) -> PyResult<(f64, Bound<'py, PyAny>)> {
        let mut stepping = locked(&self.stepping).take().ok_or_else(|| raised(Error::run("the episode is over")))?;
        let ((engine, listener), failed) = (&mut *stepping, |error| raised(Error::run(error)));
        if let Some(decision) = action.and_then(|action| listener.agent.answer(action, &engine.view())) {
            engine.apply(decision, listener).map_err(failed)?;
        }
        loop {
            match listener.agent.turn(&engine.view()) {
                Turn::Apply(decision) => engine.apply(decision, listener).map_err(failed)?,
                Turn::Ask => {
                    let asked = (listener.cost.accrued, listener.agent.question(py, &engine.view())?);
                    *locked(&self.stepping) = Some(stepping);
                    return Ok(asked);
                }
                Turn::Wait if engine.advance(listener).map_err(failed)? => py.check_signals()?,
                Turn::Wait => break,
            }
        }
        let (engine, mut listener) = *stepping;
        let run = py.detach(|| finish_here(&self.replay.scenario, engine, &mut listener)).map_err(raised)?;
        let cost = listener.cost.total(&run.metrics).map_err(raised)?;
        Ok((cost, Bound::new(py, self.replay.result(run))?.into_any()))
    }
}
