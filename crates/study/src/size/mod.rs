//! Finds the cheapest mix of machine types on which a workload meets some goals.

mod bounds;
mod goal;
mod search;

use loadloom_core::{Amounts, Cluster, MachineSpec, NodeAttributes};
use loadloom_formats::Problem;

pub use goal::Goal;
pub(crate) use goal::quantity;
pub use search::size;

/// The most machine types. A set of them is the bits of one word.
const MAX_TYPES: usize = 64;

/// A kind of machine that can be bought.
#[derive(Clone, Debug)]
pub struct MachineType {
    /// Its name.
    pub name: String,
    /// The most that may be bought.
    pub most: u32,
    /// The price of one, per hour.
    pub price: f64,
    spec: MachineSpec,
}

impl MachineType {
    /// The types in a cluster: machines that are alike in everything are one type, named after the first.
    pub fn all_in(cluster: &Cluster) -> Result<Vec<Self>, Problem> {
        if cluster.specs().len() > MAX_TYPES {
            return Err(Problem::new(format!("there are more than {MAX_TYPES} machine types"), "offer fewer"));
        }
        let restricts =
            |own: &NodeAttributes| !(own.partitions.is_empty() && own.labels.is_empty() && own.taints.is_empty());
        if cluster.ids().any(|machine| restricts(cluster.attributes(machine))) {
            let cause = "the machines have partitions, labels or taints, which a mix of types would lose";
            return Err(Problem::new(cause, "size one partition at a time, with a table that has no such column"));
        }
        let mut types: Vec<Self> = Vec::new();
        for machine in cluster.ids() {
            if let Some(known) = types.get_mut(cluster.spec_index(machine)) {
                known.most += 1;
                continue;
            }
            let (name, spec) = (cluster.name(machine), *cluster.spec(machine));
            // A row with a count calls its machines NAME-1, NAME-2 and so on.
            let second = |row: &str| cluster.find(&format!("{row}-2")).map(|machine| *cluster.spec(machine));
            let is_row = |row: &&str| second(row) == Some(spec) && cluster.find(row).is_none();
            let name = name.strip_suffix("-1").filter(is_row).unwrap_or(name).to_owned();
            let unpriced = || Problem::new(format!("`{name}` has no price"), "give each type a `price_per_hour`");
            let price = spec.power.price_per_hour.ok_or_else(unpriced)?;
            types.push(Self { name, most: 1, price, spec });
        }
        Ok(types)
    }

    /// Counts in what every machine has to run besides the workload.
    pub fn reserve(&mut self, amounts: &Amounts) {
        self.spec.background = self.spec.background.zip(amounts, u64::saturating_add);
    }
}

/// A mix that was simulated.
#[derive(Clone, Debug)]
pub struct Trial {
    /// How many of each type.
    pub counts: Vec<u32>,
    /// Their price per hour.
    pub price: f64,
    /// The figure of each goal; unknown unless every task finished.
    pub values: Vec<Option<f64>>,
    /// The mean wait, likewise.
    pub mean_wait: Option<f64>,
    /// How many tasks did not finish.
    pub unfinished: usize,
    /// Why the run could not be completed.
    pub error: Option<String>,
    /// Whether it meets every goal.
    pub meets: bool,
}

/// What a search found.
#[derive(Clone, Debug)]
pub struct Sizing {
    /// The policy that the mixes ran under.
    pub policy: String,
    /// The types on offer.
    pub types: Vec<MachineType>,
    /// The goals.
    pub goals: Vec<Goal>,
    /// The mixes that were simulated: cheapest first, and at one price those of fewer machines first.
    pub trials: Vec<Trial>,
    /// If the search stopped early, the price of the cheapest mix that it could not rule out, which is below the best's.
    pub open_from: Option<f64>,
}

impl Sizing {
    /// The cheapest mix found that meets the goals.
    pub fn best(&self) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.meets)
    }

    /// The mixes that do better on the first goal than every cheaper one, and the best.
    pub fn frontier(&self) -> Vec<&Trial> {
        let (mut record, best) = (f64::INFINITY, self.best().map(|best| &best.counts));
        let improves = |trial: &&Trial| {
            let badness =
                trial.values[0].map_or(f64::INFINITY, |value| if self.goals[0].floor { -value } else { value });
            let better = badness < record;
            record = record.min(badness);
            better || Some(&trial.counts) == best
        };
        self.trials.iter().filter(improves).collect()
    }
}
