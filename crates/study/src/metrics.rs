//! The figures of one run.

use serde::Serialize;

/// The version of the JSON output.
pub const SCHEMA: u32 = 1;

/// How the tasks ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TaskCounts {
    /// They did all their work.
    pub finished: usize,
    /// They were killed at a limit, or an ancestor was.
    pub failed: usize,
    /// They could not be run, or an ancestor could not.
    pub rejected: usize,
    /// Rows of the file that were no usable task.
    pub skipped: usize,
}

/// A run's mean draw, carried on for longer and on more machines. It is no measurement.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Projection {
    /// For how many days.
    pub days: u32,
    /// On how many machines.
    pub machines: usize,
    /// The energy.
    pub energy_kwh: f64,
    /// Its price.
    pub energy_cost: Option<f64>,
    /// Its CO₂.
    pub carbon_grams: Option<f64>,
}

/// The figures of one run: the object that `simulate --json` prints.
///
/// Times are in seconds. Means, maxima and percentiles are over the finished tasks. A figure that cannot be known is
/// `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    pub(crate) schema: u32,
    /// The policy, with the parameters that were given.
    pub policy: String,
    /// The seed.
    pub seed: u64,
    /// How the tasks ended.
    pub tasks: TaskCounts,
    /// The last end minus the first submit.
    pub makespan: Option<f64>,
    /// No schedule of the finished tasks can have a shorter makespan.
    pub makespan_lower_bound: Option<f64>,
    /// The mean of start minus ready.
    pub mean_wait: Option<f64>,
    /// The median wait.
    pub p50_wait: Option<f64>,
    /// 95% of tasks wait no longer.
    pub p95_wait: Option<f64>,
    /// 99% of tasks wait no longer.
    pub p99_wait: Option<f64>,
    /// The longest wait.
    pub max_wait: Option<f64>,
    /// The mean of end minus submit.
    pub mean_response: Option<f64>,
    /// The median response.
    pub p50_response: Option<f64>,
    /// 95% of tasks have no longer a response.
    pub p95_response: Option<f64>,
    /// 99% of tasks have no longer a response.
    pub p99_response: Option<f64>,
    /// The mean of `1 + delay / max(alone, 10)`, where `alone` is the run time alone on the task's machine and `delay`
    /// is end − ready − `alone`.
    pub mean_bounded_slowdown: Option<f64>,
    /// The fraction of tasks with a deadline that ended late or did not finish.
    pub deadline_miss_rate: Option<f64>,
    /// The mean, over finished jobs, of the last end minus the first submit.
    pub mean_job_response: Option<f64>,
    /// The fraction of jobs with a deadline that ended late or did not finish.
    pub job_deadline_miss_rate: Option<f64>,
    /// Core-seconds of finished work, over cores × makespan. A rented machine counts while it is rented.
    pub utilisation: Option<f64>,
    /// What finished tasks used of the cores, over cores × makespan.
    pub core_use: Option<f64>,
    /// What finished tasks used of the memory, over capacity × makespan.
    pub memory_use: Option<f64>,
    /// What finished tasks used of the I/O, over capacity × makespan.
    pub io_use: Option<f64>,
    /// What finished tasks used of the GPUs, over capacity × makespan.
    pub gpu_use: Option<f64>,
    /// The GPUs that stood free, as a mean over the time during which some task waited for any.
    pub stranded_gpus: Option<f64>,
    /// The standard deviation of load over the machines, averaged over resources, and over time by the tasks running.
    pub load_spread: Option<f64>,
    /// The standard deviation of how often each machine was chosen, over the mean.
    pub choice_spread: Option<f64>,
    /// The longest of the machines' busy times minus the shortest, over their mean. A machine's busy time is its
    /// core-seconds of finished work over its cores.
    pub degree_of_imbalance: Option<f64>,
    /// How many attempts were followed by another.
    pub retries: usize,
    /// How many tasks had more than one attempt.
    pub retried_tasks: usize,
    /// How often a task was preempted or moved.
    pub preemptions: usize,
    /// How many migrations of VMs began.
    pub migrations: usize,
    /// The seconds for which hosts left some demand unmet, over those that they were on.
    pub slatah: Option<f64>,
    /// The work denied to migrating VMs, over the work that all VMs demanded.
    pub pdm: Option<f64>,
    /// The product of those two.
    pub slav: Option<f64>,
    /// The hosts whose demand was above their capacity at a round, over those that were on with a VM. Rounds are 300 s apart.
    pub overloaded_share: Option<f64>,
    /// The core-seconds held for work that had to be done again, or whose task did not finish.
    pub lost_core_seconds: f64,
    /// Memory that was held and not used; all of it, for an attempt that did not finish.
    pub wasted_memory_gib_hours: Option<f64>,
    /// The energy used.
    pub energy_joules: Option<f64>,
    /// No schedule can do the same work on less energy.
    pub energy_lower_bound: Option<f64>,
    /// The part of it that no task caused.
    pub idle_energy_joules: Option<f64>,
    /// The CO₂ of that energy.
    pub carbon_grams: Option<f64>,
    /// The price of that energy.
    pub energy_cost: Option<f64>,
    /// The price of the machines' time.
    pub machine_cost: Option<f64>,
    /// The price of the data that was sent between sites.
    pub data_cost: Option<f64>,
    /// The sum of those of the three prices that are known.
    pub cost: Option<f64>,
    /// Where machines are rented: the cost of the work itself, which no schedule can beat.
    pub cost_lower_bound: Option<f64>,
    /// The sum of the jobs' budgets, if each has one.
    pub budget: Option<f64>,
    /// How often a machine was rented.
    pub rentals: usize,
    /// How often one had notice of its eviction.
    pub evictions: usize,
    /// What the same mean draw would come to in 30 days.
    pub projection: Option<Projection>,
    /// How many tasks had no estimate and were given their true work as one, which flatters policies that use it.
    pub assumed_estimates: usize,
    /// If the policy searches from a greedy plan: the fraction by which it expected to have bettered that plan.
    pub gain_over_greedy: Option<f64>,
    /// How many tasks were submitted during the warm-up. They are run, and left out of the waits, responses and slowdowns.
    pub warm_up_tasks: usize,
}
