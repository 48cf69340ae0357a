//! The settings of slurm.conf that change who runs when, and that a replay does not follow.

use loadloom_core::PreemptMode;

use super::conf::{Conf, Subject};
use super::scheduler::{options, preempt_mode};
use super::settings::Settings;
use super::values::{is_blank, tres_weights};

/// Keys, each with the words in its value that count.
const WORDS: [(&str, &[&str]); 3] = [
    ("PriorityFlags", &["NO_FAIR_TREE", "DEPTH_OBLIVIOUS", "INCR_ONLY", "ACCRUE_ALWAYS", "NO_NORMAL"]),
    ("SelectTypeParameters", &["CR_LLN"]),
    ("PreemptMode", &["WITHIN"]),
];

const PARTITION_WORDS: [(&str, &[&str]); 4] =
    [("OverSubscribe", &["FORCE"]), ("LLN", &["YES"]), ("ExclusiveUser", &["YES"]), ("State", &["DOWN", "INACTIVE"])];

/// Keys that count unless they are off.
const KEYS: [&str; 7] = [
    "PreemptExemptTime",
    "PriorityUsageResetPeriod",
    "PrioritySiteFactorPlugin",
    "TopologyPlugin",
    "CompleteWait",
    "SuspendTime",
    "Licenses",
];

const PARTITION_KEYS: [&str; 2] = ["GraceTime", "MaxCPUsPerNode"];

const SCHEDULER_PARAMETERS: [&str; 9] = [
    "bf_busy_nodes",
    "bf_max_job_array_resv",
    "bf_node_space_size",
    "bf_topopt_enable",
    "bf_window_linear",
    "pack_serial_at_end",
    "preempt_strict_order",
    "preempt_youngest_first",
    "sched_max_job_start",
];

/// Whether a value is other than nothing, zero or the plugin that does nothing.
pub(super) fn is_on(value: &str) -> bool {
    let is_zero = value.chars().all(|c| matches!(c, '0' | ':' | '.'));
    !(is_blank(value)
        || is_zero
        || value == "-1"
        || ["/none", "/default", "/flat"].iter().any(|end| value.ends_with(end)))
}

fn named(settings: &Settings, words: &[(&str, &[&str])], keys: &[&str], weights: &str) -> Vec<String> {
    let words = words.iter().flat_map(|(key, words)| {
        words.iter().filter(|word| settings.mentions(key, word)).map(move |word| format!("{key}={word}"))
    });
    let keys = keys.iter().filter(|key| is_on(settings.text(key))).map(|&key| key.to_owned());
    let others = tres_weights(settings.text(weights)).map(|(_, others)| others).unwrap_or_default();
    words.chain(keys).chain(others.into_iter().map(|name| format!("{name} in {weights}"))).collect()
}

/// Whether jobs of one mode would keep their nodes, and those of the other not. A replay has only the cluster's way.
pub(super) fn is_at_odds(own: Option<PreemptMode>, cluster: Option<PreemptMode>) -> bool {
    let suspends = |mode: Option<_>| mode.filter(|&mode| mode != PreemptMode::Off).map(|it| it == PreemptMode::Suspend);
    suspends(own).zip(suspends(cluster)).is_some_and(|(own, cluster)| own != cluster)
}

/// Those that no replay follows.
pub(super) fn in_conf(whole: &Conf) -> Vec<String> {
    let conf = &whole.global;
    let mut all = named(conf, &WORDS, &KEYS, "PriorityWeightTRES");
    let is_named = |(key, value): &(String, &str)| {
        SCHEDULER_PARAMETERS.contains(&key.as_str()) || key == "sched_interval" && *value == "-1"
    };
    all.extend(options(conf.text("SchedulerParameters")).filter(is_named).map(|(key, _)| key));
    let by_partition = conf.mentions("PreemptType", "PARTITION_PRIO");
    all.extend((conf.mentions("PreemptMode", "GANG") && !by_partition).then(|| "PreemptMode=GANG".to_owned()));
    for partition in whole.about(Subject::Partition).map(|line| &line.settings) {
        let mut own = named(partition, &PARTITION_WORDS, &PARTITION_KEYS, "TRESBillingWeights");
        let [mode, usual] = [partition, conf].map(|settings| preempt_mode(settings.text("PreemptMode")));
        own.extend((by_partition && is_at_odds(mode, usual)).then(|| "a partition's own PreemptMode".to_owned()));
        own.retain(|name| !all.contains(name));
        all.append(&mut own);
    }
    all
}

/// Those that go by the accounts and QOS in Slurm's database.
pub(super) fn without_records(conf: &Settings) -> Vec<String> {
    let is_weighted = |key: &&str| !conf.mentions("PriorityType", "BASIC") && is_on(conf.text(key));
    let weights = ["PriorityWeightAssoc", "PriorityWeightQOS"].into_iter().filter(is_weighted);
    let limits = ["LIMITS", "SAFE", "ALL"].iter().any(|word| conf.mentions("AccountingStorageEnforce", word));
    let others = [(conf.mentions("PreemptType", "QOS"), "PreemptType"), (limits, "AccountingStorageEnforce")];
    weights.chain(others.into_iter().filter(|&(on, _)| on).map(|(_, key)| key)).map(str::to_owned).collect()
}
