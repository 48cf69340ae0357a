//! What a batch system adds to its machines: accounts, limits, reservations and outages. The terms are Slurm's.
//!
//! Times are on the workload's clock, and machines are named, so the rules can be put on other machines.

mod limits;
mod quotas;

use std::collections::BTreeMap;

pub use limits::{Limits, Tres, TresKind};
pub use quotas::{Quota, Quotas};

use crate::{Job, Preemption};

/// What becomes of a job that another preempts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are the values of PreemptMode")]
pub enum PreemptMode {
    #[default]
    Off,
    Cancel,
    Requeue,
    Suspend,
}

/// What gives a job the right to preempt another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreemptType {
    /// A partition of a higher tier.
    Partition,
    /// A QOS that lists the other's.
    Qos,
}

/// The settings of a partition.
#[derive(Clone, Debug)]
pub struct Partition {
    /// Its name.
    pub name: String,
    /// A higher one goes first, whatever the priorities.
    pub tier: u32,
    /// Its part in a priority, before that is scaled by the greatest.
    pub job_factor: f64,
    /// The QOS whose limits it has; empty if none.
    pub qos: String,
    /// What a unit of each resource is billed as, if not just the cores.
    pub billing: Option<Tres>,
    /// Whether its jobs have their nodes to themselves.
    pub is_exclusive: bool,
    /// In place of the cluster's.
    pub preempt_mode: Option<PreemptMode>,
    /// Only those of one job are set.
    pub limits: Limits,
}

/// What slurm.conf says.
#[derive(Clone, Debug, Default)]
pub struct Configuration {
    /// The parameters of the policy `slurm` that it comes to. `None` for a mere list of nodes.
    pub scheduler: Option<Vec<(&'static str, String)>>,
    /// SchedulerParameters as it stands, so that a change can keep the rest.
    pub scheduler_parameters: String,
    /// PriorityFlags, likewise.
    pub priority_flags: String,
    /// PriorityDecayHalfLife, in seconds.
    pub half_life: f64,
    /// PriorityCalcPeriod, in seconds.
    pub calc_period: f64,
    /// The partitions.
    pub partitions: Vec<Partition>,
    /// By name, the nodes whose weight is not 1. The lightest are used first.
    pub node_weights: BTreeMap<String, u32>,
    /// Whether the limits of associations and QOS hold.
    pub enforces_limits: bool,
    /// Whether a job is billed for its dearest resource, and not for the sum.
    pub bills_dearest: bool,
    /// Who may preempt, and how unless the victim's partition or QOS says otherwise.
    pub preemption: Option<(PreemptType, PreemptMode)>,
    /// The settings that would change a replay, and are not modelled.
    pub unmodelled: Vec<String>,
    /// Those that are modelled only with a real cluster's records.
    pub needs_records: Vec<String>,
}

/// An account, or a user in an account.
#[derive(Clone, Debug)]
pub struct Association {
    /// The account.
    pub account: String,
    /// Empty for the account itself.
    pub user: String,
    /// Empty unless the user has an association for each partition.
    pub partition: String,
    /// The position of the account above it, which is before its own.
    pub parent: Option<usize>,
    /// `None` if it has its parent's standing.
    pub shares: Option<f64>,
    /// Its part in a priority, before that is scaled by the greatest.
    pub priority: f64,
    /// Its limits.
    pub limits: Limits,
    /// The decayed, billed seconds that it had used when the workload begins, without those of its children.
    pub past_use: f64,
}

/// A quality of service.
#[derive(Clone, Debug)]
pub struct Qos {
    /// Its name.
    pub name: String,
    /// Its part in a priority, before that is scaled by the greatest.
    pub priority: f64,
    /// What its jobs' use is multiplied by, for fair share.
    pub usage_factor: f64,
    /// The QOS whose jobs it may preempt.
    pub preempts: Vec<String>,
    /// In place of the cluster's.
    pub preempt_mode: Option<PreemptMode>,
    /// Whether its limits go before those of the partition's QOS.
    pub overrides_partition: bool,
    /// Its limits.
    pub limits: Limits,
}

/// Machines that are kept for the jobs that name the reservation.
#[derive(Clone, Debug)]
pub struct Reservation {
    /// Its name. One that recurs is there once for each time.
    pub name: String,
    /// The machines.
    pub machines: Vec<String>,
    /// From when other jobs must end before it begins.
    pub known_from: f64,
    /// When it begins.
    pub from: f64,
    /// When it ends.
    pub until: f64,
}

/// A time for which a machine took no new jobs.
#[derive(Clone, Debug)]
pub struct Outage {
    /// The machine.
    pub machine: String,
    /// When it began.
    pub from: f64,
    /// When it ended; infinite if it had not.
    pub until: f64,
}

/// What held jobs back, as far as a log shows it.
#[derive(Clone, Debug, Default)]
pub struct Inferred {
    /// The seconds from a task's being ready to its first chance to start.
    pub start_delay: f64,
    /// By user and QOS, in order: the most that those jobs hold at once.
    pub user_caps: Vec<([String; 2], Tres)>,
    /// In order of time: from then on, so many cores of this machine can be used.
    pub usable: Vec<(f64, String, f64)>,
}

/// The rules of a cluster.
#[derive(Clone, Debug, Default)]
pub struct ClusterRules {
    /// The scheduler's settings.
    pub configuration: Configuration,
    /// The tree of accounts and users.
    pub associations: Vec<Association>,
    /// The qualities of service.
    pub qos: Vec<Qos>,
    /// The reservations.
    pub reservations: Vec<Reservation>,
    /// The outages. Those of one machine do not overlap.
    pub outages: Vec<Outage>,
    /// When the scheduler was started, from which its timers count.
    pub booted: Option<f64>,
    /// When these records were taken, if they are a real cluster's.
    pub collected: Option<f64>,
    /// Whether the workload was collected on other machines or under other settings than these.
    pub is_trial: bool,
    /// What those records have that would change a replay, and is not modelled.
    pub unmodelled: Vec<String>,
    /// What calibration has added.
    pub inferred: Option<Inferred>,
}

/// The positions of what a job is charged to, among the rules.
#[derive(Clone, Copy, Debug, Default)]
pub struct Charged {
    /// The user's association, or else the account's.
    pub association: Option<usize>,
    /// The job's own QOS.
    pub qos: Option<usize>,
    /// Its first partition.
    pub partition: Option<usize>,
}

impl ClusterRules {
    /// Whether they can keep any policy from starting or preempting a task.
    pub fn bind(&self) -> bool {
        let calendar = self.reservations.len() + self.outages.len();
        calendar > 0 || self.has_limits() || self.inferred.is_some() || self.preemption().is_some()
    }

