//! Seeded randomness. Each use has its own stream, so that adding noise to estimates does not change a policy's draws.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// What random numbers are drawn for. The numbers are part of what a seed means: never change one.
#[derive(Clone, Copy, Debug)]
pub enum Stream {
    /// A policy's own choices.
    Policy = 1,
    /// Noise on estimates.
    Estimates = 2,
    /// Generated submit times.
    Arrivals = 3,
    /// Generated task sizes.
    Sizes = 4,
    /// Generated machines.
    Machines = 5,
    /// Generated dependencies.
    Edges = 6,
    /// When machines fail and return.
    Failures = 7,
    /// When spot machines are evicted.
    Evictions = 8,
}

/// The generator for one use of `seed`.
pub fn seeded(seed: u64, stream: Stream) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(stream as u64);
    rng
}
