//! What became of every task in a run.

use std::borrow::Cow;
use std::sync::Arc;

use crate::records::{Earlier, Records, Stage};
use crate::{
    Amounts, Cluster, MachineId, Placement, PowerState, Resource, RunTimes, Shape, Sharing, TaskId, Timeline, Workload,
};

/// How a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// It did all its work.
    Finished,
    /// It was killed, or an ancestor was.
    Failed,
    /// It could not be run, or an ancestor could not.
    Rejected,
}

impl State {
    /// The word for it in the schedule file.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::Rejected => "rejected",
        }
    }
}

/// Why a task did not finish.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// No machine has this much of one resource.
    TooLarge {
        /// The resource.
        resource: Resource,
        /// What the task needs on one machine.
        asked: f64,
        /// The most that a machine has.
        largest: f64,
    },
    /// All machines together do not have this much.
    LargerThanCluster {
        /// The resource.
        resource: Resource,
        /// What the task needs in all.
        asked: f64,
        /// What the cluster has.
        total: f64,
    },
    /// Each resource is there somewhere, but no machine has all of them.
    NoCombination,
    /// Too few machines can take a part of it.
    TooFewMachines,
    /// Its partition, or what it asks of labels and taints, rules out every machine.
    NoMachineAllowed,
    /// It would fit the cluster, but not the machines that it may use.
    TooLargeWhereAllowed,
    /// This ancestor was rejected.
    AncestorRejected(TaskId),
    /// This ancestor failed.
    AncestorFailed(TaskId),
    /// The policy gave up on it.
    Policy(String),
    /// It ran past its time limit.
    TimeLimit,
    /// It used more memory than it asked for.
    MemoryLimit,
    /// It used more memory than right-sizing had left it.
    Outgrown,
    /// It ran past its time limit on the fewer cores that right-sizing had left it.
    Squeezed,
    /// A machine that it ran on failed.
    MachineLost,
    /// Time and again, its machine went down while its data was on the way.
    DataLost,
    /// The machines that could take it have gone for good.
    NoMachineLeft,
    /// It was still waiting when the replay was over for the endless tasks.
    NeverRoom,
    /// It really ran, and failed as this says.
    Engine(String),
}

impl Reason {
    /// The state of a task that ends for this reason.
    pub fn state(&self) -> State {
        match self {
            Self::AncestorFailed(_)
            | Self::Engine(_)
            | Self::TimeLimit
            | Self::MemoryLimit
            | Self::Outgrown
            | Self::Squeezed
            | Self::MachineLost => State::Failed,
            _ => State::Rejected,
        }
    }

    /// The reason in words.
    pub fn describe(&self, workload: &Workload) -> String {
        let amount = Amounts::describe;
        match *self {
            Self::TooLarge { resource, asked, largest } => {
                format!("it needs {} and the largest machine has {largest}", amount(resource, asked))
            }
            Self::LargerThanCluster { resource, asked, total } => {
                format!("it needs {} and the whole cluster has {total}", amount(resource, asked))
            }
            Self::NoCombination => "no one machine has all that it asks for".to_owned(),
            Self::TooFewMachines => "too few machines can take a part of it".to_owned(),
            Self::NoMachineAllowed => "its partition, selectors or tolerations allow no machine".to_owned(),
            Self::TooLargeWhereAllowed => {
                "it does not fit the machines that its partition, selectors and tolerations allow".to_owned()
            }
            Self::AncestorRejected(task) => format!("it depends on `{}`, which was rejected", workload.name(task)),
            Self::AncestorFailed(task) => format!("it depends on `{}`, which failed", workload.name(task)),
            Self::Policy(ref reason) | Self::Engine(ref reason) => reason.clone(),
            Self::TimeLimit => "it ran past its time limit".to_owned(),
            Self::MemoryLimit => "it used more memory than it asked for".to_owned(),
            Self::Outgrown => "it outgrew its lowered memory request".to_owned(),
            Self::Squeezed => "it ran past its time limit on its lowered request for cores".to_owned(),
            Self::NeverRoom => "it would wait for ever, behind tasks that never end".to_owned(),
            Self::DataLost => "time and again, its machine went down before its data was there".to_owned(),
            Self::MachineLost => "its machine failed, and it could not be retried".to_owned(),
            Self::NoMachineLeft => "the machines that could run it have gone".to_owned(),
        }
    }
}

/// One stay of a task on its machines. Times are on the run's clock.
#[derive(Clone, Debug)]
pub struct Attempt<'a> {
    /// Where it ran.
    pub placement: Cow<'a, Placement>,
    /// When it could first have started.
    pub ready: f64,
    /// From when it held its request: before its start, if it had to wait there for its data or a boot.
    pub placed: f64,
    /// When it started.
    pub start: f64,
    /// When it ended.
    pub finish: f64,
    /// Whether any of its machines was time-shared.
    pub time_shared: bool,
    /// Its request, which right-sizing may have lowered.
    pub shape: &'a Shape,
    /// Why it did not finish.
    pub failure: Option<&'a Reason>,
    size: usize,
}

/// A completed run, with its input.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub(crate) workload: Arc<Workload>,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) timeline: Timeline,
    pub(crate) run_times: RunTimes,
    pub(crate) records: Records,
    pub(crate) assumed_estimates: usize,
}

impl Outcome {
    /// The tasks.
    #[inline]
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// The machines.
    #[inline]
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The clock that the times here are on.
    #[inline]
    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// How long tasks take on machines.
    #[inline]
    pub fn run_times(&self) -> &RunTimes {
        &self.run_times
    }

    /// How many tasks had no estimate, and were given their true work as one.
    pub fn assumed_estimates(&self) -> usize {
        self.assumed_estimates
    }

