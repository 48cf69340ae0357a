//! The parameters, which are those of slurm.conf. One that the user leaves out has the cluster's value.

use loadloom_core::{Cluster, TresKind};

use crate::parts::factors::{AGE, FAIRSHARE, FAVOR_SMALL, Factors, HALF_LIFE, MAX_AGE, RELATIVE_TO_TIME, SIZE, WEIGHT};
use crate::{Kind, Param, PolicySpec};

const fn weight(name: &'static str, help: &'static str) -> Param {
    Param { name, kind: WEIGHT, default: "0", help }
}

const fn tres(name: &'static str, help: &'static str) -> Param {
    Param { name, kind: Kind::Number { least: -4e9, most: 4e9 }, default: "0", help }
}

const fn whole(name: &'static str, least: u64, most: u64, default: &'static str, help: &'static str) -> Param {
    Param { name, kind: Kind::Integer { least, most }, default, help }
}

const fn flag(name: &'static str, help: &'static str) -> Param {
    Param { name, kind: Kind::SWITCH, default: "false", help }
}

const MILLION: u64 = 1_000_000;

pub(crate) const ASSOC: Param = weight("assoc", "PriorityWeightAssoc: the weight of the association's priority");
pub(crate) const PARTITION: Param = weight("partition", "PriorityWeightPartition: the weight of PriorityJobFactor");
pub(crate) const QOS: Param = weight("qos", "PriorityWeightQOS: the weight of the priority of the QOS");

/// Each with its name in `PriorityWeightTRES`.
pub(crate) const TRES_WEIGHTS: [(TresKind, Param, &str); 4] = [
    (
        TresKind::Cpus,
        tres("tres_cpu", "PriorityWeightTRES: the weight of the job's part of its partition's cores"),
        "CPU",
    ),
    (TresKind::Memory, tres("tres_mem", "The same for memory"), "Mem"),
    (TresKind::Gpus, tres("tres_gpu", "The same for GPUs"), "GRES/gpu"),
    (TresKind::Nodes, tres("tres_node", "The same for nodes"), "Node"),
];

pub(crate) const CALC_PERIOD: Param = Param {
    name: "calc_period",
    kind: Kind::Duration,
    default: "5min",
    help: "PriorityCalcPeriod: how often ages and fair shares are worked out; at least a minute",
};

pub(crate) const BACKFILLS: Param =
    flag("backfill", "SchedulerType: sched/backfill, or else sched/builtin").defaulting_to("true");

const SCHED_INTERVAL: Param =
    whole("sched_interval", 1, MILLION, "60", "The seconds between the main scheduler's passes over the whole queue");
const QUEUE_DEPTH: Param =
    whole("default_queue_depth", 1, 1000 * MILLION, "100", "How many jobs it looks at when one arrives or ends");
const PARTITION_DEPTH: Param =
    whole("partition_job_depth", 0, 1000 * MILLION, "0", "How many of each partition; 0 is no limit, here and below");
const BATCH_DELAY: Param =
    whole("batch_sched_delay", 0, MILLION, "3", "The least seconds between its passes for jobs that have come or gone");
const MIN_INTERVAL: Param =
    whole("sched_min_interval", 0, 3600 * MILLION, "2", "The least microseconds between any two of its passes");
const LIMIT_STOP: Param = flag("assoc_limit_stop", "A job that a limit holds back blocks its partition");
const BF_INTERVAL: Param = whole("bf_interval", 1, 10_800, "30", "The seconds between cycles of backfilling");
const BF_WINDOW: Param = whole("bf_window", 1, 43_200, "1440", "The minutes within which a reservation must begin");
const BF_RESOLUTION: Param =
    whole("bf_resolution", 1, 3600, "60", "The seconds to which reservations are rounded down");
const BF_TEST: Param = whole("bf_max_job_test", 1, MILLION, "500", "How many jobs a cycle tests");
const BF_USER: Param = whole("bf_max_job_user", 0, MILLION, "0", "How many of each user");
const BF_ASSOC: Param = whole("bf_max_job_assoc", 0, MILLION, "0", "How many of each association");
const BF_PART: Param = whole("bf_max_job_part", 0, MILLION, "0", "How many of each partition");
const BF_USER_PART: Param = whole("bf_max_job_user_part", 0, MILLION, "0", "How many of each user in each partition");
const BF_START: Param = whole("bf_max_job_start", 0, 10_000, "0", "How many jobs a cycle starts");
const BF_RESERVE: Param =
    whole("bf_job_part_count_reserve", 0, 100_000, "0", "How many jobs of each partition get a reservation");
const MIN_AGE: Param = whole(
    "bf_min_age_reserve",
    0,
    2_592_000,
    "0",
    "The seconds that a job must have waited to get a reservation, or to block others",
);
const MIN_PRIORITY: Param = whole("bf_min_prio_reserve", 0, 1 << 63, "0", "The priority that it needs for that");
const REQUEUE_DELAY: Param = whole("requeue_delay", 0, MILLION, "120", "The seconds that a requeued job is held");

