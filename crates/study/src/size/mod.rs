//! Finds the mix of machine types to buy, to keep or to add.

mod bounds;
mod goal;
mod nodes;
mod renting;
mod search;
mod stock;

pub use goal::Goal;
pub(crate) use goal::quantity;
pub use search::{TOLERANCE, size};
pub use stock::{MachineType, Stock};

/// For money, a dearer mix is taken only if it gains this part of the first goal's figure.
const LEAST_GAIN: f64 = 0.02;

/// What is asked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    /// The cheapest mix that meets the goals.
    Buy,
    /// The same, among the machines that the user has.
    Remove,
    /// The same, on top of those.
    Add,
    /// The best mix on top of those for at most this price.
    Spend(f64),
}

/// A mix that was simulated.
#[derive(Clone, Debug)]
pub struct Trial {
    /// How many of each type.
    pub counts: Vec<u32>,
    /// Their price per hour.
    pub price: f64,
    /// The part of that which is rent. A type for rent counts with its quota.
    pub rent: f64,
    /// The figure of each goal; unknown if `unfinished` is not zero.
    pub values: Vec<Option<f64>>,
    /// The mean wait, likewise.
    pub mean_wait: Option<f64>,
    /// How many tasks did not finish. Those that a user's own cluster does not finish either are not counted.
    pub unfinished: usize,
    /// Why the run could not be completed.
    pub error: Option<String>,
    /// Whether it meets every goal.
    pub meets: bool,
}

/// What a search found.
#[derive(Clone, Debug)]
pub struct Sizing {
    /// What was asked.
    pub question: Question,
    /// The policy that the mixes ran under.
    pub policy: String,
    /// What there was to choose from.
    pub stock: Stock,
    /// The goals. One without a limit is only a figure to lower.
    pub goals: Vec<Goal>,
    /// The mixes that were simulated: cheapest first, and at one price those of fewer machines first.
    pub trials: Vec<Trial>,
    /// If the search stopped early, the price of the cheapest mix that it could not rule out, which is below the best's.
    pub open_from: Option<f64>,
}

impl Trial {
    /// Less is better.
    fn badness(&self, goals: &[Goal]) -> f64 {
        self.values[0].map_or(f64::INFINITY, |value| if goals[0].floor { -value } else { value })
    }
}

impl Sizing {
    /// The cheapest mix found that meets the goals; for a sum of money, the cheapest that does about as well as any.
    pub fn best(&self) -> Option<&Trial> {
        let mut good = self.trials.iter().filter(|trial| trial.meets);
        let least = good.clone().map(|trial| trial.badness(&self.goals)).fold(f64::INFINITY, f64::min);
        let is_spent = matches!(self.question, Question::Spend(_));
        good.find(|trial| !is_spent || trial.badness(&self.goals) <= least + LEAST_GAIN * least.abs())
    }

    /// Where types are for rent: the cheapest mix that meets the goals by owning alone, with renting, and with spot machines too.
    pub fn by_way(&self) -> [Option<&Trial>; 3] {
        let way = |trial: &Trial| {
            let taken = self.stock.types.iter().zip(&trial.counts).filter(|(_, count)| **count > 0);
            taken.map(|(kind, _)| usize::from(kind.is_rented()) + usize::from(kind.is_spot())).max().unwrap_or(0)
        };
        [0, 1, 2].map(|own| self.trials.iter().find(|trial| trial.meets && way(trial) == own))
    }

    /// The names of the nodes that the best mix does without, if the question is which of a user's nodes can go.
    pub fn spare_nodes(&self) -> Option<Vec<&str>> {
        self.best().filter(|_| self.question == Question::Remove).and_then(|best| self.stock.nodes_beyond(&best.counts))
    }

    /// The user's cluster as it is, if the question is about one.
    pub fn today(&self) -> Option<&Trial> {
        self.trials.iter().find(|trial| self.question != Question::Buy && trial.counts == self.stock.today())
    }

    /// The mixes that do better on the first goal than every cheaper one, the best, and today's.
    pub fn frontier(&self) -> Vec<&Trial> {
        let [owning, renting, spot] = self.by_way();
        let (mut record, marked) = (
            f64::INFINITY,
            [self.best(), self.today(), owning, renting, spot].map(|trial| trial.map(|trial| &trial.counts)),
        );
        let improves = |trial: &&Trial| {
            let better = trial.badness(&self.goals) < record;
            record = record.min(trial.badness(&self.goals));
            better || marked.contains(&Some(&trial.counts))
        };
        self.trials.iter().filter(improves).collect()
    }
}
