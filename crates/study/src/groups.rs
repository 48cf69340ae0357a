//! The figures of a run or of a log by user, account and partition.

use std::collections::BTreeMap;

use loadloom_core::{Cluster, Resource, State, TaskId, Time, Workload};
use serde::Serialize;

use crate::measure::slowdowns;
use crate::workload_summary::Uses;
use crate::{Run, Scenario, bounded_slowdown};

/// What tasks are grouped by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Grouping {
    User,
    Account,
    Partition,
}

/// The tasks of one user, account or partition.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    /// Its name; empty for the tasks that have none.
    pub name: String,
    /// How many there are.
    pub tasks: usize,
    /// Their mean wait, if that of any is known.
    pub mean_wait: Option<f64>,
    /// Their longest.
    pub max_wait: Option<f64>,
    /// Their mean bounded slowdown.
    pub mean_bounded_slowdown: Option<f64>,
    /// Their cores times their run times.
    pub core_seconds: f64,
    /// Their part of all of those.
    pub share_used: f64,
    /// Their part of those that were held while some task waited, which is when a scheduler chooses.
    pub share_received: Option<f64>,
    /// What their shares in Slurm entitle them to among the groups that have tasks; without shares, an equal part. For a
    /// partition, its part of the cores.
    pub share_due: Option<f64>,
    /// How much of their requests they used.
    #[serde(rename = "use")]
    pub uses: Uses,
}

/// A task's time in the queue, and from when until when it then ran.
struct Life {
    wait: f64,
    slowdown: f64,
    start: f64,
    end: f64,
}

/// How long some task had waited by each time: the stretches, each with the length of those before.
struct Contention(Vec<(f64, f64, f64)>);

impl Contention {
    fn of<'a>(lives: impl Iterator<Item = &'a Life>) -> Self {
        let mut waits = Vec::from_iter(
            lives.filter(|life| life.wait > 0.0).map(|life| (Time::new(life.start - life.wait), life.start)),
        );
        waits.sort_unstable_by_key(|wait| wait.0);
        let mut stretches: Vec<(f64, f64, f64)> = Vec::new();
        for (from, until) in waits {
            match stretches.last_mut() {
                Some(last) if from.seconds() <= last.1 => last.1 = last.1.max(until),
                last => {
                    let before = last.map_or(0.0, |last| last.2 + last.1 - last.0);
                    stretches.push((from.seconds(), until, before));
                }
            }
        }
        Self(stretches)
    }

    fn by(&self, time: f64) -> f64 {
        let last = self.0[..self.0.partition_point(|stretch| stretch.0 <= time)].last();
        last.map_or(0.0, |&(from, until, before)| before + time.min(until) - from)
    }
}

