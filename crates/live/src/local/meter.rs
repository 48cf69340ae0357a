//! Measures one task from inside its keeper, which reaps all of the task's processes and has no other children.
//!
//! CPU time and I/O are the kernel's exact totals. The peak of memory is the larger of two figures: the sampled sum
//! over all processes, and the kernel's exact peak of the largest one.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use super::procfs::Sample;
use crate::Usage;

/// Samples are a tenth of the task's age apart, within these bounds.
const SHORTEST_GAP: Duration = Duration::from_millis(20);
const LONGEST_GAP: Duration = Duration::from_millis(500);

/// A gap is also at least this many times what a sample costs, so that sampling takes 2% of a core at most.
const REST_FACTOR: u32 = 50;

/// The seconds over which rates are taken.
const RATE_WINDOW: f64 = 0.4;

/// The kernel counts I/O in blocks of 512 bytes.
const BLOCKS_PER_MIB: f64 = 2048.0;

/// The kernel's figures for all children reaped so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Reaped {
    cpu: f64,
    io: f64,
    /// The MiB of the largest. It is never below the keeper's own size, which a child has until it calls `exec`.
    pub(super) largest: f64,
}

impl Reaped {
    pub(super) fn read() -> Self {
        getrusage(UsageWho::RUSAGE_CHILDREN).map_or_else(
            |_| Self::default(),
            |usage| Self {
                cpu: (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6,
                io: (usage.block_reads() + usage.block_writes()) as f64 / BLOCKS_PER_MIB,
                largest: usage.max_rss() as f64 / 1024.0,
            },
        )
    }
}

pub(super) struct Meter {
    pub(super) began: Instant,
    pub(super) next_sample: Instant,
    before: Reaped,
    /// The greatest sampled memory.
    pub(super) peak: Option<f64>,
    threads: HashMap<i32, (f64, f64)>,
    /// Seconds on a core and waiting for one, as far as samples have seen.
    queueing: (f64, f64),
    /// The age, the seconds of demand for cores and the I/O at which the present window began.
    window: [f64; 3],
}

impl Meter {
    pub(super) fn start() -> Self {
        let (began, before) = (Instant::now(), Reaped::read());
        let (threads, queueing, window) = Default::default();
        Self { began, next_sample: began + SHORTEST_GAP, before, peak: None, threads, queueing, window }
    }

    /// Takes a sample. At the end of a window it returns the demand for cores, memory and I/O.
    pub(super) fn sample(&mut self) -> Option<[f64; 3]> {
        let own_time =
            || getrusage(UsageWho::RUSAGE_SELF).map_or(0, |u| (u.user_time() + u.system_time()).num_microseconds());
        let spent = own_time();
        let (sample, reaped) = (Sample::below(std::process::id() as i32), Reaped::read());
        let cost = Duration::from_micros((own_time() - spent).max(0) as u64);
        let age = self.began.elapsed();
        self.next_sample = self.began + age + (age / 10).clamp(SHORTEST_GAP, LONGEST_GAP).max(cost * REST_FACTOR);
        self.peak = Some(sample.memory.max(self.peak.unwrap_or(0.0)));
        for (thread, (ran, waited)) in &sample.threads {
            let before = self.threads.get(thread).copied().unwrap_or_default();
            self.queueing.0 += (ran - before.0).max(0.0);
            self.queueing.1 += (waited - before.1).max(0.0);
        }
        self.threads = sample.threads;
        let demand = sample.cpu + reaped.cpu - self.before.cpu + self.queueing.1;
        let now = [age.as_secs_f64(), demand, sample.io + reaped.io - self.before.io];
        let [seconds, demand, io] = std::array::from_fn(|at| (now[at] - self.window[at]).max(0.0));
        (seconds >= RATE_WINDOW).then(|| {
            self.window = now;
            [demand / seconds, sample.memory, io / seconds]
        })
    }

    /// The totals, once every process is reaped. Up to `inherited` MiB, the kernel's peak may be the keeper's own.
    pub(super) fn finish(&self, seconds: f64, after: &Reaped, inherited: f64) -> Usage {
        let (cpu, (ran, waited)) = (after.cpu - self.before.cpu, self.queueing);
        let memory = match self.peak {
            Some(peak) if after.largest <= inherited => peak,
            peak => after.largest.max(peak.unwrap_or(0.0)),
        };
        // What samples missed is taken to have waited as much as what they saw.
        let cpu_wait = if ran > 0.0 { waited * (cpu / ran).max(1.0) } else { 0.0 };
        Usage { seconds, cpu: Some(cpu), cpu_wait, memory: Some(memory), io: Some(after.io - self.before.io) }
    }
}
