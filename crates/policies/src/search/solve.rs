//! The built-in searches as plain optimisers, for a problem whose figures are worked out elsewhere.

use loadloom_core::{Stream, seeded};

use super::anneal::{Cooling, Plain};
use super::assignment::Assignments;
use super::direct::{ANNEAL, GENETIC, SWARM};
use super::genetic::{Genetic, MUTATION, POPULATION, TOURNAMENT};
use super::{Found, Problem, nsga2, swarm};
use crate::PolicySpec;
use crate::pareto::Front;

/// A built-in search with its parameters. It begins from chance.
#[derive(Clone, Debug)]
pub struct Solver(PolicySpec);

impl Solver {
    /// The search that `text` names, as a policy spec does, for so many objectives. The error is the cause and the cure.
    pub fn new(text: &str, objectives: usize) -> Result<Self, String> {
        let spec = text.parse::<PolicySpec>().map_err(|error| error.to_string())?;
        let name = spec.entry().name;
        if ![GENETIC, ANNEAL, SWARM, nsga2::ENTRY].iter().any(|entry| entry.name == name) {
            return Err(format!("`{name}` is no search over assignments; name genetic, anneal, swarm or nsga2"));
        }
        let is_own = |key| [POPULATION, TOURNAMENT, MUTATION].iter().any(|param| param.name == key);
        if let Some(param) = spec.entry().params.iter().find(|param| spec.gives(param) && !is_own(param.name)) {
            let cause = "an optimiser begins from chance, with the budget and the objectives of its problem";
            return Err(format!("{cause}; leave `{}` out of `{text}`", param.name));
        }
        match (name == nsga2::ENTRY.name, objectives > 1) {
            (true, false) => Err("`nsga2` trades off several objectives; give `objective` a list".to_owned()),
            (false, true) => Err(format!("`{name}` has one objective; give one, or use `nsga2`")),
            _ => Ok(Self(spec)),
        }
    }

    /// Evaluates `steps` assignments, of which there must be one. `values` gives all objectives, where there are several.
    pub fn solve(
        &self,
        problem: &impl Assignments,
        values: impl Fn(&[u32]) -> Vec<f64> + Sync + Send,
        steps: u64,
        seed: u64,
    ) -> (Found, Front) {
        let (spec, rng) = (&self.0, &mut seeded(seed, Stream::Policy));
        let found = match spec.entry().name {
            name if name == GENETIC.name => Genetic::of(spec).run(problem, None, steps, rng),
            name if name == SWARM.name => swarm::run(problem, spec.number(&POPULATION) as usize, None, steps, rng),
            name if name == ANNEAL.name => {
                let start = problem.random(rng);
                Cooling::for_tasks(problem.cost(&start), start.len(), steps).run(Plain::new(problem, start, false), rng)
            }
            _ => return nsga2::evolve(&Genetic::of(spec), problem, values, None, steps, rng),
        };
        (found, Front::default())
    }
}
