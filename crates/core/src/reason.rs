//! How a task ended, and why.

use crate::{Resource, TaskId, Workload};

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
    /// A policy stopped it for a while. Only a row of a schedule ends so, and never a task.
    Preempted,
}

impl State {
    /// The word for it in the schedule file.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::Rejected => "rejected",
            Self::Preempted => "preempted",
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
    /// All by itself it passes the limit for which this is Slurm's word.
    Limit(&'static str),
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
    /// It is a service, and the machine that it names is not there or cannot hold it.
    NotOnOwnMachine,
    /// It was still waiting when the replay was over for the endless tasks.
    NeverRoom,
    /// It is a pod, and its rules let no node take it, as this says.
    NoNode(String),
    /// A policy stopped it, to go on later.
    Preempted,
    /// It was preempted, and then did not run again, as this says.
    Abandoned(String),
    /// It really ran, and failed as this says.
    Engine(String),
}

impl Reason {
    /// The state of a task that ends for this reason.
    pub fn state(&self) -> State {
        match self {
            Self::Preempted => State::Preempted,
            Self::AncestorFailed(_)
            | Self::Abandoned(_)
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
        let amount = |resource, value| workload.resource_names().describe(resource, value);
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
            Self::Limit(word) => format!("it asks for more than a limit of the cluster allows ({word})"),
            Self::AncestorRejected(task) => format!("it depends on `{}`, which was rejected", workload.name(task)),
            Self::AncestorFailed(task) => format!("it depends on `{}`, which failed", workload.name(task)),
            Self::Policy(ref reason) | Self::Engine(ref reason) | Self::NoNode(ref reason) => reason.clone(),
            Self::Preempted => "it was preempted".to_owned(),
            Self::Abandoned(ref reason) => format!("it was preempted, and did not run again: {reason}"),
            Self::TimeLimit => "it ran past its time limit".to_owned(),
            Self::MemoryLimit => "it used more memory than it asked for".to_owned(),
            Self::Outgrown => "it outgrew its lowered memory request".to_owned(),
            Self::Squeezed => "it ran past its time limit on its lowered request for cores".to_owned(),
            Self::NeverRoom => "it would wait for ever, behind tasks that never end".to_owned(),
            Self::DataLost => "time and again, its machine went down before its data was there".to_owned(),
            Self::MachineLost => "its machine failed".to_owned(),
            Self::NotOnOwnMachine => "it is a service, and its `machine` is not there or cannot hold it".to_owned(),
            Self::NoMachineLeft => "the machines that could run it have gone".to_owned(),
        }
    }
}
