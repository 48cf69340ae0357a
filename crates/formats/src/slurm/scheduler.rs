//! The policy that stands for the settings in slurm.conf.

use super::conf::ConfLine;
use super::settings::Settings;
use super::values;
use crate::{Error, Notes};

/// The keys that are about the whole cluster.
pub(super) const KEYS: &[&str] = &[
    "ClusterName",
    "SchedulerType",
    "SelectTypeParameters",
    "PreemptType",
    "PriorityType",
    "PriorityFlags",
    "PriorityFavorSmall",
    "PriorityMaxAge",
    "PriorityDecayHalfLife",
    "PriorityWeightAge",
    "PriorityWeightFairshare",
    "PriorityWeightJobSize",
    "PriorityWeightAssoc",
    "PriorityWeightPartition",
    "PriorityWeightQOS",
    "PriorityWeightTRES",
];

const WEIGHTS: [(&str, &str); 3] =
    [("age", "PriorityWeightAge"), ("fairshare", "PriorityWeightFairshare"), ("size", "PriorityWeightJobSize")];

const PERIODS: [(&str, &str); 2] = [("max_age", "PriorityMaxAge"), ("half_life", "PriorityDecayHalfLife")];

const DAY: f64 = 86_400.0;

/// Notes the spec of `multifactor` for these settings, and those that it cannot follow. A mere list of nodes has none.
pub(super) fn note(file: &str, conf: &Settings, notes: &mut Notes) -> Result<(), Error> {
    let weighted = WEIGHTS.iter().any(|(_, key)| conf.has(key));
    if !weighted && !["ClusterName", "SchedulerType", "PriorityType"].iter().any(|key| conf.has(key)) {
        return Ok(());
    }
    let (basic, mut params) = (conf.mentions("PriorityType", "BASIC"), Vec::new());
    for (param, key) in WEIGHTS {
        let weight = conf.get(key, values::number)?.filter(|_| !basic).unwrap_or(0.0);
        params.push(format!("{param}={}", weight.min(u32::MAX.into()).round()));
    }
    for (param, key) in PERIODS {
        match conf.get(key, |text| values::period(text).map(Some))?.filter(|&seconds| seconds != 7.0 * DAY) {
            Some(seconds) if seconds % DAY == 0.0 => params.push(format!("{param}={}d", seconds / DAY)),
            Some(seconds) => params.push(format!("{param}={seconds}s")),
            None => {}
        }
    }
    let small = ["YES", "TRUE", "1"].iter().any(|word| conf.mentions("PriorityFavorSmall", word));
    let switches = [
        (small, "favor_small=true"),
        (conf.mentions("PriorityFlags", "SMALL_RELATIVE_TO_TIME"), "relative_to_time=true"),
        (conf.mentions("SchedulerType", "BUILTIN"), "backfill=none"),
    ];
    params.extend(switches.into_iter().filter(|&(on, _)| on).map(|(_, param)| param.to_owned()));
    notes.scheduler = Some(format!("multifactor:{}", params.join(",")));

    let is_set = |key: &&str| !basic && conf.text(key).contains(|c: char| ('1'..='9').contains(&c));
    let others = ["PriorityWeightAssoc", "PriorityWeightPartition", "PriorityWeightQOS", "PriorityWeightTRES"];
    let preempts = conf.mentions("PreemptType", "PREEMPT/") && !conf.mentions("PreemptType", "NONE");
    let ignored: Vec<&str> = others.into_iter().filter(is_set).chain(preempts.then_some("PreemptType")).collect();
    if !ignored.is_empty() {
        notes.warn(file, None, format!("a replay does not follow {}", ignored.join(", ")));
    }
    Ok(())
}

/// Warns of the settings of partitions that change who runs when.
pub(super) fn note_partitions<'a>(mut partitions: impl Iterator<Item = &'a ConfLine> + Clone, notes: &mut Notes) {
    let tier = |partition: &'a ConfLine| {
        Some(partition.settings.text("PriorityTier")).filter(|&tier| !["", "1"].contains(&tier))
    };
    let first = partitions.clone().next().map(tier);
    if let Some(partition) = partitions.clone().find(|&partition| Some(tier(partition)) != first) {
        partition.place.warn(notes, "a replay does not follow PriorityTier");
    }
    let is_set = |partition: &&ConfLine| {
        ["FORCE", "EXCLUSIVE"].iter().any(|word| partition.settings.mentions("OverSubscribe", word))
    };
    if let Some(partition) = partitions.find(is_set) {
        partition.place.warn(notes, "a replay does not follow OverSubscribe");
    }
}
