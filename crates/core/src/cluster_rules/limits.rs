//! What limits count, and Slurm's word for a job that each holds back.

use std::ops::{Index, IndexMut};

/// Something that a limit counts. Slurm calls these trackable resources, but for the jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub enum TresKind {
    Jobs,
    Cpus,
    /// In MiB.
    Memory,
    Gpus,
    Nodes,
    Billing,
}

impl TresKind {
    /// All of them, in order.
    pub const ALL: [Self; 6] = [Self::Jobs, Self::Cpus, Self::Memory, Self::Gpus, Self::Nodes, Self::Billing];
}

/// A number for each [`TresKind`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tres(pub [f64; 6]);

impl Tres {
    /// No limit on anything.
    pub const UNLIMITED: Self = Self([f64::INFINITY; 6]);
}

impl Index<TresKind> for Tres {
    type Output = f64;

    fn index(&self, kind: TresKind) -> &f64 {
        &self.0[kind as usize]
    }
}

impl IndexMut<TresKind> for Tres {
    fn index_mut(&mut self, kind: TresKind) -> &mut f64 {
        &mut self.0[kind as usize]
    }
}

/// The limits of a QOS, an association or a partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// On all its running jobs together.
    pub group: Tres,
    /// On those of each user.
    pub user: Tres,
    /// On those of each account.
    pub account: Tres,
    /// On each job.
    pub job: Tres,
    /// On the time limit of each job, in seconds.
    pub wall: f64,
}

impl Limits {
    /// None at all.
    pub const NONE: Self = Self {
        group: Tres::UNLIMITED,
        user: Tres::UNLIMITED,
        account: Tres::UNLIMITED,
        job: Tres::UNLIMITED,
        wall: f64::INFINITY,
    };
}

/// Slurm's reasons, in the order of [`TresKind`]. For one job, the first is that of its time limit.
pub(super) type Words = [&'static str; 6];

pub(super) const QOS_GROUP: Words =
    ["QOSGrpJobsLimit", "QOSGrpCpuLimit", "QOSGrpMemLimit", "QOSGrpGRES", "QOSGrpNodeLimit", "QOSGrpBilling"];

pub(super) const QOS_USER: Words = [
    "QOSMaxJobsPerUserLimit",
    "QOSMaxCpuPerUserLimit",
    "QOSMaxMemoryPerUser",
    "QOSMaxGRESPerUser",
    "QOSMaxNodePerUserLimit",
    "QOSMaxBillingPerUser",
];

pub(super) const QOS_ACCOUNT: Words = [
    "MaxJobsPerAccount",
    "MaxCpuPerAccount",
    "MaxMemoryPerAccount",
    "MaxGRESPerAccount",
    "MaxNodePerAccount",
    "MaxBillingPerAccount",
];

pub(super) const QOS_JOB: Words = [
    "QOSMaxWallDurationPerJobLimit",
    "QOSMaxCpuPerJobLimit",
    "QOSMaxMemoryPerJob",
    "QOSMaxGRESPerJob",
    "QOSMaxNodePerJobLimit",
    "QOSMaxBillingPerJob",
];

pub(super) const ASSOCIATION_GROUP: Words = [
    "AssocGrpJobsLimit",
    "AssocGrpCpuLimit",
    "AssocGrpMemLimit",
    "AssocGrpGRES",
    "AssocGrpNodeLimit",
    "AssocGrpBilling",
];

/// An association limits only the number of a user's jobs.
pub(super) const ASSOCIATION_USER: Words = ["AssocMaxJobsLimit"; 6];

pub(super) const ASSOCIATION_JOB: Words = [
    "AssocMaxWallDurationPerJobLimit",
    "AssocMaxCpuPerJobLimit",
    "AssocMaxMemPerJob",
    "AssocMaxGRESPerJob",
    "AssocMaxNodePerJobLimit",
    "AssocMaxBillingPerJob",
];

/// A partition limits only the time and the nodes.
pub(super) const PARTITION_JOB: Words = ["PartitionTimeLimit", "", "", "", "PartitionNodeLimit", ""];

/// These are not Slurm's: the limit is inferred from a log.
pub(super) const INFERRED: Words = ["InferredMaxJobsPerUser", "InferredMaxCpuPerUser", "", "", "", ""];
