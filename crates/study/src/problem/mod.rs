//! The problem of giving each task a machine, for optimisers that are written elsewhere.
//!
//! An *assignment* has a machine's index for each task. Its figures are those of a run under `pinned`.

mod closed_form;
mod helpers;
mod model;
mod optimiser;

use std::sync::{Mutex, MutexGuard, PoisonError};

use loadloom_core::did_you_mean;
use loadloom_policies::pareto::Front;
use loadloom_policies::{Assignments, Found, Solver};
use loadloom_sim::Progress;

pub use model::Model;
pub use optimiser::optimising;

use crate::Metric;

/// What is known of an assignment, in the order of [`Figures`], each with its name as the objective of a search.
pub const OBJECTIVES: [(&Metric, &str); 5] = [
    (&Metric::MAKESPAN, "makespan"),
    (&Metric::MEAN_RESPONSE, "response"),
    (&Metric::COST, "cost"),
    (&Metric::ENERGY, "energy"),
    (&Metric::IMBALANCE, "imbalance"),
];

/// The values of the [`OBJECTIVES`]. One that the input says nothing of is NaN.
pub type Figures = [f64; OBJECTIVES.len()];

/// The figures of an assignment under which some task does not finish, or that is past the budget.
pub const WORST: Figures = [f64::INFINITY; OBJECTIVES.len()];

/// What an optimiser is to minimise, and how many assignments it may try.
#[derive(Clone, Debug)]
pub struct Goal {
    /// Positions in [`OBJECTIVES`]. The first decides which assignment is best; several also have a front.
    objectives: Vec<usize>,
    budget: Option<u64>,
}

impl Goal {
    /// The goal of these metrics. The error is the cause and the cure.
    pub fn new(names: &[String], budget: Option<u64>) -> Result<Self, String> {
        let position = |name: &String| {
            if name.contains(['+', ',']) {
                return Err(format!("`{name}` names several objectives; give them as a list"));
            }
            let metric = Metric::named(name).ok();
            OBJECTIVES.iter().position(|(known, _)| Some(*known) == metric).ok_or_else(|| {
                let cure = did_you_mean(name, OBJECTIVES.iter().map(|(metric, _)| metric.key));
                format!("`{name}` is no objective of an assignment; {cure}")
            })
        };
        let objectives: Vec<usize> = names.iter().map(position).collect::<Result<_, _>>()?;
        match !objectives.is_empty() && (1..names.len()).all(|at| !objectives[..at].contains(&objectives[at])) {
            true => Ok(Self { objectives, budget }),
            false => Err("the objectives are missing or repeated; name at least one, and each once".to_owned()),
        }
    }

    /// The metrics to minimise.
    pub fn metrics(&self) -> impl Iterator<Item = &'static Metric> {
        self.objectives.iter().map(|&at| OBJECTIVES[at].0)
    }

    /// The most evaluations that count.
    pub fn budget(&self) -> Option<u64> {
        self.budget
    }
}

/// What has been evaluated so far.
#[derive(Debug, Default)]
pub struct Record {
    /// The count, and the best in the first objective.
    pub found: Found,
    /// Empty unless there are several objectives.
    pub front: Front,
}

/// A model with a goal, and the record of a search in it.
#[derive(Debug)]
pub struct Problem {
    /// What gives assignments their figures.
    pub model: Model,
    /// What is looked for.
    pub goal: Goal,
    record: Mutex<Record>,
}

impl Problem {
    /// A problem of which nothing has been evaluated. The error is the cause and the cure.
    pub fn new(model: Model, goal: Goal) -> Result<Self, String> {
        goal.metrics().try_for_each(|metric| model.check_objective(metric))?;
        Ok(Self { model, goal, record: Mutex::default() })
    }

    /// What has been evaluated so far.
    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What is left of the budget, if there is one.
    pub fn remaining(&self) -> Option<u64> {
        Some(self.goal.budget? - self.record().found.evaluations)
    }

    /// Counts assignments with their figures from the model, as far as the budget goes, and keeps the best.
    pub fn count(&self, assignments: &[i64], figures: &mut [Figures]) {
        let (Record { found, front }, objectives) = (&mut *self.record(), &self.goal.objectives);
        for (assignment, figures) in assignments.chunks(self.model.task_count()).zip(figures) {
            if self.goal.budget == Some(found.evaluations) {
                *figures = WORST;
                continue;
            }
            let genes = || Vec::from_iter(assignment.iter().map(|&machine| machine as u32));
            match figures[objectives[0]] {
                value if value < found.cost() => found.offer(&genes(), value),
                _ => found.evaluations += 1,
            }
            if objectives.len() > 1 && objectives.iter().all(|&at| figures[at].is_finite()) {
                front.offer(&Vec::from_iter(objectives.iter().map(|&at| figures[at])), genes);
            }
        }
    }

    /// Has a built-in search spend `steps` evaluations, or what is left of the budget. Nothing counts if `progress`
    /// cancels it.
    pub fn solve(&self, solver: &Solver, steps: u64, seed: u64, progress: Progress<'_>) {
        let (posed, steps) = (Posed { problem: self, progress }, steps.min(self.remaining().unwrap_or(steps)));
        if steps == 0 {
            return;
        }
        let values = |genes: &[u32]| {
            let figures = posed.figures(genes);
            self.goal.objectives.iter().map(|&at| figures[at]).collect()
        };
        let (mut found, front) = solver.solve(&posed, values, steps, seed);
        if progress(0).is_continue() {
            let record = &mut *self.record();
            found.curve.retain(|(_, value)| value.is_finite());
            record.found = std::mem::take(&mut record.found).then(found);
            front.members().iter().for_each(|(point, genes)| record.front.offer(point, || genes.clone()));
        }
    }
}

/// A problem as the built-in searches see it.
struct Posed<'a> {
    problem: &'a Problem,
    progress: Progress<'a>,
}

impl Posed<'_> {
    fn figures(&self, genes: &[u32]) -> Figures {
        let assignment = Vec::from_iter(genes.iter().copied().map(i64::from));
        (self.progress)(0).continue_value().and_then(|()| self.problem.model.figures(&assignment).ok()).unwrap_or(WORST)
    }
}

impl Assignments for Posed<'_> {
    fn task_count(&self) -> usize {
        self.problem.model.task_count()
    }

    fn machine_count(&self) -> usize {
        self.problem.model.machine_names().len()
    }

    fn fits(&self, task: usize, machine: usize) -> bool {
        self.problem.model.fits(task, machine)
    }

    fn value(&self, genes: &[u32]) -> f64 {
        self.figures(genes)[self.problem.goal.objectives[0]]
    }

    fn value_effort(&self) -> usize {
        self.problem.model.effort()
    }
}
