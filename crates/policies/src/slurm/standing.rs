//! The shares and priorities at the end of a log, which `sshare` and `sprio` show on the real cluster.

use std::collections::BTreeMap;

use loadloom_core::{Cluster, TaskId, Workload, YEAR};

use super::ENTRY;
use super::order::Order;
use super::settings::Settings;
use super::timers::Grid;
use crate::PolicySpec;

/// A user's standing in an account.
#[derive(Clone, Debug)]
pub struct Share {
    /// Its position among the cluster's associations.
    pub association: usize,
    /// The decayed, billed seconds.
    pub used: f64,
    /// The factor of Fair Tree.
    pub fair_share: f64,
}

/// A job in the queue.
#[derive(Clone, Debug)]
pub struct PendingJob {
    /// The job.
    pub task: TaskId,
    /// Its priority, rounded down.
    pub priority: f64,
}

/// What the policy `slurm` makes of a cluster's state when its records were taken.
#[derive(Clone, Debug)]
pub struct Standing {
    /// For each user of the cluster.
    pub shares: Vec<Share>,
    /// For each job of the queue, in file order.
    pub queue: Vec<PendingJob>,
}

/// The class of each task.
fn classes(workload: &Workload, order: &mut Order, cluster: &Cluster) -> Vec<usize> {
    let mut known = BTreeMap::new();
    let class =
        |task| *known.entry(workload.job_class(task)).or_insert_with(|| order.add_class(&workload.job(task), cluster));
    workload.ids().map(class).collect()
}

impl Standing {
    /// After the jobs of `log` have run as it says. `None` unless the cluster is of collected records.
    pub fn of(log: &Workload, queue: &Workload, cluster: &Cluster) -> Option<Self> {
        let (rules, settings) = (cluster.rules(), Settings::new(&PolicySpec::of(&ENTRY), cluster));
        let (now, (first, _)) = (rules.collected?, log.submit_range());
        let calculations = Grid { origin: rules.booted.unwrap_or(first), period: settings.calc_period };
        let mut order = Order::new(settings, cluster, calculations.floor(first));
        let [logged, pending] = [log, queue].map(|workload| classes(workload, &mut order, cluster));

        let run = |task: TaskId| {
            let start = log.submit(task) + log.logged_wait(task).unwrap_or(0.0);
            [(start, true, task), ((start + log.work(task)).min(now), false, task)]
        };
        let mut changes = Vec::from_iter(log.ids().flat_map(run).filter(|&(time, ..)| time <= now));
        changes.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (time, is_running, task) in changes {
            order.charge(logged[task.index()], &log.job(task), is_running, time, cluster);
        }
        let as_of = order.shares.update(now);
        order.shares.rank(now);

        let priority = |task: TaskId| {
            let (class, factors) = (pending[task.index()], &settings.factors);
            let age = ((as_of - queue.submit(task)) / factors.max_age.max(1.0)).clamp(0.0, 1.0);
            let fixed = order.fixed(class, &queue.job(task), queue.estimate(task).unwrap_or(YEAR), cluster);
            PendingJob { task, priority: (factors.age * age + order.fair_share(class) + fixed).floor().max(1.0) }
        };
        let users = order.associations.iter().enumerate().filter(|&(at, _)| !rules.associations[at].user.is_empty());
        let share = |(association, &node)| Share {
            association,
            used: order.shares.used(node),
            fair_share: order.shares.factor(node),
        };
        Some(Self { shares: users.map(share).collect(), queue: queue.ids().map(priority).collect() })
    }
}
