//! The first stage: a job's tier and priority.
//!
//! Jobs that may preempt go first, then those in a reservation, then the higher PriorityTier, and then the higher
//! priority. That is the weighted sum of factors from 0 to 1. With the weights `size=1000,qos=2000`, a job on 4 of 9 cores
//! and 1 of 3 nodes, whose QOS has 10 where the highest has 100, gets 1000 × (4/9 + 1/3) / 2 + 2000 × 0.1 = 588.

use std::collections::BTreeMap;

use loadloom_core::{Charged, Cluster, Job, MachineId, Members, Resource, Tres, TresKind};

use super::settings::Settings;
use crate::parts::fair_share::{FairShare, ROOT};

/// The jobs of one user, account, QOS, reservation and partition.
pub(super) struct Class {
    pub(super) charged: Charged,
    /// Numbers that are the same for the jobs of one user, of one association, and of one partition.
    pub(super) user: usize,
    pub(super) association: usize,
    pub(super) partition: usize,
    pub(super) is_exclusive: bool,
    pub(super) may_preempt: bool,
    pub(super) tier: u64,
    /// The weighted factors of the association, the partition and the QOS.
    standing: f64,
}

/// The machines of a partition, and what they have together.
pub(super) struct Pool {
    name: String,
    pub(super) machines: Members,
    totals: Tres,
}

pub(super) struct Order {
    settings: Settings,
    pub(super) shares: FairShare,
    pub(super) classes: Vec<Class>,
    pub(super) partitions: Vec<Pool>,
    /// The number in `shares` of each of the cluster's associations.
    pub(super) associations: Vec<usize>,
    /// The same for the accounts and users that only jobs name.
    unlisted: BTreeMap<(String, Option<String>), usize>,
    users: BTreeMap<String, usize>,
}

impl Order {
    /// `calculated` is a time at which priorities were worked out, no later than the first job.
    pub(super) fn new(settings: Settings, cluster: &Cluster, calculated: f64) -> Self {
        let mut shares = FairShare::new(settings.factors.half_life, settings.calc_period, calculated);
        let mut associations = Vec::new();
        for own in &cluster.rules().associations {
            associations.push(match own.parent {
                Some(parent) => shares.add(associations[parent], !own.user.is_empty(), own.shares, own.past_use),
                None => {
                    shares.add_use(ROOT, own.past_use);
                    ROOT
                }
            });
        }
        let (classes, partitions, unlisted, users) = Default::default();
        Self { settings, shares, classes, partitions, associations, unlisted, users }
    }

    /// A user whom the cluster does not list has one share of their account, and such an account one of the whole.
    fn association(&mut self, job: &Job<'_>, charged: Charged, cluster: &Cluster) -> usize {
        let mut unlisted = |parent, user: Option<&str>| {
            let key = (job.account.to_owned(), user.map(str::to_owned));
            *self.unlisted.entry(key).or_insert_with(|| self.shares.add(parent, user.is_some(), Some(1.0), 0.0))
        };
        let account = match charged.association {
            Some(at) if !cluster.rules().associations[at].user.is_empty() => return self.associations[at],
            Some(at) => self.associations[at],
            None if job.account.is_empty() => ROOT,
            None => unlisted(ROOT, None),
        };
        unlisted(account, Some(job.user))
    }

    fn partition(&mut self, name: &str, cluster: &Cluster) -> usize {
        self.partitions.iter().position(|pool| pool.name == name).unwrap_or_else(|| {
            let has = |machine: MachineId| cluster.attributes(machine).partitions.iter().any(|own| own == name);
            let is_known = cluster.ids().any(has);
            let machines = Members::of(cluster.ids().map(|machine| !is_known || has(machine)));
            let total = |resource| {
                let own = cluster.ids().filter(|&machine| machines.contains(machine));
                own.map(|machine| cluster.spec(machine).capacity.get(resource)).sum()
            };
            let [cores, memory, gpus] = [Resource::Cores, Resource::Memory, Resource::Gpus].map(total);
            let totals = Tres([0.0, cores, memory, gpus, machines.count() as f64, 0.0]);
            self.partitions.push(Pool { name: name.to_owned(), machines, totals });
            self.partitions.len() - 1
        })
    }

    /// Adds the class of a job, and returns its number.
    pub(super) fn add_class(&mut self, job: &Job<'_>, cluster: &Cluster) -> usize {
        let rules = cluster.rules();
        let (charged, users) = (rules.charged(job), self.users.len());
        let (partition, qos) = (rules.partition_of(charged), rules.qos_of(charged));
        let part =
            |own: Option<f64>, all: &mut dyn Iterator<Item = f64>| own.map_or(0.0, |own| own / all.fold(1.0, f64::max));
        let factors = [
            part(
                charged.association.map(|at| rules.associations[at].priority),
                &mut rules.associations.iter().map(|it| it.priority),
            ),
            part(partition.map(|it| it.job_factor), &mut rules.configuration.partitions.iter().map(|it| it.job_factor)),
            part(qos.map(|it| it.priority), &mut rules.qos.iter().map(|it| it.priority)),
        ];
        let victims = rules.kinds_of_job().filter(|&victim| rules.may_preempt(charged, victim)).count() as u64;
        let class = Class {
            charged,
            user: *self.users.entry(job.user.to_owned()).or_insert(users),
            association: self.association(job, charged, cluster),
            partition: self.partition(job.partition, cluster),
            is_exclusive: cluster.count() > 1 && partition.is_some_and(|partition| partition.is_exclusive),
            may_preempt: victims > 0,
            tier: victims << 33
                | u64::from(!job.reservation.is_empty()) << 32
                | partition.map_or(1, |it| it.tier.into()),
            standing: factors.iter().zip(self.settings.weights).map(|(factor, weight)| factor * weight).sum(),
        };
        self.classes.push(class);
        self.classes.len() - 1
    }

    /// The part of a job's priority that does not change while it waits.
    pub(super) fn fixed(&self, class: usize, job: &Job<'_>, estimate: f64, cluster: &Cluster) -> f64 {
        let (class, mut asked) = (&self.classes[class], job.held);
        asked[TresKind::Cpus] = job.asked_cores;
        let totals = &self.partitions[class.partition].totals;
        let weighted = self.settings.tres_weights.iter().filter(|&&(kind, _)| totals[kind] > 0.0);
        let tres: f64 = weighted.map(|&(kind, weight)| weight * asked[kind] / totals[kind]).sum();
        self.settings.factors.size(job.asked_cores, job.asked_nodes, estimate, cluster) + class.standing + tres
    }

    /// The weighted fair share of a class, as of the last ranking.
    pub(super) fn fair_share(&self, class: usize) -> f64 {
        self.settings.factors.fairshare * self.shares.factor(self.classes[class].association)
    }

    /// Records that a job has started, or that it has ended.
    pub(super) fn charge(&mut self, class: usize, job: &Job<'_>, is_running: bool, now: f64, cluster: &Cluster) {
        let class = &self.classes[class];
        self.shares.charge(class.association, cluster.rules().charge_rate(class.charged, &job.held), is_running, now);
    }
}