    /// When the last attempt ended, if there was any.
    pub fn last_end(&self) -> Option<f64> {
        self.records.last_end
    }

    /// When the task was submitted.
    #[inline]
    pub fn submit(&self, task: TaskId) -> f64 {
        self.timeline.submit(self.workload.submit(task))
    }

    /// How the task ended.
    #[inline]
    pub fn state(&self, task: TaskId) -> State {
        match self.records.get(task).stage {
            Stage::Over(state) => state,
            stage => unreachable!("the ledger gives an outcome only when all tasks are over, not {stage:?}"),
        }
    }

    /// The tasks that did not finish, in file order, each with the reason.
    pub fn unfinished(&self) -> impl Iterator<Item = (TaskId, &Reason)> {
        self.records.reasons.iter().map(|(&task, reason)| (task, reason))
    }

    /// Why the task did not finish.
    pub fn reason(&self, task: TaskId) -> Option<&Reason> {
        self.records.reasons.get(&task)
    }

    /// Where and when the task last ran, if it did.
    #[inline(always)]
    pub fn attempt(&self, task: TaskId) -> Option<Attempt<'_>> {
        let (record, size) = (self.records.get(task), self.records.size(&self.workload, task));
        Some(Attempt {
            placement: self.records.placement(task)?,
            ready: self.records.ready(task, self.submit(task)),
            placed: self.records.placed(task),
            start: record.start,
            finish: record.finish,
            time_shared: record.time_shared,
            shape: self.records.shape(&self.workload, size),
            failure: if record.stage == Stage::Over(State::Finished) { None } else { self.reason(task) },
            size,
        })
    }

    /// The task's attempts, from first to last. Each but the first was ready when the one before ended.
    #[inline]
    pub fn attempts(&self, task: TaskId) -> impl Iterator<Item = Attempt<'_>> {
        let retried = self.records.get(task).attempt > 0;
        let earlier = retried.then(|| self.records.earlier.get(&task)).flatten().map_or(&[][..], Vec::as_slice);
        let earlier = earlier.iter().filter_map(move |Earlier { record, placed, size, reason }| {
            Some(Attempt {
                placement: self.records.placement_of(record)?,
                ready: self.records.ready(task, self.submit(task)),
                placed: *placed,
                start: record.start,
                finish: record.finish,
                time_shared: record.time_shared,
                shape: self.records.shape(&self.workload, *size),
                failure: Some(reason),
                size: *size,
            })
        });
        earlier.chain(self.attempt(task)).scan(None, |last_end: &mut Option<f64>, attempt| {
            Some(Attempt { ready: last_end.replace(attempt.finish).unwrap_or(attempt.ready), ..attempt })
        })
    }

    /// The task's rows in a schedule: each attempt, or else one without, and why it did not finish.
    pub fn rows(&self, task: TaskId) -> impl Iterator<Item = (Option<Attempt<'_>>, Option<&Reason>)> {
        let never_ran = self.attempt(task).is_none().then(|| (None, self.reason(task)));
        self.attempts(task)
            .map(|attempt| (attempt.failure, attempt))
            .map(|(failure, attempt)| (Some(attempt), failure))
            .chain(never_ran)
    }

    /// Every attempt, in file order.
    pub fn all_attempts(&self) -> impl Iterator<Item = (TaskId, Attempt<'_>)> {
        self.workload.ids().flat_map(|task| self.attempts(task).map(move |attempt| (task, attempt)))
    }

    /// The tasks that were tried more than once, in file order.
    pub fn retried(&self) -> impl Iterator<Item = TaskId> {
        self.records.earlier.iter().filter(|(_, earlier)| !earlier.is_empty()).map(|(&task, _)| task)
    }

    /// The seconds that the task was ready and not running, over all its attempts. `last` is its [`Self::attempt`].
    #[inline]
    pub fn wait(&self, task: TaskId, last: &Attempt<'_>) -> f64 {
        (last.start - last.ready - self.lost_seconds(task)).max(0.0)
    }

    /// The seconds that the task ran before its last attempt.
    #[inline]
    fn lost_seconds(&self, task: TaskId) -> f64 {
        if self.records.get(task).attempt == 0 {
            return 0.0;
        }
        self.records
            .earlier
            .get(&task)
            .into_iter()
            .flatten()
            .map(|earlier| earlier.record.finish - earlier.record.start)
            .sum()
    }

    /// Whether requests were lowered in this run.
    #[inline]
    pub fn is_right_sized(&self) -> bool {
        !self.records.size_of.is_empty()
    }

    /// What the task used during an attempt.
    #[inline]
    pub fn used(&self, task: TaskId, attempt: &Attempt<'_>) -> Amounts {
        self.records.use_under(&self.workload, task, attempt.size).0
    }

    /// Each change of a machine's power state, in order of time. All machines begin on.
    pub fn power_changes(&self) -> &[(f64, MachineId, PowerState)] {
        &self.records.power
    }

    /// Each time that a machine went down (false) or came up (true), in order of time. All machines begin up.
    pub fn presence_changes(&self) -> &[(f64, MachineId, bool)] {
        &self.records.presence
    }

    /// How a machine was shared at the end of the instant `time`.
    pub fn sharing(&self, machine: MachineId, time: f64) -> Sharing {
        let switches = self.records.switches.get(&machine).map_or(&[][..], Vec::as_slice);
        let last = switches[..switches.partition_point(|&(at, _)| at <= time)].last();
        last.map_or(self.cluster.spec(machine).sharing, |&(_, sharing)| sharing)
    }

    /// The seconds that the task would take alone on `placement`.
    #[inline]
    pub fn alone(&self, task: TaskId, placement: &Placement) -> f64 {
        self.run_times.across(&self.workload, &self.cluster, task, placement)
    }
}
