//! The problem of giving each task a machine, and the optimisers in Python that stand as policies.

use std::sync::Arc;

use loadloom::Policy;
use loadloom_policies::Solver;
use loadloom_sim::Options;
use loadloom_study::problem::{Goal, Model, OBJECTIVES, Problem, WORST, optimising};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::replay::{Replay, finish_here};
use crate::results::RunResult;
use crate::worker::{Halt, InputError, deliver, run_without_gil};

/// Signals are seen to after about this many nanoseconds of each thread's work.
const SIGNAL_EFFORT: usize = 100_000_000;

/// What is minimised, and with how many evaluations.
#[pyclass(frozen)]
pub(crate) struct SearchGoal(Goal);

#[pymethods]
impl SearchGoal {
    #[new]
    fn new(objectives: Vec<String>, budget: Option<u64>) -> PyResult<Self> {
        Goal::new(&objectives, budget).map(Self).map_err(InputError::new_err)
    }

    fn objectives(&self) -> Vec<&'static str> {
        self.0.metrics().map(|metric| metric.key).collect()
    }

    /// Refuses what names no built-in search for this goal.
    fn check_search(&self, method: &str) -> PyResult<()> {
        solver(&self.0, method).map(drop)
    }
}

fn solver(goal: &Goal, method: &str) -> PyResult<Solver> {
    Solver::new(method, goal.metrics().count()).map_err(InputError::new_err)
}

/// A problem, and the replay that it is all of; an optimiser's is only a part of one.
#[pyclass(frozen)]
pub(crate) struct Assignments(Arc<Problem>, Option<Replay>);

#[pymethods]
impl Assignments {
    #[new]
    fn new(replay: &Replay, goal: &SearchGoal) -> PyResult<Self> {
        let problem = Model::of(&replay.scenario).and_then(|model| Problem::new(model, goal.0.clone()));
        Ok(Self(Arc::new(problem.map_err(InputError::new_err)?), Some(replay.clone())))
    }

    /// Of assignments that stand one after another. Those past the budget are not evaluated.
    fn evaluate<'py>(&self, py: Python<'py>, flat: PyReadonlyArray1<'py, i64>) -> PyResult<Bound<'py, PyDict>> {
        let (model, all) = (&self.0.model, flat.as_slice()?);
        let (width, count) = (model.task_count(), all.len() / model.task_count());
        let within = self.0.remaining().map_or(count, |left| left.min(count as u64) as usize);
        let batch = model.threads_for(within) * (SIGNAL_EFFORT / model.effort()).max(1);
        let mut figures = Vec::with_capacity(count);
        for part in all[..within * width].chunks(batch.saturating_mul(width)) {
            figures.extend(py.detach(|| model.evaluate(part)).map_err(InputError::new_err)?);
            py.check_signals()?;
        }
        self.0.count(all, &mut figures);
        figures.resize(count, WORST);
        let columns = PyDict::new(py);
        for (at, (metric, _)) in OBJECTIVES.iter().enumerate() {
            columns.set_item(metric.key, PyArray1::from_iter(py, figures.iter().map(|row| row[at])))?;
        }
        Ok(columns)
    }

    /// Has a built-in search spend so many evaluations.
    fn search(&self, py: Python<'_>, method: &str, steps: u64, seed: u64) -> PyResult<()> {
        let (problem, solver) = (Arc::clone(&self.0), solver(&self.0.goal, method)?);
        let threads = problem.model.threads_for(steps as usize);
        run_without_gil(py, Some(threads), &Halt::default(), move |progress| {
            problem.solve(&solver, steps, seed, progress);
            Ok(((), Vec::new()))
        })
    }

    fn simulate(&self, py: Python<'_>, assignment: PyReadonlyArray1<'_, i64>) -> PyResult<RunResult> {
        let cause = "an optimiser's problem is a part of a run that is under way; that run is the result";
        let replay = self.1.as_ref().ok_or_else(|| InputError::new_err(cause))?;
        let mut policy = self.0.model.policy(assignment.as_slice()?).map_err(InputError::new_err)?;
        let run = finish_here(&replay.scenario, replay.scenario.engine(), &mut policy);
        deliver(py, run.map(|run| replay.result(run).warned()))
    }

    fn objectives(&self) -> Vec<&'static str> {
        self.0.goal.metrics().map(|metric| metric.key).collect()
    }

    fn tasks(&self) -> Vec<&str> {
        self.0.model.task_names().collect()
    }

    fn machines(&self) -> Vec<&str> {
        self.0.model.machine_names().collect()
    }

    fn times<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_vec(py, self.0.model.times())
    }

    fn is_everything_allowed(&self) -> bool {
        self.0.model.is_everything_allowed()
    }

    fn evaluations(&self) -> u64 {
        self.0.record().found.evaluations
    }

    fn remaining(&self) -> Option<u64> {
        self.0.remaining()
    }

    /// The best assignment, and its value.
    fn best(&self) -> Option<(Vec<u32>, f64)> {
        let found = &self.0.record().found;
        found.curve.last().map(|&(_, value)| (found.genes.clone(), value))
    }

    fn convergence(&self) -> Vec<(u64, f64)> {
        self.0.record().found.curve.clone()
    }

    fn front(&self) -> Vec<(Vec<f64>, Vec<u32>)> {
        self.0.record().front.members().to_vec()
    }
}

/// The policy that has `search` solve each of its problems. Its exceptions go to `halt`.
pub(crate) fn optimiser(goal: &SearchGoal, search: Py<PyAny>, options: &Options, halt: Halt) -> Box<dyn Policy> {
    let seed = options.seed;
    Box::new(optimising(goal.0.clone(), options, move |problem| {
        let solve = |py: Python<'_>| {
            let problem = problem.map_err(|error| InputError::new_err(error.clone()))?;
            search.call1(py, (Assignments(Arc::clone(problem), None), seed)).map(drop)
        };
        if let Some(Err(error)) = (!halt.is_set()).then(|| Python::attach(solve)) {
            halt.raise(error);
        }
    }))
}

fn rows(points: &PyReadonlyArray2<'_, f64>) -> Vec<Vec<f64>> {
    points.as_array().rows().into_iter().map(|row| row.to_vec()).collect()
}

/// The positions of the points that no other dominates, in order of the first objective.
#[pyfunction]
pub(crate) fn pareto_front(points: PyReadonlyArray2<'_, f64>) -> Vec<usize> {
    loadloom_policies::pareto::fronts(&rows(&points), 1).pop().unwrap_or_default()
}

#[pyfunction]
pub(crate) fn hypervolume(points: PyReadonlyArray2<'_, f64>, reference: Vec<f64>) -> PyResult<f64> {
    loadloom_policies::pareto::hypervolume(&rows(&points), &reference).map_err(InputError::new_err)
}
