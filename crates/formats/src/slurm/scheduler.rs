//! What slurm.conf says of scheduling, and the policy that stands for it.

use loadloom_core::{Configuration, Limits, Partition, PreemptMode, PreemptType, TresKind};

use super::conf::{Conf, ConfLine, Subject};
use super::settings::Settings;
use super::{partitions, unmodelled, values};
use crate::Error;

/// The keys that are about the whole cluster.
pub(super) const KEYS: &[&str] = &[
    "ClusterName",
    "SchedulerType",
    "SchedulerParameters",
    "SelectType",
    "SelectTypeParameters",
    "AccountingStorageEnforce",
    "AuthInfo",
    "PreemptType",
    "PreemptMode",
    "PreemptExemptTime",
    "PriorityType",
    "PriorityFlags",
    "PriorityFavorSmall",
    "PriorityMaxAge",
    "PriorityDecayHalfLife",
    "PriorityCalcPeriod",
    "PriorityUsageResetPeriod",
    "PrioritySiteFactorPlugin",
    "PriorityWeightAge",
    "PriorityWeightFairshare",
    "PriorityWeightJobSize",
    "PriorityWeightAssoc",
    "PriorityWeightPartition",
    "PriorityWeightQOS",
    "PriorityWeightTRES",
    "TopologyPlugin",
    "CompleteWait",
    "SuspendTime",
    "Licenses",
];

/// Each parameter of the policy with its key. `multifactor` has the first three.
const WEIGHTS: [(&str, &str); 6] = [
    ("age", "PriorityWeightAge"),
    ("fairshare", "PriorityWeightFairshare"),
    ("size", "PriorityWeightJobSize"),
    ("assoc", "PriorityWeightAssoc"),
    ("partition", "PriorityWeightPartition"),
    ("qos", "PriorityWeightQOS"),
];

const TRES_WEIGHTS: [(&str, TresKind); 4] = [
    ("tres_cpu", TresKind::Cpus),
    ("tres_mem", TresKind::Memory),
    ("tres_gpu", TresKind::Gpus),
    ("tres_node", TresKind::Nodes),
];

/// Those of `SchedulerParameters` that the policy has under the same name.
const FOLLOWED: [&str; 19] = [
    "sched_interval",
    "default_queue_depth",
    "partition_job_depth",
    "batch_sched_delay",
    "sched_min_interval",
    "assoc_limit_stop",
    "bf_interval",
    "bf_window",
    "bf_resolution",
    "bf_max_job_test",
    "bf_max_job_user",
    "bf_max_job_assoc",
    "bf_max_job_part",
    "bf_max_job_user_part",
    "bf_max_job_start",
    "bf_job_part_count_reserve",
    "bf_min_age_reserve",
    "bf_min_prio_reserve",
    "requeue_delay",
];

const DAY: f64 = 86_400.0;
const WEEK: f64 = 7.0 * DAY;

/// The greatest `bf_min_age_reserve`, with which no job gets a reservation.
const NEVER_RESERVES: &str = "2592000";

/// The options of a list such as `defer,bf_window=2880`, in lower case.
pub(super) fn options(list: &str) -> impl Iterator<Item = (String, &str)> {
    let options = list.split(',').map(|option| option.split_once('=').unwrap_or((option, "true")));
    options.map(|(key, value)| (key.trim().to_ascii_lowercase(), value.trim()))
}

/// The mode that a list such as `SUSPEND,GANG` names, if any.
pub(super) fn preempt_mode(list: &str) -> Option<PreemptMode> {
    use PreemptMode::{Cancel, Off, Requeue, Suspend};
    let modes = [("SUSPEND", Suspend), ("REQUEUE", Requeue), ("CANCEL", Cancel), ("OFF", Off)];
    modes.into_iter().find(|(word, _)| list.to_ascii_uppercase().contains(word)).map(|(_, mode)| mode)
}

fn period(conf: &Settings, key: &str, default: f64) -> Result<f64, Error> {
    Ok(conf.get(key, |text| values::period(text).map(Some))?.unwrap_or(default))
}

/// The parameters of the policy `slurm`.
fn parameters(conf: &Settings) -> Result<Vec<(&'static str, String)>, Error> {
    let (basic, mut params) = (conf.mentions("PriorityType", "BASIC"), Vec::new());
    for (param, key) in WEIGHTS {
        let weight = conf.get(key, values::number)?.filter(|_| !basic).unwrap_or(0.0);
        params.push((param, weight.min(u32::MAX.into()).round().to_string()));
    }
    let tres = conf.parse("PriorityWeightTRES", |list| values::tres_weights(list).map(|(weights, _)| weights))?;
    let tres = TRES_WEIGHTS.iter().filter_map(|&(param, kind)| Some((param, tres.filter(|_| !basic)?[kind])));
    params.extend(tres.filter(|&(_, weight)| weight != 0.0).map(|(param, weight)| (param, weight.to_string())));
    let periods = [("max_age", "PriorityMaxAge", WEEK), ("half_life", "PriorityDecayHalfLife", WEEK)];
    for (param, key, default) in periods.into_iter().chain([("calc_period", "PriorityCalcPeriod", 300.0)]) {
        match period(conf, key, default)? {
            seconds if seconds == default => {}
            seconds if seconds % DAY == 0.0 => params.push((param, format!("{}d", seconds / DAY))),
            seconds => params.push((param, format!("{seconds}s"))),
        }
    }
    let own = Vec::from_iter(options(conf.text("SchedulerParameters")));
    let value = |key: &str| own.iter().find(|(own, _)| own == key).map(|&(_, value)| value);
    let switches = [
        (["YES", "TRUE", "1"].iter().any(|word| conf.mentions("PriorityFavorSmall", word)), "favor_small", "true"),
        (conf.mentions("PriorityFlags", "SMALL_RELATIVE_TO_TIME"), "relative_to_time", "true"),
        (conf.mentions("SchedulerType", "BUILTIN") || value("bf_interval") == Some("-1"), "backfill", "false"),
    ];
    params.extend(switches.into_iter().filter(|&(on, ..)| on).map(|(_, param, value)| (param, value.to_owned())));
    params.extend(FOLLOWED.into_iter().filter_map(|param| Some((param, value(param)?.to_owned()))));
    // A requeued job waits until its old credential has expired, unless `requeue_delay` has said otherwise.
    let expiry = options(conf.text("AuthInfo")).find(|(key, _)| key == "cred_expire");
    params.extend(
        expiry.filter(|_| value("requeue_delay").is_none()).map(|(_, value)| ("requeue_delay", value.to_owned())),
    );
    Ok(params)
}