impl Grouping {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::User, Self::Account, Self::Partition];

    /// Its name.
    pub fn word(self) -> &'static str {
        ["user", "account", "partition"][self as usize]
    }

    fn name(self, workload: &Workload, task: TaskId) -> &str {
        let job = workload.job(task);
        [job.user, job.account, job.partition][self as usize]
    }

    /// How many names of the kind the tasks have.
    pub fn count(self, workload: &Workload) -> usize {
        let partitions = workload.ids().filter_map(|task| workload.constraint(task).partitions.first());
        match self {
            Self::User => workload.users().symbols().count(),
            Self::Account => workload.accounts().symbols().count(),
            Self::Partition => std::collections::BTreeSet::from_iter(partitions).len(),
        }
    }

    /// The part of the cluster that each name is entitled to, in any unit. An account's shares are divided among those
    /// below it that have tasks.
    fn entitlements<'a>(self, workload: &'a Workload, cluster: &'a Cluster) -> BTreeMap<&'a str, f64> {
        let (rules, mut due) = (cluster.rules(), BTreeMap::new());
        if self == Self::Partition {
            for machine in cluster.ids() {
                let share = cluster.spec(machine).capacity.get(Resource::Cores) / cluster.total(Resource::Cores);
                cluster
                    .attributes(machine)
                    .partitions
                    .iter()
                    .for_each(|name| *due.entry(name.as_str()).or_default() += share);
            }
            return due;
        }
        let classes = BTreeMap::from_iter(workload.ids().map(|task| (workload.job_class(task), task)));
        let leaves = classes
            .values()
            .filter_map(|&task| Some((rules.charged(&workload.job(task)).association?, self.name(workload, task))));
        let leaves = BTreeMap::from_iter(leaves);
        let path = |leaf: usize| std::iter::successors(Some(leaf), |&at| rules.associations[at].parent);
        let (shares, mut levels) =
            (|at: usize| rules.associations[at].shares.unwrap_or(1.0), BTreeMap::<_, f64>::new());
        for at in std::collections::BTreeSet::from_iter(leaves.keys().flat_map(|&leaf| path(leaf))) {
            *levels.entry(rules.associations[at].parent).or_default() += shares(at);
        }
        for (&leaf, name) in &leaves {
            let part = |at: usize| shares(at) / levels[&rules.associations[at].parent].max(f64::MIN_POSITIVE);
            *due.entry(name).or_default() += path(leaf).map(part).product::<f64>();
        }
        due
    }

    /// From the greatest use.
    fn groups(self, workload: &Workload, cluster: &Cluster, lives: &[(TaskId, Option<Life>)]) -> Vec<Group> {
        let mut members = BTreeMap::<&str, Vec<_>>::new();
        lives.iter().for_each(|own| members.entry(self.name(workload, own.0)).or_default().push(own));
        let (contention, due) =
            (Contention::of(lives.iter().flat_map(|own| &own.1)), self.entitlements(workload, cluster));
        let cores = |task| workload.shape(task).request.get(Resource::Cores);
        let equal = (due.is_empty() && self != Self::Partition).then_some(1.0 / members.len() as f64);
        let mut groups = Vec::from_iter(members.into_iter().map(|(name, own)| {
            let lives = || own.iter().filter_map(|(task, life)| Some((*task, life.as_ref()?)));
            let known = Some(lives().count() as f64).filter(|&known| known > 0.0);
            let slowdowns: f64 = lives().map(|(_, life)| life.slowdown).sum();
            Group {
                name: name.to_owned(),
                tasks: own.len(),
                mean_wait: known.map(|known| lives().map(|(_, life)| life.wait).sum::<f64>() / known),
                max_wait: lives().map(|(_, life)| life.wait).reduce(f64::max),
                mean_bounded_slowdown: known.map(|known| slowdowns / known),
                core_seconds: own.iter().map(|&&(task, _)| cores(task) * workload.work(task)).sum(),
                share_used: 0.0,
                share_received: Some(
                    lives()
                        .map(|(task, life)| cores(task) * (contention.by(life.end) - contention.by(life.start)))
                        .sum(),
                ),
                share_due: due.get(name).copied().or(equal),
                uses: Uses::of(workload, own.iter().map(|own| own.0)),
            }
        }));
        let used = groups.iter().map(|group| group.core_seconds).sum::<f64>().max(f64::MIN_POSITIVE);
        let received: f64 = groups.iter().filter_map(|group| group.share_received).sum();
        for group in &mut groups {
            group.share_used = group.core_seconds / used;
            group.share_received = group.share_received.filter(|_| received > 0.0).map(|own| own / received);
        }
        groups.sort_by(|a, b| b.core_seconds.total_cmp(&a.core_seconds));
        groups
    }

    /// Of the tasks after the warm-up. The waits are of those that finished.
    pub fn of_run(self, run: &Run, scenario: &Scenario) -> Vec<Group> {
        let (outcome, workload, slowdown) = (&run.outcome, &scenario.workload, slowdowns(&run.outcome));
        let life = |task| {
            let last = outcome.last_segment(task).filter(|_| outcome.state(task) == State::Finished)?;
            Some(Life {
                wait: outcome.wait(task, &last),
                slowdown: slowdown(task, &last),
                start: last.start,
                end: last.finish,
            })
        };
        let lives = Vec::from_iter(workload.ids().filter(scenario.measures()).map(|task| (task, life(task))));
        self.groups(workload, &scenario.cluster, &lives)
    }

    /// With the waits that a log has, of the tasks that were submitted `from` then on.
    pub fn of_log(self, workload: &Workload, cluster: &Cluster, from: f64) -> Vec<Group> {
        let life = |task| {
            let (wait, work) = (workload.logged_wait(task)?, workload.work(task));
            let start = workload.submit(task) + wait;
            Some(Life { wait, slowdown: bounded_slowdown(wait, work), start, end: start + work })
        };
        let measured = workload.ids().filter(|&task| workload.submit(task) >= from);
        self.groups(workload, cluster, &Vec::from_iter(measured.map(|task| (task, life(task)))))
    }
}
