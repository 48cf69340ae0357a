//! Threads that help with a population, which may take less time to evaluate than a thread takes to start.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// How often the caller looks whether the others are done, before it sleeps.
const YIELDS: usize = 200;

/// A thread for each core but the caller's. They start when first needed, and end with this.
#[derive(Debug)]
pub(super) struct Helpers {
    cores: usize,
    /// With the process that has the threads: a fork of it has none.
    pool: OnceLock<(u32, Option<ThreadPool>)>,
}

impl Helpers {
    pub(super) fn new() -> Self {
        Self { cores: std::thread::available_parallelism().map_or(1, usize::from), pool: OnceLock::new() }
    }

    pub(super) fn cores(&self) -> usize {
        self.cores
    }

    /// Does `work` on each piece, on this thread and on `threads - 1` others. Whichever is free takes the next piece.
    pub(super) fn share<T>(&self, threads: usize, pieces: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
        let start = || (std::process::id(), ThreadPoolBuilder::new().num_threads(self.cores - 1).build().ok());
        let own = (threads > 1).then(|| self.pool.get_or_init(start)).filter(|(id, _)| *id == std::process::id());
        let Some((_, Some(pool))) = own else { return pieces.for_each(work) };
        let (pieces, busy) = (Mutex::new(pieces), AtomicUsize::new(threads));
        let next = || pieces.lock().unwrap_or_else(PoisonError::into_inner).next();
        let help = || {
            std::iter::from_fn(next).for_each(&work);
            busy.fetch_sub(1, Ordering::Relaxed);
        };
        pool.in_place_scope(|scope| {
            (1..threads).for_each(|_| scope.spawn(|_| help()));
            help();
            // The others are at their last pieces, and to sleep until then would take longer.
            for _ in (0..YIELDS).take_while(|_| busy.load(Ordering::Relaxed) > 0) {
                std::thread::yield_now();
            }
        });
    }
}
