//! Threads for one job.

use crate::Error;

/// Runs `job` with threads that end with it, by default one for each core. The shared ones would be missing, and
/// waited for, in a forked copy of the process.
pub fn on_threads<T: Send>(threads: Option<usize>, job: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build();
    pool.map_err(|error| Error::run(format!("cannot start the threads: {error}")))?.install(job)
}
