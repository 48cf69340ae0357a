//! Infers from a log what held its jobs back, so that it holds them back under every policy.
//!
//! Nothing is fitted to the logged waits. Each figure is read off the log as it ran.

mod history;
mod order;
mod usable;
mod users;

use std::sync::Arc;

use loadloom_core::{Cluster, ClusterRules, Inferred, Tres, TresKind, Workload};
use serde::Serialize;

use self::history::{Change, History};

/// The most that one user's jobs held at once, where more of them waited although there was room.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UserCap {
    /// The user.
    pub user: String,
    /// The QOS of the jobs that it counts, if the log has any.
    pub qos: Option<String>,
    /// In jobs, if that is what held them back.
    pub jobs: Option<f64>,
    /// In cores, if that is.
    pub cores: Option<f64>,
}

/// What has been inferred.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Calibration {
    /// The seconds from a task's being ready to its first chance to start.
    pub start_delay: f64,
    /// By name.
    pub user_caps: Vec<UserCap>,
    /// The part of the cores that was usable, on average from the first submit to the last start.
    pub usable_share: f64,
    /// For how many hours not all of them were.
    pub restricted_hours: usize,
    /// The policy `slurm` with the weights that order the jobs most as the log did, if no configuration gives any.
    pub order: Option<String>,
}

/// The median wait of the jobs that met an empty queue. It is lowered to that of those among them that also found room,
/// and to the lower quartile of all waits: a delay holds every job, so few can have waited less.
fn start_delay(history: &History) -> f64 {
    let (mut waiting, mut used, mut waits) = (0, 0.0, [Vec::new(), Vec::new()]);
    for &(_, change, job) in &history.changes {
        let job = &history.jobs[job];
        if change == Change::Submit && waiting == 0 {
            let has_room = used + job.cores <= history.cores;
            waits.iter_mut().take(1 + usize::from(has_room)).for_each(|waits| waits.push(job.start - job.submit));
        }
        match change {
            Change::Submit => waiting += 1,
            Change::Start => (waiting, used) = (waiting - 1, used + job.cores),
            Change::End => used -= job.cores,
            Change::Due => {}
        }
    }
    let median = |mut waits: Vec<f64>| {
        let middle = waits.len().checked_sub(1)? / 2;
        Some(*waits.select_nth_unstable_by(middle, f64::total_cmp).1)
    };
    let mut all = Vec::from_iter(history.jobs.iter().map(|job| job.start - job.submit));
    let quartile = *all.select_nth_unstable_by(history.jobs.len() / 4, f64::total_cmp).1;
    waits.into_iter().filter_map(median).fold(quartile, f64::min)
}

/// The cluster under what the log of `workload` shows. `None` if no task has a logged wait.
pub(crate) fn calibrate(workload: &Workload, cluster: &Cluster) -> Option<(Arc<Cluster>, Calibration)> {
    let start_delay = start_delay(&History::of(workload, cluster, 0.0)?);
    let history = History::of(workload, cluster, start_delay)?;
    let caps = users::caps(&history);
    let usable = usable::by_hour(&history, &caps, cluster);

    let mut user_caps = Vec::from_iter(history.users.into_iter().zip(caps).filter(|(_, cap)| *cap != Tres::UNLIMITED));
    user_caps.sort_by(|a, b| a.0.cmp(&b.0));
    let inferred = Inferred { start_delay, user_caps, usable: usable.steps };
    let shown = inferred.user_caps.iter().map(|([user, qos], cap)| {
        let [jobs, cores] =
            [TresKind::Jobs, TresKind::Cpus].map(|kind| Some(cap[kind]).filter(|most| most.is_finite()));
        UserCap { user: user.clone(), qos: Some(qos.clone()).filter(|name| !name.is_empty()), jobs, cores }
    });
    let mut calibration = Calibration {
        start_delay,
        user_caps: shown.collect(),
        usable_share: 1.0 - usable.lost_share,
        restricted_hours: usable.restricted_hours,
        order: None,
    };
    let mut rules = ClusterRules { inferred: Some(inferred), ..cluster.rules().clone() };
    if rules.configuration.scheduler.is_none() {
        rules.configuration.scheduler = order::weights(workload, &Arc::new(cluster.clone().with_rules(rules.clone())));
        calibration.order = rules.configuration.scheduler.as_ref().and_then(order::spec).map(|spec| spec.to_string());
    }
    Some((Arc::new(cluster.clone().with_rules(rules)), calibration))
}
