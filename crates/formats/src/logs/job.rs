//! One run of a job, as a log keeps it until all have been read.

use loadloom_core::{Fallback, Shape};

use super::local_time::Times;

pub(crate) const NO_RUN_TIME: &str = "a job with no run time";
pub(crate) const NOT_STARTED: &str = "a job that has not started";

/// One run of a job. Its texts are numbers among the log's labels.
#[derive(Default)]
pub(crate) struct Job {
    pub(crate) times: Times,
    /// Whether those are in no stated zone.
    pub(crate) is_local: bool,
    pub(crate) elapsed: Option<f64>,
    pub(crate) limit: Option<f64>,
    pub(crate) fallback: Fallback,
    pub(crate) cpu_time: Option<f64>,
    pub(crate) shape: Shape,
    pub(crate) nodes: f64,
    pub(crate) requeued: bool,
    pub(crate) running: bool,
    pub(crate) is_service: bool,
    pub(crate) priority: Option<f64>,
    /// The array or the workflow that it is a part of.
    pub(crate) group: u32,
    /// The ids of its parents, with spaces between them.
    pub(crate) after: u32,
    pub(crate) command: u32,
    pub(crate) user: u32,
    pub(crate) name: u32,
    pub(crate) partition: u32,
    pub(crate) account: u32,
    pub(crate) qos: u32,
    pub(crate) reservation: u32,
    pub(crate) node_list: u32,
    pub(crate) constraint: u32,
    /// The trackable resources that it asked for, if a type of GPU is among them.
    pub(crate) asked: u32,
    /// If it was given more.
    pub(crate) asked_cores: Option<f64>,
    pub(crate) asked_nodes: Option<f64>,
    pub(crate) was_preempted: bool,
    pub(crate) suspended: f64,
    /// What its wait is more than the time from its submit to its start.
    pub(crate) other_waiting: f64,
}

impl Job {
    /// Makes it a job that is submitted and starts at `time`, with what is left of it then.
    pub(crate) fn resume_at(&mut self, time: f64) {
        let (done, work) = (time - self.start(), self.work());
        self.cpu_time = self.cpu_time.map(|seconds| seconds * (1.0 - done / work));
        (self.elapsed, self.limit) = (Some(work - done), self.limit.map(|limit| (limit - done).max(1.0)));
        (self.times.submit, self.times.start, self.other_waiting) = (time, Some(time), 0.0);
    }

    pub(crate) fn submit(&self) -> f64 {
        self.times.submit.min(self.start())
    }

    /// What tells one run of a job from another.
    pub(crate) fn run_key(&self) -> [u64; 2] {
        [self.start(), if self.requeued && self.times.start.is_none() { self.work() } else { 0.0 }].map(f64::to_bits)
    }

    /// Whether it ran for another user at the same time as `other`, which no two runs of one job do.
    pub(crate) fn clashes(&self, other: &Self) -> bool {
        self.user != other.user
            && (self.start() + self.work()).min(other.start() + other.work()) > self.start().max(other.start())
    }

    /// Or else the submit.
    pub(crate) fn start(&self) -> f64 {
        self.times.start.unwrap_or(self.times.submit)
    }

    pub(crate) fn work(&self) -> f64 {
        self.elapsed.or(self.times.end.map(|end| end - self.start())).unwrap_or(0.0)
    }
}
