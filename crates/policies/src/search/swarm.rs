//! Particle swarm optimisation (Kennedy and Eberhart, 1995), with the constriction of Clerc and Kennedy (2002).
//!
//! As is usual in scheduling, a particle has a real coordinate for each task, whose whole part is the task's machine.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::assignment::Assignments;
use super::{Found, Genes, Problem, map_all};

const INERTIA: f32 = 0.7298;
const PULL: f32 = 1.4962;

struct Particle {
    place: Vec<f32>,
    velocity: Vec<f32>,
    best: Found,
    rng: ChaCha8Rng,
}

fn middle(gene: u32) -> f32 {
    gene as f32 + 0.5
}

impl Particle {
    fn new(genes: &[u32], mut rng: ChaCha8Rng) -> Self {
        let velocity = genes.iter().map(|_| rng.random_range(-1.0..1.0)).collect();
        Self { place: genes.iter().copied().map(middle).collect(), velocity, best: Found::default(), rng }
    }

    fn fly(&mut self, leader: &[u32], machines: f32) {
        let goals = self.best.genes.iter().zip(leader);
        for ((place, velocity), (&own, &led)) in self.place.iter_mut().zip(&mut self.velocity).zip(goals) {
            let [a, b] = self.rng.random::<[f32; 2]>();
            *velocity = INERTIA * *velocity + PULL * (a * (middle(own) - *place) + b * (middle(led) - *place));
            // A velocity that dies away would end in subnormal numbers, which are very slow.
            *velocity = if velocity.abs() < 1e-6 { 0.0 } else { velocity.clamp(-machines, machines) };
            *place = (*place + *velocity).clamp(0.0, machines);
        }
    }

    fn evaluate(&mut self, problem: &impl Assignments) -> (Genes, f64) {
        let genes: Genes = self.place.iter().enumerate().map(|(task, &x)| problem.nearest(task, x as usize)).collect();
        let cost = problem.cost(&genes);
        self.best.offer(&genes, cost);
        (genes, cost)
    }
}

/// Evaluates `steps` candidates, of which `start` is the first.
pub(super) fn run(
    problem: &impl Assignments,
    particles: usize,
    start: Option<Genes>,
    steps: u64,
    rng: &mut ChaCha8Rng,
) -> Found {
    let first = start.into_iter().chain(std::iter::repeat_with(|| problem.random(rng)));
    let first: Vec<Genes> = first.take(steps.min(particles as u64) as usize).collect();
    let mut swarm: Vec<_> = first.iter().map(|genes| Particle::new(genes, ChaCha8Rng::from_rng(rng))).collect();
    let (mut found, machines) = (Found::default(), problem.machine_count() as f32);
    while found.evaluations < steps {
        let flying = swarm.iter_mut().take((steps - found.evaluations).min(particles as u64) as usize).collect();
        let landed = map_all(flying, 4 * problem.effort(), |particle: &mut Particle| {
            particle.fly(&found.genes, machines);
            particle.evaluate(problem)
        });
        landed.iter().for_each(|(genes, cost)| found.offer(genes, *cost));
    }
    found
}
