//! The policies by name.

use loadloom_core::{Cluster, Policy, TaskId, Workload};

use loadloom_sim::Options;

use crate::{Param, PolicySpec};

/// Every built-in policy. Where results tie, the earlier one is recommended.
pub static POLICIES: &[Entry] = &[
    crate::fcfs::ENTRY,
    crate::easy::ENTRY,
    crate::conservative::ENTRY,
    crate::multifactor::ENTRY,
    crate::slurm::ENTRY,
    crate::first_fit::ENTRY,
    crate::best_fit::ENTRY,
    crate::sjf::ENTRY,
    crate::edf::ENTRY,
    crate::loom::ENTRY,
    crate::srpt::ENTRY,
    crate::las::ENTRY,
    crate::lookahead::ENTRY,
    crate::round_robin::ENTRY,
    crate::least_connections::ENTRY,
    crate::earliest_finish::ENTRY,
    crate::min_min::MIN_MIN,
    crate::min_min::MAX_MIN,
    crate::heft::ENTRY,
    crate::peft::ENTRY,
    crate::hybrid::ENTRY,
    crate::mipsm::ENTRY,
    crate::kmeans::ENTRY,
    crate::hierarchy::ENTRY,
    crate::consolidation::ENTRY,
    crate::leasing::icpcp::ENTRY,
    crate::leasing::dpds::ENTRY,
    crate::shift::ENTRY,
    crate::search::direct::ANNEAL,
    crate::search::direct::GENETIC,
    crate::search::direct::SWARM,
    crate::search::nsga2::ENTRY,
    crate::random::ENTRY,
    crate::pinned::ENTRY,
];

/// Whether there is a machine to choose, or one that takes tasks beyond its cores. On one pool of cores, a policy that only
/// places tasks is a plain queue.
pub(crate) fn offers_choice(cluster: &Cluster, _: &Options) -> bool {
    cluster.count() > 1 || cluster.ids().any(|id| cluster.spec(id).sharing != loadloom_core::Sharing::Space)
}

/// For a policy that plans on a fixed list of machines, and is only a plain queue where they are rented.
pub(crate) fn is_fixed(cluster: &Cluster, _: &Options) -> bool {
    !cluster.has_rented()
}

/// Why a policy cannot run some input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsuited {
    /// The task at fault, if it is one.
    pub task: Option<TaskId>,
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub cure: String,
}

/// A registered policy.
#[derive(Debug)]
pub struct Entry {
    /// Its name in a spec.
    pub name: &'static str,
    /// What it does, in a line.
    pub summary: &'static str,
    /// Its parameters.
    pub params: &'static [Param],
    /// Whether it does without knowing tasks before they are submitted.
    pub online: bool,
    /// Whether it chooses tasks' machines itself, and so needs none to be named in the workload.
    pub chooses_machines: bool,
    /// Whether the workload has what the policy is about. If not, a comparison leaves it out unless asked.
    pub relevant: fn(&Workload) -> bool,
    /// The same for the machines and the options.
    pub relevant_on: fn(&Cluster, &Options) -> bool,
    /// Whether it is about preemption, so that a comparison without any leaves it out unless asked.
    pub needs_preemption: bool,
    /// Whether it goes by leases or tariffs, which only a simulation has, and refuses a cluster without them.
    pub needs_prices: bool,
    /// Whether it is about VMs on hosts, and only a plain queue without any.
    pub needs_hosts: bool,
    /// Whether it can take over in the middle of a run, once it has heard which tasks run and which are ready.
    pub(crate) takes_over: bool,
    /// Whether its runs take several times as long as most, so that a comparison starts with them.
    pub is_slow: bool,
    /// Why it may hold a ready task back although there is room, where the policy itself does not tell.
    pub holds_back: Option<&'static str>,
    pub(crate) check: fn(&PolicySpec, &Workload, &Cluster) -> Result<(), Unsuited>,
    pub(crate) build: fn(&PolicySpec, u64) -> Box<dyn Policy>,
}

impl Entry {
    /// An online policy without parameters that suits any input.
    pub(crate) const fn new(
        name: &'static str,
        summary: &'static str,
        build: fn(&PolicySpec, u64) -> Box<dyn Policy>,
    ) -> Self {
        Self {
            name,
            summary,
            params: &[],
            online: true,
            chooses_machines: true,
            needs_preemption: false,
            needs_hosts: false,
            needs_prices: false,
            takes_over: false,
            is_slow: false,
            holds_back: None,
            relevant: |_| true,
            relevant_on: |_, _| true,
            check: |_, _, _| Ok(()),
            build,
        }
    }
}
