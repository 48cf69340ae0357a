//! Simulated annealing (Kirkpatrick et al., 1983), with geometric cooling. It returns the best candidate seen.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Found, Genes, Problem, map_all};

/// A rise of this many temperatures is accepted once in nine million times, so no number is drawn for it.
const HOPELESS: f64 = 16.0;

/// The annealer's place in a problem.
pub(crate) trait Walk {
    /// A change of place.
    type Move;

    /// A move, and how much it would raise the energy.
    fn propose(&mut self, rng: &mut ChaCha8Rng) -> Option<(Self::Move, f64)>;

    fn accept(&mut self, step: Self::Move);

    /// The place and its cost. `progress` runs from 0 to 1, and lets the energy change in the course of a search.
    fn inspect(&mut self, progress: f64) -> (&[u32], f64);

    /// How many steps pass between inspections.
    fn period(&self) -> u64 {
        1
    }
}

/// A walk over any problem, whose energy is the cost.
pub(crate) struct Plain<'a, P> {
    problem: &'a P,
    genes: Genes,
    cost: f64,
    /// Whether a candidate is drawn afresh, and not made by a small change.
    leaps: bool,
}

impl<'a, P: Problem> Plain<'a, P> {
    pub(crate) fn new(problem: &'a P, genes: Genes, leaps: bool) -> Self {
        Self { problem, cost: problem.cost(&genes), genes, leaps }
    }
}

impl<P: Problem> Walk for Plain<'_, P> {
    type Move = (Genes, f64);

    fn propose(&mut self, rng: &mut ChaCha8Rng) -> Option<(Self::Move, f64)> {
        let mut genes = if self.leaps { self.problem.random(rng) } else { self.genes.clone() };
        if !self.leaps {
            self.problem.nudge(&mut genes, rng);
        }
        let cost = self.problem.cost(&genes);
        Some(((genes, cost), cost - self.cost))
    }

    fn accept(&mut self, step: Self::Move) {
        (self.genes, self.cost) = step;
    }

    fn inspect(&mut self, _: f64) -> (&[u32], f64) {
        (&self.genes, self.cost)
    }
}

/// From `hot` to `cold` in `steps` evaluations. At a temperature of zero, it is a hill climb.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cooling {
    pub(crate) hot: f64,
    pub(crate) cold: f64,
    pub(crate) steps: u64,
}

impl Cooling {
    /// For a walk that moves one of `tasks` at a step, from a plan of this cost.
    pub(super) fn for_tasks(cost: f64, tasks: usize, steps: u64) -> Self {
        // One task accounts for about this much of the cost.
        let unit = if cost.is_finite() { cost / tasks as f64 } else { 0.0 };
        Self { hot: 0.05 * unit, cold: 0.0005 * unit, steps }
    }

    pub(crate) fn run(&self, mut walk: impl Walk, rng: &mut ChaCha8Rng) -> Found {
        let (mut found, period) = (Found { evaluations: 1, ..Found::default() }, walk.period());
        let fall =
            if self.hot > 0.0 { libm::pow(self.cold / self.hot, period as f64 / self.steps as f64) } else { 1.0 };
        let mut temperature = self.hot;
        loop {
            let (genes, cost) = walk.inspect(found.evaluations as f64 / self.steps as f64);
            found.keep(genes, cost);
            let steps = period.min(self.steps.saturating_sub(found.evaluations));
            if steps == 0 {
                return found;
            }
            for _ in 0..steps {
                if let Some((step, rise)) = walk.propose(rng)
                    && accepts(rise, temperature, rng)
                {
                    walk.accept(step);
                }
            }
            found.evaluations += steps;
            temperature *= fall;
        }
    }

    /// Divides the steps among `chains` walks, which run on all cores. `effort` is that of one step.
    pub(crate) fn run_chains<W: Walk>(
        &self,
        chains: u64,
        effort: usize,
        walk: impl Fn() -> W + Sync + Send,
        rng: &mut ChaCha8Rng,
    ) -> Found {
        let chains = chains.min(self.steps);
        let each = Self { steps: self.steps / chains, ..*self };
        let generators = (0..chains).map(|_| ChaCha8Rng::from_rng(rng)).collect();
        let effort = effort.saturating_mul(each.steps as usize);
        Found::abreast(map_all(generators, effort, |mut rng| each.run(walk(), &mut rng)))
    }
}

#[inline]
fn accepts(rise: f64, temperature: f64, rng: &mut ChaCha8Rng) -> bool {
    rise <= 0.0 || (rise < HOPELESS * temperature && rng.random::<f64>() < libm::exp(-rise / temperature))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rise_of_one_temperature_is_accepted_once_in_e_times() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut accepted = |rise, temperature| (0..10_000).filter(|_| accepts(rise, temperature, &mut rng)).count();
        // 10,000 / e = 3,679, with a standard deviation of 48.
        assert!((3500..3850).contains(&accepted(5.0, 5.0)));
        assert_eq!((accepted(-1.0, 0.0), accepted(1.0, 0.0)), (10_000, 0));
    }
}
