//! Which of Slurm's refusals and reasons pass with time.

/// What `sbatch` says, in lower case, when Slurm did not hear or answer.
const OUT_OF_REACH: [&str; 8] = [
    "unable to contact",
    "timed out",
    "zero bytes",
    "connection",
    "standby",
    "authentication",
    "rate limit",
    "communication",
];

/// What it says when too many jobs are queued, or a part of the cluster is closed.
const FULL: [&str; 7] = [
    "submitjob",
    "maxsubmit",
    "temporarily",
    "try again",
    "not available (down",
    "inactive or drain",
    "submissions disabled",
];

/// What it says when no job of the run will be accepted.
const FORBIDDEN: [&str; 6] =
    ["invalid account", "invalid partition", "invalid qos", "permission denied", "reservation", "cannot run sbatch"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Refusal {
    /// The same may be accepted later.
    OutOfReach,
    /// So may this, and fewer jobs may be accepted now.
    Full,
    /// No job will be.
    Forbidden,
    /// This one will not.
    Unfit,
}

impl Refusal {
    pub(super) fn of(complaint: &str) -> Self {
        let complaint = complaint.to_lowercase();
        let kinds = [(Self::OutOfReach, &OUT_OF_REACH[..]), (Self::Full, &FULL), (Self::Forbidden, &FORBIDDEN)];
        let found = kinds.into_iter().find(|(_, words)| words.iter().any(|words| complaint.contains(words)));
        found.map_or(Self::Unfit, |(kind, _)| kind)
    }
}

/// Whether a job that is pending for this reason asks for more than a job may ever have. Slurm gives some of these also
/// while nodes are down, so they count only if `all_nodes_are_open`.
pub(super) fn never_starts(reason: &str, all_nodes_are_open: bool) -> bool {
    let too_large = ["PerJob", "PerNode", "QOSMin"].iter().any(|part| reason.contains(part));
    let barred = ["PartitionTimeLimit", "MaxMemPerLimit", "QOSNotAllowed", "AccountNotAllowed", "ReservationDeleted"];
    let unmatched = ["PartitionNodeLimit", "PartitionConfig", "BadConstraints"];
    too_large || barred.contains(&reason) || all_nodes_are_open && unmatched.contains(&reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_on_all_jobs_passes_and_one_on_each_job_does_not() {
        let policy = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)";
        let refusal = |limit| Refusal::of(&format!("sbatch: error: {limit}; Batch job submission failed: {policy}"));
        let on_all = ["AssocGrpSubmitJobsLimit", "QOSGrpSubmitJobsLimit", "MaxSubmitJobsPerAccount"];
        on_all.into_iter().for_each(|limit| assert_eq!(refusal(limit), Refusal::Full, "{limit}"));
        assert_eq!(refusal("QOSMaxWallDurationPerJobLimit"), Refusal::Unfit);
        assert!(["AssocMaxCpuPerJobLimit", "QOSMaxMemoryPerNode"].into_iter().all(|it| never_starts(it, false)));
        let passing = ["QOSMaxJobsPerUserLimit", "AssocGrpCpuLimit", "Priority", "PartitionDown", "JobArrayTaskLimit"];
        assert!(!passing.into_iter().any(|reason| never_starts(reason, true)));
        assert!(never_starts("PartitionNodeLimit", true) && !never_starts("PartitionNodeLimit", false));
    }
}