fn partition(line: &ConfLine, conf: &Settings) -> Result<Partition, Error> {
    let own = &line.settings;
    let number =
        |key| Ok::<_, Error>(own.get(key, values::number)?.or(own.get("Priority", values::number)?).unwrap_or(1.0));
    let mut limits = Limits { wall: partitions::time_limit(line)?, ..Limits::NONE };
    limits.job[TresKind::Nodes] = own.get("MaxNodes", values::limit)?.unwrap_or(f64::INFINITY);
    Ok(Partition {
        name: line.name.clone(),
        tier: number("PriorityTier")? as u32,
        job_factor: number("PriorityJobFactor")?,
        qos: Some(own.text("QOS")).filter(|name| !values::is_blank(name)).unwrap_or_default().to_owned(),
        billing: own.parse("TRESBillingWeights", |list| values::tres_weights(list).map(|(weights, _)| weights))?,
        is_exclusive: own.mentions("OverSubscribe", "EXCLUSIVE") || conf.mentions("SelectType", "LINEAR"),
        preempt_mode: preempt_mode(own.text("PreemptMode")),
        limits,
    })
}

/// Whether partitions have tiers or whole nodes, which only the policy `slurm` follows.
fn are_special(partitions: &[Partition]) -> bool {
    partitions.iter().any(|partition| partition.tier != partitions[0].tier || partition.is_exclusive)
}

/// All but the nodes' weights.
pub(super) fn configuration(whole: &Conf) -> Result<Configuration, Error> {
    let conf = &whole.global;
    let telling = ["ClusterName", "SchedulerType", "SchedulerParameters", "PriorityType"];
    let has_settings = telling.into_iter().chain(WEIGHTS.map(|(_, key)| key)).any(|key| conf.has(key));
    let types = [("PARTITION_PRIO", PreemptType::Partition), ("QOS", PreemptType::Qos)];
    let preempt_type = types.into_iter().find(|(word, _)| conf.mentions("PreemptType", word));
    let partitions: Vec<_> =
        whole.about(Subject::Partition).map(|line| partition(line, conf)).collect::<Result<_, _>>()?;
    let list = |key| Some(conf.text(key)).filter(|text| !values::is_blank(text)).unwrap_or_default().to_owned();
    Ok(Configuration {
        scheduler: (has_settings || are_special(&partitions)).then(|| parameters(conf)).transpose()?,
        scheduler_parameters: list("SchedulerParameters"),
        priority_flags: list("PriorityFlags"),
        half_life: period(conf, "PriorityDecayHalfLife", WEEK)?,
        calc_period: period(conf, "PriorityCalcPeriod", 300.0)?.max(60.0),
        partitions,
        enforces_limits: ["LIMITS", "SAFE", "ALL"].iter().any(|word| conf.mentions("AccountingStorageEnforce", word)),
        bills_dearest: conf.mentions("PriorityFlags", "MAX_TRES"),
        preemption: preempt_type.map(|(_, kind)| kind).zip(preempt_mode(conf.text("PreemptMode"))),
        unmodelled: unmodelled::in_conf(whole),
        needs_records: unmodelled::without_records(conf),
        ..Configuration::default()
    })
}

/// The policy that stands for the settings: `multifactor` with its parameters, or `slurm` if that has more of them.
pub(super) fn baseline(configuration: &Configuration) -> Option<String> {
    let (params, partitions) = (configuration.scheduler.as_ref()?, &configuration.partitions);
    let (mut own, mut backfill) = (Vec::new(), None);
    for (param, value) in params {
        match (*param, value.as_str()) {
            ("age" | "fairshare" | "size" | "max_age" | "half_life" | "favor_small" | "relative_to_time", _) => {
                own.push(format!("{param}={value}"));
            }
            ("backfill", _) => backfill = Some("backfill=none"),
            ("bf_min_age_reserve", NEVER_RESERVES) => backfill = backfill.or(Some("backfill=greedy")),
            (_, "0") => {}
            ("partition" | "bf_min_age_reserve" | "bf_min_prio_reserve", _) => return Some("slurm".to_owned()),
            _ if param.starts_with("tres_") => return Some("slurm".to_owned()),
            _ => {}
        }
    }
    if are_special(partitions) {
        return Some("slurm".to_owned());
    }
    own.extend(backfill.map(str::to_owned));
    Some(format!("multifactor:{}", own.join(",")))
}