/// The whole numbers and flags of `SchedulerParameters`, in Slurm's own units.
pub(crate) const SCHEDULER_PARAMETERS: &[Param] = PARAMS.split_at(16).1;

pub(super) const PARAMS: &[Param] = &[
    AGE,
    FAIRSHARE,
    SIZE,
    ASSOC,
    PARTITION,
    QOS,
    TRES_WEIGHTS[0].1,
    TRES_WEIGHTS[1].1,
    TRES_WEIGHTS[2].1,
    TRES_WEIGHTS[3].1,
    MAX_AGE,
    HALF_LIFE,
    CALC_PERIOD,
    FAVOR_SMALL,
    RELATIVE_TO_TIME,
    BACKFILLS,
    SCHED_INTERVAL,
    QUEUE_DEPTH,
    PARTITION_DEPTH,
    BATCH_DELAY,
    MIN_INTERVAL,
    LIMIT_STOP,
    BF_INTERVAL,
    BF_WINDOW,
    BF_RESOLUTION,
    BF_TEST,
    BF_USER,
    BF_ASSOC,
    BF_PART,
    BF_USER_PART,
    BF_START,
    BF_RESERVE,
    MIN_AGE,
    MIN_PRIORITY,
    REQUEUE_DELAY,
];

/// Times are in seconds, and a count that has no limit is the greatest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub(super) factors: Factors,
    /// Of the association, the partition and the QOS.
    pub(super) weights: [f64; 3],
    pub(super) tres_weights: [(TresKind, f64); 4],
    pub(super) calc_period: f64,
    pub(super) backfills: bool,
    pub(super) sched_interval: f64,
    pub(super) queue_depth: u64,
    pub(super) partition_depth: u64,
    pub(super) batch_delay: f64,
    pub(super) stops_at_limits: bool,
    pub(super) backfill_interval: f64,
    pub(super) window: f64,
    pub(super) resolution: f64,
    pub(super) most_tested: u64,
    /// For each user, association, partition, and user in a partition.
    pub(super) most_tested_each: [u64; 4],
    pub(super) most_started: u64,
    pub(super) most_reserved: u64,
    pub(super) min_age: f64,
    pub(super) min_priority: f64,
    pub(super) requeue_delay: f64,
}

/// With the cluster's value for each parameter that is not given.
pub(crate) fn completed(given: &PolicySpec, cluster: &Cluster) -> PolicySpec {
    // Slurm too keeps its default in place of a value that is out of range.
    let own = cluster.rules().configuration.scheduler.iter().flatten();
    own.fold(given.clone(), |spec, (key, value)| spec.with(key, value).unwrap_or(spec))
}

/// The value that a parameter of `slurm` has on a cluster. A switch is 0 or 1, and a duration is in seconds.
pub fn slurm_value(key: &str, cluster: &Cluster) -> f64 {
    let spec = completed(&PolicySpec::of(&super::ENTRY), cluster);
    PARAMS.iter().find(|param| param.name == key).map_or(f64::NAN, |param| match param.kind {
        Kind::Choice(_) => f64::from(spec.switch(param)),
        _ => spec.number(param),
    })
}

impl Settings {
    pub(super) fn new(given: &PolicySpec, cluster: &Cluster) -> Self {
        let spec = completed(given, cluster);
        let most = |param| spec.count(param).filter(|&count| count > 0).unwrap_or(u64::MAX);
        Self {
            factors: Factors::from_spec(&spec),
            weights: [&ASSOC, &PARTITION, &QOS].map(|param| spec.number(param)),
            tres_weights: TRES_WEIGHTS.map(|(kind, param, _)| (kind, spec.number(&param))),
            calc_period: (spec.number(&CALC_PERIOD) / 60.0).ceil().max(1.0) * 60.0,
            backfills: spec.switch(&BACKFILLS),
            sched_interval: spec.number(&SCHED_INTERVAL),
            queue_depth: most(&QUEUE_DEPTH),
            partition_depth: most(&PARTITION_DEPTH),
            batch_delay: spec.number(&BATCH_DELAY).max((spec.number(&MIN_INTERVAL) / 1e6).floor()),

            stops_at_limits: spec.switch(&LIMIT_STOP),
            backfill_interval: spec.number(&BF_INTERVAL),
            window: 60.0 * spec.number(&BF_WINDOW),
            resolution: spec.number(&BF_RESOLUTION),
            most_tested: most(&BF_TEST),
            most_tested_each: [&BF_USER, &BF_ASSOC, &BF_PART, &BF_USER_PART].map(most),
            most_started: most(&BF_START),
            most_reserved: most(&BF_RESERVE),
            min_age: spec.number(&MIN_AGE),
            min_priority: spec.number(&MIN_PRIORITY),
            requeue_delay: spec.number(&REQUEUE_DELAY),
        }
    }
}
