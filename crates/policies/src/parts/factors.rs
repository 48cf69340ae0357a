//! The factors of Slurm's priority that need no accounts: their parameters, and the size of a job.

use loadloom_core::{Cluster, Resource};

use crate::{Kind, Param, PolicySpec};

pub(crate) const WEIGHT: Kind = Kind::Integer { least: 0, most: u32::MAX as u64 };

pub(crate) const AGE: Param =
    Param { name: "age", kind: WEIGHT, default: "1000", help: "PriorityWeightAge: the weight of having waited" };

pub(crate) const FAIRSHARE: Param = Param {
    name: "fairshare",
    kind: WEIGHT,
    default: "10000",
    help: "PriorityWeightFairshare: the weight of a user's having used less than others",
};

pub(crate) const SIZE: Param =
    Param { name: "size", kind: WEIGHT, default: "1000", help: "PriorityWeightJobSize: the weight of being large" };

pub(crate) const MAX_AGE: Param = Param {
    name: "max_age",
    kind: Kind::Duration,
    default: "7d",
    help: "PriorityMaxAge: the wait that earns the whole weight of age",
};

pub(crate) const HALF_LIFE: Param = Param {
    name: "half_life",
    kind: Kind::Duration,
    default: "7d",
    help: "PriorityDecayHalfLife: the time after which past use counts half; 0 is never",
};

pub(crate) const FAVOR_SMALL: Param = Param {
    name: "favor_small",
    kind: Kind::SWITCH,
    default: "false",
    help: "PriorityFavorSmall: the weight of size goes to being small",
};

pub(crate) const RELATIVE_TO_TIME: Param = Param {
    name: "relative_to_time",
    kind: Kind::SWITCH,
    default: "false",
    help: "SMALL_RELATIVE_TO_TIME: size is cores over the minutes of the estimate",
};

/// How a waiting task gains priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Age {
    /// It came after ages were last worked out.
    New,
    Young,
    /// It has all that it will get.
    Old,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Factors {
    pub(crate) age: f64,
    pub(crate) fairshare: f64,
    size: f64,
    pub(crate) max_age: f64,
    pub(crate) half_life: f64,
    favor_small: bool,
    relative_to_time: bool,
}

impl Factors {
    pub(crate) fn from_spec(spec: &PolicySpec) -> Self {
        Self {
            age: spec.number(&AGE),
            fairshare: spec.number(&FAIRSHARE),
            size: spec.number(&SIZE),
            max_age: spec.number(&MAX_AGE),
            half_life: spec.number(&HALF_LIFE),
            favor_small: spec.switch(&FAVOR_SMALL),
            relative_to_time: spec.switch(&RELATIVE_TO_TIME),
        }
    }

    /// The priority that a young task has gained over so many seconds.
    pub(crate) fn gain(&self, seconds: f64) -> f64 {
        self.age * (seconds / self.max_age)
    }

    /// Of a task that has waited `since` then.
    pub(crate) fn age_of(&self, since: f64, as_of: f64) -> Age {
        match as_of - since {
            age if self.age == 0.0 || self.max_age < 1.0 || age >= self.max_age => Age::Old,
            ..0.0 => Age::New,
            _ => Age::Young,
        }
    }

    /// The weighted size of a job that asks for so many cores, and perhaps nodes, and is expected to take `estimate`.
    pub(crate) fn size(&self, cores: f64, nodes: Option<f64>, estimate: f64, cluster: &Cluster) -> f64 {
        let (machines, of_cores) = (cluster.count() as f64, cores / cluster.total(Resource::Cores));
        let of_nodes = match nodes {
            // A log's pool does not say what its nodes are.
            _ if machines == 1.0 => of_cores,
            Some(nodes) => nodes / machines,
            None => (of_cores * machines - 1e-9).ceil() / machines,
        };
        let large = match self.relative_to_time {
            true => of_cores.max(of_nodes) / (estimate / 60.0).max(1.0),
            false => (of_cores + of_nodes) / 2.0,
        };
        self.size * if self.favor_small { 1.0 - large } else { large }
    }
}
