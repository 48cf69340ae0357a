//! What a search minimises: one figure, or a weighted mix such as `0.7*makespan+0.3*energy`.

use loadloom_core::{Cluster, JOULES_PER_KWH, Power, Workload, did_you_mean};

use crate::{Kind, Param, PolicySpec, Unsuited};

pub(super) const NAMES: [&str; 6] = ["makespan", "response", "misses", "energy", "cost", "imbalance"];

pub(crate) const OBJECTIVE: Param = Param {
    name: "objective",
    kind: Kind::Checked {
        what: "makespan|response|misses|energy|cost|imbalance, or a mix like 2*makespan+energy",
        check: |text| Objective::parse(text).map(drop),
    },
    default: "makespan",
    help: "What the search minimises",
};

pub(crate) const ELECTRICITY_PRICE: Param = Param {
    name: "electricity_price",
    kind: Kind::Number { least: 0.0, most: 1e9 },
    default: "0",
    help: "The price of a kWh, which the objective `cost` adds to that of the machines",
};

/// What a plan is expected to give.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Figures {
    pub(crate) makespan: f64,
    /// The mean.
    pub(crate) response: f64,
    /// The fraction of the tasks.
    pub(crate) misses: f64,
    /// Joules.
    pub(crate) energy: f64,
    /// The machines' price.
    pub(crate) cost: f64,
    /// Of the machines' busy times.
    pub(crate) imbalance: f64,
}

impl Figures {
    fn values(&self) -> [f64; 6] {
        [self.makespan, self.response, self.misses, self.energy, self.cost, self.imbalance]
    }
}

/// A weight for each figure, and the price of a joule.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Objective(pub(crate) Figures, pub(crate) f64);

impl Objective {
    /// The error is the cure.
    fn parse(text: &str) -> Result<Self, String> {
        let mut weights = [0.0; 6];
        for term in text.split('+') {
            let (weight, name) = term.split_once('*').unwrap_or(("1", term));
            let weight = weight.trim().parse::<f64>().ok().filter(|weight| (1e-9..=1e9).contains(weight));
            let weight = weight.ok_or("write each weight as a positive number before its name, as in `2*makespan`")?;
            let at = NAMES.iter().position(|known| *known == name.trim());
            weights[at.ok_or_else(|| did_you_mean(name.trim(), NAMES))?] += weight;
        }
        Ok(Self::weighted(weights))
    }

    fn weighted([makespan, response, misses, energy, cost, imbalance]: [f64; 6]) -> Self {
        Self(Figures { makespan, response, misses, energy, cost, imbalance }, 0.0)
    }

    pub(crate) fn of(spec: &PolicySpec) -> Self {
        let parsed = Self::parse(spec.word(&OBJECTIVE));
        let Self(weights, _) = parsed.unwrap_or_else(|cure| unreachable!("the spec was checked: {cure}"));
        Self(weights, spec.number(&ELECTRICITY_PRICE) / JOULES_PER_KWH)
    }

    /// One of [`NAMES`].
    pub(super) fn named(name: &str, spec: &PolicySpec) -> Self {
        let Self(weights, _) = Self::weighted(NAMES.map(|known| f64::from(known == name)));
        Self(weights, spec.number(&ELECTRICITY_PRICE) / JOULES_PER_KWH)
    }

    /// The name of its one figure, or `mix`.
    pub(crate) fn name(&self) -> &'static str {
        let mut weighted = NAMES.into_iter().zip(self.0.values()).filter(|&(_, weight)| weight > 0.0);
        match (weighted.next(), weighted.next()) {
            (Some((name, _)), None) => name,
            _ => "mix",
        }
    }

    /// Whether it needs the end of each task, and not only that of each machine.
    pub(crate) fn is_per_task(&self) -> bool {
        self.0.response > 0.0 || self.0.misses > 0.0
    }

    /// A single figure keeps its unit. In a mix, each counts relative to its value in a plain plan.
    pub(crate) fn relative_to(self, plain: impl FnOnce() -> Figures) -> Self {
        let weights = self.0.values();
        let mut scaled = if self.name() == "mix" {
            let plain = plain();
            let plain = Figures { cost: plain.cost + self.1 * plain.energy, ..plain }.values();
            Self::weighted(std::array::from_fn(|at| weights[at] / if plain[at] > 0.0 { plain[at] } else { 1.0 }))
        } else {
            Self::weighted(weights.map(|weight| f64::from(weight > 0.0)))
        };
        scaled.0.energy += scaled.0.cost * self.1;
        scaled
    }

    #[inline]
    pub(crate) fn score(&self, figures: &Figures) -> f64 {
        self.0.values().iter().zip(figures.values()).map(|(weight, value)| weight * value).sum()
    }

    /// Refuses a figure about which the input says nothing, since every plan would be as good as any other.
    pub(crate) fn check(&self, workload: &Workload, cluster: &Cluster) -> Result<(), Unsuited> {
        let any = |given: fn(&Power) -> Option<f64>| cluster.specs().iter().any(|spec| given(&spec.power).is_some());
        let needs = [
            ("misses", self.0.misses, workload.deadline_count() > 0, "task has a `deadline`"),
            ("energy", self.0.energy, any(|power| power.watts(1.0)), "machine has `peak_watts`"),
            ("cost", self.0.cost, any(|power| power.price_per_hour), "machine has a `price_per_hour`"),
        ];
        needs.into_iter().find(|&(_, weight, known, _)| weight > 0.0 && !known).map_or(Ok(()), |(name, .., lack)| {
            let cause = format!("the objective has `{name}`, and no {lack}");
            Err(Unsuited { task: None, cause, cure: "add that column, or choose another objective".to_owned() })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mix_weighs_each_figure_against_the_plain_plan() {
        let plain = Figures { makespan: 100.0, energy: 5000.0, ..Figures::default() };
        let mix = Objective::parse("3*makespan + energy").unwrap().relative_to(|| plain);
        // 3 × 50/100 + 10,000/5,000
        assert!((mix.score(&Figures { makespan: 50.0, energy: 10_000.0, ..plain }) - 3.5).abs() < 1e-12);
        assert_eq!(Objective::parse("3*energy").unwrap().relative_to(|| plain).score(&plain), 5000.0);
    }
}
