//! The parameters, and the part of a priority that does not change while a task waits.

use loadloom_core::{Internals, Resource, Span, TaskId, View};

use crate::{Kind, Param, PolicySpec};

const WEIGHT: Kind = Kind::Integer { least: 0, most: u32::MAX as u64 };

pub(super) const AGE: Param =
    Param { name: "age", kind: WEIGHT, default: "1000", help: "PriorityWeightAge: the weight of having waited" };

pub(super) const FAIRSHARE: Param = Param {
    name: "fairshare",
    kind: WEIGHT,
    default: "10000",
    help: "PriorityWeightFairshare: the weight of a user's having used less than others",
};

pub(super) const SIZE: Param =
    Param { name: "size", kind: WEIGHT, default: "1000", help: "PriorityWeightJobSize: the weight of being large" };

pub(super) const MAX_AGE: Param = Param {
    name: "max_age",
    kind: Kind::Duration,
    default: "7d",
    help: "PriorityMaxAge: the wait that earns the whole weight of age",
};

pub(super) const HALF_LIFE: Param = Param {
    name: "half_life",
    kind: Kind::Duration,
    default: "7d",
    help: "PriorityDecayHalfLife: the time after which past use counts half; 0 is never",
};

pub(super) const FAVOR_SMALL: Param = Param {
    name: "favor_small",
    kind: Kind::SWITCH,
    default: "false",
    help: "PriorityFavorSmall: the weight of size goes to being small",
};

pub(super) const RELATIVE_TO_TIME: Param = Param {
    name: "relative_to_time",
    kind: Kind::SWITCH,
    default: "false",
    help: "SMALL_RELATIVE_TO_TIME: size is cores over the minutes of the estimate",
};

#[derive(Clone, Copy, Debug)]
pub(super) struct Factors {
    pub(super) age: f64,
    pub(super) fairshare: f64,
    size: f64,
    pub(super) max_age: f64,
    pub(super) half_life: f64,
    favor_small: bool,
    relative_to_time: bool,
}

impl Factors {
    pub(super) fn from_spec(spec: &PolicySpec) -> Self {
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

    /// The weighted size, and the task's own priority.
    pub(super) fn fixed(&self, task: TaskId, view: &View<'_>) -> f64 {
        let (internals, known) = (Internals::of(view), view.task(task));
        let machines = internals.cluster().count() as f64;
        let of_cores = known.request(Resource::Cores) / internals.cluster().total(Resource::Cores);
        let of_nodes = match internals.demand(task).span {
            // A log's pool does not say what its nodes are.
            _ if machines == 1.0 => of_cores,
            Span::One => 1.0 / machines,
            Span::Exactly(nodes) => f64::from(nodes) / machines,
            Span::Any => (of_cores * machines - 1e-9).ceil() / machines,
        };
        let large = match self.relative_to_time {
            true => of_cores.max(of_nodes) / (known.estimate() / 60.0).max(1.0),
            false => (of_cores + of_nodes) / 2.0,
        };
        self.size * if self.favor_small { 1.0 - large } else { large } + known.priority()
    }
}