    /// All that would change a replay, and that it does not follow.
    pub fn not_followed(&self) -> Vec<String> {
        let lacking = if self.collected.is_some() { &[] } else { &self.configuration.needs_records[..] };
        [&self.configuration.unmodelled, lacking, &self.unmodelled].concat()
    }

    fn has_limits(&self) -> bool {
        self.configuration.enforces_limits && self.associations.len() + self.qos.len() > 0
    }

    /// How the cluster preempts, if it does.
    pub fn preemption(&self) -> Option<Preemption> {
        let (_, mode) = self.configuration.preemption?;
        self.kinds_of_job().find(|&victim| self.has_preemptor(victim))?;
        Some(if mode == PreemptMode::Suspend { Preemption::Suspend } else { Preemption::Requeue })
    }

    fn find_qos(&self, name: &str) -> Option<usize> {
        self.qos.iter().position(|qos| qos.name == name)
    }

    /// What a job is charged to. One without an account has its user's first.
    pub fn charged(&self, job: &Job<'_>) -> Charged {
        let find = |user: &str, partition: &str| {
            let in_account =
                |own: &Association| own.account == job.account || job.account.is_empty() && !user.is_empty();
            self.associations.iter().position(|own| own.user == user && own.partition == partition && in_account(own))
        };
        Charged {
            association: find(job.user, job.partition).or_else(|| find(job.user, "")).or_else(|| find("", "")),
            qos: self.find_qos(job.qos),
            partition: self.configuration.partitions.iter().position(|partition| partition.name == job.partition),
        }
    }

    /// The partition of such jobs.
    pub fn partition_of(&self, charged: Charged) -> Option<&Partition> {
        charged.partition.map(|at| &self.configuration.partitions[at])
    }

    /// The QOS of such jobs.
    pub fn qos_of(&self, charged: Charged) -> Option<&Qos> {
        charged.qos.map(|at| &self.qos[at])
    }

    /// What a job that holds `held` is billed as, each second.
    pub fn billing(&self, charged: Charged, held: &Tres) -> f64 {
        let Some(weights) = self.partition_of(charged).and_then(|partition| partition.billing) else {
            return held[TresKind::Cpus];
        };
        let each = TresKind::ALL.into_iter().map(|kind| weights[kind] * held[kind]);
        if self.configuration.bills_dearest { each.fold(0.0, f64::max) } else { each.sum() }
    }

    /// What such a job adds each second to the use by which fair share goes.
    pub fn charge_rate(&self, charged: Charged, held: &Tres) -> f64 {
        self.billing(charged, held) * self.qos_of(charged).map_or(1.0, |qos| qos.usage_factor)
    }

    /// What becomes of such a job when it is preempted.
    pub fn preempt_mode(&self, victim: Charged) -> PreemptMode {
        match self.configuration.preemption {
            Some((PreemptType::Qos, mode)) => self.qos_of(victim).and_then(|qos| qos.preempt_mode).unwrap_or(mode),
            Some((_, mode)) => self.partition_of(victim).and_then(|partition| partition.preempt_mode).unwrap_or(mode),
            None => PreemptMode::Off,
        }
    }

    /// Whether jobs of the one kind may preempt those of the other.
    pub fn may_preempt(&self, own: Charged, victim: Charged) -> bool {
        let outranks = match self.configuration.preemption {
            Some((PreemptType::Qos, _)) => {
                self.qos_of(own).zip(self.qos_of(victim)).is_some_and(|(own, other)| own.preempts.contains(&other.name))
            }
            _ => {
                self.partition_of(own).zip(self.partition_of(victim)).is_some_and(|(own, other)| own.tier > other.tier)
            }
        };
        outranks && self.preempt_mode(victim) != PreemptMode::Off
    }

    /// Jobs of each QOS and of each partition.
    pub fn kinds_of_job(&self) -> impl Iterator<Item = Charged> {
        let of_qos = (0..self.qos.len()).map(|at| Charged { qos: Some(at), ..Charged::default() });
        let partitions = 0..self.configuration.partitions.len();
        of_qos.chain(partitions.map(|at| Charged { partition: Some(at), ..Charged::default() }))
    }

    /// Whether any policy may preempt such jobs, where the cluster's own rules say who can be.
    pub(crate) fn lets_be_preempted(&self, victim: Charged) -> bool {
        self.has_preemptor(victim) || self.preemption().is_none()
    }

    fn has_preemptor(&self, victim: Charged) -> bool {
        self.kinds_of_job().any(|own| self.may_preempt(own, victim))
    }
}
