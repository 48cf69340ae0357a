//! Which limits hold for each task, in the order of Slurm's manual on resource limits.
//!
//! Of the partition's QOS, the job's QOS and the association, the first that sets a limit counts. With 20 jobs a user
//! in the partition's QOS and 4 in the association, a user may run 20. The group limits of the accounts above an
//! association all hold.

use foldhash::HashMap;

use super::limits::{self, Words};
use super::{Charged, ClusterRules, Limits, Tres, TresKind};
use crate::text::Distinct;
use crate::{Cluster, Job, Resource, TaskId, Workload};

/// A limit on what some running tasks hold together.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    /// The number of the sum that those tasks add to.
    pub counter: usize,
    /// What is summed.
    pub kind: TresKind,
    /// The most that the sum may be once this task has started. Infinite if another limit goes before it.
    pub most: f64,
    /// Slurm's reason for a job that it holds back.
    pub reason: &'static str,
}

/// Tasks of one user, account, QOS and partition.
#[derive(Clone, Debug)]
struct Class {
    charged: Charged,
    quotas: Vec<Quota>,
    /// The limits on one job, with the wall time in place of the jobs.
    per_job: [(f64, &'static str); 6],
    is_preemptible: bool,
}

/// The limits of each task of a workload.
#[derive(Clone, Debug)]
pub struct Quotas {
    classes: Vec<Class>,
    class_of: Vec<u32>,
    counters: usize,
    largest_node: f64,
}

/// A sum, by the first of its reasons, its QOS or association, the user or account within that, and what it counts.
type Counters<'a> = Distinct<(&'static str, usize, &'a str, TresKind)>;

fn class<'a>(rules: &ClusterRules, job: &Job<'a>, counters: &mut Counters<'a>) -> Class {
    let (charged, mut quotas) = (rules.charged(job), Vec::new());
    // Takes the limits that are not `overridden`, and returns which are from now on.
    let mut add = |words: Words, owner: usize, within: &'a str, most: &Tres, mut overridden: [bool; 6]| {
        for kind in TresKind::ALL.into_iter().filter(|&kind| most[kind].is_finite()) {
            let counter = counters.intern(&(words[0], owner, within, kind)) as usize;
            let most = if std::mem::replace(&mut overridden[kind as usize], true) { f64::INFINITY } else { most[kind] };
            quotas.push(Quota { counter, kind, most, reason: words[kind as usize] });
        }
        overridden
    };
    let caps = rules.inferred.as_ref().map_or(&[][..], |inferred| &inferred.user_caps);
    if let Ok(at) = caps.binary_search_by_key(&[job.user, job.qos], |([user, qos], _)| [user, qos]) {
        add(limits::INFERRED, at, "", &caps[at].1, [false; 6]);
    }
    let mut on_one_job: Vec<(&Limits, Words)> = Vec::new();
    if rules.has_limits() {
        let partition = rules.partition_of(charged);
        let mut qos = [partition.and_then(|partition| rules.find_qos(&partition.qos)), charged.qos];
        qos.rotate_left(usize::from(rules.qos_of(charged).is_some_and(|own| own.overrides_partition)));
        let [mut group, mut user, mut account] = [[false; 6]; 3];
        for at in [qos[0], qos[1].filter(|_| qos[1] != qos[0])].into_iter().flatten() {
            let own = &rules.qos[at].limits;
            group = add(limits::QOS_GROUP, at, "", &own.group, group);
            user = add(limits::QOS_USER, at, job.user, &own.user, user);
            account = add(limits::QOS_ACCOUNT, at, job.account, &own.account, account);
            on_one_job.push((own, limits::QOS_JOB));
        }
        if let Some(at) = charged.association {
            let own = &rules.associations[at].limits;
            add(limits::ASSOCIATION_USER, at, job.user, &own.user, std::array::from_fn(|i| user[i] || account[i]));
            on_one_job.push((own, limits::ASSOCIATION_JOB));
        }
        for at in std::iter::successors(charged.association, |&at| rules.associations[at].parent) {
            add(limits::ASSOCIATION_GROUP, at, "", &rules.associations[at].limits.group, group);
        }
        on_one_job.extend(partition.map(|partition| (&partition.limits, limits::PARTITION_JOB)));
    }
    let per_job = std::array::from_fn(|i| {
        let each = on_one_job.iter().map(|(own, words)| (if i == 0 { own.wall } else { own.job.0[i] }, words[i]));
        each.into_iter().find(|(most, _)| most.is_finite()).unwrap_or((f64::INFINITY, ""))
    });
    Class { charged, quotas, per_job, is_preemptible: rules.lets_be_preempted(charged) }
}

impl Quotas {
    /// Those that the rules of `cluster` put on `workload`.
    pub fn new(workload: &Workload, cluster: &Cluster) -> Self {
        let (mut known, mut classes, mut counters) = (HashMap::default(), Vec::new(), Counters::default());
        let class_of = |task| {
            *known.entry(workload.job_class(task)).or_insert_with(|| {
                classes.push(class(cluster.rules(), &workload.job(task), &mut counters));
                classes.len() as u32 - 1
            })
        };
        let class_of = workload.ids().map(class_of).collect();
        let largest_node = cluster.specs().iter().map(|spec| spec.capacity.get(Resource::Cores)).fold(0.0, f64::max);
        Self { classes, class_of, counters: counters.values.len(), largest_node }
    }

    fn class(&self, task: TaskId) -> &Class {
        &self.classes[self.class_of[task.index()] as usize]
    }

    /// How many sums there are.
    pub fn counter_count(&self) -> usize {
        self.counters
    }

    /// The limits that count the task.
    pub fn of(&self, task: TaskId) -> &[Quota] {
        &self.class(task).quotas
    }

    /// What the task counts for. Jobs on one node share it, so each has its part of the largest.
    pub fn held(&self, task: TaskId, workload: &Workload, rules: &ClusterRules) -> Tres {
        let mut held = workload.job(task).held;
        held[TresKind::Billing] = rules.billing(self.class(task).charged, &held).floor();
        let least = if held[TresKind::Nodes] > 1.0 { held[TresKind::Nodes] } else { 0.0 };
        held[TresKind::Nodes] = (held[TresKind::Cpus] / self.largest_node).max(least);
        held
    }

    /// Slurm's reason for never starting the task, if it passes a limit all by itself.
    pub fn refusal(&self, task: TaskId, workload: &Workload, rules: &ClusterRules) -> Option<&'static str> {
        let (class, held) = (self.class(task), self.held(task, workload, rules));
        let mut asked = held.0;
        asked[0] = workload.time_limit(task).unwrap_or(0.0);
        let on_one_job = class.per_job.iter().zip(asked).find(|&(&(most, _), asked)| asked > most);
        let on_all = || class.quotas.iter().find(|quota| held[quota.kind] > quota.most).map(|quota| quota.reason);
        on_one_job.map(|(&(_, reason), _)| reason).or_else(on_all)
    }

    pub(crate) fn is_preemptible(&self, task: TaskId) -> bool {
        self.class(task).is_preemptible
    }
}
